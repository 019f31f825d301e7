//! Finds references in values, and puts their results in place.

use lazy_regex::{Lazy, Regex, lazy_regex};

use super::has_references;
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::value::{Map, Value};
use crate::yaml::{self, Dialect};

const MAX_NESTED: usize = 10;

/// A reference ends at a space, the end of the line or a `+`, less any closing quotes and commas.
static REFERENCE: Lazy<Regex> = lazy_regex!(r#"(?:secret)?ref\+([^+:]*://[^+\n ]+[^+\n ",])\+?"#);
static PREFIX: Lazy<Regex> = lazy_regex!(r"(?:secret)?ref\+");

/// Gives a reference's result, or `None` if that is not known yet.
pub type LookUp<'a> = dyn FnMut(&str) -> Result<Option<Value>> + 'a;

/// Strings whose references are not all known yet stay as they are.
pub fn expand(value: &Value, look_up: &mut LookUp) -> Result<Value> {
    if !holds_references(value) {
        return Ok(value.clone());
    }
    Ok(match value {
        Value::String(text) => expand_text(text, look_up)?.unwrap_or_else(|| value.clone()),
        Value::List(items) => {
            Value::list(items.iter().map(|item| expand(item, look_up)).collect::<Result<Vec<_>>>()?)
        }
        Value::Map(map) => expand_map(map, look_up)?.into(),
        _ => value.clone(),
    })
}

fn holds_references(value: &Value) -> bool {
    match value {
        Value::String(text) => has_references(text),
        Value::List(items) => items.iter().any(holds_references),
        Value::Map(map) => map.iter().any(|(key, item)| has_references(key) || holds_references(item)),
        _ => false,
    }
}

/// `ref+file://more.yaml: {}` stands for the entries of that document, which win over their neighbours.
fn expand_map(map: &Map, look_up: &mut LookUp) -> Result<Map> {
    let (mut expanded, mut included) = (Map::new(), Map::new());
    for (key, item) in map {
        if item.as_map().is_some()
            && has_references(key)
            && let Some(Value::String(text)) = expand_text(key, look_up)?
            && text != key.text
        {
            let entries = parse_map(&text)
                .map_err(|reason| Diagnostic::new(format!("cannot expand the key `{}`: {reason}", &**key)))?;
            crate::redact::register_value("", &entries);
            included.extend(entries.as_map().cloned().unwrap_or_default());
        } else {
            expanded.insert(key.clone(), expand(item, look_up)?);
        }
    }
    expanded.extend(included);
    Ok(expanded)
}

/// The error quotes none of the text, which may be secret.
pub fn parse_map(text: &str) -> Result<Value, String> {
    match yaml::parse_value(&Source::new("", text).whole(), Dialect::Helmfile) {
        Ok(Value::Null) => Ok(Value::empty_map()),
        Ok(map @ Value::Map(_)) => Ok(map),
        Ok(other) => Err(format!("it holds {}, not a map", other.kind())),
        Err(error) => {
            Err(format!("its line {} is not valid YAML", error.span().map_or(1, |span| span.line())))
        }
    }
}

fn expand_text(written: &str, look_up: &mut LookUp) -> Result<Option<Value>> {
    let mut text = written.to_owned();
    let mut nested = 0;
    while let Some(found) = innermost(&text) {
        nested += 1;
        if nested > MAX_NESTED {
            return Err(Diagnostic::new(format!("`{written}` nests more than {MAX_NESTED} references")));
        }
        let Some(result) = look_up(&found[1])? else { return Ok(None) };
        let (range, replacement) = (found.get_match().range(), embedded(&found[1], &result)?);
        text.replace_range(range, &replacement);
    }
    let (mut output, mut end, mut complete) = (String::new(), 0, true);
    for found in REFERENCE.captures_iter(&text) {
        let (whole, result) = (found.get_match(), look_up(&found[1])?);
        if whole.len() == text.len() {
            return Ok(result);
        }
        output += &text[end..whole.start()];
        end = whole.end();
        match result {
            Some(result) => output += &embedded(&found[1], &result)?,
            None => complete = false,
        }
    }
    Ok(complete.then(|| (output + &text[end..]).into()))
}

/// The last reference that follows another with no separator between them.
fn innermost(text: &str) -> Option<regex::Captures<'_>> {
    let prefixes: Vec<_> = PREFIX.find_iter(text).collect();
    let pairs = prefixes.windows(2).rev();
    let mut joined = pairs
        .filter(|pair| !text[pair[0].end()..pair[1].start()].contains([' ', '\n', '\r', '\t', '"', ',']));
    // References closed by `+` are neighbours, and there may be any number of those.
    joined.find_map(|pair| {
        let between = &text[pair[0].end()..pair[1].start()];
        REFERENCE.captures_at(text, pair[1].start()).filter(|_| !between.contains('+'))
    })
}

fn embedded(uri: &str, result: &Value) -> Result<std::sync::Arc<str>> {
    let text = result.scalar_text().filter(|_| *result != Value::Null);
    text.ok_or_else(|| {
        Diagnostic::new(format!("`ref+{uri}` gives {}, which cannot be part of a text", result.kind()))
    })
}
