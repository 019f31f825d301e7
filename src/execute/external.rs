//! Checks the releases that another project deploys. Nothing here writes.

use std::collections::BTreeSet;

use super::each::Failures;
use crate::chart::admits;
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::diff::{Verb, Verdict};
use crate::helm::Status;
use crate::lock;
use crate::model::External;
use crate::ownership::Refusal;
use crate::progress::Outcome;
use crate::release::Destination;
use crate::run::Run;
use crate::wait::Poll;

enum State {
    /// At this version of its chart.
    Deployed(String),
    BeingDeployed,
    /// This very run deploys it first.
    Coming,
    Unfit(Diagnostic),
}

fn state(run: &Run, index: usize, external: &External) -> Result<State> {
    let (release, range) = (&external.release, &external.version);
    let destination = Destination::resolve(release, &run.services).at(release.span())?;
    // The Lease comes first: a run that ends in between has left its record by then.
    let is_claimed = !is_in_run(run, index)
        && destination.cluster.as_ref().is_some_and(|cluster| lock::is_claimed(cluster, release));
    let unfit = |problem: &str| {
        let error =
            Diagnostic::new(format!("the external release `{}` {problem}", release.id)).at(release.span());
        if is_claimed {
            State::BeingDeployed
        } else {
            State::Unfit(error.help("deploy the project that owns it first"))
        }
    };
    let Some(latest) = destination.latest().at(release.span())? else { return Ok(unfit("is not deployed")) };
    Ok(match latest.status {
        Status::Deployed => match latest.record()?.chart_version().unwrap_or_default() {
            version if admits(range, version)? => State::Deployed(version.into()),
            version => {
                unfit(&format!("is deployed at version {version}, which is not in the range `{range}`"))
            }
        },
        status if status.is_pending() => State::BeingDeployed,
        status => unfit(&format!("has the status `{status}` at revision {}", latest.number)),
    })
}

fn is_in_run(run: &Run, index: usize) -> bool {
    run.plan.needs_of(index).iter().any(|declared| run.plan.graph.is_work(*declared))
}

fn state_before_the_run(run: &Run, index: usize, external: &External) -> Result<State> {
    if is_in_run(run, index) { Ok(State::Coming) } else { state(run, index, external) }
}

/// Before the first write. Also returns those that there is no need to wait for.
pub fn check(run: &Run) -> (Failures, BTreeSet<usize>) {
    let (mut failures, mut deployed) = (Failures::new(), BTreeSet::new());
    for index in run.plan.selected() {
        match run.plan.items[index].external().map(|external| state_before_the_run(run, index, external)) {
            Some(Ok(State::Deployed(_))) => _ = deployed.insert(index),
            Some(Ok(State::Unfit(error)) | Err(error)) => _ = failures.insert(index, error),
            _ => {}
        }
    }
    (failures, deployed)
}

pub fn preview(run: &Run, index: usize, external: &External) -> Result<(Verdict, Option<Refusal>)> {
    let verdict = |reason: String| Verdict::new(Verb::Check, reason);
    Ok(match state_before_the_run(run, index, external)? {
        State::Deployed(version) => (verdict(format!("external, deployed at version {version}")), None),
        State::BeingDeployed => (verdict("external, and being deployed: `apply` waits for it".into()), None),
        State::Coming => (verdict("external, checked once this run has deployed it".into()), None),
        State::Unfit(error) => (
            Verdict { refusals: vec![error.headline()], ..verdict("external".into()) },
            Some(Refusal::Final(error)),
        ),
    })
}

/// Its turn in the run.
pub fn wait(run: &Run, index: usize, external: &External) -> Result<Outcome> {
    let (mut poll, reporter) = (Poll::new(external.timeout), run.reporter(&run.names[index]));
    let mut has_said = false;
    loop {
        match state(run, index, external)? {
            State::Deployed(version) => {
                return Ok(Outcome::Unchanged(format!("external, deployed at version {version}")));
            }
            State::Unfit(error) => return Err(error),
            _ if !std::mem::replace(&mut has_said, true) => {
                reporter.enter("wait");
                reporter.say("waiting for this external release, which is being deployed");
            }
            _ => {}
        }
        if !poll.again()? {
            let (id, seconds) = (&external.release.id, external.timeout.as_secs());
            return Err(Diagnostic::new(format!(
                "the external release `{id}` is still being deployed after {seconds} s"
            ))
            .at(external.release.span())
            .help("wait longer with `timeout`, or ask its owners whether their deployment is stuck"));
        }
    }
}
