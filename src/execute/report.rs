//! How each part of a deploying run ended.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{Ending, Schedule};
use crate::log;
use crate::manifests::namespaces::ClusterNamespace;
use crate::model::{Release, ReleaseId, ScriptScope};
use crate::progress::Outcome;
use crate::run::Run;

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
    /// "release", "manifests", "external", "task" or "namespace".
    pub kind: &'static str,
    pub id: ReleaseId,
    pub outcome: Outcome,
    /// The whole message, of which a failed outcome has the first line.
    pub error: Option<String>,
    pub started: Option<Instant>,
    pub elapsed: Option<Duration>,
}

impl Report {
    pub fn changed_something(&self) -> bool {
        self.rows.iter().any(|row| matches!(row.outcome, Outcome::Changed(_)))
    }
}

impl Row {
    fn new(name: String, kind: &'static str, id: ReleaseId, outcome: Outcome) -> Self {
        Self { name, kind, id, outcome, error: None, started: None, elapsed: None }
    }

    fn of_release(release: &Release, outcome: Outcome) -> Self {
        Self::new(release.id.to_string(), release.kind(), release.id.clone(), outcome)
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
    pub not_undone: Vec<String>,
}

impl Ledger {
    pub fn end_with(&mut self, run: &Run, index: usize, result: &Result<Outcome>, started: Option<Instant>) {
        self.end(run, index, Outcome::of(result), started);
        self.items
            .entry(index)
            .and_modify(|row| row.error = result.as_ref().err().map(Diagnostic::hidden_message));
    }

    fn end(&mut self, run: &Run, index: usize, outcome: Outcome, started: Option<Instant>) {
        let item = &run.plan.items[index];
        let row = Row::new(item.id(), item.kind(), item.address(), outcome);
        self.items.insert(index, Row { started, elapsed: started.map(|at| at.elapsed()), ..row });
    }

    pub fn add_namespace(&mut self, run: &Run, namespace: &ClusterNamespace, result: &Result<Outcome>) {
        let (context, name) = (namespace.context.into(), namespace.declared.name.clone());
        let id = ReleaseId { context, namespace: String::new(), name };
        self.namespaces
            .push(announced(run, Row::new(namespace.title(), "namespace", id, Outcome::of(result))));
    }

    pub fn add_pruned(&mut self, run: &Run, release: &Release, result: &Result<Outcome>) {
        self.pruned.push(announced(run, Row::of_release(release, Outcome::of(result))));
    }

    /// `result` says what became of the item: "back to revision 3".
    pub fn add_undone(&mut self, run: &Run, index: usize, result: Result<String>) {
        let Some(row) = self.items.get_mut(&index) else { return };
        match (result, &row.outcome) {
            (Err(error), _) => log::error(&error.about(&format!("{}: cannot roll back", run.names[index]))),
            (Ok(now), Outcome::Failed(why)) => row.outcome = Outcome::Failed(format!("{now}; {why}")),
            (Ok(now), _) => row.outcome = Outcome::RolledBack(now),
        }
    }

    /// A nested script hears only of its own releases and tasks.
    pub fn changed_something_in(&self, run: &Run, scope: &ScriptScope) -> bool {
        let items =
            self.items.iter().filter(|(index, _)| scope.contains(&run.plan.items[**index].file().scope));
        let others = self.namespaces.iter().chain(&self.pruned).filter(|_| !scope.is_nested());
        items.map(|(_, row)| row).chain(others).any(|row| matches!(row.outcome, Outcome::Changed(_)))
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

/// What is not in the graph has had no line yet.
fn announced(run: &Run, row: Row) -> Row {
    run.reporter(&row.name).say(&format!("{}: {}", row.outcome.word(), row.outcome.detail()));
    row
}
