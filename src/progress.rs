//! What a run tells whoever shows its progress.

use std::sync::Arc;
use std::time::Duration;

use crate::diagnostic::{ErrorKind, Result};

pub enum Progress<'a> {
    Phase {
        name: &'a str,
        phase: &'a str,
    },
    /// A line of a hook's or helm's output.
    Line {
        name: &'a str,
        line: &'a str,
    },
    /// The item has nothing to do just now.
    Idle {
        name: &'a str,
    },
    Ended {
        name: &'a str,
        outcome: &'a Outcome,
        elapsed: Duration,
    },
}

pub trait Observer: Send + Sync {
    fn observe(&self, progress: Progress);
    /// Prints a diff, which has hidden its secrets unless the user asks for them.
    fn show(&self, result: &str);
}

/// Reports under the name of one release, task or hook.
#[derive(Clone)]
pub struct Reporter {
    pub observer: Arc<dyn Observer>,
    pub name: String,
}

impl Reporter {
    pub fn enter(&self, phase: &str) {
        self.observer.observe(Progress::Phase { name: &self.name, phase });
    }

    pub fn say(&self, text: &str) {
        // Whole, since a secret may be folded over several lines.
        crate::redact::hide(text)
            .lines()
            .for_each(|line| self.observer.observe(Progress::Line { name: &self.name, line }));
    }

    pub fn idle(&self) {
        self.observer.observe(Progress::Idle { name: &self.name });
    }
}

#[derive(Clone)]
pub enum Outcome {
    Changed(String),
    Unchanged(String),
    Failed(String),
    /// It comes after the named item, which failed.
    Blocked(String),
    Cancelled,
    /// `rollback` or `--rollback-all` has taken it back.
    RolledBack(String),
}

impl Outcome {
    pub fn of(result: &Result<Self>) -> Self {
        match result {
            Ok(outcome) => outcome.clone(),
            Err(error) if error.is(ErrorKind::NotStarted) => Self::Cancelled,
            Err(error) => Self::Failed(error.headline()),
        }
    }

    pub fn dry_run() -> Self {
        Self::Unchanged("helm's dry run succeeded".into())
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self::Changed(_) => "changed",
            Self::Unchanged(_) => "unchanged",
            Self::Failed(_) => "failed",
            Self::Blocked(_) => "blocked",
            Self::Cancelled => "cancelled",
            Self::RolledBack(_) => "rolled back",
        }
    }

    pub fn detail(&self) -> String {
        match self {
            Self::Changed(detail)
            | Self::Unchanged(detail)
            | Self::Failed(detail)
            | Self::RolledBack(detail) => detail.clone(),
            Self::Blocked(by) => format!("by {by}"),
            Self::Cancelled => "not started".into(),
        }
    }
}
