//! Gathers the facts about a release, from which [`State`] follows. It reads, and writes nothing.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde_json::Value as Json;

use super::drift::{self, Scope};
use super::state::{Facts, State, Wanted};
use super::upgrade::hook_events;
use super::{Action, Destination, Options, Revision, dry_run, former_secrets, stamp};
use crate::cluster::Headers;
use crate::crds::{self, CrdPlan};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::{self, Change, Verdict, summary};
use crate::helm::{Status, Values};
use crate::object::{self, Document, Kind, ObjectId, managed};
use crate::ownership::{self, Cause, Footprint, ItemPlan, Veto};
use crate::render::Desired;
use crate::services::Freshness;

/// Refuses objects that the script's policies do not allow.
pub type Policy<'a> = &'a dyn Fn(&[Document]) -> Result<()>;

pub struct Inquiry<'a> {
    pub destination: &'a Destination,
    pub options: &'a Options,
    pub desired: Arc<Desired>,
    pub latest: Option<Revision>,
    /// It is upgraded whether or not it has changed.
    pub is_forced: bool,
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
    is_forced: bool,
    /// The write after which it read objects, if another may change what it found.
    read_after: Option<Instant>,
    rejection: OnceLock<Result<Option<Diagnostic>>>,
}

impl Assessment {
    /// Whether assessing again would give the same.
    pub fn answers(&self, inquiry: &Inquiry) -> bool {
        self.desired.as_ref().is_some_and(|desired| Arc::ptr_eq(desired, &inquiry.desired))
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
            is_forced: false,
            read_after: None,
            rejection: OnceLock::new(),
        }
    }
}

/// What comparing with the deployed revision finds.
struct Comparison {
    wanted: Wanted,
    changes: Vec<Change>,
    crds: CrdPlan,
    footprint: Footprint,
}

