//! CRDs for tests.

use serde_json::{Value as Json, json};

use crate::diagnostic::Source;
use crate::yaml::{Dialect, parse_value};

pub fn yaml(text: &str) -> Json {
    parse_value(&Source::new("sample", text).whole(), Dialect::Kubernetes).unwrap().to_json()
}

/// `schema` is that of its objects' `spec`, as YAML with no outer braces.
pub fn with_spec(schema: &str) -> Json {
    let schema = json!({"openAPIV3Schema": {"properties": {"spec": yaml(&format!("{{{schema}}}"))}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "kilns.example.com", "labels": {}, "annotations": {}},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Kiln", "plural": "kilns"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

pub fn kiln() -> Json {
    with_spec("properties: {heat: {type: string}}")
}

/// Sets the YAML `value` at a JSON pointer.
pub fn patched(mut crd: Json, pointer: &str, value: &str) -> Json {
    let patch = json!([{"op": "add", "path": pointer, "value": yaml(value)}]);
    json_patch::patch(&mut crd, &serde_json::from_value::<json_patch::Patch>(patch).unwrap()).unwrap();
    crd
}
