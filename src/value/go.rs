//! Go's `strconv` and `unicode`, as far as YAML, HCL and templates share them.

/// Reads a flag or an environment variable as Go's `strconv.ParseBool` does.
pub fn parse_go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// As Go's `ParseInt` with base 0: `0x1f`, `0b1`, `0755`, `1_000`.
pub fn parse_integer(text: &str) -> Option<i64> {
    wide_integer(text)?.try_into().ok()
}

pub fn wide_integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) || !underscores_separate_digits(unsigned) {
        return None;
    }
    let number = i128::from_str_radix(&digits.replace('_', ""), radix).ok()?;
    Some(if text.starts_with('-') { -number } else { number })
}

fn underscores_separate_digits(text: &str) -> bool {
    let is_hex = text.starts_with("0x") || text.starts_with("0X");
    let is_digit =
        |byte: Option<&u8>| byte.is_some_and(|byte| char::from(*byte).is_digit(if is_hex { 16 } else { 10 }));
    let bytes = text.as_bytes();
    text.match_indices('_').all(|(at, _)| {
        let after_prefix = at == 2 && bytes[0] == b'0' && b"xXoObB".contains(&bytes[1]);
        at > 0 && (after_prefix || is_digit(bytes.get(at - 1))) && is_digit(bytes.get(at + 1))
    })
}

/// As Go's `ParseFloat`.
pub fn parse_float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with(['+', '-']) || !underscores_separate_digits(unsigned) {
        return None;
    }
    let digits = unsigned.replace('_', "").to_ascii_lowercase();
    let number = match digits.strip_prefix("0x") {
        Some(hex) => {
            let (mantissa, exponent) = hex.split_once('p')?;
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
            mantissa as f64 * (exponent.parse::<f64>().ok()? - 4.0 * fraction.len() as f64).exp2()
        }
        None => digits.parse().ok()?,
    };
    let is_valid = number.is_finite() || digits.starts_with("inf") || text.eq_ignore_ascii_case("nan");
    is_valid.then_some(if text.starts_with('-') { -number } else { number })
}

/// How Helm turns a float into text where text is wanted: with the digits of a 32-bit float.
pub fn format_float32(number: f64) -> String {
    format_float((number as f32).to_string().parse().unwrap_or(number), 6)
}

/// As `%g`, which turns to an exponent at `digits` whole digits.
pub fn format_float(number: f64, digits: i32) -> String {
    let is_plain = number == 0.0 || (1e-4..10_f64.powi(digits)).contains(&number.abs());
    if is_plain { number.to_string() } else { with_long_exponent(&format!("{number:e}")) }
}

/// Go writes Rust's `1e6` as `1e+06`.
pub fn with_long_exponent(scientific: &str) -> String {
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((scientific, "0"));
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}

/// Go maps one character to one, so `ß` stays.
pub fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

pub fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

pub fn parts_a_title(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() }
}

pub fn at_word_starts(text: &str, parts_words: fn(char) -> bool, change: fn(char) -> char) -> String {
    let before = std::iter::once(' ').chain(text.chars());
    text.chars().zip(before).map(|(c, before)| if parts_words(before) { change(c) } else { c }).collect()
}
