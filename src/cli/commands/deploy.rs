//! `apply`, `sync` and `destroy`.

use std::sync::Arc;

use crate::cli::flags::{Global, HelmArgs, Needs, Pace, Rendering, Syncing};
use crate::cli::session::{Request, with_run};
use crate::cli::{Exit, output, progress};
use crate::diagnostic::Result;
use crate::execute::{Report, Row, Run};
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
}

impl Deploy {
    pub fn run(self, command: &'static str, global: &Global) -> Result<Exit> {
        let helm = self.syncing.over(self.rendering.flags());
        let request = Request {
            selection: self.needs.selection(),
            pace: self.pace,
            helm,
            ..Request::new(command, Purpose::Deploy)
        };
        with_run(global, request, |run| {
            let changed = carry_out(run, global, true)?;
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
        with_run(global, request, |run| carry_out(run, global, !self.skip_charts).map(|_| Exit::Success))
    }
}

/// Says whether anything changed.
fn carry_out(run: &Arc<Run>, global: &Global, prepare: bool) -> Result<bool> {
    if global.interactive && !confirm(run)? {
        log::info("nothing was changed");
        return Ok(false);
    }
    let (report, result) = run.deploy(prepare);
    let printed = if report.rows.is_empty() { Ok(()) } else { output::print(&closing_table(run, &report)) };
    result.and(printed).map(|()| report.changed_something())
}

fn confirm(run: &Run) -> Result<bool> {
    let row = |index: usize| {
        let item = &run.plan.items[index];
        let action = match item.release() {
            None => "run",
            Some(release) if release.installed && run.settings.purpose == Purpose::Deploy => "sync",
            Some(_) => "uninstall",
        };
        [item.id(), action.into()]
    };
    let rows: Vec<_> = run.plan.in_stable_order(&run.project).into_iter().map(row).collect();
    output::print(&output::table(["RELEASE", "ACTION"], &rows, "  "))?;
    output::confirm(&format!("Do you really want to {}?", run.settings.command))
}

fn closing_table(run: &Run, report: &Report) -> String {
    let row = |Row { item, outcome, elapsed }: &Row| {
        let item = &run.plan.items[*item];
        [
            item.id(),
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
