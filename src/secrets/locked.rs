//! Stands in for an environment's encrypted file where the REPL has no key. Sops leaves the keys of a file readable.

use std::path::Path;
use std::sync::OnceLock;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::value::Value;
use crate::yaml::{self, Dialect};

pub const PLACEHOLDER: &str = "(encrypted)";

#[derive(Default)]
pub struct Locked {
    /// The project may load without its environment's secrets.
    pub is_allowed: bool,
    cause: OnceLock<Diagnostic>,
}

impl Locked {
    /// The file's keys, each with the placeholder, or else `cause`.
    pub fn stand_in(&self, path: &Path, cause: Diagnostic) -> Result<Value> {
        let Some(source) = Source::read(path).ok().filter(|_| self.is_allowed) else { return Err(cause) };
        self.cause.get_or_init(|| cause);
        let parsed = yaml::parse_value(&source.whole(), Dialect::Helmfile)
            .ok()
            .filter(|value| value.as_map().is_some());
        let mut values = parsed.unwrap_or_else(Value::empty_map);
        values.make_map().remove("sops");
        Ok(masked(&values))
    }

    /// Why the environment has placeholders, if it has.
    pub fn cause(&self) -> Option<&Diagnostic> {
        self.cause.get()
    }
}

fn masked(value: &Value) -> Value {
    match value {
        Value::Map(map) => Value::map(map.iter().map(|(key, inner)| (key.clone(), masked(inner)))),
        Value::List(items) => Value::list(items.iter().map(masked)),
        Value::String(text) if text.starts_with("ENC[") => PLACEHOLDER.into(),
        plain => plain.clone(),
    }
}
