//! Objects that a node no longer declares: deleted, or left to whoever else has them now.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::{Placed, plain};
use crate::cluster::inventory::{Entry, Inventory};
use crate::cluster::{FIELD_MANAGER, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::Change;
use crate::execute::Run;
use crate::model::Release;
use crate::object::{self, ObjectId};
use crate::plan::Purpose;
use crate::sync::in_parallel;

struct Dropped {
    id: ObjectId,
    target: Target,
    /// The field manager of another node that declares it.
    heir: Option<String>,
}

fn id_of(entry: &Entry) -> ObjectId {
    ObjectId::of(&entry.object(), "")
}

impl Placed<'_> {
    fn may_delete(&self, dropped: &Dropped, live: &Json) -> bool {
        let (nodes, own) = (format!("{FIELD_MANAGER}/"), self.manager());
        let mut managers = object::items(live, "/metadata/managedFields")
            .iter()
            .map(|entry| object::text(entry, "/manager"));
        dropped.heir.is_none()
            && !dropped.id.holds_others()
            && !managers.any(|name| name.starts_with(&nodes) && name != own)
            && object::annotation(live, "meta.helm.sh/release-name").is_none()
    }

    /// Says whether the object was deleted. Of nodes that share one, the last to let go deletes it.
    fn let_go(&self, dropped: &Dropped) -> Result<bool> {
        let mut attempts_left = 10;
        while let Some(live) = self.cluster.find(&dropped.target)? {
            if self.may_delete(dropped, &live) {
                return self.cluster.delete(&dropped.target);
            }
            match self.cluster.hand_over(&live, &self.manager(), dropped.heir.as_deref()) {
                Err(error) if attempts_left > 0 && error.message().contains("has been modified") => {
                    attempts_left -= 1;
                }
                handed => return handed.map(|()| false),
            }
        }
        Ok(false)
    }
}

impl Run {
    fn dropped(
        &self,
        placed: &Placed,
        inventory: &Inventory,
        kept: &BTreeSet<Entry>,
    ) -> Result<Vec<Dropped>> {
        let kept: BTreeSet<_> = kept.iter().map(id_of).collect();
        let gone: Vec<_> = inventory.entries.iter().filter(|entry| !kept.contains(&id_of(entry))).collect();
        let has_heirs = !gone.is_empty() && self.settings.purpose != Purpose::Destroy;
        let mut heirs = if has_heirs { self.declared_elsewhere(placed.release)? } else { BTreeMap::new() };
        let describe = |entry: &Entry| {
            let (id, mut target) = (id_of(entry), Target::of(&entry.object(), &placed.namespace));
            // The version that was applied may be served no longer.
            if !id.group.is_empty() {
                target.kind = format!("{}.{}", id.kind, id.group);
            }
            Dropped { heir: heirs.remove(&id), id, target }
        };
        // A namespace or a CRD that nobody takes over is left just as it is.
        let is_touched = |dropped: &Dropped| dropped.heir.is_some() || !dropped.id.holds_others();
        Ok(gone.into_iter().map(describe).filter(is_touched).collect())
    }

    /// The objects of the context's other nodes, selected or not, each with its node's field manager.
    fn declared_elsewhere(&self, release: &Release) -> Result<BTreeMap<ObjectId, String>> {
        let stays = |other: &&Arc<Release>| {
            other.is_manifests()
                && other.installed
                && !matches!(other.enabled(), Ok(false))
                && other.id.context == release.id.context
                && other.id != release.id
        };
        let mut declared = BTreeMap::new();
        for (index, item) in self.plan.items.iter().enumerate() {
            if let Some(other) = item.release().filter(stays) {
                let placed = self.place(other)?;
                let entries = placed.entries(&plain(&self.manifests_of(index, other)?))?;
                declared.extend(entries.iter().map(|entry| (id_of(entry), placed.manager())));
            }
        }
        Ok(declared)
    }

    /// What [`Run::prune_objects`] would delete.
    pub(super) fn removals(
        &self,
        placed: &Placed,
        inventory: &Inventory,
        kept: &BTreeSet<Entry>,
    ) -> Result<Vec<Change>> {
        let removal = |dropped: &Dropped| {
            let live = placed.cluster.find(&dropped.target)?.filter(|live| placed.may_delete(dropped, live));
            let before = live.map(object::without_bookkeeping);
            Ok(before.is_some().then(|| Change { id: dropped.id.clone(), before, after: None }))
        };
        Ok(in_parallel(&self.dropped(placed, inventory, kept)?, removal)?.into_iter().flatten().collect())
    }

    /// Lets go of all in `inventory` that is not `kept`, and says how many objects were deleted.
    pub(super) fn prune_objects(
        &self,
        placed: &Placed,
        inventory: &Inventory,
        kept: &BTreeSet<Entry>,
    ) -> Result<usize> {
        let results =
            in_parallel(&self.dropped(placed, inventory, kept)?, |dropped| Ok(placed.let_go(dropped)))?;
        let deleted = results.iter().filter(|result| matches!(result, Ok(true))).count();
        Diagnostic::all(results.into_iter().filter_map(Result::err)).map(|()| deleted)
    }
}
