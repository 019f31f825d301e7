//! What a command works with: files, helm, charts and clusters.

use std::sync::Arc;
use std::time::Instant;

use crate::chart::Charts;
use crate::cluster::{Cluster, Clusters};
use crate::diagnostic::Result;
use crate::helm::Helms;
use crate::helmfile::Inputs;
use crate::history::Author;
use crate::model::Release;
use crate::plan::Purpose;

pub struct Services {
    pub command: Invocation,
    pub author: Author,
    pub inputs: Arc<Inputs>,
    pub helms: Arc<Helms>,
    pub charts: Charts,
    pub clusters: Arc<Clusters>,
}

#[derive(Clone, Copy)]
pub struct Invocation {
    /// As typed: `apply`, `template`...
    pub name: &'static str,
    pub purpose: Purpose,
    /// List deploying hooks' commands instead of running them.
    pub holds_back: bool,
    /// Not even a release's values may read a cluster.
    pub is_offline: bool,
}

impl Invocation {
    pub fn deploys(self) -> bool {
        matches!(self.purpose, Purpose::Deploy | Purpose::Destroy | Purpose::Rollback)
    }

    /// Whether releases that have not changed are left alone.
    pub fn skips_unchanged(self) -> bool {
        self.name == "apply"
    }

    /// Whether charts are rendered with cluster access.
    pub fn reads_cluster(self) -> bool {
        self.deploys() || self.purpose == Purpose::Compare
    }

    pub fn removes(self, release: &Release) -> bool {
        self.purpose == Purpose::Destroy || !release.installed
    }
}

impl Services {
    /// The release's cluster. `None` where its `args` ask for a dry run: rrun then does nothing to a cluster by itself.
    pub fn cluster_of(&self, release: &Release) -> Result<Option<Arc<Cluster>>> {
        let is_dry_run = self.command.deploys()
            && !release.is_manifest_set()
            && self.helms.of(&release.file)?.settings(release).is_dry_run();
        (!is_dry_run).then(|| self.clusters.get(release)).transpose()
    }
}

/// How recent a cached read must be. Each stage of a run hands it to the next.
#[derive(Clone, Copy, PartialEq)]
pub struct Freshness {
    /// When something last wrote to a cluster.
    pub write: Instant,
    /// When a user's command last ran, which may have changed files and release records too.
    pub command: Instant,
}

impl Freshness {
    /// Nothing that was read before is trusted.
    pub fn now() -> Self {
        let now = Instant::now();
        Self { write: now, command: now }
    }

    pub fn after_write(self) -> Self {
        Self { write: Instant::now(), ..self }
    }

    pub fn max(self, other: Self) -> Self {
        Self { write: self.write.max(other.write), command: self.command.max(other.command) }
    }
}
