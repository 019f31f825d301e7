//! Questions that the REPL asks of a run that lasts. Between two of them, anything may have changed.

use std::sync::Arc;

use super::Deployed;
use super::stamp::hide_former_secrets;
use crate::diagnostic::Result;
use crate::execute::Run;
use crate::helm::Record;
use crate::helmfile::{Effects, ReleaseValues};
use crate::model::Release;
use crate::object::Document;
use crate::value::Value;

impl Run {
    /// What `diff` prints, for one release or for all that are selected.
    pub fn diff_now(self: &Arc<Self>, only: Option<usize>) -> Result<String> {
        let survey = self.world.comparing(|| match only {
            Some(index) => self.survey_of(index),
            None => self.survey(),
        })?;
        let mut text: String = survey
            .namespaces
            .iter()
            .map(|(title, verdict)| verdict.text(title, &self.settings.diff))
            .collect();
        for (index, verdict) in &survey.items {
            self.forget_build(*index);
            if let Some(release) = self.plan.items[*index].release() {
                text += &self.diff_text(release, verdict)?;
            }
        }
        Ok(text)
    }

    pub fn documents_now(self: &Arc<Self>, index: usize, release: &Arc<Release>) -> Result<Vec<Document>> {
        self.world.note_command();
        let documents = self.documents(index, release);
        self.forget_build(index);
        documents
    }

    /// The latest revision of each selected release that has a chart.
    pub fn revisions_now(self: &Arc<Self>) -> Result<Vec<(usize, Option<Deployed>)>> {
        self.world.note_command();
        let found = self.describe(|run, _, release| {
            (!release.is_manifests()).then(|| run.deployed(release)).transpose()
        })?;
        Ok(found.into_iter().filter_map(|(index, deployed)| Some((index, deployed?))).collect())
    }

    /// A release's latest record. The secrets that it was given are hidden from then on.
    pub fn record_now(self: &Arc<Self>, release: &Release) -> Result<Option<Arc<Record>>> {
        self.world.note_command();
        let Some(deployed) = self.deployed(release)? else { return Ok(None) };
        let (record, values) = (
            deployed.record()?,
            ReleaseValues::new(release, &Effects::new(&self.services.inputs), &|_| Ok(Value::empty_map()))
                .for_helm()?,
        );
        hide_former_secrets(&deployed, &record, &values);
        Ok(Some(record))
    }
}
