//! `format` and `formatlist`.

use lazy_regex::{Lazy, Regex, lazy_regex};

use super::encodings::json;
use super::{ANY, Function};
use crate::diagnostic::Result;
use crate::hcl::convert::{boolean, fail, number, text, whole};
use crate::value::{Value, go};

/// Flags, width, precision, the argument's number and the verb.
static VERB: Lazy<Regex> =
    lazy_regex!(r"(?s)%([-+# 0]*)([0-9]{0,4})(?:\.([0-9]{0,4}))?(?:\[([0-9]{1,4})\])?(.?)");

pub const ALL: &[Function] = &[
    ("format", 1, ANY, |args| format(&text(&args[0])?, &args[1..])),
    ("formatlist", 1, ANY, |args| {
        let lengths: Vec<_> = args[1..].iter().filter_map(Value::as_list).map(<[_]>::len).collect();
        if lengths.windows(2).any(|pair| pair[0] != pair[1]) {
            return fail("the lists differ in length");
        }
        let rows = (0..lengths.first().copied().unwrap_or(1)).map(|row| {
            let row: Vec<_> =
                args[1..].iter().map(|arg| arg.as_list().map_or(arg, |items| &items[row]).clone()).collect();
            format(&text(&args[0])?, &row)
        });
        rows.collect::<Result<Vec<_>>>().map(Value::list)
    }),
];

fn format(pattern: &str, args: &[Value]) -> Result<Value> {
    let (mut output, mut end, mut next, mut used) = (String::new(), 0, 1, 0);
    for found in VERB.captures_iter(pattern) {
        output += &pattern[end..found.get_match().start()];
        end = found.get_match().end();
        if &found[0] == "%%" {
            output.push('%');
            continue;
        }
        let figure = |group| found.get(group).map(|digits| digits.as_str().parse::<usize>().unwrap_or(0));
        let position = figure(4).unwrap_or(next);
        let Some(value) = args.get(position.wrapping_sub(1)) else {
            return fail(format!("`{}` has no argument", &found[0]));
        };
        (next, used) = (position + 1, used.max(position));
        output += &pad(
            &convert(&found[5], &found[1], figure(3), value)?,
            &found[5],
            &found[1],
            figure(2).unwrap_or(0),
        );
    }
    if used < args.len() {
        return fail(format!("the format uses {used} of {} arguments", args.len()));
    }
    Ok((output + &pattern[end..]).into())
}

fn convert(verb: &str, flags: &str, precision: Option<usize>, value: &Value) -> Result<String> {
    let cut = || {
        text(value).map(|text| {
            text.chars().take(precision.filter(|n| *n > 0).unwrap_or(usize::MAX)).collect::<String>()
        })
    };
    let size = || whole(value).map(i64::unsigned_abs);
    let digits = match (verb, value) {
        ("v", Value::String(text)) if !flags.contains('#') => return Ok(text.to_string()),
        ("v", Value::Float(number)) if !flags.contains('#') => return Ok(general(*number, None)),
        ("v", _) => return Ok(json(value)),
        ("t", _) => return Ok(boolean(value)?.to_string()),
        ("s", _) => return cut(),
        ("q", _) => return Ok(json(&cut()?.into())),
        ("d", _) => size()?.to_string(),
        ("b", _) => format!("{:b}", size()?),
        ("o", _) => format!("{:o}", size()?),
        ("x" | "X", _) => format!("{:x}", size()?),
        ("f", _) => format!("{:.*}", precision.unwrap_or(6), number(value)?.abs()),
        ("e" | "E", _) => {
            go::with_long_exponent(&format!("{:.*e}", precision.unwrap_or(6), number(value)?.abs()))
        }
        ("g" | "G", _) => general(number(value)?.abs(), precision),
        _ => return fail(format!("`%{verb}` is not supported")),
    };
    let least = precision.filter(|_| "dboxX".contains(verb)).unwrap_or(0);
    let prefixes = [("b", "0b"), ("o", "0"), ("x", "0x"), ("X", "0x")];
    let prefix =
        prefixes.iter().find(|(name, _)| *name == verb && flags.contains('#')).map_or("", |pair| pair.1);
    let sign = if number(value)? < 0.0 {
        "-"
    } else {
        ["+", " "].into_iter().find(|sign| flags.contains(sign)).unwrap_or("")
    };
    let text = format!("{sign}{prefix}{digits:0>least$}");
    Ok(if "XEG".contains(verb) { text.to_uppercase() } else { text })
}

fn pad(text: &str, verb: &str, flags: &str, width: usize) -> String {
    if flags.contains('-') {
        format!("{text:<width$}")
    } else if !flags.contains('0') {
        format!("{text:>width$}")
    } else {
        let (sign, digits) =
            text.split_at(usize::from(!"vsq".contains(verb) && text.starts_with(['-', '+', ' '])));
        format!("{sign}{digits:0>0$}", width.saturating_sub(sign.len()))
    }
}

/// Go's `%g`.
fn general(number: f64, precision: Option<usize>) -> String {
    let precision = precision.map(|digits| digits.max(1));
    let number =
        precision.and_then(|digits| format!("{number:.0$e}", digits - 1).parse().ok()).unwrap_or(number);
    go::format_float(number, precision.unwrap_or(6) as i32)
}
