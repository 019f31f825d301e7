//! The loop that runs a graph's work on the runtime's threads.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::task::JoinSet;

use super::{Ending, Graph, Policy, Schedule};
use crate::diagnostic::{Diagnostic, Result};
use crate::{process, runtime};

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
            let work = work.clone();
            nodes.insert(workers.spawn_blocking_on(move || work(node), runtime::get().handle()).id(), node);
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
