//! The `()` of a missing key, and of functions such as `trim`. It stays Rhai's `()`, so `??`, `?.` and `== ()` work,
//! and its tag leads to an error that is raised where it would become a text, a setting or a value.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rhai::{Dynamic, Engine, EvalAltResult, ImmutableString, Map, Position, Target};

use super::convert::{self, MAX_DEPTH};
use super::errors::{Thrown, throw};
use super::sources::Locator;
use crate::diagnostic::{Diagnostic, ErrorKind, Result, is_slip};
use crate::sync::lock;
use crate::value::Value;

/// The tag of a `()` that the script spells out.
const WRITTEN: i32 = -1;
/// A larger map is a table of data, and comparing with all its keys would be slow.
const MAX_COMPARED_KEYS: usize = 500;

/// A tag of `n` stands for the `n`th of these.
static REASONS: Mutex<Vec<Reason>> = Mutex::new(Vec::new());

#[derive(Clone)]
struct Reason {
    error: Diagnostic,
    /// Not even a comparison can have meant it.
    is_mistake: bool,
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<Reading>>> = const { RefCell::new(None) };
}

pub enum Link {
    Key(ImmutableString),
    /// A key or an index that is computed.
    Index,
    Method,
    /// A method such as `trim`.
    InPlace(ImmutableString),
}

impl Link {
    pub fn key((link, _): &(Self, Position)) -> Option<&ImmutableString> {
        if let Self::Key(key) = link { Some(key) } else { None }
    }
}

/// One chain of a script, such as `site.shops[0].name`.
pub struct Reading {
    pub links: Vec<(Link, Position)>,
    /// It has a `?.`, so its author expects `()`.
    pub is_optional: bool,
    /// Its last key is being set.
    pub is_assignment: bool,
    locator: Arc<Locator>,
    start: Position,
    /// By key or method.
    tags: Mutex<HashMap<(String, bool), i32>>,
}

impl Reading {
    pub fn new(locator: &Arc<Locator>, start: Position) -> Self {
        let (links, tags, locator) = (Vec::new(), Mutex::default(), locator.clone());
        Self { links, is_optional: false, is_assignment: false, locator, start, tags }
    }

    pub fn run(self: &Arc<Self>, evaluate: impl FnOnce() -> Thrown<Dynamic>) -> Thrown<Dynamic> {
        let outer = CURRENT.replace(Some(self.clone()));
        let result = evaluate();
        CURRENT.set(outer);
        match (result, self.links.split_last()) {
            (Ok(value), Some(((Link::InPlace(name), position), _))) if value.is_unit() => {
                Ok(self.marked(name, true, || self.changed_in_place(name, *position)))
            }
            (Ok(value), _) if self.is_optional && value.is_unit() && refuse_mistake(&value).is_ok() => {
                Ok(Dynamic::UNIT)
            }
            (Err(error), Some((_, earlier))) if is_about_nothing(&error) => {
                let blamed = earlier.iter().find_map(|(link, position)| match link {
                    Link::InPlace(name) => Some(throw(self.changed_in_place(name, *position), *position)),
                    _ => None,
                });
                Err(blamed.unwrap_or(error))
            }
            (result, _) => result,
        }
    }

    fn marked(&self, name: &str, is_mistake: bool, error: impl FnOnce() -> Diagnostic) -> Dynamic {
        let mut nothing = Dynamic::UNIT;
        nothing.set_tag(*lock(&self.tags).entry((name.into(), is_mistake)).or_insert_with(|| {
            let (reason, mut all) = (Reason { error: error(), is_mistake }, lock(&REASONS));
            all.push(reason);
            all.len().try_into().unwrap_or_default()
        }));
        nothing
    }

