//! Puts a release's CRDs in before helm runs. Nothing here deletes one. docs/guides/crds.md is the manual.

mod decision;
mod folder;
mod payload;
pub mod removed_fields;
mod templated;
pub mod waiting;

use std::collections::BTreeSet;

use clap::ValueEnum;
use serde_json::Value as Json;

use self::decision::{Decision, Reason};
pub use self::folder::FolderCrd;
use crate::cluster::{ApplyOptions, Cluster, Target};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span};
use crate::diff::Change;
use crate::helm::Helm;
use crate::model::Release;
use crate::object::{self, Document, ObjectId, crd};
use crate::progress::Reporter;
use crate::services::Freshness;
use crate::sync::in_parallel;

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum CrdMode {
    /// Add missing CRDs, and apply additive changes, unless another tool manages the CRD
    #[default]
    Auto,
    /// Add missing CRDs, and warn about outdated ones
    Create,
    /// Add missing CRDs, and replace outdated ones, unless that would lose data
    Upgrade,
    /// Install no CRDs from `crds/`
    Skip,
}

impl CrdMode {
    /// The release's own mode, or else `default`.
    pub fn of(release: &Release, helm: &Helm, default: Self) -> Self {
        match release.spec.text("crds").and_then(|word| Self::from_str(word, false).ok()) {
            _ if helm.flags().skip_crds => Self::Skip,
            None if helm.settings(release).skips_crds() => Self::Skip,
            own => own.unwrap_or(default),
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Create => "create",
            Self::Upgrade => "upgrade",
            Self::Skip => "skip",
        }
    }
}

/// What a release's CRDs call for.
#[derive(Default)]
pub struct CrdPlan {
    /// The CRDs of `crds/` that the cluster lacks, or has in another form.
    from_folder: Vec<FolderCrd>,
    /// The other objects of `crds/` that it lacks.
    others: Vec<Json>,
    /// New or changed CRDs of `templates/` that the rest of the chart uses.
    templated: Vec<Json>,
    /// CRDs of `crds/` that are stored but not served yet, as when another release has just put them in.
    unserved: Vec<Json>,
    /// Helm must leave `crds/` alone.
    pub skip_in_helm: bool,
    /// There was a warning, which the next run must repeat.
    pub has_stale: bool,
    /// One for each CRD of `crds/`.
    pub kinds: Vec<String>,
}

impl CrdPlan {
    /// For a release whose CRDs are known to be in place.
    pub fn of_kinds(kinds: Vec<String>) -> Self {
        Self { kinds, ..Self::default() }
    }

    pub fn folder(&self) -> &[FolderCrd] {
        &self.from_folder
    }

    fn to_write(&self) -> impl Iterator<Item = &FolderCrd> {
        self.from_folder.iter().filter(|one| one.writes())
    }

    /// Those of `templates/` are in the release's own diff.
    pub fn changes(&self) -> Vec<Change> {
        let added = |object: &Json| Change::new(ObjectId::of(object, ""), None, Some(object.clone()));
        self.to_write().map(FolderCrd::change).chain(self.others.iter().map(added)).collect()
    }

    pub fn count(&self) -> usize {
        self.to_write().count() + self.others.len() + self.templated.len()
    }

    /// Whether `apply` has anything to write, to wait for, or to check again.
    pub fn has_work(&self) -> bool {
        self.count() > 0
            || !self.unserved.is_empty()
            || self.from_folder.iter().any(|one| one.refusal().is_some())
    }

    pub fn apply(&self, cluster: &Cluster, namespace: &str, reporter: &Reporter) -> Result<()> {
        self.from_folder.iter().try_for_each(|one| one.check_again(cluster))?;
        cluster.wait_until_served(&Vec::from_iter(&self.unserved))?;
        if self.count() == 0 {
            return Ok(());
        }
        reporter.enter("crds");
        let outcomes = Cluster::in_crd_batches(&Vec::from_iter(self.to_write()), |one| one.write(cluster))?;
        cluster.wait_until_served(&Vec::from_iter(outcomes.iter().map(|outcome| &outcome.stored)))?;
        // Under any other name, Helm 4's next upgrade of a templated CRD would meet a conflict.
        cluster.install_crds(&self.templated, "helm")?;
        cluster.apply(
            &self.others,
            &ApplyOptions { default_namespace: Some(namespace.into()), ..ApplyOptions::default() },
        )?;
        let written = outcomes.iter().filter(|outcome| outcome.is_written).map(|outcome| &outcome.stored);
        let names: Vec<_> = written.chain(&self.templated).map(object::name).collect();
        if !names.is_empty() {
            reporter.say(&format!("CRDs applied: {}", names.join(", ")));
        }
        Ok(())
    }
}

/// Every CRD that a rendering holds, wherever it comes from.
pub fn crds_among(documents: &[Document]) -> impl Iterator<Item = &Json> {
    documents
        .iter()
        .filter(|document| !document.is_test())
        .map(|document| &*document.object)
        .filter(|object| crd::is_crd(object))
}

