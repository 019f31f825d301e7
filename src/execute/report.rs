//! How each part of a deploying run ended.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::safety::Undone;
use super::{Outcome, Progress, Run};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{Ending, Schedule};
use crate::log;
use crate::model::{Release, ReleaseId};

/// Namespaces, the selected items and what was pruned, in that order.
#[derive(Default)]
pub struct Report {
    pub rows: Vec<Row>,
    /// What `--rollback-all` could not take back.
    pub not_undone: Vec<String>,
}

pub struct Row {
    /// A release's or a task's full name, or "namespace NAME".
    pub name: String,
    /// "release", "manifests", "task" or "namespace".
    pub kind: &'static str,
    pub id: ReleaseId,
    pub outcome: Outcome,
    pub started: Option<Instant>,
    pub elapsed: Option<Duration>,
}

impl Report {
    pub fn changed_something(&self) -> bool {
        self.rows.iter().any(|row| matches!(row.outcome, Outcome::Changed(_)))
    }
}

impl Row {
    fn of_release(release: &Release, outcome: Outcome) -> Self {
        let kind = if release.is_manifests() { "manifests" } else { "release" };
        Self {
            name: release.id.to_string(),
            kind,
            id: release.id.clone(),
            outcome,
            started: None,
            elapsed: None,
        }
    }
}

impl Outcome {
    pub fn of(result: &Result<Self>) -> Self {
        match result {
            Ok(outcome) => outcome.clone(),
            Err(error) if error.message() == crate::helm::NEVER_STARTED => Self::Cancelled,
            Err(error) => Self::failed(error),
        }
    }

    pub fn failed(error: &Diagnostic) -> Self {
        Self::Failed(error.message().lines().next().unwrap_or_default().into())
    }
}

/// The report while it is being written.
#[derive(Default)]
pub struct Ledger {
    namespaces: Vec<Row>,
    items: HashMap<usize, Row>,
    pruned: Vec<Row>,
    /// `None` if the graph never started.
    pub endings: Option<Vec<Ending>>,
    not_undone: Vec<String>,
}

impl Ledger {
    pub fn end(&mut self, run: &Run, index: usize, outcome: Outcome, started: Option<Instant>) {
        let item = &run.plan.items[index];
        let row = match item.release() {
            Some(release) => Row::of_release(release, outcome),
            None => {
                let id =
                    ReleaseId { context: item.context().into(), namespace: String::new(), name: item.id() };
                Row { name: item.id(), kind: "task", id, outcome, started: None, elapsed: None }
            }
        };
        self.items.insert(index, Row { started, elapsed: started.map(|at| at.elapsed()), ..row });
    }

    pub fn add_namespace(&mut self, run: &Run, title: String, result: &Result<Outcome>) {
        let (name, context) = title
            .trim_start_matches("namespace ")
            .split_once(" in ")
            .unwrap_or((title.trim_start_matches("namespace "), ""));
        let id = ReleaseId { context: context.into(), namespace: String::new(), name: name.into() };
        let row = Row {
            name: title,
            kind: "namespace",
            id,
            outcome: Outcome::of(result),
            started: None,
            elapsed: None,
        };
        if let Outcome::Changed(_) = row.outcome {
            run.note_lasting(format!("the {}", row.name));
        }
        self.namespaces.push(announced(run, row));
    }

    pub fn add_pruned(&mut self, run: &Run, release: &Release, result: &Result<Outcome>) {
        self.pruned.push(announced(run, Row::of_release(release, Outcome::of(result))));
    }

    pub fn add_undoing(&mut self, run: &Run, (undone, not_undone): (Vec<Undone>, Vec<String>)) {
        for Undone { item, result } in undone {
            let name = &run.names[item];
            run.observer.observe(Progress::Idle { name });
            let Some(row) = self.items.get_mut(&item) else { continue };
            match (result, &row.outcome) {
                (Err(error), _) => log::error(&error.about(&format!("{name}: cannot roll back"))),
                (Ok(now), Outcome::Failed(why)) => row.outcome = Outcome::Failed(format!("{now}; {why}")),
                (Ok(now), _) => row.outcome = Outcome::RolledBack(now),
            }
        }
        self.not_undone = not_undone;
    }

    pub fn changed_something(&self) -> bool {
        let mut rows = self.namespaces.iter().chain(self.items.values()).chain(&self.pruned);
        rows.any(|row| matches!(row.outcome, Outcome::Changed(_)))
    }

    pub fn close(mut self, run: &Run) -> Report {
        let endings = self.endings.take().unwrap_or_else(|| {
            Schedule::new(&run.plan.graph, run.policy())
                .abandon(&self.items.keys().copied().collect::<Vec<_>>())
        });
        let (mut order, depths) = (run.plan.selected(), run.plan.graph.depths());
        order.sort_by_key(|index| depths[*index]);
        for index in order.iter().copied().filter(|index| !self.items.contains_key(index)).collect::<Vec<_>>()
        {
            let outcome = if let Ending::Blocked(by) = endings[index] {
                Outcome::Blocked(run.names[by].clone())
            } else {
                Outcome::Cancelled
            };
            self.end(run, index, outcome, None);
        }
        let items = order.into_iter().filter_map(|index| self.items.remove(&index));
        Report {
            rows: self.namespaces.into_iter().chain(items).chain(self.pruned).collect(),
            not_undone: self.not_undone,
        }
    }
}

/// What is no node of the graph has had no line yet.
fn announced(run: &Run, row: Row) -> Row {
    run.say(&row.name, &format!("{}: {}", row.outcome.word(), row.outcome.detail()));
    row
}
