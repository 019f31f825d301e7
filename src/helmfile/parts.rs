//! Reads one helmfile: its `---` parts in turn, each with its bases, and each seeing the values of those before.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blank::is_blank;
use super::environment::EnvironmentReader;
use super::inputs::{Effects, is_template};
use super::overlay::{Lists, Overlays};
use super::{DEFAULT_ENVIRONMENT, Options, template_data};
use crate::diagnostic::{Diagnostic, Locate, Result, Source, Span};
use crate::model::Environment;
use crate::model::schema::STATE;
use crate::template::Context;
use crate::yaml::{self, Dialect, Node};
use crate::{fetch, paths};

/// The values with which a file is read.
#[derive(Clone)]
pub struct Given {
    /// Lies under the file's own environment.
    pub below: Environment,
    /// Is laid over it again before each part.
    pub above: Environment,
}

pub struct State {
    pub spec: Node,
    pub environment: Environment,
    /// See [`crate::model::Project::conflicts`].
    pub conflicts: Vec<Diagnostic>,
}

/// How far the reading of a file got.
pub struct Reading {
    /// The environments of the parts that were read.
    pub declared: Vec<String>,
    /// `None` where it stopped because the file has environments, but not the chosen one.
    pub state: Result<Option<State>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Stop, as Helmfile does, once the file turns out to lack the environment.
    Candidate,
    Chosen,
    Base,
}

pub struct PartReader<'a> {
    pub effects: &'a Effects<'a>,
    pub options: &'a Options,
    /// The helmfile's folder. Paths in its bases start here too.
    pub dir: &'a Path,
    /// Gathers the bases that are blank.
    pub blank_bases: &'a RefCell<Vec<PathBuf>>,
}

impl PartReader<'_> {
    pub fn read(&self, source: &Arc<Source>, given: &Given, role: Role) -> Reading {
        let mut declared = Vec::new();
        let state = self.read_parts(source, given, role, &mut declared);
        Reading { declared, state }
    }

    fn read_parts(
        &self,
        source: &Arc<Source>,
        given: &Given,
        role: Role,
        declared: &mut Vec<String>,
    ) -> Result<Option<State>> {
        let mut spec = Node::map(vec![], &source.span(0..0));
        let mut environment = given.below.clone();
        // An inherited context only applies until the file names its own.
        let inherited_context = std::mem::take(&mut environment.kube_context);
        let (parts, mut overlays) = (split(source), Overlays::default());
        for (index, part) in parts.iter().enumerate() {
            let known = environment.under(&given.above);
            let part =
                self.read_part(part, &with_context(known.clone(), &inherited_context), role, &mut overlays)?;
            check_environment(&spec, &part, &known.name, role, &mut overlays);
            overlays.lay(&mut spec, &part, &STATE, Lists::Replace);
            *declared = spec.entries_of("environments").iter().map(|entry| entry.key.to_string()).collect();
            let lacks =
                !declared.is_empty() && !declared.contains(&known.name) && known.name != DEFAULT_ENVIRONMENT;
            if lacks && role == Role::Candidate {
                return Ok(None);
            }
            // The file that names a base reads the base's environments itself.
            if role != Role::Base || index + 1 < parts.len() {
                let forced = self.options.forced.iter().find(|forced| forced.key == "helmBinary");
                let helm = forced.map(|forced| &*forced.value).or(spec.text("helmBinary")).unwrap_or("helm");
                environment = EnvironmentReader { effects: self.effects, dir: self.dir, known: &known }
                    .read(&part, helm)?;
            }
        }
        let conflicts = overlays.conflicts_in(&spec);
        Ok(Some(State { spec, environment: with_context(environment, &inherited_context), conflicts }))
    }

    fn read_part(
        &self,
        text: &Span,
        known: &Environment,
        role: Role,
        overlays: &mut Overlays,
    ) -> Result<Node> {
        let (span, documents) = self.parse(text, known, role)?;
        let mut own = Node::map(vec![], &span);
        documents.iter().for_each(|document| overlays.lay(&mut own, document, &STATE, Lists::Append));
        let mut merged = Node::map(vec![], &own.span);
        for entry in own.items_of("bases") {
            if role == Role::Base {
                return Err(Diagnostic::new("a base cannot have `bases` of its own")
                    .at(&entry.span)
                    .help("list both in the helmfile that uses them"));
            }
            if let Some(base) = self.read_base(entry, known).at(&entry.span)? {
                base.conflicts.into_iter().for_each(|conflict| overlays.add(conflict));
                overlays.lay_on_base(&mut merged, &base.spec, &known.name);
            }
        }
        overlays.lay_on_base(&mut merged, &own, &known.name);
        Ok(merged)
    }

    fn read_base(&self, entry: &Node, known: &Environment) -> Result<Option<State>> {
        let (inputs, name) = (self.effects.inputs(), entry.as_text().unwrap_or_default());
        let path =
            if fetch::is_remote(name) { inputs.fetcher.locate(name)? } else { paths::join(self.dir, name) };
        let given = Given { below: known.clone(), above: Environment::new(&known.name) };
        let source = inputs.read(&path)?;
        if is_blank(&source.text) {
            self.blank_bases.borrow_mut().push(path);
        }
        self.read(&source, &given, Role::Base).state
    }

    /// A part as rendered, and its checked documents.
    fn parse(&self, text: &Span, known: &Environment, role: Role) -> Result<(Span, Vec<Node>)> {
        let parse_state = |text: &Span| {
            let documents = match role {
                Role::Base => self.effects.inputs().parse_base(text, checked_documents),
                _ => checked_documents(text),
            };
            documents.map(|documents| (text.clone(), documents))
        };
        if is_template(&text.source.path)
            || std::env::var("HELMFILE_RENDER_YAML").is_ok_and(|value| value == "true")
        {
            let data = template_data::state(known, self.options.namespace(), known.merged_values());
            let context = Context { data: &data, dir: self.dir, host: self.effects };
            let rendered = self.effects.inputs().templates.render(text, &context);
            return parse_state(&rendered.map_err(|error| hint_at_separator(error, text))?.whole());
        }
        parse_state(text).map_err(|error| match has_unquoted_template(text) {
            true => error.help(
                "this file holds Go templates, which are rendered only if its name ends in `.gotmpl` \
                 or HELMFILE_RENDER_YAML=true is set",
            ),
            false => error,
        })
    }
}

