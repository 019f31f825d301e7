//! The functions of Go, Sprig, Helmfile and Helm, each under its name.
//!
//! A function is a closure whose parameter types are Go's, so calls are checked as Go checks them.
//! A method is a function named `Type.Method` whose first parameter is the receiver.

mod builtin;
mod certificates;
mod dates;
mod dicts;
mod encodings;
mod files;
mod glob;
mod helm;
mod helmfile;
mod json;
mod json_errors;
mod json_reader;
mod keys;
mod lists;
mod numbers;
mod passwords;
mod paths;
mod random;
pub mod regex_syntax;
mod regexes;
mod rsa_keys;
mod signature;
mod strings;
mod templates;
mod toml;
mod urls;
mod versions;
mod words;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use helm::has_method;
use itertools::Itertools;
pub use signature::{Argument, CallError, Written};
use signature::{Callable, Rest};

use super::machine::Machine;
use super::object::{Element, Int, Object};
use crate::diagnostic::{Diagnostic, Result};

/// Which functions a template has.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    #[default]
    Helmfile,
    Helm3,
    Helm4,
}

impl Dialect {
    fn functions(self) -> &'static HashMap<&'static str, Function> {
        static HELMFILE: LazyLock<Table> =
            LazyLock::new(|| Table::with(&[files::add, helmfile::add, paths::add_variables]));
        static HELM_3: LazyLock<Table> = LazyLock::new(|| Table::with(&[helm::add, helm::add_for_3]));
        static HELM_4: LazyLock<Table> = LazyLock::new(|| Table::with(&[helm::add, helm::add_for_4]));
        match self {
            Self::Helmfile => &HELMFILE.0,
            Self::Helm3 => &HELM_3.0,
            Self::Helm4 => &HELM_4.0,
        }
    }

    pub fn find(self, name: &str) -> Option<&'static Function> {
        self.functions().get(name)
    }

    pub fn method(self, receiver: &Object, name: &str) -> Option<&'static Function> {
        let type_name = match receiver {
            Object::List(list) if list.element() == Element::ApiVersion => "VersionSet".into(),
            _ => receiver.type_name(),
        };
        self.find(&[type_name.rsplit('.').next()?, name].join("."))
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.functions().keys().copied().sorted_unstable()
    }

    pub fn unknown(self, name: &str) -> Diagnostic {
        let error = Diagnostic::new(format!("no template function is named `{name}`"));
        let near = |error: Diagnostic| error.suggest(name, self.names().filter(|known| !known.contains('.')));
        match self {
            Self::Helmfile if Self::Helm4.find(name).is_some() => {
                error.note("Helm's charts have that function, but Helmfile's templates do not")
            }
            Self::Helmfile => near(error).note("to pass braces on to a chart, write {{`{{ ... }}`}}"),
            _ => near(error),
        }
    }
}

/// Those that decode, cut or hash a text. The redactor knows the mere spellings of a secret by itself.
const PASS_SECRETS: &str = "b64dec b32dec b32enc decryptAES derivePassword fromJson mustFromJson fromYaml urlParse \
    split splitn splitList trunc substr regexFind regexSplit sha1sum sha256sum sha512sum htpasswd bcrypt";

/// Those that ask [`Machine::admit`], and `tpl`, whose text acts for whoever calls it.
const HAVE_EFFECTS: &str = "env requiredEnv expandenv exec envExec readFile readDir readDirEntries isFile isDir \
    getHostByName fetchSecretValue expandSecretRefs tpl";

pub struct Function {
    name: &'static str,
    required: usize,
    takes_more: bool,
    /// What it makes of a secret is one too.
    pub passes_secrets: bool,
    pub has_effects: bool,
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
    /// The functions of Go and Sprig that all dialects share, and `own`.
    fn with(own: &[fn(&mut Self)]) -> Self {
        let mut table = Self(HashMap::new());
        let shared = [
            builtin::add,
            certificates::add,
            dates::add,
            dicts::add,
            encodings::add,
            json::add,
            keys::add,
            lists::add,
            numbers::add,
            passwords::add,
            paths::add,
            random::add,
            regexes::add,
            strings::add,
            templates::add,
            urls::add,
            versions::add,
            words::add,
        ];
        shared.iter().chain(own).for_each(|add| add(&mut table));
        table
    }

    /// `names` are separated by spaces.
    fn add<Marker, F: Callable<Marker>>(&mut self, names: &'static str, function: F) {
        for name in names.split(' ') {
            let body = Body::Eager(Box::new(move |machine, arguments| function.call(machine, arguments)));
            self.insert(Function {
                name,
                required: F::REQUIRED,
                takes_more: F::TAKES_MORE,
                passes_secrets: PASS_SECRETS.split(' ').any(|one| one == name),
                has_effects: HAVE_EFFECTS.split(' ').any(|one| one == name),
                body,
            });
        }
    }

    fn insert(&mut self, function: Function) {
        let earlier = self.0.insert(function.name, function);
        debug_assert!(earlier.is_none(), "two functions share a name");
    }
}

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::new(message))
}
