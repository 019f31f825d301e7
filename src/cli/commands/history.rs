//! `history` and `rollback`.

use itertools::Itertools;
use serde_json::{Value as Json, json};

use super::deploy::WritingFlags;
use super::inspect::each_alone;
use crate::cli::flags::{Global, HelmArgs, Scheduling};
use crate::cli::session::{Request, with_run};
use crate::cli::{Exit, output};
use crate::cluster::Provenance;
use crate::diagnostic::Result;
use crate::diff::{self, Block, Highlights};
use crate::execute::{self, RollbackPlan};
use crate::helm::{Flags, Status};
use crate::history::PastRun;
use crate::ownership::AllowDelete;
use crate::plan::Purpose;
use crate::run::Run;
use crate::{log, redact};

/// Of the JSON. Fields may be added without a new one.
const FORMAT_VERSION: u32 = 1;
const NAMED_RELEASES: usize = 6;

#[derive(clap::Args)]
pub struct History {
    /// The output format
    #[arg(long, value_name = "FORMAT", value_parser = ["table", "json"], default_value = "table")]
    output: String,
    #[command(flatten)]
    args: HelmArgs,
}

impl History {
    pub fn run(self, global: &Global) -> Result<Exit> {
        with_run(global, each_alone("history", Scheduling::default(), self.args.flags()), |run| {
            let history = execute::history(run)?;
            let runs = history.runs();
            if self.output == "json" {
                let document = json!({"version": FORMAT_VERSION, "runs": runs.iter().map(|past| described(run, past)).collect::<Json>()});
                output::print_verbatim(&format!("{:#}\n", redact::hide_json(document)))?;
            } else {
                let rows: Vec<_> = runs.iter().map(|past| row(run, past)).collect();
                output::print(&output::table(
                    ["RUN", "STARTED", "COMMAND", "USER", "COMMIT", "RELEASES", "JOB"],
                    &rows,
                    "  ",
                ))?;
            }
            if let Some(later) = runs.first().and_then(PastRun::later_run) {
                log::info(format!("The latest run, {}, left no revision.", later.describe()));
            }
            match history.releases.values().flatten().filter(|one| one.provenance.is_none()).count() {
                0 => {}
                1 => log::info(
                    "1 revision is not listed, since it records no run of rrun. `helm history` shows it.",
                ),
                count => log::info(format!(
                    "{count} revisions are not listed, since they record no run of rrun. `helm history` shows them."
                )),
            }
            Ok(Exit::Success)
        })
    }
}

fn described(run: &Run, PastRun { provenance, revisions }: &PastRun) -> Json {
    let Provenance { id, user, job, commit, dirty, command, environment, started, .. } = provenance;
    let releases = revisions.iter().map(|(index, one)| {
        let id = &run.project.releases[*index].id;
        json!({"id": id.to_string(), "name": id.name, "namespace": one.namespace, "context": id.context,
               "revision": one.revision, "status": one.status})
    });
    json!({"id": id, "started": format!("{started:.3}"), "command": command, "environment": environment, "user": user,
           "job": job, "commit": commit, "dirty": commit.as_ref().and(Some(dirty)), "releases": releases.collect::<Json>()})
}

fn row(run: &Run, PastRun { provenance: made, revisions }: &PastRun) -> [String; 7] {
    let is_well = |status| matches!(status, Status::Deployed | Status::Superseded);
    let named = revisions.iter().sorted_by_key(|(_, one)| is_well(one.status)).take(NAMED_RELEASES).map(
        |(index, one)| {
            let status = if is_well(one.status) { String::new() } else { format!(" ({})", one.status) };
            format!("{} #{}{status}", run.names[*index], one.revision)
        },
    );
    let more =
        (revisions.len() > NAMED_RELEASES).then(|| format!("and {} more", revisions.len() - NAMED_RELEASES));
    let (releases, job) = (named.chain(more).join(", "), made.job.clone().unwrap_or_default());
    [
        made.id.clone(),
        output::moment(made.started),
        made.command.clone(),
        made.user.clone(),
        made.short_commit(),
        releases,
        job,
    ]
}

