//! Cuts a template into tokens. Comments and trimmed white space end here.

use std::ops::Range;

use super::{Constant, Result, fail, literal};

/// Bounds the memory of a parsed template.
const MAX_TOKENS: usize = 1_500_000;
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone)]
pub enum Kind {
    Text,
    Open,
    Close,
    Word,
    Field,
    Variable,
    Dot,
    Constant(Constant),
    /// One of `|`, `(`, `)`, `,`, `=` and `:=`.
    Mark,
    End,
}

#[derive(Clone)]
pub struct Token {
    pub kind: Kind,
    pub range: Range<usize>,
    pub after_space: bool,
}

pub fn tokens(text: &str) -> Result<Vec<Token>> {
    let mut lexer = Lexer { text, at: 0, tokens: Vec::new() };
    while let Some(length) = lexer.rest().find("{{") {
        let open = lexer.at + length;
        let trims = text[open + 2..].strip_prefix('-').is_some_and(|rest| rest.starts_with(SPACE));
        let before = &text[lexer.at..open];
        lexer.text(if trims { before.trim_end_matches(SPACE).len() } else { before.len() })?;
        lexer.at = open + if trims { 4 } else { 2 };
        if lexer.rest().starts_with("/*") { lexer.comment(open)? } else { lexer.action(open)? }
    }
    lexer.text(lexer.rest().len())?;
    lexer.push(Kind::End, text.len()..text.len(), false)?;
    Ok(lexer.tokens)
}

struct Lexer<'text> {
    text: &'text str,
    at: usize,
    tokens: Vec<Token>,
}

impl<'text> Lexer<'text> {
    fn rest(&self) -> &'text str {
        &self.text[self.at..]
    }

    fn push(&mut self, kind: Kind, range: Range<usize>, after_space: bool) -> Result<()> {
        if self.tokens.len() >= MAX_TOKENS {
            return fail(format!("the template has more than {MAX_TOKENS} words"), range);
        }
        self.tokens.push(Token { kind, range, after_space });
        Ok(())
    }

    fn text(&mut self, length: usize) -> Result<()> {
        if length == 0 { Ok(()) } else { self.push(Kind::Text, self.at..self.at + length, false) }
    }

    /// Passes `}}`, or ` -}}` and the white space after it, and gives the place of the braces.
    fn close(&mut self) -> Option<Range<usize>> {
        let rest = self.rest();
        let trimming = rest.strip_prefix(SPACE).and_then(|rest| rest.strip_prefix("-}}"));
        let after = trimming.or_else(|| rest.strip_prefix("}}"))?;
        let end = self.text.len() - after.len();
        self.at = self.text.len() - trimming.map_or(after, |after| after.trim_start_matches(SPACE)).len();
        Some(end - 2..end)
    }

    fn comment(&mut self, open: usize) -> Result<()> {
        let Some(length) = self.rest()[2..].find("*/") else {
            return fail("this comment is never closed with `*/}}`", open..self.at + 2);
        };
        self.at += length + 4;
        match self.close() {
            Some(_) => Ok(()),
            None => fail("a comment must end with `*/}}` or `*/ -}}`", self.at - 2..self.at),
        }
    }

    fn action(&mut self, open: usize) -> Result<()> {
        self.push(Kind::Open, open..open + 2, false)?;
        let mut after_space = false;
        loop {
            if let Some(range) = self.close() {
                return self.push(Kind::Close, range, after_space);
            }
            let start = self.at;
            match self.rest().chars().next() {
                None => return fail("this `{{` is never closed with `}}`", open..open + 2),
                Some(c) if SPACE.contains(&c) => (self.at, after_space) = (start + 1, true),
                Some(c) => {
                    let kind = self.token(c)?;
                    self.push(kind, start..self.at, std::mem::take(&mut after_space))?;
                }
            }
        }
    }

    fn token(&mut self, first: char) -> Result<Kind> {
        let (start, rest) = (self.at, self.rest());
        self.at += first.len_utf8();
        Ok(match first {
            '|' | '(' | ')' | ',' | '=' => Kind::Mark,
            ':' if rest.starts_with(":=") => {
                self.at += 1;
                Kind::Mark
            }
            '"' | '\'' | '`' => Kind::Constant(self.quoted(first, start)?),
            '$' => self.name().map(|_| Kind::Variable)?,
            '.' if !rest[1..].starts_with(|c: char| c.is_ascii_digit()) => {
                if self.name()? == 0 {
                    Kind::Dot
                } else {
                    Kind::Field
                }
            }
            '.' | '+' | '-' | '0'..='9' => Kind::Constant(self.number(start)?),
            c if is_name(c) => {
                self.name()?;
                match &self.text[start..self.at] {
                    "true" => Kind::Constant(Constant::Bool(true)),
                    "false" => Kind::Constant(Constant::Bool(false)),
                    "nil" => Kind::Constant(Constant::Nil),
                    _ => Kind::Word,
                }
            }
            c => {
                return fail(
                    format!("unexpected `{}` in a template action", c.escape_debug()),
                    start..self.at,
                );
            }
        })
    }

    /// Passes the rest of a name and gives its length.
    fn name(&mut self) -> Result<usize> {
        let length = self.rest().find(|c| !is_name(c)).unwrap_or(self.rest().len());
        self.at += length;
        match self.rest().chars().next() {
            Some(c) if !SPACE.contains(&c) && !".,|:()".contains(c) && !self.rest().starts_with("}}") => {
                let message = format!("unexpected `{}` after a name", c.escape_debug());
                fail(message, self.at..self.at + c.len_utf8()).map_err(|mut error| {
                    if c == '-' && !self.rest().starts_with("-}}") {
                        let help = "reach a key that holds a dash with `index`: index .Values \"my-key\"";
                        error.diagnostic = error.diagnostic.help(help);
                    }
                    error
                })
            }
            _ => Ok(length),
        }
    }

    fn quoted(&mut self, quote: char, start: usize) -> Result<Constant> {
        let mut escaped = false;
        let end = self.rest().find(|c| {
            let ends = (c == quote && !escaped) || (c == '\n' && quote != '`');
            escaped = c == '\\' && !escaped && quote != '`';
            ends
        });
        let Some(length) = end.filter(|length| self.rest()[*length..].starts_with(quote)) else {
            return fail(format!("this {quote} is never closed"), start..self.at);
        };
        let inside = &self.rest()[..length];
        self.at += length + 1;
        let (constant, problem) = match quote {
            '`' => return Ok(Constant::Text(inside.replace('\r', "").as_bytes().into())),
            '"' => (literal::text(inside), "this text has an unknown escape; write `\\\\` for a backslash"),
            _ => {
                (literal::character(inside), "single quotes hold one character; write text in double quotes")
            }
        };
        constant.map_or_else(|| fail(problem, start..self.at), Ok)
    }

    fn number(&mut self, start: usize) -> Result<Constant> {
        let inside = |c: char| is_name(c) || ".+-".contains(c);
        self.at += self.rest().find(|c| !inside(c)).unwrap_or(self.rest().len());
        let text = &self.text[start..self.at];
        literal::number(text).map_or_else(|| fail(format!("`{text}` is not a number"), start..self.at), Ok)
    }
}

fn is_name(c: char) -> bool {
    c == '_' || c.is_alphanumeric()
}
