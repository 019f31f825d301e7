//! What a run would do to a release, a manifest set or a namespace, as `plan` and `diff` show it.

use super::Change;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Install,
    Upgrade,
    Uninstall,
    Rollback,
    Unchanged,
    /// A task's function runs.
    Run,
    /// An external release is looked at.
    Check,
    /// It cannot be compared, and `--keep-going` has gone on with the others.
    Fail,
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Uninstall => "uninstall",
            Self::Rollback => "rollback",
            Self::Unchanged => "unchanged",
            Self::Run => "run",
            Self::Check => "check",
            Self::Fail => "error",
        }
    }
}

#[derive(Clone)]
pub struct Verdict {
    pub verb: Verb,
    pub reason: String,
    pub changes: Vec<Change>,
    /// The chart's version before and after, if that changes.
    pub chart: Option<[String; 2]>,
    /// Why `changes` may not be all that will happen.
    pub caveat: Option<String>,
    /// Its values or objects take what only `apply` brings. The caveat says what.
    pub is_known_later: bool,
    /// Why `apply` would stop.
    pub refusals: Vec<String>,
    /// Nothing is left to do but hooks that an earlier run did not finish.
    pub only_hooks: bool,
}

impl Verdict {
    pub fn new(verb: Verb, reason: impl Into<String>) -> Self {
        Self {
            verb,
            reason: reason.into(),
            changes: vec![],
            chart: None,
            caveat: None,
            is_known_later: false,
            refusals: vec![],
            only_hooks: false,
        }
    }

    pub fn changes_something(&self) -> bool {
        !matches!(self.verb, Verb::Unchanged | Verb::Run | Verb::Check | Verb::Fail)
    }
}

/// "1 to install, 2 to upgrade, 7 unchanged".
pub fn tally<'a>(verdicts: impl Iterator<Item = &'a Verdict>, orphans: usize) -> String {
    let verbs: Vec<_> = verdicts.map(|verdict| verdict.verb).collect();
    let count = |wanted: Verb| verbs.iter().filter(|verb| **verb == wanted).count();
    let counts = [
        (count(Verb::Install), "to install"),
        (count(Verb::Upgrade), "to upgrade"),
        (count(Verb::Uninstall), "to uninstall"),
        (count(Verb::Unchanged), "unchanged"),
        (orphans, "to prune"),
        (count(Verb::Fail), "with an error"),
    ];
    let parts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    if parts.is_empty() { "nothing to compare".into() } else { parts.join(", ") }
}
