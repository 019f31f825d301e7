//! Checks what can be checked of a release before the run's first write.

use std::path::Path;
use std::sync::Arc;

use super::command_hook::CommandHook;
use super::{Call, Phase, Run, hook_guess};
use crate::diagnostic::{Locate, Result};
use crate::helm;
use crate::helmfile::{Effects, ReleaseValues};
use crate::model::{Event, Release};
use crate::paths;
use crate::plan::Purpose;
use crate::value::Value;

impl Run {
    /// Returns the release's values, unless what comes before it in the run may yet change them.
    pub(super) fn preflight(
        self: &Arc<Self>,
        index: usize,
        release: &Release,
        is_first: bool,
    ) -> Result<Option<helm::Values>> {
        let helm = self.services.helms.of(&release.file)?;
        let removing = self.settings.purpose == Purpose::Destroy || !release.installed;
        let reached: &[_] = match (self.settings.purpose, removing) {
            (Purpose::Destroy, _) => &[Event::Preuninstall, Event::Postuninstall],
            (_, true) => &[],
            (_, false) => &[Event::Presync, Event::Postsync],
        };
        for event in reached {
            let call = Call::for_item(self, Phase::Hook(*event), index);
            CommandHook::all(&release.spec, *event).iter().try_for_each(|hook| hook.check(&call))?;
        }
        let context = &release.id.context;
        let cluster =
            self.services.clusters.get(context).at(release.settings("kubeContext").span_of("kubeContext"));
        match cluster.and_then(|cluster| cluster.check_reachable()) {
            Err(_) if !context.is_empty() && self.a_hook_may_make(Path::new(context)) => {}
            reached => reached?,
        }
        if removing {
            return Ok(None);
        }
        helm.check(release)?;
        let chart = paths::join(&release.file.dir, &release.chart);
        if !release.chart.starts_with(['.', '/']) || chart.exists() || !self.a_hook_may_make(&chart) {
            self.chart_of(release)?;
        }
        if is_first && !release.has_late_values() && self.script.on_start.is_empty() {
            return self.helm_values(index, release).map(Some);
        }
        if ReleaseValues::named_files(release).iter().any(|file| !file.exists() && self.a_hook_may_make(file))
        {
            return Ok(None);
        }
        self.prefetch_references();
        let effects = Effects::postponing(&self.services.inputs);
        let values = ReleaseValues::new(release, &effects, &|_| Ok(Value::empty_map()));
        match values.for_helm().and_then(|_| values.patches()) {
            Err(error) if !effects.postponed_something() => Err(error),
            _ => Ok(None),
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
