//! How a deploying run ended: the closing table, and the JSON of `--report`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::{output, progress};
use crate::diagnostic::Result;
use crate::execute::{Report, Row};
use crate::history::RUN_ID;
use crate::{disk, log, paths, process, redact};

/// Fields may be added without a new one.
const FORMAT_VERSION: u32 = 1;

pub fn print_table(report: &Report) -> Result<()> {
    print_rows(report)?;
    output::list("\nCould not be undone", &report.not_undone)
}

pub fn print_rows(report: &Report) -> Result<()> {
    if report.rows.is_empty() {
        return Ok(());
    }
    let row = |Row { name, outcome, elapsed, .. }: &Row| {
        [
            name.clone(),
            progress::colour(outcome).apply_to(outcome.word()).to_string(),
            elapsed.map(output::seconds).unwrap_or_default(),
            console::truncate_str(&redact::hide(&outcome.detail()), 100, "...").into_owned(),
        ]
    };
    log::info("");
    let rows: Vec<_> = report.rows.iter().map(row).collect();
    output::print(&output::table(["RELEASE", "OUTCOME", "TIME", "DETAIL"], &rows, "  "))
}

pub struct ReportFile {
    path: PathBuf,
    started: (Timestamp, Instant),
}

impl ReportFile {
    /// Empties the file now, so that a wrong path stops the run before it starts, and no older report passes for this one.
    pub fn create(path: &Path) -> Result<Self> {
        let file = Self { path: paths::absolute(path), started: (Timestamp::now(), Instant::now()) };
        disk::write(&file.path, "").map(|()| file)
    }

    pub fn write(
        &self,
        command: &str,
        environment: &str,
        report: &Report,
        error: Option<&str>,
    ) -> Result<()> {
        let (started, clock) = self.started;
        let seconds = |length: std::time::Duration| length.as_millis() as f64 / 1000.0;
        let row = |row: &Row| {
            json!({
                "id": row.name,
                "type": row.kind,
                "name": row.id.name,
                "namespace": row.id.namespace,
                "context": row.id.context,
                "outcome": row.outcome.word(),
                "reason": row.outcome.detail(),
                "error": row.error,
                "started": row.started.map(|at| seconds(at.duration_since(clock))),
                "seconds": row.elapsed.map(seconds),
            })
        };
        let outcome = match (process::interrupted(), error) {
            (Some(1..), _) => "interrupted",
            (_, Some(_)) => "failed",
            _ => "succeeded",
        };
        let document = json!({
            "version": FORMAT_VERSION,
            "run": *RUN_ID,
            "command": command,
            "environment": environment,
            "outcome": outcome,
            "error": error,
            "started": format!("{started:.3}"),
            "seconds": seconds(clock.elapsed()),
            "releases": report.rows.iter().map(row).collect::<Json>(),
            "notUndone": report.not_undone,
        });
        disk::write(&self.path, format!("{:#}\n", redact::hide_json(document)))
    }
}
