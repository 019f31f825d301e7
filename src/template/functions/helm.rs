//! The functions that Helm adds to Sprig's, and the methods of what a chart is given.

use bstr::ByteSlice;
use data_encoding::BASE64;

use super::signature::{Accept, Written};
use super::{Table, dicts, fail, glob, json, toml};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::machine::Machine;
use crate::template::object::{Dict, Element, List, MapType, Object, Text};
use crate::template::{budget, chart};
use crate::value::{Key, Value};
use crate::yaml::through_json;

const VALUES_METHODS: [&str; 5] = ["AsMap", "Encode", "PathValue", "Table", "YAML"];
const FILES_METHODS: [&str; 6] = ["Get", "GetBytes", "Glob", "Lines", "AsConfig", "AsSecrets"];

/// A method hides a key of its name.
pub fn has_method(dict: &Dict, name: &str) -> bool {
    match dict.map_type() {
        MapType::Plain | MapType::Nil => false,
        MapType::Helm3Values | MapType::Helm4Values => VALUES_METHODS.contains(&name),
        MapType::Files => FILES_METHODS.contains(&name),
    }
}

/// A map under the type that it was reached by.
struct Receiver(Dict);

impl Accept for Receiver {
    const WANTED: &'static str = "a map";

    fn accept(value: &Object, _: Written) -> Option<Self> {
        if let Object::Dict(dict) = value { Some(Self(dict.clone())) } else { None }
    }
}

pub fn add(table: &mut Table) {
    table.add("get", dicts::get);
    table.add(
        "lookup",
        |machine: &Machine, version: String, kind: String, namespace: String, name: String| {
            let surroundings = machine.chart()?.surroundings;
            budget::exempt(|| surroundings.lookup(&version, &kind, &namespace, &name))
        },
    );
    table.add("getHostByName", |machine: &Machine, name: String| {
        machine.chart()?.surroundings.host_by_name(&name)
    });
    table.add("VersionSet.Has", |machine: &Machine, _: Object, name: String| {
        machine.chart()?.surroundings.has_api_version(&name)
    });
    table.add("KubeVersion.GitVersion", |version: Object| version.field("Version").unwrap_or_default());
    table.add("KubeVersion.String", |version: Object| chart::short_kube_version(&version));
    table.add("Capabilities.Copy", |capabilities: Object| capabilities);
    add_encoders(table);
    add_files(table);
    add_values(table);
}

pub fn add_for_3(table: &mut Table) {
    table.add("toToml", |value: Object| {
        toml::write(&value, false).map(|text| text.unwrap_or_else(Into::into))
    });
}

pub fn add_for_4(table: &mut Table) {
    table
        .add("toToml", |value: Object| toml::write(&value, true).map(|text| text.unwrap_or_else(Into::into)));
    table.add("mustToToml", |value: Object| toml::write(&value, true)?.or_else(fail));
    table.add("mustToYaml", |value: Object| must(to_yaml(&value)?));
}

fn must(text: Option<String>) -> Result<String> {
    text.ok_or_else(|| Diagnostic::new("this value cannot be written as YAML"))
}

fn add_encoders(table: &mut Table) {
    table.add("toYaml", |value: Object| to_yaml(&value).map(Option::unwrap_or_default));
    table.add("toYamlPretty", |value: Object| {
        value.check_size()?;
        if !is_plain_data(&value) {
            return fail("`toYamlPretty` is only supported for maps, lists and scalars");
        }
        must(through_json::write_pretty(&value.to_value())).map(without_last_break)
    });
    table.add("fromYaml", |text: Text| Ok(as_map(from_yaml(&text, MAP)?)));
    table.add("fromYamlArray", |text: Text| Ok(as_list(from_yaml(&text, LIST)?)));
    table.add("fromJson", |machine: &Machine, text: Text| Ok(as_map(from_json(machine, &text, MAP)?)));
    table.add("fromJsonArray", |machine: &Machine, text: Text| Ok(as_list(from_json(machine, &text, LIST)?)));
    table.add("fromToml", |text: String| toml::read(&text));
}

fn is_plain_data(value: &Object) -> bool {
    match value {
        Object::List(list) => list.items().iter().all(is_plain_data),
        Object::Dict(dict) => dict.entries().iter().all(|(_, item)| is_plain_data(item)),
        Object::Text(text) => text.is_utf8(),
        Object::Struct(_) | Object::Bytes(_) | Object::Complex(..) => false,
        _ => true,
    }
}

fn without_last_break(mut text: String) -> String {
    text.truncate(text.strip_suffix('\n').unwrap_or(&text).len());
    text
}

/// `None` where Helm's encoder fails.
fn to_yaml(value: &Object) -> Result<Option<String>> {
    let data = as_json(value, 0, &mut 0)?;
    Ok(data.as_ref().and_then(through_json::write).map(without_last_break))
}

