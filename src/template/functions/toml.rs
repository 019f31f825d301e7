//! TOML as a chart's `toToml` lays it out, and as its `fromToml` reads it.

use std::fmt::Write;

use itertools::Itertools;
use toml::Value as Toml;

use super::{fail, numbers};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::object::{Dict, Element, Int, List, MapType, Object};
use crate::value::{Key, go};

const NIL_IN_LIST: &str = "toml: cannot encode array with nil element";
const NOT_A_TABLE: &str = "toml: top-level values must be Go maps or structs";

/// The text, or the message that Helm gives in its place. Helm 4 `uses_exponents` for large and small numbers.
pub fn write(value: &Object, uses_exponents: bool) -> Result<std::result::Result<String, &'static str>> {
    value.check_size()?;
    if value.is_nil() {
        return fail("`toToml` cannot write nil");
    } else if has_nil_in_list(value) {
        return Ok(Err(NIL_IN_LIST));
    } else if is_list_of_tables(value) {
        return Ok(Err(NOT_A_TABLE));
    }
    let mut writer = Writer { text: String::new(), uses_exponents };
    match value {
        Object::Dict(table) => writer.table(&[], table)?,
        _ => writer.inline(value)?,
    }
    Ok(Ok(writer.text))
}

fn is_nil(value: &Object) -> bool {
    match value {
        Object::List(list) => list.is_nil(),
        Object::Dict(dict) => dict.map_type() == MapType::Nil,
        _ => value.is_nil(),
    }
}

fn has_nil_in_list(value: &Object) -> bool {
    match value {
        Object::List(list) => list.items().iter().any(|item| is_nil(item) || has_nil_in_list(item)),
        Object::Dict(dict) => dict.entries().iter().any(|(_, item)| has_nil_in_list(item)),
        _ => false,
    }
}

fn is_list_of_tables(value: &Object) -> bool {
    matches!(value, Object::List(list) if list.len() > 0 && list.items().iter().all(|item| item.kind() == "map"))
}

/// A table's own keys come before the tables inside it.
fn in_order(table: &Dict) -> [Vec<(Key, Object)>; 2] {
    let is_own = |value: &Object| is_nil(value) || !(value.kind() == "map" || is_list_of_tables(value));
    <(Vec<_>, Vec<_>)>::into(table.entries().into_iter().partition(|(_, value)| is_own(value)))
}

struct Writer {
    text: String,
    uses_exponents: bool,
}

impl Writer {
    fn table(&mut self, path: &[String], table: &Dict) -> Result<()> {
        let indent = "  ".repeat(path.len());
        for (key, value) in in_order(table).concat().iter().filter(|(_, value)| !is_nil(value)) {
            let path = [path, &[name(key)]].concat();
            let mut section = |[open, close]: [&str; 2], is_set_off: bool, inner: &Dict| {
                let gap = if is_set_off && !self.text.is_empty() { "\n" } else { "" };
                _ = writeln!(self.text, "{gap}{indent}{open}{}{close}", path.iter().join("."));
                self.table(&path, inner)
            };
            match value {
                Object::Dict(inner) => section(["[", "]"], path.len() == 1, inner)?,
                Object::List(list) if is_list_of_tables(value) => {
                    for item in list.items() {
                        if let Object::Dict(inner) = item {
                            section(["[[", "]]"], true, inner)?;
                        }
                    }
                }
                _ => {
                    _ = write!(self.text, "{indent}{} = ", name(key));
                    self.inline(value)?;
                    self.text.push('\n');
                }
            }
        }
        Ok(())
    }

    fn inline(&mut self, value: &Object) -> Result<()> {
        match value {
            Object::Bool(flag) => _ = write!(self.text, "{flag}"),
            Object::Int(number, Int::Plain | Int::Int64) => _ = write!(self.text, "{number}"),
            Object::Float(number) if number.is_finite() => {
                let digits =
                    if self.uses_exponents { go::format_float(*number, 6) } else { number.to_string() };
                _ = write!(self.text, "{digits}{}", if digits.contains(['.', 'e']) { "" } else { ".0" });
            }
            Object::Text(text) if let Ok(text) = str::from_utf8(text) => self.text += &quoted(text),
            Object::Time(time) => self.text += &time.rfc3339(),
            Object::List(list) => {
                self.text.push('[');
                for (index, item) in list.items().iter().enumerate() {
                    self.text += if index == 0 { "" } else { ", " };
                    self.inline(item)?;
                }
                self.text.push(']');
            }
            Object::Dict(table) => {
                self.text.push('{');
                let entries = in_order(table).concat();
                for (index, (key, item)) in entries.iter().enumerate().filter(|(_, (_, item))| !is_nil(item))
                {
                    _ = write!(self.text, "{} = ", name(key));
                    self.inline(item)?;
                    self.text += if index + 1 == entries.len() { "" } else { ", " };
                }
                self.text.push('}');
            }
            _ => return fail(format!("`toToml` is not supported for {}", value.describe())),
        }
        Ok(())
    }
}

fn name(key: &str) -> String {
    let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if is_bare { key.into() } else { quoted(key) }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', r"\u007f")
}

pub fn read(text: &str) -> Result<Object> {
    let table = text.parse::<toml::Table>();
    object(
        Toml::Table(table.map_err(|error| Diagnostic::new(format!("invalid TOML: {}", error.message())))?),
        text,
    )
}

fn object(value: Toml, source: &str) -> Result<Object> {
    Ok(match value {
        Toml::String(text) => text.into(),
        Toml::Integer(number) => numbers::int64(number),
        Toml::Float(number) => number.into(),
        Toml::Boolean(flag) => flag.into(),
        Toml::Datetime(_) => return fail("`fromToml` is not supported for dates"),
        Toml::Array(items) => {
            let is_of_tables = items.first().is_some_and(Toml::is_table) && source.contains("[[");
            let items = items.into_iter().map(|item| object(item, source)).collect::<Result<_>>()?;
            List::new(if is_of_tables { Element::Map } else { Element::Any }, items).into()
        }
        Toml::Table(table) => {
            let entries = table.into_iter().map(|(key, item)| Ok((key, object(item, source)?)));
            Dict::of(Element::Any, entries.collect::<Result<Vec<_>>>()?).into()
        }
    })
}
