//! Rhai's values to and from rrun's.

use lazy_regex::regex_captures;
use rhai::{Dynamic, FnPtr};
use serde_json::Value as Json;

use super::missing;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::redact;
use crate::value::Value;
use crate::yaml::spellings::{self, Spelling};
use crate::yaml::{Data, Entry, Node};

pub const MAX_DEPTH: usize = 200;

/// A release's late values, as a script sees them in `release.values`.
#[derive(Clone, Hash)]
pub struct LateValues(usize);

/// A number beyond Rhai's 64 bits. A script can print it and pass it on.
#[derive(Clone)]
pub struct BigInt(pub std::sync::Arc<str>);

/// The tag of a fraction whose spelling is in doubt.
const SPELT_IN_SEVERAL_WAYS: i32 = -1;

pub fn from_value(value: &Value) -> Dynamic {
    match value {
        Value::Null => Dynamic::UNIT,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::BigInt(digits) => Dynamic::from(BigInt(digits.clone())),
        Value::Float(number) => match spellings::of(*number) {
            Spelling::One(text) => spelled_float(*number, &text),
            Spelling::Several => {
                let mut unsure = Dynamic::from_float(*number);
                unsure.set_tag(SPELT_IN_SEVERAL_WAYS);
                unsure
            }
            Spelling::Unknown => (*number).into(),
        },
        Value::String(text) | Value::Timestamp(text) => (&**text).into(),
        Value::List(items) => items.iter().map(from_value).collect(),
        Value::Map(entries) => map(entries.iter().map(|(key, value)| (&**key, from_value(value)))),
    }
}

/// As [`from_value`], but only good for reading along `keys`. A script reads `ctx.values` many times, a key at a time.
pub fn from_value_along(value: &Value, keys: &[&str]) -> Dynamic {
    match (value, keys.split_first()) {
        (Value::Map(entries), Some((key, rest))) => match value.get(key) {
            Some(inner) => map([(*key, from_value_along(inner, rest))]),
            None => map(entries.keys().map(|key| (&**key, Dynamic::UNIT))),
        },
        _ => from_value(value),
    }
}

/// A number whose tag says with how many decimals it was written, so that 1.10 can become the text "1.10".
pub fn spelled_float(number: f64, written: &str) -> Dynamic {
    let decimals = regex_captures!(r"^-?\d+\.(\d+)", written).map_or(0, |(_, decimals)| decimals.len());
    let mut spelled = Dynamic::from_float(number);
    spelled.set_tag(decimals.try_into().unwrap_or_default());
    spelled
}

/// `None` for a number that was computed, or whose spelling is lost.
pub fn spelling(number: &Dynamic) -> Option<String> {
    let (value, decimals) = (number.as_float().ok()?, usize::try_from(number.tag()).ok()?);
    Some(format!("{value:.decimals$}")).filter(|text| decimals > 0 && text.parse() == Ok(value))
}

/// A fraction as text, with the digits that it was written with.
pub fn float_text(number: &Dynamic) -> Result<String> {
    if number.tag() == SPELT_IN_SEVERAL_WAYS {
        return Err(Diagnostic::new(format!(
            "the number {number} may have been written as {number}0, since the project has both"
        ))
        .help("put it in quotes where it is written"));
    }
    Ok(spelling(number).unwrap_or_else(|| number.to_string()))
}

pub fn from_json(json: &Json) -> Dynamic {
    match json {
        Json::Number(number) if number.is_f64() => number.as_f64().map_or(Dynamic::UNIT, Dynamic::from_float),
        Json::Array(items) => items.iter().map(from_json).collect(),
        Json::Object(fields) => map(fields.iter().map(|(key, inner)| (key.as_str(), from_json(inner)))),
        _ => from_value(&json.into()),
    }
}

pub fn from_node(node: &Node) -> Dynamic {
    match &node.data {
        Data::Scalar { value: Value::Float(number), text } => spelled_float(*number, text),
        Data::Scalar { value, .. } => from_value(value),
        Data::List(items) => items.iter().map(from_node).collect(),
        Data::Map(entries) => map(entries.iter().map(|entry| (&*entry.key, from_node(&entry.value)))),
        Data::Late(function) => Dynamic::from(LateValues(*function)),
    }
}

