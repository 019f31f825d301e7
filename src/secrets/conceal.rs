//! Registers what sops has decrypted.

use std::sync::Arc;

use lazy_regex::regex;

use crate::diagnostic::Source;
use crate::redact;
use crate::value::Value;
use crate::yaml::{self, Dialect};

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
            let (name, rest) = line.split_once([':', '=']).unwrap_or(("", line));
            let quoted = regex!(r#""((?:[^"\\\n]|\\.)*)""#).captures_iter(rest);
            quoted.for_each(|quoted| redact::register_under(name.trim(), &quoted[1]));
            redact::register_under(name.trim(), if name.is_empty() { "" } else { rest });
        }
    }
    for (index, document) in documents.iter().enumerate() {
        unless_public("", &document.to_value(), public.get(index).map(yaml::Node::to_value).as_ref());
    }
}

fn unless_public(name: &str, value: &Value, public: Option<&Value>) {
    match value {
        _ if public == Some(value) => {}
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
        scalar => redact::register_value(name, scalar),
    }
}
