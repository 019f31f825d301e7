//! Claims the run's releases. A run makes its Leases and then reads everyone's, so of two runs at least one
//! sees the other, and steps back. docs/guides/failures.md is the manual.

mod renewal;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use self::renewal::{LEASE_SECONDS, Made, SHARED_NAMESPACE};
pub use self::renewal::{Lock, RENEW_EVERY};
use crate::cluster::leases::{self, Claim, Creation, Lease};
use crate::cluster::{Cluster, records};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::history::{RUN_ID, ci_job};
use crate::log;
use crate::model::Release;
use crate::process::variable;
use crate::sync::{in_parallel, lock};
use crate::wait::{Poll, pause};

/// So many names fit into a Lease's annotation.
const RELEASES_IN_A_LEASE: usize = 1000;

/// The releases to claim in one cluster, by namespace.
struct LeaseRequest {
    cluster: Arc<Cluster>,
    releases: BTreeMap<String, Vec<String>>,
    /// Each of these namespaces gets a Lease, which anyone who may deploy there can see. The others share one.
    written: BTreeSet<String>,
}

/// A release's name in a claim.
fn claimed_as(release: &Release, cluster: &Cluster) -> String {
    format!("{}/{}", cluster.namespace_of(release), release.id.name)
}

/// All Leases of a run have one holder, so that it never waits for itself.
static HOLDER: LazyLock<String> = LazyLock::new(identity);

/// Enough for a person to find this run.
fn identity() -> String {
    let from_file = || {
        ["/proc/sys/kernel/hostname", "/etc/hostname"]
            .iter()
            .find_map(|path| std::fs::read_to_string(path).ok())
    };
    let host = variable("HOSTNAME").or_else(from_file).unwrap_or_else(|| "an unnamed host".into());
    let user = variable("USER").map(|user| user + "@").unwrap_or_default();
    let job = ci_job().map(|job| format!(", {job}")).unwrap_or_default();
    format!("{user}{} (rrun {}, pid {}{job})", host.trim(), *RUN_ID, std::process::id())
}

impl LeaseRequest {
    /// Makes the Leases, and adds each to `made` even if a later one fails.
    fn claim(&self, holder: &str, made: &std::sync::Mutex<Vec<Made>>) -> Result<()> {
        let create = |namespace: &str, releases: &[String]| {
            let (now, claim) = (
                self.cluster.now(),
                Claim { releases: releases.iter().cloned().collect(), ..Claim::default() },
            );
            let name = format!("rrun-{:016x}", rand::random::<u64>());
            let lease = Lease {
                namespace: namespace.into(),
                name,
                holder: holder.into(),
                claim,
                acquired: now,
                renewed: now,
                seconds: LEASE_SECONDS,
            };
            let creation = leases::create(&self.cluster, &lease)?;
            match creation {
                Creation::Made => {
                    let is_written = |claim: &&String| {
                        claim.split_once('/').is_some_and(|(own, _)| self.written.contains(own))
                    };
                    let writable = releases.iter().filter(is_written).cloned().collect();
                    lock(made).push(Made { cluster: self.cluster.clone(), lease: lease.clone(), writable });
                    // A Lease that cannot be renewed would stop the run halfway.
                    leases::update(&self.cluster, &lease).map_err(|error| match error.kind() {
                        ErrorKind::Forbidden => self.no_permission("renew", namespace),
                        _ => error,
                    })?;
                }
                Creation::Forbidden => return Err(self.no_permission("create", namespace)),
                Creation::NoNamespace => {}
            }
            Ok(creation)
        };
        let (own, others): (Vec<_>, Vec<_>) =
            self.releases.iter().partition(|(namespace, _)| self.written.contains(*namespace));
        let home = self.written.first().or(self.releases.keys().next());
        let others: Vec<_> = others.into_iter().flat_map(|(_, all)| all).cloned().collect();
        let parts = own
            .into_iter()
            .chain(home.map(|home| (home, &others)))
            .flat_map(|(namespace, all)| all.chunks(RELEASES_IN_A_LEASE).map(move |part| (namespace, part)));
        let create_in_own = |(namespace, part): &(&String, &[String])| {
            Ok(if create(namespace, part)? == Creation::NoNamespace { part.to_vec() } else { vec![] })
        };
        // Making the namespace for a Lease would get in the way of a chart or a hook that makes it.
        let without_namespace = in_parallel(&parts.collect::<Vec<_>>(), create_in_own)?.concat();
        without_namespace
            .chunks(RELEASES_IN_A_LEASE)
            .try_for_each(|part| create(SHARED_NAMESPACE, part).map(drop))
    }

