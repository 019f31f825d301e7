//! Users' code at run time: Helmfile's hooks, and a script's hooks, tasks, patches and policies.

mod call;
mod command;
mod events;
pub mod guess;
mod objects;
mod outputs;
mod phase;
mod unfinished;

use std::sync::Arc;

pub use call::{Call, ReleaseSource};
pub use command::CommandHook;
pub use events::{Hooks, ScriptHook};
pub use objects::ObjectHook;
pub use outputs::{Output, Outputs, Placeholders, TaskResults};
pub use phase::{Access, Phase};
use serde_json::Value as Json;
pub use unfinished::Unfinished;

use crate::cluster::ContextRule;
use crate::diagnostic::{Result, Span};
use crate::diff::Ignored;
use crate::model::{Release, Selector, StateFile};
use crate::value::Value;

/// A script's function.
pub trait Function: Send + Sync {
    /// `None` if it ended early, at a command that the sandbox held back.
    fn call(&self, call: &Arc<Call>) -> Result<Option<Value>>;
    /// Where the script declares it.
    fn place(&self) -> &Span;
    /// Calls it as a patch. `None` drops the object.
    fn patch(&self, object: &Json, release: &Release) -> Result<Option<Json>>;
    /// Calls it as a policy. The error is its refusal.
    fn check(&self, object: &Json, release: &Release) -> Result<()>;
}

/// The code that a script leaves for the run. Hooks, tasks and late values name functions by number.
#[derive(Default)]
pub struct Scripted {
    pub functions: Vec<Box<dyn Function>>,
    pub hooks: Vec<ScriptHook>,
    pub patches: Vec<ObjectHook>,
    pub policies: Vec<ObjectHook>,
    /// The releases whose records say that they must not be pruned.
    pub protected: Vec<Selector>,
    pub context_rules: Vec<ContextRule>,
    pub ignored: Vec<(Selector, Ignored)>,
    pub on_start: Vec<usize>,
    pub on_finish: Vec<usize>,
    /// The file that `on_start` and `on_finish` run for.
    pub file: Option<Arc<StateFile>>,
}
