//! Chooses the proxy for an API server as Go programs do.

use std::net::IpAddr;

use http::Uri;

use super::ambient::Ambient;
use crate::diagnostic::{Diagnostic, Result};

/// `configured` is the kubeconfig's `proxy-url`, from which nothing is exempt.
pub fn choose(ambient: &Ambient, configured: Option<&str>, server: &Uri) -> Result<Option<Uri>> {
    let variable = |name: &str| ambient.variable(name).or_else(|| ambient.variable(&name.to_lowercase()));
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
    let Some(proxy) = configured.or(variable(name).filter(|_| !exempt)) else { return Ok(None) };
    let url = if proxy.contains("://") { proxy.to_owned() } else { format!("http://{proxy}") };
    // The URL may hold a password, so it is not shown.
    let origin = if configured.is_some() { "the kubeconfig's `proxy-url`" } else { name };
    url.parse().map(Some).map_err(|_| Diagnostic::new(format!("{origin} is not a URL")))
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

    fn proxied(server: &str, no_proxy: &str, configured: Option<&str>) -> bool {
        let ambient = Ambient::with(&[("https_proxy", "proxy.test:3128"), ("NO_PROXY", no_proxy)]);
        choose(&ambient, configured, &server.parse().unwrap()).unwrap().is_some()
    }

    #[test]
    fn no_proxy_takes_names_addresses_networks_and_ports() {
        for rule in ["*", "a, corp.test", ".corp.test", "*.corp.test", "API.corp.test:443"] {
            assert!(!proxied("https://api.corp.test", rule, None), "{rule}");
        }
        for rule in ["", ",", "orp.test", ".api.corp.test", "corp.test:80", "192.0.2.0/24"] {
            assert!(proxied("https://api.corp.test", rule, None), "{rule}");
        }
        assert!(!proxied("https://192.0.2.7:6443", "192.0.2.0/24", None));
        assert!(proxied("https://192.0.2.7:6443", "192.0.2.128/25,2.7", None));
        assert!(!proxied("https://[2001:db8::1]", "2001:db8::1", None));
    }

    #[test]
    fn only_the_kubeconfig_can_send_loopback_through_a_proxy() {
        assert!(!proxied("https://127.0.0.1:6443", "", None));
        assert!(!proxied("https://localhost", "", None));
        assert!(proxied("https://localhost", "*", Some("socks5://localhost:1080")));
    }
}
