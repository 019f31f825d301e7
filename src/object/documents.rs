//! What helm prints, cut into objects.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use lazy_regex::{Lazy, Regex, lazy_regex};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::{annotation, crd, items, text};
use crate::diagnostic::{Diagnostic, Result};
use crate::sync::lock;
use crate::value::Value;
use crate::yaml::{self, through_json};

const UNREADABLE: &str = "(unreadable)";

static SEPARATOR: Lazy<Regex> = lazy_regex!(r"(?m)^---[ \t\r]*(#.*)?$\n?");

#[derive(Clone)]
pub struct Document {
    /// The file that rendered it, from the chart's top: `charts/db/crds/backup.yaml`.
    pub source: String,
    /// As it was rendered.
    pub text: Arc<str>,
    pub object: Arc<Json>,
}

impl Document {
    pub fn new(source: &str, object: Json) -> Self {
        Self {
            source: source.into(),
            text: yaml::to_string(&Value::from(&object)).into(),
            object: object.into(),
        }
    }

    pub fn readable(&self) -> Result<&Json> {
        if self.object["kind"] != UNREADABLE {
            return Ok(&self.object);
        }
        Err(Diagnostic::new(format!(
            "cannot read what {} renders: {}",
            self.source,
            text(&self.object, "/error")
        )))
    }

    /// Whether it comes from the `crds` folder of the chart or of a subchart.
    pub fn is_in_crds_folder(&self) -> bool {
        is_in_crds_folder(&self.source)
    }

    pub fn is_hook(&self) -> bool {
        annotation(&self.object, "helm.sh/hook").is_some() && !self.is_in_crds_folder()
    }

    pub fn is_hook_for(&self, event: &str) -> bool {
        annotation(&self.object, "helm.sh/hook")
            .is_some_and(|events| events.split(',').any(|one| one.trim() == event))
    }

    pub fn is_test(&self) -> bool {
        annotation(&self.object, "helm.sh/hook")
            .is_some_and(|events| events.split(',').all(|event| event.trim().starts_with("test")))
    }

    /// Whether it is in the release's manifest: one of the objects that Helm keeps up to date.
    pub fn is_managed(&self) -> bool {
        !self.is_hook() && !self.is_in_crds_folder()
    }
}

/// For a path from the chart's top.
pub fn is_in_crds_folder(mut path: &str) -> bool {
    while let Some((_, inside)) = path.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
        path = inside;
    }
    path.starts_with("crds/")
}

/// The objects that Helm keeps up to date.
pub fn managed(documents: &[Document]) -> impl Iterator<Item = &Json> {
    documents.iter().filter(|document| document.is_managed()).map(|document| &*document.object)
}

/// Helm names a file only above its first document.
pub fn split(output: &str) -> Vec<Document> {
    let (mut documents, mut source) = (Vec::new(), "");
    for part in SEPARATOR.split(output) {
        let mut body = part;
        if let Some(rest) = part.strip_prefix("# Source: ") {
            let path;
            (path, body) = rest.split_once('\n').unwrap_or((rest, ""));
            source = path.split_once('/').map_or(path, |(_, inside)| inside);
        }
        documents.extend(of_text(source, body, None));
    }
    documents
}

/// The objects of one file, whatever its comments say.
pub fn split_file(source: &str, text: &str) -> Vec<Document> {
    SEPARATOR.split(text).flat_map(|body| of_text(source, body, None)).collect()
}

/// A document's object, or the items of a list. `parsed` spares reading the text again.
pub fn of_text(source: &str, body: &str, parsed: Option<&Value>) -> Vec<Document> {
    let (body, object) = shared(body, || parsed.map_or_else(|| parse(source, body), Value::to_json));
    if !text(&object, "/kind").ends_with("List") || object.get("items").is_none() {
        return Vec::from_iter(object.is_object().then(|| Document {
            source: source.into(),
            text: body,
            object,
        }));
    }
    // The items of a list of one kind need not repeat it.
    let implied = serde_json::json!({"apiVersion": object["apiVersion"], "kind": text(&object, "/kind").trim_end_matches("List")});
    let typed = |item: &Json| {
        let mut item = item.clone();
        if item.get("kind").is_none() {
            json_patch::merge(&mut item, &implied);
        }
        Document::new(source, item)
    };
    items(&object, "/items").iter().filter(|item| item.is_object()).map(typed).collect()
}

/// Most of what a release renders is in its record too, and in each other render of it. Each is held once.
fn shared(body: &str, parse: impl FnOnce() -> Json) -> (Arc<str>, Arc<Json>) {
    type Known = HashMap<[u8; 32], (Weak<str>, Weak<Json>)>;
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let digest = Sha256::digest(body).into();
    if let Some(both) =
        lock(&KNOWN).get(&digest).and_then(|(text, object)| text.upgrade().zip(object.upgrade()))
    {
        return both;
    }
    let (text, object) = (Arc::from(body), Arc::new(parse()));
    let mut known = lock(&KNOWN);
    // A weak pointer keeps a text's memory, so those of dropped documents go before the table grows.
    if known.len() == known.capacity() {
        known.retain(|_, (text, _)| text.strong_count() > 0);
        let room = known.len();
        known.reserve(room);
    }
    if object["kind"] != UNREADABLE {
        known.insert(digest, (Arc::downgrade(&text), Arc::downgrade(&object)));
    }
    (text, object)
}

/// Text that helm can read and rrun cannot must not stop a deployment. It compares by its digest.
fn parse(source: &str, body: &str) -> Json {
    let unreadable = |error: Diagnostic| {
        let digest = hex::encode(Sha256::digest(body));
        serde_json::json!({"kind": UNREADABLE, "metadata": {"name": source}, "digest": digest, "error": error.message()})
    };
    through_json::read(body).map_or_else(|error| unreadable(error.in_line(body)), |value| value.to_json())
}

/// The same text without its CRDs.
pub fn without_crds(output: &str) -> String {
    let mut starts: Vec<_> = SEPARATOR.find_iter(output).map(|found| found.start()).collect();
    starts.insert(0, 0);
    starts.push(output.len());
    let mut kept = String::new();
    for part in starts.windows(2).map(|bounds| &output[bounds[0]..bounds[1]]) {
        let documents = if part.contains("CustomResourceDefinition") { split(part) } else { vec![] };
        if documents.iter().any(|document| crd::is_crd(&document.object)) {
            let others = documents.iter().filter(|document| !crd::is_crd(&document.object));
            kept.extend(others.map(|document| format!("---\n{}", document.text)));
        } else {
            kept += part;
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = "---\n# Source: top/charts/db/crds/two.yaml\nkind: A\n---\n\
        {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}\n\
        ---\n# Source: top/templates/crds/list.yaml\nkind: List\nitems: [{kind: C}]\n---\n# nothing\n";

    #[test]
    fn later_documents_of_a_file_keep_its_name_and_lists_are_flattened() {
        let documents = split(OUTPUT);
        let seen: Vec<_> =
            documents.iter().map(|one| (text(&one.object, "/kind"), one.is_in_crds_folder())).collect();
        assert_eq!(seen, [("A", true), ("CustomResourceDefinition", true), ("C", false)]);
    }

    #[test]
    fn dropping_crds_leaves_all_other_text_as_it_is() {
        let crd = "---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}\n";
        assert_eq!(without_crds(OUTPUT), OUTPUT.replace(crd, ""));
    }
}
