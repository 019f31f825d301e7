//! What a revision's objects and hooks are waiting for, and why. Nothing here writes. docs/guides/failures.md is the manual.

mod cause;
mod controllers;
mod explanation;
pub mod logs;
mod outlook;
mod pods;
mod readiness;
#[cfg(test)]
mod tests;
mod view;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value as Json;

pub use self::cause::{Cause, last_seen};
pub use self::explanation::{explain, waiting_for};
pub use self::outlook::patience;
use self::view::Scene;
pub use self::view::View;
use crate::cluster::Cluster;
use crate::diagnostic::{ErrorKind, Result};
use crate::helm::Waits;
use crate::object::{self, Document, Kind, ObjectId, items, text};

/// One revision of a release.
pub struct Rollout {
    pub cluster: Arc<Cluster>,
    pub namespace: String,
    pub documents: Vec<Document>,
    /// By the server's clock, in whole seconds.
    pub started: Timestamp,
    pub waits: Waits,
    /// Helm is still at work, and may not have reached every object.
    pub is_pending: bool,
}

/// An object that can be ready or not.
#[derive(Clone)]
pub struct State {
    pub id: ObjectId,
    pub is_hook: bool,
    pub is_ready: bool,
    /// Whether helm waits for it.
    pub is_awaited: bool,
    /// "1/3 ready".
    pub progress: String,
    /// One of its pods is on its way in or out, with nothing wrong.
    pub is_moving: bool,
    pub causes: Vec<Cause>,
}

pub struct Look {
    pub states: Vec<State>,
    /// The user may not read the pods, so the causes are unknown.
    pub is_blind: bool,
}

impl Look {
    /// Helm runs one hook at a time, and waits for nothing else meanwhile.
    pub fn awaited(&self) -> Vec<State> {
        let waiting = self.states.iter().filter(|state| !state.is_ready && state.is_awaited);
        let in_hook = waiting.clone().any(|state| state.is_hook);
        waiting.filter(|state| state.is_hook == in_hook).cloned().collect()
    }
}

impl Rollout {
    pub fn look(&self, view: &View) -> Result<Look> {
        let mut look = Look { states: vec![], is_blind: false };
        for document in self.documents.iter().filter(|one| !one.is_test() && readiness::applies_to(one)) {
            let (wanted, is_hook) = (&*document.object, document.is_hook());
            let (id, kind) = (ObjectId::of(wanted, &self.namespace), Kind::of(wanted));
            let scene = Scene(&|kind| view.objects(&self.cluster, kind, &id.namespace));
            let all = if kind.is_built_in() {
                scene.all(&kind.to_string())?
            } else {
                scene.readable(&kind.to_string())
            };
            let is_generated =
                |live: &&Arc<Json>| text(live, "/metadata/generateName") == id.name && self.has_made(live);
            let live = all.get(&id.name).or_else(|| all.values().find(is_generated));
            let live = live
                .filter(|live| if is_hook { self.has_made(live) } else { self.has_reached(live, wanted) });
            let is_awaited = is_hook || self.waits.includes(&kind);
            let absent = (!self.is_pending
                && !is_hook
                && !all.contains_key(&id.name)
                && kind.is_built_in()
                && !id.runs_once())
            .then(|| State::new(id.clone(), false, "absent".into()));
            let state =
                live.and_then(|live| controllers::state(id.clone(), live, is_hook, &scene)).or(absent);
            if state.as_ref().is_some_and(|state| !state.is_ready) {
                match scene.all(view::PODS) {
                    Err(error) if error.is(ErrorKind::Forbidden) => look.is_blind = true,
                    pods => drop(pods?),
                }
            }
            look.states.extend(state.map(|state| State { is_hook, is_awaited, ..state }));
        }
        Ok(look)
    }

    pub fn has_made(&self, live: &Json) -> bool {
        cause::time(live, "/metadata/creationTimestamp") >= Some(self.started)
    }

    /// Until then its pods are the former revision's, whose faults this one may be about to fix.
    fn has_reached(&self, live: &Json, wanted: &Json) -> bool {
        let is_helms =
            |entry: &Json| entry["manager"] == "helm" && cause::time(entry, "/time") >= Some(self.started);
        !self.is_pending || items(live, "/metadata/managedFields").iter().any(is_helms) || {
            let wanted = object::as_stored(wanted);
            object::projected(live, &wanted)["spec"]["template"] == wanted["spec"]["template"]
        }
    }
}

impl State {
    fn new(id: ObjectId, is_ready: bool, progress: String) -> Self {
        Self { id, is_ready, progress, is_hook: false, is_awaited: true, is_moving: false, causes: vec![] }
    }
}
