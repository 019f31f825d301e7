//! The object plan of a whole run. It is made before the first write, and each item asks it again at its turn.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::check::Checked;
use super::examine::Finding;
use super::order::{self, EarlyValues};
use crate::cluster::Route;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::diff::Verdict;
use crate::fetch::Memo;
use crate::model::Release;
use crate::object::{self, ObjectId};
use crate::ownership::{
    self, Cause, Class, Consent, Footprint, Going, ItemPlan, Refusal, Surroundings, objects_of,
};
use crate::plan::Purpose;
use crate::release;
use crate::run::{Run, RunRelease, Snapshot};
use crate::sync::in_parallel;

/// What the plan says of one item or orphan.
pub struct Review {
    pub plan: ItemPlan,
    pub verdict: Verdict,
    pub refusals: Vec<Refusal>,
}

#[derive(Default)]
pub struct Reviews {
    pub items: BTreeMap<usize, Result<Review>>,
    pub orphans: Vec<Review>,
}

/// What an item that was not examined declares, and whether it may declare more than that.
type Draft = (Option<Arc<Footprint>>, bool);

pub struct ObjectPlan {
    run: Arc<Run>,
    snapshot: Snapshot,
    /// Of the items in `known`, and then of the orphans.
    footprints: Vec<Arc<Footprint>>,
    known: BTreeSet<usize>,
    /// Of the other items, each rendered only when it matters, and by whether data is at stake.
    drafts: Memo<(usize, bool), Result<Draft>>,
    namespaces: BTreeSet<(String, String)>,
    pub going: Going,
    pub consent: Consent,
    /// The deletions that the user has seen and agreed to, beyond which nothing may go.
    pub approved: Option<Going>,
}

impl ObjectPlan {
    pub fn new(
        run: &Arc<Run>,
        snapshot: &Snapshot,
        checked: &BTreeMap<usize, Checked>,
        orphans: &[Finding],
    ) -> Result<(Self, Reviews)> {
        let findings: Vec<_> =
            checked.iter().filter_map(|(index, one)| Some((*index, one.finding.as_ref()?))).collect();
        let all: Vec<_> = findings.iter().map(|(_, finding)| *finding).chain(orphans).collect();
        let mut whole = Self {
            run: run.clone(),
            snapshot: snapshot.clone(),
            footprints: all.iter().map(|finding| finding.footprint().clone()).collect(),
            known: findings.iter().map(|(index, _)| *index).collect(),
            drafts: Memo::default(),
            namespaces: declared_namespaces(run),
            going: Going::default(),
            consent: run.settings.consent.clone(),
            approved: None,
        };
        let plan_of = |whole: &Self, at: usize| whole.of(&whole.footprints[at], snapshot);
        let mut plans = in_parallel(&Vec::from_iter(0..all.len()), |at| Ok(plan_of(&whole, *at)))?;
        plans.iter().flatten().for_each(|plan| whole.going.add(plan));
        // Only now is it known what a Namespace or a CRD holds that is not going anyway.
        for (at, plan) in plans.iter_mut().enumerate() {
            if plan.as_ref().is_ok_and(ItemPlan::depends_on_others) {
                *plan = plan_of(&whole, at);
            }
        }
        let mut shared = whole.two_owners(&whole.footprints);
        let mut reviews = plans.into_iter().zip(&all).enumerate().map(|(at, (plan, finding))| {
            let mut review = Review::new(plan?, finding);
            review.refusals.extend(shared.remove(&at).map(Refusal::Final));
            Ok(review)
        });
        let items =
            findings.iter().map(|(index, _)| *index).zip(reviews.by_ref().take(findings.len())).collect();
        Ok((whole, Reviews { items, orphans: reviews.collect::<Result<_>>()? }))
    }

    /// Whether every selected release and manifest set could be rendered in advance.
    pub fn is_complete(&self) -> bool {
        self.run.plan.releases().all(|(index, _)| self.known.contains(&index))
    }

    pub fn of(&self, footprint: &Arc<Footprint>, snapshot: &Snapshot) -> Result<ItemPlan> {
        let surroundings = Surroundings {
            footprints: &self.footprints,
            elsewhere: &|footprint, objects| self.elsewhere(footprint, objects),
            namespaces: &self.namespaces,
            going: &self.going,
            consent: &self.consent,
            headers: snapshot.headers(),
        };
        ownership::plan(footprint, surroundings)
    }

