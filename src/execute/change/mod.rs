//! Finds out what a release needs, and why, before anything is done about it. docs/diff-and-plan.md is the manual.

mod build;
mod classify;
mod deployed;
mod glance;
mod live;
mod orphans;
mod render;
mod show;
mod stamp;
mod survey;

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub use build::Built;
pub use deployed::Deployed;
pub use live::{Doubt, live_changes};
pub use orphans::{Orphan, stack_label};
pub use survey::Survey;

use crate::chart::Traits;
use crate::diagnostic::Result;
use crate::diff::Change;
use crate::fetch::Memo;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Install,
    Upgrade,
    Uninstall,
    Unchanged,
    /// A task's function runs.
    Run,
}

impl Action {
    pub fn word(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Uninstall => "uninstall",
            Self::Unchanged => "unchanged",
            Self::Run => "run",
        }
    }
}

#[derive(Clone)]
pub struct Verdict {
    pub action: Action,
    pub reason: String,
    pub changes: Vec<Change>,
    /// Why `changes` may not be all that will happen.
    pub caveat: Option<String>,
    /// False where only CRDs or drift call for work, which takes no new revision.
    pub needs_helm: bool,
    /// What was compared, for a release that is deployed.
    pub basis: Option<(Arc<Built>, Arc<Deployed>)>,
}

impl Verdict {
    pub fn new(action: Action, reason: impl Into<String>) -> Self {
        Self {
            action,
            reason: reason.into(),
            changes: vec![],
            caveat: None,
            basis: None,
            needs_helm: action != Action::Unchanged,
        }
    }

    pub fn changes_something(&self) -> bool {
        !matches!(self.action, Action::Unchanged | Action::Run)
    }
}

/// What the run has found out so far.
#[derive(Default)]
pub struct Findings {
    listings: deployed::Listings,
    /// By the chart's path, and the number of users' commands that had run.
    traits: Memo<(PathBuf, u64), Result<Traits>>,
    /// Each release as it was last built, until its turn ends.
    built: Mutex<HashMap<usize, Arc<Built>>>,
    /// The releases that `apply` leaves as they are.
    pub unchanged: Mutex<BTreeSet<usize>>,
    /// The releases that ship different versions of one CRD.
    pub rivals: Mutex<BTreeSet<crate::model::ReleaseId>>,
    pub stand_ins: survey::StandIns,
}
