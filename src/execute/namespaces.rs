//! Declared namespaces: in place, with their labels and annotations, before any release lands in them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::change::{Action, Doubt, Verdict, live_changes};
use super::{Outcome, Run};
use crate::cluster::{self, ApplyOptions, Cluster};
use crate::diagnostic::{Locate, Result};
use crate::model::Namespace;
use crate::plan::Purpose;

/// What was set under this name and is no longer declared goes; what others have set stays.
const MANAGER: &str = "rrun-namespace";

struct Placed<'a> {
    declared: &'a Namespace,
    context: &'a str,
    cluster: Arc<Cluster>,
}

impl Placed<'_> {
    fn title(&self) -> String {
        let context = if self.context.is_empty() { String::new() } else { format!(" in {}", self.context) };
        format!("namespace {}{context}", self.declared.name)
    }

    fn object(&self) -> [Json; 1] {
        let Namespace { name, labels, annotations, .. } = self.declared;
        let mut metadata = json!({"name": name});
        for (key, entries) in [("labels", labels), ("annotations", annotations)]
            .into_iter()
            .filter(|(_, entries)| !entries.is_empty())
        {
            metadata[key] = json!(entries);
        }
        [json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})]
    }

    fn classify(&self) -> Result<Verdict> {
        let changes = match live_changes(&self.cluster, &self.object(), &options(), Doubt::Always) {
            Err(error)
                if cluster::is_forbidden(&error)
                    && self.declared.labels.is_empty()
                    && self.declared.annotations.is_empty() =>
            {
                vec![]
            }
            changes => changes.at(&self.declared.span)?,
        };
        let verdict = match changes.first() {
            None => Verdict::new(Action::Unchanged, "as declared"),
            Some(change) if change.before.is_none() => Verdict::new(Action::Install, "it does not exist"),
            Some(_) => Verdict::new(Action::Upgrade, "its labels or annotations change"),
        };
        Ok(Verdict { changes, ..verdict })
    }

    fn put_in_place(&self) -> Result<Outcome> {
        let Verdict { action, reason, .. } = self.classify()?;
        if action != Action::Install {
            // It may be on its way out, in which case this waits and makes it anew.
            self.cluster.ensure_namespace(&self.declared.name)?;
        }
        if action == Action::Unchanged && !self.classify()?.changes_something() {
            return Ok(Outcome::Unchanged(reason));
        }
        self.cluster.apply(&self.object(), &options()).at(&self.declared.span)?;
        Ok(Outcome::Changed(
            if action == Action::Install { "created" } else { "labels and annotations set" }.into(),
        ))
    }
}

fn options() -> ApplyOptions {
    ApplyOptions { field_manager: MANAGER.into(), force: true, ..ApplyOptions::default() }
}

impl Run {
    /// A namespace that names no context goes wherever a selected release lands in it. One that no release
    /// uses goes to the script's context, unless a selector narrows the run.
    fn placed_namespaces(&self) -> Result<Vec<Placed<'_>>> {
        let mut placed = Vec::new();
        for declared in self.project.namespaces.iter().filter(|_| self.settings.purpose != Purpose::Destroy) {
            let releases = self
                .plan
                .items
                .iter()
                .enumerate()
                .filter_map(|(index, item)| Some((index, &item.release()?.id)));
            let users = releases.filter(|(_, id)| {
                id.namespace == declared.name
                    && declared.context.as_ref().is_none_or(|own| *own == id.context)
            });
            let is_selected = |(index, _): &(usize, _)| {
                self.plan.graph.is_work(*index) && self.plan.items[*index].is_wanted()
            };
            let mut contexts: BTreeSet<_> =
                users.clone().filter(is_selected).map(|(_, id)| id.context.as_str()).collect();
            if users.count() == 0 && !self.settings.has_selector {
                contexts.extend(
                    declared.context.as_deref().or(self.script.file.as_ref().map(|file| file.kube_context())),
                );
            }
            for context in contexts {
                placed.push(Placed {
                    declared,
                    context,
                    cluster: self.services.clusters.get(context).at(&declared.span)?,
                });
            }
        }
        Ok(placed)
    }

    pub fn classify_namespaces(&self) -> Result<Vec<(String, Verdict)>> {
        self.placed_namespaces()?.iter().map(|placed| Ok((placed.title(), placed.classify()?))).collect()
    }

    /// Tells `done` of each namespace, by its title, up to the first that fails.
    pub(super) fn put_namespaces_in_place(
        &self,
        mut done: impl FnMut(String, &Result<Outcome>),
    ) -> Result<()> {
        for placed in self.placed_namespaces()? {
            let outcome = placed.put_in_place();
            self.world.note_write();
            done(placed.title(), &outcome);
            outcome?;
        }
        Ok(())
    }
}
