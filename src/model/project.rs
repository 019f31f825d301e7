//! Everything that one run's files and script declare.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use super::{External, Need, Release, Selector, StateFile};
use crate::diagnostic::{Diagnostic, Span};
use crate::value::Value;
use crate::{paths, redact};

#[derive(Default)]
pub struct Project {
    /// Nested files come before their parents.
    pub files: Vec<Arc<StateFile>>,
    /// Orders among files. They say nothing about each other.
    pub orders: Vec<Order>,
    pub releases: Vec<Arc<Release>>,
    pub tasks: Vec<Arc<Task>>,
    pub externals: Vec<External>,
    pub namespaces: Vec<Namespace>,
    pub left_out: Vec<LeftOut>,
    /// What was written and cannot be followed. Each stops a run, unless that only describes the project.
    pub conflicts: Vec<Diagnostic>,
    pub without_context: Vec<WithoutContext>,
    /// The inputs that could have declared releases and are empty, each as the subject of "... declares nothing".
    pub empty_inputs: Vec<String>,
    /// The scripts whose code belongs to it, each by the number of its loading. Nested ones come before their parents.
    pub scripts: Vec<usize>,
    /// The selector of each of the scripts' patches.
    pub patch_selectors: Vec<Selector>,
    /// The names of the environments that the files declare, and `default`.
    pub environments: Vec<String>,
    /// Whether they declare environments, and `default` is not among them.
    pub lacks_default: bool,
}

impl Project {
    /// For each file, how many of the files just before it are nested in it. All of its scope are nested in a script.
    pub fn nested_counts(&self) -> Vec<usize> {
        fn count(order: &Order, counts: &mut HashMap<*const StateFile, usize>) -> usize {
            let (Order::Sequence(parts) | Order::Parallel(parts)) = order else { return 1 };
            let total = parts.iter().map(|part| count(part, counts)).sum();
            if let (Order::Sequence(_), Some(Order::File(parent))) = (order, parts.last()) {
                counts.insert(Arc::as_ptr(parent), total - 1);
            }
            total
        }
        let mut counts = HashMap::new();
        self.orders.iter().for_each(|order| _ = count(order, &mut counts));
        // A script's files come last in its scope, and are in no sequence.
        let in_scope = |rank: usize| {
            let scope = &self.files[rank].scope;
            self.files[..rank].iter().rev().take_while(|other| scope.contains(&other.scope)).count()
        };
        let files = self.files.iter().enumerate();
        files
            .map(|(rank, file)| {
                counts.get(&Arc::as_ptr(file)).map_or_else(|| in_scope(rank), |count| rank.min(*count))
            })
            .collect()
    }

    /// Adds what a nested script declares, and returns the order of its files.
    pub fn absorb(&mut self, mut nested: Self) -> Order {
        self.add_tasks(nested.tasks, self.releases.len());
        self.files.append(&mut nested.files);
        self.scripts.append(&mut nested.scripts);
        self.releases.append(&mut nested.releases);
        self.externals.append(&mut nested.externals);
        self.namespaces.append(&mut nested.namespaces);
        self.left_out.append(&mut nested.left_out);
        self.conflicts.append(&mut nested.conflicts);
        self.without_context.append(&mut nested.without_context);
        nested.empty_inputs.into_iter().for_each(|input| self.note_empty(input));
        Order::Parallel(nested.orders)
    }

    /// `releases_before` were declared before any that the tasks know of.
    pub fn add_tasks(&mut self, tasks: Vec<Arc<Task>>, releases_before: usize) {
        for task in tasks {
            let mut task = Arc::unwrap_or_clone(task);
            task.releases_before += releases_before;
            for other in self.tasks.iter_mut().filter(|other| other.name == task.name) {
                (Arc::make_mut(other).has_namesake, task.has_namesake) = (true, true);
            }
            self.tasks.push(task.into());
        }
    }

    /// Only those that are written out. One that a template has made may come from a secret.
    pub fn declare_names_public(&self) {
        let nodes = self.releases.iter().flat_map(|release| {
            ["name", "namespace", "chart", "kubeContext"].map(|key| release.spec.get(key))
        });
        for node in nodes.flatten() {
            let (name, written) = (node.as_text().unwrap_or_default(), node.span.written());
            if written.source.text[written.range().start..]
                .lines()
                .next()
                .is_some_and(|line| line.contains(name))
            {
                redact::declare_public(name.rsplit('/').next().unwrap_or_default());
            }
        }
        self.environments.iter().for_each(|name| redact::declare_public(name));
    }

    pub fn note_empty(&mut self, input: String) {
        if !self.empty_inputs.contains(&input) {
            self.empty_inputs.push(input);
        }
    }
}

/// A file that names no context, below one that does.
#[derive(Clone)]
pub struct WithoutContext {
    pub file: Arc<StateFile>,
    pub parent_context: String,
    /// The entry of `helmfiles` that loads it.
    pub entry: Span,
}

pub enum Order {
    /// The releases of one file.
    File(Arc<StateFile>),
    Sequence(Vec<Order>),
    Parallel(Vec<Order>),
}

/// A unit of work that runs a script's function.
#[derive(Clone)]
pub struct Task {
    pub name: String,
    /// Another script has a task of the same name.
    pub has_namesake: bool,
    /// Empty for the kubeconfig's current context.
    pub context: String,
    pub labels: BTreeMap<String, String>,
    pub needs: Vec<Need>,
    /// Replaces the result where the task does not run.
    pub placeholder: Option<Value>,
    /// How many releases were declared before it.
    pub releases_before: usize,
    /// The function's number in the project.
    pub function: usize,
    pub span: Span,
    pub file: Arc<StateFile>,
}

impl Task {
    /// What output calls it.
    pub fn id(&self) -> String {
        match self.has_namesake {
            true => format!("{} ({})", self.name, paths::show(&self.file.path)),
            false => self.name.clone(),
        }
    }
}

pub struct Namespace {
    pub name: String,
    /// `None` for wherever releases land in it.
    pub context: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub span: Span,
    /// The script that declares it.
    pub file: Arc<StateFile>,
}

impl Namespace {
    pub fn object(&self) -> serde_json::Value {
        let mut metadata = json!({"name": self.name});
        for (key, entries) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            if !entries.is_empty() {
                metadata[key] = json!(entries);
            }
        }
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    }

    /// Whether `release` lands in a namespace of this name, and is one that the declaring script has a say in.
    pub fn is_used_by(&self, release: &Release) -> bool {
        release.id.namespace == self.name && self.file.scope.contains(&release.file.scope)
    }
}

/// An input that was not read, and so may declare releases that the project lacks.
pub struct LeftOut {
    /// For a stale source, its address.
    pub path: PathBuf,
    pub reason: Omission,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Omission {
    /// Its entry's selectors contradict the command line's.
    Selector,
    /// It lacks the environment, or a policy skips it.
    Environment,
    /// It does not exist, and `missingFileHandler` allows that.
    Missing,
    /// It could not be fetched, and an earlier run's copy was read in its place.
    Stale,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = paths::show(&self.path);
        match self.reason {
            Omission::Stale => {
                write!(f, "{path} could not be fetched, and its cached copy may be out of date")
            }
            _ => write!(f, "{path} is left out of this run"),
        }
    }
}
