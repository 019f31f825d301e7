//! Diagnostics on their way through Rhai, and Rhai's own errors as diagnostics.

use std::cell::RefCell;

use rhai::{Dynamic, EvalAltResult, Position};

use super::api::builtins;
use super::{Host, stdlib};
use crate::diagnostic::{Diagnostic, ErrorKind, Span};

pub type Thrown<T> = Result<T, Box<EvalAltResult>>;

thread_local! {
    /// A script's `catch` gets a plain message, which it may send anywhere. The rest waits here, in case nothing catches it.
    static LAST_THROWN: RefCell<Option<Diagnostic>> = const { RefCell::new(None) };
}

pub fn throw(error: Diagnostic, position: Position) -> Box<EvalAltResult> {
    // A `catch` would make the values depend on when they are read.
    if error.is(ErrorKind::NeedsRun) {
        return EvalAltResult::ErrorTerminated(Dynamic::from(error), position).into();
    }
    let thrown = EvalAltResult::ErrorRuntime(error.hidden_message().into(), position);
    LAST_THROWN.set(Some(error));
    thrown.into()
}

pub fn describe(host: &Host, mut error: EvalAltResult) -> Diagnostic {
    const MAX_CALLERS: usize = 8;
    let mut callers = Vec::new();
    loop {
        error = match error {
            EvalAltResult::ErrorInFunctionCall(_, _, inner, position) => {
                callers.push((position, "called from here"));
                *inner
            }
            EvalAltResult::ErrorInModule(_, inner, position) => {
                callers.push((position, "imported here"));
                *inner
            }
            _ => break,
        };
    }
    callers.push((error.take_position(), "called from here"));
    let mut diagnostic = explain(error);
    let mut places: Vec<_> = callers
        .iter()
        .rev()
        .filter_map(|(position, label)| Some((host.sources.span(*position)?, label)))
        .collect();
    // The error is the caller's, so the standard library's lines show only where there are no others.
    let is_standard = |place: &Span| stdlib::holds(&place.source.path);
    if !places.iter().all(|(place, _)| is_standard(place)) {
        places.retain(|(place, _)| !is_standard(place));
    }
    let mut shown: Vec<_> = diagnostic.places().map(ToString::to_string).collect();
    for (index, (place, label)) in places.into_iter().take(MAX_CALLERS).enumerate() {
        let is_use = index == 0 && diagnostic.is(ErrorKind::MissingKey) && shown.len() == 1;
        // A key of a call's argument is as good a place as the call.
        let is_same_call = index == 0
            && !is_use
            && diagnostic.span().is_some_and(|span| span.source.path == place.source.path);
        if diagnostic.span().is_none() {
            diagnostic = diagnostic.at(&place);
        } else if !shown.contains(&place.to_string()) && !is_same_call {
            diagnostic = diagnostic.related(&place, if is_use { "used here" } else { *label });
        }
        shown.push(place.to_string());
    }
    diagnostic
}

fn explain(error: EvalAltResult) -> Diagnostic {
    match error {
        EvalAltResult::ErrorRuntime(value, _) => {
            let message = value.to_string();
            LAST_THROWN
                .take()
                .filter(|last| last.hidden_message() == message)
                .unwrap_or_else(|| Diagnostic::new(message))
        }
        EvalAltResult::ErrorFunctionNotFound(signature, _) => {
            let name = signature.split([' ', '(']).next().unwrap_or_default();
            let known = builtins().map(|builtin| builtin.name()).filter(|known| *known != name);
            let signature = signature.replace("&str | ImmutableString | String", "string");
            let error = Diagnostic::new(format!("there is no function `{signature}`")).suggest(name, known);
            if signature.contains("(()") || signature.contains(", ()") { error.note(NOTHING) } else { error }
        }
        EvalAltResult::ErrorVariableNotFound(name, _) if name == "ctx" || name == "kube" => Diagnostic::new(
            format!("there is no `{name}` here"),
        )
        .note("top-level code only declares, and a named `fn` sees only its parameters")
        .help(
            "pass it to the function, or use it in a hook or a task: on(\"presync\", |ctx| { ctx.kube... })",
        ),
        EvalAltResult::ErrorVariableNotFound(name, _) => {
            Diagnostic::new(format!("there is no variable `{name}`"))
        }
        EvalAltResult::ErrorFor(_) => Diagnostic::new("`for` needs an array, a range or a string")
            .note(NOTHING)
            .help("for a map, go over its `keys()` or `values()`"),
        EvalAltResult::ErrorDotExpr(text, _) if text.contains("'()'") => Diagnostic::new(text).note(NOTHING),
        EvalAltResult::ErrorTerminated(refusal, _) if refusal.is::<Diagnostic>() => refusal.cast(),
        EvalAltResult::ErrorStackOverflow(_) => Diagnostic::new(format!(
            "functions call each other more than {} levels deep",
            super::engine::MAX_CALL_LEVELS
        )),
        other => Diagnostic::new(other.to_string()),
    }
}

/// Whether the error is that of `object.status.phase` where there is no `status`.
pub fn reads_into_nothing(error: &EvalAltResult) -> bool {
    match error.unwrap_inner() {
        EvalAltResult::ErrorDotExpr(text, _) => text.contains("'()'"),
        EvalAltResult::ErrorRuntime(message, _) => LAST_THROWN.with_borrow(|last| {
            last.as_ref().is_some_and(|last| {
                last.is(ErrorKind::MissingKey) && last.hidden_message() == message.to_string()
            })
        }),
        _ => false,
    }
}

const NOTHING: &str = "`()` is Rhai's null";
