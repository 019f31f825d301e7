//! `plan`: one line for each release, with its reason and the hooks that would run.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::diff::Comparison;
use crate::cli::flags::Global;
use crate::cli::session::Request;
use crate::cli::{Exit, output};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::{Format, Highlights, Verb, Verdict};
use crate::execute::{self, Survey};
use crate::model::{Event, Release, ReleaseId};
use crate::ownership::orphans;
use crate::plan::Purpose;
use crate::release::Listing;
use crate::review::markdown::{self, Comment};
use crate::review::saved::{Basis, SavedPlan};
use crate::run::{Run, Snapshot};
use crate::{log, paths, redact};

/// Of the JSON. Fields may be added without a new one.
const FORMAT_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Plan {
    /// The output format
    #[arg(long, value_name = "FORMAT", value_parser = ["table", "json", "markdown"], default_value = "table")]
    output: String,
    /// Save the plan to this file, for `apply --plan`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    comparison: Comparison,
}

#[derive(Default, Serialize)]
struct Line {
    /// As `needs` names it.
    id: String,
    name: String,
    namespace: String,
    context: String,
    #[serde(rename = "type")]
    kind: &'static str,
    action: &'static str,
    reason: String,
    caveat: Option<String>,
    /// Why `apply` would stop.
    refusals: Vec<String>,
    changes: Vec<ChangedObject>,
    hooks: Vec<Hook>,
}

#[derive(Serialize)]
struct ChangedObject {
    action: &'static str,
    kind: String,
    namespace: String,
    name: String,
}

#[derive(Serialize)]
struct Hook {
    event: &'static str,
    name: String,
}

impl Plan {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let (out, basis) = (self.out.as_ref().map(paths::absolute), Basis::new());
        // No older plan may pass for this one, if it fails.
        out.iter().try_for_each(|path| SavedPlan::clear(path))?;
        let request = Request {
            clock: out.as_ref().map(|_| basis.created),
            ..self.comparison.request("plan", Format::Diff)
        };
        let save = |run: &Arc<Run>, snapshot: &Snapshot, survey: &Survey| match &out {
            Some(path) if survey.failed.is_ok() => {
                let items = execute::saved_plan::items(run, snapshot, survey, basis)?;
                SavedPlan::new(basis, global.environment(), items)?.write(path)
            }
            _ => Ok(()),
        };
        self.comparison
            .run(global, request, save, |run, survey| self.print(run, survey, global.environment()))
    }

    fn print(&self, run: &Run, survey: &Survey, environment: &str) -> Result<()> {
        let unknown = orphans::why_unknown(&run.project, run.settings.has_selector)
            .filter(|_| run.settings.stack.is_some());
        unknown.iter().for_each(log::warn);
        let orphans = if unknown.is_none() && !run.settings.prune {
            execute::orphans(run, &Listing::new(1))?
        } else {
            vec![]
        };
        output::print_verbatim(&match self.output.as_str() {
            "json" => {
                let (releases, warnings) = (lines(run, survey, &orphans), warnings(survey));
                let plan = serde_json::json!({"version": FORMAT_VERSION, "environment": environment, "releases": releases, "warnings": warnings});
                format!("{:#}\n", redact::hide_json(plan))
            }
            "markdown" => markdown(run, survey, &orphans, environment)?,
            _ => Highlights::of(&survey.blocks(run)?).text() + table(run, survey, &orphans).as_str(),
        })
    }
}

fn warnings(survey: &Survey) -> Vec<String> {
    survey.warnings.iter().map(Diagnostic::in_one_line).collect()
}

fn lines(run: &Run, survey: &Survey, orphans: &[Arc<Release>]) -> Vec<Line> {
    let namespaces = survey.namespaces.iter().map(|(title, verdict)| {
        let name = title.split(' ').nth(1).unwrap_or_default().into();
        with_verdict(Line { id: title.clone(), name, kind: "namespace", ..Line::default() }, verdict)
    });
    let items = survey.items.iter().map(|(index, verdict)| {
        let item = &run.plan.items[*index];
        let line = match item.release() {
            Some(release) => Line { hooks: hooks(run, release, verdict.verb), ..named(release) },
            None => addressed(item.id(), item.address(), item.kind()),
        };
        with_verdict(line, verdict)
    });
    let reason = "no longer declared; `apply --prune` removes it";
    let orphans =
        orphans.iter().map(|orphan| Line { action: "orphan", reason: reason.into(), ..named(orphan) });
    let pruned = survey
        .orphans
        .iter()
        .map(|(orphan, verdict)| Line { action: "orphan", ..with_verdict(named(orphan), verdict) });
    namespaces.chain(items).chain(pruned).chain(orphans).collect()
}

