//! Which clusters a run's declared namespaces go to.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cluster::Route;
use crate::diagnostic::{Locate, Result};
use crate::diff::Verdict;
use crate::manifests::namespaces::ClusterNamespace;
use crate::model::{Namespace, Release};
use crate::plan::Purpose;
use crate::run::Run;

/// A namespace that names no context goes wherever a selected release lands in it. One that no release
/// uses goes to the script's context, unless a selector narrows the run.
pub fn declared(run: &Run) -> Result<Vec<ClusterNamespace<'_>>> {
    let mut placed = Vec::new();
    for declared in run.project.namespaces.iter().filter(|_| run.command().purpose != Purpose::Destroy) {
        let selected = users(run, declared).filter(|user| is_deployed(run, *user));
        let mut routes: Vec<_> = selected.map(|(_, release)| Route::from(&**release)).collect();
        if users(run, declared).count() == 0 && !run.settings.has_selector {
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

/// The same namespaces, for a command that uses no cluster.
pub fn selected(run: &Run) -> Vec<&Namespace> {
    let is_selected = |declared: &&Namespace| {
        let mut users = users(run, declared).peekable();
        if users.peek().is_none() {
            !run.settings.has_selector
        } else {
            users.any(|user| is_deployed(run, user))
        }
    };
    run.project.namespaces.iter().filter(is_selected).collect()
}

fn users<'a>(run: &'a Run, declared: &Namespace) -> impl Iterator<Item = (usize, &'a Arc<Release>)> {
    run.project.releases.iter().enumerate().filter(|(_, release)| {
        declared.is_used_by(release) && declared.context.as_ref().is_none_or(|own| *own == release.id.context)
    })
}

fn is_deployed(run: &Run, (index, release): (usize, &Arc<Release>)) -> bool {
    run.plan.graph.is_work(index) && release.installed
}

/// Each by the name that output gives it.
pub fn compare(run: &Run) -> Result<Vec<(String, Verdict)>> {
    declared(run)?.iter().map(|namespace| Ok((namespace.title(), namespace.compare()?))).collect()
}
