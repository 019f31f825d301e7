//! The Secrets in which Helm records releases, and what rrun notes on them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::{Cluster, Target, text};
use crate::diagnostic::Result;
use crate::helm::Status;

/// On a record or an inventory: the digest of the stack that deployed it. Helm carries a label forward.
pub const STACK_LABEL: &str = "rrun/stack-v1";
/// Helm does not carry an annotation to another revision, so this speaks of its own revision alone.
const STAMP_ANNOTATION: &str = "rrun/stamp";
const STAMP_VERSION: u32 = 1;
const SECRETS: &str = "v1/Secret";

/// What is known of a release's latest revision without opening its record.
#[derive(Clone)]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    pub revision: u32,
    pub status: Status,
    pub stamp: Stamp,
    pub stack: Option<String>,
    pub uid: String,
    pub created: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    version: u32,
    revision: u32,
    /// Of all the inputs that are known to render this revision.
    pub fingerprint: Option<String>,
    /// JSON pointers to the values that were secret.
    pub secret_values: Vec<String>,
    /// A kind for each CRD of the chart's `crds/`. If one is no longer served, there is work to do.
    pub kinds: Vec<String>,
}

impl Stamp {
    pub fn new(
        revision: u32,
        fingerprint: Option<String>,
        secret_values: Vec<String>,
        kinds: Vec<String>,
    ) -> Self {
        Self { version: STAMP_VERSION, revision, fingerprint, secret_values, kinds }
    }
}

/// By namespace and name.
pub type Summaries = BTreeMap<(String, String), Summary>;

impl Summary {
    fn of(secret: &Json) -> Option<Self> {
        let label = |key: &str| secret["metadata"]["labels"][key].as_str().map(str::to_owned);
        let revision = label("version")?.parse().ok()?;
        let stamp = serde_json::from_str::<Stamp>(
            secret["metadata"]["annotations"][STAMP_ANNOTATION].as_str().unwrap_or_default(),
        );
        Some(Self {
            namespace: text(secret, "/metadata/namespace").into(),
            name: label("name")?,
            revision,
            status: Status::parse(&label("status")?),
            stamp: stamp
                .ok()
                .filter(|stamp| (stamp.version, stamp.revision) == (STAMP_VERSION, revision))
                .unwrap_or_default(),
            stack: label(STACK_LABEL),
            uid: text(secret, "/metadata/uid").into(),
            created: text(secret, "/metadata/creationTimestamp").into(),
        })
    }
}

pub fn record_target(namespace: &str, name: &str, revision: u32) -> Target {
    Target {
        kind: SECRETS.into(),
        name: format!("sh.helm.release.v1.{name}.v{revision}"),
        namespace: Some(namespace.into()),
    }
}

impl Cluster {
    /// The latest revision of each release, or of the one named, in one namespace or in all.
    /// `None` if the user may not list that much.
    pub fn release_summaries(
        &self,
        namespace: Option<&str>,
        name: Option<&str>,
    ) -> Result<Option<Summaries>> {
        let selector =
            name.map_or("owner=helm,status!=superseded".into(), |name| format!("owner=helm,name={name}"));
        let Some(secrets) = self.list_metadata("secrets", namespace, &selector)? else { return Ok(None) };
        let mut summaries: Vec<_> = secrets.iter().filter_map(Summary::of).collect();
        summaries.sort_by_key(|summary| summary.revision);
        Ok(Some(
            summaries
                .into_iter()
                .map(|summary| ((summary.namespace.clone(), summary.name.clone()), summary))
                .collect(),
        ))
    }

    /// The revision that is in force, though later ones may have failed.
    pub fn deployed_summary(&self, namespace: &str, name: &str) -> Result<Option<Summary>> {
        let secrets = self.list_metadata(
            "secrets",
            Some(namespace),
            &format!("owner=helm,status=deployed,name={name}"),
        )?;
        Ok(secrets.iter().flatten().filter_map(Summary::of).max_by_key(|summary| summary.revision))
    }

    /// Notes on a record what it was made from, and who made it.
    pub fn stamp(&self, record: &Target, stamp: Option<&Stamp>, stack: Option<&str>) -> Result<()> {
        let mut metadata = json!({});
        if let Some(stamp) = stamp {
            metadata["annotations"][STAMP_ANNOTATION] = json!(stamp).to_string().into();
        }
        if let Some(stack) = stack {
            metadata["labels"][STACK_LABEL] = stack.into();
        }
        self.merge_patch(record, &json!({"metadata": metadata}))
    }
}