#[derive(clap::Args)]
pub struct Rollback {
    /// Go back to the state after this run of `history`. Without it, the latest run is undone
    #[arg(long, value_name = "RUN")]
    to: Option<String>,
    /// Roll back without asking. Deleting data still needs --allow-delete
    #[arg(short, long)]
    yes: bool,
    /// Allow deleting a PersistentVolumeClaim, a PersistentVolume, or a Namespace or CRD that holds objects
    #[arg(long, value_name = "KIND[/NAME]")]
    allow_delete: Vec<AllowDelete>,
    /// Wait until each release's workloads are ready
    #[arg(long)]
    wait: bool,
    /// How long helm waits for each release
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Also roll back releases that are stuck in a `pending-*` state, even if another tool left them there
    #[arg(long)]
    recover: bool,
    /// Show the summary and the table of the plan, and no diff
    #[arg(long)]
    suppress_diff: bool,
    #[command(flatten)]
    writing: WritingFlags,
    #[command(flatten)]
    args: HelmArgs,
}

impl Rollback {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let helm = Flags { wait: self.wait, timeout: self.timeout, ..self.args.flags() };
        let mut request = self.writing.over(Request { helm, ..Request::new("rollback", Purpose::Rollback) });
        (request.changes.allow_delete, request.on_failure.recover) =
            (self.allow_delete.clone(), self.recover);
        self.writing.reported("rollback", global, |report| {
            with_run(global, request, |run| {
                let result;
                (*report, result) =
                    execute::rollback(run, self.to.as_deref(), !self.yes, &|plan| self.approve(run, plan));
                result.and(crate::cli::report::print_rows(report)).map(|()| Exit::Success)
            })
        })
    }

    fn approve(&self, run: &Run, plan: &RollbackPlan) -> Result<bool> {
        let RollbackPlan { run: named, verdicts, not_undone, at_risk, .. } = plan;
        let doing = if self.to.is_some() { "Going back to the state after" } else { "Undoing" };
        output::print(&format!("{doing} the run {}\n\n", named.describe()))?;
        let block = |(index, verdict): (usize, _)| {
            let block = run.block(&run.project.releases[index], verdict)?;
            Ok(Block { options: diff::Options { context: Some(3), ..block.options }, ..block })
        };
        let blocks =
            verdicts.iter().map(|(index, verdict)| block((*index, verdict))).collect::<Result<Vec<_>>>()?;
        blocks
            .iter()
            .filter(|_| !self.suppress_diff)
            .try_for_each(|block| output::print_verbatim(&block.text()))?;
        output::print_verbatim(&Highlights::of(&blocks).text())?;
        let rows: Vec<_> = blocks
            .iter()
            .map(|block| [block.name.clone(), block.verdict.verb.word().into(), block.verdict.reason.clone()])
            .collect();
        if !rows.is_empty() {
            output::print(&output::table(["RELEASE", "ACTION", "REASON"], &rows, "  "))?;
        }
        if verdicts.iter().all(|(_, verdict)| !verdict.changes_something()) {
            output::list("\nA rollback cannot undo these, if the run changed them", not_undone)?;
            log::info("there is nothing to roll back");
            return Ok(false);
        }
        output::list("\nA rollback cannot undo these, if the run changed them", not_undone)?;
        output::list(
            "\nThese are deleted, with their data",
            &Vec::from_iter(at_risk.iter().map(|one| one.description.clone())),
        )?;
        output::print(
            "\nThe project's files stay as they are, so the next `apply` will deploy them again.\n",
        )?;
        let question = if at_risk.is_empty() {
            "Do you really want to roll back?"
        } else {
            "Do you really want to roll back, and delete this data?"
        };
        let is_approved = self.yes
            || output::confirm(question)
                .map_err(|error| error.help("pass --yes to roll back without asking"))?;
        if !is_approved {
            log::info("nothing was changed");
        }
        Ok(is_approved)
    }
}
