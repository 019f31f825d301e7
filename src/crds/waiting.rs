//! Waits for the kinds that an operator makes later.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Result};
use crate::object::{Kind, crd};
use crate::progress::Reporter;
use crate::wait::Poll;

fn list(kinds: &BTreeSet<Kind>) -> String {
    kinds.iter().map(|kind| format!("{} ({})", kind.name, kind.api_version)).collect::<Vec<_>>().join(", ")
}

pub fn not_served(kinds: &BTreeSet<Kind>) -> Diagnostic {
    Diagnostic::new(format!("the cluster does not serve {}", list(kinds)))
}

/// The kinds of `objects` that the cluster does not serve, other than those that they define.
pub fn missing_kinds<'a>(
    cluster: &Cluster,
    objects: impl Iterator<Item = &'a Json>,
) -> Result<BTreeSet<Kind>> {
    let objects: Vec<_> = objects.filter(|object| object["apiVersion"].is_string()).collect();
    let own: BTreeSet<_> =
        objects.iter().filter(|object| crd::is_crd(object)).flat_map(|crd| crd::kinds(crd)).collect();
    // For a kind of Kubernetes' own, helm's error says all there is to say.
    let kinds = objects.into_iter().map(Kind::of).filter(|kind| !kind.is_built_in() && !own.contains(kind));
    let wanted: BTreeSet<_> = kinds.collect();
    Ok(if wanted.is_empty() { wanted } else { &wanted - &cluster.kinds_since(Instant::now())? })
}

pub fn wait_for_kinds(
    cluster: &Cluster,
    mut missing: BTreeSet<Kind>,
    seconds: u64,
    reporter: &Reporter,
) -> Result<()> {
    let (mut poll, mut shown) = (Poll::new(Duration::from_secs(seconds)), 0);
    while !missing.is_empty() {
        if std::mem::replace(&mut shown, missing.len()) != missing.len() {
            reporter.enter(&format!("waiting for the kind {}", list(&missing)));
        }
        if !poll.again()? {
            return Err(not_served(&missing)
                .note(format!("waited {seconds}s, the release's timeout, for an operator to add the CRD"))
                .help("check that the operator runs, and that it creates a kind of exactly this name"));
        }
        missing = &missing - &cluster.kinds_since(Instant::now())?;
    }
    Ok(())
}
