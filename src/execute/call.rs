//! One call of a hook, a task or late values, and what it can reach.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Phase, Run};
use crate::cluster::{Cluster, ContextEnv};
use crate::diagnostic::{Diagnostic, Result};
use crate::log;
use crate::model::{Release, StateFile};
use crate::object::Document;
use crate::plan::Item;
use crate::process::{self, Command};
use crate::sync::lock;
use crate::value::Value;

/// What a task left for those that need it.
#[derive(Clone)]
pub enum Output {
    Result(Value),
    /// The sandbox held back a command that the task relies on.
    HeldBack,
}

pub struct Call {
    pub run: Arc<Run>,
    pub phase: Phase,
    /// The release or task, unless the call is for a whole file or run.
    pub item: Option<usize>,
    pub file: Arc<StateFile>,
    /// What went wrong, for `postsync`, `cleanup` and `on_finish`.
    pub error: Option<String>,
    pub changed: bool,
    held_back: AtomicBool,
}

impl Call {
    pub(super) fn for_item(run: &Arc<Run>, phase: Phase, index: usize) -> Self {
        let changed = run.deploys() && !lock(&run.findings.unchanged).contains(&index);
        Self { item: Some(index), changed, ..Self::for_file(run, phase, run.plan.items[index].file()) }
    }

    pub(super) fn for_file(run: &Arc<Run>, phase: Phase, file: &Arc<StateFile>) -> Self {
        let (run, file, changed) = (run.clone(), file.clone(), run.deploys());
        Self { run, phase, item: None, file, error: None, changed, held_back: false.into() }
    }

    /// For the REPL: on behalf of one item, or else of the script or the top file.
    pub fn for_prompt(run: &Arc<Run>, phase: Phase, item: Option<usize>) -> Result<Arc<Self>> {
        if let Some(index) = item {
            return Ok(Arc::new(Self::for_item(run, phase, index)));
        }
        let top = run.script.file.as_ref().or(run.project.files.last());
        let mut file =
            StateFile::clone(top.ok_or_else(|| Diagnostic::new("no file is loaded in this environment"))?);
        // Where every release names the same context, the kubeconfig's current one would be a surprise.
        if let [first, others @ ..] = run.project.releases.as_slice()
            && others.iter().all(|other| other.id.context == first.id.context)
        {
            file.environment.kube_context.clone_from(&first.id.context);
        }
        Ok(Arc::new(Self::for_file(run, phase, &Arc::new(file))))
    }

    pub(super) fn after(self, error: Option<&Diagnostic>) -> Self {
        Self { error: error.map(|error| error.message().into()), ..self }
    }

    pub fn release(&self) -> Option<&Arc<Release>> {
        self.run.plan.items[self.item?].release()
    }

    pub fn context(&self) -> &str {
        self.item.map_or(self.file.kube_context(), |index| self.run.plan.items[index].context())
    }

    /// Empty only if no context is named and none is current.
    pub fn context_name(&self) -> String {
        let current = || {
            self.run.services.clusters.get("").map(|cluster| cluster.context().to_owned()).unwrap_or_default()
        };
        if self.context().is_empty() { current() } else { self.context().into() }
    }

    pub fn cluster(&self) -> Result<Arc<Cluster>> {
        let Some(release) = self.release() else { return self.run.services.clusters.get(self.context()) };
        self.run.cluster_of(release)?.ok_or_else(|| {
            Diagnostic::new("rrun cannot follow helm to the cluster or namespace that its `args` name")
                .help("use `kubeContext`, `namespace` or --kubeconfig instead")
        })
    }

    /// The release's rendered objects.
    pub fn documents(&self) -> Result<Vec<Document>> {
        match self.item.zip(self.release()) {
            Some(_) if self.phase == Phase::LateValues => {
                Err(Diagnostic::new("a release's values cannot depend on what it renders"))
            }
            Some((index, release)) => self.run.documents(index, release),
            None => Err(Diagnostic::new("there is no release here").help("call it in a release's hook")),
        }
    }

