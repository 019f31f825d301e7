//! Where secrets stand in what is deployed. Stored with it, that keeps them hidden once the project drops them.

use itertools::Itertools;
use serde_json::Value as Json;

use crate::object::{self, text};
use crate::redact;
use crate::value::Value;

/// An object's annotations may take 256 KiB in all.
const MAX_BYTES: usize = 48 << 10;

/// JSON pointers to the values that hold a secret. Where there are too many, to the maps and lists around them.
pub fn in_values(values: &Json) -> Vec<String> {
    let mut found = Vec::new();
    visit(values, "", "", &mut |pointer, key, text| {
        found.extend((redact::hide_field(Some(key), text) != text).then(|| pointer.to_owned()))
    });
    within_limit(found)
}

pub fn register_values(values: &Json, pointers: &[String]) {
    for (pointer, former) in pointers.iter().filter_map(|pointer| Some((pointer, values.pointer(pointer)?))) {
        redact::register_value(pointer.rsplit('/').next().unwrap_or_default(), &Value::from(former));
    }
}

/// For what no values account for, as in a patch or a manifest set: the object's name, a pointer into it, and the
/// number of a line. A Secret's data is hidden in any case.
pub fn in_objects<'a>(objects: impl Iterator<Item = &'a Json>) -> Vec<String> {
    let mut found = Vec::new();
    for object in objects.filter(|object| object["kind"] != "Secret" && !object::crd::is_crd(object)) {
        visit(object, &root_of(object), "", &mut |pointer, _, text| {
            let hidden = redact::hide(text);
            let lines = text.split('\n').zip(hidden.split('\n')).positions(|(line, hidden)| line != hidden);
            found.extend(lines.map(|number| format!("{pointer}/{number}")));
        });
    }
    within_limit(found)
}

/// Registers the lines at those places in which no secret is known any more.
pub fn register_objects<'a>(objects: impl Iterator<Item = &'a Json>, places: &[String]) {
    let mut former = Vec::new();
    let places: std::collections::HashSet<_> = places.iter().map(String::as_str).collect();
    let is_listed = |place: &str| {
        places.contains(place) || place.match_indices('/').any(|(end, _)| places.contains(&place[..end]))
    };
    for object in objects.filter(|_| !places.is_empty()) {
        visit(object, &root_of(object), "", &mut |pointer, _, text| {
            let lines =
                text.split('\n').enumerate().filter(|(number, _)| is_listed(&format!("{pointer}/{number}")));
            former.extend(
                lines.filter(|(_, line)| redact::hide(line) == *line).map(|(_, line)| line.to_owned()),
            );
        });
    }
    former.iter().for_each(|line| redact::register(line));
}

/// Calls `scalar` with the pointer, the key and the text of each scalar.
pub fn visit(json: &Json, pointer: &str, key: &str, scalar: &mut impl FnMut(&str, &str, &str)) {
    match json {
        Json::Object(fields) => fields
            .iter()
            .for_each(|(key, inner)| visit(inner, &format!("{pointer}/{}", escaped(key)), key, scalar)),
        Json::Array(items) => {
            items.iter().zip(0..).for_each(|(item, at)| visit(item, &format!("{pointer}/{at}"), key, scalar))
        }
        Json::String(text) => scalar(pointer, key, text),
        Json::Null => {}
        other => scalar(pointer, key, &other.to_string()),
    }
}

fn root_of(object: &Json) -> String {
    format!("/{}", escaped(&format!("{} {}", text(object, "/kind"), object::name(object))))
}

fn escaped(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

pub fn within_limit(mut pointers: Vec<String>) -> Vec<String> {
    loop {
        pointers = pointers.into_iter().sorted().dedup().collect();
        if pointers.iter().map(|pointer| pointer.len() + 3).sum::<usize>() <= MAX_BYTES {
            return pointers;
        }
        let parent = |pointer: &str| pointer.rsplit_once('/').unwrap_or_default().0.to_owned();
        let counts = pointers.iter().map(|pointer| parent(pointer)).counts();
        // The fullest map first, which is the likeliest to hold nothing but secrets.
        let most = counts.values().max().copied().unwrap_or_default();
        let full = pointers.iter_mut().filter(|pointer| counts[&parent(pointer)] == most);
        full.for_each(|pointer| *pointer = parent(pointer));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn too_many_places_give_way_to_the_map_that_holds_them() {
        let users = (0..5000).map(|number| format!("/auth/users/user-{number}"));
        assert_eq!(within_limit(users.chain(["/auth/key".into()]).collect()), ["/auth/key", "/auth/users"]);
    }

    #[test]
    fn the_line_that_held_a_secret_is_hidden_later() {
        let object = |key| json!({"kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a/b": format!("level: b3-info\n{key}")}});
        redact::register("present-b3");
        let places = in_objects([object("present-b3")].iter());
        assert_eq!(places, ["/ConfigMap a/data/a~1b/1"]);
        register_objects([object("former-b3")].iter(), &places);
        assert_eq!(redact::hide("level: b3-info former-b3"), "level: b3-info (hidden)");
    }
}
