//! CRDs as they pass between releases: who ships which, and whether its users come after it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::check::Checked;
use super::each::Failures;
use super::examine::Finding;
use super::order::{self, EarlyValues};
use crate::cluster::Cluster;
use crate::crds::{CrdMode, FolderCrd, crds_among, waiting};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::log;
use crate::object::{self, Document, Kind, ObjectId, crd};
use crate::run::{Run, RunRelease, Snapshot};
use crate::sync::in_parallel;

/// Helm's own default.
const DEFAULT_TIMEOUT_SECONDS: u64 = 300;

/// Those of a release's objects that are wanted, as far as they can be told before its turn. None if they cannot be
/// rendered yet.
fn objects_in_advance(item: &RunRelease, is_wanted: impl Fn(&Json) -> bool) -> Vec<Document> {
    let wanted = |all: &[Document]| Vec::from_iter(all.iter().filter(|one| is_wanted(&one.object)).cloned());
    let look = |mut item: RunRelease| {
        if item.release.is_manifest_set() {
            return Ok(wanted(&item.documents()?));
        }
        let desired = match item.desired.clone() {
            Some(desired) => desired,
            None => item.prepare_for_command(EarlyValues::of(&item)?.or_empty())?,
        };
        desired.coming().map(|coming| wanted(&coming.documents))
    };
    let is_enabled = item.release.installed && matches!(item.release.enabled(), Ok(true));
    is_enabled.then(|| look(item.clone()).ok()).flatten().unwrap_or_default()
}

/// The CRDs of each of these releases, with its number.
fn shipped_by(items: &[RunRelease]) -> Vec<(usize, Json)> {
    let shipped = |item: &RunRelease| {
        let documents = objects_in_advance(item, crd::is_crd);
        Ok(crds_among(&documents).map(|crd| (item.index, crd.clone())).collect::<Vec<_>>())
    };
    in_parallel(items, shipped).unwrap_or_default().concat()
}

/// Before the first write: reports CRDs that releases disagree about, and users of a CRD that may run before it.
/// Also returns the releases that were warned of, which the next run must compare again.
pub fn check(
    run: &Arc<Run>,
    snapshot: &Snapshot,
    checked: &BTreeMap<usize, Checked>,
) -> (Failures, BTreeSet<usize>) {
    let item = |(index, checked): (&usize, &Checked)| RunRelease {
        desired: checked.desired.clone(),
        ..RunRelease::new(run, *index, snapshot)
    };
    let ships = |(index, checked): &(&usize, &Checked)| match (&checked.finding, &checked.desired) {
        (Some(Finding::Release(assessment)), _) if assessment.matches_stamp => false,
        (_, Some(_)) => true,
        (_, None) => run.project.releases[**index].is_manifest_set(),
    };
    let shipped = shipped_by(&Vec::from_iter(checked.iter().filter(ships).map(item)));
    let (mut failures, warned) = check_versions(run, snapshot, checked, &shipped);

    let mut coming = BTreeMap::<(String, Kind), Vec<usize>>::new();
    for (index, crd) in &shipped {
        let cluster = run.services.clusters.get(run.plan.items[*index].route());
        let served =
            cluster.and_then(|cluster| cluster.kinds_since(snapshot.freshness.write)).unwrap_or_default();
        for kind in crd::kinds(crd).filter(|kind| !served.contains(kind)) {
            coming.entry((place(run, *index), kind)).or_default().push(*index);
        }
    }
    let groups: BTreeSet<_> =
        coming.keys().filter_map(|(_, kind)| kind.api_version.split('/').next()).collect();
    let users = checked.iter().filter(|_| !coming.is_empty()).map(item);
    let users: Vec<_> = users.filter(|user| !order::has_early_hooks(run, &user.release)).collect();
    let check = |user @ RunRelease { index, .. }: &RunRelease| {
        let documents = objects_in_advance(user, |one| groups.contains(&*ObjectId::of(one, "").group));
        Ok(object::managed(&documents).map(Kind::of).find_map(|kind| {
            let owners = coming.get(&(place(run, *index), kind.clone()))?;
            let is_in_time = |owner: &usize| owner == index || order::comes_before(run, *owner, *index);
            let is_late = !owners.iter().any(is_in_time) && !order::a_hook_comes_before(run, *index);
            is_late.then(|| (*index, out_of_order(run, *index, owners[0], &kind)))
        }))
    };
    failures.extend(in_parallel(&users, check).unwrap_or_default().into_iter().flatten());
    (failures, warned)
}

