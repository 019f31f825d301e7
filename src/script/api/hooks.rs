//! Declaring hooks.

use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, Result};
use crate::hooks::{Access, Phase, ScriptHook};
use crate::model::Event;
use crate::model::shape::{Record, Shape};
use crate::sync::lock;

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "on(event [, selector] [, #{ only_changed }], |ctx| ...)",
        about: "Declares a hook for every matching release. `event` is one of prepare, preapply, presync, postsync, \
                preuninstall, postuninstall and cleanup, or an array of them.",
        access: Access::Declare,
        arity: 2..=4,
        run: on,
    },
    Builtin {
        usage: "on_start(|ctx| ...)",
        about: "Declares a function that `apply`, `sync` and `destroy` call once, after their checks and before \
                their first write.",
        access: Access::Declare,
        arity: 1..=1,
        run: |site, arguments| once_a_run(site, arguments, Phase::Start),
    },
    Builtin {
        usage: "on_finish(|ctx| ...)",
        about: "Declares a function that `apply`, `sync` and `destroy` call last. It also runs after a failure, \
                including one in the checks before the first write, and then finds the message in `ctx.error`.",
        access: Access::Declare,
        arity: 1..=1,
        run: |site, arguments| once_a_run(site, arguments, Phase::Finish),
    },
];

const OPTIONS: Record = Record { name: "a hook's options", fields: &[&[("only_changed", Shape::Flag)]] };

fn on(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let events =
        arguments.texts("an event's name")?.iter().map(|name| event(name)).collect::<Result<Vec<_>>>()?;
    let selector = site.selector(arguments)?;
    let before = arguments.options(site, &OPTIONS)?;
    let closure = arguments.closure(site)?;
    let options = [before, arguments.options(site, &OPTIONS)?];
    let only_changed = options.iter().any(|options| options.flag("only_changed") == Some(true));
    let function = site.host.keep(closure);
    for event in events {
        lock(&site.host.declarations)
            .scripted
            .hooks
            .push(selector.clone(), ScriptHook { event, only_changed, function });
    }
    Ok(Dynamic::UNIT)
}

fn event(name: &str) -> Result<Event> {
    Event::parse(name).ok_or_else(|| unknown_event(name, &[]))
}

/// `others` are the names that would do beside those of the events.
pub fn unknown_event(name: &str, others: &[&str]) -> Diagnostic {
    let names = [&Event::ALL.map(Event::name), others].concat();
    Diagnostic::new(format!("there is no event `{name}`"))
        .note(format!("the events are {}", names.join(", ")))
        .suggest(name, names)
}

fn once_a_run(site: &Site, arguments: &mut Arguments, phase: Phase) -> Result<Dynamic> {
    let function = site.host.keep(arguments.closure(site)?);
    lock(&site.host.declarations).run_hooks.push((phase, function));
    Ok(Dynamic::UNIT)
}
