//! JSON as Go's `encoding/json` reads it.
//!
//! serde_json only checks the grammar: it rounds long numbers otherwise, and refuses half a surrogate pair.

use std::str::Chars;

use crate::diagnostic::Result;
use crate::template::budget;
use crate::template::object::{Dict, Element, Object};
use crate::value::Value;

/// As much as could be read, and what was wrong. Every number is a float, but `keeps_digits` spares one that would lose some.
pub fn read(text: &str, keeps_digits: bool) -> Result<(Object, Option<String>)> {
    if let Err(error) = serde_json::from_str::<serde::de::IgnoredAny>(text) {
        return Ok((Object::Nil, Some(error.to_string())));
    }
    let mut reader = Reader { rest: text.chars(), problem: None, keeps_digits };
    Ok((reader.value(0)?.unwrap_or_default(), reader.problem))
}

/// Walks text that is known to be JSON, so commas and colons are as good as spaces.
struct Reader<'text> {
    rest: Chars<'text>,
    problem: Option<String>,
    keeps_digits: bool,
}

impl Reader<'_> {
    /// `None` at a closing bracket.
    fn value(&mut self, depth: usize) -> Result<Option<Object>> {
        let inner = budget::descend(depth)?;
        let is_gap = |c: char| c.is_ascii_whitespace() || c == ',' || c == ':';
        let start = self.rest.as_str().trim_start_matches(is_gap);
        self.rest = start.chars();
        Ok(Some(match self.rest.next() {
            None | Some(']' | '}') => return Ok(None),
            Some('"') => self.text().into(),
            Some('[') => self.members(inner)?.into(),
            Some('{') => {
                let members = self.members(inner)?;
                let entries = members.as_chunks().0.iter().filter_map(|[key, value]| match key {
                    Object::Text(key) => Some((key.to_key(), value.clone())),
                    _ => None,
                });
                Dict::of(Element::Any, entries).into()
            }
            _ => {
                let (word, rest) =
                    start.split_at(start.find(|c| is_gap(c) || c == ']' || c == '}').unwrap_or(start.len()));
                self.rest = rest.chars();
                self.word(word)
            }
        }))
    }

    fn members(&mut self, depth: usize) -> Result<Vec<Object>> {
        let mut members = Vec::new();
        while let Some(member) = self.value(depth)? {
            budget::room(members.len() * size_of::<Object>())?;
            members.push(member);
        }
        Ok(members)
    }

    fn word(&mut self, word: &str) -> Object {
        let is_whole =
            self.keeps_digits && word.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
        let exact = word.parse().map_or_else(|_| Value::BigInt(word.into()), Value::Int);
        match word.parse::<f64>() {
            Ok(number) if number.is_finite() && is_whole && exact.is_too_long_for_a_float() => {
                (&exact).into()
            }
            Ok(number) if number.is_finite() => number.into(),
            Ok(_) => {
                self.problem = Some("a number is too large".into());
                Object::Nil
            }
            Err(_) => word.parse().map_or(Object::Nil, Object::Bool),
        }
    }

    fn text(&mut self) -> String {
        let mut units = Vec::new();
        while let Some(c) = self.rest.next().filter(|c| *c != '"') {
            match if c == '\\' { self.rest.next() } else { None } {
                None => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
                Some('u') => {
                    let digits = (0..4).filter_map(|_| self.rest.next()?.to_digit(16));
                    units.push(digits.fold(0, |unit, digit| unit * 16 + digit as u16));
                }
                Some(name) => {
                    units.push("bfnrt".find(name).map_or(name as u16, |at| b"\x08\x0c\n\r\t"[at].into()))
                }
            }
        }
        String::from_utf16_lossy(&units)
    }
}
