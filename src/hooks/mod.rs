//! Users' code at run time: Helmfile's hooks, and a script's hooks, tasks, patches and policies.

mod call;
mod command;
mod events;
pub mod guess;
mod logs;
mod objects;
mod outputs;
mod phase;
mod unfinished;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use call::{Call, ReleaseSource};
pub use command::CommandHook;
pub use events::{Hooks, ScriptHook};
pub use outputs::{Output, Outputs, Placeholders, TaskResults};
pub use phase::{Access, Phase};
use serde_json::Value as Json;
pub use unfinished::Unfinished;

use crate::cluster::ContextRule;
use crate::diagnostic::{Result, Source, Span};
use crate::diff::Ignored;
use crate::helmfile::ValuesRequest;
use crate::model::{BySelector, Release, StateFile};
use crate::value::Value;
use crate::yaml::Node;

/// A script's function.
pub trait Function: Send + Sync {
    /// `None` if it ended early, at a command that the sandbox held back.
    fn call(&self, call: &Arc<Call>) -> Result<Option<Value>>;
    /// Where the script declares it.
    fn place(&self) -> &Span;
    /// Where its relative paths start.
    fn dir(&self) -> &std::path::Path;
    /// Its code, and the data that it has captured.
    fn definition(&self) -> (String, Vec<Value>);
    /// Calls it as a patch. `None` drops the object.
    fn patch(&self, object: &Json, release: &Release) -> Result<Option<Json>>;
    /// Calls it as a policy. The error is its refusal.
    fn check(&self, object: &Json, release: &Release) -> Result<()>;
}

/// Runs the scripts that YAML names as hooks and as a release's values.
pub trait ScriptFiles: Send + Sync {
    /// False if it ended early, at a command that the sandbox held back.
    fn run_hook(&self, source: &Arc<Source>, call: &Arc<Call>) -> Result<bool>;
    fn values(&self, source: &Arc<Source>, request: ValuesRequest, call: &Arc<Call>) -> Result<Node>;
}

/// The code that scripts leave for the run. Hooks, tasks and late values name functions by number.
#[derive(Default)]
pub struct Scripted {
    pub functions: BTreeMap<usize, Box<dyn Function>>,
    pub hooks: BySelector<ScriptHook>,
    pub patches: BySelector<usize>,
    pub policies: BySelector<usize>,
    /// The releases whose records say that they must not be pruned.
    pub protected: BySelector<()>,
    pub context_rules: Vec<ContextRule>,
    pub ignored: BySelector<Ignored>,
    pub run_hooks: Vec<RunHook>,
    pub files: Option<Arc<dyn ScriptFiles>>,
}

/// An `on_start` or an `on_finish` function.
pub struct RunHook {
    pub phase: Phase,
    pub function: usize,
    /// The script that declares it.
    pub file: Arc<StateFile>,
}

impl Scripted {
    /// Adds the code of a script that has loaded after those whose code is here. A parent comes after the scripts
    /// nested in it, so its patches have the last word.
    pub fn append(&mut self, mut other: Self) {
        self.functions.append(&mut other.functions);
        self.hooks.append(other.hooks);
        self.patches.append(other.patches);
        self.policies.append(other.policies);
        self.protected.append(other.protected);
        self.context_rules.append(&mut other.context_rules);
        self.ignored.append(other.ignored);
        self.run_hooks.append(&mut other.run_hooks);
    }
}
