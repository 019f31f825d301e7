//! Chooses which revealed values to hide from output. Hiding `production` would only mangle it.

use std::sync::Arc;

use lazy_regex::{Lazy, Regex, lazy_regex};

use crate::diagnostic::Source;
use crate::redact;
use crate::value::Value;
use crate::yaml::{self, Dialect};

static SECRET_NAME: Lazy<Regex> = lazy_regex!("(?i)pass|pwd|secret|token|key|cred|auth|salt|pin$");
static WORD_OR_PORT: Lazy<Regex> = lazy_regex!("^([A-Za-z][a-z-]{0,11}|[0-9]{1,5})$");
static QUOTED: Lazy<Regex> = lazy_regex!(r#""((?:[^"\\\n]|\\.)*)""#);

/// `name` is the key that holds the value, or the reference that gave it.
pub fn value(name: &str, value: &Value) {
    unless_public(name, value, None);
}

/// Hides the values of a decrypted file, except those that stand in the clear in the encrypted one.
pub fn file(plain: &Arc<Source>, encrypted: &str) {
    let parse = |source: &Arc<Source>| {
        yaml::parse_documents(&source.whole(), Dialect::Kubernetes).unwrap_or_default()
    };
    let (documents, public) = (parse(plain), parse(&Source::new("", encrypted)));
    if !documents.iter().any(yaml::Node::is_map)
        || plain.path.extension().is_some_and(|ending| ending == "hcl")
    {
        // HCL, or a template.
        redact::register(&plain.text);
        for line in plain.text.lines() {
            QUOTED.captures_iter(line).for_each(|quoted| text(line, &quoted[1]));
            if let Some((name, rest)) = line.split_once([':', '=']) {
                text(name, rest);
            }
        }
    }
    for (index, document) in documents.iter().enumerate() {
        unless_public("", &document.to_value(), public.get(index).map(yaml::Node::to_value).as_ref());
    }
}

fn unless_public(name: &str, value: &Value, public: Option<&Value>) {
    match value {
        _ if public == Some(value) => {}
        Value::String(string) => text(name, string),
        Value::Int(number) => text(name, &number.to_string()),
        Value::List(items) => {
            for (index, item) in items.iter().enumerate() {
                unless_public(name, item, public.and_then(|public| public.as_list()?.get(index)));
            }
        }
        Value::Map(map) => {
            for (key, item) in map.iter() {
                unless_public(key, item, public.and_then(|public| public.get(key)));
            }
        }
        _ => {}
    }
}

fn text(name: &str, text: &str) {
    let word = text.trim();
    let is_ordinary = WORD_OR_PORT.is_match(word) && !SECRET_NAME.is_match(name);
    if !is_ordinary && yaml::old_style_bool(word).is_none() && !["true", "false", "null"].contains(&word) {
        redact::register(text);
    }
}
