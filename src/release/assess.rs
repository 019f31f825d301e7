//! Gathers the facts about a release, from which [`State`] follows. It reads, and writes nothing.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde_json::Value as Json;

use super::drift::{self, Scope};
use super::stamp::Standing;
use super::state::{Facts, State, Wanted};
use super::unchanged::{self, Kept, Question};
use super::upgrade::hook_events;
use super::{Action, Destination, Options, Revision, dry_run, former_secrets, stamp};
use crate::cluster::Headers;
use crate::cluster::records::Stamp;
use crate::crds::{self, CrdPlan};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::{self, Change, Verdict, summary};
use crate::helm::{Status, Values};
use crate::object::{self, Document, Kind, ObjectId, crd, managed};
use crate::ownership::{self, Cause, Footprint, ItemPlan, Veto};
use crate::render::proof::Proof;
use crate::render::{Authority, Desired};
use crate::services::Freshness;

/// Refuses objects that the script's policies do not allow.
pub type Policy<'a> = &'a dyn Fn(&[Document]) -> Result<()>;

#[derive(Clone)]
pub struct Inquiry<'a> {
    pub destination: &'a Destination,
    pub options: &'a Options,
    pub desired: Arc<Desired>,
    pub latest: Option<Revision>,
    /// It is upgraded whether or not it has changed.
    pub is_forced: bool,
    /// The run goes on to act on what is found.
    pub is_binding: bool,
    pub policy: Option<Policy<'a>>,
    pub freshness: Freshness,
    pub headers: &'a Headers,
}

pub struct Assessment {
    pub action: Action,
    pub verdict: Verdict,
    pub footprint: Arc<Footprint>,
    /// `None` for a release on its way out.
    pub desired: Option<Arc<Desired>>,
    pub latest: Option<Revision>,
    pub crds: CrdPlan,
    /// What to take back, if anything has drifted.
    pub drift: Option<Scope>,
    /// The latest revision is known to have come from these very inputs.
    pub matches_stamp: bool,
    /// For the stamp of a revision that is kept.
    pub proof: Proof,
    /// What it was asked about, if it has rendered that. `desired` may be helm's rendering of the same.
    rendered: Option<Arc<Desired>>,
    /// Helm must have its say before this is acted on.
    needs_helm: bool,
    is_forced: bool,
    /// The write after which it read objects, if another may change what it found.
    read_after: Option<Instant>,
    rejection: OnceLock<Result<Option<Diagnostic>>>,
}

impl Assessment {
    /// Whether assessing again would give the same.
    pub fn answers(&self, inquiry: &Inquiry) -> bool {
        self.desired.as_ref().is_some_and(|desired| desired.has_same_inputs(&inquiry.desired))
            && self.rendered.as_ref().is_none_or(|desired| Arc::ptr_eq(desired, &inquiry.desired))
            && self.footprint.cluster.as_ref().map(|cluster| cluster.key())
                == inquiry.destination.cluster.as_ref().map(|cluster| cluster.key())
            && self.footprint.namespace() == inquiry.destination.namespace
            && Revision::is_same(self.latest.as_ref(), inquiry.latest.as_ref())
            && self.read_after.is_none_or(|write| write == inquiry.freshness.write)
            && if inquiry.is_forced { self.action.deploys() } else { !self.is_forced }
    }

    /// The Namespace that the release is installed in, if it is new among the release's own objects.
    pub fn own_namespace(&self) -> Result<Option<&Json>> {
        let name = self.footprint.namespace();
        let is_added = self.footprint.added().any(|(id, _)| id.kind == "Namespace" && id.name == name);
        let documents =
            self.desired.as_ref().filter(|_| is_added).map(|desired| desired.documents()).transpose()?;
        Ok(managed(documents.unwrap_or_default())
            .find(|one| one["kind"] == "Namespace" && object::name(one) == name))
    }

    /// What the API server would reject. It is asked once.
    pub fn dry_run(
        &self,
        destination: &Destination,
        options: &Options,
        plan: &ItemPlan,
        headers: &Headers,
    ) -> Result<Option<Diagnostic>> {
        self.rejection.get_or_init(|| dry_run::rejection(destination, options, self, plan, headers)).clone()
    }

    fn new(state: &State, changes: Vec<Change>, latest: Option<Revision>, footprint: Arc<Footprint>) -> Self {
        Self {
            action: state.action(),
            verdict: Verdict { changes, ..Verdict::new(state.action().verb(), state.reason()) },
            footprint,
            desired: None,
            latest,
            crds: CrdPlan::default(),
            drift: None,
            matches_stamp: false,
            proof: Proof::default(),
            rendered: None,
            needs_helm: false,
            is_forced: false,
            read_after: None,
            rejection: OnceLock::new(),
        }
    }
}