pub fn map<'key>(entries: impl IntoIterator<Item = (&'key str, Dynamic)>) -> Dynamic {
    Dynamic::from_map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

pub fn to_value(value: &Dynamic) -> Result<Value> {
    let nowhere = Span::named("");
    Ok(Reader { call: None, function: &mut refuse_function }.node(value, &nowhere, 0)?.to_value())
}

pub fn refuse_function(_: &FnPtr) -> Result<usize> {
    Err(Diagnostic::new("a function cannot stand inside plain data"))
}

/// The tree of a call's argument. `function` keeps a function in it, and returns its number.
pub fn to_node(
    value: &Dynamic,
    call: &Span,
    function: &mut dyn FnMut(&FnPtr) -> Result<usize>,
) -> Result<Node> {
    Reader { call: Some(call_text(call)), function }.node(value, call, 0)
}

/// The result of a values file, whose last statement is at `place`. Finding each key's own place takes time.
pub fn file_to_node(value: &Dynamic, place: &Span, with_places: bool) -> Result<Node> {
    let call = with_places.then(|| place.source.whole());
    Reader { call, function: &mut refuse_function }.node(value, place, 0)
}

/// Where the call at `call` spells out the last of `keys`, or else the nearest place above that.
pub fn place_in_call<'key>(call: &Span, keys: impl IntoIterator<Item = &'key str>) -> Span {
    let reader = Reader { call: Some(call_text(call)), function: &mut refuse_function };
    keys.into_iter().fold(call.clone(), |parent, key| reader.place_of(key, &parent))
}

pub fn check_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(Diagnostic::new(format!("this value nests more than {MAX_DEPTH} levels deep")));
    }
    Ok(())
}

struct Reader<'a> {
    /// The text of the call, in which keys are looked for so that errors can point at them.
    call: Option<Span>,
    function: &'a mut dyn FnMut(&FnPtr) -> Result<usize>,
}

impl Reader<'_> {
    fn node(&mut self, value: &Dynamic, span: &Span, depth: usize) -> Result<Node> {
        check_depth(depth)?;
        if let Some(items) = value.read_lock::<rhai::Array>() {
            let mut nodes: Vec<Node> = Vec::with_capacity(items.len());
            for item in items.iter() {
                let place = self.place_of_item(item, span, nodes.last());
                nodes.push(self.node(item, &place, depth + 1)?);
            }
            return Ok(Node::list(nodes, span));
        }
        if let Some(entries) = value.read_lock::<rhai::Map>() {
            let entry = |(key, value): (&rhai::Identifier, &Dynamic)| {
                let place = self.place_of(key, span);
                if let Ok(text) = value.as_immutable_string_ref() {
                    redact::register_input_under(key, &text);
                }
                Ok(Entry::new(key.as_str(), self.node(value, &place, depth + 1)?))
            };
            return Ok(Node::map(entries.iter().map(entry).collect::<Result<_>>()?, span));
        }
        let late = match (value.read_lock::<FnPtr>(), value.read_lock::<LateValues>()) {
            (Some(function), _) => (self.function)(&function)?,
            (_, Some(late)) => late.0,
            _ => return self.scalar(value, span),
        };
        Ok(Node { data: Data::Late(late), span: span.clone() })
    }

    fn scalar(&self, value: &Dynamic, span: &Span) -> Result<Node> {
        if let Some(error) = missing::reason(value) {
            let is_elsewhere =
                self.call.is_some() && error.span().is_some_and(|read| read.to_string() != span.to_string());
            let error = if is_elsewhere { error.related(span, "used here") } else { error };
            return Err(error.called_from(span.caller()));
        }
        let mut node = Node::new(scalar(value)?, span);
        if let (Data::Scalar { text, .. }, Some(spelled)) = (&mut node.data, spelling(value)) {
            *text = spelled.into();
            spellings::note(value.as_float().unwrap_or_default(), text);
        }
        Ok(node)
    }

    /// Where an item starts, if the call spells its list out.
    fn place_of_item(&self, item: &Dynamic, list: &Span, previous: Option<&Node>) -> Span {
        let Some(call) = self.call.as_ref().filter(|call| call.range().start < list.range().start) else {
            return list.clone();
        };
        let opening: String = match item {
            _ if item.is_map() => "#".into(),
            _ if item.is_fnptr() => "|".into(),
            _ if item.is_string() => format!("\"{item}\""),
            _ => return list.clone(),
        };
        let start = previous.map_or(list.range().end, end_of).min(call.range().end);
        let text = &call.source.text[start..call.range().end];
        let is_item = |at: &usize| {
            let before = text[..*at].trim_end();
            before.ends_with(['[', ',']) || text[before.len()..*at].contains('\n')
        };
        let found = text.match_indices(&*opening).map(|(at, _)| at).find(is_item);
        found.map_or_else(|| list.clone(), |at| call.moved(start + at..start + at + opening.len()))
    }

    /// Where `key:` is first written after `parent`, if the call spells it out.
    fn place_of(&self, key: &str, parent: &Span) -> Span {
        let Some(call) = &self.call else { return parent.clone() };
        let start = parent.range().end.min(call.range().end);
        let text = &call.source.text[start..call.range().end];
        let is_key = |at: &usize| {
            let before = text[..*at].trim_end_matches('"').trim_end();
            (before.ends_with(['{', ',']) || text[before.len()..*at].contains('\n'))
                && text[at + key.len()..].trim_start_matches(['"', ' ']).starts_with(':')
        };
        let found = text.match_indices(key).map(|(at, _)| at).find(is_key);
        found.map_or_else(|| parent.clone(), |at| call.moved(start + at..start + at + key.len()))
    }
}

