//! Claims the run's releases. A run makes its Leases and then reads everyone's, so of two runs at least one
//! sees the other, and steps back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::holding::{LEASE_SECONDS, Lock, SHARED_NAMESPACE};
use crate::cluster::Cluster;
use crate::cluster::leases::{Claim, Creation, Lease};
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::world::namespace_of;
use crate::execute::{Orphan, Run};
use crate::log;
use crate::model::Release;
use crate::sync::{in_parallel, lock};
use crate::wait::{Poll, pause};

/// So many names fit into a Lease's annotation.
const RELEASES_IN_A_LEASE: usize = 1000;

/// The releases to claim in one cluster, by namespace.
struct Wish {
    cluster: Arc<Cluster>,
    releases: BTreeMap<String, Vec<String>>,
}

/// A release as a claim spells it.
pub fn claimed_as(release: &Release, cluster: &Cluster) -> String {
    format!("{}/{}", namespace_of(release, Some(cluster)), release.id.name)
}

fn random() -> u32 {
    getrandom::u32().unwrap_or_else(|_| std::process::id())
}

/// Enough for a person to find this run.
fn identity() -> String {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let from_file = || {
        ["/proc/sys/kernel/hostname", "/etc/hostname"]
            .iter()
            .find_map(|path| std::fs::read_to_string(path).ok())
    };
    let host = variable("HOSTNAME").or_else(from_file).unwrap_or_else(|| "an unnamed host".into());
    let user = variable("USER").map(|user| user + "@").unwrap_or_default();
    let job = variable("CI_JOB_URL")
        .or(variable("BUILD_URL"))
        .or(variable("GITHUB_RUN_ID").map(|id| format!("workflow run {id}")));
    let job = job.map(|job| format!(", {job}")).unwrap_or_default();
    format!("{user}{} (rrun {:08x}, pid {}{job})", host.trim(), random(), std::process::id())
}

impl Wish {
    /// Makes the Leases, and adds each to `made` even if a later one fails.
    fn claim(&self, holder: &str, made: &std::sync::Mutex<Vec<(Arc<Cluster>, Lease)>>) -> Result<()> {
        let create = |namespace: &str, releases: &[String]| {
            let (now, claim) = (
                self.cluster.now(),
                Claim { releases: releases.iter().cloned().collect(), ..Claim::default() },
            );
            let name = format!("rrun-{:08x}{:08x}", random(), random());
            let lease = Lease {
                namespace: namespace.into(),
                name,
                holder: holder.into(),
                claim,
                acquired: now,
                renewed: now,
                seconds: LEASE_SECONDS,
            };
            let creation = self.cluster.create_lease(&lease)?;
            match creation {
                Creation::Made => lock(made).push((self.cluster.clone(), lease)),
                Creation::Forbidden => warn_of_no_right(namespace),
                Creation::NoNamespace => {}
            }
            Ok(creation)
        };
        let parts = self
            .releases
            .iter()
            .flat_map(|(namespace, all)| all.chunks(RELEASES_IN_A_LEASE).map(move |part| (namespace, part)));
        let create_at_home = |(namespace, part): &(&String, &[String])| {
            Ok(if create(namespace, part)? == Creation::NoNamespace { part.to_vec() } else { vec![] })
        };
        // Making the namespace for a Lease would get in the way of a chart or a hook that makes it.
        let homeless = in_parallel(&parts.collect::<Vec<_>>(), create_at_home)?.concat();
        homeless.chunks(RELEASES_IN_A_LEASE).try_for_each(|part| create(SHARED_NAMESPACE, part).map(drop))
    }

    /// Other runs' Leases that claim any of these releases, live or not.
    fn rivals(&self, holder: &str) -> Result<Vec<Lease>> {
        let leases = match self.cluster.leases(None)? {
            Some(all) => all,
            None => {
                let namespaces: BTreeSet<_> =
                    self.releases.keys().map(String::as_str).chain([SHARED_NAMESPACE]).collect();
                in_parallel(&Vec::from_iter(namespaces), |namespace| {
                    Ok(self.cluster.leases(Some(namespace))?.unwrap_or_default())
                })?
                .concat()
            }
        };
        Ok(leases
            .into_iter()
            .filter(|lease| lease.holder != holder && self.shared_with(lease).next().is_some())
            .collect())
    }

    fn shared_with<'a>(&'a self, lease: &'a Lease) -> impl Iterator<Item = &'a String> {
        self.releases.values().flatten().filter(|release| lease.claim.releases.contains(*release))
    }

