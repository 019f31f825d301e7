//! One item's turn: its hooks in their order, around the action that its state calls for.

use std::sync::Arc;

use super::check::Checked;
use super::examine::{self, Finding, Mode};
use super::locking::RunLock;
use super::object_plan::{ObjectPlan, Review};
use super::undo::Journal;
use super::{manifest_sets, saved_plan};
use crate::cluster::ApplyOptions;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::diff::Verb;
use crate::helm::Values;
use crate::hooks::{CommandHook, Output, Phase, Unfinished, guess};
use crate::lock::Lock;
use crate::log;
use crate::manifests::ManifestSet;
use crate::model::{Event, Task};
use crate::object;
use crate::ownership::{Cause, ItemPlan};
use crate::plan::Purpose;
use crate::process::stop_if_interrupted;
use crate::progress::{Outcome, Reporter};
use crate::release::{self, Action, Destination};
use crate::review::saved::SavedPlan;
use crate::run::{Run, RunRelease, Snapshot};
use crate::services::Freshness;

pub struct Turn {
    pub item: RunRelease,
    pub lock: Arc<RunLock>,
    pub objects: Arc<ObjectPlan>,
    pub saved: Option<Arc<SavedPlan>>,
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
        self.saved.iter().try_for_each(|saved| saved_plan::check_values(saved, &self.item, &values))?;
        let mut found = match self.examine(&values, Mode::of(&self.item.run), finding) {
            // A hook may yet bring what is missing. If not, the error comes again.
            Err(error) if self.item.has_hooks(Event::Presync) && !error.is(ErrorKind::Refused) => None,
            found => Some(found?),
        };
        let mut found_at = self.item.snapshot.freshness;
        if self.item.changed {
            self.take_lock()?;
        }
        self.ensure_namespace(found.as_ref().map(|(finding, _)| finding))?;
        self.between_sync_hooks(|turn| {
            // A hook may have made the release's cluster, or switched to another.
            if turn.item.changed {
                turn.take_lock()?;
            }
            // A script's hooks run for an unchanged release too, and may have changed what it renders.
            if !turn.item.changed && turn.item.snapshot.freshness != found_at {
                let known = found.take().map(|(finding, _)| finding);
                (found, found_at) =
                    (Some(turn.examine(&values, Mode::Compare, known)?), turn.item.snapshot.freshness);
                turn.journal.fire(&mut turn.item, Event::Presync, None, |due| due.skipped())?;
            }
            found.iter().try_for_each(|(_, review)| turn.show_changes(review))?;
            let (finding, review) = match found {
                Some(found) if turn.item.snapshot.freshness == found_at => found,
                found => {
                    // Its hooks were told that it changes, so only what took no new revision is open again.
                    let known = found.map(|(finding, _)| finding);
                    let repairs =
                        known.as_ref().and_then(Finding::assessment).is_some_and(|one| !one.action.deploys());
                    turn.examine(&values, if repairs { Mode::Compare } else { Mode::Force }, known)?
                }
            };
            turn.act(&finding, review)
        })
    }

    fn remove(&mut self) -> Result<Outcome> {
        let finding = examine::removal(&self.item, Cause::Uninstall)?;
        let review = self.objects.permit(Some(self.item.index), &finding, &self.item.snapshot)?;
        self.item.changed = review.verdict.changes_something();
        if !self.item.changed {
            return Ok(Outcome::Unchanged(review.verdict.reason));
        }
        self.show_changes(&review)?;
        self.take_lock()?;
        match self.item.run.command().purpose {
            Purpose::Destroy => self.act(&finding, review),
            _ => self.between_sync_hooks(|turn| turn.act(&finding, review)),
        }
    }

    /// Where an item's state turns into an action.
    fn act(&mut self, finding: &Finding, review: Review) -> Result<Outcome> {
        let deploys = finding.assessment().is_some_and(|found| found.action.deploys());
        let review = if deploys { self.dry_run(finding, review)? } else { review };
        if self.item.changed && self.item.run.command().purpose == Purpose::Deploy {
            self.note_due(Event::Postsync)?;
        }
        if review.verdict.only_hooks && review.verdict.verb == Verb::Uninstall {
            return self.finish_removal();
        }
        let Some(found) = finding.assessment() else {
            return match review.verdict.verb {
                Verb::Uninstall => self.uninstall(Cause::Uninstall),
                Verb::Install | Verb::Upgrade => self.apply_manifests(&review.plan),
                _ => Ok(Outcome::Unchanged(review.verdict.reason)),
            };
        };
        match (found.action, found.desired.clone(), &found.latest) {
            (Action::Uninstall, ..) => self.uninstall(Cause::Uninstall),
            (Action::Install | Action::Upgrade | Action::Recover, Some(desired), _) => {
                self.deploy(found, desired, &review.plan)
            }
            (Action::Keep | Action::Repair, Some(desired), Some(latest)) => {
                self.repair(found, &desired, latest, &review.plan)
            }
            _ => Ok(Outcome::Unchanged(review.verdict.reason)),
        }
    }

    /// What the item needs, which its hooks are then told, and what the object plan permits.
    fn examine(&mut self, values: &Values, mode: Mode, known: Option<Finding>) -> Result<(Finding, Review)> {
        self.item.changed = true;
        let finding = examine::wanted(&mut self.item, values, mode, known)?;
        let review = self.objects.permit(Some(self.item.index), &finding, &self.item.snapshot)?;
        self.item.changed = review.verdict.changes_something();
        Ok((finding, review))
    }

    /// Every hook that could have cleared the way has run by now.
    fn dry_run(&self, finding: &Finding, mut review: Review) -> Result<Review> {
        review.refusals.clear();
        self.objects.dry_run(&self.item, finding, &mut review)?;
        Diagnostic::all(review.refusals.iter().map(|refusal| refusal.error().clone())).map(|()| review)
    }

    /// The run may have seemed to have nothing to write. What it read without the lock is then read again.
    fn take_lock(&mut self) -> Result<()> {
        let acquired = self.lock.over(&self.item.run, &self.item.release)?.acquired;
        if !self.item.snapshot.listing.is_as_of(acquired) {
            self.item.snapshot.freshness = Freshness::now();
        }
        Ok(())
    }

    fn show_changes(&self, review: &Review) -> Result<()> {
        let RunRelease { run, release, .. } = &self.item;
        if run.settings.show_diffs && run.command().skips_unchanged() {
            run.observer.show(&run.block(release, &review.verdict)?.text());
        }
        Ok(())
    }

    /// Helm makes the namespace too, but only after the hooks that may want to put something in it.
    fn ensure_namespace(&self, finding: Option<&Finding>) -> Result<()> {
        let RunRelease { run, release, .. } = &self.item;
        let leaves_it_to = |hook: &CommandHook| {
            guess::creates_namespace(*hook, &release.file.dir)
                || (release.id.context.is_empty() && guess::switches_context(*hook, &release.file.dir))
        };
        if release.flag("createNamespace") == Some(false)
            || CommandHook::all(&release.spec, Event::Presync).iter().any(leaves_it_to)
        {
            return Ok(());
        }
        let own =
            finding.and_then(Finding::assessment).map(|found| found.own_namespace()).transpose()?.flatten();
        let needs_note = self.item.changed && self.item.unfinished(Event::Postsync)?.is_some();
        if own.is_none() && !self.item.has_hooks(Event::Presync) && !needs_note {
            return Ok(());
        }
        let Some(cluster) = run.services.cluster_of(release)? else { return Ok(()) };
        let name = cluster.namespace_of(release);
        // Helm would refuse the chart's own Namespace if it came without the release's marks.
        if let Some(own) =
            own.filter(|_| cluster.has_namespace(name).is_ok_and(|exists| exists == Some(false)))
        {
            let options = ApplyOptions { field_manager: "helm".into(), ..ApplyOptions::default() };
            cluster.apply(&[object::owned_by_helm(own, &release.id.name, name)], &options)?;
        }
        cluster.ensure_namespace(name)
    }

    /// As in Helmfile, `postsync` runs after a failure too, and is told of it.
    fn between_sync_hooks(&mut self, action: impl FnOnce(&mut Self) -> Result<Outcome>) -> Result<Outcome> {
        let result =
            self.fire(Event::Presync, None).and_then(|()| stop_if_interrupted()).and_then(|()| action(self));
        if self.item.changed {
            self.wrote();
        }
        // A note stays after a failure: the hooks have then been told of that, and not of the change.
        let is_done = result.is_ok() && self.item.changed;
        let after = self.fire(Event::Postsync, result.as_ref().err()).and_then(|()| {
            self.item.unfinished(Event::Postsync)?.iter().filter(|_| is_done).try_for_each(Unfinished::clear)
        });
        self.first_error(result, after)
    }

    fn apply_manifests(&mut self, plan: &ItemPlan) -> Result<Outcome> {
        self.journal.add_irreversible(format!("the objects of {}, which has no revisions", self.item.name()));
        manifest_sets::apply(&mut self.item, plan)
    }

    pub(super) fn uninstall(&mut self, cause: Cause) -> Result<Outcome> {
        let permit = |turn: &Self| {
            let item = RunRelease { snapshot: Snapshot::of_one_release(), ..turn.item.clone() };
            let finding = examine::removal(&item, cause)?;
            turn.objects
                .permit(Some(item.index), &finding, &item.snapshot)
                .map(|review| (finding, review.plan))
        };
        let mut permitted = permit(self)?;
        if self.item.has_hooks(Event::Preuninstall) {
            self.fire(Event::Preuninstall, None)?;
            permitted = permit(self)?;
        }
        stop_if_interrupted()?;
        let (RunRelease { run, release, .. }, reporter) = (&self.item, &self.item.reporter());
        reporter.enter("uninstall");
        self.note_due(Event::Postuninstall)?;
        self.journal.add_removal(&self.item);
        remove(run, &*self.lock.over(run, release)?, reporter, &permitted.0, &permitted.1)?;
        let is_dry_run = !release.is_manifest_set() && self.item.destination()?.is_dry_run();
        self.wrote();
        self.fire_postuninstall()?;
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

/// Removes a release or a manifest set as `plan` says, with none of the project's hooks.
pub fn remove(run: &Run, lock: &Lock, reporter: &Reporter, finding: &Finding, plan: &ItemPlan) -> Result<()> {
    let release = &plan.footprint.release;
    if run.command().purpose == Purpose::Destroy || plan.footprint.cause == Cause::Prune {
        // No `postsync` hook follows. A note that stays does no harm, so it must not stop the removal.
        Unfinished::of(release, Event::Postsync, &run.services)?.inspect(|note| drop(note.clear()));
    }
    let Some(found) = finding.assessment() else {
        return ManifestSet::new(release, &run.services.clusters)?.remove(plan);
    };
    let destination = Destination::resolve(release, &run.services)?;
    let writer = run.writer(&destination, lock, reporter);
    found.latest.iter().try_for_each(|latest| release::uninstall(writer, latest, plan))
}

pub fn run_task(run: &Run, index: usize, task: &Task, freshness: Freshness) -> Ended {
    let (call, mut journal) = (Arc::new(run.item_call(Phase::Task, index)), Journal::default());
    call.reporter.enter("task");
    journal.add_irreversible(format!("the task {}", task.name));
    let result = run.script.functions[&task.function].call(&call);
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
