//! `repl`: the loop, and the commands that start with a colon.

mod display;
mod input;
mod terminal;

use std::cell::RefCell;
use std::io::IsTerminal;
use std::sync::Arc;

use super::flags::{Global, Tracing};
use super::session::{Request, Session};
use super::{Exit, output, signals};
use crate::diagnostic::{Diagnostic, Result};
use crate::hooks::{Call, Phase};
use crate::script::repl::{Interpreter, Program, help};
use crate::secrets::locked::PLACEHOLDER;
use crate::{execute, log, process};

const COMMANDS: &[(&str, &str, &str)] = &[
    (":help", "[NAME]", "This text, or what a function does"),
    (":env", "[NAME]", "Load another environment, or show this one's name"),
    (":reload", "", "Read the files again"),
    (":use", "[RELEASE]", "Give `ctx` and `kube` a release's context and namespace, or restore the default"),
    (":yaml", "CODE", "Print a result in full, where it would be a table"),
    (":json", "CODE", "Print a result as JSON"),
    (":quit", "", "Leave, as Ctrl-D does"),
];

#[derive(clap::Args)]
pub struct Repl {
    /// Allow writes through `kube`, and calls of `ctx.exec` and `ctx.http`
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    tracing: Tracing,
}

impl Repl {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let session = Session::start(global)?;
        let interpreter = RefCell::new(self.load(&session, global.environment())?);
        let environment = RefCell::new(global.environment().into());
        let shell = Shell { flags: &self, session: &session, environment, interpreter };
        signals::keep_quiet();
        shell.warn_if_locked();
        if std::io::stdin().is_terminal() { terminal::converse(&shell) } else { input::run_piped(&shell) }?;
        Ok(Exit::Success)
    }

    fn load(&self, session: &Session, environment: &str) -> Result<Interpreter> {
        // A placeholder must never be written to a cluster.
        let (mut program, request) =
            (None, Request { may_lack_key: !self.write, ..self.tracing.request("repl") });
        let run = session.plan_with(request, |mut loader| {
            loader.options.environment = environment.into();
            let inputs = loader.inputs.clone();
            let (own, loaded) = Program::load(&session.entry(), loader).map_err(|error| {
                match inputs.secrets.locked.cause() {
                    Some(cause) => {
                        cause.clone().note("the project does not load without these values").and(error)
                    }
                    None => error,
                }
            })?;
            program = Some(own);
            Ok(loaded)
        })?;
        let program = program.ok_or_else(|| Diagnostic::new("nothing was loaded"))?;
        let call = run.prompt_call(Phase::Prompt { writes: self.write }, None)?;
        Ok(Interpreter::new(program, run, call, execute::diff_now, |text| {
            _ = output::print(&format!("{text}\n"))
        }))
    }
}

struct Shell<'a> {
    flags: &'a Repl,
    session: &'a Session<'a>,
    environment: RefCell<String>,
    interpreter: RefCell<Interpreter>,
}

#[derive(PartialEq)]
enum Next {
    Continue,
    Quit,
}

