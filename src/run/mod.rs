//! One command's project, plan, script and services. It holds no progress: the stages in `execute` own that.

mod release;

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use itertools::Itertools;

pub use self::release::RunRelease;
use crate::cluster::{ContextRule, Headers};
use crate::crds::CrdMode;
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::diff::{self, Block, Verdict};
use crate::fetch::Memo;
use crate::graph::Policy;
use crate::hooks::{Call, Outputs, Phase, RunHook, Scripted, TaskResults};
use crate::lock::Lock;
use crate::model::{Project, Release, ReleaseId, StateFile};
use crate::object::Document;
use crate::ownership::Consent;
use crate::plan::Plan;
use crate::progress::{Observer, Reporter};
use crate::release::{Destination, Listing, Writer};
use crate::render::{Engine, Renderer};
use crate::services::{Freshness, Invocation, Services};

pub struct Settings {
    pub engine: Engine,
    /// 0 leaves the choice to rrun.
    pub concurrency: usize,
    pub keep_going: bool,
    pub show_notes: bool,
    /// Print each release's changes as `apply` comes to it.
    pub show_diffs: bool,
    pub diff: diff::Options,
    pub crds: CrdMode,
    /// What marks this stack's releases, if `--stack` is given.
    pub stack: Option<String>,
    pub prune: bool,
    pub consent: Consent,
    pub skip_dry_run: bool,
    pub has_selector: bool,
    pub on_failure: FailurePolicy,
}

#[derive(Clone, Copy, Default)]
pub struct FailurePolicy {
    /// `None` runs without Leases.
    pub lock_timeout: Option<Duration>,
    /// Recover a pending release even with no proof that its run is dead.
    pub recover: bool,
    pub rollback_all: bool,
}

/// What a stage has read of the clusters, and how far that can be trusted.
#[derive(Clone)]
pub struct Snapshot {
    pub freshness: Freshness,
    pub listing: Arc<Listing>,
}

impl Snapshot {
    pub fn now() -> Self {
        Self { freshness: Freshness::now(), listing: Listing::new(1).into() }
    }

    /// For comparing all that `run` selects.
    pub fn of_run(run: &Run) -> Self {
        let namespaces = run.plan.releases().map(|(_, release)| &release.id.namespace).unique().count();
        Self { freshness: Freshness::now(), listing: Listing::new(namespaces).into() }
    }

    /// Makes no shared list, and reads each record and object when it is asked for.
    pub fn of_one_release() -> Self {
        let listing = Arc::new(Listing::new(1));
        Self { freshness: Freshness::now(), listing }
    }

    pub fn headers(&self) -> &Headers {
        self.listing.headers(self.freshness.command)
    }
}

pub struct Run {
    pub project: Project,
    pub plan: Plan,
    pub script: Scripted,
    pub services: Arc<Services>,
    pub settings: Settings,
    /// What output calls each item.
    pub names: Vec<String>,
    pub renderer: Renderer,
    pub observer: Arc<dyn Observer>,
    pub tasks: Arc<TaskResults>,
    prefetch: Once,
    /// The objects of each manifest set, by item and by the last command that may have changed its files.
    manifests: Memo<(usize, Instant), Result<Arc<[Document]>>>,
}

impl Run {
    pub fn new(
        project: Project,
        plan: Plan,
        script: Scripted,
        services: Services,
        settings: Settings,
        observer: Arc<dyn Observer>,
    ) -> Arc<Self> {
        let services = Arc::new(services);
        Arc::new(Self {
            names: plan.short_names(),
            renderer: Renderer::new(services.clone(), settings.engine),
            tasks: Arc::new(TaskResults::new(project.tasks.clone())),
            prefetch: Once::new(),
            manifests: Memo::default(),
            project,
            plan,
            script,
            services,
            settings,
            observer,
        })
    }

    pub fn command(&self) -> Invocation {
        self.services.command
    }

    pub fn policy(&self) -> Policy {
        // Helm's processes have a tighter limit of their own, so most of these are releases that wait.
        const DEFAULT_LIMIT: usize = 64;
        let Invocation { name, purpose, .. } = self.command();
        let limit = match self.settings.concurrency {
            // Where nothing waits for pods, more threads only hold more memory.
            0 if matches!(name, "template" | "lint" | "crds" | "build" | "diff" | "plan" | "images") => {
                (3 * std::thread::available_parallelism().map_or(1, usize::from)).clamp(6, DEFAULT_LIMIT)
            }
            0 => DEFAULT_LIMIT,
            given => given,
        };
        // A release's hook holds pipes and a kubeconfig, and more while it starts.
        const FILES_FOR_EACH: usize = 8;
        const RESERVED_FILES: usize = 96;
        let limit = limit
            .min(crate::process::open_file_limit().saturating_sub(RESERVED_FILES) / FILES_FOR_EACH)
            .max(1);
        Policy { limit, keep_going: self.settings.keep_going, backwards: purpose.goes_backwards() }
    }

