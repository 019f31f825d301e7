//! One item's turn: syncing a release, removing one, or running a task.

use std::sync::Arc;

use super::command_hook::CommandHook;
use super::{Call, Outcome, Output, Phase, Prepared, Run, hook_guess};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{self, Helm};
use crate::model::{Event, Release, Task};
use crate::plan::{Item, Purpose};
use crate::sync::lock;
use crate::{log, process};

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
        let cleaned = self.clean_up(index, result.as_ref().err());
        self.first_error(index, result, cleaned)
    }

    fn sync(
        self: &Arc<Self>,
        index: usize,
        release: &Arc<Release>,
        values: Option<helm::Values>,
    ) -> Result<Outcome> {
        let values = values.map_or_else(|| self.helm_values(index, release), Ok)?;
        self.ensure_namespace(release)?;
        self.between_sync_hooks(index, || {
            self.enter(index, "sync");
            self.upgrade(index, &self.prepare(index, release, values)?)
        })
    }

    /// Helm makes the namespace too, but only after the hooks that may want to put something in it.
    fn ensure_namespace(&self, release: &Release) -> Result<()> {
        let makes_it = |hook: &CommandHook| hook_guess::creates_namespace(*hook, &release.file.dir);
        if release.flag("createNamespace") == Some(false)
            || !self.has_hooks(release, Event::Presync)
            || CommandHook::all(&release.spec, Event::Presync).iter().any(makes_it)
        {
            return Ok(());
        }
        let cluster = self.services.clusters.get(&release.id.context)?;
        cluster.ensure_namespace(if release.id.namespace.is_empty() {
            cluster.default_namespace()
        } else {
            &release.id.namespace
        })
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

    fn upgrade(self: &Arc<Self>, index: usize, prepared: &Prepared) -> Result<Outcome> {
        let Prepared { release, helm, .. } = prepared;
        let (upgraded, verb) = match helm.upgrade(&prepared.target()) {
            Err(error) if release.spec.text("updateStrategy").is_some() && helm::forbids_update(&error) => {
                self.say(
                    &self.names[index],
                    "the update is forbidden, so `updateStrategy` reinstalls the release",
                );
                self.uninstall(index, release, helm, true)?;
                self.enter(index, "sync");
                (helm.upgrade(&prepared.target())?, "reinstalled")
            }
            Ok(upgraded) if upgraded.revision == 1 => (upgraded, "installed"),
            result => (result?, "upgraded"),
        };
        if self.settings.show_notes {
            self.say(&self.names[index], upgraded.notes.trim());
        }
        Ok(Outcome::Changed(format!("{verb} {}, revision {}", upgraded.chart_version, upgraded.revision)))
    }

    fn remove(self: &Arc<Self>, index: usize, release: &Release) -> Result<Outcome> {
        let helm = self.services.helms.of(&release.file)?;
        if !helm.is_installed(release)? {
            return Ok(Outcome::Unchanged("not installed".into()));
        }
        let uninstall =
            || self.uninstall(index, release, &helm, false).map(|()| Outcome::Changed("uninstalled".into()));
        if self.settings.purpose == Purpose::Destroy {
            uninstall()
        } else {
            self.between_sync_hooks(index, uninstall)
        }
    }

    fn uninstall(
        self: &Arc<Self>,
        index: usize,
        release: &Release,
        helm: &Helm,
        force_wait: bool,
    ) -> Result<()> {
        self.fire(index, Event::Preuninstall, None)?;
        stop_if_interrupted()?;
        self.enter(index, "uninstall");
        helm.uninstall(release, force_wait)?;
        self.fire(index, Event::Postuninstall, None)
    }

    fn run_task(self: &Arc<Self>, index: usize, task: &Task) -> Result<Outcome> {
        self.enter(index, "task");
        let call = Arc::new(Call::for_item(self, Phase::Task, index));
        let result = self.script.functions[task.function].call(&call);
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

fn stop_if_interrupted() -> Result<()> {
    process::interrupted().map_or(Ok(()), |_| Err(Diagnostic::new("interrupted")))
}
