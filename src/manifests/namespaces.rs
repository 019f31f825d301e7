//! Declared namespaces: in place, with their labels and annotations, before any release lands in them.

use std::sync::Arc;

use crate::cluster::{ApplyOptions, Cluster};
use crate::diagnostic::{ErrorKind, Locate, Result};
use crate::diff::{ServerDryRun, Verb, Verdict, live_changes};
use crate::model::Namespace;
use crate::ownership::Owner;
use crate::progress::Outcome;

pub struct ClusterNamespace<'a> {
    pub declared: &'a Namespace,
    pub context: &'a str,
    pub cluster: Arc<Cluster>,
}

impl ClusterNamespace<'_> {
    pub fn title(&self) -> String {
        let context = if self.context.is_empty() { String::new() } else { format!(" in {}", self.context) };
        format!("namespace {}{context}", self.declared.name)
    }

    pub fn compare(&self) -> Result<Verdict> {
        let changes =
            match live_changes(&self.cluster, &[self.declared.object()], &options(), ServerDryRun::Always) {
                Err(error)
                    if error.is(ErrorKind::Forbidden)
                        && self.declared.labels.is_empty()
                        && self.declared.annotations.is_empty() =>
                {
                    vec![]
                }
                changes => changes.at(&self.declared.span)?,
            };
        let verdict = match changes.first() {
            None => Verdict::new(Verb::Unchanged, "as declared"),
            Some(change) if change.before.is_none() => Verdict::new(Verb::Install, "it does not exist"),
            Some(_) => Verdict::new(Verb::Upgrade, "its labels or annotations change"),
        };
        Ok(Verdict { changes, ..verdict })
    }

    pub fn apply(&self) -> Result<Outcome> {
        let Verdict { verb, reason, .. } = self.compare()?;
        if verb != Verb::Install {
            // It may be on its way out, in which case this waits and makes it anew.
            self.cluster.ensure_namespace(&self.declared.name)?;
        }
        if verb == Verb::Unchanged && !self.compare()?.changes_something() {
            return Ok(Outcome::Unchanged(reason));
        }
        self.cluster.apply(&[self.declared.object()], &options()).at(&self.declared.span)?;
        Ok(Outcome::Changed(
            if verb == Verb::Install { "created" } else { "labels and annotations set" }.into(),
        ))
    }
}

/// What was set under this name and is no longer declared goes; what others have set stays.
fn options() -> ApplyOptions {
    ApplyOptions { field_manager: Owner::Namespace.field_manager(), force: true, ..ApplyOptions::default() }
}
