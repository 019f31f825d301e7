//! Releases that a killed helm has left pending.

use super::write::run_rollback;
use super::{Destination, Revision, Writer};
use crate::diagnostic::{Diagnostic, Result};
use crate::diff;
use crate::helm::Status;
use crate::lock::{Lock, RENEW_EVERY};
use crate::object::managed;
use crate::ownership::{Class, ItemPlan};
use crate::render::Desired;

/// Allows for a renewal that was late, and for times that are kept in whole seconds.
const SLACK_SECONDS: i64 = RENEW_EVERY.as_secs() as i64 + 7;

/// Whether a pending revision can be the work of a helm that was started for the revision `started`.
fn is_work_of(started: u32, revision: u32, status: Status) -> bool {
    match status {
        Status::PendingInstall | Status::Uninstalling => true,
        // Helm's own rollback of that revision.
        Status::PendingRollback => (started..=started + 1).contains(&revision),
        _ => revision == started,
    }
}

/// Refuses a pending revision that may be someone's work in progress.
pub fn check_allowed(destination: &Destination, lock: &Lock, forced: bool, pending: &Revision) -> Result<()> {
    let proves = |(started, last_alive): (u32, i64)| {
        is_work_of(started, pending.number, pending.status)
            && pending.created().is_some_and(|created| created.as_second() <= last_alive + SLACK_SECONDS)
    };
    let mut killed =
        destination.cluster.iter().flat_map(|cluster| lock.killed_at(cluster, &destination.release));
    if forced || killed.any(proves) {
        return Ok(());
    }
    let since =
        pending.created().map(|time| format!(" since {}", time.strftime("%F %T UTC"))).unwrap_or_default();
    Err(Diagnostic::new(format!("revision {} is {}{since}", pending.number, pending.status))
        .note("no expired Lease shows that an rrun run left it so, and someone's helm may still be at work on it")
        .help("if nobody is working on it, pass --recover"))
}

struct Pending {
    revision: u32,
    status: Status,
    /// Its record is in the cluster.
    is_editable: bool,
    /// It has just the objects of the coming revision.
    is_same_change: bool,
    /// The deployed revision, if going back to it deletes only what the plan does, and brings nothing back.
    safe_to_restore: Option<u32>,
}

impl Pending {
    /// The revision to roll back to. With none, the pending one is marked failed.
    fn rollback_target(&self) -> Option<u32> {
        match self {
            Self { status: Status::Uninstalling, .. } => None,
            Self { is_editable: false, revision, .. } => Some(revision - 1).filter(|earlier| *earlier > 0),
            // Going back first would only take the change away for a moment.
            Self { is_same_change: true, .. } => None,
            Self { safe_to_restore, .. } => *safe_to_restore,
        }
    }
}

/// Makes a pending release one that helm will work on, and returns the latest revision's number then.
pub(super) fn recover(
    writer: Writer,
    desired: &Desired,
    pending: &Revision,
    plan: &ItemPlan,
) -> Result<Option<u32>> {
    let Writer { destination, reporter, .. } = writer;
    let deployed = pending.deployed().filter(|deployed| deployed.number + 1 == pending.number);
    let (stuck, former) =
        (destination.objects_of(pending)?, deployed.map(|one| destination.objects_of(one)).transpose()?);
    let loses_nothing = former.is_some_and(|former| {
        former.keys().all(|id| stuck.contains_key(id))
            && stuck.keys().all(|id| former.contains_key(id) || !plan.footprint.wants.contains_key(id))
    });
    let facts = Pending {
        revision: pending.number,
        status: pending.status,
        is_editable: pending.is_editable(),
        is_same_change: diff::between(
            managed(pending.record()?.documents()),
            managed(desired.documents()?),
            "",
        )
        .is_empty(),
        safe_to_restore: deployed.filter(|_| loses_nothing).map(|deployed| deployed.number),
    };
    let target = facts.rollback_target();
    // Where the record cannot be marked failed, the rollback is the only way on.
    let lost =
        stuck.keys().filter(|id| plan.footprint.wants.contains_key(id) && Class::of(id) != Class::Other);
    if let Some(to) = target.filter(|_| !loses_nothing) {
        let restored = destination
            .revision(to)?
            .map(|one| destination.objects_of(&one))
            .transpose()?
            .unwrap_or_default();
        if let Some(id) = lost.into_iter().find(|id| !restored.contains_key(id)) {
            return Err(Diagnostic::new(format!(
                "recovering revision {} by a rollback would delete {}",
                pending.number,
                id.in_full()
            ))
            .help(
                "annotate the object with helm.sh/resource-policy=keep, and roll the release back with helm",
            ));
        }
    }
    let how = target.map_or("marking it failed".into(), |to| format!("rolling back to revision {to}"));
    reporter.enter("recover");
    reporter.say(&format!("recovering revision {}, left {}, by {how}", pending.number, pending.status));
    let Some(to) = target else {
        return pending.mark_failed(pending.status == Status::PendingInstall).map(|()| Some(pending.number));
    };
    run_rollback(writer, pending, to, false)?;
    Ok(destination.latest()?.map(|latest| latest.number))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::helm::Status::*;

    #[test]
    fn a_lease_explains_only_the_revision_that_its_helm_was_started_for() {
        for (revision, status, expected) in [
            (4, PendingUpgrade, true),
            (5, PendingUpgrade, false),
            (5, PendingRollback, true),
            (6, PendingRollback, false),
            (3, PendingRollback, false),
            (9, PendingInstall, true),
            (3, Uninstalling, true),
        ] {
            assert_eq!(is_work_of(4, revision, status), expected, "{revision} {status}");
        }
    }

    #[test]
    fn recovery_rolls_back_only_where_that_loses_nothing() {
        for (revision, status, is_editable, is_same_change, safe_to_restore, expected) in [
            (4, PendingUpgrade, true, false, Some(2), Some(2)),
            (4, PendingUpgrade, true, false, None, None),
            (4, PendingUpgrade, true, true, Some(2), None),
            (4, Uninstalling, true, false, Some(2), None),
            (1, PendingInstall, true, false, None, None),
            (4, PendingUpgrade, false, true, None, Some(3)),
            (1, PendingInstall, false, false, None, None),
        ] {
            let pending = Pending { revision, status, is_editable, is_same_change, safe_to_restore };
            assert_eq!(
                pending.rollback_target(),
                expected,
                "{revision} {status} {is_editable} {is_same_change}"
            );
        }
    }
}
