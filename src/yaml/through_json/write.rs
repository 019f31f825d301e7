//! Writes YAML as a chart's `toYaml` does: lists are not indented, and long texts are folded at a space.
//! `toYamlPretty` does neither, and does not go through JSON. Unlike [`crate::yaml::to_string`], both keep Helm's
//! mistakes, since checksums depend on them.

use std::borrow::Cow;
use std::fmt::Write;

use lazy_regex::regex;

use crate::value::{Map, Value, go};
use crate::yaml::style::{self, Generation, MAX_SIMPLE_KEY, is_break, is_printable};

const WIDTH: usize = 80;
/// The reader between JSON and YAML takes no longer key.
const MAX_JSON_KEY: usize = 1022;

/// One document, ending in a line break. `None` where Helm's encoder fails.
pub fn write(value: &Value) -> Option<String> {
    write_as(value, false)
}

pub fn write_pretty(value: &Value) -> Option<String> {
    write_as(value, true)
}

fn write_as(value: &Value, is_pretty: bool) -> Option<String> {
    let mut writer = Writer { text: String::new(), line_start: 0, is_fresh: true, is_pretty };
    writer.node(value, 0, Place::Top)?;
    if writer.line_start < writer.text.len() {
        writer.text.push('\n');
    }
    Some(writer.text)
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    AfterKey,
    /// After `-`, `?` or a `:` that starts its line.
    AfterIndicator,
    /// The node is a key that must stay on one line.
    Key,
}

struct Writer {
    text: String,
    line_start: usize,
    /// The line holds only indentation and indicators so far.
    is_fresh: bool,
    is_pretty: bool,
}

impl Writer {
    /// `indent` is that of the list or map that holds the node.
    fn node(&mut self, value: &Value, indent: usize, place: Place) -> Option<()> {
        let inner = if place == Place::Top { 0 } else { indent + 2 };
        match value {
            Value::List(items) if !items.is_empty() => {
                let indent = if place == Place::AfterKey && !self.is_pretty { indent } else { inner };
                for item in items.iter() {
                    self.indicator('-', indent);
                    self.node(item, indent, Place::AfterIndicator)?;
                }
            }
            Value::Map(map) if !map.is_empty() => self.entries(map, inner)?,
            Value::List(_) => self.word("[]", place),
            Value::Map(_) => self.word("{}", place),
            Value::String(text) if self.is_pretty => self.scalar(text, indent + 2, place),
            Value::Float(number) if self.is_pretty => self.word(&style::float(*number), place),
            Value::String(text) => self.scalar(&reread(text)?, indent + 2, place),
            Value::Float(number) => self.word(&float(*number)?, place),
            _ => self.word(&value.scalar_text()?, place),
        }
        Some(())
    }

    fn entries(&mut self, map: &Map, indent: usize) -> Option<()> {
        let generation = if self.is_pretty { Generation::V3 } else { Generation::V2 };
        let order = |a: &(&str, _), b: &(&str, _)| style::natural_order(a.0, b.0, generation);
        for (key, item) in style::sorted(map.iter().map(|(key, item)| (&**key, item)).collect(), &order) {
            if !self.is_pretty && (key.len() > MAX_JSON_KEY || reread(key)? != key) {
                return None;
            } else if key.len() > MAX_SIMPLE_KEY || key.contains(is_break) {
                self.indicator('?', indent);
                self.scalar(key, indent + 2, Place::AfterIndicator);
                self.indicator(':', indent);
                self.node(item, indent, Place::AfterIndicator)?;
            } else {
                self.start_line(indent);
                self.scalar(key, indent + 2, Place::Key);
                self.text.push(':');
                self.node(item, indent, Place::AfterKey)?;
            }
        }
        Some(())
    }

    fn start_line(&mut self, indent: usize) {
        if !self.is_fresh {
            self.line_break('\n');
        }
        let missing = indent.saturating_sub(self.text.len() - self.line_start);
        self.text.extend(std::iter::repeat_n(' ', missing));
    }

    fn line_break(&mut self, c: char) {
        self.text.push(c);
        (self.line_start, self.is_fresh) = (self.text.len(), true);
    }

    fn indicator(&mut self, mark: char, indent: usize) {
        self.start_line(indent);
        self.text.push(mark);
    }

    fn word(&mut self, word: &str, place: Place) {
        if matches!(place, Place::AfterKey | Place::AfterIndicator) {
            self.text.push(' ');
        }
        self.text += word;
        self.is_fresh = false;
    }

