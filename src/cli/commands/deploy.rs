//! `apply`, `sync` and `destroy`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::cli::flags::{Changes, Global, HelmArgs, Needs, Rendering, Scheduling, Syncing};
use crate::cli::report::{self, ReportFile};
use crate::cli::session::{Request, with_run};
use crate::cli::{Exit, output};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::diff::{Format, Highlights};
use crate::execute::{self, DeployOptions, Proposal, Report};
use crate::helm::Flags;
use crate::ownership::AllowDelete;
use crate::plan::Purpose;
use crate::review::saved::SavedPlan;
use crate::run::{FailurePolicy, Run};
use crate::{duration, log, paths};

/// The flags of every command that changes a cluster.
#[derive(clap::Args)]
pub struct WritingFlags {
    #[command(flatten)]
    scheduling: Scheduling,
    /// How long to wait for a concurrent run that holds the same releases, in seconds or as `90s` or `5m`
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = |text: &str| duration::parse(text).map_err(|error| error.message().to_owned()))]
    lock_timeout: Duration,
    /// Do not lock the releases with Leases, so that concurrent runs are not kept apart
    #[arg(long)]
    no_lock: bool,
    /// Write the run's outcome to this file as JSON
    #[arg(long, value_name = "PATH")]
    report: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Deploy {
    #[command(flatten)]
    common: WritingFlags,
    #[command(flatten)]
    needs: Needs,
    /// Exit with 2 if anything was changed
    #[arg(long)]
    detailed_exitcode: bool,
    /// If anything fails, roll back every release that this run has changed
    #[arg(long)]
    rollback_all: bool,
    /// Recover releases that are stuck in a `pending-*` state, even if another tool left them there
    #[arg(long)]
    recover: bool,
    /// Apply the plan that `plan --out` saved in this file, and write nothing if it no longer matches
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Prune without asking. Deleting data still needs --allow-delete
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    rendering: Rendering,
    #[command(flatten)]
    syncing: Syncing,
    /// The format of the diff
    #[arg(long, value_name = "FORMAT", default_value = "diff")]
    output: Format,
    #[command(flatten)]
    changes: Changes,
}

impl Deploy {
    pub fn run(self, command: &'static str, global: &Global) -> Result<Exit> {
        if self.plan.is_some() && command != "apply" {
            return Err(Diagnostic::new("`sync` upgrades every release, whatever a plan says")
                .help("use `apply --plan`"));
        }
        let request = Request {
            selection: self.needs.selection(),
            helm: self.syncing.over(self.rendering.flags()),
            changes: self.changes.showing(self.output),
            on_failure: FailurePolicy {
                recover: self.recover,
                rollback_all: self.rollback_all,
                ..FailurePolicy::default()
            },
            ..Request::new(command, Purpose::Deploy)
        };
        let options = DeployOptions {
            prepare: true,
            interactive: global.interactive,
            yes: self.yes || self.plan.is_some(),
        };
        let exit = self.common.deploy(global, request, options, self.plan.as_deref())?;
        Ok(if exit == Exit::Changes && !self.detailed_exitcode { Exit::Success } else { exit })
    }
}

#[derive(clap::Args)]
pub struct Destroy {
    #[command(flatten)]
    common: WritingFlags,
    #[command(flatten)]
    args: HelmArgs,
    /// The cascading deletion policy
    #[arg(long, value_parser = ["background", "orphan", "foreground"])]
    cascade: Option<String>,
    /// Wait until each release's objects are gone
    #[arg(long = "deleteWait")]
    delete_wait: bool,
    /// How long to wait with --deleteWait [default: 300]
    #[arg(long = "deleteTimeout", value_name = "SECONDS")]
    delete_timeout: Option<u32>,
    /// Allow deleting a Namespace or CRD together with the objects that it holds
    #[arg(long, value_name = "KIND[/NAME]")]
    allow_delete: Vec<AllowDelete>,
    /// Do not run `prepare` and `cleanup` hooks
    #[arg(long)]
    skip_charts: bool,
}

