//! Builds the one graph: needs, the order of files, and removals ahead of installs.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::needs::Link;
use super::{Item, Purpose, duplicates};
use crate::diagnostic::{Diagnostic, Result};
use crate::graph::Graph;
use crate::model::{Order, Project, StateFile};
use crate::{log, paths};

pub fn build(
    project: &Project,
    items: &[Item],
    links: &[Vec<Link>],
    selected: &[bool],
    purpose: Purpose,
) -> Result<Graph> {
    let mut nodes = Graph::default();
    // An unselected item stays as a join, so that those on either side of it keep their order.
    selected.iter().for_each(|selected| _ = if *selected { nodes.add_work() } else { nodes.add_join() });
    let is_removal =
        |index: usize| purpose == Purpose::Deploy && selected[index] && !items[index].is_wanted();
    let mut builder = Builder { graph: nodes.clone(), by_file: HashMap::new(), removal_starts: Vec::new() };
    // The entry script's tasks wait only for their needs.
    let is_in_file =
        |item: &Item| item.release().is_some() || (item.task().is_some() && item.file().scope.is_nested());
    for index in (0..items.len()).filter(|index| selected[*index] && is_in_file(&items[*index])) {
        let (removals, installs) = builder.by_file.entry(Arc::as_ptr(items[index].file())).or_default();
        if is_removal(index) { removals } else { installs }.push(index);
    }
    for order in &project.orders {
        let start = builder.graph.add_join();
        builder.add(order, start, &mut None);
        builder.reverse_removals(order, start);
    }
    let Builder { mut graph, removal_starts, .. } = builder;
    let mut declared: Vec<_> = (0..items.len()).collect();
    declared.sort_by_key(|index| items[*index].task().map_or((*index, 1), |task| (task.releases_before, 0)));
    // With `--concurrency 1` this is the order of the run, so removals swap places.
    let mut removals: Vec<_> = declared.iter().copied().filter(|index| is_removal(*index)).collect();
    for index in declared.iter_mut().filter(|index| is_removal(**index)) {
        *index = removals.pop().unwrap_or(*index);
    }
    graph.declare_in_order(&declared);

    let mut optional_edges = duplicates::selected_pairs(items, selected);
    let (mut linked, mut pending) =
        (selected.to_vec(), (0..items.len()).filter(|index| selected[*index]).collect::<Vec<_>>());
    while let Some(index) = pending.pop() {
        if is_removal(index) {
            optional_edges.extend(removals_needed_by(index, links, is_removal).map(|target| (index, target)));
            continue;
        }
        for &target in links[index].iter().flat_map(Link::targets).filter(|target| !is_removal(**target)) {
            graph.order(target, index);
            if !std::mem::replace(&mut linked[target], true) {
                pending.push(target);
            }
        }
    }
    if let Some(cycle) = graph.cycle() {
        let error = describe_cycle(&cycle, items, links);
        if purpose != Purpose::Describe {
            return Err(error);
        }
        log::warn(&error);
        return Ok(nodes);
    }
    for (first, then) in optional_edges.into_iter().chain(removal_starts) {
        if !graph.leads_to(then, first) {
            graph.order(first, then);
        }
    }
    if purpose.goes_backwards() {
        graph.reverse();
    }
    Ok(graph)
}

/// The nearest removals that an item needs, also by way of items that stay or are not selected.
fn removals_needed_by(
    start: usize,
    links: &[Vec<Link>],
    is_removal: impl Fn(usize) -> bool,
) -> impl Iterator<Item = usize> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(index) = pending.pop() {
        let targets = links[index].iter().flat_map(Link::targets).copied();
        pending.extend(targets.filter(|target| seen.insert(*target) && !is_removal(*target)));
    }
    seen.into_iter().filter(move |index| *index != start && is_removal(*index))
}

struct Builder {
    graph: Graph,
    /// Each file's selected releases: those to remove, and the rest.
    by_file: HashMap<*const StateFile, (Vec<usize>, Vec<usize>)>,
    /// Edges that keep removals behind the installs of earlier files. They yield to `needs` among removals.
    removal_starts: Vec<(usize, usize)>,
}

