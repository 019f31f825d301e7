//! A deploying command from end to end: prepare, check, lock, and then every item as soon as it may start.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::prepare::Failures;
use super::report::{Ledger, Report};
use super::{Orphan, Outcome, Phase, Progress, Run};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{self, Ending};
use crate::helm;
use crate::model::Event;
use crate::plan::Purpose;
use crate::process::stop_if_interrupted;
use crate::sync::lock;
use crate::{log, process};

#[derive(Clone, Copy)]
pub struct Course {
    /// Fire the `prepare` and `cleanup` hooks.
    pub prepare: bool,
    pub prune: bool,
    /// The user is to see the plan, which must then hold until it is carried out.
    pub asks: bool,
}

/// Says whether to go ahead, and to remove these orphans afterwards.
type Approve<'a> = &'a dyn Fn(&[Orphan]) -> Result<bool>;

struct Deployment<'run> {
    run: &'run Arc<Run>,
    /// Of the releases whose values were settled before the run began.
    values: HashMap<usize, helm::Values>,
    failures: Failures,
    ledger: Ledger,
    is_declined: bool,
}

impl Run {
    /// Items' errors are printed as they come; the error returned sums them up.
    pub fn deploy(self: &Arc<Self>, course: Course, approve: Approve) -> (Report, Result<()>) {
        let (values, failures, ledger) = Default::default();
        let mut deployment = Deployment { run: self, values, failures, ledger, is_declined: false };
        let mut body = || deployment.carry_out(course, approve);
        let result = if course.prepare { self.with_file_hooks(body) } else { body() };
        let result = self.release_lock().and(result);
        (if deployment.is_declined { Report::default() } else { deployment.ledger.close(self) }, result)
    }
}

