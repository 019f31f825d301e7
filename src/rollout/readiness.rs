//! Whether an object is ready, by its own status.

use serde_json::Value as Json;

use crate::object::{Document, Kind, items};

/// Of the kinds that hold pods, and of the others that helm may have to wait for.
pub fn applies_to(document: &Document) -> bool {
    let (object, kind) = (&document.object, Kind::of(&document.object));
    match &*kind.name {
        _ if !kind.is_built_in() => document.is_managed(),
        "Job" | "Pod" => true,
        _ if !document.is_managed() => false,
        "Service" => object["spec"]["type"] == "LoadBalancer",
        name => [
            "Deployment",
            "StatefulSet",
            "DaemonSet",
            "ReplicaSet",
            "ReplicationController",
            "PersistentVolumeClaim",
        ]
        .contains(&name),
    }
}

pub fn condition<'a>(object: &'a Json, name: &str, status: &str) -> Option<&'a Json> {
    items(object, "/status/conditions").iter().find(|one| one["type"] == name && one["status"] == status)
}

/// An operator's kind may share its name with one of Kubernetes' own.
pub fn built_in_kind(object: &Json) -> &str {
    object["kind"].as_str().filter(|_| Kind::of(object).is_built_in()).unwrap_or_default()
}

/// How many pods it is to keep running.
pub fn replicas(object: &Json) -> Option<u64> {
    match built_in_kind(object) {
        "DaemonSet" => Some(object["status"]["desiredNumberScheduled"].as_u64().unwrap_or(0)),
        "Deployment" | "StatefulSet" | "ReplicaSet" | "ReplicationController" => {
            Some(object["spec"]["replicas"].as_u64().unwrap_or(1))
        }
        _ => None,
    }
}

/// Whether its controller has seen its latest change.
pub fn is_observed(object: &Json) -> bool {
    object["status"]["observedGeneration"].as_u64() >= object["metadata"]["generation"].as_u64()
}

/// `None` for a custom resource that does not say.
pub fn is_ready(object: &Json, is_hook: bool) -> Option<bool> {
    let (spec, status, wanted) = (&object["spec"], &object["status"], replicas(object).unwrap_or(0));
    let count = |name: &str| status[name].as_u64().unwrap_or(0);
    let has = |name| condition(object, name, "True").is_some();
    let has_updated = |name: &str| {
        let spared = spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
        spec["updateStrategy"]["type"] == "OnDelete" || count(name) + spared >= wanted
    };
    let is_ready = match built_in_kind(object) {
        "Deployment" => {
            spec["paused"] == true
                || ["replicas", "updatedReplicas", "availableReplicas"].map(count) == [wanted; 3]
        }
        "StatefulSet" => count("readyReplicas") >= wanted && has_updated("updatedReplicas"),
        "DaemonSet" => count("numberReady") >= wanted && has_updated("updatedNumberScheduled"),
        "ReplicaSet" | "ReplicationController" => count("readyReplicas") >= wanted,
        "Job" => has("Complete") || (spec["suspend"] == true && !is_hook),
        "Pod" => status["phase"] == "Succeeded" || (has("Ready") && !is_hook),
        "PersistentVolumeClaim" => status["phase"] == "Bound",
        "Service" => {
            !items(status, "/loadBalancer/ingress").is_empty() || !items(spec, "/externalIPs").is_empty()
        }
        _ => items(status, "/conditions").iter().find(|one| one["type"] == "Ready")?["status"] == "True",
    };
    Some(is_ready && (replicas(object).is_none() || is_observed(object)))
}
