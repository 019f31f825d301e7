//! Whether a change to a CRD only adds: every object that is valid and kept whole before it still is after it.
//!
//! Each rule names a change that is known to be safe. Any other change does not count as adding.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::{definition, is_same, manager, version_named};
use crate::object::{items, text};

const PRESERVES: &str = "x-kubernetes-preserve-unknown-fields";
const DOCUMENTATION: [&str; 4] = ["description", "title", "example", "externalDocs"];

/// The error says what `shipped` does other than add, such as "removes v1: spec.glaze".
type Verdict = Result<(), String>;

pub fn only_adds(stored: &Json, shipped: &Json) -> Verdict {
    let (old, new) = (&stored["spec"], &shipped["spec"]);
    for key in keys(old, new) {
        match key {
            "names" => names(stored, shipped)?,
            "conversion" => require(keeps_conversion(stored, shipped), || "changes the conversion".into())?,
            "versions" => versions(stored, shipped)?,
            _ => require(is_same(&old[key], &new[key]), || format!("changes `{key}`"))?,
        }
    }
    Ok(())
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(problem()) }
}

fn keys<'a>(old: &'a Json, new: &'a Json) -> BTreeSet<&'a str> {
    [old, new]
        .into_iter()
        .filter_map(Json::as_object)
        .flat_map(|map| map.keys())
        .map(String::as_str)
        .collect()
}

fn is_subset(few: &Json, many: &Json) -> bool {
    items(few, "").iter().all(|one| items(many, "").iter().any(|other| is_same_value(one, other)))
}

/// Compares an object's own data, in which 0, `false` and "" are values.
fn is_same_value(one: &Json, other: &Json) -> bool {
    one == other || ((one.is_f64() || other.is_f64()) && one.as_f64() == other.as_f64())
}

fn names(stored: &Json, shipped: &Json) -> Verdict {
    // The definition has the names that the server fills in.
    let [old, new] = [stored, shipped]
        .map(|crd| definition(&serde_json::json!({"spec": {"names": crd["spec"]["names"]}})))
        .map(|mut crd| crd["spec"]["names"].take());
    keys(&old, &new).into_iter().try_for_each(|key| match key {
        "shortNames" | "categories" => {
            require(is_subset(&old[key], &new[key]), || format!("removes one of `names.{key}`"))
        }
        _ => require(old[key] == new[key], || format!("changes `names.{key}`")),
    })
}

fn keeps_conversion(stored: &Json, shipped: &Json) -> bool {
    let has_webhook = |crd| text(crd, "/spec/conversion/strategy") == "Webhook";
    let address = |crd: &Json| {
        let client = &crd["spec"]["conversion"]["webhook"]["clientConfig"];
        let port = client["service"]["port"].as_u64().unwrap_or(443);
        (
            ["/url", "/service/namespace", "/service/name", "/service/path"]
                .map(|at| text(client, at).to_owned()),
            port,
        )
    };
    let reviews = "/spec/conversion/webhook/conversionReviewVersions";
    match (has_webhook(stored), has_webhook(shipped)) {
        (false, is_added) => !is_added,
        // What an operator has filled in is no part of the chart, and stays.
        (true, _) if manager::has_foreign_webhook(stored) => true,
        (true, is_kept) => {
            is_kept
                && address(stored) == address(shipped)
                && items(stored, reviews) == items(shipped, reviews)
        }
    }
}

fn versions(stored: &Json, shipped: &Json) -> Verdict {
    for old in items(stored, "/spec/versions") {
        let name = text(old, "/name");
        let new = version_named(shipped, name).ok_or_else(|| format!("removes the version {name}"))?;
        for key in keys(old, new) {
            let (before, after) = (&old[key], &new[key]);
            let changes = || format!("changes `{key}` of the version {name}");
            match key {
                "schema" if stored["spec"]["preserveUnknownFields"] == true => {
                    require(is_same(before, after), changes)?
                }
                "schema" => {
                    let root = Place { version: name, path: String::new(), inherits_unknown: false };
                    schema(&before["openAPIV3Schema"], &after["openAPIV3Schema"], &root)?
                }
                "served" => require(before != true || after == true, || format!("stops serving {name}"))?,
                "storage" => require(is_same(before, after), || "changes the storage version".into())?,
                "deprecated" => require(before != true || after == true, changes)?,
                "deprecationWarning" => {}
                "selectableFields" => require(is_subset(before, after), changes)?,
                "additionalPrinterColumns" => {
                    let names = |columns| items(columns, "").iter().map(|one| one["name"].clone()).collect();
                    require(is_subset(&names(before), &names(after)), || {
                        format!("removes a printer column of {name}")
                    })?
                }
                // With a new status subresource, the server ignores the `status` that a client writes.
                "subresources" => {
                    let is_kept =
                        |key| before[key] == after[key] || (key == "scale" && before[key].is_null());
                    require(keys(before, after).into_iter().all(is_kept), changes)?
                }
                _ => require(is_same(before, after), changes)?,
            }
        }
    }
    Ok(())
}

