//! A release's objects, rendered with as much of the cluster in sight as the chart can use.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Built;
use crate::chart::Traits;
use crate::diagnostic::Result;
use crate::execute::{Prepared, Run};
use crate::helm::{self, Preview, Reach, Target};
use crate::object::{self, Document};

pub struct Rendering {
    /// Those of `crds/`, the release's own, and its hooks.
    pub documents: Vec<Document>,
    /// A missing CRD kept helm from seeing the cluster.
    pub is_approximate: bool,
}

impl Run {
    /// What helm would deploy. The chart is rendered once for the same inputs.
    pub fn rendering(&self, built: &Built) -> Result<Arc<Rendering>> {
        let render = || {
            let Built { prepared, traits, .. } = built;
            // Like the deployed revision, so that only a change of inputs makes a difference.
            let revision =
                if traits.uses.is_upgrade || traits.uses.revision { self.revision_of(prepared)? } else { 0 };
            let renumbered = (traits.uses.revision && revision > 1)
                .then(|| prepared.chart.at_revision(revision))
                .transpose()?;
            let renumbered = renumbered.map(|chart| Prepared { chart, ..prepared.clone() });
            let (prepared, is_upgrade) = (renumbered.as_ref().unwrap_or(prepared), revision > 1);
            let preview = Preview { is_upgrade, include_crds: true, ..Preview::default() };
            if !prepared.helm.has_unseen_inputs(&prepared.release) {
                return self.render(prepared, traits, preview).map(Arc::new);
            }
            // A post-renderer never sees `crds/` in an install, and may drop the comments that tell them apart.
            let mut rendering =
                self.render(prepared, traits, Preview { include_crds: false, post_render: true, ..preview })?;
            if traits.has_crds_folder {
                let unprocessed = self.render(prepared, traits, preview)?.documents;
                rendering.documents.splice(..0, unprocessed.into_iter().filter(Document::is_in_crds_folder));
            }
            Ok(Arc::new(rendering))
        };
        built.rendering.get_or_init(render).clone()
    }

    /// The objects for a script's patches: as the coming revision renders them, before any post-renderer.
    pub fn unpatched(&self, prepared: &Prepared, traits: &Traits) -> Result<Vec<Document>> {
        let is_upgrade = traits.uses.is_upgrade && self.revision_of(prepared)? > 0;
        Ok(self
            .render(prepared, traits, Preview { is_upgrade, include_crds: true, ..Preview::default() })?
            .documents)
    }

    fn revision_of(&self, prepared: &Prepared) -> Result<u32> {
        let deployed = if self.sees_cluster() { self.deployed(&prepared.release)? } else { None };
        Ok(deployed.map_or(0, |deployed| deployed.revision))
    }

    fn render(&self, prepared: &Prepared, traits: &Traits, preview: Preview) -> Result<Rendering> {
        let Prepared { release, helm, .. } = prepared;
        let mut values = prepared.values.clone();
        if self.sees_cluster()
            && helm.reuses_values(release)
            && let Some(deployed) = self.deployed(release)?
        {
            values.layers.insert(0, deployed.record()?.config.to_string().into());
        }
        let render = |preview: Preview, is_approximate| {
            let output = helm.preview(&Target { values: &values, ..prepared.target() }, &preview)?;
            Ok(Rendering { documents: object::split(&output), is_approximate })
        };
        if !self.sees_cluster() {
            return render(Preview { reach: Reach::NoCluster, ..preview }, false);
        }
        let cluster = self.cluster_of(release)?;
        let preview = Preview {
            kube_version: cluster.as_ref().map(|cluster| cluster.version()).transpose()?.flatten(),
            ..preview
        };
        if !traits.uses.lookup && !traits.uses.capabilities && preview.kube_version.is_some() {
            return render(preview, false);
        }
        match render(Preview { reach: Reach::Everything, ..preview }, false) {
            Err(error) if helm::lacks_kind(&error) || error.message().contains("ownership metadata") => {
                let kinds = cluster
                    .as_ref()
                    .map(|cluster| self.served_kinds(cluster))
                    .transpose()?
                    .unwrap_or_default();
                let spellings: BTreeSet<_> =
                    kinds.iter().flat_map(|kind| [kind.api_version.clone(), kind.to_string()]).collect();
                let reach = if helm.is_4() { Reach::Nothing } else { Reach::Lookups };
                render(Preview { reach, api_versions: &Vec::from_iter(spellings), ..preview }, helm.is_4())
            }
            rendered => rendered,
        }
    }
}
