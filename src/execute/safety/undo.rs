//! `--rollback-all`: takes the releases that a failed run has changed back to where they were.

use std::sync::Arc;

use crate::diagnostic::Result;
use crate::execute::Run;
use crate::execute::change::Deployed;
use crate::model::Release;
use crate::process::stop_if_interrupted;
use crate::sync::lock;

/// What the run has done so far.
#[derive(Default)]
pub struct Journal {
    /// In the order in which helm started.
    steps: Vec<Step>,
    /// What no rollback reaches.
    lasting: Vec<String>,
}

#[derive(Clone, Copy)]
struct Step {
    index: usize,
    /// The latest revision before the run, and the one that was deployed then.
    latest: Option<u32>,
    deployed: Option<u32>,
}

pub struct Undone {
    pub item: usize,
    /// What became of it: "rolled back to revision 3".
    pub result: Result<String>,
}

impl Run {
    /// Helm is about to work on the release.
    pub(super) fn note_change(
        &self,
        index: usize,
        release: &Release,
        latest: Option<&Deployed>,
    ) -> Result<()> {
        if !self.settings.caution.rollback_all
            || lock(&self.safety.journal).steps.iter().any(|step| step.index == index)
        {
            return Ok(());
        }
        let deployed = match latest {
            Some(latest) if latest.status != "deployed" => {
                self.last_deployed(release)?.map(|former| former.revision)
            }
            latest => latest.map(|latest| latest.revision),
        };
        lock(&self.safety.journal).steps.push(Step {
            index,
            latest: latest.map(|latest| latest.revision),
            deployed,
        });
        Ok(())
    }

    /// Notes something that `--rollback-all` cannot take back.
    pub fn note_lasting(&self, what: String) {
        let lasting = &mut lock(&self.safety.journal).lasting;
        if self.settings.caution.rollback_all && !lasting.contains(&what) {
            lasting.push(what);
        }
    }

    /// Goes on past a release that cannot be taken back. Also returns what stays as the run left it.
    pub fn undo(self: &Arc<Self>) -> (Vec<Undone>, Vec<String>) {
        let steps = std::mem::take(&mut lock(&self.safety.journal).steps);
        let undo = |step: Step| {
            let result = stop_if_interrupted().and_then(|()| self.undo_step(step)).transpose()?;
            if let Err(error) = &result {
                self.note_lasting(format!("the release {}: {}", self.names[step.index], error.message()));
            }
            Some(Undone { item: step.index, result })
        };
        let undone = steps.into_iter().rev().filter_map(undo).collect();
        (undone, std::mem::take(&mut lock(&self.safety.journal).lasting))
    }

    fn undo_step(self: &Arc<Self>, Step { index, latest, deployed }: Step) -> Result<Option<String>> {
        let Some(release) = self.plan.items[index].release() else { return Ok(None) };
        let Some(now) = self.deployed(release)?.filter(|now| Some(now.revision) != latest) else {
            return Ok(None);
        };
        let record = now.record()?;
        for event in ["pre-install", "post-install", "pre-upgrade", "post-upgrade"] {
            if event.ends_with("install") == latest.is_none() && record.has_started(event) {
                self.note_lasting(format!("the {event} hooks in the chart of {}", self.names[index]));
            }
        }
        self.enter(index, "rollback");
        match (deployed, latest) {
            (Some(revision), _) => {
                self.roll_back(release, revision, true).map(|()| Some(format!("back to revision {revision}")))
            }
            (None, None) => {
                self.classify_removal(release)?;
                self.uninstall_safely(release, false).map(|()| Some("uninstalled again".into()))
            }
            (None, Some(_)) => {
                Err(crate::diagnostic::Diagnostic::new("it had no deployed revision to go back to"))
            }
        }
    }
}
