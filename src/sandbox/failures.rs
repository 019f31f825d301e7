//! What a kubelet or the scheduler would write about a pod that has the annotation `rrun/sandbox-fail`.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::object::{self, items, text};

const ANNOTATION: &str = "rrun/sandbox-fail";

pub struct Attempt {
    /// A merge patch.
    pub status: Value,
    pub events: Vec<Event>,
}

pub struct Event {
    pub reason: &'static str,
    pub message: String,
    /// Empty for the scheduler's, which are about the whole pod.
    pub container: String,
}

/// Whether the pod is to fail, and has not yet done so for good.
pub fn is_failing(pod: &Value) -> bool {
    mode(pod).is_some()
        && pod["metadata"]["deletionTimestamp"].is_null()
        && !matches!(text(pod, "/status/phase"), "Failed" | "Succeeded")
}

fn mode(pod: &Value) -> Option<&str> {
    object::annotation(pod, ANNOTATION).filter(|mode| !mode.is_empty())
}

/// A kubelet backs off for up to five minutes. A rehearsal should not take that long.
pub fn delay_before(attempt: u32) -> Duration {
    Duration::from_secs(match attempt {
        1 => 2,
        ..4 => 1,
        _ => 5,
    })
}

/// Attempts count from 0. The pod's first container fails, and the others run.
pub fn attempt(pod: &Value, number: u32, now: Timestamp) -> Attempt {
    let (now, containers) = (format!("{now:.0}"), items(pod, "/spec/containers"));
    let (name, image) = (text(pod, "/spec/containers/0/name"), text(pod, "/spec/containers/0/image"));
    let event = |reason, message| Event { reason, message, container: name.into() };
    let waiting =
        |reason: &str, message: String| json!({"state": {"waiting": {"reason": reason, "message": message}}});
    let (phase, first, events) = match mode(pod).unwrap_or_default() {
        "unschedulable" => return unschedulable(pod),
        "image" => {
            let why = format!(
                "rpc error: code = NotFound desc = failed to resolve reference \"{image}\": not found"
            );
            let state = match number {
                0 => waiting("ErrImagePull", why.clone()),
                _ => waiting("ImagePullBackOff", format!("Back-off pulling image \"{image}\"")),
            };
            ("Pending", state, vec![event("Failed", format!("Failed to pull image \"{image}\": {why}"))])
        }
        "crash" if number == 0 => ("Running", json!({"state": {"running": {"startedAt": now}}}), vec![]),
        "crash" => {
            let ended = json!({"terminated": {"exitCode": 1, "reason": "Error", "startedAt": now, "finishedAt": now}});
            if pod["spec"]["restartPolicy"] == "Never" {
                ("Failed", json!({"state": ended}), vec![])
            } else {
                let message =
                    format!("Back-off restarting failed container {name} in pod {}", object::name(pod));
                let mut state = waiting("CrashLoopBackOff", message.clone());
                (state["lastState"], state["restartCount"]) = (ended, number.into());
                ("Running", state, vec![event("BackOff", message)])
            }
        }
        other => {
            let message = format!("{ANNOTATION} must be crash, image or unschedulable, but is `{other}`");
            (
                "Pending",
                waiting("CreateContainerConfigError", message.clone()),
                vec![event("Failed", message)],
            )
        }
    };
    let status_of = |(at, container): (usize, &Value)| {
        let mut status =
            if at == 0 { first.clone() } else { json!({"state": {"running": {"startedAt": now}}}) };
        (status["name"], status["image"], status["ready"]) =
            (container["name"].clone(), container["image"].clone(), (at > 0).into());
        status
    };
    let created = &pod["metadata"]["creationTimestamp"];
    let conditions =
        [("PodScheduled", "True"), ("Initialized", "True"), ("ContainersReady", "False"), ("Ready", "False")]
            .map(|(kind, status)| json!({"type": kind, "status": status, "lastTransitionTime": created}));
    let statuses: Vec<_> = containers.iter().enumerate().map(status_of).collect();
    Attempt {
        status: json!({"phase": phase, "startTime": created, "conditions": conditions, "containerStatuses": statuses}),
        events,
    }
}

fn unschedulable(pod: &Value) -> Attempt {
    let message = "0/1 nodes are available: 1 Insufficient cpu.";
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message,
                           "lastTransitionTime": pod["metadata"]["creationTimestamp"]});
    Attempt {
        status: json!({"phase": "Pending", "conditions": [condition], "containerStatuses": null}),
        events: vec![Event { reason: "FailedScheduling", message: message.into(), container: String::new() }],
    }
}

impl Event {
    /// One object for all the times that it happens, as Kubernetes' recorder keeps it.
    pub fn object(&self, pod: &Value, count: u32, now: Timestamp) -> Value {
        let (metadata, is_kubelets) = (&pod["metadata"], !self.container.is_empty());
        let name = format!(
            "{:.200}.{:.8}-{}",
            object::name(pod),
            text(metadata, "/uid"),
            self.reason.to_lowercase()
        );
        json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": metadata["namespace"]},
            "involvedObject": {
                "apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "namespace": metadata["namespace"], "uid": metadata["uid"],
                "fieldPath": if is_kubelets { format!("spec.containers{{{}}}", self.container) } else { String::new() },
            },
            "type": "Warning",
            "reason": self.reason,
            "message": self.message,
            "source": {"component": if is_kubelets { "kubelet" } else { "default-scheduler" }},
            "count": count,
            "firstTimestamp": metadata["creationTimestamp"],
            "lastTimestamp": format!("{now:.0}"),
        })
    }
}
