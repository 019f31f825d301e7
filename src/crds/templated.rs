//! CRDs in `templates/`. They stay Helm's: rrun only puts in early those that the rest of the chart uses.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::{Request, check_upgrade, removed_fields};
use crate::cluster::{Cluster, Target};
use crate::diagnostic::{Diagnostic, ErrorKind, Locate, Result};
use crate::model::Release;
use crate::object::{self, Kind, crd, managed};

/// Checks each CRD that the release adds or changes, and returns those to apply before helm runs.
pub fn to_apply_early(request: &Request, cluster: &Cluster) -> Result<Vec<Json>> {
    let Request { release, documents, deployed, freshness, .. } = *request;
    let shipped: Vec<_> = managed(documents).filter(|object| crd::is_crd(object)).collect();
    if shipped.is_empty() {
        return Ok(vec![]);
    }
    let former = deployed()?;
    let (served, used) =
        (cluster.kinds_since(freshness.write)?, managed(documents).map(Kind::of).collect::<BTreeSet<_>>());
    let (name, namespace) = (release.id.name.as_str(), cluster.namespace_of(release));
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
            Err(error) if !is_missing && error.is(ErrorKind::Forbidden) => continue,
            stored => stored?,
        };
        if let Some(stored) = stored {
            match (object::helm_owner(&stored) == Some((name, namespace)), is_missing) {
                (true, _) => {
                    let place = release.spec.span_of("chart");
                    check_upgrade(place, &stored, shipped)
                        .map_err(|error| error.help("migrate its objects first"))?;
                    let own: Vec<_> = managed(documents).chain(managed(&former)).collect();
                    removed_fields::check(cluster, &stored, shipped, request.mode, &own).at(place)?;
                }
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

fn belongs_elsewhere(release: &Release, crd: &Json) -> Diagnostic {
    let name = object::name(crd);
    Diagnostic::new(format!(
        "the CRD {name} is in the cluster, in another version, and is not this release's"
    ))
    .at(release.span())
    .help("upgrade it where it came from")
}