    /// At its turn: the plan for what an item, or with no `index` an orphan, is about to do. Helm itself refuses
    /// to install over others' objects, before it writes.
    pub fn permit(&self, index: Option<usize>, finding: &Finding, snapshot: &Snapshot) -> Result<Review> {
        let (footprint, is_known) =
            (finding.footprint(), index.is_none_or(|index| self.known.contains(&index)));
        let review = Review::new(self.of(footprint, snapshot)?, finding);
        let refusals = review.refusals.iter().filter(|refusal| !matches!(refusal, Refusal::Collision(_)));
        Diagnostic::all(refusals.map(|refusal| refusal.error().clone()))?;
        if !is_known {
            let all = [&self.footprints[..], std::slice::from_ref(footprint)].concat();
            self.two_owners(&all).remove(&self.footprints.len()).map_or(Ok(()), Err)?;
        }
        let approved = self.approved.as_ref().filter(|_| is_known && footprint.cause != Cause::Reinstall);
        if let Some(unforeseen) =
            approved.and_then(|approved| review.plan.deletions().find(|one| !approved.includes(one)))
        {
            let message =
                format!("it would now delete {}, which the approved plan does not", unforeseen.id.in_full());
            return Err(Diagnostic::new(message)
                .with_kind(ErrorKind::Refused)
                .help("run again, to see the new plan"));
        }
        Ok(review)
    }

    /// Tries the items that `select` keeps, all at once.
    pub fn dry_run_all(
        &self,
        checked: &BTreeMap<usize, Checked>,
        reviews: &mut Reviews,
        select: impl Fn(usize) -> bool,
    ) {
        let findings = checked.iter().filter_map(|(index, one)| Some((*index, one.finding.as_ref()?)));
        let deploys = |finding: &Finding| finding.assessment().is_some_and(|found| found.action.deploys());
        let changes_crd =
            |finding: &Finding| finding.verdict().changes.iter().any(|change| change.id.is_crd());
        let shippers: Vec<_> = findings.clone().filter(|(_, finding)| changes_crd(finding)).collect();
        // What a hook or another release's CRD may yet clear counts only at the item's turn.
        let may_be_cleared = |index: usize| {
            order::a_hook_may_clear(&self.run, index)
                || shippers.iter().any(|(other, _)| order::comes_before(&self.run, *other, index))
        };
        let findings: Vec<_> = findings
            .filter(|(index, finding)| deploys(finding) && select(*index) && !may_be_cleared(*index))
            .collect();
        let item = |index| RunRelease::new(&self.run, index, &self.snapshot);
        // Each assessment keeps its answer.
        let _ = in_parallel(&findings, |(index, finding)| {
            let review = reviews.items.get(index).and_then(|review| review.as_ref().ok());
            Ok(review.map(|review| rejection(&item(*index), finding, review)))
        });
        for (index, finding) in findings {
            if let Some(Ok(review)) = reviews.items.get_mut(&index)
                && let Err(error) = self.dry_run(&item(index), finding, review)
            {
                reviews.items.insert(index, Err(error));
            }
        }
    }

    /// Adds to `review` what the API server says to the item's changes.
    pub fn dry_run(&self, item: &RunRelease, finding: &Finding, review: &mut Review) -> Result<()> {
        let Some(rejection) = rejection(item, finding, review)? else { return Ok(()) };
        let reinstalls = release::reinstalls_after(&item.release, &rejection);
        if !reinstalls || review.plan.taken_over().next().is_some() {
            let why_not = reinstalls.then_some(
                "`updateStrategy` does not apply, since a reinstall would delete what the release adopts",
            );
            review.refusals.push(Refusal::Rejected(why_not.into_iter().fold(rejection, Diagnostic::note)));
            return Ok(());
        }
        let footprint = Footprint { cause: Cause::Reinstall, ..Footprint::clone(finding.footprint()) };
        let reinstall = self.of(&footprint.into(), &item.snapshot)?;
        review.refusals = reinstall.refusals();
        let deleted = object::count(reinstall.dropped.iter().filter(|one| one.ruling.may_delete()).count());
        review.verdict.caveat = Some(format!(
            "the update is forbidden, so `updateStrategy` reinstalls the release and deletes {deleted}"
        ));
        Ok(())
    }

    fn two_owners(&self, footprints: &[Arc<Footprint>]) -> BTreeMap<usize, Diagnostic> {
        ownership::two_owners(footprints, |cluster, name| {
            self.namespaces.contains(&(cluster.into(), name.into()))
        })
    }

