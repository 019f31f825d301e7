//! What a run would do to a release, a manifest set or a namespace, as `plan` and `diff` show it.

use console::style;

use super::{Change, Format, Options, show};
use crate::model::Release;
use crate::redact;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Install,
    Upgrade,
    Uninstall,
    Unchanged,
    /// A task's function runs.
    Run,
    /// An external release is looked at.
    Check,
}

impl Verb {
    pub fn word(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Uninstall => "uninstall",
            Self::Unchanged => "unchanged",
            Self::Run => "run",
            Self::Check => "check",
        }
    }
}

#[derive(Clone)]
pub struct Verdict {
    pub verb: Verb,
    pub reason: String,
    pub changes: Vec<Change>,
    /// Why `changes` may not be all that will happen.
    pub caveat: Option<String>,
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
            caveat: None,
            refusals: vec![],
            only_hooks: false,
        }
    }

    pub fn changes_something(&self) -> bool {
        !matches!(self.verb, Verb::Unchanged | Verb::Run | Verb::Check)
    }

    /// The diff of a release, under its own `diffArgs`.
    pub fn text_for(&self, release: &Release, options: &Options) -> crate::diagnostic::Result<String> {
        let Release { id, chart, .. } = release;
        let title = format!("release={}, chart={chart}, namespace={}", id.name, id.namespace);
        Ok(self.text(&title, &options.for_release(release)?))
    }

    /// Empty where there is nothing to show.
    pub fn text(&self, title: &str, options: &Options) -> String {
        if !self.changes_something() || options.suppress_diff {
            return String::new();
        }
        let is_skipped = options.skip_diff_on_install && self.verb == Verb::Install;
        let changes = show(if is_skipped { &[] } else { &self.changes }, options);
        if options.format == Format::Json {
            return changes;
        }
        let caveat = self.caveat.as_ref().map(|caveat| format!("  ({caveat})\n")).unwrap_or_default();
        let heading = style(format!("Comparing {title}")).bold();
        let end = if changes.ends_with("\n\n") { "" } else { "\n" };
        let text = format!("{heading}\n  {}: {}\n{caveat}{changes}{end}", self.verb.word(), self.reason);
        if options.show_secrets { text } else { redact::hide(&text) }
    }
}
