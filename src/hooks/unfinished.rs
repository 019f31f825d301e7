//! Notes in the cluster that a release's `postsync` or `postuninstall` hooks have yet to succeed.
//!
//! They run only when the release changes, so after a failure or a kill the next run would find nothing to do.
//! The note is made before the change, which is why it is an object of its own: Helm's record may not exist yet,
//! or any more.

use std::sync::Arc;

use serde_json::json;

use crate::cluster::{Cluster, Target};
use crate::diagnostic::Result;
use crate::model::{Event, Release};
use crate::object::UNFINISHED_LABEL;
use crate::services::Services;

pub struct Unfinished {
    cluster: Arc<Cluster>,
    target: Target,
    kind: &'static str,
    event: Event,
}

impl Unfinished {
    /// `None` where rrun itself writes nothing for the release.
    pub fn of(release: &Release, event: Event, services: &Services) -> Result<Option<Self>> {
        let Some(cluster) = services.cluster_of(release)? else { return Ok(None) };
        // The kind of its record or inventory, so that the note needs no further RBAC permission.
        let kind = cluster
            .record_store
            .filter(|_| !release.is_manifest_set())
            .map_or("ConfigMap", |store| store.kind());
        let target = Target {
            kind: format!("v1/{kind}"),
            name: format!("rrun.{}.v1.{}", event.name(), release.id.name),
            namespace: Some(cluster.namespace_of(release).into()),
        };
        Ok(Some(Self { cluster, target, kind, event }))
    }

    pub fn is_noted(&self) -> Result<bool> {
        Ok(self.cluster.get(&self.target)?.is_some())
    }

    /// Does nothing while the namespace does not exist.
    pub fn note(&self) -> Result<()> {
        let namespace = self.target.namespace.as_deref().unwrap_or_default();
        if self.is_noted()? || self.cluster.has_namespace(namespace)? == Some(false) {
            return Ok(());
        }
        let metadata = json!({"name": self.target.name, "labels": {UNFINISHED_LABEL: self.event.name()}});
        let note = json!({"apiVersion": "v1", "kind": self.kind, "metadata": metadata});
        let created = self.cluster.create_as(&self.target, &note, "rrun");
        created.map_err(|error| {
            error.about(&format!("cannot note that the {} hooks are due", self.event.name()))
        })
    }

    pub fn clear(&self) -> Result<()> {
        self.cluster.delete(&self.target).map(drop)
    }
}