/// Equal for the items of one cluster.
fn place(run: &Run, index: usize) -> String {
    let item = &run.plan.items[index];
    run.services
        .clusters
        .get(item.route())
        .map_or_else(|_| item.context().into(), |cluster| cluster.address())
}

/// Reports releases that disagree about a CRD, and those whose objects do not fit the CRD that they will meet.
fn check_versions(
    run: &Arc<Run>,
    snapshot: &Snapshot,
    checked: &BTreeMap<usize, Checked>,
    shipped: &[(usize, Json)],
) -> (Failures, BTreeSet<usize>) {
    let planned = |index: usize, crd: &Json| -> Option<&FolderCrd> {
        let Some(Finding::Release(assessment)) = &checked.get(&index)?.finding else { return None };
        assessment.crds.folder().iter().find(|one| one.name() == object::name(crd))
    };
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for (index, crd) in shipped {
        let key = (place(run, *index), object::name(crd));
        by_name.entry(key).or_default().push((*index, crd, planned(*index, crd)));
    }
    let (mut failures, mut warned) = (Failures::new(), BTreeSet::new());
    for shippers in by_name.values() {
        failures.extend(check_objects_fit(run, shippers));
        failures.extend(check_users_fit(run, snapshot, checked, shippers));
        if shippers.len() > 1 {
            failures.extend(check_agreement(run, snapshot, shippers, &mut warned));
        }
    }
    (failures, warned)
}

/// A release's number, its version of a CRD, and its plan for it if that differs from the cluster's.
type Shipper<'a> = (usize, &'a Json, Option<&'a FolderCrd>);

/// What an earlier release or a hook may still put right is left for the release's turn.
fn check_objects_fit(run: &Run, shippers: &[Shipper]) -> Failures {
    let mut failures = Failures::new();
    for &(index, _, own) in shippers {
        let Some(own) = own else { continue };
        let is_earlier = |other: usize| order::comes_before(run, other, index);
        let others = || shippers.iter().filter(|(other, ..)| *other != index);
        let may_be_upgraded = order::has_early_hooks(run, &run.project.releases[index])
            || order::a_hook_comes_before(run, index)
            || others().any(|(other, crd, theirs)| {
                is_earlier(*other) && theirs.is_none_or(FolderCrd::writes) && own.fits(crd)
            });
        let overtaken = || {
            let (other, refusal) = others()
                .filter(|(other, ..)| !order::comes_before(run, index, *other))
                .find_map(|(other, _, theirs)| Some((other, own.refusal_after((*theirs)?)?)))?;
            Some(refusal.related(run.plan.items[*other].span(), "this release may apply its version first"))
        };
        let refusal = own.refusal().or_else(overtaken).filter(|_| !may_be_upgraded);
        failures.extend(refusal.map(|refusal| (index, refusal)));
    }
    failures
}

/// The objects of the releases that only use a CRD, where every release that ships it leaves it stale.
fn check_users_fit(
    run: &Arc<Run>,
    snapshot: &Snapshot,
    checked: &BTreeMap<usize, Checked>,
    shippers: &[Shipper],
) -> Failures {
    let stale: Option<Vec<_>> =
        shippers.iter().map(|(_, _, own)| Some(((*own)?, (*own)?.stale_group()?))).collect();
    let Some(&(stale, group)) = stale.as_ref().and_then(|all| all.first()) else { return Failures::new() };
    let may_lose = |(index, _): &(&usize, &Checked)| {
        place(run, **index) == place(run, shippers[0].0)
            && shippers.iter().all(|(shipper, ..)| shipper != *index)
            && !order::has_early_hooks(run, &run.project.releases[**index])
            && !order::a_hook_comes_before(run, **index)
    };
    let refusal = |(index, checked): (&usize, &Checked)| {
        let user = RunRelease { desired: checked.desired.clone(), ..RunRelease::new(run, *index, snapshot) };
        let documents = objects_in_advance(&user, |one| ObjectId::of(one, "").group == group);
        Some((*index, stale.refusal_for(&user.release, &documents)?))
    };
    checked.iter().filter(may_lose).filter_map(refusal).collect()
}