/// What comparing with the deployed revision finds.
struct Comparison<'a> {
    wanted: Wanted,
    /// The deployed and the wanted version, if they differ.
    chart: Option<[String; 2]>,
    changes: Vec<Change>,
    crds: CrdPlan,
    footprint: Footprint,
    /// What the release is to hold. `None` for what the latest revision does.
    documents: Option<&'a [Document]>,
    /// `Some` if a render has shown that the deployed revision can stay.
    kept: Option<Kept>,
}

/// The native renderer's word alone neither skips a release whose inputs have changed, nor goes into a chart that
/// helm is given.
pub fn assess(inquiry: Inquiry) -> Result<Assessment> {
    let first = assess_as_rendered(&inquiry)?;
    if !first.needs_helm || !inquiry.is_binding {
        return Ok(first);
    }
    let second = assess_as_rendered(&Inquiry { desired: inquiry.desired.by_helm(), ..inquiry })?;
    Ok(Assessment { rendered: first.rendered, ..second })
}

fn assess_as_rendered(inquiry: &Inquiry) -> Result<Assessment> {
    let Inquiry {
        destination, options, ref desired, ref latest, is_forced, policy, freshness, headers, ..
    } = *inquiry;
    let latest = latest.as_ref();
    let is_live = !is_forced && (options.diff.live || latest.is_some_and(Revision::is_disturbed));
    let fingerprint = stamp::fingerprint(desired, options);
    let standing = latest.map(|latest| stamp::standing(destination, latest, fingerprint, freshness.write));
    let standing = standing.transpose()?.unwrap_or(Standing::Unknown);
    let stamp = latest.map(Revision::stamp).unwrap_or_default();
    let proof = stamp::proof(&stamp);
    let matches_stamp =
        standing == Standing::SameInputs && !proof.must_render && has_its_crds(inquiry, &stamp)?;
    let uses = proof.uses.clone().unwrap_or_default();
    let upgrade_differs = uses.revision || uses.is_upgrade || uses.random || uses.reads_cluster();
    let by_stamp = matches_stamp
        && !((is_live || is_forced) && desired.has_crds_folder())
        && !(is_forced && upgrade_differs);
    let Comparison { wanted, chart, mut changes, crds, mut footprint, documents: rendered, kept } =
        match by_stamp {
            true => compare_by_stamp(destination, stamp),
            false => compare_by_rendering(inquiry, standing, matches_stamp)?,
        };
    let documents = || rendered.map_or_else(|| Revision::documents_of(latest), Ok);
    if let Some(policy) = policy {
        let shipped = if by_stamp || rendered.is_some() { vec![] } else { shipped_crds(desired) };
        policy(&[&shipped, documents()?].concat())?;
    }

    let mut facts =
        Facts { latest: latest.map(|one| (one.number, one.status)), wanted, drift: None, is_forced };
    let deploys = State::of(facts.clone()).action().deploys();
    let scope = match latest {
        Some(_) if is_live => Some(Scope::All),
        Some(_) if !is_forced => {
            drift::missing(destination, options, &footprint, (headers, freshness.write))?
        }
        _ => None,
    };
    let mut drift = vec![];
    if let Some(scope) = &scope {
        drift = drift::find(destination, options, documents()?, scope)?;
    }
    facts.drift = summary(&drift);
    let scope = scope.filter(|_| !drift.is_empty());
    if scope.is_some() {
        // A diff of drift shows the chart's objects too. This finds what in them is made from secrets.
        desired.documents().ok();
    }
    // For an object that has drifted, the diff starts from what is really there.
    for change in &changes {
        drift
            .iter_mut()
            .filter(|drifted| drifted.id == change.id)
            .for_each(|drifted| drifted.add_removals(change));
    }
    changes.retain(|change| drift.iter().all(|drifted| drifted.id != change.id));
    changes.extend(drift);

    if deploys && !destination.helm.settings(&destination.release).skips_hooks() {
        let is_install = latest.map_or(Ok(true), Revision::is_interrupted_install)?;
        footprint.recreates =
            destination.identify(ownership::recreated(documents()?, hook_events(is_install)))?;
    }
    let is_applied = |id: &ObjectId| deploys || changes.iter().any(|change| change.id.is_at(id));
    if let Some(cluster) = destination.cluster.as_ref().filter(|_| latest.is_some())
        && footprint.wants.keys().any(|id| id.kind == "StatefulSet" && is_applied(id))
    {
        let applied =
            managed(documents()?).filter(|one| is_applied(&ObjectId::of(one, &destination.namespace)));
        footprint.scales_away = ownership::scaled_away(applied, cluster, &destination.namespace)?;
    }
    if footprint.wants.is_empty() {
        footprint.veto = Some(Veto::EmptyInput("its chart, with these values,".into()));
    }
    let caveat = if by_stamp { None } else { caveat(desired, &changes, deploys && latest.is_some())? };
    let mut assessment = Assessment::new(&State::of(facts), changes, latest.cloned(), footprint.into());
    (assessment.verdict.caveat, assessment.verdict.chart) = (caveat, chart);
    let has_crds =
        !crds.kinds.is_empty() || rendered.is_some_and(|all| all.iter().any(|one| crd::is_crd(&one.object)));
    let reads_cluster = is_live || scope.is_some() || has_crds || (by_stamp && uses.reads_cluster());
    let needs_helm = match &kept {
        Some(kept) => kept.authority == Authority::Native && standing != Standing::SameInputs,
        None => deploys && desired.has_stages() && desired.coming()?.authority == Authority::Native,
    };
    Ok(Assessment {
        desired: Some(desired.clone()),
        crds,
        drift: scope,
        matches_stamp,
        proof: kept.map_or(proof, |kept| kept.proof),
        rendered: (!by_stamp).then(|| desired.clone()),
        needs_helm,
        is_forced,
        read_after: reads_cluster.then_some(freshness.write),
        ..assessment
    })
}

