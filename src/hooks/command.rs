//! The hooks of a helmfile: a command, `kubectlApply` or a script.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::events::ENDED_EARLY;
use super::{Call, Phase, guess, logs};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::helmfile::Effects;
use crate::helmfile::template_data::{self, text};
use crate::manifests::sources;
use crate::model::{Event, is_script};
use crate::object::ObjectId;
use crate::plan::Purpose;
use crate::process::Command;
use crate::secrets::Secrets;
use crate::services::Invocation;
use crate::template::{Context, Data};
use crate::value::parse_go_bool;
use crate::yaml::Node;
use crate::{log, paths};

#[derive(Clone, Copy)]
pub struct CommandHook<'spec>(pub &'spec Node);

/// A hook with its templates rendered.
enum Action {
    Run(Command),
    Script(PathBuf),
    ApplyFiles(String),
    ApplyKustomization(String),
}

impl<'spec> CommandHook<'spec> {
    /// The hooks of a release or a file for one event.
    pub fn all(owner: &'spec Node, event: Event) -> Vec<Self> {
        let fires =
            |hook: &&Node| hook.items_of("events").iter().any(|name| name.as_text() == Some(event.name()));
        owner.items_of("hooks").iter().filter(fires).map(Self).collect()
    }

    pub fn acts_through_rrun(&self) -> bool {
        self.0.get("kubectlApply").is_some() || self.0.get("script").is_some()
    }

    /// Its script, unless it has none or a template names it.
    pub fn fixed_script(&self, dir: &Path) -> Result<Option<PathBuf>> {
        let Some(name) = self.0.text("script") else { return Ok(None) };
        if let Some(other) =
            ["command", "args", "kubectlApply"].into_iter().find(|key| self.0.get(key).is_some())
        {
            return Err(Diagnostic::new(format!("a hook with a `script` takes no `{other}`"))
                .at(self.0.span_of(other)));
        }
        if !name.contains("{{") && !is_script(name) {
            return Err(Diagnostic::new("`script` names a file of Rhai code, whose name ends in `.rhai`")
                .at(self.0.span_of("script"))
                .help("run any other program with `command`"));
        }
        Ok((!name.contains("{{")).then(|| paths::join(dir, name)))
    }

    /// Those who render others' projects use the variable to keep hooks from running.
    pub fn refuse_if_disabled(owner: &Node) -> Result<()> {
        owner.items_of("hooks").first().map_or(Ok(()), |hook| Self::check_allowed().at(&hook.span))
    }

    fn check_allowed() -> Result<()> {
        const VARIABLE: &str = "HELMFILE_DISABLE_HOOKS";
        match std::env::var(VARIABLE).ok().and_then(|text| parse_go_bool(&text)) {
            Some(true) => Err(Diagnostic::new(format!("hooks are disabled by {VARIABLE}"))),
            _ => Ok(()),
        }
    }

    /// Finds what is wrong with the hook, without running it.
    pub fn check(&self, call: &Call) -> Result<()> {
        let effects = Effects::postponing(&call.services.inputs);
        match self.action(call, &effects) {
            Err(error) if !effects.postponed_something() => Err(error.at(&self.0.span)),
            Ok(Action::Script(path)) => {
                call.services.inputs.read(&path).map(drop).at(self.0.span_of("script"))
            }
            Ok(Action::ApplyFiles(name)) => {
                sources::check_folder(&call.file.dir.join(name), false).at(&self.0.span)
            }
            _ => Ok(()),
        }
    }

    pub fn run(&self, call: &Arc<Call>) -> Result<()> {
        let event = call.phase.name();
        if !call.services.command.deploys() && self.0.get("kubectlApply").is_some() {
            let name = call.services.command.name;
            log::info(format!(
                "skipping the `kubectlApply` hook at {}: `{name}` writes to no cluster",
                self.0.span
            ));
            return Ok(());
        }
        if !call.services.command.deploys() && guess::writes_to_cluster(*self, &call.file.dir) {
            let message = format!(
                "this {event} hook looks as if it writes to the cluster, and `{}` runs it",
                call.services.command.name
            );
            log::warn(
                &Diagnostic::new(message)
                    .at(&self.0.span)
                    .help("move it to `presync`, which only deploying commands run"),
            );
        }
        let name = self.0.text("name").map(|name| format!(" `{name}`")).unwrap_or_default();
        self.action(call, &Effects::new(&call.services.inputs))
            .and_then(|action| self.perform(action, call))
            .map_err(|error| error.about(&format!("{event} hook{name}")))
            .at(self.0.span_of(
                ["kubectlApply", "script"]
                    .into_iter()
                    .find(|key| self.0.get(key).is_some())
                    .unwrap_or("command"),
            ))
    }

