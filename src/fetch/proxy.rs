//! Chooses the proxy for a server as Go programs do.

use std::net::IpAddr;

use http::Uri;

use crate::diagnostic::{Diagnostic, Result};

/// `lookup` gives an environment variable.
pub fn for_url(server: &Uri, lookup: impl Fn(&str) -> Option<String>) -> Result<Option<Uri>> {
    let variable = |name: &str| lookup(name).or_else(|| lookup(&name.to_lowercase()));
    let (name, port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(port);
    let exempt = host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        || variable("NO_PROXY")
            .unwrap_or_default()
            .split(',')
            .any(|rule| covers(&rule.trim().to_lowercase(), &host, port));
    variable(name).filter(|_| !exempt).map(|proxy| parse(&proxy, name)).transpose()
}

/// The URL may hold a password, so an error names only its `origin`.
pub fn parse(proxy: &str, origin: &str) -> Result<Uri> {
    let url = if proxy.contains("://") { proxy.to_owned() } else { format!("http://{proxy}") };
    url.parse().map_err(|_| Diagnostic::new(format!("{origin} is not a URL")))
}

fn covers(rule: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Some((network, bits)) = rule.split_once('/') {
        return match (address, network.parse(), bits.parse::<u32>()) {
            (Some(IpAddr::V4(a)), Ok(IpAddr::V4(b)), Ok(bits)) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits
            }
            (Some(IpAddr::V6(a)), Ok(IpAddr::V6(b)), Ok(bits)) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= bits
            }
            _ => false,
        };
    }
    let name = match rule.rsplit_once(':') {
        Some((name, only)) if rule.parse::<IpAddr>().is_err() => match only.parse() == Ok(port) {
            true => name.trim_matches(['[', ']']),
            false => return false,
        },
        _ => rule,
    };
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        _ if rule == "*" => true,
        _ if address.is_some() => address == name.parse().ok(),
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxied(server: &str, no_proxy: &str) -> bool {
        let variables =
            [("https_proxy", "proxy.test:3128"), ("ALL_PROXY", "all.test"), ("NO_PROXY", no_proxy)];
        let lookup =
            |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, text)| text.to_string());
        for_url(&server.parse().unwrap(), lookup).unwrap().is_some()
    }

    #[test]
    fn no_proxy_takes_names_addresses_networks_and_ports() {
        for rule in ["*", "a, corp.test", ".corp.test", "*.corp.test", "API.corp.test:443"] {
            assert!(!proxied("https://api.corp.test", rule), "{rule}");
        }
        for rule in ["", ",", "orp.test", ".api.corp.test", "corp.test:80", "192.0.2.0/24"] {
            assert!(proxied("https://api.corp.test", rule), "{rule}");
        }
        assert!(!proxied("https://192.0.2.7:6443", "192.0.2.0/24"));
        assert!(proxied("https://192.0.2.7:6443", "192.0.2.128/25,2.7"));
        assert!(!proxied("https://[2001:db8::1]", "2001:db8::1"));
    }

    #[test]
    fn loopback_and_the_other_scheme_go_direct() {
        assert!(!proxied("https://127.0.0.1:6443", ""));
        assert!(!proxied("https://localhost", ""));
        assert!(!proxied("http://charts.test", ""));
    }
}
