//! What taking a release back to an earlier revision, or to none, would change. It reads, and writes nothing.

use super::assess::{changes_between, version_change};
use super::{Destination, Options, Revision};
use crate::crds;
use crate::diagnostic::Result;
use crate::diff::{self, Verb, Verdict};
use crate::helm::Status;
use crate::object::{Document, managed};
use crate::ownership::{self, Cause, Footprint};
use crate::services::Freshness;

pub fn assess_revert(
    destination: &Destination,
    options: &Options,
    latest: &Revision,
    target: Option<&Revision>,
) -> Result<(Verdict, Footprint)> {
    let (present, documents) = (latest.record()?, Revision::documents_of(target)?);
    let objects = |all: &[Document]| Vec::from_iter(all.iter().filter(|one| one.is_managed()).cloned());
    let changes =
        changes_between(destination, &options.diff, &objects(present.documents()), &objects(documents))?;
    let mut footprint = destination.footprint(Some(latest), Cause::Revert)?;
    footprint.has.retain(|_, listed| !listed.is_leftover);
    let Some(target) = target else {
        return Ok((
            Verdict { changes, ..Verdict::new(Verb::Uninstall, "it was not installed before") },
            footprint,
        ));
    };
    footprint.wants = destination.objects_of(target)?;
    let former = target.record()?;
    let chart =
        present.chart_version().zip(former.chart_version()).and_then(|(from, to)| version_change(from, to));
    if latest.status == Status::Deployed
        && changes.is_empty()
        && chart.is_none()
        && present.config() == former.config()
    {
        footprint.has = footprint.wants.clone();
        return Ok((
            Verdict::new(Verb::Unchanged, format!("it is the same as revision {}", target.number)),
            footprint,
        ));
    }
    footprint.recreates =
        destination.identify(ownership::recreated(documents, ["pre-rollback", "post-rollback"]))?;
    if let Some(cluster) = &destination.cluster {
        footprint.scales_away = ownership::scaled_away(managed(documents), cluster, &destination.namespace)?;
    }
    // An older CRD among the chart's templates must not take a version or a field from the objects that use it.
    crds::plan(&crds::Request {
        release: &destination.release,
        cluster: destination.cluster.as_deref().filter(|_| crds::crds_among(documents).next().is_some()),
        mode: options.crds,
        documents,
        deployed: &|| Ok(present.documents().to_vec()),
        freshness: Freshness::now(),
    })?;
    let summary = diff::summary(&changes).map(|summary| format!("; {summary}")).unwrap_or_default();
    let reason = format!("from revision {} to {}{summary}", latest.number, target.number);
    Ok((Verdict { changes, chart, ..Verdict::new(Verb::Rollback, reason) }, footprint))
}
