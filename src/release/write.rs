//! Runs helm's writing commands under the Lease, and again after a transient error.

use super::monitor::{self, Operation};
use super::resume::{self, Retry};
use super::{Destination, Revision, objects};
use crate::cluster::{Provenance, records};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::helm::{Attempt, HookProgress, RETRY_DELAYS, Status, Workload};
use crate::history::Author;
use crate::lock::Lock;
use crate::object::Document;
use crate::ownership::{Cause, ItemPlan};
use crate::progress::Reporter;
use crate::{log, process, wait};

/// A release that this run has claimed, and may write to.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub destination: &'a Destination,
    pub lock: &'a Lock,
    pub reporter: &'a Reporter,
    pub author: &'a Author,
}

/// What helm is asked to do, with the objects and hooks of the coming revision as far as they are known.
#[derive(Clone, Copy)]
pub(super) enum Write<'a> {
    Upgrade { documents: &'a [Document], is_reinstall: bool },
    Rollback { documents: &'a [Document] },
    Uninstall,
}

impl Writer<'_> {
    /// Runs `helm` until it succeeds, and returns the latest revision then if rrun can read that itself. After a
    /// transient error, `resume` gets the revision numbered before that try and the one after it, and decides.
    pub(super) fn write(
        self,
        write: Write,
        mut before: Option<u32>,
        mut helm: impl FnMut(Retry, &Attempt) -> Result<()>,
        resume: impl Fn(Option<u32>, Option<&Revision>) -> Result<Option<Retry>>,
    ) -> Result<Option<Revision>> {
        let (mut retry, mut retries_left) = (Retry::WithHooks, RETRY_DELAYS.len());
        let attempt = || {
            let error = match self.once(write, before, |attempt| helm(retry, attempt)) {
                Err(error)
                    if error.is(ErrorKind::Transient)
                        && retries_left > 0
                        && process::interrupted().is_none() =>
                {
                    error
                }
                result => return result,
            };
            let permanent = error.clone().with_kind(ErrorKind::Other);
            let after = self.destination.latest().map_err(|later| permanent.clone().and(later))?;
            match resume(before, after.as_ref()).map_err(|later| permanent.clone().and(later))? {
                // A try without hooks leaves a record in which none has started.
                Some(_) if retry == Retry::WithoutHooks => {}
                Some(Retry::Never) => {
                    return Err(permanent
                        .note("rrun does not try again, since the release's record does not show that no hook of the chart would run twice")
                        .help("run the command again"));
                }
                Some(next) => retry = next,
                None => return Err(permanent),
            }
            (before, retries_left) = (after.map(|after| after.number), retries_left - 1);
            log::info(format!("[{}] trying again: {}", self.destination.release.id.name, error.headline()));
            Err(error)
        };
        wait::retry(RETRY_DELAYS.into_iter(), attempt, |error| error.is(ErrorKind::Transient))
    }

    /// Runs helm so that it can leave no revision pending in silence.
    fn once(
        self,
        write: Write,
        before: Option<u32>,
        helm: impl FnOnce(&Attempt) -> Result<()>,
    ) -> Result<Option<Revision>> {
        let documents = match write {
            Write::Upgrade { documents, .. } | Write::Rollback { documents } => documents,
            Write::Uninstall => &[],
        };
        let work = if documents.is_empty() { Workload::UNKNOWN } else { Workload::of(documents) };
        let mut attempt = Attempt { work, ..Attempt::default() };
        let Destination { cluster: Some(cluster), release, .. } = self.destination else {
            return helm(&attempt).map(|()| None);
        };
        let coming = before.map_or(1, |before| before + 1);
        attempt.labels =
            self.provenance(write, coming).map(|provenance| provenance.labels()).unwrap_or_default();
        self.lock.begin(cluster, release, coming)?;
        let result = match write {
            Write::Uninstall => helm(&attempt),
            _ => {
                let is_rollback = matches!(write, Write::Rollback { .. });
                monitor::follow(
                    self,
                    Operation { coming, is_rollback, documents, handle: &attempt.handle },
                    || helm(&attempt),
                )
            }
        };
        // If this fails, the Lease stays as proof for the next run.
        let latest = self.lock.loss().map_or_else(|| self.finish_record(coming, &result), Err);
        if latest.is_ok() {
            self.lock.end(cluster, release);
        }
        if let (Ok(Some(latest)), false) =
            (&latest, result.as_ref().is_err_and(|error| error.is(ErrorKind::Conflict)))
        {
            latest.since(before).filter(|one| one.number >= coming).for_each(|one| self.sign(write, one));
        }
        let is_new =
            |latest: &Option<Revision>| latest.as_ref().is_some_and(|latest| latest.number >= coming);
        self.author.note(&release.id, latest.as_ref().map_or(true, is_new));
        result?;
        latest.map_err(|error: Diagnostic| {
            error.about("helm has finished, but its record may not say so").with_kind(ErrorKind::Other)
        })
    }

    fn provenance(self, write: Write, revision: u32) -> Option<Provenance> {
        let cluster = self.destination.record_store().filter(|_| !matches!(write, Write::Uninstall))?;
        let reinstalled = matches!(write, Write::Upgrade { is_reinstall: true, .. });
        Some(Provenance { reinstalled, ..self.author.provenance(cluster, revision) })
    }

    /// For a revision that helm could not be given the labels for, such as a rollback.
    fn sign(self, write: Write, revision: &Revision) {
        if let Some(summary) = revision.summary().filter(|summary| summary.provenance.is_none())
            && let Some((cluster, provenance)) =
                self.destination.record_store().zip(self.provenance(write, revision.number))
            && let Err(error) =
                records::stamp(cluster, summary, None, &serde_json::json!(provenance.labels()))
        {
            log::debug(|| error.to_string());
        }
    }

    fn finish_record(self, coming: u32, result: &Result<()>) -> Result<Option<Revision>> {
        let latest =
            self.destination.record_store().map(|_| self.destination.latest()).transpose()?.flatten();
        let is_own = |latest: &&Revision| {
            latest.status.is_pending() && (latest.number >= coming || latest.status == Status::Uninstalling)
        };
        match (latest.as_ref().filter(is_own), result) {
            (Some(pending), Err(error)) if !error.is(ErrorKind::Conflict) => {
                pending.mark_failed(pending.status == Status::PendingInstall)?
            }
            // Helm calls an install a success even if it could not record that.
            (Some(pending), Ok(())) if pending.status != Status::Uninstalling => {
                pending.set_status(Status::Deployed, "Complete")?
            }
            _ => return Ok(latest),
        }
        self.destination.latest()
    }
}

