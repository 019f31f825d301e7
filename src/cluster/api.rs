//! Requests to one API server, with bounded retries. All that rrun sends is safe to send twice.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use backon::ExponentialBuilder;
use http::{Method, header};
use jiff::Timestamp;
use kube::Client;
use serde_json::Value as Json;

use super::credentials::Credentials;
use super::kubeconfig::Connection;
use super::response::NoAnswer;
pub use super::response::Response;
use super::{credentials, lock, transport};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::process::stop_if_interrupted;
use crate::{log, process, runtime, wait};

const RETRY_FOR: Duration = Duration::from_secs(30);
/// How long to try a server that has never answered.
const FIRST_CONTACT: Duration = Duration::from_secs(12);
/// For the first request, and for those made while rrun is stopping.
const SHORT_TIMEOUT: Duration = Duration::from_secs(10);
const URGENT_TIMEOUT: Duration = Duration::from_secs(5);
/// The server itself gives up after 60 s.
const TIMEOUT: Duration = Duration::from_secs(65);
/// A server that has just started refuses everyone until it has read its roles.
const WARM_UP: Duration = Duration::from_secs(5);
const ANY_TEXT: &str = "*/*";

#[derive(Clone)]
pub struct Request {
    method: Method,
    path: String,
    accept: &'static str,
    body: Option<(&'static str, Vec<u8>)>,
    final_status: Option<u16>,
    is_urgent: bool,
    is_retried: bool,
}

impl Request {
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self {
            method,
            path: path.into(),
            accept: "application/json",
            body: None,
            final_status: None,
            is_urgent: false,
            is_retried: true,
        }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.path.push(if self.path.contains('?') { '&' } else { '?' });
        self.path.push_str(name);
        self.path.push('=');
        self.path.extend(url::form_urlencoded::byte_serialize(value.as_bytes()));
        self
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn body(self, content_type: &'static str, body: &Json) -> Self {
        Self { body: Some((content_type, yaml_safe(body).into_bytes())), ..self }
    }

    /// Soon tries a new connection if the present one is silent.
    pub fn urgent(self) -> Self {
        Self { is_urgent: true, ..self }
    }

    pub fn once(self) -> Self {
        Self { is_retried: false, ..self.urgent() }
    }

    /// A success stays text, even if it looks like JSON.
    pub fn for_text(self) -> Self {
        self.accept(ANY_TEXT)
    }

    /// Takes this status for an answer, where it would be retried.
    pub fn settle_for(self, status: u16) -> Self {
        Self { final_status: Some(status), ..self }
    }
}

#[derive(Clone)]
struct Session {
    client: Client,
    started: Instant,
    credentials: Arc<Credentials>,
}

/// Why the session that started at this time must be replaced.
#[derive(Clone, Copy, PartialEq)]
enum Stale {
    Refused(Instant),
    Disconnected(Instant),
}

pub struct Api {
    connection: Connection,
    session: Mutex<Option<Session>>,
    reachable: OnceLock<Result<Json>>,
    has_answered: AtomicBool,
    last_unavailable: Mutex<Option<Instant>>,
    /// The server's time at its first answer.
    clock: OnceLock<(Timestamp, Instant)>,
}

impl Api {
    pub fn new(connection: Connection) -> Self {
        Self {
            connection,
            session: Mutex::default(),
            reachable: OnceLock::new(),
            has_answered: AtomicBool::new(false),
            last_unavailable: Mutex::default(),
            clock: OnceLock::new(),
        }
    }

    pub fn context(&self) -> &str {
        &self.connection.context
    }

    pub fn key(&self) -> &str {
        &self.connection.key
    }

    pub fn now(&self) -> Timestamp {
        self.clock
            .get()
            .and_then(|(then, seen)| then.checked_add(seen.elapsed()).ok())
            .unwrap_or_else(Timestamp::now)
    }

    pub fn address(&self) -> String {
        self.connection.config.cluster_url.to_string().trim_end_matches('/').into()
    }

    pub fn authority(&self) -> Option<&[Vec<u8>]> {
        self.connection.config.root_cert.as_deref().filter(|certificates| !certificates.is_empty())
    }

    pub fn shares_authority(&self, other: &Self) -> bool {
        self.authority().is_some() && self.authority() == other.authority()
    }

    /// "context `name` (server)".
    pub fn place(&self) -> String {
        match (self.context(), self.address()) {
            ("", server) => format!("the cluster at {server}"),
            (context, server) => format!("context `{context}` ({server})"),
        }
    }

    pub fn check_reachable(&self) -> Result<()> {
        self.first_answer().map(drop)
    }

    /// What the server says of its version, if the user may ask.
    pub fn first_answer(&self) -> Result<&Json> {
        let check = || match self.send_with_retries(&Request::get("/version"))? {
            response if response.is_success() || response.status == 403 => Ok(response.body),
            response if response.status == 401 => Err(Diagnostic::new(format!(
                "{} refuses the credentials: {}",
                self.place(),
                response.message()
            ))
            .help("you may have to sign in again")),
            response => Err(Diagnostic::new(format!("cannot use {}: {}", self.place(), response.message()))),
        };
        self.reachable.get_or_init(check).as_ref().map_err(Clone::clone)
    }

