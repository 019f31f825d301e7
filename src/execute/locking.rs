//! When a run takes its Leases, and what it checks once it has them.

use std::sync::{Arc, OnceLock};

use super::each::{self, Failures};
use crate::cluster::Cluster;
use crate::diagnostic::Result;
use crate::lock::{self, Lock};
use crate::model::Release;
use crate::release::recover;
use crate::run::{Run, RunRelease, Snapshot};

/// Empty for as long as the run has nothing to write.
#[derive(Default)]
pub struct RunLock(OnceLock<Result<Lock>>);

impl RunLock {
    /// Claims the selected releases and the `orphans`, unless that is done.
    pub fn take(&self, run: &Run, orphans: &[Arc<Release>]) -> Result<&Lock> {
        let acquire = || lock::acquire(claims(run, orphans), run.settings.on_failure.lock_timeout);
        self.0.get_or_init(acquire).as_ref().map_err(Clone::clone)
    }

    pub fn held(&self) -> Option<&Lock> {
        self.0.get()?.as_ref().ok()
    }

    /// The error says why the run was stopped, if it lost a Lease.
    pub fn release(&self) -> Result<()> {
        self.held().inspect(|held| held.release()).and_then(Lock::loss).map_or(Ok(()), Err)
    }
}

pub fn claims<'a>(
    run: &'a Run,
    orphans: &'a [Arc<Release>],
) -> impl Iterator<Item = (&'a Release, Arc<Cluster>)> {
    let releases = run.plan.releases().map(|(_, release)| release).chain(orphans);
    releases.filter_map(|release| Some((&**release, reachable_cluster(run, release)??)))
}

/// A cluster that cannot be reached has failed its releases already, unless a hook is yet to make it.
fn reachable_cluster(run: &Run, release: &Release) -> Option<Option<Arc<Cluster>>> {
    let cluster = run.services.cluster_of(release).ok()?;
    cluster.as_ref().is_none_or(|cluster| cluster.check_reachable().is_ok()).then_some(cluster)
}

/// With the lock held: refuses the pending releases that may be someone's work.
pub fn check_pending(run: &Arc<Run>, lock: &Arc<RunLock>, snapshot: &Snapshot) -> Failures {
    let (mut items, lock) = (each::selected(run, snapshot), lock.clone());
    items.retain(|RunRelease { release, .. }| {
        !run.command().removes(release)
            && !release.is_manifest_set()
            && reachable_cluster(run, release).is_some()
    });
    let check = move |item: RunRelease| {
        let (destination, forced) = (item.destination()?, item.run.settings.on_failure.recover);
        let Some(pending) = item.latest(&destination)?.filter(|latest| latest.status.is_pending()) else {
            return Ok(());
        };
        recover::check_allowed(&destination, lock.take(&item.run, &[])?, forced, &pending)
    };
    each::for_each(run, items, true, check, |_, ()| {})
}
