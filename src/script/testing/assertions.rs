//! `assert` and the other assertions.

use rhai::{Dynamic, FnPtr};
use similar::TextDiff;

use crate::diagnostic::{Diagnostic, Result, Span};
use crate::hooks::Access;
use crate::script::api::{Arguments, Builtin, Site};
use crate::script::{convert, errors, missing};
use crate::value::Value;
use crate::yaml::{self, Data, Node};

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "assert(condition [, message])",
        about: "Fails unless `condition` is true.",
        access: Access::Local,
        arity: 1..=2,
        run: |_, arguments| {
            let (condition, message) =
                (arguments.take("true or false", Dynamic::is_bool)?, arguments.optional_text());
            match condition.as_bool() {
                Ok(true) => Ok(Dynamic::UNIT),
                _ => Err(Diagnostic::new(message.unwrap_or_else(|| "the condition is false".into()))),
            }
        },
    },
    Builtin {
        usage: "assert_eq(actual, expected [, message])",
        about: "Fails unless the two values are equal, and shows how they differ.",
        access: Access::Local,
        arity: 2..=3,
        run: assert_eq,
    },
    Builtin {
        usage: "assert_fails(|| ... [, text])",
        about: "Fails unless the function raises an error whose message contains `text`. It returns the message.",
        access: Access::Local,
        arity: 1..=2,
        run: assert_fails,
    },
];

fn assert_eq(_: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (actual, expected) = (comparable(&arguments.any())?, comparable(&arguments.any())?);
    let message = arguments.optional_text().unwrap_or_else(|| "the values differ".into());
    if actual == expected {
        return Ok(Dynamic::UNIT);
    }
    let (actual, expected) = (yaml::to_string(&actual), yaml::to_string(&expected));
    let diff =
        TextDiff::configure().timeout(std::time::Duration::from_secs(2)).diff_lines(&expected, &actual);
    let diff = diff.unified_diff().header("expected", "actual").to_string();
    Err(Diagnostic::new(message).note(diff.trim_end()))
}

/// Functions, such as late values, all count as the text `<function>`.
fn comparable(value: &Dynamic) -> Result<Value> {
    fn plain(node: &Node) -> Value {
        match &node.data {
            Data::Late(_) => "<function>".into(),
            Data::List(items) => Value::list(items.iter().map(plain)),
            Data::Map(entries) => {
                Value::map(entries.iter().map(|entry| (entry.key.clone(), plain(&entry.value))))
            }
            Data::Scalar { value, .. } => value.clone(),
        }
    }
    convert::to_node(&missing::forgiven(value), &Span::named(""), &mut |_| Ok(0)).map(|node| plain(&node))
}

fn assert_fails(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let function = arguments.take("a function", Dynamic::is_fnptr)?.cast::<FnPtr>();
    let text = arguments.optional_text().unwrap_or_default();
    let Err(error) = function.call_raw(&site.context, None, []) else {
        return Err(Diagnostic::new("this was expected to fail, but it did not"));
    };
    let error = errors::describe(site.host, *error);
    if error.message().contains(&text) {
        return Ok(error.message().into());
    }
    Err(Diagnostic::new(format!("this was expected to fail with \"{text}\", but its error is the one below"))
        .and(error))
}
