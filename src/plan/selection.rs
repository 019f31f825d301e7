//! Which items a command works on, and what the user should know about the ones that it leaves out.

use super::needs::Link;
use super::{Item, Purpose};
use crate::diagnostic::{Diagnostic, Result};
use crate::log;
use crate::model::Selector;

#[derive(Clone, Default)]
pub struct Selection {
    pub unselected_needs: Unselected,
    /// A need with `installed: false` is an error.
    pub needs_must_be_installed: bool,
    /// The command works on each release alone, so errors in `needs` only warn.
    pub ignores_needs: bool,
    /// The command ignores manifest sets.
    pub charts_only: bool,
    /// The command only shows the project, so conflicts in it only warn.
    pub only_describes: bool,
}

/// What to do about needs that the selectors leave out.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Unselected {
    #[default]
    Warn,
    /// Leave them out, with no warning: the user has asked for just that.
    Skip,
    Include,
    Refuse,
}

pub fn matching(items: &[Item], purpose: Purpose) -> Result<Vec<bool>> {
    let matches = |item: &Item| {
        let selectors = &item.file().selectors;
        let enabled = match item {
            Item::Release(release) => {
                release.enabled()? || (purpose == Purpose::Describe && selectors.is_empty())
            }
            Item::Task(_) => !purpose.goes_backwards(),
            // One that something needs comes with that.
            Item::External(external) => {
                let is_needed = items.iter().flat_map(Item::needs).any(|need| external.is_named_by(need));
                !purpose.goes_backwards() && !is_needed
            }
        };
        Ok(enabled && Selector::any_matches(selectors, item.labels()))
    };
    items.iter().map(matches).collect()
}

pub fn add_needs(
    items: &[Item],
    links: &[Vec<Link>],
    selection: &Selection,
    purpose: Purpose,
    selected: &mut [bool],
) {
    if purpose.goes_backwards() || purpose == Purpose::Describe {
        return;
    }
    let mut pending: Vec<_> = (0..items.len()).filter(|index| selected[*index]).collect();
    while let Some(index) = pending.pop() {
        let takes_outputs =
            items[index].release().is_none_or(|release| release.installed && release.has_script_values());
        for &target in links[index].iter().flat_map(Link::targets) {
            let wanted = match items[target] {
                _ if selection.unselected_needs == Unselected::Include => true,
                Item::Task(_) => takes_outputs,
                Item::External(_) => items[index].is_wanted(),
                Item::Release(_) => false,
            };
            if wanted && !std::mem::replace(&mut selected[target], true) {
                pending.push(target);
            }
        }
    }
}

pub fn check_left_out(
    items: &[Item],
    links: &[Vec<Link>],
    selected: &[bool],
    selection: &Selection,
    purpose: Purpose,
) -> Result<()> {
    let mut errors = Vec::new();
    let is_enabled = |item: &Item| item.release().is_none_or(|release| matches!(release.enabled(), Ok(true)));
    for (index, item) in
        items.iter().enumerate().filter(|(_, item)| item.is_wanted() && item.external().is_none())
    {
        let targets = item.needs().iter().zip(&links[index]);
        for (need, target) in targets.filter_map(|(need, link)| Some((need, *link.targets().last()?))) {
            let about = |state: &str| {
                Diagnostic::new(format!("`{}` needs `{}`, {state}", item.id(), items[target].id()))
                    .at(&need.span)
            };
            match purpose {
                Purpose::Describe | Purpose::Rollback => {}
                Purpose::Destroy => {
                    if selected[target] && !selected[index] && item.release().is_some() && is_enabled(item) {
                        log::warn(&about("which is about to be destroyed").help("select both, or neither"));
                    }
                }
                // Tasks do not run then, so neither they nor what they need is missed.
                Purpose::Read if item.task().is_some() || items[target].task().is_some() => {}
                _ if !selected[index] => {
                    if purpose == Purpose::Deploy
                        && selected[target]
                        && !items[target].is_wanted()
                        && is_enabled(item)
                    {
                        log::warn(&about("which has `installed: false`"));
                    }
                }
                _ if !items[target].is_wanted() => match selection.needs_must_be_installed {
                    true => errors.push(about("which has `installed: false`")),
                    false => log::warn(&about("which has `installed: false`")),
                },
                _ if selected[target] || selection.unselected_needs == Unselected::Skip => {}
                _ => {
                    let reason = match is_enabled(&items[target]) {
                        true => "which the selector leaves out",
                        false => "whose `condition` is false",
                    };
                    let mut problem = about(reason);
                    let beyond = left_out_beyond(target, items, links, selected);
                    if !beyond.is_empty() {
                        problem =
                            problem.note(format!("that release or task in turn needs {}", beyond.join(", ")));
                    }
                    let problem = problem.help(
                        "pass --include-needs to include what is needed, or --skip-needs to leave it out",
                    );
                    if selection.unselected_needs == Unselected::Refuse {
                        errors.push(problem)
                    } else {
                        log::warn(&problem)
                    }
                }
            }
        }
    }
    Diagnostic::all(errors)
}

/// The unselected items that `start` needs, directly or not.
fn left_out_beyond(start: usize, items: &[Item], links: &[Vec<Link>], selected: &[bool]) -> Vec<String> {
    const MAX_NAMED: usize = 20;
    let (mut found, mut next) = (vec![start], 0);
    while next < found.len() && found.len() <= MAX_NAMED {
        for target in links[found[next]].iter().flat_map(Link::targets) {
            if !selected[*target] && !found.contains(target) {
                found.push(*target);
            }
        }
        next += 1;
    }
    found[1..].iter().map(|index| format!("`{}`", items[*index].id())).collect()
}
