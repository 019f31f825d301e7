//! CRDs in `templates/`. They stay Helm's: rrun only puts in early those that the rest of the chart uses.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::check_upgrade;
use crate::cluster::{self, Cluster, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::Run;
use crate::execute::world::namespace_of;
use crate::model::Release;
use crate::object::{self, Document, Kind, crd};

fn managed(documents: &[Document]) -> impl Iterator<Item = &Json> {
    documents.iter().filter(|document| document.is_managed()).map(|document| &document.object)
}

impl Run {
    /// Checks each CRD that the release adds or changes, and returns those to apply before helm runs.
    pub(super) fn templated_crds(
        &self,
        release: &Release,
        cluster: &Cluster,
        documents: &[Document],
    ) -> Result<Vec<Json>> {
        let shipped: Vec<_> = managed(documents).filter(|object| crd::is_crd(object)).collect();
        if shipped.is_empty() {
            return Ok(vec![]);
        }
        let record = self.deployed(release)?.map(|deployed| deployed.record()).transpose()?;
        let former = record.map(|record| record.documents()).unwrap_or_default();
        let (served, used) =
            (self.served_kinds(cluster)?, managed(documents).map(Kind::of).collect::<BTreeSet<_>>());
        let (name, namespace) = (release.id.name.as_str(), namespace_of(release, Some(cluster)));
        let mut wanted = Vec::new();
        for shipped in shipped {
            let is_missing = crd::kinds(shipped).any(|kind| used.contains(&kind) && !served.contains(&kind));
            let is_changed = managed(&former).any(|old| {
                crd::is_crd(old)
                    && object::name(old) == object::name(shipped)
                    && crd::definition(old) != crd::definition(shipped)
            });
            if !is_missing && !is_changed {
                continue;
            }
            let stored = match cluster.find(&Target::of(shipped, "")) {
                Err(error) if !is_missing && cluster::is_forbidden(&error) => continue,
                stored => stored?,
            };
            if let Some(stored) = stored {
                let owner = ["name", "namespace"]
                    .map(|part| object::annotation(&stored, &format!("meta.helm.sh/release-{part}")));
                match (owner == [Some(name), Some(namespace)], is_missing) {
                    (true, _) => check_upgrade(release, &stored, shipped)
                        .map_err(|error| error.help("migrate its objects first"))?,
                    (false, true) => return Err(belongs_elsewhere(release, shipped)),
                    (false, false) => continue,
                }
            }
            // Helm does not wait between a CRD and its objects, which could lose their new fields.
            if crd::kinds(shipped).any(|kind| used.contains(&kind)) {
                wanted.push(object::owned_by_helm(shipped, name, namespace));
            }
        }
        Ok(wanted)
    }
}

fn belongs_elsewhere(release: &Release, crd: &Json) -> Diagnostic {
    let name = object::name(crd);
    Diagnostic::new(format!(
        "the CRD {name} is in the cluster, in another version, and is not this release's"
    ))
    .at(release.span())
    .help("upgrade it where it came from")
}
