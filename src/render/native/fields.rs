//! Takes fields out of YAML as Helm does for its own structs: a key in any case, and a number or a boolean for text.

use crate::diagnostic::{Diagnostic, Result};
use crate::value::{Key, Value, go};

pub fn utf8<'a>(name: &str, bytes: &'a [u8]) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|_| Diagnostic::new(format!("{name} is not UTF-8 text")))
}

fn mismatch(key: &str, wanted: &str, found: &Value) -> Diagnostic {
    Diagnostic::new(format!("`{key}` must be {wanted}, but is {}", found.kind()))
}

/// A null passes too.
pub fn check_map(value: &Value, name: &str) -> Result<()> {
    if matches!(value, Value::Map(_) | Value::Null) { Ok(()) } else { Err(mismatch(name, "a map", value)) }
}

pub fn field<'a>(owner: &'a Value, key: &str) -> &'a Value {
    let found = owner.as_map().and_then(|map| map.iter().rfind(|(own, _)| own.eq_ignore_ascii_case(key)));
    found.map_or(&Value::Null, |(_, value)| value)
}

pub fn as_text(value: &Value, key: &str) -> Result<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::Float(number) => Ok(go::format_float32(*number)),
        _ => value.scalar_text().map(|text| text.to_string()).ok_or_else(|| mismatch(key, "text", value)),
    }
}

pub fn text(owner: &Value, key: &str) -> Result<String> {
    as_text(field(owner, key), key)
}

pub fn flag(owner: &Value, key: &str) -> Result<bool> {
    match field(owner, key) {
        Value::Null => Ok(false),
        Value::Bool(flag) => Ok(*flag),
        other => Err(mismatch(key, "true or false", other)),
    }
}

pub fn list<'a>(owner: &'a Value, key: &str) -> Result<&'a [Value]> {
    match field(owner, key) {
        Value::Null => Ok(&[]),
        other => other.as_list().ok_or_else(|| mismatch(key, "a list", other)),
    }
}

pub fn text_map(owner: &Value, key: &str) -> Result<Vec<(Key, String)>> {
    let map = field(owner, key);
    check_map(map, key)?;
    map.as_map()
        .into_iter()
        .flatten()
        .map(|(name, value)| Ok((name.clone(), as_text(value, name)?)))
        .collect()
}
