//! Reading, creating and deleting objects.

use http::Method;
use serde_json::{Value as Json, json};

use super::api::Request;
use super::kinds::Resource;
use super::{Cluster, FIELD_MANAGER, text};
use crate::diagnostic::{ErrorKind, Result};

const PAGE_SIZE: &str = "500";

/// One object. `kind` is written as for kubectl, or as `apps/v1/Deployment`.
#[derive(Clone, Debug)]
pub struct Target {
    pub kind: String,
    pub name: String,
    /// `None` means the context's default. A kind without namespaces ignores it.
    pub namespace: Option<String>,
}

impl Cluster {
    pub fn get(&self, target: &Target) -> Result<Option<Json>> {
        self.read(&self.resolve(&target.kind)?, target)
    }

    pub(super) fn read(&self, resource: &Resource, target: &Target) -> Result<Option<Json>> {
        self.call(resource, target, "reading", Request::get)
    }

    pub fn create_as(&self, target: &Target, object: &Json, field_manager: &str) -> Result<()> {
        let (resource, namespace) =
            (self.resolve(&target.kind)?, self.namespace_or_default(target.namespace.as_deref()));
        let request = Request::new(Method::POST, resource.collection_path(Some(namespace))?);
        let request = request.query("fieldManager", field_manager).body("application/json", object);
        self.api
            .fetch(&request, &format!("creating {}", resource.describe(namespace, &target.name)))
            .map(drop)
    }

    /// Returns the object as it is stored then.
    pub fn patch_object(&self, target: &Target, content_type: &'static str, patch: &Json) -> Result<Json> {
        let (resource, namespace) =
            (self.resolve(&target.kind)?, self.namespace_or_default(target.namespace.as_deref()));
        let request = Request::new(Method::PATCH, resource.object_path(namespace, &target.name)?);
        let request = request.query("fieldManager", FIELD_MANAGER).query("fieldValidation", "Strict");
        let doing = format!("patching {}", resource.describe(namespace, &target.name));
        self.api.fetch(&request.body(content_type, patch), &doing)
    }

    /// Says whether the object was there. Does not wait until it is gone; what it owns goes too.
    pub fn delete(&self, target: &Target) -> Result<bool> {
        self.delete_with(target, json!({}))
    }

    /// Leaves another object that has taken the name since.
    pub fn delete_exactly(&self, target: &Target, uid: &str) -> Result<bool> {
        match self.delete_with(target, json!({"uid": uid})) {
            Err(error) if error.is(ErrorKind::Conflict) => Ok(false),
            deleted => deleted,
        }
    }

    fn delete_with(&self, target: &Target, preconditions: Json) -> Result<bool> {
        let resource = self.resolve(&target.kind)?;
        let options = json!({"propagationPolicy": "Background", "preconditions": preconditions});
        let request = |path| Request::new(Method::DELETE, path).body("application/json", &options);
        let deleted = self.call(&resource, target, "deleting", request)?;
        if resource.api_version == "v1" && resource.kind == "Namespace" {
            self.namespaces.forget(&target.name);
        }
        Ok(deleted.is_some())
    }

    /// In one namespace or in all. An empty name means the context's default.
    pub fn list(&self, kind: &str, namespace: Option<&str>, label_selector: &str) -> Result<Vec<Json>> {
        let resource = self.resolve(kind)?;
        let path = resource.collection_path(namespace.map(|name| self.namespace_or_default(Some(name))))?;
        let request = Request::get(path).query("labelSelector", label_selector).query("limit", PAGE_SIZE);
        let doing = format!("listing {}", resource.plural);
        let mut objects =
            all_pages(&request, |page| self.api.fetch(page, &doing).map(Some))?.unwrap_or_default();
        // The server leaves these out of a list of a built-in kind.
        for object in &mut objects {
            object["apiVersion"] = resource.api_version.as_str().into();
            object["kind"] = resource.kind.as_str().into();
        }
        Ok(objects)
    }

    pub(super) fn namespace_or_default<'a>(&'a self, namespace: Option<&'a str>) -> &'a str {
        namespace.filter(|name| !name.is_empty()).unwrap_or(self.default_namespace())
    }

    /// The answer to a request about one object, or `None` if there is no such object.
    fn call(
        &self,
        resource: &Resource,
        target: &Target,
        verb: &str,
        request: impl FnOnce(String) -> Request,
    ) -> Result<Option<Json>> {
        let namespace = self.namespace_or_default(target.namespace.as_deref());
        let request = request(resource.object_path(namespace, &target.name)?);
        self.api.fetch_unless(
            404,
            &request,
            &format!("{verb} {}", resource.describe(namespace, &target.name)),
        )
    }
}

/// The objects of a list. `None` if `fetch` gives that for one of its pages.
pub fn all_pages(
    list: &Request,
    fetch: impl Fn(&Request) -> Result<Option<Json>>,
) -> Result<Option<Vec<Json>>> {
    let (mut objects, mut next) = (Vec::new(), String::new());
    while let Some(mut page) = fetch(&list.clone().query("continue", &next))? {
        next = text(&page, "/metadata/continue").to_owned();
        if let Json::Array(items) = page["items"].take() {
            objects.extend(items.into_iter().filter(Json::is_object));
        }
        if next.is_empty() {
            return Ok(Some(objects));
        }
    }
    Ok(None)
}
