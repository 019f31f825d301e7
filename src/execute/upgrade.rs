//! Brings one Helm release up to date: its CRDs, the kinds that it waits for, helm itself, and drift.

use std::sync::Arc;

use super::change::{Built, Deployed, Verdict};
use super::crds::CrdWork;
use super::world::namespace_of;
use super::{Outcome, Prepared, Run, objects};
use crate::diagnostic::Result;
use crate::helm::{self, Manner, Record, Target};
use crate::model::Release;

impl Run {
    /// With no `verdict`, the release is upgraded whether or not it has changed.
    pub(super) fn bring_up_to_date(
        self: &Arc<Self>,
        index: usize,
        release: &Arc<Release>,
        values: helm::Values,
        verdict: Option<&Verdict>,
    ) -> Result<Outcome> {
        if let Some(verdict @ Verdict { needs_helm: false, basis: Some((built, deployed)), .. }) = verdict {
            return self.settle_without_helm(index, verdict, built, deployed);
        }
        let mut built = self.build(index, release, values.clone())?;
        let crds = self.see_to_crds(index, &built)?;
        let was_rendered = built.is_rendered();
        if was_rendered {
            self.await_rendered_kinds(index, &built)?;
        }
        // With more kinds served, a chart that looks at the cluster may render differently.
        if crds.count() > 0 || built.traits.uses.capabilities {
            built = self.build(index, release, values.clone())?;
        }
        let is_live =
            self.settings.diff.for_release(release)?.live && !built.prepared.helm.is_dry_run(release);
        if is_live {
            self.clear_the_way(release)?;
        }
        let mut upgraded = self.upgrade(index, &built, &crds);
        // Helm finds a missing kind before it writes, so most charts need no render of their own to look for one.
        if !was_rendered && upgraded.as_ref().is_err_and(helm::lacks_kind) {
            self.await_rendered_kinds(index, &built)?;
            built = self.build(index, release, values)?;
            upgraded = self.upgrade(index, &built, &crds);
        }
        let (record, verb) = upgraded.inspect_err(|_| self.claim(release))?;
        if built.prepared.helm.is_dry_run(release) {
            return Ok(Outcome::Unchanged("helm's dry run succeeded".into()));
        }
        self.stamp(&built, record.revision, !crds.has_stale, &crds.kinds, None);
        if is_live {
            self.repair(release)?;
        }
        if self.settings.show_notes {
            self.say(&self.names[index], record.info.notes.trim());
        }
        Ok(Outcome::Changed(format!("{verb} {}, revision {}", built.prepared.chart.version, record.revision)))
    }

    fn settle_without_helm(
        self: &Arc<Self>,
        index: usize,
        verdict: &Verdict,
        built: &Built,
        deployed: &Deployed,
    ) -> Result<Outcome> {
        let release = &built.prepared.release;
        let crds = if built.is_rendered() { self.see_to_crds(index, built)? } else { CrdWork::default() };
        let repaired = if verdict.changes_something() && self.settings.diff.for_release(release)?.live {
            self.repair(release)?
        } else {
            0
        };
        let kinds = if built.is_rendered() { &crds.kinds } else { &deployed.stamp.kinds };
        self.stamp(
            built,
            deployed.revision,
            !crds.has_stale && verdict.caveat.is_none(),
            kinds,
            Some(deployed),
        );
        Ok(match (crds.count(), repaired) {
            (0, 0) => Outcome::Unchanged(verdict.reason.clone()),
            (_, 0) => Outcome::Changed("CRDs applied".into()),
            _ => Outcome::Changed(format!("repaired {}", objects::count(repaired))),
        })
    }

    /// Also puts the objects to the script's policies. A chart that calls for neither is not rendered.
    fn see_to_crds(self: &Arc<Self>, index: usize, built: &Built) -> Result<CrdWork> {
        let release = &built.prepared.release;
        let rendering = (built.traits.mentions_crds || self.has_policies(release))
            .then(|| self.rendering(built))
            .transpose()?;
        let documents = rendering.as_ref().map_or(&[][..], |rendering| &rendering.documents);
        self.check_policies(release, documents)?;
        let work = self.crd_work(built, documents)?;
        if work.count() > 0 {
            self.note_lasting(format!("the CRDs of {}", self.names[index]));
        }
        self.put_crds_in(index, release, &work).map(|()| work)
    }

    fn await_rendered_kinds(self: &Arc<Self>, index: usize, built: &Built) -> Result<()> {
        let rendering = self.rendering(built)?;
        let managed = rendering.documents.iter().filter(|document| document.is_managed());
        self.await_kinds(index, &built.prepared.release, managed.map(|document| &document.object))
    }

    /// The new record, and what to call what happened.
    fn upgrade(
        self: &Arc<Self>,
        index: usize,
        built: &Built,
        crds: &CrdWork,
    ) -> Result<(Record, &'static str)> {
        let release = &built.prepared.release;
        let target = Target { skip_crds: crds.is_seen_to, ..built.prepared.target() };
        let upgrade = || self.upgrade_safely(index, built, &target, self.manner(&built.prepared)?);
        match upgrade() {
            Err(error) if release.spec.text("updateStrategy").is_some() && helm::forbids_update(&error) => {
                self.say(
                    &self.names[index],
                    "the update is forbidden, so `updateStrategy` reinstalls the release",
                );
                self.uninstall(index, release, true)?;
                Ok((upgrade()?, "reinstalled"))
            }
            Ok(record) if record.revision == 1 => Ok((record, "installed")),
            result => Ok((result?, "upgraded")),
        }
    }

    fn manner(&self, Prepared { release, helm, .. }: &Prepared) -> Result<Manner> {
        let Some(cluster) = self.cluster_of(release)? else { return Ok(Manner::default()) };
        let (deployed, namespace) = (self.deployed(release)?, namespace_of(release, Some(&cluster)));
        // Helm would try to make the namespace even so, which fails for a user with rights in it alone.
        let may_create = release.flag("createNamespace") != Some(false)
            && deployed.as_ref().is_none_or(|latest| latest.status != "deployed");
        let keep_namespace = may_create
            && match cluster.has_namespace(namespace)? {
                Some(exists) => exists,
                None => cluster.ensure_namespace(namespace).map(|()| true)?,
            };
        let may_conflict = helm.is_4()
            && self.settings.diff.for_release(release)?.live
            && helm.may_apply_server_side(release);
        let record = deployed.filter(|_| may_conflict).map(|deployed| deployed.record()).transpose()?;
        Ok(Manner {
            // Helm's own check downloads the server's whole schema, which takes as long as all the rest.
            skip_openapi: cluster.validates_fields()?,
            keep_namespace,
            force_conflicts: record.is_some_and(|record| record.is_server_side()),
            ..Manner::default()
        })
    }
}