    /// The items that were not examined. One that is not known in full counts as unsure if it is near `objects`.
    fn elsewhere(&self, footprint: &Footprint, objects: &[&ObjectId]) -> Result<(Vec<Arc<Footprint>>, bool)> {
        let (run, address) = (&self.run, footprint.address());
        let volumes: Vec<_> = objects.iter().filter(|id| Class::of(id) == Class::Volume).collect();
        let neighbour = |(index, release): (usize, &Arc<Release>)| {
            let stays = release.installed
                && matches!(release.enabled(), Ok(true))
                && !(run.command().purpose.goes_backwards() && run.plan.graph.is_work(index));
            if objects.is_empty()
                || self.known.contains(&index)
                || !stays
                || release.id == footprint.release.id
            {
                return None;
            }
            let cluster = run.services.cluster_of(release).ok()??;
            let is_near =
                volumes.iter().any(|id| [cluster.namespace_of(release), ""].contains(&&*id.namespace));
            (cluster.address() == address).then(|| (index, is_near || order::adopts_objects(run, release)))
        };
        let neighbours: Vec<_> = run.project.releases.iter().enumerate().filter_map(neighbour).collect();
        let draft = |&(index, is_near): &(usize, bool)| {
            let is_thorough = !volumes.is_empty() && run.plan.graph.is_work(index);
            let item = RunRelease::new(run, index, &self.snapshot);
            let (footprint, is_unsure) =
                self.drafts.get((index, is_thorough), || draft(item, is_thorough))?;
            Ok((footprint, is_unsure && is_near))
        };
        let (footprints, unsure): (Vec<_>, Vec<_>) = in_parallel(&neighbours, draft)?.into_iter().unzip();
        Ok((footprints.into_iter().flatten().collect(), unsure.contains(&true)))
    }
}

impl Review {
    fn new(plan: ItemPlan, finding: &Finding) -> Self {
        Self { verdict: plan.annotated(finding.verdict()), refusals: plan.refusals(), plan }
    }
}

fn rejection(item: &RunRelease, finding: &Finding, review: &Review) -> Result<Option<Diagnostic>> {
    let Some(found) = finding.assessment() else { return Ok(None) };
    found.dry_run(&item.destination()?, &item.options()?, &review.plan, item.snapshot.headers())
}

/// With `is_thorough` its values are read as `plan` reads them, which may run the commands in them.
fn draft(mut item: RunRelease, is_thorough: bool) -> Result<Draft> {
    let cluster = item.run.services.cluster_of(&item.release)?;
    item.placeholders = Some(Arc::default());
    let (documents, is_sure): (Result<Arc<[_]>>, _) = if item.release.is_manifest_set() {
        if order::a_hook_may_make_sources(&item) {
            return Ok((None, true));
        }
        (item.documents(), true)
    } else {
        let (values, is_sure) = match EarlyValues::of(&item).unwrap_or(EarlyValues::Unknown) {
            EarlyValues::Whole(values) => (values, true),
            early => match is_thorough.then(|| item.helm_values()) {
                Some(Ok(values)) => (values, !order::adopts_objects(&item.run, &item.release)),
                _ => (early.or_empty(), false),
            },
        };
        (item.prepare_for_command(values).and_then(|desired| desired.documents().map(Arc::from)), is_sure)
    };
    let Ok(documents) = documents else { return Ok((None, true)) };
    let mut footprint = Footprint::new(&item.release, cluster.as_ref(), Cause::Upgrade);
    let is_set = item.release.is_manifest_set();
    let wanted = documents.iter().filter(|one| is_set || one.is_managed()).map(|one| &*one.object);
    footprint.wants = objects_of(wanted, cluster.as_deref(), footprint.namespace())?;
    footprint.ships = ownership::shipped(&documents);
    Ok((Some(footprint.into()), !is_sure))
}

/// Each by its cluster's address, whatever the run selects.
fn declared_namespaces(run: &Run) -> BTreeSet<(String, String)> {
    let mut declared = BTreeSet::new();
    for namespace in run.project.namespaces.iter().filter(|_| run.command().purpose != Purpose::Destroy) {
        let users = run.project.releases.iter().filter(|release| namespace.is_used_by(release));
        let routes = users.map(|release| Route::from(&**release)).chain([Route::from(&*namespace.file)]);
        let routes = routes
            .map(|route| Route { context: namespace.context.as_deref().unwrap_or(route.context), ..route });
        let clusters = routes.filter_map(|route| run.services.clusters.get(route).ok());
        declared.extend(clusters.map(|cluster| (cluster.address(), namespace.name.clone())));
    }
    declared
}
