//! Fires an event's hooks: those of the YAML first, then the script's.

use std::sync::Arc;

use super::command_hook::CommandHook;
use super::{Call, ObjectHook, Phase, Run};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::model::{Event, Release, Selector, StateFile};
use crate::value::Value;
use serde_json::Value as Json;

/// A script's function. It gives `None` if it ended early, at a command that the sandbox held back.
pub trait Function: Send + Sync {
    fn call(&self, call: &Arc<Call>) -> Result<Option<Value>>;
    /// Where the script declares it.
    fn place(&self) -> &Span;
    /// Calls it as a patch. `None` drops the object.
    fn patch(&self, object: &Json, release: &Release) -> Result<Option<Json>>;
    /// Calls it as a policy. The error is its refusal.
    fn judge(&self, object: &Json, release: &Release) -> Result<()>;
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
    pub patches: Vec<ObjectHook>,
    pub policies: Vec<ObjectHook>,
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

    /// As in Helmfile, the YAML's sync hooks run only for a release that changes.
    pub(super) fn due_hooks<'run>(
        &'run self,
        release: &'run Release,
        event: Event,
        changed: bool,
    ) -> (Vec<CommandHook<'run>>, Vec<&'run ScriptHook>) {
        let (mut commands, mut scripted) = self.hooks_of(release, event);
        commands.retain(|_| changed || !matches!(event, Event::Presync | Event::Postsync));
        scripted.retain(|hook| changed || !hook.only_changed);
        (commands, scripted)
    }

    /// Whether a hook acts through rrun itself, and not through a command.
    pub(super) fn has_own_hooks(&self, release: &Release, event: Event) -> bool {
        let (commands, scripted) = self.hooks_of(release, event);
        !scripted.is_empty() || commands.iter().any(|hook| hook.0.get("kubectlApply").is_some())
    }

    pub(super) fn has_hooks_for_unchanged(&self, release: &Release, event: Event) -> bool {
        !self.due_hooks(release, event, false).1.is_empty()
    }

    /// Whether a deployment runs code that may write even if no release changes.
    pub fn acts_on_unchanged(&self) -> bool {
        let has_hooks = |release: &Release| {
            self.has_hooks(release, Event::Preapply)
                || [Event::Presync, Event::Postsync]
                    .iter()
                    .any(|event| self.has_hooks_for_unchanged(release, *event))
        };
        let acts = |index: usize| self.plan.items[index].release().is_none_or(|release| has_hooks(release));
        !self.script.on_start.is_empty()
            || !self.script.on_finish.is_empty()
            || self.plan.selected().into_iter().any(acts)
    }

    /// What would run for an event: each hook's name, command or place.
    pub fn describe_hooks(&self, release: &Release, event: Event, changed: bool) -> Vec<String> {
        let (commands, scripted) = self.due_hooks(release, event, changed);
        let title = |hook: &CommandHook| {
            hook.0.text("name").or(hook.0.text("command")).unwrap_or("kubectlApply").to_owned()
        };
        let places = scripted.iter().map(|hook| self.script.functions[hook.function].place().to_string());
        commands.iter().map(title).chain(places).collect()
    }

    pub(super) fn fire(
        self: &Arc<Self>,
        index: usize,
        event: Event,
        error: Option<&Diagnostic>,
    ) -> Result<()> {
        self.fire_some(Call::for_item(self, Phase::Hook(event), index).after(error), event, |_| true)
    }

    /// Fires the hooks that were passed over while the release seemed unchanged.
    pub(super) fn fire_skipped(self: &Arc<Self>, index: usize, event: Event) -> Result<()> {
        self.fire_some(Call::for_item(self, Phase::Hook(event), index), event, |hook| hook.only_changed)
    }

    fn fire_some(&self, call: Call, event: Event, wanted: fn(&&ScriptHook) -> bool) -> Result<()> {
        let call = Arc::new(call);
        let Some((index, release)) = call.item.zip(call.release()) else { return Ok(()) };
        let (commands, scripted) = self.due_hooks(release, event, call.changed);
        if !commands.is_empty() || !scripted.is_empty() {
            self.enter(index, event.name());
            if event.deploys() {
                self.note_lasting(format!("the {} hooks of {}", event.name(), self.names[index]));
            }
        }
        commands.iter().try_for_each(|hook| hook.run(&call))?;
        scripted.into_iter().filter(wanted).try_for_each(|hook| self.call_hook(hook.function, &call))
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
        if phase == Phase::Start && !functions.is_empty() {
            self.note_lasting("the script's on_start".into());
        }
        functions.iter().try_for_each(|function| self.call_hook(*function, &call))
    }

    fn call_hook(&self, function: usize, call: &Arc<Call>) -> Result<()> {
        let ended = self.script.functions[function].call(call);
        self.world.note_write();
        if ended?.is_none() {
            call.say("the rest of this hook is skipped: it reads the result of what was not run");
        }
        Ok(())
    }
}
