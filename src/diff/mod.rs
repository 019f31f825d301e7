//! Differences between two sets of objects, and how they are shown.

mod conceal;
mod live;
mod options;
mod show;
mod verdict;

use std::collections::BTreeMap;

pub use live::{ServerDryRun, live_changes};
pub use options::{Format, Options};
use serde_json::Value as Json;
pub use show::show;
pub use verdict::{Verb, Verdict};

use crate::object::ObjectId;

/// An object that is added, changed or removed.
#[derive(Clone)]
pub struct Change {
    pub id: ObjectId,
    pub before: Option<Json>,
    pub after: Option<Json>,
}

impl Change {
    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "add",
            (_, None) => "remove",
            _ => "change",
        }
    }
}

/// Objects compare as data, so comments, quoting and the order of keys make no difference.
pub fn between<'a>(
    before: impl IntoIterator<Item = &'a Json>,
    after: impl IntoIterator<Item = &'a Json>,
    namespace: &str,
) -> Vec<Change> {
    // Hooks for different events may share a name.
    let mut sides = BTreeMap::<_, [Vec<&Json>; 2]>::new();
    for (side, object) in before.into_iter().map(|old| (0, old)).chain(after.into_iter().map(|new| (1, new)))
    {
        sides.entry(ObjectId::of(object, namespace)).or_default()[side].push(object);
    }
    let mut changes = Vec::new();
    for (id, [old, new]) in sides {
        let mut old_only = old.iter().filter(|object| !new.contains(object)).map(|object| (*object).clone());
        let mut new_only = new.iter().filter(|object| !old.contains(object)).map(|object| (*object).clone());
        let next = || Some((old_only.next(), new_only.next())).filter(|pair| *pair != (None, None));
        changes.extend(std::iter::from_fn(next).map(|(before, after)| Change {
            id: id.clone(),
            before,
            after,
        }));
    }
    changes
}

/// "ConfigMap/web changes, and 2 more".
pub fn summary(changes: &[Change]) -> Option<String> {
    let first = changes.first()?;
    let verb = match first.verb() {
        "add" => "is added",
        "remove" => "is removed",
        _ => "changes",
    };
    let more = if changes.len() > 1 { format!(", and {} more", changes.len() - 1) } else { String::new() };
    Some(format!("{} {verb}{more}", first.id))
}
