//! Notes on Helm's record what a revision was made from, so that the next run need not render it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde::Deserialize;
use serde_json::json;

use super::{Destination, Options, Revision, former_secrets};
use crate::cluster::records::{self, Stamp};
use crate::diagnostic::Result;
use crate::helm::{Status, Values};
use crate::log;
use crate::object::ObjectId;
use crate::ownership::{Listed, Objects};
use crate::render::Desired;
use crate::render::proof::Proof;

/// An object's annotations may take 256 KiB. A larger release is rendered on every run.
const MAX_NAME_BYTES: usize = 128 << 10;

pub fn fingerprint(desired: &Desired, Options { crds, diff, .. }: &Options) -> Option<String> {
    desired.fingerprint(&format!("{} {} {}", crds.word(), diff.include_tests, diff.no_hooks))
}

pub fn proof(stamp: &Stamp) -> Proof {
    Proof::deserialize(&stamp.render).unwrap_or_default()
}

/// What the latest revision's stamp says of the present inputs.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// Helm and the native renderer have agreed on these very inputs.
    SameInputs,
    /// Something that the chart asks the cluster has changed.
    ClusterChanged,
    /// They differ, or nothing is known of them.
    Unknown,
}

pub fn standing(
    destination: &Destination,
    latest: &Revision,
    fingerprint: Option<String>,
    since: Instant,
) -> Result<Standing> {
    let stamp = latest.stamp();
    let is_settled = latest.status == Status::Deployed && latest.is_swept();
    let is_same = is_settled && fingerprint.is_some() && stamp.fingerprint == fingerprint;
    // Even with other inputs: a random field may hide that what the chart has looked up has changed.
    let uses = proof(&stamp).uses.filter(|uses| is_same || uses.random);
    Ok(match uses.zip(destination.cluster.as_ref()) {
        Some((uses, cluster)) if !uses.still_hold(cluster, since)? => Standing::ClusterChanged,
        Some(_) if is_same => Standing::SameInputs,
        _ => Standing::Unknown,
    })
}

/// With no `fingerprint`, the next run compares again, say to repeat a warning.
pub fn new(
    revision: &Revision,
    values: &Values,
    (fingerprint, proof): (Option<String>, &Proof),
    kinds: &[String],
    footprint: (&Objects, &BTreeSet<ObjectId>),
) -> Stamp {
    let (objects, ships) = footprint;
    let mut stamp = Stamp::new(revision.number);
    (stamp.fingerprint, stamp.kinds, stamp.earlier) =
        (fingerprint.filter(|_| proof.uses.is_some()), kinds.into(), revision.earlier_versions());
    stamp.render = json!(proof);
    match stamp.fingerprint.is_some() && stamp.fingerprint == revision.stamp().fingerprint {
        true => former_secrets::note_unchanged(&mut stamp, revision, values),
        false => former_secrets::note(&mut stamp, revision),
    }
    stamp.crds = ships.iter().map(|id| id.name.clone()).collect();
    if objects.keys().map(|id| id.name.len() + 3).sum::<usize>() < MAX_NAME_BYTES {
        let by_kind = stamp.objects.insert(BTreeMap::new());
        for (id, listed) in objects {
            let by_namespace = by_kind.entry(listed.kind(id).to_string()).or_default();
            by_namespace.entry(id.namespace.clone()).or_default().push(id.name.clone());
        }
    }
    stamp
}

/// For a revision that has failed, or has taken a failed one back: it says only where the secrets are.
pub fn of_failure(revision: &Revision) -> Option<Stamp> {
    let mut stamp = Some(Stamp::new(revision.number)).filter(|_| !revision.stamp().is_written())?;
    former_secrets::note(&mut stamp, revision);
    Some(stamp)
}

/// The stamped revision's objects, and the CRDs of its chart's `crds/`.
pub fn objects(stamp: &Stamp) -> (Objects, BTreeSet<ObjectId>) {
    let id = |api_version: &str, kind: &str, namespace: &str, name: &str| {
        ObjectId::of(&json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), namespace)
    };
    let mut objects = Objects::new();
    for (kind, by_namespace) in stamp.objects.iter().flatten() {
        let (api_version, kind) = kind.rsplit_once('/').unwrap_or_default();
        let listed = Listed { api_version: api_version.into(), ..Listed::default() };
        for (namespace, names) in by_namespace {
            objects.extend(names.iter().map(|name| (id(api_version, kind, namespace, name), listed.clone())));
        }
    }
    let crds =
        stamp.crds.iter().map(|name| id("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name));
    (objects, crds.collect())
}

/// Helm drops the stamp of the revision that it supersedes, to which someone may yet roll back.
pub fn keep_secret_places(destination: &Destination, superseded: &Revision) {
    let stamp = superseded.stamp().only_secrets();
    let has_places = !stamp.secret_values.is_empty() || !stamp.secret_fields.is_empty();
    if let Some((cluster, summary)) =
        destination.record_store().zip(superseded.summary()).filter(|_| has_places)
    {
        records::stamp(cluster, summary, Some(&stamp), &json!({}))
            .unwrap_or_else(|error| log::debug(|| error.to_string()));
    }
}

/// Writes `stamp`, the stack's label and the release's protection on a revision's record, where they differ.
pub fn write(
    destination: &Destination,
    options: &Options,
    revision: &Revision,
    stamp: Option<Stamp>,
) -> Result<()> {
    let (Some(cluster), Some(summary)) = (destination.record_store(), revision.summary()) else {
        return Ok(());
    };
    let (stamp, mut labels) = (stamp.filter(|stamp| *stamp != summary.stamp), json!({}));
    if options.stack.is_some() && options.stack != summary.stack {
        labels[records::STACK_LABEL] = json!(options.stack);
    }
    if options.is_protected != summary.is_protected {
        labels[records::PROTECTED_LABEL] = json!(options.is_protected.then_some("true"));
    }
    let has_labels = labels != json!({});
    if stamp.is_none() && !has_labels {
        return Ok(());
    }
    let has_secrets = stamp.as_ref().map_or(summary.has_secrets, |stamp| !stamp.secret_values.is_empty());
    if has_secrets != summary.has_secrets {
        labels[records::HAS_SECRETS_LABEL] = json!(has_secrets.then_some("true"));
    }
    match records::stamp(cluster, summary, stamp.as_ref(), &labels) {
        Err(error) if has_labels => Err(error
            .about("the release is deployed, but its stack or its protection could not be recorded")
            .help("that takes the verb `patch` on Helm's release records")),
        // Without a stamp, the next run only takes longer.
        result => result.inspect_err(|error| log::debug(|| error.to_string())).or(Ok(())),
    }
}
