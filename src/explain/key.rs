//! The path to one value: `servers[0].port`.

use std::fmt;

use crate::value::Value;
use crate::yaml::Node;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Step {
    Name(String),
    Index(usize),
}

#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KeyPath(pub Vec<Step>);

impl KeyPath {
    pub fn of_names<S: Into<String>>(names: impl IntoIterator<Item = S>) -> Self {
        Self(names.into_iter().map(|name| Step::Name(name.into())).collect())
    }

    /// What `text` means in `tree`. A dot inside a key needs no backslash, since the tree tells.
    pub fn find(text: &str, tree: &Node) -> Option<Self> {
        Self::default().find_below(text, tree)
    }

    fn find_below(&self, text: &str, tree: &Node) -> Option<Self> {
        if text.is_empty() {
            return Some(self.clone());
        }
        if let Some((digits, rest)) = text.strip_prefix('[').and_then(|text| text.split_once(']')) {
            let index: usize = digits.parse().ok()?;
            return self.and(Step::Index(index)).find_below(rest, tree.items().get(index)?);
        }
        let text = if self.0.is_empty() { text } else { text.strip_prefix('.')? };
        tree.entries().iter().find_map(|entry| {
            let rest = text.strip_prefix(&*entry.key).or_else(|| text.strip_prefix(&escaped(&entry.key)))?;
            self.and(Step::Name(entry.key.to_string())).find_below(rest, &entry.value)
        })
    }

    pub fn and(&self, step: Step) -> Self {
        Self([&self.0[..], &[step]].concat())
    }

    pub fn in_value<'value>(&self, root: &'value Value) -> Option<&'value Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Name(name) => value.get(name),
            Step::Index(index) => value.as_list()?.get(*index),
        })
    }

    pub fn in_node<'node>(&self, root: &'node Node) -> Option<&'node Node> {
        self.0.iter().try_fold(root, |node, step| step.in_node(node))
    }

    /// The paths, from this one down, to whatever in `node` is not a map with entries.
    pub fn leaves(&self, node: &Node) -> Vec<Self> {
        if node.entries().is_empty() {
            return Vec::from_iter(Some(self.clone()).filter(|path| !path.0.is_empty()));
        }
        let below =
            |entry: &crate::yaml::Entry| self.and(Step::Name(entry.key.to_string())).leaves(&entry.value);
        node.entries().iter().flat_map(below).collect()
    }
}

impl Step {
    pub fn in_node<'node>(&self, node: &'node Node) -> Option<&'node Node> {
        match self {
            Self::Name(name) => node.get(name),
            Self::Index(index) => node.items().get(*index),
        }
    }
}

fn escaped(name: &str) -> String {
    name.replace('.', r"\.")
}

/// The spelling that `--set` takes.
impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Name(name) => write!(f, "{}{}", if position == 0 { "" } else { "." }, escaped(name)),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diagnostic::Span;

    #[test]
    fn a_key_may_hold_dots_with_or_without_a_backslash() {
        let tree = json!({"a": {"x": 1, "x.io/y": [{"z": 2}]}, "ab": 3});
        let tree = Node::new(Value::from(&tree), &Span::named(""));
        let found = |text| KeyPath::find(text, &tree).map(|path| path.to_string());
        assert_eq!(found("a.x.io/y[0].z").unwrap(), r"a.x\.io/y[0].z");
        assert_eq!(found(r"a.x\.io/y").unwrap(), r"a.x\.io/y");
        assert_eq!(found("ab").unwrap(), "ab");
        for absent in ["a.y", "a.x.io/y[1]", "a[", "a[-1]", "abc", "a."] {
            assert!(found(absent).is_none(), "{absent}");
        }
    }
}