impl Deployment<'_> {
    fn carry_out(&mut self, course: Course, approve: Approve) -> Result<()> {
        let run = self.run;
        run.check_dry_run(course.prune)?;
        if course.prepare {
            self.failures = run.fire_prepare();
        }
        self.check_all()?;
        let orphans = self.lock(course)?;
        if !approve(&orphans)? {
            self.is_declined = true;
            return Ok(());
        }
        let result = (run.fire_for_run(Phase::Start, None, false))
            .and_then(|()| {
                run.put_namespaces_in_place(|title, result| self.ledger.add_namespace(run, title, result))
            })
            .and_then(|()| self.run_graph());
        if result.is_err() && run.settings.caution.rollback_all && process::interrupted().is_none() {
            self.ledger.add_undoing(run, run.undo());
        }
        let result = result.and_then(|()| orphans.iter().try_for_each(|orphan| self.prune(orphan)));
        run.clear_expired_leases();
        run.clean_up_the_rest();
        match (
            run.fire_for_run(Phase::Finish, result.as_ref().err(), self.ledger.changed_something()),
            result,
        ) {
            (Err(later), Err(first)) => Err(first.and(later)),
            (finish, result) => finish.and(result),
        }
    }

    fn check_all(&mut self) -> Result<()> {
        let run = self.run;
        if self.failures.is_empty() || run.settings.keep_going {
            let depths = run.plan.graph.depths();
            let check = move |run: &Arc<Run>, index: usize, release: &Arc<_>| {
                run.preflight(index, release, depths[index] == 0)
            };
            let failures = run.for_each_release(true, check, |index, values| {
                self.values.extend(values.map(|values| (index, values)))
            });
            self.add_failures(failures);
            if run.settings.purpose == Purpose::Deploy && self.failures.is_empty() {
                self.failures = run.check_crds_across_releases();
            }
        }
        self.stop_at_failures("stopped before deploying anything")
    }

    /// Returns the orphans to prune. A run that finds nothing to write takes no lock, and waits for no other.
    fn lock(&mut self, course: Course) -> Result<Vec<Orphan>> {
        let run = self.run;
        let mut orphans = if course.prune { run.orphans()? } else { vec![] };
        let namespaces_change =
            run.classify_namespaces()?.iter().any(|(_, verdict)| verdict.changes_something());
        let all_unchanged =
            run.only_changes() && lock(&run.findings.unchanged).len() == run.plan.selected().len();
        if all_unchanged
            && !run.acts_on_unchanged()
            && !namespaces_change
            && orphans.is_empty()
            && !course.asks
        {
            return Ok(orphans);
        }
        if run.take_lock(&orphans)? && course.prune {
            let still = run.orphans()?;
            orphans.retain(|orphan| still.iter().any(|other| other.release.id == orphan.release.id));
        }
        self.add_failures(run.check_pending());
        self.stop_at_failures("stopped before deploying anything").map(|()| orphans)
    }

    fn add_failures(&mut self, failures: Failures) {
        failures.into_iter().for_each(|(index, error)| _ = self.failures.entry(index).or_insert(error));
    }

    /// Prints each different error once: an unreachable cluster, say, fails every release alike.
    fn stop_at_failures(&mut self, message: &str) -> Result<()> {
        if process::interrupted().is_none() && (self.failures.is_empty() || self.run.settings.keep_going) {
            return Ok(());
        }
        let mut seen = Vec::new();
        for (index, error) in &self.failures {
            self.ledger.end(self.run, *index, Outcome::failed(error), None);
            if !seen.contains(&error.to_string()) {
                seen.push(error.to_string());
                log::error(&error.clone().about(&self.run.names[*index]));
            }
        }
        Err(Diagnostic::new(message))
    }

    fn fire_preapply(&mut self) -> Result<()> {
        let run = self.run;
        let mut order = run.plan.in_stable_order(&run.project);
        // Helmfile fires these in reverse within each file.
        let same_file =
            |a: &usize, b: &usize| Arc::ptr_eq(run.plan.items[*a].file(), run.plan.items[*b].file());
        order.chunk_by_mut(same_file).for_each(<[usize]>::reverse);
        for index in order {
            if self.failures.contains_key(&index) || process::interrupted().is_some() {
                continue;
            }
            let result = run.fire(index, Event::Preapply, None);
            run.observer.observe(Progress::Idle { name: &run.names[index] });
            if let Err(error) = result {
                self.failures.insert(index, error);
                self.stop_at_failures("stopped before syncing any release")?;
            }
        }
        Ok(())
    }

    fn run_graph(&mut self) -> Result<()> {
        let run = self.run;
        if run.only_changes() {
            self.fire_preapply()?;
        }
        let started: Arc<Mutex<HashMap<usize, Instant>>> = Arc::default();
        let (worker, starts) = (run.clone(), started.clone());
        let (values, failures) = (Mutex::new(std::mem::take(&mut self.values)), self.failures.clone());
        let work = move |index: usize| {
            lock(&starts).insert(index, Instant::now());
            let values = lock(&values).remove(&index);
            failures.get(&index).map_or_else(|| worker.take_turn(index, values), |error| Err(error.clone()))
        };
        let mut first_failure = None;
        let endings = graph::drive(&run.plan.graph, run.policy(), work, |index, result| {
            let (name, outcome, started) =
                (&run.names[index], Outcome::of(&result), lock(&started).get(&index).copied());
            let elapsed = started.map(|at| at.elapsed()).unwrap_or_default();
            run.observer.observe(Progress::Ended { name, outcome: &outcome, elapsed });
            if let (Err(error), Outcome::Failed(_)) = (result, &outcome) {
                log::error(&error.about(name));
                first_failure.get_or_insert_with(|| format!("{name} failed: {}", outcome.detail()));
            }
            self.ledger.end(run, index, outcome, started);
        });
        let all_done = endings.iter().all(|ending| *ending == Ending::Done);
        self.ledger.endings = Some(endings);
        if all_done {
            Ok(())
        } else {
            Err(Diagnostic::new(first_failure.unwrap_or_else(|| "interrupted".into())))
        }
    }

    fn prune(&mut self, orphan: &Orphan) -> Result<()> {
        let result = stop_if_interrupted().and_then(|()| self.run.prune(orphan));
        self.ledger.add_pruned(self.run, &orphan.release, &result);
        result.map(drop)
    }
}