impl Shell<'_> {
    fn call(&self) -> Arc<Call> {
        self.interpreter.borrow().call().clone()
    }

    fn is_complete(&self, text: &str) -> bool {
        match split_command(text) {
            Some((":yaml" | ":json", code)) => self.interpreter.borrow().is_complete(code),
            Some(_) => true,
            None => self.interpreter.borrow().is_complete(text),
        }
    }

    fn execute(&self, text: &str) -> Result<Next> {
        let shown = match split_command(text) {
            None if ["exit", "quit"].contains(&text.trim()) => return Ok(Next::Quit),
            None if text.trim() == "help" => overview(),
            None => self.evaluate(text, display::fitting)?,
            Some((":quit" | ":q" | ":exit", _)) => return Ok(Next::Quit),
            Some((":yaml", code)) => self.evaluate(code, display::yaml)?,
            Some((":json", code)) => self.evaluate(code, |value| format!("{:#}\n", value.to_json()))?,
            Some((":help", "")) => overview(),
            Some((":help", name)) => match COMMANDS.iter().find(|(known, ..)| *known == name) {
                Some((name, arguments, about)) => format!("{name} {arguments}\n  {about}\n"),
                None => self.interpreter.borrow().help(name)?,
            },
            Some((":env", "")) => format!("{}\n", self.environment.borrow()),
            Some((":env", name)) => return self.reload(name.into()),
            Some((":reload", "")) => return self.reload(self.environment.clone().into_inner()),
            Some((":reload", _)) => {
                return Err(Diagnostic::new("`:reload` takes nothing")
                    .help("for another environment, write :env NAME"));
            }
            Some((":use", name)) => return self.use_release(name),
            Some((unknown, _)) => {
                let error = Diagnostic::new(format!("there is no command `{unknown}`"));
                return Err(error
                    .suggest(unknown, COMMANDS.iter().map(|(name, ..)| name))
                    .note(":help lists them"));
            }
        };
        output::print(&shown).map(|()| Next::Continue)
    }

    fn evaluate(&self, code: &str, show: fn(&crate::value::Value) -> String) -> Result<String> {
        // A wrong guess only leaves the placeholders, which the functions that need values refuse.
        if self.locked().is_some()
            && lazy_regex::regex_is_match!(r"\b(values|env|rendered|diff|explain|deployed)\b", code)
        {
            let _ = self.load(self.environment.clone().into_inner());
        }
        let result = self.interpreter.borrow_mut().evaluate(code)?;
        if let Some(cause) =
            self.locked().filter(|_| result.as_ref().and_then(|value| value.as_str()) == Some(PLACEHOLDER))
        {
            return Err(cause);
        }
        // `sleep` and a builtin that was caught end early, with no error of their own.
        if process::interrupted().is_some() {
            return Err(Diagnostic::new("interrupted"));
        }
        Ok(result.as_ref().map(show).unwrap_or_default())
    }

    /// Why the environment's secrets are not decrypted, if they are not.
    fn locked(&self) -> Option<Diagnostic> {
        self.interpreter.borrow().run.services.inputs.secrets.locked.cause().cloned()
    }

    fn warn_if_locked(&self) {
        if let Some(cause) = self.locked() {
            let warning = Diagnostic::new(format!(
                "the environment's secrets cannot be decrypted, and stand as `{PLACEHOLDER}`"
            ));
            let place = cause.span().into_iter().fold(warning, Diagnostic::at);
            log::warn(
                &place
                    .note("rrun tries again when you ask for a value")
                    .note("releases that depend on such a value may be listed wrongly"),
            );
        }
    }

    fn reload(&self, environment: String) -> Result<Next> {
        self.load(environment)?;
        self.warn_if_locked();
        log::info(self.status());
        Ok(Next::Continue)
    }

    fn load(&self, environment: String) -> Result<()> {
        let kept = |error: Diagnostic| {
            error.note(format!("the environment `{}` stays as it was loaded", self.environment.borrow()))
        };
        let mut fresh = self.flags.load(self.session, &environment).map_err(kept)?;
        fresh.succeed(&self.interpreter.borrow());
        let (before, run) = (self.call(), fresh.run.clone());
        let same = before
            .release()
            .and_then(|used| run.project.releases.iter().rposition(|release| release.id == used.id));
        fresh.enter(run.prompt_call(before.phase, same)?);
        self.interpreter.replace(fresh);
        self.environment.replace(environment);
        Ok(())
    }

    fn use_release(&self, name: &str) -> Result<Next> {
        let (phase, run) = (self.call().phase, self.interpreter.borrow().run.clone());
        let index = (!name.is_empty()).then(|| run.plan.find_release(&run.project, name)).transpose()?;
        self.interpreter.borrow_mut().enter(run.prompt_call(phase, index)?);
        log::info(self.status());
        Ok(Next::Continue)
    }

    /// What is loaded, and which cluster `kube` reaches.
    fn status(&self) -> String {
        let call = self.call();
        let context = call.context_name();
        let context = if context.is_empty() { "no context".into() } else { format!("the context {context}") };
        let releases = match self.interpreter.borrow().run.project.releases.len() {
            1 => "1 release".into(),
            count => format!("{count} releases"),
        };
        let mode = if self.flags.write { "may write to" } else { "reads" };
        format!("{releases} in the environment {}; `kube` {mode} {context}", self.environment.borrow())
    }

    fn prompt(&self) -> String {
        let release =
            self.call().release().map(|release| format!(" {}", release.id.name)).unwrap_or_default();
        format!("{}{release}{}> ", self.environment.borrow(), if self.flags.write { " (write)" } else { "" })
    }
}

/// A command's name, and the rest of its line.
fn split_command(text: &str) -> Option<(&str, &str)> {
    let text = Some(text.trim()).filter(|text| text.starts_with(':'))?;
    Some(text.split_once(char::is_whitespace).map_or((text, ""), |(name, rest)| (name, rest.trim())))
}

fn overview() -> String {
    let commands = COMMANDS
        .iter()
        .map(|(name, arguments, about)| format!("  {:16}{about}\n", format!("{name} {arguments}")));
    format!(
        "Type Rhai, such as releases() or values(\"NAME\").image. Tab completes, and `last` is the latest result.\n\n\
         Commands\n{}\nFunctions\n{}",
        commands.collect::<String>(),
        help::overview()
    )
}
