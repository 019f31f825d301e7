//! Go templates, as Helmfile renders them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result, Source, Span};
use crate::value::Value;

/// What `.` is. Cheap to clone.
#[derive(Clone)]
pub enum Data {
    Value(Value),
    /// A Go type's name and its fields. An unknown field is an error.
    Struct(&'static str, Vec<(&'static str, Data)>),
    /// A `map[string]string`, such as `.Release.Labels`.
    TextMap(Value),
    /// A Go `error`, such as `.Event.Error`.
    Error(Option<String>),
}

/// A command that a template runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exec {
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub stdin: Option<String>,
    pub dir: PathBuf,
}

/// Everything with effects goes through the caller.
pub trait Host: Sync {
    /// What the command printed.
    fn exec(&self, call: &Exec) -> Result<String>;
    /// Resolves the `ref+` strings in a value.
    fn expand_references(&self, value: &Value, dir: &Path) -> Result<Value>;
}

pub struct Context<'a> {
    pub data: &'a Data,
    /// Where `readFile` and `exec` start, and where the `_*.tpl` partials are.
    pub dir: &'a Path,
    pub host: &'a dyn Host,
}

/// Renders templates, parsing each only once.
#[derive(Default)]
pub struct Templates {}

impl Templates {
    /// Renders a stretch of a file. Places in the result lead back to the file.
    pub fn render(&self, template: &Span, _context: &Context) -> Result<Arc<Source>> {
        Err(Diagnostic::new("Go templates are not supported yet").at(template))
    }

    /// Renders a short text, such as a release's field or a flag, that was written at `place`.
    pub fn render_text(&self, text: &str, place: &Span, context: &Context) -> Result<String> {
        if text.contains("{{") { Ok(self.render(place, context)?.text.clone()) } else { Ok(text.into()) }
    }
}
