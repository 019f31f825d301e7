//! Helmfile's label selectors: `tier=web,name!=proxy`.

use std::collections::BTreeMap;

use derive_more::Display;
use itertools::Itertools;

use crate::diagnostic::{Diagnostic, Locate, Result, Span};
use crate::yaml::Node;

#[derive(Clone, Default, Display)]
#[display("{}", terms.iter().join(","))]
pub struct Selector {
    terms: Vec<Term>,
    entry: Option<Span>,
}

#[derive(Clone, Display)]
#[display("{key}{}{value}", if *equal { "=" } else { "!=" })]
pub struct Term {
    pub key: String,
    pub value: String,
    pub equal: bool,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self> {
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_./+-".contains(c))
        };
        let term = |text: &str| {
            let (key, value) = text.split_once('=')?;
            let (key, equal) = key.strip_suffix('!').map_or((key, true), |key| (key, false));
            (is_word(key) && is_word(value)).then(|| Term { key: key.into(), value: value.into(), equal })
        };
        text.split(',').map(term).collect::<Option<_>>().map(|terms| Self { terms, entry: None }).ok_or_else(|| {
            Diagnostic::new(format!("`{text}` is not a selector"))
                .help("write `key=value` or `key!=value`, with commas between several: `name=web`, `tier=db,env!=dev`")
        })
    }

    /// One of the `selectors` of an entry of `helmfiles`.
    pub fn of_entry(node: &Node) -> Result<Self> {
        let selector = Self::parse(node.as_text().unwrap_or_default()).at(&node.span)?;
        Ok(Self { entry: Some(node.span.clone()), ..selector })
    }

    /// Where an entry of `helmfiles` gives it. `None` for one from the command line or a script.
    pub fn entry(&self) -> Option<&Span> {
        self.entry.as_ref()
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub fn mentions(&self, key: &str, value: &str) -> bool {
        self.terms.iter().any(|term| term.key == key && term.value == value)
    }

    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.terms.iter().all(|term| (labels.get(&term.key) == Some(&term.value)) == term.equal)
    }

    /// Whether labels match any of the `selectors`. With none, all do.
    pub fn any_matches(selectors: &[Self], labels: &BTreeMap<String, String>) -> bool {
        selectors.is_empty() || selectors.iter().any(|selector| selector.matches(labels))
    }

    /// Whether the two ask for different values of one label.
    pub fn contradicts(&self, other: &Self) -> bool {
        let clash = |a: &Term, b: &Term| a.equal && b.equal && a.key == b.key && a.value != b.value;
        self.terms.iter().any(|a| other.terms.iter().any(|b| clash(a, b)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_term_must_hold_and_an_absent_label_is_unequal() {
        let labels = BTreeMap::from([("tier".to_owned(), "web".to_owned())]);
        let matches = |text| Selector::parse(text).unwrap().matches(&labels);
        assert!(matches("tier=web,zone!=north"));
        assert!(!matches("tier=web,zone=north"));
        assert!(!matches("tier!=web"));
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in ["", "web", "a=", "a==b", "a=b,", "a = b"] {
            assert!(Selector::parse(text).is_err(), "{text}");
        }
    }
}
