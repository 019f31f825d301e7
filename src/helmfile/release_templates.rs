//! `inherit` and `defaultInherit`: what a release takes from its file's `templates`.

use super::overlay::{Lists, Overlays};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::StateFile;
use crate::model::schema::RELEASE;
use crate::yaml::{Entry, Node};

const MAX_CHAIN: usize = 16;
/// Templates that each inherit the next one twice would otherwise keep a release busy for ever.
const MAX_USES: usize = 1000;

/// The release with all that it inherits, and the conflicts in that. Unlike in Helmfile, its overrides never change
/// a template.
pub fn apply(written: &Node, file: &StateFile) -> Result<(Node, Vec<Diagnostic>)> {
    let spec = with_default_inherit(written, file);
    if spec.get("inherit").is_none() {
        return Ok((spec, vec![]));
    }
    let templates = file.spec.entries_of("templates");
    let mut walk = Walk { templates, chain: Vec::new(), uses: 0, overlays: Overlays::default() };
    let merged = walk.inherit(&spec)?;
    let conflicts = walk.overlays.conflicts_in(&merged);
    Ok((merged, conflicts))
}

fn with_default_inherit(written: &Node, file: &StateFile) -> Node {
    let own = written.items_of("inherit");
    let is_new = |name: &&Node| own.iter().all(|entry| entry.text("template") != name.as_text());
    let by_default = file.spec.items_of("defaultInherit").iter().filter(is_new);
    let mut entries: Vec<_> =
        by_default.map(|name| Node::map(vec![Entry::new("template", name.clone())], &name.span)).collect();
    let mut spec = written.clone();
    if !entries.is_empty() {
        entries.extend(own.iter().cloned());
        spec.insert("inherit", Node::list(entries, &written.span));
    }
    spec
}

struct Walk<'file> {
    templates: &'file [Entry],
    /// The templates being inherited just now.
    chain: Vec<&'file str>,
    uses: usize,
    overlays: Overlays,
}

impl Walk<'_> {
    fn inherit(&mut self, spec: &Node) -> Result<Node> {
        let mut merged = Node::map(vec![], &spec.span);
        for entry in spec.items_of("inherit") {
            let Some(name) = entry.text("template").map(str::trim) else { continue };
            let refuse = |message: String| Diagnostic::new(message).at(entry.span_of("template"));
            let Some(template) = self.templates.iter().find(|template| &*template.key == name) else {
                let known = self.templates.iter().map(|template| &*template.key);
                return Err(refuse(format!("there is no template `{name}`")).suggest(name, known));
            };
            self.uses += 1;
            if self.chain.contains(&name) || self.chain.len() == MAX_CHAIN || self.uses > MAX_USES {
                let chain = self.chain.join(" -> ");
                return Err(refuse(format!(
                    "templates inherit from each other in a cycle: {chain} -> {name}"
                )));
            }
            self.chain.push(&template.key);
            let mut inherited = self.inherit(&template.value)?;
            self.chain.pop();
            entry.texts("except").iter().for_each(|key| drop(inherited.remove(key)));
            self.overlays.lay(&mut merged, &inherited, &RELEASE, Lists::Append);
        }
        self.overlays.lay(&mut merged, spec, &RELEASE, Lists::Append);
        merged.remove("inherit");
        Ok(merged)
    }
}
