//! Values as a template sees them: with Go's types, and with maps that can be changed.

mod convert;
mod dict;
mod entry;
mod list;
mod text;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub use dict::{Cycles, Dict, MapType};
pub use entry::Entry;
pub use list::List;
pub use text::{Buffer, Text};

use super::budget;
use super::time::Time;
use crate::diagnostic::Result;
use crate::semver::Version;

/// About what one more text, list item or map entry costs in memory.
pub const BYTES_PER_ITEM: usize = 112;

#[derive(Clone, Default)]
pub enum Object {
    #[default]
    Nil,
    Bool(bool),
    Int(i64, Int),
    /// See [`crate::value::Value::BigInt`]. It can be printed and compared for equality, but not computed with.
    BigInt(std::sync::Arc<str>),
    Float(f64),
    Complex(f64, f64),
    Text(Text),
    /// Go's `[]byte`, as a chart's files are.
    Bytes(Text),
    List(List),
    Dict(Dict),
    Struct(Rc<Struct>),
    Time(Rc<Time>),
    Version(Rc<Version>),
    Entry(Rc<Entry>),
    Error(Option<Rc<str>>),
}

/// Go keeps these apart: `add` gives an `int64`, and `indent` takes only an `int`.
#[derive(Clone, Copy, PartialEq)]
pub enum Int {
    Plain,
    Int64,
    Byte,
    Uint64,
    Month,
    Weekday,
    Duration,
    FileMode,
}

/// The Go type of what a list or a map holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Any,
    Text,
    Int,
    List,
    Entry,
    Bytes,
    Map,
    /// An item of `.Capabilities.APIVersions`.
    ApiVersion,
    /// Of a type that Helm keeps to itself, such as a chart's maintainers.
    Private,
}

impl Element {
    fn type_name(self) -> &'static str {
        match self {
            Self::Any => "interface {}",
            Self::Text => "string",
            Self::Int => "int",
            Self::List => "[]interface {}",
            Self::Entry => "fs.DirEntry",
            Self::Bytes => "[]uint8",
            Self::Map => "map[string]interface {}",
            Self::ApiVersion => "string",
            Self::Private => "*struct",
        }
    }
}

pub struct Struct {
    pub type_name: &'static str,
    pub fields: Vec<(&'static str, Object)>,
    /// What `toJson` and a chart's `toYaml` write, where that is not simply the fields.
    pub as_json: Option<Vec<(&'static str, Object)>>,
}

impl Struct {
    /// Without those that it only promotes from an embedded struct, which stand before that.
    pub fn own_fields(&self) -> &[(&'static str, Object)] {
        let embedded = self.fields.iter().position(|(name, _)| self.type_name.contains(&format!(".{name};")));
        &self.fields[embedded.unwrap_or(0)..]
    }

    pub fn json_fields(&self) -> &[(&'static str, Object)] {
        self.as_json.as_ref().unwrap_or(&self.fields)
    }
}

impl Object {
    pub fn structure(type_name: &'static str, fields: Vec<(&'static str, Object)>) -> Self {
        Self::Struct(Rc::new(Struct { type_name, fields, as_json: None }))
    }

    /// As `%T` prints it.
    pub fn type_name(&self) -> Cow<'static, str> {
        Cow::Borrowed(match self {
            Self::Nil | Self::Error(None) => "<nil>",
            Self::Int(_, Int::FileMode) => "fs.FileMode",
            Self::Int(_, Int::Month) => "time.Month",
            Self::Int(_, Int::Weekday) => "time.Weekday",
            Self::Int(_, Int::Duration) => "time.Duration",
            Self::Bytes(_) => "[]uint8",
            Self::Dict(dict) if let Some(name) = dict.map_type().name() => name,
            Self::List(list) => return format!("[]{}", list.element().type_name()).into(),
            Self::Dict(dict) => return format!("map[string]{}", dict.element().type_name()).into(),
            Self::Struct(record) => record.type_name,
            Self::Time(_) => "time.Time",
            Self::Version(_) => "*semver.Version",
            Self::Entry(_) => "*os.unixDirent",
            Self::Error(_) => "*errors.errorString",
            _ => self.kind(),
        })
    }

    /// As `kindOf` prints it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil | Self::Error(None) => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_, Int::Plain | Int::Month | Int::Weekday) => "int",
            Self::Int(_, Int::Int64 | Int::Duration) => "int64",
            Self::Int(_, Int::Byte) => "uint8",
            Self::Int(_, Int::FileMode) => "uint32",
            Self::Int(_, Int::Uint64) | Self::BigInt(_) => "uint64",
            Self::Float(_) => "float64",
            Self::Complex(..) => "complex128",
            Self::Text(_) => "string",
            Self::List(_) | Self::Bytes(_) => "slice",
            Self::Dict(_) => "map",
            Self::Struct(record) if record.type_name.starts_with('*') => "ptr",
            Self::Struct(_) | Self::Time(_) => "struct",
            Self::Version(_) | Self::Entry(_) | Self::Error(_) => "ptr",
        }
    }

