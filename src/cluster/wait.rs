//! Waiting for objects, and saying what state they are in.

use std::time::Duration;

use serde_json::Value as Json;

use super::kinds::segment;
use super::{Cluster, Target, items, text};
use crate::diagnostic::{Diagnostic, Result};
use crate::wait::Poll;

impl Cluster {
    /// Polls until `done` says so, and returns what it saw. An object whose kind is not served yet is absent.
    pub fn wait_for(
        &self,
        target: &Target,
        timeout: Duration,
        done: &mut dyn FnMut(Option<&Json>) -> Result<bool>,
    ) -> Result<Option<Json>> {
        segment("name", &target.name)?;
        let mut poll = Poll::new(timeout);
        loop {
            let resource = self.look_up(&target.kind)?;
            let seen = resource.as_ref().map(|resource| self.read(resource, target)).transpose()?.flatten();
            if done(seen.as_ref())? {
                // A misspelled kind must not be mistaken for an object that is gone.
                return if resource.is_some() { Ok(seen) } else { Err(self.unknown_kind(&target.kind)) };
            }
            if poll.again()? {
                continue;
            }
            let Some(resource) = resource else {
                return Err(self
                    .unknown_kind(&target.kind)
                    .note(format!("waited {timeout:?} for `{}`", target.name)));
            };
            let object =
                resource.describe(self.namespace_or_default(target.namespace.as_deref()), &target.name);
            let state = seen.as_ref().map_or("absent".into(), summary);
            return Err(Diagnostic::new(format!(
                "gave up waiting for {object} after {timeout:?}; last seen: {state}"
            ))
            .note(format!("in {}", self.api.place())));
        }
    }
}

/// Whether a condition such as `Ready` or `Available=False` holds for the object's present generation.
pub fn condition_holds(object: &Json, condition: &str) -> bool {
    let (name, status) = condition.split_once('=').unwrap_or((condition, "True"));
    items(object, "/status/conditions").iter().any(|found| {
        text(found, "/type").eq_ignore_ascii_case(name.trim())
            && text(found, "/status").eq_ignore_ascii_case(status.trim())
            && !is_stale(object, found)
    })
}

fn is_stale(object: &Json, condition: &Json) -> bool {
    let observed =
        condition["observedGeneration"].as_i64().or(object["status"]["observedGeneration"].as_i64());
    observed
        .zip(object["metadata"]["generation"].as_i64())
        .is_some_and(|(observed, present)| observed < present)
}

/// An object's status and conditions in one line. Never its spec or data, which may be secret.
pub fn summary(object: &Json) -> String {
    const MOST: usize = 8;
    let deleted = object["metadata"]["deletionTimestamp"].is_string().then(|| "being deleted".to_owned());
    let fields = object["status"].as_object().into_iter().flatten().filter_map(|(name, value)| match value {
        Json::String(value) => Some(format!("{name}={value:.80}")),
        Json::Number(_) | Json::Bool(_) => Some(format!("{name}={value}")),
        _ => None,
    });
    let conditions = items(object, "/status/conditions").iter().map(|condition| {
        let stale = if is_stale(object, condition) { "for an earlier generation" } else { "" };
        let details = [stale, text(condition, "/reason"), text(condition, "/message")];
        let details: Vec<_> = details.into_iter().filter(|detail| !detail.is_empty()).collect();
        let details =
            if details.is_empty() { String::new() } else { format!(" ({:.200})", details.join(": ")) };
        format!("{}={}{details}", text(condition, "/type"), text(condition, "/status"))
    });
    let parts: Vec<_> = deleted.into_iter().chain(fields.take(MOST)).chain(conditions.take(MOST)).collect();
    if parts.is_empty() { "present, with no status".into() } else { parts.join(", ") }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_condition_is_true_unless_another_status_is_named() {
        let object = json!({"status": {"conditions": [
            {"type": "Ready", "status": "True"}, {"type": "Available", "status": "False"}]}});
        for holds in ["Ready", "ready=true", "Available=False"] {
            assert!(condition_holds(&object, holds), "{holds}");
        }
        for fails in ["Available", "Ready=False", "Missing", "Missing=False"] {
            assert!(!condition_holds(&object, fails), "{fails}");
        }
    }

    #[test]
    fn a_condition_of_an_earlier_generation_does_not_hold() {
        let mut object = json!({"metadata": {"generation": 2},
            "status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}});
        assert!(!condition_holds(&object, "Ready"));
        assert_eq!(summary(&object), "observedGeneration=1, Ready=True (for an earlier generation)");
        object["status"]["conditions"][0]["observedGeneration"] = 2.into();
        assert!(condition_holds(&object, "Ready"));
    }

    #[test]
    fn a_summary_tells_the_status_and_not_the_data() {
        let condition =
            json!({"type": "Ready", "status": "False", "reason": "Pending", "message": "no issuer"});
        let object = json!({"status": {"phase": "New", "conditions": [condition]}});
        assert_eq!(summary(&object), "phase=New, Ready=False (Pending: no issuer)");
        assert_eq!(summary(&json!({"data": {"key": "private"}})), "present, with no status");
    }
}
