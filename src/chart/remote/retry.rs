//! Retries for a chart server that is unavailable or busy.

use std::time::{Duration, Instant};

use crate::diagnostic::{Diagnostic, ErrorKind};
use crate::{log, wait};

const DELAYS_MS: [u64; 8] = [250, 500, 1000, 2000, 3000, 3000, 4000, 4000];
/// No attempt starts later than this after the first.
const TIMEOUT: Duration = Duration::from_secs(30);
/// A name that does not resolve is a typo, or a machine that is offline, far more often than an outage.
const UNKNOWN_HOST_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Failure {
    pub error: Diagnostic,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn is_transient(&self) -> bool {
        matches!(self.error.kind(), ErrorKind::Transient | ErrorKind::UnknownHost | ErrorKind::TimedOut)
    }
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self { error, retry_after: None }
    }
}

pub fn with_retries<T>(attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    let started = Instant::now();
    wait::retry_adjusted(DELAYS_MS.map(Duration::from_millis).into_iter(), attempt, |failure, delay| {
        let delay = delay?.max(failure.retry_after.unwrap_or_default());
        let is_late = failure.error.is(ErrorKind::TimedOut)
            || delay >= TIMEOUT.saturating_sub(started.elapsed())
            || failure.error.is(ErrorKind::UnknownHost) && started.elapsed() > UNKNOWN_HOST_TIMEOUT;
        (failure.is_transient() && !is_late)
            .then_some(delay)
            .inspect(|delay| log::debug(|| format!("trying again in {delay:?}: {}", failure.error.message())))
    })
}
