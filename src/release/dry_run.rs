//! Asks the API server about an upgrade's changes before helm makes any of them.

use serde_json::Value as Json;

use super::{Assessment, Destination, Options, Revision, hook_events};
use crate::cluster::{ApplyOptions, Headers, Seen, Target};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::object::{self, Kind, ObjectId, managed};
use crate::ownership::ItemPlan;
use crate::sync::in_parallel;

/// What the server would reject for certain. A dry run that cannot be made finds nothing.
pub fn rejection(
    destination: &Destination,
    options: &Options,
    assessment: &Assessment,
    plan: &ItemPlan,
    headers: &Headers,
) -> Result<Option<Diagnostic>> {
    let Destination { release, helm, cluster: Some(cluster), namespace, .. } = destination else {
        return Ok(None);
    };
    let (settings, latest) = (helm.settings(release), assessment.latest.as_ref());
    let has_existing = latest.is_some() || !plan.adoptions.is_empty();
    let Some(desired) = assessment.desired.as_ref().filter(|_| has_existing && assessment.action.deploys())
    else {
        return Ok(None);
    };
    if options.skip_dry_run || settings.replaces_objects() {
        return Ok(None);
    }
    let is_server_side = helm.is_4()
        && settings.may_apply_server_side()
        && latest.map(Revision::record).transpose()?.is_none_or(|record| record.is_server_side());
    let may_conflict = is_server_side && !settings.forces_conflicts() && !options.diff.live;

    // Helm applies every object, so one that does not change can conflict too.
    let footprint = &plan.footprint;
    let kept = footprint.wants.iter().filter(|(id, _)| may_conflict && footprint.has.contains_key(id));
    let kept: Vec<_> = kept.map(|(id, listed)| (listed.kind(id), id)).collect();
    let is_shared =
        |seen: &Seen| matches!(seen, Seen::Present(managers) if managers.iter().any(|name| name != "helm"));
    let shared = kept.iter().zip(headers.of_deployed(cluster, &kept)?).filter(|(_, seen)| is_shared(seen));
    let changed =
        assessment.verdict.changes.iter().filter(|change| change.before.is_some() && change.after.is_some());
    let doubtful: Vec<_> = (shared.map(|((_, id), _)| *id))
        .chain(changed.map(|change| &change.id))
        .chain(plan.adoptions.iter().map(|one| &one.id))
        .collect();
    if doubtful.is_empty() {
        return Ok(None);
    }
    let rendered = desired.coming()?;
    let [hook, _] = hook_events(latest.is_none());
    // A hook of the chart may delete or edit what stands in the way.
    if rendered.is_approximate || rendered.documents.iter().any(|document| document.is_hook_for(hook)) {
        return Ok(None);
    }
    let is = |object: &Json, id: &ObjectId| ObjectId::of(object, namespace).is_at(id);
    // The server would judge these by the schema that is about to be replaced.
    let crds: Vec<_> = assessment.verdict.changes.iter().filter(|change| change.id.is_crd()).collect();
    let gets_new_schema = |id: &ObjectId| {
        crds.iter().any(|crd| crd.id.name.split_once('.').is_some_and(|(_, group)| group == id.group))
    };
    let is_doubtful = |object: &&Json| doubtful.iter().any(|id| is(object, id) && !gets_new_schema(id));
    let objects: Vec<_> = managed(&rendered.documents).filter(is_doubtful).collect();
    let base = latest.filter(|_| !is_server_side).map(|latest| latest.deployed().unwrap_or(latest));
    let deployed = Revision::documents_of(base)?;
    let try_one = |object: &&Json| {
        if !is_server_side {
            let old =
                managed(deployed).find(|old| ObjectId::of(old, namespace) == ObjectId::of(object, namespace));
            let is_built_in = Kind::of(object).is_built_in();
            let patch = object::merge_patch(old.unwrap_or(object), object, is_built_in);
            return Ok(cluster.dry_run_patch(&Target::of(object, namespace), &patch, is_built_in).err());
        }
        // A move hands the old owner's fields over first.
        let force = !may_conflict || plan.adoptions.iter().any(|one| one.is_move && is(object, &one.id));
        let options = ApplyOptions {
            default_namespace: Some(namespace.clone()),
            field_manager: "helm".into(),
            force,
            dry_run: true,
            ..ApplyOptions::default()
        };
        Ok(cluster.apply(&[object::owned_by_helm(object, &release.id.name, namespace)], &options).err())
    };
    let mut rejections: Vec<_> =
        in_parallel(&objects, try_one)?.into_iter().flatten().filter_map(explained).collect();
    // This one decides whether `updateStrategy` reinstalls.
    rejections.sort_by_key(|error| !error.is(ErrorKind::UpdateForbidden));
    Ok(Diagnostic::all(rejections.into_iter().map(|error| error.at(release.span()))).err())
}

/// The request is not quite helm's own, so no other error shows that helm would fail.
fn explained(error: Diagnostic) -> Option<Diagnostic> {
    let way_on = match error.kind() {
        ErrorKind::FieldConflict => {
            "leave the field out of the chart, or take it over with `forceConflicts: true` or --live"
        }
        ErrorKind::UpdateForbidden => {
            "undo that change, delete the object first, or set `updateStrategy: reinstallIfForbidden`"
        }
        ErrorKind::Immutable => "undo that change, or delete the object first, by hand or in a presync hook",
        _ => return None,
    };
    let message = format!("the API server would reject this upgrade: {}", error.message());
    Some(
        Diagnostic::new(message)
            .with_kind(error.kind())
            .note("this was a dry run, which --skip-dry-run leaves out; the release is as it was")
            .help(way_on),
    )
}
