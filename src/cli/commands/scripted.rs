//! Names what a project does that the output of `template` or `build` has no place for.

use itertools::Itertools;

use crate::diagnostic::Diagnostic;
use crate::execute;
use crate::hooks::Phase;
use crate::model::{Event, Release};
use crate::run::Run;

/// The same thing may apply to many releases.
fn grouped(things: impl Iterator<Item = (String, Option<String>)>) -> impl Iterator<Item = String> {
    const SHOWN: usize = 5;
    let mut groups = indexmap::IndexMap::<String, Vec<String>>::new();
    things.for_each(|(what, release)| groups.entry(what).or_default().extend(release));
    groups.into_iter().map(|(what, releases)| match releases.len() {
        0 => what,
        1..=SHOWN => format!("{what}, for {}", releases.join(", ")),
        count => format!("{what}, for {} and {} more", releases[..SHOWN].join(", "), count - SHOWN),
    })
}

fn of_releases<'a>(
    run: &'a Run,
    things: impl Fn(&Release) -> Vec<String> + 'a,
) -> impl Iterator<Item = (String, Option<String>)> + 'a {
    run.plan.releases().flat_map(move |(index, release)| {
        things(release).into_iter().map(move |what| (what, Some(run.names[index].clone())))
    })
}

/// Tasks, external releases, and the functions that run before and after a deployment.
fn of_run(run: &Run) -> impl Iterator<Item = (String, Option<String>)> {
    let items = run
        .plan
        .selected()
        .into_iter()
        .map(|index| &run.plan.items[index])
        .filter(|item| item.release().is_none());
    let items = items.map(|item| match item.task() {
        Some(task) => format!("the task `{}` at {}", task.name, task.span),
        None => format!("the check of the external release `{}` at {}", item.id(), item.span()),
    });
    let hooks = [Phase::Start, Phase::Finish].into_iter().flat_map(|phase| run.run_hooks(phase));
    let hooks = hooks.map(|hook| {
        format!("`on_{}` at {}", hook.phase.name(), run.script.functions[&hook.function].place())
    });
    items.chain(hooks).map(|what| (what, None))
}

fn listing(message: &str, things: impl Iterator<Item = (String, Option<String>)>) -> Option<Diagnostic> {
    let mut lines = grouped(things).peekable();
    lines.peek()?;
    Some(lines.fold(Diagnostic::new(message), Diagnostic::note))
}

/// What `apply` would run beside applying the objects.
pub fn beyond_manifests(run: &Run) -> Option<Diagnostic> {
    let hooks = |release: &Release| {
        let events =
            [Event::Preapply, Event::Presync, Event::Postsync].into_iter().filter(|_| release.installed);
        let each = events.flat_map(|event| {
            run.script.hooks_of(release, event).titles().into_iter().map(move |title| (event, title))
        });
        each.map(|(event, title)| format!("the {} hook `{title}`", event.name())).collect()
    };
    listing(
        "the output leaves out these hooks and tasks, which only `apply` and `sync` run",
        of_releases(run, hooks).chain(of_run(run)),
    )
}

/// What a helmfile has no key for.
pub fn beyond_yaml(run: &Run, embeds_values: bool) -> Option<Diagnostic> {
    let script = &run.script;
    let at = |what: &str, function: &usize| format!("{what} at {}", script.functions[function].place());
    let is_late = |release: &Release| release.has_late_values() && !embeds_values;
    let things = |release: &Release| {
        let hooks = script
            .hooks
            .of(release)
            .map(|hook| at(&format!("the {} hook", hook.event.name()), &hook.function));
        let patches = script.patches.of(release).map(|patch| at("the patch", patch));
        let policies = script.policies.of(release).map(|policy| at("the policy", policy));
        let others = [
            (is_late(release), "late values"),
            (release.spec.get("crds").is_some(), "the setting `crds`"),
            (script.protected.of(release).next().is_some(), "the protection against pruning"),
            (script.ignored.of(release).next().is_some(), "`ignore_differences`"),
        ];
        let others = others.into_iter().filter(|(holds, _)| *holds).map(|(_, what)| what.to_owned());
        others.chain(hooks).chain(patches).chain(policies).collect()
    };
    let sets = run.plan.selected().into_iter().filter_map(|index| run.plan.items[index].release());
    let sets = sets
        .filter(|set| set.is_manifest_set())
        .map(|set| format!("the manifest set `{}` at {}", set.id, set.span()));
    let namespaces = execute::selected_namespaces(run)
        .into_iter()
        .map(|one| format!("the namespace `{}` at {}", one.name, one.span));
    let contexts = (!script.context_rules.is_empty()).then(|| "`allowed_contexts`".to_owned());
    let whole = sets.chain(namespaces).chain(contexts).unique().map(|what| (what, None));
    let lost = listing(
        "plain Helmfile YAML cannot hold all of this project",
        of_releases(run, things).chain(of_run(run)).chain(whole),
    )?;
    let advice = run
        .plan
        .releases()
        .any(|(_, release)| is_late(release))
        .then_some("pass --embed-values to put in what late values give now");
    Some(advice.into_iter().fold(lost, Diagnostic::help))
}
