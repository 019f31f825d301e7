//! Which run made a revision, in the labels of its record. Helm drops a record's annotations when it supersedes it.

use std::collections::BTreeMap;

use data_encoding::BASE32_NOPAD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

/// Holds the run's id. `rrun/run-v1.0`, `rrun/run-v1.1` and so on hold the rest, as JSON in base32.
const LABEL: &str = "rrun/run-v1";
/// The same for a later run that has left no revision of its own.
const LATER_LABEL: &str = "rrun/later-run-v1";
/// So many fit into a label's 63 characters.
const BYTES_IN_A_LABEL: usize = 35;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    #[serde(skip)]
    pub id: String,
    /// Helm copies labels to later revisions, of which these say nothing.
    pub revision: u32,
    pub started: Timestamp,
    pub command: String,
    pub environment: String,
    pub user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dirty: bool,
    /// The run uninstalled the release first, and its earlier revisions with it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reinstalled: bool,
}

impl Provenance {
    pub fn labels(&self) -> BTreeMap<String, String> {
        self.labels_under(LABEL)
    }

    pub fn labels_as_later_run(&self) -> BTreeMap<String, String> {
        self.labels_under(LATER_LABEL)
    }

    pub fn of(labels: &Json, revision: u32) -> Option<Self> {
        Self::read(LABEL, labels, revision)
    }

    pub fn of_later_run(labels: &Json, revision: u32) -> Option<Self> {
        Self::read(LATER_LABEL, labels, revision)
    }

    fn labels_under(&self, label: &str) -> BTreeMap<String, String> {
        let text = json!(self).to_string();
        let parts = text.as_bytes().chunks(BYTES_IN_A_LABEL).enumerate();
        let parts = parts.map(|(number, part)| (format!("{label}.{number}"), BASE32_NOPAD.encode(part)));
        parts.chain([(label.into(), self.id.clone())]).collect()
    }

    fn read(label: &str, labels: &Json, revision: u32) -> Option<Self> {
        let id = labels[label].as_str()?.into();
        let part =
            |number| BASE32_NOPAD.decode(labels[format!("{label}.{number}")].as_str()?.as_bytes()).ok();
        let bytes: Vec<u8> = (0..).map_while(part).flatten().collect();
        // The end of an earlier revision's longer text may follow.
        let own = serde_json::Deserializer::from_slice(&bytes).into_iter::<Self>().next()?.ok()?;
        (own.revision == revision).then_some(Self { id, ..own })
    }

    /// "1a2b3c4d (apply -e production, by ci, 2026-01-01 12:00:00 UTC, commit 9b2e41c7)".
    pub fn describe(&self) -> String {
        let Self { id, command, environment, user, started, .. } = self;
        let commit =
            self.commit.as_ref().map(|_| format!(", commit {}", self.short_commit())).unwrap_or_default();
        format!("{id} ({command} -e {environment}, by {user}, {}{commit})", started.strftime("%F %T UTC"))
    }

    /// "1a2b3c4d (dirty)".
    pub fn short_commit(&self) -> String {
        let dirty = if self.dirty { " (dirty)" } else { "" };
        self.commit.as_ref().map(|commit| format!("{commit:.8}{dirty}")).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_fits_into_labels_and_speaks_of_its_own_revision_only() {
        let long = Provenance {
            id: "a".into(),
            revision: 1,
            user: "arn:aws:iam::1:role/é ".repeat(9),
            ..Provenance::default()
        };
        let short = Provenance { id: "b".into(), revision: 2, user: "ci".into(), ..Provenance::default() };
        let mut labels = long.labels();
        assert!(labels.values().all(|value| lazy_regex::regex_is_match!("^[a-zA-Z0-9]{1,63}$", value)));
        assert_eq!(
            (Provenance::of(&json!(labels), 1), Provenance::of(&json!(labels), 2)),
            (Some(long), None)
        );
        labels.extend(short.labels());
        assert_eq!(Provenance::of(&json!(labels), 2), Some(short));
    }
}
