//! Carries a plan out: hooks, tasks and each release's lifecycle.

mod call;
mod change;
mod command_hook;
mod crds;
mod deploy;
mod events;
mod hook_guess;
mod hooks;
mod inspect;
mod lifecycle;
mod manifests;
mod namespaces;
mod object_hooks;
pub mod objects;
mod overwrites;
mod phase;
mod preflight;
mod prepare;
mod rehearsal;
mod report;
mod safety;
mod upgrade;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, Once};

pub use call::{Call, Output};
pub use change::{Action, Orphan, Survey, Verdict, stack_label};
pub use crds::{CrdMode, crds_among};
pub use deploy::Course;
pub use events::{Observer, Outcome, Progress};
pub use hooks::{Function, ScriptHook, Scripted};
pub use object_hooks::ObjectHook;
pub use phase::{Access, Phase};
pub use prepare::Prepared;
pub use rehearsal::Scene;
pub use report::{Report, Row};

use crate::chart::Charts;
use crate::cluster::Clusters;
use crate::diagnostic::Result;
use crate::diff;
use crate::fetch::Memo;
use crate::graph::Policy;
use crate::helm::Helms;
use crate::helmfile::Inputs;
use crate::model::Project;
use crate::object::Document;
use crate::plan::{Plan, Purpose};

/// The run's ways to the world.
pub struct Services {
    pub inputs: Arc<Inputs>,
    pub helms: Arc<Helms>,
    pub charts: Charts,
    pub clusters: Clusters,
}

pub struct Settings {
    /// As typed: `apply`, `template`...
    pub command: &'static str,
    pub purpose: Purpose,
    /// 0 leaves the choice to rrun.
    pub concurrency: usize,
    pub keep_going: bool,
    /// List deploying hooks' commands instead of running them.
    pub hold_back_commands: bool,
    pub show_notes: bool,
    /// Print each release's changes as `apply` comes to it.
    pub show_diffs: bool,
    pub diff: diff::Options,
    pub crds: CrdMode,
    /// What marks this stack's releases, if `--stack` is given.
    pub stack: Option<String>,
    pub has_selector: bool,
    pub caution: Caution,
}

/// What to do when things go wrong.
#[derive(Clone, Copy, Default)]
pub struct Caution {
    pub lock_timeout: std::time::Duration,
    /// Mend a pending release even with no proof that its run is dead.
    pub recover: bool,
    pub rollback_all: bool,
}

pub struct Run {
    pub project: Project,
    pub plan: Plan,
    pub services: Services,
    pub settings: Settings,
    /// What output calls each item.
    pub names: Vec<String>,
    script: Scripted,
    observer: Box<dyn Observer>,
    /// The results of the tasks that have run, by item.
    outputs: Mutex<BTreeMap<usize, Output>>,
    /// The releases whose `cleanup` hooks are due.
    uncleaned: Mutex<BTreeSet<usize>>,
    prefetch: Once,
    world: world::World,
    safety: safety::Safety,
    findings: change::Findings,
    /// The objects of each `manifests()` node, by item and by the number of users' commands that had run.
    manifests: Memo<(usize, u64), Result<Arc<[Document]>>>,
}

impl Run {
    pub fn new(
        project: Project,
        plan: Plan,
        script: Scripted,
        services: Services,
        settings: Settings,
        observer: Box<dyn Observer>,
    ) -> Arc<Self> {
        let (names, outputs, uncleaned) = (plan.short_names(), Mutex::default(), Mutex::default());
        let prefetch = Once::new();
        Arc::new(Self {
            project,
            plan,
            services,
            settings,
            names,
            script,
            observer,
            outputs,
            uncleaned,
            prefetch,
            world: Default::default(),
            safety: Default::default(),
            findings: Default::default(),
            manifests: Memo::default(),
        })
    }

    fn deploys(&self) -> bool {
        matches!(self.settings.purpose, Purpose::Deploy | Purpose::Destroy)
    }

    /// Whether releases that have not changed are left alone.
    fn only_changes(&self) -> bool {
        self.settings.command == "apply"
    }

    fn policy(&self) -> Policy {
        // Helm's processes have a tighter limit of their own, so most of these are releases that wait.
        const DEFAULT_LIMIT: usize = 64;
        let Settings { concurrency, keep_going, purpose, .. } = self.settings;
        // Where nothing waits for a cluster, more threads only make each process dearer to start.
        let computes = matches!(self.settings.command, "template" | "lint" | "crds" | "build");
        let limit = match concurrency {
            0 if computes => {
                (4 * std::thread::available_parallelism().map_or(1, usize::from)).clamp(16, DEFAULT_LIMIT)
            }
            0 => DEFAULT_LIMIT,
            given => given,
        };
        Policy { limit, keep_going, backwards: purpose == Purpose::Destroy }
    }

    fn enter(&self, index: usize, phase: &str) {
        self.observer.observe(Progress::Phase { name: &self.names[index], phase });
    }

    fn say(&self, name: &str, text: &str) {
        text.lines().for_each(|line| self.observer.observe(Progress::Line { name, line }));
    }
}
