//! Reads a text's first document, with no places. Every key is text, and a later key replaces an earlier one.

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::value::{Key, Map, Value, go};
use crate::yaml::events::{Event, Events, SyntaxError};
use crate::yaml::leniency::Disguised;
use crate::yaml::scalar::{Dialect, resolve};

const MAX_DEPTH: usize = 200;
const MAX_ALIASED_NODES: usize = 2_000_000;

pub struct Error {
    problem: String,
    offset: usize,
    /// Go's message, where it is known.
    in_go: Option<String>,
}

impl Error {
    pub fn in_file(self, path: &str, text: &str) -> Diagnostic {
        let at = text.floor_char_boundary(self.offset.min(text.trim_end().len()));
        Diagnostic::new(format!("invalid YAML: {}", self.problem)).at(&Source::new(path, text).span(at..at))
    }

    /// For a text that must not be quoted.
    pub fn in_line(self, text: &str) -> Diagnostic {
        let line = text.bytes().take(self.offset).filter(|byte| *byte == b'\n').count() + 1;
        Diagnostic::new(format!("invalid YAML in line {line} of the document: {}", self.problem))
    }

    pub fn as_go_says(&self) -> Result<&str> {
        self.in_go.as_deref().ok_or_else(|| Diagnostic::new(format!("invalid YAML: {}", self.problem)))
    }
}

type Read<T> = std::result::Result<T, Error>;

/// Whole numbers stay whole, as they do in an object.
pub fn read(text: &str) -> Read<Value> {
    read_with(text, false)
}

/// Every number is a float, as it is in a chart's values.
pub fn read_values(text: &str) -> Read<Value> {
    read_with(text, true)
}

fn read_with(text: &str, makes_floats: bool) -> Read<Value> {
    let mut disguised = Disguised::new(text.strip_prefix('\u{feff}').unwrap_or(text));
    loop {
        let mut reader = Reader {
            events: Events::new(&disguised.text),
            disguised: &disguised,
            makes_floats,
            anchors: HashMap::new(),
            nodes: 0,
            aliased: 0,
            offset: 0,
            stopped_by: None,
        };
        let (value, stopped_by) = (reader.document(), reader.stopped_by.take());
        drop(reader);
        if !stopped_by.is_some_and(|error| disguised.work_around(&error)) {
            return value;
        }
    }
}

struct Reader<'text> {
    events: Events<'text>,
    disguised: &'text Disguised<'text>,
    makes_floats: bool,
    /// Each with its number of nodes.
    anchors: HashMap<String, (Value, usize)>,
    nodes: usize,
    aliased: usize,
    /// Where the last event ended.
    offset: usize,
    stopped_by: Option<SyntaxError>,
}