struct Place<'a> {
    version: &'a str,
    path: String,
    /// The items of a list that preserves unknown fields do so too.
    inherits_unknown: bool,
}

impl Place<'_> {
    fn field(&self, name: &str) -> Self {
        let dot = if self.path.is_empty() { "" } else { "." };
        Self { version: self.version, path: format!("{}{dot}{name}", self.path), inherits_unknown: false }
    }

    fn element(&self, inherits_unknown: bool) -> Self {
        Self { version: self.version, path: format!("{}[]", self.path), inherits_unknown }
    }
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.version, if self.path.is_empty() { "the whole object" } else { &self.path })
    }
}

fn schema(old: &Json, new: &Json, place: &Place) -> Verdict {
    let keeps_unknown = old[PRESERVES] == true || place.inherits_unknown;
    for key in keys(old, new) {
        let (before, after) = (&old[key], &new[key]);
        match key {
            "properties" => properties(old, new, keeps_unknown, place)?,
            "items" | "additionalProperties" if before.is_object() && after.is_object() => {
                schema(before, after, &place.element(key == "items" && keeps_unknown))?
            }
            "required" => {
                if let Some(name) = items(after, "").iter().find(|name| !items(before, "").contains(name)) {
                    return Err(format!("requires {}", place.field(text(name, ""))));
                }
            }
            "additionalProperties" if before.is_null() && after.is_object() && !keeps_unknown => {}
            _ => require(keyword_adds(key, before, after), || format!("changes `{key}` of {place}"))?,
        }
    }
    Ok(())
}

fn properties(old: &Json, new: &Json, keeps_unknown: bool, place: &Place) -> Verdict {
    let is_resource = place.path.is_empty() || old["x-kubernetes-embedded-resource"] == true;
    // A default makes the field appear in existing objects, which these keywords would notice.
    let counts_fields = ["maxProperties", "enum", "oneOf", "not"].iter().any(|key| !new[key].is_null());
    for name in keys(&old["properties"], &new["properties"]) {
        let place = place.field(name);
        // Every resource has these, whether its schema says so or not.
        let implied = match name {
            "apiVersion" | "kind" if is_resource => Some(serde_json::json!({"type": "string"})),
            "metadata" if is_resource => Some(serde_json::json!({"type": "object"})),
            _ => None,
        };
        match [old, new].map(|side| side["properties"].get(name).or(implied.as_ref())) {
            [Some(before), Some(after)] => schema(before, after, &place)?,
            [_, None] => return Err(format!("removes {place}")),
            [None, Some(added)] if keeps_unknown || !old["additionalProperties"].is_null() => {
                require(accepts_anything(added), || format!("restricts {place}, which could hold anything"))?
            }
            [None, Some(added)] => require(!counts_fields || added["default"].is_null(), || {
                format!("gives {place} a default, which may make existing objects invalid")
            })?,
        }
    }
    Ok(())
}

fn accepts_anything(schema: &Json) -> bool {
    let is_harmless = |key| key == PRESERVES || key == "nullable" || DOCUMENTATION.contains(&key);
    schema[PRESERVES] == true && keys(schema, schema).into_iter().all(is_harmless)
}

