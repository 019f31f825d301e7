//! Where two renders of one release differ, field by field.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use crate::object::{Document, ObjectId};

/// JSON pointers, by the object of the first render that they point into.
#[derive(Clone, Default)]
pub struct Fields(pub BTreeMap<ObjectId, BTreeSet<String>>);

impl Fields {
    pub fn each(&self) -> impl Iterator<Item = (&ObjectId, &str)> {
        self.0.iter().flat_map(|(id, pointers)| pointers.iter().map(move |pointer| (id, pointer.as_str())))
    }

    pub fn covers(&self, id: &ObjectId, pointer: &str) -> bool {
        let is_inside = |own: &String| {
            pointer.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.0.get(id).is_some_and(|pointers| pointers.iter().any(is_inside))
    }

    pub fn add(&mut self, other: &Self) {
        other
            .each()
            .for_each(|(id, pointer)| _ = self.0.entry(id.clone()).or_default().insert(pointer.into()));
    }
}

pub fn id_of(document: &Document) -> ObjectId {
    ObjectId::of(&document.object, "")
}

/// The objects that differ, each with its counterpart if it has one. Those whose names are not found on the other
/// side pair up in order, since a name may be what differs. The CRDs of `crds/` are not rendered, and do not count.
pub fn pairs<'a>(ours: &'a [Document], theirs: &'a [Document]) -> Vec<[Option<&'a Document>; 2]> {
    let rendered =
        |all: &'a [Document]| all.iter().filter(|one| !one.is_in_crds_folder()).map(|one| (id_of(one), one));
    let (mut rest, mut found, mut nameless): (Vec<_>, _, _) = (rendered(theirs).collect(), vec![], vec![]);
    for (id, own) in rendered(ours) {
        match rest.iter().position(|(other, _)| *other == id) {
            Some(at) => found.push([Some(own), Some(rest.remove(at).1)]),
            None => nameless.push((id, own)),
        }
    }
    for (id, own) in nameless {
        let at = rest.iter().position(|(other, _)| other.kind == id.kind);
        found.push([Some(own), at.map(|at| rest.remove(at).1)]);
    }
    found.extend(rest.into_iter().map(|(_, other)| [None, Some(other)]));
    found.retain(|[own, other]| own.map(|one| &one.object) != other.map(|one| &one.object));
    found
}

/// An object that only one side has differs at the empty pointer.
pub fn differences(ours: &[Document], theirs: &[Document]) -> Fields {
    let mut fields = Fields::default();
    for [own, other] in pairs(ours, theirs) {
        let Some(named) = own.or(other) else { continue };
        let pointers = fields.0.entry(id_of(named)).or_default();
        let [own, other] = [own, other].map(|side| side.map_or(&Json::Null, |one| &one.object));
        each_difference(own, other, "", &mut |pointer, _, _| _ = pointers.insert(pointer.into()));
    }
    fields
}

pub fn each_difference(
    ours: &Json,
    theirs: &Json,
    pointer: &str,
    visit: &mut impl FnMut(&str, &Json, &Json),
) {
    match (ours, theirs) {
        _ if ours == theirs => {}
        (Json::Object(own), Json::Object(other)) => {
            for key in own.keys().chain(other.keys().filter(|key| !own.contains_key(*key))) {
                let inner = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                match (own.get(key), other.get(key)) {
                    (Some(own), Some(other)) => each_difference(own, other, &inner, visit),
                    _ => visit(&inner, &ours[key], &theirs[key]),
                }
            }
        }
        (Json::Array(own), Json::Array(other)) if own.len() == other.len() => {
            for (at, (own, other)) in own.iter().zip(other).enumerate() {
                each_difference(own, other, &format!("{pointer}/{at}"), visit);
            }
        }
        _ => visit(pointer, ours, theirs),
    }
}

/// The first difference that `varying` does not account for, in words. It is asked only if there is any.
pub fn disagreement(
    ours: &[Document],
    theirs: &[Document],
    varying: impl FnOnce() -> Fields,
) -> Option<String> {
    let found = Some(differences(ours, theirs)).filter(|found| !found.0.is_empty())?;
    let varying = varying();
    let (id, pointer) = found.each().find(|(id, pointer)| !varying.covers(id, pointer))?;
    Some(describe(id, pointer))
}

/// `Secret/db (data.password)`.
pub fn describe(id: &ObjectId, pointer: &str) -> String {
    let path = pointer.trim_start_matches('/').replace('/', ".").replace("~1", "/").replace("~0", "~");
    if path.is_empty() { id.to_string() } else { format!("{id} ({path})") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::split;

    fn found(ours: &str, theirs: &str) -> Vec<String> {
        differences(&split(ours), &split(theirs)).each().map(|(id, pointer)| describe(id, pointer)).collect()
    }

    #[test]
    fn objects_pair_by_name_and_then_by_order() {
        let job = |name: &str, image: &str| {
            format!("---\n{{kind: Job, metadata: {{name: {name}}}, a/b: [{image}]}}\n")
        };
        assert_eq!(
            found(&[job("x1", "i"), job("same", "i")].concat(), &[job("same", "j"), job("x2", "i")].concat()),
            ["Job/same (a/b.0)", "Job/x1 (metadata.name)"]
        );
        assert_eq!(found(&job("a", "i"), &[job("a", "i"), job("b", "i")].concat()), ["Job/b"]);
    }

    #[test]
    fn a_null_is_not_a_missing_key() {
        assert_eq!(found("{kind: A, a: null}", "{kind: A}"), ["A/ (a)"]);
    }
}
