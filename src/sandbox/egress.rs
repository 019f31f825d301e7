//! The API server's only way out: a proxy that forwards nothing.
//!
//! Whatever the API server would dial (a webhook, an aggregated API, a kubelet, a pod) arrives here and is
//! refused. The one exception is answered on the spot: an aggregated API that serves no resources.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;

use rcgen::{CertifiedKey, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::diagnostic::{Diagnostic, Result};

/// The host name of the empty aggregated API. It is never looked up.
pub const EMPTY_API_HOST: &str = "empty-api.localhost";

const SOCKET: &str = "egress";

/// Listens in `dir`, and returns the egress configuration for an API server that runs there.
pub fn start(dir: &Path, identity: &CertifiedKey<KeyPair>) -> Result<Value> {
    let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
    #[allow(deprecated, reason = "post-quantum key exchange is of no use on a local socket")]
    let tls = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .and_then(|tls| {
            tls.with_no_client_auth().with_single_cert(vec![identity.cert.der().clone()], key.into())
        })
        .map(Arc::new)
        .map_err(|error| Diagnostic::new(format!("cannot set up TLS: {error}")))?;
    let listener = listen(dir).map_err(|error| Diagnostic::io("listen in", dir, &error))?;
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let tls = tls.clone();
            std::thread::spawn(move || answer(stream, tls));
        }
    });
    let connection = json!({ "proxyProtocol": "HTTPConnect", "transport": { "uds": { "udsName": SOCKET } } });
    Ok(json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [
            { "name": "cluster", "connection": connection },
            { "name": "controlplane", "connection": connection },
        ],
    }))
}

/// A socket's path is limited to about 100 bytes, so a deep folder is reached through a short link.
fn listen(dir: &Path) -> io::Result<UnixListener> {
    UnixListener::bind(dir.join(SOCKET)).or_else(|_| {
        let short = tempfile::tempdir_in("/tmp")?;
        let link = short.path().join("dir");
        std::os::unix::fs::symlink(dir, &link)?;
        UnixListener::bind(link.join(SOCKET))
    })
}

fn answer(mut stream: UnixStream, tls: Arc<ServerConfig>) -> io::Result<()> {
    if read_target(&mut stream)?.split(':').next() != Some(EMPTY_API_HOST) {
        return stream
            .write_all(b"HTTP/1.1 403 The rrun sandbox does not dial out\r\nContent-Length: 0\r\n\r\n");
    }
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut stream = StreamOwned::new(ServerConnection::new(tls).map_err(io::Error::other)?, stream);
    let (status, body) = match discovery(&read_target(&mut stream)?) {
        Some(resources) => ("200 OK", resources.to_string()),
        None => ("404 Not Found", String::new()),
    };
    let headers =
        format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    stream.conn.send_close_notify();
    stream.flush()
}

/// Reads the head of an HTTP request, and returns what it asks for.
fn read_target(stream: impl Read) -> io::Result<String> {
    let mut lines = BufReader::new(stream).lines();
    let first = lines.next().transpose()?.unwrap_or_default();
    while lines.next().transpose()?.is_some_and(|header| !header.is_empty()) {}
    Ok(first.split(' ').nth(1).unwrap_or_default().to_owned())
}

fn discovery(target: &str) -> Option<Value> {
    let group_version = target.split('?').next()?.strip_prefix("/apis/")?;
    (group_version.matches('/').count() == 1).then(
        || json!({ "apiVersion": "v1", "kind": "APIResourceList", "groupVersion": group_version, "resources": [] }),
    )
}
