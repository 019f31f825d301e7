//! `ctx`: what a hook, a task or late values are told.

use std::cell::RefCell;
use std::sync::Arc;

use rhai::{Dynamic, Engine, EvalAltResult, ImmutableString, Position};

use crate::diagnostic::Diagnostic;
use crate::execute::Call;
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
}

type Field = (&'static str, fn(&Arc<Call>) -> Dynamic);

const FIELDS: &[Field] = &[
    ("release", |call| call.release().map_or(Dynamic::UNIT, |release| release_view::view(release))),
    ("values", |call| convert::from_value(&call.file.values)),
    ("event", |call| call.phase.name().into()),
    ("command", |call| call.run.settings.command.into()),
    ("error", |call| call.error.clone().map_or(Dynamic::UNIT, Dynamic::from)),
    ("changed", |call| call.changed.into()),
    ("outputs", |call| Dynamic::from(Outputs(call.clone()))),
    ("kube", |_| Dynamic::from(Kube)),
];

pub fn register(engine: &mut Engine) {
    engine
        .register_type_with_name::<Context>("ctx")
        .register_type_with_name::<Kube>("ctx.kube")
        .register_type_with_name::<Outputs>("ctx.outputs")
        .register_indexer_get(field)
        .register_indexer_get(|outputs: &mut Outputs, name: ImmutableString| -> Thrown<Dynamic> {
            outputs
                .0
                .output(&name)
                .map(|value| convert::from_value(&value))
                .map_err(|error| throw(error, Position::NONE))
        })
        .register_fn("contains", |outputs: &mut Outputs, name: &str| {
            outputs.0.visible_tasks().contains_key(name)
        })
        .register_fn("keys", |outputs: &mut Outputs| -> rhai::Array {
            outputs.0.visible_tasks().into_keys().map(Into::into).collect()
        })
        .register_indexer_get(|_: &mut HeldBack, _: ImmutableString| -> Thrown<Dynamic> {
            Err(HeldBack::stop())
        });
}

fn field(context: &mut Context, name: ImmutableString) -> Thrown<Dynamic> {
    let names = || FIELDS.iter().map(|(known, _)| *known);
    let Some((_, read)) = FIELDS.iter().find(|(known, _)| *known == name) else {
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
    PRINTER.with_borrow(|call| call.as_ref().map_or_else(|| log::info(text), |call| call.say(text)));
}