    /// Only a server that gives no answer is an error.
    pub fn send(&self, request: &Request) -> Result<Response> {
        self.check_reachable()?;
        self.send_with_retries(request)
    }

    /// Sends a request that must succeed.
    pub fn fetch(&self, request: &Request, doing: &str) -> Result<Json> {
        self.expect(self.send(request)?, doing)
    }

    /// Like [`Api::fetch`], but `None` if the server answers with `status`.
    pub fn fetch_unless(&self, status: u16, request: &Request, doing: &str) -> Result<Option<Json>> {
        let response = self.send(request)?;
        (response.status != status).then(|| self.expect(response, doing)).transpose()
    }

    /// The body of a success. `doing` completes "while ...".
    pub fn expect(&self, response: Response, doing: &str) -> Result<Json> {
        match response.is_success() {
            true if response.body.is_object() => Ok(response.body),
            true => Err(Diagnostic::new(format!("{} does not answer as an API server does", self.place()))),
            false => Err(Diagnostic::new(response.message())
                .with_kind(response.error_kind())
                .note(format!("while {doing}, in {}", self.place()))),
        }
    }

    fn send_with_retries(&self, request: &Request) -> Result<Response> {
        let mut failing_since = None;
        // The outer `Err` is for what is worth another try: why, and how long the server asks to wait.
        let attempt = || {
            let outcome = match self.attempt_signed_in(request, failing_since.is_none()) {
                Ok(outcome) => outcome,
                Err(error) => return Ok(Err(error)),
            };
            let is_transient = request.is_retried && self.is_transient(request, &outcome, failing_since);
            let left = RETRY_FOR.saturating_sub(failing_since.get_or_insert_with(Instant::now).elapsed());
            match outcome {
                Ok(response) if is_transient && !left.is_zero() => {
                    Err((response.message(), response.retry_after.min(left)))
                }
                Err(failure) if is_transient && !left.is_zero() => Err((failure.reason, Duration::ZERO)),
                outcome => Ok(outcome.map_err(|failure| self.unreachable(&failure.reason, is_transient))),
            }
        };
        let delays = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(2))
            .without_max_times();
        let delay = |(reason, asked): &(String, Duration), delay: Option<Duration>| {
            log::debug(|| format!("will try {} {} again: {reason}", request.method, request.path));
            Some(delay?.max(*asked))
        };
        wait::retry_adjusted(delays, attempt, delay)
            .map_err(|(reason, _)| Diagnostic::new("interrupted").note(reason))?
    }

    /// Signs in again, once, if the server refuses the credentials. With no answer, the next try connects anew.
    fn attempt_signed_in(&self, request: &Request, is_first: bool) -> Result<Result<Response, NoAnswer>> {
        let (session, limit) =
            (self.session(None)?, if request.is_urgent && is_first { URGENT_TIMEOUT } else { TIMEOUT });
        match self.attempt(&session.client, request, limit)? {
            Ok(response) if response.status == 401 => {
                self.attempt(&self.session(Some(Stale::Refused(session.started)))?.client, request, limit)
            }
            Err(failure) => self.session(Some(Stale::Disconnected(session.started))).map(|_| Err(failure)),
            outcome => Ok(outcome),
        }
    }

    fn is_transient(
        &self,
        request: &Request,
        outcome: &Result<Response, NoAnswer>,
        failing_since: Option<Instant>,
    ) -> bool {
        match outcome {
            Ok(response) if response.status == 403 => {
                lock(&self.last_unavailable).is_some_and(|at| at.elapsed() < WARM_UP)
            }
            Ok(response) => {
                response.error_kind() == ErrorKind::Transient && request.final_status != Some(response.status)
            }
            Err(NoAnswer { reason, is_lost_connection }) => {
                *lock(&self.last_unavailable) = Some(Instant::now());
                // A wrong name or certificate stays wrong, but a server may be restarting.
                let may_return =
                    *is_lost_connection && failing_since.is_none_or(|since| since.elapsed() < FIRST_CONTACT);
                if may_return && failing_since.is_none() {
                    log::info(format!("cannot reach {}: {reason}; trying again", self.place()));
                }
                self.has_answered.load(Ordering::Relaxed) || may_return
            }
        }
    }

    fn unreachable(&self, reason: &str, retried: bool) -> Diagnostic {
        let error = Diagnostic::new(format!("cannot reach {}: {reason}", self.place()));
        const UNSUPPORTED: [&str; 4] = ["UnsupportedSignature", "BadSignature", "handshake", "Handshake"];
        match &self.connection.config.proxy_url {
            _ if UNSUPPORTED.iter().any(|words| reason.contains(words)) => error.note(transport::SUPPORTED),
            _ if retried => error.note(format!("it answered before; gave up after {RETRY_FOR:?}")),
            Some(proxy) => error.note(format!("through the proxy at {}", proxy.host().unwrap_or_default())),
            None => error.help("check the kubeconfig, and that the cluster is up"),
        }
    }

