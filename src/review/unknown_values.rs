//! Warns of the values that a release sets and that its chart has no use for, which are mostly misspelt.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Span};
use crate::explain;
use crate::render::{Desired, UnknownKey};
use crate::run::RunRelease;

pub struct Finding {
    pub item: RunRelease,
    pub keys: Vec<UnknownKey>,
}

pub fn find(item: &RunRelease, desired: &Desired) -> Finding {
    Finding { item: RunRelease { desired: None, ..item.clone() }, keys: desired.unknown_keys() }
}

/// One for each place. Where releases share a values file, a key there is fine if any of them uses it.
pub fn warnings(findings: &mut [Finding]) -> Vec<Diagnostic> {
    findings.sort_by_key(|finding| finding.item.index);
    let findings = &*findings;
    let paths: BTreeSet<_> =
        findings.iter().flat_map(|finding| &finding.keys).map(|key| &key.path[..]).collect();
    if paths.is_empty() {
        return vec![];
    }
    let suspects = findings.iter().filter(|finding| !finding.keys.is_empty());
    let files: BTreeSet<_> = suspects.flat_map(|finding| sources(&finding.item)).collect();
    let (mut unused, mut used) = (Vec::new(), BTreeSet::new());
    for Finding { item, keys } in findings
        .iter()
        .filter(|one| !one.keys.is_empty() || sources(&one.item).any(|name| files.contains(&name)))
    {
        for (path, place) in explain::places_of_values(item, &paths) {
            let mark = (path.to_vec(), place.as_ref().map(Span::to_string));
            match keys
                .iter()
                .find(|key| key.path == path)
                .filter(|_| !place.as_ref().is_some_and(holds_anchor))
            {
                Some(key) => {
                    unused.push((mark, item, key, place.unwrap_or_else(|| item.release.span().clone())))
                }
                None => drop(used.insert(mark)),
            }
        }
    }
    // A file that was written for another chart would otherwise fill the screen.
    let mut groups = IndexMap::<_, (_, Span, Vec<_>)>::new();
    let unused =
        unused.into_iter().filter(|(mark, ..)| !used.contains(mark)).unique_by(|(mark, ..)| mark.clone());
    for (_, item, key, place) in unused {
        let group = (item.index, place.source.path.clone(), key.near.as_ref().map(|_| &key.path));
        groups.entry(group).or_insert((item, place, vec![])).2.push(key);
    }
    groups.into_values().map(|(item, place, keys)| warning(item, &keys).at(&place)).collect()
}

/// Such a key is there for its aliases.
fn holds_anchor(key: &Span) -> bool {
    lazy_regex::regex_is_match!(r"^\s*:\s*&", &key.source.text[key.range().end..])
}

/// Where its values are written, as far as another release may share that.
fn sources(item: &RunRelease) -> impl Iterator<Item = String> {
    let entries =
        ["values", "secrets", "set", "setString"].into_iter().flat_map(|key| item.release.spec.items_of(key));
    let name = |entry: &crate::yaml::Node| match entry.as_text() {
        Some(name) => crate::paths::join(&item.release.file.dir, name).display().to_string(),
        None => entry.span.to_string(),
    };
    let flags = item.run.services.helms.flags();
    entries
        .map(name)
        .chain((!flags.set.is_empty() || !flags.values.is_empty()).then(|| "the command line".into()))
}

fn warning(item: &RunRelease, keys: &[&UnknownKey]) -> Diagnostic {
    let names = keys.iter().map(|key| format!("`{}`", key.path.join("."))).join(", ");
    let values = if keys.len() == 1 { "value" } else { "values" };
    let warning =
        Diagnostic::new(format!("the chart of `{}` does not use the {values} {names}", item.release.id));
    let near = keys.iter().filter_map(|key| key.near.as_ref());
    near.fold(warning, |warning, near| warning.help(format!("did you mean `{}`?", near.join("."))))
}
