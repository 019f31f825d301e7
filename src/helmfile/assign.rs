//! Sets one value by a path such as `servers[0].port`.

use std::sync::Arc;

use lazy_regex::{regex, regex_replace_all};

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::helm::{Set, SetValue};
use crate::value::Value;

/// Helm's own limit, which keeps `a[999999999]` from filling the memory.
const MAX_INDEX: usize = 65536;
const MAX_DEPTH: usize = 100;

/// The values of `--state-values-set-string` and `--state-values-set`.
pub fn parse_state_values(strings: &[String], typed: &[String]) -> Result<Value> {
    let pairs = regex!(r#"(?:,|^)([^\s=]+)=(['"][^'"]*['"]|[^,]*)"#);
    let malformed =
        |flag: &str, text: &str| Diagnostic::new(format!("{flag} takes key=value, but got `{text}`"));
    let mut values = Value::empty_map();
    for text in strings {
        if !pairs.is_match(text) {
            return Err(malformed("--state-values-set-string", text));
        }
        pairs.captures_iter(text).try_for_each(|pair| assign(&mut values, &pair[1], pair[2].into()))?;
    }
    for pair in typed.iter().flat_map(|text| text.split(',')) {
        let (path, text) = pair.split_once('=').ok_or_else(|| malformed("--state-values-set", pair))?;
        assign(&mut values, path, guess_type(text))?;
    }
    Ok(values)
}

/// What Helm makes of a `set`.
pub fn value_of(set: &Set) -> Result<Value> {
    let plain = |text: &str| regex_replace_all!(r"(?s)\\(.)", text, "$1").into_owned();
    let scalar = |text: &String| if set.as_string { plain(text).into() } else { guess_type(&plain(text)) };
    Ok(match &set.value {
        SetValue::Text(text) => scalar(text),
        SetValue::List(items) => Value::list(items.iter().map(scalar)),
        SetValue::File(path) => Source::read(path)?.text.as_str().into(),
    })
}

/// What Helm's `--set` makes of a word.
fn guess_type(text: &str) -> Value {
    match (text.to_ascii_lowercase().as_str(), text.parse()) {
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        (_, Ok(number)) if text == "0" || !text.starts_with('0') => Value::Int(number),
        _ => text.into(),
    }
}

pub fn assign(root: &mut Value, path: &str, value: Value) -> Result<()> {
    let keys = split_keys(path);
    let malformed = || Diagnostic::new(format!("`{path}` is not a path such as `servers[0].port`"));
    if path.is_empty() || keys.len() + path.matches('[').count() > MAX_DEPTH {
        return Err(malformed());
    }
    let mut slot = root;
    for key in &keys {
        let mut pieces = key.split('[');
        slot = slot.make_map().entry(pieces.next().unwrap_or_default().into()).or_default();
        for piece in pieces {
            let index = piece.strip_suffix(']').and_then(|digits| digits.parse().ok());
            slot = item(slot, index.filter(|index| *index <= MAX_INDEX).ok_or_else(malformed)?);
        }
    }
    *slot = value;
    Ok(())
}

fn item(list: &mut Value, index: usize) -> &mut Value {
    match list {
        Value::List(items) => {
            let items = Arc::make_mut(items);
            items.resize(items.len().max(index + 1), Value::Null);
            &mut items[index]
        }
        other => {
            *other = Value::List(Arc::default());
            item(other, index)
        }
    }
}

/// Splits at dots, except those after a backslash.
fn split_keys(path: &str) -> Vec<String> {
    let (mut keys, mut key, mut characters) = (Vec::new(), String::new(), path.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => key.extend(characters.next()),
            '.' => keys.push(std::mem::take(&mut key)),
            other => key.push(other),
        }
    }
    keys.push(key);
    keys
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_reach_into_maps_and_lists_and_words_get_types() {
        let values = parse_state_values(&["s=1".into()], &[r"a.b[1].c=7,d\.e=TRUE,f=007".into()]).unwrap();
        assert_eq!(
            values.to_json(),
            json!({"s": "1", "a": {"b": [null, {"c": 7}]}, "d.e": true, "f": "007"})
        );
    }

    #[test]
    fn malformed_pairs_and_huge_indices_are_refused() {
        for text in ["a", "=1", "a[x]=1", "a[99999999]=1"] {
            assert!(parse_state_values(&[], &[text.into()]).is_err(), "{text}");
        }
    }
}
