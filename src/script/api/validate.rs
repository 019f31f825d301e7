//! `validate`: checks a value against a JSON Schema, so that a library can refuse what a team passes to it.

use boon::{Compiler, ErrorKind, Schemas, SchemeUrlLoader, ValidationError};
use itertools::Itertools;
use rhai::{Array, Dynamic, Map};
use serde_json::Value as Json;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, Result, Span, is_slip};
use crate::hooks::Access;
use crate::script::{convert, missing};

pub const BUILTINS: &[Builtin] = &[Builtin {
    usage: "validate(value, schema)",
    about: "Checks a value against a JSON Schema, and returns it with the `default` of each property that is missing \
            or `()`. In a library, the error points at the project's line that called the library. A function counts \
            as an object.",
    access: Access::Local,
    arity: 2..=2,
    run: validate,
}];

const URL: &str = "urn:rrun:schema";
const MAX_REPORTED: usize = 10;

fn validate(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let (mut value, schema) = (arguments.any(), arguments.map("a schema as a map")?.to_json());
    missing::refuse_within(&value)?;
    check_keywords(&schema)?;
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    // With no scheme registered, a `$ref` can read no file.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.enable_format_assertions();
    let invalid = |error| Diagnostic::new(format!("this is no valid JSON Schema: {error:#}"));
    compiler.add_resource(URL, schema.clone()).map_err(invalid)?;
    let index = compiler.compile(URL, &mut schemas).map_err(invalid)?;

    add_defaults(&mut value, &schema, &schema, 0)?;
    let json = as_json(&value, 0)?;
    let Err(error) = schemas.validate(&json, index) else { return Ok(value) };
    let problems =
        leaves(&error).into_iter().take(MAX_REPORTED).map(|leaf| describe(leaf, &schema, &site.span()));
    Diagnostic::all(problems).map(|()| value)
}

/// JSON Schema ignores a keyword that it does not know, so a misspelt one would turn its check off.
fn check_keywords(schema: &Json) -> Result<()> {
    const KEYWORDS: &[&str] = &[
        "additionalProperties",
        "allOf",
        "anyOf",
        "const",
        "default",
        "enum",
        "format",
        "items",
        "maxItems",
        "maxLength",
        "maximum",
        "minItems",
        "minLength",
        "minimum",
        "oneOf",
        "pattern",
        "properties",
        "required",
        "type",
        "uniqueItems",
    ];
    for (key, inner) in schema.as_object().into_iter().flatten() {
        match (key.as_str(), inner) {
            ("properties" | "$defs" | "definitions", Json::Object(all)) => {
                all.values().try_for_each(check_keywords)?
            }
            ("allOf" | "anyOf" | "oneOf", Json::Array(all)) => all.iter().try_for_each(check_keywords)?,
            ("items" | "additionalProperties", _) => check_keywords(inner)?,
            _ if !KEYWORDS.contains(&key.as_str()) && KEYWORDS.iter().any(|known| is_slip(key, known)) => {
                return Err(
                    Diagnostic::new(format!("JSON Schema has no keyword `{key}`")).suggest(key, KEYWORDS)
                );
            }
            _ => {}
        }
    }
    Ok(())
}

fn add_defaults(value: &mut Dynamic, schema: &Json, root: &Json, depth: usize) -> Result<()> {
    convert::check_depth(depth)?;
    let referred = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
    for part in referred.into_iter().chain(schema["allOf"].as_array().into_iter().flatten()) {
        add_defaults(value, part, root, depth + 1)?;
    }
    if let Some(mut items) = value.write_lock::<Array>() {
        return items.iter_mut().try_for_each(|item| add_defaults(item, &schema["items"], root, depth + 1));
    }
    let Some(mut entries) = value.write_lock::<Map>() else { return Ok(()) };
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        if let Some(default) = property.get("default") {
            let own = entries.entry(key.into()).or_default();
            if own.is_unit() {
                *own = convert::from_json(default);
            }
        }
    }
    entries.iter_mut().try_for_each(|(key, inner)| {
        let own = schema["properties"].get(key.as_str()).unwrap_or(&schema["additionalProperties"]);
        add_defaults(inner, own, root, depth + 1)
    })
}

fn as_json(value: &Dynamic, depth: usize) -> Result<Json> {
    convert::check_depth(depth)?;
    Ok(match (value.as_array_ref(), value.as_map_ref()) {
        (Ok(items), _) => items.iter().map(|item| as_json(item, depth + 1)).collect::<Result<_>>()?,
        (_, Ok(entries)) => entries
            .iter()
            .map(|(key, inner)| Ok((key.to_string(), as_json(inner, depth + 1)?)))
            .collect::<Result<_>>()?,
        _ if value.is_fnptr() || value.is::<convert::LateValues>() => Json::Object(Default::default()),
        _ => convert::to_value(value)?.to_json(),
    })
}

/// The errors that say what is wrong, without those that only group them.
fn leaves<'e, 's, 'v>(error: &'e ValidationError<'s, 'v>) -> Vec<&'e ValidationError<'s, 'v>> {
    match error.kind {
        ErrorKind::Group | ErrorKind::Schema { .. } | ErrorKind::Reference { .. } | ErrorKind::AllOf => {
            error.causes.iter().flat_map(leaves).collect()
        }
        _ => vec![error],
    }
}

fn describe(error: &ValidationError, schema: &Json, call: &Span) -> Diagnostic {
    let pointer = error.instance_location.to_string();
    let mut keys: Vec<_> =
        pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect();
    let subject = if keys.is_empty() { "the value".into() } else { format!("`{}`", keys.iter().join(".")) };
    let quoted = |key: &dyn AsRef<str>| format!("`{}`", key.as_ref());
    let mut problem = Diagnostic::new(match &error.kind {
        ErrorKind::AdditionalProperties { got } => {
            format!("{subject} may not have the key {}", got.iter().map(|key| quoted(key)).join(" or "))
        }
        ErrorKind::Required { want } => {
            format!("{subject} needs the key {}", want.iter().map(|key| quoted(key)).join(" and "))
        }
        kind => format!("{subject} is not valid: {kind}"),
    });
    if let ErrorKind::AdditionalProperties { got } = &error.kind {
        let own = error.schema_url.split_once('#').and_then(|(_, pointer)| schema.pointer(pointer));
        let known =
            || own.and_then(|own| own["properties"].as_object()).into_iter().flat_map(|all| all.keys());
        problem = got.iter().fold(problem, |problem, key| problem.suggest(key, known()));
        keys.extend(got.first().map(ToString::to_string));
    }
    let alternatives = error.causes.iter().flat_map(leaves).map(|cause| cause.kind.to_string());
    let problem = alternatives.fold(problem, Diagnostic::note);
    let place = convert::place_in_call(call.caller().unwrap_or(call), keys.iter().map(String::as_str));
    if call.caller().is_some() {
        problem.at(&place).related(call, "checked here")
    } else {
        problem.at(&place)
    }
}
