//! Notes on Helm's record what a revision was made from, so that the next run need not render it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::{Destination, Options, Revision};
use crate::cluster::records::{self, Stamp};
use crate::diagnostic::{Result, Source};
use crate::helm;
use crate::object::ObjectId;
use crate::ownership::{Listed, Objects};
use crate::render::Desired;
use crate::value::Value;
use crate::yaml::{self, Dialect};
use crate::{log, redact};

/// An annotation has room for far more.
const MAX_SECRET_VALUES: usize = 1000;
/// An object's annotations may take 256 KiB. A larger release is rendered on every run.
const MAX_NAME_BYTES: usize = 128 << 10;

pub fn fingerprint(desired: &Desired, Options { crds, diff, .. }: &Options) -> Option<String> {
    desired.fingerprint(&format!("{} {} {}", crds.word(), diff.include_tests, diff.no_hooks))
}

/// With no `fingerprint`, the next run compares again, say to repeat a warning.
pub fn new(
    revision: &Revision,
    desired: &Desired,
    fingerprint: Option<String>,
    kinds: &[String],
    footprint: (&Objects, &BTreeSet<ObjectId>),
) -> Stamp {
    let (objects, ships) = footprint;
    let mut stamp = Stamp::new(revision.number);
    (stamp.fingerprint, stamp.kinds, stamp.earlier) =
        (fingerprint, kinds.into(), revision.earlier_versions());
    stamp.secret_values = secret_values(&desired.values);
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

/// Writes `stamp`, the stack's label and the release's protection on a revision's record, where they differ.
pub fn write(destination: &Destination, options: &Options, revision: &Revision, stamp: Option<Stamp>) {
    let (Some(cluster), Some(summary)) = (destination.record_store(), revision.summary()) else { return };
    let (stamp, mut labels) = (stamp.filter(|stamp| *stamp != summary.stamp), json!({}));
    if options.stack.is_some() && options.stack != summary.stack {
        labels[records::STACK_LABEL] = json!(options.stack);
    }
    if options.is_protected != summary.is_protected {
        labels[records::PROTECTED_LABEL] = json!(options.is_protected.then_some("true"));
    }
    let has_labels = labels != json!({});
    if stamp.is_none() && !has_labels {
        return;
    }
    let record = records::record_target(&summary.namespace, &summary.name, summary.revision);
    match cluster.stamp(&record, stamp.as_ref(), &labels) {
        Err(error) if has_labels => {
            log::warn(&error.about(&format!("`{}` is not marked as this stack's", destination.release.id)))
        }
        // The release is deployed. Without a stamp, the next run only takes longer.
        Err(error) => log::debug(|| error.to_string()),
        Ok(()) => {}
    }
}

/// JSON pointers to the values that hold a secret.
fn secret_values(values: &helm::Values) -> Vec<String> {
    let mut pointers = Vec::new();
    for layer in values.layers.iter().filter(|_| redact::knows_any()) {
        let parsed = yaml::parse_value(&Source::new("values", &**layer).whole(), Dialect::Kubernetes);
        find_secrets(&parsed.unwrap_or_default(), "", &mut pointers);
    }
    let secret_sets = values.sets.iter().filter(|set| set.secret);
    pointers
        .extend(secret_sets.map(|set| format!("/{}", set.name.replace(['.', '['], "/").replace(']', ""))));
    pointers.sort();
    pointers.dedup();
    pointers.truncate(MAX_SECRET_VALUES);
    pointers
}

fn find_secrets(value: &Value, pointer: &str, found: &mut Vec<String>) {
    match value {
        Value::Map(entries) => entries.iter().for_each(|(key, inner)| {
            find_secrets(inner, &format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), found);
        }),
        Value::List(items) => {
            items.iter().zip(0..).for_each(|(item, at)| find_secrets(item, &format!("{pointer}/{at}"), found))
        }
        scalar => found
            .extend(scalar.scalar_text().filter(|text| redact::hide(text) != **text).map(|_| pointer.into())),
    }
}

/// A diff also shows the deployed values, among them the secrets that these values replace.
pub fn hide_former_secrets(latest: &Revision, values: &helm::Values) -> Result<()> {
    let revisions = [latest.in_force(), latest.unswept()].concat();
    let stamped = revisions.iter().flat_map(|revision| revision.stamp().secret_values);
    for pointer in secret_values(values).into_iter().chain(stamped) {
        for revision in &revisions {
            match revision.record()?.config.pointer(&pointer) {
                Some(Json::Number(number)) => redact::register(&number.to_string()),
                Some(former) => Value::from(former).for_each_string(&mut redact::register),
                None => {}
            }
        }
    }
    Ok(())
}
