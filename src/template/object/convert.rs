//! Objects from and to the rest of the program's data.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use super::{Buffer, Dict, Element, Int, List, Object, Text};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::time::{self, Time};
use crate::template::{Data, budget};
use crate::value::{Key, Value};
use crate::yaml::{Shape, Tree};

impl From<&Value> for Object {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Nil,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Int(*number, Int::Plain),
            Value::BigInt(digits) => Self::BigInt(digits.clone()),
            Value::Float(number) => Self::Float(*number),
            Value::String(text) => Self::Text(text.into()),
            Value::Timestamp(text) => {
                Time::from_yaml(text).map_or_else(|| Self::Text(text.into()), Self::from)
            }
            Value::List(items) => Self::List(List::over(items)),
            Value::Map(map) => Self::Dict(Dict::over(Element::Any, map)),
        }
    }
}

impl From<&Data> for Object {
    fn from(data: &Data) -> Self {
        match data {
            Data::TextMap(Value::Map(map)) => Self::Dict(Dict::over(Element::Text, map)),
            Data::TextMap(_) => Self::Dict(Dict::new(Element::Text)),
            Data::Value(value) => value.into(),
            Data::Error(message) => Self::Error(message.as_deref().map(Rc::from)),
            Data::Struct(type_name, given) => {
                let mut fields: Vec<(&str, Object)> = Vec::with_capacity(given.len());
                for (name, data) in given {
                    // `.StateValues` is another name for `.Values`, so a change to one shows in both.
                    let twin = fields.iter().find(|(other, _)| (*name, *other) == ("StateValues", "Values"));
                    fields.push((name, twin.map_or_else(|| data.into(), |(_, values)| values.clone())));
                }
                Self::structure(type_name, fields)
            }
        }
    }
}

impl Object {
    /// For a value that the render itself made: all of it counts against the limits.
    pub fn copy_of(value: &Value) -> Result<Self> {
        budget::spend(1)?;
        Ok(match value {
            Value::String(text) => Self::from(&**text),
            Value::List(items) => items.iter().map(Self::copy_of).collect::<Result<Vec<_>>>()?.into(),
            Value::Map(map) => {
                if let Some(key) = map.keys().find(|key| key.bare) {
                    let message = format!("the key `{}` is not text", key.text);
                    return Err(Diagnostic::new(message).help("put it in quotes, as Helmfile requires"));
                }
                let entries = map.iter().map(|(key, item)| Ok((key.clone(), Self::copy_of(item)?)));
                Dict::of(Element::Any, entries.collect::<Result<Vec<_>>>()?).into()
            }
            _ => value.into(),
        })
    }

    /// Whether the template has changed a map in this value of the caller's.
    pub fn was_changed(&self) -> bool {
        match self {
            Self::Dict(dict) => dict.was_changed(),
            Self::List(list) => list.was_changed(),
            _ => false,
        }
    }

    /// Call `check_size` first.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number, _) => Value::Int(*number),
            Self::BigInt(digits) => Value::BigInt(digits.clone()),
            Self::Float(number) => Value::Float(*number),
            Self::Text(text) => Value::from(&*text.to_str()),
            Self::List(list) => Value::List(Arc::new(list.items().iter().map(Self::to_value).collect())),
            Self::Dict(dict) if let Some(shared) = dict.unchanged() => Value::Map(shared),
            Self::Dict(dict) => {
                Value::map(dict.entries().into_iter().map(|(key, item)| (key, item.to_value())))
            }
            Self::Time(time) => Value::Timestamp(time.rfc3339().into()),
            _ => self.own_text().map(Value::from).unwrap_or_default(),
        }
    }

    /// What Go's `String` or `Error` method gives, for the types that have one.
    pub fn own_text(&self) -> Option<String> {
        Some(match self {
            Self::Int(number, Int::Month) => time::month_name(*number).into(),
            Self::Int(number, Int::Weekday) => time::weekday_name(*number).into(),
            Self::Int(number, Int::Duration) => time::duration_text(*number),
            Self::Time(time) => time.to_string(),
            Self::Version(version) => version.to_string(),
            Self::Entry(entry) => entry.to_string(),
            Self::Int(mode, Int::FileMode) => super::entry::mode_text(*mode),
            Self::Error(Some(message)) => message.to_string(),
            _ => return None,
        })
    }
}

impl Tree for Object {
    fn shape(&self) -> Shape<'_, Self> {
        match self {
            Self::Nil | Self::Error(None) | Self::Complex(..) => Shape::Plain("null".into()),
            Self::Bool(flag) => Shape::Plain(flag.to_string().into()),
            Self::Int(_, Int::Duration) | Self::Version(_) => {
                Shape::Text(self.own_text().unwrap_or_default().into())
            }
            Self::Int(number, _) => Shape::Plain(number.to_string().into()),
            Self::BigInt(digits) => Shape::Plain(Cow::Borrowed(digits)),
            Self::Float(number) => Shape::Float(*number),
            Self::Text(text) => {
                str::from_utf8(text).map_or(Shape::Binary(text), |text| Shape::Text(Cow::Borrowed(text)))
            }
            Self::Bytes(bytes) => Shape::Binary(bytes),
            Self::List(list) => Shape::List(list.items()),
            Self::Dict(dict) => Shape::Map(dict.entries()),
            Self::Struct(record) => Shape::Fields(
                record
                    .fields
                    .iter()
                    .map(|(name, value)| (Key::from(name.to_lowercase()), value.clone()))
                    .collect(),
            ),
            Self::Time(time) => Shape::Plain(time.rfc3339().into()),
            Self::Entry(_) | Self::Error(_) => Shape::Map(Vec::new()),
        }
    }
}

macro_rules! objects_from {
    ($($source:ty => $convert:expr),* $(,)?) => {$(
        impl From<$source> for Object {
            fn from(value: $source) -> Self {
                $convert(value)
            }
        }
    )*};
}

objects_from! {
    bool => Object::Bool,
    i64 => |number| Object::Int(number, Int::Plain),
    f64 => Object::Float,
    Text => Object::Text,
    Buffer => |buffer| Object::Text(Text::from(buffer)),
    Vec<u8> => |bytes| Object::Text(Text::from(bytes)),
    String => |text| Object::Text(Text::from(text)),
    &str => |text| Object::Text(Text::from(text)),
    List => Object::List,
    Vec<Object> => |items| Object::List(List::new(Element::Any, items)),
    Dict => Object::Dict,
    Time => |time| Object::Time(Rc::new(time)),
}
