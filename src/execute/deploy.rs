//! A deploying command from end to end: prepare, check, lock, every item as soon as it may start, and prune.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use super::check::{self, Checked};
use super::each::{self, Failures};
use super::examine::Finding;
use super::locking::{self, RunLock};
use super::object_plan::ObjectPlan;
use super::report::{Ledger, Report};
use super::review::{self, Reviewed};
use super::survey::{self, Survey};
use super::turn::{self, Ended, Turn};
use super::undo::Journal;
use super::{crd_order, external, namespaces, order, prepare, prune, saved_plan, trace};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::graph::{Driver, Ending};
use crate::hooks::Phase;
use crate::model::{Event, Release};
use crate::plan::Purpose;
use crate::progress::{Outcome, Progress};
use crate::release::Revision;
use crate::review::saved::SavedPlan;
use crate::run::{Run, RunRelease, Snapshot};
use crate::services::Freshness;
use crate::{lock, log, process};

const NOTHING_DEPLOYED: &str = "stopped before deploying anything";

#[derive(Clone, Copy)]
pub struct DeployOptions {
    /// Fire the `prepare` and `cleanup` hooks.
    pub prepare: bool,
    /// The user is to see the plan, which must then hold until it is carried out.
    pub interactive: bool,
    /// Prune without asking.
    pub yes: bool,
}

/// What the user is asked to agree to.
pub struct Proposal<'a> {
    /// In an interactive run.
    pub survey: Option<&'a Survey>,
    pub orphans: &'a [Arc<Release>],
    /// The objects with data that the run would delete, which need a yes.
    pub data: Vec<String>,
}

/// Says whether to go ahead.
type Approve<'a> = &'a dyn Fn(&Proposal) -> Result<bool>;

/// All that changes during a run. Only the calling thread touches it; workers get values and return values.
struct Deployment<'run> {
    run: &'run Arc<Run>,
    options: DeployOptions,
    saved: Option<Arc<SavedPlan>>,
    snapshot: Snapshot,
    lock: Arc<RunLock>,
    /// Until each release's turn takes its own.
    checked: BTreeMap<usize, Checked>,
    /// The items that the check found the run will leave as they are.
    unchanged: BTreeSet<usize>,
    /// Releases that ship different versions of one CRD.
    warned: BTreeSet<usize>,
    /// The releases whose `cleanup` hooks are due, with their `ctx.changed` once their turn is over.
    uncleaned: BTreeMap<usize, Option<bool>>,
    failures: Failures,
    journal: Journal,
    ledger: Ledger,
}

/// Items' errors are printed as they come; the error returned sums them up.
pub fn deploy(
    run: &Arc<Run>,
    options: DeployOptions,
    saved: Option<Arc<SavedPlan>>,
    approve: Approve,
) -> (Report, Result<()>) {
    let (lock, checked, unchanged, warned, uncleaned, failures, journal, ledger) = Default::default();
    let snapshot = Snapshot::now();
    let mut deployment = Deployment {
        run,
        options,
        saved,
        snapshot,
        lock,
        checked,
        unchanged,
        warned,
        uncleaned,
        failures,
        journal,
        ledger,
    };
    let (mut is_declined, mut has_written, mut has_finished) = (false, false, false);
    let mut body = || {
        let result = deployment.check_and_lock(approve).and_then(|approved| {
            (is_declined, has_written) = (approved.is_none(), approved.is_some());
            approved.map_or(Ok(()), |(objects, orphans)| deployment.write(&objects.into(), &orphans))
        });
        deployment.clean_up();
        has_finished = true;
        if is_declined { result } else { deployment.finish(result) }
    };
    let result = match check::check_dry_run(run) {
        Ok(()) => {
            let result = if options.prepare { prepare::with_file_hooks(run, body) } else { body() };
            if has_finished { result } else { deployment.finish(result) }
        }
        refused => refused,
    };
    let report = if is_declined { Report::default() } else { deployment.ledger.close(run) };
    if has_written {
        trace::leave(run, &report);
    }
    (report, deployment.lock.release().and(result))
}

