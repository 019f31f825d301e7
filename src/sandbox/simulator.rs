//! Simulates nodes, storage and load balancers, by applying the readiness rules to objects as they change.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::StreamExt;
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams, Preconditions,
};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Client, ResourceExt};
use serde_json::json;

use super::egress::EMPTY_API_HOST;
use super::failures;
use super::readiness::{Fix, NAME, RULES, Rule};
use crate::diagnostic::{Diagnostic, Result};
use crate::{runtime, sync};

const WRITES_AT_ONCE: usize = 16;
const RETRY_DELAYS: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(7);

/// Goes on for as long as this process does.
pub fn start(client: &Client) -> Result<()> {
    runtime::block_on(create_empty_api_service(client))
        .map_err(|error| Diagnostic::new(format!("cannot create the Service kube-system/{NAME}: {error}")))?;
    for rule in RULES {
        runtime::get().spawn(enforce(client.clone(), rule));
    }
    Ok(())
}

fn resource(group: &str, kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind))
}

async fn create_empty_api_service(client: &Client) -> kube::Result<DynamicObject> {
    let services = resource("", "Service");
    let service = DynamicObject::new(NAME, &services)
        .data(json!({ "spec": { "type": "ExternalName", "externalName": EMPTY_API_HOST } }));
    Api::namespaced_with(client.clone(), "kube-system", &services).create(&Default::default(), &service).await
}

async fn enforce(client: Client, rule: &Rule) {
    let resource = resource(rule.group, rule.kind);
    let all = Api::<DynamicObject>::all_with(client.clone(), &resource);
    let changes = watcher(all.clone(), watcher::Config::default()).default_backoff().applied_objects();
    let failing = Mutex::new(HashSet::new());
    let reconcile = async |change: watcher::Result<DynamicObject>| {
        let Ok(object) = change else { return };
        let Some(fix) = (rule.fix)(&json!(object)) else { return };
        let api = object.namespace().map_or_else(
            || all.clone(),
            |namespace| Api::namespaced_with(client.clone(), &namespace, &resource),
        );
        if let Fix::Fail = fix {
            if sync::lock(&failing).insert(object.uid()) {
                runtime::get().spawn(keep_failing(client.clone(), api, object));
            }
            return;
        }
        // An object that is gone needs nothing, and one that has changed arrives again from the watch.
        let is_outdated =
            |error: &_| matches!(error, kube::Error::Api(status) if matches!(status.code, 404 | 409));
        let _ = (|| apply(&api, &object, &fix)).retry(RETRY_DELAYS).when(|error| !is_outdated(error)).await;
    };
    changes.for_each_concurrent(WRITES_AT_ONCE, reconcile).await;
}

/// Until the pod is gone. One that loses the annotation is left to the readiness rule.
async fn keep_failing(client: Client, pods: Api<DynamicObject>, first: DynamicObject) {
    let (name, mut count) = (first.name_any(), 0);
    let events = Api::<DynamicObject>::namespaced_with(
        client,
        &first.namespace().unwrap_or_default(),
        &resource("", "Event"),
    );
    while let Ok(Some(live)) = (|| pods.get_opt(&name)).retry(RETRY_DELAYS).await
        && live.uid() == first.uid()
    {
        let (pod, now) = (json!(live), jiff::Timestamp::now());
        if failures::is_failing(&pod) {
            let attempt = failures::attempt(&pod, count, now);
            for event in attempt.events.iter().map(|event| event.object(&pod, count + 1, now)) {
                let _ = events
                    .patch(crate::object::name(&event), &PatchParams::apply(NAME), &Patch::Apply(&event))
                    .await;
            }
            count += u32::from(apply(&pods, &live, &Fix::Status(attempt.status)).await.is_ok());
        }
        tokio::time::sleep(failures::delay_before(count)).await;
    }
}

/// Writes only if the object is still as it was seen.
async fn apply(api: &Api<DynamicObject>, object: &DynamicObject, fix: &Fix) -> kube::Result<()> {
    let (name, version) = (object.name_any(), object.resource_version());
    let params = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
    match fix {
        Fix::Status(status) => {
            let patch = json!({ "metadata": { "resourceVersion": version }, "status": status });
            api.patch_status(&name, &params, &Patch::Merge(patch)).await.map(drop)
        }
        Fix::Object(patch) => {
            let mut patch = patch.clone();
            patch["metadata"]["resourceVersion"] = json!(version);
            api.patch(&name, &params, &Patch::Merge(patch)).await.map(drop)
        }
        Fix::Fail => Ok(()),
        Fix::DeleteNow => {
            let same = Preconditions { resource_version: version, uid: None };
            api.delete(&name, &DeleteParams::default().grace_period(0).preconditions(same)).await.map(drop)
        }
    }
}
