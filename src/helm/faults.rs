//! Tells helm's failures apart by their words, which are all that it gives.

use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result};
use crate::{log, wait};

/// What Kubernetes' client says of a server that is away, busy or still starting.
const PASSING: &[&str] = &[
    "connection refused",
    "connection reset",
    "broken pipe",
    ": EOF",
    "unexpected EOF",
    "i/o timeout",
    "TLS handshake timeout",
    "http2: ",
    "server closed idle connection",
    "server is currently unable to handle the request",
    "server was unable to return a response",
    "too many requests",
    "Too many requests",
    "TooManyRequests",
    "an error on the server (",
    "Internal error occurred",
    "apiserver not ready",
    "apiserver is shutting down",
    "ServiceUnavailable",
    "etcdserver: ",
    "could not get server version",
    "could not get information about the resource",
    "cluster unreachable",
    "query: failed to query with labels",
    "create: failed to create",
    "update: failed to update",
    // Helm keeps the cause to itself.
    "failed to delete release",
];

/// These come with some of the words above, and will not pass.
const LASTING: &[&str] = &[
    "is forbidden",
    "Unauthorized",
    "provide credentials",
    "x509:",
    "is invalid",
    "too large",
    "Too long",
    "not found",
    "does not exist",
];

/// Whether the same command may well succeed in a moment.
pub fn is_passing(error: &Diagnostic) -> bool {
    let says = |words: &[&str]| words.iter().any(|words| error.message().contains(words));
    says(PASSING) && !says(LASTING)
}

/// About 30 seconds in all.
pub fn retry_delays() -> impl Iterator<Item = Duration> {
    [1, 2, 4, 8, 15].into_iter().map(Duration::from_secs)
}

/// For a command that is safe to repeat.
pub(super) fn patiently<T>(command: impl Fn() -> Result<T>) -> Result<T> {
    for delay in retry_delays() {
        match command() {
            Err(error) if is_passing(&error) => {
                log::debug(|| format!("will try helm again: {}", error.message()));
                wait::pause(delay).map_err(|_| error)?;
            }
            result => return result,
        }
    }
    command()
}

/// Whether helm gave up, before any write, over a kind that the cluster does not serve.
pub fn lacks_kind(error: &Diagnostic) -> bool {
    error.message().contains("no matches for kind") && !error.message().contains(" hook ")
}

/// Whether an upgrade failed in the way that `updateStrategy: reinstallIfForbidden` is for.
pub fn forbids_update(error: &Diagnostic) -> bool {
    error.message().contains("Forbidden: updates")
}

/// Whether helm found someone else at work on the release.
pub fn met_another(error: &Diagnostic) -> bool {
    ["another operation", "release: already exists", "name that is still in use"]
        .iter()
        .any(|words| error.message().contains(words))
}

/// Whether `atomic` has made helm roll back or uninstall what it had begun.
pub fn undid_itself(error: &Diagnostic) -> bool {
    ["has been rolled back", "has been uninstalled"].iter().any(|words| error.message().contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_server_that_is_away_or_busy_is_tried_again() {
        let passes = |message: &str| is_passing(&Diagnostic::new(message));
        assert!(passes(
            "Kubernetes cluster unreachable: Get \"https://127.0.0.1:1/version\": connect: connection refused"
        ));
        assert!(passes(
            "UPGRADE FAILED: the server is currently unable to handle the request (patch configmaps web)"
        ));
        assert!(!passes(
            "query: failed to query with labels: secrets is forbidden: User \"dev\" cannot list"
        ));
        assert!(!passes("UPGRADE FAILED: context deadline exceeded"));
    }
}
