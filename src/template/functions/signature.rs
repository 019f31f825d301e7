//! Turns a typed closure into a template function.

use std::rc::Rc;

use crate::diagnostic::{Diagnostic, Result};
use crate::semver::Version;
use crate::template::budget;
use crate::template::machine::Machine;
use crate::template::object::{Dict, Element, Entry, Int, List, MapType, Object, Text};
use crate::template::time::Time;

pub struct Argument {
    pub value: Object,
    pub written: Written,
}

/// Go is more or less lenient according to how an argument was written.
#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    /// `1` is a float and `1.0` an int, where one is wanted.
    AsConstant,
    /// A null that comes straight from a field does not pass for an empty map or list.
    AsField,
    Otherwise,
}

pub enum CallError {
    WrongType { position: usize, wanted: &'static str, found: Object },
    Failed(Diagnostic),
}

/// A type that one argument can have.
pub trait Accept: Sized {
    const WANTED: &'static str;
    fn accept(value: &Object, written: Written) -> Option<Self>;
}

/// Any number of arguments, at the end.
pub struct Rest<T>(pub Vec<T>);

/// Any kind of list. A plain `List` parameter takes only Go's `[]any`.
pub struct AnyList(pub List);

/// A map that is about to be changed, and so cannot be nil.
pub struct Target(pub Dict);

macro_rules! accept {
    ($($type:ty, $wanted:literal, { $($pattern:pat $(if $guard:expr)? => $result:expr),+ $(,)? })*) => {$(
        impl Accept for $type {
            const WANTED: &'static str = $wanted;

            fn accept(value: &Object, written: Written) -> Option<Self> {
                match (value, written) {
                    $($pattern $(if $guard)? => Some($result),)+
                    _ => None,
                }
            }
        }
    )*};
}

accept! {
    Text, "text", { (Object::Text(text), _) => text.clone() }
    String, "text", { (Object::Text(text), _) => text.to_str().into_owned() }
    bool, "true or false", { (Object::Bool(flag), _) => *flag }
    i64, "an int", {
        (Object::Int(number, Int::Plain), _) => *number,
        (Object::Float(number), Written::AsConstant) if *number as i64 as f64 == *number => *number as i64,
    }
    u32, "a number written in place", { (Object::Int(number @ 0.., _), Written::AsConstant) => *number as u32 }
    f64, "a float64", {
        (Object::Float(number), _) => *number,
        (Object::Int(number, _), Written::AsConstant) => *number as f64,
    }
    Dict, "a map", {
        (Object::Dict(dict), _) if dict.element() == Element::Any => unnamed(dict),
        (Object::Nil, Written::AsConstant | Written::Otherwise) => Dict::new(Element::Any),
    }
    Target, "a map", {
        (Object::Dict(dict), _) if dict.element() == Element::Any && dict.map_type() != MapType::Nil => {
            Target(unnamed(dict))
        }
    }
    List, "a list made by `list`", {
        (Object::List(list), _) if list.element() == Element::Any => list.clone(),
        (Object::Nil, Written::AsConstant | Written::Otherwise) => List::or_nil(Element::Any, Vec::new()),
    }
    AnyList, "a list", { (Object::List(list), _) => AnyList(list.clone()) }
    Rc<Time>, "a time", { (Object::Time(time), _) => time.clone() }
    Rc<Version>, "a version from `semver`", { (Object::Version(version), _) => version.clone() }
    Rc<Entry>, "a folder's entry", { (Object::Entry(entry), _) => entry.clone() }
}

/// A parameter has Go's plain map type, whatever type the argument had.
fn unnamed(dict: &Dict) -> Dict {
    if dict.map_type() == MapType::Nil { dict.clone() } else { dict.as_type(MapType::Plain) }
}

impl Accept for Object {
    const WANTED: &'static str = "a value";

    fn accept(value: &Object, _: Written) -> Option<Self> {
        Some(if value.is_nil() { Object::Nil } else { value.clone() })
    }
}

type Arguments = std::iter::Enumerate<std::vec::IntoIter<Argument>>;

pub trait Parameter: Sized {
    const IS_REST: bool = false;
    fn take(arguments: &mut Arguments) -> Result<Self, CallError>;
}

impl<T: Accept> Parameter for T {
    fn take(arguments: &mut Arguments) -> Result<Self, CallError> {
        let missing = || CallError::Failed(Diagnostic::new("an argument is missing"));
        let (position, Argument { value, written }) = arguments.next().ok_or_else(missing)?;
        T::accept(&value, written).ok_or(CallError::WrongType { position, wanted: T::WANTED, found: value })
    }
}

impl<T: Accept> Parameter for Rest<T> {
    const IS_REST: bool = true;

    fn take(arguments: &mut Arguments) -> Result<Self, CallError> {
        (0..arguments.len()).map(|_| T::take(arguments)).collect::<Result<_, _>>().map(Rest)
    }
}

pub trait Outcome {
    fn into_result(self) -> Result<Object>;
}

impl<T: Into<Object>> Outcome for T {
    fn into_result(self) -> Result<Object> {
        Ok(self.into())
    }
}

impl<T: Into<Object>> Outcome for Result<T> {
    fn into_result(self) -> Result<Object> {
        self.map(Into::into)
    }
}

/// `Marker` only tells the implementations apart.
pub trait Callable<Marker>: Copy + Send + Sync + 'static {
    const REQUIRED: usize;
    const TAKES_MORE: bool;
    fn call(&self, machine: &Machine, arguments: Vec<Argument>) -> Result<Object, CallError>;
}

pub struct WithMachine;

macro_rules! callable {
    ($($parameter:ident)*) => {
        callable!(@one (), _machine, [], [], $($parameter)*);
        callable!(@one WithMachine, machine, [&Machine,], [machine,], $($parameter)*);
    };
    (@one $marker:ty, $machine:ident, [$($first_type:tt)*], [$($first:tt)*], $($parameter:ident)*) => {
        impl<Closure, R: Outcome, $($parameter: Parameter),*> Callable<($marker, R, $($parameter),*)> for Closure
        where
            Closure: Fn($($first_type)* $($parameter),*) -> R + Copy + Send + Sync + 'static,
        {
            const REQUIRED: usize = 0 $(+ !$parameter::IS_REST as usize)*;
            const TAKES_MORE: bool = false $(|| $parameter::IS_REST)*;

            fn call(&self, $machine: &Machine, arguments: Vec<Argument>) -> Result<Object, CallError> {
                let _arguments = &mut admit(arguments).map_err(CallError::Failed)?;
                settle(self($($first)* $($parameter::take(_arguments)?),*).into_result())
            }
        }
    };
}

callable!();
callable!(A);
callable!(A B);
callable!(A B C);
callable!(A B C D);
callable!(A B C D E);
callable!(A B C D E F);

/// Charges a call by the size of its arguments, so that slow calls are timed as well as many.
fn admit(arguments: Vec<Argument>) -> Result<Arguments> {
    let steps = |argument: &Argument| match &argument.value {
        Object::Text(text) => text.len() / 16,
        Object::List(list) => list.len() / 4,
        Object::Dict(dict) => dict.len() / 4,
        _ => 0,
    };
    budget::spend(arguments.iter().map(steps).sum())?;
    Ok(arguments.into_iter().enumerate())
}

fn settle(result: Result<Object>) -> Result<Object, CallError> {
    let checked = |value| {
        if let Object::Text(text) = &value {
            budget::room_for_text(text.len())?;
        }
        budget::room(0).map(|()| value)
    };
    result.and_then(checked).map_err(CallError::Failed)
}
