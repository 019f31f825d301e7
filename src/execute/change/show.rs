//! A verdict as the text of a diff.

use console::style;

use super::{Action, Verdict};
use crate::diagnostic::Result;
use crate::diff::{self, Format};
use crate::execute::Run;
use crate::model::Release;
use crate::redact;

impl Run {
    /// Empty where there is nothing to show.
    pub fn diff_text(&self, release: &Release, verdict: &Verdict) -> Result<String> {
        let options = self.settings.diff.for_release(release)?;
        let title = format!(
            "release={}, chart={}, namespace={}",
            release.id.name, release.chart, release.id.namespace
        );
        Ok(verdict.text(&title, &options))
    }
}

impl Verdict {
    pub fn text(&self, title: &str, options: &diff::Options) -> String {
        if !self.changes_something() || options.suppress_diff {
            return String::new();
        }
        let is_skipped = options.skip_diff_on_install && self.action == Action::Install;
        let changes = diff::show(if is_skipped { &[] } else { &self.changes }, options);
        if options.format == Format::Json {
            return changes;
        }
        let caveat = self.caveat.as_ref().map(|caveat| format!("  ({caveat})\n")).unwrap_or_default();
        let heading = format!(
            "{}\n  {}: {}\n{caveat}",
            style(format!("Comparing {title}")).bold(),
            self.action.word(),
            self.reason
        );
        let end = if changes.ends_with("\n\n") { "" } else { "\n" };
        let text = format!("{heading}{changes}{end}");
        if options.show_secrets { text } else { redact::hide(&text) }
    }
}
