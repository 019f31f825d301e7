//! A chart's `lookup`, and the cheap way to learn that it would find the same again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::api::Request;
use super::{Cluster, items, lock, text};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::fetch::Memo;
use crate::object::{self, Kind};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Query {
    api_version: String,
    pub kind: String,
    /// Empty for all.
    pub namespace: String,
    /// Empty for a list.
    pub name: String,
}

impl Query {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

/// Each object's UID and resource version, by its namespace and name.
type Versions = Arc<BTreeMap<(String, String), String>>;
/// With the time at which it was asked for. `None` if the user may not list them.
type Listed = Option<(Instant, Option<Versions>)>;

#[derive(Default)]
pub struct Cache(Memo<(Kind, String), Arc<Mutex<Listed>>>);

fn versions<'a>(objects: impl IntoIterator<Item = &'a Json>) -> Versions {
    let version = |one| format!("{} {}", text(one, "/metadata/uid"), text(one, "/metadata/resourceVersion"));
    let entry = |one| ((text(one, "/metadata/namespace").into(), object::name(one).into()), version(one));
    Arc::new(objects.into_iter().map(entry).collect())
}

/// Changes with every write to what was found, and says nothing of its content. Empty if nothing was found.
fn version_of(query: &Query, all: &Versions) -> String {
    let mut found =
        all.iter().filter(|((_, name), _)| query.name.is_empty() || *name == query.name).peekable();
    if found.peek().is_none() {
        return String::new();
    }
    hex::encode(
        &found.fold(Sha256::new(), |digest, (_, version)| digest.chain_update(version)).finalize()[..12],
    )
}

impl Cluster {
    /// What Helm gives the chart, and its version.
    pub fn answer(&self, query: &Query) -> Result<(Option<Json>, String)> {
        let Query { api_version, kind, namespace, name } = query;
        let nothing = Ok((None, String::new()));
        let resource =
            self.look_up(&format!("{api_version}/{kind}"))?.filter(|resource| resource.kind == *kind);
        let Some(resource) = resource else {
            if !name.is_empty() && !self.version_since(api_version, None)?.is_empty() {
                return nothing;
            }
            return Err(self
                .unknown_kind(&format!("{api_version}/{kind}"))
                .with_kind(ErrorKind::MissingKind));
        };
        let path = match name.is_empty() {
            true => resource.collection_path(Some(namespace.as_str()).filter(|name| !name.is_empty()))?,
            false if resource.namespaced && namespace.is_empty() => return nothing,
            false => resource.object_path(namespace, name)?,
        };
        let doing = format!("looking up {} for the chart", resource.plural);
        let Some(mut found) = self.api.fetch_unless(404, &Request::get(path), &doing)? else {
            return nothing;
        };
        if !found.is_object() {
            return Err(Diagnostic::new(format!("{doing}: the answer is no object")));
        } else if !name.is_empty() {
            let version = version_of(query, &versions([&found]));
            return Ok((Some(found), version));
        }
        let mut listed = items(&found, "/items").to_vec();
        for item in listed.iter_mut().filter(|item| item.is_object()) {
            (item["apiVersion"], item["kind"]) = (api_version.as_str().into(), kind.as_str().into());
        }
        let version = version_of(query, &versions(&listed));
        found["items"] = listed.into();
        Ok((Some(found), version))
    }

    /// The version that [`Cluster::answer`] gives as of `since` or later. One list of metadata serves all queries
    /// for a kind in a namespace.
    pub fn answer_version(&self, query: &Query, since: Instant) -> Result<String> {
        let kind = Kind { api_version: query.api_version.clone(), name: query.kind.clone() };
        // A name is asked for alone where the list would be the whole cluster's.
        if query.namespace.is_empty() && !query.name.is_empty() {
            return Ok(self.answer(query)?.1);
        }
        let slot = self.lookups.0.get((kind.clone(), query.namespace.clone()), Arc::default);
        let mut listed = lock(&slot);
        if listed.as_ref().is_none_or(|(asked, _)| *asked < since) {
            let (asked, namespace) =
                (Instant::now(), Some(&*query.namespace).filter(|name| !name.is_empty()));
            *listed = Some((asked, self.list_headers(&kind, namespace)?.map(|all| versions(&all))));
        }
        match listed.as_ref().and_then(|(_, all)| all.as_ref()) {
            Some(all) => Ok(version_of(query, all)),
            None => Ok(self.answer(query)?.1),
        }
    }
}
