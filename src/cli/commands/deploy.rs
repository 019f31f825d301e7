//! `apply`, `sync` and `destroy`.

use std::sync::Arc;

use crate::cli::flags::{Changes, Global, HelmArgs, Needs, Pace, Rendering, Syncing};
use crate::cli::session::{Request, with_run};
use crate::cli::{Exit, output, progress};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::Format;
use crate::execute::{Approval, Report, Row, Run};
use crate::helm::Flags;
use crate::plan::Purpose;
use crate::{log, redact};

#[derive(clap::Args)]
pub struct Deploy {
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    needs: Needs,
    /// Exit with 2 if anything was changed
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    rendering: Rendering,
    #[command(flatten)]
    syncing: Syncing,
    /// Afterwards, remove what this stack once deployed and no longer declares
    #[arg(long, requires = "stack")]
    prune: bool,
    /// Prune without asking
    #[arg(short, long)]
    yes: bool,
    /// The form of the diff
    #[arg(long, value_name = "FORMAT", default_value = "diff")]
    output: Format,
    #[command(flatten)]
    changes: Changes,
}

impl Deploy {
    pub fn run(self, command: &'static str, global: &Global) -> Result<Exit> {
        let helm = self.syncing.over(self.rendering.flags());
        let request = Request {
            selection: self.needs.selection(),
            pace: self.pace,
            helm,
            changes: self.changes.showing(self.output),
            ..Request::new(command, Purpose::Deploy)
        };
        with_run(global, request, |run| {
            if let Some(blind_spot) = run.blind_spot().filter(|_| self.prune) {
                return Err(blind_spot.about("refusing to prune"));
            }
            let changed = carry_out(run, true, &|| approve(run, global, self.prune, self.yes))?;
            Ok(if changed && self.detailed_exitcode { Exit::Changes } else { Exit::Success })
        })
    }
}

#[derive(clap::Args)]
pub struct Destroy {
    #[command(flatten)]
    pace: Pace,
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
        let Self { pace, cascade, delete_wait, delete_timeout, .. } = self;
        let helm = Flags { cascade, delete_wait, delete_timeout, ..self.args.flags() };
        let request = Request { pace, helm, ..Request::new("destroy", Purpose::Destroy) };
        with_run(global, request, |run| {
            carry_out(run, !self.skip_charts, &|| approve(run, global, false, false)).map(|_| Exit::Success)
        })
    }
}

/// Says whether anything changed.
fn carry_out(run: &Arc<Run>, prepare: bool, approve: &dyn Fn() -> Result<Approval>) -> Result<bool> {
    let (report, result) = run.deploy(prepare, approve);
    let printed = if report.rows.is_empty() { Ok(()) } else { output::print(&closing_table(&report)) };
    result.and(printed).map(|()| report.changed_something())
}

fn approve(run: &Arc<Run>, global: &Global, prune: bool, prune_unasked: bool) -> Result<Approval> {
    let orphans = if prune { run.orphans()? } else { vec![] };
    let mut question = None;
    if global.interactive {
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
        if global.interactive { error } else { error.help("pass --yes to prune without asking") }
    };
    if question.map_or(Ok(true), |question| output::confirm(&question)).map_err(advise)? {
        return Ok(Approval::Given(orphans));
    }
    log::info("nothing was changed");
    Ok(Approval::Refused)
}

fn closing_table(report: &Report) -> String {
    let row = |Row { name, outcome, elapsed }: &Row| {
        [
            name.clone(),
            progress::colour(outcome).apply_to(outcome.word()).to_string(),
            elapsed.map(output::seconds).unwrap_or_default(),
            console::truncate_str(&redact::hide(&outcome.detail()), 100, "...").into_owned(),
        ]
    };
    log::info("");
    output::table(
        ["RELEASE", "OUTCOME", "TIME", "DETAIL"],
        &report.rows.iter().map(row).collect::<Vec<_>>(),
        "  ",
    )
}
