//! The Secrets or ConfigMaps in which Helm records releases, and what rrun notes on them.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::ambient::Ambient;
use super::{Cluster, Provenance, Target, text};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::Status;

/// On a record or an inventory: the digest of the stack that deployed it. Helm carries a label forward.
pub const STACK_LABEL: &str = "rrun/stack-v1";
/// On a record or an inventory: `policies::protect` covered it when it was deployed.
pub const PROTECTED_LABEL: &str = "rrun/protected-v1";
/// On a record: some of its values were secret. This outlasts the stamp, which says which, when helm rewrites the
/// record or makes another from it.
pub const HAS_SECRETS_LABEL: &str = "rrun/has-secrets-v1";
/// Helm does not carry an annotation to another revision, so this speaks of its own revision alone.
pub const STAMP_ANNOTATION: &str = "rrun/stamp";
/// Version 1 has no `render`, and its fingerprints match none of today's.
const STAMP_VERSION: u32 = 2;

/// Helm's storage drivers that keep records in the cluster.
#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Secrets,
    ConfigMaps,
}

impl Store {
    /// `None` for `sql` and `memory`, whose records only helm can read.
    pub(super) fn of(ambient: &Ambient) -> Option<Self> {
        match ambient.variable("HELM_DRIVER") {
            None | Some("secret" | "secrets") => Some(Self::Secrets),
            Some("configmap" | "configmaps") => Some(Self::ConfigMaps),
            Some(_) => None,
        }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::Secrets => "Secret",
            Self::ConfigMaps => "ConfigMap",
        }
    }

    fn target(self, namespace: &str, name: &str, revision: u32) -> Target {
        Target {
            kind: format!("v1/{}", self.kind()),
            name: format!("sh.helm.release.v1.{name}.v{revision}"),
            namespace: Some(namespace.into()),
        }
    }
}

/// For what takes records that rrun can read and write itself.
pub fn unsupported_driver(what: &str) -> Diagnostic {
    let driver = crate::process::variable("HELM_DRIVER").unwrap_or_default();
    Diagnostic::new(format!("{what} does not work with HELM_DRIVER={driver}"))
        .note("rrun can note things only on release records that are Secrets or ConfigMaps")
}

/// What is known of a release's latest revision without opening its record.
#[derive(Clone)]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    pub revision: u32,
    pub status: Status,
    pub stamp: Stamp,
    pub stack: Option<String>,
    pub is_protected: bool,
    pub has_secrets: bool,
    pub provenance: Option<Provenance>,
    pub later_run: Option<Provenance>,
    pub uid: String,
    /// Helm's own note of when it last wrote the record.
    pub modified: String,
    pub created: String,
    /// The earlier revisions that are not superseded, oldest first.
    pub earlier: Vec<Summary>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    version: u32,
    revision: u32,
    /// Of all the inputs that are known to render this revision.
    pub fingerprint: Option<String>,
    /// What that render used beside them, as a [`crate::render::proof::Proof`].
    #[serde(skip_serializing_if = "Json::is_null")]
    pub render: Json,
    /// JSON pointers to the values that were secret.
    pub secret_values: Vec<String>,
    /// The lines of its objects that held a secret.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secret_fields: Vec<String>,
    /// A kind for each CRD of the chart's `crds/`. If one is no longer served, there is work to do.
    pub kinds: Vec<String>,
    /// The names of those CRDs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub crds: Vec<String>,
    /// The names of the revision's objects, by kind (`apps/v1/Deployment`) and namespace.
    pub objects: Option<BTreeMap<String, BTreeMap<String, Vec<String>>>>,
    /// The number, status and time of each of [`Summary::earlier`]. If one changes, another helm has been at work since.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<String>,
}

impl Stamp {
    pub fn new(revision: u32) -> Self {
        Self { version: STAMP_VERSION, revision, ..Self::default() }
    }

    /// False for what stands in for a missing one.
    pub fn is_written(&self) -> bool {
        (1..=STAMP_VERSION).contains(&self.version)
    }

    pub fn only_secrets(self) -> Self {
        Self {
            secret_values: self.secret_values,
            secret_fields: self.secret_fields,
            ..Self::new(self.revision)
        }
    }
}

/// By namespace and name.
pub type Summaries = BTreeMap<(String, String), Summary>;

