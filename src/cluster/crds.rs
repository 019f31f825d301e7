//! Installing CustomResourceDefinitions, up to the point where their kinds can be used.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::apply::Prepared;
use super::kinds::Resource;
use super::wait::condition_holds;
use super::{ApplyOptions, Cluster, Target, items, text};
use crate::diagnostic::{Diagnostic, Result};
pub(super) use crate::object::crd::is_crd;
use crate::process::stop_if_interrupted;
use crate::sync::on_threads;
use crate::wait::{Poll, pause};

const SERVED_TIMEOUT: Duration = Duration::from_secs(60);
/// Time for the server to accept or reject the names of a CRD.
const SETTLE: Duration = Duration::from_secs(1);
/// Checking a large schema keeps the server busy for a while.
const AT_ONCE: usize = 4;

impl Cluster {
    /// Runs `write` for each item, a few at once, and ends after the first batch with an error.
    pub fn in_crd_batches<T: Sync, R: Send>(
        items: &[T],
        write: impl Fn(&T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut written = Vec::new();
        for batch in items.chunks(AT_ONCE) {
            stop_if_interrupted()?;
            let outcomes = on_threads(batch, &write);
            Diagnostic::all(outcomes.iter().filter_map(|outcome| outcome.as_ref().err().cloned()))?;
            written.extend(outcomes.into_iter().flatten());
        }
        Ok(written)
    }

    /// Applies CRDs over those of any other manager, waits until their kinds are served, and returns their names.
    pub fn install_crds(&self, objects: &[Json], field_manager: &str) -> Result<Vec<String>> {
        if let Some(other) = objects.iter().find(|object| !is_crd(object)) {
            let (kind, name) = (text(other, "/kind"), text(other, "/metadata/name"));
            return Err(Diagnostic::new(format!("{kind} `{name}` is not a CustomResourceDefinition"))
                .help("use `apply` for a mix of CRDs and other objects"));
        }
        let options = ApplyOptions {
            field_manager: field_manager.into(),
            force: true,
            drops_unknown_fields: true,
            ..ApplyOptions::default()
        };
        let mut prepared = self.prepare(objects, &options)?;
        // Of two with one name the last must win, as it would if they went one by one.
        let mut names = BTreeSet::new();
        prepared.reverse();
        prepared.retain(|one| names.insert(text(&one.object, "/metadata/name").to_owned()));
        prepared.reverse();
        let install = |one: &Prepared| self.applied(one, self.send_apply(one, &options)?);
        let stored = Self::in_crd_batches(&prepared, install)?;
        self.wait_until_served(&stored.iter().collect::<Vec<_>>())?;
        Ok(stored.iter().map(|crd| text(crd, "/metadata/name").to_owned()).collect())
    }

    /// Applies one CRD over that of any other manager, and does not wait.
    /// A `resourceVersion` in it is a precondition, and the error is a conflict if that fails.
    pub fn apply_crd(&self, crd: &Json, dry_run: bool) -> Result<Json> {
        let options = ApplyOptions {
            force: true,
            dry_run,
            is_conditional: true,
            drops_unknown_fields: true,
            ..ApplyOptions::default()
        };
        let prepared = self.prepare(std::slice::from_ref(crd), &options)?;
        self.applied(&prepared[0], self.send_apply(&prepared[0], &options)?)
    }

    /// `crds` are as the server stored them.
    pub fn wait_until_served(&self, crds: &[&Json]) -> Result<()> {
        let await_status = |crd: &&&Json| {
            let kind = format!("{}/CustomResourceDefinition", text(crd, "/apiVersion"));
            let target = Target { kind, name: text(crd, "/metadata/name").into(), namespace: None };
            self.wait_for(&target, SERVED_TIMEOUT, &mut |seen| seen.map_or(Ok(false), is_established))
                .map(drop)
        };
        // A refusal in the answer to the write is that of the version before.
        for refused in crds.iter().filter(|crd| is_established(crd).is_err()) {
            pause(SETTLE).and_then(|()| await_status(&refused))?;
        }
        // Helm reads the list of all groups, which trails the CRD's status. It is also far smaller than a CRD, whose
        // status is read only to learn why its kind is late.
        let mut missing: Vec<_> = crds.iter().flat_map(|crd| defined_resources(crd)).collect();
        let mut unsettled: Vec<_> =
            crds.iter().filter(|crd| is_established(crd).is_ok_and(|is| !is)).collect();
        let (mut poll, started) = (Poll::new(SERVED_TIMEOUT), Instant::now());
        while !missing.is_empty() {
            let served = self.everything_since(Instant::now())?;
            let names = |one: &Resource| (one.api_version.clone(), one.kind.clone(), one.plural.clone());
            missing
                .retain(|kind| !served.iter().any(|one| one.kind == kind.kind && names(one) == names(kind)));
            if !missing.is_empty() && started.elapsed() > 3 * SETTLE {
                std::mem::take(&mut unsettled).iter().try_for_each(await_status)?;
            }
            if let Some(Resource { api_version, kind, .. }) = missing.first()
                && !poll.again()?
            {
                return Err(Diagnostic::new(format!(
                    "{} does not serve `{api_version}/{kind}` {SERVED_TIMEOUT:?} after its CRD was established",
                    self.api.place()
                )));
            }
        }
        Ok(())
    }
}

/// One for each served version.
pub fn defined_resources(crd: &Json) -> impl Iterator<Item = Resource> {
    items(crd, "/spec/versions").iter().filter(|version| version["served"] == true).map(|version| Resource {
        api_version: format!("{}/{}", text(crd, "/spec/group"), text(version, "/name")),
        kind: text(crd, "/spec/names/kind").into(),
        plural: text(crd, "/spec/names/plural").into(),
        namespaced: text(crd, "/spec/scope") == "Namespaced",
        ..Resource::default()
    })
}

/// An error if waiting would not help.
fn is_established(crd: &Json) -> Result<bool> {
    let name = text(crd, "/metadata/name");
    if !text(crd, "/metadata/deletionTimestamp").is_empty() {
        return Err(
            Diagnostic::new(format!("the CRD `{name}` is being deleted")).help("run again once it is gone")
        );
    }
    if condition_holds(crd, "Established") {
        return Ok(true);
    }
    let is_refusal =
        |condition: &&Json| condition["type"] == "NamesAccepted" && condition["status"] == "False";
    match items(crd, "/status/conditions").iter().find(is_refusal) {
        Some(refusal) => {
            Err(Diagnostic::new(format!("the CRD `{name}` is not accepted: {}", text(refusal, "/message"))))
        }
        None => Ok(false),
    }
}
