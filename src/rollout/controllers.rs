//! Follows an object's ownership down to its pods, and gathers their causes.

use std::sync::Arc;

use serde_json::Value as Json;

use super::cause::{Cause, Outlook, Reason, last_seen, said, time};
use super::readiness::{self, built_in_kind, condition};
use super::view::{PODS, Scene};
use super::{State, pods};
use crate::object::{ObjectId, annotation, text};

const REPLICA_SETS: &str = "apps/v1/ReplicaSet";
/// What an operator may make for a custom resource.
const WORKLOADS: [&str; 5] =
    ["apps/v1/Deployment", "apps/v1/StatefulSet", "apps/v1/DaemonSet", REPLICA_SETS, "batch/v1/Job"];

#[derive(Default)]
struct Family {
    /// What creates the pods of the present template.
    creators: Vec<Arc<Json>>,
    current: Vec<Arc<Json>>,
    former: Vec<Arc<Json>>,
}

impl Family {
    fn add(&mut self, object: &Arc<Json>, is_current: bool, scene: &Scene) {
        let is_current =
            is_current && (readiness::replicas(object).is_none() || readiness::is_observed(object));
        match built_in_kind(object) {
            "PersistentVolumeClaim" | "Service" => return,
            "Pod" => return self.current.push(object.clone()),
            "Deployment" => {
                const REVISION: &str = "deployment.kubernetes.io/revision";
                for set in scene.owned_by(REPLICA_SETS, object) {
                    self.add(
                        &set,
                        is_current && annotation(&set, REVISION) == annotation(object, REVISION),
                        scene,
                    );
                }
                return;
            }
            "" => WORKLOADS
                .iter()
                .flat_map(|kind| scene.owned_by(kind, object))
                .for_each(|one| self.add(&one, true, scene)),
            _ => self.creators.extend(is_current.then(|| object.clone())),
        }
        for pod in scene.owned_by(PODS, object) {
            if is_current && has_template_of(&pod, object) { &mut self.current } else { &mut self.former }
                .push(pod);
        }
    }
}

fn has_template_of(pod: &Json, owner: &Json) -> bool {
    let labels = &pod["metadata"]["labels"];
    match built_in_kind(owner) {
        "StatefulSet" => labels["controller-revision-hash"] == owner["status"]["updateRevision"],
        "DaemonSet" => {
            labels["pod-template-generation"].as_str()
                == annotation(owner, "deprecated.daemonset.template.generation")
        }
        _ => true,
    }
}

fn is_leaving(pod: &Json) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

fn is_well(pod: &Json) -> bool {
    readiness::is_ready(pod, false) == Some(true)
}

/// `None` for an object that has no readiness.
pub(super) fn state(id: ObjectId, live: &Arc<Json>, is_hook: bool, scene: &Scene) -> Option<State> {
    let replicas = readiness::replicas(live);
    if readiness::is_ready(live, is_hook)? {
        return Some(State::new(
            id,
            true,
            replicas.map_or("ready".into(), |all| format!("{all}/{all} ready")),
        ));
    }
    let mut family = Family::default();
    family.add(live, true, scene);
    let mut is_moving = family.current.iter().chain(&family.former).any(|pod| is_leaving(pod));
    family.current.retain(|pod| !is_leaving(pod));
    // The latest attempt of a Job speaks for the others.
    family.current.sort_by_key(|pod| std::cmp::Reverse(time(pod, "/metadata/creationTimestamp")));

    let mut causes =
        Vec::from_iter(family.creators.iter().filter_map(|creator| refusal(creator, &family.current, scene)));
    for pod in family.current.iter().filter(|pod| !is_well(pod)) {
        let own = pods::causes(pod, scene);
        is_moving |= own.iter().all(|cause| cause.outlook == Outlook::Open);
        causes.extend(own);
    }
    // A StatefulSet does not replace a pod that is not ready, even with a template that would fix it.
    if causes.is_empty() && !is_moving && built_in_kind(live) == "StatefulSet" {
        let former =
            family.former.iter().filter(|pod| !is_well(pod)).flat_map(|pod| pods::causes(pod, scene));
        causes.extend(former.map(|cause| {
            let pod = cause.pods.first().map_or("", |pod| crate::object::name(pod));
            let text = format!(
                "delete the pod `{pod}`, which is of an earlier revision and blocks this one: {}",
                cause.text
            );
            Cause { text, outlook: Outlook::Open, ..cause }
        }));
    }
    causes.extend(own_cause(live, scene));

    let progress = match (replicas, built_in_kind(live)) {
        (Some(all), _) => format!("{}/{all} ready", family.current.iter().filter(|pod| is_well(pod)).count()),
        (_, "Job") if condition(live, "Failed", "True").is_some() => "failed".into(),
        (_, "Pod") if live["status"]["phase"] == "Failed" => "failed".into(),
        (_, "PersistentVolumeClaim") => "not bound".into(),
        (_, "Service") => "without an address".into(),
        _ if id.runs_once() && (is_hook || id.kind == "Job") => "not complete".into(),
        _ => "not ready".into(),
    };
    Some(State { is_moving, causes: grouped(causes), ..State::new(id, false, progress) })
}

