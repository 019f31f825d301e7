//! For `--fail-fast`: whether a rollout can still succeed by itself.

use std::time::Duration;

use jiff::Timestamp;

use super::cause::Outlook;
use super::{Look, State};

/// Helm 3 polls every two seconds, and may be content with fewer than all pods.
const SETTLE: Duration = Duration::from_secs(3);
/// The Cluster Autoscaler looks for pending pods every ten seconds.
const GRACE: Duration = Duration::from_secs(20);

/// How long things may stay as they are before the wait is given up. `None` while something can still help.
/// A failure before `since` proves nothing: its cause may have been fixed, with the next attempt yet to come.
pub fn patience(look: &Look, since: Timestamp) -> Option<Duration> {
    let outlook = |state: &State| {
        let recent = state.causes.iter().filter(|cause| cause.seen.is_none_or(|seen| seen >= since));
        recent.map(|cause| cause.outlook).max().filter(|_| !state.is_moving).unwrap_or(Outlook::Open)
    };
    let awaited = look.awaited();
    let in_hook = awaited.iter().any(|state| state.is_hook);
    let mut others = look.states.iter().filter(|state| !state.is_ready && state.is_hook == in_hook);
    let is_still = others.all(|state| outlook(state) > Outlook::Open);
    match awaited.iter().map(outlook).max()? {
        Outlook::Final => Some(SETTLE),
        Outlook::Looping if is_still => Some(SETTLE),
        Outlook::Blocked if is_still => Some(GRACE),
        _ => None,
    }
}