fn check_agreement(
    run: &Arc<Run>,
    snapshot: &Snapshot,
    shippers: &[Shipper],
    warned: &mut BTreeSet<usize>,
) -> Failures {
    let mut failures = Failures::new();
    let describe = |(index, crd, _): &Shipper| {
        (*index, crd::definition(crd), mode_of(&RunRelease::new(run, *index, snapshot)))
    };
    let versions: Vec<_> = shippers.iter().map(describe).collect();
    // `auto` leaves a manifest set's CRD alone, and puts back what `upgrade` takes away.
    let undoes = |(index, crd, mode): &(usize, Json, _), (_, other, other_mode): &(_, Json, _)| {
        let extends =
            || !run.project.releases[*index].is_manifest_set() && crd::only_adds(crd, other).is_ok();
        *mode == CrdMode::Upgrade
            && (*other_mode == CrdMode::Upgrade || (*other_mode == CrdMode::Auto && extends()))
    };
    for (at, this @ (index, crd, mode)) in versions.iter().enumerate() {
        let mut differing = versions[..at].iter().filter(|(other, known, _)| other != index && known != crd);
        let problem = |first: usize| {
            let (item, other) = (&run.plan.items[*index], &run.plan.items[first]);
            let message = format!(
                "`{}` and `{}` ship different versions of the CRD {}",
                other.id(),
                item.id(),
                object::name(crd)
            );
            Diagnostic::new(message).at(item.span()).related(other.span(), "the other release")
        };
        if let Some((first, ..)) = differing.clone().find(|other| undoes(this, other) || undoes(other, this))
        {
            let problem = problem(*first).note("each would undo the other's upgrade");
            failures.insert(*index, problem.help("give one of them `crds: skip`"));
        } else if let Some((first, ..)) =
            differing.find(|(.., other)| ![*mode, *other].contains(&CrdMode::Skip))
        {
            warned.extend([*index, *first]);
            log::warn(&problem(*first).help("give one of them `crds: skip`"));
        }
    }
    failures
}

/// A manifest set always applies its CRDs.
fn mode_of(item: &RunRelease) -> CrdMode {
    let options = (!item.release.is_manifest_set()).then(|| item.options().ok()).flatten();
    options.map_or(CrdMode::Upgrade, |options| options.crds)
}

/// Returns when the cluster serves the kind of each of `objects`, and at once where no wait can help. Says whether
/// it has waited.
pub fn await_kinds<'a>(
    item: &RunRelease,
    cluster: &Cluster,
    objects: impl Iterator<Item = &'a Json>,
) -> Result<bool> {
    let RunRelease { run, index, release, snapshot, .. } = item;
    let missing = waiting::missing_kinds(cluster, objects)?;
    if missing.is_empty() {
        return Ok(false);
    }
    let may_own = |other: &usize| {
        other != index
            && place(run, *other) == place(run, *index)
            && !order::comes_before(run, *other, *index)
    };
    let others =
        (0..run.project.releases.len()).filter(may_own).map(|other| RunRelease::new(run, other, snapshot));
    for (owner, crd) in shipped_by(&Vec::from_iter(others)) {
        if let Some(kind) = crd::kinds(&crd).find(|kind| missing.contains(kind)) {
            return Err(out_of_order(run, *index, owner, &kind));
        }
    }
    if !order::something_comes_before(item) {
        let why = match mode_of(item) {
            CrdMode::Skip => "this release's own CRDs are skipped, and nothing comes before it",
            _ => "nothing comes before this release that could install the CRD",
        };
        return Err(waiting::not_served(&missing)
            .at(release.span())
            .note(why)
            .help("add the release that brings it to `needs`, or install it in a presync hook"));
    }
    let own = release
        .number("timeout")
        .and_then(|seconds| u64::try_from(seconds).ok())
        .filter(|seconds| *seconds > 0);
    let seconds =
        run.services.helms.flags().timeout.map(u64::from).or(own).unwrap_or(DEFAULT_TIMEOUT_SECONDS);
    waiting::wait_for_kinds(cluster, missing, seconds, &item.reporter()).at(release.span()).map(|()| true)
}

fn out_of_order(run: &Run, index: usize, owner: usize, kind: &Kind) -> Diagnostic {
    let (item, other) = (&run.plan.items[index], &run.plan.items[owner]);
    let problem = |why: &str| {
        let message =
            format!("the CRD of {} ({}) belongs to `{}`, {why}", kind.name, kind.api_version, other.id());
        Diagnostic::new(message).at(item.span()).related(other.span(), "it comes with this release")
    };
    match (run.plan.graph.leads_to(owner, index), run.plan.graph.leads_to(index, owner)) {
        (true, _) => {
            problem("which this run leaves out").help("pass --include-needs, or deploy that release first")
        }
        (_, true) => problem("which comes after this release")
            .help(format!("turn the order round, with `needs: [{}]` here", other.id())),
        _ => {
            let selected = if run.plan.graph.is_work(owner) { "" } else { ", and pass --include-needs" };
            problem("which does not come before this release").help(format!(
                "add to `{}`: needs: [{}]{selected}",
                item.name(),
                other.id()
            ))
        }
    }
}
