//! Renders with `helm template`, and with as much cluster access as the chart can use.

use std::collections::BTreeSet;
use std::path::Path;

use super::Desired;
use crate::diagnostic::{ErrorKind, Result};
use crate::helm::{ClusterAccess, Preview, Target};
use crate::object::{self, Document};

pub struct Rendered {
    /// Those of `crds/`, the release's own, and its hooks.
    pub documents: Vec<Document>,
    /// Rendered without cluster access, because a CRD is not installed yet.
    pub is_approximate: bool,
}

fn revision(desired: &Desired) -> u32 {
    desired.live.as_ref().map_or(0, |live| live.revision)
}

/// Renders like the deployed revision, so that only a change of inputs makes a difference.
pub fn as_deployed(desired: &Desired) -> Result<Rendered> {
    as_revision(desired, revision(desired))
}

pub fn as_next(desired: &Desired) -> Result<Rendered> {
    as_revision(desired, revision(desired) + 1)
}

fn as_revision(desired: &Desired, revision: u32) -> Result<Rendered> {
    let uses = desired.traits.uses;
    let renumbered =
        (uses.revision && revision > 1).then(|| desired.chart.at_revision(revision)).transpose()?;
    let chart = &renumbered.as_ref().unwrap_or(&desired.chart).path;
    let is_upgrade = (uses.is_upgrade || uses.revision) && revision > 1;
    let preview = Preview { is_upgrade, include_crds: true, ..Preview::default() };
    if !desired.helm.settings(&desired.release).has_untracked_inputs() {
        return render(desired, chart, preview);
    }
    // A post-renderer never sees `crds/` in an install, and may drop the comments that tell them apart.
    let mut rendered = render(desired, chart, Preview { include_crds: false, post_render: true, ..preview })?;
    if desired.traits.has_crds_folder {
        let unprocessed = render(desired, chart, preview)?.documents;
        rendered.documents.splice(..0, unprocessed.into_iter().filter(Document::is_in_crds_folder));
    }
    Ok(rendered)
}

/// The objects for a script's patches: as the coming revision renders them, before any post-renderer.
pub fn for_patches(desired: &Desired) -> Result<Vec<Document>> {
    let is_upgrade = desired.traits.uses.is_upgrade && revision(desired) > 0;
    let preview = Preview { is_upgrade, include_crds: true, ..Preview::default() };
    Ok(render(desired, &desired.chart.path, preview)?.documents)
}

fn render(desired: &Desired, chart: &Path, preview: Preview) -> Result<Rendered> {
    let Desired { helm, traits, live, freshness, .. } = desired;
    let mut values = desired.values.clone();
    values.layers.splice(..0, live.iter().filter_map(|live| live.reused_values.clone()));
    let render = |preview: Preview, is_approximate| {
        let output = helm.preview(&Target { chart, values: &values, ..desired.target() }, &preview)?;
        Ok(Rendered { documents: object::split(&output), is_approximate })
    };
    let Some(cluster) = live.as_ref().map(|live| live.cluster.as_ref()) else {
        return render(Preview { access: ClusterAccess::Offline, ..preview }, false);
    };
    let preview =
        Preview { kube_version: cluster.map(|cluster| cluster.version()).transpose()?.flatten(), ..preview };
    if !traits.uses.lookup && !traits.uses.capabilities && preview.kube_version.is_some() {
        return render(preview, false);
    }
    match render(Preview { access: ClusterAccess::Full, ..preview }, false) {
        Err(error) if matches!(error.kind(), ErrorKind::MissingKind | ErrorKind::NotOwned) => {
            let kinds = cluster.map(|cluster| cluster.kinds_since(freshness.write)).transpose()?;
            let versions: BTreeSet<_> = kinds
                .iter()
                .flatten()
                .flat_map(|kind| [kind.api_version.clone(), kind.to_string()])
                .collect();
            let access = if helm.is_4() { ClusterAccess::Capabilities } else { ClusterAccess::Lookups };
            render(Preview { access, api_versions: &Vec::from_iter(versions), ..preview }, helm.is_4())
        }
        rendered => rendered,
    }
}