fn with_context(mut environment: Environment, fallback: &str) -> Environment {
    if environment.kube_context.is_empty() {
        environment.kube_context = fallback.into();
    }
    environment
}

fn checked_documents(text: &Span) -> Result<Vec<Node>> {
    yaml::parse_documents(text, Dialect::Helmfile)?.iter().map(|document| STATE.check(document)).collect()
}

/// Notes what is lost where both a `part` and the `earlier` ones declare the environment `name`.
fn check_environment(earlier: &Node, part: &Node, name: &str, role: Role, overlays: &mut Overlays) {
    // Only a base's last word on its values reaches the file that names it.
    if role == Role::Base && !part.items_of("values").is_empty() {
        let (old, new) = (earlier.items_of("values"), part.items_of("values"));
        overlays.check_replaced_list("values", old, new, part.span_of("values"));
    }
    let [Some(old), Some(new)] = [earlier, part].map(|spec| spec.get("environments")?.get(name)) else {
        return;
    };
    for key in ["values", "defaults", "secrets"].into_iter().filter(|_| role == Role::Base) {
        overlays.check_replaced_list(key, old.items_of(key), new.items_of(key), new.span_of(key));
    }
    let (first, later) = (old.text("kubeContext"), new.text("kubeContext"));
    // A file keeps the first context, and a base the last part's.
    let is_lost = if role == Role::Base { later.is_none() } else { later.is_some() && later != first };
    if first.is_some() && is_lost {
        overlays.add(
            Diagnostic::new(format!(
                "two parts disagree about the `kubeContext` of the environment `{name}`"
            ))
            .at(new.span_of("kubeContext"))
            .related(old.span_of("kubeContext"), "an earlier part names this one")
            .help("name the same context in both"),
        );
    }
}

fn has_unquoted_template(text: &Span) -> bool {
    text.text()
        .lines()
        .any(|line| line.split_once("{{").is_some_and(|(before, _)| !before.contains(['"', '\'', '#'])))
}

/// YAML takes `--- ` for the start of a document, but Helmfile not for the start of a part.
fn hint_at_separator(error: Diagnostic, text: &Span) -> Diagnostic {
    let Some(at) = text.text().find("\n--- ").map(|at| text.range().start + at + 1) else { return error };
    error
        .related(&text.source.span(at..at + 4), "this line does not start a new part")
        .help("remove all that follows `---`, spaces too, if what comes after it needs the values before it")
}

/// Splits by text, before any rendering, as Helmfile does.
fn split(source: &Arc<Source>) -> Vec<Span> {
    const SEPARATOR: &str = "\n---\n";
    let mut start = 0;
    let span = |part: &str| {
        let span = source.span(start..start + part.len());
        start += part.len() + SEPARATOR.len();
        span
    };
    source.text.split(SEPARATOR).map(span).collect()
}
