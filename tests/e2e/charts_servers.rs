//! Chart repositories and registries on loopback, for the tests of charts.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use crate::harness::{HttpServer, Project, Response, Run, eventually, tools};

pub const USER: &str = "deployer";
pub const PASSWORD: &str = "open-sesame-42";

/// Packs a chart into `repo/`. It makes one ConfigMap, whose `chart` is "name version text".
pub fn pack(project: &Project, name: &str, version: &str, text: &str) -> String {
    let template = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {{{{ .Release.Name }}}}-{{{{ .Chart.Name }}}} }}, \
         data: {{chart: {name} {version} {text}}}}}\n"
    );
    project.write(&format!("sources/{name}/templates/map.yaml"), &format!("---\n# a note\n{template}"));
    project.write(
        &format!("sources/{name}/Chart.yaml"),
        &format!("apiVersion: v2\nname: {name}\nversion: {version}\n"),
    );
    project.helm_cli(&format!("package sources/{name} -d repo")).succeeds();
    format!("repo/{name}-{version}.tgz")
}

/// Adds charts to `repo/` and its index.
pub fn publish(project: &Project, charts: &[(&str, &str)]) {
    for (name, version) in charts {
        pack(project, name, version, "first");
    }
    project.helm_cli("repo index repo").succeeds();
}

/// Serves `repo/` with ETags, to those who have the password. The first `busy` requests are turned away.
pub fn private_repository(project: &Project, mut busy: usize) -> HttpServer {
    let folder = project.path("repo");
    let expected = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")));
    HttpServer::new(move |request| {
        if busy > 0 {
            busy -= 1;
            return Response::new(if busy == 0 { 429 } else { 503 }, "");
        }
        if request.headers.get("authorization") != Some(&expected) {
            return Response::new(401, "");
        }
        let Ok(content) = std::fs::read(folder.join(&request.path[1..])) else {
            return Response::new(404, "");
        };
        let etag = format!("\"{}\"", hex::encode(Sha256::digest(&content)));
        match request.headers.get("if-none-match") == Some(&etag) {
            true => Response::new(304, ""),
            false => Response::ok(content).header("etag", &etag),
        }
    })
}

/// Serves `repo/` over TLS until the tests end, with the certificate in `ca.pem`. Returns its URL.
pub fn tls_repository(project: &Project) -> String {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    project.write("ca.pem", &made.cert.pem());
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    #[allow(deprecated, reason = "post-quantum key exchange is of no use on loopback")]
    let builder =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(builder.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap());
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), project.path("repo"));
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let connection = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut stream = rustls::StreamOwned::new(connection, socket);
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
            let body = std::fs::read(folder.join(&path[1..])).unwrap_or_default();
            let head =
                format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), &body].concat()).and_then(|()| stream.flush());
        }
    });
    url
}

/// A real registry that wants the password. It stops when this is dropped.
pub struct Registry {
    process: Child,
    pub host: String,
    logins: PathBuf,
}

impl Registry {
    pub fn start(project: &Project) -> Self {
        let hash = bcrypt::hash(PASSWORD, 4).unwrap();
        project.write("registry/users", &format!("{USER}:{hash}\n"));
        let config = "{version: 0.1, storage: {inmemory: {}}, http: {addr: '127.0.0.1:0'}, \
                      auth: {htpasswd: {realm: test, path: users}}}";
        project.write("registry/config.yaml", config);
        let log = std::fs::File::create(project.path("registry/log")).unwrap();
        let mut command = Command::new(tools().join("bin/registry"));
        command.args(["serve", "config.yaml"]).current_dir(project.path("registry")).env_clear();
        let process = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        let mut registry =
            Self { process, host: String::new(), logins: project.path("registry/logins.json") };
        eventually("the registry listens", || {
            let log = project.read("registry/log");
            assert!(registry.process.try_wait().unwrap().is_none(), "the registry ended: {log}");
            let address = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once('"'));
            address.map(|(address, _)| registry.host = address.into()).is_some()
        });
        let login = serde_json::json!({ "auth": BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")) });
        project.write(
            "registry/logins.json",
            &serde_json::json!({ "auths": { &registry.host: login } }).to_string(),
        );
        registry
    }

    /// Pushes a chart to `charts/`, and returns its digest.
    pub fn push(&self, project: &Project, name: &str, version: &str, text: &str) -> String {
        let (archive, Self { host, logins, .. }) = (pack(project, name, version, text), self);
        let run = project.helm_cli(&format!(
            "push {archive} oci://{host}/charts --plain-http --registry-config {logins:?}"
        ));
        let said = format!("{}{}", run.succeeds().stdout, run.stderr);
        said.lines().find_map(|line| line.strip_prefix("Digest: ")).unwrap().into()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The objects that a command printed, by kind and name.
#[track_caller]
pub fn objects(run: &Run) -> Vec<Json> {
    let documents = serde_yaml::Deserializer::from_str(&run.succeeds().stdout);
    let mut objects: Vec<_> =
        documents.map(|text| Json::deserialize(text).unwrap()).filter(Json::is_object).collect();
    objects.sort_by_key(|object| format!("{} {}", object["kind"], object["metadata"]["name"]));
    objects
}

/// What each ConfigMap of a packed chart says, in order of name.
#[track_caller]
pub fn charts(run: &Run) -> Vec<String> {
    objects(run).iter().filter_map(|object| Some(object["data"]["chart"].as_str()?.to_owned())).collect()
}
