//! Fires an event's hooks: those of the YAML first, then the script's.

use std::sync::Arc;

use super::command_hook::CommandHook;
use super::{Call, Phase, Run};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Event, Release, Selector, StateFile};
use crate::value::Value;

/// A script's function. It gives `None` if it ended early, at a command that the sandbox held back.
pub trait Function: Send + Sync {
    fn call(&self, call: &Arc<Call>) -> Result<Option<Value>>;
}

pub struct ScriptHook {
    pub event: Event,
    pub selector: Selector,
    pub only_changed: bool,
    pub function: usize,
}

/// The code that a script leaves for the run. Hooks, tasks and late values name functions by number.
#[derive(Default)]
pub struct Scripted {
    pub functions: Vec<Box<dyn Function>>,
    pub hooks: Vec<ScriptHook>,
    pub on_start: Vec<usize>,
    pub on_finish: Vec<usize>,
    /// The file that `on_start` and `on_finish` run for.
    pub file: Option<Arc<StateFile>>,
}

impl Run {
    fn hooks_of<'run>(
        &'run self,
        release: &'run Release,
        event: Event,
    ) -> (Vec<CommandHook<'run>>, Vec<&'run ScriptHook>) {
        let mut commands = CommandHook::all(&release.spec, event);
        let applies = |hook: &&ScriptHook| hook.event == event && hook.selector.matches(&release.labels);
        let mut scripted: Vec<_> = self.script.hooks.iter().filter(applies).collect();
        // On its way out, a release gets Helmfile's hooks, but not a script's preparations for installing it.
        match event {
            Event::Prepare if !release.installed => commands.clear(),
            Event::Presync | Event::Postsync if !release.installed => scripted.clear(),
            _ => {}
        }
        (commands, scripted)
    }

    pub(super) fn has_hooks(&self, release: &Release, event: Event) -> bool {
        let (commands, scripted) = self.hooks_of(release, event);
        !commands.is_empty() || !scripted.is_empty()
    }

    pub(super) fn fire(
        self: &Arc<Self>,
        index: usize,
        event: Event,
        error: Option<&Diagnostic>,
    ) -> Result<()> {
        let Some(release) = self.plan.items[index].release().filter(|release| self.has_hooks(release, event))
        else {
            return Ok(());
        };
        self.enter(index, event.name());
        let call = Arc::new(Call::for_item(self, Phase::Hook(event), index).after(error));
        let (commands, scripted) = self.hooks_of(release, event);
        commands.iter().try_for_each(|hook| hook.run(&call))?;
        let mut due = scripted.iter().filter(|hook| call.changed || !hook.only_changed);
        due.try_for_each(|hook| self.call_hook(hook.function, &call))
    }

    /// Fires a file's own top-level hooks.
    pub(super) fn fire_for_file(
        self: &Arc<Self>,
        file: &Arc<StateFile>,
        event: Event,
        error: Option<&Diagnostic>,
    ) -> Result<()> {
        let call = Call::for_file(self, Phase::Hook(event), file).after(error);
        CommandHook::all(&file.spec, event).iter().try_for_each(|hook| hook.run(&call))
    }

    /// Calls the script's `on_start` or `on_finish` functions.
    pub(super) fn fire_for_run(
        self: &Arc<Self>,
        phase: Phase,
        error: Option<&Diagnostic>,
        changed: bool,
    ) -> Result<()> {
        let Some(file) = &self.script.file else { return Ok(()) };
        let mut call = Call::for_file(self, phase, file).after(error);
        call.changed = changed;
        let call = Arc::new(call);
        let functions = if phase == Phase::Start { &self.script.on_start } else { &self.script.on_finish };
        functions.iter().try_for_each(|function| self.call_hook(*function, &call))
    }

    fn call_hook(&self, function: usize, call: &Arc<Call>) -> Result<()> {
        if self.script.functions[function].call(call)?.is_none() {
            call.say("the rest of this hook is skipped: it reads the result of what was not run");
        }
        Ok(())
    }
}
