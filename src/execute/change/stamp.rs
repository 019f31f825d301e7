//! Notes on Helm's record what a revision was made from, so that the next run need not render it.

use serde_json::Value as Json;

use super::{Built, Deployed};
use crate::cluster::records::{self, Stamp};
use crate::diagnostic::{Result, Source};
use crate::execute::Run;
use crate::execute::world::namespace_of;
use crate::helm::{self, Record};
use crate::model::Release;
use crate::value::Value;
use crate::yaml::{self, Dialect};
use crate::{log, redact};

/// An annotation has room for far more.
const MAX_SECRET_VALUES: usize = 1000;

impl Run {
    /// `trusted` is false where the next run should look again, say to repeat a warning.
    pub fn stamp(
        &self,
        built: &Built,
        revision: u32,
        trusted: bool,
        kinds: &[String],
        before: Option<&Deployed>,
    ) {
        let fingerprint = built.fingerprint.clone().filter(|_| trusted);
        let stamp = Stamp::new(revision, fingerprint, secret_values(&built.prepared.values), kinds.into());
        let says_nothing = stamp.fingerprint.is_none() && stamp.secret_values.is_empty();
        let is_there = before.is_some_and(|deployed| deployed.stamp == stamp);
        self.note_on_record(
            &built.prepared.release,
            revision,
            Some(&stamp).filter(|_| !says_nothing && !is_there),
            before,
        );
    }

    /// Makes the release the stack's, whatever state it is in.
    pub fn claim(&self, release: &Release) {
        if self.settings.stack.is_some()
            && let Ok(Some(deployed)) = self.deployed(release)
        {
            self.note_on_record(release, deployed.revision, None, Some(&deployed));
        }
    }

    fn note_on_record(
        &self,
        release: &Release,
        revision: u32,
        stamp: Option<&Stamp>,
        before: Option<&Deployed>,
    ) {
        let claimed = before.and_then(Deployed::summary).and_then(|summary| summary.stack.as_ref());
        let stack = self.settings.stack.as_ref().filter(|stack| Some(*stack) != claimed);
        let note = || -> Result<()> {
            let Some(cluster) = self.record_keeper(release)?.filter(|_| stamp.is_some() || stack.is_some())
            else {
                return Ok(());
            };
            let record =
                records::record_target(namespace_of(release, Some(&cluster)), &release.id.name, revision);
            cluster.stamp(&record, stamp, stack.map(String::as_str))
        };
        match note() {
            Err(error) if stack.is_some() => {
                log::warn(&error.about(&format!("`{}` is not marked as this stack's", release.id)))
            }
            // The release is deployed. Without a stamp, the next run only takes longer.
            Err(error) => log::debug(|| error.to_string()),
            Ok(()) => {}
        }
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
pub fn hide_former_secrets(deployed: &Deployed, record: &Record, values: &helm::Values) {
    for pointer in secret_values(values).iter().chain(&deployed.stamp.secret_values) {
        match record.config.pointer(pointer) {
            Some(Json::Number(number)) => redact::register(&number.to_string()),
            Some(former) => Value::from(former).for_each_string(&mut redact::register),
            None => {}
        }
    }
}
