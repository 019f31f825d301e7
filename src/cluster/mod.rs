//! What rrun does to a cluster by itself, with no helm or kubectl. Every call blocks, and any thread may make it.

mod ambient;
mod api;
mod apply;
mod client_side;
mod contexts;
mod copy;
mod crds;
mod credentials;
mod discovery;
mod entries;
mod headers;
pub mod inventory;
mod kinds;
mod kubeconfig;
pub mod leases;
mod leniency;
mod logs;
mod lookups;
mod manifests;
mod metadata;
mod namespaces;
mod objects;
mod oidc;
mod pinned;
mod provenance;
pub mod records;
mod response;
mod route;
mod switches;
mod transport;
mod trust;
mod wait;
mod watch;

use std::sync::{Arc, OnceLock};

pub use apply::{ApplyOptions, FIELD_MANAGER};
pub use contexts::Clusters;
pub use copy::KubeconfigUse;
pub use headers::{Headers, Seen};
pub use logs::LogRequest;
pub use lookups::Query;
pub use manifests::{manifest_files, missing_field, parse_objects, read_objects};
pub use namespaces::Changes;
pub use objects::Target;
pub use provenance::Provenance;
pub use route::{ContextRule, Route};
pub use wait::{condition_holds, summary};
pub use watch::{ByName, Watch};

use crate::diagnostic::Result;
use crate::fetch::Memo;
use crate::model::Release;
use crate::object::{items, text};
use crate::sync::lock;

/// The cluster of one context.
pub struct Cluster {
    api: api::Api,
    default_namespace: String,
    /// Where Helm keeps its records. `None` if that is not in this cluster.
    pub record_store: Option<records::Store>,
    discovery: discovery::Cache,
    lookups: lookups::Cache,
    /// The outcome for each namespace that was ensured. A slow one holds up no other.
    namespaces: Memo<String, Result<()>>,
    version: OnceLock<Result<Option<[String; 3]>>>,
    /// The contexts that were asked for before this one, and have the same server URL or certificate authority.
    alike: Vec<Arc<Cluster>>,
    uid: OnceLock<Option<String>>,
    user: OnceLock<Option<String>>,
    watches: watch::Watches,
}

/// What tells a cluster from others in another run, which may have another kubeconfig and another user.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Identity {
    pub server: String,
    /// The digest of its certificate authority.
    authority: Option<String>,
    /// That of `kube-system`, if the user may read it.
    uid: Option<String>,
}

impl Identity {
    pub fn is_same(&self, other: &Self) -> bool {
        match self.uid.as_ref().zip(other.uid.as_ref()) {
            Some((own, theirs)) => own == theirs,
            None => (&self.server, &self.authority) == (&other.server, &other.authority),
        }
    }
}

impl Cluster {
    fn new(connection: kubeconfig::Connection, mut earlier: Vec<Arc<Self>>) -> Self {
        let record_store = connection.record_store;
        let (default_namespace, api) =
            (connection.config.default_namespace.clone(), api::Api::new(connection));
        earlier.retain(|other| other.api.address() == api.address() || other.api.shares_authority(&api));
        Self {
            default_namespace,
            record_store,
            api,
            alike: earlier,
            uid: OnceLock::new(),
            user: OnceLock::new(),
            watches: watch::Watches::default(),
            discovery: discovery::Cache::default(),
            lookups: lookups::Cache::default(),
            namespaces: Memo::default(),
            version: OnceLock::new(),
        }
    }

    /// The context's own name, also if it was asked for as the current one. Empty if no kubeconfig is in use.
    pub fn context(&self) -> &str {
        self.api.context()
    }

    /// For what is cached or claimed through this context, as this user.
    pub fn key(&self) -> &str {
        self.api.key()
    }

    /// What tells this cluster from others, whatever the contexts are called: its URL. One proxy may serve several
    /// clusters, and one cluster may have several URLs, so contexts that are alike are asked.
    pub fn address(&self) -> String {
        let has_same_url = |other: &Arc<Self>| other.api.address() == self.api.address();
        let is_same = |other: &&Arc<Self>| {
            self.uid().zip(other.uid()).map_or(has_same_url(other), |(own, theirs)| own == theirs)
        };
        match self.alike.iter().find(is_same) {
            Some(same) => same.address(),
            None if self.alike.iter().any(has_same_url) => self.api.place(),
            None => self.api.address(),
        }
    }

    pub fn identity(&self) -> Identity {
        let digest = |bytes: &[u8]| crate::fetch::cache::digest(bytes);
        Identity {
            server: crate::redact::hide(&self.api.address()),
            authority: self.api.authority().map(|certificates| digest(&certificates.concat())),
            uid: self.uid().map(Into::into),
        }
    }

    /// That of `kube-system`, if the user may read it.
    fn uid(&self) -> Option<&str> {
        let read = || self.api.send(&api::Request::get("/api/v1/namespaces/kube-system")).ok();
        self.uid.get_or_init(|| Some(read()?.body["metadata"]["uid"].as_str()?.into())).as_deref()
    }

    /// The cluster's name for the user. Everyone may ask for it, since Kubernetes 1.28.
    pub fn user(&self) -> Option<&str> {
        let ask = || {
            let review =
                serde_json::json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
            let request =
                api::Request::new(http::Method::POST, "/apis/authentication.k8s.io/v1/selfsubjectreviews");
            let answer = self.api.send(&request.body("application/json", &review)).ok()?;
            Some(answer.body["status"]["userInfo"]["username"].as_str()?.into())
        };
        self.user.get_or_init(ask).as_deref()
    }

    /// By the server's clock, so that a runner whose own is wrong neither steals a Lease nor loses one.
    pub fn now(&self) -> jiff::Timestamp {
        self.api.now()
    }

    /// Where helm puts a release that names no namespace.
    pub fn default_namespace(&self) -> &str {
        &self.default_namespace
    }

    /// Where a release's objects go unless they say otherwise.
    pub fn namespace_of<'a>(&'a self, release: &'a Release) -> &'a str {
        self.namespace_or_default(Some(&release.id.namespace))
    }

    /// Asks the server once, and gives the same answer from then on. Every other call starts with this.
    pub fn check_reachable(&self) -> Result<()> {
        self.api.check_reachable()
    }
}

/// In a kubeconfig, an empty text counts as none.
fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
