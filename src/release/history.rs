//! A release's revisions, from Helm's records.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde_json::{Value as Json, json};

use super::Destination;
use crate::cluster::records::{self, Stamp, Summaries, Summary};
use crate::cluster::{Cluster, Headers, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::Memo;
use crate::helm::{Record, Status};
use crate::object::Document;

/// rrun's own descriptions of a failed revision. The first tells the next run that install hooks are still due.
const INSTALL_INTERRUPTED: &str = "Install interrupted";
const INTERRUPTED: &str = "Interrupted before helm finished";

#[derive(Clone)]
pub struct Revision {
    pub number: u32,
    pub status: Status,
    /// `None` where only helm can read the record, and rrun can note nothing on it.
    stored: Option<(Arc<Cluster>, Arc<Summary>)>,
    record: Arc<OnceLock<Result<Record>>>,
    /// The earlier revisions that are not superseded, oldest first.
    earlier: Vec<Revision>,
}

impl Revision {
    fn in_cluster(cluster: &Arc<Cluster>, summary: &Summary) -> Self {
        let stored = Some((cluster.clone(), Arc::new(summary.clone())));
        let earlier = summary.earlier.iter().map(|earlier| Self::in_cluster(cluster, earlier)).collect();
        Self { number: summary.revision, status: summary.status, stored, record: Arc::default(), earlier }
    }

    fn from_helm(record: Record) -> Self {
        let (number, status) = (record.revision, record.info.status);
        Self { number, status, stored: None, record: Arc::new(Ok(record).into()), earlier: vec![] }
    }

    pub fn summary(&self) -> Option<&Summary> {
        Some(&self.stored.as_ref()?.1)
    }

    pub fn stamp(&self) -> Stamp {
        self.summary().map(|summary| summary.stamp.clone()).unwrap_or_default()
    }

    pub fn created(&self) -> Option<jiff::Timestamp> {
        self.summary()?.created.parse().ok()
    }

    pub fn is_editable(&self) -> bool {
        self.stored.is_some()
    }

    /// The revision that is in force, though later ones may have failed.
    pub fn deployed(&self) -> Option<&Self> {
        self.in_force().into_iter().next().filter(|first| first.status == Status::Deployed)
    }

    /// The deployed revision and all after it: those whose objects may be in the cluster.
    pub fn in_force(&self) -> Vec<&Self> {
        let mut all: Vec<_> = self.earlier.iter().chain([self]).collect();
        let is_start = |one: &&Self| matches!(one.status, Status::Deployed | Status::Uninstalled);
        all.drain(..all.iter().rposition(is_start).unwrap_or(0));
        all.retain(|one| one.status != Status::Uninstalled);
        all
    }

    /// This one, and the earlier ones that came after `before`.
    pub fn since(&self, before: Option<u32>) -> impl Iterator<Item = &Self> {
        let first = before.map_or(0, |before| before + 1);
        self.earlier.iter().filter(move |one| one.number >= first).chain([self])
    }

    /// The revisions that failed just before the deployed one, unless rrun has removed what they left.
    pub fn unswept(&self) -> Vec<&Self> {
        let Some(deployed) =
            self.deployed().filter(|deployed| deployed.stamp().objects.is_none() || self.is_disturbed())
        else {
            return vec![];
        };
        let before = self.earlier.iter().rev().filter(|one| one.number < deployed.number);
        let in_a_row =
            before.zip((0..deployed.number).rev()).take_while(|(one, number)| one.number == *number);
        in_a_row.map(|(one, _)| one).take_while(|one| one.status != Status::Uninstalled).collect()
    }

    /// The stamp is written last, so it shows that the run which deployed this revision finished its work.
    pub fn is_swept(&self) -> bool {
        self.stamp().objects.is_some() && !self.is_disturbed()
    }

    /// Whether an earlier revision's record has changed since the stamp: a helm that was paused has gone on.
    pub fn is_disturbed(&self) -> bool {
        let stamp = self.stamp();
        let has_changed = self.earlier_versions().iter().any(|one| !stamp.earlier.contains(one));
        self.status == Status::Deployed && stamp.objects.is_some() && has_changed
    }

    pub fn earlier_versions(&self) -> Vec<String> {
        let version = |one: &Self| Some(format!("{} {} {}", one.number, one.status, one.summary()?.modified));
        self.earlier.iter().filter_map(version).collect()
    }

    /// Whether two readings found the same.
    pub fn is_same(one: Option<&Self>, other: Option<&Self>) -> bool {
        let identity = |revision: &Self| {
            (
                revision.number,
                revision.status,
                revision.stamp(),
                revision.summary().map(|one| one.uid.clone()),
            )
        };
        one.map(identity) == other.map(identity)
    }

    pub fn record(&self) -> Result<&Record> {
        let read = || Record::from_stored(&self.read_stored()?.2);
        self.record.get_or_init(read).as_ref().map_err(Clone::clone)
    }

    /// None if there is no revision.
    pub fn documents_of(revision: Option<&Self>) -> Result<&[Document]> {
        Ok(revision.map(Self::record).transpose()?.map(Record::documents).unwrap_or_default())
    }

    /// Whether it is a first install that helm never came to the end of.
    pub fn is_interrupted_install(&self) -> Result<bool> {
        Ok(match self.status {
            Status::Failed => self.record()?.info.description == INSTALL_INTERRUPTED,
            status => status == Status::PendingInstall,
        })
    }

    pub fn mark_failed(&self, is_install: bool) -> Result<()> {
        self.set_status(Status::Failed, if is_install { INSTALL_INTERRUPTED } else { INTERRUPTED })
    }

    pub fn set_status(&self, status: Status, description: &str) -> Result<()> {
        self.edit(&json!({"info": {"status": status, "description": description}}))
    }

    /// Makes the stored record list just these objects.
    pub fn set_manifest(&self, documents: &[&Document]) -> Result<()> {
        self.edit(&json!({"manifest": self.record()?.manifest_of(documents)}))
    }

    /// Merges `edit` into the stored record, of which its stamp then says only where the secrets are.
    fn edit(&self, edit: &Json) -> Result<()> {
        let (cluster, target, stored) = self.read_stored()?;
        let mut patch = Record::patch_for(&stored, edit)?;
        let kept =
            Some(self.stamp()).filter(Stamp::is_written).map(|stamp| json!(stamp.only_secrets()).to_string());
        patch["metadata"]["annotations"][records::STAMP_ANNOTATION] = json!(kept);
        cluster.merge_patch(&target, &patch)
    }

    fn read_stored(&self) -> Result<(&Cluster, Target, Json)> {
        let (cluster, summary) = self.stored.as_ref().ok_or_else(|| {
            records::unsupported_driver("changing a release's record")
                .help("roll the release back or uninstall it with helm")
        })?;
        let target = records::target(cluster, summary)?;
        let stored = cluster.get(&target)?.ok_or_else(|| {
            Diagnostic::new(format!("revision {} was removed while rrun read it", self.number))
        })?;
        Ok((cluster, target, stored))
    }
}

impl Destination {
    /// The cluster, if Helm keeps its records there.
    pub fn record_store(&self) -> Option<&Arc<Cluster>> {
        self.cluster.as_ref().filter(|cluster| cluster.record_store.is_some())
    }

    /// Reads the latest revision now. `None` also for a release of which only the history is kept.
    pub fn latest(&self) -> Result<Option<Revision>> {
        let Some(cluster) = self.record_store() else {
            return self.latest_from_helm();
        };
        let summaries =
            records::latest_revisions(cluster, Some(&self.namespace), Some(&self.release.id.name))?;
        Ok(self.latest_among(cluster, &summaries.ok_or_else(|| self.may_not_list())?))
    }

    pub fn may_not_list(&self) -> Diagnostic {
        let (store, context) =
            self.record_store().map(|cluster| (cluster.record_store, cluster.context())).unwrap_or_default();
        let kind = store.map_or("", records::Store::kind);
        Diagnostic::new(format!("you may not list the {kind}s of the namespace `{}`", self.namespace))
            .note(format!("Helm keeps the releases of the context `{context}` in them"))
    }

    pub fn revision(&self, number: u32) -> Result<Option<Revision>> {
        let Some(cluster) = self.record_store() else {
            return Ok(self.helm.record(&self.release, Some(number))?.map(Revision::from_helm));
        };
        let summary = records::revision(cluster, &self.namespace, &self.release.id.name, number)?;
        Ok(summary.map(|summary| Revision::in_cluster(cluster, &summary)))
    }

    fn latest_from_helm(&self) -> Result<Option<Revision>> {
        let record =
            self.helm.record(&self.release, None)?.filter(|record| record.info.status != Status::Uninstalled);
        let Some(mut latest) = record.map(Revision::from_helm) else { return Ok(None) };
        let is_unfinished = |status: Status| status == Status::Failed || status.is_pending();
        while let oldest = latest.earlier.first().unwrap_or(&latest)
            && is_unfinished(oldest.status)
            && oldest.number > 1
            && let Some(before) =
                self.revision(oldest.number - 1)?.filter(|one| one.status != Status::Superseded)
        {
            latest.earlier.insert(0, before);
        }
        Ok(Some(latest))
    }

    fn latest_among(&self, cluster: &Arc<Cluster>, summaries: &Summaries) -> Option<Revision> {
        let summary = summaries.get(&(self.namespace.clone(), self.release.id.name.clone()))?;
        (summary.status != Status::Uninstalled).then(|| Revision::in_cluster(cluster, summary))
    }
}

type Listed = Option<Arc<Summaries>>;

/// Lists that many releases share. Their latest revisions take one request for each cluster, where RBAC allows that.
pub struct Listing {
    /// Nothing in it is older.
    started: Instant,
    lists: Memo<(String, Option<String>), Result<Listed>>,
    headers: Headers,
}

impl Listing {
    /// `namespaces` says in how many it will be asked for objects.
    pub fn new(namespaces: usize) -> Self {
        const MANY: usize = 4;
        Self { started: Instant::now(), lists: Memo::default(), headers: Headers::cached(namespaces >= MANY) }
    }

    pub fn is_as_of(&self, time: Instant) -> bool {
        time <= self.started
    }

    /// Which objects exist, as of `since` or later.
    pub fn headers(&self, since: Instant) -> &Headers {
        static UNCACHED: Headers = Headers::UNCACHED;
        if self.is_as_of(since) { &self.headers } else { &UNCACHED }
    }

    /// A release's latest revision, as of `since` or later.
    pub fn latest(&self, destination: &Destination, since: Instant) -> Result<Option<Revision>> {
        if let Some(cluster) = destination.record_store().filter(|_| self.is_as_of(since))
            && let Some(summaries) = self.summaries(cluster, &destination.namespace)?
        {
            return Ok(destination.latest_among(cluster, &summaries));
        }
        destination.latest()
    }

    /// The whole cluster's releases, or failing that those of `namespace`.
    pub fn summaries(&self, cluster: &Cluster, namespace: &str) -> Result<Listed> {
        let list = |namespace: Option<&str>| {
            let key = (cluster.key().into(), namespace.map(str::to_owned));
            self.lists.get(key, || Ok(records::latest_revisions(cluster, namespace, None)?.map(Arc::new)))
        };
        list(None)?.map_or_else(|| list(Some(namespace)), |listed| Ok(Some(listed)))
    }
}
