//! `ctx`: what a hook, a task or late values are told.

use std::cell::RefCell;
use std::sync::Arc;

use rhai::{Dynamic, Engine, EvalAltResult, ImmutableString, Position};

use self::Read::{Always, InRun};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::helmfile::ValuesRequest;
use crate::hooks::{Call, Phase};
use crate::log;
use crate::model::Release;
use crate::script::errors::{Thrown, throw};
use crate::script::{convert, missing, release_view};
use crate::value::Value;

#[derive(Clone)]
pub struct Context {
    pub phase: Phase,
    values: Value,
    release: Option<Arc<Release>>,
    /// `None` for a values file that is read ahead of the run's own reading.
    pub call: Option<Arc<Call>>,
}

impl Context {
    pub fn of(call: &Arc<Call>) -> Self {
        let (values, release) = (call.file.values.clone(), call.release().cloned());
        Self { phase: call.phase, values, release, call: Some(call.clone()) }
    }

    pub fn of_values_file(
        ValuesRequest { values, release, .. }: ValuesRequest,
        call: Option<Arc<Call>>,
    ) -> Self {
        let phase = if release.is_some() { Phase::LateValues } else { Phase::EnvironmentValues };
        Self { phase, values, release: release.cloned().map(Arc::new), call }
    }

    fn of_run(&self, field: &str, read: fn(&Arc<Call>) -> Dynamic) -> Result<Dynamic> {
        self.call.as_ref().map(read).ok_or_else(|| match self.phase {
            Phase::LateValues => needs_run(&format!("`ctx.{field}`")),
            _ => Diagnostic::new(format!("an environment's values have no `ctx.{field}`"))
                .note("these are read while the project loads"),
        })
    }
}

pub fn needs_run(what: &str) -> Diagnostic {
    Diagnostic::new(format!("{what} works only once the run reads the release's values"))
        .with_kind(ErrorKind::NeedsRun)
}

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
type Field = (&'static str, &'static str, Read);

pub enum Read {
    Always(fn(&Context) -> Dynamic),
    InRun(fn(&Arc<Call>) -> Dynamic),
}

pub const FIELDS: &[Field] = &[
    (
        "release",
        "This is the release, as a map with the keys of a YAML release. It is `()` in a task, `on_start` and \
         `on_finish`.",
        Always(|context| {
            context.release.as_ref().map_or(Dynamic::UNIT, |release| release_view::view(release))
        }),
    ),
    (
        "values",
        "These are the environment's values in the release's file. In an environment's own values file, they are \
         the layers before that file. For the release's own values, call `values(name)`.",
        Always(|context| missing::convert_for_reading(&context.values, "values")),
    ),
    (
        "event",
        "This is the hook's event, or else \"task\", \"values\", \"start\" or \"finish\".",
        Always(|context| context.phase.name().into()),
    ),
    (
        "command",
        "This is the name of the command, such as \"apply\", \"sync\", \"destroy\" or \"template\".",
        InRun(|call| call.services.command.name.into()),
    ),
    (
        "error",
        "In `postsync`, `cleanup` and `on_finish`, this is the message of a failure. Otherwise it is `()`.",
        InRun(|call| call.error.clone().map_or(Dynamic::UNIT, Dynamic::from)),
    ),
    (
        "changed",
        "This says whether the run changes the release. In `on_finish`, it says whether the run changed anything.",
        InRun(|call| call.changed.into()),
    ),
    (
        "outputs",
        "These are the results of the tasks that the release or task needs, by name. Reading a missing result is \
         an error.",
        InRun(|call| Dynamic::from(Outputs(call.clone()))),
    ),
    (
        "context",
        "This is the name of the context that `ctx.kube` and commands use, even if that is simply the current \
         context.",
        InRun(|call| call.context_name().into()),
    ),
    (
        "kube",
        "This is a client for the cluster of the release's own context.",
        Always(|_| Dynamic::from(Kube)),
    ),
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
    match read {
        Always(read) => Ok(read(context)),
        InRun(read) => context.of_run(&name, *read).map_err(|error| throw(error, Position::NONE)),
    }
}

thread_local! {
    /// Rhai does not tell its `print` who is printing.
    static PRINTER: RefCell<Option<Arc<Call>>> = const { RefCell::new(None) };
}

/// Runs `body`, showing what it prints under the name of the call's release or task.
pub fn printing_for<T>(call: Option<&Arc<Call>>, body: impl FnOnce() -> T) -> T {
    let outer = PRINTER.replace(call.cloned());
    let result = body();
    PRINTER.set(outer);
    result
}

/// To stderr, since stdout is for results such as manifests.
pub fn print(text: &str) {
    PRINTER.with_borrow(|call| call.as_ref().map_or_else(|| log::info(text), |call| call.reporter.say(text)));
}
