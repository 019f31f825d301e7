//! Works out the value of a pipeline.

use std::ops::Range;

use super::budget;
use super::functions::{Argument, Body, CallError, Function, Written, has_method};
use super::machine::Frame;
use super::object::{Element, Int, Object, Text};
use super::syntax::{Constant, Operand, Pipeline, Term, Variable};
use crate::diagnostic::{Diagnostic, Result};
use crate::redact;

/// In a chart, a nil that comes straight from a map or a list. Asking it for a field is an error, whereas the nil
/// that a pipeline gives answers with nil. So `.a.b` fails where `(.a).b` does not.
pub const NIL_ITEM: Object = Object::Error(None);

/// What follows the first word of a command.
#[derive(Default)]
struct Given<'node> {
    operands: &'node [Operand],
    piped: Option<Object>,
}

impl Given<'_> {
    fn is_empty(&self) -> bool {
        self.operands.is_empty() && self.piped.is_none()
    }
}

impl Frame<'_> {
    pub fn pipeline(&mut self, pipeline: &Pipeline, dot: &Object) -> Result<Object> {
        let mut piped = None;
        for command in &pipeline.commands {
            if matches!(command.head.term, Term::Constant(Constant::Nil)) {
                let error = Diagnostic::new("`nil` can only be a function's argument");
                return Err(self.locate(error, &command.head.range));
            }
            let value = self.operand(&command.head, Given { operands: &command.arguments, piped }, dot)?;
            piped = Some(if value.is_nil() && self.is_chart() { Object::Nil } else { value });
        }
        let value = piped.unwrap_or_default();
        for variable in &pipeline.variables {
            if pipeline.assigns {
                *self.variable(*variable, &pipeline.range)? = value.clone();
            } else {
                self.variables.push((*variable, value.clone()));
            }
        }
        Ok(value)
    }

    pub fn variable(&mut self, variable: Variable, range: &Range<usize>) -> Result<&mut Object> {
        match self.variables.iter().rposition(|(name, _)| *name == variable) {
            Some(at) => Ok(&mut self.variables[at].1),
            None => {
                let error =
                    Diagnostic::new("this variable is not defined here").help("declare it with `:=` first");
                Err(self.locate(error, range))
            }
        }
    }

    fn operand(&mut self, operand: &Operand, given: Given, dot: &Object) -> Result<Object> {
        let range = &operand.range;
        budget::spend(1).map_err(|error| self.locate(error, range))?;
        let mut value = match &operand.term {
            Term::Function(function) if operand.fields.is_empty() => {
                return self.call(function, None, given, dot, range);
            }
            _ if operand.fields.is_empty() && !given.is_empty() => return Err(self.not_a_function(range)),
            Term::Function(function) => self.call(function, None, Given::default(), dot, range)?,
            Term::Dot => dot.clone(),
            Term::Variable(variable) => self.variable(*variable, range)?.clone(),
            Term::Group(group) => {
                self.nested(|frame| frame.pipeline(group, dot)).map_err(|error| self.locate(error, range))?
            }
            Term::Constant(constant) => {
                constant_value(constant).map_err(|error| self.locate(error, range))?
            }
        };
        let Some((last, path)) = operand.fields.split_last() else { return Ok(value) };
        for field in path {
            value = self.field(value, operand, field, Given::default(), dot)?;
        }
        self.field(value, operand, last, given, dot)
    }

    fn not_a_function(&self, range: &Range<usize>) -> Diagnostic {
        let message = format!("`{}` is not a function, so it takes no arguments", self.source(range));
        self.locate(Diagnostic::new(message), range)
    }

    fn field(
        &mut self,
        owner: Object,
        operand: &Operand,
        field: &Range<usize>,
        given: Given,
        dot: &Object,
    ) -> Result<Object> {
        let name = self.source(field);
        let (dialect, is_chart) = (self.machine.dialect(), self.is_chart());
        let found = match &owner {
            Object::Nil if is_chart => return Ok(Object::Nil),
            Object::Dict(dict) if is_chart && !has_method(dict, name) => {
                Some(match (dict.get(name), dict.element()) {
                    (None, Element::Text) => "".into(),
                    (None, Element::Bytes) => Object::Bytes("".into()),
                    (None | Some(Object::Nil), _) => NIL_ITEM,
                    (Some(value), _) => value,
                })
            }
            Object::Dict(_) if is_chart => None,
            _ => owner.field(name),
        };
        match found {
            Some(value) if given.is_empty() => Ok(value),
            Some(_) => Err(self.not_a_function(&operand.range)),
            None => match dialect.method(&owner, name) {
                Some(method) => self.call(method, Some(owner), given, dot, field),
                None => {
                    let path = self.source(&(operand.range.start..field.start - 1));
                    Err(self
                        .locate(no_such_field(&owner, if path.is_empty() { "." } else { path }, name), field))
                }
            },
        }
    }

    fn call(
        &mut self,
        function: &Function,
        receiver: Option<Object>,
        given: Given,
        dot: &Object,
        range: &Range<usize>,
    ) -> Result<Object> {
        let skipped = usize::from(receiver.is_some());
        let count = given.operands.len() + usize::from(given.piped.is_some());
        function.check_count(count, skipped).map_err(|error| self.locate(error, range))?;
        let body = match &function.body {
            Body::Eager(body) => body,
            Body::FirstThatIs(truth) => return self.first_that_is(*truth, given, dot),
        };
        let computed = |value| Argument { value, written: Written::Otherwise };
        let mut arguments = Vec::with_capacity(count + skipped);
        arguments.extend(receiver.map(computed));
        for operand in given.operands {
            let value = self.operand(operand, Given::default(), dot)?;
            let written = match operand.term {
                Term::Constant(_) => Written::AsConstant,
                _ if matches!(value, Object::Error(None)) && self.is_chart() => {
                    arguments.push(Argument { value: Object::Nil, written: Written::AsField });
                    continue;
                }
                _ if self.is_chart() => Written::Otherwise,
                _ if !operand.fields.is_empty() => Written::AsField,
                _ => Written::Otherwise,
            };
            arguments.push(Argument { value, written });
        }
        arguments.extend(given.piped.map(computed));
        self.machine.run.call_site.set(std::ptr::from_ref(range).addr());
        let is_secret =
            |one: &Argument| matches!(&one.value, Object::Text(text) if redact::is_secret(&text.to_str()));
        let gives_secret = function.passes_secrets && !self.is_chart() && arguments.iter().any(is_secret);
        let register = |result: &Object| {
            if gives_secret && result.check_size().is_ok() {
                redact::register_value("", &result.to_value());
            }
        };
        let call = || body(&self.machine, arguments);
        let result = if function.has_effects { self.with_effects(call) } else { call() };
        result.inspect(register).map_err(|error| match error {
            CallError::Failed(error) => self.locate_call(error, range),
            CallError::WrongType { position, wanted, found } => {
                let operand = position.checked_sub(skipped).and_then(|position| given.operands.get(position));
                let error = function.wrong_type(wanted, &found, operand.is_none());
                self.locate(error, operand.map_or(range, |operand| &operand.range))
            }
        })
    }

    /// `and` and `or`, which look no further than they must.
    fn first_that_is(&mut self, truth: bool, given: Given, dot: &Object) -> Result<Object> {
        let mut last = Object::Nil;
        for operand in given.operands {
            last = self.operand(operand, Given::default(), dot)?;
            if last.is_true() == truth {
                return Ok(last);
            }
        }
        Ok(given.piped.unwrap_or(last))
    }
}

