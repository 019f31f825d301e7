//! Writes YAML as go-yaml v3 does with an indent of two, so that it equals Helmfile's `toYaml`.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::Write;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::scalar::{Dialect, resolve};
use super::style::{
    Escaped, Generation, MAX_SIMPLE_KEY, float, has_indicator, is_break, is_printable, means_something_else,
    natural_order, sorted,
};
use crate::value::{Key, Value};

const BINARY_LINE: usize = 70;

/// One document, ending in a line break. Helm and Helmfile both read the same value back.
pub fn to_string(tree: &impl Tree) -> String {
    let mut writer = Writer(String::new());
    writer.node(tree, 0, Follows::Nothing);
    writer.0
}

/// Data that can be written as YAML.
pub trait Tree: Sized {
    fn shape(&self) -> Shape<'_, Self>;
}

pub enum Shape<'a, T> {
    /// Written as it stands: a number, a boolean, a date or null.
    Plain(Cow<'a, str>),
    Float(f64),
    Text(Cow<'a, str>),
    Binary(&'a [u8]),
    List(&'a [T]),
    /// Written in natural order, `k2` before `k10`.
    Map(Vec<(Key, T)>),
    /// Written in the order given.
    Fields(Vec<(Key, T)>),
}

impl Tree for Value {
    fn shape(&self) -> Shape<'_, Self> {
        match self {
            Self::Null => Shape::Plain("null".into()),
            Self::Bool(flag) => Shape::Plain(if *flag { "true" } else { "false" }.into()),
            Self::Int(number) => Shape::Plain(number.to_string().into()),
            Self::Float(number) => Shape::Float(*number),
            Self::String(text) => Shape::Text(Cow::Borrowed(text)),
            Self::Timestamp(text) | Self::BigInt(text) => Shape::Plain(Cow::Borrowed(text)),
            Self::List(items) => Shape::List(items),
            Self::Map(map) => Shape::Map(map.iter().map(|(key, item)| (key.clone(), item.clone())).collect()),
        }
    }
}

/// What stands on the line before a node.
#[derive(Clone, Copy, PartialEq)]
enum Follows {
    Nothing,
    Key,
    Indicator,
}

struct Writer(String);

impl Writer {
    /// Writes a node, whose own lines have `indent`, and ends the line.
    fn node<T: Tree>(&mut self, tree: &T, indent: usize, follows: Follows) {
        let shape = tree.shape();
        let is_block = match &shape {
            Shape::List(items) => !items.is_empty(),
            Shape::Map(entries) | Shape::Fields(entries) => !entries.is_empty(),
            _ => false,
        };
        match follows {
            Follows::Key if is_block => self.0.push('\n'),
            Follows::Key | Follows::Indicator => self.0.push(' '),
            Follows::Nothing => {}
        }
        match shape {
            Shape::Plain(text) => self.0.push_str(&text),
            Shape::Float(number) => self.0.push_str(&float(number)),
            Shape::Text(text) => self.text(&text, indent.max(2)),
            Shape::Binary(bytes) => self.binary(bytes, indent.max(2)),
            Shape::List([]) => self.0.push_str("[]"),
            Shape::List(items) => {
                for item in items {
                    self.indent(indent);
                    self.0.push('-');
                    self.node(item, indent + 2, Follows::Indicator);
                }
            }
            Shape::Map(_) | Shape::Fields(_) if !is_block => self.0.push_str("{}"),
            Shape::Map(entries) => self.entries(&sorted(entries, &|(a, _), (b, _)| key_order(a, b)), indent),
            Shape::Fields(entries) => self.entries(&entries, indent),
        }
        self.end_line();
    }

    fn entries<T: Tree>(&mut self, entries: &[(Key, T)], indent: usize) {
        for (key, item) in entries {
            self.indent(indent);
            if key.len() > MAX_SIMPLE_KEY || key.contains(is_break) {
                self.0.push_str("? ");
                self.text(key, indent + 2);
                self.end_line();
                self.indent(indent);
                self.0.push(':');
                self.node(item, indent + 2, Follows::Indicator);
                continue;
            }
            match &**key {
                "" if key.bare => self.0.push_str("null"),
                text if key.bare => self.0.push_str(text),
                // Unquoted, this would be read as a merge.
                "<<" => self.double_quoted(key),
                text => self.text(text, indent + 2),
            }
            self.0.push(':');
            self.node(item, indent + 2, Follows::Key);
        }
    }

    fn indent(&mut self, indent: usize) {
        if self.0.ends_with('\n') {
            self.0.extend(std::iter::repeat_n(' ', indent));
        }
    }

    fn end_line(&mut self) {
        if !self.0.ends_with('\n') {
            self.0.push('\n');
        }
    }

    fn text(&mut self, text: &str, indent: usize) {
        let has_special = text.contains(|c| c != '\t' && c != '\n' && (!is_printable(c) || is_break(c)));
        if text.contains('\n') && !has_special && !text.ends_with(' ') && !text.contains(" \n") {
            self.literal(text, indent);
        } else if has_special || text.contains(['\n', '\t']) || means_something_else(text) {
            self.double_quoted(text);
        } else if has_indicator(text) {
            _ = write!(self.0, "'{}'", text.replace('\'', "''"));
        } else {
            self.0.push_str(text);
        }
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.0.push_str(if text.starts_with([' ', '\n', '\t']) { "|2" } else { "|" });
        self.0.push_str(match text.strip_suffix('\n') {
            None => "-\n",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+\n",
            Some(_) => "\n",
        });
        for line in text.split_inclusive('\n') {
            if line != "\n" {
                self.indent(indent);
            }
            self.0.push_str(line);
        }
    }

    fn double_quoted(&mut self, text: &str) {
        self.0.push('"');
        for c in text.chars() {
            if is_printable(c) && !is_break(c) && c != '"' && c != '\\' {
                self.0.push(c);
            } else {
                _ = write!(self.0, "{}", Escaped(c));
            }
        }
        self.0.push('"');
    }

    fn binary(&mut self, bytes: &[u8], indent: usize) {
        self.0.push_str("!!binary ");
        let encoded = BASE64_STANDARD.encode(bytes);
        if encoded.len() < BINARY_LINE {
            return self.0.push_str(&encoded);
        }
        let lines = encoded.as_bytes().chunks(BINARY_LINE).map(|line| String::from_utf8_lossy(line) + "\n");
        self.literal(&lines.collect::<String>(), indent);
    }
}

fn key_order(a: &Key, b: &Key) -> Ordering {
    let number = |key: &Key| match key.bare.then(|| resolve(&key.text, Dialect::Helmfile))? {
        Value::Bool(flag) => Some(f64::from(flag)),
        Value::Int(number) => Some(number as f64),
        Value::Float(number) => Some(number),
        Value::BigInt(digits) => digits.parse().ok(),
        _ => None,
    };
    match (number(a), number(b)) {
        (Some(a), Some(b)) => a.total_cmp(&b),
        (None, None) => natural_order(a, b, Generation::V3),
        (a, b) => b.is_some().cmp(&a.is_some()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::diagnostic::Source;
    use crate::yaml::parse_value;

    #[test]
    fn the_layout_is_that_of_to_yaml() {
        let value = json!({"k10": 1e6, "k2": [1, [2, 3], {"a": "0755", "b": "x\ny\n"}], "b": "yes", "e": {}});
        let expected = "b: \"yes\"\ne: {}\nk2:\n  - 1\n  - - 2\n    - 3\n  - a: \"0755\"\n    b: |\n      x\n      y\nk10: 1e+06\n";
        assert_eq!(to_string(&Value::from(&value)), expected);
    }

    #[test]
    fn bare_keys_and_dates_stay_unquoted() {
        let text = "80: 2024-01-02T00:00:00Z\n443: a\n\"22\": \"2024-01-02\"\n";
        assert_eq!(
            to_string(&parse_value(&Source::new("f", text).whole(), Dialect::Helmfile).unwrap()),
            text
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_is_read_back_the_same(text in "([ \n\t\r:#'\"\\\\?.<|~01ey\u{85}\u{2028}\u{feff}😀-]{0,7}|.{0,140})") {
            let value = Value::map([(&*text, Value::list([Value::from(&*text), Value::map([("k", &*text)])]))]);
            for value in [value, Value::from(&*text)] {
                let written = Source::new("f", to_string(&value));
                for dialect in [Dialect::Helmfile, Dialect::Kubernetes] {
                    prop_assert_eq!(&parse_value(&written.whole(), dialect).unwrap(), &value);
                }
            }
        }
    }
}
