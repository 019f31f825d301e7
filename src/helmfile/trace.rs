//! Reads layers of values with their places, for `explain`. An ordinary run calls none of this.

use std::path::Path;
use std::sync::Arc;

use super::inputs::Inputs;
use super::values::{ReleaseValues, set_from_variable};
use crate::diagnostic::{Locate, Result, Source, Span};
use crate::helm::Set;
use crate::model::{Origin, is_script};
use crate::value::Value;
use crate::yaml::{self, Data, Dialect, Entry, Node};

impl Inputs {
    /// The layer that `read` gives, if the loading is traced.
    pub(super) fn trace(&self, entry: &Span, read: impl FnOnce() -> Node) -> Option<Origin> {
        self.is_traced.then(|| Origin::new(read(), entry))
    }

    pub(super) fn trace_file(&self, entry: &Span, source: &Arc<Source>) -> Option<Origin> {
        self.trace(entry, || first_document(source, Dialect::Helmfile))
    }

    pub(super) fn trace_secrets(&self, entry: &Span, path: &Path, plain: &Arc<Source>) -> Option<Origin> {
        let read = || in_encrypted_file(&first_document(plain, Dialect::Helmfile), path);
        Some(Origin { is_secret: true, ..self.trace(entry, read)? })
    }

    /// HCL files are evaluated together, so a top-level name is all that can be placed.
    pub(super) fn trace_hcl(&self, files: &[Arc<Source>], values: &Value) -> Vec<Origin> {
        let place = |name: &str| {
            let assigns = |line: &str| line.split_once('=').is_some_and(|(left, _)| left.trim() == name);
            let found = files.iter().rev().find_map(|file| {
                let line = file.text.lines().enumerate().filter(|(_, line)| assigns(line)).last()?.0;
                Some(file.word_at(line + 1, 1))
            });
            found.unwrap_or_else(|| Span::named(&files[0].path))
        };
        let entries = values.as_map().filter(|_| self.is_traced).into_iter().flatten();
        let origin = |(name, value): (&crate::value::Key, &Value)| {
            let place = place(name);
            // A decrypted file differs from the one on disk.
            let is_secret = Source::read(&place.source.path).is_ok_and(|stored| {
                files.iter().any(|file| file.path == stored.path && file.text != stored.text)
            });
            let values = Node::new(Value::map([(name.clone(), value.clone())]), &place);
            Origin { is_secret, ..Origin::new(values, &place) }
        };
        entries.map(origin).collect()
    }
}

impl ReleaseValues<'_> {
    /// An item of `values`. References stay as they are written.
    pub fn trace_values(&self, entry: &Node) -> Result<Option<Origin>> {
        let values = match &entry.data {
            Data::Late(function) => Node::new(self.late(*function)?, &entry.span),
            Data::Map(_) => entry.clone(),
            _ => match self.find(entry, "values file", true)? {
                Some(path) if is_script(&path) => {
                    self.run_script(&self.effects.inputs().read(&path).at(&entry.span)?)?
                }
                Some(path) => self.rendered(self.effects.inputs().read(&path).at(&entry.span)?)?,
                None => return Ok(None),
            },
        };
        Ok(Some(Origin::new(values, &entry.span)))
    }

    /// An item of `secrets`.
    pub fn trace_secrets(&self, entry: &Node) -> Result<Option<Origin>> {
        let (secrets, file) = (&self.effects.inputs().secrets, &self.release.file);
        let values = if entry.is_map() {
            let plain = secrets.decrypt_value(entry, &file.dir).at(&entry.span)?;
            placed_like(self.rendered(plain)?.to_value(), entry)
        } else {
            let Some(path) = self.find(entry, "secrets file", true)? else { return Ok(None) };
            let plain = secrets.decrypt(&path, file.helm_binary()).at(&entry.span)?;
            in_encrypted_file(&self.rendered(plain)?, &path)
        };
        Ok(Some(Origin { is_secret: true, ..Origin::new(values, &entry.span) }))
    }

    /// An item of the list under `key`, which is `set`, `setString` or `env`.
    pub fn trace_set(&self, key: &str, entry: &Node) -> Result<Option<Set>> {
        match key {
            "env" => set_from_variable(entry).map(Some),
            _ => self.set(entry, key == "setString").at(&entry.span),
        }
    }

    fn rendered(&self, source: Arc<Source>) -> Result<Node> {
        traced_file(&self.render(source)?)
    }
}

/// A values file as helm reads it.
pub fn traced_file(source: &Arc<Source>) -> Result<Node> {
    let mut merged = Node::map(vec![], &source.span(0..0));
    for document in yaml::split_documents(&source.whole()) {
        merged = super::inputs::parse_document(&document, Dialect::Kubernetes)?
            .into_iter()
            .fold(merged, laid_over);
    }
    Ok(merged)
}

fn laid_over(below: Node, top: Node) -> Node {
    if below.entries().is_empty() || !top.is_map() {
        return top;
    }
    let kept = below.entries().iter().filter(|entry| top.get(&entry.key).is_none()).cloned();
    let laid = top.entries().iter().map(|entry| Entry {
        value: below
            .get(&entry.key)
            .map_or_else(|| entry.value.clone(), |old| laid_over(old.clone(), entry.value.clone())),
        ..entry.clone()
    });
    Node::map(kept.chain(laid).collect(), &top.span)
}

fn first_document(source: &Arc<Source>, dialect: Dialect) -> Node {
    let (first, _) = yaml::parse_start(&source.whole(), dialect).unwrap_or_default();
    first.filter(Node::is_map).unwrap_or_else(|| Node::map(vec![], &source.span(0..0)))
}

/// Decrypting moves lines, and no place may lead into the plain text.
fn in_encrypted_file(plain: &Node, path: &Path) -> Node {
    let encrypted = Source::read(path).map(|source| first_document(&source, Dialect::Kubernetes));
    placed_like(plain.to_value(), &encrypted.unwrap_or_else(|_| Node::map(vec![], &Span::named(path))))
}

/// A tree of `value`, each part of it placed where `model` has the same key or index.
pub fn placed_like(value: Value, model: &Node) -> Node {
    let place = |value: &Value, inner: Option<&Node>| match inner {
        Some(inner) => placed_like(value.clone(), inner),
        None => Node::new(value.clone(), &model.span),
    };
    match &value {
        Value::Map(map) => {
            let entry = |(key, value): (&crate::value::Key, _)| {
                let written = model.entries().iter().find(|entry| entry.key == *key);
                let key_span = written.map_or(&model.span, |entry| &entry.key_span).clone();
                Entry { key: key.clone(), key_span, value: place(value, written.map(|entry| &entry.value)) }
            };
            Node::map(map.iter().map(entry).collect(), &model.span)
        }
        Value::List(items) => {
            let item = |(index, item)| place(item, model.items().get::<usize>(index));
            Node::list(items.iter().enumerate().map(item).collect(), &model.span)
        }
        _ => Node::new(value, &model.span),
    }
}
