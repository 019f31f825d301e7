//! Which clusters a run's declared namespaces go to.

use std::collections::BTreeSet;

use crate::cluster::Route;
use crate::diagnostic::{Locate, Result};
use crate::diff::Verdict;
use crate::manifests::namespaces::ClusterNamespace;
use crate::plan::Purpose;
use crate::run::Run;

/// A namespace that names no context goes wherever a selected release lands in it. One that no release
/// uses goes to the script's context, unless a selector narrows the run.
pub fn declared(run: &Run) -> Result<Vec<ClusterNamespace<'_>>> {
    let mut placed = Vec::new();
    for declared in run.project.namespaces.iter().filter(|_| run.command().purpose != Purpose::Destroy) {
        let users = run.project.releases.iter().enumerate().filter(|(_, release)| {
            declared.is_used_by(release)
                && declared.context.as_ref().is_none_or(|own| *own == release.id.context)
        });
        let selected =
            users.clone().filter(|(index, release)| run.plan.graph.is_work(*index) && release.installed);
        let mut routes: Vec<_> = selected.map(|(_, release)| Route::from(&**release)).collect();
        if users.count() == 0 && !run.settings.has_selector {
            let route = Route::from(&*declared.file);
            routes.push(Route { context: declared.context.as_deref().unwrap_or(route.context), ..route });
        }
        routes.sort_by_key(|route| route.context);
        let mut seen = BTreeSet::new();
        for route in routes {
            let (context, cluster) = (route.context, run.services.clusters.get(route).at(&declared.span)?);
            if seen.insert(cluster.key().to_owned()) {
                placed.push(ClusterNamespace { declared, context, cluster });
            }
        }
    }
    Ok(placed)
}

/// Each by the name that output gives it.
pub fn compare(run: &Run) -> Result<Vec<(String, Verdict)>> {
    declared(run)?.iter().map(|namespace| Ok((namespace.title(), namespace.compare()?))).collect()
}
