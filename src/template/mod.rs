//! Go templates, as Helmfile and Helm render them.

mod budget;
mod cache;
mod call;
mod chance;
pub mod chart;
mod evaluate;
mod format;
mod functions;
mod machine;
mod object;
mod syntax;
#[cfg(test)]
mod tests;
mod time;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Rendering, Result, Source, Span};
use crate::value::Value;
use cache::{Cache, Origin};
pub use call::{call_pure, check_pure_call, pure_functions};
pub use functions::regex_syntax::translate as translate_regex;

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
    pub stdin: Option<Vec<u8>>,
    pub dir: PathBuf,
}

/// What a function is about to do beyond computing.
#[derive(Clone, Copy)]
pub enum Effect<'a> {
    Exec,
    Variable(&'a str),
    File(&'a Path),
    HostName(&'a str),
    /// Expands the `ref+` strings in a value.
    References(&'a Value),
}

/// Everything with effects goes through the caller.
pub trait Host: Sync {
    /// Asked before each effect of a call that is written at `place`. Its relative paths start from `dir`.
    fn admit(&self, _place: &Span, _effect: Effect, _dir: &Path) -> Result<()> {
        Ok(())
    }
    /// What the command printed.
    fn exec(&self, call: &Exec) -> Result<Vec<u8>>;
    /// Resolves the `ref+` strings in a value.
    fn expand_references(&self, value: &Value, dir: &Path) -> Result<Value>;
    fn chance(&self) -> chart::Chance {
        chart::Chance::new()
    }
    /// The template used the clock, randomness or DNS, so the next render may give other text.
    fn note_impure(&self) {}
    /// The template changed `.Values` in place, with `set` or `merge`, and left them so.
    fn note_changed_values(&self, _values: Value) {}
}

pub struct Context<'a> {
    pub data: &'a Data,
    /// Where `readFile` and `exec` start, and where the `_*.tpl` partials are.
    pub dir: &'a Path,
    pub host: &'a dyn Host,
}

/// Renders templates, parsing each only once.
#[derive(Default)]
pub struct Templates {
    cache: Cache,
}

impl Templates {
    /// Renders a stretch of a file. Places in the result lead back to the file.
    pub fn render(&self, template: &Span, context: &Context) -> Result<Arc<Source>> {
        let origin = Origin::File(template.clone());
        let (bytes, marks) = machine::render(&self.cache, template.text(), origin, context)?;
        let rendered = |text| {
            let rendering = Some(Rendering { template: template.source.clone(), marks });
            Arc::new(Source { path: template.source.path.clone(), text, rendering })
        };
        match String::from_utf8(bytes) {
            Ok(text) => {
                crate::redact::register_inputs_used_as_passwords(&text);
                Ok(rendered(text))
            }
            Err(error) => {
                let at = error.utf8_error().valid_up_to();
                let source = rendered(String::from_utf8_lossy(error.as_bytes()).into_owned());
                Err(not_text().at(&source.span(at..at).written()))
            }
        }
    }

    /// Renders a short text, such as a release's field or a flag, that was written at `place`.
    pub fn render_text(&self, text: &str, place: &Span, context: &Context) -> Result<String> {
        if !text.contains("{{") {
            return Ok(text.into());
        }
        let (bytes, _) = machine::render(&self.cache, text, Origin::Within(place.clone()), context)?;
        String::from_utf8(bytes).map_err(|_| not_text().at(place))
    }
}

fn not_text() -> Diagnostic {
    Diagnostic::new("the template writes bytes that are not UTF-8 text")
        .help("pass binary data through `b64enc`; `trunc` and `substr` count bytes and can split a character")
}
