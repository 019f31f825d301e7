//! `ctx.exec`: running a program.

use rhai::Dynamic;

use super::arguments::{pairs, timeout_of};
use super::{Arguments, Builtin, HeldBack, Site};
use crate::diagnostic::Result;
use crate::hooks::Access;
use crate::model::shape::{Record, Shape};
use crate::paths;
use crate::process::Command;
use crate::script::convert;

pub const BUILTINS: &[Builtin] = &[Builtin {
    usage: "ctx.exec(argv [, #{ stdin, env, dir, timeout, check }])",
    about: "Runs a program without a shell, with the release's context as the current one. It returns `stdout`, \
            `text` (the trimmed stdout), `stderr`, `code` and `success`. A non-zero exit code is an error unless \
            `check` is false.",
    access: Access::Read,
    arity: 1..=2,
    run: exec,
}];

const OPTIONS: Record = Record {
    name: "the options of `exec`",
    fields: &[&[
        ("stdin", Shape::Text),
        ("env", Shape::MapOf(&Shape::Text)),
        ("dir", Shape::Text),
        ("timeout", Shape::Text),
        ("check", Shape::Flag),
    ]],
};

fn exec(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    if arguments.optional_text().is_some() {
        return Err(arguments
            .misuse("needs an array, but gets text")
            .help("for a shell, write [\"sh\", \"-c\", \"...\"]"));
    }
    let (words, options) = (arguments.texts("an array of words")?, arguments.options(site, &OPTIONS)?);
    arguments.finish()?;
    let Some((program, rest)) = words.split_first() else {
        return Err(arguments.misuse("gets an empty array"));
    };
    let program = if program.contains('/') { paths::join(&site.frame.dir, program) } else { program.into() };
    let mut command = Command::new(program)
        .args(rest)
        .dir(paths::join(&site.frame.dir, options.text("dir").unwrap_or(".")));
    command = pairs(&options, "env").fold(command, |command, (name, value)| command.env(name, value));
    command = options.text("stdin").into_iter().fold(command, Command::stdin);
    command = timeout_of(&options)?.into_iter().fold(command, Command::timeout);

    let Some(output) = site.call()?.exec(&command)? else { return Ok(Dynamic::from(HeldBack)) };
    if !output.success() && options.flag("check") != Some(false) {
        return Err(command.failure(&output));
    }
    crate::redact::register_input(&output.stdout);
    let stdout = output.stdout_text();
    Ok(convert::map([
        ("text", stdout.trim().into()),
        ("stdout", stdout.into()),
        ("code", i64::from(output.code.unwrap_or(-1)).into()),
        ("success", output.success().into()),
        ("stderr", output.stderr.into()),
    ]))
}
