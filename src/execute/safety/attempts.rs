//! Runs helm's writing commands under the lock, and again if the API server was away.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::lock::claimed_as;
use super::resuming::{Resumption, has_hook};
use crate::diagnostic::{Diagnostic, Result};
use crate::execute::Run;
use crate::execute::change::{Built, Deployed};
use crate::helm::{self, Manner, Record, Target};
use crate::model::Release;
use crate::process::stop_if_interrupted;
use crate::wait::pause;
use crate::{log, process};

/// How long to wait before the next try, or else the error.
fn next_delay(delays: &mut impl Iterator<Item = Duration>, error: &Diagnostic) -> Result<Duration> {
    delays
        .next()
        .filter(|_| helm::is_passing(error) && process::interrupted().is_none())
        .ok_or_else(|| error.clone())
}

fn wait_to_retry(release: &Release, error: &Diagnostic, delay: Duration) -> Result<()> {
    log::info(format!(
        "[{}] trying again: {}",
        release.id.name,
        error.message().lines().next().unwrap_or_default()
    ));
    pause(delay)
}

impl Run {
    /// Runs `work`, a helm command that writes the release's record, so that it can leave none unfinished in silence.
    fn under_lock<T>(&self, release: &Release, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let (held, revision) =
            (self.lock()?, self.deployed(release)?.map_or(1, |latest| latest.revision + 1));
        let Some(cluster) = self.cluster_of(release)? else { return work() };
        let claim = claimed_as(release, &cluster);
        held.begin(&cluster, &claim, revision)?;
        let result = work();
        self.world.note_release(&release.id);
        let is_own = |latest: &Deployed| {
            latest.is_pending()
                && latest.can_be_marked()
                && (latest.revision >= revision || latest.is_uninstalling())
        };
        let tidy_up = || match (
            self.record_keeper(release)?
                .map(|_| self.deployed(release))
                .transpose()?
                .flatten()
                .filter(is_own),
            &result,
        ) {
            (Some(pending), Err(error)) if !helm::met_another(error) => pending.mark_failed(),
            // Helm calls an install a success even if it could not record that.
            (Some(pending), Ok(_)) if !pending.is_uninstalling() => {
                pending.edit(&json!({"info": {"status": "deployed", "description": "Complete"}}))
            }
            _ => Ok(()),
        };
        // If that fails, the Lease stays as proof for the next run.
        match held.loss().map_or_else(tidy_up, Err) {
            Ok(()) => held.end(&cluster, &claim),
            Err(error) if result.is_ok() => {
                return Err(error.about("helm has finished, but its record may not say so"));
            }
            Err(_) => {}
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
        let made = match before {
            Some(pending) if pending.is_pending() => {
                let documents = &self.rendering(built)?.documents;
                // Upgrading a failed first install would pass over these.
                manner.as_install =
                    is_first && (has_hook(documents, "pre-install") || has_hook(documents, "post-install"));
                self.mend(index, built, &pending)?
            }
            Some(failed) if failed.status == "failed" => failed.record()?.documents(),
            _ => vec![],
        };
        let (mut delays, mut resumption) = (helm::retry_delays(), Resumption::default());
        let record = loop {
            stop_if_interrupted()?;
            self.enter(index, "sync");
            let revision = self.deployed(release)?.map(|latest| latest.revision);
            let target = Target {
                chart: resumption.chart.as_ref().map_or(target.chart, |chart| &chart.path),
                ..*target
            };
            let error = match self.under_lock(release, || built.prepared.helm.upgrade(&target, &manner)) {
                Ok(record) => break record,
                Err(error) => error,
            };
            let delay = next_delay(&mut delays, &error)?;
            let latest = self.deployed(release).map_err(|later| error.clone().and(later))?;
            if latest.as_ref().is_some_and(Deployed::is_pending) {
                return Err(error);
            }
            if latest.as_ref().map(|latest| latest.revision) != revision || helm::undid_itself(&error) {
                resumption = self.resume(built, &error, latest, is_first, &mut manner)?.unwrap_or(resumption);
            }
            wait_to_retry(release, &error, delay)?;
        };
        self.complete(release, &resumption)?;
        if !made.is_empty() {
            self.sweep(release, &made, &record.documents())?;
        }
        Ok(record)
    }

    /// Helm removes only the objects of the latest revision, even if that never came into force.
    pub fn uninstall_safely(&self, release: &Release, force_wait: bool) -> Result<()> {
        let helm = self.services.helms.of(&release.file)?;
        let is_unfinished = self.deployed(release)?.is_some_and(|latest| latest.status != "deployed");
        let in_force = if is_unfinished { self.last_deployed(release)? } else { None };
        let in_force = in_force.map(|former| former.record()).transpose()?.map(|record| record.documents());
        let (mut delays, mut struck_hooks) = (helm::retry_delays(), None);
        let mut uninstall = || loop {
            let Err(error) = self.under_lock(release, || helm.uninstall(release, force_wait)) else {
                return Ok(());
            };
            let delay = next_delay(&mut delays, &error)?;
            // Helm marks the record first, so one that is still `deployed` has had no hook run.
            if let Some(latest) = self
                .deployed(release)?
                .filter(|latest| latest.status != "deployed" || error.message().contains("failed to delete"))
            {
                let struck = self.resume_removal(&error, &latest)?;
                struck_hooks = struck_hooks.take().or(struck);
            }
            wait_to_retry(release, &error, delay)?;
        };
        let result: Result<()> = uninstall();
        if let (Err(_), Some(hooks), Ok(Some(latest))) = (&result, struck_hooks, self.deployed(release)) {
            latest.edit(&json!({"hooks": hooks}))?;
        }
        result.and_then(|()| self.sweep(release, &in_force.unwrap_or_default(), &[]))
    }

    pub(super) fn roll_back(&self, release: &Release, revision: u32, with_hooks: bool) -> Result<()> {
        let (helm, mut delays) = (self.services.helms.of(&release.file)?, helm::retry_delays());
        loop {
            let Err(error) = self.under_lock(release, || helm.roll_back(release, revision, with_hooks))
            else {
                return Ok(());
            };
            let delay = next_delay(&mut delays, &error)?;
            let documents = self
                .deployed(release)?
                .map(|latest| latest.record())
                .transpose()?
                .map(|record| record.documents());
            if with_hooks
                && ["pre-rollback", "post-rollback"]
                    .iter()
                    .any(|event| has_hook(documents.as_deref().unwrap_or_default(), event))
            {
                return Err(error);
            }
            wait_to_retry(release, &error, delay)?;
        }
    }
}
