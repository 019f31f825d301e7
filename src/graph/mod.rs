//! Dependency graphs over numbered nodes, and the order in which their nodes may run.

mod drive;
mod schedule;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

pub use drive::{Driver, current_rank, drive};
use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::algo::{has_path_connecting, kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
pub use schedule::{Ending, Policy, Rank, Schedule};

/// A node is either work, or a join that only passes order on, so that groups need few edges between them.
#[derive(Clone, Default)]
pub struct Graph {
    edges: DiGraph<bool, ()>,
    /// Each node's place in the order of declaration, where that is not its number.
    places: Vec<usize>,
}

impl Graph {
    /// So many pieces of work with no order among them.
    pub fn unordered(count: usize) -> Self {
        let mut graph = Self::default();
        (0..count).for_each(|_| _ = graph.add_work());
        graph
    }

    pub fn add_work(&mut self) -> usize {
        self.edges.add_node(true).index()
    }

    pub fn add_join(&mut self) -> usize {
        self.edges.add_node(false).index()
    }

    pub fn order(&mut self, first: usize, then: usize) {
        self.edges.add_edge(NodeIndex::new(first), NodeIndex::new(then), ());
    }

    pub fn declare_in_order(&mut self, nodes: &[usize]) {
        self.places = vec![0; nodes.len()];
        nodes.iter().enumerate().for_each(|(place, node)| self.places[*node] = place);
    }

    pub fn place(&self, node: usize) -> usize {
        self.places.get(node).copied().unwrap_or(node)
    }

    pub fn reverse(&mut self) {
        self.edges.reverse();
    }

    pub fn node_count(&self) -> usize {
        self.edges.node_count()
    }

    pub fn is_work(&self, node: usize) -> bool {
        self.edges[NodeIndex::new(node)]
    }

    pub fn before(&self, node: usize) -> impl Iterator<Item = usize> {
        self.neighbours(node, Incoming)
    }

    pub fn after(&self, node: usize) -> impl Iterator<Item = usize> {
        self.neighbours(node, Outgoing)
    }

    fn neighbours(&self, node: usize, direction: Direction) -> impl Iterator<Item = usize> {
        self.edges.neighbors_directed(NodeIndex::new(node), direction).map(NodeIndex::index)
    }

    pub fn leads_to(&self, from: usize, to: usize) -> bool {
        has_path_connecting(&self.edges, NodeIndex::new(from), NodeIndex::new(to), None)
    }

    /// Every node after all that come before it. Empty if there is a cycle.
    pub fn sorted(&self) -> Vec<usize> {
        toposort(&self.edges, None).unwrap_or_default().into_iter().map(NodeIndex::index).collect()
    }

    /// For each node, the most work on any path that leads to it.
    pub fn depths(&self) -> Vec<usize> {
        self.longest_paths(self.sorted(), Incoming)
    }

    /// For each node, the most work on any path that starts from it.
    pub fn heights(&self) -> Vec<usize> {
        self.longest_paths(self.sorted().into_iter().rev(), Outgoing)
    }

    fn longest_paths(&self, nodes: impl IntoIterator<Item = usize>, direction: Direction) -> Vec<usize> {
        let mut lengths = vec![0; self.node_count()];
        for node in nodes {
            let through = |other| lengths[other] + usize::from(self.is_work(other));
            lengths[node] = self.neighbours(node, direction).map(through).max().unwrap_or(0);
        }
        lengths
    }

    /// A shortest cycle through the first node that is on one. Each node comes after the next in the list.
    pub fn cycle(&self) -> Option<Vec<usize>> {
        let is_cyclic =
            |group: &Vec<NodeIndex>| group.len() > 1 || self.edges.contains_edge(group[0], group[0]);
        let start = kosaraju_scc(&self.edges).into_iter().filter(is_cyclic).flatten().min()?.index();
        let mut reached_from = vec![None; self.node_count()];
        let mut queue = VecDeque::from([start]);
        while let Some(node) = queue.pop_front() {
            for next in self.after(node) {
                if next == start {
                    let rest = std::iter::successors(Some(node), |node| reached_from[*node]);
                    return Some(
                        std::iter::once(start).chain(rest.take_while(|node| *node != start)).collect(),
                    );
                }
                if reached_from[next].is_none() {
                    reached_from[next] = Some(node);
                    queue.push_back(next);
                }
            }
        }
        None
    }
}
