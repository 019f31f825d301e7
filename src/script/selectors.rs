//! Checks a script's selectors against the labels that its releases have.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnostic::{Diagnostic, Span, closest, is_slip};
use crate::model::{Project, Selector};

/// The selectors that are a slip away from a label, or that miss a label which was overwritten.
pub fn conflicts(selectors: &[(Selector, Span)], project: &Project) -> Vec<Diagnostic> {
    let mut known = BTreeMap::<&str, BTreeSet<&str>>::new();
    let of_tasks = project.tasks.iter().map(|task| &task.labels);
    for (key, value) in project.releases.iter().map(|release| &release.labels).chain(of_tasks).flatten() {
        known.entry(key).or_default().insert(value);
    }
    let overwritten: Vec<_> =
        project.releases.iter().filter(|release| release.has_overwritten_label()).collect();
    let (mut seen, mut conflicts) = (BTreeSet::new(), Vec::new());
    for (selector, place) in selectors.iter().filter(|(selector, _)| seen.insert(selector.to_string())) {
        // What it means may be in a file that this run has not read.
        if project.left_out.is_empty() {
            conflicts.extend(likely_typo(selector, &known).map(|typo| typo.at(place)));
        }
        let alone = std::slice::from_ref(selector);
        conflicts.extend(overwritten.iter().filter_map(|release| release.label_conflict(alone)));
    }
    conflicts
}

/// A selector may rightly match nothing in some environment, so only one that is a slip away from a label counts.
fn likely_typo(selector: &Selector, known: &BTreeMap<&str, BTreeSet<&str>>) -> Option<Diagnostic> {
    selector.terms().iter().find_map(|term| {
        let (missing, close) = match known.get(term.key.as_str()) {
            None => (term.key.clone(), closest(&term.key, known.keys())?.to_string()),
            Some(values) if values.contains(term.value.as_str()) => return None,
            Some(values) => {
                let close = values.iter().find(|value| is_slip(&term.value, value))?;
                (format!("{}={}", term.key, term.value), format!("{}={close}", term.key))
            }
        };
        Some(
            Diagnostic::new(format!("no release has the label `{missing}` of the selector `{selector}`"))
                .help(format!("did you mean `{close}`?"))
                .help("if only some environments have that label, put this call under an `if`"),
        )
    })
}
