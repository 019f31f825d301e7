//! Checks what can be checked of a release before the run's first write.

use std::path::Path;
use std::sync::Arc;

use super::command_hook::CommandHook;
use super::{Call, Phase, Run, hook_guess};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm;
use crate::helmfile::{Effects, ReleaseValues};
use crate::model::{Event, Release};
use crate::paths;
use crate::plan::Purpose;
use crate::value::Value;

/// A release's values, as far as they can be told without running anything.
pub enum Foreseen {
    Whole(helm::Values),
    WithoutLate(helm::Values),
    /// They take a command's output, or a file that a hook makes.
    Unknown,
}

impl Foreseen {
    pub fn or_empty(self) -> helm::Values {
        match self {
            Self::Whole(values) | Self::WithoutLate(values) => values,
            Self::Unknown => helm::Values::default(),
        }
    }
}

impl Run {
    /// Returns the release's values, unless what comes before it in the run may yet change them.
    pub(super) fn preflight(
        self: &Arc<Self>,
        index: usize,
        release: &Arc<Release>,
        is_first: bool,
    ) -> Result<Option<helm::Values>> {
        let removing = self.settings.purpose == Purpose::Destroy || !release.installed;
        self.check_hooks(index, release, removing)?;
        let context = &release.id.context;
        let named = release.settings("kubeContext").get("kubeContext");
        let cluster = self
            .cluster_of(release)
            .map_err(|error| named.into_iter().fold(error, |error, node| error.at(&node.span)));
        let is_reachable =
            match cluster.and_then(|cluster| cluster.map_or(Ok(()), |cluster| cluster.check_reachable())) {
                Err(_) if !context.is_empty() && self.a_hook_may_make(Path::new(context)) => false,
                reached => reached.map(|()| true)?,
            };
        match (release.is_manifests(), removing) {
            (false, true) if is_reachable => {
                return self
                    .classify_removal(release)
                    .map(|verdict| self.note_verdict(index, &verdict))
                    .map(|()| None);
            }
            (true, false) if is_reachable => {
                return self.check_manifests(index, release, is_first).map(|()| None);
            }
            (false, false) => {}
            _ => return Ok(None),
        }
        self.services.helms.of(&release.file)?.check(release)?;
        let chart = paths::join(&release.file.dir, &release.chart);
        let has_chart =
            !release.chart.starts_with(['.', '/']) || chart.exists() || !self.a_hook_may_make(&chart);
        if has_chart {
            self.chart_of(release)?;
        }
        let is_settled = is_first && !release.has_late_values() && self.script.on_start.is_empty();
        let settled = is_settled.then(|| self.helm_values(index, release)).transpose()?;
        let mut values = settled
            .clone()
            .map_or_else(|| self.foresee_values(release), |values| Ok(Foreseen::Whole(values)))?;
        if matches!(values, Foreseen::Unknown) && self.has_policies(release) && !release.has_late_values() {
            values = self.helm_values(index, release).map_or(values, Foreseen::Whole);
        }
        if has_chart && is_reachable {
            self.check_objects(index, release, values, is_first)?;
        }
        Ok(settled)
    }

    pub(super) fn is_dry_run(&self, release: &Release) -> bool {
        self.services.helms.of(&release.file).is_ok_and(|helm| helm.is_dry_run(release))
    }

    /// Helm's `--dry-run` holds only helm back, so it must not pass for a dry run of what rrun writes itself.
    pub(super) fn check_dry_run(&self, prune: bool) -> Result<()> {
        let is_plain = |index: usize| {
            let has_code = |release| {
                Event::ALL.iter().any(|event| event.deploys() && self.has_own_hooks(release, *event))
            };
            self.plan.items[index]
                .release()
                .is_some_and(|release| !release.is_manifests() && !has_code(release))
        };
        let acts_once = prune
            || !self.project.namespaces.is_empty()
            || !self.script.on_start.is_empty()
            || !self.script.on_finish.is_empty();
        if (acts_once || !self.plan.selected().into_iter().all(is_plain))
            && self.plan.releases().any(|(_, release)| self.is_dry_run(release))
        {
            return Err(Diagnostic::new("helm's --dry-run would not hold back what rrun writes itself")
                .note("that is a script's hooks, tasks, manifests and namespaces, `kubectlApply` hooks, and --prune")
                .help("use `plan`, `diff` or --sandbox"));
        }
        Ok(())
    }

