//! Keeps a run's Leases alive, notes in them where helm is at work, and stops the run if one is lost.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::claimed_as;
use crate::cluster::Cluster;
use crate::cluster::leases::{self, Creation, Lease};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::Release;
use crate::sync::{in_parallel, lock};
use crate::{log, process};

pub const LEASE_SECONDS: i64 = 30;
pub const RENEW_EVERY: Duration = Duration::from_secs(3);
/// Short of the Lease's life, so that the run has stopped before another may start.
const GIVE_UP_AFTER: Duration = Duration::from_secs(25);
const TICK: Duration = Duration::from_millis(200);

/// For the Leases of releases whose own namespace does not exist.
pub const SHARED_NAMESPACE: &str = "default";

pub(super) struct Made {
    pub cluster: Arc<Cluster>,
    pub lease: Lease,
    /// Those of its claims under which the run may write.
    pub writable: BTreeSet<String>,
}

struct Held {
    cluster: Arc<Cluster>,
    /// `None` once it is given up.
    lease: Mutex<Option<Lease>>,
    claims: BTreeSet<String>,
    renewed: Mutex<Instant>,
}

#[derive(Default)]
struct Shared {
    held: Vec<Held>,
    is_released: AtomicBool,
    loss: OnceLock<Diagnostic>,
}

/// A run's Leases, for as long as it holds them.
pub struct Lock {
    shared: Arc<Shared>,
    /// Records that were read earlier may have been changed by another run.
    pub acquired: Instant,
    pub had_to_wait: bool,
    /// The Leases that dead runs have left on these releases.
    pub(super) expired: Vec<(Arc<Cluster>, Lease)>,
}

impl Held {
    /// Stores the Lease after `change`. False if it is no longer this run's.
    fn renew(&self, change: impl FnOnce(&mut Lease)) -> Result<bool> {
        let (mut slot, started) = (lock(&self.lease), Instant::now());
        let Some(lease) = slot.as_mut() else {
            *lock(&self.renewed) = started;
            return Ok(true);
        };
        change(lease);
        lease.renewed = self.cluster.now();
        if !leases::update(&self.cluster, lease)? {
            // Uninstalling a release may take its namespace along, and the Lease with it.
            if self.cluster.has_namespace(&lease.namespace)? != Some(false) {
                return Ok(false);
            }
            lease.namespace = SHARED_NAMESPACE.into();
            if leases::create(&self.cluster, lease)? != Creation::Made {
                *slot = None;
            }
        }
        *lock(&self.renewed) = started;
        Ok(true)
    }

    fn is_overdue(&self) -> bool {
        lock(&self.renewed).elapsed() > GIVE_UP_AFTER
    }
}

impl Shared {
    fn lose(&self, why: &str) -> Diagnostic {
        let error = Diagnostic::new(format!("this run has lost its Lease, and stops: {why}"))
            .note("another run may be at work on the same releases");
        if !self.is_released.load(Ordering::SeqCst) && self.loss.set(error.clone()).is_ok() {
            log::info("stopping: the Lease is lost");
            process::abort();
        }
        error
    }

    fn renew(&self, held: &Held, change: impl FnOnce(&mut Lease)) -> Result<()> {
        if let Some(loss) = self.loss.get() {
            return Err(loss.clone());
        }
        if held.is_overdue() {
            return Err(self.lose(&format!("it could not be renewed for {GIVE_UP_AFTER:?}")));
        }
        if held.renew(change)? { Ok(()) } else { Err(self.lose("it was deleted, or taken over")) }
    }

    fn is_over(&self) -> bool {
        self.is_released.load(Ordering::SeqCst) || self.loss.get().is_some()
    }

    fn keep_renewing(&self) {
        while !self.is_over() {
            std::thread::sleep(TICK);
            let due: Vec<_> =
                self.held.iter().filter(|held| lock(&held.renewed).elapsed() >= RENEW_EVERY).collect();
            if let Err(error) = in_parallel(&due, |held| self.renew(held, |_| {})) {
                log::debug(|| error.to_string());
            }
        }
    }

