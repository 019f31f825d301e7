//! What comes before a release in the run, and so may still bring what it lacks.

use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::Result;
use crate::helm::Values;
use crate::helmfile::{Effects, ReleaseValues};
use crate::hooks::{CommandHook, Phase, guess};
use crate::manifests::sources;
use crate::model::{Event, Release};
use crate::paths;
use crate::run::{Run, RunRelease};

pub fn comes_before(run: &Run, first: usize, then: usize) -> bool {
    let graph = &run.plan.graph;
    let by_turns = run.settings.concurrency == 1 && first < then && graph.depths()[first] == 0;
    graph.is_work(first) && (by_turns || graph.leads_to(first, then))
}

/// Whether a hook of the release, or of the whole run, acts on the cluster before the release does.
pub fn has_early_hooks(run: &Run, release: &Release) -> bool {
    run.script.has_hooks(release, &[Event::Preapply, Event::Presync]) || run.has_run_hooks(&[Phase::Start])
}

pub fn something_comes_before(item: &RunRelease) -> bool {
    item.run.plan.graph.depths()[item.index] > 0 || has_early_hooks(&item.run, &item.release)
}

/// Whether a task or another release's sync hook runs first.
pub fn a_hook_comes_before(run: &Run, index: usize) -> bool {
    let acts = |other: usize| {
        let item = &run.plan.items[other];
        let has_hooks =
            |release: &Arc<Release>| run.script.has_hooks(release, &[Event::Presync, Event::Postsync]);
        item.task().is_some() || item.release().is_some_and(has_hooks)
    };
    run.plan
        .selected()
        .into_iter()
        .any(|other| other != index && acts(other) && comes_before(run, other, index))
}

/// Whether a deployment runs code that may write even if no release changes.
pub fn acts_on_unchanged(run: &Run) -> bool {
    let has_hooks = |release: &Release| {
        let runs_anyway = |event| !run.script.hooks_of(release, event).due(false).is_empty();
        run.script.has_hooks(release, &[Event::Preapply])
            || runs_anyway(Event::Presync)
            || runs_anyway(Event::Postsync)
    };
    let acts = |index: usize| {
        let item = &run.plan.items[index];
        item.task().is_some() || item.release().is_some_and(|release| has_hooks(release))
    };
    run.has_run_hooks(&[Phase::Start, Phase::Finish]) || run.plan.selected().into_iter().any(acts)
}

/// Whether a command hook names this missing file or context, so that it may be there in time.
pub fn a_hook_may_make(run: &Run, path: &Path) -> bool {
    run.plan.releases().any(|(_, release)| {
        let hooks = [Event::Preapply, Event::Presync, Event::Postsync]
            .map(|event| CommandHook::all(&release.spec, event));
        hooks.iter().flatten().any(|hook| guess::mentions(*hook, &release.file.dir, path))
    })
}

pub fn a_hook_may_make_sources(RunRelease { run, release, .. }: &RunRelease) -> bool {
    let may_be_made = |name: &String| {
        !paths::join(&release.file.dir, name).exists() && a_hook_may_make(run, Path::new(name))
    };
    sources::named_paths(release).iter().any(may_be_made)
}

/// Whether some user's code runs before the release's turn, and so may delete or edit what stands in its way.
pub fn a_hook_may_clear(run: &Run, index: usize) -> bool {
    has_early_hooks(run, &run.project.releases[index])
        || a_hook_comes_before(run, index)
        || run.plan.releases().any(|(_, release)| run.script.has_hooks(release, &[Event::Preapply]))
}

/// Whether it takes over objects that exist and are not its own.
pub fn adopts_objects(run: &Run, release: &Release) -> bool {
    release.is_manifest_set()
        || run.services.helms.of(&release.file).is_ok_and(|helm| helm.settings(release).adopts_objects())
}

pub fn a_hook_may_make_chart(RunRelease { run, release, .. }: &RunRelease) -> bool {
    let chart = paths::join(&release.file.dir, &release.chart);
    release.chart.starts_with(['.', '/']) && !chart.exists() && a_hook_may_make(run, &chart)
}

/// Whether what comes before the release may bring what its chart fails without.
pub fn may_render_later(item: &RunRelease, is_first: bool) -> bool {
    match &item.desired {
        Some(desired) => {
            desired.has_failed_on_cluster() && (!is_first || has_early_hooks(&item.run, &item.release))
        }
        None => a_hook_may_make_chart(item),
    }
}

/// A release's values, as far as they can be told without running anything.
pub enum EarlyValues {
    Whole(Values),
    WithoutLate(Values),
    /// They take a command's output, or a file that a hook makes.
    Unknown,
}

impl EarlyValues {
    pub fn of(item: &RunRelease) -> Result<Self> {
        let RunRelease { run, release, .. } = item;
        if ReleaseValues::named_files(release).iter().any(|file| !file.exists() && a_hook_may_make(run, file))
        {
            return Ok(Self::Unknown);
        }
        item.prefetch_references();
        let effects = Effects::postponing(&run.services.inputs);
        let values = ReleaseValues::without_late(release, &effects);
        match values.for_helm().and_then(|whole| values.patches().map(|_| whole)) {
            _ if effects.postponed_something() => Ok(Self::Unknown),
            whole => whole.map(if release.has_late_values() { Self::WithoutLate } else { Self::Whole }),
        }
    }

    pub fn or_empty(self) -> Values {
        match self {
            Self::Whole(values) | Self::WithoutLate(values) => values,
            Self::Unknown => Values::default(),
        }
    }
}
