//! Server-side apply.

use std::borrow::Cow;
use std::collections::BTreeMap;

use http::Method;
use serde_json::Value as Json;

use super::api::{Request, Response};
use super::crds::{defined_resources, is_crd};
use super::kinds::Resource;
use super::manifests::missing_field;
use super::{Cluster, filled, items, leniency, text};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::object::Kind;
use crate::process::stop_if_interrupted;
use crate::{object, process};

/// The name under which the server records the fields that rrun sets.
pub const FIELD_MANAGER: &str = "rrun";
/// What rrun applies under this name is sent as helm would send it.
const HELM_MANAGER: &str = "helm";

#[derive(Clone, Debug)]
pub struct ApplyOptions {
    /// For objects that name none. `None` means the context's default.
    pub default_namespace: Option<String>,
    pub field_manager: String,
    /// Takes fields over from other managers.
    pub force: bool,
    pub dry_run: bool,
    /// An object that was read from this very cluster is applied only if it has not changed since.
    pub is_conditional: bool,
    /// A CRD's unknown fields get a warning, as they do from Helm 3.
    pub drops_unknown_fields: bool,
}

impl Default for ApplyOptions {
    fn default() -> Self {
        Self {
            default_namespace: None,
            field_manager: FIELD_MANAGER.into(),
            force: false,
            dry_run: false,
            is_conditional: false,
            drops_unknown_fields: false,
        }
    }
}

/// An object that is ready to send.
pub struct Prepared {
    pub object: Json,
    pub(super) path: String,
    description: String,
}

impl Prepared {
    pub(super) fn collection(&self) -> &str {
        self.path.rsplit_once('/').unwrap_or_default().0
    }
}

impl Cluster {
    /// Applies namespaces, then CRDs, then the rest, and returns the stored objects in the order given.
    ///
    /// In a dry run, an object whose CRD or namespace is among `objects` but not in the cluster is returned unchecked.
    pub fn apply(&self, objects: &[Json], options: &ApplyOptions) -> Result<Vec<Json>> {
        let prepared = self.prepare(objects, options)?;
        let stopping = process::interrupted().is_some();
        let mut stored = vec![Json::Null; objects.len()];
        for stage in [Stage::Namespaces, Stage::Crds, Stage::Rest] {
            for (index, one) in prepared.iter().enumerate().filter(|(_, one)| Stage::of(&one.object) == stage)
            {
                if !stopping {
                    stop_if_interrupted()?;
                }
                let response = self.send_apply(one, options)?;
                stored[index] = match response.status {
                    404 if options.dry_run && depends_on(&one.object, objects) => one.object.clone(),
                    _ => self.applied(one, response)?,
                };
            }
            if stage == Stage::Crds && !options.dry_run {
                self.wait_until_served(&stored.iter().filter(|object| is_crd(object)).collect::<Vec<_>>())?;
            }
        }
        Ok(stored)
    }

    /// Checks all that can be checked before the first write.
    pub(super) fn prepare(&self, objects: &[Json], options: &ApplyOptions) -> Result<Vec<Prepared>> {
        let coming: Vec<_> =
            objects.iter().filter(|object| is_crd(object)).flat_map(defined_resources).collect();
        let prepare = |(index, object): (usize, &Json)| {
            if let Some(field) = missing_field(object) {
                return Err(Diagnostic::new(format!(
                    "object {} of {} needs `{field}`, as text",
                    index + 1,
                    objects.len()
                )));
            }
            let resource = match coming.iter().find(|resource| is_instance(object, resource)) {
                Some(resource) => resource.clone(),
                None => self.resolve(&Kind::of(object).to_string())?,
            };
            let namespace = match &object["metadata"]["namespace"] {
                Json::String(own) if !own.is_empty() => own,
                Json::String(_) | Json::Null => self.namespace_or_default(filled(&options.default_namespace)),
                other => {
                    return Err(
                        Diagnostic::new(format!("the namespace `{other}` must be text")).help("quote it")
                    );
                }
            };
            let name = text(object, "/metadata/name");
            let mut object = object.clone();
            // The server keeps no owner for `stringData`, and so would never remove a key of it.
            object::encode_string_data(&mut object);
            if options.field_manager != HELM_MANAGER && Kind::of(&object).is_built_in() && !is_crd(&object) {
                leniency::without_nulls(&mut object);
            }
            if !options.is_conditional {
                leniency::without_server_fields(&mut object);
            }
            if let Some(metadata) = object["metadata"].as_object_mut() {
                // The server refuses this field, which an object that was read from it has.
                metadata.shift_remove("managedFields");
                match resource.namespaced {
                    true => metadata.insert("namespace".into(), namespace.into()),
                    false => metadata.shift_remove("namespace"),
                };
            }
            let (path, description) =
                (resource.object_path(namespace, name)?, resource.describe(namespace, name));
            Ok(Prepared { object, path, description })
        };
        objects.iter().enumerate().map(prepare).collect()
    }

