//! One call of a hook, a task or late values, and what it can reach.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Outputs, Phase, ScriptFiles, guess};
use crate::cluster::{Cluster, Route};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::model::{Release, StateFile};
use crate::object::Document;
use crate::plan::Item;
use crate::process::{self, Command};
use crate::progress::Reporter;
use crate::services::{Freshness, Services};
use crate::value::Value;

/// What a hook can ask about its own release.
pub trait ReleaseSource: Send + Sync {
    /// With its late values.
    fn values(&self) -> Result<Value>;
    fn documents(&self, call: &Call) -> Result<Vec<Document>>;
}

pub struct Call {
    pub services: Arc<Services>,
    pub files: Option<Arc<dyn ScriptFiles>>,
    pub phase: Phase,
    /// The release or task, unless the call is for a whole file or run.
    pub item: Option<Item>,
    pub source: Option<Box<dyn ReleaseSource>>,
    pub file: Arc<StateFile>,
    pub reporter: Reporter,
    pub outputs: Outputs,
    /// What went wrong, for `postsync`, `cleanup` and `on_finish`.
    pub error: Option<String>,
    pub changed: bool,
    pub effects: Effects,
}

/// What a call has done so far.
#[derive(Default)]
pub struct Effects {
    held_back: AtomicBool,
    ran_command: AtomicBool,
}

impl Call {
    pub fn after(self, error: Option<&Diagnostic>) -> Self {
        Self { error: error.map(Diagnostic::hidden_message), ..self }
    }

    pub fn release(&self) -> Option<&Arc<Release>> {
        self.item.as_ref()?.release()
    }

    pub fn script_files(&self) -> Result<&dyn ScriptFiles> {
        self.files.as_deref().ok_or_else(|| Diagnostic::new("a script cannot be run here"))
    }

    pub fn route(&self) -> Route<'_> {
        self.item.as_ref().map_or_else(|| Route::from(&*self.file), Item::route)
    }

    /// Empty only if no context is named and none is current.
    pub fn context_name(&self) -> String {
        self.services.clusters.context_name(&self.route())
    }

    pub fn cluster(&self) -> Result<Arc<Cluster>> {
        if self.services.command.is_offline && self.phase == Phase::LateValues {
            return Err(Diagnostic::new("this command uses no cluster").with_kind(ErrorKind::NeedsCluster));
        }
        self.services.clusters.get(self.route())
    }

    /// The release's rendered objects.
    pub fn documents(&self) -> Result<Vec<Document>> {
        match &self.source {
            Some(_) if self.phase == Phase::LateValues => {
                Err(Diagnostic::new("a release's values cannot depend on what it renders"))
            }
            Some(source) => source.documents(self),
            None => Err(Diagnostic::new("there is no release here").help("call it in a release's hook")),
        }
    }

    /// Whether the sandbox keeps this call from acting on the world. If so, `action` is listed instead.
    pub fn holds_back(&self, action: &str) -> bool {
        let held = self.services.command.holds_back && self.phase.deploys();
        if held {
            self.effects.held_back.store(true, Ordering::Relaxed);
            self.reporter.say(&format!("not run in the sandbox (see --sandbox-exec): {action}"));
        }
        held
    }

    pub fn held_something_back(&self) -> bool {
        self.effects.held_back.load(Ordering::Relaxed)
    }

    /// What can still be trusted of `before`, after all that this call may have done.
    pub fn freshness_after(&self, before: Freshness) -> Freshness {
        // Between two inputs of the REPL, anything may have changed.
        if self.effects.ran_command.load(Ordering::Relaxed) || matches!(self.phase, Phase::Prompt { .. }) {
            Freshness::now()
        } else {
            before.after_write()
        }
    }

    /// Runs a command with this call's context as its current one. `None` if the sandbox holds it back.
    pub fn exec(&self, command: &Command) -> Result<Option<process::Output>> {
        if self.holds_back(&command.show()) {
            return Ok(None);
        }
        let output = self.services.clusters.run(&self.route(), command, guess::kubeconfig_use(command));
        self.effects.ran_command.store(true, Ordering::Relaxed);
        output.map(Some)
    }
}
