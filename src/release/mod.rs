//! One Helm release in one cluster: its records, its state, and what can be done to it.
//! docs/diff-and-plan.md and docs/failures.md are the manual.

mod assess;
pub mod drift;
mod dry_run;
pub mod former_secrets;
mod held;
mod history;
mod objects;
pub mod recover;
mod resume;
pub mod stamp;
mod state;
mod upgrade;
mod write;

use std::sync::Arc;

pub use assess::{Assessment, Inquiry, Policy, assess, assess_removal};
pub use held::Held;
pub use history::{Listing, Revision};
pub use state::Action;
pub use upgrade::{Upgrade, hook_events, reinstalls_after, upgrade};
pub use write::{Writer, roll_back, uninstall};

use crate::cluster::Cluster;
use crate::crds::CrdMode;
use crate::diagnostic::Result;
use crate::diff;
use crate::helm::Helm;
use crate::model::Release;
use crate::render::Live;
use crate::services::Services;

/// Where a release goes, and the helm that takes it there.
pub struct Destination {
    pub release: Arc<Release>,
    pub helm: Arc<Helm>,
    /// See [`Services::cluster_of`].
    pub cluster: Option<Arc<Cluster>>,
    pub namespace: String,
    records_in_secrets: bool,
}

impl Destination {
    pub fn resolve(release: &Arc<Release>, services: &Services) -> Result<Self> {
        let (helm, cluster) = (services.helms.of(&release.file)?, services.cluster_of(release)?);
        let namespace =
            cluster.as_ref().map_or(&*release.id.namespace, |cluster| cluster.namespace_of(release)).into();
        let records_in_secrets = services.helms.keeps_records_in_secrets();
        Ok(Self { release: release.clone(), helm, cluster, namespace, records_in_secrets })
    }

    pub fn is_dry_run(&self) -> bool {
        self.helm.settings(&self.release).is_dry_run()
    }

    /// What the chart sees when it is rendered for this destination.
    pub fn live(&self, latest: Option<&Revision>) -> Result<Live> {
        let reused = latest.filter(|_| self.helm.settings(&self.release).reuses_values());
        let reused = reused.map(|latest| latest.deployed().unwrap_or(latest));
        Ok(Live {
            cluster: self.cluster.clone(),
            revision: latest.map_or(0, |latest| latest.number),
            reused_values: reused
                .map(Revision::record)
                .transpose()?
                .map(|record| record.config.to_string().into()),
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
