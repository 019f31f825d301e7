//! Hides secrets in results. Code works with the real values, so that writing an object back does no harm.

use base64::prelude::{BASE64_STANDARD, Engine};
use rhai::Dynamic;

use crate::redact;
use crate::script::convert;
use crate::value::Value;

const SECRET_FIELDS: [&str; 2] = ["data", "stringData"];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Notes the data of the Secret objects that a builtin returns, before code can take it out of them.
pub fn note_objects(result: &Dynamic) {
    if let Some(items) = result.read_lock::<rhai::Array>() {
        return items.iter().for_each(note_objects);
    }
    let kind = result.read_lock::<rhai::Map>().and_then(|object| object.get("kind").map(Dynamic::to_string));
    let Some(Ok(object)) = kind.filter(|kind| kind == "Secret").map(|_| convert::to_value(result)) else {
        return;
    };
    SECRET_FIELDS
        .iter()
        .filter_map(|field| object.get(field))
        .for_each(|data| redact::register_value("", data));
    for (key, encoded) in object.get("data").and_then(Value::as_map).into_iter().flatten() {
        let encoded = encoded.as_str().unwrap_or_default();
        redact::register(encoded);
        let decoded = BASE64_STANDARD.decode(encoded).ok();
        if let Some(Ok(text)) = decoded.map(String::from_utf8) {
            redact::register_under(key, &text);
        }
    }
    let applied = object.get("metadata").and_then(|metadata| metadata.get("annotations")?.get(LAST_APPLIED));
    applied.into_iter().for_each(|text| redact::register_value(LAST_APPLIED, text));
}

pub fn hidden(result: Value) -> Value {
    hide(None, &result)
}

fn hide(key: Option<&str>, value: &Value) -> Value {
    match value {
        Value::Map(map) => Value::map(map.iter().map(|(key, value)| (key.clone(), hide(Some(key), value)))),
        Value::List(items) => Value::list(items.iter().map(|item| hide(key, item))),
        _ => {
            let text = value.scalar_text().unwrap_or_default();
            let hidden = redact::hide_field(key, &text);
            if *hidden == *text { value.clone() } else { hidden.into() }
        }
    }
}
