//! What the API server answered, or why it did not, and what kind of error that is.

use std::error::Error;
use std::io;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::text;
use crate::diagnostic::ErrorKind;

pub struct Response {
    pub status: u16,
    /// What is not JSON stands as a string.
    pub body: Json,
    pub(super) retry_after: Duration,
    pub(super) date: Option<Timestamp>,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The server's own words.
    pub fn message(&self) -> String {
        match self.body.as_str().unwrap_or(text(&self.body, "/message")).trim() {
            "" => format!("the server answered with status {}", self.status),
            page if self.body.is_string() => format!("{page:.300} (status {})", self.status),
            message => message.to_owned(),
        }
    }

    /// Server-side apply refuses a list whose items repeat their key, or lack it.
    pub fn has_unkeyed_list(&self) -> bool {
        self.error_kind() == ErrorKind::SchemaViolation
            && ["duplicate entries for key", "omits all key fields", "omits key field"]
                .iter()
                .any(|words| self.message().contains(words))
    }

    /// The server gives 403, 422 and 500 for several things, which only its message tells apart.
    pub fn error_kind(&self) -> ErrorKind {
        const BAD_REQUESTS: [&str; 4] =
            ["failed to create typed", "failed to create manager", "request is too large", "larger than max"];
        const IMMUTABLE: [&str; 5] =
            [" immutable", "may not change", "may not be changed", "cannot change", "can not be less than"];
        let says = |words: &str| text(&self.body, "/message").contains(words);
        match self.status {
            403 if says(" is forbidden: User ") => ErrorKind::Forbidden,
            409 => ErrorKind::Conflict,
            422 if says("Forbidden: updates") => ErrorKind::UpdateForbidden,
            422 if IMMUTABLE.into_iter().any(says) => ErrorKind::Immutable,
            422 => ErrorKind::Invalid,
            400 | 500 if says("failed to create typed patch object") => ErrorKind::SchemaViolation,
            500 if BAD_REQUESTS.into_iter().any(says) => ErrorKind::Other,
            429 | 500 | 502.. => ErrorKind::Transient,
            _ => ErrorKind::Other,
        }
    }
}

pub struct NoAnswer {
    pub reason: String,
    /// The connection was refused or dropped, as when the server restarts.
    pub is_lost_connection: bool,
}

impl NoAnswer {
    pub fn of(error: &(dyn Error + 'static)) -> Self {
        use io::ErrorKind::{ConnectionAborted, ConnectionRefused, ConnectionReset, TimedOut, UnexpectedEof};
        // An I/O error's `source` passes over the error that it wraps.
        let causes: Vec<_> = std::iter::successors(Some(error), |&error| {
            let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
            wrapped.map(|inner| inner as &(dyn Error + 'static)).or(error.source())
        })
        .collect();
        let is_lost = |cause: &&(dyn Error + 'static)| match cause.downcast_ref::<io::Error>() {
            Some(error) => matches!(
                error.kind(),
                ConnectionAborted | ConnectionRefused | ConnectionReset | TimedOut | UnexpectedEof
            ),
            None => cause
                .downcast_ref::<hyper_util::client::legacy::Error>()
                .is_some_and(|error| !error.is_connect()),
        };
        let root = causes.last().unwrap_or(&error).to_string();
        let reason = root.split(" (os error").next().unwrap_or_default().to_owned();
        Self { reason, is_lost_connection: causes.iter().any(is_lost) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn response(status: u16, body: Json) -> Response {
        Response { status, body, retry_after: Duration::ZERO, date: None }
    }

    #[test]
    fn a_status_gives_the_kind_of_error() {
        for (status, message, kind) in [
            (429, "", ErrorKind::Transient),
            (503, "", ErrorKind::Transient),
            (500, "etcdserver: leader changed", ErrorKind::Transient),
            (
                500,
                "failed to create typed patch object: .dta: field not declared",
                ErrorKind::SchemaViolation,
            ),
            (500, "etcdserver: request is too large", ErrorKind::Other),
            (501, "", ErrorKind::Other),
            (409, "", ErrorKind::Conflict),
            (422, "", ErrorKind::Invalid),
            (422, "spec.selector: Invalid value: {}: field is immutable", ErrorKind::Immutable),
            (422, "spec: Forbidden: updates to statefulset spec", ErrorKind::UpdateForbidden),
            (403, "secrets is forbidden: User \"dev\" cannot list", ErrorKind::Forbidden),
            (403, "pods \"web\" is forbidden: exceeded quota", ErrorKind::Other),
        ] {
            assert_eq!(
                response(status, json!({"message": message})).error_kind(),
                kind,
                "{status} {message}"
            );
        }
    }

    #[test]
    fn a_message_is_the_servers_own() {
        assert_eq!(response(403, json!({"message": "no"})).message(), "no");
        assert_eq!(response(502, json!("Bad Gateway\n")).message(), "Bad Gateway (status 502)");
        assert_eq!(response(502, json!("")).message(), "the server answered with status 502");
    }
}
