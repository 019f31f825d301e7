//! JSON as Go's `encoding/json` writes it.

use bstr::ByteSlice;

use super::{Dialect, Table, fail, json_reader};
use crate::diagnostic::Result;
use crate::template::machine::Machine;
use crate::template::object::{Buffer, MapType, Object, Text};
use crate::template::{budget, format};

pub fn add(table: &mut Table) {
    for (name, must_name, is_pretty) in
        [("toJson", "mustToJson", false), ("toPrettyJson", "mustToPrettyJson", true)]
    {
        table.add(name, move |value: Object| write(&value, is_pretty, true).map(Option::unwrap_or_default));
        table.add(must_name, move |value: Object| must(write(&value, is_pretty, true)?));
    }
    table.add("toRawJson mustToRawJson", |value: Object| must(write(&value, false, false)?));
    table.add("mustFromJson", |machine: &Machine, text: Text| match read(machine, &text)? {
        (value, None) => Ok(value),
        (_, Some(problem)) => fail(format!("invalid JSON: {problem}")),
    });
}

/// As much as could be read, and what was wrong.
pub fn read(machine: &Machine, text: &Text) -> Result<(Object, Option<String>)> {
    json_reader::read(&text.to_str(), machine.dialect() == Dialect::Helmfile)
}

fn must(json: Option<Buffer>) -> Result<Buffer> {
    json.map_or_else(|| fail("JSON has no way to write an infinite or complex number, or NaN"), Ok)
}

/// `None` for what JSON cannot express.
fn write(value: &Object, is_pretty: bool, escapes_html: bool) -> Result<Option<Buffer>> {
    let mut writer = Writer { output: Buffer::default(), is_pretty, escapes_html, is_valid: true };
    writer.value(value, 0)?;
    Ok(writer.is_valid.then_some(writer.output))
}

struct Writer {
    output: Buffer,
    is_pretty: bool,
    escapes_html: bool,
    is_valid: bool,
}

impl Writer {
    fn value(&mut self, value: &Object, depth: usize) -> Result<()> {
        match value {
            Object::Nil | Object::Error(None) => self.output.push("null"),
            Object::Bool(flag) => self.output.push(flag.to_string()),
            Object::Int(number, _) => self.output.push(number.to_string()),
            Object::BigInt(digits) => self.output.push(&**digits),
            Object::Float(number) if number.is_finite() => self.output.push(float(*number)),
            Object::Float(_) | Object::Complex(..) => {
                self.is_valid = false;
                Ok(())
            }
            Object::Text(text) => self.text(text),
            Object::Bytes(bytes) => self.text(data_encoding::BASE64.encode(bytes).as_bytes()),
            Object::Dict(dict) if dict.map_type() == MapType::Nil => self.output.push("null"),
            Object::List(list) if list.is_nil() => self.output.push("null"),
            Object::List(list) => self.members("[]", list.items().iter().map(|item| (None, item)), depth),
            Object::Dict(dict) => {
                self.members("{}", dict.entries().iter().map(|(key, item)| (Some(&**key), item)), depth)
            }
            Object::Struct(record) => {
                self.members("{}", record.json_fields().iter().map(|(key, item)| (Some(*key), item)), depth)
            }
            Object::Time(time) => self.text(time.rfc3339().as_bytes()),
            Object::Version(version) => self.text(version.to_string().as_bytes()),
            Object::Entry(_) | Object::Error(_) => self.output.push("{}"),
        }
    }

    fn members<'value>(
        &mut self,
        brackets: &str,
        members: impl Iterator<Item = (Option<&'value str>, &'value Object)>,
        depth: usize,
    ) -> Result<()> {
        let inner = budget::descend(depth)?;
        self.output.push(&brackets[..1])?;
        let mut is_empty = true;
        for (key, item) in members {
            self.output.pad(b',', usize::from(!std::mem::take(&mut is_empty)))?;
            self.new_line(inner)?;
            if let Some(key) = key {
                self.text(key.as_bytes())?;
                self.output.push(if self.is_pretty { ": " } else { ":" })?;
            }
            self.value(item, inner)?;
        }
        if !is_empty {
            self.new_line(depth)?;
        }
        self.output.push(&brackets[1..])
    }

    fn new_line(&mut self, depth: usize) -> Result<()> {
        if self.is_pretty {
            self.output.push("\n").and_then(|()| self.output.pad(b' ', 2 * depth))
        } else {
            Ok(())
        }
    }

    fn text(&mut self, text: &[u8]) -> Result<()> {
        let plain = text.iter().position(|byte| !matches!(byte, b' '..=b'~') || b"\"\\<>&".contains(byte));
        let (plain, rest) = text.split_at(plain.unwrap_or(text.len()));
        self.output.push("\"")?;
        self.output.push(plain)?;
        for (c, bytes) in format::runes(rest) {
            let is_unsafe =
                matches!(c, ..' ' | '\u{2028}' | '\u{2029}') || (self.escapes_html && "<>&".contains(c));
            match "\"\\\x08\x0c\n\r\t".find(c) {
                Some(at) => self.output.push([b'\\', b"\"\\bfnrt"[at]]),
                None if is_unsafe || !bytes.is_utf8() => self.output.push(format!("\\u{:04x}", u32::from(c))),
                None => self.output.push(bytes),
            }?;
        }
        self.output.push("\"")
    }
}

fn float(number: f64) -> String {
    match number.abs() {
        0.0 | 1e-6..1e21 => number.to_string(),
        1e21.. => format!("{number:e}").replace('e', "e+"),
        _ => format!("{number:e}"),
    }
}
