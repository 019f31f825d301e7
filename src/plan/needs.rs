//! Finds what each entry of `needs` means, across all files.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Item, Purpose, externals};
use crate::diagnostic::{Diagnostic, Result, closest};
use crate::model::{Need, Omission, Project};
use crate::{log, paths};

/// What one need names.
pub enum Link {
    /// One item, or the declarations of one release in several files.
    Found(Vec<usize>),
    Ambiguous(Vec<usize>),
    Unknown,
}

impl Link {
    pub fn targets(&self) -> &[usize] {
        if let Self::Found(targets) = self { targets } else { &[] }
    }
}

/// For each item, a link for each of its needs.
pub fn resolve(items: &[Item], selected: &[bool]) -> Vec<Vec<Link>> {
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut by_address: HashMap<(&str, &str), Vec<usize>> = HashMap::new();
    let ids: Vec<_> = items.iter().map(|item| item.release().map(|release| release.declared_id())).collect();
    let mut external = Vec::new();
    for (index, item) in items.iter().enumerate() {
        if let Some(declared) = item.external() {
            external.push((index, declared));
            continue;
        }
        by_name.entry(item.name()).or_default().push(index);
        if let Some(id) = &ids[index] {
            by_address.entry((&id.namespace, &id.name)).or_default().push(index);
        }
    }
    let context_of = |index: usize| ids[index].as_ref().map_or(items[index].context(), |id| &id.context);
    let link = |from: usize, need: &Need| {
        let item = &items[from];
        let context = need.context.as_deref().unwrap_or(context_of(from));
        let namespace = need.namespace.as_deref().or(ids[from].as_ref().map(|id| &*id.namespace));
        let addressed = namespace.and_then(|namespace| by_address.get(&(namespace, need.name.as_str())));
        let pick = |candidates: Option<&Vec<usize>>, keep: &dyn Fn(usize) -> bool| {
            Some(candidates?.iter().copied().filter(|index| keep(*index)).collect::<Vec<_>>())
                .filter(|found| !found.is_empty())
        };
        // Helmfile's reading comes first: what a need leaves out is as in the release that has it. Failing
        // that, what it leaves out may be anything, short of another cluster that is named outright.
        let may_mean = |index: usize| {
            let other = &items[index];
            let same_cluster = context_of(index) == context
                || (need.context.is_none()
                    && (context.is_empty() || context_of(index).is_empty() || other.task().is_some()));
            index != from && same_cluster
        };
        let loose = if need.namespace.is_some() { addressed } else { by_name.get(need.name.as_str()) };
        let is_own = |index: usize| items[index].file().scope == item.file().scope;
        let exact = pick(addressed, &|index| context_of(index) == context);
        let own = exact.clone().filter(|found| found.iter().any(|index| is_own(*index)));
        let outside = external.iter().filter(|(_, external)| {
            let is_there = external.names_context
                || external.release.id.context == need.context.as_deref().unwrap_or(item.context());
            item.external().is_none()
                && externals::is_for(external, item)
                && external.is_named_by(need)
                && is_there
        });
        let outside =
            Some(outside.map(|(index, _)| *index).collect::<Vec<_>>()).filter(|found| !found.is_empty());
        if let Some(found) = outside.filter(|_| own.is_none()) {
            let differs = found.iter().any(|index| items[*index].id() != items[found[0]].id());
            return if differs { Link::Ambiguous(found) } else { Link::Found(found) };
        }
        let in_scope = || pick(loose, &|index| may_mean(index) && is_own(index));
        match exact.or_else(in_scope).or_else(|| pick(loose, &may_mean)) {
            None => Link::Unknown,
            Some(found) if found.iter().any(|index| items[*index].id() != items[found[0]].id()) => {
                Link::Ambiguous(found)
            }
            Some(found) => Link::Found(narrow(found, item, items, selected)),
        }
    };
    (0..items.len()).map(|from| items[from].needs().iter().map(|need| link(from, need)).collect()).collect()
}

/// Among declarations of one release, those in the same file come first, and then the selected ones.
fn narrow(mut found: Vec<usize>, from: &Item, items: &[Item], selected: &[bool]) -> Vec<usize> {
    let preferences: [&dyn Fn(&usize) -> bool; 2] =
        [&|index| Arc::ptr_eq(items[*index].file(), from.file()), &|index| selected[*index]];
    for preferred in preferences {
        if found.iter().any(preferred) {
            found.retain(preferred);
        }
    }
    if !selected[found[0]] {
        found.truncate(1);
    }
    found
}

pub fn check(
    project: &Project,
    items: &[Item],
    links: &[Vec<Link>],
    selected: &[bool],
    purpose: Purpose,
) -> Result<()> {
    const MAX_REPORTED: usize = 20;
    Diagnostic::all(project.tasks.iter().filter_map(|task| {
        let release = project
            .releases
            .iter()
            .find(|release| release.id.name == task.name && release.file.scope == task.file.scope)?;
        let clash = Diagnostic::new(format!("a task and a release are both named `{}`", task.name));
        Some(clash.at(&task.span).related(release.span(), "the release").help("rename the task"))
    }))?;
    let needs = (0..items.len()).filter(|index| selected[*index]).flat_map(|index| {
        items[index].needs().iter().zip(&links[index]).map(move |(need, link)| (&items[index], need, link))
    });
    let mut errors = Vec::new();
    for (item, need, link) in needs.filter(|(.., link)| link.targets().is_empty()).take(MAX_REPORTED) {
        let (problem, may_be_unloaded) = match link {
            Link::Ambiguous(candidates) => (ambiguous(item, need, candidates, items), false),
            _ => (
                unknown(item, need, items, project),
                project.left_out.iter().any(|file| file.reason == Omission::Selector),
            ),
        };
        if purpose == Purpose::Describe || may_be_unloaded {
            log::warn(&problem)
        } else {
            errors.push(problem)
        }
    }
    Diagnostic::all(errors)
}

fn ambiguous(item: &Item, need: &Need, candidates: &[usize], items: &[Item]) -> Diagnostic {
    let spellings: Vec<_> = candidates.iter().map(|index| format!("`{}`", items[*index].id())).collect();
    Diagnostic::new(format!("`{}` needs `{}`, which is ambiguous", item.id(), need.text))
        .at(&need.span)
        .help(format!("write one of {}", spellings.join(", ")))
}

fn unknown(item: &Item, need: &Need, items: &[Item], project: &Project) -> Diagnostic {
    let mut error = Diagnostic::new(format!("`{}` needs `{}`, which is not declared", item.id(), need.text))
        .at(&need.span);
    let others = || items.iter().filter(|other| other.id() != item.id());
    if let Some(name) = closest(&need.name, others().map(Item::name)) {
        let named: Vec<_> =
            others().filter(|other| other.name() == name).map(|other| format!("`{}`", other.id())).collect();
        error = error.help(format!("did you mean {}?", named.join(" or ")));
    }
    if let Some(external) = project.externals.iter().find(|external| external.is_named_by(need)) {
        error =
            error.related(external.release.span(), "this makes it an external release only for that script");
    }
    if !project.left_out.is_empty() {
        let files: Vec<_> = project.left_out.iter().map(|file| paths::show(&file.path)).collect();
        error = error.note(format!("it may be in a file that this run leaves out: {}", files.join(", ")));
    }
    error
}
