//! Every wait that an interrupt must end: a pause, a polling loop, and retries.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, BlockingRetryable};

use crate::diagnostic::Result;
use crate::process::{interrupted, stop_if_interrupted};

pub fn pause(length: Duration) -> Result<()> {
    let started = Instant::now();
    loop {
        stop_if_interrupted()?;
        match length.checked_sub(started.elapsed()) {
            Some(left) => std::thread::sleep(left.min(Duration::from_millis(25))),
            None => return Ok(()),
        }
    }
}

/// Paces a loop: quick at first, then once a second.
pub struct Poll {
    started: Instant,
    timeout: Duration,
    delay: Duration,
}

impl Poll {
    pub fn new(timeout: Duration) -> Self {
        Self { started: Instant::now(), timeout, delay: Duration::from_millis(20) }
    }

    /// Waits for the next turn, or says that time is up.
    pub fn again(&mut self) -> Result<bool> {
        let left = self.timeout.saturating_sub(self.started.elapsed());
        pause(self.delay.min(left))?;
        self.delay = (self.delay * 3 / 2).min(Duration::from_secs(1));
        Ok(!left.is_zero())
    }
}

/// Repeats `attempt` after each of `delays`, while `should_retry` says so. An interrupt ends it with the last error.
pub fn retry<T, E: Clone>(
    delays: impl BackoffBuilder,
    mut attempt: impl FnMut() -> Result<T, E>,
    mut should_retry: impl FnMut(&E) -> bool,
) -> Result<T, E> {
    let mut last_error = None;
    let unless_interrupted = || match last_error.take().filter(|_| interrupted().is_some()) {
        Some(error) => Err(error),
        None => attempt().inspect_err(|error| last_error = Some(error.clone())),
    };
    unless_interrupted
        .retry(delays)
        .sleep(|delay| _ = pause(delay))
        .when(|error| interrupted().is_none() && should_retry(error))
        .call()
}
