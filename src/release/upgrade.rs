//! Has helm install or upgrade a release.

use std::cell::Cell;

use super::resume::{self, Retry, Trace};
use super::write::Write;
use super::{Destination, Options, Revision, Writer, objects, recover};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::helm::{Attempt, HookProgress, Status, Target, UpgradeOptions};
use crate::model::Release;
use crate::object::Document;
use crate::ownership::ItemPlan;
use crate::process::stop_if_interrupted;
use crate::render::Desired;

#[derive(Clone, Copy)]
pub struct Upgrade<'a> {
    pub options: &'a Options,
    pub desired: &'a Desired,
    pub latest: Option<&'a Revision>,
    pub plan: &'a ItemPlan,
    pub skip_crds: bool,
    /// The caller rolls a failure back, where `atomic` would have helm do that.
    pub not_atomic: bool,
    pub is_reinstall: bool,
}

pub fn hook_events(is_install: bool) -> [&'static str; 2] {
    if is_install { ["pre-install", "post-install"] } else { ["pre-upgrade", "post-upgrade"] }
}

/// Whether the release's `updateStrategy` answers this error with a reinstall.
pub fn reinstalls_after(release: &Release, error: &Diagnostic) -> bool {
    error.is(ErrorKind::UpdateForbidden) && release.spec.text("updateStrategy").is_some()
}

/// Returns the new revision, or `None` after a dry run. A pending `latest` is recovered first.
pub fn upgrade(writer: Writer, request: Upgrade) -> Result<Option<Revision>> {
    let (
        Writer { destination, lock, reporter, .. },
        Upgrade { options, desired, latest, plan, skip_crds, not_atomic, is_reinstall },
    ) = (writer, request);
    if let Some(pending) = latest.filter(|latest| latest.status.is_pending()) {
        recover::check_allowed(destination, lock, options.recover, pending)?;
    }
    let has_edited = latest.map_or(Ok(false), |latest| objects::spare(destination, latest, plan))?;
    let edited = if has_edited { destination.latest()? } else { None };
    let latest = edited.as_ref().or(latest);
    plan.move_objects()?;
    let flags = UpgradeOptions { not_atomic, ..flags_for(destination, options, latest)? };
    let is_install = latest.map_or(Ok(true), Revision::is_interrupted_install)?;
    let events = hook_events(is_install);
    let has_hooks = || -> Result<bool> {
        let is_due = |document: &Document| events.iter().any(|event| document.is_hook_for(event));
        Ok(desired.documents()?.iter().any(is_due))
    };
    // Upgrading a failed first install would skip the install hooks.
    let as_install = Cell::new(latest.is_some() && is_install && has_hooks()?);
    let before = match latest {
        Some(pending) if pending.status.is_pending() => recover::recover(writer, desired, pending, plan)?,
        _ => latest.map(|latest| latest.number),
    };

    let helm = |retry, attempt: &Attempt| {
        stop_if_interrupted()?;
        reporter.enter("sync");
        let no_hooks = retry == Retry::WithoutHooks;
        let flags = UpgradeOptions { no_hooks, as_install: as_install.get() && !no_hooks, ..flags };
        desired.helm.upgrade(&Target { skip_crds, ..desired.target()? }, &flags, attempt)
    };
    let resume = |before, after: Option<&Revision>| {
        let is_atomic = desired.helm.settings(&desired.release).is_atomic() && !not_atomic;
        Ok(match (resume::trace(before, after.map(|after| after.number), is_atomic), after) {
            (_, Some(after)) if after.status.is_pending() => None,
            (Trace::Nothing, _) => Some(Retry::WithHooks),
            (Trace::Recorded, Some(failed)) => {
                let record = failed.record()?;
                let [pre, post] = events.map(|event| record.hook_progress(event));
                let retry = resume::retry(pre, post);
                as_install.set(is_install && [pre, post] != [HookProgress::NoHooks; 2]);
                if retry == Retry::Never && is_install && failed.is_editable() {
                    failed.mark_failed(true)?;
                }
                Some(retry)
            }
            _ => Some(if has_hooks()? { Retry::Never } else { Retry::WithHooks }),
        })
    };
    let documents = desired.coming().map_or(&[][..], |coming| &coming.documents);
    let written = writer
        .write(Write::Upgrade { documents, is_reinstall }, before, helm, resume)
        .inspect_err(|error| {
            if error.is(ErrorKind::Abandoned)
                && latest.is_some()
                && desired.helm.settings(&desired.release).cleans_up()
            {
                plan.delete_added().unwrap_or_else(|error| crate::log::warn(&error));
            }
        })?;
    if destination.is_dry_run() {
        return Ok(None);
    }
    let written = written.map_or_else(|| destination.latest(), |written| Ok(Some(written)))?;
    let written = written.filter(|written| Some(written.number) > before).ok_or_else(|| {
        Diagnostic::new("helm reports success, but the release has no new revision")
            .help("if `helmBinary` is a wrapper, check that it runs helm with the context and namespace that it is given")
    })?;
    if plan.deletions().next().is_some() {
        // Helm has deleted what the deployed revision listed. It forgets what only a failed one did.
        let deployed =
            latest.and_then(Revision::deployed).map(|one| destination.objects_of(one)).transpose()?;
        let (deployed, kept) = (deployed.unwrap_or_default(), destination.objects_of(&written)?);
        plan.delete(|one| !deployed.contains_key(&one.id) && !kept.contains_key(&one.id))?;
    }
    Ok(Some(written))
}

fn flags_for(
    destination: &Destination,
    options: &Options,
    latest: Option<&Revision>,
) -> Result<UpgradeOptions> {
    let Destination { release, helm, cluster: Some(cluster), namespace, .. } = destination else {
        return Ok(UpgradeOptions::default());
    };
    // Helm would try to make the namespace even so, which fails for a user with RBAC permissions in it alone.
    let may_create = release.flag("createNamespace") != Some(false)
        && latest.is_none_or(|latest| latest.status != Status::Deployed);
    let keep_namespace = may_create
        && match cluster.has_namespace(namespace)? {
            Some(exists) => exists,
            None => cluster.ensure_namespace(namespace).map(|()| true)?,
        };
    let may_conflict = helm.is_4() && options.diff.live && helm.settings(release).may_apply_server_side();
    let record = latest.filter(|_| may_conflict).map(Revision::record).transpose()?;
    Ok(UpgradeOptions {
        // Helm's own check downloads the server's whole schema, which takes as long as all the rest.
        skip_openapi: cluster.validates_fields()?,
        keep_namespace,
        force_conflicts: record.is_some_and(|record| record.is_server_side()),
        ..UpgradeOptions::default()
    })
}
