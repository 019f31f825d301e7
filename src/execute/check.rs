//! Checks what can be checked of a release before the run's first write.

use std::path::Path;
use std::sync::Arc;

use super::examine::{self, Finding, Mode};
use super::order::{self, EarlyValues};
use crate::crds::crds_among;
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::helm::Values;
use crate::hooks::{CommandHook, Phase};
use crate::model::{Event, Release};
use crate::ownership::Cause;
use crate::plan::Purpose;
use crate::render::Desired;
use crate::run::{Run, RunRelease};

/// What the check hands to a release's turn. What is `None` is found out then.
#[derive(Default)]
pub struct Checked {
    /// Its values, unless what comes before it in the run may yet change them.
    pub values: Option<Values>,
    pub desired: Option<Arc<Desired>>,
    pub finding: Option<Finding>,
}

/// `is_first` says that it needs nothing in this run.
pub fn check(mut item: RunRelease, is_first: bool) -> Result<Checked> {
    let (run, release) = (item.run.clone(), item.release.clone());
    check_hooks(&item)?;
    let is_reachable = check_cluster(&run, &release)?;
    let (values, finding) = match (run.command().removes(&release), release.is_manifest_set()) {
        (true, _) => (None, is_reachable.then(|| examine::removal(&item, Cause::Uninstall)).transpose()?),
        (false, true) if is_reachable => (None, check_manifest_set(&mut item, is_first)?),
        (false, true) => (None, None),
        (false, false) => check_release(&mut item, is_first, is_reachable)?,
    };
    Ok(Checked { values, desired: item.desired, finding })
}

pub fn warn_if_nothing_waits(run: &Run) {
    let waits = |release: &Release| {
        !release.is_manifest_set()
            && run.services.helms.of(&release.file).is_ok_and(|helm| helm.settings(release).waits().objects)
    };
    if run.services.helms.flags().fail_fast && !run.plan.releases().any(|(_, release)| waits(release)) {
        let warning =
            Diagnostic::new("no selected release waits for its workloads, so --fail-fast follows only hooks");
        crate::log::warn(&warning.help("pass --wait, or give the releases `wait: true`"));
    }
}

/// Helm's `--dry-run` holds only helm back, so it must not pass for a dry run of what rrun writes itself.
pub fn check_dry_run(run: &Run) -> Result<()> {
    let is_plain = |release: &Release| {
        let mut events = Event::ALL.into_iter().filter(|event| event.deploys());
        !release.is_manifest_set()
            && !events.any(|event| run.script.hooks_of(release, event).acts_through_rrun())
    };
    let is_dry_run = |release: &Release| {
        run.services.helms.of(&release.file).is_ok_and(|helm| helm.settings(release).is_dry_run())
    };
    let files = run.project.files.iter().map(|file| &file.spec);
    let mut hooks = files
        .chain(run.plan.releases().map(|(_, release)| &release.spec))
        .flat_map(|spec| spec.items_of("hooks"));
    let writes_itself = run.settings.prune
        || hooks.any(|hook| CommandHook(hook).acts_through_rrun())
        || !run.project.namespaces.is_empty()
        || run.has_run_hooks(&[Phase::Start, Phase::Finish])
        || !run
            .plan
            .selected()
            .iter()
            .map(|index| &run.plan.items[*index])
            .all(|item| item.task().is_none() && item.release().is_none_or(|one| is_plain(one)));
    if writes_itself && run.plan.releases().any(|(_, release)| is_dry_run(release)) {
        return Err(Diagnostic::new("helm's --dry-run would not hold back what rrun writes itself")
            .note("that is a script's hooks, tasks, manifests and namespaces, `kubectlApply` hooks, and --prune")
            .help("use `plan`, `diff` or --sandbox"));
    }
    Ok(())
}