    pub(super) fn send_apply(&self, one: &Prepared, options: &ApplyOptions) -> Result<Response> {
        let send = |object: &Json, force: bool| {
            let request = Request::new(Method::PATCH, &one.path)
                .query("fieldManager", &options.field_manager)
                .query("force", &force.to_string())
                .body("application/apply-patch+yaml", object);
            self.api.send(&if options.dry_run { request.query("dryRun", "All") } else { request })
        };
        let mut object = Cow::Borrowed(&one.object);
        if let Some(uid) = one.object["metadata"].get("uid")
            && self.api.send(&Request::get(&one.path))?.body["metadata"]["uid"] != *uid
        {
            leniency::without_server_fields(object.to_mut());
        }
        let mut response = send(&object, options.force)?;
        if response.error_kind() == ErrorKind::SchemaViolation
            && options.drops_unknown_fields
            && let Some(known) = self.without_unknown_fields(&object)?
        {
            object = Cow::Owned(known);
            response = send(&object, options.force)?;
        }
        // The server tells a manager's patches from its applies, such as a namespace's labels from its manifest.
        if conflicts(&response.body).keys().eq([&options.field_manager]) {
            response = send(&object, true)?;
        }
        // Once applied client-side, it stays so: only that removes the fields which it has set.
        let is_client_side =
            response.has_unkeyed_list() || leniency::was_client_side(&response.body, options);
        if is_client_side && options.field_manager != HELM_MANAGER {
            return leniency::apply_client_side(self, one, options);
        }
        Ok(response)
    }

    pub(super) fn applied(&self, one: &Prepared, mut response: Response) -> Result<Json> {
        // The server quotes a value of the wrong type.
        if one.object["kind"] == "Secret"
            && let Some((problem, _)) = text(&response.body, "/message").split_once(", got ")
        {
            response.body["message"] = problem.into();
        }
        let conflicts = conflicts(&response.body);
        if conflicts.is_empty() {
            return self.api.expect(response, &format!("applying {}", one.description));
        }
        let owners: Vec<_> = conflicts
            .iter()
            .map(|(manager, fields)| format!("`{manager}` manages {}", fields.join(", ")))
            .collect();
        Err(Diagnostic::new(format!("conflict in {}: {}", one.description, owners.join("; ")))
            .with_kind(ErrorKind::FieldConflict)
            .note(format!("in {}", self.api.place()))
            .help("leave those fields out, or take them over with the `force` option"))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Namespaces,
    Crds,
    Rest,
}

impl Stage {
    fn of(object: &Json) -> Self {
        match (text(object, "/apiVersion"), text(object, "/kind")) {
            ("v1", "Namespace") => Self::Namespaces,
            _ if is_crd(object) => Self::Crds,
            _ => Self::Rest,
        }
    }
}

fn is_instance(object: &Json, resource: &Resource) -> bool {
    text(object, "/apiVersion") == resource.api_version && text(object, "/kind") == resource.kind
}

/// Whether the namespace or the CRD of `object` is among `others`.
fn depends_on(object: &Json, others: &[Json]) -> bool {
    others.iter().any(|other| match Stage::of(other) {
        Stage::Namespaces => text(other, "/metadata/name") == text(object, "/metadata/namespace"),
        Stage::Crds => defined_resources(other).any(|resource| is_instance(object, &resource)),
        Stage::Rest => false,
    })
}

/// The contested fields in a refusal, by manager.
fn conflicts(status: &Json) -> BTreeMap<&str, Vec<&str>> {
    let mut fields = BTreeMap::<_, Vec<_>>::new();
    for cause in
        items(status, "/details/causes").iter().filter(|cause| cause["reason"] == "FieldManagerConflict")
    {
        let message = text(cause, "/message");
        fields.entry(message.split('"').nth(1).unwrap_or(message)).or_default().push(text(cause, "/field"));
    }
    fields
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn conflicts_are_grouped_by_manager() {
        let cause =
            |message, field| json!({"reason": "FieldManagerConflict", "message": message, "field": field});
        let causes = [
            cause("conflict with \"helm\" using v1", ".data.a"),
            cause("conflict with \"kubectl\"", ".data.b"),
            cause("conflict with \"helm\"", ".data.c"),
        ];
        let expected = BTreeMap::from([("helm", vec![".data.a", ".data.c"]), ("kubectl", vec![".data.b"])]);
        assert_eq!(conflicts(&json!({"details": {"causes": causes}})), expected);
    }
}
