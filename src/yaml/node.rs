//! A tree of data in which every part knows where it was written.

use std::sync::Arc;

use crate::diagnostic::Span;
use crate::value::{Key, Value};

#[derive(Clone, Debug)]
pub struct Node {
    pub data: Data,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// `text` is the scalar as written, so that `version: 1.10` stays "1.10".
    Scalar {
        value: Value,
        text: Arc<str>,
    },
    List(Arc<Vec<Node>>),
    Map(Arc<Vec<Entry>>),
    /// A script's function that gives values later, by its number in the script.
    Late(usize),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Key,
    pub key_span: Span,
    pub value: Node,
}

impl Node {
    /// A tree of `value`, all of it written at `span`.
    pub fn new(value: impl Into<Value>, span: &Span) -> Self {
        match value.into() {
            Value::List(items) => {
                Self::list(items.iter().map(|item| Self::new(item.clone(), span)).collect(), span)
            }
            Value::Map(map) => {
                let entries =
                    map.iter().map(|(key, value)| Entry::new(key.clone(), Self::new(value.clone(), span)));
                Self::map(entries.collect(), span)
            }
            value => {
                let text = value.scalar_text().unwrap_or_default();
                Self { data: Data::Scalar { value, text }, span: span.clone() }
            }
        }
    }

    pub fn list(items: Vec<Node>, span: &Span) -> Self {
        Self { data: Data::List(Arc::new(items)), span: span.clone() }
    }

    pub fn map(entries: Vec<Entry>, span: &Span) -> Self {
        Self { data: Data::Map(Arc::new(entries)), span: span.clone() }
    }

    pub fn to_value(&self) -> Value {
        match &self.data {
            Data::Scalar { value, .. } => value.clone(),
            Data::List(items) => Value::list(items.iter().map(Self::to_value)),
            Data::Map(entries) => {
                Value::map(entries.iter().map(|entry| (entry.key.clone(), entry.value.to_value())))
            }
            Data::Late(_) => Value::Null,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Scalar { value: Value::Null, .. })
    }

    pub fn is_map(&self) -> bool {
        matches!(self.data, Data::Map(_))
    }

    /// What to call this kind of node in an error.
    pub fn kind(&self) -> &'static str {
        match &self.data {
            Data::Scalar { value, .. } => value.kind(),
            Data::List(_) => "a list",
            Data::Map(_) => "a map",
            Data::Late(_) => "a function",
        }
    }

    /// A scalar other than null, as it was written.
    pub fn as_text(&self) -> Option<&str> {
        match &self.data {
            Data::Scalar { text, .. } if !self.is_null() => Some(text),
            _ => None,
        }
    }

    /// A list's items; none for anything else.
    pub fn items(&self) -> &[Node] {
        if let Data::List(items) = &self.data { items } else { &[] }
    }

    /// A map's entries; none for anything else.
    pub fn entries(&self) -> &[Entry] {
        if let Data::Map(entries) = &self.data { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| &*entry.key == key).map(|entry| &entry.value)
    }

    /// The text under `key`, unless it is absent or empty.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_text().filter(|text| !text.is_empty())
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        if let Data::Scalar { value: Value::Bool(flag), .. } = self.get(key)?.data {
            Some(flag)
        } else {
            None
        }
    }

    pub fn number(&self, key: &str) -> Option<i64> {
        if let Data::Scalar { value: Value::Int(number), .. } = self.get(key)?.data {
            Some(number)
        } else {
            None
        }
    }

    /// The items of the list under `key`.
    pub fn items_of(&self, key: &str) -> &[Node] {
        self.get(key).map_or(&[], Self::items)
    }

    /// The entries of the map under `key`.
    pub fn entries_of(&self, key: &str) -> &[Entry] {
        self.get(key).map_or(&[], Self::entries)
    }

    /// The texts in the list under `key`.
    pub fn texts(&self, key: &str) -> Vec<String> {
        self.items_of(key).iter().filter_map(Self::as_text).map(str::to_owned).collect()
    }

    /// Where the value of `key` was written, or else this map.
    pub fn span_of(&self, key: &str) -> &Span {
        &self.get(key).unwrap_or(self).span
    }

    /// Sets a key. Anything but a map becomes one.
    pub fn insert(&mut self, key: &str, value: Node) {
        let Data::Map(entries) = &mut self.data else {
            self.data = Data::Map(Arc::new(vec![Entry::new(key, value)]));
            return;
        };
        let entries = Arc::make_mut(entries);
        match entries.iter_mut().find(|entry| &*entry.key == key) {
            Some(entry) => entry.value = value,
            None => entries.push(Entry::new(key, value)),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let Data::Map(entries) = &mut self.data else { return None };
        let position = entries.iter().position(|entry| &*entry.key == key)?;
        Some(Arc::make_mut(entries).remove(position).value)
    }
}

impl Entry {
    pub fn new(key: impl Into<Key>, value: Node) -> Self {
        Self { key: key.into(), key_span: value.span.clone(), value }
    }
}
