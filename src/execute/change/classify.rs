//! Decides whether a Helm release is installed, upgraded, uninstalled or left alone.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Action, Built, Deployed, Verdict, stamp};
use crate::diagnostic::Result;
use crate::diff::{self, Change};
use crate::execute::Run;
use crate::execute::preflight::Foreseen;
use crate::execute::world::namespace_of;
use crate::helm::{self, Record};
use crate::model::Release;
use crate::object::Document;
use crate::plan::Purpose;

impl Run {
    /// Whether the deployed revision is known to have come from these very inputs, and its CRDs are still there.
    pub fn is_known_unchanged(&self, built: &Built, deployed: &Deployed) -> Result<bool> {
        let Deployed { status, stamp, .. } = deployed;
        if status != "deployed" || built.fingerprint.is_none() || built.fingerprint != stamp.fingerprint {
            return Ok(false);
        }
        let Some(cluster) = self.cluster_of(&built.prepared.release)?.filter(|_| !stamp.kinds.is_empty())
        else {
            return Ok(true);
        };
        let served: BTreeSet<_> = self.served_kinds(&cluster)?.iter().map(ToString::to_string).collect();
        Ok(stamp.kinds.iter().all(|kind| served.contains(kind)))
    }

    /// Also puts the release's objects to the script's policies.
    pub fn classify(
        self: &Arc<Self>,
        index: usize,
        release: &Arc<Release>,
        values: helm::Values,
    ) -> Result<Verdict> {
        let (deployed, built) = (self.deployed(release)?, self.build(index, release, values)?);
        let live = self.settings.diff.for_release(release)?.live;
        let is_known =
            deployed.as_ref().map_or(Ok(false), |deployed| self.is_known_unchanged(&built, deployed))?;
        let (mut verdict, documents) =
            match deployed.as_ref().filter(|_| is_known && !(live && built.traits.has_crds_folder)) {
                Some(deployed) => {
                    let reason = format!("same inputs as revision {}", deployed.revision);
                    let wants_objects = live || self.has_policies(release);
                    let documents = if wants_objects { deployed.record()?.documents() } else { vec![] };
                    self.check_policies(release, &documents)?;
                    (Verdict::new(Action::Unchanged, reason), documents)
                }
                None => {
                    let rendering = self.rendering(&built)?;
                    self.check_policies(release, &rendering.documents)?;
                    let mut verdict = self.compare(&built, deployed.as_ref(), &rendering.documents)?;
                    let why =
                        "approximate: Helm 4 cannot render with the cluster in sight while a CRD is missing";
                    let by_revision = built.traits.uses.revision && deployed.is_some() && verdict.needs_helm;
                    let renumbered = by_revision.then(|| {
                        "shown with the deployed `.Release.Revision`; what depends on that changes too".into()
                    });
                    verdict.caveat = rendering.is_approximate.then(|| why.into()).or(renumbered);
                    (verdict, if live { rendering.documents.clone() } else { vec![] })
                }
            };
        if live && deployed.is_some() {
            add_drift(&mut verdict, self.drift(release, &documents)?);
        }
        Ok(Verdict { basis: deployed.map(|deployed| (built, deployed.into())), ..verdict })
    }

