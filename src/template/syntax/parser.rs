//! Builds a template's blocks from its tokens.

use std::collections::HashMap;
use std::ops::Range;

use super::lexer::{self, Kind, Token};
use super::{Constant, Definition, Dialect, Node, Parsed, Result, Variable, fail, main_name};
use crate::template::budget;

const MAX_NESTING: usize = 250;
const BYTES_PER_TOKEN: usize = 128;

pub fn parse(text: &str, dialect: Dialect) -> Result<Parsed> {
    let mut parser = Parser {
        text,
        dialect,
        tokens: lexer::tokens(text)?,
        names: HashMap::from([("$", Variable::ROOT)]),
        in_scope: vec![Variable::ROOT],
        ..Parser::default()
    };
    let (body, stop, range) = parser.nodes()?;
    match stop {
        Stop::TextEnd => parser.define(main_name(dialect).into(), body, 0..0)?,
        Stop::End => return fail("this `end` closes nothing", range),
        Stop::Else => return fail("this `else` belongs to no `if`, `with` or `range`", range),
    }
    let bytes = text.len() + parser.tokens.len() * BYTES_PER_TOKEN;
    Ok(Parsed { text: text.into(), definitions: parser.definitions, bytes, timed_out: Default::default() })
}

/// What ended a run of nodes. After `Else`, the rest of its action is still to be read.
#[derive(PartialEq)]
enum Stop {
    TextEnd,
    End,
    Else,
}

#[derive(Default)]
pub struct Parser<'text> {
    pub text: &'text str,
    pub dialect: Dialect,
    /// The last is `Kind::End`, which is never passed.
    tokens: Vec<Token>,
    at: usize,
    pub names: HashMap<&'text str, Variable>,
    pub in_scope: Vec<Variable>,
    in_loop: bool,
    depth: usize,
    definitions: HashMap<String, Definition>,
}

impl<'text> Parser<'text> {
    pub fn peek(&self, ahead: usize) -> &Token {
        &self.tokens[(self.at + ahead).min(self.tokens.len() - 1)]
    }

