//! Lets a helm that was cut off go on where it stopped, so that none of the chart's hooks runs twice.

use serde_json::json;

use crate::chart::Chart;
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::Run;
use crate::execute::change::{Built, Deployed};
use crate::helm::{self, Manner, Record};
use crate::model::Release;
use crate::object::{self, Document};

const HOOK: &str = "helm.sh/hook";

fn events(document: &Document) -> impl Iterator<Item = &str> {
    object::annotation(&document.object, HOOK).unwrap_or_default().split(',').map(str::trim)
}

pub fn has_hook(documents: &[Document], event: &str) -> bool {
    documents.iter().any(|document| events(document).any(|name| name == event))
}

/// What the next try does differently.
#[derive(Default)]
pub struct Resumption {
    /// What the first try rendered, without the hooks that have run.
    pub chart: Option<Chart>,
    /// The first try's revision, whose chart and hooks the last one should name.
    stands_for: Option<Deployed>,
}

fn refusal(error: &Diagnostic) -> Diagnostic {
    error
        .clone()
        .note("rrun does not try again, since that could run a hook of the chart twice; the next run will")
}

impl Run {
    /// Helm had begun its work, and left `latest`. Prepares the next try, or refuses it.
    pub(super) fn resume(
        &self,
        built: &Built,
        error: &Diagnostic,
        latest: Option<Deployed>,
        is_first: bool,
        manner: &mut Manner,
    ) -> Result<Option<Resumption>> {
        let [before, after] =
            ["pre", "post"].map(|when| format!("{when}-{}", if is_first { "install" } else { "upgrade" }));
        let Some(latest) = latest.filter(|_| !helm::undid_itself(error)) else {
            let documents = &self.rendering(built)?.documents;
            return if has_hook(documents, &before) || has_hook(documents, &after) {
                Err(refusal(error))
            } else {
                Ok(None)
            };
        };
        let record = latest.record()?;
        let (documents, was_in_before) = (record.documents(), error.message().contains(&before));
        if record.has_started(&after) || (was_in_before && record.has_started(&before)) {
            return Err(refusal(error));
        }
        let (has_before, has_after) = (has_hook(&documents, &before), has_hook(&documents, &after));
        let is_past_before = has_before && !was_in_before;
        manner.no_hooks |= is_past_before && !has_after;
        manner.as_install = is_first && (has_before || has_after) && !manner.no_hooks;
        if !is_past_before || !has_after {
            return Ok(None);
        }
        // The record's objects have been through the post-renderer already.
        if built.prepared.helm.has_unseen_inputs(&built.prepared.release) || !latest.can_be_marked() {
            return Err(refusal(error));
        }
        let rest = documents.iter().filter_map(|document| {
            let mut object = document.object.clone();
            if document.is_hook() {
                let left: Vec<_> = events(document).filter(|event| *event != before).collect();
                object["metadata"]["annotations"][HOOK] =
                    Some(left.join(",")).filter(|left| !left.is_empty())?.into();
            }
            Some(Document::new("templates/rest.yaml", object))
        });
        let chart = self.services.charts.of_documents(&built.prepared.chart, &rest.collect::<Vec<_>>())?;
        Ok(Some(Resumption { chart: Some(chart), stands_for: Some(latest) }))
    }

    /// Gives the deployed record the real chart and all its hooks back.
    pub(super) fn complete(&self, release: &Release, resumption: &Resumption) -> Result<()> {
        let Some(first) = &resumption.stands_for else { return Ok(()) };
        let first = Record::whole(&first.secret()?)?;
        let edit = json!({"chart": first["chart"], "manifest": first["manifest"], "hooks": first["hooks"], "info": {"notes": first["info"]["notes"]}});
        self.deployed(release)?.map_or(Ok(()), |last| last.edit(&edit))
    }

    /// As [`Run::resume`], for an uninstall, which takes its hooks from the record. Returns the record's own hooks
    /// if it has struck any.
    pub(super) fn resume_removal(
        &self,
        error: &Diagnostic,
        latest: &Deployed,
    ) -> Result<Option<serde_json::Value>> {
        let documents = latest.record()?.documents();
        let [has_before, has_after] = ["pre-delete", "post-delete"].map(|event| has_hook(&documents, event));
        if !has_before && !has_after {
            return Ok(None);
        }
        // Only this message says that helm was between the two.
        if !error.message().contains("failed to delete release") || !latest.can_be_marked() {
            return Err(refusal(error));
        }
        let own = Record::whole(&latest.secret()?)?["hooks"].take();
        let mut rest = own.clone();
        for hook in rest.as_array_mut().into_iter().flatten() {
            hook["events"]
                .as_array_mut()
                .into_iter()
                .for_each(|events| events.retain(|event| event != "pre-delete"));
        }
        latest.edit(&json!({"hooks": rest})).map(|()| Some(own))
    }
}
