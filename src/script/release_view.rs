//! A release as a script's map, and a transformed map as a release again.

use std::path::Path;

use rhai::Dynamic;

use super::convert;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::Release;
use crate::model::schema::RELEASE;
use crate::value::Value;
use crate::yaml::{Data, Entry, Node};
use crate::{fetch, paths};

/// The spec, with the common keys present even where the release leaves them out.
fn full_spec(release: &Release) -> Node {
    let none = || Value::List(Default::default());
    let usual = [
        ("namespace", "".into()),
        ("kubeContext", release.id.context.as_str().into()),
        ("chart", release.chart.as_str().into()),
        ("version", "".into()),
        ("installed", true.into()),
        ("labels", Value::empty_map()),
        ("needs", none()),
        ("values", none()),
        ("set", none()),
        ("hooks", none()),
    ];
    let mut spec = release.placed_spec();
    for (key, value) in usual {
        if spec.get(key).is_none() {
            spec.insert(key, Node::new(value, release.span()));
        }
    }
    spec
}

pub fn view(release: &Release) -> Dynamic {
    convert::from_node(&full_spec(release))
}

/// The release that a transform, whose paths start from `dir`, has made. What it left alone keeps its place.
pub fn transformed(release: &Release, changed: &Node, dir: &Path) -> Result<Release> {
    let (changed, before) = (RELEASE.check(changed)?, full_spec(release));
    let mut spec = Node::map(vec![], &release.spec.span);
    for Entry { key, value, key_span } in changed.entries() {
        let old = before.get(key);
        if old.is_some_and(|old| is_same(old, value)) {
            release.spec.get(key).into_iter().for_each(|old| spec.insert(key, old.clone()));
            continue;
        }
        if &**key == "inherit" || key.ends_with("Template") {
            return Err(Diagnostic::new(format!("a transform cannot set `{}`", &**key))
                .at(key_span)
                .note("templates are rendered before transforms run"));
        }
        let rebased =
            |node: &Node| if dir == release.file.dir { node.clone() } else { rebase(key, node, dir) };
        let value = match &value.data {
            Data::List(items) => {
                let kept =
                    |item| old.map_or(&[][..], Node::items).iter().find(|old| is_same(old, item)).cloned();
                Node::list(
                    items.iter().map(|item| kept(item).unwrap_or_else(|| rebased(item))).collect(),
                    &value.span,
                )
            }
            _ => rebased(value),
        };
        spec.insert(key, value);
    }
    Release::new(spec, release.file.clone())
}

/// Equal but for what a trip through Rhai loses.
fn is_same(old: &Node, new: &Node) -> bool {
    match (&old.data, &new.data) {
        (
            Data::Scalar { value: Value::Timestamp(old), .. },
            Data::Scalar { value: Value::String(new), .. },
        ) => old == new,
        (Data::Scalar { value: old, .. }, Data::Scalar { value: new, .. }) => old == new,
        (Data::Late(old), Data::Late(new)) => old == new,
        (Data::List(old), Data::List(new)) => {
            old.len() == new.len() && old.iter().zip(new.iter()).all(|(a, b)| is_same(a, b))
        }
        (Data::Map(entries), Data::Map(others)) => {
            entries.len() == others.len()
                && entries
                    .iter()
                    .all(|entry| new.get(&entry.key).is_some_and(|new| is_same(&entry.value, new)))
        }
        _ => false,
    }
}

/// Makes the paths in a new value of `key` absolute, since the release's own start somewhere else.
fn rebase(key: &str, node: &Node, dir: &Path) -> Node {
    let absolute = |name: &str| Node::new(&*paths::join(dir, name).to_string_lossy(), &node.span);
    match (key, node.as_text()) {
        ("chart" | "postRenderer" | "command", Some(name)) if name.starts_with('.') => absolute(name),
        (
            "values"
            | "secrets"
            | "jsonPatches"
            | "strategicMergePatches"
            | "transformers"
            | "keyring"
            | "file",
            Some(name),
        ) if !fetch::is_remote(name) => absolute(name),
        ("set" | "hooks" | "dependencies", None) => {
            let entry =
                |entry: &Entry| Entry { value: rebase(&entry.key, &entry.value, dir), ..entry.clone() };
            Node::map(node.entries().iter().map(entry).collect(), &node.span)
        }
        _ => node.clone(),
    }
}
