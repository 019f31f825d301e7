//! Calls a script's functions for the run, and reads their answers.

use std::sync::Arc;

use rhai::{Dynamic, Engine};
use serde_json::Value as Json;

use super::api::{self, Context};
use super::closure::Closure;
use super::{Host, convert, definition, missing, release_view};
use crate::cluster::missing_field;
use crate::diagnostic::{Diagnostic, Locate, Result, Span};
use crate::hooks::{Call, Function, Phase};
use crate::log;
use crate::model::Release;
use crate::plan::Purpose;
use crate::value::Value;

/// A closure with all that it needs to run after the script's top level has ended.
pub struct Bound {
    pub host: Arc<Host>,
    pub engine: Arc<Engine>,
    pub closure: Closure,
}

impl Bound {
    fn ask(&self, phase: Phase, object: &Json, release: &Release) -> Result<Dynamic> {
        let offered = vec![convert::from_json(object), release_view::view(release)];
        Ok(self.closure.call(&self.host, &self.engine, phase, None, offered)?.unwrap_or_default())
    }
}

impl Function for Bound {
    fn place(&self) -> &Span {
        &self.closure.span
    }

    fn dir(&self) -> &std::path::Path {
        &self.closure.dir
    }

    fn definition(&self) -> (String, Vec<Value>) {
        (definition::text(&self.closure.span, &self.host.sources.all()), self.closure.captured())
    }

    fn patch(&self, object: &Json, release: &Release) -> Result<Option<Json>> {
        // So that `o.metadata.labels.team = "web"` works on an object that has no labels.
        let is_lacking = |key: &&str| object["metadata"].is_object() && object["metadata"][key].is_null();
        let lent: Vec<_> = ["labels", "annotations"].into_iter().filter(is_lacking).collect();
        let (mut offered, empty) = (object.clone(), serde_json::json!({}));
        lent.iter().for_each(|key| offered["metadata"][key] = empty.clone());
        let answer = self.ask(Phase::Patch, &offered, release)?;
        if answer.as_bool() == Ok(false) {
            return Ok(None);
        }
        let refuse = |message: String| Diagnostic::new(message).at(&self.closure.span);
        missing::refuse(&answer)?;
        // Nothing is what an `if` with no `else` gives, so it must not mean that the object goes.
        if !answer.is_map() {
            return Err(refuse(format!(
                "a patch must return the object, but this gives {}",
                convert::kind(&answer)
            ))
            .help("end it with the object, or with `false` to drop it: |o| { o.spec.replicas = 2; o }"));
        }
        let mut patched = convert::to_value(&answer).at(&self.closure.span)?.to_json();
        if let Some(metadata) = patched.get_mut("metadata").and_then(Json::as_object_mut) {
            for key in lent {
                if metadata.get(key) == Some(&empty) {
                    metadata.shift_remove(key);
                    metadata.extend(object["metadata"].get(key).map(|null| (key.into(), null.clone())));
                }
            }
        }
        match missing_field(&patched).filter(|_| missing_field(object).is_none()) {
            Some(field) => Err(refuse(format!("this patch gives an object with no `{field}`"))),
            None => Ok(Some(patched)),
        }
    }

    fn check(&self, object: &Json, release: &Release) -> Result<()> {
        let answer = self.ask(Phase::Policy, object, release)?;
        let reason = match answer.as_bool() {
            Ok(true) => return Ok(()),
            Ok(false) => "it gives no reason".into(),
            _ if answer.is_unit() || answer.is_string() => answer.to_string(),
            _ => match answer.read_lock::<rhai::Array>() {
                Some(reasons) => reasons.iter().map(Dynamic::to_string).collect::<Vec<_>>().join("; "),
                None => format!(
                    "it must return a reason, `false`, `true` or nothing, but gives {}",
                    convert::kind(&answer)
                ),
            },
        };
        if reason.is_empty() { Ok(()) } else { Err(Diagnostic::new(reason).at(&self.closure.span)) }
    }

    fn call(&self, call: &Arc<Call>) -> Result<Option<Value>> {
        let context = Dynamic::from(Context::of(call));
        let result = api::printing_for(Some(call), || {
            self.closure.call(&self.host, &self.engine, call.phase, Some(call), vec![context])
        })?;
        let Some(result) = result else { return Ok(None) };
        if call.phase == Phase::LateValues {
            missing::refuse_within(&result).map_err(|error| error.called_from(self.closure.span.caller()))?;
        }
        let value = match call.phase {
            Phase::LateValues if !result.is_map() => Err(Diagnostic::new(format!(
                "late values must be a map, but this function gives {}",
                convert::kind(&result)
            ))),
            Phase::LateValues | Phase::Task => convert::to_value(&result),
            _ => Ok(Value::Null),
        };
        if let (Phase::LateValues, Some(path)) =
            (call.phase, value.as_ref().ok().and_then(|_| first_nothing(&result)))
        {
            let message = format!("the late value `{path}` is `()`, which would remove the chart's own");
            let error = Diagnostic::new(message)
                .at(&self.closure.span)
                .help("give it a value, or leave the key out")
                .help("to remove the chart's value, spell the `()` out: `key: ()` or `key: found ?? ()`");
            // A plan may be asking for what an earlier release has yet to make.
            if call.services.command.purpose != Purpose::Compare {
                return Err(error);
            }
            log::warn(&error);
        }
        value.map(Some).at(&self.closure.span)
    }
}

/// The path of the first `()` among a map's values that the script does not spell out.
fn first_nothing(values: &Dynamic) -> Option<String> {
    values.as_map_ref().ok()?.iter().find_map(|(key, value)| match value.is_unit() {
        true => (!missing::is_written(value)).then(|| key.to_string()),
        false => first_nothing(value).map(|rest| format!("{key}.{rest}")),
    })
}
