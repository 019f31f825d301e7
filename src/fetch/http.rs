//! HTTP, with the system's certificate roots and proxy variables.

use std::io::{self, Read};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use backon::ExponentialBuilder;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig, TlsConfigBuilder};
use url::Url;

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::{log, process, redact, wait};

const MAX_BODY_BYTES: usize = 512 << 20;
/// About 16 seconds in all.
const RETRY_DELAYS: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(6);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(20);

static AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| agent(tls()));

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<Vec<u8>>,
    /// For the whole exchange.
    pub timeout: Duration,
}

impl Request {
    pub fn get(url: &str) -> Self {
        let timeout = Duration::from_secs(600);
        Self { method: "GET".into(), url: url.into(), headers: vec![], body: None, timeout }
    }
}

pub struct Response {
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The server may answer otherwise in a moment.
    pub fn is_transient(&self) -> bool {
        self.status == 429 || self.status >= 500
    }

    pub fn retry_after(&self) -> Option<Duration> {
        self.header("retry-after")?.parse().ok().map(Duration::from_secs)
    }

    /// The body, if the status is one of success.
    pub fn into_body(self, url: &str) -> Result<Vec<u8>> {
        match http::StatusCode::from_u16(self.status).unwrap_or_default() {
            status if status.is_success() => Ok(self.body),
            status => {
                let message = format!("cannot fetch {}: the server answered {status}", show(url));
                let kind = if self.is_transient() { ErrorKind::Transient } else { ErrorKind::Other };
                Err(Diagnostic::new(message).with_kind(kind))
            }
        }
    }
}

/// Sends a request once. Any status is a success.
pub fn send(request: &Request) -> Result<Response> {
    exchange(request).map_err(|error| failure(request, &error))
}

pub fn get(url: &str) -> Result<Vec<u8>> {
    send_with_retries(&Request::get(url))?.into_body(url)
}

/// Sends a request that is safe to repeat, a few times if the connection is lost or the server is busy.
pub fn send_with_retries(request: &Request) -> Result<Response> {
    // A busy server's response counts as an error while attempts remain, and as the result after that.
    let attempt = || match exchange(request) {
        Ok(response) if !response.is_transient() => Ok(response),
        outcome => Err(outcome),
    };
    let outcome = wait::retry_adjusted(RETRY_DELAYS, attempt, |outcome, delay| match outcome {
        Ok(response) => delay.map(|delay| response.retry_after().unwrap_or(delay).min(MAX_RETRY_AFTER)),
        Err(ureq::Error::Io(error)) if is_lost_connection(error) => delay,
        Err(_) => None,
    });
    outcome.or_else(|outcome| outcome.map_err(|error| failure(request, &error)))
}

/// A URL without its user and password, and without the values of parameters that may be credentials.
pub fn show(url: &str) -> String {
    let (address, query) = url.split_once('?').map_or((url, None), |(address, query)| (address, Some(query)));
    let mut shown = match address.split_once("://") {
        Some((scheme, rest)) => {
            let authority = rest.split('/').next().unwrap_or_default();
            let has_bad_port =
                authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
            // A password with a bare slash in it runs on past the apparent host.
            let at = authority.rfind('@').or_else(|| rest.find('@').filter(|_| has_bad_port));
            format!("{scheme}://{}", &rest[at.map_or(0, |at| at + 1)..])
        }
        None => address.to_owned(),
    };
    for (index, pair) in query.into_iter().flat_map(|query| query.split('&')).enumerate() {
        shown.push(if index == 0 { '?' } else { '&' });
        match pair.split_once('=') {
            Some((name, _)) if !["ref", "depth", "cache", "archive", "version"].contains(&name) => {
                shown += &format!("{name}={}", redact::MASK);
            }
            _ => shown += pair,
        }
    }
    shown
}