    /// A token as it was written; nothing for text outside actions.
    pub fn spelling(&self, ahead: usize) -> &'text str {
        let token = self.peek(ahead);
        if matches!(token.kind, Kind::Text) { "" } else { &self.text[token.range.clone()] }
    }

    pub fn advance(&mut self) -> Range<usize> {
        let range = self.peek(0).range.clone();
        self.at += 1;
        range
    }

    pub fn take(&mut self, spelling: &str) -> bool {
        let found = self.spelling(0) == spelling;
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, spelling: &str) -> Result<()> {
        if self.take(spelling) { Ok(()) } else { self.unexpected(&format!("`{spelling}`")) }
    }

    pub fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        fail(format!("expected {wanted}, but found `{}`", self.spelling(0)), self.peek(0).range.clone())
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth >= MAX_NESTING {
            let message = format!("the template nests more than {MAX_NESTING} levels deep");
            return fail(message, self.peek(0).range.clone());
        }
        self.depth += 1;
        let parsed = budget::with_stack(|| parse(self));
        self.depth -= 1;
        parsed
    }

    fn nodes(&mut self) -> Result<(Vec<Node>, Stop, Range<usize>)> {
        let mut nodes = Vec::new();
        loop {
            match self.peek(0).kind {
                Kind::End => return Ok((nodes, Stop::TextEnd, self.peek(0).range.clone())),
                Kind::Text => nodes.push(Node::Text(self.advance())),
                _ => {
                    self.advance();
                    let range = self.peek(0).range.clone();
                    if self.take("end") {
                        return self.expect("}}").map(|()| (nodes, Stop::End, range));
                    } else if self.take("else") {
                        return Ok((nodes, Stop::Else, range));
                    }
                    nodes.extend(self.action(range)?);
                }
            }
        }
    }

    /// The nodes of the block that the keyword at `opening` began, and whether an `else` follows.
    fn block(&mut self, opening: &Range<usize>, takes_else: bool) -> Result<(Vec<Node>, bool)> {
        let keyword = &self.text[opening.clone()];
        match self.nested(Self::nodes)? {
            (_, Stop::TextEnd, _) => {
                fail(format!("this `{keyword}` is never closed with `{{{{ end }}}}`"), opening.clone())
            }
            (_, Stop::Else, range) if !takes_else => {
                fail(format!("expected the `end` of `{keyword}`, but found `else`"), range)
            }
            (nodes, stop, _) => Ok((nodes, stop == Stop::Else)),
        }
    }

    fn last_branch(&mut self, opening: &Range<usize>) -> Result<Vec<Node>> {
        self.expect("}}")?;
        Ok(self.block(opening, false)?.0)
    }

    fn action(&mut self, range: Range<usize>) -> Result<Option<Node>> {
        let keyword = self.spelling(0);
        if !matches!(
            keyword,
            "if" | "with" | "range" | "template" | "block" | "define" | "break" | "continue"
        ) {
            return Ok(Some(Node::Action(self.pipeline(1)?)));
        }
        self.advance();
        Ok(Some(match keyword {
            "if" | "with" => self.choice(keyword, &range)?,
            "range" => self.range(&range)?,
            "template" => {
                let (name, range) = self.template_name()?;
                let data = if self.take("}}") { None } else { Some(self.pipeline(1)?) };
                Node::Template { name, data, range }
            }
            "block" => {
                let (name, name_range) = self.template_name()?;
                let data = Some(self.pipeline(1)?);
                self.definition(name.clone(), &range)?;
                Node::Template { name, data, range: name_range }
            }
            "define" if self.depth > 0 => return fail("`define` cannot stand inside another block", range),
            "define" => {
                let (name, _) = self.template_name()?;
                self.expect("}}")?;
                return self.definition(name, &range).map(|()| None);
            }
            _ if !self.in_loop => return fail(format!("`{keyword}` must stand inside a `range`"), range),
            "break" => self.expect("}}").map(|()| Node::Break)?,
            _ => self.expect("}}").map(|()| Node::Continue)?,
        }))
    }

    fn choice(&mut self, keyword: &str, opening: &Range<usize>) -> Result<Node> {
        let scope = self.in_scope.len();
        let mut branches = Vec::new();
        let otherwise = loop {
            let condition = self.pipeline(1)?;
            let (body, has_else) = self.block(opening, true)?;
            branches.push((condition, body));
            if !has_else {
                break Vec::new();
            } else if !self.take(keyword) {
                break self.last_branch(opening)?;
            }
        };
        self.in_scope.truncate(scope);
        Ok(Node::Choice { branches, otherwise, sets_dot: keyword == "with" })
    }

    fn range(&mut self, opening: &Range<usize>) -> Result<Node> {
        let scope = self.in_scope.len();
        let over = self.pipeline(2)?;
        let was_in_loop = std::mem::replace(&mut self.in_loop, true);
        let (body, has_else) = self.block(opening, true)?;
        self.in_loop = was_in_loop;
        let otherwise = if has_else { self.last_branch(opening)? } else { Vec::new() };
        self.in_scope.truncate(scope);
        Ok(Node::Range { over, body, otherwise })
    }

    fn template_name(&mut self) -> Result<(String, Range<usize>)> {
        match &self.peek(0).kind {
            Kind::Constant(Constant::Text(name)) => {
                Ok((String::from_utf8_lossy(name).into(), self.advance()))
            }
            _ => self.unexpected("a template's name in quotes"),
        }
    }

    fn definition(&mut self, name: String, opening: &Range<usize>) -> Result<()> {
        let outer_scope = std::mem::replace(&mut self.in_scope, vec![Variable::ROOT]);
        let was_in_loop = std::mem::take(&mut self.in_loop);
        let (body, _) = self.block(opening, false)?;
        (self.in_scope, self.in_loop) = (outer_scope, was_in_loop);
        self.define(name, body, opening.clone())
    }

    fn define(&mut self, name: String, body: Vec<Node>, range: Range<usize>) -> Result<()> {
        let is_space =
            |node: &Node| matches!(node, Node::Text(text) if self.text[text.clone()].trim().is_empty());
        let is_blank = body.iter().all(is_space);
        if self.definitions.get(&name).is_none_or(|earlier| earlier.is_blank) {
            self.definitions.insert(name, Definition { body, is_blank });
        } else if !is_blank {
            return fail(format!("the template `{name}` is defined twice"), range);
        }
        Ok(())
    }
}
