//! A repository's index.yaml. Some run to tens of megabytes, so only the wanted chart's part is parsed.

use std::collections::BTreeMap;
use std::ops::Range as Bytes;
use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::Wanted;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::fetch::Memo;
use crate::semver::{Range, Version};
use crate::yaml::{self, Data, Dialect, Node};

#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub version: String,
    pub urls: Option<Vec<String>>,
    pub digest: Option<String>,
}

impl Entry {
    pub fn url(&self) -> &str {
        self.urls.iter().flatten().next().map_or("", String::as_str)
    }
}

type Listing = BTreeMap<String, Option<Vec<Option<Entry>>>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Whole {
    api_version: Option<String>,
    entries: Option<Listing>,
}

pub struct Index {
    bytes: Vec<u8>,
    sections: BTreeMap<String, Bytes<usize>>,
    versions: Memo<String, Option<Arc<Listing>>>,
    whole: OnceLock<Result<Arc<Listing>, String>>,
}

impl Index {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { sections: sections(&bytes), bytes, versions: Memo::default(), whole: OnceLock::new() }
    }

    /// As in helm: the version that is written just so, or else the highest in the range.
    pub fn choose(&self, wanted: &Wanted) -> Result<Entry> {
        let Wanted { name, version, repo, .. } = wanted;
        let listing = self.listing(name).map_err(|reason| {
            Diagnostic::new(format!("{} is not a chart repository", repo.shown()))
                .note(format!("its index.yaml cannot be read: {reason}"))
        })?;
        let Some(entries) = listing.get(name) else {
            let error = Diagnostic::new(format!("{} has no chart `{name}`", repo.shown()));
            return Err(error.suggest(name, self.sections.keys().chain(listing.keys())));
        };
        let usable = entries.iter().flatten().flatten().filter(|entry| !entry.url().is_empty());
        let mut known: Vec<_> =
            usable.filter_map(|entry| Some((Version::parse(&entry.version)?, entry))).collect();
        known.sort_by(|a, b| b.0.cmp(&a.0));
        let any = if wanted.devel { ">0.0.0-0" } else { "*" };
        let range = Range::parse(if version.is_empty() { any } else { version })?;
        let exact = known.iter().find(|(_, entry)| entry.version == *version);
        if let Some((_, entry)) = exact.or_else(|| known.iter().find(|(known, _)| range.matches(known))) {
            return Ok((*entry).clone());
        }
        let latest: Vec<_> = known.iter().take(5).map(|(_, entry)| entry.version.as_str()).collect();
        let error = match version.as_str() {
            "" => Diagnostic::new(format!("{} has no stable version of `{name}`", repo.shown()))
                .help("name a `version`, or set `devel: true`"),
            _ => Diagnostic::new(format!("{} has no version `{version}` of `{name}`", repo.shown())),
        };
        Err(if latest.is_empty() { error } else { error.note(format!("its latest: {}", latest.join(", "))) })
    }

    /// A listing that holds `name` if the index does.
    fn listing(&self, name: &str) -> Result<Arc<Listing>, String> {
        let section = || parse(&self.bytes[self.sections.get(name)?.clone()]).ok().map(Arc::new);
        match self.versions.get(name.into(), section) {
            Some(listing) => Ok(listing),
            None if !self.sections.is_empty() && !self.sections.contains_key(name) => Ok(Arc::default()),
            None => self.whole.get_or_init(|| self.parse_whole().map(Arc::new)).clone(),
        }
    }

    fn parse_whole(&self) -> Result<Listing, String> {
        let whole: Whole = serde_json::from_slice(&self.bytes)
            .or_else(|_| parse(&self.bytes))
            .map_err(|error| error.chars().take(200).collect::<String>())?;
        whole.api_version.map(|_| whole.entries.unwrap_or_default()).ok_or("it has no `apiVersion`".into())
    }
}

/// Serde is faster, but knows no merge keys and refuses a repeated key.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    fn as_texts(node: &Node) -> Json {
        match &node.data {
            Data::List(items) => items.iter().map(as_texts).collect(),
            Data::Map(all) => {
                all.iter().map(|entry| (entry.key.text.to_string(), as_texts(&entry.value))).collect()
            }
            _ => json!(node.as_text().filter(|_| !node.is_null())),
        }
    }
    let has_merge_key = lazy_regex::bytes_regex_is_match!(r#"<<["']?\s*:"#, bytes);
    if let Some(parsed) = (!has_merge_key).then(|| serde_yaml::from_slice(bytes).ok()).flatten() {
        return Ok(parsed);
    }
    let source = Source::new("index.yaml", bytes.to_str_lossy());
    let node = yaml::parse_first(&source.whole(), Dialect::Kubernetes)
        .map_err(|error| error.message().to_owned())?;
    serde_json::from_value(node.as_ref().map(as_texts).unwrap_or_default()).map_err(|error| error.to_string())
}