impl Deployment<'_> {
    /// All that comes before the first write. Returns the object plan and the orphans, or `None` if the user declines.
    fn check_and_lock(&mut self, approve: Approve) -> Result<Option<(ObjectPlan, Vec<Arc<Release>>)>> {
        let (run, DeployOptions { prepare, interactive, .. }) = (self.run, self.options);
        if prepare {
            let (failures, prepared) = prepare::prepare_releases(run);
            (self.failures, self.uncleaned) =
                (failures, prepared.into_iter().map(|index| (index, None)).collect());
        }
        let forbidden = prepare::forbidden_contexts(run, |_| true);
        if !forbidden.is_empty() {
            self.add_failures(forbidden);
            self.report_failures();
            return Err(Diagnostic::new(NOTHING_DEPLOYED));
        }
        let mut reviewed = self.check()?;
        let mut planned = self.check_saved_plan()?;
        // A run that finds nothing to write takes no lock, and waits for no other.
        if self.is_idle()? && reviewed.orphans.is_empty() && !interactive {
            lock::clear_abandoned(
                locking::claims(run, &[]).filter(|_| run.settings.on_failure.lock_timeout.is_some()),
            )?;
            return Ok(Some((reviewed.objects, vec![])));
        }
        let changing = run
            .plan
            .releases()
            .filter(|(index, _)| !self.unchanged.contains(index))
            .map(|(_, release)| release);
        let written: Vec<_> = changing.chain(&reviewed.orphans).map(|release| &**release).collect();
        if self.lock.take(run, &reviewed.orphans, &written)?.had_to_wait {
            // The other run may have changed all that the plan rests on. Only the orphans of before are claimed.
            let claimed = reviewed.orphans;
            reviewed = self.check()?;
            planned = self.check_saved_plan()?;
            reviewed.orphans.retain(|orphan| claimed.iter().any(|other| other.id == orphan.id));
        } else {
            // Another run may have ended since the records were listed.
            self.snapshot.listing = Snapshot::of_run(run).listing;
            if !self.checked.keys().all(|index| self.has_same_record(*index)) {
                self.snapshot.freshness = self.snapshot.freshness.after_write();
                planned = self.check_saved_plan()?;
            }
        }
        self.add_failures(locking::check_pending(run, &self.lock, &self.snapshot));
        self.stop_at_failures(NOTHING_DEPLOYED)?;
        reviewed.objects.approved = planned.map(|survey| survey.going);
        reviewed.ask(interactive.then(|| self.survey()).transpose()?.as_ref(), approve)
    }

    fn survey(&self) -> Result<Survey> {
        let items = self.run.plan.releases().map(|(index, _)| self.item(index)).collect();
        survey::survey_of(self.run, &self.snapshot, items)
    }

    /// The survey that has been found to be the saved plan, if there is one.
    fn check_saved_plan(&self) -> Result<Option<Survey>> {
        let Some(saved) = &self.saved else { return Ok(None) };
        let survey = self.survey()?;
        saved
            .check(&saved_plan::items(self.run, &self.snapshot, &survey, saved.basis)?)
            .map(|()| Some(survey))
    }

    fn check(&mut self) -> Result<Reviewed> {
        let run = self.run;
        self.snapshot = Snapshot::of_run(run);
        check::warn_if_nothing_waits(run);
        let (unfit, externals) = external::check(run);
        self.add_failures(unfit);
        if each::are_tolerated(run, &self.failures) {
            each::warm_up(run, &self.snapshot);
            let depths = run.plan.graph.depths();
            let check = move |item: RunRelease| {
                let is_first = depths[item.index] == 0;
                check::check(item, is_first)
            };
            let keep = |index, checked| _ = self.checked.insert(index, checked);
            let failures = each::for_each(run, each::selected(run, &self.snapshot), true, check, keep);
            self.add_failures(failures);
            if run.command().purpose == Purpose::Deploy && self.failures.is_empty() {
                (self.failures, self.warned) = crd_order::check(run, &self.snapshot, &self.checked);
            }
        }
        self.stop_at_failures(NOTHING_DEPLOYED)?;
        let mut reviewed = review::review(run, &self.snapshot, &self.checked, self.options)?;
        self.unchanged = std::mem::take(&mut reviewed.unchanged);
        self.unchanged.extend(externals);
        self.add_failures(std::mem::take(&mut reviewed.failures));
        // What would lose data stops the whole run, even under --keep-going.
        if reviewed.must_stop {
            self.report_failures();
            reviewed.orphan_errors.iter().for_each(log::error);
            return Err(Diagnostic::new(NOTHING_DEPLOYED));
        }
        self.stop_at_failures(NOTHING_DEPLOYED).map(|()| reviewed)
    }

    /// False also if the check has not read it.
    fn has_same_record(&self, index: usize) -> bool {
        let (item, found) = (self.item(index), self.checked[&index].finding.as_ref());
        let now = || item.destination().and_then(|destination| item.latest(&destination));
        item.release.is_manifest_set()
            || found.and_then(Finding::assessment).is_some_and(|found| {
                now().is_ok_and(|now| Revision::is_same(found.latest.as_ref(), now.as_ref()))
            })
    }

    fn is_idle(&self) -> Result<bool> {
        let run = self.run;
        Ok(!namespaces::compare(run)?.iter().any(|(_, verdict)| verdict.changes_something())
            && run.command().skips_unchanged()
            && run.plan.selected().into_iter().all(|index| self.unchanged.contains(&index))
            && !order::acts_on_unchanged(run))
    }

    fn write(&mut self, objects: &Arc<ObjectPlan>, orphans: &[Arc<Release>]) -> Result<()> {
        let run = self.run;
        let result = (self.fire_run_hooks(Phase::Start, None))
            .and_then(|()| self.apply_namespaces())
            .and_then(|()| self.fire_preapply())
            .and_then(|()| self.take_turns(objects));
        if result.is_err() && run.settings.on_failure.rollback_all && process::interrupted().is_none() {
            std::mem::take(&mut self.journal).undo(run, &self.lock, objects, &mut self.ledger);
        }
        let result = result.and_then(|()| orphans.iter().try_for_each(|orphan| self.prune(objects, orphan)));
        self.lock.held().iter().for_each(|held| held.clear_expired());
        result
    }

    /// Tells `on_finish` how the run has ended, also if that was in its checks.
    fn finish(&mut self, result: Result<()>) -> Result<()> {
        let cause = self.failures.iter().next().filter(|_| self.ledger.endings.is_none());
        let error = result.as_ref().err().map(|error| match cause {
            Some((index, cause)) => Diagnostic::new(format!(
                "{}: {} failed: {}",
                error.message(),
                self.run.names[*index],
                cause.headline()
            )),
            None => error.clone(),
        });
        let finished = self.fire_run_hooks(Phase::Finish, error.as_ref());
        diagnostic::both(result, finished)
    }

    fn fire_run_hooks(&mut self, phase: Phase, error: Option<&Diagnostic>) -> Result<()> {
        let (run, mut failures) = (self.run, Vec::new());
        for hook in run.run_hooks(phase) {
            let mut call = run.file_call(phase, &hook.file).after(error);
            call.changed = self.ledger.changed_something_in(run, &hook.file.scope);
            self.journal.add_irreversible(format!("the script's on_{}", phase.name()));
            let call = Arc::new(call);
            failures.extend(run.script.run_hook(hook).fire(&call).err());
            self.snapshot.freshness = call.freshness_after(self.snapshot.freshness);
            // One team's notice must not depend on another's.
            if phase == Phase::Start && !failures.is_empty() {
                break;
            }
        }
        Diagnostic::all(failures)
    }

    fn apply_namespaces(&mut self) -> Result<()> {
        for namespace in namespaces::declared(self.run)? {
            let result = namespace.apply();
            self.ledger.add_namespace(self.run, &namespace, &result);
            if let Outcome::Changed(_) = result? {
                self.journal.add_irreversible(format!("the {}", namespace.title()));
                self.snapshot.freshness = self.snapshot.freshness.after_write();
            }
        }
        Ok(())
    }

    fn fire_preapply(&mut self) -> Result<()> {
        let run = self.run;
        let mut order = run.plan.in_stable_order(&run.project);
        // Helmfile fires these in reverse within each file.
        let same_file =
            |a: &usize, b: &usize| Arc::ptr_eq(run.plan.items[*a].file(), run.plan.items[*b].file());
        order.chunk_by_mut(same_file).for_each(<[usize]>::reverse);
        order.retain(|index| run.command().skips_unchanged() && run.plan.items[*index].release().is_some());
        for index in order {
            if self.failures.contains_key(&index) || process::interrupted().is_some() {
                continue;
            }
            let mut item = self.item(index);
            let result = self.journal.fire(&mut item, Event::Preapply, None, |all| all);
            item.reporter().idle();
            self.snapshot = item.snapshot;
            if let Err(error) = result {
                self.failures.insert(index, error);
                self.stop_at_failures("stopped before syncing any release")?;
            }
        }
        Ok(())
    }

    fn take_turns(&mut self, objects: &Arc<ObjectPlan>) -> Result<()> {
        let run = self.run;
        let mut driver = Driver::new(&run.plan.graph, run.policy());
        driver.schedule.tolerated =
            run.plan.selected().into_iter().filter(|index| run.goes_on_after(*index)).collect();
        let (mut starts, mut seen, mut first_failure) = (HashMap::new(), BTreeSet::new(), None);
        while let Some((index, ended)) = driver.next(|index| {
            starts.insert(index, Instant::now());
            self.work_of(objects, index, !seen.insert(run.plan.items[index].id()))
        }) {
            let (name, result) = (&run.names[index], ended.and_then(|ended| self.absorb(index, ended)));
            let (outcome, started) = (Outcome::of(&result), starts[&index]);
            driver.schedule.finish(index, result.is_ok());
            run.observer.observe(Progress::Ended { name, outcome: &outcome, elapsed: started.elapsed() });
            self.ledger.end_with(run, index, &result, Some(started));
            if let (Err(error), Outcome::Failed(why)) = (result, &outcome) {
                log::error(&error.about(name));
                first_failure.get_or_insert_with(|| format!("{name} failed: {why}"));
            }
        }
        let endings = self.ledger.endings.insert(driver.schedule.into_endings());
        match endings.iter().all(|ending| *ending == Ending::Done) {
            true => Ok(()),
            false => Err(Diagnostic::new(first_failure.unwrap_or_else(|| "interrupted".into()))),
        }
    }

    /// `is_repeat` is for a release that two files declare, whose record an earlier turn may have written.
    fn work_of(
        &mut self,
        objects: &Arc<ObjectPlan>,
        index: usize,
        is_repeat: bool,
    ) -> Box<dyn FnOnce() -> Result<Ended> + Send> {
        if let Some(error) = self.failures.get(&index).cloned() {
            return Box::new(|| Err(error));
        }
        self.run.services.clusters.settle(&self.run.plan.items[index].route());
        if let Some(task) = self.run.plan.items[index].task().cloned() {
            let (run, freshness) = (self.run.clone(), self.snapshot.freshness);
            return Box::new(move || Ok(turn::run_task(&run, index, &task, freshness)));
        }
        if let Some(declared) = self.run.plan.items[index].external().cloned() {
            let (run, freshness, had_to_wait) =
                (self.run.clone(), self.snapshot.freshness, !self.unchanged.contains(&index));
            return Box::new(move || {
                let result = external::wait(&run, index, &declared);
                // It may have brought CRDs and objects that charts look up.
                let freshness = if had_to_wait { freshness.after_write() } else { freshness };
                Ok(Ended { result, freshness, journal: Journal::default(), uncleaned: None })
            });
        }
        let mut item = self.item(index);
        if is_repeat {
            item.snapshot.freshness = Freshness::now();
        }
        let turn = Turn {
            item,
            lock: self.lock.clone(),
            objects: objects.clone(),
            saved: self.saved.clone(),
            journal: Journal::default(),
            cleanup_is_due: self.uncleaned.remove(&index).is_some(),
            has_warning: self.warned.contains(&index),
        };
        let checked = self.checked.remove(&index).unwrap_or_default();
        Box::new(|| Ok(turn.take(checked)))
    }

    fn absorb(&mut self, index: usize, ended: Result<Ended>) -> Result<Outcome> {
        let Ended { result, freshness, journal, uncleaned } = ended?;
        self.snapshot.freshness = self.snapshot.freshness.max(freshness);
        self.journal.append(journal);
        self.uncleaned.extend(uncleaned.map(|item| (index, Some(item.changed))));
        result
    }

    fn prune(&mut self, objects: &ObjectPlan, orphan: &Arc<Release>) -> Result<()> {
        let lock = process::stop_if_interrupted().and_then(|()| self.lock.over(self.run, orphan));
        let result = lock.and_then(|lock| prune::prune(self.run, &lock, objects, orphan));
        self.ledger.add_pruned(self.run, orphan, &result);
        result.map(drop)
    }

    fn clean_up(&mut self) {
        for (index, changed) in std::mem::take(&mut self.uncleaned) {
            let item = self.item(index);
            prepare::clean_up(RunRelease { changed: changed.unwrap_or(item.changed), ..item });
        }
    }

    /// A release, with what the check found of it.
    fn item(&self, index: usize) -> RunRelease {
        let desired = self.checked.get(&index).and_then(|checked| checked.desired.clone());
        RunRelease {
            desired,
            changed: !self.unchanged.contains(&index),
            ..RunRelease::new(self.run, index, &self.snapshot)
        }
    }

    fn add_failures(&mut self, failures: Failures) {
        failures.into_iter().for_each(|(index, error)| _ = self.failures.entry(index).or_insert(error));
    }

    fn stop_at_failures(&mut self, message: &str) -> Result<()> {
        if process::interrupted().is_none() && each::are_tolerated(self.run, &self.failures) {
            return Ok(());
        }
        self.report_failures();
        Err(Diagnostic::new(message))
    }

    /// Prints each different error once: an unreachable cluster, say, fails every release alike.
    fn report_failures(&mut self) {
        let mut seen = BTreeSet::new();
        for (index, error) in &self.failures {
            self.ledger.end_with(self.run, *index, &Err(error.clone()), None);
            if seen.insert(error.to_string()) {
                log::error(&error.clone().about(&self.run.names[*index]));
            }
        }
    }
}
