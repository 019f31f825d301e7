//! Whether the deployed revision is what the project's inputs render, though the next one would not be the same.
//! Its number, or a password that the chart draws anew, is no reason to upgrade.

use std::sync::Arc;

use super::Revision;
use super::stamp::{self, Standing};
use crate::chart::Package;
use crate::diagnostic::Result;
use crate::diff::Change;
use crate::helm::Record;
use crate::object::Document;
use crate::render::compare::{describe, disagreement};
use crate::render::proof::{self, Proof};
use crate::render::{Authority, Desired, Loaded, Moment, Rendered, with_floats};

pub struct Question<'a> {
    pub desired: &'a Desired,
    pub deployed: &'a Revision,
    pub standing: Standing,
    /// Whether a document takes part in the comparison.
    pub counts: &'a dyn Fn(&Document) -> bool,
    pub changes: &'a dyn Fn(&[Document]) -> Result<Vec<Change>>,
}

pub struct Kept {
    pub authority: Authority,
    pub proof: Proof,
}

pub fn moment_of(record: &Record) -> Moment {
    match record.revision == 1 || record.info.description == "Install complete" {
        true => Moment::INSTALL,
        false => Moment { revision: record.revision, is_install: false },
    }
}

/// `None` if the release has changed, or cannot be rendered.
pub fn check(question: &Question) -> Result<Option<Kept>> {
    let Question { desired, deployed, .. } = *question;
    let kept = |rendered: &Rendered| -> Result<Option<Kept>> {
        let is_same =
            (question.changes)(&rendered.documents)?.is_empty() || differs_by_chance(question, rendered)?;
        Ok(is_same.then(|| Kept { authority: rendered.authority, proof: proof::of_kept(desired, rendered) }))
    };
    match desired.coming().ok().map(kept).transpose()?.flatten() {
        Some(kept) => Ok(Some(kept)),
        None => {
            Ok(desired.as_deployed(moment_of(deployed.record()?)).as_ref().map(kept).transpose()?.flatten())
        }
    }
}

fn differs_by_chance(question: &Question, rendered: &Rendered) -> Result<bool> {
    let Question { desired, deployed, standing, counts, .. } = *question;
    if !rendered.draws.is_random() || rendered.uses.is_none() || standing == Standing::ClusterChanged {
        return Ok(false);
    }
    let (record, variation) = (deployed.record()?, desired.variation(rendered));
    let [ours, theirs] = [&rendered.documents[..], record.documents()]
        .map(|all| Vec::from_iter(all.iter().filter(|one| counts(one)).cloned()));
    if disagreement(&ours, &theirs, || variation.random_fields()).is_some() || variation.asks_for_rollout() {
        return Ok(false);
    } else if standing == Standing::SameInputs {
        return Ok(true);
    }
    let Some(chart) = deployed_chart(desired, deployed)? else { return Ok(false) };
    let config = with_floats(&record.config);
    Ok(variation.is_same_with(&desired.with_own_integers(config), Some(&chart)))
}

/// Helm's record has no subcharts, and of a patched release not even the chart. Where no stamp knows better, those
/// are taken to be as they are now: everything that is not random has just been found equal.
fn deployed_chart(desired: &Desired, deployed: &Revision) -> Result<Option<Arc<Loaded>>> {
    let Some(base) = &desired.base else { return Ok(None) };
    let stamped = stamp::proof(&deployed.stamp()).chart;
    let is_recorded = !desired.has_stages() && (stamped.is_empty() || base.package.tree.subcharts.is_empty());
    Ok(match deployed.record()?.chart_files().filter(|_| is_recorded && stamped != desired.chart_digest()) {
        Some(files) => Some(Loaded::new(Package::with_files(&base.package, files))),
        None => (stamped.is_empty() || stamped == desired.chart_digest()).then(|| base.clone()),
    })
}

/// What an upgrade with these `changes` replaces only because the chart draws it at random.
pub fn redrawn(desired: &Desired, changes: &[Change]) -> Result<Option<String>> {
    const MAX_NAMED: usize = 3;
    let coming = desired.coming()?;
    if coming.draws.sites.is_empty() {
        return Ok(None);
    }
    let fields = desired.variation(coming).random_fields();
    let is_replaced = |(id, pointer): &(&crate::object::ObjectId, &str)| {
        let before =
            changes.iter().filter(|change| change.id.is_at(id)).find_map(|change| change.before.as_ref());
        !pointer.contains("/metadata/") && before.is_some_and(|before| before.pointer(pointer).is_some())
    };
    let names: Vec<_> =
        fields.each().filter(is_replaced).map(|(id, pointer)| describe(id, pointer)).collect();
    let more = names
        .len()
        .checked_sub(MAX_NAMED + 1)
        .map(|more| format!(", and {} more", more + 1))
        .unwrap_or_default();
    let named = names[..names.len().min(MAX_NAMED)].join(", ");
    Ok((!names.is_empty())
        .then(|| format!("the upgrade replaces what the chart draws at random: {named}{more}")))
}
