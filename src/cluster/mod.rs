//! What rrun does to a cluster by itself, with no helm or kubectl. Every call blocks, and any thread may make it.

mod ambient;
mod api;
mod apply;
mod contexts;
mod crds;
mod credentials;
mod discovery;
mod kinds;
mod kubeconfig;
mod manifests;
mod namespaces;
mod objects;
mod overlay;
mod proxy;
mod transport;
mod wait;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use apply::{ApplyOptions, FIELD_MANAGER};
pub use contexts::Clusters;
pub use manifests::{parse_objects, read_objects};
pub use namespaces::Changes;
pub use objects::{Scope, Target};
pub use overlay::ContextEnv;
use serde_json::Value as Json;
pub use wait::{condition_holds, summary};

use crate::diagnostic::Result;

/// The cluster of one context.
pub struct Cluster {
    api: api::Api,
    default_namespace: String,
    discovery: discovery::Cache,
    namespaces: namespaces::Ensured,
}

impl Cluster {
    fn new(connection: kubeconfig::Connection) -> Self {
        Self {
            default_namespace: connection.config.default_namespace.clone(),
            api: api::Api::new(connection),
            discovery: discovery::Cache::default(),
            namespaces: namespaces::Ensured::default(),
        }
    }

    /// The context's own name, also if it was asked for as the current one. Empty if no kubeconfig is in use.
    pub fn context(&self) -> &str {
        self.api.context()
    }

    /// Where helm puts a release that names no namespace.
    pub fn default_namespace(&self) -> &str {
        &self.default_namespace
    }

    /// Asks the server once, and gives the same answer from then on. Every other call starts with this.
    pub fn check_reachable(&self) -> Result<()> {
        self.api.check_reachable()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The text at a JSON pointer, or "".
fn text<'a>(json: &'a Json, pointer: &str) -> &'a str {
    json.pointer(pointer).and_then(Json::as_str).unwrap_or_default()
}

/// The list at a JSON pointer, or an empty one.
fn items<'a>(json: &'a Json, pointer: &str) -> &'a [Json] {
    json.pointer(pointer).and_then(Json::as_array).map_or(&[], Vec::as_slice)
}

/// In a kubeconfig, an empty text counts as none.
fn filled(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}
