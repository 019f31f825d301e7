//! What an entry's `allow` can grant.

use crate::diagnostic::Span;

#[derive(Clone, Copy, PartialEq)]
pub enum Permission {
    Exec,
    Env,
    Files,
    Net,
    Cluster,
}

impl Permission {
    pub const ALL: [Self; 5] = [Self::Exec, Self::Env, Self::Files, Self::Net, Self::Cluster];
    pub(super) const NAMES: &[&str] = &["exec", "env", "files", "net", "cluster"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|permission| permission.name() == name)
    }
}

/// The `allow` of one entry. It also binds the libraries that this library names.
#[derive(Clone)]
pub struct Limit {
    pub name: String,
    pub allow: Vec<Permission>,
    pub span: Span,
}
