//! Requests that carry only objects' metadata, and what the server says of itself.

use std::collections::BTreeSet;
use std::time::Instant;

use http::Method;
use serde_json::Value as Json;

use super::api::Request;
use super::kinds::{Resource, collection_path};
use super::objects::all_pages;
use super::{Cluster, FIELD_MANAGER, Target, text};
use crate::diagnostic::Result;
use crate::object::Kind;

pub(super) const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
pub(super) const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

const MERGE_PATCH: &str = "application/merge-patch+json";

impl Cluster {
    /// Objects of a core kind, in one namespace or in all. `None` if the user may not list that much.
    pub fn list_metadata(
        &self,
        plural: &str,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Option<Vec<Json>>> {
        let request = Request::get(collection_path("v1", namespace, plural)?)
            .accept(METADATA_LIST)
            .query("labelSelector", selector)
            .query("limit", "2000");
        all_pages(&request, |page| self.api.fetch_unless(403, page, &format!("listing {plural}")))
    }

    pub fn merge_patch(&self, target: &Target, patch: &Json) -> Result<()> {
        self.merge_patch_as(target, patch, FIELD_MANAGER)
    }

    pub fn merge_patch_as(&self, target: &Target, patch: &Json, field_manager: &str) -> Result<()> {
        self.patch(target, MERGE_PATCH, patch, ("fieldManager", field_manager))
    }

    pub fn json_patch_as(&self, target: &Target, operations: &Json, field_manager: &str) -> Result<()> {
        self.patch(target, "application/json-patch+json", operations, ("fieldManager", field_manager))
    }

    /// Only Kubernetes' own kinds take a strategic patch.
    pub fn dry_run_patch(&self, target: &Target, patch: &Json, is_strategic: bool) -> Result<()> {
        let content_type = if is_strategic { "application/strategic-merge-patch+json" } else { MERGE_PATCH };
        self.patch(target, content_type, patch, ("dryRun", "All"))
    }

    fn patch(
        &self,
        target: &Target,
        content_type: &'static str,
        patch: &Json,
        (key, value): (&str, &str),
    ) -> Result<()> {
        let (resource, namespace) =
            (self.resolve(&target.kind)?, self.namespace_or_default(target.namespace.as_deref()));
        let request = Request::new(Method::PATCH, resource.object_path(namespace, &target.name)?)
            .accept(METADATA)
            .query(key, value)
            .body(content_type, patch);
        self.api
            .fetch(&request, &format!("changing {}", resource.describe(namespace, &target.name)))
            .map(drop)
    }

    /// Such as "v1.34.3". `None` if the user may not ask.
    pub fn version(&self) -> Result<Option<&str>> {
        Ok(self.version_in_parts()?.map(|[whole, ..]| whole.as_str()))
    }

    /// That, the major version and the minor version, which may be "34+".
    pub fn version_in_parts(&self) -> Result<Option<&[String; 3]>> {
        let read = || {
            let said = self.api.first_answer()?;
            let parts = ["/gitVersion", "/major", "/minor"].map(|pointer| text(said, pointer).to_owned());
            Ok(Some(parts).filter(|[whole, ..]| !whole.is_empty()))
        };
        self.version.get_or_init(read).as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    /// Whether the server checks objects' fields itself, so that helm's own check adds nothing.
    pub fn validates_fields(&self) -> Result<bool> {
        const SINCE_MINOR: u32 = 27;
        let minor = self
            .version()?
            .and_then(|version| version.strip_prefix("v1.")?.split('.').next()?.parse::<u32>().ok());
        Ok(minor.is_some_and(|minor| minor >= SINCE_MINOR))
    }

    /// The kinds that are served, as of `since` or later.
    pub fn kinds_since(&self, since: Instant) -> Result<BTreeSet<Kind>> {
        let resources = self.everything_since(since)?;
        Ok(resources
            .iter()
            .map(|one| Kind { api_version: one.api_version.clone(), name: one.kind.clone() })
            .collect())
    }

    /// Whether a CRD's name, `plural.group`, is known to be served as of `since` or later.
    pub fn serves_resource(&self, name: &str, since: Instant) -> bool {
        let is_named = |one: &Resource| name.split_once('.') == Some((&one.plural, one.group()));
        self.everything_since(since).is_ok_and(|all| all.iter().any(is_named))
    }

    /// Like [`Cluster::get`], but an object of a kind that is not served is absent.
    pub fn find(&self, target: &Target) -> Result<Option<Json>> {
        Ok(self.look_up(&target.kind)?.map(|resource| self.read(&resource, target)).transpose()?.flatten())
    }

    /// Whether objects of a kind live in namespaces; `None` if it is not served.
    pub fn is_namespaced(&self, kind: &Kind) -> Result<Option<bool>> {
        Ok(self.look_up(&kind.to_string())?.map(|resource| resource.namespaced))
    }
}

impl Target {
    pub fn of(object: &Json, default_namespace: &str) -> Self {
        let namespace = Some(text(object, "/metadata/namespace"))
            .filter(|own| !own.is_empty())
            .unwrap_or(default_namespace);
        Self {
            kind: Kind::of(object).to_string(),
            name: text(object, "/metadata/name").into(),
            namespace: Some(namespace.into()),
        }
    }
}
