//! What the wrapped parts of a script do when they run.

use std::cell::Cell;
use std::sync::Arc;

use rhai::{
    CustomExpr, Dynamic, Engine, EvalContext, Expr, Expression, FnCallExpr, FnPtr, ImmutableString, Position,
};

use crate::diagnostic::Diagnostic;
use crate::redact;
use crate::script::closure::Frame;
use crate::script::errors::{Thrown, throw};
use crate::script::missing::{self, Reading};
use crate::script::{api, captures, convert};

/// Of the custom syntax that carries a step. No script can write it.
const KEY: &str = "step$";

thread_local! {
    static IS_CUTTING_SECRET: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone)]
pub enum Step {
    /// A chain of keys and methods, or an assignment, with the variable that it may change.
    Read(Arc<Reading>, Option<ImmutableString>),
    /// Refuses the `()` of a missing key.
    Needed,
    /// The same, for a part of a text, in which a number keeps its spelling.
    Interpolated,
    /// Refuses only that of a misspelt key.
    Compared,
    /// The text whose parts a method such as `split` takes.
    Whole,
    /// The chain around that, whose result is secret if the text is.
    Parts,
    /// One round of a `for` loop with these variables.
    Round(Vec<ImmutableString>),
    /// A function for a method that locks this variable. Rhai would panic if it shared that.
    Callback(ImmutableString),
    /// A call into a module.
    Call(Position),
    /// A call of the template function of this name, with the array of its arguments.
    Sprig(ImmutableString),
}

impl Step {
    pub fn around(self, inner: Expr, position: Position) -> Expr {
        let custom = CustomExpr {
            inputs: [inner].into_iter().collect(),
            tokens: [KEY.into()].into_iter().collect(),
            state: Dynamic::from(self),
            scope_may_be_changed: false,
            self_terminated: false,
        };
        Expr::Custom(Box::new(custom), position)
    }

    fn run(&self, context: &mut EvalContext, inner: &Expression) -> Thrown<Dynamic> {
        match self {
            Self::Read(reading, changes) => {
                let result = reading.run(|| context.eval_expression_tree(inner));
                changes.iter().filter_map(|name| context.scope().get(name)).for_each(captures::note_change);
                result
            }
            Self::Needed | Self::Interpolated => {
                let value = context.eval_expression_tree(inner)?;
                let refuse =
                    if matches!(self, Self::Needed) { missing::refuse } else { missing::refuse_within };
                refuse(&value).map_err(|error| throw(error, inner.position()))?;
                match value.is_float() && matches!(self, Self::Interpolated) {
                    true => convert::float_text(&value)
                        .map(Dynamic::from)
                        .map_err(|error| throw(error, inner.position())),
                    false => Ok(value),
                }
            }
            Self::Compared => {
                let value = context.eval_expression_tree(inner)?;
                missing::refuse_mistake(&value)
                    .map(|()| value)
                    .map_err(|error| throw(error, inner.position()))
            }
            Self::Whole => context.eval_expression_tree(inner).inspect(|whole| {
                IS_CUTTING_SECRET
                    .set(whole.as_immutable_string_ref().is_ok_and(|text| redact::is_secret(&text)));
            }),
            Self::Parts => {
                let outer = IS_CUTTING_SECRET.replace(false);
                let parts = context.eval_expression_tree(inner);
                if let (true, Ok(parts)) = (IS_CUTTING_SECRET.replace(outer), &parts) {
                    convert::to_value(parts).iter().for_each(|parts| redact::register_value("", parts));
                }
                parts
            }
            Self::Round(variables) => {
                let result = context.eval_expression_tree(inner);
                // Rhai would write the next item into the variable that this round's closures share.
                for name in variables {
                    if let Some(variable) = context.scope_mut().get_mut(name) {
                        *variable = Dynamic::UNIT;
                    }
                }
                result
            }
            Self::Callback(name) => {
                let function = context.eval_expression_tree(inner)?;
                let locked = context.scope().get(name).and_then(captures::address_of);
                let shares =
                    |function: &FnPtr| function.iter_curry().any(|own| captures::address_of(own) == locked);
                if locked.is_some() && function.read_lock::<FnPtr>().is_some_and(|function| shares(&function))
                {
                    let error = Diagnostic::new(format!(
                        "this function uses `{name}` while a method of `{name}` is calling it"
                    ))
                    .help("call the method on a copy in another variable, or write a `for` loop");
                    return Err(throw(error, inner.position()));
                }
                Ok(function)
            }
            Self::Call(position) => {
                Frame::change(context.tag_mut(), |frame| frame.callers.push(*position));
                let result = context.eval_expression_tree(inner);
                Frame::change(context.tag_mut(), |frame| _ = frame.callers.pop());
                result
            }
            Self::Sprig(name) => {
                let arguments = context.eval_expression_tree(inner)?.cast::<rhai::Array>();
                api::sprig(name, &arguments).map_err(|error| throw(error, inner.position()))
            }
        }
    }
}

/// Rhai has no functions that take any number of arguments, so `sprig` is no module.
pub fn sprig_call(call: &FnCallExpr, position: Position) -> Expr {
    Step::Sprig(call.name.clone())
        .around(Expr::Array(call.args.iter().cloned().collect(), position), position)
}

pub fn register(engine: &mut Engine) {
    engine.register_custom_syntax_with_state_raw(
        KEY,
        |_, _, _| Ok(None),
        false,
        |context, inputs, state| match (state.read_lock::<Step>(), inputs) {
            (Some(step), [inner]) => step.run(context, inner),
            _ => Ok(Dynamic::UNIT),
        },
    );
}
