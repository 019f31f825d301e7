//! Objects that a manifest set no longer declares: deleted, or left to whoever else has them now.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value as Json;

use super::{ManifestSet, OtherSets};
use crate::cluster::inventory::{Entry, Inventory};
use crate::cluster::{FIELD_MANAGER, Target};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::diff::Change;
use crate::object::{self, ObjectId};
use crate::sync::in_parallel;
use crate::wait;

struct Dropped {
    id: ObjectId,
    target: Target,
    /// The field manager of another manifest set that declares it.
    new_owner: Option<String>,
}

pub(super) fn id_of(entry: &Entry) -> ObjectId {
    ObjectId::of(&entry.object(), "")
}

impl ManifestSet<'_> {
    fn may_delete(&self, dropped: &Dropped, live: &Json) -> bool {
        let (sets, own) = (format!("{FIELD_MANAGER}/"), self.manager());
        let mut managers = object::items(live, "/metadata/managedFields")
            .iter()
            .map(|entry| object::text(entry, "/manager"));
        dropped.new_owner.is_none()
            && !dropped.id.holds_others()
            && !managers.any(|name| name.starts_with(&sets) && name != own)
            && object::helm_owner(live).is_none()
    }

    /// Says whether the object was deleted. Of sets that share one, the last to drop it deletes it.
    fn delete_or_transfer(&self, dropped: &Dropped) -> Result<bool> {
        let attempt = || match self.cluster.find(&dropped.target)? {
            None => Ok(false),
            Some(live) if self.may_delete(dropped, &live) => self.cluster.delete(&dropped.target),
            Some(live) => {
                self.cluster.transfer(&live, &self.manager(), dropped.new_owner.as_deref()).map(|()| false)
            }
        };
        wait::retry(std::iter::repeat_n(Duration::ZERO, 10), attempt, |error| error.is(ErrorKind::Conflict))
    }

    fn dropped(
        &self,
        inventory: &Inventory,
        kept: &BTreeSet<Entry>,
        others: OtherSets,
    ) -> Result<Vec<Dropped>> {
        let kept: BTreeSet<_> = kept.iter().map(id_of).collect();
        let gone: Vec<_> = inventory.entries.iter().filter(|entry| !kept.contains(&id_of(entry))).collect();
        let mut owners = if gone.is_empty() { BTreeMap::new() } else { others()? };
        let describe = |entry: &Entry| {
            let (id, mut target) = (id_of(entry), Target::of(&entry.object(), &self.namespace));
            // The version that was applied may be served no longer.
            if !id.group.is_empty() {
                target.kind = format!("{}.{}", id.kind, id.group);
            }
            Dropped { new_owner: owners.remove(&id), id, target }
        };
        // A namespace or a CRD that nobody takes over is left just as it is.
        let is_touched = |dropped: &Dropped| dropped.new_owner.is_some() || !dropped.id.holds_others();
        Ok(gone.into_iter().map(describe).filter(is_touched).collect())
    }

    /// What [`Self::prune_objects`] would delete.
    pub(super) fn removals(
        &self,
        inventory: &Inventory,
        kept: &BTreeSet<Entry>,
        others: OtherSets,
    ) -> Result<Vec<Change>> {
        let removal = |dropped: &Dropped| {
            let live = self.cluster.find(&dropped.target)?.filter(|live| self.may_delete(dropped, live));
            let before = live.map(object::without_bookkeeping);
            Ok(before.is_some().then(|| Change { id: dropped.id.clone(), before, after: None }))
        };
        Ok(in_parallel(&self.dropped(inventory, kept, others)?, removal)?.into_iter().flatten().collect())
    }

    /// Deletes or transfers all in `inventory` that is not `kept`, and says how many objects were deleted.
    pub(super) fn prune_objects(
        &self,
        inventory: &Inventory,
        kept: &BTreeSet<Entry>,
        others: OtherSets,
    ) -> Result<usize> {
        let results = in_parallel(&self.dropped(inventory, kept, others)?, |dropped| {
            Ok(self.delete_or_transfer(dropped))
        })?;
        let deleted = results.iter().filter(|result| matches!(result, Ok(true))).count();
        Diagnostic::all(results.into_iter().filter_map(Result::err)).map(|()| deleted)
    }
}
