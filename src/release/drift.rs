//! Finds the objects that are missing, and under `--live` the fields that have drifted, and takes them back.

use std::collections::BTreeSet;
use std::time::Instant;

use serde_json::Value as Json;

use super::{Destination, Options, Revision};
use crate::cluster::{ApplyOptions, Cluster, Headers, Seen, Target};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::diff::{Change, ServerDryRun, live_changes, with_live_fields};
use crate::object::{self, Document, ObjectId};
use crate::ownership::Footprint;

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
            ..ApplyOptions::default()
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
        let mut all = Self::new(destination, options, Revision::documents_of(revision)?, scope)?;
        let drift = all.changes()?;
        all.objects
            .retain(|object| drift.iter().any(|change| change.id == ObjectId::of(object, all.namespace)));
        Ok(all)
    }

    fn changes(&self) -> Result<Vec<Change>> {
        let mut changes =
            live_changes(self.cluster, &self.objects, &self.options, ServerDryRun::IfDifferent)?;
        changes.retain(|change| change.before.is_some() || !change.id.runs_once());
        Ok(changes)
    }

    /// Helm 3 lets through what the server's apply rejects, such as one variable twice. An apply also merges lists,
    /// and so adds a renumbered port a second time. Says whether the object is in place now.
    fn mend_if_apply_rejected(&self, object: &Json) -> Result<bool> {
        let (target, dry_run) =
            (Target::of(object, self.namespace), ApplyOptions { dry_run: true, ..self.options.clone() });
        let Err(rejection) = self.cluster.apply(std::slice::from_ref(object), &dry_run) else {
            return Ok(false);
        };
        let is_unappliable = rejection.is(ErrorKind::SchemaViolation);
        match self.cluster.find(&target)? {
            Some(live) => {
                let mut patch =
                    object::without_bookkeeping(object::restored(&live, &object::as_stored(object)));
                patch["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                self.cluster.merge_patch_as(&target, &patch, &self.options.field_manager)?;
            }
            None if is_unappliable => self.cluster.create_as(&target, object, &self.options.field_manager)?,
            None => {}
        }
        Ok(is_unappliable)
    }
}

/// The deployed objects that the release still wants and the cluster lacks, if any.
pub fn missing(
    destination: &Destination,
    options: &Options,
    footprint: &Footprint,
    (headers, since): (&Headers, Instant),
) -> Result<Option<Scope>> {
    let Some(cluster) = &destination.cluster else { return Ok(None) };
    let is_expected = |id: &ObjectId| {
        let is_served = id.is_crd() && cluster.serves_resource(&id.name, since);
        footprint.has.get(id).is_some_and(|listed| !listed.is_unsettled)
            && !id.runs_once()
            && !is_served
            && !options.diff.ignore_difference.iter().any(|rule| rule.covers_whole(id))
    };
    let objects = footprint.wants.iter().filter(|(id, _)| is_expected(id));
    let objects: Vec<_> = objects.map(|(id, listed)| (listed.kind(id), id)).collect();
    let absent =
        objects.iter().zip(headers.of_deployed(cluster, &objects)?).filter(|(_, seen)| *seen == Seen::Absent);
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
    drifted.objects.iter().try_for_each(|object| drifted.mend_if_apply_rejected(object).map(drop))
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
        match drifted.mend_if_apply_rejected(object) {
            Ok(is_in_place) => rest.extend((!is_in_place).then(|| object.clone())),
            Err(error) => errors.push(error),
        }
    }
    errors.extend(drifted.cluster.apply(&rest, &drifted.options).err());
    Diagnostic::all(errors).map(|()| drifted.objects.len())
}
