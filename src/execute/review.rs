//! Before the first write: what the object plan refuses, and what only the user can allow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::check::Checked;
use super::deploy::{DeployOptions, Proposal};
use super::each::Failures;
use super::object_plan::{ObjectPlan, Review};
use super::survey::Survey;
use super::{order, prune};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::Release;
use crate::ownership::{AtRisk, Refusal};
use crate::run::{Run, Snapshot};

pub struct Reviewed {
    pub objects: ObjectPlan,
    pub orphans: Vec<Arc<Release>>,
    pub unchanged: BTreeSet<usize>,
    pub failures: Failures,
    pub orphan_errors: Vec<Diagnostic>,
    /// A refusal is about deleting or ownership, and not about one release's own upgrade.
    pub must_stop: bool,
    /// What the prompt will list.
    at_risk: Vec<AtRisk>,
}

pub fn review(
    run: &Arc<Run>,
    snapshot: &Snapshot,
    checked: &BTreeMap<usize, Checked>,
    options: DeployOptions,
) -> Result<Reviewed> {
    let (objects, mut reviews) =
        ObjectPlan::new(run, snapshot, checked, &prune::examine_orphans(run, snapshot)?)?;
    // Where a hook may yet clear the way, an obstacle counts only at the item's turn.
    let may_be_cleared = |index: usize| order::a_hook_may_clear(run, index);
    objects.dry_run_all(checked, &mut reviews, |_| true);
    let (is_complete, prompts) =
        (objects.is_complete(), options.interactive || !(options.yes || reviews.orphans.is_empty()));
    let orphans = reviews.orphans.iter().map(|review| review.plan.footprint.release.clone()).collect();
    let (unchanged, failures, orphan_errors, at_risk) = Default::default();
    let mut reviewed =
        Reviewed { objects, orphans, unchanged, failures, orphan_errors, must_stop: false, at_risk };
    for (index, review) in reviews.items {
        let is_unchanged = review.as_ref().is_ok_and(|review| !review.verdict.changes_something());
        reviewed.unchanged.extend(is_unchanged.then_some(index));
        let counts = |refusal: &Refusal| match refusal {
            // An item that could not be rendered may be giving the object up.
            Refusal::Collision(_) => is_complete && !may_be_cleared(index),
            _ => true,
        };
        let refused = review.and_then(|review| reviewed.weigh(review, prompts, counts));
        reviewed.failures.extend(refused.err().map(|error| (index, error)));
    }
    for review in reviews.orphans {
        let name = review.plan.footprint.release.id.to_string();
        let refused = reviewed.weigh(review, prompts, |_| true);
        reviewed.orphan_errors.extend(refused.err().map(|error| error.about(&name)));
    }
    Ok(reviewed)
}

impl Reviewed {
    fn weigh(&mut self, review: Review, prompts: bool, counts: impl Fn(&Refusal) -> bool) -> Result<()> {
        let mut errors = Vec::new();
        for refusal in review.refusals.into_iter().filter(counts) {
            match refusal {
                Refusal::NeedsConsent(_, objects) if prompts => self.at_risk.extend(objects),
                Refusal::Rejected(error) | Refusal::Collision(error) => errors.push(error),
                Refusal::NeedsConsent(error, _) | Refusal::Final(error) => {
                    self.must_stop = true;
                    errors.push(error);
                }
            }
        }
        Diagnostic::all(errors)
    }

    /// Returns the plan with the user's consent in it, and the orphans to prune, unless the user declines.
    pub fn ask(
        mut self,
        survey: Option<&Survey>,
        approve: &dyn Fn(&Proposal) -> Result<bool>,
    ) -> Result<Option<(ObjectPlan, Vec<Arc<Release>>)>> {
        // A survey also sees the releases whose values come late.
        for (_, refusal) in survey.iter().flat_map(|survey| &survey.refusals) {
            if let Refusal::NeedsConsent(_, objects) = refusal {
                self.at_risk.extend(objects.iter().cloned());
            }
        }
        let data =
            Vec::from_iter(BTreeSet::from_iter(self.at_risk.iter().map(|one| one.description.clone())));
        if !approve(&Proposal { survey, orphans: &self.orphans, data })? {
            return Ok(None);
        }
        self.objects.consent.confirmed.extend(self.at_risk.into_iter().map(|one| (one.cluster, one.id)));
        survey.inspect(|survey| self.objects.approved = Some(survey.going.clone()));
        Ok(Some((self.objects, self.orphans)))
    }
}