    /// Other runs' Leases that claim any of these releases, live or not. With no `holder`, as many as may be listed.
    fn other_leases(&self, holder: &str) -> Result<Vec<Lease>> {
        let leases = match leases::list(&self.cluster, None)? {
            Some(all) => all,
            None => {
                let namespaces: BTreeSet<_> =
                    self.releases.keys().map(String::as_str).chain([SHARED_NAMESPACE]).collect();
                in_parallel(&Vec::from_iter(namespaces), |namespace| {
                    match leases::list(&self.cluster, Some(namespace))? {
                        None if !holder.is_empty()
                            && self.written.contains(*namespace)
                            && self.cluster.has_namespace(namespace)? != Some(false) =>
                        {
                            Err(self.no_permission("list", namespace))
                        }
                        leases => Ok(leases.unwrap_or_default()),
                    }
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

    fn live_holder(&self, other_leases: &[Lease]) -> Option<String> {
        other_leases.iter().find_map(|lease| self.describe(lease))
    }

    /// `None` if it has expired.
    fn describe(&self, lease: &Lease) -> Option<String> {
        let release = self.shared_with(lease).next().filter(|_| !lease.has_expired(self.cluster.now()))?;
        let since = lease.acquired.strftime("%F %T UTC");
        Some(format!(
            "`{release}` is held by {} since {since}, with the Lease {}/{}",
            lease.holder, lease.namespace, lease.name
        ))
    }

    fn no_permission(&self, verb: &str, namespace: &str) -> Diagnostic {
        let mut error = Diagnostic::new(format!(
            "you may not {verb} Leases in the namespace `{namespace}`, so nothing would keep a concurrent run out"
        ));
        if !self.releases.contains_key(namespace) {
            error = error.note("a release whose own namespace does not exist yet is claimed there");
        }
        error
            .help(
                "add this rule to your Role in that namespace:\n\
                 - apiGroups: [coordination.k8s.io]\n  resources: [leases]\n  verbs: [get, list, create, update, delete]",
            )
            .help("or pass --no-lock, if something else keeps runs apart")
    }
}

fn requests<'a>(
    releases: impl Iterator<Item = (&'a Release, Arc<Cluster>)>,
    is_written: impl Fn(&Release) -> bool,
) -> Vec<LeaseRequest> {
    let mut by_context = BTreeMap::new();
    for (release, cluster) in releases {
        let (namespace, claim) = (cluster.namespace_of(release).to_owned(), claimed_as(release, &cluster));
        let request = by_context.entry(cluster.key().to_owned()).or_insert(LeaseRequest {
            cluster,
            releases: BTreeMap::new(),
            written: BTreeSet::new(),
        });
        request.written.extend(is_written(release).then(|| namespace.clone()));
        request.releases.entry(namespace).or_default().push(claim);
    }
    by_context.into_values().collect()
}

/// For a run that takes no Lease: removes those that dead runs have left on its releases. One that has yet to
/// expire is watched until it does, unless its run renews it.
pub fn clear_abandoned<'a>(releases: impl Iterator<Item = (&'a Release, Arc<Cluster>)>) -> Result<()> {
    for request in requests(releases, |_| false) {
        let first_seen = request.other_leases("")?;
        let is_unrenewed = |lease: &Lease| {
            first_seen.iter().any(|first| (&first.name, first.renewed) == (&lease.name, lease.renewed))
        };
        let (mut leases, mut poll) =
            (first_seen.clone(), Poll::new(Duration::from_secs(LEASE_SECONDS as u64 + 1)));
        while leases.iter().any(|lease| !lease.has_expired(request.cluster.now()) && is_unrenewed(lease))
            && poll.again()?
        {
            leases = request.other_leases("")?;
        }
        let expired = leases.iter().filter(|lease| lease.has_expired(request.cluster.now()));
        expired.for_each(|lease| clear(&request.cluster, lease));
    }
    Ok(())
}

/// A warning for each concurrent run that holds any of the releases, as far as the user may read Leases.
pub fn holders<'a>(releases: impl Iterator<Item = (&'a Release, Arc<Cluster>)>) -> Vec<Diagnostic> {
    let mut by_holder = BTreeMap::new();
    for request in requests(releases, |_| false) {
        for lease in request.other_leases("").unwrap_or_default() {
            by_holder.extend(request.describe(&lease).map(|held| (lease.holder, held)));
        }
    }
    let warning = |held| {
        Diagnostic::new(held)
            .help("that run may change what this plan rests on, and `apply` would wait for it")
    };
    by_holder.into_values().map(warning).collect()
}

/// Whether a run that is alive holds the release. False also for a user who may not read Leases there.
pub fn is_claimed(cluster: &Cluster, release: &Release) -> bool {
    let namespace = cluster.namespace_of(release);
    let claim = format!("{namespace}/{}", release.id.name);
    let listed = |namespace| leases::list(cluster, Some(namespace)).ok().flatten().unwrap_or_default();
    [namespace, SHARED_NAMESPACE]
        .into_iter()
        .flat_map(listed)
        .any(|lease| lease.claim.releases.contains(&claim) && !lease.has_expired(cluster.now()))
}

/// Removes a dead run's Lease, unless it still proves that a pending revision is that run's.
fn clear(cluster: &Cluster, lease: &Lease) {
    let is_settled = |release: &String| {
        let (namespace, name) = release.split_once('/').unwrap_or_default();
        let summaries = records::latest_revisions(cluster, Some(namespace), Some(name)).ok().flatten();
        summaries.is_some_and(|found| found.values().all(|summary| !summary.status.is_pending()))
    };
    if lease.claim.running.keys().all(is_settled)
        && let Err(error) = leases::delete(cluster, lease)
    {
        log::debug(|| error.to_string());
    }
}

/// Claims the releases, each in its cluster, waiting up to `timeout` for concurrent runs that hold any of them.
pub fn acquire<'a>(
    releases: impl Iterator<Item = (&'a Release, Arc<Cluster>)>,
    is_written: impl Fn(&Release) -> bool,
    timeout: Duration,
) -> Result<Lock> {
    let (requests, holder) = (requests(releases, is_written), &*HOLDER);
    let (mut poll, mut had_to_wait, mut announced) = (Poll::new(timeout), false, false);
    loop {
        if let Some(mut held) = try_acquire(&requests, holder)? {
            (held.acquired, held.had_to_wait) = (std::time::Instant::now(), had_to_wait);
            return Ok(held);
        }
        had_to_wait = true;
        // Two runs that have both stepped back must not meet again.
        pause(Duration::from_millis(rand::random_range(0..400)))?;
        let holder_of =
            |request: &LeaseRequest| request.other_leases(holder).map(|all| request.live_holder(&all));
        while let Some(obstacle) =
            requests.iter().find_map(|request| holder_of(request).transpose()).transpose()?
        {
            if !std::mem::replace(&mut announced, true) {
                log::warn(&Diagnostic::new(format!("waiting for another run: {obstacle}")));
            }
            if !poll.again()? {
                return Err(Diagnostic::new(format!("gave up waiting after {timeout:?}: {obstacle}"))
                    .note(format!("the Lease of a run that was killed expires within {LEASE_SECONDS}s"))
                    .help("raise --lock-timeout to wait longer"));
            }
        }
    }
}

/// `None` if a concurrent run holds one of the releases.
fn try_acquire(requests: &[LeaseRequest], holder: &str) -> Result<Option<Lock>> {
    let made = std::sync::Mutex::default();
    let seen = in_parallel(requests, |request| {
        request.claim(holder, &made).and_then(|()| request.other_leases(holder))
    });
    let mut held = Lock::hold(std::mem::take(&mut lock(&made)));
    for (request, leases) in requests.iter().zip(seen.inspect_err(|_| held.release())?) {
        if request.live_holder(&leases).is_some() {
            held.release();
            return Ok(None);
        }
        held.expired.extend(leases.into_iter().map(|lease| (request.cluster.clone(), lease)));
    }
    Ok(Some(held))
}
