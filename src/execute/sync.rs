//! The steps that bring one Helm release up to date: its CRDs, the kinds that it waits for, helm, and drift.

use std::sync::Arc;

use super::turn::Turn;
use super::undo::Step;
use super::{crd_order, examine, unfinished};
use crate::diagnostic::{ErrorKind, Result};
use crate::ownership::{Cause, ItemPlan, Objects};
use crate::progress::Outcome;
use crate::release::drift::{self, Scope};
use crate::release::{self, Assessment, Destination, Held, Options, Revision, Upgrade, stamp};
use crate::render::{Desired, proof};
use crate::run::Snapshot;
use crate::{log, object};

impl Turn {
    /// Has helm make a new revision.
    pub(super) fn deploy(
        &mut self,
        found: &Assessment,
        mut desired: Arc<Desired>,
        plan: &ItemPlan,
    ) -> Result<Outcome> {
        let (destination, options, latest) =
            (&self.item.destination()?, &self.item.options()?, found.latest.as_ref());
        self.apply_crds(destination, found)?;
        let has_waited = desired.is_rendered() && self.await_kinds(destination, &desired)?;
        // With more kinds served, a chart that looks at the cluster may render other objects.
        let mut replanned = None;
        if found.crds.count() > 0 || has_waited {
            self.wrote();
            let before = self.item.desired.clone();
            let again = self.item.prepare(desired.values.clone(), Some(destination.live(latest)?))?;
            if before.is_none_or(|before| !Arc::ptr_eq(&before, &again)) {
                desired = again;
                if latest.is_some() || desired.has_stages() {
                    let finding =
                        examine::wanted(&mut self.item, &desired.values, examine::Mode::Force, None)?;
                    replanned =
                        Some(self.objects.permit(Some(self.item.index), &finding, &self.item.snapshot)?.plan);
                    desired = finding.assessment().and_then(|found| found.desired.clone()).unwrap_or(desired);
                } else {
                    // The stamp needs to know what the install draws at random. If this fails, helm says why.
                    desired.documents().ok();
                }
            }
        }
        let plan = replanned.as_ref().unwrap_or(plan);
        let is_live = options.diff.live && !destination.is_dry_run();
        if is_live {
            drift::unblock_upgrade(destination, options, latest)?;
        }
        let (skip_crds, held) = (found.crds.skip_in_helm, Held::read(destination, options, latest)?);
        let upgraded = self.upgrade(
            destination,
            Upgrade {
                options,
                desired: &desired,
                latest,
                plan,
                skip_crds,
                not_atomic: false,
                is_reinstall: false,
            },
        );
        // A failed revision is the stack's too, and may have reset fields.
        if upgraded.is_err()
            && let Ok(Some(failed)) = destination.latest()
        {
            for revision in failed.since(latest.map(|latest| latest.number)) {
                stamp::write(destination, options, revision, stamp::of_failure(revision))
                    .unwrap_or_else(|error| log::warn(&error));
            }
            held.restore(destination, &failed).unwrap_or_else(|error| log::warn(&error));
        }
        let (Some(revision), verb) = upgraded? else { return Ok(Outcome::dry_run()) };
        latest.and_then(Revision::deployed).inspect(|old| stamp::keep_secret_places(destination, old));
        let stamped = match destination.objects_of(&revision) {
            Ok(objects) => self.stamp(destination, options, found, &desired, &revision, &objects),
            Err(_) => stamp::write(destination, options, &revision, None),
        };
        held.restore(destination, &revision).and(stamped)?;
        if is_live {
            drift::repair(destination, options, &revision, &Scope::All)?;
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
        plan: &ItemPlan,
    ) -> Result<Outcome> {
        let (destination, options) = (&self.item.destination()?, &self.item.options()?);
        self.apply_crds(destination, found)?;
        let repaired =
            found.drift.as_ref().map_or(Ok(0), |scope| drift::repair(destination, options, latest, scope))?;
        plan.move_objects()?;
        let swept = plan.delete(|_| true)?;
        self.stamp(destination, options, found, desired, latest, &found.footprint.wants)?;
        Ok(match (found.crds.count(), repaired, swept) {
            (0, 0, 0) if found.verdict.only_hooks => Outcome::Changed(unfinished::RAN_AGAIN.into()),
            (0, 0, 0) => Outcome::Unchanged(found.verdict.reason.clone()),
            (_, 0, 0) => Outcome::Changed("CRDs applied".into()),
            (_, 0, _) => Outcome::Changed(format!("removed {} of a failed revision", object::count(swept))),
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

    /// Says whether a kind was missing.
    fn await_kinds(&self, destination: &Destination, desired: &Desired) -> Result<bool> {
        let Some(cluster) = &destination.cluster else { return Ok(false) };
        crd_order::await_kinds(&self.item, cluster, object::managed(desired.documents()?))
    }

    /// The new revision, and what to call what happened.
    fn upgrade(
        &mut self,
        destination: &Destination,
        request: Upgrade,
    ) -> Result<(Option<Revision>, &'static str)> {
        let (lock, reporter) = (&*self.lock.over(&self.item.run, &self.item.release)?, &self.item.reporter());
        let run = self.item.run.clone();
        let writer = run.writer(destination, lock, reporter);
        let step = Step::new(self.item.index, request.latest, request.plan);
        // Helm's own rollback would delete the objects that this upgrade only adopts.
        let is_atomic = destination.helm.settings(&destination.release).is_atomic();
        let not_atomic = is_atomic && !request.plan.adoptions.is_empty();
        self.journal.add_step(step.clone());
        match release::upgrade(writer, Upgrade { not_atomic, ..request }) {
            Err(error) if release::reinstalls_after(&destination.release, &error) => {
                reporter.say("the update is forbidden, so `updateStrategy` reinstalls the release");
                self.uninstall(Cause::Reinstall)?;
                let (latest, empty) = (destination.latest()?, destination.empty_footprint(Cause::Upgrade));
                let plan = &self.objects.of(&empty.into(), &Snapshot::of_one_release())?;
                Ok((
                    release::upgrade(
                        writer,
                        Upgrade { latest: latest.as_ref(), plan, is_reinstall: true, ..request },
                    )?,
                    "reinstalled",
                ))
            }
            Err(error) if not_atomic || (is_atomic && error.is(ErrorKind::Abandoned)) => {
                Err(match step.undo(&self.item, writer, &self.objects) {
                    Ok(Some(undone)) => error.note(format!("the release is {undone}, as `atomic` asks")),
                    Ok(None) => error,
                    Err(later) => error.and(later.about("cannot roll back")),
                })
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
        objects: &Objects,
    ) -> Result<()> {
        // A comparison with a caveat does not show that the deployed revision came from these inputs.
        let is_certain = found.action.deploys() || found.verdict.caveat.is_none();
        let is_trusted = is_certain && !self.has_warning && !found.crds.has_stale;
        let fingerprint = stamp::fingerprint(desired, options).filter(|_| is_trusted);
        let proof = match found.action.deploys() {
            true => revision.record().and_then(|record| {
                proof::of_deployed(desired, release::moment_of(record), record.documents())
            }),
            false => Ok(found.proof.clone()),
        };
        // Without it, the next run only takes longer.
        let proof = proof.inspect_err(|error| log::debug(|| error.to_string())).unwrap_or_default();
        let stamp = stamp::new(
            revision,
            &desired.values,
            (fingerprint, &proof),
            &found.crds.kinds,
            (objects, &found.footprint.ships),
        );
        stamp::write(destination, options, revision, Some(stamp))
    }
}
