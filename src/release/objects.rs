//! The objects that a release's records list, and how helm is kept from deleting one.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::{Destination, Revision};
use crate::diagnostic::Result;
use crate::helm::Status;
use crate::object::{Document, ObjectId, managed};
use crate::ownership::{Cause, Footprint, ItemPlan, Listed, Objects, Veto, objects_of};

impl Destination {
    pub fn identify<'a>(&self, objects: impl IntoIterator<Item = &'a Json>) -> Result<Objects> {
        objects_of(objects, self.cluster.as_deref(), &self.namespace)
    }

    pub fn objects_of(&self, revision: &Revision) -> Result<Objects> {
        self.identify(managed(revision.record()?.documents()))
    }

    /// Of a release that has nothing, and wants nothing.
    pub fn empty_footprint(&self, cause: Cause) -> Footprint {
        Footprint {
            takes_ownership: self.helm.settings(&self.release).adopts_objects(),
            is_editable: self.record_store().is_some(),
            ..Footprint::new(&self.release, self.cluster.as_ref(), cause)
        }
    }

    /// With every object that a revision may have made and none has removed. It wants nothing.
    pub fn footprint(&self, latest: Option<&Revision>, cause: Cause) -> Result<Footprint> {
        let mut footprint = self.empty_footprint(cause);
        // Helm's dry run deletes nothing.
        let Some(latest) = latest.filter(|_| self.cluster.is_some() || !self.is_dry_run()) else {
            return Ok(footprint);
        };
        for revision in latest.in_force() {
            for (id, listed) in self.objects_of(revision)? {
                let has_keep_policy =
                    listed.has_keep_policy && footprint.has.get(&id).is_none_or(|one| one.has_keep_policy);
                let is_unsettled = footprint
                    .has
                    .get(&id)
                    .map_or(revision.status != Status::Deployed, |one| one.is_unsettled);
                footprint.has.insert(id, Listed { has_keep_policy, is_unsettled, ..listed });
            }
        }
        for revision in latest.unswept() {
            for (id, listed) in self.objects_of(revision)? {
                footprint.has.entry(id).or_insert(Listed { is_leftover: true, is_unsettled: true, ..listed });
            }
        }
        let is_protected = latest.summary().is_some_and(|summary| summary.is_protected);
        footprint.veto = (is_protected && cause == Cause::Prune).then_some(Veto::Protected);
        Ok(footprint)
    }
}

fn id_of(destination: &Destination, document: &Document) -> Result<Option<ObjectId>> {
    Ok(destination.identify([&*document.object])?.into_keys().next())
}

/// Helm deletes what a record lists and the next revision lacks, so what must stay is struck from the records.
/// Says whether it changed one.
pub fn spare(destination: &Destination, latest: &Revision, plan: &ItemPlan) -> Result<bool> {
    let (spared, mut has_changed) = (plan.spared(), false);
    for revision in latest.in_force().into_iter().filter(|_| !spared.is_empty()) {
        let mut documents = revision.record()?.documents().to_vec();
        documents.retain(Document::is_managed);
        let mut rest = Vec::new();
        for document in &documents {
            rest.extend(
                id_of(destination, document)?.is_none_or(|id| !spared.contains(&id)).then_some(document),
            );
        }
        if rest.len() < documents.len() {
            revision.set_manifest(&rest)?;
            has_changed = true;
        }
    }
    Ok(has_changed)
}

/// Helm 3 refuses to roll back to an object that exists and that the latest record lacks, such as one that was kept.
pub fn list_adopted(destination: &Destination, to: u32, plan: &ItemPlan) -> Result<()> {
    if plan.adoptions.is_empty() {
        return Ok(());
    }
    let Some((latest, target)) =
        destination.latest()?.filter(Revision::is_editable).zip(destination.revision(to)?)
    else {
        return Ok(());
    };
    let (listed, mut adopted) = (destination.objects_of(&latest)?, Vec::new());
    for document in target.record()?.documents().iter().filter(|one| one.is_managed()) {
        let is_adopted =
            |id: ObjectId| !listed.contains_key(&id) && plan.adoptions.iter().any(|one| one.id == id);
        adopted.extend(id_of(destination, document)?.is_some_and(is_adopted).then_some(document));
    }
    let own = latest.record()?.documents().iter().filter(|one| one.is_managed());
    if adopted.is_empty() { Ok(()) } else { latest.set_manifest(&Vec::from_iter(own.chain(adopted))) }
}

/// An uninstall deletes just what the latest record lists, even if that revision never came into force. So that
/// record is made to list what the plan deletes, and helm does it all in its own order.
pub fn prepare_uninstall(destination: &Destination, latest: &Revision, plan: &ItemPlan) -> Result<()> {
    let (spared, listed) = (plan.spared(), destination.objects_of(latest)?);
    let mut unlisted: BTreeSet<_> =
        plan.deletions().map(|one| &one.id).filter(|id| !listed.contains_key(id)).collect();
    if !latest.is_editable() || (unlisted.is_empty() && spared.iter().all(|id| !listed.contains_key(id))) {
        return Ok(());
    }
    let mut manifest = Vec::new();
    for revision in [latest.unswept(), latest.in_force()].concat().into_iter().rev() {
        for document in revision.record()?.documents().iter().filter(|one| one.is_managed()).cloned() {
            let goes = match (id_of(destination, &document)?, revision.number == latest.number) {
                (id, true) => id.is_none_or(|id| !spared.contains(&id)),
                (id, false) => id.is_some_and(|id| unlisted.remove(&id)),
            };
            manifest.extend(goes.then_some(document));
        }
    }
    latest.set_manifest(&Vec::from_iter(&manifest))
}
