//! Calls one template function with no template, for scripts.

use std::path::Path;

use super::cache::Cache;
use super::chance::Chance;
use super::functions::{Argument, Body, CallError, Dialect, Function, Written};
use super::machine::{Caller, Run};
use super::object::Object;
use super::{Context, Data, Exec, Host, budget};
use crate::diagnostic::{Diagnostic, Result};
use crate::redact;
use crate::value::Value;

/// These make sense only inside a template.
const OF_THE_LANGUAGE: [&str; 4] = ["and", "or", "call", "include"];

fn find(name: &str) -> Option<&'static Function> {
    let is_pure = |function: &&Function| !function.has_effects && !OF_THE_LANGUAGE.contains(&name);
    Dialect::Helmfile.find(name).filter(is_pure)
}

/// With those that use the clock or draw at random, which are refused only when they do.
pub fn pure_functions() -> impl Iterator<Item = &'static str> {
    Dialect::Helmfile.names().filter(|name| !name.contains('.') && find(name).is_some())
}

pub fn check_pure_call(name: &str, arguments: usize) -> Result<()> {
    checked(name, arguments).map(drop)
}

fn checked(name: &str, arguments: usize) -> Result<&'static Function> {
    let function = find(name).ok_or_else(|| match Dialect::Helmfile.find(name) {
        Some(_) => Diagnostic::new(format!("a script cannot call the template function `{name}`")).help(
            "a script has `env_var`, `required_env`, `read_file`, `glob`, `render` and `ctx.exec` of its own",
        ),
        None => {
            Diagnostic::new(format!("there is no function `sprig::{name}`")).suggest(name, pure_functions())
        }
    })?;
    function.check_count(arguments, 0).map(|()| function)
}

pub fn call_pure(name: &str, arguments: &[Value]) -> Result<Value> {
    let function = checked(name, arguments.len())?;
    let Body::Eager(body) = &function.body else { return Err(Dialect::Helmfile.unknown(name)) };
    budget::start(1);
    let (cache, data) = (Cache::default(), Data::Value(Value::Null));
    let context = Context { data: &data, dir: Path::new(""), host: &NoEffects };
    let run = Run::new(&cache, Caller::Helmfile { context: &context, partials: &[] }, Chance::new());
    let argument = |value| Ok(Argument { value: Object::copy_of(value)?, written: Written::AsConstant });
    let result = body(&run.machine(), arguments.iter().map(argument).collect::<Result<_>>()?);
    let result = result.map_err(|error| match error {
        CallError::Failed(error) => error,
        CallError::WrongType { position, wanted, found } => Diagnostic::new(format!(
            "`sprig::{name}` needs {wanted} as its argument {}, but gets {}",
            position + 1,
            found.describe()
        ))
        .note("as in a template, what is piped in comes last"),
    })?;
    if run.draws.borrow().used_chance() {
        return Err(Diagnostic::new(format!("`sprig::{name}` uses the clock or draws at random"))
            .note("every run would then find a change, and deploy it")
            .help("make such a value once, in a task or in the chart"));
    }
    result.check_size()?;
    let result = result.to_value();
    if function.passes_secrets && arguments.iter().filter_map(Value::as_str).any(redact::is_secret) {
        redact::register_value("", &result);
    }
    Ok(result)
}

struct NoEffects;

impl Host for NoEffects {
    fn exec(&self, _: &Exec) -> Result<Vec<u8>> {
        Err(Diagnostic::new("this function cannot run a command here"))
    }

    fn expand_references(&self, _: &Value, _: &Path) -> Result<Value> {
        Err(Diagnostic::new("this function cannot look a secret up here"))
    }
}
