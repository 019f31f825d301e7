//! HCL's conversions: text, numbers and booleans convert to each other where they can.

use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result};
use crate::value::{Map, Value};

/// The most items or bytes that one operation makes.
pub const MAX_SIZE: usize = 1 << 20;

pub fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(message))
}

fn expected<T>(kind: &str, value: &Value) -> Result<T> {
    fail(format!("expected {kind}, found {}", if *value == Value::Null { "null" } else { value.kind() }))
}

pub fn text(value: &Value) -> Result<Arc<str>> {
    value.scalar_text().filter(|_| *value != Value::Null).map_or_else(|| expected("text", value), Ok)
}

pub fn number(value: &Value) -> Result<f64> {
    match value {
        Value::Float(number) => Ok(*number),
        Value::String(text)
            if let Ok(number) = text.parse::<f64>()
                && number.is_finite() =>
        {
            Ok(number)
        }
        _ => expected("a number", value),
    }
}

pub fn whole(value: &Value) -> Result<i64> {
    let number = number(value)?;
    if number.fract() == 0.0 {
        Ok(number as i64)
    } else {
        fail(format!("expected a whole number, found {number}"))
    }
}

pub fn count(value: &Value) -> Result<usize> {
    let number = whole(value)?;
    let count = usize::try_from(number).ok().filter(|count| *count <= MAX_SIZE);
    count.map_or_else(|| fail(format!("expected a number from 0 to {MAX_SIZE}, found {number}")), Ok)
}

pub fn boolean(value: &Value) -> Result<bool> {
    match (value, value.as_str()) {
        (Value::Bool(flag), _) => Ok(*flag),
        (_, Some("true" | "1")) => Ok(true),
        (_, Some("false" | "0")) => Ok(false),
        _ => expected("a boolean", value),
    }
}

pub fn list(value: &Value) -> Result<&[Value]> {
    value.as_list().map_or_else(|| expected("a list", value), Ok)
}

pub fn map(value: &Value) -> Result<&Map> {
    value.as_map().map_or_else(|| expected("a map", value), Ok)
}

/// A computed number. HCL computes with many more digits, so that 0.1 + 0.2 comes out as 0.3.
pub fn computed(number: f64) -> Result<Value> {
    if !number.is_finite() {
        return fail("the result is not a finite number");
    }
    let short = format!("{number:.14e}").parse().unwrap_or(number);
    let is_noise = number.abs() < 1e14 && (short - number).abs() <= number.abs() * 2.0 * f64::EPSILON;
    Ok(Value::Float(if is_noise { short } else { number } + 0.0))
}

/// `value` in the type that it shares with `other`: numbers and booleans give way to text.
pub fn unified(value: &Value, other: &Value) -> Value {
    match (value, other) {
        (Value::Float(_) | Value::Bool(_), Value::String(_)) => {
            text(value).map(Value::String).unwrap_or_default()
        }
        (Value::List(items), Value::List(others)) => {
            let text = others.iter().find(|other| other.as_str().is_some()).unwrap_or(&Value::Null);
            let same_shape = items.len() == others.len();
            let other = |position| if same_shape { &others[position] } else { text };
            Value::list(items.iter().enumerate().map(|(position, item)| unified(item, other(position))))
        }
        (Value::Map(entries), Value::Map(_)) => Value::map(
            entries
                .iter()
                .map(|(key, item)| (key.text.clone(), unified(item, other.get(key).unwrap_or(&Value::Null)))),
        ),
        _ => value.clone(),
    }
}

pub fn all_unified(items: &[Value]) -> Vec<Value> {
    let text = items.iter().find(|item| item.as_str().is_some()).unwrap_or(&Value::Null);
    items.iter().map(|item| unified(item, text)).collect()
}

/// Data from JSON or YAML, in HCL's types.
pub fn imported(value: &Value) -> Value {
    match value {
        Value::Int(number) => Value::Float(*number as f64),
        Value::BigInt(digits) => Value::Float(digits.parse().unwrap_or(f64::INFINITY)),
        Value::Timestamp(text) => Value::String(text.clone()),
        Value::List(items) => Value::list(items.iter().map(imported)),
        Value::Map(map) => Value::map(map.iter().map(|(key, item)| (key.text.clone(), imported(item)))),
        other => other.clone(),
    }
}