/// A part of a URL, with its `%` escapes undone.
pub fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The value of an `Authorization` header.
pub fn basic_auth(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// A user without a password is a token, unless it is as short as a name.
pub(super) fn holds_secret(url: &Url) -> bool {
    url.password().is_some_and(|password| !password.is_empty()) || url.username().len() >= 20
}

/// Takes the user and the password out of `url`, and hides them from then on.
pub(super) fn take_credentials(url: &mut Url) -> Option<(String, String)> {
    let (user, password) = (decode(url.username()), decode(url.password().unwrap_or_default()));
    if user.is_empty() && password.is_empty() {
        return None;
    }
    redact::register(url.password().unwrap_or_default());
    redact::register(if password.is_empty() && holds_secret(url) { &user } else { &password });
    url.set_password(None).and_then(|()| url.set_username("")).ok()?;
    Some((user, password))
}

#[allow(deprecated, reason = "the kube crate uses ring too, and the other provider is a large C build")]
fn tls() -> TlsConfigBuilder {
    TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
}

fn agent(tls: TlsConfigBuilder) -> ureq::Agent {
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .user_agent(concat!("rrun/", env!("CARGO_PKG_VERSION")))
        // Some servers call a packed archive's own compression an encoding, if that is on offer.
        .accept_encoding("identity")
        .timeout_connect(Some(Duration::from_secs(20)))
        .build()
        .into()
}

fn exchange(request: &Request) -> Result<Response, ureq::Error> {
    let mut url = Url::parse(&request.url).map_err(|error| ureq::Error::BadUri(error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(ureq::Error::BadUri("it must begin with http:// or https://".into()));
    }
    let credentials = take_credentials(&mut url);
    log::debug(|| format!("{} {}", request.method, show(&request.url)));
    let mut head = http::Request::builder().method(request.method.as_str()).uri(url.as_str());
    for (name, value) in &request.headers {
        head = head.header(name, value);
    }
    if let Some((user, password)) = credentials
        && !request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
    {
        head = head.header("authorization", basic_auth(&user, &password));
    }
    let (head, body) = match &request.body {
        Some(body) => run(head.body(body.as_slice())?, request.timeout),
        None => run(head.body(())?, request.timeout),
    }?
    .into_parts();
    let headers = head.headers.iter();
    let headers =
        headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    Ok(Response { status: head.status.as_u16(), headers: headers.collect(), body: read(body.into_reader())? })
}

fn run(
    request: http::Request<impl ureq::AsSendBody>,
    timeout: Duration,
) -> Result<http::Response<ureq::Body>, ureq::Error> {
    AGENT.run(AGENT.configure_request(request).timeout_global(Some(timeout)).build())
}

fn read(mut reader: impl Read) -> Result<Vec<u8>, ureq::Error> {
    let mut body = Vec::new();
    while reader.by_ref().take(64 << 10).read_to_end(&mut body)? > 0 {
        if body.len() > MAX_BODY_BYTES {
            return Err(ureq::Error::BodyExceedsLimit(MAX_BODY_BYTES as u64));
        }
        if process::interrupted().is_some() {
            return Err(io::Error::other("interrupted").into());
        }
    }
    Ok(body)
}

fn is_lost_connection(error: &io::Error) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionRefused, ConnectionReset, UnexpectedEof};
    matches!(
        error.kind(),
        BrokenPipe | ConnectionAborted | ConnectionRefused | ConnectionReset | UnexpectedEof
    )
}

fn kind_of(error: &ureq::Error) -> ErrorKind {
    use io::ErrorKind::{HostUnreachable, NetworkUnreachable, TimedOut};
    match error {
        ureq::Error::HostNotFound => ErrorKind::UnknownHost,
        ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed => ErrorKind::Transient,
        ureq::Error::Io(error) | ureq::Error::Decompress(_, error) => match error.kind() {
            HostUnreachable | NetworkUnreachable | TimedOut => ErrorKind::Transient,
            _ if is_lost_connection(error) => ErrorKind::Transient,
            // The standard library gives the resolver's errors neither a kind nor a code.
            _ if error.to_string().starts_with("failed to lookup address") => ErrorKind::UnknownHost,
            _ => ErrorKind::Other,
        },
        _ => ErrorKind::Other,
    }
}

fn failure(request: &Request, error: &ureq::Error) -> Diagnostic {
    let reason = match error {
        ureq::Error::Io(error) => error.to_string(),
        ureq::Error::BadUri(reason) => format!("not a valid URL: {reason}"),
        ureq::Error::BodyExceedsLimit(limit) => format!("the answer is larger than {} MiB", limit >> 20),
        other => other.to_string(),
    };
    Diagnostic::new(format!("{} {} failed: {reason}", request.method, show(&request.url)))
        .with_kind(kind_of(error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_gets_its_kind_from_the_status_or_the_clients_error() {
        let answered = |status| Response { status, headers: vec![], body: vec![] }.into_body("http://a:503/");
        assert!([429, 503].into_iter().all(|status| answered(status).unwrap_err().is(ErrorKind::Transient)));
        assert!(answered(401).unwrap_err().is(ErrorKind::Other));
        let cases = [
            (ureq::Error::Io(io::ErrorKind::ConnectionRefused.into()), ErrorKind::Transient),
            (ureq::Error::HostNotFound, ErrorKind::UnknownHost),
            (ureq::Error::Tls("bad certificate"), ErrorKind::Other),
        ];
        for (error, kind) in cases {
            assert_eq!(failure(&Request::get("http://timeout/"), &error).kind(), kind, "{error}");
        }
    }
}
