//! `diff`, and the survey that it shares with `plan` and `--interactive`.

use std::sync::Arc;

use crate::cli::flags::{Batch, Changes, Global, Rendering, Reuse};
use crate::cli::session::{Request, with_run};
use crate::cli::{Exit, output};
use crate::diagnostic::Result;
use crate::diff::Format;
use crate::execute::{self, Survey};
use crate::log;
use crate::plan::Purpose;
use crate::run::{Run, Snapshot};

/// The flags of a command that says what `apply` would do.
#[derive(clap::Args)]
pub struct Comparison {
    #[command(flatten)]
    batch: Batch,
    /// Exit with 2 if anything would change
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    rendering: Rendering,
    #[command(flatten)]
    reuse: Reuse,
    #[command(flatten)]
    changes: Changes,
}

impl Comparison {
    /// `show` prints the survey.
    pub fn run(
        self,
        command: &'static str,
        format: Format,
        global: &Global,
        show: impl FnOnce(&Arc<Run>, &Survey) -> Result<()>,
    ) -> Result<Exit> {
        let request = Request {
            changes: self.changes.showing(format),
            ..self.batch.request(command, Purpose::Compare, self.reuse.over(self.rendering.flags()))
        };
        with_run(global, request, |run| {
            let survey = execute::with_prepare_hooks(run, || execute::survey(run, &Snapshot::of_run(run)))?;
            show(run, &survey)?;
            for (name, refusal) in &survey.refusals {
                log::warn(&refusal.error().clone().about(&format!("`apply` would stop at {name}")));
            }
            Ok(if self.detailed_exitcode && survey.changes_something() {
                Exit::Changes
            } else {
                Exit::Success
            })
        })
    }
}

#[derive(clap::Args)]
pub struct Diff {
    /// The form of the diff
    #[arg(long, value_name = "FORMAT", default_value = "diff")]
    output: Format,
    #[command(flatten)]
    comparison: Comparison,
}

impl Diff {
    pub fn run(self, global: &Global) -> Result<Exit> {
        self.comparison.run("diff", self.output, global, |run, survey| {
            output::print_verbatim(&survey.diff(run)?)?;
            log::info(super::plan::tally(survey));
            Ok(())
        })
    }
}
