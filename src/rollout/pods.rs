//! Why a pod is not ready, from what the scheduler and the kubelet have written.

use std::sync::Arc;

use lazy_regex::regex_is_match;
use serde_json::Value as Json;

use super::cause::{Cause, Outlook, Reason, last_seen, said, time};
use super::readiness::condition;
use super::view::Scene;
use crate::object::{self, items, text};

/// A container that has crashed so often is in a loop, and one that has crashed twice as often stays in it.
const LOOP_RESTARTS: u64 = 3;

pub fn causes(pod: &Arc<Json>, scene: &Scene) -> Vec<Cause> {
    let statuses =
        ["/status/initContainerStatuses", "/status/containerStatuses"].map(|list| items(pod, list));
    let of_containers =
        statuses.into_iter().flatten().filter(|status| status["ready"] != true).filter_map(|status| {
            let container = Container { pod, status, name: text(status, "/name"), scene };
            let restarts = container.restarts();
            Some(Cause { container: container.name.into(), restarts, ..container.cause()? })
        });
    let mut all: Vec<_> = of_containers.collect();
    if all.is_empty() || pod["status"]["reason"].is_string() {
        all.splice(..0, of_whole_pod(pod, scene));
    }
    all.into_iter().map(|cause| Cause { pods: vec![pod.clone()], ..cause }).collect()
}

fn of_whole_pod(pod: &Json, scene: &Scene) -> Option<Cause> {
    if pod["status"]["phase"] == "Failed" {
        return Some(Cause::new(
            Reason::Failed,
            Outlook::Open,
            format!("a pod has failed: {}", said(&pod["status"])),
        ));
    }
    if let Some(condition) =
        condition(pod, "PodScheduled", "False").filter(|one| one["reason"] == "Unschedulable")
    {
        return Some(unschedulable(pod, text(condition, "/message"), scene));
    }
    let is_setting_up = pod["status"]["phase"] == "Pending"
        && items(pod, "/status/initContainerStatuses")
            .iter()
            .all(|status| status["state"]["waiting"].is_object());
    let is_mount = |event: &Json| matches!(text(event, "/reason"), "FailedMount" | "FailedAttachVolume");
    let is_missing = |event: &Json| is_mount(event) && is_missing_configuration(text(event, "/message"));
    let event =
        scene.event(pod, is_missing).or_else(|| scene.event(pod, is_mount)).filter(|_| is_setting_up)?;
    let (reason, outlook) = if is_missing(&event) {
        (Reason::Configuration, Outlook::Blocked)
    } else {
        (Reason::Volume, Outlook::Open)
    };
    let cause = Cause::new(reason, outlook, format!("cannot mount a volume: {}", text(&event, "/message")));
    Some(Cause { seen: last_seen(&event), ..cause })
}

fn is_missing_configuration(message: &str) -> bool {
    regex_is_match!(
        r#"(?i)(secret|configmap)s? "[^"]+" not found|couldn't find key|non-existent \w+ key"#,
        message
    )
}

fn unschedulable(pod: &Json, message: &str, scene: &Scene) -> Cause {
    if message.to_lowercase().contains("persistentvolumeclaim") {
        let claims = scene.readable("v1/PersistentVolumeClaim");
        let names =
            items(pod, "/spec/volumes").iter().map(|volume| text(volume, "/persistentVolumeClaim/claimName"));
        let unbound =
            names.filter_map(|name| claims.get(name)).find(|claim| claim["status"]["phase"] != "Bound");
        return unbound.map_or_else(
            || Cause::new(Reason::Volume, Outlook::Open, format!("a volume is not bound: {message}")),
            |claim| unbound_claim(claim, scene),
        );
    }
    // The Cluster Autoscaler, Karpenter, or the scheduler's preemption.
    let is_promise = |event: &Json| matches!(text(event, "/reason"), "TriggeredScaleUp" | "Nominated");
    let gets_room = pod["status"]["nominatedNodeName"].is_string() || scene.event(pod, is_promise).is_some();
    let outlook = if gets_room { Outlook::Open } else { Outlook::Blocked };
    Cause::new(Reason::Unschedulable, outlook, format!("a pod is unschedulable: {message}"))
}

pub fn unbound_claim(claim: &Json, scene: &Scene) -> Cause {
    let event =
        scene.event(claim, |event| event["type"] == "Warning").or_else(|| scene.event(claim, |_| true));
    let why = event.map(|event| format!(": {}", text(&event, "/message"))).unwrap_or_default();
    Cause::new(
        Reason::Volume,
        Outlook::Open,
        format!("the volume claim `{}` is not bound{why}", object::name(claim)),
    )
}

struct Container<'a> {
    pod: &'a Json,
    status: &'a Json,
    name: &'a str,
    scene: &'a Scene<'a>,
}

