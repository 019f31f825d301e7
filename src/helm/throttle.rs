//! Keeps many releases from starting more helm processes than the machine can run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::graph::{self, Rank};
use crate::process;
use crate::sync::lock;

pub struct Throttle {
    limit: usize,
    /// A process older than this is taken to be waiting for the cluster, and no longer counts.
    busy_for: Duration,
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    tickets: u64,
    /// By rank, so that processes start in the order that the scheduler chose.
    waiting: BTreeSet<(Rank, u64)>,
    busy: BTreeMap<u64, Instant>,
}

pub struct Turn<'a> {
    throttle: &'a Throttle,
    ticket: u64,
}

impl Throttle {
    pub fn for_this_machine() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self::new(2 * cores, Duration::from_secs(2))
    }

    fn new(limit: usize, busy_for: Duration) -> Self {
        Self { limit, busy_for, queue: Mutex::default(), changed: Condvar::new() }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        lock(&self.queue)
    }

    pub fn wait_for_turn(&self) -> Result<Turn<'_>> {
        const POLL: Duration = Duration::from_millis(100);
        let mut queue = self.queue();
        queue.tickets += 1;
        let ticket = queue.tickets;
        let place = (graph::current_rank(), ticket);
        queue.waiting.insert(place);
        let admitted = loop {
            queue.busy.retain(|_, started| started.elapsed() < self.busy_for);
            if process::interrupted().is_some() {
                break false;
            }
            if queue.busy.len() < self.limit && queue.waiting.first() == Some(&place) {
                break true;
            }
            queue = self.changed.wait_timeout(queue, POLL).unwrap_or_else(PoisonError::into_inner).0;
        };
        queue.waiting.remove(&place);
        self.changed.notify_all();
        if !admitted {
            return Err(Diagnostic::new("interrupted before helm started").with_kind(ErrorKind::NotStarted));
        }
        queue.busy.insert(ticket, Instant::now());
        Ok(Turn { throttle: self, ticket })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.throttle.queue().busy.remove(&self.ticket);
        self.throttle.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn no_more_than_the_limit_are_busy() {
        let (throttle, busy) = (Throttle::new(2, Duration::MAX), AtomicUsize::new(0));
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| {
                    let _turn = throttle.wait_for_turn().unwrap();
                    assert!(busy.fetch_add(1, SeqCst) < 2);
                    std::thread::yield_now();
                    busy.fetch_sub(1, SeqCst);
                });
            }
        });
    }

    #[test]
    fn the_head_of_the_longest_path_goes_first_though_it_asks_last() {
        let mut graph = graph::Graph::unordered(4);
        graph.order(2, 3);
        let shared = std::sync::Arc::new((Throttle::new(1, Duration::MAX), Mutex::new(Vec::new())));
        let wait_for_queue = |throttle: &Throttle, length| {
            while throttle.queue().tickets < length {
                std::thread::yield_now();
            }
        };
        let (blocker, for_work) = (shared.0.wait_for_turn().unwrap(), shared.clone());
        let work = move |node| {
            wait_for_queue(&for_work.0, if node == 2 { 3 } else { 0 });
            for_work.0.wait_for_turn().map(|_turn| for_work.1.lock().unwrap().push(node))
        };
        let policy = graph::Policy { limit: 9, keep_going: false, backwards: false };
        std::thread::scope(|scope| {
            scope.spawn(|| graph::drive(&graph, policy, [].into(), work, |_, _| {}));
            wait_for_queue(&shared.0, 4);
            drop(blocker);
        });
        assert_eq!(*shared.1.lock().unwrap(), [2, 0, 1, 3]);
    }

    #[test]
    fn a_process_that_has_run_for_long_makes_room() {
        let throttle = Throttle::new(1, Duration::from_millis(1));
        let _waiting_for_pods = throttle.wait_for_turn().unwrap();
        assert!(throttle.wait_for_turn().is_ok());
    }
}
