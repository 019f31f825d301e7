//! Hides what a chart makes from a secret, however it transforms it: a render with other secrets shows where that is.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde_json::Value as Json;

use super::compare::{each_difference, pairs};
use super::engines;
use super::job::{Attempt, Authority};
use super::uses::ClusterView;
use super::variation::Variation;
use crate::object::Document;
use crate::redact::{self, MASK};
use crate::value::Value;

/// Bounds the renders for a chart that does not take all secrets changed at once.
const MAX_ONE_BY_ONE: usize = 48;

pub fn register(Variation { job, rendered, attempt }: Variation) {
    let Ok(values) = job.flags().map(|flags| &flags.values) else { return };
    let (all_changed, count) = with_secrets_changed(values, |_| true, Extent::Whole);
    let other_view = attempt.view.and_then(|view| view.with_secrets_changed(change_data));
    if count == 0 && other_view.is_none() {
        return;
    }
    let probe = |values: &Value, view: Option<&ClusterView>| {
        let attempt = Attempt { values: Some(values), view, ..attempt };
        match rendered.authority {
            Authority::Helm { .. } => engines::probe_with_helm(job, rendered, attempt, values).ok(),
            _ => job
                .render(Attempt { chance: rendered.chance.as_probe(), ..attempt })
                .ok()
                .map(|one| one.documents),
        }
    };
    let is_repeatable =
        matches!(rendered.authority, Authority::Native | Authority::Both) && !rendered.draws.is_random();
    let own = if is_repeatable { None } else { probe(values, attempt.view) };
    let own = own.as_ref().unwrap_or(&rendered.documents);
    let has_same_shape =
        |other: Option<Vec<Document>>| other.is_some_and(|other| register_differences(own, &other));
    if has_same_shape(probe(&all_changed, other_view.as_ref().or(attempt.view))) {
        return;
    }
    // One of them decides what is rendered at all, or the chart checks its form. That may have hidden where they go.
    other_view.inspect(|view| _ = has_same_shape(probe(values, Some(view))));
    for number in 0..count.min(MAX_ONE_BY_ONE) {
        let is_found = |extent| {
            has_same_shape(probe(&with_secrets_changed(values, |one| one == number, extent).0, attempt.view))
        };
        if !is_found(Extent::Whole) {
            (0..=4).for_each(|quarters| _ = is_found(Extent::Character(quarters)));
        }
    }
}

/// How much of a secret changes. A chart may demand a certain start or end of it.
#[derive(Clone, Copy)]
enum Extent {
    Whole,
    /// One character, so many quarters into it.
    Character(usize),
}

impl Extent {
    fn change(self, text: &str) -> String {
        let Self::Character(quarters) = self else { return another_secret(text) };
        let mut characters: Vec<_> = text.chars().collect();
        let places: Vec<_> = characters.iter().positions(|one| one.is_alphanumeric()).collect();
        if let Some(at) = places.get(places.len().saturating_sub(1) * quarters / 4) {
            characters[*at] = next_of_its_class(characters[*at]);
        }
        String::from_iter(characters)
    }
}

/// Says whether both sides have the same objects and fields.
fn register_differences(ours: &[Document], theirs: &[Document]) -> bool {
    let mut has_same_shape = true;
    for pair in pairs(ours, theirs) {
        let [Some(own), Some(other)] = pair else {
            has_same_shape = false;
            continue;
        };
        let mut other = (*other.object).clone();
        register_keys(&own.object, &mut other);
        each_difference(&own.object, &other, "", &mut |pointer, own_value, other| {
            let key = pointer.rsplit('/').next().unwrap_or_default();
            match (own_value, other) {
                // A Secret's data is hidden in any case.
                _ if own.object["kind"] == "Secret" && !pointer.starts_with("/metadata/") => {}
                (Json::String(own), Json::String(other)) => register_lines(key, own, other),
                (Json::String(own), Json::Number(_)) => redact::register_under(key, own),
                (Json::Number(own), Json::Number(_) | Json::String(_)) => {
                    redact::register_under(key, &own.to_string())
                }
                _ => has_same_shape = false,
            }
        });
    }
    has_same_shape
}

/// Where two maps differ in the names of as many keys, those are made from a secret. `theirs` gets our names.
fn register_keys(ours: &Json, theirs: &mut Json) {
    match (ours, theirs) {
        (Json::Object(own), Json::Object(other)) => {
            let only_own: Vec<_> = own.keys().filter(|key| !other.contains_key(*key)).collect();
            let only_other: Vec<_> = other.keys().filter(|key| !own.contains_key(*key)).cloned().collect();
            for (key, renamed) in
                only_own.iter().zip(&only_other).filter(|_| only_own.len() == only_other.len())
            {
                register_lines("", key, renamed);
                let value = other.shift_remove(renamed).unwrap_or_default();
                other.insert(key.to_string(), value);
            }
            other.iter_mut().for_each(|(key, inner)| register_keys(&ours[key], inner));
        }
        (Json::Array(own), Json::Array(other)) => {
            own.iter().zip(other).for_each(|(own, other)| register_keys(own, other))
        }
        _ => {}
    }
}

fn register_lines(key: &str, ours: &str, theirs: &str) {
    let unchanged: HashSet<_> = theirs.lines().collect();
    let is_aligned = ours.lines().count() == theirs.lines().count();
    let others = theirs.lines().map(|line| if is_aligned { line } else { "" }).chain(std::iter::repeat(""));
    for (own, other) in ours.lines().zip(others).filter(|(own, _)| !unchanged.contains(own)) {
        if !differs_only_in_known_secrets(own, other) {
            let part = differing_part(own, other);
            redact::register_under(key, part);
            // It may be too short to be looked for by itself.
            if redact::hide(part) == part {
                redact::register_under(key, own);
            }
        }
    }
}

