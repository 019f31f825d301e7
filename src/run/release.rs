//! One release or manifest set of a run: its values, its hooks, and the requests that describe it to other modules.

use std::path::Path;
use std::sync::Arc;

use super::{Run, Snapshot};
use crate::chart::Patches;
use crate::crds::CrdMode;
use crate::diagnostic::{Diagnostic, ErrorKind, Result, Source};
use crate::diff;
use crate::helm::Values;
use crate::helmfile::{Effects, LateCalls, ReleaseValues, ValuesRequest};
use crate::hooks::{Call, Hooks, Phase, Placeholders, ReleaseSource};
use crate::manifests::sources;
use crate::model::{Event, Release};
use crate::object::Document;
use crate::progress::Reporter;
use crate::release::{Destination, Options, Revision};
use crate::render::{Desired, Live, Patcher, Request};
use crate::value::Value;
use crate::yaml::Node;

#[derive(Clone)]
pub struct RunRelease {
    pub run: Arc<Run>,
    pub index: usize,
    pub release: Arc<Release>,
    pub snapshot: Snapshot,
    /// What hooks get as `ctx.changed`.
    pub changed: bool,
    /// As it was last prepared.
    pub desired: Option<Arc<Desired>>,
    /// Set in a preview, where no task runs.
    pub placeholders: Option<Arc<Placeholders>>,
}

impl RunRelease {
    /// A release has the same number in the plan as in the project.
    pub fn new(run: &Arc<Run>, index: usize, snapshot: &Snapshot) -> Self {
        let (release, changed) = (run.project.releases[index].clone(), run.command().deploys());
        Self {
            run: run.clone(),
            index,
            release,
            snapshot: snapshot.clone(),
            changed,
            desired: None,
            placeholders: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.run.names[self.index]
    }

    pub fn reporter(&self) -> Reporter {
        self.run.reporter(self.name())
    }

    pub fn call(&self, phase: Phase) -> Call {
        let mut call = self.run.item_call(phase, self.index);
        call.changed = self.changed;
        call.source = Some(Box::new(self.clone()));
        call.outputs.placeholders.clone_from(&self.placeholders);
        call
    }

    pub fn has_hooks(&self, event: Event) -> bool {
        self.run.script.has_hooks(&self.release, &[event])
    }

    /// Fires those of the event's hooks that are due and that `select` keeps. `None` if there is none.
    pub fn fire(
        &mut self,
        event: Event,
        error: Option<&Diagnostic>,
        select: fn(Hooks) -> Hooks,
    ) -> Option<Result<()>> {
        let hooks = select(self.run.script.hooks_of(&self.release, event).due(self.changed));
        if hooks.is_empty() {
            return None;
        }
        let call = Arc::new(self.call(Phase::Hook(event)).after(error));
        call.reporter.enter(event.name());
        let result = hooks.fire(&call);
        self.snapshot.freshness = call.freshness_after(self.snapshot.freshness);
        Some(result)
    }

    /// Gives `read` the release's values, with the script's late values as they are now.
    pub fn read_values<T>(&self, read: impl FnOnce(&ReleaseValues) -> Result<T>) -> Result<T> {
        read(&ReleaseValues::new(&self.release, &self.effects(), self))
    }

    fn effects(&self) -> Effects<'_> {
        self.prefetch_references();
        let services = &self.run.services;
        Effects::in_run(&services.inputs, &services.clusters, (&*self.release).into())
    }

    /// For a digest: what its templates draw at random follows from `seed`.
    pub fn repeatable_values(&self, seed: [u8; 32]) -> Result<Values> {
        let mut effects = self.effects();
        effects.seed = Some(seed);
        ReleaseValues::new(&self.release, &effects, self).for_helm()
    }

    /// Where no cluster may be used, values that need one count as empty, and the result says so.
    fn or_known_later<T>(&self, values: Result<T>, empty: T) -> Result<T> {
        match (values, &self.placeholders) {
            (Err(error), Some(placeholders)) if error.is(ErrorKind::NeedsCluster) => {
                placeholders.note_cluster();
                Ok(empty)
            }
            (values, _) => values,
        }
    }

    pub fn helm_values(&self) -> Result<Values> {
        self.read_values(|values| values.for_helm())
    }

    /// Looks up the references of all releases together, when the first of them needs its values.
    pub fn prefetch_references(&self) {
        let (inputs, plan) = (&self.run.services.inputs, &self.run.plan);
        self.run.prefetch.call_once(|| {
            inputs.secrets.prefetch(|batch| {
                let effects = Effects::batching(inputs, batch);
                for (_, release) in plan.releases().filter(|(_, release)| release.installed) {
                    ReleaseValues::without_late(release, &effects).visit_references();
                }
            });
        });
    }

