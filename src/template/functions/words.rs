//! Sprig's functions for letter case, words and lines.

use bstr::ByteSlice;
use lazy_regex::regex;

use super::Table;
use crate::diagnostic::Result;
use crate::template::object::{Buffer, Text};
use crate::value::go::{at_word_starts, lower, parts_a_title, upper};

pub fn add(table: &mut Table) {
    table.add("upper", |text: String| text.chars().map(upper).collect::<String>());
    table.add("lower", |text: String| text.chars().map(lower).collect::<String>());
    table.add("title", |text: String| at_word_starts(&text, parts_a_title, title));
    table.add("untitle", |text: String| at_word_starts(&text, char::is_whitespace, lower));
    table.add("swapcase", |text: String| {
        text.chars().map(|c| if c.is_lowercase() { upper(c) } else { lower(c) }).collect::<String>()
    });
    table.add("camelcase", |text: String| pascal_case(&text));
    table.add("snakecase", |text: String| joined_words(&text, '_'));
    table.add("kebabcase", |text: String| joined_words(&text, '-'));

    // These two read each byte as a character of its own, and so garble anything but ASCII, as Sprig does.
    let is_space = |byte: &u8| char::from(*byte).is_whitespace();
    table.add("nospace", move |text: Text| match text.iter().any(is_space) {
        true => text.split(is_space).flatten().copied().map(char::from).collect::<String>().into(),
        false => text,
    });
    table.add("initials", move |text: Text| {
        text.split(is_space).filter_map(<[u8]>::first).copied().map(char::from).collect::<String>()
    });

    table.add("abbrev", |width: i64, text: Text| abbreviate(&text, 0, width));
    table.add("abbrevboth", |offset: i64, width: i64, text: Text| {
        if offset > 0 && width < 7 { text.to_vec() } else { abbreviate(&text, offset, width) }
    });
    table.add("wrap", |width: i64, text: Text| wrap(&text, width, b"\n", false));
    table.add("wrapWith", |width: i64, line_end: Text, text: Text| {
        wrap(&text, width, if line_end.is_empty() { b"\n" } else { &line_end }, true)
    });
}

fn title(c: char) -> char {
    match c {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        'ა'..='ჿ' => c,
        _ => upper(c),
    }
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// One connector before each word goes. A word in capitals, such as `HTTP`, becomes `Http`.
fn pascal_case(text: &str) -> String {
    let rest = text.trim_start_matches(is_connector);
    let mut output = String::from(&text[..text.len() - rest.len()]);
    let mut chars = rest.chars();
    let Some(first) = chars.next() else {
        // Sprig doubles the last of a text that is all connectors.
        return text.chars().chain(text.chars().last()).collect();
    };
    let mut in_capitals = first.is_uppercase();
    output.push(upper(first));
    for c in chars {
        if !is_connector(c) && output.ends_with(is_connector) {
            in_capitals = c.is_uppercase();
            output.pop();
            output.push(upper(c));
        } else {
            in_capitals &= c.is_uppercase();
            output.push(if in_capitals { lower(c) } else { c });
        }
    }
    output
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Connector,
    Punctuation,
    Capitalised,
    Small,
    Number,
    Other,
}

/// Letters of scripts that have words, which Chinese is not.
fn is_letter(c: char) -> bool {
    c.is_alphabetic()
        && !matches!(c, '\u{4e00}'..='\u{9fcc}' | '\u{3400}'..='\u{4d85}' | '\u{20000}'..='\u{2b81d}')
}

fn is_punctuation(c: char) -> bool {
    !c.is_alphanumeric() && regex!(r"\pP").is_match(c.encode_utf8(&mut [0; 4]))
}

fn next_word<'text>(rest: &mut &'text str) -> Option<(Word, &'text str)> {
    let first = rest.chars().next()?;
    let tail = &rest[first.len_utf8()..];
    let is_small = |c: char| is_letter(c) && !c.is_uppercase();
    let is_other = |c: char| !(is_connector(c) || is_letter(c) || c.is_numeric() || is_punctuation(c));
    let (kind, after) = match first {
        c if is_connector(c) => (Word::Connector, tail.trim_start_matches(is_connector)),
        c if is_punctuation(c) => (Word::Punctuation, tail.trim_start_matches(is_punctuation)),
        c if c.is_uppercase() && tail.starts_with(char::is_uppercase) => {
            let after = tail.trim_start_matches(char::is_uppercase);
            // The last capital of `HTTPServer` starts the next word.
            let last = tail.floor_char_boundary(tail.len() - after.len() - 1);
            (Word::Capitalised, if after.starts_with(is_letter) { &tail[last..] } else { after })
        }
        c if c.is_uppercase() => (Word::Capitalised, tail.trim_start_matches(is_small)),
        c if is_letter(c) => (Word::Small, tail.trim_start_matches(is_small)),
        c if c.is_numeric() => (Word::Number, tail.trim_start_matches(char::is_numeric)),
        _ => (Word::Other, tail.trim_start_matches(is_other)),
    };
    let word = &rest[..rest.len() - after.len()];
    *rest = after;
    Some((kind, word))
}

/// A number joins the word before it (`http2`), unless small letters follow it (`http_2xx`).
fn joined_words(mut text: &str, connector: char) -> String {
    let mut output = String::new();
    let mut words = std::iter::from_fn(|| next_word(&mut text)).peekable();
    let (mut previous, mut after_number) = (Word::Connector, false);
    while let Some((kind, word)) = words.next() {
        let is_joined = match kind {
            _ if matches!(previous, Word::Connector | Word::Punctuation) => true,
            Word::Connector | Word::Punctuation => true,
            Word::Small => after_number,
            Word::Number => after_number || words.peek().is_none_or(|(next, _)| *next != Word::Small),
            Word::Capitalised | Word::Other => false,
        };
        if !is_joined {
            output.push(connector);
        }
        output.extend(word.chars().map(|c| match kind {
            Word::Connector => connector,
            Word::Capitalised => lower(c),
            _ => c,
        }));
        (previous, after_number) = (kind, kind == Word::Number || (after_number && kind == Word::Small));
    }
    output
}

fn abbreviate(text: &[u8], offset: i64, width: i64) -> Vec<u8> {
    if width < 4 || text.len() as i64 <= width {
        return text.into();
    }
    let kept = width as usize - 3;
    match (offset.max(0) as usize).min(text.len() - kept) {
        ..=4 => [&text[..kept], b"..."].concat(),
        offset => [b"...", &abbreviate(&text[offset..], 0, kept as i64)[..]].concat(),
    }
}

fn wrap(mut text: &[u8], width: i64, line_end: &[u8], splits_words: bool) -> Result<Buffer> {
    let width = width.max(1) as usize;
    let mut output = Buffer::default();
    while text.len() > width {
        let (end, skipped) = match text[..=width].rfind_byte(b' ') {
            _ if text[0] == b' ' => {
                text = &text[1..];
                continue;
            }
            Some(space) => (space, 1),
            None if splits_words => (width, 0),
            None => match text.find_byte(b' ') {
                Some(space) => (space, 1),
                None => break,
            },
        };
        output.push(&text[..end])?;
        output.push(line_end)?;
        text = &text[end + skipped..];
    }
    output.push(text).map(|()| output)
}
