//! Declaring hooks.

use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, Result};
use crate::hooks::{Access, ScriptHook, Scripted};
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
        about: "Declares a function that a deploying command calls once, after its checks and before its first write.",
        access: Access::Declare,
        arity: 1..=1,
        run: |site, arguments| once_a_run(site, arguments, |scripted| &mut scripted.on_start),
    },
    Builtin {
        usage: "on_finish(|ctx| ...)",
        about: "Declares a function that a deploying command calls last, also after a failure (`ctx.error`).",
        access: Access::Declare,
        arity: 1..=1,
        run: |site, arguments| once_a_run(site, arguments, |scripted| &mut scripted.on_finish),
    },
];

const OPTIONS: Record = Record { name: "a hook's options", fields: &[&[("only_changed", Shape::Flag)]] };

fn on(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let events =
        arguments.texts("an event's name")?.iter().map(|name| event(name)).collect::<Result<Vec<_>>>()?;
    let selector = arguments.selector()?;
    let before = arguments.options(site, &OPTIONS)?;
    let closure = arguments.closure(site)?;
    let options = [before, arguments.options(site, &OPTIONS)?];
    let only_changed = options.iter().any(|options| options.flag("only_changed") == Some(true));
    let mut declarations = lock(&site.host.declarations);
    let function = declarations.keep(closure);
    let hook = |event| ScriptHook { event, selector: selector.clone(), only_changed, function };
    declarations.scripted.hooks.extend(events.into_iter().map(hook));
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

fn once_a_run(
    site: &Site,
    arguments: &mut Arguments,
    list: fn(&mut Scripted) -> &mut Vec<usize>,
) -> Result<Dynamic> {
    let closure = arguments.closure(site)?;
    let mut declarations = lock(&site.host.declarations);
    let function = declarations.keep(closure);
    list(&mut declarations.scripted).push(function);
    Ok(Dynamic::UNIT)
}
