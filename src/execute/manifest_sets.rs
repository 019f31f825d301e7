//! Hands a manifest set what it must know of the rest of the run.

use super::examine::Finding;
use super::{crd_order, order};
use crate::diagnostic::Result;
use crate::diff::{Verb, Verdict};
use crate::manifests::{ManifestSet, Request};
use crate::ownership::ItemPlan;
use crate::progress::Outcome;
use crate::run::RunRelease;

fn request(item: &mut RunRelease) -> Result<Request> {
    let documents = item.documents()?;
    item.check_policies(&documents)?;
    Ok(Request {
        objects: documents.iter().map(|document| (*document.object).clone()).collect(),
        stack: item.run.settings.stack.clone(),
        crds: item.run.settings.crds,
        is_protected: item.is_protected(),
        ignored: item.diff_options()?.ignore_difference,
    })
}

/// With `is_forced`, it is applied whether or not it has changed.
pub fn compare(item: &mut RunRelease, is_forced: bool) -> Result<Finding> {
    let (request, is_first) = (request(item)?, !order::something_comes_before(item));
    let (verdict, footprint) =
        ManifestSet::new(&item.release, &item.run.services.clusters)?.compare(&request, is_first)?;
    let verb = if is_forced && verdict.verb == Verb::Unchanged { Verb::Upgrade } else { verdict.verb };
    Ok(Finding::ManifestSet(Verdict { verb, ..verdict }, footprint.into()))
}

pub fn apply(item: &mut RunRelease, plan: &ItemPlan) -> Result<Outcome> {
    let request = request(item)?;
    let set = ManifestSet::new(&item.release, &item.run.services.clusters)?;
    crd_order::await_kinds(item, &set.cluster, request.objects.iter())?;
    item.reporter().enter("sync");
    set.apply(&request, plan)
}
