//! How a deployed release is doing now, for `status` and the REPL.

use super::{Destination, Revision};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{Status, Waits};
use crate::rollout::logs::Logs;
use crate::rollout::{self, Look, Rollout, State, View};

pub struct Health {
    pub ready: usize,
    pub unready: Vec<State>,
    /// The user may not read the pods, so the causes are unknown.
    pub is_blind: bool,
}

impl Health {
    pub fn of(destination: &Destination, latest: &Revision, view: &View) -> Result<Self> {
        let cluster =
            destination.cluster.clone().ok_or_else(|| Diagnostic::new("the release has no cluster"))?;
        let rollout = Rollout {
            cluster,
            namespace: destination.namespace.clone(),
            documents: latest.record()?.documents().to_vec(),
            started: latest.created().unwrap_or_default(),
            waits: Waits::default(),
            is_pending: false,
        };
        let Look { mut states, is_blind } = rollout.look(view)?;
        states.retain(|state| !state.is_hook || (!state.is_ready && latest.status != Status::Deployed));
        let (ready, unready): (Vec<_>, _) = states.into_iter().partition(|state| state.is_ready);
        Ok(Self { ready: ready.len(), unready, is_blind })
    }

    pub fn has_failure(&self) -> bool {
        self.unready.iter().flat_map(|state| &state.causes).any(rollout::Cause::is_failure)
    }

    /// With the containers' last lines. Empty if all is ready.
    pub fn diagnosis(&self, destination: &Destination) -> String {
        let mut states = self.unready.clone();
        destination.cluster.iter().for_each(|cluster| Logs::default().add_to(&mut states, cluster));
        rollout::explain(&states)
    }
}
