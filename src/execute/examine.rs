//! Finds out what one item needs. The check, the survey and the turn all ask here.

use super::manifest_sets;
use super::order::EarlyValues;
use crate::diagnostic::Result;
use crate::diff::Verdict;
use crate::helm::Values;
use crate::object::Document;
use crate::plan::Purpose;
use crate::release::{self, Assessment, Inquiry, Policy};
use crate::run::RunRelease;

pub enum Finding {
    Release(Box<Assessment>),
    ManifestSet(Verdict),
}

impl Finding {
    pub fn verdict(&self) -> &Verdict {
        match self {
            Self::Release(assessment) => &assessment.verdict,
            Self::ManifestSet(verdict) => verdict,
        }
    }
}

/// How much to find out about a release.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Its values are not whole, so only its CRDs are checked.
    Crds,
    /// Its objects are put to the policies too.
    Policies,
    /// They are compared with the deployed ones too.
    Changes,
}

/// Returns `known` if nothing that it rests on has changed.
pub fn wanted(
    item: &mut RunRelease,
    values: &Values,
    depth: Depth,
    known: Option<Finding>,
) -> Result<Finding> {
    if item.release.is_manifest_set() {
        return manifest_sets::compare(item).map(Finding::ManifestSet);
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
        compare: depth == Depth::Changes,
        policy: Some(policy).filter(|_| depth != Depth::Crds && item.has_policies()),
        freshness: item.snapshot.freshness,
    };
    match known {
        Some(Finding::Release(known)) if known.answers(&inquiry) => Ok(Finding::Release(known)),
        _ => Ok(Finding::Release(release::assess(inquiry)?.into())),
    }
}

pub fn removal(item: &RunRelease) -> Result<Finding> {
    if item.release.is_manifest_set() {
        return manifest_sets::compare_removal(item).map(Finding::ManifestSet);
    }
    let destination = item.destination()?;
    // The values of a release on its way out need not load any more.
    let values = || match item.run.command().purpose {
        Purpose::Destroy => Values::default(),
        _ => EarlyValues::of(item).map(EarlyValues::or_empty).unwrap_or_default(),
    };
    let assessment =
        release::assess_removal(&destination, &item.options()?, item.latest(&destination)?, values)?;
    Ok(Finding::Release(assessment.into()))
}
