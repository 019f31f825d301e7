//! `apply`, `sync` and `destroy`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::cli::flags::{Changes, Global, HelmArgs, Needs, Pace, Rendering, Syncing};
use crate::cli::report::{self, ReportFile};
use crate::cli::session::{Request, with_run};
use crate::cli::{Exit, output};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::Format;
use crate::execute::{Caution, Course, Orphan, Report, Run};
use crate::helm::Flags;
use crate::plan::Purpose;
use crate::{duration, log};

/// The flags of every command that changes a cluster.
#[derive(clap::Args)]
struct Conduct {
    #[command(flatten)]
    pace: Pace,
    /// How long to wait for another run on the same releases: seconds, or `90s`, `5m`
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = |text: &str| duration::parse(text).map_err(|error| error.message().to_owned()))]
    lock_timeout: Duration,
    /// Write how the run ended to this file, as JSON
    #[arg(long, value_name = "PATH")]
    report: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Deploy {
    #[command(flatten)]
    conduct: Conduct,
    #[command(flatten)]
    needs: Needs,
    /// Exit with 2 if anything was changed
    #[arg(long)]
    detailed_exitcode: bool,
    /// If anything fails, take every release that this run changed back to its former revision
    #[arg(long)]
    rollback_all: bool,
    /// Mend releases that are stuck `pending-*`, whoever left them so
    #[arg(long)]
    recover: bool,
    /// Afterwards, remove what this stack once deployed and no longer declares
    #[arg(long, requires = "stack")]
    prune: bool,
    /// Prune without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    rendering: Rendering,
    #[command(flatten)]
    syncing: Syncing,
    /// The form of the diff
    #[arg(long, value_name = "FORMAT", default_value = "diff")]
    output: Format,
    #[command(flatten)]
    changes: Changes,
}

impl Deploy {
    pub fn run(self, command: &'static str, global: &Global) -> Result<Exit> {
        let request = Request {
            selection: self.needs.selection(),
            helm: self.syncing.over(self.rendering.flags()),
            changes: self.changes.showing(self.output),
            caution: Caution { recover: self.recover, rollback_all: self.rollback_all, ..Caution::default() },
            ..Request::new(command, Purpose::Deploy)
        };
        let course = Course { prepare: true, prune: self.prune, asks: global.interactive };
        let exit = self.conduct.carry_out(global, request, course, self.yes)?;
        Ok(if exit == Exit::Changes && !self.detailed_exitcode { Exit::Success } else { exit })
    }
}

#[derive(clap::Args)]
pub struct Destroy {
    #[command(flatten)]
    conduct: Conduct,
    #[command(flatten)]
    args: HelmArgs,
    /// How to delete what objects own
    #[arg(long, value_parser = ["background", "orphan", "foreground"])]
    cascade: Option<String>,
    /// Wait until each release's objects are gone
    #[arg(long = "deleteWait")]
    delete_wait: bool,
    /// How long to wait for that [default: 300]
    #[arg(long = "deleteTimeout", value_name = "SECONDS")]
    delete_timeout: Option<u32>,
    /// Do not run `prepare` and `cleanup` hooks
    #[arg(long)]
    skip_charts: bool,
}

impl Destroy {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let Self { cascade, delete_wait, delete_timeout, .. } = self;
        let helm = Flags { cascade, delete_wait, delete_timeout, ..self.args.flags() };
        let request = Request { helm, ..Request::new("destroy", Purpose::Destroy) };
        let course = Course { prepare: !self.skip_charts, prune: false, asks: global.interactive };
        let exit = self.conduct.carry_out(global, request, course, false)?;
        Ok(if exit == Exit::Changes { Exit::Success } else { exit })
    }
}

impl Conduct {
    fn carry_out(
        &self,
        global: &Global,
        mut request: Request,
        course: Course,
        prune_unasked: bool,
    ) -> Result<Exit> {
        (request.pace, request.caution.lock_timeout) = (self.pace, self.lock_timeout);
        let (command, file) = (request.command, self.report.as_deref().map(ReportFile::create).transpose()?);
        let mut report = Report::default();
        let result = with_run(global, request, |run| {
            if let Some(blind_spot) = run.blind_spot().filter(|_| course.prune) {
                return Err(blind_spot.about("refusing to prune"));
            }
            let result;
            (report, result) = run.deploy(course, &|orphans| approve(run, course, orphans, prune_unasked));
            let printed = report::print_table(&report);
            result
                .and(printed)
                .map(|()| if report.changed_something() { Exit::Changes } else { Exit::Success })
        });
        let error = match &result {
            Ok(exit) => (*exit == Exit::NoMatch).then_some("no release matches"),
            Err(error) => Some(error.message()),
        };
        match (file.map_or(Ok(()), |file| file.write(command, global.environment(), &report, error)), result)
        {
            (Err(later), Err(first)) => Err(first.and(later)),
            (written, result) => written.and(result),
        }
    }
}

fn approve(run: &Arc<Run>, course: Course, orphans: &[Orphan], prune_unasked: bool) -> Result<bool> {
    let mut question = None;
    if course.asks {
        let survey = run.survey()?;
        if run.settings.purpose == Purpose::Deploy {
            super::diff::print_diff(run, &survey)?;
        }
        output::print(&super::plan::table(run, &survey, &[]))?;
        let is_idle =
            run.settings.command != "sync" && !survey.changes_something() && !run.acts_on_unchanged();
        question = (!is_idle).then(|| format!("Do you really want to {}?", run.settings.command));
    }
    if !orphans.is_empty() {
        orphans.iter().try_for_each(|orphan| run.warn_before_pruning(orphan))?;
        let names: String = orphans.iter().map(|orphan| format!("  {}\n", orphan.release.id)).collect();
        output::print(&format!("--prune removes:\n{names}"))?;
        if question.is_some() || !prune_unasked {
            question = Some(format!("Do you really want to {}, and remove these?", run.settings.command));
        }
    }
    let advise = |error: Diagnostic| {
        if course.asks { error } else { error.help("pass --yes to prune without asking") }
    };
    let is_approved = question.map_or(Ok(true), |question| output::confirm(&question)).map_err(advise)?;
    if !is_approved {
        log::info("nothing was changed");
    }
    Ok(is_approved)
}
