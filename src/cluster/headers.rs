//! Which objects exist, from lists that carry only their metadata.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::api::Request;
use super::metadata::{METADATA, METADATA_LIST};
use super::objects::all_pages;
use super::{Cluster, items, text};
use crate::diagnostic::Result;
use crate::fetch::Memo;
use crate::object::{self, Kind, ObjectId};
use crate::sync::in_parallel;

#[derive(Clone, PartialEq)]
pub enum Seen {
    /// With the field managers of all but its status.
    Present(Vec<String>),
    Absent,
    /// The user may not read it, or the server cannot serve it.
    Unknown,
}

impl Seen {
    fn of(header: &Json) -> Self {
        let entries = items(header, "/metadata/managedFields").iter();
        let of_spec = entries.filter(|entry| entry["subresource"] != "status");
        Self::Present(of_spec.map(|entry| text(entry, "/manager").into()).collect())
    }
}

/// By namespace and name.
type List = Option<Arc<BTreeMap<(String, String), Seen>>>;
/// A kind's objects in one namespace, or with none those that Helm has made anywhere.
type Scope<'a> = (&'a Kind, Option<&'a str>);

/// The cluster, and a scope in it.
type ListKey = (String, Kind, Option<String>);

/// Answers for many releases from few lists.
pub struct Headers {
    /// With none, each object is read when it is asked for.
    lists: Option<Memo<ListKey, Result<List>>>,
    /// The run spans so many namespaces that it starts with one list of each kind for the whole cluster.
    is_wide: bool,
}

impl Headers {
    pub const UNCACHED: Self = Self { lists: None, is_wide: false };

    pub fn cached(is_wide: bool) -> Self {
        Self { lists: Some(Memo::default()), is_wide }
    }

    /// For objects that Helm has probably made.
    pub fn of_deployed(&self, cluster: &Cluster, objects: &[(Kind, &ObjectId)]) -> Result<Vec<Seen>> {
        // The server decodes each CRD whole, even to list its metadata.
        let listable = objects.iter().filter(|(_, id)| self.is_wide && !id.is_crd());
        let lists = self.lists(cluster, listable.map(|(kind, _)| (kind, None)))?;
        let listed = |(kind, id): &(Kind, &ObjectId)| find(lists.get(&(kind, None))?.as_ref()?, id);
        let rest: Vec<_> = objects.iter().filter(|object| listed(object).is_none()).cloned().collect();
        let mut others = self.of_each(cluster, &rest)?.into_iter();
        Ok(objects.iter().filter_map(|object| listed(object).or_else(|| others.next())).collect())
    }

    pub fn of_each(&self, cluster: &Cluster, objects: &[(Kind, &ObjectId)]) -> Result<Vec<Seen>> {
        // A kind without namespaces may have very many objects, of which a release has few.
        let namespaced = objects.iter().filter(|(_, id)| !id.namespace.is_empty());
        let lists = self.lists(cluster, namespaced.map(|(kind, id)| (kind, Some(&*id.namespace))))?;
        let listed = |(kind, id): &(Kind, &ObjectId)| {
            Some(find(lists.get(&(kind, Some(&*id.namespace)))?.as_ref()?, id).unwrap_or(Seen::Absent))
        };
        let rest: Vec<_> = objects.iter().filter(|object| listed(object).is_none()).collect();
        let mut read = in_parallel(&rest, |(kind, id)| cluster.read_header(kind, id))?.into_iter();
        Ok(objects.iter().filter_map(|object| listed(object).or_else(|| read.next())).collect())
    }

    fn lists<'a>(
        &self,
        cluster: &Cluster,
        scopes: impl Iterator<Item = Scope<'a>>,
    ) -> Result<BTreeMap<Scope<'a>, List>> {
        let Some(lists) = &self.lists else { return Ok(BTreeMap::new()) };
        let key =
            |(kind, namespace): &Scope| (cluster.key().into(), (*kind).clone(), namespace.map(Into::into));
        let list = |scope: &Scope| lists.get(key(scope), || cluster.list_seen(scope));
        let scopes = BTreeSet::from_iter(scopes);
        in_parallel(&Vec::from_iter(scopes.iter().filter(|scope| !lists.has(&key(scope)))), |scope| {
            list(scope)
        })?;
        scopes.into_iter().map(|scope| Ok((scope, list(&scope)?))).collect()
    }
}