/// Each chart's lines, in an index laid out as generators do. Any other layout gives none.
fn sections(bytes: &[u8]) -> BTreeMap<String, Bytes<usize>> {
    let mut sections = BTreeMap::new();
    let (mut inside, mut depth, mut open, mut end) = (false, None, None::<(String, usize)>, 0);
    for line in bytes.lines_with_terminator() {
        let start = end;
        end += line.len();
        if !inside {
            inside = line.trim_ascii_end() == b"entries:";
            continue;
        }
        let indent = line.iter().take_while(|byte| **byte == b' ').count();
        if depth.is_some_and(|depth| indent > depth) {
            continue;
        }
        let text = line.trim_ascii();
        if text.is_empty()
            || text.starts_with(b"#")
            || indent > 0 && (text == b"-" || text.starts_with(b"- "))
        {
            continue;
        }
        sections.extend(open.take().map(|(name, from)| (name, from..start)));
        if indent == 0 {
            return sections;
        }
        let name = text.split_once_str(":").map(|(key, _)| key.trim_with(|c| c == '"' || c == '\''));
        let is_plain =
            |name: &&[u8]| name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(byte));
        match name.filter(is_plain) {
            Some(name) if *depth.get_or_insert(indent) == indent => {
                open = Some((name.to_str_lossy().into(), start))
            }
            _ => return BTreeMap::new(),
        }
    }
    sections.extend(open.map(|(name, from)| (name, from..end)));
    sections
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chart::repositories::Repo;

    fn choose(index: &Index, name: &str, version: &str, devel: bool) -> String {
        let (name, version) = (name.into(), version.into());
        let wanted = Wanted {
            repo: Repo::at("http://r"),
            name,
            version,
            devel,
            keyring: None,
            registries: vec![],
            refresh: true,
            refuses_stale: true,
        };
        index.choose(&wanted).map_or_else(|error| error.message().into(), |entry| entry.version)
    }

    #[test]
    fn only_the_wanted_chart_is_parsed_and_versions_are_chosen_as_in_helm() {
        let versions = ["1.9.0", "2.0.0-rc.1", "1.10", "v1.2.0", "1.10.5"];
        let web = versions
            .map(|version| format!("  - version: {version}\n    notes: |\n      db:\n\n    urls: [a]\n"));
        let text = format!("entries:\n  broken:\n  - ]\n  \"web\":\n{}generated: now\n", web.concat());
        let index = Index::new(text.into());
        let cases = [
            ("", false, "1.10.5"),
            ("", true, "2.0.0-rc.1"),
            ("1.10", false, "1.10"),
            ("1.2.0", false, "v1.2.0"),
            ("<1.10", true, "1.9.0"),
            ("3", false, "http://r has no version `3` of `web`"),
        ];
        for (version, devel, expected) in cases {
            assert_eq!(choose(&index, "web", version, devel), expected);
        }
        assert_eq!(choose(&index, "db", "", false), "http://r has no chart `db`");
    }

    #[test]
    fn other_layouts_are_parsed_whole() {
        let json = r#"{"apiVersion": "v1", "entries": {"web": [null, {"version": "1.0.0", "urls": ["a"]}]}}"#;
        let aliased = "apiVersion: v1\nentries:\n  a: &all\n  - {version: 1.0.0, urls: [a]}\n  web: *all\n";
        let merged = "apiVersion: v1\nentries:\n  web:\n  - {!!merge <<: {urls: [a], version: 0.1.0}, version: 1.0.0}\n";
        let repeated = "apiVersion: v1\nentries:\n  web:\n  - {version: 0.1.0, version: 1.0.0, urls: [a]}\n";
        for text in [json, aliased, merged, repeated] {
            assert_eq!(choose(&Index::new(text.into()), "web", "", false), "1.0.0");
        }
        assert_eq!(
            choose(&Index::new("<html>".into()), "web", "", false),
            "http://r is not a chart repository"
        );
    }
}
