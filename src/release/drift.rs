//! `--live`: finds the fields that have drifted, and takes them back.

use serde_json::Value as Json;

use super::{Destination, Revision};
use crate::cluster::{ApplyOptions, Cluster, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::{Change, ServerDryRun, live_changes};
use crate::object::{self, Document, ObjectId};

/// A release's objects as Helm applies them, and in Helm's name, so that its next upgrade meets no conflict.
struct AsApplied<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
    objects: Vec<Json>,
    options: ApplyOptions,
}

impl<'a> AsApplied<'a> {
    fn new(
        Destination { release, cluster, namespace, .. }: &'a Destination,
        documents: &[Document],
    ) -> Result<Self> {
        let cluster = cluster.as_ref().ok_or_else(|| {
            Diagnostic::new(
                "--live does not know the cluster: the release's `args` override the context or namespace",
            )
            .help("use `kubeContext` or --kubeconfig")
        })?;
        let named = object::managed(documents).filter(|object| !object::name(object).is_empty());
        let objects =
            named.map(|object| object::owned_by_helm(object, &release.id.name, namespace)).collect();
        let options = ApplyOptions {
            default_namespace: Some(namespace.clone()),
            field_manager: "helm".into(),
            force: true,
            dry_run: false,
        };
        Ok(Self { cluster, namespace, objects, options })
    }

    /// Only those objects of `revision` that have drifted.
    fn drifted(destination: &'a Destination, revision: Option<&Revision>) -> Result<Self> {
        let mut all = Self::new(destination, &Revision::documents_of(revision)?)?;
        let drift = all.changes()?;
        all.objects
            .retain(|object| drift.iter().any(|change| change.id == ObjectId::of(object, all.namespace)));
        Ok(all)
    }

    fn changes(&self) -> Result<Vec<Change>> {
        live_changes(self.cluster, &self.objects, &self.options, ServerDryRun::IfDifferent)
    }

    /// An apply merges lists, so it adds a renumbered port a second time, and the server rejects the result.
    fn patch_if_apply_rejected(&self, object: &Json) -> Result<()> {
        let (target, dry_run) =
            (Target::of(object, self.namespace), ApplyOptions { dry_run: true, ..self.options.clone() });
        let Some(live) = self.cluster.find(&target)? else { return Ok(()) };
        if self.cluster.apply(std::slice::from_ref(object), &dry_run).is_ok() {
            return Ok(());
        }
        let mut patch = object::without_bookkeeping(object::restored(&live, &object::as_stored(object)));
        patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        self.cluster.merge_patch_as(&target, &patch, &self.options.field_manager)
    }
}

pub fn find(destination: &Destination, documents: &[Document]) -> Result<Vec<Change>> {
    AsApplied::new(destination, documents)?.changes()
}

/// Before an upgrade: puts back only what an apply cannot, and so would fail helm's too.
pub fn unblock_upgrade(destination: &Destination, latest: Option<&Revision>) -> Result<()> {
    let drifted = AsApplied::drifted(destination, latest)?;
    drifted.objects.iter().try_for_each(|object| drifted.patch_if_apply_rejected(object))
}

/// Brings the objects back to `revision`, and says how many had drifted.
pub fn repair(destination: &Destination, revision: &Revision) -> Result<usize> {
    let drifted = AsApplied::drifted(destination, Some(revision))?;
    let (mut errors, mut rest) = (Vec::new(), Vec::new());
    for object in &drifted.objects {
        match drifted.patch_if_apply_rejected(object) {
            Ok(()) => rest.push(object.clone()),
            Err(error) => errors.push(error),
        }
    }
    errors.extend(drifted.cluster.apply(&rest, &drifted.options).err());
    Diagnostic::all(errors).map(|()| drifted.objects.len())
}