impl Summary {
    fn of(record: &Json) -> Option<Self> {
        let label = |key: &str| record["metadata"]["labels"][key].as_str().map(str::to_owned);
        let revision = label("version")?.parse().ok()?;
        let stamp = serde_json::from_str::<Stamp>(
            record["metadata"]["annotations"][STAMP_ANNOTATION].as_str().unwrap_or_default(),
        );
        Some(Self {
            namespace: text(record, "/metadata/namespace").into(),
            name: label("name")?,
            revision,
            status: Status::parse(&label("status")?),
            stamp: stamp
                .ok()
                .filter(|stamp| stamp.is_written() && stamp.revision == revision)
                .unwrap_or_default(),
            stack: label(STACK_LABEL),
            is_protected: label(PROTECTED_LABEL).as_deref() == Some("true"),
            has_secrets: label(HAS_SECRETS_LABEL).as_deref() == Some("true"),
            provenance: Provenance::of(&record["metadata"]["labels"], revision),
            later_run: Provenance::of_later_run(&record["metadata"]["labels"], revision),
            earlier: vec![],
            modified: label("modifiedAt").unwrap_or_default(),
            uid: text(record, "/metadata/uid").into(),
            created: text(record, "/metadata/creationTimestamp").into(),
        })
    }
}

fn store(cluster: &Cluster) -> Result<Store> {
    cluster.record_store.ok_or_else(|| unsupported_driver("reading release records"))
}

fn list(cluster: &Cluster, namespace: Option<&str>, selector: &str) -> Result<Option<Vec<Json>>> {
    cluster.list_metadata(&format!("{}s", store(cluster)?.kind().to_lowercase()), namespace, selector)
}

pub fn target(cluster: &Cluster, summary: &Summary) -> Result<Target> {
    Ok(store(cluster)?.target(&summary.namespace, &summary.name, summary.revision))
}

/// The latest revision of each release, or of the one named, in one namespace or in all.
/// `None` if the user may not list that much.
pub fn latest_revisions(
    cluster: &Cluster,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<Option<Summaries>> {
    let selector =
        name.map_or("owner=helm,status!=superseded".into(), |name| format!("owner=helm,name={name}"));
    let Some(records) = list(cluster, namespace, &selector)? else { return Ok(None) };
    let mut summaries: Vec<_> = records.iter().filter_map(Summary::of).collect();
    summaries.sort_by_key(|summary| summary.revision);
    let mut latest = Summaries::new();
    for mut summary in summaries {
        let key = (summary.namespace.clone(), summary.name.clone());
        if let Some(mut before) = latest.remove(&key) {
            summary.earlier = std::mem::take(&mut before.earlier);
            summary.earlier.extend(Some(before).filter(|before| before.status != Status::Superseded));
        }
        latest.insert(key, summary);
    }
    Ok(Some(latest))
}

/// The superseded ones too, the oldest first. `None` if the user may not list them.
pub fn revisions(cluster: &Cluster, namespace: &str, name: Option<&str>) -> Result<Option<Vec<Summary>>> {
    let selector = name.map_or("owner=helm".into(), |name| format!("owner=helm,name={name}"));
    let records = list(cluster, Some(namespace), &selector)?;
    Ok(records.map(|all| all.iter().filter_map(Summary::of).sorted_by_key(|one| one.revision).collect()))
}

pub fn revision(cluster: &Cluster, namespace: &str, name: &str, revision: u32) -> Result<Option<Summary>> {
    Ok(cluster.get(&store(cluster)?.target(namespace, name, revision))?.as_ref().and_then(Summary::of))
}

/// Notes on a record what it was made from. A label of `labels` that is null is removed.
pub fn stamp(cluster: &Cluster, record: &Summary, stamp: Option<&Stamp>, labels: &Json) -> Result<()> {
    let mut metadata = json!({"labels": labels});
    if let Some(stamp) = stamp {
        metadata["annotations"][STAMP_ANNOTATION] = json!(stamp).to_string().into();
    }
    cluster.merge_patch(&target(cluster, record)?, &json!({"metadata": metadata}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_without_a_list_of_objects_opens() {
        let stamp =
            r#"{"version":1,"revision":3,"fingerprint":"f","secret_values":["/a"],"kinds":["a/v1/B"]}"#;
        let labels = json!({"name": "web", "version": "3", "status": "deployed"});
        let record = json!({"metadata": {"labels": labels, "annotations": {STAMP_ANNOTATION: stamp}}});
        let Stamp { fingerprint, secret_values, kinds, objects, .. } = Summary::of(&record).unwrap().stamp;
        assert_eq!(
            (fingerprint, secret_values, kinds),
            (Some("f".into()), vec!["/a".into()], vec!["a/v1/B".into()])
        );
        assert!(objects.is_none());
    }
}
