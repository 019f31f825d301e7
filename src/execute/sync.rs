//! The steps that bring one Helm release up to date: its CRDs, the kinds that it waits for, helm, and drift.

use std::sync::Arc;

use super::crd_order;
use super::turn::Turn;
use crate::diagnostic::{ErrorKind, Result};
use crate::object;
use crate::progress::Outcome;
use crate::release::{self, Action, Assessment, Destination, Options, Revision, Writer, drift, stamp};
use crate::render::Desired;

impl Turn {
    /// Has helm make a new revision.
    pub(super) fn deploy(&mut self, found: &Assessment, mut desired: Arc<Desired>) -> Result<Outcome> {
        let (destination, options, latest) =
            (&self.item.destination()?, &self.item.options()?, found.latest.as_ref());
        self.apply_crds(destination, found)?;
        let was_rendered = desired.is_rendered();
        if was_rendered {
            self.await_kinds(destination, &desired)?;
        }
        // With more kinds served, a chart that looks at the cluster may render differently.
        if found.crds.count() > 0 || desired.traits.uses.capabilities {
            desired = self.prepare_again(destination, &desired, latest)?;
        }
        let is_live = options.diff.live && !destination.is_dry_run();
        if is_live {
            drift::unblock_upgrade(destination, latest)?;
        }
        if self.item.run.settings.on_failure.rollback_all {
            self.journal.add_upgrade(self.item.index, destination, latest)?;
        }
        let skip_crds = found.crds.skip_in_helm;
        let mut upgraded = self.upgrade(destination, options, &desired, latest, skip_crds);
        // Helm finds a missing kind before it writes, so most charts need no render of their own to look for one.
        if !was_rendered && upgraded.as_ref().is_err_and(|error| error.is(ErrorKind::MissingKind)) {
            self.await_kinds(destination, &desired)?;
            let latest = destination.latest()?;
            desired = self.prepare_again(destination, &desired, latest.as_ref())?;
            upgraded = self.upgrade(destination, options, &desired, latest.as_ref(), skip_crds);
        }
        // A failed revision is the stack's too.
        if let (Err(_), Some(stack)) = (&upgraded, &options.stack)
            && let Ok(Some(failed)) = destination.latest()
        {
            stamp::write(destination, &failed, None, Some(stack));
        }
        let (Some(revision), verb) = upgraded? else { return Ok(Outcome::dry_run()) };
        self.stamp(destination, options, found, &desired, &revision);
        if is_live {
            drift::repair(destination, &revision)?;
        }
        if self.item.run.settings.show_notes
            && let Ok(record) = revision.record()
        {
            self.item.reporter().say(record.info.notes.trim());
        }
        Ok(Outcome::Changed(format!("{verb} {}, revision {}", desired.chart.version, revision.number)))
    }

    /// Does all that takes no new revision.
    pub(super) fn repair(
        &mut self,
        found: &Assessment,
        desired: &Desired,
        latest: &Revision,
    ) -> Result<Outcome> {
        let (destination, options) = (&self.item.destination()?, &self.item.options()?);
        self.apply_crds(destination, found)?;
        let repairs = found.action == Action::Repair && options.diff.live;
        let repaired = if repairs { drift::repair(destination, latest)? } else { 0 };
        self.stamp(destination, options, found, desired, latest);
        Ok(match (found.crds.count(), repaired) {
            (0, 0) => Outcome::Unchanged(found.verdict.reason.clone()),
            (_, 0) => Outcome::Changed("CRDs applied".into()),
            _ => Outcome::Changed(format!("repaired {}", object::count(repaired))),
        })
    }

    fn apply_crds(&mut self, destination: &Destination, Assessment { crds, .. }: &Assessment) -> Result<()> {
        let Some(cluster) = destination.cluster.as_ref().filter(|_| crds.has_work()) else { return Ok(()) };
        if crds.count() > 0 {
            self.journal.add_irreversible(format!("the CRDs of {}", self.item.name()));
        }
        crds.apply(cluster, &destination.namespace, &self.item.reporter())?;
        self.wrote();
        Ok(())
    }

    fn await_kinds(&self, destination: &Destination, desired: &Desired) -> Result<()> {
        let Some(cluster) = &destination.cluster else { return Ok(()) };
        crd_order::await_kinds(&self.item, cluster, object::managed(desired.documents()?))
    }

    fn prepare_again(
        &mut self,
        destination: &Destination,
        desired: &Desired,
        latest: Option<&Revision>,
    ) -> Result<Arc<Desired>> {
        self.wrote();
        self.item.prepare(desired.values.clone(), Some(destination.live(latest)?))
    }

    /// The new revision, and what to call what happened.
    fn upgrade(
        &mut self,
        destination: &Destination,
        options: &Options,
        desired: &Desired,
        latest: Option<&Revision>,
        skip_crds: bool,
    ) -> Result<(Option<Revision>, &'static str)> {
        let (lock, reporter) = (self.lock.clone(), &self.item.reporter());
        let writer = Writer { destination, lock: lock.take(&self.item.run, &[])?, reporter };
        match release::upgrade(writer, options, desired, latest, skip_crds) {
            Err(error)
                if error.is(ErrorKind::UpdateForbidden)
                    && desired.release.spec.text("updateStrategy").is_some() =>
            {
                reporter.say("the update is forbidden, so `updateStrategy` reinstalls the release");
                self.uninstall(true)?;
                Ok((
                    release::upgrade(writer, options, desired, destination.latest()?.as_ref(), skip_crds)?,
                    "reinstalled",
                ))
            }
            Ok(Some(first)) if first.number == 1 => Ok((Some(first), "installed")),
            result => Ok((result?, "upgraded")),
        }
    }

    fn stamp(
        &self,
        destination: &Destination,
        options: &Options,
        found: &Assessment,
        desired: &Desired,
        revision: &Revision,
    ) {
        // A comparison with a caveat does not show that the deployed revision came from these inputs.
        let is_certain = found.action.deploys() || found.verdict.caveat.is_none();
        let is_trusted = is_certain && !self.has_warning && !found.crds.has_stale;
        let fingerprint = stamp::fingerprint(desired, options).filter(|_| is_trusted);
        let stamp = stamp::new(revision, desired, fingerprint, &found.crds.kinds);
        stamp::write(destination, revision, Some(stamp), options.stack.as_deref());
    }
}
