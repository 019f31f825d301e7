//! One item's turn: syncing a release, removing one, or running a task.

use std::sync::Arc;

use super::change::{Action, Verdict};
use super::command_hook::CommandHook;
use super::world::namespace_of;
use super::{Call, Outcome, Output, Phase, Run, hook_guess};
use crate::diagnostic::Result;
use crate::helm;
use crate::log;
use crate::model::{Event, Release, Task};
use crate::plan::{Item, Purpose};
use crate::process::stop_if_interrupted;
use crate::sync::lock;

impl Run {
    /// `values` are the release's, where they were settled before the run began.
    pub(super) fn take_turn(self: &Arc<Self>, index: usize, values: Option<helm::Values>) -> Result<Outcome> {
        let result = match &self.plan.items[index] {
            Item::Task(task) => return self.run_task(index, task),
            Item::Release(release) if self.settings.purpose == Purpose::Destroy || !release.installed => {
                self.remove(index, release)
            }
            Item::Release(release) => self.sync(index, release, values),
        };
        // Removals go first, and their `cleanup` may take away what the other releases still read.
        let is_early = !self.plan.items[index].is_wanted() && result.is_ok();
        let cleaned = if is_early { Ok(()) } else { self.clean_up(index, result.as_ref().err()) };
        self.forget_build(index);
        self.first_error(index, result, cleaned)
    }

    fn sync(
        self: &Arc<Self>,
        index: usize,
        release: &Arc<Release>,
        values: Option<helm::Values>,
    ) -> Result<Outcome> {
        let values = values.map_or_else(|| self.helm_values(index, release), Ok)?;
        let has_presync = self.has_hooks(release, Event::Presync);
        let mut verdict = match self.judge(index, release, &values) {
            // A hook may yet bring what is missing. If not, the error comes again.
            Err(error) if has_presync && !self.is_refusal(&error) => None,
            verdict => verdict?,
        };
        if verdict.as_ref().is_none_or(Verdict::changes_something) {
            // The run may have seemed to have nothing to write.
            self.take_lock(&[])?;
        }
        self.ensure_namespace(release)?;
        let is_unchanged =
            |verdict: &Option<Verdict>| verdict.as_ref().is_some_and(|verdict| !verdict.changes_something());
        self.between_sync_hooks(index, || {
            if is_unchanged(&verdict) && self.has_hooks_for_unchanged(release, Event::Presync) {
                // They may have changed what the release renders.
                verdict = self.judge(index, release, &values)?;
                if !is_unchanged(&verdict) {
                    self.fire_skipped(index, Event::Presync)?;
                }
            }
            verdict.iter().try_for_each(|verdict| self.show_changes(release, verdict))?;
            match verdict {
                Some(verdict) if release.is_manifests() && !verdict.changes_something() => {
                    Ok(Outcome::Unchanged(verdict.reason))
                }
                _ if release.is_manifests() => {
                    self.note_lasting(format!(
                        "the objects of {}, which has no revisions",
                        self.names[index]
                    ));
                    self.apply_manifests(index, release)
                }
                verdict => self.bring_up_to_date(index, release, values, verdict.as_ref()),
            }
        })
    }

    /// What `apply` finds of the release, which its hooks are then told. `sync` does not look.
    pub(super) fn judge(
        self: &Arc<Self>,
        index: usize,
        release: &Arc<Release>,
        values: &helm::Values,
    ) -> Result<Option<Verdict>> {
        lock(&self.findings.unchanged).remove(&index);
        if !self.only_changes() {
            return Ok(None);
        }
        let verdict = match release.is_manifests() {
            true => self.classify_manifests(index, release)?,
            false => self.classify(index, release, values.clone())?,
        };
        self.note_verdict(index, &verdict);
        Ok(Some(verdict))
    }

    pub(super) fn note_verdict(&self, index: usize, verdict: &Verdict) {
        let mut unchanged = lock(&self.findings.unchanged);
        if verdict.action == Action::Unchanged && (self.only_changes() || !self.plan.items[index].is_wanted())
        {
            unchanged.insert(index);
        } else {
            unchanged.remove(&index);
        }
    }

    fn show_changes(&self, release: &Release, verdict: &Verdict) -> Result<()> {
        if self.settings.show_diffs && self.only_changes() {
            self.observer.show(&self.diff_text(release, verdict)?);
        }
        Ok(())
    }

