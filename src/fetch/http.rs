//! HTTP, with the system's certificate roots, and proxy variables as Go reads them.

use std::io::{self, Read};
use std::sync::{Arc, LazyLock, mpsc};
use std::time::{Duration, Instant};

use backon::ExponentialBuilder;
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::ProxyProtocol;
use ureq::tls::{RootCerts, TlsConfig, TlsConfigBuilder};
use url::Url;

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::{duration, log, process, redact, wait};

const MAX_BODY_BYTES: usize = 512 << 20;
/// About 16 seconds in all.
const RETRY_DELAYS: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(6);
const SILENCE_VARIABLE: &str = "RRUN_DOWNLOAD_TIMEOUT";
const MAX_REDIRECTS: usize = 10;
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
    /// How long the server may send nothing. `None` leaves that to [`silence_limit`].
    pub silence: Option<Duration>,
}

impl Request {
    pub fn get(url: &str) -> Self {
        let timeout = Duration::from_secs(600);
        Self { method: "GET".into(), url: url.into(), headers: vec![], body: None, timeout, silence: None }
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

    /// Undoes a `Content-Encoding`.
    pub fn decoded(mut self, url: &str) -> Result<Self> {
        if self.header("content-encoding") == Some("gzip") && !self.body.is_empty() {
            let decoded = read(flate2::read::MultiGzDecoder::new(&self.body[..]), &|| true);
            self.body = decoded.map_err(|error| failure(&Request::get(url), &error))?;
        }
        Ok(self)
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
    send_raw(request)?.decoded(&request.url)
}

/// The same, with the body as it has come.
pub fn send_raw(request: &Request) -> Result<Response> {
    watched(request)?.map_err(|error| failure(request, &error))
}

/// How long a server may send nothing during a download.
pub fn silence_limit() -> Result<Duration> {
    let given = process::variable(SILENCE_VARIABLE).map(|text| duration::parse(&text));
    given.unwrap_or(Ok(Duration::from_secs(30))).map_err(|error| error.about(SILENCE_VARIABLE))
}

pub fn silent(shown: &str, limit: Duration) -> Diagnostic {
    Diagnostic::new(format!("{shown} has sent nothing for {limit:?}"))
        .help(format!("if the server is just slow, allow more seconds with {SILENCE_VARIABLE}"))
        .with_kind(ErrorKind::TimedOut)
}

pub fn get(url: &str) -> Result<Vec<u8>> {
    send_with_retries(&Request::get(url))?.into_body(url)
}

/// Sends a request that is safe to repeat, a few times if the connection is lost or the server is busy.
pub fn send_with_retries(request: &Request) -> Result<Response> {
    // A busy server's response counts as an error while attempts remain, and as the result after that.
    let attempt = || match watched(request) {
        Ok(Ok(response)) if !response.is_transient() => Ok(Ok(response)),
        Ok(outcome) => Err(outcome),
        Err(error) => Ok(Err(error)),
    };
    let outcome = wait::retry_adjusted(RETRY_DELAYS, attempt, |outcome, delay| match outcome {
        Ok(response) => delay.map(|delay| response.retry_after().unwrap_or(delay).min(MAX_RETRY_AFTER)),
        Err(ureq::Error::Io(error)) if is_lost_connection(error) => delay,
        Err(_) => None,
    });
    outcome.unwrap_or_else(|outcome| outcome.map_err(|error| failure(request, &error)))?.decoded(&request.url)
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
        // Each hop chooses its proxy anew.
        .max_redirects(0)
        .user_agent(concat!("rrun/", env!("CARGO_PKG_VERSION")))
        // Some servers call a packed archive's own compression an encoding, if that is on offer.
        .accept_encoding("identity")
        .timeout_connect(Some(Duration::from_secs(20)))
        .build()
        .into()
}

/// The client has no limit on silence, and cannot be interrupted, so it runs on a thread that can be left behind.
fn watched(request: &Request) -> Result<Result<Response, ureq::Error>> {
    let (limit, (sender, news)) = (request.silence.map_or_else(silence_limit, Ok)?, mpsc::channel());
    let (own, is_stopping) = (request.clone(), process::interrupted().is_some());
    std::thread::spawn(move || sender.send(Some(exchange(own, &|| sender.send(None).is_ok()))));
    let mut last_heard = Instant::now();
    while last_heard.elapsed() < limit {
        match news.recv_timeout(Duration::from_millis(100)) {
            Ok(Some(outcome)) => return Ok(outcome),
            Ok(None) => last_heard = Instant::now(),
            Err(_) => {}
        }
        if !is_stopping {
            process::stop_if_interrupted()?;
        }
    }
    Err(silent(&show(&request.url), limit))
}

/// `heard` is called whenever something arrives, and says whether to go on.
fn exchange(mut request: Request, heard: &dyn Fn() -> bool) -> Result<Response, ureq::Error> {
    let invalid = |error: url::ParseError| ureq::Error::BadUri(error.to_string());
    let mut url = Url::parse(&request.url).map_err(invalid)?;
    log::debug(|| format!("{} {}", request.method, show(&request.url)));
    for _ in 0..=MAX_REDIRECTS {
        let (head, body) = send_once(&mut request, &mut url)?.into_parts();
        let location = head.headers.get("location").and_then(|value| value.to_str().ok());
        let status = head.status.as_u16();
        let Some(location) = location.filter(|_| heard() && matches!(status, 301..=303 | 307 | 308)) else {
            let text = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
                (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())
            };
            return Ok(Response {
                status,
                headers: head.headers.iter().map(text).collect(),
                body: read(body.into_reader(), heard)?,
            });
        };
        let next = url.join(location).map_err(invalid)?;
        if next.host() != url.host() || (url.scheme(), next.scheme()) == ("https", "http") {
            request.headers.retain(|(name, _)| !["authorization", "cookie"].contains(&&*name.to_lowercase()));
        }
        if status <= 303 && request.method != "HEAD" {
            (request.method, request.body) = ("GET".into(), None);
        }
        url = next;
    }
    Err(ureq::Error::TooManyRedirects)
}

/// Moves credentials from `url` into the request's headers.
fn send_once(request: &mut Request, url: &mut Url) -> Result<http::Response<ureq::Body>, ureq::Error> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err(ureq::Error::BadUri("it must begin with http:// or https://".into()));
    }
    if let Some((user, password)) = take_credentials(url)
        && !request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
    {
        request.headers.push(("authorization".into(), basic_auth(&user, &password)));
    }
    let mut head = http::Request::builder().method(request.method.as_str()).uri(url.as_str());
    for (name, value) in &request.headers {
        head = head.header(name, value);
    }
    match &request.body {
        Some(body) => run(head.body(body.as_slice())?, request.timeout),
        None => run(head.body(())?, request.timeout),
    }
}

