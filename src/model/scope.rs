//! Which nested script something belongs to.

/// The nested scripts that lead to a file, each by its number in its parent. Empty outside of any.
#[derive(Clone, Default, PartialEq)]
pub struct ScriptScope(Vec<usize>);

impl ScriptScope {
    pub fn child(&self, number: usize) -> Self {
        Self([&self.0[..], &[number]].concat())
    }

    pub fn is_nested(&self) -> bool {
        !self.0.is_empty()
    }

    /// Whether `other` is this scope, or is nested in it.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }
}
