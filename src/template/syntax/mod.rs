//! The grammar of Go's text/template. Places are byte ranges in the parsed text.

mod lexer;
mod literal;
mod parser;
mod pipeline;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use parser::parse;

use super::functions::{Dialect, Function};
use crate::diagnostic::Diagnostic;

/// Helmfile's name for the text outside any `define`.
const HELMFILE_MAIN: &str = "stringTemplate";

/// The name under which the text outside any `define` is kept. A chart knows it by its file's name alone.
pub fn main_name(dialect: Dialect) -> &'static str {
    if dialect == Dialect::Helmfile { HELMFILE_MAIN } else { "\0" }
}

pub type Result<T> = std::result::Result<T, SyntaxError>;

pub struct SyntaxError {
    pub diagnostic: Diagnostic,
    pub range: Range<usize>,
}

fn fail<T>(message: impl Into<String>, range: Range<usize>) -> Result<T> {
    Err(SyntaxError { diagnostic: Diagnostic::new(message), range })
}

pub struct Parsed {
    pub text: Arc<str>,
    pub definitions: HashMap<String, Definition>,
    /// Roughly the memory that this takes.
    pub bytes: usize,
    /// Callers retry, and many releases share a file, but a runaway loop is waited for only once.
    pub timed_out: OnceLock<Diagnostic>,
}

pub struct Definition {
    pub body: Vec<Node>,
    /// It holds only white space, so it gives way to another of its name.
    pub is_blank: bool,
}

pub enum Node {
    Text(Range<usize>),
    Action(Pipeline),
    /// `if` or `with`, with its `else if` or `else with` branches.
    Choice {
        branches: Vec<(Pipeline, Vec<Node>)>,
        otherwise: Vec<Node>,
        sets_dot: bool,
    },
    Range {
        over: Pipeline,
        body: Vec<Node>,
        otherwise: Vec<Node>,
    },
    Template {
        name: String,
        data: Option<Pipeline>,
        range: Range<usize>,
    },
    Break,
    Continue,
}

pub struct Pipeline {
    pub variables: Vec<Variable>,
    /// `=` rather than `:=`.
    pub assigns: bool,
    pub commands: Vec<Command>,
    pub range: Range<usize>,
}

/// One number for each name in a text.
#[derive(Clone, Copy, PartialEq)]
pub struct Variable(usize);

impl Variable {
    /// `$`.
    pub const ROOT: Self = Self(0);
}

pub struct Command {
    pub head: Operand,
    pub arguments: Vec<Operand>,
}

/// A term and the fields after it: `$x.a.b`.
pub struct Operand {
    pub term: Term,
    /// The place of each name, without its dot.
    pub fields: Vec<Range<usize>>,
    pub range: Range<usize>,
}

pub enum Term {
    Dot,
    Variable(Variable),
    Function(&'static Function),
    Group(Box<Pipeline>),
    Constant(Constant),
}

#[derive(Clone)]
pub enum Constant {
    Nil,
    Bool(bool),
    Int(i64),
    /// A whole number that only Go's `uint64` holds.
    Unsigned(u64),
    Float(f64),
    Complex(f64, f64),
    Text(Arc<[u8]>),
}
