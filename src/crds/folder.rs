//! One CRD of a chart's `crds/` that differs from the cluster's: its checks, and its write.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value as Json;

use super::decision::{Decision, Reason};
use super::{CrdMode, Request, check_upgrade, payload};
use crate::cluster::{Cluster, Target};
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Span};
use crate::diff::Change;
use crate::log;
use crate::model::Release;
use crate::object::crd::{self, Loss};
use crate::object::{self, Document, ObjectId, managed};
use crate::wait::Poll;

const CONFLICT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_NAMED: usize = 10;

#[derive(Clone)]
pub struct FolderCrd {
    pub(super) decision: Decision,
    shipped: Json,
    stored: Option<Json>,
    /// The release's own objects of its kind.
    objects: Vec<Json>,
    release: Origin,
}

#[derive(Clone)]
struct Origin {
    id: String,
    name: String,
    namespace: String,
    chart: Span,
    mode: CrdMode,
}

pub(super) struct Outcome {
    pub stored: Json,
    /// False if another release or run was quicker.
    pub is_written: bool,
}

impl FolderCrd {
    /// `None` if there is nothing to do or to say about it.
    pub(super) fn of(
        request: &Request,
        namespace: &str,
        stored: Option<Json>,
        shipped: &Json,
    ) -> Option<Self> {
        let Request { release, mode, documents, .. } = *request;
        let decide = |shipped| Decision::of(mode, (&release.id.name, namespace), stored.as_ref(), shipped);
        // A field that the server drops would be a difference for ever.
        let differs = stored.is_some() && !matches!(decide(shipped), Decision::Keep | Decision::Extend);
        let known = request
            .cluster
            .filter(|_| differs)
            .and_then(|cluster| cluster.without_unknown_fields(shipped).ok()?);
        let shipped = known.as_ref().unwrap_or(shipped);
        let decision = decide(shipped);
        // Helm upgrades a CRD that the templates hold too.
        let is_templated =
            || managed(documents).any(|one| crd::is_crd(one) && object::name(one) == object::name(shipped));
        if decision == Decision::Keep || (stored.is_some() && mode != CrdMode::Upgrade && is_templated()) {
            return None;
        }
        let users = documents.iter().filter(|one| !one.is_test() && crd::defines(shipped, &one.object));
        let release = Origin {
            id: release.id.to_string(),
            name: release.id.name.to_string(),
            namespace: namespace.into(),
            chart: release.spec.span_of("chart").clone(),
            mode,
        };
        let objects = users.map(|one| (*one.object).clone()).collect();
        Some(Self { decision, shipped: shipped.clone(), stored, objects, release })
    }

    /// The error for another release's objects, if the CRD stays as it is and they do not fit it.
    pub fn refusal_for(&self, user: &Release, documents: &[Document]) -> Option<Diagnostic> {
        let release = Origin {
            id: user.id.to_string(),
            chart: user.spec.span_of("chart").clone(),
            ..self.release.clone()
        };
        let objects = managed(documents).filter(|one| crd::defines(&self.shipped, one)).cloned().collect();
        let error = Self { objects, release, ..self.clone() }.refusal()?;
        Some(error.related(&self.release.chart, "the CRD comes with this chart"))
    }

    /// The group of its kind, if the cluster has another version of it, which stays.
    pub fn stale_group(&self) -> Option<&str> {
        (matches!(self.decision, Decision::Leave(_)) && self.stored.is_some())
            .then(|| object::text(&self.shipped, "/spec/group"))
    }

    /// The same CRD, decided anew for a cluster that has `stored`.
    fn meeting(&self, stored: Option<Json>) -> Self {
        let Origin { name, namespace, mode, .. } = &self.release;
        let decision = Decision::of(*mode, (name, namespace), stored.as_ref(), &self.shipped);
        Self { decision, stored, ..self.clone() }
    }

    pub fn name(&self) -> &str {
        object::name(&self.shipped)
    }

    pub fn writes(&self) -> bool {
        self.decision.writes()
    }

    /// Whether the release's objects would be whole under this version of the CRD.
    pub fn fits(&self, other: &Json) -> bool {
        self.objects.iter().all(|object| crd::losses(other, &self.shipped, object).is_empty())
    }