fn check_hooks(item: &RunRelease) -> Result<()> {
    let reached: &[_] = match item.run.command().purpose {
        Purpose::Destroy => &[Event::Preuninstall, Event::Postuninstall],
        _ if item.release.installed => &[Event::Presync, Event::Postsync],
        _ => &[],
    };
    reached.iter().try_for_each(|event| {
        let hooks = CommandHook::all(&item.release.spec, *event);
        hooks.iter().try_for_each(|hook| hook.check(&item.call(Phase::Hook(*event))))
    })
}

/// False if a hook may yet make the release's context or kubeconfig.
fn check_cluster(run: &Run, release: &Release) -> Result<bool> {
    let (context, named) = (&release.id.context, release.settings("kubeContext").get("kubeContext"));
    let locate = |error| named.into_iter().fold(error, |error: Diagnostic, node| error.at(&node.span));
    let cluster = run.services.cluster_of(release).map_err(locate);
    let kubeconfig = release.file.connection.overrides.kubeconfig.as_deref();
    let mut made = Some(Path::new(context)).filter(|_| !context.is_empty()).into_iter().chain(kubeconfig);
    match cluster.and_then(|cluster| cluster.map_or(Ok(()), |cluster| cluster.check_reachable())) {
        Err(error) if !error.is(ErrorKind::Refused) && made.any(|name| order::a_hook_may_make(run, name)) => {
            Ok(false)
        }
        reached => reached.map(|()| true),
    }
}

fn check_release(
    item: &mut RunRelease,
    is_first: bool,
    is_reachable: bool,
) -> Result<(Option<Values>, Option<Finding>)> {
    let RunRelease { run, release, .. } = &*item;
    run.services.helms.of(&release.file)?.check(release)?;
    let has_chart = !order::a_hook_may_make_chart(item);
    if has_chart {
        run.renderer.chart_of(release)?;
    }
    let are_final = is_first && !release.has_late_values() && !run.has_run_hooks(&[Phase::Start]);
    let final_values = are_final.then(|| item.helm_values()).transpose()?;
    let mut values =
        final_values.clone().map_or_else(|| EarlyValues::of(item), |all| Ok(EarlyValues::Whole(all)))?;
    if matches!(values, EarlyValues::Unknown) && item.has_policies() && !release.has_script_values() {
        values = item.helm_values().map_or(values, EarlyValues::Whole);
    }
    let finding = if has_chart && is_reachable { check_objects(item, values, is_first)? } else { None };
    Ok((final_values, finding))
}

/// Renders the release, so that the object plan and the refusals of policies and CRDs come now.
fn check_objects(item: &mut RunRelease, values: EarlyValues, is_first: bool) -> Result<Option<Finding>> {
    let is_whole = matches!(values, EarlyValues::Whole(_));
    let (mode, values) = (if is_whole { Mode::of(&item.run) } else { Mode::Draft }, values.or_empty());
    let ships_crds =
        |desired: Arc<Desired>| desired.coming().is_ok_and(|all| crds_among(&all.documents).next().is_some());
    if !is_whole && !item.prepare_for_command(values.clone()).is_ok_and(ships_crds) {
        return Ok(None);
    }
    // Under `sync` a hook may be what completes the chart, and a chart that fails stops only its own release.
    let must_render = mode == Mode::Compare || (mode == Mode::Force && item.has_policies());
    match examine::wanted(item, &values, mode, None) {
        Err(error)
            if error.is(ErrorKind::Refused) || (must_render && !order::may_render_later(item, is_first)) =>
        {
            Err(error)
        }
        finding => Ok(finding.ok().filter(|_| mode != Mode::Draft)),
    }
}

fn check_manifest_set(item: &mut RunRelease, is_first: bool) -> Result<Option<Finding>> {
    if order::a_hook_may_make_sources(item) {
        return Ok(None);
    }
    item.documents()?;
    match examine::wanted(item, &Values::default(), Mode::of(&item.run), None) {
        Err(error) if matches!(error.kind(), ErrorKind::Refused | ErrorKind::FieldConflict) => Err(error),
        Err(error) if is_first && !order::has_early_hooks(&item.run, &item.release) => Err(error),
        // What comes before it may change what the server accepts.
        finding => Ok(finding.ok()),
    }
}
