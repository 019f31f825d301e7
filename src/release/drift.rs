//! Finds the objects that are missing, and under `--live` the fields that have drifted, and takes them back.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::{Destination, Options, Revision};
use crate::cluster::{ApplyOptions, Cluster, Headers, Seen, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::{Change, ServerDryRun, live_changes, with_live_fields};
use crate::object::{self, Document, ObjectId};
use crate::ownership::Objects;

/// Which of a release's objects to compare with the cluster's.
#[derive(Clone)]
pub enum Scope {
    All,
    Missing(BTreeSet<ObjectId>),
}

/// A release's objects as Helm applies them, and in Helm's name, so that its next upgrade meets no conflict.
struct AsApplied<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
    objects: Vec<Json>,
    options: ApplyOptions,
}

impl<'a> AsApplied<'a> {
    fn new(
        destination: &'a Destination,
        options: &Options,
        documents: &[Document],
        scope: &Scope,
    ) -> Result<Self> {
        let (Destination { release, cluster, namespace, .. }, ignored) =
            (destination, &options.diff.ignore_difference);
        let cluster = cluster.as_ref().ok_or_else(|| {
            Diagnostic::new(
                "--live does not know the cluster: the release's `args` override the context or namespace",
            )
            .help("use `kubeContext` or --kubeconfig")
        })?;
        let counts = |object: &&Json| match (ObjectId::of(object, namespace), scope) {
            (id, _)
                if object::name(object).is_empty() || ignored.iter().any(|rule| rule.covers_whole(&id)) =>
            {
                false
            }
            (id, Scope::Missing(missing)) => missing.iter().any(|one| id.is_at(one)),
            (_, Scope::All) => true,
        };
        let objects = object::managed(documents).filter(counts);
        let objects: Vec<_> =
            objects.map(|object| object::owned_by_helm(object, &release.id.name, namespace)).collect();
        let objects = with_live_fields(cluster, &objects, namespace, ignored)?;
        let options = ApplyOptions {
            default_namespace: Some(namespace.clone()),
            field_manager: "helm".into(),
            force: true,
            dry_run: false,
        };
        Ok(Self { cluster, namespace, objects, options })
    }

    /// Only those objects of `revision` that have drifted.
    fn drifted(
        destination: &'a Destination,
        options: &Options,
        revision: Option<&Revision>,
        scope: &Scope,
    ) -> Result<Self> {
        let mut all = Self::new(destination, options, &Revision::documents_of(revision)?, scope)?;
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

/// Those of `objects` that the cluster lacks, if any. A Job or a Pod may be gone because it is done.
pub fn missing(
    destination: &Destination,
    options: &Options,
    objects: &Objects,
    headers: &Headers,
) -> Result<Option<Scope>> {
    let Some(cluster) = &destination.cluster else { return Ok(None) };
    let lasts = |id: &ObjectId| {
        !matches!((&*id.group, &*id.kind), ("batch", "Job") | ("", "Pod"))
            && !options.diff.ignore_difference.iter().any(|rule| rule.covers_whole(id))
    };
    let objects: Vec<_> =
        objects.iter().filter(|(id, _)| lasts(id)).map(|(id, listed)| (listed.kind(id), id)).collect();
    let absent =
        objects.iter().zip(headers.of_each(cluster, &objects)?).filter(|(_, seen)| *seen == Seen::Absent);
    let missing: BTreeSet<_> = absent.map(|((_, id), _)| (*id).clone()).collect();
    Ok((!missing.is_empty()).then_some(Scope::Missing(missing)))
}

pub fn find(
    destination: &Destination,
    options: &Options,
    documents: &[Document],
    scope: &Scope,
) -> Result<Vec<Change>> {
    AsApplied::new(destination, options, documents, scope)?.changes()
}

/// Before an upgrade: puts back only what an apply cannot, and so would fail helm's too.
pub fn unblock_upgrade(
    destination: &Destination,
    options: &Options,
    latest: Option<&Revision>,
) -> Result<()> {
    let drifted = AsApplied::drifted(destination, options, latest.and_then(Revision::deployed), &Scope::All)?;
    drifted.objects.iter().try_for_each(|object| drifted.patch_if_apply_rejected(object))
}

/// Brings the objects back to `revision`, and says how many had drifted.
pub fn repair(
    destination: &Destination,
    options: &Options,
    revision: &Revision,
    scope: &Scope,
) -> Result<usize> {
    let drifted = AsApplied::drifted(destination, options, Some(revision), scope)?;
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
