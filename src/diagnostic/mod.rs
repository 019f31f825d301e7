//! Errors and warnings for people: what is wrong, where, and what to do about it.

mod kind;
mod render;
mod source;

use std::fmt;
use std::path::Path;

pub use kind::ErrorKind;
pub use source::{MAX_FILE_BYTES, Mark, Rendering, Source, Span};

use crate::paths;

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Default)]
struct Details {
    kind: ErrorKind,
    message: String,
    span: Option<Span>,
    related: Vec<(Span, String)>,
    notes: Vec<String>,
    help: Vec<String>,
    others: Vec<Diagnostic>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), ..Details::default() }))
    }

    /// "cannot `verb` `path`: reason".
    pub fn io(verb: &str, path: &Path, error: &std::io::Error) -> Self {
        let reason = error.to_string();
        let reason = reason.split(" (os error").next().unwrap_or_default().to_lowercase();
        Self::new(format!("cannot {verb} {}: {reason}", paths::show(path)))
    }

    /// An error from a walk through the folder `root`.
    pub fn walk(root: &Path, error: &walkdir::Error) -> Self {
        let path = error.path().unwrap_or(root);
        match error.io_error() {
            Some(error) => Self::io("read", path, error),
            None => Self::new(format!("the symbolic link {} forms a loop", paths::show(path))),
        }
    }

    /// Reports several problems at once, or none.
    pub fn all(problems: impl IntoIterator<Item = Self>) -> Result<()> {
        problems.into_iter().reduce(Self::and).map_or(Ok(()), Err)
    }

    /// Reports another problem after this one.
    pub fn and(mut self, other: Self) -> Self {
        self.0.others.push(other);
        self
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Says whom the problem concerns: "`subject`: message".
    pub fn about(mut self, subject: &str) -> Self {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    /// Puts the lines of a cause before the message.
    pub fn after(mut self, cause: &str) -> Self {
        self.0.message = format!("{cause}\n{}", self.0.message);
        self
    }

    /// Names the place, unless a more exact one is named already.
    pub fn at(mut self, span: &Span) -> Self {
        self.0.span.get_or_insert_with(|| span.clone());
        self
    }

    /// Points at the project's own line that led into a module, unless that is shown already.
    pub fn called_from(self, caller: Option<&Span>) -> Self {
        let is_shown = |caller: &&Span| self.places().any(|span| span.to_string() == caller.to_string());
        match caller.filter(|caller| !is_shown(caller)) {
            Some(caller) => self.related(caller, "called from here"),
            None => self,
        }
    }

    /// Points at a second place that has a part in the problem.
    pub fn related(mut self, span: &Span, label: impl Into<String>) -> Self {
        self.0.related.push((span.clone(), label.into()));
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help.push(help.into());
        self
    }

    /// Adds "did you mean" where one of the `known` words is close to `word`.
    pub fn suggest<S: AsRef<str>>(self, word: &str, known: impl IntoIterator<Item = S>) -> Self {
        match closest(word, known) {
            Some(close) => self.help(format!("did you mean `{}`?", close.as_ref())),
            None => self,
        }
    }

    /// Of several problems, that of the first.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn is(&self, kind: ErrorKind) -> bool {
        self.0.kind == kind
    }

    /// The message's first line, for a table or a line of progress.
    pub fn headline(&self) -> String {
        self.hidden_message().lines().next().unwrap_or_default().into()
    }

    /// With its place and its advice, for a report that has no room for an excerpt.
    pub fn in_one_line(&self) -> String {
        let place = self.span().map(|span| format!("{span}: ")).unwrap_or_default();
        let advice: String = self.0.help.iter().map(|help| format!("; {help}")).collect();
        format!("{place}{}{advice}", self.headline())
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn places(&self) -> impl Iterator<Item = &Span> {
        self.0.span.iter().chain(self.0.related.iter().map(|(span, _)| span))
    }

    pub fn span(&self) -> Option<&Span> {
        self.0.span.as_ref()
    }
}

/// The word among `known` that `word` is most likely a typo of.
pub fn closest<S: AsRef<str>>(word: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let fold = |text: &str| text.to_lowercase().replace(['_', '-'], "");
    let word = fold(word);
    known
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&word, &fold(candidate.as_ref())), candidate))
        .filter(|(distance, _)| *distance <= (word.len() / 3).max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Whether `written` is one slip of the finger away from `known`.
/// Names such as `db-1` and `db-2`, or `api` and `app`, are close on purpose.
pub fn is_slip(written: &str, known: &str) -> bool {
    let letters = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let is_substitution = written.len() == known.len() && strsim::hamming(written, known) == Ok(1);
    strsim::damerau_levenshtein(written, known) == 1
        && letters(written) != letters(known)
        && !(is_substitution && written.len() < 5)
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render_error(false))
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `result`, unless only the step after it failed. If both did, both errors are reported.
pub fn both<T>(result: Result<T>, later: Result<()>) -> Result<T> {
    match (result, later) {
        (Err(first), Err(later)) => Err(first.and(later)),
        (result, later) => later.and(result),
    }
}

/// Names the place of an error that has none yet.
pub trait Locate {
    fn at(self, span: &Span) -> Self;
}

impl<T> Locate for Result<T> {
    fn at(self, span: &Span) -> Self {
        self.map_err(|error| error.at(span))
    }
}
