//! One Helm release in one cluster: its records, its state, and what can be done to it.
//! docs/guides/review.md and docs/guides/failures.md are the manual.

mod assess;
pub mod drift;
mod dry_run;
pub mod former_secrets;
mod health;
mod held;
mod history;
mod monitor;
mod objects;
pub mod recover;
mod resume;
mod revert;
pub mod stamp;
mod state;
mod unchanged;
mod upgrade;
mod write;

use std::sync::Arc;

pub use assess::{Assessment, Inquiry, Policy, assess, assess_removal};
pub use health::Health;
pub use held::Held;
pub use history::{Listing, Revision};
pub use revert::assess_revert;
pub use state::Action;
pub use unchanged::moment_of;
pub use upgrade::{Upgrade, hook_events, reinstalls_after, upgrade};
pub use write::{Writer, roll_back, uninstall};

use crate::cluster::Cluster;
use crate::crds::CrdMode;
use crate::diagnostic::Result;
use crate::diff;
use crate::helm::Helm;
use crate::model::Release;
use crate::render::{Live, Reused, with_floats};
use crate::services::Services;

/// Where a release goes, and the helm that takes it there.
pub struct Destination {
    pub release: Arc<Release>,
    pub helm: Arc<Helm>,
    /// See [`Services::cluster_of`].
    pub cluster: Option<Arc<Cluster>>,
    pub namespace: String,
}

impl Destination {
    pub fn resolve(release: &Arc<Release>, services: &Services) -> Result<Self> {
        let (helm, cluster) = (services.helms.of(&release.file)?, services.cluster_of(release)?);
        let namespace =
            cluster.as_ref().map_or(&*release.id.namespace, |cluster| cluster.namespace_of(release)).into();
        Ok(Self { release: release.clone(), helm, cluster, namespace })
    }

    pub fn is_dry_run(&self) -> bool {
        self.helm.settings(&self.release).is_dry_run()
    }

    /// What the chart sees when it is rendered for this destination.
    pub fn live(&self, latest: Option<&Revision>) -> Result<Live> {
        let deployed = latest.map(|latest| latest.deployed().unwrap_or(latest));
        let reused = self.helm.settings(&self.release).reuse().zip(deployed).map(|(mode, deployed)| {
            let record = deployed.record()?;
            Ok(Reused {
                mode,
                config: with_floats(&record.config()),
                defaults: with_floats(&record.defaults()),
            })
        });
        Ok(Live {
            cluster: self.cluster.clone(),
            revision: latest.map_or(0, |latest| latest.number),
            is_unfinished_install: latest.map_or(Ok(false), Revision::is_interrupted_install)?,
            reused: reused.transpose()?,
            needs_helm: deployed.is_some_and(|deployed| stamp::proof(&deployed.stamp()).needs_helm),
        })
    }
}

/// The command line's say in one release, with the release's own settings over it.
pub struct Options {
    pub diff: diff::Options,
    pub crds: CrdMode,
    /// What marks this stack's releases, if `--stack` is given.
    pub stack: Option<String>,
    /// Recover a pending release even with no proof that its run is dead.
    pub recover: bool,
    pub is_protected: bool,
    pub skip_dry_run: bool,
}
