//! Helm resets every field that a chart renders. This puts back those that are an autoscaler's, or ignored.

use json_patch::PatchOperation;
use serde_json::Value as Json;

use super::{Destination, Options, Revision};
use crate::cluster::Target;
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::with_live_fields;
use crate::log;
use crate::object::{self, Document, ObjectId, managed};

/// For each object: the object as it is deployed, and what turns that into its live fields.
#[derive(Default)]
pub struct Held(Vec<(Json, Vec<PatchOperation>)>);

impl Held {
    /// Before an upgrade.
    pub fn read(destination: &Destination, options: &Options, latest: Option<&Revision>) -> Result<Self> {
        let Some(cluster) = destination.cluster.as_ref().filter(|_| !destination.is_dry_run()) else {
            return Ok(Self::default());
        };
        let deployed = stored(Revision::documents_of(latest.and_then(Revision::deployed))?);
        let live =
            with_live_fields(cluster, &deployed, &destination.namespace, &options.diff.ignore_difference)?;
        let differing = deployed.into_iter().zip(live).filter(|(deployed, live)| deployed != live);
        let with_edits = |(deployed, live)| {
            let edits = json_patch::diff(&deployed, &live).0;
            (deployed, edits)
        };
        Ok(Self(differing.map(with_edits).collect()))
    }

    /// After it. A field that the upgrade itself changes stays changed.
    pub fn restore(&self, destination: &Destination, revision: &Revision) -> Result<()> {
        let Some(cluster) = destination.cluster.as_ref().filter(|_| !self.0.is_empty()) else {
            return Ok(());
        };
        let (namespace, now) = (&destination.namespace, stored(revision.record()?.documents()));

        for (deployed, edits) in &self.0 {
            let (id, target) = (ObjectId::of(deployed, namespace), Target::of(deployed, namespace));
            let (Some(wanted), Some(live)) =
                (now.iter().find(|one| ObjectId::of(one, namespace) == id), cluster.find(&target)?)
            else {
                continue;
            };
            let is_reset = |edit: &&PatchOperation| {
                let path = edit.path().as_str();
                [wanted, &live].iter().all(|side| side.pointer(path) == deployed.pointer(path))
            };
            let edits: Vec<_> = edits.iter().filter(is_reset).cloned().collect();
            if !edits.is_empty() {
                cluster.json_patch_as(&target, &serde_json::json!(edits), "helm")?;
                let message = format!(
                    "the upgrade reset an autoscaled or ignored field of {}, and rrun has put it back",
                    id.in_full()
                );
                log::warn(&Diagnostic::new(message).help("to avoid that, leave the field out of the chart"));
            }
        }
        Ok(())
    }
}

fn stored(documents: &[Document]) -> Vec<Json> {
    let mut objects: Vec<_> = managed(documents).cloned().collect();
    objects.iter_mut().for_each(object::encode_string_data);
    objects
}