    /// Prints under the name of the release or task.
    pub fn say(&self, text: &str) {
        self.run.say(self.item.map_or(self.phase.name(), |index| &self.run.names[index]), text);
    }

    /// Whether the sandbox keeps this call from acting on the world. If so, `action` is listed instead.
    pub fn holds_back(&self, action: &str) -> bool {
        let held = self.run.settings.hold_back_commands && self.phase.deploys();
        if held {
            self.held_back.store(true, Ordering::Relaxed);
            self.say(&format!("not run in the sandbox (see --sandbox-exec): {action}"));
        }
        held
    }

    pub fn held_something_back(&self) -> bool {
        self.held_back.load(Ordering::Relaxed)
    }

    /// Runs a command with this call's context as its current one. `None` if the sandbox holds it back.
    pub fn exec(&self, command: &Command) -> Result<Option<process::Output>> {
        self.exec_in(self.context(), command)
    }

    /// With an empty `context`, the command gets the user's kubeconfig as it is.
    pub(super) fn exec_in(&self, context: &str, command: &Command) -> Result<Option<process::Output>> {
        if self.holds_back(&command.show()) {
            return Ok(None);
        }
        let clusters = &self.run.services.clusters;
        clusters.notice_edits();
        let context = clusters.context_env(context)?;
        let output = command
            .clone()
            .envs_below(context.as_ref().map(ContextEnv::changes).unwrap_or_default())
            .output();
        clusters.notice_edits();
        self.run.world.note_command();
        output.map(Some)
    }

    /// The tasks whose results this call may read, by name.
    pub fn visible_tasks(&self) -> BTreeMap<&str, usize> {
        let plan = &self.run.plan;
        let tasks = match self.item {
            Some(index) => plan.tasks_needed_by(index),
            None => lock(&self.run.outputs).keys().copied().collect(),
        };
        tasks.into_iter().map(|index| (plan.items[index].name(), index)).collect()
    }

    pub fn output(&self, name: &str) -> Result<Value> {
        let visible = self.visible_tasks();
        let Some((&index, Item::Task(task))) =
            visible.get(name).map(|index| (index, &self.run.plan.items[*index]))
        else {
            let error = Diagnostic::new(format!("there is no output `{name}` here"));
            let tasks = self.run.project.tasks.iter().map(|task| task.name.as_str());
            return Err(match tasks.clone().any(|task| task == name) {
                true if self.item.is_some() => {
                    error.help(format!("results travel along needs: add \"{name}\" to `needs`"))
                }
                true => error.note("that task has not run"),
                false => error.note("no task has that name").suggest(name, tasks),
            });
        };
        if let Some(stand_in) = self.run.findings.stand_ins.provide(self.item, task) {
            return Ok(stand_in);
        }
        let output = lock(&self.run.outputs).get(&index).cloned();
        let why = match output {
            Some(Output::Result(Value::Null)) => {
                return Err(Diagnostic::new(format!(
                    "the task `{name}` has no output: its function gave nothing"
                ))
                .related(&task.span, "declared here")
                .help("end the function with the value that it should give"));
            }
            Some(Output::Result(value)) => return Ok(value),
            Some(Output::HeldBack) => "the sandbox held its command back (see --sandbox-exec)".into(),
            None if self.run.settings.purpose == crate::plan::Purpose::Deploy => {
                let error = Diagnostic::new(format!("the task `{name}` has not run, so it has no output"));
                return Err(
                    error.note("a task runs when it is selected, after every prepare and preapply hook")
                );
            }
            None => format!("tasks do not run for `{}`", self.run.settings.command),
        };
        let Some(placeholder) = &task.placeholder else {
            return Err(Diagnostic::new(format!("the task `{name}` has no output: {why}"))
                .related(&task.span, "declared here")
                .help(format!("give it a stand-in: task(#{{ name: \"{name}\", placeholder: ... }}, ...)")));
        };
        log::warn(&Diagnostic::new(format!(
            "the placeholder of the task `{name}` stands in for its output: {why}"
        )));
        Ok(placeholder.clone())
    }
}