    fn is_past_width(&self) -> bool {
        let line = &self.text[self.line_start..];
        !self.is_pretty && line.len() > WIDTH && line.chars().nth(WIDTH).is_some()
    }

    fn scalar(&mut self, text: &str, indent: usize, place: Place) {
        let is_simple = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        let has_pair = |first: fn(char) -> bool, second: fn(char) -> bool| {
            !is_simple && text.chars().zip(text.chars().skip(1)).any(|(a, b)| first(a) && second(b))
        };
        let needs_escapes = (!is_simple
            && text.contains(|c| c != '\n' && !is_printable(c) && !(c == '\t' && self.is_pretty)))
            || has_pair(|c| c == ' ', is_break);
        let has_newline = !is_simple && text.contains('\n');
        if has_newline && !needs_escapes && !text.ends_with(' ') {
            self.literal(text, indent, place);
        } else if has_newline
            || needs_escapes
            || text.contains('\t')
            || style::means_something_else(text)
            || has_pair(is_break, |c| c == ' ')
        {
            self.double_quoted(text, indent, place);
        } else if style::has_indicator(text) || (!is_simple && text.contains(is_break)) {
            self.word("'", place);
            self.folded(&text.replace('\'', "''"), indent, place);
            self.word("'", Place::Key);
        } else {
            self.word("", place);
            self.folded(text, indent, place);
        }
    }

    fn folded(&mut self, text: &str, indent: usize, place: Place) {
        if text.is_ascii() && self.text.len() - self.line_start + text.len() <= WIDTH {
            return self.text.push_str(text);
        }
        for (at, c) in text.char_indices() {
            let is_lone_space = || {
                c == ' '
                    && at > 0
                    && !text[..at].ends_with(' ')
                    && text[at + 1..].starts_with(|next| next != ' ')
            };
            if place != Place::Key && is_lone_space() && self.is_past_width() {
                self.start_line(indent);
            } else {
                self.character(c, indent);
            }
        }
    }

    fn character(&mut self, c: char, indent: usize) {
        if is_break(c) {
            return self.line_break(c);
        } else if self.is_fresh {
            self.start_line(indent);
        }
        self.text.push(c);
        self.is_fresh = false;
    }

    fn literal(&mut self, text: &str, indent: usize, place: Place) {
        self.word(if text.starts_with(|c| c == ' ' || is_break(c)) { "|2" } else { "|" }, place);
        self.text += match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        };
        self.line_break('\n');
        text.chars().for_each(|c| self.character(c, indent));
    }

    fn double_quoted(&mut self, text: &str, indent: usize, place: Place) {
        self.word("\"", place);
        // The encoder looks for a byte order mark at the text's start, whichever character it is at.
        let escapes_all = text.starts_with('\u{feff}');
        for (at, c) in text.char_indices() {
            if escapes_all || !is_printable(c) || is_break(c) || c == '"' || c == '\\' {
                _ = write!(self.text, "{}", style::Escaped(c));
            } else if c == ' '
                && place != Place::Key
                && (1..text.len() - 1).contains(&at)
                && !text[..at].ends_with(' ')
                && self.is_past_width()
            {
                self.start_line(indent);
                self.is_fresh = false;
                self.text += if text[at + 1..].starts_with(' ') { "\\" } else { "" };
            } else {
                self.text.push(c);
            }
        }
        self.text.push('"');
    }
}

/// JSON leaves some characters unescaped that a YAML reader refuses, or takes for a line break.
fn reread(text: &str) -> Option<Cow<'_, str>> {
    if text.bytes().all(|byte| byte < 0x7f) {
        return Some(text.into());
    } else if text
        .contains(|c| matches!(c, '\x7f'..='\u{84}' | '\u{86}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}'))
    {
        return None;
    }
    // At the start of what it takes for a line, these would end the document.
    if regex!("\u{85}(---|\\.\\.\\.)[ \u{85}]").is_match(text) {
        return None;
    }
    Some(regex!(" *(\u{85} *)+").replace_all(text, |found: &regex::Captures| {
        match found[0].matches('\u{85}').count() {
            1 => " ".to_owned(),
            breaks => "\n".repeat(breaks - 1),
        }
    }))
}

/// A whole number is written without an exponent in JSON, and so is read back as an integer if it fits one.
fn float(number: f64) -> Option<String> {
    let digits = number.is_finite().then(|| number.to_string())?;
    let whole =
        digits.parse::<i128>().ok().filter(|whole| (i64::MIN.into()..=u64::MAX.into()).contains(whole));
    Some(whole.map_or_else(|| go::format_float(number, 6), |whole| whole.to_string()))
}