/// Why the API server has refused the pods of `creator`, unless it has taken one since.
fn refusal(creator: &Json, pods: &[Arc<Json>], scene: &Scene) -> Option<Cause> {
    let newest = pods.iter().filter_map(|pod| time(pod, "/metadata/creationTimestamp")).max();
    let is_short = readiness::replicas(creator).is_none_or(|wanted| (pods.len() as u64) < wanted);
    let event = scene.event(creator, |event| event["reason"] == "FailedCreate" && last_seen(event) >= newest);
    let failure = condition(creator, "ReplicaFailure", "True");
    let message = text(failure.or(event.as_deref()).filter(|_| is_short)?, "/message");
    let why = message.split_once(" is forbidden: ").map_or(message, |(_, why)| why);
    let is_transient =
        ["failed calling webhook", "status unknown for quota"].iter().any(|words| why.contains(words));
    let reason = if why.contains(" quota") { Reason::Quota } else { Reason::Admission };
    let outlook = if is_transient { Outlook::Open } else { Outlook::Blocked };
    let seen = event
        .as_deref()
        .and_then(last_seen)
        .max(failure.and_then(|failure| time(failure, "/lastTransitionTime")));
    Some(Cause { seen, ..Cause::new(reason, outlook, format!("cannot create pods: {why}")) })
}

fn own_cause(live: &Json, scene: &Scene) -> Option<Cause> {
    let open = |reason, text| Cause::new(reason, Outlook::Open, text);
    Some(match built_in_kind(live) {
        "PersistentVolumeClaim" => pods::unbound_claim(live, scene),
        "Service" => {
            let event = scene.event(live, |event| event["type"] == "Warning")?;
            open(Reason::Condition, format!("the load balancer has no address: {}", text(&event, "/message")))
        }
        "Job" => {
            let failed = condition(live, "Failed", "True")?;
            Cause::new(Reason::Failed, Outlook::Final, format!("the Job has failed: {}", said(failed)))
        }
        "Deployment" => open(Reason::Failed, said(condition(live, "Progressing", "False")?)),
        "" => {
            let ready = condition(live, "Ready", "False").or(condition(live, "Ready", "Unknown"))?;
            open(Reason::Condition, format!("it is not ready: {}", said(ready)))
        }
        _ => return None,
    })
}

/// One cause for all the pods that share it, with the text of the one that has got furthest.
fn grouped(mut causes: Vec<Cause>) -> Vec<Cause> {
    causes.sort_by_key(|cause| (cause.reason, cause.container.clone(), std::cmp::Reverse(cause.outlook)));
    causes.dedup_by(|later, first| {
        let is_same = (later.reason, &later.container) == (first.reason, &first.container);
        first.pods.extend(later.pods.iter().filter(|_| is_same).cloned());
        is_same
    });
    causes
}
