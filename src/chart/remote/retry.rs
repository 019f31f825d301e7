//! Bounded patience with a server that is away or busy.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;

use crate::diagnostic::Diagnostic;
use crate::{log, process};

const PAUSES_MS: [u64; 8] = [250, 500, 1000, 2000, 3000, 3000, 4000, 4000];
/// No attempt starts later than this after the first.
const PATIENCE: Duration = Duration::from_secs(30);

const SHORT_PATIENCE: Duration = Duration::from_secs(3);
const UNRESOLVED: [&str; 3] = ["no such host", "host not found", "lookup address"];

/// How helm and the HTTP client word the faults that may pass.
static PASSING: LazyLock<Regex> = LazyLock::new(|| {
    let network = r"connection (refused|reset|aborted|failed)|broken pipe|timeout|timed out|\bEOF\b|end of file|peer disconnected";
    let route = "unreachable|no route to host|no such host|host not found|lookup address|server misbehaving";
    let status = r"(answered|status code|status:?| :) (429|5\d\d)\b|toomanyrequests";
    Regex::new(&format!("(?i){network}|{route}|{status}")).expect("a valid pattern")
});

#[derive(Clone)]
pub struct Failure {
    pub error: Diagnostic,
    pub is_passing: bool,
    /// From `Retry-After`.
    pub asked_pause: Option<Duration>,
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self { is_passing: PASSING.is_match(error.message()), error, asked_pause: None }
    }
}

pub fn patiently<T>(mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    let (started, mut pauses) = (Instant::now(), PAUSES_MS.into_iter().map(Duration::from_millis));
    loop {
        let failure = match attempt() {
            Err(failure) if failure.is_passing => failure,
            outcome => return outcome,
        };
        // A name that does not resolve is a slip, or a machine that is offline, far more often than an outage.
        if started.elapsed() > SHORT_PATIENCE
            && UNRESOLVED.iter().any(|words| failure.error.message().contains(words))
        {
            return Err(failure);
        }
        let pause = pauses.next().map(|pause| pause.max(failure.asked_pause.unwrap_or_default()));
        let Some(pause) = pause.filter(|pause| *pause < PATIENCE.saturating_sub(started.elapsed())) else {
            return Err(failure);
        };
        log::debug(|| format!("trying again in {pause:?}: {}", failure.error.message()));
        let end = Instant::now() + pause;
        while Instant::now() < end {
            if process::interrupted().is_some() {
                return Err(failure);
            }
            std::thread::sleep(Duration::from_millis(25));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_faults_that_may_pass_are_tried_again() {
        let cases = [
            ("dial tcp 127.0.0.1:1: connect: connection refused", true),
            ("failed to fetch http://a/index.yaml : 503 Service Unavailable", true),
            ("response status code 429: Too Many Requests", true),
            ("failed to fetch http://a:503/index.yaml : 401 Unauthorized", false),
            ("x509: certificate signed by unknown authority", false),
            ("127.0.0.1:500/web:5.0.0: not found", false),
        ];
        for (message, passes) in cases {
            assert_eq!(Failure::from(Diagnostic::new(message)).is_passing, passes, "{message}");
        }
    }
}
