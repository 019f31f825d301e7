//! Plain data: what YAML files, templates and scripts hand to each other. Cheap to clone.

pub mod go;
mod json;
mod merge;

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::Arc;

use derive_more::{Deref, From};
pub use go::parse_go_bool;
pub use merge::Merge;

pub type Map = BTreeMap<Key, Value>;

#[derive(Clone, Debug, Default, From, PartialEq)]
pub enum Value {
    #[default]
    Null,
    #[from]
    Bool(bool),
    #[from]
    Int(i64),
    /// The decimal digits of a whole number that does not fit in an `Int`.
    BigInt(Arc<str>),
    Float(f64),
    #[from(&str, String)]
    String(Arc<str>),
    /// An unquoted date, in RFC 3339 form. Helmfile reads these as times and writes them back so.
    Timestamp(Arc<str>),
    List(Arc<Vec<Value>>),
    #[from(Map)]
    Map(Arc<Map>),
}

impl Value {
    pub fn empty_map() -> Self {
        Map::new().into()
    }

    pub fn map<K: Into<Key>, V: Into<Value>>(entries: impl IntoIterator<Item = (K, V)>) -> Self {
        entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect::<Map>().into()
    }

    pub fn list<V: Into<Value>>(items: impl IntoIterator<Item = V>) -> Self {
        Self::List(Arc::new(items.into_iter().map(Into::into).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    pub fn as_map(&self) -> Option<&Map> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        if let Self::List(items) = self { Some(items) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The entries, for changing. Anything but a map becomes an empty one first.
    pub fn make_map(&mut self) -> &mut Map {
        match self {
            Self::Map(map) => Arc::make_mut(map),
            other => {
                *other = Self::empty_map();
                other.make_map()
            }
        }
    }

    /// A scalar as text; `None` for lists and maps.
    pub fn scalar_text(&self) -> Option<Arc<str>> {
        Some(match self {
            Self::Null => "null".into(),
            Self::Bool(flag) => flag.to_string().into(),
            Self::Int(number) => number.to_string().into(),
            Self::Float(number) => number.to_string().into(),
            Self::String(text) | Self::Timestamp(text) | Self::BigInt(text) => text.clone(),
            Self::List(_) | Self::Map(_) => return None,
        })
    }

    /// Whether it is a whole number with more digits than a 64-bit float keeps, or a float that was one.
    pub fn is_too_long_for_a_float(&self) -> bool {
        const EXACT_BELOW: u64 = 1 << f64::MANTISSA_DIGITS;
        let changes = |digits: &str| digits.parse::<f64>().is_ok_and(|float| float.to_string() != digits);
        match self {
            Self::Int(number) => number.unsigned_abs() > EXACT_BELOW && changes(&number.to_string()),
            Self::BigInt(digits) => changes(digits),
            Self::Float(number) => {
                number.abs() >= EXACT_BELOW as f64
                    && number.abs().to_string().trim_end_matches('0').len() > f64::DIGITS as usize
            }
            _ => false,
        }
    }

    /// What to call this kind of value in an error.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "nothing",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::BigInt(_) => "a number beyond 64 bits",
            Self::String(_) => "text",
            Self::Timestamp(_) => "a date",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        }
    }

    /// Calls `visit` with every string inside, keys aside.
    pub fn for_each_string(&self, visit: &mut impl FnMut(&str)) {
        match self {
            Self::String(text) => visit(text),
            Self::List(items) => items.iter().for_each(|item| item.for_each_string(visit)),
            Self::Map(map) => map.values().for_each(|value| value.for_each_string(visit)),
            _ => {}
        }
    }

    pub fn any_string(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let mut found = false;
        self.for_each_string(&mut |text| found |= is_wanted(text));
        found
    }
}

/// A map's key. Keys compare by text alone.
#[derive(Clone, Debug, Deref)]
pub struct Key {
    #[deref(forward)]
    pub text: Arc<str>,
    /// It was a number or a boolean (`8080: web`), and is written back unquoted.
    pub bare: bool,
}

impl<T: Into<Arc<str>>> From<T> for Key {
    fn from(text: T) -> Self {
        Self { text: text.into(), bare: false }
    }
}

impl Borrow<str> for Key {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Key {}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.text.cmp(&other.text)
    }
}
