//! What a CRD defines, and what replacing one with another would do.

mod additive;
mod age;
mod manager;
mod pruning;
#[cfg(test)]
pub mod samples;

use std::collections::BTreeSet;

pub use additive::only_adds;
pub use age::{REPLACED, replaced_after, why_older};
pub use manager::{Manager, has_injected_ca, other_manager};
pub use pruning::{Loss, defines, losses, remove_defaults};
use serde_json::Value as Json;

use super::projection::is_empty;
use super::{Kind, items, text};

pub fn is_crd(object: &Json) -> bool {
    text(object, "/kind") == "CustomResourceDefinition"
        && text(object, "/apiVersion").starts_with("apiextensions.k8s.io/")
}

/// One for each served version.
pub fn kinds(crd: &Json) -> impl Iterator<Item = Kind> {
    items(crd, "/spec/versions").iter().filter(|version| version["served"] == true).map(|version| Kind {
        api_version: format!("{}/{}", text(crd, "/spec/group"), text(version, "/name")),
        name: text(crd, "/spec/names/kind").into(),
    })
}

fn version_named<'a>(crd: &'a Json, name: &str) -> Option<&'a Json> {
    items(crd, "/spec/versions").iter().find(|version| version["name"] == name)
}

/// Whether the server stores two parts of a CRD alike.
fn is_same(one: &Json, other: &Json) -> bool {
    (is_empty(one) && is_empty(other)) || tidy(one, false) == tidy(other, false)
}

/// The part of a CRD that says what it is, written the same way before and after the server has stored it.
pub fn definition(crd: &Json) -> Json {
    definition_without(crd, None)
}

fn definition_without(crd: &Json, left_out: Option<&str>) -> Json {
    let fields =
        crd["spec"].as_object().into_iter().flatten().filter(|(key, _)| Some(key.as_str()) != left_out);
    let mut spec = if crd["spec"].is_object() { tidy_fields(fields, false) } else { Json::Null };
    if let Some(fields) = spec.as_object_mut() {
        // An operator fills in where its conversion webhook is.
        let strategy = Some(text(crd, "/spec/conversion/strategy")).filter(|strategy| *strategy == "Webhook");
        fields.shift_remove("conversion");
        fields.extend(
            strategy.map(|strategy| ("conversion".into(), serde_json::json!({"strategy": strategy}))),
        );
    }
    if let Some(names) = spec.get_mut("names").and_then(Json::as_object_mut) {
        let kind = text(crd, "/spec/names/kind");
        names.entry("listKind").or_insert(format!("{kind}List").into());
        names.entry("singular").or_insert(kind.to_lowercase().into());
    }
    serde_json::json!({"apiVersion": crd["apiVersion"], "kind": crd["kind"], "metadata": {"name": super::name(crd)}, "spec": spec})
}

/// Drops the empty values that the server drops. The keys of `properties` are the user's, and all stay.
fn tidy(value: &Json, keys_are_names: bool) -> Json {
    match value {
        Json::Object(fields) => tidy_fields(fields.iter(), keys_are_names),
        Json::Array(items) => items.iter().map(|item| tidy(item, keys_are_names)).collect(),
        Json::Number(number) => match number.as_f64() {
            Some(whole) if whole.fract() == 0.0 && whole.abs() < 1e15 => (whole as i64).into(),
            other => other.into(),
        },
        other => other.clone(),
    }
}

fn tidy_fields<'a>(fields: impl Iterator<Item = (&'a String, &'a Json)>, keys_are_names: bool) -> Json {
    const MEANT_EVEN_IF_EMPTY: &[&str] =
        &["default", "enum", "example", "minimum", "maximum", "status", "subresources"];
    let tidied = fields.filter_map(|(key, value)| match key.as_str() {
        _ if keys_are_names => Some((key.clone(), tidy(value, false))),
        "subresources" | "properties" if value.as_object().is_none_or(|fields| fields.is_empty()) => None,
        "properties" => Some((key.clone(), tidy(value, true))),
        name if MEANT_EVEN_IF_EMPTY.contains(&name) && !value.is_null() => {
            Some((key.clone(), tidy(value, true)))
        }
        _ => Some((key.clone(), tidy(value, false))).filter(|(_, value)| !is_empty(value)),
    });
    tidied.collect()
}

