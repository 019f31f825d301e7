//! The gate: what a script's code may do, by the phase in which it runs.

use crate::diagnostic::{Diagnostic, Result};
use crate::model::Event;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    TopLevel,
    /// The top level of a module that a values file or a hook's script imports.
    Import,
    EnvironmentValues,
    EnvironmentPolicy,
    Transform,
    Patch,
    Policy,
    LateValues,
    Hook(Event),
    Task,
    Start,
    Finish,
    /// Typed in the REPL.
    Prompt {
        writes: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Reads on this machine, and pure functions.
    Local,
    Declare,
    /// Cluster reads, and commands.
    Read,
    /// Cluster writes, and HTTP.
    Write,
}

impl Phase {
    /// The value of `ctx.event`.
    pub fn name(self) -> &'static str {
        match self {
            Self::TopLevel => "top level",
            Self::Import => "import",
            Self::EnvironmentValues => "values",
            Self::EnvironmentPolicy => "environment_policy",
            Self::Transform => "transform",
            Self::Patch => "patch",
            Self::Policy => "policy",
            Self::LateValues => "values",
            Self::Hook(event) => event.name(),
            Self::Task => "task",
            Self::Start => "start",
            Self::Finish => "finish",
            Self::Prompt { .. } => "repl",
        }
    }

    /// Whether only commands that change a cluster reach this phase.
    pub fn deploys(self) -> bool {
        matches!(self, Self::Task | Self::Start | Self::Finish | Self::Prompt { writes: true })
            || matches!(self, Self::Hook(event) if event.deploys())
    }

    /// Lets `function` through, or names the phases in which it belongs.
    pub fn admit(self, access: Access, function: &str) -> Result<()> {
        // Nobody has reviewed what is typed, and a command can do anything.
        if self == (Self::Prompt { writes: false }) && (access == Access::Write || function == "ctx.exec") {
            return Err(Diagnostic::new(format!("`{function}` is not allowed: this REPL is read-only"))
                .help("start it with --write"));
        }
        let (allowed, belongs) = match access {
            Access::Local => return Ok(()),
            Access::Declare => (self == Self::TopLevel, "declarations belong at the top level of a script"),
            Access::Read => (
                !matches!(
                    self,
                    Self::TopLevel
                        | Self::Import
                        | Self::EnvironmentValues
                        | Self::EnvironmentPolicy
                        | Self::Transform
                        | Self::Patch
                        | Self::Policy
                ),
                "it belongs in a hook (prepare, presync and the rest), a task or a release's values, which get a `ctx`",
            ),
            Access::Write => (
                self.deploys(),
                "it belongs in a preapply, presync, postsync, preuninstall or postuninstall hook, a task, on_start or on_finish",
            ),
        };
        if allowed {
            return Ok(());
        }
        let (place, reason) = match self {
            Self::TopLevel => ("at the top level".into(), "top-level code only declares"),
            Self::Import => ("here".into(), "a values file or a hook imports this module"),
            Self::EnvironmentValues => {
                ("in an environment's values".into(), "these are read while the project loads")
            }
            Self::EnvironmentPolicy | Self::Transform => {
                (format!("in `{}`", self.name()), "this runs while the project loads")
            }
            Self::Patch | Self::Policy => {
                (format!("in a {}", self.name()), "this runs whenever a release is rendered")
            }
            Self::LateValues if access != Access::Declare => {
                ("in a release's values".into(), "these run for read-only commands such as `template` too")
            }
            Self::Hook(event) if !event.deploys() && access != Access::Declare => (
                format!("in a {} hook", event.name()),
                "this hook runs for read-only commands such as `lint` too",
            ),
            Self::Prompt { .. } => {
                ("in the REPL".into(), "the project is loaded; edit its files and :reload")
            }
            _ => (format!("in the {} phase", self.name()), "the releases are fixed by then"),
        };
        Err(Diagnostic::new(format!("`{function}` is not allowed {place}")).note(reason).help(belongs))
    }
}
