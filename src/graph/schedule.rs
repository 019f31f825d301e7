//! Decides which node starts next. It runs nothing itself, so every transition is in this one place.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::Graph;

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// How many nodes may run at once.
    pub limit: usize,
    /// After a failure, go on with whatever does not come after the failed node.
    pub keep_going: bool,
    /// Among equals, start with the last declared.
    pub backwards: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Done,
    Failed,
    /// It comes after this node, which failed.
    Blocked(usize),
    /// The run stopped before its turn.
    Cancelled,
}

/// The lowest goes first: the longest remaining path, and among equals the order of declaration.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(Reverse<usize>, usize);

pub struct Schedule<'graph> {
    graph: &'graph Graph,
    policy: Policy,
    heights: Vec<usize>,
    /// For each node, how many of those before it are not done.
    waiting_for: Vec<usize>,
    ready: BinaryHeap<(Reverse<Rank>, usize)>,
    endings: Vec<Option<Ending>>,
    running: usize,
    stopped: bool,
    /// The nodes whose failure stops only what comes after them.
    pub tolerated: BTreeSet<usize>,
}

impl<'graph> Schedule<'graph> {
    pub fn new(graph: &'graph Graph, policy: Policy) -> Self {
        let count = graph.node_count();
        let mut schedule = Self {
            graph,
            policy,
            // One at a time, nothing is gained by departing from the order that the user wrote.
            heights: if policy.limit == 1 { vec![0; count] } else { graph.heights() },
            waiting_for: (0..count).map(|node| graph.before(node).count()).collect(),
            ready: BinaryHeap::new(),
            endings: vec![None; count],
            running: 0,
            stopped: false,
            tolerated: BTreeSet::new(),
        };
        let free = (0..count).filter(|node| schedule.waiting_for[*node] == 0).collect();
        schedule.release(free);
        schedule
    }

    /// The node to start now, if any may.
    pub fn start_next(&mut self) -> Option<usize> {
        if self.stopped || self.running >= self.policy.limit {
            return None;
        }
        let (_, node) = self.ready.pop()?;
        self.running += 1;
        Some(node)
    }

    pub fn rank(&self, node: usize) -> Rank {
        let place = self.graph.place(node);
        Rank(Reverse(self.heights[node]), if self.policy.backwards { usize::MAX - place } else { place })
    }

    pub fn finish(&mut self, node: usize, succeeded: bool) {
        self.running -= 1;
        if succeeded {
            let free = self.mark_done(node);
            self.release(free);
        } else {
            self.endings[node] = Some(Ending::Failed);
            self.stopped |= !self.policy.keep_going && !self.tolerated.contains(&node);
            self.block_after(node);
        }
    }

    /// The endings of a run that never starts, because the nodes `failed` are known to fail.
    pub fn abandon(mut self, failed: &[usize]) -> Vec<Ending> {
        failed.iter().for_each(|node| self.endings[*node] = Some(Ending::Failed));
        failed.iter().for_each(|node| self.block_after(*node));
        self.into_endings()
    }

    /// Starts nothing more.
    pub fn stop(&mut self) {
        self.stopped = true;
    }

    pub fn into_endings(self) -> Vec<Ending> {
        self.endings.into_iter().map(|ending| ending.unwrap_or(Ending::Cancelled)).collect()
    }

    /// Returns the nodes that were waiting for this one alone.
    fn mark_done(&mut self, node: usize) -> Vec<usize> {
        self.endings[node] = Some(Ending::Done);
        let is_free = |next: &usize| {
            self.waiting_for[*next] -= 1;
            self.waiting_for[*next] == 0
        };
        self.graph.after(node).filter(is_free).collect()
    }

    fn release(&mut self, mut free: Vec<usize>) {
        while let Some(node) = free.pop() {
            if self.graph.is_work(node) {
                self.ready.push((Reverse(self.rank(node)), node));
            } else {
                free.extend(self.mark_done(node));
            }
        }
    }

    fn block_after(&mut self, failed: usize) {
        let mut pending: Vec<_> = self.graph.after(failed).collect();
        while let Some(node) = pending.pop() {
            if self.endings[node].is_none() {
                self.endings[node] = Some(Ending::Blocked(failed));
                pending.extend(self.graph.after(node));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Node 2 heads a chain of two; nodes 0 and 1 stand alone.
    fn first_to_start(limit: usize, backwards: bool) -> Option<usize> {
        let mut graph = Graph::unordered(5);
        graph.order(2, 3);
        Schedule::new(&graph, Policy { limit, keep_going: false, backwards }).start_next()
    }

    #[test]
    fn the_longest_remaining_path_goes_first() {
        assert_eq!(first_to_start(2, false), Some(2));
    }

    #[test]
    fn one_at_a_time_follows_the_order_of_declaration() {
        assert_eq!(first_to_start(1, false), Some(0));
        assert_eq!(first_to_start(1, true), Some(4));
    }

    #[test]
    fn a_node_does_not_wait_for_unrelated_work() {
        let mut graph = Graph::unordered(3);
        graph.order(1, 2);
        let mut schedule = Schedule::new(&graph, Policy { limit: 9, keep_going: false, backwards: false });
        assert_eq!(
            [schedule.start_next(), schedule.start_next(), schedule.start_next()],
            [Some(1), Some(0), None]
        );
        schedule.finish(1, true);
        assert_eq!(schedule.start_next(), Some(2));
    }
}
