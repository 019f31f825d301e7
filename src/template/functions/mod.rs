//! The functions of Go, Sprig and Helmfile, each under its name.
//!
//! A function is a closure whose parameter types are Go's, so calls are checked as Go checks them.
//! A method is a function named `Type.Method` whose first parameter is the receiver.

mod builtin;
mod certificates;
mod dates;
mod dicts;
mod encodings;
mod files;
mod helmfile;
mod json;
mod json_reader;
mod keys;
mod lists;
mod numbers;
mod passwords;
mod paths;
mod random;
pub mod regex_syntax;
mod regexes;
mod signature;
mod strings;
mod urls;
mod versions;
mod words;

use std::collections::HashMap;
use std::sync::LazyLock;

use itertools::Itertools;
pub use signature::{Argument, CallError, Written};
use signature::{Callable, Rest};

use super::machine::Machine;
use super::object::{Int, Object};
use crate::diagnostic::{Diagnostic, Result};

static FUNCTIONS: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table(HashMap::new());
    let topics = [
        builtin::add,
        certificates::add,
        dates::add,
        dicts::add,
        encodings::add,
        files::add,
        helmfile::add,
        json::add,
        keys::add,
        lists::add,
        numbers::add,
        passwords::add,
        paths::add,
        random::add,
        regexes::add,
        strings::add,
        urls::add,
        versions::add,
        words::add,
    ];
    topics.iter().for_each(|add| add(&mut table));
    table
});

pub struct Function {
    name: &'static str,
    required: usize,
    takes_more: bool,
    pub body: Body,
}

type Eager = Box<dyn Fn(&Machine, Vec<Argument>) -> Result<Object, CallError> + Send + Sync>;

pub enum Body {
    Eager(Eager),
    /// `or` and `and`: the first argument that is true, or false.
    FirstThatIs(bool),
}

impl Function {
    /// `receivers` is 1 for a method.
    pub fn check_count(&self, given: usize, receivers: usize) -> Result<()> {
        let required = self.required - receivers;
        if given == required || (given > required && self.takes_more) {
            return Ok(());
        }
        let (at_least, plural) =
            (if self.takes_more { "at least " } else { "" }, if required == 1 { "" } else { "s" });
        fail(format!("`{}` takes {at_least}{required} argument{plural}, but is given {given}", self.name))
    }

    pub fn wrong_type(&self, wanted: &str, found: &Object, was_piped: bool) -> Diagnostic {
        let (name, what) = (self.name, found.describe());
        let error = Diagnostic::new(match was_piped {
            true => format!("`{name}` needs {wanted}, but {what} is piped into it"),
            false => format!("`{name}` needs {wanted} here, but this is {what}"),
        });
        match (wanted, found) {
            (_, Object::Nil) => error.help("give it a fallback with `default`"),
            ("text", Object::List(_) | Object::Dict(_)) => error.help("convert it with `toYaml` or `toJson`"),
            ("text", _) => error.help("convert it with `toString`"),
            ("an int", Object::Int(_, Int::Int64) | Object::Float(_) | Object::Text(_)) => {
                error.help("convert it with `int`")
            }
            _ => error,
        }
    }
}

struct Table(HashMap<&'static str, Function>);

impl Table {
    /// `names` are separated by spaces.
    fn add<Marker, F: Callable<Marker>>(&mut self, names: &'static str, function: F) {
        for name in names.split(' ') {
            let body = Body::Eager(Box::new(move |machine, arguments| function.call(machine, arguments)));
            self.insert(Function { name, required: F::REQUIRED, takes_more: F::TAKES_MORE, body });
        }
    }

    fn insert(&mut self, function: Function) {
        let earlier = self.0.insert(function.name, function);
        debug_assert!(earlier.is_none(), "two functions share a name");
    }
}

pub fn find(name: &str) -> Option<&'static Function> {
    FUNCTIONS.0.get(name)
}

pub fn method(receiver: &Object, name: &str) -> Option<&'static Function> {
    let type_name = receiver.type_name();
    find(&format!("{}.{name}", type_name.rsplit('.').next()?))
}

pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.0.keys().copied().sorted_unstable()
}

pub fn unknown(name: &str) -> Diagnostic {
    const HELM_ONLY: [&str; 8] = [
        "lookup",
        "toToml",
        "fromToml",
        "fromYamlArray",
        "fromJsonArray",
        "toYamlPretty",
        "mustToYaml",
        "mustToToml",
    ];
    let error = Diagnostic::new(format!("no template function is named `{name}`"));
    if HELM_ONLY.contains(&name) {
        return error.note("Helm's charts have that function, but Helmfile's templates do not");
    }
    error
        .suggest(name, names().filter(|known| !known.contains('.')))
        .note("to pass braces on to a chart, write {{`{{ ... }}`}}")
}

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(message))
}
