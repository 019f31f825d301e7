//! Sprig's regular expressions, with Go's rules for empty matches and for `$1`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use bstr::ByteSlice;
use regex::bytes::{Captures, Regex, RegexBuilder};

use super::{Table, fail, regex_syntax};
use crate::diagnostic::Result;
use crate::sync::lock;
use crate::template::object::{Buffer, Element, List, Text};
use crate::template::{budget, format};

const MAX_CACHED: usize = 256;
const MAX_COMPILED_BYTES: usize = 4 << 20;

pub fn add(table: &mut Table) {
    table.add("regexMatch", |pattern: String, text: Text| {
        compile(&pattern).is_ok_and(|compiled| compiled.regex.is_match(&text))
    });
    table.add("mustRegexMatch", |pattern: String, text: Text| {
        compile(&pattern).map(|compiled| compiled.regex.is_match(&text))
    });
    table.add("regexFind mustRegexFind", |pattern: String, text: Text| {
        compile(&pattern)
            .map(|compiled| Text::from(compiled.regex.find(&text).map_or(&[][..], |found| found.as_bytes())))
    });
    table.add("regexFindAll mustRegexFindAll", |pattern: String, text: Text, limit: i64| {
        let compiled = compile(&pattern)?;
        let found = matches(&compiled.regex, &text)
            .take(limit as usize)
            .map(|found| Ok(Text::from(&found?[0]).into()));
        Ok(List::or_nil(Element::Text, found.collect::<Result<_>>()?))
    });
    table.add("regexReplaceAll mustRegexReplaceAll", |pattern: String, text: Text, new: Text| {
        let compiled = compile(&pattern)?;
        replace(&compiled.regex, &text, |output, found| expand(output, &new, found, &compiled.group_names))
    });
    table.add(
        "regexReplaceAllLiteral mustRegexReplaceAllLiteral",
        |pattern: String, text: Text, new: Text| {
            replace(&compile(&pattern)?.regex, &text, |output, _| output.push(&new))
        },
    );
    table.add("regexSplit mustRegexSplit", split);
    table.add("regexQuoteMeta", |text: Text| {
        let escaped =
            |byte: &u8| br"\.+*?()|[]{}^$".contains(byte).then_some(b'\\').into_iter().chain([*byte]);
        text.iter().flat_map(escaped).collect::<Vec<u8>>()
    });
}

pub struct Pattern {
    pub regex: Regex,
    group_names: Vec<String>,
}

pub fn compile(pattern: &str) -> Result<Arc<Pattern>> {
    static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Pattern>>>> = LazyLock::new(Mutex::default);
    let compiled = || lock(&COMPILED);
    if let Some(regex) = compiled().get(pattern) {
        return Ok(regex.clone());
    }
    budget::spend(1000)?;
    let built = regex_syntax::translate_with_names(pattern).and_then(|(translated, group_names)| {
        let built = RegexBuilder::new(&translated).size_limit(MAX_COMPILED_BYTES).build();
        built
            .map(|regex| Pattern { regex, group_names })
            .map_err(|error| error.to_string().rsplit("error: ").next().unwrap_or_default().to_owned())
    });
    let regex = Arc::new(built.or_else(|problem| fail(format!("invalid regular expression: {problem}")))?);
    let mut compiled = compiled();
    if compiled.len() >= MAX_CACHED {
        compiled.clear();
    }
    compiled.insert(pattern.into(), regex.clone());
    Ok(regex)
}

/// An empty match counts neither right after another match nor inside a character.
fn matches<'text>(regex: &Regex, text: &'text [u8]) -> impl Iterator<Item = Result<Captures<'text>>> {
    let (mut at, mut last_end) = (0, None);
    std::iter::from_fn(move || {
        while at <= text.len() {
            let captures = regex.captures_at(text, at)?;
            let found = captures.get_match();
            let next_character =
                format::runes(&text[found.end()..]).next().map_or(1, |(_, bytes)| bytes.len());
            at = found.end() + if found.is_empty() { next_character } else { 0 };
            if last_end.replace(found.end()) != Some(found.start()) || !found.is_empty() {
                return Some(budget::spend(16).map(|()| captures));
            }
        }
        None
    })
}

fn replace(
    regex: &Regex,
    text: &[u8],
    write: impl Fn(&mut Buffer, &Captures) -> Result<()>,
) -> Result<Buffer> {
    let (mut output, mut copied) = (Buffer::default(), 0);
    for found in matches(regex, text) {
        let found = found?;
        output.push(&text[copied..found.get_match().start()])?;
        write(&mut output, &found)?;
        copied = found.get_match().end();
    }
    output.push(&text[copied..]).map(|()| output)
}

/// Fills in `$1`, `${1}` and `$name`. Any other `$` stands for itself.
fn expand(output: &mut Buffer, mut template: &[u8], found: &Captures, names: &[String]) -> Result<()> {
    while let Some((before, rest)) = template.split_once_str("$") {
        output.push(before)?;
        let braced = rest.strip_prefix(b"{");
        let inside = braced.unwrap_or(rest);
        let after = inside.trim_start_with(|c| c == '_' || c.is_alphanumeric());
        let name = inside[..inside.len() - after.len()].to_str_lossy();
        let after = if braced.is_some() { after.strip_prefix(b"}") } else { Some(after) };
        let Some(after) = after.filter(|_| !name.is_empty()) else {
            output.push("$")?;
            template = rest.strip_prefix(b"$").unwrap_or(rest);
            continue;
        };
        let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
        let named = || (0..names.len()).filter(|at| names[*at] == name).find_map(|at| found.get(at));
        let group = number.map_or_else(named, |number| found.get(number));
        output.push(group.map_or(&[][..], |group| group.as_bytes()))?;
        template = after;
    }
    output.push(template)
}

fn split(pattern: String, text: Text, limit: i64) -> Result<List> {
    let compiled = compile(&pattern)?;
    if limit == 0 {
        return Ok(List::or_nil(Element::Text, Vec::new()));
    } else if text.is_empty() && !pattern.is_empty() {
        return Ok(List::of_texts([""]));
    }
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    for found in matches(&compiled.regex, &text).take(limit as usize) {
        if parts.len() as i64 + 1 == limit {
            break;
        }
        let found = found?.get_match();
        end = found.start();
        if found.end() != 0 {
            parts.push(Text::from(&text[start..end]));
        }
        start = found.end();
    }
    if end != text.len() {
        parts.push(text[start..].into());
    }
    Ok(List::of_texts(parts))
}