/// The end of the last place inside a tree.
fn end_of(node: &Node) -> usize {
    let inner = node.items().iter().chain(node.entries().iter().map(|entry| &entry.value));
    inner.map(end_of).fold(node.span.range().end, usize::max)
}

/// From a function's name to the bracket that closes its arguments.
fn call_text(name: &Span) -> Span {
    const MAX_LENGTH: usize = 4000;
    let (start, mut depth) = (name.range().start, 0);
    let closes = |(_, byte): &(usize, u8)| {
        depth += i32::from(*byte == b'(') - i32::from(*byte == b')');
        *byte == b')' && depth <= 0
    };
    let length = name.source.text[start..]
        .bytes()
        .take(MAX_LENGTH)
        .enumerate()
        .find(closes)
        .map_or(MAX_LENGTH, |(at, _)| at);
    name.moved(start..start + length)
}

fn scalar(value: &Dynamic) -> Result<Value> {
    if value.is_unit() {
        Ok(Value::Null)
    } else if let Some(number) = value.read_lock::<BigInt>() {
        Ok(Value::BigInt(number.0.clone()))
    } else if value.is_string() || value.is_char() {
        Ok(value.to_string().into())
    } else {
        let typed = value
            .as_bool()
            .map(Value::Bool)
            .or(value.as_int().map(Value::Int))
            .or(value.as_float().map(Value::Float));
        typed.map_err(|_| Diagnostic::new(format!("{} is not plain data", kind(value))))
    }
}

/// A version that is a number must be one whose spelling is known, or 1.10 would ask for 1.1.
pub fn check_version(spec: &Dynamic) -> Result<()> {
    let version = spec.as_map_ref().ok().and_then(|spec| spec.get("version").cloned()).unwrap_or_default();
    if !version.is_float() || spelling(&version).is_some() {
        return Ok(());
    }
    Err(Diagnostic::new(format!(
        "`version` is the number {version}, which may have been written as {version}0"
    ))
    .help("put the version in quotes where it is written"))
}

/// What to call this kind of value in an error.
pub fn kind(value: &Dynamic) -> String {
    match value.type_name() {
        "()" => "nothing".into(),
        "string" => "text".into(),
        "i64" | "f64" => "a number".into(),
        "bool" => "a boolean".into(),
        "array" => "an array".into(),
        "Fn" => "a function".into(),
        other => format!("a {}", other.rsplit("::").next().unwrap_or(other)),
    }
}
