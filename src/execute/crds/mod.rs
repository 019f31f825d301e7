//! Puts a release's CRDs in before helm runs. Nothing here deletes one. docs/crds.md is the manual.

mod across;
mod templated;
mod waiting;

use std::collections::BTreeSet;
use std::sync::Arc;

use clap::ValueEnum;
use serde_json::Value as Json;

use super::Run;
use super::change::Built;
use super::world::namespace_of;
use crate::cluster::{self, ApplyOptions, FIELD_MANAGER, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff::Change;
use crate::helm::Helm;
use crate::log;
use crate::model::Release;
use crate::object::{self, Document, ObjectId, crd};
use crate::sync::{in_parallel, lock};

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
pub struct CrdWork {
    /// Objects of `crds/` to apply, each with what the cluster has now.
    from_folder: Vec<(Option<Json>, Json)>,
    /// New or changed CRDs of `templates/` that the rest of the chart uses.
    templated: Vec<Json>,
    /// CRDs of `crds/` that are stored but not served yet, as when another release has just put them in.
    unserved: Vec<Json>,
    /// Helm must leave `crds/` alone.
    pub is_seen_to: bool,
    /// There was a warning, which the next run must repeat.
    pub has_stale: bool,
    /// One for each CRD of `crds/`.
    pub kinds: Vec<String>,
}

impl CrdWork {
    /// Those of `templates/` are in the release's own diff.
    pub fn changes(&self) -> Vec<Change> {
        let shown =
            |object: &Json| if crd::is_crd(object) { crd::definition(object) } else { object.clone() };
        let change = |(stored, shipped): &(Option<Json>, Json)| Change {
            id: ObjectId::of(shipped, ""),
            before: stored.as_ref().map(shown),
            after: Some(shown(shipped)),
        };
        self.from_folder.iter().map(change).collect()
    }

    pub fn count(&self) -> usize {
        self.from_folder.len() + self.templated.len()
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

/// The start of the message with which `--crds upgrade` refuses.
const REFUSAL: &str = "refusing to upgrade the CRD";

impl Run {
    pub fn crd_mode(&self, release: &Release, helm: &Helm) -> CrdMode {
        let own = release.spec.text("crds").and_then(|word| CrdMode::from_str(word, false).ok());
        match own {
            _ if helm.flags().skip_crds => CrdMode::Skip,
            None if helm.skips_crds(release) => CrdMode::Skip,
            own => own.unwrap_or(self.settings.crds),
        }
    }

    /// Whether a CRD check or a policy has said no, which nothing later in the run can change.
    pub fn is_refusal(&self, error: &Diagnostic) -> bool {
        [REFUSAL, super::object_hooks::REFUSAL].iter().any(|start| error.message().starts_with(start))
    }

    /// Reads, warns and refuses, but writes nothing.
    pub fn crd_work(&self, built: &Built, documents: &[Document]) -> Result<CrdWork> {
        let (release, mode) =
            (&built.prepared.release, self.crd_mode(&built.prepared.release, &built.prepared.helm));
        let cluster =
            self.cluster_of(release)?.filter(|_| mode != CrdMode::Skip && built.traits.mentions_crds);
        let Some(cluster) = cluster else {
            return Ok(CrdWork { is_seen_to: mode == CrdMode::Skip, ..CrdWork::default() });
        };
        let mut work = CrdWork {
            is_seen_to: true,
            templated: self.templated_crds(release, &cluster, documents)?,
            ..CrdWork::default()
        };

        // Of two with one name, helm installs the first.
        let mut names = BTreeSet::new();
        let in_folder = documents
            .iter()
            .filter(|one| one.is_in_crds_folder() && names.insert(ObjectId::of(&one.object, "")));
        let shipped: Vec<_> = in_folder.map(|document| &document.object).collect();
        work.kinds =
            shipped.iter().filter_map(|crd| crd::kinds(crd).next()).map(|kind| kind.to_string()).collect();
        let namespace = namespace_of(release, Some(&cluster));
        let stored = match in_parallel(&shipped, |object| cluster.find(&Target::of(object, namespace))) {
            Err(error) if cluster::is_forbidden(&error) => {
                let served = self.served_kinds(&cluster)?;
                let is_seen_to =
                    shipped.iter().flat_map(|crd| crd::kinds(crd)).all(|kind| served.contains(&kind));
                return Ok(CrdWork { is_seen_to, ..work });
            }
            stored => stored?,
        };
        let served = self.served_kinds(&cluster)?;
        let is_unserved = |stored: &&Json| crd::kinds(stored).any(|kind| !served.contains(&kind));
        work.unserved = stored.iter().flatten().filter(is_unserved).cloned().collect();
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
            work.from_folder.push((stored, shipped.clone()));
        }
        Diagnostic::all(refusals)?;
        if !stale.is_empty() {
            let message = format!(
                "`{}` has stale CRDs, which differ from its chart's: {}",
                release.id,
                stale.join(", ")
            );
            log::warn(
                &Diagnostic::new(message)
                    .note("Helm never upgrades what is in `crds/`")
                    .help("pass --crds upgrade"),
            );
        }
        let has_rival = lock(&self.findings.rivals).contains(&release.id);
        Ok(CrdWork { has_stale: has_rival || !stale.is_empty(), ..work })
    }

    pub fn put_crds_in(self: &Arc<Self>, index: usize, release: &Release, work: &CrdWork) -> Result<()> {
        let Some(cluster) = self.cluster_of(release)? else { return Ok(()) };
        let is_replaced =
            |stored: &Json| work.from_folder.iter().any(|(old, _)| old.as_ref() == Some(stored));
        let awaited: Vec<_> = work.unserved.iter().filter(|stored| !is_replaced(stored)).collect();
        if !awaited.is_empty() {
            cluster.wait_until_served(&awaited)?;
            self.world.note_write();
        }
        if work.count() == 0 {
            return Ok(());
        }
        self.enter(index, "crds");
        let (crds, others): (Vec<_>, Vec<_>) =
            work.from_folder.iter().map(|(_, shipped)| shipped.clone()).partition(crd::is_crd);
        let options =
            ApplyOptions { default_namespace: Some(release.id.namespace.clone()), ..ApplyOptions::default() };
        // Under any other name, Helm 4's next upgrade of a templated CRD would meet a conflict.
        let applied = (cluster.install_crds(&crds, FIELD_MANAGER))
            .and_then(|_| cluster.install_crds(&work.templated, "helm"))
            .and_then(|_| cluster.apply(&others, &options));
        self.world.note_write();
        applied?;
        let names: Vec<_> = crds.iter().chain(&work.templated).map(object::name).collect();
        self.say(&self.names[index], &format!("CRDs applied: {}", names.join(", ")));
        Ok(())
    }

    /// `objects` are about to leave the release.
    pub fn warn_of_lost_crds<'a>(&self, release: &Release, objects: impl Iterator<Item = &'a Json>) {
        let is_lost = |object: &&Json| {
            crd::is_crd(object) && object::annotation(object, "helm.sh/resource-policy") != Some("keep")
        };
        let names: Vec<_> = objects.filter(is_lost).map(object::name).collect();
        if !names.is_empty() {
            let message = format!(
                "Helm will delete these CRDs of `{}`, and every object of their kinds: {}",
                release.id,
                names.join(", ")
            );
            log::warn(
                &Diagnostic::new(message)
                    .help("the annotation `helm.sh/resource-policy: keep` in the chart prevents that"),
            );
        }
    }
}

fn check_upgrade(release: &Release, stored: &Json, shipped: &Json) -> Result<()> {
    let name = object::name(shipped);
    if let Some(problem) = crd::unsafe_change(stored, shipped) {
        return Err(Diagnostic::new(format!("{REFUSAL} {name}: the chart {problem}"))
            .at(release.spec.span_of("chart")));
    }
    warn_of_removed_fields(stored, shipped);
    Ok(())
}

pub(super) fn warn_of_removed_fields(stored: &Json, shipped: &Json) {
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
