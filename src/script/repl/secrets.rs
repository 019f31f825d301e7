//! Hides secrets in results. Code works with the real values, so that writing an object back does no harm.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rhai::Dynamic;

use crate::model::Project;
use crate::redact::{self, MASK};
use crate::script::convert;
use crate::secrets::conceal;
use crate::sync::lock;
use crate::value::Value;

const SECRET_FIELDS: [&str; 2] = ["data", "stringData"];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Each secret value, with the keys that held it. Logs leave short and ordinary words alone, since hiding them
/// everywhere would mangle text. Here they are hidden under their own key, and where they are the whole result.
static KNOWN: Mutex<BTreeMap<Arc<str>, BTreeSet<String>>> = Mutex::new(BTreeMap::new());

/// Takes all of `value`, which stands under `key`, as secret.
pub fn note(key: &str, value: &Value) {
    match value {
        Value::Map(map) => map.iter().for_each(|(key, value)| note(key, value)),
        Value::List(items) => items.iter().for_each(|item| note(key, item)),
        Value::Null | Value::Bool(_) => {}
        _ => {
            conceal::value(key, value);
            lock(&KNOWN).entry(value.scalar_text().unwrap_or_default()).or_default().insert(key.into());
        }
    }
}

/// Takes as secret whatever `former` holds where `present` holds a secret now.
pub fn note_former(key: &str, present: &Value, former: &Value) {
    let Some(present) = present.as_map() else { return note(key, former) };
    for (key, inner) in present {
        former.get(key).into_iter().for_each(|former| note_former(key, inner, former));
    }
}

pub fn note_environments(project: &Project) {
    let origins = project.files.iter().flat_map(|file| &file.environment.origins.values);
    origins.filter(|origin| origin.is_secret).for_each(|origin| note("", &origin.values.to_value()));
}

/// Notes the data of the Secret objects that a builtin returns, before code can take it out of them.
pub fn note_objects(result: &Dynamic) {
    if let Some(items) = result.read_lock::<rhai::Array>() {
        return items.iter().for_each(note_objects);
    }
    let kind = result.read_lock::<rhai::Map>().and_then(|object| object.get("kind").map(Dynamic::to_string));
    let Some(Ok(object)) = kind.filter(|kind| kind == "Secret").map(|_| convert::to_value(result)) else {
        return;
    };
    SECRET_FIELDS.iter().filter_map(|field| object.get(field)).for_each(|data| note("", data));
    for (key, encoded) in object.get("data").and_then(Value::as_map).into_iter().flatten() {
        let encoded = encoded.as_str().unwrap_or_default();
        redact::register(encoded);
        let decoded = BASE64_STANDARD.decode(encoded).ok();
        if let Some(Ok(text)) = decoded.map(String::from_utf8) {
            note(key, &text.into());
        }
    }
    let applied = object.get("metadata").and_then(|metadata| metadata.get("annotations")?.get(LAST_APPLIED));
    applied.into_iter().for_each(|text| note(LAST_APPLIED, text));
}

pub fn hidden(result: Value) -> Value {
    hide(None, &result, &lock(&KNOWN))
}

fn hide(key: Option<&str>, value: &Value, known: &BTreeMap<Arc<str>, BTreeSet<String>>) -> Value {
    match value {
        Value::Map(map) => {
            Value::map(map.iter().map(|(key, value)| (key.clone(), hide(Some(key), value, known))))
        }
        Value::List(items) => Value::list(items.iter().map(|item| hide(key, item, known))),
        _ => {
            let text = value.scalar_text().unwrap_or_default();
            // With no key to go by, a number is more likely a count than the secret that has its digits.
            let is_under_its_key =
                |keys: &BTreeSet<String>| key.map_or(value.as_str().is_some(), |key| keys.contains(key));
            match redact::hide(&text) {
                _ if !text.is_empty() && known.get(&text).is_some_and(is_under_its_key) => MASK.into(),
                changed if *changed != *text => changed.into(),
                _ => value.clone(),
            }
        }
    }
}