impl Destroy {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let Self { cascade, delete_wait, delete_timeout, .. } = self;
        let helm = Flags { cascade, delete_wait, delete_timeout, ..self.args.flags() };
        let mut request = Request { helm, ..Request::new("destroy", Purpose::Destroy) };
        request.changes.allow_delete = self.allow_delete;
        let options =
            DeployOptions { prepare: !self.skip_charts, interactive: global.interactive, yes: false };
        let exit = self.common.deploy(global, request, options, None)?;
        Ok(if exit == Exit::Changes { Exit::Success } else { exit })
    }
}

impl WritingFlags {
    pub fn over(&self, mut request: Request) -> Request {
        (request.scheduling, request.on_failure.lock_timeout) =
            (self.scheduling, (!self.no_lock).then_some(self.lock_timeout));
        request
    }

    fn deploy(
        &self,
        global: &Global,
        request: Request,
        options: DeployOptions,
        plan: Option<&Path>,
    ) -> Result<Exit> {
        self.reported(request.command, global, |report| {
            let saved = plan.map(|path| SavedPlan::read(&paths::absolute(path)).map(Arc::new)).transpose()?;
            saved.iter().try_for_each(|saved| saved.check_environment(global.environment()))?;
            let request =
                Request { clock: saved.as_ref().map(|saved| saved.basis.created), ..self.over(request) };
            with_run(global, request, |run| {
                let result;
                (*report, result) =
                    execute::deploy(run, options, saved, &|proposal| approve(run, proposal, options.yes));
                let exit = if report.changed_something() { Exit::Changes } else { Exit::Success };
                result.and(report::print_table(report)).map(|()| exit)
            })
        })
    }

    /// Writes `--report`, however `body` ends.
    pub fn reported(
        &self,
        command: &str,
        global: &Global,
        body: impl FnOnce(&mut Report) -> Result<Exit>,
    ) -> Result<Exit> {
        let (file, mut report) =
            (self.report.as_deref().map(ReportFile::create).transpose()?, Report::default());
        let result = body(&mut report);
        let error = match &result {
            Ok(exit) => (*exit == Exit::NoMatch).then(|| "no release matches".into()),
            Err(error) => Some(error.hidden_message()),
        };
        let written =
            file.map_or(Ok(()), |file| file.write(command, global.environment(), &report, error.as_deref()));
        diagnostic::both(result, written)
    }
}

fn approve(run: &Run, Proposal { survey, orphans, data }: &Proposal, yes: bool) -> Result<bool> {
    let (command, mut asks) = (run.command().name, !data.is_empty() || !(yes || orphans.is_empty()));
    if let Some(survey) = survey {
        if run.command().purpose == Purpose::Deploy {
            output::print_verbatim(&survey.diff(run)?)?;
            output::print_verbatim(&Highlights::of(&survey.blocks(run)?).text())?;
        }
        output::print(&super::plan::table(run, survey, &[]))?;
        asks |= command == "sync" || survey.changes_something() || execute::acts_on_unchanged(run);
    }
    output::list("--prune removes", &Vec::from_iter(orphans.iter().map(|orphan| orphan.id.to_string())))?;
    output::list("These are deleted, with their data", data)?;
    let question = match (data.is_empty(), orphans.is_empty()) {
        (false, _) => format!("Do you really want to {command}, and delete this data?"),
        (true, false) => format!("Do you really want to {command}, and remove these?"),
        (true, true) => format!("Do you really want to {command}?"),
    };
    let advise = |mut error: Diagnostic| {
        if survey.is_none() {
            error = error.help("pass --yes to prune without asking");
        }
        if data.is_empty() {
            error
        } else {
            error.help("pass --allow-delete KIND/NAME for each object with data")
        }
    };
    let is_approved = !asks || output::confirm(&question).map_err(advise)?;
    if !is_approved {
        log::info("nothing was changed");
    }
    Ok(is_approved)
}
