//! Watches on one kind in one namespace. Everyone who asks for the same one shares it, until the last lets go.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Event, watcher};
use serde_json::{Value as Json, json};
use tokio::task::AbortHandle;

use super::{Cluster, lock};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::runtime;

const FIRST_LIST: Duration = Duration::from_secs(3);

pub type ByName = Arc<BTreeMap<String, Arc<Json>>>;

/// `None` until the first list has arrived. An error is final.
type Store = (Mutex<Option<Result<ByName>>>, Condvar);

pub struct Watch {
    store: Arc<Store>,
    task: AbortHandle,
}

#[derive(Default)]
pub struct Watches(Mutex<HashMap<(String, String), Weak<Watch>>>);

impl Watch {
    pub fn shared(cluster: &Cluster, kind: &str, namespace: &str) -> Result<Arc<Self>> {
        let (resource, client) = (cluster.resolve(kind)?, cluster.api.client()?);
        let mut all = lock(&cluster.watches.0);
        let known = all.entry((kind.into(), namespace.into())).or_default();
        if let Some(watch) = known.upgrade().filter(|watch| !watch.is_broken()) {
            return Ok(watch);
        }
        let described = ApiResource {
            group: resource.group().into(),
            version: resource.version().into(),
            api_version: resource.api_version,
            kind: resource.kind,
            plural: resource.plural,
        };
        let api = match resource.namespaced {
            true => Api::namespaced_with(client, namespace, &described),
            false => Api::all_with(client, &described),
        };
        let store = Arc::<Store>::default();
        let task = runtime::get().spawn(follow(api, described, store.clone())).abort_handle();
        let watch = Arc::new(Self { store, task });
        *known = Arc::downgrade(&watch);
        Ok(watch)
    }

    /// Whether a new watch could do better. After a refusal it could not.
    pub fn is_broken(&self) -> bool {
        matches!(&*lock(&self.store.0), Some(Err(error)) if !error.is(ErrorKind::Forbidden))
    }

    pub fn objects(&self) -> Result<ByName> {
        let (objects, listed) = &*self.store;
        let waited = listed.wait_timeout_while(lock(objects), FIRST_LIST, |objects| objects.is_none());
        let objects = waited.unwrap_or_else(PoisonError::into_inner).0.clone();
        objects.unwrap_or_else(|| Err(Diagnostic::new("the watch has no answer yet")))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Ends at the first error, so that the next watch starts with fresh credentials.
async fn follow(api: Api<DynamicObject>, resource: ApiResource, store: Arc<Store>) {
    let entry = |object: DynamicObject| {
        let mut json = json!(object);
        (json["apiVersion"], json["kind"]) = (json!(resource.api_version), json!(resource.kind));
        (object.name_any(), Arc::new(json))
    };
    let (mut events, mut listed) = (watcher(api, watcher::Config::default()).boxed(), BTreeMap::new());
    while let Some(event) = events.next().await {
        let mut objects = lock(&store.0);
        match (event, &mut *objects) {
            (Ok(Event::InitApply(object)), _) => listed.extend([entry(object)]),
            (Ok(Event::InitDone), _) => *objects = Some(Ok(std::mem::take(&mut listed).into())),
            (Ok(Event::Apply(object)), Some(Ok(all))) => Arc::make_mut(all).extend([entry(object)]),
            (Ok(Event::Delete(object)), Some(Ok(all))) => _ = Arc::make_mut(all).remove(&object.name_any()),
            (Ok(_), _) => {}
            (Err(error), _) => {
                *objects = Some(Err(described(&error)));
                return store.1.notify_all();
            }
        }
        store.1.notify_all();
    }
}

fn described(error: &watcher::Error) -> Diagnostic {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    let code = match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => status.code,
        _ => 0,
    };
    Diagnostic::new(error.to_string()).with_kind(if code == 403 {
        ErrorKind::Forbidden
    } else {
        ErrorKind::Other
    })
}
