//! `--rollback-all`: takes the releases that a failed run has changed back to where they were.

use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexSet;

use super::examine;
use super::locking::RunLock;
use super::report::Ledger;
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{HookProgress, Status};
use crate::hooks::Hooks;
use crate::model::Event;
use crate::process::stop_if_interrupted;
use crate::release::{self, Destination, Revision, Writer};
use crate::run::{Run, RunRelease, Snapshot};

/// What a turn, or the whole run, has done so far.
#[derive(Default)]
pub struct Journal {
    steps: Vec<Step>,
    /// What no rollback reaches.
    irreversible: IndexSet<String>,
}

struct Step {
    index: usize,
    started: Instant,
    /// The latest revision before the run, and the one that was deployed then.
    latest: Option<u32>,
    deployed: Option<u32>,
}

impl Journal {
    pub fn append(&mut self, other: Self) {
        self.steps.extend(other.steps);
        self.irreversible.extend(other.irreversible);
    }

    pub fn add_irreversible(&mut self, what: String) {
        self.irreversible.insert(what);
    }

    /// Helm is about to work on the release.
    pub fn add_upgrade(
        &mut self,
        index: usize,
        destination: &Destination,
        latest: Option<&Revision>,
    ) -> Result<()> {
        let deployed = match latest {
            Some(latest) if latest.status != Status::Deployed => destination.last_deployed()?,
            latest => latest.cloned(),
        };
        let [latest, deployed] = [latest, deployed.as_ref()].map(|revision| Some(revision?.number));
        self.steps.push(Step { index, started: Instant::now(), latest, deployed });
        Ok(())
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
    pub fn undo(mut self, run: &Arc<Run>, lock: &RunLock, ledger: &mut Ledger) {
        let mut steps = std::mem::take(&mut self.steps);
        steps.sort_by_key(|step| step.started);
        for step in steps.into_iter().rev() {
            let item = RunRelease::new(run, step.index, &Snapshot::now());
            let undone = stop_if_interrupted().and_then(|()| self.undo_step(&item, lock, &step));
            item.reporter().idle();
            if let Err(error) = &undone {
                self.add_irreversible(format!("the release {}: {}", item.name(), error.message()));
            }
            undone.transpose().into_iter().for_each(|result| ledger.add_undone(run, step.index, result));
        }
        ledger.not_undone = self.irreversible.into_iter().collect();
    }

    fn undo_step(&mut self, item: &RunRelease, lock: &RunLock, step: &Step) -> Result<Option<String>> {
        let (destination, reporter) = (&item.destination()?, &item.reporter());
        let Some(now) = destination.latest()?.filter(|now| Some(now.number) != step.latest) else {
            return Ok(None);
        };
        for event in if step.latest.is_none() {
            ["pre-install", "post-install"]
        } else {
            ["pre-upgrade", "post-upgrade"]
        } {
            if matches!(
                now.record()?.hook_progress(event),
                HookProgress::Succeeded | HookProgress::Unfinished
            ) {
                self.add_irreversible(format!("the {event} hooks in the chart of {}", item.name()));
            }
        }
        reporter.enter("rollback");
        let writer = Writer { destination, lock: lock.take(&item.run, &[])?, reporter };
        match (step.deployed, step.latest) {
            (Some(to), _) => {
                release::roll_back(writer, &now, to, true).map(|()| Some(format!("back to revision {to}")))
            }
            (None, None) => {
                // For its warning about CRDs.
                examine::removal(item)?;
                release::uninstall(writer, Some(&now), false).map(|()| Some("uninstalled again".into()))
            }
            (None, Some(_)) => Err(Diagnostic::new("it had no deployed revision to go back to")),
        }
    }
}