fn differs_only_in_known_secrets(own: &str, other: &str) -> bool {
    let hidden = redact::hide(own);
    let parts: Vec<_> = hidden.split(MASK).collect();
    let [first, middle @ .., last] = &parts[..] else { return false };
    let inside = other.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inside
        .and_then(|inside| middle.iter().try_fold(inside, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

/// Whole words, from the first that differs to the last.
fn differing_part<'a>(own: &'a str, other: &str) -> &'a str {
    let is_in_word = |c: char| !c.is_whitespace() && !"\"'<>=:,".contains(c);
    let start = own.char_indices().zip(other.chars()).find(|((_, a), b)| a != b).map_or(0, |((at, _), _)| at);
    let start = own[..start].trim_end_matches(is_in_word).len();
    let last = own.char_indices().rev().zip(other.chars().rev()).find(|((_, a), b)| a != b);
    let end = last.map_or(own.len(), |((at, c), _)| at + c.len_utf8()).max(start);
    &own[start..own.len() - own[end..].trim_start_matches(is_in_word).trim_start_matches('=').len()]
}

/// Changes the secrets whose numbers are chosen, and counts them all.
fn with_secrets_changed(values: &Value, is_chosen: impl Fn(usize) -> bool, extent: Extent) -> (Value, usize) {
    let (mut changed, mut count) = (values.clone(), 0);
    each_scalar(&mut changed, "", &mut |key, value| {
        let text = value
            .scalar_text()
            .filter(|_| !matches!(value, Value::Bool(_) | Value::Null))
            .unwrap_or_default();
        if redact::hide_field(Some(key), &text) == *text {
            return;
        }
        count += 1;
        if is_chosen(count - 1) {
            *value = match value {
                Value::Int(number) => Value::Int(number.wrapping_add(1)),
                Value::Float(number) => Value::Float(*number + 1.0),
                _ => extent.change(&text).into(),
            };
        }
    });
    (changed, count)
}

fn each_scalar(value: &mut Value, key: &str, visit: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::Map(_) => value.make_map().iter_mut().for_each(|(key, item)| each_scalar(item, key, visit)),
        Value::List(items) => {
            std::sync::Arc::make_mut(items).iter_mut().for_each(|item| each_scalar(item, key, visit))
        }
        _ => visit(key, value),
    }
}

/// For a Secret that `lookup` has found, or a list of them.
fn change_data(found: &mut Value) {
    for (key, part) in found.make_map() {
        match (&**key, part) {
            ("data", data) => change_texts(data),
            ("items", Value::List(items)) => std::sync::Arc::make_mut(items).iter_mut().for_each(change_data),
            _ => {}
        }
    }
}

fn change_texts(value: &mut Value) {
    each_scalar(value, "", &mut |_, item| {
        *item = item.as_str().map_or(item.clone(), |text| another_text(text).into())
    });
}

/// Of a longer text, such as a configuration, only the secret parts change.
fn another_secret(text: &str) -> String {
    let (hidden, mut rest, mut changed) = (redact::hide(text), text, String::new());
    let parts: Vec<_> = hidden.split(MASK).collect();
    let [first, later @ ..] = &parts[..] else { return another_text(text) };
    if later.is_empty() || parts.iter().all(|part| part.trim().is_empty()) {
        return another_text(text);
    }
    changed.push_str(first);
    rest = rest.strip_prefix(first).unwrap_or(rest);
    for part in later {
        let (secret, after) = rest.split_once(part).filter(|_| !part.is_empty()).unwrap_or((rest, ""));
        changed.extend([&*another_text(secret), part]);
        rest = after;
    }
    changed + rest
}

/// One that a chart can take apart in the same way: JSON keeps its keys, base64 stays base64, and hex stays hex.
fn another_text(text: &str) -> String {
    if let Ok(json @ (Json::Object(_) | Json::Array(_))) = serde_json::from_str(text) {
        let mut value = Value::from(&json);
        change_texts(&mut value);
        return value.to_json().to_string();
    }
    let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    if let Some(decoded) = decoded
        .filter(|text| !text.is_empty() && !text.contains(|c: char| c.is_control() && !c.is_whitespace()))
    {
        return BASE64_STANDARD.encode(another_text(&decoded));
    }
    text.chars().map(next_of_its_class).collect()
}

fn next_of_its_class(c: char) -> char {
    match c {
        '9' => '1',
        'f' => 'a',
        'z' => 'g',
        'F' => 'A',
        'Z' => 'G',
        _ if c.is_alphanumeric() => {
            char::from_u32(u32::from(c) + 1).filter(|next| next.is_alphanumeric()).unwrap_or('x')
        }
        _ => c,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_secret_keeps_its_form() {
        assert_eq!(another_text("9f-Zz 0é!"), "1a-Gg 1ê!");
        assert_eq!(another_text(r#"{"user":"ann"}"#), r#"{"user":"boo"}"#);
        assert_eq!(another_text(&BASE64_STANDARD.encode("ann")), BASE64_STANDARD.encode("boo"));
    }

    #[test]
    fn whole_words_are_hidden_though_some_of_their_characters_agree() {
        assert_eq!(differing_part("<a>7c&amp;1e</a> ok", "<a>7d&amp;2e</a> ok"), "7c&amp;1e");
        assert_eq!(differing_part("all of it", ""), "all of it");
    }
}