    /// What to call this in an error. It never shows the value, which may be a secret.
    pub fn describe(&self) -> String {
        match self {
            Self::Nil | Self::Error(None) => "nil".into(),
            Self::Text(_) => "text".into(),
            Self::List(list) if list.element() == Element::Any => "a list".into(),
            Self::Dict(dict) if dict.element() == Element::Any => "a map".into(),
            Self::Int(_, Int::Plain | Int::Int64) => format!("an {}", self.type_name()),
            _ => format!("a {}", self.type_name()),
        }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil | Self::Error(None))
    }

    /// What `if` makes of this, and the opposite of `empty`.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Bool(flag) => *flag,
            Self::Int(number, _) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Complex(real, imaginary) => *real != 0.0 || *imaginary != 0.0,
            Self::Text(text) | Self::Bytes(text) => !text.is_empty(),
            Self::List(list) => list.len() > 0,
            Self::Dict(dict) => dict.len() > 0,
            _ => !self.is_nil(),
        }
    }

    pub fn field(&self, name: &str) -> Option<Object> {
        match self {
            Self::Dict(dict) => dict.get(name),
            Self::Struct(record) => {
                record.fields.iter().find(|(field, _)| *field == name).map(|(_, value)| value.clone())
            }
            _ => None,
        }
    }

    fn can_hold_a_map(&self) -> bool {
        matches!(self, Self::List(_) | Self::Dict(_) | Self::Struct(_))
    }

    /// Refuses a value that holds itself or is too large, after which writing it out cannot run away.
    pub fn check_size(&self) -> Result<()> {
        self.measure(0, &mut 0)
    }

    fn measure(&self, depth: usize, total: &mut usize) -> Result<()> {
        let inner = budget::descend(depth)?;
        *total += 2 * inner;
        match self {
            Self::Text(text) | Self::Bytes(text) => {
                budget::spend(text.len() / 256)?;
                *total += text.len() + 2 * depth * bstr::ByteSlice::find_iter(&**text, "\n").count();
            }
            Self::List(list) => list.items().iter().try_for_each(|item| item.measure(inner, total))?,
            Self::Dict(dict) => {
                for (key, item) in dict.entries() {
                    *total += key.len();
                    item.measure(inner, total)?;
                }
            }
            Self::Struct(record) => {
                record.fields.iter().try_for_each(|(_, item)| item.measure(inner, total))?
            }
            _ => *total += 8,
        }
        budget::room_for_text(*total)
    }

    /// As Go's `reflect.DeepEqual`: types count, so `1` is not `(add 0 1)`.
    pub fn equals(&self, other: &Self) -> Result<bool> {
        self.equals_at(other, 0)
    }

    fn equals_at(&self, other: &Self, depth: usize) -> Result<bool> {
        let inner = budget::descend(depth)?;
        let all = |pairs: &mut dyn Iterator<Item = (&Object, &Object)>| {
            let mut verdicts = pairs.map(|(a, b)| a.equals_at(b, inner));
            verdicts.find(|verdict| !matches!(verdict, Ok(true))).unwrap_or(Ok(true))
        };
        Ok(match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a, a_kind), Self::Int(b, b_kind)) => a == b && a_kind == b_kind,
            (Self::BigInt(a), Self::BigInt(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Complex(a, i), Self::Complex(b, j)) => (a, i) == (b, j),
            (Self::Text(a), Self::Text(b)) | (Self::Bytes(a), Self::Bytes(b)) => {
                budget::spend(a.len() / 256).map(|()| a == b)?
            }
            (Self::List(a), Self::List(b)) => {
                (a.element(), a.len(), a.is_nil()) == (b.element(), b.len(), b.is_nil())
                    && all(&mut a.items().iter().zip(b.items()))?
            }
            (Self::Dict(a), Self::Dict(b)) if a.map_type() != b.map_type() => false,
            (Self::Dict(a), Self::Dict(b)) if a.is(b) => true,
            (Self::Dict(a), Self::Dict(b)) if (a.element(), a.len()) == (b.element(), b.len()) => {
                let (a, b) = (a.entries(), b.entries());
                budget::spend(a.len())?;
                a.iter().zip(&b).all(|(a, b)| a.0 == b.0)
                    && all(&mut a.iter().zip(&b).map(|(a, b)| (&a.1, &b.1)))?
            }
            (Self::Struct(a), Self::Struct(b)) => {
                a.type_name == b.type_name
                    && all(&mut a.fields.iter().zip(&b.fields).map(|(a, b)| (&a.1, &b.1)))?
            }
            (Self::Time(a), Self::Time(b)) => a == b,
            (Self::Version(a), Self::Version(b)) => a.original == b.original,
            (Self::Entry(a), Self::Entry(b)) => a == b,
            (Self::Error(a), Self::Error(b)) => a == b,
            _ => self.is_nil() && other.is_nil(),
        })
    }

    pub fn deep_copy(&self, depth: usize) -> Result<Self> {
        let inner = budget::descend(depth)?;
        Ok(match self {
            Self::List(list) => Self::List(list.deep_copy(inner)?),
            Self::Dict(dict) => Self::Dict(dict.deep_copy(inner)?),
            Self::Struct(record) => {
                let fields = record.fields.iter().map(|(name, value)| Ok((*name, value.deep_copy(inner)?)));
                let (fields, as_json) = (fields.collect::<Result<_>>()?, record.as_json.clone());
                Self::Struct(Rc::new(Struct { fields, as_json, ..**record }))
            }
            _ => self.clone(),
        })
    }
}

/// Drops what a list or a map held. A loop can nest them a million deep, so the deep ones wait in a queue.
fn dispose<T: 'static>(contents: T) {
    const MAX_RECURSION: usize = 64;
    thread_local! {
        static DEPTH: Cell<usize> = const { Cell::new(0) };
        static WAITING: RefCell<Vec<Box<dyn std::any::Any>>> = const { RefCell::new(Vec::new()) };
    }
    let depth = DEPTH.get();
    if depth >= MAX_RECURSION {
        return WAITING.with_borrow_mut(|waiting| waiting.push(Box::new(contents)));
    }
    DEPTH.set(depth + 1);
    drop(contents);
    while depth == 0 && WAITING.with_borrow_mut(Vec::pop).is_some() {}
    DEPTH.set(depth);
}
