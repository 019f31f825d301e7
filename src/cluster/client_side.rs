//! Carries on from a client-side `kubectl apply`, as `kubectl apply --server-side` does.

use http::Method;
use serde_json::{Value as Json, json};

use super::api::Request;
use super::{ApplyOptions, Cluster, items, text};
use crate::diagnostic::Result;
use crate::object::{self, Kind};

/// Under this name the API server also keeps the last-applied annotation current, for a later `kubectl apply`.
const MANAGER: &str = "kubectl";
const CLIENT_SIDE_MANAGER: &str = "kubectl-client-side-apply";
const ANNOTATION_MANAGER: &str = "kubectl-last-applied";
const LAST_APPLIED_KEY: &str = "f:kubectl.kubernetes.io/last-applied-configuration";
const MAX_ATTEMPTS: usize = 5;

impl Cluster {
    /// Applies server-side, and also removes the fields that only an earlier client-side apply has set.
    pub fn apply_as_kubectl(&self, objects: &[Json]) -> Result<Vec<Json>> {
        let options = ApplyOptions { field_manager: MANAGER.into(), force: true, ..ApplyOptions::default() };
        // Before the apply, which the server could refuse with the old fields still there.
        for prepared in self.prepare(objects, &options)? {
            self.migrate_field_ownership(&prepared.object)?;
        }
        self.apply(objects, &options)
    }

    fn migrate_field_ownership(&self, object: &Json) -> Result<()> {
        let Some(resource) = self.look_up(&Kind::of(object).to_string())? else { return Ok(()) };
        let (namespace, name) = (text(object, "/metadata/namespace"), object::name(object));
        let path = resource.object_path(namespace, name)?;
        let doing = format!("migrating {} to server-side apply", resource.describe(namespace, name));
        let mut attempts = 0;
        loop {
            let read = self.api.send(&Request::get(&path))?;
            // A role that may patch and not get has never run `kubectl apply`.
            if matches!(read.status, 403 | 404) {
                return Ok(());
            }
            let stored = self.api.expect(read, &doing)?;
            let Some(entries) = migrated(items(&stored, "/metadata/managedFields")) else { return Ok(()) };
            // With the resource version, another writer's entries are never overwritten.
            let patch = json!([
                {"op": "replace", "path": "/metadata/managedFields", "value": entries},
                {"op": "replace", "path": "/metadata/resourceVersion", "value": stored["metadata"]["resourceVersion"]},
            ]);
            let response = self
                .api
                .send(&Request::new(Method::PATCH, &path).body("application/json-patch+json", &patch))?;
            attempts += 1;
            if response.status != 409 || attempts == MAX_ATTEMPTS {
                return self.api.expect(response, &doing).map(drop);
            }
        }
    }
}

/// The entries with the client-side managers' fields given to the server-side one. `None` if there are none.
fn migrated(entries: &[Json]) -> Option<Vec<Json>> {
    let is_of = |entry: &Json, operation: &str| {
        entry["operation"] == operation && text(entry, "/subresource").is_empty()
    };
    let is_client_side = |entry: &Json| {
        is_of(entry, "Update") && (entry["manager"] == CLIENT_SIDE_MANAGER || owns_last_applied(entry))
    };
    let is_server_side = |entry: &Json| is_of(entry, "Apply") && entry["manager"] == MANAGER;
    let first = entries.iter().find(|entry| is_client_side(entry))?;
    let mut merged = entries.iter().find(|entry| is_server_side(entry)).unwrap_or(first).clone();
    (merged["manager"], merged["operation"]) = (MANAGER.into(), "Apply".into());
    let (taken, mut kept): (Vec<_>, Vec<_>) =
        entries.iter().cloned().partition(|entry| is_client_side(entry) || is_server_side(entry));
    // As in kubectl, sets of fields are joined only within one API version.
    for entry in taken {
        if entry["apiVersion"] == merged["apiVersion"] {
            add_fields(&mut merged["fieldsV1"], &entry["fieldsV1"]);
        }
    }
    // The annotation needs an owner of its own to outlast the apply, and a later `kubectl apply` needs the annotation.
    if owns_last_applied(&merged) {
        kept.retain(|entry| entry["manager"] != ANNOTATION_MANAGER);
        let mut keeper = merged.clone();
        keeper["manager"] = ANNOTATION_MANAGER.into();
        keeper["fieldsV1"] = json!({"f:metadata": {"f:annotations": {LAST_APPLIED_KEY: {}}}});
        kept.push(keeper);
    }
    kept.push(merged);
    Some(kept)
}

pub(super) fn owns_last_applied(entry: &Json) -> bool {
    entry["fieldsV1"]["f:metadata"]["f:annotations"].get(LAST_APPLIED_KEY).is_some()
}

/// An empty map stands for the field itself, which a map with children writes as the key `.`.
fn add_fields(fields: &mut Json, added: &Json) {
    let (Some(fields), Some(added)) = (fields.as_object_mut(), added.as_object()) else { return };
    if fields.is_empty() != added.is_empty() {
        fields.insert(".".into(), json!({}));
    }
    for (key, inner) in added {
        add_fields(fields.entry(key).or_insert_with(|| inner.clone()), inner);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, data: Json) -> Json {
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": {"f:data": data}})
    }

    #[test]
    fn only_client_side_fields_move_and_they_join_the_server_side_ones() {
        let edited = entry("kubectl-edit", "Update", json!({"f:c": {}}));
        let applied = entry(MANAGER, "Apply", json!({"f:a": {}}));
        assert_eq!(migrated(&[applied.clone(), edited.clone()]), None);
        let entries = [applied, entry(CLIENT_SIDE_MANAGER, "Update", json!({"f:b": {}})), edited.clone()];
        assert_eq!(
            migrated(&entries).unwrap(),
            [edited, entry(MANAGER, "Apply", json!({"f:a": {}, "f:b": {}}))]
        );
    }
}