    pub fn client(&self) -> Result<Client> {
        self.session(None).map(|session| session.client)
    }

    /// The client to use: a new one if its credentials have expired, or if it is the `stale` one.
    fn session(&self, stale: Option<Stale>) -> Result<Session> {
        let mut current = lock(&self.session);
        let usable = current.as_ref().filter(|session| {
            session.credentials.expiry.is_none_or(|expiry| Timestamp::now() < expiry)
                && stale != Some(Stale::Refused(session.started))
        });
        let credentials = match usable {
            Some(session) if stale != Some(Stale::Disconnected(session.started)) => {
                return Ok(session.clone());
            }
            Some(session) if session.credentials.is_from_plugin => session.credentials.clone(),
            _ => credentials::of(&self.connection.user)
                .map_err(|error| error.note(format!("while signing in to {}", self.place())))?
                .into(),
        };
        let mut config = self.connection.config.clone();
        config.auth_info = credentials.user.clone();
        let client = runtime::block_on(async { transport::client(config) })
            .map_err(|error| Diagnostic::new(format!("cannot use {}: {error}", self.place())))?;
        Ok(current.insert(Session { client, started: Instant::now(), credentials }).clone())
    }

    /// The answer, or why there was none.
    fn attempt(
        &self,
        client: &Client,
        request: &Request,
        limit: Duration,
    ) -> Result<Result<Response, NoAnswer>> {
        let mut builder = http::Request::builder()
            .method(&request.method)
            .uri(&request.path)
            .header(header::ACCEPT, request.accept)
            .header(header::USER_AGENT, concat!("rrun/", env!("CARGO_PKG_VERSION")));
        let mut body = Vec::new();
        if let Some((content_type, bytes)) = &request.body {
            builder = builder.header(header::CONTENT_TYPE, *content_type);
            body.clone_from(bytes);
        }
        let built = builder
            .body(body.into())
            .map_err(|error| Diagnostic::new(format!("cannot make a request: {error}")))?;
        // Cleanup hooks still get their answers after an interrupt.
        let stopping = process::interrupted().is_some();
        let timeout = if stopping || !self.has_answered.load(Ordering::Relaxed) {
            SHORT_TIMEOUT.min(limit)
        } else {
            limit
        };
        let started = Instant::now();
        runtime::block_on(async {
            let mut exchange = std::pin::pin!(exchange(client, built));
            while started.elapsed() < timeout {
                if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(100), &mut exchange).await {
                    self.has_answered.fetch_or(outcome.is_ok(), Ordering::Relaxed);
                    if let Ok(Response { date: Some(date), .. }) = &outcome {
                        self.clock.get_or_init(|| (*date, Instant::now()));
                    }
                    return Ok(outcome.map_err(|error| NoAnswer::of(&error)));
                }
                if !stopping {
                    stop_if_interrupted()?;
                }
            }
            Ok(Err(NoAnswer { reason: format!("no answer within {timeout:?}"), is_lost_connection: false }))
        })
    }
}

async fn exchange(client: &Client, request: http::Request<kube::client::Body>) -> kube::Result<Response> {
    let wants_text = request.headers()[header::ACCEPT] == ANY_TEXT;
    let (head, body) = client.send(request).await?.into_parts();
    let bytes = body.collect_bytes().await?;
    let headers = |name| head.headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    for warning in headers(header::WARNING).filter_map(|line| line.strip_prefix("299 - ")) {
        log::warn(&Diagnostic::new(serde_json::from_str(warning).unwrap_or_else(|_| warning.to_owned())));
    }
    let retry_after = headers(header::RETRY_AFTER).find_map(|seconds| seconds.parse().ok()).unwrap_or(0);
    let json = serde_json::from_slice(&bytes).ok().filter(|_| !(wants_text && head.status.is_success()));
    Ok(Response {
        status: head.status.as_u16(),
        body: json.unwrap_or_else(|| String::from_utf8_lossy(&bytes).into()),
        retry_after: Duration::from_secs(retry_after),
        date: headers(header::DATE)
            .find_map(|date| jiff::fmt::rfc2822::parse(date).ok())
            .map(|date| date.timestamp()),
    })
}

/// JSON that means the same as YAML, which the server takes an apply's body for.
fn yaml_safe(json: &Json) -> String {
    let mut safe = String::new();
    for c in json.to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                safe += &format!("\\u{:04x}", u32::from(c));
            }
            _ => safe.push(c),
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn characters_that_yaml_refuses_or_folds_are_escaped() {
        assert_eq!(yaml_safe(&json!("é😀\u{7f}\u{85}")), r#""é😀\u007f\u0085""#);
    }

    #[test]
    fn a_query_value_stays_one_value() {
        assert_eq!(Request::get("/a").query("b", "c=d&e").query("f", "g").path, "/a?b=c%3Dd%26e&f=g");
    }
}