fn run(
    request: http::Request<impl ureq::AsSendBody>,
    timeout: Duration,
) -> Result<http::Response<ureq::Body>, ureq::Error> {
    let proxy =
        super::proxy::for_url(request.uri(), process::variable).map_err(|_| ureq::Error::InvalidProxyUrl)?;
    let proxy = proxy.map(|url| ureq::Proxy::new(&url.to_string())).transpose()?;
    // Without its `socks-proxy` feature, the client would pass such a proxy by.
    if proxy
        .as_ref()
        .is_some_and(|proxy| !matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https))
    {
        return Err(ureq::Error::ConnectProxyFailed("only http and https proxies are supported".into()));
    }
    AGENT.run(AGENT.configure_request(request).proxy(proxy).timeout_global(Some(timeout)).build())
}

fn read(mut reader: impl Read, heard: &dyn Fn() -> bool) -> Result<Vec<u8>, ureq::Error> {
    let (mut body, mut buffer) = (Vec::new(), vec![0; 64 << 10]);
    while let length @ 1.. = reader.read(&mut buffer)?
        && heard()
    {
        body.extend(&buffer[..length]);
        if body.len() > MAX_BODY_BYTES {
            return Err(ureq::Error::BodyExceedsLimit(MAX_BODY_BYTES as u64));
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
        ureq::Error::Io(error) => match error.kind() {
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
