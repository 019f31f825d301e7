//! Asks the server which kinds it serves, and remembers until one is missing.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value as Json;

use super::api::Request;
use super::kinds::{self, Resource, version_path};
use super::{Cluster, items, lock, text};
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::Memo;

/// All groups in one answer, where the server can. It then leaves out a broken aggregated API by itself.
const ALL_AT_ONCE: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                           application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";
const DOING: &str = "asking which kinds are served";

type Resources = Arc<[Resource]>;
/// With the time at which it was asked for. Threads that ask together wait for one request.
type Answer<T> = Mutex<Option<(Instant, T)>>;

#[derive(Default)]
pub struct Cache {
    by_version: Memo<String, Arc<Answer<Resources>>>,
    everything: Answer<Served>,
}

#[derive(Clone)]
struct Served {
    resources: Resources,
    api_versions: Arc<BTreeSet<String>>,
}

impl Cluster {
    pub(super) fn resolve(&self, spelling: &str) -> Result<Resource> {
        self.look_up(spelling)?.ok_or_else(|| self.unknown_kind(spelling))
    }

    pub(super) fn look_up(&self, spelling: &str) -> Result<Option<Resource>> {
        let asked = Instant::now();
        let (known, name) = match spelling.rsplit_once('/') {
            Some((api_version, name)) => (Some(self.version_since(api_version, None)?), name),
            None => (
                lock(&self.discovery.everything).as_ref().map(|(_, known)| known.resources.clone()),
                spelling,
            ),
        };
        if let Some(resource) = kinds::find(&known.unwrap_or_default(), name)? {
            return Ok(Some(resource.clone()));
        }
        let fresh = match spelling.rsplit_once('/') {
            Some((api_version, _)) => self.version_since(api_version, Some(asked))?,
            None => self.everything_since(asked)?,
        };
        Ok(kinds::find(&fresh, name)?.cloned())
    }

    pub(super) fn unknown_kind(&self, spelling: &str) -> Diagnostic {
        let error = Diagnostic::new(format!("{} does not serve the kind `{spelling}`", self.api.place()));
        kinds::suggest(error, &self.everything_since(Instant::now()).unwrap_or_default(), spelling)
            .help("if it is a custom resource, its CRD must be installed first")
    }

    /// Every resource, as of `since` or later. Threads that ask together share one answer.
    pub(super) fn everything_since(&self, since: Instant) -> Result<Resources> {
        Ok(self.served_since(since)?.resources)
    }

    /// What a chart finds in `.Capabilities.APIVersions`: `apps/v1`, `apps/v1/Deployment` and `apps/v1/Scale`.
    pub fn api_versions_since(&self, since: Instant) -> Result<Arc<BTreeSet<String>>> {
        Ok(self.served_since(since)?.api_versions)
    }

    fn served_since(&self, since: Instant) -> Result<Served> {
        let mut cached = lock(&self.discovery.everything);
        if let Some((_, served)) = cached.as_ref().filter(|(asked, _)| *asked >= since) {
            return Ok(served.clone());
        }
        let (asked, mut resources, mut api_versions) = (Instant::now(), Vec::new(), BTreeSet::new());
        for root in ["/api", "/apis"] {
            let answer = self.api.fetch(&Request::get(root).accept(ALL_AT_ONCE), DOING)?;
            resources.extend(items(&answer, "/items").iter().flat_map(resources_of_group));
            api_versions.extend(items(&answer, "/items").iter().flat_map(api_versions_of_group));
            for api_version in versions_without_resources(&answer) {
                let listed = self.read_version_if_up(api_version)?;
                resources.extend_from_slice(&resources_of_version(api_version, &listed));
                let kinds = items(&listed, "/resources")
                    .iter()
                    .map(|one| format!("{api_version}/{}", text(one, "/kind")));
                api_versions.extend(kinds.chain([api_version.into()]));
            }
        }
        let served = Served { resources: resources.into(), api_versions: api_versions.into() };
        Ok(cached.insert((asked, served)).1.clone())
    }

