//! Keeps many releases from starting more helm processes than the machine can run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, Result};
use crate::process;

pub struct Throttle {
    limit: usize,
    /// A process older than this is taken to be waiting for the cluster, and no longer counts.
    busy_for: Duration,
    queue: Mutex<Queue>,
    changed: Condvar,
}

/// By ticket, so that processes start in the order in which the scheduler asked.
#[derive(Default)]
struct Queue {
    tickets: u64,
    waiting: BTreeSet<u64>,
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
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_for_turn(&self) -> Result<Turn<'_>> {
        const POLL: Duration = Duration::from_millis(100);
        let mut queue = self.queue();
        queue.tickets += 1;
        let ticket = queue.tickets;
        queue.waiting.insert(ticket);
        let admitted = loop {
            queue.busy.retain(|_, started| started.elapsed() < self.busy_for);
            if process::interrupted().is_some() {
                break false;
            }
            if queue.busy.len() < self.limit && queue.waiting.first() == Some(&ticket) {
                break true;
            }
            queue = self.changed.wait_timeout(queue, POLL).unwrap_or_else(PoisonError::into_inner).0;
        };
        queue.waiting.remove(&ticket);
        self.changed.notify_all();
        if !admitted {
            return Err(Diagnostic::new("interrupted before helm started"));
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
    fn a_process_that_has_run_for_long_makes_room() {
        let throttle = Throttle::new(1, Duration::from_millis(1));
        let _waiting_for_pods = throttle.wait_for_turn().unwrap();
        assert!(throttle.wait_for_turn().is_ok());
    }
}
