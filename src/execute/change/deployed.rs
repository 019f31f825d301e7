//! What is deployed: from one list of Helm's records for each cluster, where that is allowed.

use std::sync::Arc;

use serde_json::json;

use crate::cluster::records::{self, Stamp, Summaries, Summary};
use crate::cluster::{Cluster, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::Run;
use crate::execute::world::namespace_of;
use crate::fetch::Memo;
use crate::helm::Record;
use crate::model::Release;

/// By context, namespace and how often other runs may have written; with each list, the number of users' commands that had run before it.
pub type Listings = Memo<(String, Option<String>, u64), Result<Option<(Arc<Summaries>, u64)>>>;

/// A release's latest revision.
pub struct Deployed {
    pub revision: u32,
    pub status: String,
    pub stamp: Stamp,
    source: Source,
}

enum Source {
    Secret(Arc<Cluster>, Box<Summary>),
    /// Only helm can read the record, and rrun can note nothing on it.
    Helm(Arc<Record>),
}

impl Deployed {
    fn stored(cluster: Arc<Cluster>, summary: Summary) -> Self {
        let Summary { revision, status, stamp, .. } = summary.clone();
        Self { revision, status, stamp, source: Source::Secret(cluster, summary.into()) }
    }

    pub fn record(&self) -> Result<Arc<Record>> {
        match &self.source {
            Source::Helm(record) => Ok(record.clone()),
            Source::Secret(cluster, summary) => Record::from_secret(&summary.secret(cluster)?).map(Arc::new),
        }
    }

    pub fn created(&self) -> Option<jiff::Timestamp> {
        self.summary()?.created.parse().ok()
    }

    pub fn can_be_marked(&self) -> bool {
        self.summary().is_some()
    }

    pub fn secret(&self) -> Result<serde_json::Value> {
        match &self.source {
            Source::Secret(cluster, summary) => summary.secret(cluster),
            Source::Helm(_) => Err(Diagnostic::new("the record is kept in no Secret")),
        }
    }

    pub fn mark_failed(&self) -> Result<()> {
        self.edit(
            &json!({"info": {"status": "failed", "description": "Its helm ended before it was finished"}}),
        )
    }

    /// Merges `edit` into the record.
    pub fn edit(&self, edit: &serde_json::Value) -> Result<()> {
        let Source::Secret(cluster, summary) = &self.source else {
            return Err(Diagnostic::new("rrun can mend only a record that is kept in a Secret")
                .help("uninstall the release with helm"));
        };
        cluster.merge_patch(&summary.target(), &Record::patch_for(&summary.secret(cluster)?, edit)?)
    }

    pub(super) fn summary(&self) -> Option<&Summary> {
        if let Source::Secret(_, summary) = &self.source { Some(summary) } else { None }
    }
}

impl Summary {
    fn secret(&self, cluster: &Cluster) -> Result<serde_json::Value> {
        cluster.get(&self.target())?.ok_or_else(|| {
            Diagnostic::new(format!("revision {} was removed while rrun read it", self.revision))
        })
    }

    fn target(&self) -> Target {
        records::record_target(&self.namespace, &self.name, self.revision)
    }
}

impl Run {
    /// The release's cluster, if its records are Secrets there.
    pub fn record_keeper(&self, release: &Release) -> Result<Option<Arc<Cluster>>> {
        Ok(self.cluster_of(release)?.filter(|_| self.services.helms.keeps_records_in_secrets()))
    }

    /// `None` also for a release of which only the history is kept.
    pub fn deployed(&self, release: &Release) -> Result<Option<Deployed>> {
        let latest = match self.record_keeper(release)? {
            Some(cluster) => {
                self.summary_of(release, &cluster)?.map(|summary| Deployed::stored(cluster, summary))
            }
            None => self.services.helms.of(&release.file)?.record(release)?.map(|record| Deployed {
                revision: record.revision,
                status: record.info.status.clone(),
                stamp: Stamp::default(),
                source: Source::Helm(record.into()),
            }),
        };
        Ok(latest.filter(|latest| latest.status != "uninstalled"))
    }

    /// The revision that is in force, though later ones may have failed.
    pub fn last_deployed(&self, release: &Release) -> Result<Option<Deployed>> {
        let Some(cluster) = self.record_keeper(release)? else { return Ok(None) };
        let summary = cluster.deployed_summary(namespace_of(release, Some(&cluster)), &release.id.name)?;
        Ok(summary.map(|summary| Deployed::stored(cluster, summary)))
    }

    fn summary_of(&self, release: &Release, cluster: &Cluster) -> Result<Option<Summary>> {
        let (namespace, name) = (namespace_of(release, Some(cluster)), &release.id.name);
        let summaries = match self.listing(cluster, namespace)? {
            Some((listed, commands))
                if commands == self.world.commands() && !self.world.has_written(&release.id) =>
            {
                Some(listed)
            }
            _ => cluster.release_summaries(Some(namespace), Some(name))?.map(Arc::new),
        };
        let summaries = summaries.ok_or_else(|| {
            Diagnostic::new(format!("you may not list the Secrets of the namespace `{namespace}`"))
                .note(format!("Helm keeps the releases of the context `{}` in them", cluster.context()))
        })?;
        Ok(summaries.get(&(namespace.into(), name.clone())).cloned())
    }

    /// The whole cluster's releases, or failing that those of `namespace`.
    pub(super) fn listing(
        &self,
        cluster: &Cluster,
        namespace: &str,
    ) -> Result<Option<(Arc<Summaries>, u64)>> {
        let list = |namespace: Option<&str>| {
            self.findings.listings.get(
                (cluster.context().into(), namespace.map(str::to_owned), self.world.others()),
                || {
                    let commands = self.world.commands();
                    Ok(cluster
                        .release_summaries(namespace, None)?
                        .map(|summaries| (Arc::new(summaries), commands)))
                },
            )
        };
        list(None)?.map_or_else(|| list(Some(namespace)), |listed| Ok(Some(listed)))
    }
}
