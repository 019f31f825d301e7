//! Notes on Helm's record what a revision was made from, so that the next run need not render it.

use serde_json::Value as Json;

use super::{Destination, Options, Revision};
use crate::cluster::records::{self, Stamp};
use crate::diagnostic::{Result, Source};
use crate::helm;
use crate::render::Desired;
use crate::value::Value;
use crate::yaml::{self, Dialect};
use crate::{log, redact};

/// An annotation has room for far more.
const MAX_SECRET_VALUES: usize = 1000;

pub fn fingerprint(desired: &Desired, Options { crds, diff, .. }: &Options) -> Option<String> {
    desired.fingerprint(&format!("{} {} {}", crds.word(), diff.include_tests, diff.no_hooks))
}

/// With no `fingerprint`, the next run compares again, say to repeat a warning.
pub fn new(revision: &Revision, desired: &Desired, fingerprint: Option<String>, kinds: &[String]) -> Stamp {
    Stamp::new(revision.number, fingerprint, secret_values(&desired.values), kinds.into())
}

/// Writes `stamp` and the stack's label on a revision's record, where they are not there yet.
pub fn write(destination: &Destination, revision: &Revision, stamp: Option<Stamp>, stack: Option<&str>) {
    let (Some(cluster), Some(summary)) = (destination.record_store(), revision.summary()) else { return };
    let says_something = |stamp: &Stamp| stamp.fingerprint.is_some() || !stamp.secret_values.is_empty();
    let stamp = stamp.filter(|stamp| says_something(stamp) && *stamp != summary.stamp);
    let stack = stack.filter(|stack| Some(*stack) != summary.stack.as_deref());
    if stamp.is_none() && stack.is_none() {
        return;
    }
    let record = records::record_target(&summary.namespace, &summary.name, summary.revision);
    match cluster.stamp(&record, stamp.as_ref(), stack) {
        Err(error) if stack.is_some() => {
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
pub fn hide_former_secrets(deployed: &Revision, values: &helm::Values) -> Result<()> {
    let config = &deployed.record()?.config;
    for pointer in secret_values(values).iter().chain(&deployed.stamp().secret_values) {
        match config.pointer(pointer) {
            Some(Json::Number(number)) => redact::register(&number.to_string()),
            Some(former) => Value::from(former).for_each_string(&mut redact::register),
            None => {}
        }
    }
    Ok(())
}
