//! A deploying command from end to end: prepare, check, and then every item as soon as it may start.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::prepare::Failures;
use super::{Outcome, Phase, Progress, Run};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{self, Ending, Schedule};
use crate::helm;
use crate::model::Event;
use crate::sync::lock;
use crate::{log, process};

/// How each selected item ended, in the order of output.
#[derive(Default)]
pub struct Report {
    pub rows: Vec<Row>,
}

pub struct Row {
    pub item: usize,
    pub outcome: Outcome,
    pub elapsed: Option<Duration>,
}

impl Report {
    pub fn changed_something(&self) -> bool {
        self.rows.iter().any(|row| matches!(row.outcome, Outcome::Changed(_)))
    }
}

/// What is known of the items so far.
#[derive(Default)]
struct Ledger {
    values: HashMap<usize, helm::Values>,
    failures: Failures,
    ended: HashMap<usize, (Outcome, Option<Duration>)>,
    endings: Option<Vec<Ending>>,
}

impl Run {
    /// Items' errors are printed as they come; the error returned sums them up. `prepare` says whether to
    /// fire the `prepare` and `cleanup` hooks.
    pub fn deploy(self: &Arc<Self>, prepare: bool) -> (Report, Result<()>) {
        let mut ledger = Ledger::default();
        let mut body = || {
            if prepare {
                ledger.failures = self.fire_prepare();
            }
            self.check_all(&mut ledger)?;
            let result =
                self.fire_for_run(Phase::Start, None, false).and_then(|()| self.run_graph(&mut ledger));
            self.clean_up_the_rest();
            let changed = ledger.ended.values().any(|(outcome, _)| matches!(outcome, Outcome::Changed(_)));
            match (self.fire_for_run(Phase::Finish, result.as_ref().err(), changed), result) {
                (Err(later), Err(first)) => Err(first.and(later)),
                (finish, result) => finish.and(result),
            }
        };
        let result = if prepare { self.with_file_hooks(body) } else { body() };
        (self.report(ledger), result)
    }

    fn check_all(self: &Arc<Self>, ledger: &mut Ledger) -> Result<()> {
        if ledger.failures.is_empty() || self.settings.keep_going {
            let depths = self.plan.graph.depths();
            let check = move |run: &Arc<Self>, index: usize, release: &Arc<_>| {
                run.preflight(index, release, depths[index] == 0)
            };
            let failures = self.for_each_release(true, check, |index, values| {
                ledger.values.extend(values.map(|values| (index, values)))
            });
            failures.into_iter().for_each(|(index, error)| _ = ledger.failures.entry(index).or_insert(error));
        }
        if process::interrupted().is_none() && (ledger.failures.is_empty() || self.settings.keep_going) {
            return Ok(());
        }
        self.print_failures(ledger);
        Err(Diagnostic::new("stopped before deploying anything"))
    }

    /// Prints each different error once: an unreachable cluster, say, fails every release alike.
    fn print_failures(&self, ledger: &mut Ledger) {
        let mut seen = Vec::new();
        for (index, error) in &ledger.failures {
            ledger.ended.insert(*index, (failed(error), None));
            if !seen.contains(&error.to_string()) {
                seen.push(error.to_string());
                log::error(&error.clone().about(&self.names[*index]));
            }
        }
    }

    fn fire_preapply(self: &Arc<Self>, ledger: &mut Ledger) -> Result<()> {
        let mut order = self.plan.in_stable_order(&self.project);
        // Helmfile fires these in reverse within each file.
        let same_file =
            |a: &usize, b: &usize| Arc::ptr_eq(self.plan.items[*a].file(), self.plan.items[*b].file());
        order.chunk_by_mut(same_file).for_each(<[usize]>::reverse);
        for index in order {
            if ledger.failures.contains_key(&index) || process::interrupted().is_some() {
                continue;
            }
            let result = self.fire(index, Event::Preapply, None);
            self.observer.observe(Progress::Idle { name: &self.names[index] });
            if let Err(error) = result {
                ledger.failures.insert(index, error);
                if !self.settings.keep_going {
                    self.print_failures(ledger);
                    return Err(Diagnostic::new("stopped before syncing any release"));
                }
            }
        }
        Ok(())
    }

    fn run_graph(self: &Arc<Self>, ledger: &mut Ledger) -> Result<()> {
        if self.settings.command == "apply" {
            self.fire_preapply(ledger)?;
        }
        let started: Arc<Mutex<HashMap<usize, Instant>>> = Arc::default();
        let (run, starts) = (self.clone(), started.clone());
        let (values, failures) = (Mutex::new(std::mem::take(&mut ledger.values)), ledger.failures.clone());
        let work = move |index: usize| {
            lock(&starts).insert(index, Instant::now());
            let values = lock(&values).remove(&index);
            failures.get(&index).map_or_else(|| run.take_turn(index, values), |error| Err(error.clone()))
        };
        let mut first_failure = None;
        let endings = graph::drive(&self.plan.graph, self.policy(), work, |index, result| {
            let name = &self.names[index];
            let elapsed = lock(&started).get(&index).map(Instant::elapsed).unwrap_or_default();
            let outcome = result.as_ref().map_or_else(failed, Outcome::clone);
            self.observer.observe(Progress::Ended { name, outcome: &outcome, elapsed });
            if let Err(error) = result {
                log::error(&error.about(name));
                first_failure.get_or_insert_with(|| format!("{name} failed: {}", outcome.detail()));
            }
            ledger.ended.insert(index, (outcome, Some(elapsed)));
        });
        let all_done = endings.iter().all(|ending| *ending == Ending::Done);
        ledger.endings = Some(endings);
        if all_done {
            Ok(())
        } else {
            Err(Diagnostic::new(first_failure.unwrap_or_else(|| "interrupted".into())))
        }
    }

    fn report(&self, mut ledger: Ledger) -> Report {
        let endings = ledger.endings.unwrap_or_else(|| {
            let failed: Vec<_> = ledger.ended.keys().copied().collect();
            Schedule::new(&self.plan.graph, self.policy()).abandon(&failed)
        });
        let mut order = self.plan.selected();
        let depths = self.plan.graph.depths();
        order.sort_by_key(|index| depths[*index]);
        let row = |item: usize| {
            let (outcome, elapsed) = ledger.ended.remove(&item).unwrap_or_else(|| match endings[item] {
                Ending::Blocked(by) => (Outcome::Blocked(self.names[by].clone()), None),
                _ => (Outcome::Cancelled, None),
            });
            Row { item, outcome, elapsed }
        };
        Report { rows: order.into_iter().map(row).collect() }
    }
}

fn failed(error: &Diagnostic) -> Outcome {
    Outcome::Failed(error.message().lines().next().unwrap_or_default().into())
}
