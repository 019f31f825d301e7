//! `env`: the chosen environment.

use std::sync::Arc;

use rhai::{Dynamic, Engine, ImmutableString, Position};

use crate::diagnostic::Diagnostic;
use crate::script::errors::{Thrown, throw};
use crate::script::{Host, missing};

/// It stands for the environment of whichever engine reads it. A test's function captures `env` when it is written,
/// but must see the environment that it is loaded in.
#[derive(Clone)]
pub struct Env;

pub fn register(engine: &mut Engine, host: &Arc<Host>) {
    let host = host.clone();
    engine.register_type_with_name::<Env>("env").register_indexer_get(
        move |_: &mut Env, field: ImmutableString| -> Thrown<Dynamic> {
            let read = match field.as_str() {
                "name" => Ok(host.environment.as_str().into()),
                "values" => {
                    host.given_values.clone().map(|values| missing::convert_for_reading(&values, "values"))
                }
                _ => Err(Diagnostic::new(format!("`env` has no field `{field}`"))
                    .suggest(&field, ["name", "values"])
                    .help("an environment variable is read with `env_var` or `required_env`")),
            };
            read.map_err(|error| throw(error, Position::NONE))
        },
    );
}
