//! Helmfile's label selectors: `tier=web,name!=proxy`.

use std::collections::{BTreeMap, HashMap};

use derive_more::Display;
use itertools::Itertools;

use super::{Release, ScriptScope};
use crate::diagnostic::{Diagnostic, Locate, Result, Span};
use crate::yaml::Node;

#[derive(Clone, Default, Display)]
#[display("{}", terms.iter().join(","))]
pub struct Selector {
    terms: Vec<Term>,
    entry: Option<Span>,
    /// That of the script which gives it.
    scope: ScriptScope,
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
        text.split(',').map(term).collect::<Option<_>>().map(|terms| Self { terms, ..Self::default() }).ok_or_else(|| {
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

    pub fn within(self, scope: &ScriptScope) -> Self {
        Self { scope: scope.clone(), ..self }
    }

    /// A script's selector reaches the releases of that script and of the files nested in it.
    pub fn selects(&self, release: &Release) -> bool {
        self.scope.contains(&release.file.scope) && self.matches(&release.labels)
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

/// Things that each apply to the releases of a selector. A script may have one for each of thousands of releases.
pub struct BySelector<T> {
    all: Vec<(Selector, T)>,
    /// Positions in `all`, by a label that their selector asks for.
    by_label: HashMap<String, HashMap<String, Vec<usize>>>,
    others: Vec<usize>,
}

impl<T> Default for BySelector<T> {
    fn default() -> Self {
        Self { all: Vec::new(), by_label: HashMap::new(), others: Vec::new() }
    }
}

impl<T> BySelector<T> {
    pub fn push(&mut self, selector: Selector, item: T) {
        let equal = selector.terms.iter().filter(|term| term.equal);
        let positions = match equal.max_by_key(|term| term.key == "name") {
            Some(term) => {
                self.by_label.entry(term.key.clone()).or_default().entry(term.value.clone()).or_default()
            }
            None => &mut self.others,
        };
        positions.push(self.all.len());
        self.all.push((selector, item));
    }

    pub fn append(&mut self, more: Self) {
        more.all.into_iter().for_each(|(selector, item)| self.push(selector, item));
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Selector, T)> {
        self.all.iter()
    }

    /// In the order in which they were added.
    pub fn of<'a>(&'a self, release: &'a Release) -> impl Iterator<Item = &'a T> {
        let labelled =
            self.by_label.iter().filter_map(|(key, by_value)| by_value.get(release.labels.get(key)?));
        let candidates = labelled.chain([&self.others]).kmerge().map(|position| &self.all[*position]);
        candidates.filter(|(selector, _)| selector.selects(release)).map(|(_, item)| item)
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
