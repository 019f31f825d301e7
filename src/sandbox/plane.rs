//! One control plane: etcd, kube-apiserver and kube-controller-manager, started in that order.

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{credentials, egress, folder, simulator};
use crate::diagnostic::{Diagnostic, Result};
use crate::process::server::{Exit, Server};
use crate::process::{Command, tools};
use crate::runtime;

const BOOT_LIMIT: Duration = Duration::from_secs(300);
const PROBE_LIMIT: Duration = Duration::from_secs(2);
const PORT_ATTEMPTS: u32 = 5;

/// A socket in the private folder, which keeps other users out. etcd wants its name to look like an address.
const ETCD_SOCKET: &str = "etcd:0";

const ETCD_FLAGS: &[&str] = &[
    "--listen-client-urls=unix://etcd:0",
    "--advertise-client-urls=unix://etcd:0",
    "--listen-peer-urls=unix://peer:0",
    "--initial-advertise-peer-urls=unix://peer:0",
    "--initial-cluster=default=unix://peer:0",
    "--enable-grpc-gateway=false",
    "--heartbeat-interval=50",
    "--election-timeout=250",
    "--unsafe-no-fsync",
];

const API_SERVER_FLAGS: &[&str] = &[
    "--etcd-servers=unix://etcd:0",
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--tls-cert-file=certificate.pem",
    "--tls-private-key-file=key.pem",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--service-account-key-file=certificate.pem",
    "--service-account-signing-key-file=key.pem",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--allow-privileged",
    "--profiling=false",
    // Every dial to a Service ends there. `--enable-aggregator-routing` would refuse the empty API's ExternalName.
    "--egress-selector-config-file=egress.json",
    // Each of these waits for something that only a cluster with nodes and storage has.
    "--disable-admission-plugins=ServiceAccount,ValidatingAdmissionWebhook,MutatingAdmissionWebhook,\
     StorageObjectInUseProtection,PersistentVolumeClaimResize",
];

const CONTROLLER_FLAGS: &[&str] = &[
    "--controllers=namespace,garbagecollector,clusterrole-aggregation,deployment,replicaset,\
     replicationcontroller,statefulset,daemonset,job,resourcequota",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=2000",
    "--kube-api-burst=4000",
];

pub struct Programs {
    etcd: PathBuf,
    api_server: PathBuf,
    controllers: PathBuf,
}

impl Programs {
    pub fn find() -> Result<Self> {
        let [etcd, api_server, controllers] =
            tools::find_all(["etcd", "kube-apiserver", "kube-controller-manager"])?;
        Ok(Self { etcd, api_server, controllers })
    }
}

/// What a control plane is waiting for.
enum Stage {
    Etcd,
    ApiServer(kube::Client),
    Controllers(kube::Client),
    Nothing,
}

pub struct Plane {
    context: String,
    dir: PathBuf,
    port: u16,
    ports_tried: u32,
    token: String,
    certificate: rcgen::Certificate,
    servers: Vec<Server>,
    stage: Stage,
    started: Instant,
}

impl Plane {
    pub fn start(context: &str, dir: PathBuf, programs: &Programs) -> Result<Self> {
        let token = credentials::random_hex::<32>();
        let identity = credentials::loopback_certificate()?;
        folder::create_private(&dir)?;
        folder::write(&dir.join("certificate.pem"), &identity.cert.pem())?;
        folder::write(&dir.join("key.pem"), &identity.signing_key.serialize_pem())?;
        folder::write(&dir.join("tokens.csv"), &format!("{token},admin,admin,system:masters\n"))?;
        folder::write(&dir.join("egress.json"), &egress::start(&dir, &identity)?.to_string())?;
        let mut plane = Self {
            context: context.to_owned(),
            port: free_port()?,
            ports_tried: 1,
            token,
            certificate: identity.cert,
            servers: vec![],
            stage: Stage::Etcd,
            started: Instant::now(),
            dir,
        };
        let etcd =
            Command::new(&programs.etcd).arg("--data-dir").arg(plane.dir.join("data")).args(ETCD_FLAGS);
        // etcd 3.4 runs on ARM only when told to.
        plane.launch("etcd", etcd.env("ETCD_UNSUPPORTED_ARCH", "arm64"))?;
        Ok(plane)
    }

    pub fn context(&self) -> &str {
        &self.context
    }

