//! What rrun does to a cluster by itself, with no helm or kubectl. Every call blocks, and any thread may make it.

mod ambient;
mod api;
mod apply;
mod client_side;
mod contexts;
mod crds;
mod credentials;
mod discovery;
mod headers;
pub mod inventory;
mod kinds;
mod kubeconfig;
pub mod leases;
mod manifests;
mod metadata;
mod namespaces;
mod objects;
mod overlay;
mod proxy;
pub mod records;
mod response;
mod transport;
mod wait;

use std::sync::OnceLock;

pub use apply::{ApplyOptions, FIELD_MANAGER};
pub use contexts::Clusters;
pub use headers::{Headers, Seen};
pub use manifests::{manifest_files, missing_field, parse_objects, read_objects};
pub use namespaces::Changes;
pub use objects::Target;
pub use overlay::ContextEnv;
pub use wait::{condition_holds, summary};

use crate::diagnostic::Result;
use crate::fetch::Memo;
use crate::model::Release;
use crate::object::{items, text};
use crate::sync::lock;

/// The cluster of one context.
pub struct Cluster {
    api: api::Api,
    default_namespace: String,
    discovery: discovery::Cache,
    /// The outcome for each namespace that was ensured. A slow one holds up no other.
    namespaces: Memo<String, Result<()>>,
    version: OnceLock<Result<Option<String>>>,
}

impl Cluster {
    fn new(connection: kubeconfig::Connection) -> Self {
        Self {
            default_namespace: connection.config.default_namespace.clone(),
            api: api::Api::new(connection),
            discovery: discovery::Cache::default(),
            namespaces: Memo::default(),
            version: OnceLock::new(),
        }
    }

    /// The context's own name, also if it was asked for as the current one. Empty if no kubeconfig is in use.
    pub fn context(&self) -> &str {
        self.api.context()
    }

    /// The API server's URL, which tells this cluster from others whatever the contexts are called.
    pub fn address(&self) -> String {
        self.api.address()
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
