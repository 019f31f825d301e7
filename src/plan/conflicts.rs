//! Stops a run in which something that the user wrote would be passed over.

use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Result};
use crate::log;
use crate::model::{Event, Project};
use crate::yaml::Node;

const FILE_EVENTS: [Event; 2] = [Event::Prepare, Event::Cleanup];

/// What concerns one release counts only if that is selected, or might have been.
pub fn check(project: &Project, selected: &[bool], only_warns: bool) -> Result<()> {
    let mut conflicts = project.conflicts.clone();
    conflicts.extend(project.files.iter().flat_map(|file| of_hooks(&file.spec, &FILE_EVENTS)));
    for (release, is_selected) in project.releases.iter().zip(selected) {
        conflicts.extend(
            release.label_conflict(&release.file.selectors).filter(|_| matches!(release.enabled(), Ok(true))),
        );
        if *is_selected {
            conflicts.extend(release.overridden.conflicts.iter().cloned());
            conflicts.extend(of_hooks(&release.spec, &Event::ALL));
        }
    }
    if only_warns {
        conflicts.iter().for_each(log::warn);
        return Ok(());
    }
    // A base or a template repeats its conflicts wherever it is used.
    Diagnostic::all(conflicts.into_iter().unique_by(ToString::to_string))
}

/// The hooks of a file or a release, or the parts of them, that would never run.
fn of_hooks(owner: &Node, reached: &[Event]) -> Vec<Diagnostic> {
    let names = || reached.iter().map(|event| event.name());
    let events_here = || format!("the events here are {}", names().join(", "));
    let mut conflicts = Vec::new();
    for hook in owner.items_of("hooks") {
        if hook.get("events").is_none() {
            conflicts.push(
                Diagnostic::new("this hook has no `events`, so it would never run")
                    .at(&hook.span)
                    .note(events_here())
                    .help("name its events, or write `events: []` to turn it off"),
            );
        }
        for event in hook.items_of("events") {
            let name = event.as_text().unwrap_or_default();
            if name.is_empty() || names().any(|known| known == name) {
                continue;
            }
            let conflict = Diagnostic::new(format!("this hook would never run for `{name}`"))
                .at(&event.span)
                .note(events_here());
            conflicts.push(match Event::parse(name) {
                Some(_) => conflict.help("move the hook to a release, or delete this event"),
                None => conflict.suggest(name, names()).help("correct this event, or delete it"),
            });
        }
        if hook.get("kubectlApply").is_some() && hook.text("command").is_some() {
            conflicts.push(
                Diagnostic::new("this `command` would never run, because its hook has `kubectlApply` too")
                    .at(hook.span_of("command"))
                    .help("make two hooks of it, or delete the command"),
            );
        }
    }
    conflicts
}
