//! Go's ways of writing numbers, characters and text.

use super::Constant;
use crate::value::go::{parse_float, wide_integer};

pub fn number(text: &str) -> Option<Constant> {
    if let Some(rest) = text.strip_suffix('i').filter(|rest| !rest.contains(['n', 'N'])) {
        let with_real_part = rest.rmatch_indices(['+', '-']).take(2).find_map(|(at, _)| {
            Some(Constant::Complex(parse_float(&rest[..at])?, parse_float(&rest[at..])?))
        });
        return with_real_part.or_else(|| Some(Constant::Complex(0.0, parse_float(rest)?)));
    }
    if let Some(number) = wide_integer(text) {
        // Go takes the digit `e` of a signed hexadecimal number for an exponent.
        if text.starts_with(['+', '-']) && text.contains(['e', 'E']) {
            return Some(Constant::Float(number as f64));
        }
        let unsigned = || u64::try_from(number).ok().map(Constant::Unsigned);
        return i64::try_from(number).ok().map(Constant::Int).or_else(unsigned);
    }
    parse_float(text).filter(|_| text.contains(['.', 'e', 'E', 'p', 'P'])).map(Constant::Float)
}

/// What stands between double quotes.
pub fn text(mut inside: &str) -> Option<Constant> {
    let mut bytes = Vec::with_capacity(inside.len());
    while !inside.is_empty() {
        match next_character(&mut inside, '"')? {
            Character::Byte(byte) => bytes.push(byte),
            Character::Unicode(c) => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    Some(Constant::Text(bytes.into()))
}

/// What stands between single quotes.
pub fn character(mut inside: &str) -> Option<Constant> {
    let code = match next_character(&mut inside, '\'')? {
        Character::Byte(byte) => byte.into(),
        Character::Unicode(c) => u32::from(c).into(),
    };
    inside.is_empty().then_some(Constant::Int(code))
}

enum Character {
    Byte(u8),
    Unicode(char),
}

fn next_character(rest: &mut &str, quote: char) -> Option<Character> {
    let mut chars = rest.chars();
    let (first, second) = (chars.next()?, chars.next());
    if first != '\\' {
        *rest = &rest[first.len_utf8()..];
        return Some(Character::Unicode(first));
    }
    let mut code = |start: usize, end: usize, radix| {
        let digits = rest.get(start..end).filter(|digits| !digits.starts_with('+'))?;
        *rest = &rest[end..];
        u32::from_str_radix(digits, radix).ok()
    };
    Some(match second? {
        'x' => Character::Byte(code(2, 4, 16)?.try_into().ok()?),
        '0'..='7' => Character::Byte(code(1, 4, 8)?.try_into().ok()?),
        'u' => Character::Unicode(char::from_u32(code(2, 6, 16)?)?),
        'U' => Character::Unicode(char::from_u32(code(2, 10, 16)?)?),
        name => {
            *rest = chars.as_str();
            let named = || "abfnrtv\\".find(name).map(|at| b"\x07\x08\x0c\n\r\t\x0b\\"[at]);
            Character::Byte(if name == quote { quote as u8 } else { named()? })
        }
    })
}
