//! What each kind of object needs in order to count as ready in a cluster where nothing runs.
//!
//! Kubernetes' own controllers do the rest: they make the pods of workloads, and add up their status.

use serde_json::{Value, json};

/// The field manager of the sandbox's writes, and the name of the Service in `kube-system` for its empty API.
pub const NAME: &str = "rrun-sandbox";

pub enum Fix {
    /// A merge patch for the status.
    Status(Value),
    /// A merge patch for the object itself.
    Object(Value),
    DeleteNow,
    /// The pod is to fail, again and again.
    Fail,
}

pub struct Rule {
    pub group: &'static str,
    pub kind: &'static str,
    pub fix: fn(&Value) -> Option<Fix>,
}

pub const RULES: &[Rule] = &[
    Rule { group: "", kind: "Pod", fix: pod },
    Rule { group: "", kind: "PersistentVolumeClaim", fix: volume_claim },
    Rule { group: "", kind: "Service", fix: service },
    Rule { group: "apiregistration.k8s.io", kind: "APIService", fix: api_service },
    Rule { group: "apiextensions.k8s.io", kind: "CustomResourceDefinition", fix: definition },
];

fn pod(pod: &Value) -> Option<Fix> {
    let (metadata, spec) = (&pod["metadata"], &pod["spec"]);
    // A pod that names its node waits for that node's kubelet to confirm its deletion.
    if let Some(grace) = metadata["deletionGracePeriodSeconds"].as_i64() {
        return (grace > 0).then_some(Fix::DeleteNow);
    }
    if super::failures::is_failing(pod) {
        return Some(Fix::Fail);
    }
    let has_crashed =
        pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"] == "CrashLoopBackOff";
    if pod["status"]["phase"] != "Pending" && !has_crashed {
        return None;
    }
    let is_hook =
        metadata["annotations"]["helm.sh/hook"].is_string() && metadata["ownerReferences"].is_null();
    let ends = is_hook || spec["restartPolicy"] != "Always";
    let created = &metadata["creationTimestamp"];
    let (phase, state) = match ends {
        true => (
            "Succeeded",
            json!({ "terminated": { "exitCode": 0, "reason": "Completed", "finishedAt": created } }),
        ),
        false => ("Running", json!({ "running": { "startedAt": created } })),
    };
    let containers: Vec<_> = (spec["containers"].as_array()?.iter())
        .map(|container| {
            json!({ "name": container["name"], "image": container["image"], "ready": !ends, "state": state })
        })
        .collect();
    // Ready since long ago, so that no `minReadySeconds` has to pass. A pod that has ended is ready too, which
    // is all that Helm 3 waits for.
    let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
        .map(|kind| json!({ "type": kind, "status": "True", "lastTransitionTime": "2000-01-01T00:00:00Z" }));
    Some(Fix::Status(
        json!({ "phase": phase, "startTime": created, "conditions": conditions, "containerStatuses": containers }),
    ))
}

fn volume_claim(claim: &Value) -> Option<Fix> {
    let (spec, status) = (&claim["spec"], &claim["status"]);
    let wanted = &spec["resources"]["requests"];
    (status["phase"] != "Bound" || status["capacity"] != *wanted).then(|| {
        Fix::Status(json!({ "phase": "Bound", "accessModes": spec["accessModes"], "capacity": wanted }))
    })
}

fn service(service: &Value) -> Option<Fix> {
    (service["spec"]["type"] == "LoadBalancer" && service["status"]["loadBalancer"]["ingress"].is_null())
        .then(|| Fix::Status(json!({ "loadBalancer": { "ingress": [{ "ip": "127.0.0.1" }] } })))
}

/// An aggregated API that never answers breaks discovery, and with it the deletion of every namespace.
fn api_service(api: &Value) -> Option<Fix> {
    let spec = &api["spec"];
    let empty_api = json!({ "namespace": "kube-system", "name": NAME, "port": 443 });
    if spec["service"].is_null() || spec["service"] == empty_api && spec["insecureSkipTLSVerify"] == true {
        return disown(api);
    }
    Some(Fix::Object(
        json!({ "spec": { "service": empty_api, "insecureSkipTLSVerify": true, "caBundle": null } }),
    ))
}

fn definition(definition: &Value) -> Option<Fix> {
    if definition["spec"]["conversion"]["strategy"] != "Webhook" {
        return disown(definition);
    }
    Some(Fix::Object(json!({ "spec": { "conversion": { "strategy": "None", "webhook": null } } })))
}

/// Gives up the fields that the sandbox changed, or the next server-side apply of the object would conflict.
fn disown(object: &Value) -> Option<Fix> {
    let managers = object["metadata"]["managedFields"].as_array()?;
    let others: Vec<_> = managers.iter().filter(|entry| entry["manager"] != NAME).collect();
    (others.len() < managers.len() && !others.is_empty())
        .then(|| Fix::Object(json!({ "metadata": { "managedFields": others } })))
}