pub struct Request<'a> {
    pub release: &'a Release,
    /// With none, the CRDs are left to helm.
    pub cluster: Option<&'a Cluster>,
    pub mode: CrdMode,
    /// What the release renders.
    pub documents: &'a [Document],
    /// Reads the objects of its latest revision.
    pub deployed: &'a dyn Fn() -> Result<Vec<Document>>,
    pub freshness: Freshness,
}

/// Reads, warns and refuses, but writes nothing.
///
/// Where something earlier in the run may yet upgrade a CRD, the refusal stays in the plan as
/// [`FolderCrd::refusal`], for the caller who knows the run. [`CrdPlan::apply`] then checks it again.
pub fn plan(request: &Request) -> Result<CrdPlan> {
    const READ_AT_ONCE: usize = 4;
    let Request { release, mode, documents, freshness, .. } = *request;
    let Some(cluster) = request.cluster else {
        return Ok(CrdPlan { skip_in_helm: mode == CrdMode::Skip, ..CrdPlan::default() });
    };
    let shipped = in_folder(documents);
    let mut plan = CrdPlan { skip_in_helm: true, ..CrdPlan::default() };
    if mode != CrdMode::Skip {
        plan.templated = templated::to_apply_early(request, cluster)?;
        plan.kinds =
            shipped.iter().filter_map(|crd| crd::kinds(crd).next()).map(|kind| kind.to_string()).collect();
    }
    let served = cluster.kinds_since(freshness.write)?;
    let is_served = |crd: &Json| crd::kinds(crd).all(|kind| served.contains(&kind));
    let namespace = cluster.namespace_of(release);
    // A skipped CRD matters only for the release's own objects.
    let matters =
        |one: &Json| mode != CrdMode::Skip || documents.iter().any(|user| crd::defines(one, &user.object));
    let read = |one: &&Json| if matters(one) { cluster.find(&Target::of(one, namespace)) } else { Ok(None) };
    // A few at a time, since they are large and most are not needed any further.
    for batch in shipped.chunks(READ_AT_ONCE) {
        let stored = match in_parallel(batch, read) {
            Err(error) if error.is(ErrorKind::Forbidden) => {
                let skip_in_helm = mode == CrdMode::Skip || shipped.iter().copied().all(is_served);
                return Ok(CrdPlan {
                    skip_in_helm,
                    templated: plan.templated,
                    ..CrdPlan::of_kinds(plan.kinds)
                });
            }
            stored => stored?,
        };
        for (stored, shipped) in stored.into_iter().zip(batch.iter().copied()) {
            if !crd::is_crd(shipped) {
                plan.others.extend((stored.is_none() && mode != CrdMode::Skip).then(|| shipped.clone()));
                continue;
            }
            let unserved =
                stored.as_ref().filter(|stored| mode != CrdMode::Skip && !is_served(stored)).cloned();
            let one = FolderCrd::of(request, namespace, stored, shipped);
            plan.unserved.extend(unserved.filter(|_| !one.as_ref().is_some_and(FolderCrd::writes)));
            plan.from_folder.extend(one);
        }
    }
    let rejections = Cluster::in_crd_batches(&plan.from_folder, |one| one.dry_run(cluster))?;
    for (one, rejection) in plan.from_folder.iter_mut().zip(rejections) {
        if let Some(reason) = rejection {
            one.decision = Decision::Leave(reason);
        }
    }
    let upgrades = plan.from_folder.iter().filter_map(|one| one.check_replacement().err());
    let certain = plan.from_folder.iter().filter(|one| !may_change_first(release, one));
    Diagnostic::all(upgrades.chain(certain.filter_map(FolderCrd::refusal)))?;
    plan.has_stale = folder::warn_of_stale(&plan.from_folder)
        || plan.from_folder.iter().any(|one| one.refusal().is_some());
    Ok(plan)
}

/// Of two with one name, helm installs the first.
fn in_folder(documents: &[Document]) -> Vec<&Json> {
    let mut names = BTreeSet::new();
    let objects = documents.iter().filter(|one| one.is_in_crds_folder()).map(|one| &*one.object);
    objects.filter(|object| names.insert(ObjectId::of(object, ""))).collect()
}

/// Whether the stored CRD, or the user's right to change it, may be another by the time of the release's turn.
fn may_change_first(release: &Release, one: &FolderCrd) -> bool {
    use crd::Manager::{ManifestSet, Release};
    !release.needs.is_empty()
        || !release.spec.items_of("hooks").is_empty()
        || matches!(
            one.decision,
            Decision::Leave(
                Reason::Mode(CrdMode::Skip)
                    | Reason::Managed(Release(_) | ManifestSet(_))
                    | Reason::Rejected(_)
            )
        )
}

fn check_upgrade(chart: &Span, stored: &Json, shipped: &Json) -> Result<()> {
    let name = object::name(shipped);
    if let Some(problem) = crd::unsafe_change(stored, shipped) {
        return Err(Diagnostic::new(format!("refusing to upgrade the CRD {name}: the chart {problem}"))
            .with_kind(ErrorKind::Refused)
            .at(chart));
    }
    Ok(())
}
