//! Sprig's plain operations on text. Lengths and positions count bytes, as in Go.

use bstr::ByteSlice;

use super::{Rest, Table, fail};
use crate::diagnostic::Result;
use crate::template::object::{BYTES_PER_ITEM, Buffer, Dict, Element, List, Object, Text};
use crate::template::{budget, format};

pub fn add(table: &mut Table) {
    table.add("hello", || "Hello!");
    table.add("toString", |value: Object| format::text(&value));
    table.add("toStrings", |value: Object| texts(&value).map(List::of_texts));
    table.add("plural", |one: Text, many: Text, count: i64| if count == 1 { one } else { many });

    table.add("contains", |part: Text, text: Text| text.contains_str(&*part));
    table.add("hasPrefix", |prefix: Text, text: Text| text.starts_with(&prefix));
    table.add("hasSuffix", |suffix: Text, text: Text| text.ends_with(&suffix));

    table.add("trim", |text: Text| trim(&text, char::is_whitespace));
    table.add("trimAll trimall", |cut: String, text: Text| {
        let cut: std::collections::HashSet<char> = cut.chars().collect();
        trim(&text, |c| cut.contains(&c))
    });
    table.add("trimPrefix", |prefix: Text, text: Text| {
        Text::from(text.strip_prefix(&*prefix).unwrap_or(&text))
    });
    table.add("trimSuffix", |suffix: Text, text: Text| {
        Text::from(text.strip_suffix(&*suffix).unwrap_or(&text))
    });
    table.add("trunc", |count: i64, text: Text| {
        let kept = text.len().min(count.unsigned_abs() as usize);
        Text::from(if count < 0 { &text[text.len() - kept..] } else { &text[..kept] })
    });
    table.add("substr", substr);

    table.add("repeat", repeat);
    table.add("replace", replace);
    table.add("indent", |width: i64, text: Text| indent("", width, &text));
    table.add("nindent", |width: i64, text: Text| indent("\n", width, &text));

    table.add("quote", |Rest(values): Rest<Object>| {
        spaced(&values, |output, text| format::quote(output, text, '"', false))
    });
    table.add("squote", |Rest(values): Rest<Object>| {
        spaced(&values, |output, text| output.push([b"'", text, b"'"].concat()))
    });
    table.add("cat", |Rest(values): Rest<Object>| spaced(&values, |output, text| output.push(text)));
    table.add("join", |separator: Text, value: Object| join(texts(&value)?, &separator));

    table.add("splitList", |separator: Text, text: Text| split(&text, &separator, -1).map(List::of_texts));
    table.add("split", |separator: Text, text: Text| split(&text, &separator, -1).map(numbered));
    table.add("splitn", |separator: Text, limit: i64, text: Text| {
        split(&text, &separator, limit).map(numbered)
    });
}

/// A list's items as text, without its nils. Anything else counts as a list of one.
pub fn texts(value: &Object) -> Result<Vec<Text>> {
    if let Object::Bytes(bytes) = value {
        return Ok(bytes.iter().map(|byte| byte.to_string().into()).collect());
    }
    let items = if let Object::List(list) = value { list.items() } else { std::slice::from_ref(value) };
    items.iter().filter(|item| !item.is_nil()).map(format::text).collect()
}

pub fn join(parts: impl IntoIterator<Item = impl AsRef<[u8]>>, separator: &[u8]) -> Result<Buffer> {
    let mut output = Buffer::default();
    for (index, part) in parts.into_iter().enumerate() {
        if index > 0 {
            output.push(separator)?;
        }
        output.push(part)?;
    }
    Ok(output)
}

fn trim(text: &[u8], is_cut: impl Fn(char) -> bool) -> Text {
    text.trim_with(is_cut).into()
}

fn substr(start: i64, end: i64, text: Text) -> Result<Text> {
    let to_the_end = start >= 0 && (end < 0 || end > text.len() as i64);
    match text.get(start.max(0) as usize..if to_the_end { text.len() } else { end as usize }) {
        Some(part) => Ok(part.into()),
        None => {
            fail(format!("`substr` cannot take bytes {start} to {end} where the length is {}", text.len()))
        }
    }
}

fn repeat(count: i64, text: Text) -> Result<Vec<u8>> {
    let Ok(count) = usize::try_from(count) else { return fail("`repeat` needs a count of 0 or more") };
    let length = count.saturating_mul(text.len());
    budget::room_for_text(length)?;
    budget::spend(length / 256)?;
    Ok(text.repeat(count))
}

fn replace(old: Text, new: Text, text: Text) -> Result<Buffer> {
    if !old.is_empty() {
        return join(text.split_str(&*old), &new);
    }
    let characters = format::runes(&text).map(|(_, bytes)| bytes);
    join([&b""[..]].into_iter().chain(characters).chain([&b""[..]]), &new)
}

fn indent(first: &str, width: i64, text: &[u8]) -> Result<Buffer> {
    let Ok(width) = usize::try_from(width) else { return fail("an indent must be 0 or more") };
    let mut output = Buffer::default();
    for (index, line) in text.split_str("\n").enumerate() {
        output.push(if index == 0 { first } else { "\n" })?;
        output.pad(b' ', width)?;
        output.push(line)?;
    }
    Ok(output)
}

/// Writes each value that is not nil, with spaces between.
fn spaced(values: &[Object], write: fn(&mut Buffer, &[u8]) -> Result<()>) -> Result<Buffer> {
    let mut output = Buffer::default();
    for (index, value) in values.iter().filter(|value| !value.is_nil()).enumerate() {
        output.pad(b' ', usize::from(index > 0))?;
        write(&mut output, &format::text(value)?)?;
    }
    Ok(output)
}

/// Into `limit` parts at most, unless that is negative. An empty separator parts the characters.
fn split(text: &[u8], separator: &[u8], limit: i64) -> Result<Vec<Text>> {
    let limit = usize::try_from(limit).unwrap_or(usize::MAX);
    let keep = |part: &[u8]| budget::room(part.len() + BYTES_PER_ITEM).map(|()| Text::from(part));
    if !separator.is_empty() {
        return text.splitn_str(limit, separator).map(keep).collect();
    }
    let mut start = 0;
    let parts = format::runes(text).zip(1..=limit).map(|((_, bytes), number)| {
        start += bytes.len();
        keep(if number == limit { &text[start - bytes.len()..] } else { bytes })
    });
    parts.collect()
}

fn numbered(parts: Vec<Text>) -> Dict {
    Dict::of(
        Element::Text,
        parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}"), part.into())),
    )
}
