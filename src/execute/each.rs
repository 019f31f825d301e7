//! The same work for many releases at once, with no order among them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{self, Graph, Policy};
use crate::run::{Run, RunRelease, Snapshot};
use crate::{process, sync};

/// Errors by the number of their item.
pub type Failures = BTreeMap<usize, Diagnostic>;

pub fn selected(run: &Arc<Run>, snapshot: &Snapshot) -> Vec<RunRelease> {
    run.plan.releases().map(|(index, _)| RunRelease::new(run, index, snapshot)).collect()
}

/// Lists the records while helm starts to tell its version. Every release waits for both, and hears of their errors.
pub fn warm_up(run: &Run, snapshot: &Snapshot) {
    let Some((_, first)) = run.plan.releases().find(|(_, release)| !release.is_manifest_set()) else {
        return;
    };
    let list = || {
        let cluster = run.services.clusters.get(&**first)?;
        snapshot.listing.summaries(&cluster, cluster.namespace_of(first)).map(drop)
    };
    if run.services.clusters.record_store().is_some() {
        sync::on_threads(&[true, false], |is_helm| {
            if *is_helm { run.services.helms.of(&first.file).map(drop) } else { list() }
        });
    }
}

pub fn for_each<T: Send + 'static>(
    run: &Run,
    items: Vec<RunRelease>,
    keep_going: bool,
    work: impl Fn(RunRelease) -> Result<T> + Send + Sync + 'static,
    mut succeeded: impl FnMut(usize, T),
) -> Failures {
    let (indices, mut failures) = (Vec::from_iter(items.iter().map(|item| item.index)), Failures::new());
    let policy = Policy { keep_going, backwards: false, ..run.policy() };
    let tolerated = (0..indices.len()).filter(|node| run.goes_on_after(indices[*node])).collect();
    let work = move |node: usize| work(items[node].clone());
    graph::drive(&Graph::unordered(indices.len()), policy, tolerated, work, |node, result| {
        let index = indices[node];
        run.reporter(&run.names[index]).idle();
        match result {
            Ok(value) => succeeded(index, value),
            Err(error) => drop(failures.insert(index, error)),
        }
    });
    failures
}

pub fn are_tolerated(run: &Run, failures: &Failures) -> bool {
    failures.keys().all(|index| run.goes_on_after(*index))
}

/// One error for all `failures`; also one if the user has interrupted the run.
pub fn refuse(run: &Run, failures: Failures) -> Result<()> {
    Diagnostic::all(failures.into_iter().map(|(index, error)| error.about(&run.names[index])))?;
    process::stop_if_interrupted()
}

/// What `work` gives for each of `items`, by its number.
pub fn collect<T: Send + 'static>(
    run: &Run,
    items: Vec<RunRelease>,
    work: impl Fn(RunRelease) -> Result<T> + Send + Sync + 'static,
) -> Result<BTreeMap<usize, T>> {
    let mut results = BTreeMap::new();
    let failures = for_each(run, items, false, work, |index, result| drop(results.insert(index, result)));
    refuse(run, failures).map(|()| results)
}

/// What `work` gives for each selected release, wanted or not.
pub fn describe<T: Send + 'static>(
    run: &Arc<Run>,
    work: impl Fn(RunRelease) -> Result<T> + Send + Sync + 'static,
) -> Result<BTreeMap<usize, T>> {
    collect(run, selected(run, &Snapshot::now()), work)
}

/// Runs `work` for each wanted release, and hands the results to `show` in Helmfile's order.
pub fn inspect<T: Send + 'static>(
    run: &Arc<Run>,
    keep_going: bool,
    work: impl Fn(RunRelease) -> Result<T> + Send + Sync + 'static,
    mut show: impl FnMut(usize, T),
) -> Result<()> {
    let (mut items, keep_going) = (selected(run, &Snapshot::now()), keep_going || run.settings.keep_going);
    items.retain(|item| item.release.installed);
    let wanted: BTreeSet<_> = items.iter().map(|item| item.index).collect();
    let mut order = VecDeque::from(run.plan.in_helmfile_order(&run.project));
    order.retain(|index| wanted.contains(index));
    let mut early = BTreeMap::new();
    let failures = for_each(run, items, keep_going, work, |index, result| {
        early.insert(index, result);
        while let Some((index, result)) = order.front().and_then(|next| early.remove_entry(next)) {
            order.pop_front();
            show(index, result);
        }
    });
    let after_failures = order.iter().filter(|_| keep_going).filter_map(|index| early.remove_entry(index));
    after_failures.for_each(|(index, result)| show(index, result));
    refuse(run, failures)
}
