//! States that the sandbox does not produce, written as a kubelet, the scheduler or a controller writes them.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::view::{Scene, by_name};
use super::*;

const EARLIER: &str = "2026-01-01T00:00:00Z";
const LATER: &str = "2026-01-01T00:01:00Z";

fn workload(name: &str) -> Json {
    json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": name, "uid": name},
           "spec": {"replicas": 1}, "status": {"updateRevision": "new"}})
}

fn pod(owner: &str, status: Json) -> Json {
    json!({"apiVersion": "v1", "kind": "Pod", "status": status,
           "metadata": {"name": format!("{owner}-0"), "uid": format!("{owner}-0"), "ownerReferences": [{"uid": owner}],
                        "labels": {"controller-revision-hash": "new"}},
           "spec": {"restartPolicy": "Always", "volumes": [{"persistentVolumeClaim": {"claimName": "data"}}],
                    "containers": [{"name": "app", "resources": {"limits": {"memory": "64Mi"}}}]}})
}

fn container(mut status: Json) -> Json {
    (status["name"], status["image"]) = (json!("app"), json!("app:1"));
    json!({"phase": "Running", "containerStatuses": [status]})
}

fn crashed(reason: &str, code: u8, restarts: u8) -> Json {
    container(json!({"restartCount": restarts, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
                     "lastState": {"terminated": {"reason": reason, "exitCode": code, "startedAt": LATER}}}))
}

fn waiting(reason: &str, message: &str) -> Json {
    container(json!({"state": {"waiting": {"reason": reason, "message": message}}}))
}

fn unscheduled(message: &str) -> Json {
    json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message}]})
}

fn event(uid: &str, reason: &str, message: &str) -> Json {
    json!({"kind": "Event", "metadata": {"name": reason}, "type": "Warning", "reason": reason, "message": message,
           "lastTimestamp": LATER, "involvedObject": {"uid": uid, "fieldPath": "spec.containers{app}"}})
}

fn look(objects: &[Json]) -> Look {
    let of_kind = |kind: &str| {
        Vec::from_iter(objects.iter().filter(|one| one["kind"].as_str() == kind.rsplit('/').next()).cloned())
    };
    let read = |kind: &str| Ok(by_name(of_kind(kind)));
    let state = |live| controllers::state(ObjectId::of(&live, "shop"), &Arc::new(live), false, &Scene(&read));
    Look { states: of_kind("StatefulSet").into_iter().filter_map(state).collect(), is_blind: false }
}

fn seconds(objects: &[Json], since: &str) -> Option<u64> {
    patience(&look(objects), since.parse().unwrap()).map(|time| time.as_secs())
}

#[test]
fn each_cause_is_named_and_only_a_lasting_one_ends_the_wait() {
    let claim = json!({"kind": "PersistentVolumeClaim", "metadata": {"name": "data", "uid": "data"}, "status": {"phase": "Pending"}});
    let running = container(json!({"state": {"running": {"startedAt": EARLIER}}}));
    for (status, others, text, patience) in [
        (
            crashed("OOMKilled", 137, 3),
            vec![],
            "the container `app` runs out of memory at its limit of 64Mi",
            Some(3),
        ),
        (crashed("Error", 2, 1), vec![], "the container `app` crashes with exit code 2", None),
        (
            crashed("Completed", 0, 3),
            vec![],
            "the container `app` exits with code 0, and is restarted",
            Some(3),
        ),
        (
            crashed("Error", 137, 1),
            vec![event("db-0", "Unhealthy", "Liveness probe failed: 500")],
            "the container `app` is restarted by a probe: Liveness probe failed: 500",
            None,
        ),
        (
            running,
            vec![event("db-0", "Unhealthy", "Readiness probe failed: 503")],
            "the container `app` fails a probe: Readiness probe failed: 503",
            None,
        ),
        (
            waiting("ErrImagePull", "429 Too Many Requests"),
            vec![],
            "cannot pull the image `app:1`: 429 Too Many Requests",
            None,
        ),
        (
            waiting("ErrImagePull", "pull access denied"),
            vec![],
            "cannot pull the image `app:1`: pull access denied",
            Some(20),
        ),
        (
            waiting("CreateContainerConfigError", "secret \"db\" not found"),
            vec![],
            "cannot create the container `app`: secret \"db\" not found",
            Some(20),
        ),
        (
            json!({"phase": "Pending"}),
            vec![event("db-0", "FailedMount", "secret \"tls\" not found")],
            "cannot mount a volume: secret \"tls\" not found",
            Some(20),
        ),
        (unscheduled("Insufficient cpu"), vec![], "a pod is unschedulable: Insufficient cpu", Some(20)),
        (
            unscheduled("Insufficient cpu"),
            vec![event("db-0", "TriggeredScaleUp", "")],
            "a pod is unschedulable: Insufficient cpu",
            None,
        ),
        (
            unscheduled("pod has unbound immediate PersistentVolumeClaims"),
            vec![claim, event("data", "ProvisioningFailed", "storageclass \"fast\" not found")],
            "the volume claim `data` is not bound: storageclass \"fast\" not found",
            None,
        ),
    ] {
        let objects = [vec![workload("db"), pod("db", status)], others].concat();
        assert_eq!(
            explain(&look(&objects).states).lines().next().unwrap(),
            format!("StatefulSet/db: {text}")
        );
        assert_eq!(seconds(&objects, EARLIER), patience, "{text}");
    }
}

#[test]
fn a_crash_loop_is_given_time_while_the_rest_starts_and_until_it_has_tried_again() {
    let crashing = [workload("api"), pod("api", crashed("Error", 1, 3))];
    let starting = [workload("db"), pod("db", json!({"phase": "Pending"}))];
    assert_eq!(seconds(&crashing, EARLIER), Some(3));
    assert_eq!(seconds(&crashing, "2026-01-01T00:02:00Z"), None);
    let both = [starting, crashing].concat();
    assert_eq!(seconds(&both, EARLIER), None);
    assert_eq!(
        waiting_for(&look(&both).states),
        "waiting for StatefulSet/api 0/1 ready (crash), StatefulSet/db 0/1 ready"
    );
}

#[test]
fn a_statefulsets_broken_pod_of_an_earlier_revision_is_named() {
    let mut old = pod("db", crashed("Error", 1, 9));
    old["metadata"]["labels"]["controller-revision-hash"] = json!("old");
    let objects = [workload("db"), old];
    assert!(
        explain(&look(&objects).states).contains("delete the pod `db-0`, which is of an earlier revision")
    );
    assert_eq!(seconds(&objects, EARLIER), None);
}
