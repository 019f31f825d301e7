//! `diff`, and the survey that it shares with `plan` and `--interactive`.

use std::sync::Arc;

use clap::ValueEnum;

use super::base::Base;
use crate::cli::flags::{Batch, Changes, Global, Rendering, Reuse};
use crate::cli::session::{Request, with_run};
use crate::cli::{Exit, output};
use crate::diagnostic::Result;
use crate::diff::{Block, Format, Highlights};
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
    pub fn request(&self, command: &'static str, format: Format) -> Request {
        Request {
            changes: self.changes.clone().showing(format),
            ..self.batch.request(command, Purpose::Compare, self.reuse.over(self.rendering.flags()))
        }
    }

    /// `save` gets the survey before the `cleanup` hooks run, and `show` after them.
    pub fn run(
        &self,
        global: &Global,
        request: Request,
        save: impl FnOnce(&Arc<Run>, &Snapshot, &Survey) -> Result<()>,
        show: impl FnOnce(&Arc<Run>, &Survey) -> Result<()>,
    ) -> Result<Exit> {
        with_run(global, request, |run| {
            let survey = execute::with_prepare_hooks(run, || {
                let snapshot = Snapshot::of_run(run);
                let survey = execute::survey(run, &snapshot)?;
                save(run, &snapshot, &survey).map(|()| survey)
            })?;
            show(run, &survey)?;
            survey.warnings.iter().for_each(log::warn);
            for (name, refusal) in &survey.refusals {
                log::warn(&refusal.error().clone().about(&format!("`apply` would stop at {name}")));
            }
            survey.failed.clone().map(|()| self.exit(survey.changes_something()))
        })
    }

    pub fn exit(&self, has_changes: bool) -> Exit {
        if self.detailed_exitcode && has_changes { Exit::Changes } else { Exit::Success }
    }
}

#[derive(clap::Args)]
pub struct Diff {
    /// The format of the diff. `markdown` prints a comment for a pull request
    #[arg(long, value_name = "FORMAT", value_parser = ["diff", "simple", "json", "markdown"], default_value = "diff")]
    output: String,
    #[command(flatten)]
    base: Base,
    #[command(flatten)]
    comparison: Comparison,
}

impl Diff {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let request =
            self.comparison.request("diff", Format::from_str(&self.output, false).unwrap_or_default());
        let is_markdown = self.output == "markdown";
        if self.base.is_given() {
            return self
                .base
                .compare(global, request, is_markdown, |has_changes| self.comparison.exit(has_changes));
        }
        let show = |run: &Arc<Run>, survey: &Survey| match is_markdown {
            true => output::print_verbatim(&super::plan::markdown(run, survey, &[], global.environment())?),
            false => print(&survey.blocks(run)?, &survey.tally()),
        };
        self.comparison.run(global, request, |_, _, _| Ok(()), show)
    }
}

/// The formats that programs read have no summary.
pub fn print(blocks: &[Block], tally: &str) -> Result<()> {
    if blocks.iter().all(|block| block.options.format == Format::Diff) {
        output::print_verbatim(&Highlights::of(blocks).text())?;
    }
    blocks.iter().try_for_each(|block| output::print_verbatim(&block.text()))?;
    log::info(tally);
    Ok(())
}
