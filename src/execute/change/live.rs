//! Compares objects with those really in the cluster, and takes drifted fields back.

use serde_json::Value as Json;

use crate::cluster::{self, ApplyOptions, Cluster, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::Change;
use crate::execute::Run;
use crate::execute::world::namespace_of;
use crate::model::Release;
use crate::object::{self, Document, ObjectId};
use crate::sync::in_parallel;

/// When to ask the server, in a dry run, what applying an object would do.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// Only where a field seems to differ. The server knows best what it normalises.
    IfDifferent,
    /// Always, since only the server knows which fields would go. Its refusal is an error.
    Always,
}

/// What applying `objects` with `options` would change.
pub fn live_changes(
    cluster: &Cluster,
    objects: &[Json],
    options: &ApplyOptions,
    doubt: Doubt,
) -> Result<Vec<Change>> {
    let namespace = options.default_namespace.as_deref().unwrap_or(cluster.default_namespace());
    let compare = |object: &Json| {
        let (id, wanted) = (ObjectId::of(object, namespace), object::as_stored(object));
        let Some(live) = cluster.find(&Target::of(object, namespace))? else {
            return Ok(Change { id, before: None, after: Some(wanted) });
        };
        let seen = object::projected(&live, &wanted);
        if doubt == Doubt::IfDifferent && seen == wanted {
            return Ok(Change { id, before: None, after: None });
        }
        let (before, after) = match cluster
            .apply(std::slice::from_ref(object), &ApplyOptions { dry_run: true, ..options.clone() })
        {
            Ok(mut stored) => {
                (object::without_bookkeeping(live), object::without_bookkeeping(stored.remove(0)))
            }
            Err(error) if doubt == Doubt::Always && !cluster::is_forbidden(&error) => return Err(error),
            Err(_) => (seen, wanted),
        };
        Ok(Change { id, before: Some(before), after: Some(after) })
    };
    Ok(in_parallel(objects, compare)?.into_iter().filter(|change| change.before != change.after).collect())
}

/// The release's objects as Helm applies them, and in Helm's name, so that its next upgrade meets no conflict.
fn as_helm_applies(
    release: &Release,
    cluster: &Cluster,
    documents: &[Document],
) -> (Vec<Json>, ApplyOptions) {
    let namespace = namespace_of(release, Some(cluster));
    let managed = documents
        .iter()
        .filter(|document| document.is_managed() && !object::name(&document.object).is_empty());
    let objects =
        managed.map(|document| object::owned_by_helm(&document.object, &release.id.name, namespace));
    let options = ApplyOptions {
        default_namespace: Some(namespace.into()),
        field_manager: "helm".into(),
        force: true,
        dry_run: false,
    };
    (objects.collect(), options)
}

impl Run {
    fn live_cluster(&self, release: &Release) -> Result<std::sync::Arc<Cluster>> {
        self.cluster_of(release)?.ok_or_else(|| {
            Diagnostic::new("--live cannot follow helm to the cluster that its arguments name")
                .help("use `kubeContext` or --kubeconfig")
        })
    }

    pub(super) fn drift(&self, release: &Release, documents: &[Document]) -> Result<Vec<Change>> {
        let cluster = self.live_cluster(release)?;
        let (objects, options) = as_helm_applies(release, &cluster, documents);
        live_changes(&cluster, &objects, &options, Doubt::IfDifferent)
    }

    /// Brings the objects back to the deployed revision, and says how many had drifted.
    pub fn repair(&self, release: &Release) -> Result<usize> {
        let Some(deployed) = self.deployed(release)? else { return Ok(0) };
        let cluster = self.live_cluster(release)?;
        let (mut objects, options) = as_helm_applies(release, &cluster, &deployed.record()?.documents());
        let drift = live_changes(&cluster, &objects, &options, Doubt::IfDifferent)?;
        let namespace = namespace_of(release, Some(&cluster));
        objects.retain(|object| drift.iter().any(|change| change.id == ObjectId::of(object, namespace)));
        if !objects.is_empty() {
            self.world.note_write();
            cluster.apply(&objects, &options)?;
        }
        Ok(objects.len())
    }
}
