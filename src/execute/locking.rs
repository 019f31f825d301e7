//! When a run takes its Leases, and what it checks once it has them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};

use super::each::{self, Failures};
use crate::cluster::Cluster;
use crate::diagnostic::Result;
use crate::lock::{self, Lock};
use crate::model::Release;
use crate::release::recover;
use crate::run::{Run, RunRelease, Snapshot};
use crate::sync;

/// Empty for as long as the run has nothing to write.
#[derive(Default)]
pub struct RunLock {
    first: OnceLock<Result<Arc<Lock>>>,
    /// For releases that have turned out to change, or whose cluster a hook has since made or chosen.
    later: Mutex<Vec<Arc<Lock>>>,
}

impl RunLock {
    /// Claims the selected releases and the `orphans`, unless that is done. Only the `written` are known to change.
    pub fn take(&self, run: &Run, orphans: &[Arc<Release>], written: &[&Release]) -> Result<Arc<Lock>> {
        self.first.get_or_init(|| acquire(run, claims(run, orphans), written)).clone()
    }

    /// The lock that holds this release in the cluster where it goes now.
    pub fn over(&self, run: &Run, release: &Release) -> Result<Arc<Lock>> {
        let first = self.take(run, &[], &[release])?;
        let cluster = reachable_cluster(run, release).flatten();
        let Some(cluster) = cluster.filter(|_| run.settings.on_failure.lock_timeout.is_some()) else {
            return Ok(first);
        };
        if let Some(held) = self.held().into_iter().find(|held| held.holds(&cluster, release)) {
            return Ok(held);
        }
        acquire(run, [(release, cluster)].into_iter(), &[release])
            .inspect(|new| sync::lock(&self.later).push(new.clone()))
    }

    pub fn held(&self) -> Vec<Arc<Lock>> {
        self.first.get().into_iter().flatten().chain(&*sync::lock(&self.later)).cloned().collect()
    }

    /// The error says why the run was stopped, if it lost a Lease.
    pub fn release(&self) -> Result<()> {
        let held = self.held();
        held.iter().for_each(|held| held.release());
        held.iter().find_map(|held| held.loss()).map_or(Ok(()), Err)
    }
}

fn acquire<'a>(
    run: &Run,
    claims: impl Iterator<Item = (&'a Release, Arc<Cluster>)>,
    written: &[&Release],
) -> Result<Arc<Lock>> {
    let timeout = run.settings.on_failure.lock_timeout;
    let written: HashSet<_> = written.iter().map(|release| &release.id).collect();
    lock::acquire(
        claims.filter(|_| timeout.is_some()),
        |release| written.contains(&release.id),
        timeout.unwrap_or_default(),
    )
    .map(Arc::new)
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
        recover::check_allowed(&destination, &*lock.over(&item.run, &item.release)?, forced, &pending)
    };
    each::for_each(run, items, true, check, |_, ()| {})
}