    /// Whether the rest of a deployment goes on if this item fails.
    pub fn goes_on_after(&self, index: usize) -> bool {
        let release = self.plan.items[index].release().filter(|_| self.command().deploys());
        self.settings.keep_going
            || release.is_some_and(|release| release.spec.flag("continueOnError") == Some(true))
    }

    /// Refuses an item that may not use its context.
    pub fn check_context(&self, index: usize) -> Result<()> {
        let (item, rules) = (&self.plan.items[index], &self.script.context_rules);
        if item.release().is_some() && item.context().is_empty() {
            rules
                .iter()
                .filter(|rule| rule.applies_to(item.file()))
                .try_for_each(ContextRule::check_unnamed)
                .at(item.span())?;
        }
        self.services.clusters.check_allowed(&item.route()).at(item.span())
    }

    /// The `on_start` or `on_finish` functions. A nested script's run only if something of that script is selected.
    pub fn run_hooks(&self, phase: Phase) -> impl Iterator<Item = &RunHook> {
        self.script.run_hooks.iter().filter(move |hook| {
            let scope = &hook.file.scope;
            let is_own = |index: usize| scope.contains(&self.plan.items[index].file().scope);
            hook.phase == phase && (!scope.is_nested() || self.plan.selected().into_iter().any(is_own))
        })
    }

    pub fn has_run_hooks(&self, phases: &[Phase]) -> bool {
        phases.iter().any(|phase| self.run_hooks(*phase).next().is_some())
    }

    /// A release's part of a diff, under its own `diffArgs`.
    pub fn block<'a>(&self, release: &Release, verdict: &'a Verdict) -> Result<Block<'a>> {
        let context = self.services.clusters.context_name(&release.into());
        Ok(Block {
            name: release.id.to_string(),
            title: Block::release_title(&ReleaseId { context, ..release.id.clone() }, &release.chart),
            verdict,
            options: self.settings.diff.for_release(release)?,
        })
    }

    pub fn reporter(&self, name: &str) -> Reporter {
        Reporter { observer: self.observer.clone(), name: name.into() }
    }

    pub fn writer<'a>(
        &'a self,
        destination: &'a Destination,
        lock: &'a Lock,
        reporter: &'a Reporter,
    ) -> Writer<'a> {
        Writer { destination, lock, reporter, author: &self.services.author }
    }

    /// A call on behalf of a whole file or run.
    pub fn file_call(&self, phase: Phase, file: &Arc<StateFile>) -> Call {
        Call {
            services: self.services.clone(),
            files: self.script.files.clone(),
            phase,
            item: None,
            source: None,
            file: file.clone(),
            reporter: self.reporter(phase.name()),
            outputs: Outputs {
                results: self.tasks.clone(),
                needed: None,
                scope: file.scope.clone(),
                placeholders: None,
            },
            error: None,
            changed: self.command().deploys(),
            effects: Default::default(),
        }
    }

    /// A call on behalf of a task. [`RunRelease::call`] adds to it for a release.
    pub fn item_call(&self, phase: Phase, index: usize) -> Call {
        let (item, needed) = (&self.plan.items[index], self.plan.tasks_needed_by(index));
        let mut call = self.file_call(phase, item.file());
        (call.item, call.reporter) = (Some(item.clone()), self.reporter(&self.names[index]));
        call.outputs.needed =
            Some(needed.iter().filter_map(|task| self.plan.items[*task].task().cloned()).collect());
        call
    }

    /// For the REPL: on behalf of one release, or else of the script or the top file.
    pub fn prompt_call(self: &Arc<Self>, phase: Phase, release: Option<usize>) -> Result<Arc<Call>> {
        if let Some(index) = release {
            return Ok(Arc::new(RunRelease::new(self, index, &Snapshot::now()).call(phase)));
        }
        let is_entry = |file: &&Arc<StateFile>| {
            file.is_script() && !file.scope.is_nested() && file.path.parent() == Some(&file.dir)
        };
        let top = self.project.files.iter().find(is_entry).or(self.project.files.last());
        let mut file =
            StateFile::clone(top.ok_or_else(|| Diagnostic::new("no file is loaded in this environment"))?);
        // Where every release names the same context, the kubeconfig's current one would be a surprise.
        if let [first, others @ ..] = self.project.releases.as_slice()
            && others.iter().all(|other| other.id.context == first.id.context)
        {
            file.environment.kube_context.clone_from(&first.id.context);
        }
        Ok(Arc::new(self.file_call(phase, &Arc::new(file))))
    }
}
