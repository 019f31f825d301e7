//! Finds calls of functions that exist nowhere, before the code that holds them runs.

use std::collections::{BTreeSet, HashSet};

use rhai::{Engine, FnCallExpr, ImmutableString, Module, Position};

use super::sources::File;
use super::{api, rewrite};
use crate::diagnostic::{Diagnostic, Result};
use crate::template;

/// Rhai carries these out itself.
const KEYWORDS: &[&str] =
    &["Fn", "call", "curry", "debug", "is_def_fn", "is_def_var", "is_shared", "print", "type_of"];
const SPRIG: &str = "sprig";

/// The names that one file uses.
#[derive(Default)]
pub struct Names {
    calls: Vec<Call>,
    /// The keys and texts that it spells out. Any of them may name a function in a map, or be tested by `is_def_fn`.
    pub keys: HashSet<ImmutableString>,
    /// The variables that its top level reads and does not declare.
    pub free_variables: Vec<(ImmutableString, Position)>,
    /// Those that it declares with `let`.
    pub variables: HashSet<ImmutableString>,
    pub imports: Vec<Import>,
}

pub struct Import {
    /// `None` if it is computed.
    pub name: Option<ImmutableString>,
    pub alias: ImmutableString,
    pub position: Position,
}

struct Call {
    module: Vec<ImmutableString>,
    name: ImmutableString,
    arguments: usize,
    position: Position,
}

impl Names {
    pub fn note_call(&mut self, call: &FnCallExpr, position: Position) {
        let module = call.namespace.path.iter().map(|part| part.name.clone()).collect();
        self.calls.push(Call { module, name: call.name.clone(), arguments: call.args.len(), position });
    }

    pub fn is_sprig(&self, call: &FnCallExpr) -> bool {
        call.is_qualified() && call.namespace.root() == SPRIG && !self.has_alias(SPRIG)
    }

    fn has_alias(&self, name: &str) -> bool {
        self.imports.iter().any(|import| import.alias == name)
    }
}

/// Checks the calls of `file`, which may mean anything that `all` files define. `module_of` looks an alias up.
pub fn check<'module>(
    engine: &Engine,
    file: &File,
    all: &[File],
    module_of: impl Fn(&str) -> Option<&'module Module>,
) -> Result<()> {
    let native = engine.collect_fn_metadata(None, |function| Some(function.metadata.name.clone()), true);
    let written = all.iter().filter_map(|file| file.functions.as_deref()).flat_map(function_names);
    let known: HashSet<&str> =
        native.iter().map(|name| name.as_str()).chain(written).chain(KEYWORDS.iter().copied()).collect();
    let mut reported = BTreeSet::new();
    let problem = |call: &Call| {
        let name = call.name.as_str();
        let error = match call.module.split_first() {
            None if known.contains(name) || all.iter().any(|file| file.names.keys.contains(name)) => None,
            None if file.names.variables.contains(name) => Some(
                Diagnostic::new(format!("there is no function `{name}`"))
                    .help(format!("to call the function in the variable `{name}`, write `{name}.call(...)`")),
            ),
            None => Some(unknown(name, &known)),
            Some((root, _)) if root == SPRIG && !file.names.has_alias(SPRIG) => {
                template::check_pure_call(name, call.arguments).err()
            }
            Some((root, inner)) => match module_of(root) {
                Some(module) => check_in_module(
                    inner.iter().try_fold(module, |outer, name| outer.get_sub_module(name))?,
                    call,
                ),
                None if all.iter().any(|file| file.names.has_alias(root)) => None,
                None => Some(Diagnostic::new(format!("no module is imported as `{root}`")).suggest(
                    root,
                    file.names.imports.iter().map(|import| import.alias.as_str()).chain([SPRIG]),
                )),
            },
        }?;
        reported.insert(error.message().to_owned()).then(|| error.at(&file.locator.span(call.position)))
    };
    Diagnostic::all(file.names.calls.iter().filter_map(problem))
}

/// For a file that runs only later, and is given the variables `ctx` and `env`.
pub fn check_variables(file: &File) -> Result<()> {
    let functions = || file.functions.as_deref().into_iter().flat_map(function_names);
    let is_known =
        |name: &str| ["ctx", "env"].contains(&name) || functions().any(|function| function == name);
    match file.names.free_variables.iter().find(|(name, _)| !is_known(name)) {
        Some((name, position)) => {
            Err(Diagnostic::new(format!("there is no variable `{name}`")).at(&file.locator.span(*position)))
        }
        None => Ok(()),
    }
}

fn function_names(module: &Module) -> impl Iterator<Item = &str> {
    module.iter_script_fn_info().map(|(_, _, name, ..)| name).filter(|name| !rewrite::is_closure(name))
}

fn unknown(name: &str, known: &HashSet<&str>) -> Diagnostic {
    let own = api::builtins().map(|builtin| builtin.name());
    let others: BTreeSet<_> =
        known.iter().copied().filter(|name| name.starts_with(char::is_alphabetic)).collect();
    let error = Diagnostic::new(format!("there is no function `{name}`")).suggest(name, own.chain(others));
    match template::pure_functions().any(|pure| pure == name) {
        true => error.help(format!("the template function of that name is `sprig::{name}`")),
        false => error,
    }
}

fn check_in_module(module: &Module, call: &Call) -> Option<Diagnostic> {
    let namesakes = module.iter_script_fn_info().filter(|(_, _, name, ..)| *name == call.name.as_str());
    let counts: BTreeSet<_> = namesakes.map(|(.., count, _)| count).collect();
    let path = format!("{}::{}", call.module.join("::"), call.name);
    if counts.is_empty() {
        let known: BTreeSet<_> = function_names(module).collect();
        return Some(Diagnostic::new(format!("there is no function `{path}`")).suggest(&call.name, known));
    }
    let taken = counts.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
    let noun = if taken == "1" { "argument" } else { "arguments" };
    (!counts.contains(&call.arguments))
        .then(|| Diagnostic::new(format!("`{path}` takes {taken} {noun}, but gets {}", call.arguments)))
}