/// What is left of a value once it has been JSON.
fn as_json(value: &Object, depth: usize, size: &mut usize) -> Result<Option<Value>> {
    let inner = budget::descend(depth)?;
    *size += 2 * inner + if let Object::Text(text) | Object::Bytes(text) = value { text.len() } else { 8 };
    budget::room_for_text(*size)?;
    let mut map = |entries: &mut dyn Iterator<Item = (Key, Object)>| -> Result<Option<Value>> {
        let entries = entries.map(|(key, item)| Ok(as_json(&item, inner, size)?.map(|item| (key, item))));
        Ok(entries.collect::<Result<Option<Vec<_>>>>()?.map(Value::map))
    };
    Ok(Some(match value {
        Object::Dict(dict) if dict.map_type() == MapType::Nil => Value::Null,
        Object::List(list) if list.is_nil() => Value::Null,
        Object::Dict(dict) if let Some(shared) = dict.unchanged() => Value::Map(shared),
        Object::Dict(dict) => return map(&mut dict.entries().into_iter()),
        Object::Struct(record) => {
            return map(&mut record.json_fields().iter().map(|(key, item)| ((*key).into(), item.clone())));
        }
        Object::List(list) => {
            let items = list.items().iter().map(|item| as_json(item, inner, size));
            return Ok(items.collect::<Result<Option<Vec<_>>>>()?.map(Value::list));
        }
        Object::Text(text) if !text.is_utf8() => {
            String::from_iter(crate::template::format::runes(text).map(|(c, _)| c)).into()
        }
        Object::Bytes(bytes) => BASE64.encode(bytes).into(),
        Object::Time(time) => time.rfc3339().into(),
        Object::Complex(..) => return Ok(None),
        _ => value.to_value(),
    }))
}

const MAP: &str = "map[string]interface {}";
const LIST: &str = "[]interface {}";

/// A value, or the message that a chart is given in its place.
type Decoded = std::result::Result<Object, String>;

fn from_yaml(text: &Text, wanted: &str) -> Result<Decoded> {
    let Ok(text) = str::from_utf8(text) else { return fail("the text given as YAML is not UTF-8") };
    budget::room(text.len() * 64)?;
    Ok(match through_json::read_values(text) {
        Ok(Value::Null) if wanted == MAP => Ok(Dict::new(Element::Any).into()),
        Ok(Value::Null) => Ok(Vec::<Object>::new().into()),
        Ok(value) => of_type((&value).into(), wanted)
            .map_err(|error| format!("error unmarshaling JSON: while decoding JSON: {error}")),
        Err(error) => Err(format!("error converting YAML to JSON: {}", error.as_go_says()?)),
    })
}

fn from_json(machine: &Machine, text: &Text, wanted: &str) -> Result<Decoded> {
    match json::read(machine, text)? {
        (_, Some(_)) => super::json_errors::message(text).map(Err),
        (Object::Nil, _) if wanted == MAP => Ok(Ok(Dict::new(Element::Any).as_type(MapType::Nil).into())),
        (Object::Nil, _) => Ok(Ok(List::or_nil(Element::Any, vec![]).into())),
        (value, _) => Ok(of_type(value, wanted)),
    }
}

fn of_type(value: Object, wanted: &str) -> Decoded {
    let found = match value {
        _ if value.type_name() == wanted => return Ok(value),
        Object::Dict(_) => "object",
        Object::List(_) => "array",
        Object::Text(_) => "string",
        Object::Bool(_) => "bool",
        _ => "number",
    };
    Err(format!("json: cannot unmarshal {found} into Go value of type {wanted}"))
}

fn as_map(decoded: Decoded) -> Object {
    decoded.unwrap_or_else(|message| Dict::of(Element::Any, [("Error", message.into())]).into())
}

fn as_list(decoded: Decoded) -> Object {
    decoded.unwrap_or_else(|message| vec![Object::from(message)].into())
}

fn add_files(table: &mut Table) {
    fn content(files: &Dict, name: &str) -> Option<Text> {
        if let Some(Object::Bytes(bytes)) = files.get(name) { Some(bytes) } else { None }
    }
    fn by_base_name(files: &Dict, encode: fn(Text) -> Text) -> Result<String> {
        let named = files.entries().into_iter().filter_map(|(path, _)| {
            Some((path.rsplit('/').next()?.to_owned(), encode(content(files, &path)?).into()))
        });
        Ok(to_yaml(&Dict::of(Element::Text, named).into())?.unwrap_or_default())
    }
    table.add("files.Get", |Receiver(files), name: String| {
        content(&files, &name).unwrap_or_else(|| "".into())
    });
    table.add("files.GetBytes", |Receiver(files), name: String| {
        Object::Bytes(content(&files, &name).unwrap_or_else(|| "".into()))
    });
    table.add("files.Glob", |Receiver(files), pattern: String| {
        let pattern = glob::Pattern::parse(&pattern)?;
        let found = files.entries().into_iter().filter(|(path, _)| pattern.matches(path));
        Ok(Dict::of(Element::Bytes, found).as_type(MapType::Files))
    });
    table.add("files.Lines", |Receiver(files), name: String| match content(&files, &name) {
        None => Ok(List::new(Element::Text, vec![])),
        Some(text) if text.is_empty() => fail(format!("`Lines` fails on `{name}`, which is empty")),
        Some(text) => Ok(List::of_texts(text.strip_suffix(b"\n").unwrap_or(&text).split_str("\n"))),
    });
    table.add("files.AsConfig", |Receiver(files)| by_base_name(&files, |text| text));
    table.add("files.AsSecrets", |Receiver(files)| by_base_name(&files, |text| BASE64.encode(&text).into()));
}

fn add_values(table: &mut Table) {
    table
        .add("Values.AsMap", |values: Dict| if values.len() == 0 { Dict::new(Element::Any) } else { values });
    table.add("Values.YAML", |values: Object| {
        must(as_json(&values, 0, &mut 0)?.as_ref().and_then(through_json::write))
    });
    table.add("Values.Table", |Receiver(values), path: String| match values.at_path(&path) {
        Some(Object::Dict(table)) => Ok(table.as_type(values.map_type())),
        _ => fail(format!("`{path}` is not a table")),
    });
    table.add("Values.PathValue", |Receiver(values), path: String| match values.at_path(&path) {
        Some(Object::Dict(_)) | None => fail(format!("`{path}` is not a value")),
        Some(value) => Ok(value),
    });
}