    fn lacking(&self, key: &str, map: &Map) -> Diagnostic {
        let written = self.links.iter().find(|link| Link::key(link).is_some_and(|own| own == key));
        let computed = || self.links.iter().rfind(|(link, _)| matches!(link, Link::Index));
        let position = written.or_else(computed).map_or(self.start, |(_, position)| *position);
        let help = match self.is_assignment {
            true => format!("set `{key}` to `#{{}}` before you set a key inside it"),
            false => {
                "if the key is optional, give it a default with `??`, or leave it unset with `?? ()`".into()
            }
        };
        Diagnostic::new(format!("this map has no key `{key}`"))
            .at(&self.locator.span(position))
            .suggest(key, map.keys().filter(|_| map.len() <= MAX_COMPARED_KEYS))
            .help(help)
            .with_kind(ErrorKind::MissingKey)
    }

    fn changed_in_place(&self, name: &str, position: Position) -> Diagnostic {
        let error = Diagnostic::new(format!("`{name}` changes a variable in place and gives `()`"))
            .at(&self.locator.span(position))
            .help(format!("call `{name}` in a statement of its own, and then use the variable"));
        let giving_a_result = match name {
            "trim" => "sprig::trim(text)",
            "replace" => "sprig::replace(old, new, text)",
            "make_lower" => "text.to_lower()",
            "make_upper" => "text.to_upper()",
            "sort" => "sprig::sortAlpha(list)",
            "reverse" => "sprig::reverse(list)",
            "dedup" => "sprig::uniq(list)",
            "push" => "list + [item]",
            "mixin" => "merge(map, more)",
            _ => return error,
        };
        error.help(format!("`{giving_a_result}` gives the result instead"))
    }
}

fn is_about_nothing(error: &EvalAltResult) -> bool {
    match error {
        EvalAltResult::ErrorFunctionNotFound(text, _)
        | EvalAltResult::ErrorDotExpr(text, _)
        | EvalAltResult::ErrorIndexingType(text, _) => text.contains("()"),
        _ => false,
    }
}

/// The map under `field` of `ctx` or `env`, with only as much of it as the chain that is being read can reach.
pub fn convert_for_reading(values: &Value, field: &str) -> Dynamic {
    CURRENT.with_borrow(|reading| {
        let links =
            reading.iter().filter(|reading| !reading.is_assignment).flat_map(|reading| &reading.links);
        let keys: Vec<_> = links.map_while(Link::key).map(ImmutableString::as_str).collect();
        convert::from_value_along(values, keys.strip_prefix(&[field]).unwrap_or_default())
    })
}

pub fn written() -> Dynamic {
    let mut nothing = Dynamic::UNIT;
    nothing.set_tag(WRITTEN);
    nothing
}

pub fn is_written(value: &Dynamic) -> bool {
    value.is_unit() && value.tag() == WRITTEN
}

/// The error that a marked `()` stands for.
pub fn reason(value: &Dynamic) -> Option<Diagnostic> {
    reason_of(value).map(|reason| reason.error)
}

/// A comparison may test an optional key, so only a key that is one slip away from another counts there.
pub fn refuse_mistake(value: &Dynamic) -> Result<()> {
    reason_of(value).filter(|reason| reason.is_mistake).map_or(Ok(()), |reason| Err(reason.error))
}

fn reason_of(value: &Dynamic) -> Option<Reason> {
    let tag = value.is_unit().then(|| value.flatten_clone().tag())?;
    lock(&REASONS).get(usize::try_from(tag).ok()?.checked_sub(1)?).cloned()
}

pub fn refuse(value: &Dynamic) -> Result<()> {
    reason(value).map_or(Ok(()), Err)
}

/// Also looks into arrays and maps.
pub fn refuse_within(value: &Dynamic) -> Result<()> {
    fn visit(value: &Dynamic, depth: usize) -> Result<()> {
        let descend = |inner| if depth < MAX_DEPTH { visit(inner, depth + 1) } else { Ok(()) };
        match (value.as_array_ref(), value.as_map_ref()) {
            (Ok(items), _) => items.iter().try_for_each(descend),
            (_, Ok(entries)) => entries.values().try_for_each(descend),
            _ => refuse(value),
        }
    }
    visit(value, 0)
}

