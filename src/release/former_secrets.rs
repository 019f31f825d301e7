//! A diff, a chart's notes and helm's errors also show what is deployed, with secrets that the project no longer gives.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use serde_json::Value as Json;

use super::{Destination, Revision};
use crate::cluster::records::{self, Stamp};
use crate::diagnostic::{Result, Source};
use crate::fetch::Memo;
use crate::helm::{self, LARGE_BYTES, SetValue, Status};
use crate::secrets::places;
use crate::value::{Merge, Value};
use crate::yaml::{self, Dialect};
use crate::{object, redact};

/// Notes in `stamp` where the revision holds secrets, and keeps what its own stamp says of that.
pub fn note(stamp: &mut Stamp, revision: &Revision) {
    let (Ok(record), before) = (revision.record(), revision.stamp()) else { return };
    let documents = record.documents();
    let suspects = documents
        .iter()
        .filter(|one| !object::crd::is_crd(&one.object) && redact::hide(&one.text) != *one.text);
    let fields = places::in_objects(suspects.map(|one| &*one.object));
    stamp.secret_values =
        places::within_limit([before.secret_values, places::in_values(&record.config())].concat());
    stamp.secret_fields = places::within_limit([before.secret_fields, fields].concat());
}

/// The same for a revision that `values` are known to have made. Its record is read only if one of them has become
/// a secret since it was stamped.
pub fn note_unchanged(stamp: &mut Stamp, revision: &Revision, values: &helm::Values) {
    let before = revision.stamp();
    if secret_places(values).iter().all(|place| before.secret_values.contains(place)) {
        (stamp.secret_values, stamp.secret_fields) = (before.secret_values, before.secret_fields);
    } else {
        note(stamp, revision);
    }
}

/// `values` are the present ones: what stood where they have a secret was one too.
pub fn register(destination: &Destination, latest: &Revision, values: &helm::Values) -> Result<()> {
    let revisions = [latest.in_force(), latest.unswept()].concat();
    let mut stamps: Vec<_> = revisions.iter().map(|revision| revision.stamp()).collect();
    // A rollback, or someone's own helm, has made a revision from an earlier one.
    if let Some(cluster) =
        destination.record_store().filter(|_| latest.number > 1 && !stamps.iter().all(Stamp::is_written))
    {
        let all = records::revisions(cluster, &destination.namespace, Some(&destination.release.id.name))?;
        stamps.extend(all.into_iter().flatten().map(|summary| summary.stamp));
    }
    let mut pointers = secret_places(values);
    pointers.extend(stamps.iter().flat_map(|stamp| stamp.secret_values.clone()));
    let fields: Vec<_> = stamps.into_iter().flat_map(|stamp| stamp.secret_fields).collect();
    for revision in &revisions {
        if !pointers.is_empty() {
            places::register_values(&revision.record()?.config(), &pointers);
        }
        if !revision.stamp().is_written() {
            register_unstamped(revision, &merged(&values.layers, values).to_json(), latest.deployed())?;
        }
    }
    for revision in revisions.iter().filter(|_| !fields.is_empty()) {
        places::register_objects(revision.record()?.documents().iter().map(|one| &*one.object), &fields);
    }
    Ok(())
}

/// Nothing says where its values came from. Of those that the project has dropped, a password is told by its key.
/// A run that was killed may have brought any secret, so of its revision all that is new and not a name counts.
/// The same goes for one that someone's own helm has made from a revision with secrets.
fn register_unstamped(revision: &Revision, present: &Json, deployed: Option<&Revision>) -> Result<()> {
    const MIN_LENGTH: usize = 6;
    let texts = |json: &Json| {
        let mut texts = HashSet::new();
        places::visit(json, "", "", &mut |_, _, text| _ = texts.insert(text.to_owned()));
        texts
    };
    let (record, present) = (revision.record()?, texts(present));
    let is_unfinished = !matches!(revision.status, Status::Deployed | Status::Superseded);
    let had_secrets = revision.summary().is_some_and(|summary| summary.has_secrets);
    let deployed = deployed.filter(|_| is_unfinished).map(Revision::record).transpose()?;
    let mut old = deployed.map(|record| texts(&record.config())).unwrap_or_default();
    for document in if is_unfinished || had_secrets { record.documents() } else { &[] } {
        old.extend(
            ["/apiVersion", "/kind", "/metadata/name"]
                .map(|field| object::text(&document.object, field).to_owned()),
        );
    }
    places::visit(&record.config(), "", "", &mut |_, key, text| {
        let is_new = (is_unfinished || had_secrets) && text.len() >= MIN_LENGTH && !old.contains(text);
        if !present.contains(text) && (is_new || redact::is_password_key(key)) {
            redact::register_under(key, text);
        }
    });
    Ok(())
}

/// As [`places::in_values`]. Many releases may share a large file, so one without secrets is looked through once.
fn secret_places(values: &helm::Values) -> Vec<String> {
    static HAS_SECRETS: LazyLock<Memo<(Arc<str>, usize), bool>> = LazyLock::new(Memo::default);
    let look = |layer: &Arc<str>| !places::in_values(&parsed(layer).to_json()).is_empty();
    let counts = |layer: &&Arc<str>| {
        layer.len() < LARGE_BYTES
            || HAS_SECRETS.get((Arc::clone(layer), redact::generation()), || look(layer))
    };
    let layers: Vec<_> = values.layers.iter().filter(counts).cloned().collect();
    places::in_values(&merged(&layers, values).to_json())
}

fn parsed(layer: &Arc<str>) -> Value {
    let parsed = yaml::parse_value(&Source::new("values", &**layer).whole(), Dialect::Kubernetes);
    parsed.ok().filter(|layer| layer.as_map().is_some()).unwrap_or_else(Value::empty_map)
}

/// `layers`, and the `set` entries of `values`.
fn merged(layers: &[Arc<str>], values: &helm::Values) -> Value {
    let mut merged = Value::empty_map();
    layers.iter().for_each(|layer| merged.merge(&parsed(layer), Merge::Replace));
    for set in values.sets.iter().filter(|set| !matches!(set.value, SetValue::File(_))) {
        let _ = crate::helmfile::value_of(set)
            .and_then(|value| crate::helmfile::assign(&mut merged, &set.name, value));
    }
    merged
}