pub fn uninstall(writer: Writer, latest: &Revision, plan: &ItemPlan) -> Result<()> {
    let Destination { helm, release, .. } = writer.destination;
    objects::prepare_uninstall(writer.destination, latest, plan)?;
    plan.move_objects()?;
    // A reinstall must not meet the old objects.
    let force_wait = plan.footprint.cause == Cause::Reinstall;
    let resume = |_, after: Option<&Revision>| {
        let Some(record) = after.map(Revision::record).transpose()? else {
            return Ok(Some(Retry::WithHooks));
        };
        Ok(Some(resume::retry(record.hook_progress("pre-delete"), record.hook_progress("post-delete"))))
    };
    let work = latest.record().map_or(Workload::UNKNOWN, |record| Workload::of(record.documents()));
    let uninstall =
        |retry, _: &Attempt| helm.uninstall(release, force_wait, retry == Retry::WithoutHooks, work);
    writer.write(Write::Uninstall, Some(latest.number), uninstall, resume).map(drop)
}

pub fn roll_back(writer: Writer, latest: &Revision, to: u32, plan: &ItemPlan) -> Result<()> {
    objects::spare(writer.destination, latest, plan)?;
    objects::list_adopted(writer.destination, to, plan)?;
    plan.move_objects()?;
    run_rollback(writer, latest, to, true)?;
    // Helm deletes only what the latest revision lists.
    let listed = writer.destination.objects_of(latest)?;
    plan.delete(|one| !listed.contains_key(&one.id)).map(drop)
}

pub(super) fn run_rollback(writer: Writer, latest: &Revision, to: u32, with_hooks: bool) -> Result<()> {
    let Destination { helm, release, .. } = writer.destination;
    // A rollback copies its record from an older one, with the results of that one's hooks.
    let resume = |_, after: Option<&Revision>| {
        let record = after.filter(|_| with_hooks).map(Revision::record).transpose()?;
        let has_hooks =
            |event| record.is_some_and(|record| record.hook_progress(event) != HookProgress::NoHooks);
        Ok(Some(if has_hooks("pre-rollback") || has_hooks("post-rollback") {
            Retry::Never
        } else {
            Retry::WithHooks
        }))
    };
    let target = writer.destination.revision(to).ok().flatten();
    let write = Write::Rollback { documents: Revision::documents_of(target.as_ref()).unwrap_or_default() };
    writer
        .write(
            write,
            Some(latest.number),
            |_, attempt| helm.roll_back(release, to, with_hooks, attempt),
            resume,
        )
        .map(drop)
}
