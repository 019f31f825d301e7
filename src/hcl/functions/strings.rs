//! Text.

use regex::{Captures, Regex};
use unicode_segmentation::UnicodeSegmentation;

use super::{ANY, Function};
use crate::diagnostic::Result;
use crate::hcl::convert::{count, fail, list, text, whole};
use crate::value::Value;
use crate::value::go::{at_word_starts, lower, parts_a_title, upper};

pub const ALL: &[Function] = &[
    ("chomp", 1, 1, |args| Ok(text(&args[0])?.trim_end_matches(['\r', '\n']).into())),
    ("indent", 2, 2, |args| {
        Ok(text(&args[1])?.replace('\n', &format!("\n{}", " ".repeat(count(&args[0])?))).into())
    }),
    ("join", 2, ANY, |args| {
        let items = args[1..].iter().map(list).collect::<Result<Vec<_>>>()?.concat();
        Ok(items.iter().map(text).collect::<Result<Vec<_>>>()?.join(&*text(&args[0])?).into())
    }),
    ("lower", 1, 1, |args| Ok(text(&args[0])?.chars().map(lower).collect::<String>().into())),
    ("regex", 2, 2, |args| {
        matches(args)?.into_iter().next().map_or_else(|| fail("the pattern does not match"), Ok)
    }),
    ("regexall", 2, 2, |args| matches(args).map(Value::list)),
    ("split", 2, 2, |args| {
        let separator = text(&args[0])?;
        Ok(Value::list(
            text(&args[1])?.split(&*separator).filter(|part| !(part.is_empty() && separator.is_empty())),
        ))
    }),
    ("strlen", 1, 1, |args| Ok(Value::Float(text(&args[0])?.graphemes(true).count() as f64))),
    ("strrev", 1, 1, |args| Ok(text(&args[0])?.graphemes(true).rev().collect::<String>().into())),
    ("substr", 3, 3, |args| {
        let (text, offset) = (text(&args[0])?, whole(&args[1])?);
        let start = if offset < 0 { (text.graphemes(true).count() as i64 + offset).max(0) } else { offset };
        let length = usize::try_from(whole(&args[2])?).unwrap_or(usize::MAX);
        Ok(text.graphemes(true).skip(start as usize).take(length).collect::<String>().into())
    }),
    ("title", 1, 1, |args| Ok(at_word_starts(&text(&args[0])?, parts_a_title, upper).into())),
    ("trim", 2, 2, |args| {
        let unwanted = text(&args[1])?;
        Ok(text(&args[0])?.trim_matches(|c| unwanted.contains(c)).into())
    }),
    ("trimprefix", 2, 2, |args| {
        let whole = text(&args[0])?;
        Ok(whole.strip_prefix(&*text(&args[1])?).unwrap_or(&whole).into())
    }),
    ("trimspace", 1, 1, |args| Ok(text(&args[0])?.trim().into())),
    ("trimsuffix", 2, 2, |args| {
        let whole = text(&args[0])?;
        Ok(whole.strip_suffix(&*text(&args[1])?).unwrap_or(&whole).into())
    }),
    ("upper", 1, 1, |args| Ok(text(&args[0])?.chars().map(upper).collect::<String>().into())),
];

/// Each match as text, as a list of its groups, or as a map of its named groups.
fn matches(args: &[Value]) -> Result<Vec<Value>> {
    let pattern = crate::template::translate_regex(&text(&args[0])?).or_else(fail)?;
    let pattern = Regex::new(&pattern).or_else(|error| fail(error.to_string()))?;
    let (names, groups) = (pattern.capture_names().flatten().collect::<Vec<_>>(), pattern.captures_len() - 1);
    if !names.is_empty() && names.len() != groups {
        return fail("the pattern mixes named and unnamed groups");
    }
    let shape = |found: Captures| {
        let parts = found.iter().skip(1).map(|part| part.map_or(Value::Null, |part| part.as_str().into()));
        match (groups, names.len()) {
            (0, _) => found[0].into(),
            (_, 0) => Value::list(parts),
            _ => Value::map(names.iter().copied().zip(parts)),
        }
    };
    Ok(pattern.captures_iter(&text(&args[1])?).map(shape).collect())
}