    /// With no `since`, an answer of any age will do.
    pub(super) fn version_since(&self, api_version: &str, since: Option<Instant>) -> Result<Resources> {
        let slot = self.discovery.by_version.get(api_version.into(), Arc::default);
        let mut cached = lock(&slot);
        if let Some((_, known)) = cached.as_ref().filter(|(asked, _)| Some(*asked) >= since) {
            return Ok(known.clone());
        }
        let (asked, request) = (Instant::now(), Request::get(version_path(api_version)?));
        let answer = self.api.fetch_unless(404, &request, &format!("{DOING} in {api_version}"))?;
        Ok(cached.insert((asked, resources_of_version(api_version, &answer.unwrap_or_default()))).1.clone())
    }

    fn read_version_if_up(&self, api_version: &str) -> Result<Json> {
        let request = Request::get(version_path(api_version)?).settle_for(503);
        let mut response = self.api.send(&request)?;
        if response.status == 503 {
            // It may be the whole server that is unavailable. Wait for that, then ask again.
            self.api.fetch(&Request::get("/api"), DOING)?;
            response = self.api.send(&request)?;
        }
        match response.status {
            404 | 503 => Ok(Json::Null),
            _ => self.api.expect(response, DOING),
        }
    }
}

/// The versions that an older server lists by name only. It lists the preferred one of a group first.
fn versions_without_resources(answer: &Json) -> impl Iterator<Item = &str> {
    let grouped = items(answer, "/groups").iter().flat_map(|group| items(group, "/versions"));
    items(answer, "/versions")
        .iter()
        .filter_map(Json::as_str)
        .chain(grouped.map(|version| text(version, "/groupVersion")))
}

fn short_names(entry: &Json) -> Vec<String> {
    items(entry, "/shortNames").iter().filter_map(Json::as_str).map(Into::into).collect()
}

fn resources_of_version(api_version: &str, answer: &Json) -> Resources {
    let whole_objects =
        items(answer, "/resources").iter().filter(|entry| !text(entry, "/name").contains('/'));
    let resource = |entry: &Json| Resource {
        api_version: api_version.into(),
        kind: text(entry, "/kind").into(),
        plural: text(entry, "/name").into(),
        singular: text(entry, "/singularName").into(),
        short_names: short_names(entry),
        namespaced: entry["namespaced"] == true,
    };
    whole_objects.map(resource).collect()
}

fn resources_of_group(group: &Json) -> impl Iterator<Item = Resource> {
    items(group, "/versions").iter().flat_map(|version| {
        let api_version = format!("{}/{}", text(group, "/metadata/name"), text(version, "/version"));
        items(version, "/resources").iter().map(move |entry| Resource {
            api_version: api_version.trim_start_matches('/').into(),
            kind: text(entry, "/responseKind/kind").into(),
            plural: text(entry, "/resource").into(),
            singular: text(entry, "/singularResource").into(),
            short_names: short_names(entry),
            namespaced: entry["scope"] == "Namespaced",
        })
    })
}

/// Helm leaves out a version whose API is down, of which the server has only stale knowledge.
fn api_versions_of_group(group: &Json) -> impl Iterator<Item = String> {
    items(group, "/versions").iter().filter(|version| version["freshness"] != "Stale").flat_map(|version| {
        let api_version = format!("{}/{}", text(group, "/metadata/name"), text(version, "/version"));
        let api_version = api_version.trim_start_matches('/');
        let entries = items(version, "/resources")
            .iter()
            .flat_map(|one| [one].into_iter().chain(items(one, "/subresources")));
        let kinds = entries.map(|entry| text(entry, "/responseKind/kind")).filter(|kind| !kind.is_empty());
        Vec::from_iter(kinds.map(|kind| format!("{api_version}/{kind}")).chain([api_version.into()]))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_subresource_is_no_kind() {
        let answer =
            json!({"resources": [{"name": "pods/status", "kind": "Pod"}, {"name": "pods", "kind": "Pod"}]});
        let plurals: Vec<_> =
            resources_of_version("v1", &answer).iter().map(|one| one.plural.clone()).collect();
        assert_eq!(plurals, ["pods"]);
    }
}
