//! Runs `helm upgrade` under the lock, and again if the API server was away, but never a chart's hook twice.

use std::sync::Arc;

use super::lock::claimed_as;
use crate::cluster::pause;
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::Run;
use crate::execute::change::{Built, Deployed};
use crate::execute::lifecycle::stop_if_interrupted;
use crate::helm::{self, Manner, Record, Target};
use crate::model::Release;
use crate::object::{self, Document};
use crate::process;

fn has_hook(documents: &[Document], event: &str) -> bool {
    let fires = |events: &str| events.split(',').any(|name| name.trim() == event);
    documents.iter().any(|document| object::annotation(&document.object, "helm.sh/hook").is_some_and(fires))
}

impl Run {
    /// Runs `work`, a helm command that records a new revision, so that it can leave none pending in silence.
    pub(super) fn under_lock<T>(&self, release: &Release, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (held, revision) =
            (self.lock()?, self.deployed(release)?.map_or(1, |latest| latest.revision + 1));
        let Some(cluster) = self.cluster_of(release)? else { return work() };
        let claim = claimed_as(release, &cluster);
        held.begin(&cluster, &claim, revision)?;
        let result = work();
        self.world.note_release(&release.id);
        let tidy_up = |error: &Diagnostic| {
            let is_own = |latest: &Deployed| {
                latest.is_pending() && latest.revision >= revision && !helm::met_another(error)
            };
            self.deployed(release)?
                .filter(is_own)
                .map_or(Ok(()), |pending| self.mark_failed(release, &pending))
        };
        // If that fails too, the Lease stays as proof for the next run.
        if held.loss().is_none() && result.as_ref().err().is_none_or(|error| tidy_up(error).is_ok()) {
            held.end(&cluster, &claim);
        }
        result
    }

    pub fn upgrade_safely(
        self: &Arc<Self>,
        index: usize,
        built: &Built,
        target: &Target,
        mut manner: Manner,
    ) -> Result<Record> {
        let release = target.release;
        let before = self.deployed(release)?;
        self.note_change(index, release, before.as_ref())?;
        let is_first = before.as_ref().is_none_or(|latest| latest.status == "pending-install");
        let mut made = Vec::new();
        if let Some(pending) = before.filter(Deployed::is_pending) {
            made = self.mend(index, built, &pending)?;
            manner.as_install = is_first && self.has_install_hooks(built)?;
        }
        let mut delays = helm::retry_delays();
        let record = loop {
            stop_if_interrupted()?;
            self.enter(index, "sync");
            let revision = self.deployed(release)?.map(|latest| latest.revision);
            let error = match self.under_lock(release, || built.prepared.helm.upgrade(target, &manner)) {
                Ok(record) => break record,
                Err(error) => error,
            };
            let delay =
                delays.next().filter(|_| helm::is_passing(&error) && process::interrupted().is_none());
            let Some(delay) = delay else { return Err(error) };
            let latest = self.deployed(release).map_err(|later| error.clone().and(later))?;
            if latest.as_ref().is_some_and(Deployed::is_pending) {
                return Err(error);
            }
            if latest.as_ref().map(|latest| latest.revision) != revision || helm::undid_itself(&error) {
                self.spare_hooks(built, &error, is_first, &mut manner)?;
                manner.as_install =
                    latest.is_some() && is_first && !manner.no_hooks && self.has_install_hooks(built)?;
            }
            self.say(
                &self.names[index],
                &format!("trying again: {}", error.message().lines().next().unwrap_or_default()),
            );
            pause(delay)?;
        };
        if !made.is_empty() {
            self.sweep(release, &made, &record.documents())?;
        }
        Ok(record)
    }

    /// Upgrading a failed first install would pass over them.
    fn has_install_hooks(&self, built: &Built) -> Result<bool> {
        let rendering = self.rendering(built)?;
        Ok(["pre-install", "post-install"].iter().any(|event| has_hook(&rendering.documents, event)))
    }

    /// Helm had begun its work. Sees to it that the next try repeats no hook, or refuses that try.
    fn spare_hooks(
        &self,
        built: &Built,
        error: &Diagnostic,
        is_first: bool,
        manner: &mut Manner,
    ) -> Result<()> {
        let (rendering, operation) = (self.rendering(built)?, if is_first { "install" } else { "upgrade" });
        let [before, after] = ["pre", "post"].map(|when| format!("{when}-{operation}"));
        let [has_before, has_after] = [&before, &after].map(|event| has_hook(&rendering.documents, event));
        let [in_before, in_after] = [&before, &after].map(|event| error.message().contains(event));
        if in_before || in_after || (has_before && (has_after || helm::undid_itself(error))) {
            return Err(error.clone().note(
                "rrun does not try again, since that would run the chart's hooks twice; the next run will",
            ));
        }
        manner.no_hooks |= has_before;
        Ok(())
    }

    pub(super) fn roll_back(&self, release: &Release, revision: u32, with_hooks: bool) -> Result<()> {
        let helm = self.services.helms.of(&release.file)?;
        self.under_lock(release, || helm.roll_back(release, revision, with_hooks))
    }
}
