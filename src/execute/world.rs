//! Keeps count of what the run has done to the world, so that nothing learnt before a change is trusted after it.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::Run;
use crate::cluster::Cluster;
use crate::diagnostic::Result;
use crate::model::{Release, ReleaseId};
use crate::object::Kind;
use crate::plan::Purpose;
use crate::sync::lock;

pub struct World {
    last_write: Mutex<Instant>,
    commands: AtomicU64,
    others: AtomicU64,
    written: Mutex<BTreeSet<ReleaseId>>,
    is_comparing: AtomicBool,
}

impl Default for World {
    fn default() -> Self {
        Self {
            last_write: Mutex::new(Instant::now()),
            commands: AtomicU64::new(0),
            others: AtomicU64::new(0),
            written: Mutex::default(),
            is_comparing: false.into(),
        }
    }
}

impl World {
    pub fn note_write(&self) {
        *lock(&self.last_write) = Instant::now();
    }

    pub fn note_release(&self, id: &ReleaseId) {
        lock(&self.written).insert(id.clone());
        self.note_write();
    }

    /// A user's command may have changed anything: files, objects and releases.
    pub fn note_command(&self) {
        self.commands.fetch_add(1, Ordering::SeqCst);
        self.note_write();
    }

    /// Runs `body` as `diff` would run it, with nothing taken as known.
    pub fn comparing<T>(&self, body: impl FnOnce() -> T) -> T {
        self.note_command();
        self.is_comparing.store(true, Ordering::SeqCst);
        let result = body();
        self.is_comparing.store(false, Ordering::SeqCst);
        result
    }

    /// Other runs may have changed objects and releases.
    pub fn note_others(&self) {
        self.others.fetch_add(1, Ordering::SeqCst);
        self.note_write();
    }

    pub fn others(&self) -> u64 {
        self.others.load(Ordering::SeqCst)
    }

    pub fn last_write(&self) -> Instant {
        *lock(&self.last_write)
    }

    pub fn commands(&self) -> u64 {
        self.commands.load(Ordering::SeqCst)
    }

    pub fn has_written(&self, id: &ReleaseId) -> bool {
        lock(&self.written).contains(id)
    }
}

impl Run {
    /// Whether this command renders charts as the cluster would see them.
    pub fn sees_cluster(&self) -> bool {
        self.deploys()
            || self.settings.purpose == Purpose::Compare
            || self.world.is_comparing.load(Ordering::SeqCst)
    }

    /// The release's cluster. `None` where the user's own arguments send helm to one that rrun does not know, or
    /// ask for a dry run: rrun then does nothing to a cluster by itself.
    pub fn cluster_of(&self, release: &Release) -> Result<Option<Arc<Cluster>>> {
        let helm = (!release.is_manifests()).then(|| self.services.helms.of(&release.file)).transpose()?;
        if helm
            .is_some_and(|helm| helm.goes_elsewhere(release) || (self.deploys() && helm.is_dry_run(release)))
        {
            return Ok(None);
        }
        self.services.clusters.get(&release.id.context).map(Some)
    }

    pub fn served_kinds(&self, cluster: &Cluster) -> Result<BTreeSet<Kind>> {
        cluster.kinds_since(self.world.last_write())
    }
}

/// Where a release's objects go unless they say otherwise.
pub fn namespace_of<'a>(release: &'a Release, cluster: Option<&'a Cluster>) -> &'a str {
    match (release.id.namespace.as_str(), cluster) {
        ("", Some(cluster)) => cluster.default_namespace(),
        (own, _) => own,
    }
}
