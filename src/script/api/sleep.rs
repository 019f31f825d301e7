//! `sleep`: a pause that Ctrl-C ends.

use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::Result;
use crate::duration;
use crate::hooks::Access;
use crate::{process, wait};

pub const BUILTINS: &[Builtin] = &[Builtin {
    usage: "sleep(length)",
    about: "Waits for a number of seconds, or for a duration such as \"90s\". Only code that receives a `ctx` may \
            call it.",
    access: Access::Read,
    arity: 1..=1,
    run: sleep,
}];

fn sleep(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let given =
        arguments.take("a length of time", |next| next.is_int() || next.is_float() || next.is_string())?;
    let length = duration::parse(&given.to_string())?;
    // A test records the pause instead.
    site.call()?;
    match process::interrupted() {
        // A hook that cleans up after Ctrl-C may wait in full.
        Some(_) => std::thread::sleep(length),
        None => wait::pause(length)?,
    }
    Ok(Dynamic::UNIT)
}
