//! One release's, manifest set's or namespace's part of a diff.

use console::style;

use super::{Format, Options, Verb, Verdict, show};
use crate::model::ReleaseId;
use crate::redact;

pub struct Block<'a> {
    /// As `needs` names it.
    pub name: String,
    pub title: String,
    pub verdict: &'a Verdict,
    pub options: Options,
}

impl<'a> Block<'a> {
    /// `id` has the context that the release really goes to.
    pub fn release_title(id: &ReleaseId, chart: &str) -> String {
        Self::with_context(
            format!("release={}, chart={chart}, namespace={}", id.name, id.namespace),
            &id.context,
        )
    }

    pub fn with_context(title: String, context: &str) -> String {
        if context.is_empty() { title } else { format!("{title}, context={context}") }
    }

    pub fn is_shown(&self) -> bool {
        self.verdict.changes_something() && !self.options.suppress_diff
    }

    pub fn shown_changes(&self) -> &'a [super::Change] {
        let is_skipped = self.options.skip_diff_on_install && self.verdict.verb == Verb::Install;
        if is_skipped || !self.is_shown() { &[] } else { &self.verdict.changes }
    }

    /// Empty where there is nothing to show.
    pub fn text(&self) -> String {
        if !self.is_shown() {
            return String::new();
        }
        let changes = show(self.shown_changes(), &self.options);
        if self.options.format == Format::Json {
            return changes;
        }
        let Verdict { verb, reason, caveat, .. } = self.verdict;
        let caveat = caveat.as_ref().map(|caveat| format!("  ({caveat})\n")).unwrap_or_default();
        let heading = style(format!("Comparing {}", self.title)).bold();
        let end = if changes.ends_with("\n\n") { "" } else { "\n" };
        self.hide(format!("{heading}\n  {}: {reason}\n{caveat}{changes}{end}", verb.word()))
    }

    pub fn hide(&self, text: String) -> String {
        if self.options.show_secrets { text } else { redact::hide(&text) }
    }
}