/// For the keywords that hold no schema of a field.
fn keyword_adds(key: &str, old: &Json, new: &Json) -> bool {
    let is_dropped = new.is_null() || new == "" || new.as_array().is_some_and(Vec::is_empty);
    let limits = old.as_f64().zip(new.as_f64());
    let is_same_or = |default: &str| old.as_str().unwrap_or(default) == new.as_str().unwrap_or(default);
    match key {
        _ if DOCUMENTATION.contains(&key) => true,
        "default" => is_same_value(old, new),
        "additionalProperties" => old == new,
        "maximum" | "maxLength" | "maxItems" | "maxProperties" => {
            is_dropped || limits.is_some_and(|(old, new)| new >= old)
        }
        "minimum" => is_dropped || limits.is_some_and(|(old, new)| new <= old),
        "minLength" | "minItems" | "minProperties" => {
            new.as_f64().unwrap_or(0.0) <= old.as_f64().unwrap_or(0.0)
        }
        "exclusiveMaximum" | "exclusiveMinimum" | "uniqueItems" => new != true || old == true,
        "nullable" | PRESERVES => old != true || new == true,
        "enum" | "anyOf" => is_dropped || (!items(old, "").is_empty() && is_subset(old, new)),
        "allOf" => is_subset(new, old),
        "pattern" | "multipleOf" | "oneOf" | "not" => is_dropped || is_same_value(old, new),
        "format" => is_dropped || old == new || (new == "int64" && (old.is_null() || old == "int32")),
        "x-kubernetes-list-type" => is_same_or("atomic"),
        "x-kubernetes-map-type" => is_same_or("granular"),
        "x-kubernetes-validations" => {
            let rules = |rules| {
                let rule = |one: &Json| serde_json::json!([one["rule"], one["optionalOldSelf"] == true]);
                items(rules, "").iter().map(rule).collect()
            };
            is_subset(&rules(new), &rules(old))
        }
        _ => is_same(old, new),
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{kiln, patched, with_spec, yaml};
    use super::*;

    /// Between two schemas of the field `spec.heat`.
    fn of_field(old: &str, new: &str) -> Verdict {
        let [old, new] = [old, new].map(|one| with_spec(&format!("properties: {{heat: {{{one}}}}}")));
        only_adds(&old, &new)
    }

    #[test]
    fn a_looser_field_adds_and_the_way_back_does_not() {
        for (tight, loose) in [
            ("properties: {a: {}}", "properties: {a: {}, b: {type: string}}"),
            ("type: object", "type: object, properties: {b: {default: 1}}"),
            ("type: object", "type: object, properties: {b: {required: [c], properties: {c: {}}}}"),
            ("items: {properties: {a: {}}}", "items: {properties: {a: {}, description: {}}}"),
            ("additionalProperties: {maxLength: 1}", "additionalProperties: {maxLength: 2}"),
            ("type: object", "type: object, additionalProperties: {type: string}"),
            ("required: [a, b]", "required: [b]"),
            ("enum: [a]", "enum: [b, a]"),
            ("enum: [0]", "enum: [0, false]"),
            ("enum: [a]", ""),
            ("maximum: 9", "maximum: 9.5"),
            ("maxItems: 0", ""),
            ("minimum: 0", "minimum: -1"),
            ("minimum: 0", ""),
            ("minLength: 1", "minLength: 0"),
            ("maximum: 9, exclusiveMaximum: true", "maximum: 9"),
            ("pattern: ^a", ""),
            ("format: int32", "format: int64"),
            ("format: date", ""),
            ("", "nullable: true"),
            ("", "x-kubernetes-preserve-unknown-fields: true"),
            ("anyOf: [{required: [a]}]", "anyOf: [{required: [a]}, {required: [b]}]"),
            ("oneOf: [{required: [a]}]", ""),
            ("x-kubernetes-validations: [{rule: a}, {rule: b}]", "x-kubernetes-validations: [{rule: b}]"),
        ] {
            assert_eq!(of_field(tight, loose), Ok(()), "{tight} -> {loose}");
            assert!(of_field(loose, tight).is_err(), "{loose} -> {tight}");
        }
    }

    #[test]
    fn what_no_object_notices_adds_both_ways() {
        for (one, other) in [
            ("description: a", "description: b, title: c"),
            ("maximum: 9, nullable: false, required: [], minItems: 0", "maximum: 9.0"),
            ("x-kubernetes-list-type: atomic", ""),
            ("x-kubernetes-map-type: granular", ""),
            ("x-kubernetes-validations: [{rule: a, message: b}]", "x-kubernetes-validations: [{rule: a}]"),
        ] {
            assert_eq!([of_field(one, other), of_field(other, one)], [Ok(()), Ok(())], "{one}");
        }
    }

    #[test]
    fn any_other_change_of_a_field_adds_in_neither_direction() {
        for (one, other) in [
            ("type: string", "type: integer"),
            ("type: integer", "x-kubernetes-int-or-string: true"),
            ("default: false", ""),
            ("default: 1", "default: 2"),
            ("pattern: ^a", "pattern: ^b"),
            ("x-kubernetes-validations: [{rule: a}]", "x-kubernetes-validations: [{rule: b}]"),
            ("x-kubernetes-list-type: set", ""),
            ("x-kubernetes-list-map-keys: [a]", "x-kubernetes-list-map-keys: [a, b]"),
            ("x-kubernetes-map-type: atomic", ""),
            ("x-kubernetes-embedded-resource: true", ""),
            ("oneOf: [{required: [a]}]", "oneOf: [{required: [a]}, {required: [b]}]"),
            ("additionalProperties: {type: string}", "properties: {a: {type: string}}"),
            ("x-not-invented-yet: 1", ""),
        ] {
            assert!(of_field(one, other).is_err() && of_field(other, one).is_err(), "{one}");
        }
    }

    #[test]
    fn a_new_field_does_not_add_where_existing_objects_may_break() {
        let open = "x-kubernetes-preserve-unknown-fields: true";
        let restricts = |path| Err(format!("restricts v1: {path}, which could hold anything"));
        let typed = "properties: {a: {type: string}}";
        assert_eq!(of_field(open, &format!("{open}, {typed}")), restricts("spec.heat.a"));
        assert_eq!(
            of_field(&format!("{open}, items: {{}}"), &format!("{open}, items: {{{typed}}}")),
            restricts("spec.heat[].a")
        );
        assert_eq!(of_field(open, &format!("{open}, properties: {{a: {{{open}}}}}")), Ok(()));
        assert!(of_field("maxProperties: 1", "maxProperties: 1, properties: {a: {default: 1}}").is_err());
        assert_eq!(of_field("", &format!("{typed}, required: [a]")), Err("requires v1: spec.heat.a".into()));
    }

    #[test]
    fn changes_outside_the_fields() {
        const V1: &str = "/spec/versions/0";
        let in_v1 = |key: &str| format!("{V1}/{key}");
        let root = |name: &str| format!("{V1}/schema/openAPIV3Schema/properties/{name}");
        for (at, value, forth, back) in [
            ("/spec/versions/1".into(), "{name: v2, served: true}", "", "removes the version v2"),
            (in_v1("served"), "false", "stops serving v1", ""),
            (in_v1("storage"), "false", "changes the storage version", "changes the storage version"),
            (in_v1("deprecated"), "true", "", "changes `deprecated` of the version v1"),
            (in_v1("additionalPrinterColumns"), "[{name: Heat}]", "", "removes a printer column of v1"),
            (in_v1("subresources"), "{scale: {a: b}}", "", "changes `subresources` of the version v1"),
            (
                in_v1("subresources"),
                "{status: {}}",
                "changes `subresources` of the version v1",
                "changes `subresources` of the version v1",
            ),
            (root("metadata"), "{type: object}", "", ""),
            (root("kind"), "{type: string, enum: [A]}", "changes `enum` of v1: kind", ""),
            (root("status"), "{type: object}", "", "removes v1: status"),
            ("/spec/scope".into(), "Cluster", "changes `scope`", "changes `scope`"),
            ("/spec/names/shortNames".into(), "[k]", "", "removes one of `names.shortNames`"),
            ("/spec/names/listKind".into(), "KilnList", "", ""),
            ("/spec/names/singular".into(), "oven", "changes `names.singular`", "changes `names.singular`"),
            ("/spec/conversion".into(), "{strategy: None}", "", ""),
            (
                "/spec/conversion".into(),
                "{strategy: Webhook}",
                "changes the conversion",
                "changes the conversion",
            ),
        ] {
            let (plain, changed) = (kiln(), patched(kiln(), &at, value));
            let found = [only_adds(&plain, &changed), only_adds(&changed, &plain)];
            assert_eq!(found.map(|one| one.err().unwrap_or_default()), [forth, back], "{at}: {value}");
        }
    }

    #[test]
    fn what_others_filled_into_the_conversion_is_no_change() {
        let with_client = |client: &str| {
            let conversion = format!("{{strategy: Webhook, webhook: {{clientConfig: {client}}}}}");
            patched(kiln(), "/spec/conversion", &conversion)
        };
        let mut stored = with_client("{caBundle: abcd, service: {name: a, port: 443}}");
        assert_eq!(only_adds(&stored, &with_client("{caBundle: Cg==, service: {name: a}}")), Ok(()));
        assert!(only_adds(&stored, &with_client("{service: {name: b}}")).is_err());
        stored["metadata"]["managedFields"] =
            yaml("[{manager: operator, fieldsV1: {'f:spec': {'f:conversion': {'f:strategy': {}}}}}]");
        assert_eq!(only_adds(&stored, &kiln()), Ok(()));
    }
}
