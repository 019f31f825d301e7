//! One item's turn: its hooks in their order, around the action that its state calls for.

use std::sync::Arc;

use super::check::Checked;
use super::examine::{self, Depth, Finding};
use super::locking::RunLock;
use super::manifest_sets;
use super::undo::Journal;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::helm::Values;
use crate::hooks::{CommandHook, Output, Phase, guess};
use crate::log;
use crate::model::{Event, Task};
use crate::plan::Purpose;
use crate::process::stop_if_interrupted;
use crate::progress::Outcome;
use crate::release::{self, Action, Writer};
use crate::run::{Run, RunRelease};
use crate::services::Freshness;

pub struct Turn {
    pub item: RunRelease,
    pub lock: Arc<RunLock>,
    pub journal: Journal,
    /// Whether its `cleanup` hooks are yet to run.
    pub cleanup_is_due: bool,
    /// It was warned of, so its stamp must not let the next run skip it.
    pub has_warning: bool,
}

/// What a turn hands back to the loop.
pub struct Ended {
    pub result: Result<Outcome>,
    pub freshness: Freshness,
    pub journal: Journal,
    /// The release, if its `cleanup` hooks are still due.
    pub uncleaned: Option<RunRelease>,
}

impl Turn {
    pub fn take(mut self, checked: Checked) -> Ended {
        let removes = self.item.run.command().removes(&self.item.release);
        let mut result = if removes { self.remove() } else { self.sync(checked) };
        // Removals go first, and their `cleanup` may take away what the other releases still read.
        if self.cleanup_is_due && (self.item.release.installed || result.is_err()) {
            let cleaned = self.item.fire(Event::Cleanup, result.as_ref().err(), |all| all);
            (result, self.cleanup_is_due) = (self.first_error(result, cleaned.unwrap_or(Ok(()))), false);
        }
        let Self { item, journal, cleanup_is_due, .. } = self;
        let freshness = match result {
            Ok(Outcome::Unchanged(_)) => item.snapshot.freshness,
            _ => item.snapshot.freshness.after_write(),
        };
        Ended { result, freshness, journal, uncleaned: cleanup_is_due.then_some(item) }
    }

    fn sync(&mut self, Checked { values, finding, .. }: Checked) -> Result<Outcome> {
        let values = values.map_or_else(|| self.item.helm_values(), Ok)?;
        let compares = self.item.run.command().skips_unchanged();
        let mut found = match compares {
            false => finding,
            true => match self.compare(&values, finding) {
                // A hook may yet bring what is missing. If not, the error comes again.
                Err(error) if self.item.has_hooks(Event::Presync) && !error.is(ErrorKind::Refused) => None,
                found => Some(found?),
            },
        };
        let mut found_at = self.item.snapshot.freshness;
        if self.item.changed {
            self.take_lock()?;
        }
        self.ensure_namespace()?;
        self.between_sync_hooks(|turn| {
            // A script's hooks run for an unchanged release too, and may have changed what it renders.
            if !turn.item.changed && turn.item.snapshot.freshness != found_at {
                (found, found_at) =
                    (Some(turn.compare(&values, found.take())?), turn.item.snapshot.freshness);
                turn.journal.fire(&mut turn.item, Event::Presync, None, |due| due.skipped())?;
            }
            let is_current = compares && turn.item.snapshot.freshness == found_at;
            found.iter().try_for_each(|found| turn.show_changes(found))?;
            let depth = match &found {
                Some(Finding::Release(known)) if !known.action.deploys() => Depth::Changes,
                _ => Depth::Policies,
            };
            match found {
                _ if turn.item.release.is_manifest_set() && turn.item.changed => turn.apply_manifests(),
                Some(found) if is_current => turn.act(found),
                found => {
                    examine::wanted(&mut turn.item, &values, depth, found).and_then(|found| turn.act(found))
                }
            }
        })
    }

    fn remove(&mut self) -> Result<Outcome> {
        let mut found = examine::removal(&self.item)?;
        self.item.changed = found.verdict().changes_something();
        if !self.item.changed {
            return self.act(found);
        }
        self.show_changes(&found)?;
        let found_at = self.item.snapshot.freshness;
        self.take_lock()?;
        if self.item.snapshot.freshness != found_at {
            found = examine::removal(&self.item)?;
        }
        match self.item.run.command().purpose {
            Purpose::Destroy => self.act(found),
            _ => self.between_sync_hooks(|turn| turn.act(found)),
        }
    }

    /// Where a release's state turns into an action.
    fn act(&mut self, found: Finding) -> Result<Outcome> {
        let found = match found {
            Finding::ManifestSet(verdict) if verdict.changes_something() => return self.uninstall(false),
            Finding::ManifestSet(verdict) => return Ok(Outcome::Unchanged(verdict.reason)),
            Finding::Release(found) => found,
        };
        match (found.action, found.desired.clone(), &found.latest) {
            (Action::Uninstall, ..) => self.uninstall(false),
            (Action::Install | Action::Upgrade | Action::Recover, Some(desired), _) => {
                self.deploy(&found, desired)
            }
            (Action::Keep | Action::Repair, Some(desired), Some(latest)) => {
                self.repair(&found, &desired, latest)
            }
            _ => Ok(Outcome::Unchanged(found.verdict.reason)),
        }
    }

