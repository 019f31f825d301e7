//! Numbers under each of `printf`'s verbs, signed and padded with zeros, but not yet with spaces.

use super::Flags;

/// No `f64` has more digits than this, before or after the point.
const MAX_DIGITS: usize = 1100;

fn sign(is_negative: bool, flags: Flags) -> &'static str {
    match (is_negative, flags.plus, flags.space) {
        (true, ..) => "-",
        (_, true, _) => "+",
        (_, _, true) => " ",
        _ => "",
    }
}

fn zeros_before(digits: &str, length: usize) -> String {
    "0".repeat(length.saturating_sub(digits.len())) + digits
}

fn zeros_after(mut digits: String, count: usize) -> String {
    digits.extend(std::iter::repeat_n('0', count));
    digits
}

pub fn integer(number: i64, verb: char, flags: Flags) -> Option<String> {
    let size = number.unsigned_abs();
    let (digits, prefix) = match verb {
        'd' | 'v' => (size.to_string(), ""),
        'b' => (format!("{size:b}"), "0b"),
        'o' | 'O' => (format!("{size:o}"), "0"),
        'x' => (format!("{size:x}"), "0x"),
        'X' => (format!("{size:X}"), "0X"),
        _ => return None,
    };
    let sign = sign(number < 0, flags);
    let digits = match flags.precision {
        Some(0) if number == 0 => return Some(String::new()),
        Some(precision) => zeros_before(&digits, precision),
        None if flags.zero => zeros_before(&digits, flags.width.saturating_sub(sign.len())),
        None => digits,
    };
    let prefix = if flags.sharp && !(prefix == "0" && digits.starts_with('0')) { prefix } else { "" };
    Some([sign, if verb == 'O' { "0o" } else { "" }, prefix, &digits].concat())
}

pub fn float(number: f64, verb: char, flags: Flags) -> Option<String> {
    if !"vbgGeEfFxX".contains(verb) {
        return None;
    }
    if number.is_nan() {
        return Some(format!("{}NaN", sign(false, flags)));
    }
    if number.is_infinite() {
        return Some(format!(
            "{}Inf",
            sign(number < 0.0, Flags { plus: flags.plus || !flags.space, ..flags })
        ));
    }
    let size = number.abs();
    let mut text = match verb {
        'f' | 'F' => fixed(size, flags.precision.unwrap_or(6)),
        'e' | 'E' => {
            let (digits, exponent) = rounded_digits(size, flags.precision.unwrap_or(6) + 1);
            scientific(&digits, exponent)
        }
        'b' => {
            let (mantissa, exponent) = binary_parts(size);
            format!("{mantissa}p{exponent:+}")
        }
        'x' | 'X' => hexadecimal(size, flags.precision),
        _ => general(size, flags.precision),
    };
    if flags.sharp && verb != 'b' {
        text = with_point(&text, if "vgGx".contains(verb) { flags.precision.unwrap_or(6) } else { 0 });
    }
    if verb.is_ascii_uppercase() {
        text.make_ascii_uppercase();
    }
    let sign = sign(number.is_sign_negative(), flags);
    let length = if flags.zero { flags.width.saturating_sub(sign.len()) } else { 0 };
    Some(format!("{sign}{}", zeros_before(&text, length)))
}

/// The fewest digits that tell a positive number apart, and the power of ten of the first.
pub fn shortest_digits(size: f64) -> (String, i32) {
    split_scientific(&format!("{size:e}"))
}

fn rounded_digits(size: f64, count: usize) -> (String, i32) {
    let (digits, exponent) = split_scientific(&format!("{size:.*e}", count.min(MAX_DIGITS) - 1));
    (zeros_after(digits, count.saturating_sub(MAX_DIGITS)), exponent)
}

fn split_scientific(text: &str) -> (String, i32) {
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    (digits.replace('.', ""), exponent.parse().unwrap_or_default())
}

fn fixed(size: f64, decimals: usize) -> String {
    zeros_after(format!("{size:.*}", decimals.min(MAX_DIGITS)), decimals.saturating_sub(MAX_DIGITS))
}

fn scientific(digits: &str, exponent: i32) -> String {
    let (first, rest) = digits.split_at(1);
    format!("{first}{}{rest}e{exponent:+03}", if rest.is_empty() { "" } else { "." })
}

fn general(size: f64, precision: Option<usize>) -> String {
    let precision = precision.map(|precision| precision.max(1));
    let (digits, exponent) =
        precision.map_or_else(|| shortest_digits(size), |count| rounded_digits(size, count));
    let digits = &digits[..digits.trim_end_matches('0').len().max(1)];
    if exponent < -4 || exponent >= precision.unwrap_or(6) as i32 {
        return scientific(digits, exponent);
    }
    match usize::try_from(exponent + 1) {
        Ok(whole) if whole >= digits.len() => format!("{digits:0<whole$}"),
        Ok(whole @ 1..) => format!("{}.{}", &digits[..whole], &digits[whole..]),
        _ => format!("0.{}{digits}", "0".repeat((-exponent - 1) as usize)),
    }
}

/// The `#` flag: always a point, and trailing zeros up to `wanted` digits.
fn with_point(text: &str, wanted: usize) -> String {
    let marker = if text.starts_with("0x") { 'p' } else { 'e' };
    let (number, exponent) = text.split_at(text.find(marker).unwrap_or(text.len()));
    let digits = number.replace('.', "").trim_start_matches('0').len() + usize::from(number == "0");
    let point = if number.contains('.') { "" } else { "." };
    format!("{number}{point}{}{exponent}", "0".repeat(wanted.saturating_sub(digits)))
}

fn binary_parts(size: f64) -> (u64, i32) {
    let (fraction, exponent) = (size.to_bits() & ((1 << 52) - 1), (size.to_bits() >> 52) as i32);
    if exponent == 0 { (fraction, -1074) } else { (fraction | 1 << 52, exponent - 1075) }
}

fn hexadecimal(size: f64, precision: Option<usize>) -> String {
    let (mantissa, exponent) = binary_parts(size);
    let shift = mantissa.leading_zeros() - 11;
    let (mut mantissa, mut exponent) =
        (mantissa << shift, if size == 0.0 { 0 } else { exponent + 52 - shift as i32 });
    if let Some(kept @ ..13) = precision {
        let unit = 1u64 << (52 - 4 * kept);
        mantissa = (mantissa + unit / 2 - 1 + (mantissa / unit) % 2) / unit * unit;
        if mantissa >> 53 == 1 {
            (mantissa, exponent) = (mantissa >> 1, exponent + 1);
        }
    }
    let fraction = format!("{:013x}", mantissa & ((1 << 52) - 1));
    let fraction = fraction.trim_end_matches('0');
    let fraction = zeros_after(fraction.into(), precision.unwrap_or(0).saturating_sub(fraction.len()));
    format!("0x{}{}{fraction}p{exponent:+03}", mantissa >> 52, if fraction.is_empty() { "" } else { "." })
}
