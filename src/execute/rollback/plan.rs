//! What `rollback` would do to each release, and what it leaves as it is. It reads, and writes nothing.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use crate::cluster::Provenance;
use crate::cluster::records::Summary;
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::Verdict;
use crate::execute::check::Checked;
use crate::execute::examine::{self, Finding};
use crate::execute::object_plan::ObjectPlan;
use crate::execute::{each, namespaces};
use crate::helm::{HookProgress, Status};
use crate::history::{self, History, Target};
use crate::model::Event;
use crate::ownership::{AtRisk, Footprint, Refusal};
use crate::release::{self, Destination, Revision, former_secrets};
use crate::run::{Run, RunRelease, Snapshot};

pub struct RollbackPlan {
    /// The run to go back to, or else the run to undo.
    pub run: Provenance,
    /// In the order in which they would be taken back.
    pub verdicts: Vec<(usize, Verdict)>,
    pub not_undone: Vec<String>,
    /// The objects with data that would be deleted, which need a yes.
    pub at_risk: Vec<AtRisk>,
    pub(super) steps: BTreeMap<usize, Step>,
    pub(super) objects: ObjectPlan,
}

pub(super) struct Step {
    pub latest: Revision,
    /// With none, it is uninstalled.
    pub target: Option<Revision>,
    pub finding: Finding,
}

/// With `asks`, deleting data is left to the question, and is otherwise refused.
pub(super) fn plan(run: &Arc<Run>, to: Option<&str>, asks: bool) -> Result<RollbackPlan> {
    let history = Arc::new(super::history(run)?);
    let (named, firsts) = history.undone(to, run.services.author.environment())?;
    let snapshot = Snapshot::of_one_release();
    let items = firsts.keys().map(|index| RunRelease::new(run, *index, &snapshot)).collect();
    let (all, from) = (history.clone(), firsts.clone());
    let (mut checked, mut revisions, mut not_undone) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    let work = move |item: RunRelease| step(&item, &all.releases[&item.index], from[&item.index]);
    let failures = each::for_each(run, items, true, work, |index, (step, notes)| {
        not_undone.insert(index, notes);
        if let Some(Step { latest, target, finding }) = step {
            checked.insert(index, Checked { finding: Some(finding), ..Checked::default() });
            revisions.insert(index, (latest, target));
        }
    });
    each::refuse(run, failures)?;

    let (objects, reviews) = ObjectPlan::new(run, &snapshot, &checked, &[])?;
    let (mut verdicts, mut at_risk, mut failures) = (Vec::new(), Vec::new(), each::Failures::new());
    for (index, review) in reviews.items {
        let (mut review, mut errors) = (review?, Vec::new());
        for refusal in review.refusals {
            match refusal {
                Refusal::NeedsConsent(_, objects) if asks => at_risk.extend(objects),
                refusal => errors.push(refusal.error().clone()),
            }
        }
        failures.extend(Diagnostic::all(errors).err().map(|error| (index, error)));
        let foreign = history.releases[&index]
            .iter()
            .filter(|one| one.revision >= firsts[&index] && one.provenance.is_none());
        review.verdict.reason.extend(
            foreign.map(|one| format!("; undoes revision {}, which rrun did not make", one.revision)),
        );
        verdicts.push((index, review.verdict));
    }
    each::refuse(run, failures)?;
    let depths = run.plan.graph.depths();
    verdicts.sort_by_key(|(index, _)| (depths[*index], std::cmp::Reverse(*index)));

    let steps = revisions.into_iter().filter_map(|(index, (latest, target))| {
        let finding =
            checked.remove(&index)?.finding.filter(|finding| finding.verdict().changes_something())?;
        Some((index, Step { latest, target, finding }))
    });
    let not_undone =
        not_undone.into_values().flatten().chain(beyond_releases(run, &history, &firsts)?).collect();
    Ok(RollbackPlan { run: named, verdicts, not_undone, at_risk, steps: steps.collect(), objects })
}