impl Reader<'_> {
    fn document(&mut self) -> Read<Value> {
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(Value::Null),
                Event::Boundary => {}
                event => {
                    let value = self.node(event, 0)?;
                    self.next()?;
                    return self.finished(value);
                }
            }
        }
    }

    fn next(&mut self) -> Read<Event> {
        match self.events.next() {
            Ok((event, range)) => {
                self.offset = range.end;
                Ok(event)
            }
            Err(error) => {
                let line = if error.line == 0 { String::new() } else { format!("line {}: ", error.line) };
                let (problem, offset) = (error.problem.clone(), error.offset);
                self.stopped_by = Some(error);
                Err(Error { in_go: Some(format!("yaml: {line}{problem}")), problem, offset })
            }
        }
    }

    fn fail<T>(&self, problem: impl Into<String>) -> Read<T> {
        Err(Error { problem: problem.into(), offset: self.offset, in_go: None })
    }

    /// A value as JSON passes it on. A key has its own rules.
    fn finished(&self, value: Value) -> Read<Value> {
        Ok(match value {
            Value::Float(number) if !number.is_finite() => {
                return self.fail("JSON has no infinite numbers, nor NaN");
            }
            Value::Int(number) if self.makes_floats => Value::Float(number as f64),
            Value::BigInt(digits) if self.makes_floats => Value::Float(digits.parse().unwrap_or_default()),
            value => value,
        })
    }

    fn node(&mut self, event: Event, depth: usize) -> Read<Value> {
        if depth > MAX_DEPTH {
            return self.fail(format!("it nests more than {MAX_DEPTH} levels deep"));
        }
        let nodes_before = self.nodes;
        self.nodes += 1;
        let (value, anchor) = match event {
            Event::Scalar { text, plain, tag, anchor } => {
                (self.scalar(self.disguised.restore(text, self.offset), plain, tag.as_deref())?, anchor)
            }
            Event::ListStart { anchor } => {
                let mut items = Vec::new();
                while let event = self.next()?
                    && !matches!(event, Event::End | Event::StreamEnd)
                {
                    let item = self.node(event, depth + 1)?;
                    items.push(self.finished(item)?);
                }
                (Value::List(Arc::new(items)), anchor)
            }
            Event::MapStart { anchor } => (self.entries(depth + 1)?.into(), anchor),
            Event::Alias(name) => (self.alias(&name, depth)?, None),
            Event::End | Event::StreamEnd | Event::Boundary => (Value::Null, None),
        };
        if let Some(name) = anchor {
            self.anchors.insert(name, (value.clone(), self.nodes - nodes_before));
        }
        Ok(value)
    }

    fn alias(&mut self, name: &str, depth: usize) -> Read<Value> {
        let Some((value, nodes)) = self.anchors.get(name) else {
            let in_go = Some(format!("yaml: unknown anchor '{name}' referenced"));
            let problem = format!("no anchor `&{name}` is complete before this alias");
            return Err(Error { problem, offset: self.offset, in_go });
        };
        self.nodes += nodes;
        self.aliased += nodes;
        if self.aliased > MAX_ALIASED_NODES || is_deeper(value, MAX_DEPTH - depth) {
            return self.fail("its aliases expand too far");
        }
        Ok(value.clone())
    }

    fn scalar(&self, text: Arc<str>, plain: bool, tag: Option<&str>) -> Read<Value> {
        let Some(tag) = tag.map(|tag| tag.trim_start_matches("tag:yaml.org,2002:")) else {
            return Ok(if plain { resolve(&text, Dialect::Kubernetes) } else { Value::String(text) });
        };
        Ok(match (tag, resolve(&text, Dialect::Kubernetes)) {
            ("int", value @ (Value::Int(_) | Value::BigInt(_)))
            | ("float", value @ (Value::Float(_) | Value::Int(_)))
            | ("bool", value @ Value::Bool(_))
            | ("null", value @ Value::Null) => value,
            ("binary", _) if let Ok(bytes) = BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")) => {
                Value::from(&*String::from_utf8_lossy(&bytes))
            }
            ("int" | "float" | "bool" | "null" | "binary" | "timestamp", _) => {
                return self.fail(format!("this cannot be read as a !!{tag}"));
            }
            _ => Value::String(text),
        })
    }

    fn entries(&mut self, depth: usize) -> Read<Map> {
        let mut map = Map::new();
        while let event = self.next()?
            && !matches!(event, Event::End | Event::StreamEnd)
        {
            let is_merge = event.is_merge_key();
            let key = self.node(event, depth)?;
            let key = self.key(key)?;
            let value = self.next().and_then(|event| self.node(event, depth))?;
            if !is_merge {
                map.insert(key, self.finished(value)?);
                continue;
            }
            // Unlike in YAML's own rules, a merge replaces the keys written before it.
            for merged in value.as_list().unwrap_or(std::slice::from_ref(&value)).iter().rev() {
                let Some(merged) = merged.as_map() else {
                    let in_go = Some("yaml: map merge requires map or sequence of maps as the value".into());
                    return Err(Error {
                        problem: "`<<` merges only maps".into(),
                        offset: self.offset,
                        in_go,
                    });
                };
                map.extend(merged.iter().map(|(key, item)| (key.clone(), item.clone())));
            }
        }
        Ok(map)
    }

    fn key(&self, key: Value) -> Read<Key> {
        match key {
            Value::String(text) => Ok(text.into()),
            Value::Float(f64::INFINITY) => Ok(".inf".into()),
            Value::Float(f64::NEG_INFINITY) => Ok("-.inf".into()),
            Value::Float(number) if number.is_nan() => Ok(".nan".into()),
            Value::Float(number) => Ok(go::format_float32(number).into()),
            Value::Int(number) => Ok(number.to_string().into()),
            Value::Bool(flag) => Ok(flag.to_string().into()),
            _ => self.fail(format!("a key cannot be {}", key.kind())),
        }
    }
}

fn is_deeper(value: &Value, levels: usize) -> bool {
    let inside = |item| levels == 0 || is_deeper(item, levels - 1);
    value.as_list().is_some_and(|items| items.iter().any(inside))
        || value.as_map().is_some_and(|map| map.values().any(inside))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_become_text_as_kubernetes_reads_them() {
        let object = read("{on: a, 1.10: b, 0x10: c, 'off': d}").ok().unwrap().to_json();
        assert_eq!(object, json!({"true": "a", "1.1": "b", "16": "c", "off": "d"}));
    }

    #[test]
    fn an_alias_bomb_and_deep_nesting_are_refused() {
        let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
        let chain = (1..300).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1));
        for text in [String::from_iter(levels), String::from_iter(chain)] {
            assert_eq!(
                read(&format!("a0: &a0 x\n{text}")).err().unwrap().problem,
                "its aliases expand too far"
            );
        }
        assert!(read(&"[".repeat(5000)).err().unwrap().problem.contains("levels deep"));
    }
}
