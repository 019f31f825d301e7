//! What comes before any release's turn and after the last: `prepare` and `cleanup` hooks, charts and values.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::command_hook::CommandHook;
use super::overwrites::Snapshots;
use super::{Call, Phase, Progress, Run};
use crate::chart::{Chart, Traits};
use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::graph::{self, Graph, Policy};
use crate::helm::{self, Helm, Target};
use crate::helmfile::{Effects, ReleaseValues};
use crate::model::{Event, Release, StateFile};
use crate::sync::lock;
use crate::value::Value;
use crate::{log, process};

/// A release with all that helm needs for it.
#[derive(Clone)]
pub struct Prepared {
    pub release: Arc<Release>,
    pub helm: Arc<Helm>,
    pub chart: Chart,
    pub values: helm::Values,
}

impl Prepared {
    pub fn target(&self) -> Target<'_> {
        Target { release: &self.release, chart: &self.chart.path, values: &self.values, skip_crds: false }
    }
}

/// Errors by the number of their item.
pub type Failures = BTreeMap<usize, Diagnostic>;

impl Run {
    /// Runs `body` between the files' own `prepare` and `cleanup` hooks. Every release that was prepared in
    /// the meantime is cleaned up, whatever happens.
    pub fn with_file_hooks<T>(self: &Arc<Self>, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let (mut prepared, mut snapshots) = (0, Snapshots::default());
        let result = self.project.files.iter().try_for_each(|file| {
            CommandHook::check_events(&file.spec, &[Event::Prepare, Event::Cleanup]);
            CommandHook::refuse_if_disabled(&file.spec)?;
            prepared += 1;
            self.fire_for_file(file, Event::Prepare, None)?;
            if !CommandHook::all(&file.spec, Event::Prepare).is_empty() {
                snapshots.remember(self, file);
            }
            Ok(())
        });
        let result = result.and_then(|()| self.refuse(snapshots.overwritten(self))).and_then(|()| body());
        self.clean_up_the_rest();
        let error = result.as_ref().err();
        let cleanups =
            self.project.files[..prepared].iter().map(|file| self.fire_for_file(file, Event::Cleanup, error));
        match (Diagnostic::all(cleanups.filter_map(Result::err)), result) {
            (Err(later), Err(first)) => Err(first.and(later)),
            (cleanup, result) => cleanup.and(result),
        }
    }

