//! Where the objects of a namespace come from. A kind is read only once somebody asks for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value as Json;

use super::cause::last_seen;
use crate::cluster::{ByName, Cluster, Watch};
use crate::diagnostic::Result;
use crate::fetch::Memo;
use crate::object::{self, items};
use crate::sync::lock;

pub const PODS: &str = "v1/Pod";

/// A cluster, a kind and a namespace.
type Key = [String; 3];

pub enum View {
    /// As they were when they were first asked for.
    Listed(Memo<Key, Result<ByName>>),
    /// As they are now.
    Watched(Mutex<HashMap<Key, Arc<Watch>>>),
}

impl View {
    pub fn listed() -> Self {
        Self::Listed(Memo::default())
    }

    pub fn watched() -> Self {
        Self::Watched(Mutex::default())
    }

    pub(super) fn objects(&self, cluster: &Cluster, kind: &str, namespace: &str) -> Result<ByName> {
        let key = [cluster.key(), kind, namespace].map(str::to_owned);
        match self {
            Self::Listed(lists) => lists.get(key, || cluster.list(kind, Some(namespace), "").map(by_name)),
            Self::Watched(watches) => {
                let mut watches = lock(watches);
                if watches.get(&key).is_none_or(|watch| watch.is_broken()) {
                    watches.insert(key.clone(), Watch::shared(cluster, kind, namespace)?);
                }
                watches[&key].objects()
            }
        }
    }
}

pub(super) fn by_name(objects: Vec<Json>) -> ByName {
    Arc::new(objects.into_iter().map(|one| (object::name(&one).into(), one.into())).collect())
}

/// One namespace.
pub(super) struct Scene<'a>(pub &'a dyn Fn(&str) -> Result<ByName>);

impl Scene<'_> {
    pub fn all(&self, kind: &str) -> Result<ByName> {
        self.0(kind)
    }

    /// For what only adds detail.
    pub fn readable(&self, kind: &str) -> ByName {
        self.all(kind).unwrap_or_default()
    }

    pub fn owned_by(&self, kind: &str, owner: &Json) -> Vec<Arc<Json>> {
        let is_owned = |one: &&Arc<Json>| {
            items(one, "/metadata/ownerReferences")
                .iter()
                .any(|named| named["uid"] == owner["metadata"]["uid"])
        };
        self.readable(kind).values().filter(is_owned).cloned().collect()
    }

    /// The object's latest event of those that are wanted.
    pub fn event(&self, about: &Json, is_wanted: impl Fn(&Json) -> bool) -> Option<Arc<Json>> {
        let (all, uid) = (self.readable("v1/Event"), &about["metadata"]["uid"]);
        let own = all.values().filter(|event| event["involvedObject"]["uid"] == *uid && is_wanted(event));
        own.max_by_key(|event| last_seen(event)).cloned()
    }
}
