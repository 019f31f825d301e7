//! The results of tasks, as hooks, late values and other tasks read them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Result};
use crate::model::{ScriptScope, Task};
use crate::plan::Purpose;
use crate::services::Invocation;
use crate::sync::lock;
use crate::value::Value;
use crate::{log, redact};

/// What a task left for those that need it.
#[derive(Clone)]
pub enum Output {
    Result(Value),
    /// The sandbox held back a command that the task relies on.
    HeldBack,
}

/// A project's tasks, and what those that have run left.
pub struct TaskResults {
    tasks: Vec<Arc<Task>>,
    by_function: Mutex<BTreeMap<usize, Output>>,
}

impl TaskResults {
    pub fn new(tasks: Vec<Arc<Task>>) -> Self {
        Self { tasks, by_function: Mutex::default() }
    }

    pub fn set(&self, task: &Task, output: Option<Output>) {
        match output {
            Some(output) => lock(&self.by_function).insert(task.function, output),
            None => lock(&self.by_function).remove(&task.function),
        };
    }
}

/// What a preview of one release had to do without: the results of these tasks, and the cluster.
#[derive(Default)]
pub struct Placeholders(Mutex<BTreeSet<String>>, AtomicBool);

impl Placeholders {
    fn provide(&self, task: &Task) -> Value {
        let marked = if task.placeholder.is_some() { " (its placeholder is used)" } else { "" };
        lock(&self.0).insert(format!("`{}`{marked}", task.name));
        task.placeholder.clone().unwrap_or_else(|| redact::NEVER_SECRET.into())
    }

    pub fn note_cluster(&self) {
        self.1.store(true, Ordering::Relaxed);
    }

    pub fn caveat(&self) -> Option<String> {
        let tasks = lock(&self.0).iter().join(" and ");
        let tasks = (!tasks.is_empty()).then(|| format!("take the result of the task {tasks}"));
        let all = tasks
            .into_iter()
            .chain(self.1.load(Ordering::Relaxed).then(|| "read the cluster".into()))
            .join(", and ");
        (!all.is_empty()).then(|| format!("known after apply: its values {all}"))
    }
}

/// The results that one call may read.
pub struct Outputs {
    pub results: Arc<TaskResults>,
    /// The tasks that its release or task needs. `None` for a call that sees every task that has run.
    pub needed: Option<Vec<Arc<Task>>>,
    /// Of two tasks of one name, that of this scope is meant.
    pub scope: ScriptScope,
    /// Set in a preview, where no task runs.
    pub placeholders: Option<Arc<Placeholders>>,
}

impl Outputs {
    pub fn visible(&self) -> BTreeMap<&str, &Task> {
        let has_run = |task: &&Arc<Task>| lock(&self.results.by_function).contains_key(&task.function);
        let tasks = self.needed.as_ref().unwrap_or(&self.results.tasks).iter();
        tasks
            .filter(|task| self.needed.is_some() || has_run(task))
            .sorted_by_key(|task| task.file.scope == self.scope)
            .map(|task| (&*task.name, &**task))
            .collect()
    }

    pub fn get(&self, name: &str, command: Invocation) -> Result<Value> {
        let task = self.visible().remove(name).ok_or_else(|| self.not_visible(name))?;
        if let Some(placeholders) = &self.placeholders {
            return Ok(placeholders.provide(task));
        }
        let output = lock(&self.results.by_function).get(&task.function).cloned();
        let no_output = |why: &str| {
            Diagnostic::new(format!("the task `{name}` has no output: {why}"))
                .related(&task.span, "declared here")
        };
        let why = match output {
            Some(Output::Result(Value::Null)) => {
                return Err(no_output("its function gave nothing")
                    .help("end the function with the value that it should give"));
            }
            Some(Output::Result(value)) => return Ok(value),
            Some(Output::HeldBack) => "the sandbox held its command back (see --sandbox-exec)".into(),
            None if command.purpose == Purpose::Deploy => {
                return Err(Diagnostic::new(format!("the task `{name}` has not run, so it has no output"))
                    .note("a task runs when it is selected, after every prepare and preapply hook"));
            }
            None => format!("tasks do not run for `{}`", command.name),
        };
        let placeholder = task.placeholder.clone().ok_or_else(|| {
            no_output(&why)
                .help(format!("give it a placeholder: task(#{{ name: \"{name}\", placeholder: ... }}, ...)"))
        })?;
        log::warn(&Diagnostic::new(format!(
            "the placeholder of the task `{name}` is used as its output: {why}"
        )));
        Ok(placeholder)
    }

    fn not_visible(&self, name: &str) -> Diagnostic {
        let error = Diagnostic::new(format!("there is no output `{name}` here"));
        let names = self.results.tasks.iter().map(|task| task.name.as_str());
        match names.clone().any(|task| task == name) {
            true if self.needed.is_some() => {
                error.help(format!("results travel along needs: add \"{name}\" to `needs`"))
            }
            true => error.note("that task has not run"),
            false => error.note("no task has that name").suggest(name, names),
        }
    }
}
