//! Holds the native renderer against the manifest that helm has really deployed. A stamp rests on that.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::compare::disagreement;
use super::job::{Attempt, Authority, Rendered};
use super::uses::Uses;
use super::variation::Variation;
use super::{Desired, Moment, engines};
use crate::diagnostic::{Diagnostic, Result};
use crate::log;
use crate::object::Document;

/// What a stamp says of how its revision renders.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    /// The chart's digest.
    pub chart: String,
    /// `Some` if helm and the native renderer have agreed.
    pub uses: Option<Uses>,
    /// The same inputs may render something that calls for an upgrade, so every run has to look.
    pub must_render: bool,
    /// They have disagreed, so this release is left to helm.
    pub needs_helm: bool,
}

/// For a revision that was kept because `rendered` is the same.
pub fn of_kept(desired: &Desired, rendered: &Rendered) -> Proof {
    let mut proof = Proof { chart: desired.chart_digest().into(), ..Proof::default() };
    match (rendered.authority, &rendered.uses) {
        (Authority::Helm { natively_differs }, _) => proof.needs_helm = natively_differs,
        (Authority::PostRenderer, _) | (_, None) => {}
        (Authority::Native | Authority::Both, Some(uses)) => {
            proof.must_render =
                desired.job.has_stages() || uses.clock || desired.variation(rendered).asks_for_rollout();
            proof.uses = Some(uses.clone()).filter(Uses::may_be_stored);
        }
    }
    proof
}

/// For a revision that helm has just made at `moment`, with these objects.
pub fn of_deployed(desired: &Desired, moment: Moment, deployed: &[Document]) -> Result<Proof> {
    let (job, unproven) = (&desired.job, Proof { chart: desired.chart_digest().into(), ..Proof::default() });
    let Some(cluster) = job.live.as_ref().and_then(|live| live.cluster.as_ref()) else { return Ok(unproven) };
    let before = desired.coming_if_rendered();
    let varied_before =
        || before.map(|before| desired.variation(before).varying_fields()).unwrap_or_default();
    let mut mistake = None;
    if let Some(before) = before {
        let Some(uses) = before.uses.as_ref().filter(|_| before.authority != Authority::PostRenderer) else {
            return Ok(of_kept(desired, before));
        };
        let is_comparable =
            job.has_stages() || before.moment == moment || !(uses.revision || uses.is_upgrade);
        mistake = is_comparable.then(|| disagreement(&before.documents, deployed, varied_before)).flatten();
        if is_comparable
            && mistake.is_none()
            && (job.has_stages() || uses.still_hold(cluster, Instant::now())?)
        {
            return Ok(of_kept(desired, before));
        }
    }
    if !job.has_stages() && !job.helm.settings(&job.release).post_renders() {
        // From now on its lookups find what it has made, such as the password that it drew.
        let view = desired.new_view(Instant::now());
        let chance = crate::template::chart::Chance::new().as_probe();
        let attempt = Attempt { moment, chance, view: view.as_ref(), ..desired.attempt(moment) };
        if let Ok(after) = job.render(attempt) {
            let variation = Variation { job, rendered: &after, attempt };
            let varying = || {
                let mut fields = variation.varying_fields();
                fields.add(&varied_before());
                fields
            };
            if disagreement(&after.documents, deployed, varying).is_none() {
                let must_render = after.draws.clock || variation.asks_for_rollout();
                return Ok(Proof {
                    uses: after.uses.clone().filter(Uses::may_be_stored),
                    must_render,
                    ..unproven
                });
            }
        }
    }
    mistake.iter().for_each(|place| log::warn(&surprise(desired, place)));
    Ok(Proof { needs_helm: mistake.is_some(), ..unproven })
}

fn surprise(desired: &Desired, place: &str) -> Diagnostic {
    log::debug(|| engines::differ(place).headline());
    Diagnostic::new(format!("{}: helm has deployed {place} otherwise than rrun had rendered it", desired.release.id.name))
        .note("the chart, or what it looks up, has changed during the run, or the native renderer is wrong about it")
        .note("the next run compares this release with helm")
}
