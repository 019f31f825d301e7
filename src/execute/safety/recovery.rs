//! Releases that a killed helm has left `pending-*`.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::holding::RENEW_EVERY;
use super::lock::claimed_as;
use crate::cluster::leases::Lease;
use crate::cluster::{Cluster, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::Run;
use crate::execute::change::{Built, Deployed};
use crate::execute::prepare::Failures;
use crate::execute::world::namespace_of;
use crate::model::Release;
use crate::object::{self, Document, ObjectId};
use crate::plan::Purpose;
use crate::{diff, log};

/// Allows for a renewal that was late, and for times that are kept in whole seconds.
const SLACK_SECONDS: i64 = RENEW_EVERY.as_secs() as i64 + 7;

impl Deployed {
    pub fn is_pending(&self) -> bool {
        self.status.starts_with("pending-") || self.is_uninstalling()
    }

    pub fn is_uninstalling(&self) -> bool {
        self.status == "uninstalling"
    }
}

/// Whether the run that held `lease` had helm at work on the release when this revision was recorded.
fn proves(lease: &Lease, release: &str, pending: &Deployed) -> bool {
    let Some(expected) = lease.claim.running.get(release) else { return false };
    let fits = match pending.status.as_str() {
        "pending-install" | "uninstalling" => true,
        // Helm's own rollback of that revision.
        "pending-rollback" => (*expected..=expected + 1).contains(&pending.revision),
        _ => pending.revision == *expected,
    };
    let was_alive = |created: Timestamp| created.as_second() <= lease.claim.written + SLACK_SECONDS;
    fits && pending.created().is_some_and(was_alive)
}

fn managed(documents: &[Document]) -> impl Iterator<Item = &Json> {
    documents.iter().filter(|document| document.is_managed()).map(|document| &document.object)
}

impl Run {
    /// Before the first write, and with the lock held: refuses the pending releases that may be someone's work.
    pub fn check_pending(self: &Arc<Self>) -> Failures {
        if self.settings.purpose == Purpose::Destroy {
            return Failures::new();
        }
        let check = |run: &Arc<Self>, _, release: &Arc<Release>| {
            let is_reachable = run
                .cluster_of(release)
                .is_ok_and(|cluster| cluster.is_none_or(|one| one.check_reachable().is_ok()));
            let deployed = if is_reachable && release.installed && !release.is_manifests() {
                run.deployed(release)?
            } else {
                None
            };
            deployed.filter(Deployed::is_pending).map_or(Ok(()), |pending| run.may_mend(release, &pending))
        };
        self.for_each_release(true, check, |_, ()| {})
    }

    fn may_mend(&self, release: &Release, pending: &Deployed) -> Result<()> {
        let is_proven = |(cluster, lease): &(Arc<Cluster>, Lease)| {
            let is_there =
                self.cluster_of(release).ok().flatten().is_some_and(|own| own.context() == cluster.context());
            is_there && proves(lease, &claimed_as(release, cluster), pending)
        };
        if self.settings.caution.recover || self.lock()?.expired.iter().any(is_proven) {
            return Ok(());
        }
        let since = pending
            .created()
            .map(|time| format!(" since {}", time.strftime("%F %T UTC")))
            .unwrap_or_default();
        Err(Diagnostic::new(format!("revision {} is {}{since}", pending.revision, pending.status))
            .note("no expired Lease shows that an rrun run left it so, and someone's helm may still be at work on it")
            .help("if nothing is, pass --recover"))
    }

    /// Makes a pending release one that helm will work on. Returns what its pending revision may have made.
    pub(super) fn mend(&self, index: usize, built: &Built, pending: &Deployed) -> Result<Vec<Document>> {
        let release = &built.prepared.release;
        self.may_mend(release, pending)?;
        let (stuck, coming) = (pending.record()?.documents(), self.rendering(built)?);
        let former = self.last_deployed(release)?;
        let ids = |documents: &[Document]| {
            managed(documents)
                .map(|object| ObjectId::of(object, &release.id.namespace))
                .collect::<BTreeSet<_>>()
        };
        let roll_back_to = match former {
            _ if pending.is_uninstalling() => None,
            // The same change again: going back first would only take it away for a moment.
            _ if pending.can_be_marked()
                && diff::between(managed(&stuck), managed(&coming.documents), "").is_empty() =>
            {
                None
            }
            Some(former) if pending.can_be_marked() => {
                let added = &ids(&stuck) - &ids(&former.record()?.documents());
                // A rollback would delete what the coming revision keeps, such as a volume claim.
                added.is_disjoint(&ids(&coming.documents)).then_some(former.revision)
            }
            _ if pending.can_be_marked() => None,
            _ => Some(pending.revision - 1).filter(|revision| *revision > 0),
        };
        self.enter(index, "recover");
        let how = roll_back_to
            .map_or("marking it failed".into(), |revision| format!("rolling back to revision {revision}"));
        self.say(
            &self.names[index],
            &format!("recovering revision {}, left {}, by {how}", pending.revision, pending.status),
        );
        match roll_back_to {
            Some(revision) => self.roll_back(release, revision, false).map(|()| vec![]),
            None => self.mark_failed(release, pending).map(|()| stuck),
        }
    }

    fn mark_failed(&self, release: &Release, pending: &Deployed) -> Result<()> {
        let marked = pending.mark_failed();
        self.world.note_release(&release.id);
        marked
    }

    /// Deletes what a failed revision made and the deployed one lacks, which helm would leave behind.
    pub(super) fn sweep(&self, release: &Release, made: &[Document], kept: &[Document]) -> Result<()> {
        let Some(cluster) = self.cluster_of(release)? else { return Ok(()) };
        let namespace = namespace_of(release, Some(&cluster));
        let kept: BTreeSet<_> = managed(kept).map(|object| ObjectId::of(object, namespace)).collect();
        for object in managed(made) {
            let (id, target) = (ObjectId::of(object, namespace), Target::of(object, namespace));
            let is_stray = |live: Json| {
                let marks = [
                    "meta.helm.sh/release-name",
                    "meta.helm.sh/release-namespace",
                    "helm.sh/resource-policy",
                ];
                marks.map(|key| object::annotation(&live, key))
                    == [Some(&*release.id.name), Some(namespace), None]
            };
            if !kept.contains(&id) && !id.holds_others() && cluster.find(&target)?.is_some_and(is_stray) {
                cluster.delete(&target)?;
            }
        }
        Ok(())
    }

    /// Removes dead runs' Leases that no longer prove anything.
    pub fn clear_expired_leases(&self) {
        let Some(held) = crate::sync::lock(&self.safety.lock).clone() else { return };
        for (cluster, lease) in &held.expired {
            let is_settled = |release: &String| {
                let (namespace, name) = release.split_once('/').unwrap_or_default();
                let summaries = cluster.release_summaries(Some(namespace), Some(name)).ok().flatten();
                summaries.is_some_and(|found| {
                    found.values().all(|summary| {
                        !summary.status.starts_with("pending-") && summary.status != "uninstalling"
                    })
                })
            };
            if lease.claim.running.keys().all(is_settled)
                && let Err(error) = cluster.delete_lease(lease)
            {
                log::debug(|| error.to_string());
            }
        }
    }
}