/// A copy with plain `()` for every marked one, for functions that test for it.
pub fn forgiven(value: &Dynamic) -> Dynamic {
    let mut copy = value.flatten_clone();
    copy.deep_scan(|inner| {
        if inner.is_unit() {
            *inner = Dynamic::UNIT;
        }
    });
    copy
}

#[allow(deprecated, reason = "Rhai marks its low-level callbacks so, to say that they may change")]
pub fn register(engine: &mut Engine) {
    engine.on_map_missing_property(|map, key, _| {
        let Some(reading) = CURRENT.with_borrow(Clone::clone) else { return Ok(Dynamic::UNIT.into()) };
        // A computed key is data, such as a release's name.
        let is_written = reading.links.iter().filter_map(Link::key).any(|own| own == key);
        let is_misspelt = |map: &Map| {
            let is_near = |known: &str| is_slip(key, known) || key.eq_ignore_ascii_case(known);
            is_written && map.len() <= MAX_COMPARED_KEYS && map.keys().any(|known| is_near(known))
        };
        let nothing = |map: &Map| reading.marked(key, is_misspelt(map), || reading.lacking(key, map));
        match reading.links.last().map(Link::key).filter(|_| reading.is_assignment) {
            Some(Some(last)) if last == key => Target::try_from(map.entry(key.into()).or_default()),
            // A computed key may be the last one or not.
            Some(None) if !is_written => {
                let is_only = reading.links.iter().filter(|link| Link::key(link).is_none()).count() == 1;
                let value = if is_only { Dynamic::UNIT } else { nothing(map) };
                Target::try_from(map.entry(key.into()).or_insert(value))
            }
            _ => Ok(nothing(map).into()),
        }
    });
    engine.on_missing_function(|name, arguments, _, _| {
        // Rhai also asks after a function has failed, and rrun's own say better what is wrong.
        let is_own = super::api::builtins().any(|builtin| builtin.name() == name);
        let blamed = arguments.iter().find_map(|argument| reason(argument)).filter(|_| !is_own);
        blamed.map_or(Ok(None), |error| Err(throw(error, Position::NONE)))
    });

    let (nothing, text) = (std::any::TypeId::of::<()>(), std::any::TypeId::of::<ImmutableString>());
    let check = |value: &Dynamic| refuse(value).map_err(|error| throw(error, Position::NONE));
    engine.register_raw_fn("to_string", [nothing], move |_, given| check(given[0]).map(|()| String::new()));
    let fraction = std::any::TypeId::of::<rhai::FLOAT>();
    let as_text = |parts: &[&mut Dynamic]| -> Thrown<String> {
        let text = |part: &&mut Dynamic| {
            if part.is_float() { convert::float_text(part) } else { Ok(part.to_string()) }
        };
        parts.iter().map(text).collect::<Result<_>>().map_err(|error| throw(error, Position::NONE))
    };
    engine.register_raw_fn("to_string", [fraction], move |_, given| as_text(given));
    engine.register_raw_fn("+", [text, fraction], move |_, given| as_text(given));
    engine.register_raw_fn("+", [fraction, text], move |_, given| as_text(given));
    engine.register_raw_fn("+=", [text, fraction], move |_, given| {
        as_text(given).map(|all| *given[0] = all.into())
    });
    engine.register_raw_fn("+=", [nothing, text], move |_, given| {
        check(given[0]).map(|()| *given[0] = given[1].take())
    });
    // Rhai falls back on the indexer for `nothing.key` too.
    for index in [text, std::any::TypeId::of::<rhai::INT>()] {
        let unsupported = || EvalAltResult::ErrorIndexingType("()".into(), Position::NONE).into();
        let refuse = move |_: rhai::NativeCallContext, given: &mut [&mut Dynamic]| -> Thrown<Dynamic> {
            check(given[0]).and(Err(unsupported()))
        };
        engine.register_raw_fn("index$get$", [nothing, index], refuse);
        engine.register_raw_fn("index$set$", [nothing, index, std::any::TypeId::of::<Dynamic>()], refuse);
    }
}
