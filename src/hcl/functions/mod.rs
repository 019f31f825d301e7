//! The functions of Helmfile's HCL, other than `try` and `can`.

mod collections;
mod encodings;
mod format;
mod numbers;
mod strings;
mod times;

use super::convert::fail;
use crate::diagnostic::{Diagnostic, Result};
use crate::value::Value;

const ANY: usize = usize::MAX;

/// A name, the least and the most arguments, and the body.
pub type Function = (&'static str, usize, usize, fn(&[Value]) -> Result<Value>);

pub fn all() -> impl Iterator<Item = &'static Function> {
    [collections::ALL, encodings::ALL, format::ALL, numbers::ALL, strings::ALL, times::ALL]
        .into_iter()
        .flatten()
}

pub fn find(name: &str) -> Result<&'static Function> {
    all().find(|function| function.0 == name).ok_or_else(|| {
        Diagnostic::new(format!("the function `{name}` is not supported"))
            .suggest(name, all().map(|function| function.0))
    })
}

pub fn call(&(name, least, most, body): &Function, arguments: &[Value]) -> Result<Value> {
    if !(least..=most).contains(&arguments.len()) {
        let wanted = match most {
            ANY => format!("{least} or more arguments"),
            1 => "1 argument".into(),
            _ if least == most => format!("{least} arguments"),
            _ => format!("{least} to {most} arguments"),
        };
        return fail(format!("`{name}` takes {wanted}, not {}", arguments.len()));
    }
    body(arguments).or_else(|error| fail(format!("`{name}`: {}", error.message())))
}
