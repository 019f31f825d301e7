//! Everything that one run's files and script declare.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Need, Release, StateFile};
use crate::diagnostic::Span;
use crate::value::Value;

#[derive(Default)]
pub struct Project {
    /// Nested files come before their parents.
    pub files: Vec<Arc<StateFile>>,
    /// Orders among files. They say nothing about each other.
    pub orders: Vec<Order>,
    pub releases: Vec<Arc<Release>>,
    pub tasks: Vec<Arc<Task>>,
    pub namespaces: Vec<Namespace>,
    pub left_out: Vec<LeftOut>,
    /// The names of the environments that the files declare.
    pub environments: Vec<String>,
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
    /// Empty for the kubeconfig's current context.
    pub context: String,
    pub labels: BTreeMap<String, String>,
    pub needs: Vec<Need>,
    /// Replaces the result where the task does not run.
    pub placeholder: Option<Value>,
    /// How many releases were declared before it.
    pub releases_before: usize,
    /// The function's number in the script.
    pub function: usize,
    pub span: Span,
    pub file: Arc<StateFile>,
}

pub struct Namespace {
    pub name: String,
    /// `None` for wherever releases land in it.
    pub context: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub span: Span,
}

/// A nested file that was not loaded.
pub struct LeftOut {
    pub path: PathBuf,
    /// Its entry's selectors contradict the command line's. Otherwise it lacks the environment, or is missing.
    pub by_selector: bool,
}
