//! Finds out what one item needs. The check, the survey, the turn and pruning all ask here.

use std::sync::Arc;

use super::order::EarlyValues;
use super::{manifest_sets, unfinished};
use crate::diagnostic::Result;
use crate::diff::Verdict;
use crate::helm::Values;
use crate::manifests::ManifestSet;
use crate::model::Release;
use crate::object::Document;
use crate::ownership::{Cause, Footprint, orphans};
use crate::plan::Purpose;
use crate::release::{self, Assessment, Destination, Inquiry, Policy, former_secrets};
use crate::run::{Run, RunRelease, Snapshot};

pub enum Finding {
    Release(Box<Assessment>),
    ManifestSet(Verdict, Arc<Footprint>, Option<Box<manifest_sets::Basis>>),
    Rollback(Verdict, Arc<Footprint>),
}

impl Finding {
    /// Before the object plan has its say.
    pub fn verdict(&self) -> &Verdict {
        match self {
            Self::Release(assessment) => &assessment.verdict,
            Self::ManifestSet(verdict, ..) | Self::Rollback(verdict, _) => verdict,
        }
    }

    pub fn footprint(&self) -> &Arc<Footprint> {
        match self {
            Self::Release(assessment) => &assessment.footprint,
            Self::ManifestSet(_, footprint, _) | Self::Rollback(_, footprint) => footprint,
        }
    }

    pub fn assessment(&self) -> Option<&Assessment> {
        if let Self::Release(assessment) = self { Some(assessment) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// It is upgraded if it has changed.
    Compare,
    /// It is upgraded in any case.
    Force,
    /// Its values are not whole, so its objects are not put to the policies.
    Draft,
}

impl Mode {
    pub fn of(run: &Run) -> Self {
        if run.command().name == "sync" { Self::Force } else { Self::Compare }
    }
}

/// Returns `known` if nothing that it rests on has changed.
pub fn wanted(item: &mut RunRelease, values: &Values, mode: Mode, known: Option<Finding>) -> Result<Finding> {
    if item.release.is_manifest_set() {
        return unfinished::add_to(manifest_sets::compare(item, mode == Mode::Force, known)?, item);
    }
    let (destination, options) = (item.destination()?, item.options()?);
    let latest = item.latest(&destination)?;
    let desired = item.prepare(values.clone(), Some(destination.live(latest.as_ref())?))?;
    let policy: Policy = &|documents: &[Document]| item.check_policies(documents);
    let inquiry = Inquiry {
        destination: &destination,
        options: &options,
        desired,
        latest,
        is_forced: mode != Mode::Compare,
        is_binding: item.run.command().deploys() && mode != Mode::Draft,
        policy: Some(policy).filter(|_| mode != Mode::Draft && item.has_policies()),
        freshness: item.snapshot.freshness,
        headers: item.snapshot.headers(),
    };
    match known {
        Some(Finding::Release(known)) if known.answers(&inquiry) => Ok(Finding::Release(known)),
        _ => unfinished::add_to(Finding::Release(release::assess(inquiry)?.into()), item),
    }
}

/// For a command that shows a deployed release, such as its notes, and needs none of its values.
pub fn register_secrets(item: &RunRelease) -> Result<Destination> {
    let destination = item.destination()?;
    if let Some(latest) = item.latest(&destination)? {
        let values = (!latest.stamp().is_written()).then(|| values_if_they_load(item));
        former_secrets::register(&destination, &latest, &values.unwrap_or_default())?;
    }
    Ok(destination)
}

/// The values of a release on its way out need not load any more.
pub fn values_if_they_load(item: &RunRelease) -> Values {
    EarlyValues::of(item).map(EarlyValues::or_empty).unwrap_or_default()
}

pub fn removal(item: &RunRelease, cause: Cause) -> Result<Finding> {
    let values = || match item.run.command().purpose {
        Purpose::Destroy => Values::default(),
        _ => values_if_they_load(item),
    };
    unfinished::add_to(removal_of(&item.run, &item.snapshot, &item.release, cause, values)?, item)
}

/// For an orphan too.
pub fn removal_of(
    run: &Run,
    snapshot: &Snapshot,
    release: &Arc<Release>,
    cause: Cause,
    values: impl FnOnce() -> Values,
) -> Result<Finding> {
    let veto = (cause == Cause::Prune).then(|| orphans::veto(&run.project)).flatten();
    let vetoed =
        |footprint: Footprint| Arc::new(Footprint { veto: footprint.veto.clone().or(veto), ..footprint });
    if release.is_manifest_set() {
        let set = ManifestSet::new(release, &run.services.clusters)?;
        let (verdict, footprint) = set.compare_removal(cause, run.settings.stack.as_deref())?;
        return Ok(Finding::ManifestSet(verdict, vetoed(footprint), None));
    }
    let destination = Destination::resolve(release, &run.services)?;
    let latest = snapshot.listing.latest(&destination, snapshot.freshness.command)?;
    let footprint = vetoed(destination.footprint(latest.as_ref(), cause)?);
    let assessment = release::assess_removal(&destination, &run.settings.diff, latest, footprint, values)?;
    Ok(Finding::Release(assessment.into()))
}
