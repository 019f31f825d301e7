//! Gathers the facts about a release, from which [`State`] follows. It reads, and writes nothing.

use std::sync::Arc;
use std::time::Instant;

use super::state::{Facts, State, Wanted};
use super::{Action, Destination, Options, Revision, drift, stamp};
use crate::crds::{self, CrdPlan};
use crate::diagnostic::Result;
use crate::diff::{self, Change, Verdict, summary};
use crate::helm::{Status, Values};
use crate::object::Document;
use crate::render::Desired;
use crate::services::Freshness;

/// Refuses objects that the script's policies do not allow.
pub type Policy<'a> = &'a dyn Fn(&[Document]) -> Result<()>;

pub struct Inquiry<'a> {
    pub destination: &'a Destination,
    pub options: &'a Options,
    pub desired: Arc<Desired>,
    pub latest: Option<Revision>,
    /// Whether to compare with the latest revision. If not, the chart is rendered only for CRDs and policies.
    pub compare: bool,
    pub policy: Option<Policy<'a>>,
    pub freshness: Freshness,
}

pub struct Assessment {
    pub action: Action,
    pub verdict: Verdict,
    /// `None` for a release on its way out.
    pub desired: Option<Arc<Desired>>,
    pub latest: Option<Revision>,
    pub crds: CrdPlan,
    /// The latest revision is known to have come from these very inputs.
    pub matches_stamp: bool,
    is_compared: bool,
    /// The write after which it read objects, if it read any.
    read_after: Option<Instant>,
}

impl Assessment {
    /// Whether assessing again would give the same.
    pub fn answers(&self, inquiry: &Inquiry) -> bool {
        self.desired.as_ref().is_some_and(|desired| Arc::ptr_eq(desired, &inquiry.desired))
            && Revision::is_same(self.latest.as_ref(), inquiry.latest.as_ref())
            && self.read_after.is_none_or(|write| write == inquiry.freshness.write)
            && if inquiry.compare { self.is_compared } else { self.action.deploys() }
    }

    fn new(wanted: Wanted, latest: Option<Revision>, mut changes: Vec<Change>, drift: Vec<Change>) -> Self {
        let is_compared = !matches!(wanted, Wanted::Uncompared);
        let revision = latest.as_ref().map(|latest| (latest.number, latest.status));
        let state = State::of(Facts { latest: revision, wanted, drift: summary(&drift) });
        // For an object that has drifted, the diff starts from what is really there.
        changes.retain(|change| drift.iter().all(|drifted| drifted.id != change.id));
        changes.extend(drift);
        let (action, crds) = (state.action(), CrdPlan::default());
        let verdict = Verdict { changes, ..Verdict::new(action.verb(), state.reason()) };
        Self {
            action,
            verdict,
            desired: None,
            latest,
            crds,
            matches_stamp: false,
            is_compared,
            read_after: None,
        }
    }
}

pub fn assess(inquiry: Inquiry) -> Result<Assessment> {
    let Inquiry { destination, options, ref desired, ref latest, compare, policy, freshness } = inquiry;
    let (latest, live) = (latest.as_ref(), compare && options.diff.live);
    let matches_stamp = matches_stamp(&inquiry)?;
    let by_stamp = compare && matches_stamp && !(live && desired.traits.has_crds_folder);
    let recorded =
        if by_stamp && (live || policy.is_some()) { Revision::documents_of(latest)? } else { vec![] };
    let renders = !by_stamp && (compare || policy.is_some() || desired.traits.mentions_crds);
    let documents = if renders { desired.documents()? } else { &recorded };
    policy.map_or(Ok(()), |policy| policy(documents))?;

    let (wanted, changes, crds) = match latest.filter(|_| by_stamp) {
        Some(latest) => (Wanted::SameInputs, vec![], CrdPlan::of_kinds(latest.stamp().kinds)),
        None if compare => compare_with_latest(&inquiry, documents)?,
        None => (Wanted::Uncompared, vec![], plan_crds(&inquiry, documents)?),
    };
    let drift = if live && latest.is_some() { drift::find(destination, documents)? } else { vec![] };
    let mut assessment = Assessment::new(wanted, latest.cloned(), changes, drift);
    if compare && renders {
        let renumbered = desired.traits.uses.revision && latest.is_some() && assessment.action.deploys();
        assessment.verdict.caveat = match desired.rendered()?.is_approximate {
            true => Some(
                "approximate: rendered without cluster access, because a CRD is not installed yet".into(),
            ),
            false => renumbered.then(|| {
                "shown with the deployed `.Release.Revision`; what depends on that changes too".into()
            }),
        };
    }
    let read_after = (live || desired.traits.mentions_crds).then_some(freshness.write);
    Ok(Assessment { desired: Some(desired.clone()), crds, matches_stamp, read_after, ..assessment })
}

