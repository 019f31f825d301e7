//! Objects that `kubectl apply` or helm takes, and that server-side apply refuses.

use http::Method;
use serde_json::{Value as Json, json};

use super::api::{Request, Response};
use super::apply::Prepared;
use super::kinds::collection_path;
use super::{ApplyOptions, Cluster, text};
use crate::diagnostic::Result;
use crate::object::{self, Kind};

/// What the server has added to an object that was exported with `kubectl get`.
pub const SERVER_FIELDS: [&str; 5] =
    ["uid", "resourceVersion", "creationTimestamp", "generation", "selfLink"];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub fn without_server_fields(object: &mut Json) {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, _| !SERVER_FIELDS.contains(&key.as_str()));
    }
}

/// For kubectl, null means that a key is absent. Server-side apply would store an empty text, or a limit of 0.
pub fn without_nulls(object: &mut Json) {
    match object {
        Json::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(without_nulls);
        }
        Json::Array(items) => items.iter_mut().for_each(without_nulls),
        _ => {}
    }
}

impl Cluster {
    /// The CRD without the fields that the server does not know, of which it warns. `None` if it takes no such CRD.
    pub fn without_unknown_fields(&self, crd: &Json) -> Result<Option<Json>> {
        // Under another name, since the server does not show what it makes of one that exists.
        let mut copy = crd.clone();
        let group = format!("dry-run.{}", text(crd, "/spec/group"));
        copy["metadata"]["name"] = format!("{}.{group}", text(crd, "/spec/names/plural")).into();
        copy["spec"]["group"] = group.into();
        without_server_fields(&mut copy);
        let request = Request::new(
            Method::POST,
            collection_path(text(crd, "/apiVersion"), None, "customresourcedefinitions")?,
        );
        let mut response = self.api.send(&request.query("dryRun", "All").body("application/json", &copy))?;
        Ok(response.is_success().then(|| {
            response.body["metadata"]["resourceVersion"] = Json::Null;
            let mut known = crd.clone();
            keep_only(&mut known, &response.body);
            known
        }))
    }
}

fn keep_only(written: &mut Json, stored: &Json) {
    match written {
        Json::Object(fields) => {
            fields.retain(|key, _| stored.get(key).is_some());
            fields.iter_mut().for_each(|(key, inner)| keep_only(inner, &stored[key]));
        }
        Json::Array(items) => {
            items.iter_mut().enumerate().for_each(|(at, item)| keep_only(item, &stored[at]))
        }
        _ => {}
    }
}

pub fn was_client_side(stored: &Json, options: &ApplyOptions) -> bool {
    object::items(stored, "/metadata/managedFields").iter().any(|entry| {
        entry["manager"] == options.field_manager
            && entry["operation"] == "Update"
            && super::client_side::owns_last_applied(entry)
    })
}

/// As `kubectl apply` without `--server-side`, which takes a list that holds one key twice, such as a variable.
pub fn apply_client_side(cluster: &Cluster, one: &Prepared, options: &ApplyOptions) -> Result<Response> {
    let mut wanted = one.object.clone();
    if let Some(annotations) = wanted.pointer_mut("/metadata/annotations").and_then(Json::as_object_mut) {
        annotations.shift_remove(LAST_APPLIED);
    }
    wanted["metadata"]["annotations"][LAST_APPLIED] = wanted.to_string().into();
    let live = cluster.api.send(&Request::get(&one.path))?;
    let request = match live.status {
        404 => Request::new(Method::POST, one.collection()).body("application/json", &wanted),
        _ if !live.is_success() => return Ok(live),
        _ => {
            let last =
                object::annotation(&live.body, LAST_APPLIED).and_then(|text| serde_json::from_str(text).ok());
            let last = last.filter(|last| Kind::of(last) == Kind::of(&wanted)).unwrap_or(json!({}));
            Request::new(Method::PATCH, &one.path)
                .body("application/merge-patch+json", &object::merge_patch(&last, &wanted, true))
        }
    };
    let request = if options.dry_run { request.query("dryRun", "All") } else { request };
    cluster
        .api
        .send(&request.query("fieldManager", &options.field_manager).query("fieldValidation", "Strict"))
}