/// `values` are the release's, if they still load. They tell which of the deployed values are secret.
pub fn assess_removal(
    destination: &Destination,
    options: &diff::Options,
    latest: Option<Revision>,
    footprint: Arc<Footprint>,
    values: impl FnOnce() -> Values,
) -> Result<Assessment> {
    if let Some(latest) = &latest {
        former_secrets::register(destination, latest, &values())?;
    }
    let documents =
        Revision::documents_of(latest.as_ref().map(|latest| latest.deployed().unwrap_or(latest)))?;
    let documents = Vec::from_iter(documents.iter().filter(|one| one.is_managed()).cloned());
    let wanted = if destination.release.installed { Wanted::Destroyed } else { Wanted::Disabled };
    let revision = latest.as_ref().map(|latest| (latest.number, latest.status));
    let state = State::of(Facts { latest: revision, wanted, drift: None, is_forced: false });
    Ok(Assessment::new(&state, changes_between(destination, options, &documents, &[])?, latest, footprint))
}

/// Whether the cluster still serves the CRDs of the stamped revision's chart.
fn has_its_crds(Inquiry { destination, freshness, .. }: &Inquiry, stamp: &Stamp) -> Result<bool> {
    let Some(cluster) = destination.cluster.as_ref().filter(|_| !stamp.kinds.is_empty()) else {
        return Ok(true);
    };
    let served: Vec<_> = cluster.kinds_since(freshness.write)?.iter().map(ToString::to_string).collect();
    Ok(stamp.kinds.iter().all(|kind| served.contains(kind)))
}

fn compare_by_stamp<'a>(destination: &Destination, stamp: Stamp) -> Comparison<'a> {
    let mut footprint = destination.empty_footprint(Cause::Upgrade);
    (footprint.has, footprint.ships) = stamp::objects(&stamp);
    footprint.wants = footprint.has.clone();
    let crds = CrdPlan::of_kinds(stamp.kinds);
    Comparison {
        wanted: Wanted::SameInputs,
        chart: None,
        changes: vec![],
        crds,
        footprint,
        documents: None,
        kept: None,
    }
}

fn shipped_crds(desired: &Desired) -> Vec<Document> {
    let all = desired.coming().map_or(&[][..], |coming| &coming.documents);
    all.iter().filter(|one| one.is_in_crds_folder()).cloned().collect()
}

