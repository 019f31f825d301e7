//! Parses what stands inside an action: `$x := f .a (g 1) | h`.

use super::lexer::Kind;
use super::parser::Parser;
use super::{Command, Operand, Pipeline, Result, SyntaxError, Term, Variable, fail};
use crate::diagnostic::Diagnostic;

/// Bounds the search for a variable by name.
const MAX_VARIABLES: usize = 10_000;

impl Parser<'_> {
    /// Reads the rest of an action.
    pub fn pipeline(&mut self, max_variables: usize) -> Result<Pipeline> {
        let pipeline = self.pipeline_before("}}", max_variables)?;
        self.advance();
        Ok(pipeline)
    }

    fn pipeline_before(&mut self, closing: &str, max_variables: usize) -> Result<Pipeline> {
        let start = self.peek(0).range.start;
        let (variables, assigns) = self.declarations(max_variables)?;
        let mut commands = vec![self.command()?];
        while self.take("|") && self.spelling(0) != closing {
            let command = self.command()?;
            if matches!(command.head.term, Term::Constant(_) | Term::Dot) && command.head.fields.is_empty() {
                return fail("a function must follow `|`", command.head.range);
            }
            commands.push(command);
        }
        let end = self.text[..self.peek(0).range.start].trim_end_matches('-').trim_end().len();
        if self.spelling(0) != closing {
            return self.unexpected(&format!("`{closing}`"));
        }
        commands.shrink_to_fit();
        Ok(Pipeline { variables, assigns, commands, range: start..end })
    }

    fn declarations(&mut self, max_variables: usize) -> Result<(Vec<Variable>, bool)> {
        let mut variables = Vec::new();
        while matches!(self.peek(0).kind, Kind::Variable) && matches!(self.spelling(1), ":=" | "=" | ",") {
            let (name, mark, next) = (self.spelling(0), self.spelling(1), Variable(self.names.len()));
            let variable = *self.names.entry(name).or_insert(next);
            variables.push(variable);
            if !self.in_scope.contains(&variable) {
                self.in_scope.push(variable);
            }
            let (name_range, mark_range) = (self.advance(), self.advance());
            if self.in_scope.len() > MAX_VARIABLES {
                return fail(format!("the template has more than {MAX_VARIABLES} variables"), name_range);
            } else if mark != "," {
                return Ok((variables, mark == "="));
            } else if variables.len() >= max_variables {
                return fail(
                    "too many variables: `range` declares two at most, and the rest one",
                    mark_range,
                );
            } else if !matches!(self.peek(0).kind, Kind::Variable) {
                return self.unexpected("a variable");
            }
        }
        Ok((variables, false))
    }

    fn command(&mut self) -> Result<Command> {
        let head = self.operand()?;
        let mut arguments = Vec::new();
        while !matches!(self.spelling(0), "|" | ")" | "}}") {
            if !self.peek(0).after_space {
                return self.unexpected("a space");
            }
            arguments.push(self.operand()?);
        }
        arguments.shrink_to_fit();
        Ok(Command { head, arguments })
    }

    fn operand(&mut self) -> Result<Operand> {
        let mut range = self.peek(0).range.clone();
        let mut fields = Vec::new();
        let term = match self.peek(0).kind.clone() {
            Kind::Field => {
                fields.push(range.start + 1..range.end);
                Term::Dot
            }
            Kind::Dot => Term::Dot,
            Kind::Constant(constant) => Term::Constant(constant),
            Kind::Variable => Term::Variable(self.variable()?),
            Kind::Word => match self.dialect.find(self.spelling(0)) {
                Some(function) => Term::Function(function),
                None => {
                    return Err(SyntaxError { diagnostic: self.dialect.unknown(self.spelling(0)), range });
                }
            },
            Kind::Mark if self.spelling(0) == "(" => {
                self.advance();
                Term::Group(Box::new(self.nested(|parser| parser.pipeline_before(")", 1))?))
            }
            _ => return self.unexpected("a value"),
        };
        range.end = self.advance().end;
        while matches!(self.peek(0).kind, Kind::Field) && !self.peek(0).after_space {
            if matches!(term, Term::Constant(_) | Term::Dot) && fields.is_empty() {
                return self.unexpected("a space");
            }
            let field = self.advance();
            range.end = field.end;
            fields.push(field.start + 1..field.end);
        }
        Ok(Operand { term, fields, range })
    }

    fn variable(&self) -> Result<Variable> {
        let name = self.spelling(0);
        self.names.get(name).copied().filter(|variable| self.in_scope.contains(variable)).ok_or_else(|| {
            let known = self.names.iter().filter(|(_, variable)| self.in_scope.contains(variable));
            let mut known: Vec<_> = known.map(|(name, _)| *name).filter(|name| *name != "$").collect();
            known.sort_unstable();
            let diagnostic = Diagnostic::new(format!("the variable `{name}` is not defined here"));
            SyntaxError { diagnostic: diagnostic.suggest(name, known), range: self.peek(0).range.clone() }
        })
    }
}
