//! Gathers one side of a comparison with no cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{each, namespaces};
use crate::diagnostic::Result;
use crate::process::stop_if_interrupted;
use crate::review::side::{Depth, Entry, Side};
use crate::run::{Run, Snapshot};

/// With `keep_going`, a release that fails has an entry that says so, and its error comes second.
pub fn side(run: &Arc<Run>, environment: &str, depth: Depth, keep_going: bool) -> Result<(Side, Result<()>)> {
    let (items, mut rendered) = (each::selected(run, &Snapshot::now()), BTreeMap::new());
    let keep = |index, entry| drop(rendered.insert(index, entry));
    let failures = each::for_each(run, items, keep_going, move |item| Entry::of_release(item, depth), keep);
    let items = run.plan.in_stable_order(&run.project).into_iter().map(|index| {
        let error = failures
            .get(&index)
            .map(|error| error.hidden_message().split_whitespace().collect::<Vec<_>>().join(" "));
        rendered.remove(&index).unwrap_or_else(|| Entry { error, ..Entry::declared(run, index) })
    });
    let namespaces = namespaces::selected(run).into_iter().map(Entry::of_namespace);
    let entries = [Entry::of_project(run)].into_iter().chain(namespaces).chain(items).collect();
    let unselected = run.plan.items.iter().enumerate().filter(|(index, item)| {
        run.settings.has_selector
            && !run.plan.graph.is_work(*index)
            && item.release().is_none_or(|one| matches!(one.enabled(), Ok(true)))
    });
    let side = Side {
        environment: environment.into(),
        entries,
        unselected: unselected.map(|(_, item)| item.address()).collect(),
    };
    let failed = each::refuse(run, failures);
    if keep_going { stop_if_interrupted().map(|()| (side, failed)) } else { failed.map(|()| (side, Ok(()))) }
}