    /// Apart from the renewing, which may hang in a request.
    fn keep_watch(&self) {
        while !self.is_over() {
            std::thread::sleep(TICK);
            if self.held.iter().any(Held::is_overdue) {
                self.lose(&format!("it could not be renewed for {GIVE_UP_AFTER:?}"));
            }
        }
    }
}

impl Lock {
    pub(super) fn hold(leases: Vec<Made>) -> Self {
        let hold = |Made { cluster, lease, writable }| Held {
            cluster,
            claims: writable,
            lease: Mutex::new(Some(lease)),
            renewed: Mutex::new(Instant::now()),
        };
        let shared = Arc::new(Shared { held: leases.into_iter().map(hold).collect(), ..Shared::default() });
        for keep in [Shared::keep_renewing, Shared::keep_watch] {
            let shared = shared.clone();
            std::thread::spawn(move || keep(&shared));
        }
        Self { shared, acquired: Instant::now(), had_to_wait: false, expired: vec![] }
    }

    pub fn loss(&self) -> Option<Diagnostic> {
        self.shared.loss.get().cloned()
    }

    fn holding<'a>(&'a self, cluster: &'a Cluster, claim: &'a str) -> impl Iterator<Item = &'a Held> {
        let holds = move |held: &&Held| held.cluster.key() == cluster.key() && held.claims.contains(claim);
        self.shared.held.iter().filter(holds)
    }

    pub fn holds(&self, cluster: &Cluster, release: &Release) -> bool {
        self.holding(cluster, &claimed_as(release, cluster)).next().is_some()
    }

    /// Leaves proof, before helm starts, that a pending `revision` would be this run's.
    pub fn begin(&self, cluster: &Cluster, release: &Release, revision: u32) -> Result<()> {
        let claim = claimed_as(release, cluster);
        let note = |lease: &mut Lease| _ = lease.claim.running.insert(claim.clone(), revision);
        self.holding(cluster, &claim).try_for_each(|held| self.shared.renew(held, note))
    }

    /// The release's record is finished. The next renewal stores that.
    pub fn end(&self, cluster: &Cluster, release: &Release) {
        let claim = claimed_as(release, cluster);
        for held in self.holding(cluster, &claim) {
            lock(&held.lease).as_mut().map(|lease| lease.claim.running.remove(&claim));
        }
    }

    /// For each dead run whose helm was at work on the release: the revision to come, and when it was last alive.
    pub fn killed_at(&self, cluster: &Cluster, release: &Release) -> Vec<(u32, i64)> {
        let (claim, leases) = (claimed_as(release, cluster), self.expired.iter());
        let here = leases.filter(|(own, _)| own.key() == cluster.key());
        here.filter_map(|(_, lease)| Some((*lease.claim.running.get(&claim)?, lease.claim.written))).collect()
    }

    /// Removes dead runs' Leases that no longer prove anything.
    pub fn clear_expired(&self) {
        self.expired.iter().for_each(|(cluster, lease)| super::clear(cluster, lease));
    }

    /// Removes the Leases. One that may have left a release pending stays, expired, as proof for the next run.
    pub fn release(&self) {
        self.shared.is_released.store(true, Ordering::SeqCst);
        let give_up = |held: &Held| {
            let Some(mut lease) = lock(&held.lease).take() else { return Ok(()) };
            let result = if lease.claim.running.is_empty() && self.loss().is_none() {
                leases::delete(&held.cluster, &lease)
            } else {
                (lease.seconds, lease.renewed) = (1, held.cluster.now());
                leases::update(&held.cluster, &lease).map(drop)
            };
            result.inspect_err(|error| log::debug(|| error.to_string())).or(Ok(()))
        };
        let _ = in_parallel(&self.shared.held, give_up);
    }
}
