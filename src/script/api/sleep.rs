//! `sleep`: a pause that Ctrl-C ends.

use std::time::{Duration, Instant};

use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, Result};
use crate::duration;
use crate::execute::Access;
use crate::process;

pub const BUILTINS: &[Builtin] = &[Builtin {
    usage: "sleep(length)",
    about: "Waits for a number of seconds, or for a length such as \"90s\". Only in code that gets a `ctx`.",
    access: Access::Read,
    arity: 1..=1,
    run: sleep,
}];

fn sleep(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    const NAP: Duration = Duration::from_millis(50);
    let given =
        arguments.take("a length of time", |next| next.is_int() || next.is_float() || next.is_string())?;
    let (length, started) = (duration::parse(&given.to_string())?, Instant::now());
    // A test records the pause instead.
    site.call()?;
    // A hook that tidies up after Ctrl-C may wait in full.
    let signal = process::interrupted();
    while let Some(left) = length.checked_sub(started.elapsed()) {
        if process::interrupted() != signal {
            return Err(Diagnostic::new("interrupted"));
        }
        std::thread::sleep(left.min(NAP));
    }
    Ok(Dynamic::UNIT)
}
