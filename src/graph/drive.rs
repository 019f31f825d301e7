//! The loop that runs a graph's work on the runtime's threads.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use tokio::task::JoinSet;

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

/// Runs `work` for each node in its turn. `finished` hears of each result on the calling thread, one at a
/// time. After an interrupt nothing new starts.
pub fn drive<T: Send + 'static>(
    graph: &Graph,
    policy: Policy,
    work: impl Fn(usize) -> Result<T> + Send + Sync + 'static,
    mut finished: impl FnMut(usize, Result<T>),
) -> Vec<Ending> {
    let work = Arc::new(work);
    let mut schedule = Schedule::new(graph, policy);
    let mut workers = JoinSet::new();
    let mut nodes = HashMap::new();
    loop {
        if process::interrupted().is_some() {
            schedule.stop();
        }
        while let Some(node) = schedule.start_next() {
            let (work, rank) = (work.clone(), schedule.rank(node));
            let ranked = move || {
                RANK.set(rank);
                work(node)
            };
            nodes.insert(workers.spawn_blocking_on(ranked, runtime::get().handle()).id(), node);
        }
        let (worker, result) = match runtime::block_on(workers.join_next_with_id()) {
            Some(Ok(ended)) => ended,
            Some(Err(panic)) => (panic.id(), Err(Diagnostic::new(format!("a bug in rrun: {panic}")))),
            None => return schedule.into_endings(),
        };
        schedule.finish(nodes[&worker], result.is_ok());
        finished(nodes[&worker], result);
    }
}
