//! JSON, YAML and CSV.

use super::Function;
use crate::diagnostic::{Result, Source};
use crate::hcl::convert::{fail, imported, text};
use crate::value::Value;
use crate::yaml::{self, Data, Dialect, Node};

const YAML_WIDTH: usize = 80;

pub const ALL: &[Function] = &[
    ("csvdecode", 1, 1, |args| csv(&text(&args[0])?).or_else(|error| fail(error.to_string()))),
    ("jsondecode", 1, 1, |args| {
        let json: serde_json::Value =
            serde_json::from_str(&text(&args[0])?).or_else(|error| fail(error.to_string()))?;
        Ok(imported(&Value::from(&json)))
    }),
    ("jsonencode", 1, 1, |args| Ok(json(&args[0]).into())),
    ("yamldecode", 1, 1, |args| {
        let source = Source::new("", &*text(&args[0])?);
        match &yaml::parse_documents(&source.whole(), Dialect::Kubernetes)?[..] {
            [document] => Ok(from_yaml(document)),
            _ => fail("expected one document"),
        }
    }),
    ("yamlencode", 1, 1, |args| {
        let mut output = String::new();
        write_yaml(&args[0], 0, &mut output);
        let is_plain_scalar = matches!(args[0], Value::Null | Value::Bool(_) | Value::Float(_));
        Ok((output + if is_plain_scalar { "...\n" } else { "" }).into())
    }),
];

/// HCL reads `010` as ten and `1_000` as text, and writes a date out in full.
fn from_yaml(node: &Node) -> Value {
    match &node.data {
        Data::List(items) => Value::list(items.iter().map(from_yaml)),
        Data::Map(entries) => {
            Value::map(entries.iter().map(|entry| (entry.key.text.clone(), from_yaml(&entry.value))))
        }
        Data::Scalar { value: Value::Int(_) | Value::BigInt(_) | Value::Float(_), text }
            if text.contains('_') =>
        {
            Value::String(text.clone())
        }
        Data::Scalar { value: Value::Int(_), text } if let Ok(number) = text.parse() => Value::Float(number),
        Data::Scalar { text, .. }
            if text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok() && is_plain(node) =>
        {
            format!("{text}T00:00:00Z").into()
        }
        _ => imported(&node.to_value()),
    }
}

fn is_plain(node: &Node) -> bool {
    !node.span.text().starts_with(['"', '\''])
}

fn csv(text: &str) -> Result<Value, Box<dyn std::error::Error>> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let names = Some(reader.headers()?.clone())
        .filter(|names| !names.is_empty())
        .ok_or("the header line is missing")?;
    let rows = reader.records().map(|row| row.map(|row| Value::map(names.iter().zip(&row))));
    Ok(Value::list(rows.collect::<Result<Vec<_>, _>>()?))
}

/// As Go writes it: whole numbers without a point, and HTML's characters escaped.
pub fn json(value: &Value) -> String {
    match value {
        Value::Float(number) => number.to_string(),
        Value::List(items) => format!("[{}]", items.iter().map(json).collect::<Vec<_>>().join(",")),
        Value::Map(map) => {
            let entries = map.iter().map(|(key, item)| format!("{}:{}", json(&(**key).into()), json(item)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
        }
        other => ['<', '>', '&', '\u{2028}', '\u{2029}']
            .into_iter()
            .fold(other.to_json().to_string(), |text, c| text.replace(c, &format!("\\u{:04x}", c as u32))),
    }
}

/// Writes from where the line stands to the end of a line. Keys and strings are always quoted.
fn write_yaml(value: &Value, indent: usize, output: &mut String) {
    let margin = |output: &mut String, indent: usize| {
        if output.ends_with('\n') {
            *output += &" ".repeat(indent);
        }
    };
    match value {
        Value::List(items) if !items.is_empty() => {
            for item in items.iter() {
                margin(output, indent);
                *output += "- ";
                write_yaml(item, indent + 2, output);
            }
        }
        Value::Map(map) if !map.is_empty() => {
            for (key, item) in map.iter() {
                margin(output, indent);
                let is_list = item.as_list().is_some_and(|items| !items.is_empty());
                let is_block = is_list || item.as_map().is_some_and(|map| !map.is_empty());
                *output +=
                    &format!("{}:{}", serde_json::Value::from(&**key), if is_block { '\n' } else { ' ' });
                write_yaml(item, if is_list { indent } else { indent + 2 }, output);
            }
        }
        Value::String(text) => write_yaml_text(text, indent.max(2), output),
        other => *output += &(json(other) + "\n"),
    }
}

fn write_yaml_text(text: &str, indent: usize, output: &mut String) {
    let margin = " ".repeat(indent);
    let needs_quotes =
        text.ends_with(' ') || text.contains(" \n") || text.contains(|c: char| c.is_control() && c != '\n');
    if text.contains('\n') && !needs_quotes {
        let hint = if text.starts_with([' ', '\n']) { "2" } else { "" };
        let keep = if text.ends_with("\n\n") || text == "\n" { "+" } else { "" };
        *output += &format!("|{hint}{}\n", if text.ends_with('\n') { keep } else { "-" });
        output.extend(
            text.lines().map(|line| if line.is_empty() { "\n".into() } else { format!("{margin}{line}\n") }),
        );
        return;
    }
    let quoted: Vec<_> = serde_json::Value::from(text).to_string().chars().collect();
    let mut column = output.rsplit('\n').next().unwrap_or_default().chars().count();
    for (at, &c) in quoted.iter().enumerate() {
        if c == ' ' && column > YAML_WIDTH && (2..quoted.len() - 2).contains(&at) && quoted[at - 1] != ' ' {
            let escape = if quoted[at + 1] == ' ' { "\\" } else { "" };
            *output += &format!("\n{margin}{escape}");
            column = indent + escape.len();
        } else {
            output.push(c);
            column += 1;
        }
    }
    output.push('\n');
}
