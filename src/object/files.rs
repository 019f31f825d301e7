//! Tells the files in a folder of manifests that hold objects from those that only lie beside them.

use std::path::Path;

use bstr::ByteSlice;

use crate::diagnostic::Source;
use crate::yaml::{self, Dialect, Node};

/// Names that say that a file is not meant to be deployed.
const TURNED_OFF: [&str; 9] =
    [".bak", ".disabled", ".example", ".md", ".off", ".old", ".orig", ".sample", "~"];

/// Judges by the content, whatever the extension.
pub fn is_manifest(path: &Path, bytes: &[u8]) -> bool {
    let name = path.to_string_lossy();
    if TURNED_OFF.iter().any(|ending| name.ends_with(ending)) {
        return false;
    }
    let Ok(source) = Source::decode(path, bytes) else { return false };
    if !source.text.contains("apiVersion") || source.text.starts_with("#!") {
        return false;
    }
    let is_object = |node: &Node| {
        node.text("apiVersion").is_some_and(|version| !version.starts_with("kustomize.config.k8s.io/"))
            && node.text("kind").is_some()
    };
    match yaml::parse_documents(&source.whole(), Dialect::Kubernetes) {
        Ok(documents) => documents.iter().any(is_object),
        // A stream of JSON objects, a template, or a manifest with a mistake in it.
        Err(_) => {
            let starts_a_line = |key: &str| bytes.lines().any(|line| line.starts_with_str(key));
            (starts_a_line("apiVersion:") && starts_a_line("kind:"))
                || (bytes.trim_ascii_start().starts_with(b"{") && bytes.contains_str("\"kind\""))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_content_decides_unless_the_name_turns_the_file_off() {
        let json = r#"{"apiVersion": "v1", "kind": "Secret"}"#;
        for (name, text, expected) in [
            ("a.json", json, true),
            ("a.json", &json.repeat(2), true),
            ("a", "# none\n---\napiVersion: v1\nkind: Secret", true),
            ("a.tpl", "apiVersion: v1\nkind: Secret\n{{ end }}", true),
            ("a.yaml.bak", json, false),
            ("dashboard.json", r#"{"panels": [{"apiVersion": "v1", "kind": "Graph"}]}"#, false),
            ("_values.yaml", "replicas: 1", false),
        ] {
            assert_eq!(is_manifest(Path::new(name), text.as_bytes()), expected, "{name}: {text}");
        }
    }
}
