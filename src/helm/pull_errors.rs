//! Gives a kind to helm's errors from chart repositories and registries, of which it reports only the text.

use lazy_regex::regex;

use crate::diagnostic::{Diagnostic, ErrorKind};

pub fn classify(error: Diagnostic) -> Diagnostic {
    let transient = [
        regex!(r"(?i)connection (refused|reset|aborted|failed)|broken pipe|\bEOF\b|end of file"),
        regex!("(?i)timeout|timed out|peer disconnected|unreachable|no route to host|server misbehaving"),
        regex!(r"(?i)(answered|status code|status:?| :) (429|5\d\d)\b|toomanyrequests"),
    ];
    match error.message() {
        text if regex!("(?i)no such host|host not found|lookup address").is_match(text) => {
            error.with_kind(ErrorKind::UnknownHost)
        }
        text if transient.iter().any(|words| words.is_match(text)) => error.with_kind(ErrorKind::Transient),
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unavailable_or_busy_server_gives_a_transient_error() {
        let cases = [
            ("dial tcp 127.0.0.1:1: connect: connection refused", ErrorKind::Transient),
            ("failed to fetch http://a/index.yaml : 503 Service Unavailable", ErrorKind::Transient),
            ("response status code 429: Too Many Requests", ErrorKind::Transient),
            ("dial tcp: lookup a: no such host", ErrorKind::UnknownHost),
            ("failed to fetch http://a:503/index.yaml : 401 Unauthorized", ErrorKind::Other),
            ("x509: certificate signed by unknown authority", ErrorKind::Other),
            ("127.0.0.1:500/web:5.0.0: not found", ErrorKind::Other),
        ];
        for (message, kind) in cases {
            assert_eq!(classify(Diagnostic::new(message)).kind(), kind, "{message}");
        }
    }
}
