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

    /// The deployed revision's objects that have drifted.
    fn drifted(&self, release: &Release, cluster: &Cluster) -> Result<(Vec<Json>, ApplyOptions)> {
        let documents = self
            .deployed(release)?
            .map(|deployed| deployed.record())
            .transpose()?
            .map(|record| record.documents());
        let (mut objects, options) = as_helm_applies(release, cluster, &documents.unwrap_or_default());
        let drift = live_changes(cluster, &objects, &options, Doubt::IfDifferent)?;
        let namespace = namespace_of(release, Some(cluster));
        objects.retain(|object| drift.iter().any(|change| change.id == ObjectId::of(object, namespace)));
        Ok((objects, options))
    }

    /// Before an upgrade: puts back only what an apply cannot, and so would fail helm's too.
    pub fn clear_the_way(&self, release: &Release) -> Result<()> {
        let cluster = self.live_cluster(release)?;
        let (objects, options) = self.drifted(release, &cluster)?;
        objects.iter().try_for_each(|object| restore_if_stubborn(&cluster, object, &options))
    }

    /// Brings the objects back to the deployed revision, and says how many had drifted.
    pub fn repair(&self, release: &Release) -> Result<usize> {
        let cluster = self.live_cluster(release)?;
        let (objects, options) = self.drifted(release, &cluster)?;
        if objects.is_empty() {
            return Ok(0);
        }
        let (stubborn, willing): (Vec<_>, Vec<_>) = objects
            .iter()
            .map(|one| restore_if_stubborn(&cluster, one, &options).map(|()| one.clone()))
            .partition(Result::is_err);
        let applied = cluster.apply(&willing.into_iter().flatten().collect::<Vec<_>>(), &options);
        self.world.note_write();
        Diagnostic::all(stubborn.into_iter().filter_map(Result::err).chain(applied.err()))
            .map(|()| objects.len())
    }
}

/// An apply merges lists, so it adds a renumbered port a second time, and the server refuses the result.
fn restore_if_stubborn(cluster: &Cluster, object: &Json, options: &ApplyOptions) -> Result<()> {
    let target = Target::of(object, options.default_namespace.as_deref().unwrap_or_default());
    let Some(live) = cluster.find(&target)? else { return Ok(()) };
    if cluster.apply(std::slice::from_ref(object), &ApplyOptions { dry_run: true, ..options.clone() }).is_ok()
    {
        return Ok(());
    }
    let mut patch = object::without_bookkeeping(object::restored(&live, &object::as_stored(object)));
    patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
    cluster.merge_patch_as(&target, &patch, &options.field_manager)
}