/// `values` are the release's, if they still load. They tell which of the deployed values are secret.
pub fn assess_removal(
    destination: &Destination,
    options: &Options,
    latest: Option<Revision>,
    values: impl FnOnce() -> Values,
) -> Result<Assessment> {
    let mut managed = Revision::documents_of(latest.as_ref())?;
    managed.retain(Document::is_managed);
    if let Some(latest) = &latest {
        stamp::hide_former_secrets(latest, &values())?;
    }
    let release = &destination.release;
    crds::warn_of_deletion(release, managed.iter().map(|document| &document.object));
    let wanted = if release.installed { Wanted::Destroyed } else { Wanted::Disabled };
    Ok(Assessment::new(wanted, latest, changes_between(destination, options, &managed, &[]), vec![]))
}

/// Whether the deployed revision is known to have come from these very inputs, and its CRDs are still there.
fn matches_stamp(Inquiry { destination, options, desired, latest, freshness, .. }: &Inquiry) -> Result<bool> {
    let Some(stamp) = latest.as_ref().filter(|latest| latest.status == Status::Deployed).map(Revision::stamp)
    else {
        return Ok(false);
    };
    if stamp.fingerprint.is_none() || stamp.fingerprint != stamp::fingerprint(desired, options) {
        return Ok(false);
    }
    let Some(cluster) = destination.cluster.as_ref().filter(|_| !stamp.kinds.is_empty()) else {
        return Ok(true);
    };
    let served: Vec<_> = cluster.kinds_since(freshness.write)?.iter().map(ToString::to_string).collect();
    Ok(stamp.kinds.iter().all(|kind| served.contains(kind)))
}

fn compare_with_latest(inquiry: &Inquiry, documents: &[Document]) -> Result<(Wanted, Vec<Change>, CrdPlan)> {
    let Inquiry { destination, options, desired, latest, .. } = inquiry;
    let mut chart = None;
    if let Some(latest) = latest {
        stamp::hide_former_secrets(latest, &desired.values)?;
        // Helmfile names the charts that it makes differently, and adopting its release is no reason to upgrade.
        let is_generated = desired.is_rebuilt && desired.release.spec.text("version").is_none();
        let deployed = latest.record()?.chart_version().filter(|_| !is_generated);
        chart = deployed.and_then(|deployed| version_change(deployed, &desired.chart.version));
    }
    let changes = changes_between(destination, options, &Revision::documents_of(latest.as_ref())?, documents);
    let removed = changes.iter().filter(|change| change.after.is_none());
    crds::warn_of_deletion(&desired.release, removed.flat_map(|change| &change.before));
    let crds = plan_crds(inquiry, documents)?;
    let crd_changes = crds.changes();
    let wanted = Wanted::Rendered { chart, objects: summary(&changes), crds: summary(&crd_changes) };
    Ok((wanted, [crd_changes, changes].concat(), crds))
}

fn plan_crds(
    Inquiry { destination, options, desired, latest, freshness, .. }: &Inquiry,
    documents: &[Document],
) -> Result<CrdPlan> {
    crds::plan(&crds::Request {
        release: &destination.release,
        cluster: destination.cluster.as_deref().filter(|_| desired.traits.mentions_crds),
        mode: options.crds,
        documents,
        deployed: &|| Revision::documents_of(latest.as_ref()),
        freshness: *freshness,
    })
}

fn changes_between(
    destination: &Destination,
    options: &Options,
    before: &[Document],
    after: &[Document],
) -> Vec<Change> {
    let diff::Options { no_hooks, include_tests, .. } = options.diff;
    let counts = |document: &&Document| {
        document.is_managed() || (document.is_hook() && !no_hooks && (include_tests || !document.is_test()))
    };
    let [before, after] =
        [before, after].map(|side| side.iter().filter(counts).map(|document| &document.object));
    diff::between(before, after, &destination.namespace)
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