    /// Runs `work` for each selected release, with no order among them.
    pub(super) fn for_each_release<T: Send + 'static>(
        self: &Arc<Self>,
        keep_going: bool,
        work: impl Fn(&Arc<Self>, usize, &Arc<Release>) -> Result<T> + Send + Sync + 'static,
        succeeded: impl FnMut(usize, T),
    ) -> Failures {
        self.for_each_of(self.plan.releases().collect(), keep_going, work, succeeded)
    }

    fn for_each_of<T: Send + 'static>(
        self: &Arc<Self>,
        releases: Vec<(usize, &Arc<Release>)>,
        keep_going: bool,
        work: impl Fn(&Arc<Self>, usize, &Arc<Release>) -> Result<T> + Send + Sync + 'static,
        mut succeeded: impl FnMut(usize, T),
    ) -> Failures {
        let releases: Arc<[_]> =
            releases.into_iter().map(|(index, release)| (index, release.clone())).collect();
        let (run, shared) = (self.clone(), releases.clone());
        let work = move |node: usize| work(&run, shared[node].0, &shared[node].1);
        let mut failures = Failures::new();
        let policy = Policy { keep_going, backwards: false, ..self.policy() };
        graph::drive(&Graph::unordered(releases.len()), policy, work, |node, result| {
            let index = releases[node].0;
            self.observer.observe(Progress::Idle { name: &self.names[index] });
            match result {
                Ok(value) => succeeded(index, value),
                Err(error) => drop(failures.insert(index, error)),
            }
        });
        failures
    }

    /// Fires `prepare` for every selected release.
    pub(super) fn fire_prepare(self: &Arc<Self>) -> Failures {
        self.plan.releases().for_each(|(_, release)| CommandHook::check_events(&release.spec, &Event::ALL));
        let has_hooks = |release| Event::ALL.into_iter().any(|event| self.has_hooks(release, event));
        if !self.plan.releases().any(|(_, release)| has_hooks(release)) {
            return Failures::new();
        }
        let prepare = |run: &Arc<Self>, index, release: &Arc<Release>| {
            CommandHook::refuse_if_disabled(&release.spec)?;
            if release.installed || run.deploys() {
                lock(&run.uncleaned).insert(index);
            }
            run.fire(index, Event::Prepare, None)
        };
        let has_commands = |release: &Release| !CommandHook::all(&release.spec, Event::Prepare).is_empty();
        let in_file = |file: &Arc<StateFile>| {
            Vec::from_iter(self.plan.releases().filter(|(_, release)| Arc::ptr_eq(&release.file, file)))
        };
        let with_commands: BTreeSet<_> = self
            .plan
            .releases()
            .filter(|(_, release)| has_commands(release))
            .map(|(_, release)| Arc::as_ptr(&release.file))
            .collect();
        if with_commands.len() < 2 {
            return self.for_each_release(self.settings.keep_going, prepare, |_, ()| {});
        }
        // Helmfile's users rely on the order of files here too.
        let (mut failures, mut snapshots) = (Failures::new(), Snapshots::default());
        for file in &self.project.files {
            if failures.is_empty() || self.settings.keep_going {
                failures.extend(self.for_each_of(
                    in_file(file),
                    self.settings.keep_going,
                    prepare,
                    |_, ()| {},
                ));
            }
            if with_commands.contains(&Arc::as_ptr(file)) {
                snapshots.remember(self, file);
            }
        }
        snapshots.overwritten(self).into_iter().chain(failures).collect()
    }

    /// Fires a release's `cleanup`, unless that is done or not due.
    pub(super) fn clean_up(self: &Arc<Self>, index: usize, error: Option<&Diagnostic>) -> Result<()> {
        let is_due = lock(&self.uncleaned).remove(&index);
        if is_due { self.fire(index, Event::Cleanup, error) } else { Ok(()) }
    }

    pub(super) fn clean_up_the_rest(self: &Arc<Self>) {
        let due = lock(&self.uncleaned).clone();
        for index in due {
            if let Err(error) = self.clean_up(index, None) {
                log::warn(&error.about(&self.names[index]));
            }
            self.observer.observe(Progress::Idle { name: &self.names[index] });
        }
    }

    /// One error for all `failures`; also one if the user has interrupted the run.
    pub(super) fn refuse(&self, failures: Failures) -> Result<()> {
        Diagnostic::all(failures.into_iter().map(|(index, error)| error.about(&self.names[index])))?;
        process::stop_if_interrupted()
    }

    /// Looks up the references of all releases together, when the first of them needs its values.
    pub(super) fn prefetch_references(&self) {
        let inputs = &self.services.inputs;
        self.prefetch.call_once(|| {
            inputs.secrets.prefetch(|batch| {
                let effects = Effects::batching(inputs, batch);
                for (_, release) in self.plan.releases().filter(|(_, release)| release.installed) {
                    ReleaseValues::new(release, &effects, &|_| Ok(Value::empty_map())).visit_references();
                }
            });
        });
    }

    /// Gives `read` a release's values, with the script's late values as they are now.
    pub fn read_values<T>(
        self: &Arc<Self>,
        index: usize,
        release: &Release,
        read: impl FnOnce(&ReleaseValues) -> Result<T>,
    ) -> Result<T> {
        self.prefetch_references();
        let late = |function: usize| {
            let call = Arc::new(Call::for_item(self, Phase::LateValues, index));
            Ok(self.script.functions[function].call(&call)?.unwrap_or_else(Value::empty_map))
        };
        read(&ReleaseValues::new(release, &Effects::new(&self.services.inputs), &late))
    }

    pub fn chart_of(&self, release: &Release) -> Result<Chart> {
        self.services.charts.prepare(release).at(release.spec.span_of("chart"))
    }

    pub(super) fn helm_values(self: &Arc<Self>, index: usize, release: &Release) -> Result<helm::Values> {
        self.read_values(index, release, |values| values.for_helm())
    }

    /// Whether helm gets a chart of rrun's making, not `chart` itself.
    pub(super) fn rebuilds(&self, release: &Release, chart: &Chart) -> bool {
        self.services.charts.needs_rebuild(release, chart) || self.has_patches(release)
    }

    /// Gets the chart ready, and builds it anew where the release or the script patches it.
    pub(super) fn prepare(
        self: &Arc<Self>,
        index: usize,
        release: &Arc<Release>,
        values: helm::Values,
        traits: &Traits,
    ) -> Result<Prepared> {
        let helm = self.services.helms.of(&release.file)?;
        let (charts, mut chart) = (&self.services.charts, self.chart_of(release)?);
        if charts.needs_rebuild(release, &chart) {
            let patches = self.read_values(index, release, |values| values.patches())?;
            let render =
                |path: &std::path::Path| self.read_values(index, release, |values| values.render_file(path));
            chart = charts
                .rebuild(release, &chart, &values, &patches, self.sees_cluster(), &render)
                .at(release.span())?;
        }
        let mut prepared = Prepared { release: release.clone(), helm, chart, values };
        if self.has_patches(release)
            && let Some(patched) = self.patched(release, &self.unpatched(&prepared, traits)?)?
        {
            prepared.chart = charts.of_documents(&prepared.chart, &patched).at(release.span())?;
        }
        Ok(prepared)
    }
}
