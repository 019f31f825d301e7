//! From a release as written to the release meant: the file's defaults, and templates in its fields.

use std::sync::Arc;

use super::inputs::{Effects, parse_map};
use super::overlay::ignored_by_helmfile;
use super::{release_templates, template_data};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::model::shape::Shape;
use crate::model::{Overridden, Release, StateFile};
use crate::template::Context;
use crate::value::Value;
use crate::yaml::{self, Data, Dialect, Entry, Node};

/// Fields may refer to each other, so they are rendered again until they stop changing.
const MAX_ROUNDS: usize = 6;

const TRIMMED_FIELDS: [&str; 4] = ["name", "chart", "namespace", "version"];
const RENDERED_LISTS: [&str; 4] = ["values", "secrets", "needs", "postRendererArgs"];
const FLAG_TEMPLATES: [(&str, &str); 4] = [
    ("installedTemplate", "installed"),
    ("waitTemplate", "wait"),
    ("verifyTemplate", "verify"),
    ("conditionTemplate", "condition"),
];

pub fn resolve(written: &Node, file: &Arc<StateFile>, effects: &Effects) -> Result<Release> {
    let (own, mut conflicts) = release_templates::apply(written, file)?;
    let is_common =
        |label: &&Entry| file.spec.get("commonLabels").is_some_and(|all| all.get(&label.key).is_some());
    let labels = own.entries_of("labels").iter().filter(is_common).cloned().collect();
    let spec = with_file_defaults(own, file);
    let mut previous = spec.clone();
    for _ in 0..MAX_ROUNDS {
        let data = template_data::release_fields(&previous, file);
        let context = Context { data: &data, dir: &file.dir, host: effects };
        let rendered = Renderer { context, effects }.release(&spec)?;
        let seen_by_templates = |spec: &Node| {
            TRIMMED_FIELDS
                .iter()
                .chain(&["labels"])
                .map(|key| spec.get(key).map(Node::to_value))
                .collect::<Vec<_>>()
        };
        if seen_by_templates(&rendered) == seen_by_templates(&previous) {
            let release =
                Release::new(with_templated_flags(rendered, written, &mut conflicts)?, file.clone())?;
            return Ok(Release { overridden: Overridden { conflicts, labels }, ..release });
        }
        previous = rendered;
    }
    Err(Diagnostic::new("the templates in this release's fields refer to each other in a cycle")
        .at(&written.span))
}

fn with_file_defaults(mut spec: Node, file: &StateFile) -> Node {
    let defaults = file.spec.get("helmDefaults");
    let fallbacks = [
        ("kubeContext", defaults),
        ("postRendererArgs", defaults),
        ("apiVersions", Some(&file.spec)),
        ("kubeVersion", Some(&file.spec)),
    ];
    for (key, source) in fallbacks {
        if let Some(fallback) = source.and_then(|source| source.get(key))
            && spec.text(key).is_none()
            && spec.items_of(key).is_empty()
            && (key != "postRendererArgs" || spec.get(key).is_none())
        {
            spec.insert(key, fallback.clone());
        }
    }
    for common in file.spec.entries_of("commonLabels") {
        let mut labels = spec.get("labels").cloned().unwrap_or_else(|| Node::map(vec![], &spec.span));
        labels.insert(&common.key, common.value.clone());
        spec.insert("labels", labels);
    }
    spec
}

/// `written` is the release without what it inherits.
fn with_templated_flags(mut spec: Node, written: &Node, conflicts: &mut Vec<Diagnostic>) -> Result<Node> {
    for (template, key) in FLAG_TEMPLATES {
        let Some(rendered) = spec.remove(template) else { continue };
        let text = Source::new("", rendered.as_text().unwrap_or_default());
        let flag = match yaml::parse_value(&text.whole(), Dialect::Helmfile) {
            Ok(Value::Null) => Node::new(false, &rendered.span),
            Ok(value) => Node::new(value, &rendered.span),
            Err(_) => rendered,
        };
        let flag = Shape::Flag.check(&flag, template)?;
        // Helmfile lets an inherited `waitTemplate` beat the release's own `wait`.
        match written
            .get(key)
            .filter(|own| written.get(template).is_none() && own.to_value() != flag.to_value())
        {
            Some(own) if key == "installed" => conflicts.push(ignored_by_helmfile(key, own, &flag)),
            Some(_) if key != "condition" => continue,
            _ => {}
        }
        spec.insert(key, if key == "condition" { Shape::Text.check(&flag, key)? } else { flag });
    }
    Ok(spec)
}

struct Renderer<'a> {
    context: Context<'a>,
    effects: &'a Effects<'a>,
}

impl Renderer<'_> {
    fn release(&self, spec: &Node) -> Result<Node> {
        let mut rendered = spec.clone();
        for Entry { key, value, .. } in spec.entries() {
            let node = match &**key {
                key if TRIMMED_FIELDS.contains(&key) => {
                    Node::new(self.text(value)?.as_text().unwrap_or_default().trim(), &value.span)
                }
                key if RENDERED_LISTS.contains(&key) => self.each(value, |item| self.text(item))?,
                key if FLAG_TEMPLATES.iter().any(|(template, _)| *template == key) => self.text(value)?,
                "labels" | "setTemplate" => self.all_text(value)?,
                "valuesTemplate" => self.each(value, |item| self.values(item))?,
                _ => continue,
            };
            rendered.insert(key, node);
        }
        for (template, key) in [("valuesTemplate", "values"), ("setTemplate", "set")] {
            if let Some(first) = rendered.remove(template) {
                rendered
                    .insert(key, Node::list([first.items(), rendered.items_of(key)].concat(), &first.span));
            }
        }
        Ok(rendered)
    }

    fn each(&self, list: &Node, render: impl Fn(&Node) -> Result<Node>) -> Result<Node> {
        Ok(Node::list(list.items().iter().map(render).collect::<Result<_>>()?, &list.span))
    }

    /// Renders text, and leaves anything else alone.
    fn text(&self, node: &Node) -> Result<Node> {
        let Some(text) = node.as_text().filter(|text| text.contains("{{")) else { return Ok(node.clone()) };
        Ok(Node::new(
            self.effects.inputs().templates.render_text(text, &node.span, &self.context)?,
            &node.span,
        ))
    }

    fn all_text(&self, node: &Node) -> Result<Node> {
        match &node.data {
            Data::List(_) => self.each(node, |item| self.all_text(item)),
            Data::Map(entries) => {
                let render =
                    |entry: &Entry| Ok(Entry { value: self.all_text(&entry.value)?, ..entry.clone() });
                Ok(Node::map(entries.iter().map(render).collect::<Result<_>>()?, &node.span))
            }
            _ => self.text(node),
        }
    }

    /// A map is rendered as YAML text, so its keys may be templates too.
    fn values(&self, node: &Node) -> Result<Node> {
        if !node.is_map() {
            return self.text(node);
        }
        let rendered = self.text(&Node::new(yaml::to_string(&node.to_value()), &node.span))?;
        let source = Source::new("valuesTemplate, rendered", rendered.as_text().unwrap_or_default());
        let values = parse_map(&source, Dialect::Helmfile)
            .map_err(|error| error.related(&node.span, "written here"))?;
        Ok(super::trace::placed_like(values, node))
    }
}
