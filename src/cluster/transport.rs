//! The HTTP client for one API server.
//!
//! The kube crate's own refuses X.509 version 1 client certificates, which `openssl x509 -req` makes and helm takes.

use std::sync::Arc;
use std::time::Duration;

use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use kube::{Client, Config};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tower::BoxError;

use super::kubeconfig::inline_or_file;
use super::text;
use super::trust::Verifier;
use crate::fetch::http::{basic_auth, decode};

pub const SUPPORTED: &str = "rrun's TLS takes RSA keys of 2,048 bits or more, P-256 and P-384 with SHA-256 or SHA-384, \
                             and Ed25519, and no CBC cipher";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that has died in silence is noticed, and replaced, well within a Lease's term.
const PING_AFTER: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(5);
/// HTTP/1 has no pings, and a load balancer may forget an idle connection.
const MAX_IDLE: Duration = Duration::from_secs(10);

/// Must be called inside the runtime.
pub fn client(mut config: Config) -> Result<Client, BoxError> {
    let identity = take_identity(&mut config.auth_info)?;
    let authorities = config.root_cert.replace(Vec::new());
    let mut tls = config.rustls_client_config()?;
    let uses_tls = [Some(&config.cluster_url), config.proxy_url.as_ref()]
        .into_iter()
        .flatten()
        .any(|url| url.scheme_str() == Some("https"));
    if uses_tls && !config.accept_invalid_certs {
        let authorities = authorities.as_deref().filter(|given| !given.is_empty());
        tls.dangerous().set_certificate_verifier(Arc::new(Verifier::new(authorities)?));
    }
    if let Some(identity) = identity {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    let with_tls = || HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    let mut to_server = with_tls();
    if let Some(name) = &config.tls_server_name {
        let name = ServerName::try_from(name.clone())?;
        to_server = to_server.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    // Over HTTP/2 all requests share one connection, and so one handshake.
    let to_server = to_server.enable_all_versions();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));

    let Some(proxy) = config.proxy_url.clone() else { return over(to_server.wrap_connector(tcp), &config) };
    let login = proxy_login(&proxy);
    match proxy.scheme_str().unwrap_or_default() {
        "http" | "https" => {
            let mut tunnel = Tunnel::new(proxy, with_tls().enable_http1().wrap_connector(tcp));
            if let Some((user, password)) = login {
                tunnel = tunnel.with_auth(basic_auth(&user, &password).parse()?);
            }
            over(to_server.wrap_connector(tunnel), &config)
        }
        "socks5" | "socks5h" => {
            let mut socks = SocksV5::new(proxy, tcp);
            if let Some((user, password)) = login {
                socks = socks.with_auth(user, password);
            }
            over(to_server.wrap_connector(socks), &config)
        }
        other => Err(format!("a proxy must be http, https or socks5, not `{other}`").into()),
    }
}

fn over(
    connector: impl Connect + Clone + Send + Sync + 'static,
    config: &Config,
) -> Result<Client, BoxError> {
    let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(MAX_IDLE)
        .timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_AFTER)
        .http2_keep_alive_timeout(PING_TIMEOUT)
        .build(connector);
    let service = tower::ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, &config.default_namespace))
}

fn proxy_login(proxy: &Uri) -> Option<(String, String)> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    Some((decode(user), decode(password)))
}

/// Moves the client certificate out of `user`. Validating it is left to the server.
fn take_identity(user: &mut AuthInfo) -> Result<Option<CertifiedKey>, BoxError> {
    // Only serializing shows the key.
    let key_data = Some(text(&serde_json::to_value(&*user)?, "/client-key-data").to_owned());
    user.client_key_data = None;
    let load =
        |field, data, file| inline_or_file(field, &data, &file).map_err(|error| error.message().to_owned());
    let key = load("client-key", key_data, user.client_key.take())?;
    let chain =
        load("client-certificate", user.client_certificate_data.take(), user.client_certificate.take())?;
    let Some(chain) = chain else { return Ok(None) };
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&chain).flatten().collect();
    if chain.is_empty() {
        return Err("`client-certificate` holds no PEM certificate".into());
    }
    let key = PrivateKeyDer::from_pem_slice(&key.unwrap_or_default());
    let key = key.map_err(|_| "`client-key` holds no unencrypted PEM key")?;
    let key = rustls::crypto::ring::sign::any_supported_type(&key)
        .map_err(|_| format!("`client-key` is of another type: {SUPPORTED}"))?;
    Ok(Some(CertifiedKey::new(chain, key)))
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    #[test]
    fn a_proxys_login_is_decoded() {
        let login = |url: &str| proxy_login(&url.parse().unwrap());
        assert_eq!(login("http://me:p%40ss+@localhost:1"), Some(("me".into(), "p@ss+".into())));
        assert_eq!(login("http://localhost:1"), None);
    }

    #[test]
    fn a_certificate_without_its_key_is_refused_by_name() {
        let certificate = BASE64_STANDARD.encode(rcgen::generate_simple_self_signed([]).unwrap().cert.pem());
        let mut user = AuthInfo { client_certificate_data: Some(certificate), ..AuthInfo::default() };
        assert_eq!(
            take_identity(&mut user).unwrap_err().to_string(),
            "`client-key` holds no unencrypted PEM key"
        );
    }
}