    fn live_rival(&self, rivals: &[Lease]) -> Option<String> {
        let lease = rivals.iter().find(|lease| !lease.has_expired(self.cluster.now()))?;
        let (release, since) = (self.shared_with(lease).next()?, lease.acquired.strftime("%F %T UTC"));
        Some(format!(
            "`{release}` is held by {} since {since}, with the Lease {}/{}",
            lease.holder, lease.namespace, lease.name
        ))
    }
}

fn warn_of_no_right(namespace: &str) {
    let warning = Diagnostic::new(format!(
        "you may not make Leases in the namespace `{namespace}`, so nothing keeps another run out"
    ));
    log::warn(&warning.help("grant get, list, create, update and delete on leases.coordination.k8s.io"));
}

impl Run {
    /// Claims the selected releases and the `orphans`, unless that is done. Says whether it had to wait.
    pub fn take_lock(&self, orphans: &[Orphan]) -> Result<bool> {
        let mut slot = lock(&self.safety.lock);
        if slot.is_some() {
            return Ok(false);
        }
        let (wishes, holder) = (self.wishes(orphans)?, identity());
        let (mut poll, mut announced) = (Poll::new(self.settings.caution.lock_timeout), None);
        loop {
            let made = std::sync::Mutex::default();
            let seen =
                in_parallel(&wishes, |wish| wish.claim(&holder, &made).and_then(|()| wish.rivals(&holder)));
            let mut held = Lock::hold(std::mem::take(&mut lock(&made)));
            let seen = seen.inspect_err(|_| held.release())?;
            let Some(mut obstacle) =
                wishes.iter().zip(&seen).find_map(|(wish, rivals)| wish.live_rival(rivals))
            else {
                held.expired = wishes
                    .iter()
                    .zip(seen)
                    .flat_map(|(wish, all)| all.into_iter().map(|one| (wish.cluster.clone(), one)))
                    .collect();
                *slot = Some(Arc::new(held));
                // Another run may have ended since the records were listed.
                self.world.note_others();
                return Ok(announced.is_some());
            };
            held.release();
            // Two runs that have both stepped back must not meet again.
            pause(Duration::from_millis(u64::from(random() % 400)))?;
            while let Some(still) = wishes
                .iter()
                .find_map(|wish| wish.rivals(&holder).map(|rivals| wish.live_rival(&rivals)).transpose())
            {
                obstacle = still?;
                if announced.replace(obstacle.clone()).is_none() {
                    log::warn(&Diagnostic::new(format!("waiting for another run: {obstacle}")));
                }
                if !poll.again()? {
                    return Err(Diagnostic::new(format!(
                        "gave up waiting after {:?}: {obstacle}",
                        self.settings.caution.lock_timeout
                    ))
                    .note(format!("the Lease of a run that was killed expires within {LEASE_SECONDS}s"))
                    .help("raise --lock-timeout to wait longer"));
                }
            }
            announced.get_or_insert(obstacle);
        }
    }

    fn wishes(&self, orphans: &[Orphan]) -> Result<Vec<Wish>> {
        let mut wishes = BTreeMap::new();
        for release in self
            .plan
            .releases()
            .map(|(_, release)| &**release)
            .chain(orphans.iter().map(|orphan| &orphan.release))
        {
            // A cluster that cannot be reached has failed its releases already, unless a hook is yet to make it.
            let Some(cluster) =
                self.cluster_of(release).ok().flatten().filter(|cluster| cluster.check_reachable().is_ok())
            else {
                continue;
            };
            let (namespace, claim) =
                (namespace_of(release, Some(&cluster)).to_owned(), claimed_as(release, &cluster));
            let wish = wishes
                .entry(cluster.context().to_owned())
                .or_insert(Wish { cluster, releases: BTreeMap::new() });
            wish.releases.entry(namespace).or_default().push(claim);
        }
        Ok(wishes.into_values().collect())
    }

    /// Takes the lock if the run has none yet.
    pub(super) fn lock(&self) -> Result<Arc<Lock>> {
        self.take_lock(&[])?;
        lock(&self.safety.lock).clone().ok_or_else(|| Diagnostic::new("the run's Leases are gone"))
    }

    /// The error says why the run was stopped, if it lost a Lease.
    pub fn release_lock(&self) -> Result<()> {
        let Some(held) = lock(&self.safety.lock).take() else { return Ok(()) };
        held.release();
        held.loss().map_or(Ok(()), Err)
    }
}
