//! The standard library, whose source is in stdlib/.

use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::Source;

macro_rules! modules {
    ($($name:literal),*) => {
        &[$((concat!("std/", $name), include_str!(concat!("../../stdlib/", $name, ".rhai")))),*]
    };
}

/// Each module's name, as it is imported, and its text.
pub const MODULES: &[(&str, &str)] =
    modules!["crds", "environments", "namespaces", "notify", "policies", "releases", "waits"];

/// Its files are on no disk, so theirs are the only paths of scripts that are not absolute.
pub fn holds(path: &Path) -> bool {
    path.starts_with(crate::library::STANDARD)
}

pub fn source(path: &Path) -> Option<Arc<Source>> {
    let name = path.to_str()?.strip_suffix(".rhai")?;
    MODULES.iter().find(|(known, _)| *known == name).map(|(_, text)| Source::new(path, *text))
}
