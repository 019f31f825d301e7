//! A live object seen through a rendered one, so that the two are equal unless a rendered field has drifted.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

/// Lists to which others may add, with the field that tells their items apart.
const KEYED_LISTS: &[(&str, &str)] = &[
    ("containers", "name"),
    ("initContainers", "name"),
    ("env", "name"),
    ("volumes", "name"),
    ("volumeMounts", "mountPath"),
    ("imagePullSecrets", "name"),
    ("secrets", "name"),
    ("webhooks", "name"),
];

/// Without what the server writes by itself.
pub fn without_bookkeeping(mut object: Json) -> Json {
    if let Some(metadata) = object.get_mut("metadata").and_then(Json::as_object_mut) {
        for key in ["managedFields", "resourceVersion", "uid", "generation", "creationTimestamp"] {
            metadata.shift_remove(key);
        }
    }
    object.as_object_mut().map(|fields| fields.shift_remove("status"));
    object
}

/// A rendered object as far as the server would store it as it stands.
pub fn as_stored(rendered: &Json) -> Json {
    let mut object = without_bookkeeping(rendered.clone());
    encode_string_data(&mut object);
    object
}

/// Moves a Secret's `stringData` into its `data`, as the server does. What is not text is left for it to refuse.
pub fn encode_string_data(object: &mut Json) {
    let is_text = object["stringData"].as_object().is_some_and(|texts| texts.values().all(Json::is_string));
    if object["kind"] == "Secret"
        && is_text
        && let Some(Json::Object(texts)) =
            object.as_object_mut().and_then(|fields| fields.shift_remove("stringData"))
    {
        for (key, text) in texts {
            let encoded = BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
            json_patch::merge(object, &serde_json::json!({"data": {key: encoded}}));
        }
    }
}

/// `live` with each rendered field put back. Unlike an apply, this replaces a list's item whose key has changed.
pub fn restored(live: &Json, rendered: &Json) -> Json {
    restore(live, rendered, "")
}

fn restore(live: &Json, rendered: &Json, field: &str) -> Json {
    let key = KEYED_LISTS.iter().find(|(name, _)| *name == field).map(|(_, key)| key);
    match (live, rendered, key) {
        _ if project(live, rendered, field) == *rendered => live.clone(),
        (Json::Object(stored), Json::Object(fields), _) => {
            let put_back =
                fields.iter().map(|(name, value)| (name.clone(), restore(&live[name], value, name)));
            stored.clone().into_iter().chain(put_back).collect()
        }
        (Json::Array(stored), Json::Array(items), Some(key)) => {
            let put_back = |item: &Json| match stored.iter().find(|other| other[key] == item[key]) {
                Some(twin) if field.ends_with("ontainers") || projected(twin, item) == *item => {
                    restore(twin, item, "")
                }
                _ => item.clone(),
            };
            let others = stored.iter().filter(|other| items.iter().all(|item| item[key] != other[key]));
            items.iter().map(put_back).chain(others.cloned()).collect()
        }
        _ => rendered.clone(),
    }
}

/// `live` with only the fields that `rendered` has, each written as there if it means the same.
pub fn projected(live: &Json, rendered: &Json) -> Json {
    project(live, rendered, "")
}

