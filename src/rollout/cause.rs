//! One reason why an object is not ready.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value as Json;

use crate::object;

/// In the order in which they are reported: what may follow from another comes after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Quota,
    Admission,
    ImagePull,
    Configuration,
    Volume,
    Unschedulable,
    OutOfMemory,
    Crash,
    Probe,
    Failed,
    /// A custom resource's own word.
    Condition,
}

impl Reason {
    pub fn label(self) -> &'static str {
        match self {
            Self::Quota => "quota",
            Self::Admission => "pods refused",
            Self::ImagePull => "image pull",
            Self::Configuration => "configuration",
            Self::Volume => "volume",
            Self::Unschedulable => "unschedulable",
            Self::OutOfMemory => "out of memory",
            Self::Crash => "crash",
            Self::Probe => "failing probe",
            Self::Failed => "failed",
            Self::Condition => "condition",
        }
    }
}

/// Whether waiting can still help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    /// It often clears by itself.
    Open,
    /// An autoscaler, an operator or a pod that ends may clear it, and would do so soon.
    Blocked,
    /// It has been tried several times. Only something else of the release that is still starting may clear it.
    Looping,
    Final,
}

#[derive(Clone)]
pub struct Cause {
    pub reason: Reason,
    pub text: String,
    pub outlook: Outlook,
    /// When it last happened. `None` for a state that the cluster keeps up to date.
    pub seen: Option<Timestamp>,
    /// All that have it, the one that `text` is about first.
    pub pods: Vec<Arc<Json>>,
    pub container: String,
    pub restarts: u64,
    /// Set where the container has run, and then says whether a later run has taken that one's place.
    pub log_is_previous: Option<bool>,
    /// What the container said last.
    pub lines: Vec<String>,
}

impl Cause {
    pub(super) fn new(reason: Reason, outlook: Outlook, text: String) -> Self {
        let (pods, container, lines) = Default::default();
        Self { reason, text, outlook, seen: None, pods, container, restarts: 0, log_is_previous: None, lines }
    }

    /// False for what a healthy workload goes through as it starts.
    pub fn is_failure(&self) -> bool {
        self.outlook > Outlook::Open
            || matches!(self.reason, Reason::Crash | Reason::OutOfMemory | Reason::Failed)
    }
}

pub(super) fn time(object: &Json, pointer: &str) -> Option<Timestamp> {
    object::text(object, pointer).parse().ok()
}

/// When an event last happened.
pub fn last_seen(event: &Json) -> Option<Timestamp> {
    ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"]
        .into_iter()
        .find_map(|pointer| time(event, pointer))
}

/// "Reason: message", of a condition or an event.
pub(super) fn said(by: &Json) -> String {
    let parts = ["/reason", "/message"].map(|pointer| object::text(by, pointer));
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ")
}
