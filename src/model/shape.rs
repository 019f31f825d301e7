//! Checks a tree against the shape that it should have, and gives each scalar its proper type.

use crate::diagnostic::{Diagnostic, Result};
use crate::value::Value;
use crate::yaml::{Data, Entry, Node, old_style_bool};

pub enum Shape {
    /// Any scalar, kept as it was written.
    Text,
    /// Text that is empty or one of these.
    OneOf(&'static [&'static str]),
    Flag,
    Integer,
    /// Any data at all.
    Any,
    /// A file's name or a map.
    Values,
    /// Like `Values`, or a script's function.
    LateValues,
    List(&'static Shape),
    /// A list, or its only item.
    OneOrList(&'static Shape),
    /// A map with keys of the user's choosing.
    MapOf(&'static Shape),
    Record(&'static Record),
    /// A record, or just the text of the named key.
    TextOrRecord(&'static str, &'static Record),
}

pub type Fields = &'static [(&'static str, Shape)];

/// A map with known keys.
pub struct Record {
    /// What to call it in an error: "a release".
    pub name: &'static str,
    pub fields: &'static [Fields],
}

impl Record {
    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.fields.iter().copied().flatten().map(|(key, _)| *key)
    }

    pub fn shape_of(&self, key: &str) -> Option<&'static Shape> {
        self.fields.iter().copied().flatten().find(|(known, _)| *known == key).map(|(_, shape)| shape)
    }

    /// The checked record, without its null keys.
    pub fn check(&self, node: &Node) -> Result<Node> {
        if !node.is_map() && !node.is_null() {
            return Err(mismatch(node, self.name, "a map"));
        }
        let mut entries = Vec::with_capacity(node.entries().len());
        for entry in node.entries() {
            let Some(shape) = self.shape_of(&entry.key) else {
                return Err(self.unknown_key(entry));
            };
            if !entry.value.is_null() {
                entries.push(Entry { value: shape.check(&entry.value, &entry.key)?, ..entry.clone() });
            }
        }
        Ok(Node::map(entries, &node.span))
    }

    fn unknown_key(&self, entry: &Entry) -> Diagnostic {
        const FEW: usize = 12;
        let error = Diagnostic::new(format!("unknown key `{}` in {}", &*entry.key, self.name))
            .at(&entry.key_span)
            .suggest(&entry.key, self.keys());
        let keys: Vec<_> = self.keys().collect();
        if keys.len() <= FEW { error.note(format!("its keys are {}", keys.join(", "))) } else { error }
    }
}

impl Shape {
    /// `key` is the name under which `node` stands, for errors.
    pub fn check(&self, node: &Node, key: &str) -> Result<Node> {
        let wrong = |expected: &str| Err(mismatch(node, &format!("`{key}`"), expected));
        let typed = |value: Value| Ok(Node::new(value, &node.span));
        match (self, &node.data) {
            (Self::Text, Data::Scalar { value: Value::String(_), .. }) => Ok(node.clone()),
            (Self::Text, Data::Scalar { .. }) => typed(node.as_text().unwrap_or_default().into()),
            (Self::Text, _) => wrong("text")
                .map_err(|error| error.help("quote a text that begins with `[` or `{`, or holds `: `")),
            (Self::OneOf(choices), _) => match node.as_text() {
                Some(text) if text.is_empty() || choices.contains(&text) => typed(text.into()),
                text => wrong(&format!("one of {}", choices.join(", ")))
                    .map_err(|error| error.suggest(text.unwrap_or_default(), *choices)),
            },
            (Self::Flag, Data::Scalar { value: Value::Bool(_), .. }) => Ok(node.clone()),
            (Self::Flag, _) => match node.as_text().and_then(old_style_bool) {
                Some(flag) => typed(flag.into()),
                None => wrong("true or false")
                    .map_err(|error| error.suggest(node.as_text().unwrap_or_default(), ["true", "false"])),
            },
            (Self::Integer, Data::Scalar { value: Value::Int(_), .. }) => Ok(node.clone()),
            (Self::Integer, Data::Scalar { value: Value::Float(number), .. }) => {
                typed((*number as i64).into())
            }
            (Self::Integer, _) => wrong("a whole number").map_err(|error| hint_at_number(error, node, key)),
            (Self::LateValues, Data::Late(_)) => Ok(node.clone()),
            (
                Self::Values | Self::LateValues,
                Data::Map(_) | Data::Scalar { value: Value::String(_), .. },
            )
            | (Self::Any, _) => refuse_functions(node).map(|()| node.clone()),
            (Self::Values | Self::LateValues, _) => {
                Err(mismatch(node, &format!("an item of `{key}`"), "a file's name or a map"))
            }
            (Self::List(item) | Self::OneOrList(item), Data::List(items)) => {
                let present = items.iter().filter(|node| !node.is_null());
                Ok(Node::list(present.map(|node| item.check(node, key)).collect::<Result<_>>()?, &node.span))
            }
            (Self::OneOrList(item), _) => Ok(Node::list(vec![item.check(node, key)?], &node.span)),
            (Self::List(_), _) => wrong("a list").map_err(|error| {
                error.help("for one item, put it in [ ], or in YAML after `- ` on its own line")
            }),
            (Self::MapOf(shape), Data::Map(entries)) => {
                let checked = entries.iter().map(|entry| {
                    let value = shape.check(&entry.value, &entry.key)?;
                    Ok(Entry { key: entry.key.text.clone().into(), key_span: entry.key_span.clone(), value })
                });
                Ok(Node::map(checked.collect::<Result<_>>()?, &node.span))
            }
            (Self::MapOf(_), _) => wrong("a map"),
            (Self::TextOrRecord(main, record), Data::Scalar { .. }) => {
                record.check(&Node::map(vec![Entry::new(*main, node.clone())], &node.span))
            }
            (Self::Record(record) | Self::TextOrRecord(_, record), _) => record.check(node),
        }
    }
}

fn refuse_functions(node: &Node) -> Result<()> {
    if let Data::Late(_) = node.data {
        return Err(Diagnostic::new("a function cannot stand inside plain data")
            .at(&node.span)
            .help("make it an item of a release's `values`: `values: [|ctx| #{ ... }]`"));
    }
    node.items().iter().chain(node.entries().iter().map(|entry| &entry.value)).try_for_each(refuse_functions)
}

fn hint_at_number(error: Diagnostic, node: &Node, key: &str) -> Diagnostic {
    let text = node.as_text().unwrap_or_default();
    match (text.parse::<i64>(), text.parse::<jiff::SignedDuration>()) {
        (Ok(number), _) => error.help(format!("write {number} without quotes")),
        (_, Ok(length)) if key.to_lowercase().ends_with("timeout") => {
            error.help(format!("it counts seconds: write {}", length.as_secs()))
        }
        _ => error,
    }
}

fn mismatch(node: &Node, subject: &str, expected: &str) -> Diagnostic {
    let found = match &node.data {
        Data::Scalar { value: Value::String(text), .. } if text.len() < 60 => format!("the text \"{text}\""),
        _ => node.kind().to_owned(),
    };
    Diagnostic::new(format!("{subject} must be {expected}, but is {found}")).at(&node.span)
}
