//! `inherit` and `defaultInherit`: what a release takes from its file's `templates`.

use std::collections::HashMap;

use super::overlay::{Lists, is_zero, overlay};
use crate::diagnostic::{Diagnostic, Result};
use crate::log;
use crate::model::StateFile;
use crate::model::schema::{self, RELEASE};
use crate::yaml::{Entry, Node};

const MAX_CHAIN: usize = 16;
/// Templates that each inherit the next one twice would otherwise keep a release busy for ever.
const MAX_USES: usize = 1000;

pub struct ReleaseTemplates<'file> {
    file: &'file StateFile,
    /// In Helmfile, overriding an optional setting changes the template that first set it, for all later
    /// releases. Projects are deployed that way, so it is kept: these are the changes, by template and key.
    changes: HashMap<(&'file str, &'static str), Node>,
}

/// A spec with all that it inherits.
struct Merged<'file> {
    spec: Node,
    /// For each optional setting, the template that first set it.
    setters: HashMap<&'static str, &'file str>,
}

#[derive(Default)]
struct Walk<'file> {
    /// The templates being inherited just now.
    chain: Vec<&'file str>,
    uses: usize,
}

impl<'file> ReleaseTemplates<'file> {
    pub fn of(file: &'file StateFile) -> Self {
        Self { file, changes: HashMap::new() }
    }

    /// Takes the file's releases in order.
    pub fn apply(&mut self, written: &Node) -> Result<Node> {
        let spec = self.with_default_inherit(written);
        if spec.get("inherit").is_none() {
            return Ok(spec);
        }
        let merged = self.inherit(&spec, &mut Walk::default())?.spec;
        if !self.changes.is_empty() {
            let meant = Self::of(self.file).inherit(&spec, &mut Walk::default())?.spec;
            warn_of_changes(&merged, &meant);
        }
        Ok(merged)
    }

    fn with_default_inherit(&self, written: &Node) -> Node {
        let own = written.items_of("inherit");
        let is_new = |name: &&Node| own.iter().all(|entry| entry.text("template") != name.as_text());
        let by_default = self.file.spec.items_of("defaultInherit").iter().filter(is_new);
        let mut entries: Vec<_> = by_default
            .map(|name| Node::map(vec![Entry::new("template", name.clone())], &name.span))
            .collect();
        let mut spec = written.clone();
        if !entries.is_empty() {
            entries.extend(own.iter().cloned());
            spec.insert("inherit", Node::list(entries, &written.span));
        }
        spec
    }

    fn inherit(&mut self, spec: &Node, walk: &mut Walk<'file>) -> Result<Merged<'file>> {
        let templates = self.file.spec.entries_of("templates");
        let mut merged = Merged { spec: Node::map(vec![], &spec.span), setters: HashMap::new() };
        for entry in spec.items_of("inherit") {
            let Some(name) = entry.text("template").map(str::trim) else { continue };
            let refuse = |message: String| Diagnostic::new(message).at(entry.span_of("template"));
            let Some(template) = templates.iter().find(|template| &*template.key == name) else {
                let known = templates.iter().map(|template| &*template.key);
                return Err(refuse(format!("there is no template `{name}`")).suggest(name, known));
            };
            walk.uses += 1;
            if walk.chain.contains(&name) || walk.chain.len() == MAX_CHAIN || walk.uses > MAX_USES {
                let chain = walk.chain.join(" -> ");
                return Err(refuse(format!(
                    "templates inherit from each other in a cycle: {chain} -> {name}"
                )));
            }
            walk.chain.push(&template.key);
            let mut inherited = self.inherit(&template.value, walk)?;
            walk.chain.pop();
            entry.texts("except").iter().for_each(|key| drop(inherited.spec.remove(key)));
            self.add(&mut merged, inherited);
        }
        let own = self.as_changed(spec, walk.chain.last().copied());
        self.add(&mut merged, own);
        merged.spec.remove("inherit");
        Ok(merged)
    }

    /// A release, or the `template` of that name as earlier releases have left it.
    fn as_changed(&self, spec: &Node, template: Option<&'file str>) -> Merged<'file> {
        let mut own = Merged { spec: spec.clone(), setters: HashMap::new() };
        let Some(template) = template else { return own };
        for key in spec.entries().iter().filter_map(|entry| optional(&entry.key)) {
            own.setters.insert(key, template);
            if let Some(changed) = self.changes.get(&(template, key)) {
                own.spec.insert(key, changed.clone());
            }
        }
        own
    }

    fn add(&mut self, below: &mut Merged<'file>, top: Merged<'file>) {
        for entry in top.spec.entries().iter().filter(|entry| !is_zero(&entry.value)) {
            if let Some((key, setter)) = below.setters.get_key_value(&*entry.key) {
                self.changes.insert((setter, key), entry.value.clone());
            }
        }
        top.setters.into_iter().for_each(|(key, setter)| _ = below.setters.entry(key).or_insert(setter));
        overlay(&mut below.spec, &top.spec, &RELEASE, Lists::Append);
    }
}

fn optional(key: &str) -> Option<&'static str> {
    RELEASE.keys().find(|known| *known == key).filter(|key| schema::is_optional(key))
}

fn warn_of_changes(merged: &Node, meant: &Node) {
    for Entry { key, value, .. } in merged.entries() {
        let Some(original) = meant.get(key).filter(|original| original.as_text() != value.as_text()) else {
            continue;
        };
        let warning = Diagnostic::new(format!("this `{}` also reaches later releases", &**key))
            .at(&value.span)
            .related(&original.span, "later releases get the override in place of this value")
            .note("as in Helmfile, overriding such a setting changes the template for whatever inherits it next")
            .help("take the setting out of the template, or set it on each release");
        log::warn(&warning);
    }
}
