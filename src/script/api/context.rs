//! `ctx`: what a hook, a task or late values are told.

use std::cell::RefCell;
use std::sync::Arc;

use rhai::{Dynamic, Engine, EvalAltResult, ImmutableString, Position};

use crate::diagnostic::Diagnostic;
use crate::hooks::Call;
use crate::log;
use crate::script::errors::{Thrown, throw};
use crate::script::{convert, release_view};

#[derive(Clone)]
pub struct Context(pub Arc<Call>);

#[derive(Clone)]
pub struct Kube;

#[derive(Clone)]
struct Outputs(Arc<Call>);

/// Stands for the result of what the sandbox did not run. Reading it ends the function.
#[derive(Clone)]
pub struct HeldBack;

impl HeldBack {
    pub fn stop() -> Box<EvalAltResult> {
        EvalAltResult::ErrorTerminated(Dynamic::UNIT, Position::NONE).into()
    }

    pub fn has_stopped(error: &EvalAltResult) -> bool {
        matches!(error.unwrap_inner(), EvalAltResult::ErrorTerminated(reason, _) if reason.is_unit())
    }
}

/// Its name, what it holds, and how it is read.
type Field = (&'static str, &'static str, fn(&Arc<Call>) -> Dynamic);

pub const FIELDS: &[Field] = &[
    (
        "release",
        "The release, as a map with the keys of a YAML one. `()` in a task, `on_start` and `on_finish`.",
        |call| call.release().map_or(Dynamic::UNIT, |release| release_view::view(release)),
    ),
    (
        "values",
        "The environment's values in the release's file. For the release's own, call `values(name)`.",
        |call| convert::from_value(&call.file.values),
    ),
    ("event", "The hook's event, or \"task\", \"values\", \"start\" or \"finish\".", |call| {
        call.phase.name().into()
    }),
    ("command", "The command: \"apply\", \"sync\", \"destroy\", \"template\" and so on.", |call| {
        call.services.command.name.into()
    }),
    ("error", "What went wrong, in `postsync`, `cleanup` and `on_finish`. Otherwise `()`.", |call| {
        call.error.clone().map_or(Dynamic::UNIT, Dynamic::from)
    }),
    (
        "changed",
        "Whether this run changes the release; in `on_finish`, whether it changed anything.",
        |call| call.changed.into(),
    ),
    (
        "outputs",
        "The results of the tasks that the release or task needs, by name. A missing one is an error.",
        |call| Dynamic::from(Outputs(call.clone())),
    ),
    (
        "context",
        "The name of the context that `ctx.kube` and commands get, also where that is the current one.",
        |call| call.context_name().into(),
    ),
    ("kube", "The cluster of the release's own context.", |_| Dynamic::from(Kube)),
];

pub fn register(engine: &mut Engine) {
    engine
        .register_type_with_name::<Context>("ctx")
        .register_type_with_name::<Kube>("ctx.kube")
        .register_type_with_name::<Outputs>("ctx.outputs")
        .register_indexer_get(field)
        .register_indexer_get(|outputs: &mut Outputs, name: ImmutableString| -> Thrown<Dynamic> {
            (outputs.0.outputs.get(&name, outputs.0.services.command))
                .map(|value| convert::from_value(&value))
                .map_err(|error| throw(error, Position::NONE))
        })
        .register_fn("contains", |outputs: &mut Outputs, name: &str| {
            outputs.0.outputs.visible().contains_key(name)
        })
        .register_fn("keys", |outputs: &mut Outputs| -> rhai::Array {
            outputs.0.outputs.visible().into_keys().map(Into::into).collect()
        })
        .register_indexer_get(|_: &mut HeldBack, _: ImmutableString| -> Thrown<Dynamic> {
            Err(HeldBack::stop())
        });
}

fn field(context: &mut Context, name: ImmutableString) -> Thrown<Dynamic> {
    let names = || FIELDS.iter().map(|(known, ..)| *known);
    let Some((.., read)) = FIELDS.iter().find(|(known, ..)| *known == name) else {
        let error = Diagnostic::new(format!("`ctx` has no field `{name}`"))
            .note(format!("its fields are {}", names().collect::<Vec<_>>().join(", ")));
        return Err(throw(error.suggest(&name, names()), Position::NONE));
    };
    Ok(read(&context.0))
}

thread_local! {
    /// Rhai does not tell its `print` who is printing.
    static PRINTER: RefCell<Option<Arc<Call>>> = const { RefCell::new(None) };
}

/// Runs `body`, showing what it prints under the name of the call's release or task.
pub fn printing_for<T>(call: &Arc<Call>, body: impl FnOnce() -> T) -> T {
    let outer = PRINTER.replace(Some(call.clone()));
    let result = body();
    PRINTER.set(outer);
    result
}

/// To stderr, since stdout is for results such as manifests.
pub fn print(text: &str) {
    PRINTER.with_borrow(|call| call.as_ref().map_or_else(|| log::info(text), |call| call.reporter.say(text)));
}
