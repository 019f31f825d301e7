//! Refuses a selector with a misspelt label key where it would delete: `teir!=data` matches every release.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Purpose;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Project, Release, Selector};

pub fn check(project: &Project, selected: &[bool], purpose: Purpose) -> Result<()> {
    let known: BTreeSet<&str> =
        project.releases.iter().flat_map(|release| release.labels.keys()).map(String::as_str).collect();
    let unknown_key = |selector: &Selector, only_negated: bool| {
        let mut terms = selector.terms().iter().filter(|term| !(only_negated && term.equal));
        terms.find(|term| !known.contains(term.key.as_str())).map(|term| term.key.clone())
    };
    let refuse = |selector: &Selector, key: &str| {
        let error = Diagnostic::new(format!("no release has the label `{key}` of the selector `{selector}`"));
        selector.entry().into_iter().fold(error, Diagnostic::at).suggest(key, &known)
    };
    let mut errors = Vec::new();
    if purpose.goes_backwards() && !project.releases.is_empty() {
        for selector in project.files.iter().flat_map(|file| &file.selectors) {
            errors.extend(unknown_key(selector, false).map(|key| refuse(selector, &key)));
        }
    } else if purpose == Purpose::Deploy {
        let removals =
            project.releases.iter().zip(selected).filter(|(one, selected)| **selected && !one.installed);
        for (release, _) in removals {
            // A sound selector that also matches shows that the removal is meant.
            let keys: Option<Vec<_>> =
                matching(release).map(|selector| Some((selector, unknown_key(selector, true)?))).collect();
            errors.extend(keys.iter().flatten().map(|(selector, key)| {
                refuse(selector, key)
                    .note(format!("it selects `{}`, which has `installed: false`", release.id))
            }));
        }
    }
    let help =
        format!("correct or remove that term; the releases have the labels {}", known.iter().join(", "));
    Diagnostic::all(
        errors.into_iter().unique_by(|error| error.message().to_owned()).map(|error| error.help(&help)),
    )
}

fn matching(release: &Release) -> impl Iterator<Item = &Selector> {
    release.file.selectors.iter().filter(|selector| selector.matches(&release.labels))
}