fn find(list: &BTreeMap<(String, String), Seen>, id: &ObjectId) -> Option<Seen> {
    list.get(&(id.namespace.clone(), id.name.clone())).cloned()
}

impl Cluster {
    fn list_seen(&self, (kind, namespace): &Scope) -> Result<List> {
        let headers = match (namespace, self.look_up(&kind.to_string())?) {
            (Some(_), _) => self.list_headers(kind, *namespace)?,
            (None, None) => None,
            // One page is enough: what it lacks is looked for in its own namespace.
            (None, Some(resource)) => {
                let request =
                    Request::get(resource.collection_path(None)?).accept(METADATA_LIST).settle_for(500);
                let request = request.query("labelSelector", "app.kubernetes.io/managed-by=Helm");
                Some(items(&self.api.send(&request.query("limit", "1000"))?.body, "/items").to_vec())
            }
        };
        let entry =
            |one: &Json| ((text(one, "/metadata/namespace").into(), object::name(one).into()), Seen::of(one));
        Ok(headers.map(|all| Arc::new(all.iter().map(entry).collect())))
    }

    /// A kind's objects with only their metadata, in one namespace or in all. `None` if the server refuses.
    pub fn list_headers(&self, kind: &Kind, namespace: Option<&str>) -> Result<Option<Vec<Json>>> {
        let Some(resource) = self.look_up(&kind.to_string())? else { return Ok(None) };
        // A CRD whose conversion webhook is down answers 500, for as long as that lasts.
        let request =
            Request::get(resource.collection_path(namespace)?).accept(METADATA_LIST).settle_for(500);
        let mut headers = all_pages(&request.query("limit", "2000"), |page| {
            let response = self.api.send(page)?;
            Ok(match response.status {
                // The kind cannot be listed, and so has no stored objects.
                405 => Some(serde_json::json!({})),
                _ => response.is_success().then_some(response.body),
            })
        })?;
        for header in headers.iter_mut().flatten() {
            (header["apiVersion"], header["kind"]) =
                (kind.api_version.as_str().into(), kind.name.as_str().into());
        }
        Ok(headers)
    }

    fn read_header(&self, kind: &Kind, id: &ObjectId) -> Result<Seen> {
        let Some(resource) = self.look_up(&kind.to_string())? else {
            // Kubernetes removes old versions of its own kinds, and keeps their objects.
            return Ok(if kind.is_built_in() { Seen::Unknown } else { Seen::Absent });
        };
        let Ok(path) = resource.object_path(&id.namespace, &id.name) else { return Ok(Seen::Unknown) };
        Ok(match self.api.send(&Request::get(path).accept(METADATA).settle_for(500))? {
            response if response.is_success() => Seen::of(&response.body),
            response if response.status == 404 => Seen::Absent,
            _ => Seen::Unknown,
        })
    }

    /// Each kind whose objects live in namespaces, in one version.
    pub fn namespaced_kinds(&self) -> Result<Vec<Kind>> {
        let (resources, mut seen) = (self.everything_since(std::time::Instant::now())?, BTreeSet::new());
        // Reviews are questions to the server, and a binding is an order to it.
        let is_stored = |kind: &str| !kind.ends_with("AccessReview") && kind != "Binding" && !kind.is_empty();
        let namespaced = resources.iter().filter(|one| one.namespaced && is_stored(&one.kind));
        let once = namespaced.filter(|one| seen.insert((one.group(), &one.kind)));
        Ok(once.map(|one| Kind { api_version: one.api_version.clone(), name: one.kind.clone() }).collect())
    }
}
