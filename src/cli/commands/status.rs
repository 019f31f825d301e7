//! `status`: helm's own text for each release, or one line for each.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::inspect::{each_alone, print_each};
use crate::cli::flags::{Global, HelmArgs, Scheduling};
use crate::cli::session::with_run;
use crate::cli::{Exit, output};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::release::Health;
use crate::rollout::{self, View};
use crate::run::{Run, RunRelease};
use crate::{execute, helm, redact};

/// Of the JSON. Fields may be added without a new one.
const FORMAT_VERSION: u32 = 1;
const DETAIL_WIDTH: usize = 100;

#[derive(clap::Args)]
pub struct Status {
    /// Print one line for each release, and exit with 1 if one has failed. Without it, print `helm status`
    #[arg(long, value_name = "FORMAT", value_parser = ["table", "json"])]
    output: Option<String>,
    #[command(flatten)]
    scheduling: Scheduling,
    #[command(flatten)]
    args: HelmArgs,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    id: String,
    name: String,
    namespace: String,
    context: String,
    status: String,
    failed: bool,
    chart: Option<String>,
    chart_version: Option<String>,
    revision: Option<u32>,
    /// Of its workloads and other objects that can be ready. `None` if the user may not read them.
    ready: Option<usize>,
    total: Option<usize>,
    updated: Option<Timestamp>,
    run: Option<String>,
    user: Option<String>,
    job: Option<String>,
    commit: Option<String>,
    dirty: Option<bool>,
    detail: String,
}

impl Status {
    pub fn run(self, global: &Global) -> Result<Exit> {
        with_run(global, each_alone("status", self.scheduling, self.args.flags()), |run| match &self.output {
            Some(format) => summarise(run, format == "json"),
            None => print_each(run, true, |item| {
                Ok(execute::register_secrets(&item)?.helm.status(&item.release)? + "\n")
            }),
        })
    }
}

fn summarise(run: &Arc<Run>, is_json: bool) -> Result<Exit> {
    let (view, mut lines) = (View::listed(), Vec::new());
    let read = execute::inspect(run, true, move |item| line(&item, &view), |_, line| lines.push(line));
    if is_json {
        let document = json!({"version": FORMAT_VERSION, "releases": lines});
        output::print_verbatim(&format!("{:#}\n", redact::hide_json(document)))?;
    } else {
        let header = ["RELEASE", "CHART", "REVISION", "STATUS", "READY", "UPDATED", "USER", "DETAIL"];
        output::print(&output::table(header, &Vec::from_iter(lines.iter().map(Line::cells)), "  "))?;
    }
    read?;
    match lines.iter().filter(|line| line.failed).map(|line| &line.id).join(", ") {
        failed if failed.is_empty() => Ok(Exit::Success),
        failed => Err(Diagnostic::new(format!("failed: {failed}"))),
    }
}

fn line(item: &RunRelease, view: &View) -> Result<Line> {
    let (destination, id) = (item.destination()?, item.release.id.clone());
    let (namespace, status) = (destination.namespace.clone(), "not installed".into());
    let line =
        Line { id: id.to_string(), name: id.name, namespace, context: id.context, status, ..Line::default() };
    let Some(latest) = item.latest(&destination)? else { return Ok(line) };
    let health = match Health::of(&destination, &latest, view) {
        Err(error) if error.is(ErrorKind::Forbidden) => None,
        health => Some(health?),
    };
    let (record, is_failed) = (latest.record()?, latest.status == helm::Status::Failed);
    let unready = health.as_ref().map_or(&[][..], |health| &health.unready);
    if is_failed || !unready.is_empty() {
        execute::register_secrets(item)?;
    }
    let detail = if is_failed && unready.is_empty() {
        redact::hide(&record.info.description)
    } else {
        rollout::explain(unready)
    };
    let made = latest.summary().and_then(|summary| summary.provenance.clone());
    Ok(Line {
        status: latest.status.to_string(),
        failed: is_failed || health.as_ref().is_some_and(Health::has_failure),
        chart: record.chart_name().map(Into::into),
        chart_version: record.chart_version().map(Into::into),
        revision: Some(latest.number),
        ready: health.as_ref().map(|health| health.ready),
        total: health.as_ref().map(|health| health.ready + unready.len()),
        updated: latest.created(),
        run: made.as_ref().map(|made| made.id.clone()),
        user: made.as_ref().map(|made| made.user.clone()),
        job: made.as_ref().and_then(|made| made.job.clone()),
        dirty: made.as_ref().filter(|made| made.commit.is_some()).map(|made| made.dirty),
        commit: made.and_then(|made| made.commit),
        detail: detail.lines().next().unwrap_or_default().into(),
        ..line
    })
}

impl Line {
    fn cells(&self) -> [String; 8] {
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
        let style = if self.failed { console::Style::new().red() } else { console::Style::new() };
        [
            self.id.clone(),
            or_dash(
                self.chart
                    .as_ref()
                    .zip(self.chart_version.as_ref())
                    .map(|(name, version)| format!("{name}-{version}")),
            ),
            or_dash(self.revision.map(|number| number.to_string())),
            style.apply_to(&self.status).to_string(),
            or_dash(
                self.ready
                    .zip(self.total)
                    .filter(|(_, total)| *total > 0)
                    .map(|(ready, total)| format!("{ready}/{total}")),
            ),
            or_dash(self.updated.map(output::moment)),
            or_dash(self.user.clone()),
            console::truncate_str(&self.detail, DETAIL_WIDTH, "...").into_owned(),
        ]
    }
}
