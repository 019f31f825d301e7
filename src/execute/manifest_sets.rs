//! Hands a manifest set what it must know of the rest of the run.

use std::sync::Arc;

use serde_json::Value as Json;

use super::{crd_order, order};
use crate::diagnostic::Result;
use crate::diff::Verdict;
use crate::manifests::{ManifestSet, Owners};
use crate::model::Release;
use crate::plan::Purpose;
use crate::progress::Outcome;
use crate::run::{Run, RunRelease, Snapshot};

fn objects(item: &mut RunRelease, check_policies: bool) -> Result<Vec<Json>> {
    let documents = item.documents()?;
    if check_policies {
        item.check_policies(&documents)?;
    }
    Ok(documents.iter().map(|document| document.object.clone()).collect())
}

/// The objects of the context's other sets, selected or not.
fn declared_elsewhere(run: &Arc<Run>, snapshot: &Snapshot, release: &Release) -> Result<Owners> {
    let stays = |other: &Release| {
        other.is_manifest_set()
            && other.installed
            && !matches!(other.enabled(), Ok(false))
            && other.id.context == release.id.context
            && other.id != release.id
            && run.command().purpose != Purpose::Destroy
    };
    let mut owners = Owners::new();
    for (index, other) in run.project.releases.iter().enumerate().filter(|(_, other)| stays(other)) {
        let objects = objects(&mut RunRelease::new(run, index, snapshot), false)?;
        owners.extend(ManifestSet::new(other, &run.services.clusters)?.as_owner_of(&objects)?);
    }
    Ok(owners)
}

pub fn compare(item: &mut RunRelease) -> Result<Verdict> {
    let (objects, is_first) = (objects(item, true)?, !order::something_comes_before(item));
    let RunRelease { run, release, snapshot, .. } = item;
    let others = || declared_elsewhere(run, snapshot, release);
    ManifestSet::new(release, &run.services.clusters)?.compare(
        &objects,
        is_first,
        run.settings.stack.as_deref(),
        &others,
    )
}

pub fn compare_removal(RunRelease { run, release, snapshot, .. }: &RunRelease) -> Result<Verdict> {
    ManifestSet::new(release, &run.services.clusters)?
        .compare_removal(&|| declared_elsewhere(run, snapshot, release))
}

pub fn apply(item: &mut RunRelease) -> Result<Outcome> {
    let objects = objects(item, true)?;
    let RunRelease { run, release, snapshot, .. } = &*item;
    let set = ManifestSet::new(release, &run.services.clusters)?;
    crd_order::await_kinds(item, &set.cluster, objects.iter())?;
    item.reporter().enter("sync");
    set.apply(&objects, run.settings.stack.as_deref(), &|| declared_elsewhere(run, snapshot, release))
}

pub fn remove(run: &Arc<Run>, snapshot: &Snapshot, release: &Release) -> Result<()> {
    ManifestSet::new(release, &run.services.clusters)?.remove(&|| declared_elsewhere(run, snapshot, release))
}