    /// The error, if the CRD stays as it is and the release's objects do not fit it.
    pub fn refusal(&self) -> Option<Diagnostic> {
        let (Decision::Leave(reason), Some(stored)) = (&self.decision, &self.stored) else { return None };
        let describe = |object: &Json, loss| match (ObjectId::of(object, ""), loss) {
            (id, Loss::Field(path)) => format!("{id} would lose {path}"),
            (id, Loss::Version(version)) => format!("{id} uses the version {version}, which is not served"),
        };
        let mut losses = self.objects.iter().flat_map(|object| {
            crd::losses(stored, &self.shipped, object).into_iter().map(move |loss| describe(object, loss))
        });
        let named = losses.by_ref().take(MAX_NAMED).reduce(|all, one| format!("{all}; {one}"))?;
        let more = Some(losses.count()).filter(|more| *more > 0).map(|more| format!("; and {more} more"));
        let message = format!(
            "`{}` needs the chart's version of the CRD {}: {named}{}",
            self.release.id,
            self.name(),
            more.unwrap_or_default()
        );
        let error = Diagnostic::new(message).with_kind(ErrorKind::Refused).at(&self.release.chart);
        Some(error.note(reason.sentence(self.name())).help(reason.help()))
    }

    /// The error that it would meet if `other` were written first.
    pub fn refusal_after(&self, other: &Self) -> Option<Diagnostic> {
        (self.writes() && other.writes() && !self.fits(&other.shipped))
            .then(|| self.meeting(Some(other.to_send())).refusal())?
    }

    /// Refuses unless what came earlier in the run has upgraded the CRD.
    pub(super) fn check_again(&self, cluster: &Cluster) -> Result<()> {
        if self.refusal().is_none() {
            return Ok(());
        }
        Diagnostic::all(Self { stored: self.read(cluster)?, ..self.clone() }.refusal())
    }

    pub(super) fn check_replacement(&self) -> Result<()> {
        let (Decision::Replace, Some(stored)) = (&self.decision, &self.stored) else { return Ok(()) };
        super::removed_fields::warn(stored, &self.shipped);
        check_upgrade(&self.release.chart, stored, &self.shipped).map_err(|error| {
            error.help("migrate its objects first, or leave the CRD as it is with --crds create")
        })
    }

    /// A change that nobody asked for must not fail the run of a user who may read CRDs and not write them.
    pub(super) fn dry_run(&self, cluster: &Cluster) -> Result<Option<Reason>> {
        if self.decision != Decision::Extend {
            return Ok(None);
        }
        match cluster.apply_crd(&self.to_send(), true) {
            Err(error) if error.is(ErrorKind::Transient) => Err(error),
            Err(error) if !error.is(ErrorKind::Conflict) => Ok(Some(Reason::Rejected(error.headline()))),
            _ => Ok(None),
        }
    }

    pub(super) fn change(&self) -> Change {
        let (before, after) = (self.stored.as_ref().map(crd::definition), crd::definition(&self.to_send()));
        Change::new(ObjectId::of(&self.shipped, ""), before, Some(after))
    }

    /// Writes only over what the decision was made for, and decides again if that has changed.
    pub(super) fn write(&self, cluster: &Cluster) -> Result<Outcome> {
        let (mut this, mut poll) = (self.clone(), Poll::new(CONFLICT_TIMEOUT));
        loop {
            match cluster.apply_crd(&this.to_send(), false) {
                Err(error) if error.is(ErrorKind::Conflict) && poll.again()? => {}
                written => return written.map(|stored| Outcome { stored, is_written: true }),
            }
            this = self.meeting(self.read(cluster)?);
            this.check_replacement()?;
            Diagnostic::all(this.refusal())?;
            if let Some(stored) = this.stored.as_ref().filter(|_| !this.writes()) {
                warn_of_stale(std::slice::from_ref(&this));
                return Ok(Outcome { stored: stored.clone(), is_written: false });
            }
        }
    }

    fn read(&self, cluster: &Cluster) -> Result<Option<Json>> {
        cluster.find(&Target::of(&self.shipped, ""))
    }

    fn to_send(&self) -> Json {
        payload::of(&self.decision, self.stored.as_ref(), &self.shipped)
    }
}

/// Names those of one release's CRDs that stay as they are, and says whether there was any.
pub(super) fn warn_of_stale(crds: &[FolderCrd]) -> bool {
    let stale: Vec<_> = crds
        .iter()
        .filter_map(|one| match &one.decision {
            Decision::Leave(reason) if one.release.mode != CrdMode::Skip => Some((one, reason)),
            _ => None,
        })
        .collect();
    let Some((first, _)) = stale.first() else { return false };
    let names = Vec::from_iter(stale.iter().map(|(one, _)| one.name())).join(", ");
    let warning = Diagnostic::new(format!(
        "`{}` has stale CRDs, which differ from its chart's: {names}",
        first.release.id
    ));
    let notes: BTreeSet<_> = stale.iter().map(|(one, reason)| reason.sentence(one.name())).collect();
    let helps: BTreeSet<_> = stale.iter().map(|(_, reason)| reason.help()).collect();
    log::warn(&helps.into_iter().fold(notes.into_iter().fold(warning, Diagnostic::note), Diagnostic::help));
    true
}
