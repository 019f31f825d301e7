//! Objects from YAML and JSON text.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;
use walkdir::WalkDir;

use super::text;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::paths;
use crate::value::Value;
use crate::yaml::{self, Data, Dialect, Node};

/// The objects in a text, with empty documents dropped and lists flattened.
pub fn parse_objects(source: &Arc<Source>) -> Result<Vec<Json>> {
    let documents = yaml::parse_documents(&source.whole(), Dialect::Kubernetes)
        .or_else(|error| json_documents(source).ok_or(error))?;
    let mut objects = Vec::new();
    documents.iter().try_for_each(|document| collect(document, &mut objects))?;
    Ok(objects)
}

/// The objects of a file, or of a folder's YAML and JSON files in order of name. Nothing is templated.
pub fn read_objects(path: &Path, recursive: bool) -> Result<Vec<Json>> {
    let files = if path.is_dir() { manifest_files(path, recursive)? } else { vec![path.to_owned()] };
    if files.is_empty() {
        return Err(Diagnostic::new(format!("{} holds no .yaml, .yml or .json file", paths::show(path))));
    }
    let mut objects = Vec::new();
    for file in files {
        objects.extend(parse_objects(&Source::read(&file)?)?);
    }
    Ok(objects)
}

/// The first of the fields that every object needs which `object` lacks.
pub fn missing_field(object: &Json) -> Option<&'static str> {
    let fields = [("apiVersion", "/apiVersion"), ("kind", "/kind"), ("metadata.name", "/metadata/name")];
    fields.into_iter().find(|(_, pointer)| text(object, pointer).is_empty()).map(|(field, _)| field)
}

/// JSON that is not YAML: objects one after another, or with escaped surrogate pairs.
fn json_documents(source: &Arc<Source>) -> Option<Vec<Node>> {
    let mut stream = serde_json::Deserializer::from_str(&source.text).into_iter::<Json>();
    let mut documents = Vec::new();
    loop {
        let start = source.text.len() - source.text[stream.byte_offset()..].trim_start().len();
        let Some(json) = stream.next() else { return Some(documents) };
        documents.push(Node::new(Value::from(&json.ok()?), &source.span(start..start + 1)));
    }
}

fn collect(node: &Node, objects: &mut Vec<Json>) -> Result<()> {
    if node.is_null() {
        return Ok(());
    }
    if !node.is_map() {
        return Err(
            Diagnostic::new(format!("expected a Kubernetes object, found {}", node.kind())).at(&node.span)
        );
    }
    let kind = node.text("kind").unwrap_or_default();
    let is_list = match node.get("items") {
        Some(items) if !items.is_null() => kind.ends_with("List") && matches!(items.data, Data::List(_)),
        Some(_) => kind.ends_with("List"),
        None => kind == "List",
    };
    if is_list {
        // In a list such as ConfigMapList, the items need not repeat their type.
        let typed = |item: &Node| {
            let mut item = item.clone();
            let own = kind
                .strip_suffix("List")
                .filter(|own| !own.is_empty() && item.is_map() && item.get("kind").is_none());
            for (key, text) in own
                .zip(node.text("apiVersion"))
                .into_iter()
                .flat_map(|(own, version)| [("apiVersion", version), ("kind", own)])
            {
                item.insert(key, Node::new(text, &node.span));
            }
            item
        };
        return node.items_of("items").iter().try_for_each(|item| collect(&typed(item), objects));
    }
    let object = node.to_value().to_json();
    let Some(field) = missing_field(&object) else {
        objects.push(object);
        return Ok(());
    };
    Err(
        match field
            .split('.')
            .try_fold(node, Node::get)
            .filter(|written| written.as_text() != Some("") && !written.is_null())
        {
            Some(written) => {
                Diagnostic::new(format!("`{field}` must be text, not {}", written.kind())).at(&written.span)
            }
            None => Diagnostic::new(format!("this object has no `{field}`"))
                .at(node.entries().first().map_or(&node.span, |entry| &entry.key_span)),
        },
    )
}

/// Links to folders are not followed, so that none can loop.
pub fn manifest_files(folder: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).max_depth(if recursive { usize::MAX } else { 1 }).sort_by_file_name() {
        let path = entry.map_err(|error| Diagnostic::walk(folder, &error))?.into_path();
        let is_manifest = path.extension().is_some_and(|end| end == "yaml" || end == "yml" || end == "json");
        files.extend((is_manifest && !path.is_dir()).then_some(path));
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(name: &str) -> String {
        format!(r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "{name}"}}}}"#)
    }

    fn parse(text: &str) -> Result<Vec<Json>> {
        parse_objects(&Source::new("objects.yaml", text))
    }

    fn names(objects: Result<Vec<Json>>) -> Vec<String> {
        objects.unwrap().iter().map(|object| text(object, "/metadata/name").to_owned()).collect()
    }

    #[test]
    fn lists_are_flattened_and_empty_documents_dropped() {
        let text = format!(
            "---\n# none\n---\n{}\n---\nkind: List\nitems: [{}]\n---\nkind: List\n",
            object("a"),
            object("b")
        );
        assert_eq!(names(parse(&text)), ["a", "b"]);
    }

    #[test]
    fn a_kind_that_only_ends_in_list_is_an_object() {
        assert_eq!(names(parse("{apiVersion: a/v1, kind: AccessList, metadata: {name: a}}")), ["a"]);
    }

    #[test]
    fn json_that_is_not_yaml_is_read() {
        assert_eq!(names(parse(&[object("a"), object(r"\ud83d\ude00")].concat())), ["a", "😀"]);
    }

    #[test]
    fn an_incomplete_object_is_an_error_at_its_line() {
        let error_of = |rest: &str| {
            let error = parse(&format!("{}\n---\n{rest}", object("a"))).unwrap_err();
            format!("{}: {}", error.span().unwrap().line(), error.message())
        };
        assert_eq!(error_of("kind: Secret"), "3: this object has no `apiVersion`");
        assert_eq!(error_of("apiVersion: v1\nkind: Secret"), "3: this object has no `metadata.name`");
        assert!(
            error_of("apiVersion: v1\nkind: Secret\nmetadata: {name: 7}")
                .starts_with("5: `metadata.name` must be text")
        );
        assert_eq!(error_of("- a"), "3: expected a Kubernetes object, found a list");
    }

    #[test]
    fn a_folder_is_read_in_order_and_as_it_stands() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("b")).unwrap();
        assert!(read_objects(folder.path(), true).is_err());
        std::os::unix::fs::symlink(folder.path(), folder.path().join("loop")).unwrap();
        for (file, name) in [("c.json", "{{ c }}"), ("a.yml", "a"), ("b/x.yaml", "b"), ("notes.md", "d")] {
            std::fs::write(folder.path().join(file), object(name)).unwrap();
        }
        assert_eq!(names(read_objects(folder.path(), false)), ["a", "{{ c }}"]);
        assert_eq!(names(read_objects(folder.path(), true)), ["a", "b", "{{ c }}"]);
    }
}
