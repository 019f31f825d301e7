//! The object plan of a whole run. It is made before the first write, and each item asks it again at its turn.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::check::Checked;
use super::examine::Finding;
use super::order::{self, EarlyValues};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::diff::Verdict;
use crate::fetch::Memo;
use crate::model::Release;
use crate::object::{self, ObjectId};
use crate::ownership::{self, Cause, Consent, Footprint, Going, ItemPlan, Refusal, Surroundings, objects_of};
use crate::plan::Purpose;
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

/// What an item that was not examined declares, and whether it may take over more than that.
type Draft = (Option<Arc<Footprint>>, bool);

pub struct ObjectPlan {
    run: Arc<Run>,
    snapshot: Snapshot,
    /// Of the items in `known`, and then of the orphans.
    footprints: Vec<Arc<Footprint>>,
    known: BTreeSet<usize>,
    /// Of the other items, each rendered only when it matters.
    drafts: Memo<usize, Result<Draft>>,
    namespaces: BTreeSet<(String, String)>,
    going: Going,
    pub consent: Consent,
    /// The user has seen the plan, and nothing else may be deleted.
    pub is_approved: bool,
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
            is_approved: false,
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
        let is_bound = self.is_approved && is_known && footprint.cause != Cause::Reinstall;
        if let Some(unforeseen) = review.plan.deletions().find(|one| is_bound && !self.going.includes(one)) {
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
        let findings: Vec<_> =
            findings.filter(|(index, finding)| deploys(finding) && select(*index)).collect();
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
        if item.release.spec.text("updateStrategy").is_none() || !rejection.is(ErrorKind::UpdateForbidden) {
            review.refusals.push(Refusal::Rejected(rejection));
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

    /// Rendering every release would defeat a selector, so only those are that may well declare one of `objects`.
    fn elsewhere(&self, footprint: &Footprint, objects: &[&ObjectId]) -> Result<(Vec<Arc<Footprint>>, bool)> {
        let (run, address) = (&self.run, footprint.address());
        let may_declare = |(index, release): &(usize, &Arc<Release>)| {
            let stays = release.installed
                && matches!(release.enabled(), Ok(true))
                && !(run.command().purpose == Purpose::Destroy && run.plan.graph.is_work(*index));
            if objects.is_empty()
                || self.known.contains(index)
                || !stays
                || release.id == footprint.release.id
            {
                return false;
            }
            let Ok(Some(cluster)) = run.services.cluster_of(release) else { return false };
            let is_near = |id: &&ObjectId| {
                id.namespace == cluster.namespace_of(release)
                    || id.holds_others()
                    || id.kind == "PersistentVolume"
            };
            cluster.address() == address
                && (order::adopts_objects(run, release) || objects.iter().any(is_near))
        };
        let indices: Vec<_> =
            run.project.releases.iter().enumerate().filter(may_declare).map(|(index, _)| index).collect();
        let draft =
            |index: &usize| self.drafts.get(*index, || draft(RunRelease::new(run, *index, &self.snapshot)));
        let (footprints, unsure): (Vec<_>, Vec<_>) = in_parallel(&indices, draft)?.into_iter().unzip();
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

fn draft(mut item: RunRelease) -> Result<Draft> {
    let (cluster, adopts) =
        (item.run.services.cluster_of(&item.release)?, order::adopts_objects(&item.run, &item.release));
    let (documents, is_whole): (Arc<[_]>, _) = if item.release.is_manifest_set() {
        if order::a_hook_may_make_sources(&item) {
            return Ok((None, true));
        }
        (item.documents()?, true)
    } else {
        let values = EarlyValues::of(&item).unwrap_or(EarlyValues::Unknown);
        let is_whole = matches!(values, EarlyValues::Whole(_));
        let desired = item.prepare_for_command(values.or_empty());
        let Ok(documents) = desired.and_then(|desired| desired.documents().map(Arc::from)) else {
            return Ok((None, adopts));
        };
        (documents, is_whole)
    };
    let mut footprint = Footprint::new(&item.release, cluster.as_ref(), Cause::Upgrade);
    let is_set = item.release.is_manifest_set();
    let wanted = documents.iter().filter(|one| is_set || one.is_managed()).map(|one| &one.object);
    footprint.wants = objects_of(wanted, cluster.as_deref(), footprint.namespace())?;
    footprint.ships = ownership::shipped(&documents);
    Ok((Some(footprint.into()), adopts && !is_whole))
}

/// Each by its cluster's address, whatever the run selects.
fn declared_namespaces(run: &Run) -> BTreeSet<(String, String)> {
    let mut declared = BTreeSet::new();
    for namespace in run.project.namespaces.iter().filter(|_| run.command().purpose != Purpose::Destroy) {
        let users = run.project.releases.iter().filter(|release| release.id.namespace == namespace.name);
        let contexts: BTreeSet<_> = match &namespace.context {
            Some(context) => [context.as_str()].into(),
            None => users
                .map(|release| &*release.id.context)
                .chain(run.script.file.iter().map(|file| file.kube_context()))
                .collect(),
        };
        let clusters = contexts.into_iter().filter_map(|context| run.services.clusters.get(context).ok());
        declared.extend(clusters.map(|cluster| (cluster.address(), namespace.name.clone())));
    }
    declared
}