    /// Helm makes the namespace too, but only after the hooks that may want to put something in it.
    fn ensure_namespace(&self, release: &Release) -> Result<()> {
        let dir = &release.file.dir;
        let is_elsewhere =
            |hook: CommandHook| release.id.context.is_empty() && hook_guess::switches_context(hook, dir);
        let makes_it = |hook: &CommandHook| hook_guess::creates_namespace(*hook, dir) || is_elsewhere(*hook);
        if release.flag("createNamespace") == Some(false)
            || !self.has_hooks(release, Event::Presync)
            || CommandHook::all(&release.spec, Event::Presync).iter().any(makes_it)
        {
            return Ok(());
        }
        self.cluster_of(release)?
            .map_or(Ok(()), |cluster| cluster.ensure_namespace(namespace_of(release, Some(&cluster))))
    }

    /// As in Helmfile, `postsync` runs after a failure too, and is told of it.
    fn between_sync_hooks(
        self: &Arc<Self>,
        index: usize,
        action: impl FnOnce() -> Result<Outcome>,
    ) -> Result<Outcome> {
        let result = self
            .fire(index, Event::Presync, None)
            .and_then(|()| stop_if_interrupted())
            .and_then(|()| action());
        let after = self.fire(index, Event::Postsync, result.as_ref().err());
        self.first_error(index, result, after)
    }

    fn remove(self: &Arc<Self>, index: usize, release: &Release) -> Result<Outcome> {
        let verdict = if release.is_manifests() {
            self.classify_manifests_removal(release)
        } else {
            self.classify_removal(release)
        }?;
        self.note_verdict(index, &verdict);
        if !verdict.changes_something() {
            return Ok(Outcome::Unchanged(verdict.reason));
        }
        self.show_changes(release, &verdict)?;
        let uninstall = || {
            self.uninstall(index, release, false).map(|()| {
                if self.is_dry_run(release) {
                    Outcome::Unchanged("helm's dry run succeeded".into())
                } else {
                    Outcome::Changed("uninstalled".into())
                }
            })
        };
        if self.settings.purpose == Purpose::Destroy {
            uninstall()
        } else {
            self.between_sync_hooks(index, uninstall)
        }
    }

    pub(super) fn uninstall(
        self: &Arc<Self>,
        index: usize,
        release: &Release,
        force_wait: bool,
    ) -> Result<()> {
        self.fire(index, Event::Preuninstall, None)?;
        stop_if_interrupted()?;
        self.enter(index, "uninstall");
        self.note_lasting(format!("the removal of {}", self.names[index]));
        let removed = match release.is_manifests() {
            true => self.remove_manifests(release),
            false => self.uninstall_safely(release, force_wait),
        };
        self.world.note_release(&release.id);
        removed?;
        self.fire(index, Event::Postuninstall, None)
    }

    fn run_task(self: &Arc<Self>, index: usize, task: &Task) -> Result<Outcome> {
        self.enter(index, "task");
        self.note_lasting(format!("the task {}", task.name));
        let call = Arc::new(Call::for_item(self, Phase::Task, index));
        let result = self.script.functions[task.function].call(&call);
        self.world.note_write();
        // With a command missing, neither its result nor its error is the real one.
        let result = if call.held_something_back() && task.placeholder.is_some() { None } else { result? };
        let outcome = match (&result, call.held_something_back()) {
            (_, false) => Outcome::Changed("task ran".into()),
            (None, true) if task.placeholder.is_some() => {
                Outcome::Unchanged("held back; its placeholder stands in".into())
            }
            (_, true) => Outcome::Unchanged("held back".into()),
        };
        lock(&self.outputs).insert(index, result.map_or(Output::HeldBack, Output::Result));
        Ok(outcome)
    }

    /// A later hook's failure counts only if all went well before it; otherwise it is shown as a warning.
    fn first_error(&self, index: usize, result: Result<Outcome>, later: Result<()>) -> Result<Outcome> {
        match (result, later) {
            (Err(first), Err(later)) => {
                log::warn(&later.about(&self.names[index]));
                Err(first)
            }
            (result, later) => later.and(result),
        }
    }
}
