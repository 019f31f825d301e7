//! `--prune`: removes what the stack no longer declares.

use std::sync::Arc;

use super::examine::{self, Finding};
use super::object_plan::ObjectPlan;
use super::turn;
use crate::diagnostic::Result;
use crate::helm::Values;
use crate::lock::Lock;
use crate::model::Release;
use crate::ownership::{Cause, orphans};
use crate::progress::Outcome;
use crate::release::Listing;
use crate::run::{Run, Snapshot};
use crate::sync::in_parallel;

/// With no stack, nothing is an orphan.
pub fn orphans(run: &Run, listing: &Listing) -> Result<Vec<Arc<Release>>> {
    let find = |stack: &String| orphans::find(&run.project, &run.services, listing, stack);
    run.settings.stack.as_ref().map_or(Ok(vec![]), find)
}

/// The orphans that this run prunes.
pub fn examine_orphans(run: &Run, snapshot: &Snapshot) -> Result<Vec<Finding>> {
    if run.settings.stack.is_some() && run.services.clusters.record_store().is_none() {
        return Err(crate::cluster::records::unsupported_driver("--stack").help("leave out --stack"));
    }
    let orphans = if run.settings.prune { orphans(run, &snapshot.listing)? } else { vec![] };
    in_parallel(&orphans, |orphan| examine(run, snapshot, orphan))
}

fn examine(run: &Run, snapshot: &Snapshot, orphan: &Arc<Release>) -> Result<Finding> {
    examine::removal_of(run, snapshot, orphan, Cause::Prune, Values::default)
}

pub fn prune(run: &Run, lock: &Lock, objects: &ObjectPlan, orphan: &Arc<Release>) -> Result<Outcome> {
    let snapshot = Snapshot::of_one_release();
    let found = examine(run, &snapshot, orphan)?;
    let plan = objects.permit(None, &found, &snapshot)?.plan;
    turn::remove(run, lock, &run.reporter(&orphan.id.name), &found, &plan)?;
    Ok(Outcome::Changed("pruned".into()))
}
