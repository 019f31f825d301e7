//! Carries a plan out: moves objects between owners, and deletes those that helm does not.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::plan::Dropped;
use super::{ItemPlan, Owner, Ruling};
use crate::cluster::{Cluster, Target};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::object::{self, items, text};
use crate::sync::in_parallel;
use crate::wait;

impl ItemPlan {
    /// Marks each object that moves as its new owner's. Whichever of the two has its turn first does this, so
    /// that the other, or the next run, finds it done.
    pub fn move_objects(&self) -> Result<()> {
        let (Some(cluster), owner) = (&self.footprint.cluster, &self.footprint.owner) else { return Ok(()) };
        let given = self.dropped.iter().filter_map(|Dropped { id, target, ruling, .. }| match ruling {
            Ruling::Move(to) => Some((target, owner, Some(to))),
            // A mark that stays would keep the object's other owner, or a later one, from ever deleting it.
            Ruling::Keep(_) if !owner.is_release() && !id.holds_others() => Some((target, owner, None)),
            Ruling::Keep(_) if self.footprint.adopted.contains_key(id) => Some((target, owner, None)),
            _ => None,
        });
        let moves = self.adoptions.iter().filter(|one| one.is_move);
        let taken = moves.filter_map(|one| Some((&one.target, one.from.as_ref()?, Some(owner))));
        in_parallel(&Vec::from_iter(given.chain(taken)), |(target, from, to)| {
            transfer(cluster, target, from, *to)
        })
        .map(drop)
    }

    /// Deletes those of the plan's deletions that `select` keeps, and says how many were still there.
    pub fn delete(&self, select: impl Fn(&Dropped) -> bool) -> Result<usize> {
        let Some(cluster) = &self.footprint.cluster else { return Ok(0) };
        let selected: Vec<_> =
            self.deletions().filter(|one| !one.is_hook && !one.is_scaled_away && select(one)).collect();
        let results = in_parallel(&selected, |one| {
            Ok(cluster.delete_exactly(&one.target, text(&one.live, "/metadata/uid")))
        })?;
        let deleted = results.iter().filter(|result| matches!(result, Ok(true))).count();
        Diagnostic::all(results.into_iter().filter_map(Result::err)).map(|()| deleted)
    }

    /// Deletes what the upgrade has only just created, short of a Namespace or a CRD.
    pub fn delete_added(&self) -> Result<()> {
        let Some(cluster) = &self.footprint.cluster else { return Ok(()) };
        let is_new =
            |id| !self.footprint.has.contains_key(id) && self.adoptions.iter().all(|one| one.id != *id);
        for (id, listed) in self.footprint.added().filter(|(id, _)| is_new(*id) && !id.holds_others()) {
            let target = listed.target(id);
            if let Some(live) =
                cluster.find(&target)?.filter(|live| Owner::all_of(live).contains(&self.footprint.owner))
            {
                cluster.delete_exactly(&target, text(&live, "/metadata/uid"))?;
            }
        }
        Ok(())
    }
}

fn transfer(cluster: &Cluster, target: &Target, from: &Owner, to: Option<&Owner>) -> Result<()> {
    let attempt = || {
        let Some(live) = cluster.find(target)?.filter(|live| Owner::all_of(live).contains(from)) else {
            return Ok(());
        };
        cluster.merge_patch_as(target, &marks(&live, from, to), "helm")
    };
    wait::retry(std::iter::repeat_n(Duration::ZERO, 10), attempt, |error| error.is(ErrorKind::Conflict))
}

/// The patch that takes `from` off an object and leaves its fields, to `to` if there is one.
fn marks(live: &Json, from: &Owner, to: Option<&Owner>) -> Json {
    let mut patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
    match to {
        Some(Owner::Release { namespace, name }) => patch = object::owned_by_helm(&patch, name, namespace),
        _ if from.is_release() => {
            patch["metadata"]["annotations"] =
                json!({"meta.helm.sh/release-name": null, "meta.helm.sh/release-namespace": null});
        }
        _ => {}
    }
    let (old, new) = (from.field_manager(), to.map(Owner::field_manager));
    // Only a release or a manifest set is sure to apply the whole object, and so may inherit its fields.
    let successor = new.filter(|_| matches!(to, Some(Owner::Release { .. } | Owner::ManifestSet { .. })));
    if successor.as_ref() != Some(&old) && (successor.is_some() || !from.is_release()) {
        let (own, mut rest): (Vec<_>, Vec<_>) =
            items(live, "/metadata/managedFields").iter().cloned().partition(|entry| entry["manager"] == old);
        let successor = successor.filter(|successor| rest.iter().all(|entry| entry["manager"] != *successor));
        for (mut entry, successor) in own.into_iter().take(1).zip(successor) {
            (entry["manager"], entry["operation"]) = (successor.into(), "Apply".into());
            rest.push(entry);
        }
        // The server ignores an empty list.
        patch["metadata"]["managedFields"] = if rest.is_empty() { json!([{}]) } else { rest.into() };
    }
    patch
}
