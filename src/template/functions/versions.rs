//! `semver`, `semverCompare`, and the methods of a version.

use std::cmp::Ordering;
use std::rc::Rc;

use super::Table;
use crate::diagnostic::{Diagnostic, Result};
use crate::semver::{Range, Version};
use crate::template::object::{Int, Object};

type Receiver = Rc<Version>;

pub fn add(table: &mut Table) {
    table.add("semver", |text: String| parse(&text).map(object));
    table.add("semverCompare", |range: String, version: String| {
        Ok(Range::parse(&range)?.matches(&parse(&version)?))
    });

    let number = |number: u64| Object::Int(number as i64, Int::Uint64);
    table.add("Version.Major", move |version: Receiver| number(version.major));
    table.add("Version.Minor", move |version: Receiver| number(version.minor));
    table.add("Version.Patch", move |version: Receiver| number(version.patch));
    table.add("Version.Prerelease", |version: Receiver| version.prerelease.clone());
    table.add("Version.Metadata", |version: Receiver| version.metadata.clone());
    table.add("Version.Original", |version: Receiver| version.original.clone());
    table.add("Version.String", |version: Receiver| version.to_string());

    table.add("Version.Compare", |a: Receiver, b: Receiver| a.cmp(&b) as i64);
    for (name, holds) in [
        ("Version.Equal", Ordering::is_eq as fn(_) -> _),
        ("Version.LessThan", Ordering::is_lt),
        ("Version.LessThanEqual", Ordering::is_le),
        ("Version.GreaterThan", Ordering::is_gt),
        ("Version.GreaterThanEqual", Ordering::is_ge),
    ] {
        table.add(name, move |a: Receiver, b: Receiver| holds(a.cmp(&b)));
    }

    table.add("Version.IncMajor", |old: Receiver| changed(&old, [old.major.wrapping_add(1), 0, 0], "", ""));
    table.add("Version.IncMinor", |old: Receiver| {
        changed(&old, [old.major, old.minor.wrapping_add(1), 0], "", "")
    });
    table.add("Version.IncPatch", |old: Receiver| {
        changed(
            &old,
            [old.major, old.minor, old.patch.wrapping_add(old.prerelease.is_empty().into())],
            "",
            "",
        )
    });
    table.add("Version.SetPrerelease", |old: Receiver, prerelease: String| {
        changed(&old, [old.major, old.minor, old.patch], &prerelease, &old.metadata)
    });
    table.add("Version.SetMetadata", |old: Receiver, metadata: String| {
        changed(&old, [old.major, old.minor, old.patch], &old.prerelease, &metadata)
    });
}

fn parse(text: &str) -> Result<Version> {
    Version::parse(text).ok_or_else(|| Diagnostic::new(format!("`{text}` is not a version such as `1.2.3`")))
}

fn object(version: Version) -> Object {
    Object::Version(Rc::new(version))
}

fn changed(
    old: &Version,
    [major, minor, patch]: [u64; 3],
    prerelease: &str,
    metadata: &str,
) -> Result<Object> {
    let (prerelease, metadata) = (prerelease.into(), metadata.into());
    let new = Version { major, minor, patch, prerelease, metadata, original: String::new() };
    parse(&format!("{}{new}", if old.original.starts_with('v') { "v" } else { "" })).map(object)
}
