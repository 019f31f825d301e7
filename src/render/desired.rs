//! A release as the project wants it, with what it renders.

use std::path::Path;
use std::sync::{Arc, Once, OnceLock};
use std::time::Instant;

use super::engines::Engine;
use super::fingerprint::{self, digest};
use super::job::{Attempt, Failure, Job, Loaded, Rendered};
use super::uses::ClusterView;
use super::variation::Variation;
use super::{Moment, UnknownKey, derived, engines, native, template};
use crate::diagnostic::Result;
use crate::helm::Target;
use crate::object::{Document, ObjectId};
use crate::template::chart::Chance;

#[derive(derive_more::Deref)]
pub struct Desired {
    #[deref(forward)]
    pub(super) job: Arc<Job>,
    /// The digest of the chart, the values and the cluster's version.
    pub(super) inputs: String,
    /// While this stays the same, so does the job.
    pub(super) key: String,
    engine: Engine,
    view: Option<ClusterView>,
    coming: OnceLock<std::result::Result<Rendered, Failure>>,
    by_helm: OnceLock<Arc<Desired>>,
    hiding: Once,
}

impl Desired {
    /// What it reads of the cluster is as of `since` or later.
    pub(super) fn new(
        job: Arc<Job>,
        [inputs, key]: [String; 2],
        engine: Engine,
        since: Instant,
    ) -> Arc<Self> {
        let (coming, by_helm, hiding) = (OnceLock::new(), OnceLock::new(), Once::new());
        let mut desired = Self { job, inputs, key, engine, view: None, coming, by_helm, hiding };
        desired.view = desired.new_view(since);
        Arc::new(desired)
    }

    pub(super) fn new_view(&self, since: Instant) -> Option<ClusterView> {
        let cluster = self.live.as_ref()?.cluster.as_ref()?;
        Some(ClusterView::new(cluster, since, !self.helm.settings(&self.release).skips_crds()))
    }

    /// The same release, as helm renders it.
    pub fn by_helm(self: &Arc<Self>) -> Arc<Self> {
        if matches!(self.engine, Engine::Helm | Engine::Both) {
            return self.clone();
        }
        let since = self.view.as_ref().map_or_else(Instant::now, |view| view.since);
        let make =
            || Self::new(self.job.clone(), [self.inputs.clone(), self.key.clone()], Engine::Helm, since);
        self.by_helm.get_or_init(make).clone()
    }

