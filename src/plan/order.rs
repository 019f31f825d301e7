//! Builds the one graph: needs, the order of files, and removals ahead of installs.

use std::collections::HashMap;
use std::sync::Arc;

use super::needs::Link;
use super::{Item, Purpose, selection};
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
    let mut builder = Builder { graph: nodes.clone(), by_file: HashMap::new() };
    for index in (0..items.len()).filter(|index| selected[*index] && items[*index].release().is_some()) {
        let (removals, installs) = builder.by_file.entry(Arc::as_ptr(items[index].file())).or_default();
        if is_removal(index) { removals } else { installs }.push(index);
    }
    for order in &project.orders {
        let start = builder.graph.add_join();
        builder.add(order, start);
    }
    let mut graph = builder.graph;
    let mut declared: Vec<_> = (0..items.len()).collect();
    declared.sort_by_key(|index| items[*index].task().map_or((*index, 1), |task| (task.releases_before, 0)));
    graph.declare_in_order(&declared);

    let mut optional_edges = selection::duplicates(items, selected);
    let (mut linked, mut pending) =
        (selected.to_vec(), (0..items.len()).filter(|index| selected[*index]).collect::<Vec<_>>());
    while let Some(index) = pending.pop() {
        for &target in links[index].iter().flat_map(Link::targets) {
            match (is_removal(index), is_removal(target)) {
                (false, false) => graph.order(target, index),
                (true, true) => optional_edges.push((index, target)),
                _ => continue,
            }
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
    for (first, then) in optional_edges {
        if !graph.leads_to(then, first) {
            graph.order(first, then);
        }
    }
    if purpose == Purpose::Destroy {
        graph.reverse();
    }
    Ok(graph)
}

struct Builder {
    graph: Graph,
    /// Each file's selected releases: those to remove, and the rest.
    by_file: HashMap<*const StateFile, (Vec<usize>, Vec<usize>)>,
}

impl Builder {
    /// Puts the work of `order` after the join `start`, and returns a join that follows all of it.
    fn add(&mut self, order: &Order, start: usize) -> usize {
        match order {
            Order::Sequence(orders) => orders.iter().fold(start, |previous, order| self.add(order, previous)),
            Order::Parallel(orders) => {
                let ends: Vec<_> = orders.iter().map(|order| self.add(order, start)).collect();
                self.join(start, &ends)
            }
            Order::File(file) => {
                let (removals, installs) = self.by_file.remove(&Arc::as_ptr(file)).unwrap_or_default();
                [removals, installs].iter().fold(start, |previous, group| {
                    group.iter().for_each(|node| self.graph.order(previous, *node));
                    self.join(previous, group)
                })
            }
        }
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
