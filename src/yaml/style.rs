//! What go-yaml's two generations have in common when they quote a text or order keys.

use std::cmp::Ordering;
use std::fmt;

use itertools::Itertools;
use lazy_regex::regex;

use super::scalar::{Dialect, old_style_bool, resolve};
use crate::value::{Value, go};

/// A longer key must be written after `? `.
pub const MAX_SIMPLE_KEY: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Generation {
    V2,
    V3,
}

pub fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

pub fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
}

/// Unquoted, some reader would take this for a number, a date, a boolean or null.
pub fn means_something_else(text: &str) -> bool {
    let base_60 = regex!(r"^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$");
    let unsigned = regex!("^(0[xX][0-9a-fA-F]{16}|0[oO]1[0-7]{21}|0[bB][01]{64})$");
    let resolves = || !matches!(resolve(&text.into(), Dialect::Helmfile), Value::String(_));
    match text.as_bytes().first() {
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => {
            resolves()
                || text.contains(':') && base_60.is_match(text)
                || text.len() >= 18 && unsigned.is_match(text)
        }
        _ => text.len() <= 5 && (old_style_bool(text).is_some() || resolves()),
    }
}

/// Unquoted, part of this would be read as YAML's own punctuation, or be trimmed.
pub fn has_indicator(text: &str) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
}

pub fn float(number: f64) -> String {
    match number {
        f64::INFINITY => ".inf".into(),
        f64::NEG_INFINITY => "-.inf".into(),
        _ if number.is_nan() => ".nan".into(),
        _ => go::format_float(number, 6),
    }
}

/// A character's escape between double quotes.
pub struct Escaped(pub char);

impl fmt::Display for Escaped {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
        let name = NAMED.chars().zip("0abtnvfre\"\\N_LP".chars()).find(|(named, _)| *named == self.0);
        match (name, u32::from(self.0)) {
            (Some((_, name)), _) => write!(f, "\\{name}"),
            (_, code @ ..=0xff) => write!(f, "\\x{code:02X}"),
            (_, code @ ..=0xffff) => write!(f, "\\u{code:04X}"),
            (_, code) => write!(f, "\\U{code:08X}"),
        }
    }
}

/// A merge sort, because go-yaml's order is not quite total and the standard sorts may panic on such.
pub fn sorted<T>(mut items: Vec<T>, order: &impl Fn(&T, &T) -> Ordering) -> Vec<T> {
    if items.is_sorted_by(|a, b| order(a, b).is_le()) {
        return items;
    }
    let right = sorted(items.split_off(items.len() / 2), order);
    sorted(items, order).into_iter().merge_by(right, |left, right| order(right, left).is_ge()).collect()
}

/// `k2` comes before `k10`.
pub fn natural_order(a: &str, b: &str, generation: Generation) -> Ordering {
    let Some(((at, left), right)) = a.char_indices().zip(b.chars()).find(|((_, a), b)| a != b) else {
        return a.len().cmp(&b.len());
    };
    let is_digit = |c: char| c.is_ascii_digit();
    let digits_before = &a[a[..at].trim_end_matches(is_digit).len()..at];
    match (left.is_alphabetic(), right.is_alphabetic()) {
        (true, true) => left.cmp(&right),
        (false, false) => {
            let inside_number = (left == '0' || right == '0') && digits_before.contains(|c| c != '0');
            let number = |text: &str| {
                let digits = text[at..].bytes().take_while(u8::is_ascii_digit);
                digits.fold((i64::from(inside_number), 0), |(number, length), digit| {
                    (number.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')), length + 1)
                })
            };
            number(a).cmp(&number(b)).then(left.cmp(&right))
        }
        (left, right) if digits_before.is_empty() || generation == Generation::V2 => left.cmp(&right),
        (left, right) => right.cmp(&left),
    }
}
