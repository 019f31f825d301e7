//! Every wait that an interrupt must end: a pause, a polling loop, and retries.

use std::iter::repeat;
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
pub fn retry<T, E>(
    delays: impl BackoffBuilder,
    attempt: impl FnMut() -> Result<T, E>,
    mut should_retry: impl FnMut(&E) -> bool,
) -> Result<T, E> {
    retry_adjusted(delays, attempt, |error, delay| should_retry(error).then_some(delay?))
}

/// Like [`retry`], but `adjust` gets the error and the next delay, and returns the delay to use or `None` to stop.
pub fn retry_adjusted<T, E>(
    delays: impl BackoffBuilder,
    attempt: impl FnMut() -> Result<T, E>,
    mut adjust: impl FnMut(&E, Option<Duration>) -> Option<Duration>,
) -> Result<T, E> {
    let mut delays = delays.build();
    // backon's blocking sleeper can neither see the error nor fail, so the pause is part of the decision.
    let has_waited = |error: &E| {
        interrupted().is_none() && adjust(error, delays.next()).is_some_and(|delay| pause(delay).is_ok())
    };
    attempt.retry(repeat(Duration::ZERO)).when(has_waited).call()
}
