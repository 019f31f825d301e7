//! Hands a manifest set what it must know of the rest of the run.

use std::time::Instant;

use super::examine::Finding;
use super::{crd_order, order};
use crate::cluster::inventory::Inventory;
use crate::diagnostic::Result;
use crate::diff::{Verb, Verdict};
use crate::manifests::{ManifestSet, Request};
use crate::ownership::ItemPlan;
use crate::progress::Outcome;
use crate::run::RunRelease;
use crate::services::Freshness;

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

/// What a comparison rests on.
pub struct Basis {
    request: Request,
    inventory: Option<Inventory>,
    is_forced: bool,
    time: Instant,
}

/// With `is_forced`, it is applied whether or not it has changed. Returns `known` if that still holds.
pub fn compare(item: &mut RunRelease, is_forced: bool, known: Option<Finding>) -> Result<Finding> {
    let (request, is_first, time) = (request(item)?, !order::something_comes_before(item), Instant::now());
    let set = ManifestSet::new(&item.release, &item.run.services.clusters)?;
    let (inventory, Freshness { write, command }) = (set.inventory()?, item.snapshot.freshness);
    // What it does not need may write meanwhile, as it may during any comparison.
    let holds = |basis: &Basis| {
        (&basis.request, &basis.inventory, basis.is_forced) == (&request, &inventory, is_forced)
            && command <= basis.time
            && (is_first || write <= basis.time)
    };
    if let Some(known) =
        known.filter(|known| matches!(known, Finding::ManifestSet(.., Some(basis)) if holds(basis)))
    {
        return Ok(known);
    }
    let (verdict, footprint) = set.compare(&request, inventory.clone(), is_first)?;
    let verb = if is_forced && verdict.verb == Verb::Unchanged { Verb::Upgrade } else { verdict.verb };
    let basis = Basis { request, inventory, is_forced, time };
    Ok(Finding::ManifestSet(Verdict { verb, ..verdict }, footprint.into(), Some(basis.into())))
}

pub fn apply(item: &mut RunRelease, plan: &ItemPlan) -> Result<Outcome> {
    let request = request(item)?;
    let set = ManifestSet::new(&item.release, &item.run.services.clusters)?;
    crd_order::await_kinds(item, &set.cluster, request.objects.iter())?;
    item.reporter().enter("sync");
    set.apply(&request, plan)
}
