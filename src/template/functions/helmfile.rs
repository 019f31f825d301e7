//! The functions that Helmfile adds to Sprig's.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::signature::Target;
use super::{Rest, Table, dicts, fail, json, random};
use crate::diagnostic::{Diagnostic, Result, Source};

use crate::template::machine::Machine;
use crate::template::object::{Dict, Element, List, Object, Text};
use crate::template::{Effect, Exec, budget};
use crate::value::Value;
use crate::yaml::{self, Dialect};

pub fn add(table: &mut Table) {
    table.add("sprigGet", dicts::get);
    table.add("fromJson", |machine: &Machine, text: Text| json::read(machine, &text).map(|(value, _)| value));
    table.add("getHostByName", |machine: &Machine, name: String| {
        machine.admit(Effect::HostName(&name)).and_then(|()| random::host_by_name(machine, name))
    });

    table.add("toYaml", |value: Object| value.check_size().map(|()| yaml::to_string(&value)));
    table.add("fromYaml", from_yaml);

    table.add("errorString.Error", |error: Object| error.own_text().unwrap_or_default());

    table.add("get", get);
    table.add("getOrNil", |path: String, value: Object| follow(&path, value).unwrap_or_default());
    table.add("setValueAtPath", set_at_path);

    table.add("exec", |machine: &Machine, command: String, args: List, Rest(input): Rest<Text>| {
        exec(machine, "exec", &Dict::new(Element::Any), command, &args, input)
    });
    table.add(
        "envExec",
        |machine: &Machine, env: Dict, command: String, args: List, Rest(input): Rest<Text>| {
            exec(machine, "envExec", &env, command, &args, input)
        },
    );

    table.add("fetchSecretValue", |machine: &Machine, reference: Text| {
        match expand(machine, &Dict::of(Element::Any, [("key", reference.into())]))?.field("key") {
            Some(Object::Text(text)) => Ok(text),
            other => {
                fail(format!("the secret must be text, but is {}", other.unwrap_or_default().describe()))
            }
        }
    });
    table.add("expandSecretRefs", |machine: &Machine, values: Dict| expand(machine, &values));
}

fn from_yaml(machine: &Machine, text: Text) -> Result<Object> {
    const BYTES_PER_NODE: usize = 256;
    const KEPT: usize = 4;
    thread_local! {
        /// The last large texts. A template may parse one inventory for each of its releases.
        static PARSED: RefCell<VecDeque<(Vec<u8>, Value)>> = RefCell::default();
    }
    if let Some(known) =
        PARSED.with_borrow(|all| Some(all.iter().find(|(known, _)| **known == text[..])?.1.clone()))
    {
        return Object::copy_of(&known);
    }
    let nodes = text.iter().filter(|byte| b",:-?[{\n".contains(byte)).count();
    budget::room(nodes * BYTES_PER_NODE)?;
    let path = machine.file_that_holds(&text);
    // `readFile` gives bytes as they are, so a byte order mark may still say that they are UTF-16.
    let decoded = encoding_rs::UTF_8.decode(&text).0;
    let source = Source::new(path.as_deref().unwrap_or("(text given to fromYaml)".as_ref()), decoded);
    match yaml::parse_value(&source.whole(), Dialect::Helmfile) {
        Ok(value) => {
            if text.len() >= 4 << 10 {
                PARSED.with_borrow_mut(|all| {
                    all.push_front((text.to_vec(), value.clone()));
                    all.truncate(KEPT);
                });
            }
            Object::copy_of(&value)
        }
        Err(error) => Err(match error.span().filter(|_| path.is_none()) {
            Some(span) => Diagnostic::new(error.message()).related(span, "here"),
            None => error,
        }),
    }
}