    fn action(&self, call: &Call, effects: &Effects) -> Result<Action> {
        Self::check_allowed()?;
        let data = data(call);
        let context = Context { data: &data, dir: &call.file.dir, host: effects };
        let render = |node: &Node| {
            effects.inputs().templates.render_text(node.as_text().unwrap_or_default(), &node.span, &context)
        };
        if let Some(script) = self.0.get("script") {
            return Ok(Action::Script(paths::join(&call.file.dir, render(script)?)));
        }
        let Some(apply) = self.0.get("kubectlApply") else {
            let Some(program) = self.0.get("command").filter(|_| self.0.text("command").is_some()) else {
                return Err(Diagnostic::new("a hook needs a `command`, a `script` or `kubectlApply`"));
            };
            let args = self.0.items_of("args").iter().map(render).collect::<Result<Vec<_>>>()?;
            return Ok(Action::Run(Command::new(render(program)?).args(args).dir(&call.file.dir)));
        };
        match (apply.get("filename"), apply.get("kustomize")) {
            (Some(name), None) => render(name).map(Action::ApplyFiles),
            (None, Some(name)) => render(name).map(Action::ApplyKustomization),
            _ => {
                Err(Diagnostic::new("`kubectlApply` takes either `filename` or `kustomize`").at(&apply.span))
            }
        }
    }

    /// The files of `secrets` that it may print, and that the run has not read yet.
    fn secrets_it_names(&self, call: &Call) -> Vec<PathBuf> {
        let is_early = matches!(call.phase, Phase::Hook(Event::Prepare))
            || call.services.command.purpose == Purpose::Destroy;
        let releases =
            call.release().map_or(call.file.spec.items_of("releases"), |one| std::slice::from_ref(&one.spec));
        let names = releases.iter().filter(|_| is_early).flat_map(|release| release.texts("secrets"));
        let paths = names.map(|name| paths::join(&call.file.dir, name));
        paths.filter(|path| guess::mentions(*self, &call.file.dir, path)).collect()
    }

    fn run_command(&self, command: &Command, call: &Call) -> Result<()> {
        if guess::gets_charts(*self, &call.file.dir) {
            call.services.charts.add_repositories_for_hook(&call.file)?;
        }
        let (shows_logs, reporter) = (self.0.flag("showlogs") == Some(true), &call.reporter);
        let show =
            |text: &str| if shows_logs { reporter.say(text) } else { log::debug(|| text.trim_end().into()) };
        let (is_shown, secrets) =
            (shows_logs || log::enabled(log::Level::Debug), self.secrets_it_names(call));
        // It may itself bring the key to those files, so they are read only when it has ended.
        let is_live = is_shown && secrets.is_empty();
        let Some(output) = logs::watch(command, is_live.then_some(&show), |command| call.exec(command))?
        else {
            return Ok(());
        };
        // A later hook may change such a file, so nothing is kept of this reading.
        for path in secrets.iter().filter(|_| is_shown || !output.success()) {
            let _ = Secrets::default().decrypt(path, call.file.helm_binary());
        }
        if is_shown && !is_live {
            show(&output.stdout_text());
            show(&output.stderr);
        }
        // The error quotes only one of the two streams.
        if !output.success() && !shows_logs && !output.stderr.trim().is_empty() {
            reporter.say(&output.stdout_text());
        }
        command.checked(output).map(drop)
    }

    fn perform(&self, action: Action, call: &Arc<Call>) -> Result<()> {
        let show = |output: &str| match self.0.flag("showlogs") {
            Some(true) => call.reporter.say(output),
            _ => log::debug(|| output.trim_end().into()),
        };
        let objects = match action {
            Action::Run(command) => return self.run_command(&command, call),
            Action::Script(path) => {
                if !call.script_files()?.run_hook(&call.services.inputs.read(&path)?, call)? {
                    call.reporter.say(ENDED_EARLY);
                }
                return Ok(());
            }
            Action::ApplyFiles(name) => sources::read(&name, &call.file.dir)?,
            Action::ApplyKustomization(name) => sources::kustomized(&name, &call.file)?,
        };
        for object in call.cluster()?.apply_as_kubectl(&objects)? {
            show(&format!("{} applied", ObjectId::of(&object, "")));
        }
        Ok(())
    }
}

fn data(call: &Call) -> Data {
    let Invocation { name, purpose, .. } = call.services.command;
    // Helmfile's hooks know the commands by these names.
    let command = match (call.phase, purpose) {
        (Phase::Hook(Event::Prepare | Event::Preapply), _) if name != "fetch" => name,
        _ if name == "fetch" => "pull",
        _ if call.item.is_none() => name,
        (_, Purpose::Deploy) => "sync",
        (_, Purpose::Destroy) => "delete",
        _ => name,
    };
    let event = vec![("Name", text(call.phase.name())), ("Error", Data::Error(call.error.clone()))];
    let mut fields = vec![
        ("Environment", template_data::environment(&call.file.environment)),
        ("Namespace", text(call.file.spec.text("namespace").unwrap_or_default())),
        ("Event", Data::Struct("event.event", event)),
        ("HelmfileCommand", text(command)),
        ("Values", Data::Value(call.file.values.clone())),
    ];
    fields.extend(call.release().map(|release| ("Release", template_data::whole_release(release))));
    Data::Struct("map[string]interface {}", fields)
}
