//! A deploying command from end to end: prepare, check, and then every item as soon as it may start.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::prepare::Failures;
use super::{Orphan, Outcome, Phase, Progress, Run};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{self, Ending, Schedule};
use crate::helm;
use crate::model::Event;
use crate::plan::Purpose;
use crate::sync::lock;
use crate::{log, process};

/// How each selected item ended, in the order of output.
#[derive(Default)]
pub struct Report {
    pub rows: Vec<Row>,
}

/// What the user has agreed to, once all is checked.
pub enum Approval {
    /// Go ahead, and remove these afterwards.
    Given(Vec<Orphan>),
    Refused,
}

pub struct Row {
    /// A release's or a task's full name, or "namespace NAME".
    pub name: String,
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
    namespaces: Vec<Row>,
    pruned: Vec<Row>,
    is_declined: bool,
}

impl Run {
    /// Items' errors are printed as they come; the error returned sums them up. `prepare` says whether to
    /// fire the `prepare` and `cleanup` hooks.
    pub fn deploy(
        self: &Arc<Self>,
        prepare: bool,
        approve: &dyn Fn() -> Result<Approval>,
    ) -> (Report, Result<()>) {
        let mut ledger = Ledger::default();
        let mut body = || {
            if prepare {
                ledger.failures = self.fire_prepare();
            }
            self.check_all(&mut ledger)?;
            let Approval::Given(orphans) = approve()? else {
                ledger.is_declined = true;
                return Ok(());
            };
            let result = (self.fire_for_run(Phase::Start, None, false))
                .and_then(|()| {
                    self.put_namespaces_in_place(|name, result| {
                        ledger.namespaces.push(self.extra_row(name, result))
                    })
                })
                .and_then(|()| self.run_graph(&mut ledger))
                .and_then(|()| self.prune_all(&orphans, &mut ledger));
            self.clean_up_the_rest();
            let extras = ledger.namespaces.iter().chain(&ledger.pruned).map(|row| &row.outcome);
            let changed = ledger
                .ended
                .values()
                .map(|(outcome, _)| outcome)
                .chain(extras)
                .any(|outcome| matches!(outcome, Outcome::Changed(_)));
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
            if self.settings.purpose == Purpose::Deploy && ledger.failures.is_empty() {
                ledger.failures = self.check_crds_across_releases();
                self.classify_namespaces()?;
            }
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
        if self.only_changes() {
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

    fn prune_all(&self, orphans: &[Orphan], ledger: &mut Ledger) -> Result<()> {
        orphans.iter().try_for_each(|orphan| {
            let result = super::lifecycle::stop_if_interrupted().and_then(|()| self.prune(orphan));
            ledger.pruned.push(self.extra_row(orphan.release.id.to_string(), &result));
            result.map(drop)
        })
    }

    /// A row for what is no node of the graph.
    fn extra_row(&self, name: String, result: &Result<Outcome>) -> Row {
        let outcome = result.as_ref().map_or_else(failed, Outcome::clone);
        self.say(&name, &format!("{}: {}", outcome.word(), outcome.detail()));
        Row { name, outcome, elapsed: None }
    }

    fn report(&self, mut ledger: Ledger) -> Report {
        if ledger.is_declined {
            return Report::default();
        }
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
            Row { name: self.plan.items[item].id(), outcome, elapsed }
        };
        let items: Vec<_> = order.into_iter().map(row).collect();
        Report { rows: ledger.namespaces.into_iter().chain(items).chain(ledger.pruned).collect() }
    }
}

fn failed(error: &Diagnostic) -> Outcome {
    Outcome::Failed(error.message().lines().next().unwrap_or_default().into())
}
