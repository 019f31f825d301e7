//! Helmfile moves CRDs between `templates` and `crds` when it rebuilds a chart. A release that was deployed that
//! way keeps its layout: Helm deletes a CRD that leaves the manifest, and refuses to take in one that it does not own.

use std::collections::BTreeSet;

use super::manifests::{Manifests, PATCHED, PATCHED_CRDS, body, kind_and_name};
use crate::cluster::{Cluster, Target};
use crate::diagnostic::{ErrorKind, Result, Source};
use crate::helm::Helm;
use crate::model::Release;
use crate::object::{self, Document, crd, is_in_crds_folder, managed};

/// For a release that is installed.
pub struct DeployedCrds<'a> {
    pub release: &'a Release,
    pub helm: &'a Helm,
    pub cluster: Option<&'a Cluster>,
    /// Only kustomize patches have ever moved a templated CRD out of the manifest.
    pub is_patched: bool,
}

impl DeployedCrds<'_> {
    pub fn keep_in_place(&self, manifests: &mut Manifests) -> Result<()> {
        let may_move = |path: &str, text: &str| {
            is_in_crds_folder(path) || (self.is_patched && text.contains("CustomResourceDefinition"))
        };
        let files = manifests.0.iter().filter(|(path, source)| may_move(path, &source.text));
        let files: Vec<_> = files.map(|(path, source)| (path.clone(), object::split(&source.text))).collect();
        if files.is_empty() {
            return Ok(());
        }
        let Some(record) = self.helm.record(self.release, None)? else { return Ok(()) };
        let deployed: BTreeSet<_> = managed(record.documents()).map(kind_and_name).collect();
        let mut moved = Vec::new();
        for (path, documents) in &files {
            let mut staying = Vec::new();
            for document in documents {
                match (is_in_crds_folder(path), deployed.contains(&kind_and_name(&document.object))) {
                    (true, true) => moved.push((PATCHED, body(document))),
                    (false, false) if self.was_installed_outside_release(document)? => {
                        moved.push((PATCHED_CRDS, body(document)));
                    }
                    _ => staying.push((path.as_str(), body(document))),
                }
            }
            if staying.len() < documents.len() {
                manifests.0.remove(path);
                manifests.0.extend(Manifests::of_documents(staying).0);
            }
        }
        for (path, added) in Manifests::of_documents(moved).0 {
            let present = manifests.0.get(&path).map_or("", |source| &source.text);
            let joined = Source::new(&path, format!("{present}{}", added.text));
            manifests.0.insert(path, joined);
        }
        Ok(())
    }

    /// For a templated object that the deployed manifest lacks.
    fn was_installed_outside_release(&self, document: &Document) -> Result<bool> {
        if !crd::is_crd(&document.object) || document.is_hook() || self.takes_ownership() {
            return Ok(false);
        }
        // Where the CRD cannot be read, `crds` is the place that neither fails nor deletes.
        let Some(cluster) = self.cluster else { return Ok(true) };
        let owner = Some((self.release.id.name.as_str(), cluster.namespace_of(self.release)));
        match cluster.find(&Target::of(&document.object, "")) {
            Err(error) if error.is(ErrorKind::Forbidden) => Ok(true),
            stored => Ok(stored?.is_some_and(|stored| object::helm_owner(&stored) != owner)),
        }
    }

    fn takes_ownership(&self) -> bool {
        self.release.flag("takeOwnership") == Some(true) || self.helm.flags().take_ownership
    }
}