    /// Starts the next server if the last is up, and says whether all are. Fails if one has ended.
    pub fn advance(&mut self, programs: &Programs) -> Result<bool> {
        if let Some(exit) = self.servers.iter_mut().find_map(Server::exit) {
            self.try_another_port(exit)?;
        }
        match &self.stage {
            Stage::Nothing => return Ok(true),
            Stage::Etcd if self.dir.join(ETCD_SOCKET).exists() => {
                let command = Command::new(&programs.api_server).arg(format!("--secure-port={}", self.port));
                self.launch(
                    "kube-apiserver",
                    command.arg("--cert-dir").arg(&self.dir).args(API_SERVER_FLAGS),
                )?;
                self.stage = Stage::ApiServer(self.client()?);
            }
            Stage::ApiServer(client) if get(client, "/readyz").is_some() => {
                self.stage = Stage::Controllers(client.clone());
                let config = self.dir.join("kubeconfig");
                folder::write(&config, &kubeconfig(std::slice::from_ref(self)))?;
                let command = Command::new(&programs.controllers).arg("--kubeconfig").arg(config);
                self.launch("kube-controller-manager", command.args(CONTROLLER_FLAGS))?;
            }
            Stage::Controllers(client) if controllers_are_at_work(client) => {
                simulator::start(client)?;
                self.stage = Stage::Nothing;
                return Ok(true);
            }
            _ if self.started.elapsed() > BOOT_LIMIT => {
                let message =
                    format!("the control plane `{}` is not ready after {BOOT_LIMIT:?}", self.context);
                return Err(Diagnostic::new(message));
            }
            _ => {}
        }
        Ok(false)
    }

    fn launch(&mut self, name: &str, command: Command) -> Result<()> {
        // Collecting garbage less often shortens the boot, and the check of each CRD.
        let command = command.dir(&self.dir).env("GOGC", "300");
        self.servers.push(Server::start(command, &self.dir.join(format!("{name}.log")))?);
        Ok(())
    }

    /// Another program can take a port between our choosing it and the API server's listening on it.
    fn try_another_port(&mut self, exit: Exit) -> Result<()> {
        let lost_race = matches!(self.stage, Stage::ApiServer(_)) && exit.port_was_taken;
        if !lost_race || self.ports_tried == PORT_ATTEMPTS {
            return Err(exit.error);
        }
        self.servers.pop();
        self.port = free_port()?;
        self.ports_tried += 1;
        self.stage = Stage::Etcd;
        Ok(())
    }

    fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// Built by hand, so that no proxy comes in from the environment.
    fn client(&self) -> Result<kube::Client> {
        let mut config = kube::Config::new(self.url().parse().expect("a loopback address is a URL"));
        config.root_cert = Some(vec![self.certificate.der().to_vec()]);
        config.auth_info.token = Some(self.token.clone().into());
        let _inside = runtime::get().enter();
        config
            .try_into()
            .map_err(|error| Diagnostic::new(format!("cannot make a Kubernetes client: {error}")))
    }
}

/// A kubeconfig with a context for each control plane. The first is the current one.
pub fn kubeconfig(planes: &[Plane]) -> String {
    let entries = |kind: &str, body: fn(&Plane) -> Value| -> Vec<Value> {
        planes.iter().map(|plane| json!({ "name": plane.context, kind: body(plane) })).collect()
    };
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": planes.first().map(Plane::context),
        "contexts": entries("context", |plane| json!({ "cluster": plane.context, "user": plane.context })),
        "users": entries("user", |plane| json!({ "token": plane.token })),
        "clusters": entries("cluster", |plane| json!({
            "server": plane.url(),
            "certificate-authority-data": BASE64_STANDARD.encode(plane.certificate.pem()),
        })),
    });
    format!("{config:#}\n")
}

/// The `admin` role is empty until a controller fills it, which is the first sign of life that they give.
fn controllers_are_at_work(client: &kube::Client) -> bool {
    get(client, "/apis/rbac.authorization.k8s.io/v1/clusterroles/admin")
        .is_some_and(|role| role.contains("\"verbs\""))
        && get(client, "/api/v1/namespaces/default").is_some()
}

fn get(client: &kube::Client, path: &str) -> Option<String> {
    let request = http::Request::get(path).body(vec![]).ok()?;
    runtime::block_on(async {
        tokio::time::timeout(PROBE_LIMIT, client.request_text(request)).await.ok()?.ok()
    })
}

fn free_port() -> Result<u16> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .and_then(|listener| listener.local_addr())
        .map(|address| address.port())
        .map_err(|error| Diagnostic::new(format!("cannot find a free port on loopback: {error}")))
}