impl Container<'_> {
    fn cause(&self) -> Option<Cause> {
        let (name, waiting) = (self.name, &self.status["state"]["waiting"]);
        match text(waiting, "/reason") {
            "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
                Some(self.image_pull(waiting))
            }
            "CreateContainerConfigError" | "CreateContainerError" => {
                let text = format!("cannot create the container `{name}`: {}", text(waiting, "/message"));
                Some(Cause::new(Reason::Configuration, Outlook::Blocked, text))
            }
            _ => self.failing_probe().or_else(|| self.crash()),
        }
    }

    fn restarts(&self) -> u64 {
        self.status["restartCount"].as_u64().unwrap_or(0)
    }

    fn event(&self, is_wanted: impl Fn(&Json) -> bool) -> Option<Arc<Json>> {
        let own = format!("{{{}}}", self.name);
        self.scene.event(self.pod, |event| {
            text(event, "/involvedObject/fieldPath").ends_with(&own) && is_wanted(event)
        })
    }

    fn image_pull(&self, waiting: &Json) -> Cause {
        let event = self.event(|event| text(event, "/message").starts_with("Failed to pull image"));
        let (image, message) =
            (text(self.status, "/image"), text(event.as_deref().unwrap_or(waiting), "/message"));
        // Each layer of the container runtime repeats the image before the one below it has its say.
        let why = message.rsplit_once(&format!("\"{image}\": ")).map_or(message, |(_, why)| why);
        let outlook = match text(waiting, "/reason") {
            "InvalidImageName" | "ErrImageNeverPull" => Outlook::Final,
            _ if regex_is_match!(r"(?i)not ?found|manifest unknown|no match for platform", why) => {
                Outlook::Final
            }
            _ if regex_is_match!(r"(?i)denied|unauthorized|forbidden|no basic auth|no such host", why) => {
                Outlook::Blocked
            }
            // A registry that is down, or limits the rate.
            _ => Outlook::Open,
        };
        let cause = Cause::new(Reason::ImagePull, outlook, format!("cannot pull the image `{image}`: {why}"));
        Cause { seen: event.and_then(|event| last_seen(&event)), ..cause }
    }

    /// A probe that fails in the present run of the container.
    fn failing_probe(&self) -> Option<Cause> {
        let started = time(self.status, "/state/running/startedAt")?;
        let event =
            self.event(|event| event["reason"] == "Unhealthy" && last_seen(event) >= Some(started))?;
        let text = format!("the container `{}` fails a probe: {}", self.name, text(&event, "/message"));
        Some(Cause { log_is_previous: Some(false), ..Cause::new(Reason::Probe, Outlook::Open, text) })
    }

    fn crash(&self) -> Option<Cause> {
        let (name, state) = (self.name, &self.status["state"]);
        let ended = [&state["terminated"], &self.status["lastState"]["terminated"]]
            .into_iter()
            .find(|one| one.is_object())?;
        let (code, restarts) = (ended["exitCode"].as_i64().unwrap_or(0), self.restarts());
        let stays_up = self.pod["spec"]["restartPolicy"] == "Always";
        let is_init = items(self.pod, "/spec/initContainers").iter().any(|one| one["name"] == name);
        if code == 0 && (is_init || !stays_up) {
            return None;
        }
        let started = time(ended, "/startedAt");
        let killed_by = self.event(|event| {
            regex_is_match!("^(Liveness|Startup) probe", text(event, "/message"))
                && last_seen(event) >= started
        });
        let (reason, what) = match (text(ended, "/reason"), killed_by) {
            ("OOMKilled", _) => (Reason::OutOfMemory, format!("runs out of memory{}", self.memory_limit())),
            (_, Some(event)) if [0, 137, 143].contains(&code) => {
                (Reason::Probe, format!("is restarted by a probe: {}", text(&event, "/message")))
            }
            _ if code == 0 => (Reason::Crash, "exits with code 0, and is restarted".into()),
            _ => (Reason::Crash, format!("crashes with exit code {code}")),
        };
        let outlook = match restarts {
            // A Job has its own limit, and a container that runs again may stay up.
            _ if !stays_up || state["running"].is_object() => Outlook::Open,
            ..LOOP_RESTARTS => Outlook::Open,
            _ if restarts < 2 * LOOP_RESTARTS => Outlook::Looping,
            _ => Outlook::Final,
        };
        Some(Cause {
            // A container that could not start has the start of the epoch.
            seen: started.filter(|at| at.as_second() > 0).or(time(ended, "/finishedAt")),
            log_is_previous: Some(!state["terminated"].is_object()),
            lines: text(ended, "/message").lines().map(Into::into).collect(),
            ..Cause::new(reason, outlook, format!("the container `{name}` {what}"))
        })
    }

    fn memory_limit(&self) -> String {
        let own = object::containers(self.pod).into_iter().find(|one| one["name"] == self.name);
        let limit = own.and_then(|own| own["resources"]["limits"]["memory"].as_str());
        limit.map(|limit| format!(" at its limit of {limit}")).unwrap_or_default()
    }
}
