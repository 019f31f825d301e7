//! What a diff leaves out. The flags are those of Helmfile and of the helm-diff plugin.

use regex::Regex;

use crate::diagnostic::{Diagnostic, Locate, Result};
use crate::log;
use crate::model::Release;
use crate::object::Document;
use crate::process::variable;
use crate::value::parse_go_bool;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    /// The lines that differ
    #[default]
    Diff,
    /// One line for each object
    Simple,
    /// For each release that changes, an array of its objects
    Json,
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Diff flags")]
#[group(id = "diff")]
pub struct Options {
    /// Show only this many lines around each change [default: whole objects]
    #[arg(long, value_name = "LINES", allow_negative_numbers = true)]
    pub context: Option<i32>,
    /// Do not show the content of objects of this kind
    #[arg(long, value_name = "KIND")]
    pub suppress: Vec<String>,
    /// Do not show even the keys of Secrets
    #[arg(long)]
    pub suppress_secrets: bool,
    /// Show the data of Secrets, and decrypted values
    #[arg(long)]
    pub show_secrets: bool,
    /// Do not show lines that match
    #[arg(long, value_name = "REGEX")]
    pub suppress_output_line_regex: Vec<Regex>,
    /// Print no diff at all
    #[arg(long)]
    pub suppress_diff: bool,
    /// Do not show the objects of a release that is not installed yet
    #[arg(long)]
    pub skip_diff_on_install: bool,
    /// Compare Helm's test hooks too
    #[arg(long)]
    pub include_tests: bool,
    /// Do not show a carriage return at the end of a line as a change
    #[arg(long)]
    pub strip_trailing_cr: bool,
    /// Ignore drift in this field, such as Deployment:spec.replicas
    #[arg(long, value_name = "KIND[/NAME]:PATH")]
    pub ignore_difference: Vec<super::Ignored>,
    /// Pass more of these flags, as to the helm-diff plugin
    #[arg(long, value_name = "ARGS")]
    pub diff_args: Option<String>,
    /// A missing CRD never stops rrun's diff.
    #[arg(long, hide = true)]
    pub skip_diff_validation_on_install: bool,
    #[arg(skip)]
    pub format: Format,
    #[arg(skip)]
    pub no_hooks: bool,
    #[arg(skip)]
    pub live: bool,
}

impl Options {
    /// Whether a change to it is a change of its release.
    pub fn counts(&self, document: &Document) -> bool {
        document.is_managed()
            || (document.is_hook() && !self.no_hooks && (self.include_tests || !document.is_test()))
    }

    /// With what the release, or its `helmDefaults`, adds.
    pub fn for_release(&self, release: &Release) -> Result<Self> {
        const KEY: &str = "suppressOutputLineRegex";
        let mut options = self.clone();
        options.suppress_diff |= release.spec.flag("suppressDiff") == Some(true);
        if !release.spec.items_of(KEY).is_empty() || options.suppress_output_line_regex.is_empty() {
            let patterns = release.settings(KEY).items_of(KEY).iter();
            let patterns = patterns.map(|node| pattern(node.as_text().unwrap_or_default()).at(&node.span));
            options.suppress_output_line_regex = patterns.collect::<Result<_>>()?;
        }
        let by_default = || Some(release.file.spec.get("helmDefaults")?.texts("diffArgs").join(" "));
        options.take_plugin_flags(&self.diff_args.clone().or_else(by_default).unwrap_or_default())?;
        Ok(options)
    }

    fn take_plugin_flags(&mut self, line: &str) -> Result<()> {
        // As in the plugin, the flag beats the variable.
        let mut is_three_way = variable("HELM_DIFF_THREE_WAY_MERGE").is_some_and(|value| value == "true");
        let mut words = line.split_whitespace().peekable();
        while let Some(word) = words.next() {
            let (name, value) = match word.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (word, words.next_if(|next| !next.starts_with('-'))),
            };
            let on = value.and_then(parse_go_bool) != Some(false);
            match (name, value) {
                ("--context" | "-C", Some(lines)) => self.context = lines.parse().ok(),
                ("--suppress", Some(kind)) => self.suppress.push(kind.into()),
                ("--suppress-output-line-regex", Some(text)) => {
                    self.suppress_output_line_regex.push(pattern(text)?)
                }
                ("--suppress-secrets" | "-q", _) => self.suppress_secrets = on,
                ("--show-secrets", _) => self.show_secrets = on,
                ("--include-tests", _) => self.include_tests = on,
                ("--no-hooks", _) => self.no_hooks = on,
                ("--strip-trailing-cr", _) => self.strip_trailing_cr = on,
                ("--three-way-merge", _) => is_three_way = on,
                // What rrun does anyway.
                (
                    "--normalize-manifests"
                    | "--dry-run"
                    | "--disable-validation"
                    | "--disable-openapi-validation",
                    _,
                ) => {}
                _ => log::warn(
                    &Diagnostic::new(format!("the diff argument `{name}` has no effect"))
                        .note("rrun's diff is built in"),
                ),
            }
        }
        self.live |= is_three_way;
        Ok(())
    }
}

fn pattern(text: &str) -> Result<Regex> {
    Regex::new(text).map_err(|error| {
        Diagnostic::new(format!("`{text}` is not a regular expression")).note(error.to_string())
    })
}
