//! `ctx.http`: one request.

use std::time::Duration;

use rhai::Dynamic;
use url::{Host, Url};

use super::arguments::{pairs, timeout_of};
use super::{Arguments, Builtin, HeldBack, Site};
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::http::{self, Request};
use crate::hooks::Access;
use crate::model::shape::{Record, Shape};
use crate::script::convert;
use crate::yaml::Node;

pub const BUILTINS: &[Builtin] = &[Builtin {
    usage: "ctx.http(#{ url, method, headers, body, json, timeout, check })",
    about: "Sends one HTTP request. The default method is POST if there is a `body` or `json`, and otherwise GET. It \
            returns `status`, `headers`, `body` and `json`. A status outside 200 to 299 is an error unless `check` \
            is false.",
    access: Access::Write,
    arity: 1..=1,
    run: send,
}];

const OPTIONS: Record = Record {
    name: "a request",
    fields: &[&[
        ("url", Shape::Text),
        ("method", Shape::Text),
        ("headers", Shape::MapOf(&Shape::Text)),
        ("body", Shape::Text),
        ("json", Shape::Any),
        ("timeout", Shape::Text),
        ("check", Shape::Flag),
    ]],
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

fn send(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let options = arguments.record(site, &OPTIONS)?;
    let request = request(&options)?;
    let url = Url::parse(&request.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        Diagnostic::new("`url` must start with http:// or https://").at(options.span_of("url"))
    })?;
    // A webhook's path is its password.
    let shown = format!("{} {}", request.method, url.origin().ascii_serialization());
    let call = site.call()?;
    if !is_loopback(&url) && call.holds_back(&shown) {
        return Ok(Dynamic::from(HeldBack));
    }
    let hide_path = |error: Diagnostic| {
        Diagnostic::new(
            error.message().replace(&http::show(&request.url), &url.origin().ascii_serialization()),
        )
    };
    let response = http::send(&request).map_err(hide_path)?;
    let body = String::from_utf8_lossy(&response.body).into_owned();
    if !(200..300).contains(&response.status) && options.flag("check") != Some(false) {
        return Err(Diagnostic::new(format!(
            "{shown} answers {}: {:.300}",
            response.status,
            crate::redact::hide(body.trim())
        )));
    }
    Ok(convert::map([
        ("status", i64::from(response.status).into()),
        (
            "headers",
            convert::map(response.headers.iter().map(|(name, value)| (name.as_str(), value.as_str().into()))),
        ),
        ("json", serde_json::from_str(&body).map_or(Dynamic::UNIT, |json| convert::from_json(&json))),
        ("body", body.into()),
    ]))
}

fn request(options: &Node) -> Result<Request> {
    let mut headers: Vec<_> = pairs(options, "headers").collect();
    let body = match (options.get("body"), options.get("json")) {
        (Some(_), Some(json)) => {
            return Err(Diagnostic::new("a request has either `body` or `json`").at(&json.span));
        }
        (None, Some(json)) => {
            if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
                headers.push(("content-type".into(), "application/json".into()));
            }
            Some(json.to_value().to_json().to_string().into_bytes())
        }
        (body, None) => body.and_then(Node::as_text).map(Vec::from),
    };
    let timeout = timeout_of(options)?.unwrap_or(DEFAULT_TIMEOUT);
    Ok(Request {
        method: options.text("method").unwrap_or(if body.is_some() { "POST" } else { "GET" }).to_uppercase(),
        url: options.text("url").unwrap_or_default().into(),
        headers,
        body,
        timeout,
        silence: Some(Duration::MAX),
    })
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}
