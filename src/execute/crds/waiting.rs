//! Waits for the kinds that an operator makes later, and says at once where no wait can help.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::CrdMode;
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::Run;
use crate::model::{Event, Release};
use crate::object::{Kind, crd};
use crate::wait::Poll;

/// Helm's own default.
const DEFAULT_SECONDS: u64 = 300;

fn list(kinds: &BTreeSet<Kind>) -> String {
    kinds.iter().map(|kind| format!("{} ({})", kind.name, kind.api_version)).collect::<Vec<_>>().join(", ")
}

impl Run {
    /// Returns when the cluster serves the kind of each of `objects`, other than those that they define.
    pub fn await_kinds<'a>(
        self: &Arc<Self>,
        index: usize,
        release: &Release,
        objects: impl Iterator<Item = &'a Json>,
    ) -> Result<()> {
        let Some(cluster) = self.cluster_of(release)? else { return Ok(()) };
        let objects: Vec<_> = objects.filter(|object| object["apiVersion"].is_string()).collect();
        let own: BTreeSet<_> =
            objects.iter().filter(|object| crd::is_crd(object)).flat_map(|crd| crd::kinds(crd)).collect();
        // For a kind of Kubernetes' own, helm's error says all there is to say.
        let wanted = objects
            .iter()
            .map(|object| Kind::of(object))
            .filter(|kind| !kind.is_built_in() && !own.contains(kind));
        let mut missing: BTreeSet<_> = wanted.collect();
        let still_missing =
            |missing: &BTreeSet<Kind>| -> Result<_> { Ok(missing - &cluster.kinds_since(Instant::now())?) };
        if !missing.is_empty() {
            missing = still_missing(&missing)?;
        }
        if missing.is_empty() {
            return Ok(());
        }
        self.check_for_owner(index, release, &missing)?;
        let unserved = |kinds: &BTreeSet<Kind>| {
            Diagnostic::new(format!("the cluster does not serve {}", list(kinds))).at(release.span())
        };
        if !self.something_comes_before(index, release) {
            let why = match self.mode_of(self.plan.items[index].release()) {
                CrdMode::Skip => "this release's own CRDs are skipped, and nothing comes before it",
                _ => "nothing comes before this release that could install the CRD",
            };
            return Err(unserved(&missing)
                .note(why)
                .help("add the release that brings it to `needs`, or install it in a presync hook"));
        }
        let of_release = release
            .number("timeout")
            .and_then(|seconds| u64::try_from(seconds).ok())
            .filter(|seconds| *seconds > 0);
        let seconds =
            self.services.helms.flags().timeout.map(u64::from).or(of_release).unwrap_or(DEFAULT_SECONDS);
        let (mut poll, mut shown) = (Poll::new(Duration::from_secs(seconds)), 0);
        while !missing.is_empty() {
            if std::mem::replace(&mut shown, missing.len()) != missing.len() {
                self.enter(index, &format!("waiting for the kind {}", list(&missing)));
            }
            if !poll.again()? {
                return Err(unserved(&missing)
                    .note(format!("waited {seconds}s, the release's timeout, for an operator to add the CRD"))
                    .help("check that the operator runs, and that the kind is spelt as it makes it"));
            }
            missing = still_missing(&missing)?;
        }
        self.world.note_write();
        Ok(())
    }

    pub fn something_comes_before(&self, index: usize, release: &Release) -> bool {
        self.plan.graph.depths()[index] > 0 || self.has_early_hooks(release)
    }

    /// Whether a hook of the release, or of the whole run, acts on the cluster before the release does.
    pub fn has_early_hooks(&self, release: &Release) -> bool {
        [Event::Preapply, Event::Presync].iter().any(|event| self.has_hooks(release, *event))
            || !self.script.on_start.is_empty()
    }
}