/// A failed revision's objects may never have reached the cluster, so the deployed one is what counts.
fn compare_by_rendering<'a>(
    inquiry: &'a Inquiry,
    standing: Standing,
    matches_stamp: bool,
) -> Result<Comparison<'a>> {
    let Inquiry { destination, options, desired, latest, freshness, is_forced, .. } = inquiry;
    latest.iter().try_for_each(|latest| former_secrets::register(destination, latest, &desired.values))?;
    let deployed = latest.as_ref().and_then(Revision::deployed);
    // Helmfile names the charts that it makes differently, and adopting its release is no reason to upgrade.
    let is_generated = desired.is_generated() && desired.release.spec.text("version").is_none();
    let record = deployed.filter(|_| !is_generated).map(Revision::record).transpose()?;
    let chart = record.and_then(|record| version_change(record.chart_version()?, &desired.chart.version));
    let recorded = Revision::documents_of(deployed)?;
    let changes = |documents: &[Document]| changes_between(destination, &options.diff, recorded, documents);
    let may_stay =
        latest.as_ref().filter(|latest| latest.status == Status::Deployed && !is_forced && chart.is_none());
    let kept = match may_stay {
        Some(latest) if matches_stamp => {
            Some(Kept { authority: Authority::Both, proof: stamp::proof(&latest.stamp()) })
        }
        Some(deployed) => {
            let counts = &|document: &Document| options.diff.counts(document);
            unchanged::check(&Question { desired, deployed, standing, counts, changes: &changes })?
        }
        None => None,
    };
    // Where the deployed revision stays, only the CRDs of `crds/` are the chart's to change.
    let rendered = kept.is_none().then(|| desired.documents()).transpose()?;
    let documents = match rendered {
        Some(rendered) => Cow::Borrowed(rendered),
        None if !desired.has_crds_folder() && !desired.has_stages() => Cow::Borrowed(recorded),
        None => Cow::Owned([&shipped_crds(desired), recorded].concat()),
    };
    let changes = rendered.map(changes).transpose()?.unwrap_or_default();
    let has_crds = documents.iter().any(|one| one.is_in_crds_folder() || crd::is_crd(&one.object));
    let crds = crds::plan(&crds::Request {
        release: &destination.release,
        cluster: destination.cluster.as_deref().filter(|_| has_crds),
        mode: options.crds,
        documents: &documents,
        deployed: &|| Revision::documents_of(deployed.or(latest.as_ref())).map(Vec::from),
        freshness: *freshness,
    })?;
    let (crd_changes, mut footprint) =
        (crds.changes(), destination.footprint(latest.as_ref(), Cause::Upgrade)?);
    (footprint.wants, footprint.ships) =
        (destination.identify(managed(&documents))?, ownership::shipped(&documents));
    let bump = chart.as_ref().map(|[from, to]| format!("chart {from} -> {to}"));
    let wanted = Wanted::Rendered { chart: bump, objects: summary(&changes), crds: summary(&crd_changes) };
    Ok(Comparison {
        wanted,
        chart,
        changes: [crd_changes, changes].concat(),
        crds,
        footprint,
        documents: rendered,
        kept,
    })
}

/// What the diff does not show by itself.
fn caveat(desired: &Desired, changes: &[Change], upgrades: bool) -> Result<Option<String>> {
    if desired.coming().is_ok_and(|coming| coming.is_approximate) {
        return Ok(Some(
            "approximate: rendered without cluster access, because a CRD is not installed yet".into(),
        ));
    }
    if upgrades { unchanged::redrawn(desired, changes) } else { Ok(None) }
}

pub(super) fn changes_between(
    destination: &Destination,
    options: &diff::Options,
    before: &[Document],
    after: &[Document],
) -> Result<Vec<Change>> {
    let [before, after] =
        [before, after].map(|side| side.iter().filter(|one| options.counts(one)).map(|one| &*one.object));
    let (removed, mut changes): (Vec<_>, Vec<_>) = diff::between(before, after, &destination.namespace)
        .into_iter()
        .partition(|change| change.after.is_none());
    for removal in removed {
        // The server ignores the namespace that a chart gives an object of a kind that has none.
        let anywhere = ObjectId { namespace: String::new(), ..removal.id.clone() };
        let twin = changes.iter_mut().find(|other| other.before.is_none() && other.id.is_at(&anywhere));
        match (twin, &removal.before, &destination.cluster) {
            (Some(twin), Some(old), Some(cluster))
                if cluster.is_namespaced(&Kind::of(old))? == Some(false) =>
            {
                twin.before = removal.before
            }
            _ => changes.push(removal),
        }
    }
    changes.sort_by(|one, other| one.id.cmp(&other.id));
    Ok(changes)
}

pub(super) fn version_change(deployed: &str, wanted: &str) -> Option<[String; 2]> {
    // Helm 4 adds the digest of an OCI chart to its version.
    fn without_digest(version: &str) -> &str {
        let is_digest =
            |suffix: &str| suffix.len() == 12 && suffix.bytes().all(|digit| digit.is_ascii_hexdigit());
        version.rsplit_once('+').filter(|(_, suffix)| is_digest(suffix)).map_or(version, |(plain, _)| plain)
    }
    (without_digest(deployed) != without_digest(wanted)).then(|| [deployed, wanted].map(Into::into))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_oci_digest_is_no_change_of_version() {
        assert_eq!(version_change("1.0.0+0123456789ab", "1.0.0"), None);
        assert_eq!(version_change("1.0.0+build", "1.0.0").unwrap(), ["1.0.0+build", "1.0.0"]);
    }
}
