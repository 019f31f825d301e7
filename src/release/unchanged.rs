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
use crate::render::compare::{describe, differences, disagreement};
use crate::render::proof::{self, Proof};
use crate::render::{Authority, Desired, Loaded, Moment, Rendered, Variation, with_floats};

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
    let kept = |rendered: &Rendered| Kept {
        authority: rendered.authority,
        proof: proof::of_kept(desired, rendered),
    };
    let is_same = |rendered: &Rendered| -> Result<bool> {
        Ok((question.changes)(&rendered.documents)?.is_empty()
            || (differs_by_chance(question, desired.variation(rendered))?
                && !desired.variation(rendered).asks_for_rollout()))
    };
    if let Ok(coming) = desired.coming()
        && (is_same(coming)? || differs_by_first_draw(question, coming)?)
    {
        return Ok(Some(kept(coming)));
    }
    let Some(earlier) = desired.as_deployed(moment_of(deployed.record()?)) else { return Ok(None) };
    Ok((is_same(&earlier)? && !changes_the_upgrade(question)?).then(|| kept(&earlier)))
}

/// Whether the new inputs change what only a later revision renders, such as a migration under `.Release.IsUpgrade`.
fn changes_the_upgrade(question: &Question) -> Result<bool> {
    let Question { desired, deployed, standing, .. } = *question;
    let Some(coming) = desired.coming().ok().filter(|_| standing != Standing::SameInputs) else {
        return Ok(false);
    };
    let config = desired.with_own_integers(with_floats(&deployed.record()?.config()));
    if coming.uses.is_none() {
        // Only helm can render it, and not with the deployed chart.
        return Ok(desired.flags().is_ok_and(|flags| flags.values != config));
    }
    let chart = deployed_chart(desired, deployed)?;
    Ok(chart.is_none_or(|chart| !desired.variation(coming).is_same_with(&config, Some(&chart))))
}

/// A render's objects and the deployed ones, as far as they take part in the comparison.
fn both_sides(question: &Question, rendered: &Rendered) -> Result<[Vec<Document>; 2]> {
    let sides = [&rendered.documents[..], question.deployed.record()?.documents()];
    Ok(sides.map(|all| all.iter().filter(|one| (question.counts)(one)).cloned().collect()))
}

fn differs_by_chance(question: &Question, variation: Variation) -> Result<bool> {
    let (Question { desired, deployed, standing, .. }, rendered) = (question, variation.rendered);
    if !rendered.draws.is_random() || rendered.uses.is_none() || *standing == Standing::ClusterChanged {
        return Ok(false);
    }
    let [ours, theirs] = both_sides(question, rendered)?;
    if disagreement(&ours, &theirs, || variation.random_fields()).is_some() {
        return Ok(false);
    } else if *standing == Standing::SameInputs {
        return Ok(true);
    }
    let Some(chart) = deployed_chart(desired, deployed)? else { return Ok(false) };
    let config = with_floats(&deployed.record()?.config());
    Ok(variation.is_same_with(&desired.with_own_integers(config), Some(&chart)))
}

/// Many charts draw a password once for their Secret and once more for its checksum, and look it up from then on.
/// Their first upgrade would restart the pods only to put that checksum right.
fn differs_by_first_draw(question: &Question, coming: &Rendered) -> Result<bool> {
    let (desired, record) = (question.desired, question.deployed.record()?);
    let [ours, theirs] = both_sides(question, coming)?;
    let found = differences(&ours, &theirs);
    if !coming.uses.as_ref().is_some_and(|uses| uses.reads_cluster())
        || !found.each().all(|(_, pointer)| pointer.contains("/template/metadata/annotations/"))
        || desired.variation(coming).asks_for_rollout()
    {
        return Ok(false);
    }
    let is_excused = |first: Variation| {
        // A checksum that is not random then is the deployed one, and so has really changed since.
        let redrawn = differences(&first.rendered.documents, &theirs);
        Ok(found.each().all(|(id, pointer)| redrawn.covers(id, pointer))
            && differs_by_chance(question, first)?)
    };
    desired.before_it_made(record.documents(), moment_of(record), is_excused).unwrap_or(Ok(false))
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