/// Takes back the revisions from `first` on. Also says what of their work stays.
fn step(item: &RunRelease, revisions: &[Summary], first: u32) -> Result<(Option<Step>, Vec<String>)> {
    let (destination, name) = (item.destination()?, item.name());
    let Some(latest) = destination.latest()? else {
        return Ok((None, vec![format!("the uninstall of {name}")]));
    };
    let undone = || revisions.iter().filter(|one| one.revision >= first);
    if undone().any(|one| one.provenance.as_ref().is_some_and(|made| made.reinstalled)) {
        return Err(gone("`updateStrategy` has reinstalled it, and its earlier revisions are gone".into()));
    }
    let target = match find_target(&destination, revisions, first)? {
        (Target::NeverDeployed, _) => {
            return Ok((None, vec![format!("{name}, which had no deployed revision before")]));
        }
        (Target::Gone(number), _) => {
            return Err(gone(format!("revision {number} is gone"))
                .note("Helm keeps only the latest `historyMax` revisions"));
        }
        (_, target) => target,
    };
    if target.is_none()
        && (item.is_protected() || latest.summary().is_some_and(|summary| summary.is_protected))
    {
        return Err(Diagnostic::new("it was not installed before, and is protected from being uninstalled")
            .help(format!("leave it out with -l name!={}", item.release.id.name)));
    }
    let values = examine::values_if_they_load(item);
    [&latest]
        .into_iter()
        .chain(&target)
        .try_for_each(|one| former_secrets::register(&destination, one, &values))?;
    let (verdict, footprint) =
        release::assess_revert(&destination, &item.options()?, &latest, target.as_ref())?;

    let footprint =
        Footprint { undoes_since: undone().next().and_then(|one| one.created.parse().ok()), ..footprint };
    let hooks =
        [Event::Preapply, Event::Presync, Event::Postsync].into_iter().filter(|event| item.has_hooks(*event));
    let mut stays =
        Vec::from_iter(hooks.map(|event| format!("what the {} hooks of {name} did", event.name())));
    let record = latest.record()?;
    let has_run = |event: &&str| {
        matches!(record.hook_progress(event), HookProgress::Succeeded | HookProgress::Unfinished)
    };
    let in_chart = release::hook_events(latest.number == 1).into_iter().filter(has_run);
    stays.extend(in_chart.map(|event| format!("what the {event} hooks in the chart of {name} did")));
    stays.extend((!latest.stamp().crds.is_empty()).then(|| format!("the CRDs in the chart of {name}")));
    Ok((Some(Step { latest, target, finding: Finding::Rollback(verdict, footprint.into()) }), stays))
}

fn gone(message: String) -> Diagnostic {
    Diagnostic::new(message)
        .help("check out the commit that you want and run `apply`, or leave the release out with -l")
}

fn find_target(
    destination: &Destination,
    revisions: &[Summary],
    first: u32,
) -> Result<(Target, Option<Revision>)> {
    let mut statuses: Vec<_> = revisions.iter().map(|one| (one.revision, one.status)).collect();
    loop {
        let found = history::target(&statuses, first);
        let Target::Revision(number) = found else { return Ok((found, None)) };
        let Some(revision) = destination.revision(number)? else { return Ok((Target::Gone(number), None)) };
        if revision.status == Status::Deployed || !revision.record()?.had_failed() {
            return Ok((found, Some(revision)));
        }
        statuses
            .iter_mut()
            .filter(|(other, _)| *other == number)
            .for_each(|(_, status)| *status = Status::Failed);
    }
}

/// What has no revisions, or is not this run's to take back.
fn beyond_releases(run: &Run, history: &History, undone: &BTreeMap<usize, u32>) -> Result<Vec<String>> {
    let runs = history.runs_in(undone);
    let others = history
        .others
        .iter()
        .filter(|one| one.provenance.as_ref().is_some_and(|made| runs.contains(&&*made.id)));
    let others = others
        .map(|one| format!("{}/{}, which is not selected or no longer declared", one.namespace, one.name));
    let mut all: Vec<_> = others.unique().collect();
    for (index, item) in run.plan.items.iter().enumerate() {
        let (name, is_selected) = (&run.names[index], run.plan.graph.is_work(index));
        all.extend(match item.release() {
            None => item.task().map(|_| format!("what the task {name} did")),
            Some(_) if !is_selected => None,
            Some(release) if release.is_manifest_set() => {
                Some(format!("the manifest set {name}, which has no revisions"))
            }
            Some(release) if release.installed || history.releases.contains_key(&index) => None,
            Some(_) => Some(format!("the uninstall of {name}, if it was installed")),
        });
    }
    all.extend(namespaces::declared(run)?.iter().map(|namespace| format!("the {}", namespace.title())));
    Ok(all)
}