/// Whether `stored` defines all that `shipped` does, and no more.
pub fn is_current(stored: &Json, shipped: &Json) -> bool {
    // Schemas are large, and mostly stored as they were sent.
    let same_versions = stored["spec"]["versions"] == shipped["spec"]["versions"];
    let [mut stored, shipped] =
        [stored, shipped].map(|crd| definition_without(crd, same_versions.then_some("versions")));
    if shipped["spec"].get("conversion").is_none() {
        stored["spec"].as_object_mut().map(|spec| spec.shift_remove("conversion"));
    }
    stored == shipped
}

/// Why replacing `stored` with `shipped` would lose data, if it would.
pub fn unsafe_change(stored: &Json, shipped: &Json) -> Option<String> {
    let (old, new) = (text(stored, "/spec/scope"), text(shipped, "/spec/scope"));
    if old != new {
        return Some(format!("changes its scope from {old} to {new}"));
    }
    let is_kept =
        |version: &Json| items(shipped, "/spec/versions").iter().any(|kept| kept["name"] == *version);
    let dropped = items(stored, "/status/storedVersions").iter().find(|version| !is_kept(version))?;
    Some(format!("drops the stored version {}", dropped.as_str().unwrap_or_default()))
}

/// The fields, such as "v1: spec.glaze", that a version has in `stored` and no longer has in `shipped`.
pub fn removed_fields(stored: &Json, shipped: &Json) -> BTreeSet<String> {
    let mut removed = BTreeSet::new();
    for old in items(stored, "/spec/versions") {
        if let Some(new) = version_named(shipped, text(old, "/name")) {
            let [before, after] = [old, new].map(|version| &version["schema"]["openAPIV3Schema"]);
            find_removed(before, after, &format!("{}: ", text(old, "/name")), &mut removed);
        }
    }
    removed
}

fn find_removed(old: &Json, new: &Json, path: &str, removed: &mut BTreeSet<String>) {
    let dot = if path.ends_with(' ') { "" } else { "." };
    for (name, schema) in old["properties"].as_object().into_iter().flatten() {
        match new["properties"].get(name) {
            Some(kept) => find_removed(schema, kept, &format!("{path}{dot}{name}"), removed),
            None if new["x-kubernetes-preserve-unknown-fields"] == true => {}
            None => _ = removed.insert(format!("{path}{dot}{name}")),
        }
    }
    for key in ["items", "additionalProperties"].into_iter().filter(|key| old[key].is_object()) {
        find_removed(&old[key], &new[key], &format!("{path}[]"), removed);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(version: &str, properties: Json) -> Json {
        let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": properties}}}});
        json!({"spec": {"scope": "Namespaced", "names": {"kind": "Kiln"}, "versions": [{"name": version, "schema": schema}]},
            "status": {"storedVersions": [version]}})
    }

    #[test]
    fn what_the_server_adds_or_drops_makes_no_crd_stale() {
        let shipped =
            crd("v1", json!({"heat": {"type": "number", "nullable": false, "maximum": 9.0, "required": []}}));
        let mut stored = crd("v1", json!({"heat": {"type": "number", "maximum": 9}}));
        stored["spec"]["names"]["listKind"] = "KilnList".into();
        stored["spec"]["conversion"] = json!({"strategy": "None"});
        assert!(is_current(&stored, &shipped));
    }

    #[test]
    fn a_new_field_or_default_makes_it_stale_even_if_empty() {
        let stored = crd("v1", json!({"lit": {"type": "boolean"}}));
        assert!(!is_current(&stored, &crd("v1", json!({"lit": {"type": "boolean"}, "any": {}}))));
        assert!(!is_current(&stored, &crd("v1", json!({"lit": {"type": "boolean", "default": false}}))));
    }

    #[test]
    fn lost_versions_and_fields_are_named() {
        let stored = crd("v1", json!({"heat": {}, "pots": {"items": {"properties": {"glaze": {}}}}}));
        assert_eq!(unsafe_change(&stored, &crd("v2", json!({}))).unwrap(), "drops the stored version v1");
        let removed = removed_fields(&stored, &crd("v1", json!({"pots": {"items": {}}})));
        assert_eq!(Vec::from_iter(removed), ["v1: spec.heat", "v1: spec.pots[].glaze"]);
    }
}
