//! The ways in which a secret may be written by the time that it is shown.

use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use lazy_regex::{regex, regex_is_match};

use crate::value::go::{parse_float, parse_integer, with_long_exponent};

/// Looking for shorter text would mangle all output, and the gaps would reveal the secret.
pub const MIN_LENGTH: usize = 3;
/// Text of this length does not turn up by chance within other words.
pub const DISTINCT_LENGTH: usize = 8;

pub fn is_keyword(text: &str) -> bool {
    regex_is_match!("(?i)^(true|false|null|yes|no|on|off|0|1)$", text)
}

pub fn is_word_or_number(text: &str) -> bool {
    regex_is_match!(r"^([A-Za-z][a-z]*|-?[0-9.]+)$", text)
}

/// The secret, its lines, the pieces that YAML makes of it where a template leaves it unquoted, and its encodings.
pub fn of(secret: &str) -> Vec<String> {
    let whole = secret.trim();
    let lines = secret.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
    let pieces = regex!(r"\s#|:\s|[,=\n]|^[&!]\S*\s").split(whole).map(str::trim);
    let pieces = pieces.filter(|piece| piece.len() >= DISTINCT_LENGTH && !is_word_or_number(piece));
    let anchor = regex!(r"^[*&!]+([\w-]+)").captures(whole).and_then(|found| found.get(1));
    let mut forms: Vec<String> = [whole]
        .into_iter()
        .chain(lines)
        .chain(pieces)
        .chain(anchor.map(|name| name.as_str()))
        .map(Into::into)
        .collect();

    let quoted = serde_json::Value::from(whole).to_string();
    let quoted = &quoted[1..quoted.len() - 1];
    forms.extend([
        BASE64_STANDARD.encode(secret),
        BASE64_STANDARD.encode(whole),
        quoted.to_owned(),
        // As Go's JSON has it.
        quoted.replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e"),
        whole.replace('\'', "''"),
        url::form_urlencoded::byte_serialize(whole.as_bytes()).collect(),
    ]);
    // Helm reads every number as a float, and YAML takes `0x1f`, `0755` and `1e3` for numbers.
    let number = parse_integer(whole).map(|number| number as f64).or(parse_float(whole));
    for number in number.into_iter().filter(|number| number.is_finite()) {
        forms.extend([number.to_string(), with_long_exponent(&format!("{number:e}"))]);
    }
    forms.retain(|form| form.len() >= MIN_LENGTH && !is_keyword(form));
    forms.sort();
    forms.dedup();
    forms
}

/// A text's letters and digits, in lower case. Quoting, escaping and folding leave that as it is.
#[derive(Default)]
pub struct Skeleton {
    pub text: String,
    /// For each of its bytes, where that came from.
    places: Vec<Range<usize>>,
}

impl Skeleton {
    pub fn of(text: &str) -> Self {
        let (mut skeleton, mut start) = (Self::default(), 0);
        while let Some(first) = text[start..].chars().next() {
            let escape =
                matches!(first, '\\' | '%' | '&' | '\x1b').then(|| escape_at(&text[start..])).flatten();
            let (meant, length) = escape.unwrap_or((first, first.len_utf8()));
            // Other letters have too many escapes, so they count as punctuation.
            if meant.is_ascii_alphanumeric() {
                skeleton.text.push(meant.to_ascii_lowercase());
                skeleton.places.push(start..start + length);
            }
            start += length;
        }
        skeleton
    }

    /// The stretch of the original text.
    pub fn original(&self, range: Range<usize>) -> Range<usize> {
        self.places[range.start].start..self.places[range.end - 1].end
    }
}

/// The character that an escape stands for, and the escape's length. A colour code counts as a space.
fn escape_at(text: &str) -> Option<(char, usize)> {
    let escape =
        regex!(r"(?-u)^(?:(?:\\+[xu]|%(?:25)*)(?:00)?([[:xdigit:]]{2})|\\+[nrt]|&#?\w{2,4};|\x1b\[[0-9;]*m)");
    let wide =
        regex!(r"(?-u)^\\+(?:u(?:0[1-9a-fA-F]|[1-9a-fA-F][[:xdigit:]])[[:xdigit:]]{2}|U[[:xdigit:]]{8})");
    if let Some(found) = wide.find(text) {
        return Some((' ', found.len()));
    }
    let found = escape.captures(text)?;
    let code = found.get(1).and_then(|digits| u8::from_str_radix(digits.as_str(), 16).ok());
    Some((code.map_or(' ', char::from), found[0].len()))
}

/// Whether `range` of `text` is no part of a longer word, or of a longer number.
pub fn stands_alone(text: &str, range: &Range<usize>) -> bool {
    let is_number = !text[range.clone()].contains(char::is_alphabetic);
    let joins = |next: char| if is_number { next.is_ascii_digit() } else { next.is_alphabetic() };
    let before = &text[text.floor_char_boundary(range.start.saturating_sub(12))..range.start];
    let after_escape =
        || regex_is_match!(r"(\\[nrt]|%[0-9A-F]{2}|\\u[[:xdigit:]]{4}|\x1b\[[0-9;]*m)$", before);
    !text[range.end..].starts_with(joins) && (!before.ends_with(joins) || after_escape())
}