fn project(live: &Json, rendered: &Json, field: &str) -> Json {
    match (live, rendered) {
        (_, Json::Null) => Json::Null,
        // An empty text asks the server, or a controller, to fill it in.
        (_, Json::String(text))
            if text.is_empty() && matches!(field, "clusterIP" | "caBundle" | "namespace") =>
        {
            rendered.clone()
        }
        (Json::Null, _) if is_empty(rendered) => rendered.clone(),
        (Json::Object(_), Json::Object(fields)) => {
            let seen = fields.iter().map(|(key, value)| (key, value, project(&live[key], value, key)));
            seen.filter(|(_, value, seen)| value.is_null() || !seen.is_null())
                .map(|(key, _, seen)| (key.clone(), seen))
                .collect()
        }
        (Json::Array(stored), Json::Array(items)) => {
            match KEYED_LISTS.iter().find(|(name, _)| *name == field) {
                Some((_, key)) if items.iter().all(|item| item[key].is_string()) => {
                    let twin = |item: &Json| {
                        let named = || {
                            stored
                                .iter()
                                .filter(|other| other[key] == item[key])
                                .map(|other| project(other, item, ""))
                        };
                        named().find(|seen| seen == item).or_else(|| named().next())
                    };
                    items.iter().filter_map(twin).collect()
                }
                _ => stored
                    .iter()
                    .enumerate()
                    .map(|(at, item)| items.get(at).map_or(item.clone(), |own| project(item, own, "")))
                    .collect(),
            }
        }
        _ if is_same_amount(live, rendered, field) => rendered.clone(),
        _ => live.clone(),
    }
}

/// The server does not store such a value.
pub(super) fn is_empty(value: &Json) -> bool {
    match value {
        Json::Null => true,
        Json::Bool(flag) => !flag,
        Json::Number(number) => number.as_f64() == Some(0.0),
        Json::String(text) => text.is_empty(),
        Json::Array(items) => items.is_empty(),
        Json::Object(fields) => fields.values().all(is_empty),
    }
}

fn is_same_amount(live: &Json, rendered: &Json, field: &str) -> bool {
    const QUANTITIES: &[&str] =
        &["cpu", "memory", "storage", "sizeLimit", "divisor", "averageValue", "pods", "gpu"];
    let is_quantity = QUANTITIES.iter().any(|name| field.ends_with(name)) || field.starts_with("hugepages-");
    let may_be_respelt = is_quantity || rendered.is_number();
    may_be_respelt
        && amount(live).zip(amount(rendered)).is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-14)
}

/// A Kubernetes quantity: `500m`, `1Gi`, `0.5`.
fn amount(value: &Json) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let power = |unit: &str| {
        ["K", "M", "G", "T", "P", "E"].iter().position(|known| *known == unit).map(|at| at as i32 + 1)
    };
    let factor = match &text[digits.len()..] {
        "" => 1.0,
        "m" => 1e-3,
        "k" => 1e3,
        unit => match unit.strip_suffix('i') {
            Some(binary) => 1024_f64.powi(power(binary)?),
            None => 1000_f64.powi(power(unit)?),
        },
    };
    Some(digits.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn has_drifted(live: Json, rendered: Json) -> bool {
        projected(&live, &rendered) != rendered
    }

    #[test]
    fn normalisation_and_others_additions_are_no_drift() {
        let rendered = json!({"cpu": 0.5, "memory": "1024Mi", "paused": false, "labels": {}, "node": null,
            "containers": [{"name": "app", "ports": [{"port": 80}]}]});
        let live = json!({"cpu": "500m", "memory": "1Gi", "node": "n1", "added": 1,
            "containers": [{"name": "mesh"}, {"name": "app", "ports": [{"port": 80, "protocol": "TCP"}]}]});
        assert!(!has_drifted(live, rendered));
    }

    #[test]
    fn a_changed_missing_or_lengthened_field_is_drift() {
        assert!(has_drifted(json!({"replicas": 3}), json!({"replicas": 0})));
        assert!(has_drifted(json!({}), json!({"data": {"key": "text"}})));
        assert!(has_drifted(json!({"args": ["a", "b"]}), json!({"args": ["a"]})));
        assert!(has_drifted(json!({"version": "1.10"}), json!({"version": "1.1"})));
    }

    #[test]
    fn a_secrets_texts_are_stored_as_data() {
        assert_eq!(
            as_stored(&json!({"kind": "Secret", "stringData": {"a": "b"}})),
            json!({"kind": "Secret", "data": {"a": "Yg=="}})
        );
    }
}
