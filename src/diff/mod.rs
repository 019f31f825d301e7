//! Differences between two sets of objects, and how they are shown.

mod block;
mod conceal;
mod highlights;
mod ignore;
mod labels;
mod live;
mod options;
mod show;
mod verdict;

use std::collections::BTreeMap;
use std::fmt;

pub use block::Block;
pub use highlights::Highlights;
pub use ignore::{Ignored, with_live_fields};
pub use live::{ServerDryRun, live_changes};
pub use options::{Format, Options};
use serde_json::Value as Json;
pub use show::show;
pub use verdict::{Verb, Verdict, tally};

use crate::object::ObjectId;

/// An object that is added, changed or removed.
#[derive(Clone)]
pub struct Change {
    pub id: ObjectId,
    pub before: Option<Json>,
    pub after: Option<Json>,
    /// Set where the object only leaves or joins its release or manifest set, and is neither deleted nor created.
    pub ownership: Option<Ownership>,
}

#[derive(Clone)]
pub enum Ownership {
    /// For this reason.
    Stays(&'static str),
    MovesTo(String),
    AdoptedFrom(Option<String>),
}

impl Change {
    pub fn new(id: ObjectId, before: Option<Json>, after: Option<Json>) -> Self {
        Self { id, before, after, ownership: None }
    }

    pub fn verb(&self) -> &'static str {
        match (&self.ownership, &self.before, &self.after) {
            (Some(Ownership::Stays(_)), ..) => "keep",
            (Some(Ownership::MovesTo(_)), ..) => "move",
            (Some(Ownership::AdoptedFrom(_)), ..) => "adopt",
            (_, None, _) => "add",
            (.., None) => "remove",
            _ => "change",
        }
    }

    /// Also takes out the keys that `upgrade` does. A server-side dry run keeps those that Helm 3 has written.
    pub fn add_removals(&mut self, upgrade: &Self) {
        fn remove(result: &mut Json, before: &Json, after: &Json) {
            let (Some(fields), Some(before)) = (result.as_object_mut(), before.as_object()) else { return };
            fields.retain(|key, inner| match (before.get(key), after.get(key)) {
                (Some(old), new) if old.is_object() => {
                    remove(inner, old, new.unwrap_or(&Json::Null));
                    new.is_some() || inner.as_object().is_none_or(|rest| !rest.is_empty())
                }
                (old, new) => old.is_none() || new.is_some(),
            });
        }
        if let (Some(result), Some(before), Some(after)) = (&mut self.after, &upgrade.before, &upgrade.after)
        {
            remove(result, before, after);
        }
    }

    /// "ConfigMap/web is added".
    pub fn phrase(&self) -> String {
        let what = match (&self.ownership, self.verb()) {
            (Some(ownership), _) => ownership.to_string(),
            (_, "add") => "is added".into(),
            (_, "remove") => "is removed".into(),
            _ => "changes".into(),
        };
        format!("{} {what}", self.id)
    }
}

impl fmt::Display for Ownership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stays(why) => write!(f, "stays in the cluster, since {why}"),
            Self::MovesTo(owner) => write!(f, "moves to {owner}"),
            Self::AdoptedFrom(Some(owner)) => write!(f, "is adopted from {owner}"),
            Self::AdoptedFrom(None) => f.write_str("exists, and is adopted"),
        }
    }
}

/// Objects compare as data, so comments, quoting and the order of keys make no difference.
pub fn between<'a>(
    before: impl IntoIterator<Item = &'a Json>,
    after: impl IntoIterator<Item = &'a Json>,
    namespace: &str,
) -> Vec<Change> {
    let identified = |object| (ObjectId::of(object, namespace), object);
    between_identified(before.into_iter().map(identified), after.into_iter().map(identified))
}

pub fn between_identified<'a>(
    before: impl Iterator<Item = (ObjectId, &'a Json)>,
    after: impl Iterator<Item = (ObjectId, &'a Json)>,
) -> Vec<Change> {
    // Hooks for different events may share a name.
    let mut sides = BTreeMap::<_, [Vec<&Json>; 2]>::new();
    for (side, (id, object)) in before.map(|old| (0, old)).chain(after.map(|new| (1, new))) {
        sides.entry(id).or_default()[side].push(object);
    }
    let mut changes = Vec::new();
    for (id, [old, new]) in sides {
        let mut old_only = old.iter().filter(|object| !new.contains(object)).map(|object| (*object).clone());
        let mut new_only = new.iter().filter(|object| !old.contains(object)).map(|object| (*object).clone());
        let next = || Some((old_only.next(), new_only.next())).filter(|pair| *pair != (None, None));
        changes
            .extend(std::iter::from_fn(next).map(|(before, after)| Change::new(id.clone(), before, after)));
    }
    changes
}

/// "ConfigMap/web changes, and 2 more".
pub fn summary(changes: &[Change]) -> Option<String> {
    let more = if changes.len() > 1 { format!(", and {} more", changes.len() - 1) } else { String::new() };
    let weighty = changes.iter().find(|change| !change.is_only_chart_labels());
    Some(format!("{}{more}", weighty.or(changes.first())?.phrase()))
}