    fn check_hooks(self: &Arc<Self>, index: usize, release: &Release, removing: bool) -> Result<()> {
        let reached: &[_] = match (self.settings.purpose, removing) {
            (Purpose::Destroy, _) => &[Event::Preuninstall, Event::Postuninstall],
            (_, true) => &[],
            (_, false) => &[Event::Presync, Event::Postsync],
        };
        reached.iter().try_for_each(|event| {
            let call = Call::for_item(self, Phase::Hook(*event), index);
            CommandHook::all(&release.spec, *event).iter().try_for_each(|hook| hook.check(&call))
        })
    }

    pub fn foresee_values(&self, release: &Release) -> Result<Foreseen> {
        if ReleaseValues::named_files(release).iter().any(|file| !file.exists() && self.a_hook_may_make(file))
        {
            return Ok(Foreseen::Unknown);
        }
        self.prefetch_references();
        let effects = Effects::postponing(&self.services.inputs);
        let values = ReleaseValues::new(release, &effects, &|_| Ok(Value::empty_map()));
        match values.for_helm().and_then(|whole| values.patches().map(|_| whole)) {
            _ if effects.postponed_something() => Ok(Foreseen::Unknown),
            whole => {
                whole.map(if release.has_late_values() { Foreseen::WithoutLate } else { Foreseen::Whole })
            }
        }
    }

    /// Renders the release if `apply`, a policy or a CRD calls for that, so that their refusals come now.
    fn check_objects(
        self: &Arc<Self>,
        index: usize,
        release: &Arc<Release>,
        values: Foreseen,
        is_first: bool,
    ) -> Result<()> {
        let is_whole = matches!(values, Foreseen::Whole(_));
        let must_render = is_whole && (self.only_changes() || self.has_policies(release));
        if !is_whole && !self.source_traits(release)?.mentions_crds {
            return Ok(());
        }
        let values = values.or_empty();
        let check = || {
            let built = self.build(index, release, values.clone())?;
            if is_whole && self.only_changes() {
                return self.judge(index, release, &values).map(drop);
            }
            if must_render || built.traits.mentions_crds {
                let rendering = self.rendering(&built)?;
                self.check_policies(release, if is_whole { &rendering.documents } else { &[] })?;
                self.crd_work(&built, &rendering.documents)?;
            }
            Ok(())
        };
        match check() {
            Err(error)
                if self.is_refusal(&error) || (must_render && !self.may_render_later(release, is_first)) =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    /// Whether what comes before the release may bring what its chart fails without.
    pub fn may_render_later(&self, release: &Release, is_first: bool) -> bool {
        let chart = paths::join(&release.file.dir, &release.chart);
        match self.source_traits(release) {
            Ok(traits) => {
                (traits.uses.lookup || traits.uses.capabilities)
                    && (!is_first || self.has_early_hooks(release))
            }
            Err(_) => {
                release.chart.starts_with(['.', '/']) && !chart.exists() && self.a_hook_may_make(&chart)
            }
        }
    }

    fn check_manifests(self: &Arc<Self>, index: usize, release: &Arc<Release>, is_first: bool) -> Result<()> {
        let may_be_made = |name: &String| {
            !paths::join(&release.file.dir, name).exists() && self.a_hook_may_make(Path::new(name))
        };
        if super::objects::named_paths(release).iter().any(may_be_made) {
            return Ok(());
        }
        self.manifests_of(index, release)?;
        match self.classify_manifests(index, release) {
            // What comes before it may change what the server accepts.
            Err(error) if self.is_refusal(&error) || error.message().starts_with("conflict in") => Err(error),
            Err(error) if is_first && !self.has_early_hooks(release) => Err(error),
            verdict => {
                verdict.iter().for_each(|verdict| self.note_verdict(index, verdict));
                Ok(())
            }
        }
    }

    /// Whether a command hook names this missing file or context, so that it may be there in time.
    fn a_hook_may_make(&self, path: &Path) -> bool {
        self.plan.releases().any(|(_, release)| {
            let hooks = [Event::Preapply, Event::Presync, Event::Postsync]
                .map(|event| CommandHook::all(&release.spec, event));
            hooks.iter().flatten().any(|hook| hook_guess::mentions(*hook, &release.file.dir, path))
        })
    }
}