    pub fn has_same_inputs(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.job, &other.job)
    }

    /// Whether what it has rendered is still what it would render as of `since`.
    pub(super) fn is_current(&self, since: Instant) -> Result<bool> {
        let (Some(view), Some(cluster)) =
            (&self.view, self.live.as_ref().and_then(|live| live.cluster.as_ref()))
        else {
            return Ok(true);
        };
        if view.since >= since {
            return Ok(true);
        }
        let used = self.by_helm.get().and_then(|other| other.coming.get()).or(self.coming.get());
        let uses = used.and_then(|rendered| rendered.as_ref().ok()?.uses.as_ref());
        uses.map_or(Ok(false), |uses| uses.still_hold(cluster, since))
    }

    pub fn chart_digest(&self) -> &str {
        self.base.as_ref().map_or("", |base| base.package.digest())
    }

    /// `options` are those by which releases are compared. `None` where helm reads what rrun does not.
    pub fn fingerprint(&self, options: &str) -> Option<String> {
        let signature = self.helm.upgrade_signature(&self.release);
        let stages = if self.has_stages() { "patched" } else { "" };
        let is_tracked = !self.helm.settings(&self.release).has_untracked_inputs();
        is_tracked.then(|| digest([fingerprint::VERSION, &self.inputs, &signature, stages, options]))
    }

    pub(super) fn attempt(&self, moment: Moment) -> Attempt<'_> {
        Attempt {
            engine: self.engine,
            moment,
            chance: Chance::new(),
            view: self.view.as_ref(),
            values: None,
            base: None,
        }
    }

    pub fn variation<'a>(&'a self, rendered: &'a Rendered) -> Variation<'a> {
        Variation {
            job: &self.job,
            rendered,
            attempt: Attempt { chance: rendered.chance, ..self.attempt(rendered.moment) },
        }
    }

    fn outcome(&self) -> &std::result::Result<Rendered, Failure> {
        self.coming.get_or_init(|| {
            let (revision, is_unfinished) =
                self.live.as_ref().map_or((0, false), |live| (live.revision, live.is_unfinished_install));
            let is_install_hook =
                |one: &Document| ["pre-install", "post-install"].iter().any(|event| one.is_hook_for(event));
            if revision == 0 || is_unfinished {
                let install = self.job.render(self.attempt(Moment::INSTALL))?;
                // An install that was interrupted is repeated only for the sake of its hooks.
                if revision == 0 || install.documents.iter().any(is_install_hook) {
                    return Ok(install);
                }
            }
            self.job.render(self.attempt(Moment { revision: revision + 1, is_install: false }))
        })
    }

    /// What the next revision will hold. The chart is rendered once.
    pub fn coming(&self) -> Result<&Rendered> {
        self.outcome().as_ref().map_err(|failure| failure.error.clone())
    }

    pub(super) fn coming_if_rendered(&self) -> Option<&Rendered> {
        self.coming.get()?.as_ref().ok()
    }

    pub fn is_rendered(&self) -> bool {
        self.coming.get().is_some()
    }

    /// Whether it fails to render, and may not once the cluster has changed.
    pub fn has_failed_on_cluster(&self) -> bool {
        self.coming
            .get()
            .is_some_and(|outcome| outcome.as_ref().is_err_and(|failure| failure.has_asked_cluster))
    }

    /// The coming objects, fit to be shown: what the chart makes from secrets is hidden from now on.
    pub fn documents(&self) -> Result<&[Document]> {
        let rendered = self.coming()?;
        self.hiding.call_once(|| derived::register(self.variation(rendered)));
        Ok(&rendered.documents)
    }

    /// What these inputs rendered at an earlier `moment`, if that may differ from the coming revision.
    pub fn as_deployed(&self, moment: Moment) -> Option<Rendered> {
        let coming = self.coming().ok();
        let uses = coming.and_then(|coming| coming.uses.as_ref());
        if !uses.is_none_or(|uses| uses.revision || (uses.is_upgrade && moment.is_install)) {
            return None;
        } else if moment.is_install {
            return self.job.render(self.attempt(moment)).ok();
        }
        // Helm cannot render an earlier upgrade, so the native renderer does, as far as it has been right on this one.
        let authority = coming.filter(|_| uses.is_some())?.authority;
        let attempt = self.attempt(moment);
        let rendered = self.job.render(Attempt { chance: attempt.chance.as_probe(), ..attempt }).ok()?;
        Some(Rendered { authority, ..rendered })
    }

    /// Asks about what these inputs rendered at `moment`, when the chart's lookups did not find `own` yet.
    pub fn before_it_made<T>(
        &self,
        own: &[Document],
        moment: Moment,
        ask: impl FnOnce(Variation) -> T,
    ) -> Option<T> {
        let namespace = &self.flags().ok()?.namespace;
        let view =
            self.view.as_ref()?.without(own.iter().map(|one| ObjectId::of(&one.object, namespace)).collect());
        let attempt = Attempt { view: Some(&view), chance: Chance::new().as_probe(), ..self.attempt(moment) };
        Some(ask(Variation { job: &self.job, rendered: &self.job.render(attempt).ok()?, attempt }))
    }

    /// The values that its chart has no use for.
    pub fn unknown_keys(&self) -> Vec<UnknownKey> {
        let attempt = Attempt { chance: Chance::new().as_probe(), ..self.attempt(Moment::INSTALL) };
        let ask = |base: &Arc<Loaded>| {
            engines::ask(&self.job, base, self.flags(), attempt, native::unknown_keys).ok()
        };
        self.base.as_ref().and_then(ask).unwrap_or_default()
    }

    /// The chart that helm is given.
    fn final_chart(&self) -> Result<&Loaded> {
        match &self.base {
            Some(base) if !self.has_stages() => Ok(base),
            _ => Ok(&self.coming()?.chart),
        }
    }

    pub fn target(&self) -> Result<Target<'_>> {
        Ok(self.job.target(&self.final_chart()?.package.on_disk()?.path))
    }

    /// What `helm template` prints, unless it is written into `folder`.
    pub fn template(&self, folder: Option<&Path>) -> Result<String> {
        template::template(&self.job, self.final_chart()?, self.attempt(Moment::INSTALL), folder)
    }

    pub fn has_crds_folder(&self) -> bool {
        self.base.as_ref().is_some_and(|base| base.package.tree.has_crds_folder())
    }
}
