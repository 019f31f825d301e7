//! Reading and deleting objects.

use http::Method;
use serde_json::Value as Json;

use super::api::Request;
use super::kinds::Resource;
use super::{Cluster, text};
use crate::diagnostic::Result;

const PAGE_SIZE: &str = "500";

/// One object. `kind` is written as for kubectl, or as `apps/v1/Deployment`.
#[derive(Clone, Debug)]
pub struct Target {
    pub kind: String,
    pub name: String,
    /// `None` means the context's default. A kind without namespaces ignores it.
    pub namespace: Option<String>,
}

/// The namespaces to list from.
#[derive(Clone, Debug)]
pub enum Scope {
    Default,
    Named(String),
    All,
}

impl Cluster {
    pub fn get(&self, target: &Target) -> Result<Option<Json>> {
        self.read(&self.resolve(&target.kind)?, target)
    }

    pub(super) fn read(&self, resource: &Resource, target: &Target) -> Result<Option<Json>> {
        self.call(resource, target, "reading", Request::get)
    }

    /// Says whether the object was there. Does not wait until it is gone; what it owns goes too.
    pub fn delete(&self, target: &Target) -> Result<bool> {
        let resource = self.resolve(&target.kind)?;
        let request = |path| Request::new(Method::DELETE, path).query("propagationPolicy", "Background");
        let deleted = self.call(&resource, target, "deleting", request)?;
        if resource.api_version == "v1" && resource.kind == "Namespace" {
            self.namespaces.forget(&target.name);
        }
        Ok(deleted.is_some())
    }

    pub fn list(&self, kind: &str, namespace: Scope, label_selector: &str) -> Result<Vec<Json>> {
        let resource = self.resolve(kind)?;
        let path = resource.collection_path(match &namespace {
            Scope::Default => Some(self.default_namespace()),
            Scope::Named(name) => Some(self.namespace_or_default(Some(name))),
            Scope::All => None,
        })?;
        let (mut objects, mut next) = (Vec::new(), String::new());
        loop {
            let request =
                Request::get(&path).query("labelSelector", label_selector).query("limit", PAGE_SIZE);
            let response = self.api.send(&request.query("continue", &next))?;
            let mut page = self.api.expect(response, &format!("listing {}", resource.plural))?;
            next = text(&page, "/metadata/continue").to_owned();
            if let Json::Array(items) = page["items"].take() {
                objects.extend(items.into_iter().filter(Json::is_object));
            }
            if next.is_empty() {
                break;
            }
        }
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
        let response = self.api.send(&request(resource.object_path(namespace, &target.name)?))?;
        if response.status == 404 {
            return Ok(None);
        }
        self.api.expect(response, &format!("{verb} {}", resource.describe(namespace, &target.name))).map(Some)
    }
}