    /// What `apply` finds of the item, which its hooks are then told.
    fn compare(&mut self, values: &Values, known: Option<Finding>) -> Result<Finding> {
        self.item.changed = true;
        let found = examine::wanted(&mut self.item, values, Depth::Changes, known)?;
        self.item.changed = found.verdict().changes_something();
        Ok(found)
    }

    /// The run may have seemed to have nothing to write. What it read without the lock is then read again.
    fn take_lock(&mut self) -> Result<()> {
        let acquired = self.lock.take(&self.item.run, &[])?.acquired;
        if !self.item.snapshot.listing.is_as_of(acquired) {
            self.item.snapshot.freshness = Freshness::now();
        }
        Ok(())
    }

    fn show_changes(&self, found: &Finding) -> Result<()> {
        let RunRelease { run, release, .. } = &self.item;
        if run.settings.show_diffs && run.command().skips_unchanged() {
            run.observer.show(&found.verdict().text_for(release, &run.settings.diff)?);
        }
        Ok(())
    }

    /// Helm makes the namespace too, but only after the hooks that may want to put something in it.
    fn ensure_namespace(&self) -> Result<()> {
        let RunRelease { run, release, .. } = &self.item;
        let leaves_it_to = |hook: &CommandHook| {
            guess::creates_namespace(*hook, &release.file.dir)
                || (release.id.context.is_empty() && guess::switches_context(*hook, &release.file.dir))
        };
        if release.flag("createNamespace") == Some(false)
            || !self.item.has_hooks(Event::Presync)
            || CommandHook::all(&release.spec, Event::Presync).iter().any(leaves_it_to)
        {
            return Ok(());
        }
        run.services
            .cluster_of(release)?
            .map_or(Ok(()), |cluster| cluster.ensure_namespace(cluster.namespace_of(release)))
    }

    /// As in Helmfile, `postsync` runs after a failure too, and is told of it.
    fn between_sync_hooks(&mut self, action: impl FnOnce(&mut Self) -> Result<Outcome>) -> Result<Outcome> {
        let result =
            self.fire(Event::Presync, None).and_then(|()| stop_if_interrupted()).and_then(|()| action(self));
        if self.item.changed {
            self.wrote();
        }
        let after = self.fire(Event::Postsync, result.as_ref().err());
        self.first_error(result, after)
    }

    fn apply_manifests(&mut self) -> Result<Outcome> {
        self.journal.add_irreversible(format!("the objects of {}, which has no revisions", self.item.name()));
        manifest_sets::apply(&mut self.item)
    }

    pub(super) fn uninstall(&mut self, force_wait: bool) -> Result<Outcome> {
        self.fire(Event::Preuninstall, None)?;
        stop_if_interrupted()?;
        let (item, reporter) = (&self.item, &self.item.reporter());
        reporter.enter("uninstall");
        self.journal.add_irreversible(format!("the removal of {}", item.name()));
        let mut is_dry_run = false;
        if item.release.is_manifest_set() {
            manifest_sets::remove(&item.run, &item.snapshot, &item.release)?;
        } else {
            let (destination, lock) = (&item.destination()?, self.lock.take(&item.run, &[])?);
            let latest = destination.latest()?;
            release::uninstall(Writer { destination, lock, reporter }, latest.as_ref(), force_wait)?;
            is_dry_run = destination.is_dry_run();
        }
        self.wrote();
        self.fire(Event::Postuninstall, None)?;
        Ok(if is_dry_run { Outcome::dry_run() } else { Outcome::Changed("uninstalled".into()) })
    }

    pub(super) fn wrote(&mut self) {
        self.item.snapshot.freshness = self.item.snapshot.freshness.after_write();
    }

    fn fire(&mut self, event: Event, error: Option<&Diagnostic>) -> Result<()> {
        self.journal.fire(&mut self.item, event, error, |all| all)
    }

    /// A later hook's failure counts only if all went well before it; otherwise it is shown as a warning.
    fn first_error(&self, result: Result<Outcome>, later: Result<()>) -> Result<Outcome> {
        match (result, later) {
            (Err(first), Err(later)) => {
                log::warn(&later.about(self.item.name()));
                Err(first)
            }
            (result, later) => later.and(result),
        }
    }
}

pub fn run_task(run: &Run, index: usize, task: &Task, freshness: Freshness) -> Ended {
    let (call, mut journal) = (Arc::new(run.item_call(Phase::Task, index)), Journal::default());
    call.reporter.enter("task");
    journal.add_irreversible(format!("the task {}", task.name));
    let result = run.script.functions[task.function].call(&call);
    let (is_held_back, has_placeholder) = (call.held_something_back(), task.placeholder.is_some());
    // With a command missing, neither its result nor its error is the real one.
    let result = if is_held_back && has_placeholder { Ok(None) } else { result };
    let result = result.map(|output| {
        run.tasks.set(task, Some(output.map_or(Output::HeldBack, Output::Result)));
        match (is_held_back, has_placeholder) {
            (false, _) => Outcome::Changed("task ran".into()),
            (true, true) => Outcome::Unchanged("held back; its placeholder is used".into()),
            (true, false) => Outcome::Unchanged("held back".into()),
        }
    });
    Ended { result, freshness: call.freshness_after(freshness), journal, uncleaned: None }
}
