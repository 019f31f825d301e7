//! What a change does to pods: their images, their number and size, and whether they are replaced.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use serde_json::Value as Json;

use super::Sides;
use crate::diff::Change;
use crate::diff::labels::without_chart_labels;
use crate::object::{self, items, name, text};

/// `None` if no pod is replaced, and `Some(false)` if only chart labels are the cause.
pub fn restarts(Change { id, before, after, .. }: &Change) -> Option<bool> {
    let (before, after) = before.as_ref().zip(after.as_ref())?;
    let rolls = matches!(&*id.kind, "Deployment" | "StatefulSet" | "DaemonSet" | "Rollout")
        && text(after, "/spec/updateStrategy/type") != "OnDelete"
        && after["spec"]["paused"] != true
        && [before, after].iter().all(|side| side["spec"]["replicas"] != 0);
    let differ = |before: &Json, after: &Json| {
        filled(&before["spec"]["template"]) != filled(&after["spec"]["template"])
    };
    (rolls && differ(before, after))
        .then(|| differ(&without_chart_labels(before), &without_chart_labels(after)))
}

/// To the API server, a field that is null or empty is one that is not there.
fn filled(value: &Json) -> Json {
    match value {
        Json::Object(fields) => {
            let rest = fields
                .iter()
                .map(|(key, item)| (key.clone(), filled(item)))
                .filter(|(_, item)| !item.is_null());
            Some(serde_json::Map::from_iter(rest))
                .filter(|rest| !rest.is_empty())
                .map_or(Json::Null, Json::Object)
        }
        Json::Array(all) if all.is_empty() => Json::Null,
        Json::Array(all) => all.iter().map(filled).collect(),
        other => other.clone(),
    }
}

pub fn images(Sides { before, after, .. }: &Sides) -> Vec<String> {
    let [before, after] = [before, after].map(|side| BTreeMap::from_iter(object::images(side)));
    let lines = differing(before, after).map(|(_, sides)| match sides {
        [Some(old), Some(new)] => format!("image: {old} -> {new}"),
        [None, Some(new)] => format!("image: {new} (new)"),
        [old, None] => format!("image: {} (removed)", old.unwrap_or_default()),
    });
    lines.collect()
}

/// Nothing for a new object, all of whose numbers are new.
pub fn resources(Sides { change, before, after }: &Sides) -> Vec<String> {
    let line = |(what, sides): (String, [Option<String>; 2])| {
        let [old, new] = sides.map(|side| side.unwrap_or_else(|| "unset".into()));
        format!("{what}: {old} -> {new}")
    };
    differing(amounts(before), amounts(after)).filter(|_| change.before.is_some()).map(line).collect()
}

fn amounts(object: &Json) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    let mut add = |what: String, amount: &Json| match amount {
        Json::String(text) => drop(all.insert(what, text.clone())),
        Json::Number(number) => drop(all.insert(what, number.to_string())),
        _ => {}
    };
    let spec = &object["spec"];
    ["replicas", "minReplicas", "maxReplicas"].into_iter().for_each(|key| add(key.into(), &spec[key]));
    let containers =
        object::containers(object).into_iter().map(|one| (format!("{} ", text(one, "/name")), one));
    let claims =
        items(spec, "/volumeClaimTemplates").iter().map(|one| (format!("{} ", name(one)), &one["spec"]));
    for (owner, holder) in containers.chain(claims).chain([(String::new(), spec)]) {
        for bound in ["requests", "limits"] {
            for (resource, amount) in holder["resources"][bound].as_object().into_iter().flatten() {
                add(format!("{owner}{bound}.{resource}"), amount);
            }
        }
    }
    all
}

fn differing(
    before: BTreeMap<String, String>,
    after: BTreeMap<String, String>,
) -> impl Iterator<Item = (String, [Option<String>; 2])> {
    let paired = before.into_iter().merge_join_by(after, |(one, _), (other, _)| one.cmp(other));
    let paired = paired.map(|pair| match pair {
        EitherOrBoth::Both((key, old), (_, new)) => (key, [Some(old), Some(new)]),
        EitherOrBoth::Left((key, old)) => (key, [Some(old), None]),
        EitherOrBoth::Right((key, new)) => (key, [None, Some(new)]),
    });
    paired.filter(|(_, [old, new])| old != new)
}
