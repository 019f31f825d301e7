//! Releases that a killed helm has left pending, and the objects that unfinished revisions leave behind.

use std::collections::BTreeSet;

use super::{Destination, Options, Revision, Writer, roll_back};
use crate::cluster::Target;
use crate::diagnostic::{Diagnostic, Result};
use crate::diff;
use crate::helm::Status;
use crate::lock::{Lock, RENEW_EVERY};
use crate::object::{self, Document, ObjectId, managed};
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
        .help("if nothing is, pass --recover"))
}

struct Pending {
    revision: u32,
    status: Status,
    /// Its record is in a Secret.
    is_editable: bool,
    /// It has just the objects of the coming revision.
    is_same_change: bool,
    /// The deployed revision, if going back to it deletes nothing that the coming revision keeps.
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

/// Makes a pending release one that helm will work on. Returns the latest revision's number then, and the objects
/// that the pending revision may have left behind.
pub(super) fn recover(
    writer: Writer,
    options: &Options,
    desired: &Desired,
    pending: &Revision,
) -> Result<(Option<u32>, Vec<Document>)> {
    let Writer { destination, lock, reporter } = writer;
    check_allowed(destination, lock, options.recover, pending)?;
    let (stuck, coming) = (pending.record()?.documents(), desired.documents()?);
    let (deployed, ids) =
        (destination.last_deployed()?, |documents: &[Document]| ids(documents, &destination.namespace));
    let added = &ids(&stuck) - &ids(&Revision::documents_of(deployed.as_ref())?);
    let facts = Pending {
        revision: pending.number,
        status: pending.status,
        is_editable: pending.is_editable(),
        is_same_change: diff::between(managed(&stuck), managed(coming), "").is_empty(),
        safe_to_restore: deployed.filter(|_| added.is_disjoint(&ids(coming))).map(|deployed| deployed.number),
    };
    let target = facts.rollback_target();
    let how = target.map_or("marking it failed".into(), |to| format!("rolling back to revision {to}"));
    reporter.enter("recover");
    reporter.say(&format!("recovering revision {}, left {}, by {how}", pending.number, pending.status));
    let Some(to) = target else {
        return pending
            .mark_failed(pending.status == Status::PendingInstall)
            .map(|()| (Some(pending.number), stuck));
    };
    roll_back(writer, pending, to, false)?;
    Ok((destination.latest()?.map(|latest| latest.number), vec![]))
}

fn ids(documents: &[Document], namespace: &str) -> BTreeSet<ObjectId> {
    managed(documents).map(|object| ObjectId::of(object, namespace)).collect()
}

/// Deletes the objects of `left_behind` that are not `kept`, which helm has forgotten.
pub(super) fn sweep(destination: &Destination, left_behind: &[Document], kept: &[Document]) -> Result<()> {
    let Destination { cluster: Some(cluster), namespace, .. } = destination else { return Ok(()) };
    let kept = ids(kept, namespace);
    let is_stray =
        |live| destination.owns(&live) && object::annotation(&live, "helm.sh/resource-policy").is_none();
    for object in managed(left_behind) {
        let (id, target) = (ObjectId::of(object, namespace), Target::of(object, namespace));
        if !kept.contains(&id) && !id.holds_others() && cluster.find(&target)?.is_some_and(is_stray) {
            cluster.delete(&target)?;
        }
    }
    Ok(())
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
