//! `urlParse` and `urlJoin`. Go's `net/url` takes any reference and tidies nothing, unlike the url crate.

use super::{Table, fail};
use crate::diagnostic::Result;
use crate::template::object::{Dict, Element, Object};

/// Besides letters, digits and `-_.~`, what stays unescaped in each part.
const IN_USER: &str = "$&+,;=";
const IN_HOST: &str = "!$&'()*+,;=:[]<>\"";
const IN_PATH: &str = "$&+,/:;=@";
const IN_FRAGMENT: &str = "$&+,/:;=?@!()*";

pub fn add(table: &mut Table) {
    // The address is not shown, since it may hold a password.
    table.add("urlParse", |text: String| {
        parse(&text).or_else(|problem| fail(format!("invalid URL: {problem}")))
    });
    table.add("urlJoin", join);
}

fn parse(text: &str) -> Result<Dict, &'static str> {
    let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
    if text.contains(|c: char| c.is_ascii_control()) {
        return Err("it holds a control character");
    }
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (opaque, authority, path) = match rest.strip_prefix("//") {
        Some(inside) if !scheme.is_empty() || !inside.starts_with('/') => {
            let (authority, path) = inside.split_at(inside.find('/').unwrap_or(inside.len()));
            ("", authority, path)
        }
        _ if !scheme.is_empty() && !rest.starts_with('/') => (rest, "", ""),
        _ if rest.split('/').next().is_some_and(|first| first.contains(':')) => {
            return Err("it lacks a scheme");
        }
        _ => ("", "", rest),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let scheme = scheme.to_ascii_lowercase();
    let parts = [
        ("hostname", unescape(host_name(host, &scheme)?)?),
        ("host", unescape(host)?),
        ("scheme", scheme.into()),
        ("userinfo", user_info(user)?.into()),
        ("path", unescape(path)?),
        ("query", query.into()),
        ("opaque", opaque.into()),
        ("fragment", unescape(fragment)?),
    ];
    Ok(Dict::of(Element::Any, parts.map(|(name, bytes)| (name, bytes.into()))))
}

fn host_name<'text>(host: &'text str, scheme: &str) -> Result<&'text str, &'static str> {
    if host.contains(|c: char| c.is_ascii() && !is_plain(c, IN_HOST) && c != '%') {
        return Err("its host holds a character that no host can");
    }
    if host.split('%').skip(1).any(|code| code < "8" && !code.starts_with("25")) {
        return Err("its host holds an escaped ASCII character");
    }
    let (name, port) = match host.strip_prefix('[') {
        Some(inside) => {
            let is_address =
                |name: &str| name.split("%25").next().unwrap_or(name).parse::<std::net::Ipv6Addr>().is_ok();
            inside
                .rsplit_once(']')
                .filter(|(name, _)| is_address(name))
                .ok_or("`[...]` must hold an IPv6 address")?
        }
        None if host.contains('[') => return Err("`[` can only start its host"),
        None if matches!(scheme, "http" | "https") => host.split_at(host.find(':').unwrap_or(host.len())),
        // A database's address may list several hosts with their ports.
        None => host.split_at(host.rfind(':').unwrap_or(host.len())),
    };
    let is_port = port.is_empty()
        || port.strip_prefix(':').is_some_and(|port| port.bytes().all(|c| c.is_ascii_digit()));
    if is_port { Ok(name) } else { Err("its port is not a number") }
}

/// A name and a password, escaped in Go's way.
fn user_info(text: &str) -> Result<String, &'static str> {
    if !text.chars().all(|c| is_plain(c, ":!$&'()*+,;=%@")) {
        return Err("its user name or password holds a character that must be escaped");
    }
    let parts = text.splitn(2, ':').map(|part| unescape(part).map(|bytes| escape(&bytes, IN_USER)));
    Ok(parts.collect::<Result<Vec<_>, _>>()?.join(":"))
}

fn is_plain(c: char, also: &str) -> bool {
    c.is_ascii_alphanumeric() || "-_.~".contains(c) || also.contains(c)
}

fn escape(bytes: &[u8], allowed: &str) -> String {
    let escaped = |byte: u8| {
        if is_plain(byte.into(), allowed) { char::from(byte).into() } else { format!("%{byte:02X}") }
    };
    bytes.iter().copied().map(escaped).collect()
}

fn unescape(text: &str) -> Result<Vec<u8>, &'static str> {
    let is_code = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !text.split('%').skip(1).all(is_code) {
        return Err("a `%` is not followed by two hexadecimal digits");
    }
    Ok(percent_encoding::percent_decode_str(text).collect())
}

fn join(parts: Dict) -> Result<String> {
    let part = |name| match parts.get(name) {
        None => Ok(String::new()),
        Some(Object::Text(text)) => Ok(text.to_str().into_owned()),
        Some(other) => fail(format!("`urlJoin` needs `{name}` as text, but it is {}", other.describe())),
    };
    let (scheme, opaque) = (part("scheme")?, part("opaque")?);
    let user = user_info(&part("userinfo")?).or_else(|problem| fail(format!("invalid URL: {problem}")))?;
    let (host, path) = (escape(part("host")?.as_bytes(), IN_HOST), part("path")?);
    let path = if path == "*" { path } else { escape(path.as_bytes(), IN_PATH) };
    let marked = |before, text: &str, after| {
        if text.is_empty() { String::new() } else { format!("{before}{text}{after}") }
    };
    let has_authority = !host.is_empty() || !user.is_empty() || (!scheme.is_empty() && !path.is_empty());
    let middle = if !opaque.is_empty() {
        opaque
    } else if has_authority {
        let slash = if host.is_empty() || path.is_empty() || path.starts_with('/') { "" } else { "/" };
        format!("//{}{host}{slash}{path}", marked("", &user, "@"))
    } else if path.split('/').next().is_some_and(|first| first.contains(':')) {
        format!("./{path}")
    } else {
        path
    };
    let fragment = escape(part("fragment")?.as_bytes(), IN_FRAGMENT);
    Ok([marked("", &scheme, ":"), middle, marked("?", &part("query")?, ""), marked("#", &fragment, "")]
        .concat())
}
