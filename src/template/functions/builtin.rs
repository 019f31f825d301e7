//! The functions of Go's text/template itself. Sprig replaces its `slice`.

use std::cmp::Ordering;

use super::{Body, Function, Rest, Table, fail};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::format;
use crate::template::object::{Buffer, Element, Int, Object, Text};

pub fn add(table: &mut Table) {
    for (name, truth) in [("and", false), ("or", true)] {
        table.insert(Function {
            name,
            required: 1,
            takes_more: true,
            passes_secrets: false,
            has_effects: false,
            body: Body::FirstThatIs(truth),
        });
    }
    table.add("not", |value: Object| !value.is_true());
    table.add("len", len);
    table.add("index", |value: Object, Rest(keys): Rest<Object>| {
        if value.is_nil() {
            fail("`index` cannot look inside nil")
        } else {
            keys.iter().try_fold(value, index)
        }
    });
    table.add("call", |value: Object, _: Rest<Object>| {
        fail::<bool>(format!("`call` needs a function, but this is {}", value.describe()))
    });

    table.add("eq", |value: Object, other: Object, Rest(more): Rest<Object>| {
        more.iter().try_fold(
            equal(&value, &other)?,
            |found, other| if found { Ok(true) } else { equal(&value, other) },
        )
    });
    table.add("ne", |a: Object, b: Object| equal(&a, &b).map(|equal| !equal));
    table.add("lt", |a: Object, b: Object| order(&a, &b).map(Ordering::is_lt));
    table.add("le", |a: Object, b: Object| order(&a, &b).map(Ordering::is_le));
    table.add("gt", |a: Object, b: Object| order(&a, &b).map(Ordering::is_gt));
    table.add("ge", |a: Object, b: Object| order(&a, &b).map(Ordering::is_ge));

    table.add("print", |Rest(values): Rest<Object>| format::print(&values));
    table.add("printf", |text: Text, Rest(values): Rest<Object>| format::printf(&text, &values));
    table.add("println", |Rest(values): Rest<Object>| {
        format::printf((vec!["%v"; values.len()].join(" ") + "\n").as_bytes(), &values)
    });
    table.add("html", |Rest(values): Rest<Object>| escape(values, html));
    table.add("js", |Rest(values): Rest<Object>| escape(values, js));
    table.add("urlquery", |Rest(values): Rest<Object>| escape(values, query));
}

fn len(value: Object) -> Result<i64> {
    Ok(match &value {
        Object::Text(text) | Object::Bytes(text) => text.len(),
        // Their number depends on them all, so they count as read.
        Object::List(list) if list.element() == Element::ApiVersion => list.items().len(),
        Object::List(list) => list.len(),
        Object::Dict(dict) => dict.len(),
        _ => return fail(format!("`len` cannot measure {}", value.describe())),
    } as i64)
}

fn index(value: Object, key: &Object) -> Result<Object> {
    let outside =
        |at: i64, len: usize| Diagnostic::new(format!("there is no index {at} where the length is {len}"));
    match (&value, key) {
        (Object::Dict(dict), Object::Text(key)) => Ok(match dict.get(&key.to_str()) {
            None if dict.element() == Element::Text => "".into(),
            None if dict.element() == Element::Bytes => Object::Bytes("".into()),
            found => found.unwrap_or_default(),
        }),
        (Object::List(list), Object::Int(at, _)) => {
            list.get(*at as usize).ok_or_else(|| outside(*at, list.len()))
        }
        (Object::Text(text) | Object::Bytes(text), Object::Int(at, _)) => {
            let byte = text.get(*at as usize).ok_or_else(|| outside(*at, text.len()))?;
            Ok(Object::Int((*byte).into(), Int::Byte))
        }
        (Object::Nil, _) => Err(Diagnostic::new("`index` cannot look inside nil")
            .help("a key on the way is missing; `dig` and `get` take a default for that")),
        _ => fail(format!("`index` cannot look up {} in {}", key.describe(), value.describe())),
    }
}

fn equal(a: &Object, b: &Object) -> Result<bool> {
    let is_nil = |value: &Object| value.is_nil() || matches!(value, Object::List(list) if list.is_nil());
    match (a, b) {
        (Object::Int(a, _), Object::Int(b, _)) => Ok(a == b),
        (Object::Int(..), Object::BigInt(_)) | (Object::BigInt(_), Object::Int(..)) => Ok(false),
        _ if a.is_nil() || b.is_nil() => Ok(is_nil(a) == is_nil(b)),
        _ if a.kind() != b.kind() => Err(incomparable(a, b)),
        _ if is_nil(a) || is_nil(b) => Ok(is_nil(a) == is_nil(b)),
        (Object::List(_) | Object::Dict(_) | Object::Bytes(_), _) => {
            Err(incomparable(a, b).help("use `deepEqual`"))
        }
        (Object::Struct(record), _)
            if record.fields.iter().any(|(_, field)| matches!(field, Object::Dict(_))) =>
        {
            Err(incomparable(a, b).help("use `deepEqual`"))
        }
        (Object::Version(a), Object::Version(b)) => Ok(std::rc::Rc::ptr_eq(a, b)),
        _ => a.equals(b),
    }
}

fn order(a: &Object, b: &Object) -> Result<Ordering> {
    match (a, b) {
        (Object::Int(a, _), Object::Int(b, _)) => Ok(a.cmp(b)),
        (Object::Float(a), Object::Float(b)) => Ok(a.partial_cmp(b).unwrap_or(Ordering::Greater)),
        (Object::Text(a), Object::Text(b)) => Ok((**a).cmp(b)),
        _ => Err(incomparable(a, b)),
    }
}

fn incomparable(a: &Object, b: &Object) -> Diagnostic {
    let error = Diagnostic::new(format!("cannot compare {} with {}", a.describe(), b.describe()));
    if a.kind() == b.kind() { error } else { error.help("convert one with `int`, `float64` or `toString`") }
}

fn escape(values: Vec<Object>, escaped: fn(char, &[u8]) -> Option<String>) -> Result<Buffer> {
    let values: Vec<_> =
        values.into_iter().map(|value| if value.is_nil() { "<no value>".into() } else { value }).collect();
    let mut output = Buffer::default();
    for (c, bytes) in format::runes(&format::print(&values)?) {
        output.push(escaped(c, bytes).as_ref().map_or(bytes, String::as_bytes))?;
    }
    Ok(output)
}

fn html(c: char, _: &[u8]) -> Option<String> {
    let escapes = ["&#34;", "&#39;", "&amp;", "&lt;", "&gt;", "\u{fffd}"];
    "\"'&<>\0".find(c).map(|at| escapes[at].into())
}

fn js(c: char, _: &[u8]) -> Option<String> {
    match c {
        '\\' | '\'' | '"' => Some(format!("\\{c}")),
        _ if "<>&=".contains(c) || (c != '\x7f' && !format::is_printable(c)) => {
            Some(format!("\\u{:04X}", u32::from(c)))
        }
        _ => None,
    }
}

fn query(c: char, bytes: &[u8]) -> Option<String> {
    match c {
        ' ' => Some("+".into()),
        _ if c.is_ascii_alphanumeric() || "-_.~".contains(c) => None,
        _ => Some(bytes.iter().map(|byte| format!("%{byte:02X}")).collect()),
    }
}