fn get(path: String, first: Object, Rest(mut rest): Rest<Object>) -> Result<Object> {
    let (fallback, value) = match rest.pop() {
        None => (None, first),
        Some(value) if rest.is_empty() => (Some(first), value),
        Some(_) => return fail("`get` takes a path, a default if you like, and a map"),
    };
    follow(&path, value).or_else(|(owner, key)| {
        let error = Diagnostic::new(format!("`get` finds no `{key}` in {}", owner.describe()));
        match (&owner, fallback) {
            (Object::Dict(_) | Object::Struct(_), Some(fallback)) => Ok(fallback),
            (Object::Dict(dict), None) => Err(error
                .suggest(key, dict.entries().into_iter().map(|(key, _)| key.text))
                .help(format!("if it is optional, give a default: get \"{path}\" DEFAULT"))),
            _ => Err(error),
        }
    })
}

/// Follows a dotted path, or gives the value and the key at which it stopped.
fn follow(mut path: &str, mut value: Object) -> Result<Object, (Object, &str)> {
    while !path.is_empty() {
        let key;
        (key, path) = path.split_once('.').unwrap_or((path, ""));
        if matches!(&value, Object::Dict(dict) if dict.element() == Element::Text) {
            path = "";
        }
        value = value.field(key).ok_or((value, key))?;
    }
    Ok(value)
}

fn set_at_path(machine: &Machine, path: String, value: Object, Target(root): Target) -> Result<Dict> {
    let mut keys = path.split('.');
    let last = keys.next_back().unwrap_or_default();
    let owner = keys.try_fold(root.clone(), |owner, key| match owner.get(key) {
        Some(Object::Dict(inner)) if inner.element() == Element::Any => Ok(inner),
        Some(other) => fail(format!("cannot set `{path}`: `{key}` is {}, not a map", other.describe())),
        None => fail(format!("cannot set `{path}`: there is no key `{key}`")),
    })?;
    owner.set(last.into(), value, &machine.run.cycles);
    Ok(root)
}

pub fn check_allowed(function: &str) -> Result<()> {
    let is_on = |name: &&str| {
        std::env::var(name).is_ok_and(|value| crate::value::parse_go_bool(&value) == Some(true))
    };
    match ["HELMFILE_DISABLE_INSECURE_FEATURES", "HELMFILE_DISABLE_INSECURE_TEMPLATE_FUNCTIONS"]
        .into_iter()
        .find(is_on)
    {
        Some(name) => fail(format!("`{function}` is disabled, because {name} is set")),
        None => Ok(()),
    }
}

fn exec(
    machine: &Machine,
    name: &str,
    env: &Dict,
    command: String,
    args: &List,
    input: Vec<Text>,
) -> Result<Vec<u8>> {
    check_allowed(name)?;
    machine.admit(Effect::Exec)?;
    let text = |value: &Object, what: &str| match value {
        Object::Text(text) => Ok(text.to_str().into_owned()),
        _ => Err(Diagnostic::new(format!(
            "`{name}` needs every {what} as text, but one is {}",
            value.describe()
        ))
        .help("convert it with `toString`")),
    };
    Object::from(vec![Object::List(args.clone()), Object::Dict(env.clone())]).check_size()?;
    let env =
        env.entries().into_iter().map(|(name, value)| Ok((name.to_string(), text(&value, "variable")?)));
    let call = Exec {
        command,
        args: args.items().iter().map(|arg| text(arg, "argument")).collect::<Result<_>>()?,
        env: env.collect::<Result<_>>()?,
        stdin: input.first().filter(|input| !input.is_empty()).map(|input| input.to_vec()),
        dir: machine.context()?.dir.into(),
    };
    let host = machine.context()?.host;
    budget::exempt(|| host.exec(&call)).inspect(|output| crate::redact::register_input(output))
}

fn expand(machine: &Machine, values: &Dict) -> Result<Object> {
    let (values, context) = (Object::Dict(values.clone()), machine.context()?);
    values.check_size()?;
    let values = values.to_value();
    machine.admit(Effect::References(&values))?;
    let expanded: Value = budget::exempt(|| context.host.expand_references(&values, context.dir))?;
    Object::copy_of(&expanded)
}
