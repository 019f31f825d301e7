//! Wires one command up: the sandbox, loading, the plan and the services of the run.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::flags::{Changes, Global, Scheduling};
use super::{Exit, entry, progress, signals};
use crate::chart::Charts;
use crate::cluster::Clusters;
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::Fetcher;
use crate::helm::{self, Helms};
use crate::helmfile::{self, Inputs, Loader};
use crate::history::Author;
use crate::hooks::{Scripted, guess};
use crate::model::Project;
use crate::ownership::orphans;
use crate::plan::{Plan, Purpose, Selection};
use crate::run::{FailurePolicy, Run, Settings};
use crate::sandbox::{self, Sandbox};
use crate::services::{Invocation, Services};
use crate::{log, paths, process, script};

/// What a command asks of its run.
pub struct Request {
    /// As typed: `apply`, `template`...
    pub command: &'static str,
    pub purpose: Purpose,
    pub selection: Selection,
    pub scheduling: Scheduling,
    pub helm: helm::Flags,
    pub changes: Changes,
    pub on_failure: FailurePolicy,
    /// Keep where each value came from.
    pub is_traced: bool,
    /// Not even a release's values may read a cluster.
    pub is_offline: bool,
    /// The project may load without the key to its environment's secrets.
    pub may_lack_key: bool,
    /// As in [`Inputs`].
    pub clock: Option<jiff::Timestamp>,
    pub seed: Option<[u8; 32]>,
}

impl Request {
    pub fn new(command: &'static str, purpose: Purpose) -> Self {
        Self {
            command,
            purpose,
            selection: Selection::default(),
            scheduling: Scheduling::default(),
            helm: helm::Flags::default(),
            changes: Changes::default(),
            on_failure: FailurePolicy::default(),
            is_traced: false,
            is_offline: false,
            may_lack_key: false,
            clock: None,
            seed: None,
        }
    }
}

/// Holds the sandbox, if there is one, for as long as it lives.
pub struct Session<'a> {
    global: &'a Global,
    sandbox: Option<Sandbox>,
}

impl<'a> Session<'a> {
    pub fn start(global: &'a Global) -> Result<Self> {
        signals::listen()?;
        // Before loading, so that not even a template's `exec` sees the user's clusters.
        let session = Self { global, sandbox: global.sandbox.then(Sandbox::start).transpose()? };
        process::set_shared_env(
            session.sandbox.as_ref().map_or_else(|| session.clusters().shared_env(), Sandbox::child_env),
        );
        if let Some(sandbox) = &session.sandbox {
            log::info(sandbox::NOTICE);
            sandbox.ready(&[])?;
        }
        Ok(session)
    }

    /// One more, with no sandbox, in a process in which a session has started.
    pub fn resume(global: &'a Global) -> Self {
        Self { global, sandbox: None }
    }

    fn clusters(&self) -> Clusters {
        match &self.sandbox {
            Some(sandbox) => Clusters::isolated(sandbox.kubeconfig()),
            None => Clusters::new(self.global.kubeconfig.as_ref().map(paths::absolute)),
        }
    }

