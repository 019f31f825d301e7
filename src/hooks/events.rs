//! Selects and fires an event's hooks: those of the YAML first, then the script's.

use std::sync::Arc;

use super::{Call, CommandHook, Function, RunHook, Scripted};
use crate::diagnostic::Result;
use crate::model::{Event, Release};

pub(super) const ENDED_EARLY: &str =
    "the rest of this hook is skipped: it reads the result of what was not run";

pub struct ScriptHook {
    pub event: Event,
    pub only_changed: bool,
    pub function: usize,
}

/// The hooks of one event.
pub struct Hooks<'a> {
    pub commands: Vec<CommandHook<'a>>,
    /// Each with whether it runs only for a release that changes.
    functions: Vec<(&'a dyn Function, bool)>,
    /// As in Helmfile, the YAML's sync hooks run only for a release that changes.
    commands_need_change: bool,
}

impl Scripted {
    pub fn hooks_of<'a>(&'a self, release: &'a Release, event: Event) -> Hooks<'a> {
        let is_sync = matches!(event, Event::Presync | Event::Postsync);
        let mut commands = CommandHook::all(&release.spec, event);
        // On its way out, a release gets Helmfile's hooks, but not a script's preparations for installing it.
        commands.retain(|_| release.installed || event != Event::Prepare);
        let applies = |hook: &&ScriptHook| hook.event == event && (release.installed || !is_sync);
        let functions = self.hooks.of(release).filter(applies);
        let functions = functions.map(|hook| (&*self.functions[&hook.function], hook.only_changed)).collect();
        Hooks { commands, functions, commands_need_change: is_sync }
    }

    pub fn has_hooks(&self, release: &Release, events: &[Event]) -> bool {
        events.iter().any(|event| !self.hooks_of(release, *event).is_empty())
    }

    pub fn run_hook(&self, hook: &RunHook) -> Hooks<'_> {
        let functions = vec![(&*self.functions[&hook.function], false)];
        Hooks { commands: vec![], functions, commands_need_change: false }
    }
}

impl Hooks<'_> {
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.functions.is_empty()
    }

    /// Those that run for a release that changes, or for one that does not.
    pub fn due(mut self, changed: bool) -> Self {
        self.commands.retain(|_| changed || !self.commands_need_change);
        self.functions.retain(|(_, only_changed)| changed || !only_changed);
        self
    }

    /// Those that were skipped while the release seemed unchanged.
    pub fn skipped(mut self) -> Self {
        self.commands.retain(|_| self.commands_need_change);
        self.functions.retain(|(_, only_changed)| *only_changed);
        self
    }

    /// Whether one acts through rrun itself, and not through a command.
    pub fn acts_through_rrun(&self) -> bool {
        !self.functions.is_empty() || self.commands.iter().any(CommandHook::acts_through_rrun)
    }

    /// Each hook's name, command or place.
    pub fn titles(&self) -> Vec<String> {
        let title = |hook: &CommandHook| {
            ["name", "command", "script"]
                .iter()
                .find_map(|key| hook.0.text(key))
                .unwrap_or("kubectlApply")
                .to_owned()
        };
        let places = self.functions.iter().map(|(function, _)| function.place().to_string());
        self.commands.iter().map(title).chain(places).collect()
    }

    pub fn fire(&self, call: &Arc<Call>) -> Result<()> {
        self.commands.iter().try_for_each(|hook| hook.run(call))?;
        for (function, _) in &self.functions {
            if function.call(call)?.is_none() {
                call.reporter.say(ENDED_EARLY);
            }
        }
        Ok(())
    }
}