fn constant_value(constant: &Constant) -> Result<Object> {
    Ok(match constant {
        Constant::Nil => Object::Nil,
        Constant::Bool(flag) => Object::Bool(*flag),
        Constant::Int(number) => Object::Int(*number, Int::Plain),
        Constant::Unsigned(number) => {
            return Err(Diagnostic::new(format!("{number} is too large for an int")));
        }
        Constant::Float(number) => Object::Float(*number),
        Constant::Complex(real, imaginary) => Object::Complex(*real, *imaginary),
        Constant::Text(bytes) => Object::Text(Text::Shared(bytes.clone())),
    })
}

fn no_such_field(owner: &Object, path: &str, name: &str) -> Diagnostic {
    let error = match owner {
        Object::Dict(dict) => Diagnostic::new(format!("`{path}` has no key `{name}`"))
            .suggest(name, dict.entries().into_iter().map(|(key, _)| key.text))
            .help(format!("if the key is optional, write `{path} | get \"{name}\" DEFAULT`")),
        Object::Struct(record) => {
            let names: Vec<_> = record.fields.iter().map(|(name, _)| *name).collect();
            Diagnostic::new(format!("`{path}` has no field `{name}`"))
                .suggest(name, &names)
                .note(format!("its fields are {}", names.join(", ")))
        }
        _ => Diagnostic::new(format!("`{path}` is {}, which has no field `{name}`", owner.describe())),
    };
    match (path, name) {
        (".", "Values" | "StateValues" | "Environment" | "Release")
            if !matches!(owner, Object::Struct(_)) =>
        {
            error.help(format!("inside `range` and `with`, write `$.{name}`"))
        }
        _ => error,
    }
}
