//! Environment values written in HCL.
//!
//! hcl-rs parses. Its evaluator lacks `try`, HCL's conversions between types, sorted iteration and places in
//! errors, so the evaluation is ours. Every number is a float, as in the values that Helmfile ends up with.

mod convert;
mod expression;
mod functions;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use ::hcl::edit::expr::Expression;
use ::hcl::edit::structure::Structure;
use derive_more::Display;

use crate::diagnostic::{Diagnostic, Result, Source, Span};
use crate::value::{Merge, Value};

/// Of expressions and references in an evaluation, which use the stack. The parser has limits of its own.
const MAX_DEPTH: usize = 200;

/// The merged `values` blocks of all the files.
pub fn evaluate(files: &[Arc<Source>]) -> Result<Value> {
    let mut project = Project::default();
    for (index, file) in files.iter().enumerate() {
        project.read(index, file)?;
    }
    let mut values = Vec::new();
    for name in project.definitions.keys().cloned().collect::<Vec<_>>() {
        let value = project.resolve(&name)?;
        values.extend(name.file.is_none().then_some((name.text, value)));
    }
    project.fatal.map_or(Ok(Value::map(values)), Err)
}

#[derive(Clone, Display, PartialEq, Eq, PartialOrd, Ord)]
#[display("{}.{text}", if file.is_some() { "local" } else { "hv" })]
struct Name {
    /// The file that a local belongs to; `None` for a value.
    file: Option<usize>,
    text: String,
}

struct Definition {
    file: usize,
    source: Arc<Source>,
    expression: Expression,
    is_local: bool,
}

#[derive(Default)]
struct Project {
    definitions: BTreeMap<Name, Vec<Rc<Definition>>>,
    resolved: BTreeMap<Name, Result<Value>>,
    /// The names being resolved, outermost first.
    pending: Vec<Name>,
    depth: usize,
    steps: usize,
    /// A mistake that `try`, `can` and the other arm of a condition must not hide.
    fatal: Option<Diagnostic>,
}

impl Project {
    fn read(&mut self, file: usize, source: &Arc<Source>) -> Result<()> {
        let body = ::hcl::edit::parser::parse_body(&source.text).map_err(|error| {
            let at = error.location().offset();
            Diagnostic::new(format!("not valid HCL: {}", error.message())).at(&source.span(at..at))
        })?;
        let mut has_locals = false;
        for structure in body {
            let mistake = |message: &str| Diagnostic::new(message).at(&span(source, &structure));
            let block = structure.as_block().filter(|block| block.labels.is_empty());
            let block = block.filter(|block| ["values", "locals"].contains(&block.ident.as_str()));
            let block =
                block.ok_or_else(|| mistake("only `values { }` and `locals { }` blocks belong here"))?;
            let is_local = block.ident.as_str() == "locals";
            if is_local && std::mem::replace(&mut has_locals, true) {
                return Err(mistake("a file has one `locals` block at most"));
            }
            for entry in block.body.iter() {
                let Structure::Attribute(attribute) = entry else {
                    return Err(Diagnostic::new("a block cannot stand inside a block")
                        .at(&span(source, entry))
                        .help("write `name = { ... }`"));
                };
                let name = Name { file: is_local.then_some(file), text: attribute.key.as_str().into() };
                let definition = Definition {
                    file,
                    source: source.clone(),
                    expression: attribute.value.clone(),
                    is_local,
                };
                self.definitions.entry(name).or_default().push(Rc::new(definition));
            }
        }
        Ok(())
    }

    fn resolve(&mut self, name: &Name) -> Result<Value> {
        if let Some(result) = self.resolved.get(name) {
            return result.clone();
        }
        let Some(definitions) = self.definitions.get(name).cloned() else {
            let known = self.definitions.keys().filter(|known| known.file == name.file).map(Name::to_string);
            return Err(Diagnostic::new(format!("`{name}` is not defined")).suggest(&name.to_string(), known));
        };
        if let Some(start) = self.pending.iter().position(|pending| pending == name) {
            let cycle: Vec<_> = self.pending[start..].iter().chain([name]).map(Name::to_string).collect();
            return Err(Diagnostic::new(format!("values depend on each other: {}", cycle.join(" -> "))));
        }
        self.pending.push(name.clone());
        let result = definitions.iter().try_fold(Value::Null, |earlier, definition| {
            let mut scope = expression::Scope { project: self, definition, variables: vec![] };
            Ok(earlier.merged(&scope.evaluate(&definition.expression)?, Merge::SkipNulls))
        });
        self.pending.pop();
        self.resolved.insert(name.clone(), result.clone());
        result
    }

    fn fail(&mut self, error: Diagnostic) -> Diagnostic {
        self.fatal.get_or_insert(error).clone()
    }
}

fn span(source: &Arc<Source>, part: &impl ::hcl::edit::Span) -> Span {
    source.span(part.span().unwrap_or_default())
}
