//! What can be told of a chart without rendering it. Each answer errs on the side of "it may".

use std::collections::BTreeSet;

use lazy_regex::regex;
use sha2::{Digest, Sha256};

use super::Chart;
use super::files::{Files, MAX_NESTING};
use crate::diagnostic::{Diagnostic, Result};

#[derive(Clone, Default)]
pub struct Traits {
    /// Of its files' names and contents, those inside subcharts' archives too.
    pub digest: String,
    pub uses: Uses,
    pub has_crds_folder: bool,
    pub mentions_crds: bool,
    /// The add-on API groups that it names.
    pub groups: BTreeSet<String>,
}

/// What templates read beside the chart and its values.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    pub lookup: bool,
    pub time_or_random: bool,
    pub capabilities: bool,
    pub is_upgrade: bool,
    pub revision: bool,
    /// It renders values or files as templates.
    tpl: bool,
}

impl Uses {
    fn add(&mut self, text: &str) {
        let action_pattern = regex!(r#"(?s)\{\{(?:"(?:[^"\\]|\\.)*"|`[^`]*`|.)*?\}\}"#);
        let word_pattern = regex!(r"[.$]?[0-9A-Za-z_]+");
        let actions = action_pattern.find_iter(text).map(|action| action.as_str());
        for word in actions.flat_map(|action| word_pattern.find_iter(action)).map(|word| word.as_str()) {
            match word {
                "lookup" | "getHostByName" => self.lookup = true,
                "now"
                | "ago"
                | "date"
                | "dateInZone"
                | "date_in_zone"
                | "htmlDate"
                | "htmlDateInZone"
                | "durationRound"
                | "randAlpha"
                | "randAlphaNum"
                | "randAscii"
                | "randNumeric"
                | "randInt"
                | "randBytes"
                | "uuidv4"
                | "shuffle"
                | "htpasswd"
                | "bcrypt"
                | "encryptAES"
                | "genPrivateKey"
                | "genCA"
                | "genCAWithKey"
                | "genSelfSignedCert"
                | "genSelfSignedCertWithKey"
                | "genSignedCert"
                | "genSignedCertWithKey" => self.time_or_random = true,
                ".Capabilities" | "Capabilities" => self.capabilities = true,
                ".IsUpgrade" | ".IsInstall" => self.is_upgrade = true,
                ".Revision" => self.revision = true,
                "tpl" => self.tpl = true,
                _ => {}
            }
        }
    }
}

impl Traits {
    pub fn of(chart: &Chart) -> Result<Self> {
        let mut files = Files::default();
        flatten(Files::read(&chart.path)?, "", 0, &mut files)?;
        let (mut traits, mut digest) = (Self::default(), Sha256::new());
        let (mut templates, mut others) = (Vec::new(), Vec::new());
        // A lock file holds the time at which it was made, and no template can read it.
        for (name, content) in files.0.iter().filter(|(name, _)| !name.ends_with("Chart.lock")) {
            digest.update(format!("{name}\0{}\0", content.len()));
            digest.update(content);
            let in_folder = |folder: &str| name.split('/').rev().skip(1).any(|part| part == folder);
            if in_folder("templates") {
                // Notes are no part of the manifests, but what they define is.
                let text = String::from_utf8_lossy(content);
                templates.extend((!name.ends_with("NOTES.txt") || text.contains("define")).then_some(text));
            } else if in_folder("crds") {
                traits.has_crds_folder = true;
                traits.mentions_crds = true;
            } else {
                others.push((name.ends_with(".md"), String::from_utf8_lossy(content)));
            }
        }
        templates.iter().for_each(|text| traits.uses.add(text));
        templates.iter().for_each(|text| traits.add_names(text));
        // A README is full of examples, and counts only where a template could read it.
        let reads_files = templates.iter().any(|text| text.contains(".Files"));
        others
            .iter()
            .filter(|(is_prose, _)| reads_files || !is_prose)
            .for_each(|(_, text)| traits.add_data(text));
        Ok(Self { digest: hex::encode(digest.finalize()), ..traits })
    }

    /// Takes in text that templates can reach: a file, or values.
    pub fn add_data(&mut self, text: &str) {
        self.add_names(text);
        if self.uses.tpl && text.contains("{{") {
            self.uses.add(text);
        }
    }

    fn add_names(&mut self, text: &str) {
        self.mentions_crds |= text.contains("CustomResourceDefinition");
        for (at, _) in text
            .match_indices("/v")
            .filter(|(at, _)| text[at + 2..].starts_with(|c: char| c.is_ascii_digit()))
        {
            let group =
                text[..at].rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-').next();
            self.groups.extend(group.filter(|group| group.contains('.')).map(str::to_owned));
        }
    }
}

impl Chart {
    /// A copy that renders as `revision` does, since `helm template` takes every release for its first.
    pub fn at_revision(&self, revision: u32) -> Result<Self> {
        let pattern = regex!(r"(\$\w*)?(\.\w+)*\.Release\.Revision\b");
        let mut files = Files::default();
        flatten(Files::read(&self.path)?, "", 0, &mut files)?;
        let renumber = |(name, content): (String, Vec<u8>)| {
            // `charts/db-1.0.0.tgz/db/values.yaml` is `charts/db/values.yaml`.
            let name = name
                .split('/')
                .enumerate()
                .filter(|(at, part)| !part.ends_with(".tgz") || *at == name.matches('/').count());
            let name = name.map(|(_, part)| part).collect::<Vec<_>>().join("/");
            match String::from_utf8(content) {
                Ok(text) if name.contains("templates/") => {
                    (name, pattern.replace_all(&text, revision.to_string()).into_owned().into_bytes())
                }
                other => (name, other.map_or_else(|binary| binary.into_bytes(), String::into_bytes)),
            }
        };
        Self::temporary(&Files(files.0.into_iter().map(renumber).collect()))
    }
}

/// Opens subcharts' archives, whose own bytes differ from one build to the next.
fn flatten(files: Files, prefix: &str, depth: usize, all: &mut Files) -> Result<()> {
    for (name, content) in files.0 {
        let path = format!("{prefix}{name}");
        if name.ends_with(".tgz") && name.split('/').rev().nth(1) == Some("charts") && depth < MAX_NESTING {
            let (top, inner) = Files::unpack(content.as_slice(), None)
                .map_err(|error| Diagnostic::io("unpack", path.as_ref(), &error))?;
            flatten(inner, &format!("{path}/{top}/"), depth + 1, all)?;
        } else {
            all.0.insert(path, content);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn uses(text: &str) -> Uses {
        let mut uses = Uses::default();
        uses.add(text);
        uses
    }

    #[test]
    fn a_function_counts_wherever_an_action_calls_it() {
        assert!(uses("{{ printf \"}}\"\n (lookup \"v1\" \"Secret\" \"\" \"\") }}").lookup);
        assert!(uses("a: {{ now | unixEpoch }}").time_or_random);
    }

    #[test]
    fn prose_fields_and_variables_do_not() {
        let plain = uses("# lookup now\n{{ .Values.lookup }} now {{ $now }}");
        assert!(!plain.lookup && !plain.time_or_random);
    }

    #[test]
    fn values_count_only_if_the_chart_renders_them() {
        for (template, expected) in [("{{ .Values.a }}", false), ("{{ tpl .Values.a . }}", true)] {
            let mut traits = Traits { uses: uses(template), ..Traits::default() };
            traits.add_data("a: '{{ uuidv4 }}'\napiVersion: kiln.example.com/v1");
            assert_eq!(traits.uses.time_or_random, expected);
            assert!(traits.groups.contains("kiln.example.com"));
        }
    }
}