pub fn assess(inquiry: Inquiry) -> Result<Assessment> {
    let Inquiry { destination, options, ref desired, ref latest, is_forced, policy, freshness, headers } =
        inquiry;
    let latest = latest.as_ref();
    let is_live = !is_forced && (options.diff.live || latest.is_some_and(Revision::is_disturbed));
    let matches_stamp = matches_stamp(&inquiry)?;
    let by_stamp = matches_stamp && !((is_live || is_forced) && desired.traits.has_crds_folder);
    let recorded = if by_stamp && (is_live || is_forced || policy.is_some()) {
        Revision::documents_of(latest)?
    } else {
        vec![]
    };
    let documents = if by_stamp { &recorded } else { desired.documents()? };
    policy.map_or(Ok(()), |policy| policy(documents))?;
    let Comparison { wanted, mut changes, crds, mut footprint } = match latest.filter(|_| by_stamp) {
        Some(latest) => compare_by_stamp(destination, latest),
        None => compare_by_rendering(&inquiry, documents)?,
    };

    let mut facts =
        Facts { latest: latest.map(|one| (one.number, one.status)), wanted, drift: None, is_forced };
    let deploys = State::of(facts.clone()).action().deploys();
    let scope = match latest {
        Some(_) if is_live => Some(Scope::All),
        Some(_) if !is_forced => drift::missing(destination, options, &footprint, headers)?,
        _ => None,
    };
    let mut drift = vec![];
    if let Some(scope) = &scope {
        let recorded = if by_stamp && !is_live { Revision::documents_of(latest)? } else { vec![] };
        drift = drift::find(
            destination,
            options,
            if recorded.is_empty() { documents } else { &recorded },
            scope,
        )?;
    }
    facts.drift = summary(&drift);
    let scope = scope.filter(|_| !drift.is_empty());
    // For an object that has drifted, the diff starts from what is really there.
    for change in &changes {
        drift
            .iter_mut()
            .filter(|drifted| drifted.id == change.id)
            .for_each(|drifted| drifted.add_removals(change));
    }
    changes.retain(|change| drift.iter().all(|drifted| drifted.id != change.id));
    changes.extend(drift);

    if deploys && desired.depends_on_revision() {
        footprint.wants = destination.identify(managed(&desired.coming()?.documents))?;
    }
    if deploys && !destination.helm.settings(&destination.release).skips_hooks() {
        let is_install = latest.map_or(Ok(true), Revision::is_interrupted_install)?;
        footprint.recreates =
            destination.identify(ownership::recreated(documents, hook_events(is_install)))?;
    }
    if footprint.wants.is_empty() {
        footprint.veto = Some(Veto::EmptyInput("its chart, with these values,".into()));
    }
    let mut assessment = Assessment::new(&State::of(facts), changes, latest.cloned(), footprint.into());
    if !by_stamp {
        assessment.verdict.caveat = caveat(desired, deploys && latest.is_some())?;
    }
    let read_after = (is_live || scope.is_some() || desired.traits.mentions_crds).then_some(freshness.write);
    Ok(Assessment {
        desired: Some(desired.clone()),
        crds,
        drift: scope,
        matches_stamp,
        is_forced,
        read_after,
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
    let mut documents =
        Revision::documents_of(latest.as_ref().map(|latest| latest.deployed().unwrap_or(latest)))?;
    documents.retain(Document::is_managed);
    let wanted = if destination.release.installed { Wanted::Destroyed } else { Wanted::Disabled };
    let revision = latest.as_ref().map(|latest| (latest.number, latest.status));
    let state = State::of(Facts { latest: revision, wanted, drift: None, is_forced: false });
    Ok(Assessment::new(&state, changes_between(destination, options, &documents, &[])?, latest, footprint))
}

/// Whether the deployed revision is known to have come from these very inputs, and its CRDs are still there.
fn matches_stamp(Inquiry { destination, options, desired, latest, freshness, .. }: &Inquiry) -> Result<bool> {
    let is_settled = |latest: &&Revision| latest.status == Status::Deployed && latest.is_swept();
    let Some(stamp) = latest.as_ref().filter(is_settled).map(Revision::stamp) else { return Ok(false) };
    if stamp.fingerprint.is_none() || stamp.fingerprint != stamp::fingerprint(desired, options) {
        return Ok(false);
    }
    let Some(cluster) = destination.cluster.as_ref().filter(|_| !stamp.kinds.is_empty()) else {
        return Ok(true);
    };
    let served: Vec<_> = cluster.kinds_since(freshness.write)?.iter().map(ToString::to_string).collect();
    Ok(stamp.kinds.iter().all(|kind| served.contains(kind)))
}

fn compare_by_stamp(destination: &Destination, latest: &Revision) -> Comparison {
    let (stamp, mut footprint) = (latest.stamp(), destination.empty_footprint(Cause::Upgrade));
    (footprint.has, footprint.ships) = stamp::objects(&stamp);
    footprint.wants = footprint.has.clone();
    Comparison {
        wanted: Wanted::SameInputs,
        changes: vec![],
        crds: CrdPlan::of_kinds(stamp.kinds),
        footprint,
    }
}

/// A failed revision's objects may never have reached the cluster, so the deployed one is what counts.
fn compare_by_rendering(inquiry: &Inquiry, documents: &[Document]) -> Result<Comparison> {
    let Inquiry { destination, options, desired, latest, freshness, .. } = inquiry;
    latest.iter().try_for_each(|latest| former_secrets::register(destination, latest, &desired.values))?;
    let deployed = latest.as_ref().and_then(Revision::deployed);
    // Helmfile names the charts that it makes differently, and adopting its release is no reason to upgrade.
    let is_generated = desired.is_rebuilt && desired.release.spec.text("version").is_none();
    let record = deployed.filter(|_| !is_generated).map(Revision::record).transpose()?;
    let chart = record.and_then(|record| version_change(record.chart_version()?, &desired.chart.version));
    let changes = changes_between(destination, &options.diff, &Revision::documents_of(deployed)?, documents)?;
    let crds = crds::plan(&crds::Request {
        release: &destination.release,
        cluster: destination.cluster.as_deref().filter(|_| desired.traits.mentions_crds),
        mode: options.crds,
        documents,
        deployed: &|| Revision::documents_of(deployed.or(latest.as_ref())),
        freshness: *freshness,
    })?;
    let (crd_changes, mut footprint) =
        (crds.changes(), destination.footprint(latest.as_ref(), Cause::Upgrade)?);
    (footprint.wants, footprint.ships) =
        (destination.identify(managed(documents))?, ownership::shipped(documents));
    let wanted = Wanted::Rendered { chart, objects: summary(&changes), crds: summary(&crd_changes) };
    Ok(Comparison { wanted, changes: [crd_changes, changes].concat(), crds, footprint })
}

/// Why the diff may not be all that will happen.
fn caveat(desired: &Desired, upgrades: bool) -> Result<Option<String>> {
    Ok(match desired.rendered()?.is_approximate {
        true => {
            Some("approximate: rendered without cluster access, because a CRD is not installed yet".into())
        }
        false => (upgrades && desired.traits.uses.revision)
            .then(|| "shown with the deployed `.Release.Revision`; what depends on that changes too".into()),
    })
}

fn changes_between(
    destination: &Destination,
    options: &diff::Options,
    before: &[Document],
    after: &[Document],
) -> Result<Vec<Change>> {
    let counts = |document: &&Document| {
        document.is_managed()
            || (document.is_hook() && !options.no_hooks && (options.include_tests || !document.is_test()))
    };
    let [before, after] = [before, after].map(|side| side.iter().filter(counts).map(|one| &one.object));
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

fn version_change(deployed: &str, wanted: &str) -> Option<String> {
    // Helm 4 adds the digest of an OCI chart to its version.
    fn without_digest(version: &str) -> &str {
        let is_digest =
            |suffix: &str| suffix.len() == 12 && suffix.bytes().all(|digit| digit.is_ascii_hexdigit());
        version.rsplit_once('+').filter(|(_, suffix)| is_digest(suffix)).map_or(version, |(plain, _)| plain)
    }
    (without_digest(deployed) != without_digest(wanted)).then(|| format!("chart {deployed} -> {wanted}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_oci_digest_is_no_change_of_version() {
        assert_eq!(version_change("1.0.0+0123456789ab", "1.0.0"), None);
        assert_eq!(version_change("1.0.0+build", "1.0.0").unwrap(), "chart 1.0.0+build -> 1.0.0");
    }
}