fn named(release: &Release) -> Line {
    addressed(release.id.to_string(), release.id.clone(), release.kind())
}

fn addressed(id: String, ReleaseId { context, namespace, name }: ReleaseId, kind: &'static str) -> Line {
    Line { id, name, namespace, context, kind, ..Line::default() }
}

fn with_verdict(line: Line, verdict: &Verdict) -> Line {
    let changes = verdict.changes.iter().map(|change| {
        let id = change.id.clone();
        ChangedObject { action: change.verb(), kind: id.kind, namespace: id.namespace, name: id.name }
    });
    // Before Markdown's escapes come between a secret's characters.
    let (reason, caveat) = (redact::hide(&verdict.reason), verdict.caveat.as_deref().map(redact::hide));
    let refusals = verdict.refusals.iter().map(|refusal| redact::hide(refusal)).collect();
    Line { action: verdict.verb.word(), reason, caveat, refusals, changes: changes.collect(), ..line }
}

fn hooks(run: &Run, release: &Release, action: Verb) -> Vec<Hook> {
    use Event::{Cleanup, Postsync, Postuninstall, Preapply, Prepare, Presync, Preuninstall};
    let events: &[_] = match (run.command().purpose, action) {
        (_, Verb::Fail) => &[],
        (Purpose::Destroy, Verb::Uninstall) => &[Prepare, Preuninstall, Postuninstall, Cleanup],
        (Purpose::Destroy, _) => &[Prepare, Cleanup],
        (_, Verb::Uninstall) => &[Prepare, Preapply, Presync, Preuninstall, Postuninstall, Postsync, Cleanup],
        _ => &[Prepare, Preapply, Presync, Postsync, Cleanup],
    };
    let of_event = |event: &Event| {
        let (names, event) =
            (run.script.hooks_of(release, *event).due(action != Verb::Unchanged).titles(), event.name());
        names.into_iter().map(move |name| Hook { event, name })
    };
    events.iter().flat_map(of_event).collect()
}

impl Line {
    fn cells(&self) -> [String; 4] {
        let hooks: Vec<_> = self.hooks.iter().map(|hook| format!("{}: {}", hook.event, hook.name)).collect();
        let reason = match &self.caveat {
            Some(caveat) if caveat.starts_with(&self.reason) => caveat.clone(),
            Some(caveat) => format!("{}; {caveat}", self.reason),
            None => self.reason.clone(),
        };
        let refused: String = self.refusals.iter().map(|refusal| format!("; refused: {refusal}")).collect();
        [self.id.clone(), self.action.into(), reason + refused.as_str(), hooks.join(", ")]
    }
}

pub fn table(run: &Run, survey: &Survey, orphans: &[Arc<Release>]) -> String {
    let row = |line: &Line| {
        let colour = match line.action {
            "install" => console::Style::new().green(),
            "upgrade" => console::Style::new().yellow(),
            "uninstall" | "orphan" | "error" => console::Style::new().red(),
            _ => console::Style::new(),
        };
        let [id, action, reason, hooks] = line.cells();
        [id, colour.apply_to(action).to_string(), reason, hooks]
    };
    output::table(
        ["RELEASE", "ACTION", "REASON", "HOOKS"],
        &lines(run, survey, orphans).iter().map(row).collect::<Vec<_>>(),
        "  ",
    )
}

pub fn markdown(run: &Run, survey: &Survey, orphans: &[Arc<Release>], environment: &str) -> Result<String> {
    let comment = Comment {
        heading: format!("Plan for {}", markdown::code(environment)),
        tally: survey.tally(),
        warnings: &warnings(survey),
        rows: lines(run, survey, orphans).iter().map(Line::cells).collect(),
        blocks: &survey.blocks(run)?,
    };
    Ok(comment.render())
}