    pub fn entry(&self) -> script::Entry<'_> {
        let helmfile = script::Entry::Helmfile(self.global.file.as_deref());
        self.global.script.as_ref().map_or(helmfile, |path| script::Entry::Script(paths::absolute(path)))
    }

    pub fn load(&self, loader: Loader) -> Result<(Project, Scripted)> {
        script::load(&self.entry(), loader)
    }

    pub fn plan(&self, request: Request) -> Result<Arc<Run>> {
        self.plan_with(request, |loader| self.load(loader))
    }

    /// For commands about the files themselves, which no error among the releases should stop.
    pub fn plan_no_releases(&self, request: Request) -> Result<Arc<Run>> {
        self.plan_with(request, |loader| {
            let (project, script) = self.load(loader)?;
            Ok((
                Project { releases: Vec::new(), tasks: Vec::new(), externals: Vec::new(), ..project },
                script,
            ))
        })
    }

    pub fn plan_with(
        &self,
        request: Request,
        load: impl FnOnce(Loader) -> Result<(Project, Scripted)>,
    ) -> Result<Arc<Run>> {
        let only_describes = request.purpose == Purpose::Describe || request.is_traced;
        let mut inputs = Inputs::default();
        (inputs.is_traced, inputs.added_values) = (request.is_traced, request.helm.values.clone());
        (inputs.only_describes, inputs.clock, inputs.seed) = (only_describes, request.clock, request.seed);
        inputs.secrets.locked.is_allowed = request.may_lack_key;
        let is_deployment = matches!(request.purpose, Purpose::Deploy | Purpose::Destroy | Purpose::Compare);
        inputs.fetcher = Fetcher::new(is_deployment && !self.global.charts.skip_refresh).into();
        let (global, inputs) = (self.global, Arc::new(inputs));
        let (args, sync_args) = (request.helm.args.clone(), request.helm.sync_args.clone());
        let (project, script) =
            load(Loader::new(inputs.clone(), helmfile::Options { args, sync_args, ..global.loading()? }))?;
        project.declare_names_public();
        let reaches_cluster =
            is_deployment || matches!(request.command, "status" | "test" | "history" | "rollback");
        let clusters = self.clusters().for_project(&project, guess::switches_back);
        let clusters =
            Arc::new(clusters.restricted(
                &script.context_rules,
                if reaches_cluster { &project.without_context } else { &[] },
            ));
        const CHART_COMMANDS: [&str; 10] = [
            "lint",
            "unittest",
            "test",
            "status",
            "history",
            "rollback",
            "fetch",
            "deps",
            "build",
            "write-values",
        ];
        let selection = Selection {
            charts_only: CHART_COMMANDS.contains(&request.command),
            only_describes,
            ..request.selection
        };
        let plan = Plan::new(&project, request.purpose, &selection, &clusters)?;
        if let Some(sandbox) = &self.sandbox {
            let of_items = plan.items.iter().map(|item| item.context());
            let contexts: BTreeSet<_> =
                of_items.chain(project.files.iter().map(|file| file.kube_context())).collect();
            sandbox.ready(
                &contexts.into_iter().filter(|name| !name.is_empty()).map(str::to_owned).collect::<Vec<_>>(),
            )?;
        }
        let settings = Settings {
            engine: global.engine,
            concurrency: request.scheduling.concurrency,
            keep_going: request.scheduling.keep_going,
            show_notes: !request.helm.hide_notes,
            show_diffs: !global.interactive,
            diff: request.changes.diff_options(request.helm.no_hooks),
            on_failure: request.on_failure,
            crds: request.changes.crds,
            stack: request.changes.stack_label(global),
            prune: request.changes.prune,
            consent: request.changes.consent(),
            skip_dry_run: request.changes.skip_dry_run,
            has_selector: global.selector.iter().any(|text| !text.is_empty()),
        };
        let flags = helm::Flags { debug: global.debug, color: global.color, ..request.helm };
        let helms = Arc::new(Helms::new(flags, clusters.clone()));
        let charts = Charts::new(global.charts.clone(), helms.clone(), inputs.fetcher.clone());
        charts.share_repositories(&project.files);
        let holds_back = global.sandbox && !global.sandbox_exec;
        let command = Invocation {
            name: request.command,
            purpose: request.purpose,
            holds_back,
            is_offline: request.is_offline,
        };
        let folder = global.entry_path().filter(|path| path.exists());
        let folder = folder
            .as_deref()
            .map_or(paths::working_dir(), |path| if path.is_dir() { path } else { paths::parent(path) });
        let author = Author::new(request.command, global.environment(), folder.into());
        let services = Services { command, author, inputs, helms, charts, clusters };
        Ok(Run::new(project, plan, script, services, settings, progress::observer()))
    }
}

/// Plans a run and gives it to `body`, unless it selects nothing.
pub fn with_run(
    global: &Global,
    request: Request,
    body: impl FnOnce(&Arc<Run>) -> Result<Exit>,
) -> Result<Exit> {
    let session = Session::start(global)?;
    let purpose = request.purpose;
    entry::check_no_script_is_bypassed(global, purpose)?;
    let run = session.plan(request)?;
    entry::check_environment_is_chosen(global, &run.project, purpose)?;
    if let Some(error) =
        orphans::why_unknown(&run.project, run.settings.has_selector).filter(|_| run.settings.prune)
    {
        return Err(error.about("refusing to prune"));
    }
    // With every release gone there may still be namespaces to make, or orphans to find.
    let has_other_work =
        !run.settings.has_selector && (run.settings.stack.is_some() || !run.project.namespaces.is_empty());
    if run.plan.selected().is_empty() && !has_other_work && !global.allow_no_matching_release {
        log::error(&no_match(global, &run));
        return Ok(Exit::NoMatch);
    }
    body(&run)
}

pub fn no_match(global: &Global, run: &Run) -> Diagnostic {
    let selectors = if global.selector.is_empty() {
        String::new()
    } else {
        format!(" match `{}`", global.selector.join("` or `"))
    };
    let mut error =
        Diagnostic::new(format!("no releases{selectors} in the environment `{}`", global.environment()));
    for (key, value) in
        global.selector.iter().flat_map(|text| text.split(',')).filter_map(|term| term.split_once('='))
    {
        let known = run.project.releases.iter().filter_map(|release| release.labels.get(key));
        if known.clone().all(|known| known != value) {
            error = error.suggest(value, known);
        }
    }
    error.help("pass --allow-no-matching-release to take that as success")
}