    pub fn destination(&self) -> Result<Destination> {
        Destination::resolve(&self.release, &self.run.services)
    }

    pub fn latest(&self, destination: &Destination) -> Result<Option<Revision>> {
        self.snapshot.listing.latest(destination, self.snapshot.freshness.command)
    }

    pub fn is_protected(&self) -> bool {
        self.run.script.protected.of(&self.release).next().is_some()
    }

    pub fn diff_options(&self) -> Result<diff::Options> {
        let mut options = self.run.settings.diff.for_release(&self.release)?;
        options.ignore_difference.extend(self.run.script.ignored.of(&self.release).cloned());
        Ok(options)
    }

    pub fn options(&self) -> Result<Options> {
        let (settings, helm) = (&self.run.settings, self.run.services.helms.of(&self.release.file)?);
        Ok(Options {
            diff: self.diff_options()?,
            crds: CrdMode::of(&self.release, &helm, settings.crds),
            stack: settings.stack.clone(),
            recover: settings.on_failure.recover,
            is_protected: self.is_protected(),
            skip_dry_run: settings.skip_dry_run,
        })
    }

    /// Does the work again only if an input has changed since the last time.
    pub fn prepare(&mut self, values: Values, live: Option<Live>) -> Result<Arc<Desired>> {
        let (release, freshness, previous) = (&self.release, self.snapshot.freshness, self.desired.as_ref());
        let desired = self.run.renderer.prepare(Request {
            release,
            values,
            live,
            patcher: Arc::new(Self { desired: None, ..self.clone() }),
            freshness,
            previous,
        })?;
        Ok(self.desired.insert(desired).clone())
    }

    /// Prepares it with cluster access if the command has that.
    pub fn prepare_for_command(&mut self, values: Values) -> Result<Arc<Desired>> {
        let live = || {
            self.destination().and_then(|destination| destination.live(self.latest(&destination)?.as_ref()))
        };
        let live = self.run.command().reads_cluster().then(live).transpose()?;
        self.prepare(values, live)
    }

    /// Its objects, patched.
    pub fn documents(&mut self) -> Result<Arc<[Document]>> {
        if !self.release.is_manifest_set() {
            return Ok(self.prepare_for_command(self.helm_values()?)?.documents()?.into());
        }
        self.run.manifests.get((self.index, self.snapshot.freshness.command), || {
            let documents = sources::load(&self.release)?;
            Ok(self.patched(&documents)?.unwrap_or(documents).into())
        })
    }

    pub fn has_policies(&self) -> bool {
        self.run.script.has_policies(&self.release)
    }

    pub fn check_policies(&self, documents: &[Document]) -> Result<()> {
        self.run.script.check_policies(&self.release, documents)
    }
}

impl LateCalls for RunRelease {
    fn values_file(&self, source: &Arc<Source>, request: ValuesRequest) -> Result<Node> {
        let call = Arc::new(self.call(Phase::LateValues));
        self.or_known_later(
            call.script_files()?.values(source, request, &call),
            Node::map(vec![], &source.span(0..0)),
        )
    }

    fn late_values(&self, function: usize) -> Result<Value> {
        let call = Arc::new(self.call(Phase::LateValues));
        Ok(self
            .or_known_later(self.run.script.functions[&function].call(&call), None)?
            .unwrap_or_else(Value::empty_map))
    }
}

impl Patcher for RunRelease {
    fn kustomize_patches(&self) -> Result<Patches> {
        self.read_values(|values| values.patches())
    }

    fn render_file(&self, path: &Path) -> Result<String> {
        self.read_values(|values| values.render_file(path))
    }

    fn has_script_patches(&self) -> bool {
        self.run.script.has_patches(&self.release)
    }

    fn patched(&self, documents: &[Document]) -> Result<Option<Vec<Document>>> {
        self.run.script.patched(&self.release, documents)
    }
}

impl ReleaseSource for RunRelease {
    fn values(&self) -> Result<Value> {
        // Reading them again would run their commands again, which may then give something else.
        match &self.desired {
            Some(desired) => crate::helmfile::merge_values(&desired.values, crate::yaml::Dialect::Helmfile),
            None => self.read_values(|values| values.merged()),
        }
    }

    fn documents(&self, call: &Call) -> Result<Vec<Document>> {
        let mut now = self.clone();
        now.snapshot.freshness = call.freshness_after(self.snapshot.freshness);
        Ok(RunRelease::documents(&mut now)?.to_vec())
    }
}
