//! Gives helm's errors their kind. Its text is all that helm offers, and nothing else in rrun reads it.

use std::time::Duration;

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::{log, wait};

/// What Kubernetes' client says of a server that is unavailable, busy or still starting.
const TRANSIENT: &[&str] = &[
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

/// These come with some of the words above, and a retry does not help.
const PERMANENT: &[&str] = &[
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

/// What helm says of a wait that has timed out, and of a hook that has failed.
const NOT_READY: &[&str] = &[
    "context deadline",
    "timed out waiting",
    " not ready",
    "hooks failed",
    "failed pre-",
    "failed post-",
    " failed: job ",
];

/// After these, helm quotes what a chart, an object's status or a webhook has said, which may be anything.
const QUOTING: &[&str] =
    &["execution error at", "resource not ready", " not ready. status:", "denied the request"];

/// About 30 seconds in all.
pub const RETRY_DELAYS: [Duration; 5] = {
    let seconds = Duration::from_secs;
    [seconds(1), seconds(2), seconds(4), seconds(8), seconds(15)]
};

pub(super) fn classified(error: Diagnostic) -> Diagnostic {
    let kind = kind_of(error.message());
    error.with_kind(kind)
}

fn kind_of(text: &str) -> ErrorKind {
    let has_waited = NOT_READY.iter().any(|phrase| text.contains(phrase));
    let own_end = QUOTING.iter().filter_map(|phrase| text.find(phrase)).min();
    let text = &text[..own_end.unwrap_or(text.len())];
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    if says(&["another operation", "release: already exists", "name that is still in use"]) {
        ErrorKind::Conflict
    } else if says(TRANSIENT) && !says(PERMANENT) {
        ErrorKind::Transient
    } else if says(&["no matches for kind"]) && !says(&[" hook "]) {
        // Helm builds a hook's objects only after it has begun to write.
        ErrorKind::MissingKind
    } else if says(&["ownership metadata"]) {
        ErrorKind::NotOwned
    } else if says(&[" is invalid: "]) && says(&["Forbidden: updates"]) {
        ErrorKind::UpdateForbidden
    } else if says(&["release: not found"]) {
        ErrorKind::NotFound
    } else if has_waited {
        ErrorKind::NotReady
    } else {
        ErrorKind::Other
    }
}

/// For a command that is safe to repeat.
pub(super) fn with_retries<T>(command: impl Fn() -> Result<T>) -> Result<T> {
    let attempt =
        || command().inspect_err(|error| log::debug(|| format!("helm failed: {}", error.message())));
    wait::retry(RETRY_DELAYS.into_iter(), attempt, |error| error.is(ErrorKind::Transient))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helms_text_gives_the_kind_of_error() {
        use ErrorKind::*;
        for (text, kind) in [
            (
                "Kubernetes cluster unreachable: Get \"https://api/version\": connect: connection refused",
                Transient,
            ),
            (
                "UPGRADE FAILED: the server is currently unable to handle the request (patch configmaps web)",
                Transient,
            ),
            ("query: failed to query with labels: secrets is forbidden: User \"dev\" cannot list", Other),
            ("UPGRADE FAILED: context deadline exceeded", NotReady),
            ("UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress", Conflict),
            ("resource mapping not found for name: \"a\": no matches for kind \"Kiln\"", MissingKind),
            (
                "unable to build kubernetes object for pre-install hook a.yaml: no matches for kind \"Kiln\"",
                Other,
            ),
            ("ConfigMap \"a\" exists and cannot be imported: invalid ownership metadata", NotOwned),
            (
                "StatefulSet.apps \"db\" is invalid: spec: Forbidden: updates to statefulset spec",
                UpdateForbidden,
            ),
            ("execution error at (db/templates/a.yaml:1:3): Forbidden: updates are manual", Other),
            ("resource Kiln/a/b not ready. status: InProgress, message: connection refused", NotReady),
            ("admission webhook \"w\" denied the request: another operation timed out: i/o timeout", Other),
            ("uninstall: Release not loaded: web: release: not found", NotFound),
        ] {
            assert_eq!(kind_of(text), kind, "{text}");
        }
    }
}
