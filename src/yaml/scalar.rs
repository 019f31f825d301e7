//! What an unquoted scalar means.

use std::sync::Arc;

use lazy_regex::regex;

use crate::value::{Value, go};

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// `yes` is text, dates are times, and a repeated key is an error.
    Helmfile,
    /// As Helm and kubectl read: `yes` is true, dates are text, and the last of a repeated key wins.
    Kubernetes,
}

/// YAML 1.1's spellings of true and false.
pub fn old_style_bool(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

pub fn resolve(text: &Arc<str>, dialect: Dialect) -> Value {
    let special = match &**text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(Value::Bool(true)),
        "false" | "False" | "FALSE" => Some(Value::Bool(false)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Some(Value::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => Some(Value::Float(f64::NEG_INFINITY)),
        ".nan" | ".NaN" | ".NAN" => Some(Value::Float(f64::NAN)),
        numeric if numeric.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            number(numeric).or_else(|| timestamp(numeric).filter(|_| dialect == Dialect::Helmfile))
        }
        word if dialect == Dialect::Kubernetes => old_style_bool(word).map(Value::Bool),
        _ => None,
    };
    special.unwrap_or_else(|| Value::String(text.clone()))
}

fn number(text: &str) -> Option<Value> {
    if text.starts_with("._") {
        return None;
    }
    let digits = text.replace('_', "");
    if let Some(number) = go::parse_integer(&digits) {
        return Some(Value::Int(number));
    }
    if let Some(number) = go::wide_integer(&digits).and_then(|number| u64::try_from(number).ok()) {
        return Some(Value::BigInt(number.to_string().into()));
    }
    if regex!(r"^[+-]?[1-9][0-9]{18,}$").is_match(&digits) {
        return Some(Value::BigInt(digits.trim_start_matches('+').into()));
    }
    let is_decimal = digits.bytes().all(|byte| byte.is_ascii_digit() || b".eE+-".contains(&byte));
    digits.parse().ok().filter(|number: &f64| is_decimal && number.is_finite()).map(Value::Float)
}

fn timestamp(text: &str) -> Option<Value> {
    let form = regex!(
        r"(?x)^([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})
        (?:([Tt]|\x20+)([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2})(\.[0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})?)?$"
    );
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let parts = form.captures(text)?;
    let part = |index| parts.get(index).map_or("", |found| found.as_str());
    let small = |index| part(index).parse::<i8>().unwrap_or(0);
    // A time after `T` needs a zone, and one after a space has none.
    if part(4).eq_ignore_ascii_case("t") == part(9).is_empty() {
        return None;
    }
    let time = jiff::civil::DateTime::new(
        part(1).parse().ok()?,
        small(2),
        small(3),
        small(5),
        small(6),
        small(7),
        0,
    )
    .ok()?;
    let fraction = part(8).trim_end_matches('0').trim_end_matches('.');
    let zone = if matches!(part(9), "" | "+00:00" | "-00:00") { "Z" } else { part(9) };
    Some(Value::Timestamp(format!("{time}{fraction}{zone}").into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_mean_what_they_mean_to_helmfile() {
        let cases = [
            ("yes", "yes".into()),
            ("0755", Value::Int(493)),
            ("089", Value::Float(89.0)),
            ("0x1F", Value::Int(31)),
            ("1_000", Value::Int(1000)),
            ("0xFFFFFFFFFFFFFFFF", Value::BigInt("18446744073709551615".into())),
            ("-123_456789012345678901234567890", Value::BigInt("-123456789012345678901234567890".into())),
            ("1e3", Value::Float(1000.0)),
            ("1.10", Value::Float(1.1)),
            ("1.2.3", "1.2.3".into()),
            ("-", "-".into()),
            ("12:30", "12:30".into()),
            ("2024-1-2", Value::Timestamp("2024-01-02T00:00:00Z".into())),
            ("2024-13-02", "2024-13-02".into()),
        ];
        for (text, expected) in cases {
            assert_eq!(resolve(&text.into(), Dialect::Helmfile), expected, "{text}");
        }
    }

    #[test]
    fn kubernetes_reads_yes_as_true_and_dates_as_text() {
        assert_eq!(resolve(&"yes".into(), Dialect::Kubernetes), Value::Bool(true));
        assert_eq!(resolve(&"2024-01-02".into(), Dialect::Kubernetes), "2024-01-02".into());
    }
}
