//! A run that only uninstalls, or whose install is taken back, leaves no revision. Without a trace of it, `rollback`
//! would take the run before it for the latest, and undo that.

use std::collections::BTreeSet;

use serde_json::json;

use super::report::Report;
use crate::cluster::records;
use crate::diagnostic::Result;
use crate::log;
use crate::progress::Outcome;
use crate::release::{Destination, Listing};
use crate::run::Run;

/// For a run that has got as far as its writes.
pub fn leave(run: &Run, report: &Report) {
    let has_acted = report.rows.iter().any(|row| match row.outcome {
        Outcome::Changed(_) | Outcome::RolledBack(_) => row.kind != "task",
        Outcome::Failed(_) => true,
        _ => false,
    });
    if has_acted && !run.services.author.has_left_a_revision() {
        label_latest_revision(run).unwrap_or_else(|error| log::debug(|| error.to_string()));
    }
}

/// Of the project's releases in the clusters that this run uses, selected or not.
fn label_latest_revision(run: &Run) -> Result<()> {
    let key = |release| Some(run.services.clusters.get(release).ok()?.key().to_owned());
    let used: BTreeSet<_> = run.plan.releases().filter_map(|(_, release)| key(&**release)).collect();
    let releases = run
        .project
        .releases
        .iter()
        .filter(|one| !one.is_manifest_set() && key(&***one).is_some_and(|key| used.contains(&key)));
    let (listing, mut found) = (Listing::new(1), Vec::new());
    for release in releases {
        let destination = Destination::resolve(release, &run.services)?;
        let Some(cluster) = destination.record_store() else { continue };
        let summaries = listing.summaries(cluster, &destination.namespace)?.unwrap_or_default();
        let latest = summaries.get(&(destination.namespace.clone(), release.id.name.clone()));
        found.extend(
            latest.and_then(|one| Some((one.provenance.as_ref()?.started, cluster.clone(), one.clone()))),
        );
    }
    let Some((_, cluster, record)) = found.iter().max_by_key(|(started, _, one)| (&one.created, *started))
    else {
        return Ok(());
    };
    records::stamp(
        cluster,
        record,
        None,
        &json!(run.services.author.provenance(cluster, record.revision).labels_as_later_run()),
    )
}
