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

type List = Option<Arc<BTreeMap<String, Seen>>>;

/// Answers for many releases from one list of each kind and namespace.
pub struct Headers {
    /// With none, each object is read when it is asked for.
    lists: Option<Memo<(String, Kind, String), Result<List>>>,
}

impl Headers {
    pub const UNCACHED: Self = Self { lists: None };

    pub fn cached() -> Self {
        Self { lists: Some(Memo::default()) }
    }

    pub fn of_each(&self, cluster: &Cluster, objects: &[(Kind, &ObjectId)]) -> Result<Vec<Seen>> {
        // A kind without namespaces may have very many objects, of which a release has few.
        let groups =
            objects.iter().map(|(kind, id)| (kind, &id.namespace)).filter(|(_, name)| !name.is_empty());
        let groups = Vec::from_iter(BTreeSet::from_iter(groups));
        let lists = in_parallel(&groups, |(kind, namespace)| self.list(cluster, kind, namespace))?;
        let lists: BTreeMap<_, _> = groups.into_iter().zip(lists).collect();
        let listed = |(kind, id): &(Kind, &ObjectId)| {
            Some(lists.get(&(kind, &id.namespace))?.as_ref()?.get(&id.name).cloned().unwrap_or(Seen::Absent))
        };
        let rest: Vec<_> = objects.iter().filter(|object| listed(object).is_none()).collect();
        let mut read = in_parallel(&rest, |(kind, id)| cluster.read_header(kind, id))?.into_iter();
        Ok(objects.iter().filter_map(|object| listed(object).or_else(|| read.next())).collect())
    }

    fn list(&self, cluster: &Cluster, kind: &Kind, namespace: &str) -> Result<List> {
        let Some(lists) = &self.lists else { return Ok(None) };
        lists.get((cluster.key().into(), kind.clone(), namespace.into()), || {
            let by_name = |header: &Json| (object::name(header).into(), Seen::of(header));
            Ok(cluster
                .list_headers(kind, Some(namespace))?
                .map(|all| Arc::new(all.iter().map(by_name).collect())))
        })
    }
}

impl Cluster {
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