    fn compare(&self, built: &Built, deployed: Option<&Deployed>, documents: &[Document]) -> Result<Verdict> {
        let (release, record) = (&built.prepared.release, deployed.map(Deployed::record).transpose()?);
        if let Some((deployed, record)) = deployed.zip(record.as_ref()) {
            stamp::hide_former_secrets(deployed, record, &built.prepared.values);
        }
        let former = record.as_ref().map(|record| record.documents()).unwrap_or_default();
        let changes = self.changes_between(release, &former, documents)?;
        self.warn_of_lost_crds(
            release,
            changes.iter().filter(|change| change.after.is_none()).flat_map(|change| &change.before),
        );
        let crds = self.crd_work(built, documents)?.changes();

        let new_version = record.as_ref().and_then(|record| version_change(built, record));
        let mut verdict = match (deployed, new_version) {
            (None, _) => Verdict::new(Action::Install, "not installed"),
            (Some(Deployed { revision, status, .. }), _) if status != "deployed" => {
                Verdict::new(Action::Upgrade, format!("revision {revision} is {status}"))
            }
            (_, Some(versions)) => {
                Verdict::new(Action::Upgrade, format!("{versions}; {}", diff::summary(&changes)))
            }
            _ if !changes.is_empty() => Verdict::new(Action::Upgrade, diff::summary(&changes)),
            _ if !crds.is_empty() => {
                Verdict { needs_helm: false, ..Verdict::new(Action::Upgrade, diff::summary(&crds)) }
            }
            (Some(deployed), _) => {
                Verdict::new(Action::Unchanged, format!("renders the same as revision {}", deployed.revision))
            }
        };
        verdict.changes = [crds, changes].concat();
        Ok(verdict)
    }

    pub fn classify_removal(&self, release: &Release) -> Result<Verdict> {
        let Some(deployed) = self.deployed(release)? else {
            return Ok(Verdict::new(Action::Unchanged, "not installed"));
        };
        let record = deployed.record()?;
        // The values of a release on its way out need not load any more.
        let values =
            (self.settings.purpose != Purpose::Destroy).then(|| self.foresee_values(release).ok()).flatten();
        stamp::hide_former_secrets(&deployed, &record, &values.map(Foreseen::or_empty).unwrap_or_default());
        let managed: Vec<_> = record.documents().into_iter().filter(Document::is_managed).collect();
        self.warn_of_lost_crds(release, managed.iter().map(|document| &document.object));
        let reason = if release.installed { "it is installed" } else { "it has `installed: false`" };
        Ok(Verdict {
            changes: self.changes_between(release, &managed, &[])?,
            ..Verdict::new(Action::Uninstall, reason)
        })
    }

    fn changes_between(
        &self,
        release: &Release,
        before: &[Document],
        after: &[Document],
    ) -> Result<Vec<Change>> {
        let options = self.settings.diff.for_release(release)?;
        let counts = |document: &&Document| {
            document.is_managed()
                || (document.is_hook() && !options.no_hooks && (options.include_tests || !document.is_test()))
        };
        let [before, after] =
            [before, after].map(|side| side.iter().filter(counts).map(|document| &document.object));
        Ok(diff::between(before, after, namespace_of(release, self.cluster_of(release)?.as_deref())))
    }
}

/// Helmfile names the charts that it makes differently, and adopting its release is no reason to upgrade.
fn version_change(built: &Built, record: &Record) -> Option<String> {
    let (old, new) = (record.chart_version()?, &built.prepared.chart.version);
    let is_made_up = built.is_rebuilt && built.prepared.release.spec.text("version").is_none();
    // Helm 4 adds the digest of an OCI chart to its version.
    let is_digest =
        |suffix: &str| suffix.len() == 12 && suffix.bytes().all(|digit| digit.is_ascii_hexdigit());
    let plain = |version: &str| {
        version
            .rsplit_once('+')
            .filter(|(_, suffix)| is_digest(suffix))
            .map_or(version, |(plain, _)| plain)
            .to_owned()
    };
    (plain(old) != plain(new) && !is_made_up).then(|| format!("chart {old} -> {new}"))
}

/// For an object that has drifted, the diff starts from what is really there.
fn add_drift(verdict: &mut Verdict, drift: Vec<Change>) {
    if verdict.action == Action::Unchanged && !drift.is_empty() {
        *verdict = Verdict {
            needs_helm: false,
            ..Verdict::new(Action::Upgrade, format!("drift: {}", diff::summary(&drift)))
        };
    }
    verdict.changes.retain(|change| drift.iter().all(|drifted| drifted.id != change.id));
    verdict.changes.extend(drift);
}
