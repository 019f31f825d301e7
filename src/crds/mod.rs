//! Puts a release's CRDs in before helm runs. Nothing here deletes one. docs/crds.md is the manual.

mod templated;
pub mod waiting;

use std::collections::BTreeSet;

use clap::ValueEnum;
use serde_json::Value as Json;

use crate::cluster::{ApplyOptions, Cluster, FIELD_MANAGER, Target};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::diff::Change;
use crate::helm::Helm;
use crate::log;
use crate::model::Release;
use crate::object::{self, Document, ObjectId, crd};
use crate::progress::Reporter;
use crate::services::Freshness;
use crate::sync::in_parallel;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum CrdMode {
    /// Add missing CRDs, and warn of stale ones
    #[default]
    Create,
    /// Also replace stale ones, unless that would lose data
    Upgrade,
    /// Install none from `crds/`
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
            Self::Create => "create",
            Self::Upgrade => "upgrade",
            Self::Skip => "skip",
        }
    }
}

/// What a release's CRDs call for.
#[derive(Default)]
pub struct CrdPlan {
    /// Objects of `crds/` to apply, each with what the cluster has now.
    from_folder: Vec<(Option<Json>, Json)>,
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

    /// Those of `templates/` are in the release's own diff.
    pub fn changes(&self) -> Vec<Change> {
        let shown =
            |object: &Json| if crd::is_crd(object) { crd::definition(object) } else { object.clone() };
        let change = |(stored, shipped): &(Option<Json>, Json)| {
            Change::new(ObjectId::of(shipped, ""), stored.as_ref().map(shown), Some(shown(shipped)))
        };
        self.from_folder.iter().map(change).collect()
    }

    pub fn count(&self) -> usize {
        self.from_folder.len() + self.templated.len()
    }

    /// Whether applying it changes the kinds that the cluster serves.
    pub fn has_work(&self) -> bool {
        self.count() > 0 || !self.unserved.is_empty()
    }

    pub fn apply(&self, cluster: &Cluster, namespace: &str, reporter: &Reporter) -> Result<()> {
        let is_replaced =
            |stored: &Json| self.from_folder.iter().any(|(old, _)| old.as_ref() == Some(stored));
        cluster
            .wait_until_served(&Vec::from_iter(self.unserved.iter().filter(|stored| !is_replaced(stored))))?;
        if self.count() == 0 {
            return Ok(());
        }
        reporter.enter("crds");
        let (crds, others): (Vec<_>, Vec<_>) =
            self.from_folder.iter().map(|(_, shipped)| shipped.clone()).partition(crd::is_crd);
        cluster.install_crds(&crds, FIELD_MANAGER)?;
        // Under any other name, Helm 4's next upgrade of a templated CRD would meet a conflict.
        cluster.install_crds(&self.templated, "helm")?;
        cluster.apply(
            &others,
            &ApplyOptions { default_namespace: Some(namespace.into()), ..ApplyOptions::default() },
        )?;
        let names: Vec<_> = crds.iter().chain(&self.templated).map(object::name).collect();
        reporter.say(&format!("CRDs applied: {}", names.join(", ")));
        Ok(())
    }
}

/// Every CRD that a rendering holds, wherever it comes from.
pub fn crds_among(documents: &[Document]) -> impl Iterator<Item = &Json> {
    documents
        .iter()
        .filter(|document| !document.is_test())
        .map(|document| &document.object)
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
pub fn plan(request: &Request) -> Result<CrdPlan> {
    let Request { release, mode, documents, freshness, .. } = *request;
    let Some(cluster) = request.cluster.filter(|_| mode != CrdMode::Skip) else {
        return Ok(CrdPlan { skip_in_helm: mode == CrdMode::Skip, ..CrdPlan::default() });
    };
    // Of two with one name, helm installs the first.
    let mut names = BTreeSet::new();
    let in_folder =
        documents.iter().filter(|one| one.is_in_crds_folder() && names.insert(ObjectId::of(&one.object, "")));
    let shipped: Vec<_> = in_folder.map(|document| &document.object).collect();
    let mut plan = CrdPlan {
        skip_in_helm: true,
        templated: templated::to_apply_early(request, cluster)?,
        kinds: shipped.iter().filter_map(|crd| crd::kinds(crd).next()).map(|kind| kind.to_string()).collect(),
        ..CrdPlan::default()
    };
    let served = cluster.kinds_since(freshness.write)?;
    let is_served = |crd: &Json| crd::kinds(crd).all(|kind| served.contains(&kind));
    let stored =
        match in_parallel(&shipped, |one| cluster.find(&Target::of(one, cluster.namespace_of(release)))) {
            Err(error) if error.is(ErrorKind::Forbidden) => {
                return Ok(CrdPlan { skip_in_helm: shipped.into_iter().all(is_served), ..plan });
            }
            stored => stored?,
        };
    plan.unserved = stored.iter().flatten().filter(|stored| !is_served(stored)).cloned().collect();
    let (mut stale, mut refusals) = (Vec::new(), Vec::new());
    for (stored, shipped) in stored.into_iter().zip(shipped) {
        match &stored {
            Some(stored) if !crd::is_crd(shipped) || crd::is_current(stored, shipped) => continue,
            Some(_) if mode == CrdMode::Create => {
                stale.push(object::name(shipped));
                continue;
            }
            Some(stored) => refusals.extend(check_upgrade(release, stored, shipped).err().map(|error| {
                error.help("migrate its objects first, or leave the CRD as it is with --crds create")
            })),
            None => {}
        }
        plan.from_folder.push((stored, shipped.clone()));
    }
    Diagnostic::all(refusals)?;
    if !stale.is_empty() {
        let message =
            format!("`{}` has stale CRDs, which differ from its chart's: {}", release.id, stale.join(", "));
        log::warn(
            &Diagnostic::new(message)
                .note("Helm never upgrades what is in `crds/`")
                .help("pass --crds upgrade"),
        );
    }
    Ok(CrdPlan { has_stale: !stale.is_empty(), ..plan })
}

fn check_upgrade(release: &Release, stored: &Json, shipped: &Json) -> Result<()> {
    let name = object::name(shipped);
    if let Some(problem) = crd::unsafe_change(stored, shipped) {
        return Err(Diagnostic::new(format!("refusing to upgrade the CRD {name}: the chart {problem}"))
            .with_kind(ErrorKind::Refused)
            .at(release.spec.span_of("chart")));
    }
    warn_of_removed_fields(stored, shipped);
    Ok(())
}

pub fn warn_of_removed_fields(stored: &Json, shipped: &Json) {
    const MAX_NAMED: usize = 20;
    let name = object::name(shipped);
    let removed = Vec::from_iter(crd::removed_fields(stored, shipped));
    if !removed.is_empty() {
        let more = if removed.len() > MAX_NAMED {
            format!(", and {} more", removed.len() - MAX_NAMED)
        } else {
            String::new()
        };
        let message = format!(
            "upgrading the CRD {name} removes fields: {}{more}",
            removed[..removed.len().min(MAX_NAMED)].join(", ")
        );
        log::warn(&Diagnostic::new(message).note("objects lose what they hold in them"));
    }
}
