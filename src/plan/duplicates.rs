//! One release that is declared more than once.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::{Item, Purpose};
use crate::cluster::Clusters;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Project, Release, ReleaseId, Selector};
use crate::{helmfile, log};

/// Pairs of selected declarations of one release, each with the one before it.
pub fn selected_pairs(items: &[Item], selected: &[bool]) -> Vec<(usize, usize)> {
    let mut last = HashMap::new();
    let releases = (0..items.len())
        .filter(|index| selected[*index])
        .filter_map(|index| Some((index, items[index].release()?)));
    releases.filter_map(|(index, release)| Some((last.insert(&release.id, index)?, index))).collect()
}

pub fn check_selected(items: &[Item], selected: &[bool], purpose: Purpose) -> Result<()> {
    let mut errors = Vec::new();
    for (first, second) in selected_pairs(items, selected) {
        let (first, second) = (&items[first], &items[second]);
        let disabled =
            |item: &Item| item.release().is_some_and(|release| matches!(release.enabled(), Ok(false)));
        if purpose == Purpose::Describe && (disabled(first) || disabled(second)) {
            continue;
        }
        let twice = Diagnostic::new(format!("the release `{}` is declared twice", second.id()))
            .at(second.span())
            .related(first.span(), "first here");
        if Arc::ptr_eq(first.file(), second.file()) {
            errors.push(twice.help("give one of them another name or namespace"));
        } else {
            log::warn(&twice.note("both run, one after the other, so the last one wins"));
        }
    }
    Diagnostic::all(errors)
}

/// Each declaration would undo the other, and delete the objects that only the other renders.
/// That holds across runs too, so a declaration that the command line's selector leaves out still counts.
pub fn refuse_differing(project: &Project, selected: &[bool], clusters: &Clusters) -> Result<()> {
    let declared = project.releases.iter().zip(selected).filter(|(one, selected)| **selected || can_run(one));
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for (release, selected) in declared {
        by_name.entry((&release.id.name, release.is_manifest_set())).or_default().push((release, *selected));
    }
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    for (key, namesakes) in by_name.into_iter().filter(|(_, namesakes)| namesakes.len() > 1) {
        for (release, selected) in namesakes {
            by_id.entry((with_defaults(release, clusters), key.1)).or_default().push((release, selected));
        }
    }
    let mut errors = Vec::new();
    for group in by_id.values() {
        let pairs =
            group.iter().enumerate().flat_map(|(at, one)| group[..at].iter().map(move |other| (other, one)));
        // Two selected ones in one file are refused whatever their content.
        let mut pairs = pairs.filter(|((first, a), (second, b))| {
            (*a || *b) && !(*a && *b && first.id == second.id && Arc::ptr_eq(&first.file, &second.file))
        });
        errors.extend(pairs.find_map(|((first, _), (second, _))| conflict(project, first, second)));
    }
    Diagnostic::all(errors)
}

/// False if the project itself rules it out, by its `condition` or the `selectors` of its file's entry.
fn can_run(release: &Release) -> bool {
    let selectors = &release.file.selectors;
    let is_of_entry = selectors.iter().any(|selector| selector.entry().is_some());
    matches!(release.enabled(), Ok(true))
        && (!is_of_entry || Selector::any_matches(selectors, &release.labels))
}

/// With its cluster's address for a context, since two may lead to one, and the kubeconfig's namespace where it
/// names none. A missing context is reported later.
fn with_defaults(release: &Release, clusters: &Clusters) -> ReleaseId {
    let mut id = release.id.clone();
    if let Ok(cluster) = clusters.get(release) {
        id.context = cluster.address();
        if id.namespace.is_empty() {
            id.namespace = cluster.default_namespace().into();
        }
    }
    id
}

fn conflict(project: &Project, first: &Release, second: &Release) -> Option<Diagnostic> {
    let mut differences: Vec<_> =
        helmfile::differences(first, second).iter().map(|key| format!("`{key}`")).collect();
    let patches_one = |selector: &Selector| selector.selects(first) != selector.selects(second);
    if first.installed && second.installed && project.patch_selectors.iter().any(patches_one) {
        differences.push("the script's patches".into());
    }
    if differences.is_empty() {
        return None;
    }
    let mut error =
        Diagnostic::new(format!("the release `{}` is declared twice, with different content", second.id))
            .at(second.span())
            .related(first.span(), "first here")
            .note(format!("the declarations differ in {}", differences.iter().join(", ")));
    if first.span().to_string() == second.span().to_string() {
        error = error.note("this one line is loaded twice, such as by two entries of `helmfiles`");
    }
    Some(error.note("each would undo the other, and delete the objects that only the other has").help(format!(
        "remove one, give it another name or namespace, or leave it out with `selectors: [name!={}]` on its file's \
         entry of `helmfiles`",
        second.id.name
    )))
}
