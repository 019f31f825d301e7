//! `--rollback-all`: takes the releases that a failed run has changed back to where they were.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexSet;

use super::locking::RunLock;
use super::object_plan::ObjectPlan;
use super::report::Ledger;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::HookProgress;
use crate::hooks::Hooks;
use crate::model::Event;
use crate::object::ObjectId;
use crate::ownership::{Cause, ItemPlan, Owner, Refusal};
use crate::process::stop_if_interrupted;
use crate::release::{self, Revision, Writer};
use crate::run::{Run, RunRelease, Snapshot};

/// What a turn, or the whole run, has done so far.
#[derive(Default)]
pub struct Journal {
    steps: Vec<Step>,
    /// What no rollback reaches.
    irreversible: IndexSet<String>,
}

/// One install or upgrade.
#[derive(Clone)]
pub struct Step {
    index: usize,
    started: Instant,
    /// The latest revision before the run, and the one that was deployed then.
    latest: Option<u32>,
    deployed: Option<u32>,
    adopted: BTreeMap<ObjectId, Option<Owner>>,
}

impl Step {
    pub fn new(index: usize, latest: Option<&Revision>, plan: &ItemPlan) -> Self {
        let [latest, deployed] =
            [latest, latest.and_then(Revision::deployed)].map(|revision| Some(revision?.number));
        let adopted = plan.adoptions.iter().map(|one| (one.id.clone(), one.from.clone())).collect();
        Self { index, started: Instant::now(), latest, deployed, adopted }
    }

    /// Says what became of the release, unless helm never came to change it.
    pub fn undo(&self, item: &RunRelease, writer: Writer, objects: &ObjectPlan) -> Result<Option<String>> {
        let Writer { destination, reporter, .. } = writer;
        let Some(now) = destination.latest()?.filter(|now| Some(now.number) != self.latest) else {
            return Ok(None);
        };
        let mut footprint = destination.footprint(Some(&now), Cause::Rollback)?;
        footprint.adopted.clone_from(&self.adopted);
        footprint.has.retain(|_, listed| !listed.is_leftover);
        let target = self.deployed.map(|number| destination.revision(number)).transpose()?.flatten();
        if target.is_none() && self.latest.is_some() {
            return Err(Diagnostic::new("it had no deployed revision to go back to"));
        }
        footprint.wants =
            target.as_ref().map(|target| destination.objects_of(target)).transpose()?.unwrap_or_default();
        let plan = objects.of(&footprint.into(), &item.snapshot)?;
        Diagnostic::all(plan.refusals().into_iter().filter_map(Refusal::into_final))?;
        reporter.enter("rollback");
        match target.map(|target| target.number) {
            Some(to) => {
                release::roll_back(writer, &now, to, &plan).map(|()| Some(format!("back to revision {to}")))
            }
            None => release::uninstall(writer, &now, &plan).map(|()| Some("uninstalled again".into())),
        }
    }
}

impl Journal {
    pub fn append(&mut self, other: Self) {
        self.steps.extend(other.steps);
        self.irreversible.extend(other.irreversible);
    }

    pub fn add_irreversible(&mut self, what: String) {
        self.irreversible.insert(what);
    }

    pub fn add_step(&mut self, step: Step) {
        self.steps.push(step);
    }

    /// With its records gone, a release has no revision to go back to.
    pub fn add_removal(&mut self, item: &RunRelease) {
        self.steps.retain(|step| step.index != item.index);
        self.add_irreversible(format!("the removal of {}", item.name()));
    }

    /// Fires a deploying event's hooks, whose work cannot be taken back.
    pub fn fire(
        &mut self,
        item: &mut RunRelease,
        event: Event,
        error: Option<&Diagnostic>,
        select: fn(Hooks) -> Hooks,
    ) -> Result<()> {
        let Some(result) = item.fire(event, error, select) else { return Ok(()) };
        self.add_irreversible(format!("the {} hooks of {}", event.name(), item.name()));
        result
    }

    /// Goes on past a release that cannot be taken back.
    pub fn undo(mut self, run: &Arc<Run>, lock: &RunLock, objects: &ObjectPlan, ledger: &mut Ledger) {
        let mut steps = std::mem::take(&mut self.steps);
        steps.sort_by_key(|step| step.started);
        for step in steps.into_iter().rev() {
            let item = RunRelease::new(run, step.index, &Snapshot::of_one_release());
            let undone = stop_if_interrupted().and_then(|()| self.undo_step(&item, lock, objects, &step));
            item.reporter().idle();
            if let Err(error) = &undone {
                self.add_irreversible(format!("the release {}: {}", item.name(), error.message()));
            }
            undone.transpose().into_iter().for_each(|result| ledger.add_undone(run, step.index, result));
        }
        ledger.not_undone = self.irreversible.into_iter().collect();
    }

    fn undo_step(
        &mut self,
        item: &RunRelease,
        lock: &RunLock,
        objects: &ObjectPlan,
        step: &Step,
    ) -> Result<Option<String>> {
        let (destination, reporter) = (&item.destination()?, &item.reporter());
        let Some(now) = destination.latest()?.filter(|now| Some(now.number) != step.latest) else {
            return Ok(None);
        };
        for event in release::hook_events(step.latest.is_none()) {
            if matches!(
                now.record()?.hook_progress(event),
                HookProgress::Succeeded | HookProgress::Unfinished
            ) {
                self.add_irreversible(format!("the {event} hooks in the chart of {}", item.name()));
            }
        }
        step.undo(
            item,
            item.run.writer(destination, &*lock.over(&item.run, &item.release)?, reporter),
            objects,
        )
    }
}