impl Builder {
    /// Puts the work of `order` after the join `start`, and returns a join that follows all of it.
    /// `first_removal` is the join at which the earliest file with removals starts. Those of later files start
    /// there too, since they have to end before that file's.
    fn add(&mut self, order: &Order, start: usize, first_removal: &mut Option<usize>) -> usize {
        match order {
            Order::Sequence(orders) => {
                orders.iter().fold(start, |previous, order| self.add(order, previous, first_removal))
            }
            Order::Parallel(orders) => {
                let (mut ends, before) = (Vec::new(), *first_removal);
                for order in orders {
                    let mut in_branch = before;
                    ends.push(self.add(order, start, &mut in_branch));
                    if let Some(own) = in_branch {
                        first_removal.get_or_insert(if orders.len() == 1 { own } else { start });
                    }
                }
                self.join(start, &ends)
            }
            Order::File(file) => {
                let (removals, installs) = self.by_file.get(&Arc::as_ptr(file)).cloned().unwrap_or_default();
                let mut removed = start;
                if !removals.is_empty() {
                    let gate = self.graph.add_join();
                    self.removal_starts.push((*first_removal.get_or_insert(start), gate));
                    let end = self.add_group(gate, &removals);
                    removed = self.join(start, &[start, end]);
                }
                self.add_group(removed, &installs)
            }
        }
    }

    /// Orders the removals of `order` from its last file to its first, and returns a join that follows them.
    fn reverse_removals(&mut self, order: &Order, start: usize) -> usize {
        match order {
            Order::Sequence(orders) => {
                orders.iter().rev().fold(start, |previous, order| self.reverse_removals(order, previous))
            }
            Order::Parallel(orders) => {
                let ends = orders.iter().map(|order| self.reverse_removals(order, start));
                let ends: Vec<_> = ends.filter(|end| *end != start).collect();
                self.join(start, &ends)
            }
            Order::File(file) => {
                let (removals, _) = self.by_file.remove(&Arc::as_ptr(file)).unwrap_or_default();
                self.add_group(start, &removals)
            }
        }
    }

    fn add_group(&mut self, start: usize, nodes: &[usize]) -> usize {
        nodes.iter().for_each(|node| self.graph.order(start, *node));
        self.join(start, nodes)
    }

    fn join(&mut self, start: usize, nodes: &[usize]) -> usize {
        if nodes.is_empty() {
            return start;
        }
        let join = self.graph.add_join();
        nodes.iter().for_each(|node| self.graph.order(*node, join));
        join
    }
}

fn describe_cycle(cycle: &[usize], items: &[Item], links: &[Vec<Link>]) -> Diagnostic {
    const MAX_PLACES: usize = 8;
    let members: Vec<_> = cycle.iter().copied().filter(|node| *node < items.len()).collect();
    let names: Vec<_> = members.iter().chain(members.first()).map(|index| items[*index].id()).collect();
    let mut error = Diagnostic::new(format!("the needs form a cycle: {}", names.join(" -> ")));
    let mut help = "remove one of these needs";
    for (&index, &next) in members.iter().zip(members.iter().cycle().skip(1)).take(MAX_PLACES) {
        let (item, other) = (&items[index], &items[next]);
        match item.needs().iter().zip(&links[index]).find(|(_, link)| link.targets().contains(&next)) {
            Some((need, _)) if error.span().is_none() => error = error.at(&need.span),
            Some((need, _)) => {
                error = error.related(&need.span, format!("`{}` needs `{}`", item.id(), other.id()))
            }
            None => {
                let (later, earlier) = (paths::show(&item.file().path), paths::show(&other.file().path));
                error = error.note(format!(
                    "`{}` waits for `{}` because {earlier} runs before {later}",
                    item.id(),
                    other.id()
                ));
                help = "change the order of the files, or move one of the releases";
            }
        }
    }
    error.help(help)
}
