//! The loop that runs a graph's work on the runtime's threads.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio::task::{Id, JoinSet};

use super::{Ending, Graph, Policy, Rank, Schedule};
use crate::diagnostic::{Diagnostic, Result};
use crate::{process, runtime};

thread_local! {
    static RANK: Cell<Rank> = Cell::default();
}

/// The rank of the node that this thread works on. Nodes that queue for something scarce keep the
/// scheduler's order by it, whichever of their threads asks first.
pub fn current_rank() -> Rank {
    RANK.get()
}

/// Runs a graph's work on other threads. The caller's loop owns all state: it hands each worker what it needs,
/// and hears of one result at a time. After an interrupt nothing new starts.
pub struct Driver<'graph, T> {
    pub schedule: Schedule<'graph>,
    workers: JoinSet<T>,
    nodes: HashMap<Id, usize>,
}

impl<'graph, T: Send + 'static> Driver<'graph, T> {
    pub fn new(graph: &'graph Graph, policy: Policy) -> Self {
        Self { schedule: Schedule::new(graph, policy), workers: JoinSet::new(), nodes: HashMap::new() }
    }

    /// Starts every node whose turn has come, and waits until one ends. The caller tells the schedule how it went.
    pub fn next<W: FnOnce() -> T + Send + 'static>(
        &mut self,
        mut work_of: impl FnMut(usize) -> W,
    ) -> Option<(usize, Result<T>)> {
        if process::interrupted().is_some() {
            self.schedule.stop();
        }
        while let Some(node) = self.schedule.start_next() {
            let (work, rank) = (work_of(node), self.schedule.rank(node));
            let ranked = move || {
                RANK.set(rank);
                work()
            };
            self.nodes.insert(self.workers.spawn_blocking_on(ranked, runtime::get().handle()).id(), node);
        }
        Some(match runtime::block_on(self.workers.join_next_with_id())? {
            Ok((worker, ended)) => (self.nodes[&worker], Ok(ended)),
            Err(panic) => (self.nodes[&panic.id()], Err(Diagnostic::new(format!("a bug in rrun: {panic}")))),
        })
    }
}

/// Runs the same `work` for each node in its turn.
pub fn drive<T: Send + 'static>(
    graph: &Graph,
    policy: Policy,
    tolerated: BTreeSet<usize>,
    work: impl Fn(usize) -> Result<T> + Send + Sync + 'static,
    mut finished: impl FnMut(usize, Result<T>),
) -> Vec<Ending> {
    let (work, mut driver) = (Arc::new(work), Driver::new(graph, policy));
    driver.schedule.tolerated = tolerated;
    let work_of = |node| {
        let work = work.clone();
        move || work(node)
    };
    while let Some((node, result)) = driver.next(work_of) {
        let result = result.flatten();
        driver.schedule.finish(node, result.is_ok());
        finished(node, result);
    }
    driver.schedule.into_endings()
}
