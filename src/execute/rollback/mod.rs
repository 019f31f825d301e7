//! `rollback` from end to end: plan, lock, ask, and each release after those that need it.

mod plan;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

pub use self::plan::RollbackPlan;
use self::plan::Step;
use super::locking::RunLock;
use super::object_plan::ObjectPlan;
use super::report::{Ledger, Report};
use super::{each, prepare, trace};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::{Driver, Ending};
use crate::history::History;
use crate::log;
use crate::progress::{Outcome, Progress};
use crate::release::{self, Held, Options, Revision, recover, stamp};
use crate::run::{Run, RunRelease, Snapshot};

/// Of the selected releases.
pub fn history(run: &Arc<Run>) -> Result<History> {
    History::read(&each::describe(run, |item| item.destination())?)
}

/// `approve` gets the plan, with the Leases held if there is anything to do, and says whether to go ahead.
pub fn rollback(
    run: &Arc<Run>,
    to: Option<&str>,
    asks: bool,
    approve: &dyn Fn(&RollbackPlan) -> Result<bool>,
) -> (Report, Result<()>) {
    let lock = Arc::<RunLock>::default();
    let planned = plan_and_lock(run, to, asks, &lock).and_then(|plan| Ok(approve(&plan)?.then_some(plan)));
    let (report, result) = match planned {
        Ok(Some(plan)) => carry_out(run, plan, &lock),
        other => (Report::default(), other.map(drop)),
    };
    trace::leave(run, &report);
    (report, lock.release().and(result))
}

fn plan_and_lock(run: &Arc<Run>, to: Option<&str>, asks: bool, lock: &RunLock) -> Result<RollbackPlan> {
    each::refuse(run, prepare::forbidden_contexts(run, |_| true))?;
    let plan = plan::plan(run, to, asks)?;
    let written: Vec<_> = plan.steps.keys().map(|index| &*run.project.releases[*index]).collect();
    if written.is_empty() {
        return Ok(plan);
    }
    let held = lock.take(run, &[], &written)?;
    let now = history(run)?.undone(to, run.services.author.environment())?;
    let check = |index: usize, step: &Step| {
        let destination = RunRelease::new(run, index, &Snapshot::of_one_release()).destination()?;
        if now.0.id != plan.run.id || !Revision::is_same(Some(&step.latest), destination.latest()?.as_ref()) {
            return Err(Diagnostic::new("another run has deployed since this one began")
                .help("see `rrun history`, and run again"));
        }
        let forced = run.settings.on_failure.recover || !step.latest.status.is_pending();
        recover::check_allowed(&destination, &held, forced, &step.latest)
    };
    let failures = plan.steps.iter().filter_map(|(index, step)| Some((*index, check(*index, step).err()?)));
    each::refuse(run, failures.collect()).map(|()| plan)
}

fn carry_out(run: &Arc<Run>, plan: RollbackPlan, lock: &Arc<RunLock>) -> (Report, Result<()>) {
    let RollbackPlan { mut steps, mut objects, at_risk, not_undone, .. } = plan;
    objects.consent.confirmed.extend(at_risk.into_iter().map(|one| (one.cluster, one.id)));
    objects.approved = Some(objects.going.clone());
    let (objects, involved) =
        (Arc::new(objects), Vec::from_iter(steps.keys().map(|index| run.plan.items[*index].id())));
    let (mut driver, mut ledger, mut starts) =
        (Driver::new(&run.plan.graph, run.policy()), Ledger::default(), BTreeMap::new());
    while let Some((index, result)) = driver.next(|index| {
        let (run, objects, lock, step) = (run.clone(), objects.clone(), lock.clone(), steps.remove(&index));
        starts.insert(index, Instant::now());
        move || {
            step.map(|step| {
                take_back(&RunRelease::new(&run, index, &Snapshot::of_one_release()), &step, &objects, &lock)
            })
            .transpose()
        }
    }) {
        let (name, result) = (&run.names[index], result.flatten());
        driver.schedule.finish(index, result.is_ok());
        let Some(result) = result.transpose() else { continue };
        run.observer.observe(Progress::Ended {
            name,
            outcome: &Outcome::of(&result),
            elapsed: starts[&index].elapsed(),
        });
        ledger.end_with(run, index, &result, Some(starts[&index]));
        result.err().inspect(|error| log::error(&error.clone().about(name)));
    }
    let is_whole =
        ledger.endings.insert(driver.schedule.into_endings()).iter().all(|ending| *ending == Ending::Done);
    let mut report = Report { not_undone, ..ledger.close(run) };
    report.rows.retain(|row| involved.contains(&row.name));
    let unfinished = Diagnostic::new("the rollback is not complete").help(
        "fix the cause above, and then run `rollback --to` with the run of `rrun history` that you want",
    );
    (report, if is_whole { Ok(()) } else { Err(unfinished) })
}

fn take_back(
    item: &RunRelease,
    Step { latest, target, finding }: &Step,
    objects: &ObjectPlan,
    lock: &RunLock,
) -> Result<Outcome> {
    let (destination, reporter, lock) =
        (&item.destination()?, &item.reporter(), lock.over(&item.run, &item.release)?);
    let (writer, plan) = (
        item.run.writer(destination, &lock, reporter),
        objects.permit(Some(item.index), finding, &item.snapshot)?.plan,
    );
    if latest.status.is_pending() {
        latest.mark_failed(false)?;
    }
    let Some(target) = target else {
        reporter.enter("uninstall");
        return release::uninstall(writer, latest, &plan).map(|()| Outcome::RolledBack("uninstalled".into()));
    };
    // Helm would bring back the labels of the older revision.
    let (stack, is_protected) =
        latest.summary().map(|one| (one.stack.clone(), one.is_protected)).unwrap_or_default();
    let options = Options { stack, is_protected, ..item.options()? };
    let held = Held::read(destination, &options, Some(latest))?;
    reporter.enter("rollback");
    let result = release::roll_back(writer, latest, target.number, &plan);
    latest.deployed().inspect(|old| stamp::keep_secret_places(destination, old));
    let made = destination.latest()?.filter(|made| made.number > latest.number);
    let noted = made.iter().try_for_each(|made| {
        stamp::write(destination, &options, made, stamp::of_failure(made))
            .and(held.restore(destination, made))
    });
    let made = made.map(|made| format!(", as revision {}", made.number)).unwrap_or_default();
    result.and(noted).map(|()| Outcome::RolledBack(format!("back to revision {}{made}", target.number)))
}
