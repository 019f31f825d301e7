//! Containers' logs. A program may print what it was given, so its pod's Secrets are hidden first.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::State;
use crate::cluster::{Cluster, LogRequest, Target};
use crate::fetch::Memo;
use crate::object::{self, items, text};
use crate::{log, redact};

const LAST_LINES: u64 = 10;

/// Reads the log of each run of a container once.
#[derive(Default)]
pub struct Logs(Memo<(String, String, u64), Vec<String>>);

impl Logs {
    /// Where a log cannot be read, the container's termination message stays in its place.
    pub fn add_to(&self, states: &mut [State], cluster: &Cluster) {
        for cause in states.iter_mut().flat_map(|state| &mut state.causes) {
            let (Some(pod), Some(previous)) = (cause.pods.first(), cause.log_is_previous) else { continue };
            let read = || {
                let (namespace, container) = (text(pod, "/metadata/namespace"), &cause.container);
                let request = LogRequest {
                    namespace,
                    pod: object::name(pod),
                    container,
                    previous,
                    tail: Some(LAST_LINES),
                };
                let said = request
                    .send(cluster)
                    .inspect_err(|error| log::debug(|| error.to_string()))
                    .unwrap_or_default();
                let said = if said.trim().is_empty() { cause.lines.join("\n") } else { said };
                if !said.is_empty() {
                    register_secrets(cluster, pod);
                }
                let hidden = redact::hide(&said);
                let lines: Vec<_> = hidden.trim_end().lines().collect();
                lines[lines.len().saturating_sub(LAST_LINES as usize)..]
                    .iter()
                    .map(|line| (*line).into())
                    .collect()
            };
            cause.lines = self
                .0
                .get((text(pod, "/metadata/uid").into(), cause.container.clone(), cause.restarts), read);
        }
    }
}

/// Those in its containers' variables and in its volumes, and variables such as `DB_PASSWORD`.
pub fn register_secrets(cluster: &Cluster, pod: &Json) {
    let mut names = BTreeSet::new();
    for container in object::containers(pod) {
        for variable in items(container, "/env") {
            names.insert(text(variable, "/valueFrom/secretKeyRef/name"));
            if redact::is_password_key(text(variable, "/name")) {
                redact::register_under(text(variable, "/name"), text(variable, "/value"));
            }
        }
        names.extend(items(container, "/envFrom").iter().map(|source| text(source, "/secretRef/name")));
    }
    for volume in items(pod, "/spec/volumes") {
        names.insert(text(volume, "/secret/secretName"));
        names.extend(items(volume, "/projected/sources").iter().map(|source| text(source, "/secret/name")));
    }
    for name in names.into_iter().filter(|name| !name.is_empty()) {
        let namespace = Some(text(pod, "/metadata/namespace").into());
        let Ok(Some(secret)) =
            cluster.get(&Target { kind: "v1/Secret".into(), name: name.into(), namespace })
        else {
            continue;
        };
        for (key, encoded) in secret["data"].as_object().into_iter().flatten() {
            let decoded = BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default()).unwrap_or_default();
            redact::register_under(key, &String::from_utf8_lossy(&decoded));
        }
    }
}
