//! Hides secrets in both sides of a change, in such a way that a changed secret still shows as changed.

use std::collections::HashSet;

use serde_json::Value as Json;

use crate::redact::{self, MASK};

const OLD_MASK: &str = "(hidden, before)";
const NEW_MASK: &str = "(hidden, after)";

pub fn conceal(before: &mut Json, after: &mut Json) {
    if [&*before, &*after].iter().any(|side| side["kind"] == "Secret") {
        for pointer in [
            "/data",
            "/stringData",
            "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
        ] {
            hide_all(before.pointer_mut(pointer), after.pointer_mut(pointer));
        }
    }
    walk("", Some(before), Some(after), &hide_known);
}

fn hide_all(before: Option<&mut Json>, after: Option<&mut Json>) {
    walk("", before, after, &|_, before, after| {
        let differ = before.is_some() && after.is_some() && before != after;
        for (side, mask) in [(before, OLD_MASK), (after, NEW_MASK)] {
            side.into_iter().for_each(|value| *value = if differ { mask } else { MASK }.into());
        }
    });
}

/// A secret's former value is not known as one, but stands where the present one does.
fn hide_known(key: &str, before: Option<&mut Json>, after: Option<&mut Json>) {
    let plain = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (old, new) = (before.as_deref().map(plain), after.as_deref().map(plain));
    let holds_secret = |text: &Option<String>| {
        text.as_ref().is_some_and(|text| redact::hide_field(Some(key), text) != *text)
    };
    if !holds_secret(&old) && !holds_secret(&new) {
        return;
    }
    let hidden = |own: &str, other: Option<&str>, mask: &str| {
        let other: Option<HashSet<_>> = other.map(|other| other.split('\n').collect());
        let line = |(line, hidden): (&str, &str)| match &other {
            Some(other) if !other.contains(line) => match hidden != line {
                true => hidden.replace(MASK, mask),
                false => if mask == NEW_MASK { hidden } else { mask }.to_owned(),
            },
            _ => hidden.to_owned(),
        };
        Json::from(
            own.split('\n')
                .zip(redact::hide_field(Some(key), own).split('\n'))
                .map(line)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    };
    before.into_iter().zip(&old).for_each(|(value, own)| *value = hidden(own, new.as_deref(), OLD_MASK));
    after.into_iter().zip(&new).for_each(|(value, own)| *value = hidden(own, old.as_deref(), NEW_MASK));
}

type Visit<'a> = &'a dyn Fn(&str, Option<&mut Json>, Option<&mut Json>);

/// Visits the scalars of both sides in pairs. Items of lists pair by their `name`, or else by their place.
fn walk(key: &str, before: Option<&mut Json>, after: Option<&mut Json>, visit: Visit) {
    let is_scalar =
        |side: &Option<&mut Json>| side.as_ref().is_none_or(|value| !value.is_object() && !value.is_array());
    let (before, after) = (before.filter(|value| !value.is_null()), after.filter(|value| !value.is_null()));
    match (is_scalar(&before), is_scalar(&after)) {
        (true, true) => visit(key, before, after),
        (true, false) if before.is_some() => {
            visit(key, before, None);
            walk(key, None, after, visit);
        }
        (false, true) if after.is_some() => {
            walk(key, before, None, visit);
            visit(key, None, after);
        }
        _ => {
            let mut later = children(after);
            for (place, value) in children(before) {
                walk(&place.0, Some(value), later.remove(&place), visit);
            }
            later.into_iter().for_each(|((key, _), value)| walk(&key, None, Some(value), visit));
        }
    }
}

fn children(parent: Option<&mut Json>) -> std::collections::BTreeMap<(String, usize), &mut Json> {
    let named: Vec<_> = match parent {
        Some(Json::Object(fields)) => fields.iter_mut().map(|(key, value)| (key.clone(), value)).collect(),
        Some(Json::Array(items)) => items
            .iter_mut()
            .map(|item| (item["name"].as_str().unwrap_or_default().to_owned(), item))
            .collect(),
        _ => vec![],
    };
    let mut counts = std::collections::HashMap::<String, usize>::new();
    let numbered = |(name, value): (String, _)| {
        let number = *counts.entry(name.clone()).and_modify(|count| *count += 1).or_default();
        ((name, number), value)
    };
    named.into_iter().map(numbered).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn concealed(mut before: Json, mut after: Json) -> [Json; 2] {
        conceal(&mut before, &mut after);
        [before, after]
    }

    #[test]
    fn a_secrets_keys_show_and_its_data_does_not() {
        let secret = |data| json!({"kind": "Secret", "data": data});
        assert_eq!(
            concealed(
                secret(json!({"same": "a", "other": "b"})),
                secret(json!({"same": "a", "other": "c", "new": "d"}))
            ),
            [
                secret(json!({"same": MASK, "other": OLD_MASK})),
                secret(json!({"same": MASK, "other": NEW_MASK, "new": MASK}))
            ]
        );
    }

    #[test]
    fn the_value_that_a_secret_replaces_is_hidden_too() {
        redact::register("present-7c");
        let [before, after] = concealed(
            json!({"env": [{"name": "URL", "value": "keep\nkey=former-7c"}]}),
            json!({"env": [{"name": "NEW", "value": "x"}, {"name": "URL", "value": "keep\nkey=present-7c"}]}),
        );
        assert_eq!(before["env"][0]["value"], format!("keep\n{OLD_MASK}"));
        assert_eq!(after["env"][1]["value"], format!("keep\nkey={NEW_MASK}"));
    }
}
