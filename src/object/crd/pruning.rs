//! What an object loses because the server holds another CRD than the one it was written for.

use serde_json::Value as Json;

use super::{kinds, version_named};
use crate::object::{Kind, text};

#[derive(Debug, PartialEq)]
pub enum Loss {
    /// The server prunes it, such as `spec.pots[0].glaze`.
    Field(String),
    /// The server does not serve it.
    Version(String),
}

/// Whether `object` is of the CRD's kind, in any version.
pub fn defines(crd: &Json, object: &Json) -> bool {
    object["kind"] == crd["spec"]["names"]["kind"]
        && text(object, "/apiVersion").split_once('/').is_some_and(|(group, _)| crd["spec"]["group"] == group)
}

/// What `shipped` keeps of `object` and `stored` does not. No upgrade would save what both of them prune.
pub fn losses(stored: &Json, shipped: &Json, object: &Json) -> Vec<Loss> {
    let kind = Kind::of(object);
    let version = kind.api_version.split_once('/').map_or("", |(_, version)| version);
    let root = |crd| Schema::root(crd, version).filter(|_| kinds(crd).any(|served| served == kind));
    let mut found = Vec::new();
    match (root(stored), root(shipped)) {
        (_, None) => {}
        (None, _) => found.push(Loss::Version(version.into())),
        (Some(stored), Some(shipped)) => find_pruned(object, stored, shipped, "", &mut found),
    }
    found
}

/// Takes out each field that only has the value which the CRD gives it by default.
pub fn remove_defaults(crd: &Json, object: &mut Json) {
    fn remove(value: &mut Json, schema: Schema) {
        match value {
            Json::Array(items) => items.iter_mut().for_each(|item| remove(item, schema.item())),
            Json::Object(fields) => fields.retain(|name, inner| {
                let Some(field) = schema.field(name) else { return true };
                let is_default = field.node.get("default") == Some(inner);
                remove(inner, field);
                !is_default
            }),
            _ => {}
        }
    }
    let version = text(object, "/apiVersion").rsplit('/').next().unwrap_or_default().to_owned();
    Schema::root(crd, &version).into_iter().for_each(|root| remove(object, root));
}

/// How the server treats a value, after its own pruning algorithm.
#[derive(Clone, Copy)]
struct Schema<'a> {
    node: &'a Json,
    keeps_unknown: bool,
    is_resource: bool,
}

impl<'a> Schema<'a> {
    const KEEPS_ALL: Self = Self { node: &Json::Null, keeps_unknown: true, is_resource: false };

    fn of(node: &'a Json) -> Self {
        let keeps_unknown = node["x-kubernetes-preserve-unknown-fields"] == true;
        Self { node, keeps_unknown, is_resource: node["x-kubernetes-embedded-resource"] == true }
    }

    fn root(crd: &'a Json, version: &str) -> Option<Self> {
        let node = &version_named(crd, version)?["schema"]["openAPIV3Schema"];
        let never_prunes = crd["spec"]["preserveUnknownFields"] == true;
        Some(if never_prunes { Self::KEEPS_ALL } else { Self { is_resource: true, ..Self::of(node) } })
    }

    /// `None` if the field is pruned.
    fn field(self, name: &str) -> Option<Self> {
        if self.is_resource && ["apiVersion", "kind", "metadata"].contains(&name) {
            return Some(Self::KEEPS_ALL);
        }
        let known = self.node["properties"].get(name).or(self.node.get("additionalProperties"));
        known.map(Self::of).or(self.keeps_unknown.then_some(Self::KEEPS_ALL))
    }

    fn item(self) -> Self {
        let item = Self::of(&self.node["items"]);
        Self { keeps_unknown: item.keeps_unknown || self.keeps_unknown, ..item }
    }
}

fn find_pruned(value: &Json, stored: Schema, shipped: Schema, path: &str, found: &mut Vec<Loss>) {
    for (name, inner) in value.as_object().into_iter().flatten().filter(|(_, inner)| !inner.is_null()) {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        match (stored.field(name), shipped.field(name)) {
            (_, None) => {}
            (None, _) => found.push(Loss::Field(path)),
            (Some(stored), Some(shipped)) => find_pruned(inner, stored, shipped, &path, found),
        }
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
        find_pruned(inner, stored.item(), shipped.item(), &format!("{path}[{index}]"), found);
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples::{kiln, patched, with_spec, yaml};
    use super::*;

    const OPEN: &str = "x-kubernetes-preserve-unknown-fields: true";

    fn object(version: &str, spec: &str) -> Json {
        yaml(&format!(
            "{{apiVersion: example.com/{version}, kind: Kiln, metadata: {{name: a}}, spec: {spec}}}"
        ))
    }

    #[test]
    fn a_field_is_lost_where_the_stored_schema_prunes_it() {
        for (stored, spec, lost) in [
            ("properties: {a: {}}", "{a: 1, b: false, c: null, d: {}}", &["spec.b", "spec.d"][..]),
            ("properties: {a: {items: {properties: {b: {}}}}}", "{a: [{b: 1}, {c: 1}]}", &["spec.a[1].c"]),
            ("additionalProperties: {properties: {b: {}}}", "{a: {b: 1, c: 1}}", &["spec.a.c"]),
            (OPEN, "{a: {b: [{c: 1}]}}", &[]),
            (&format!("{OPEN}, properties: {{a: {{}}}}"), "{a: {b: 1}, c: 1}", &["spec.a.b"]),
            (&format!("properties: {{a: {{{OPEN}, items: {{}}}}}}"), "{a: [{b: 1}]}", &[]),
            ("x-kubernetes-embedded-resource: true", "{kind: A, metadata: {name: a}, b: 1}", &["spec.b"]),
        ] {
            let expected = Vec::from_iter(lost.iter().map(|path| Loss::Field((*path).into())));
            assert_eq!(
                losses(&with_spec(stored), &with_spec(OPEN), &object("v1", spec)),
                expected,
                "{stored}"
            );
        }
    }

    #[test]
    fn what_no_upgrade_would_save_is_no_loss() {
        assert_eq!(losses(&with_spec(""), &kiln(), &object("v1", "{typo: 1}")), []);
        assert_eq!(losses(&kiln(), &kiln(), &object("v3", "{}")), []);
        let legacy = patched(with_spec(""), "/spec/preserveUnknownFields", "true");
        assert_eq!(losses(&legacy, &kiln(), &object("v1", "{heat: high}")), []);
    }

    #[test]
    fn a_version_that_is_absent_or_turned_off_is_a_loss() {
        let [off, on] = [false, true]
            .map(|served| patched(kiln(), "/spec/versions/1", &format!("{{name: v2, served: {served}}}")));
        for stored in [kiln(), off] {
            assert_eq!(losses(&stored, &on, &object("v2", "{}")), [Loss::Version("v2".into())]);
        }
    }
}
