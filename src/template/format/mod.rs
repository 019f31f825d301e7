//! Go's `fmt` package: how values are printed.

mod number;
mod printf;
mod quote;
mod verb;

pub use number::shortest_digits;
pub use printf::printf;
pub use quote::{is_printable, quote, runes};

use super::object::{Buffer, Object, Text};
use crate::diagnostic::Result;

/// Everything between a `%` and its verb.
#[derive(Clone, Copy, Default)]
struct Flags {
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    /// `%+v`.
    field_names: bool,
    /// `%#v`.
    go_syntax: bool,
    width: usize,
    precision: Option<usize>,
}

/// As `%v`.
pub fn write(output: &mut Buffer, value: &Object) -> Result<()> {
    match value {
        Object::Text(text) => output.push(text),
        _ => verb::write(output, value, 'v', Flags::default(), 0),
    }
}

/// As an action prints its value.
pub fn write_result(output: &mut Buffer, value: &Object) -> Result<()> {
    match value {
        Object::Nil => output.push("<no value>"),
        // An action follows a pointer, and so finds a `String` method that a function does not.
        Object::Struct(record) if record.type_name.ends_with(".KubeVersion") => {
            write(output, &super::chart::short_kube_version(value))
        }
        Object::Struct(record) if record.type_name.starts_with('*') => {
            verb::container(output, value, 'v', Flags::default(), 1)
        }
        _ => write(output, value),
    }
}

/// As `toString`.
pub fn text(value: &Object) -> Result<Text> {
    if let Object::Text(text) | Object::Bytes(text) = value {
        return Ok(text.clone());
    }
    let mut output = Buffer::default();
    write(&mut output, value)?;
    Ok(output.into())
}

/// As `print`, which puts a space between two values if neither is text.
pub fn print(values: &[Object]) -> Result<Buffer> {
    let mut output = Buffer::default();
    let mut after_text = true;
    for value in values {
        let is_text = matches!(value, Object::Text(_));
        if !is_text && !after_text {
            output.push(" ")?;
        }
        write(&mut output, value)?;
        after_text = is_text;
    }
    Ok(output)
}
