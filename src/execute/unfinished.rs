//! Runs a release's closing hooks again if the run that last changed it did not see them succeed.

use super::examine::Finding;
use super::turn::Turn;
use crate::diagnostic::Result;
use crate::diff::{Verb, Verdict};
use crate::hooks::Unfinished;
use crate::model::Event;
use crate::plan::Purpose;
use crate::progress::Outcome;
use crate::run::RunRelease;

pub const RAN_AGAIN: &str = "its hooks ran again";

impl RunRelease {
    /// `None` unless it has hooks for `event` that a run with nothing to change would skip.
    pub(super) fn unfinished(&self, event: Event) -> Result<Option<Unfinished>> {
        let hooks = self.run.script.hooks_of(&self.release, event);
        if (if event == Event::Postsync { hooks.skipped() } else { hooks }).is_empty() {
            return Ok(None);
        }
        Unfinished::of(&self.release, event, &self.run.services)
    }

    fn has_unfinished(&self, event: Event) -> Result<bool> {
        self.unfinished(event)?.map_or(Ok(false), |hooks| hooks.is_noted())
    }
}

/// Makes a change of a finding that there is nothing to do, if hooks are still due.
pub fn add_to(mut finding: Finding, item: &RunRelease) -> Result<Finding> {
    let (verb, events): (_, &[_]) = match item.run.command().purpose {
        Purpose::Destroy => (Verb::Uninstall, &[Event::Postuninstall]),
        _ if item.release.installed => (Verb::Upgrade, &[Event::Postsync]),
        _ => (Verb::Uninstall, &[Event::Postuninstall, Event::Postsync]),
    };
    let verdict = match &mut finding {
        Finding::Release(assessment) => &mut assessment.verdict,
        Finding::ManifestSet(verdict, ..) | Finding::Rollback(verdict, _) => verdict,
    };
    for event in events {
        if verdict.verb == Verb::Unchanged && item.has_unfinished(*event)? {
            let reason = format!("its {} hooks have not succeeded since it last changed", event.name());
            *verdict = Verdict { only_hooks: true, verb, reason, ..verdict.clone() };
        }
    }
    Ok(finding)
}

impl Turn {
    /// For a release that is gone already.
    pub(super) fn finish_removal(&mut self) -> Result<Outcome> {
        if self.item.has_unfinished(Event::Postuninstall)? {
            self.fire_postuninstall()?;
        }
        Ok(Outcome::Changed(RAN_AGAIN.into()))
    }

    pub(super) fn fire_postuninstall(&mut self) -> Result<()> {
        self.journal.fire(&mut self.item, Event::Postuninstall, None, |all| all)?;
        self.item.unfinished(Event::Postuninstall)?.iter().try_for_each(Unfinished::clear)
    }

    /// Before a change, so that not even a kill comes between it and the note.
    pub(super) fn note_due(&self, event: Event) -> Result<()> {
        self.item.unfinished(event)?.iter().try_for_each(Unfinished::note)
    }
}
