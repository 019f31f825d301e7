//! Prints one value under one verb. A verb reaches every item of a list or a map.

use super::quote::{can_backquote, is_printable, quote, runes};
use super::{Flags, number};
use crate::diagnostic::{Diagnostic, Result};
use crate::template::budget;
use crate::template::object::{Buffer, Int, Object, Text};

pub fn write(output: &mut Buffer, value: &Object, verb: char, flags: Flags, depth: usize) -> Result<()> {
    if verb == 'T' {
        return padded(output, truncated(value.type_name().as_bytes(), flags), flags);
    }
    if "vsxXq".contains(verb)
        && !flags.go_syntax
        && let Some(own) = value.own_text()
    {
        return text(output, own.as_bytes(), verb, flags).map(drop);
    }
    let spaced = Flags { zero: false, ..flags };
    let printed = match value {
        Object::Nil | Object::Error(None) => {
            return match depth {
                0 if verb == 'v' => padded(output, b"<nil>", flags),
                0 => output.push(format!("%!{verb}(<nil>)")),
                _ => output.push(if flags.go_syntax { "interface {}(nil)" } else { "<nil>" }),
            };
        }
        Object::Text(bytes) => text(output, bytes, verb, flags)?,
        Object::Bytes(bytes) if "sqxX".contains(verb) => text(output, bytes, verb, flags)?,
        Object::Bytes(bytes) if !flags.go_syntax => {
            let numbers = Vec::from_iter(bytes.iter().map(|byte| Object::Int((*byte).into(), Int::Byte)));
            return write(output, &numbers.into(), verb, flags, depth);
        }
        Object::Bool(flag) if "tv".contains(verb) => {
            padded(output, flag.to_string().as_bytes(), flags).map(|()| true)?
        }
        Object::Bool(_) => false,
        Object::Int(number, kind) => integer(output, *number, *kind, verb, flags)?,
        Object::BigInt(digits) if "vd".contains(verb) => {
            padded(output, digits.as_bytes(), flags).map(|()| true)?
        }
        Object::Float(size) => match number::float(*size, verb, flags) {
            Some(digits) => padded(output, digits.as_bytes(), spaced).map(|()| true)?,
            None => false,
        },
        Object::Complex(real, imaginary) if "vbgGeEfFxX".contains(verb) => {
            output.push("(")?;
            write(output, &Object::Float(*real), verb, flags, depth)?;
            write(output, &Object::Float(*imaginary), verb, Flags { plus: true, ..flags }, depth)?;
            output.push("i)").map(|()| true)?
        }
        Object::Complex(..) => false,
        // Go prints an address, which is another on every run.
        Object::Struct(_) if value.kind() == "ptr" && depth > 0 => return output.push("0xc000000000"),
        Object::List(_) | Object::Dict(_) | Object::Struct(_) if verb != 'p' && verb != 'w' => {
            output.pad(b'&', usize::from(value.kind() == "ptr"))?;
            return container(output, value, verb, flags, budget::descend(depth)?);
        }
        _ if verb == 'w' => false,
        _ => {
            let sharp = if flags.go_syntax { "#" } else { "" };
            return Err(Diagnostic::new(format!(
                "`%{sharp}{verb}` is not supported for {}",
                value.describe()
            ))
            .note("Go prints the insides of its own memory for that")
            .help("use `%v`"));
        }
    };
    if !printed {
        output.push(format!("%!{verb}({}=", value.type_name()))?;
        let bare = if let Object::Int(number, _) = value { &Object::from(*number) } else { value };
        write(output, bare, 'v', flags, depth)?;
        output.push(")")?;
    }
    Ok(())
}

pub fn container(output: &mut Buffer, value: &Object, verb: char, flags: Flags, depth: usize) -> Result<()> {
    let (open, close) = match value {
        _ if flags.go_syntax => {
            output.push(&*value.type_name())?;
            if matches!(value, Object::List(list) if list.is_nil()) { ("(nil", ")") } else { ("{", "}") }
        }
        Object::List(_) => ("[", "]"),
        Object::Dict(_) => ("map[", "]"),
        _ => ("{", "}"),
    };
    let separator = |index| {
        if index == 0 {
            ""
        } else if flags.go_syntax {
            ", "
        } else {
            " "
        }
    };
    output.push(open)?;
    match value {
        Object::List(list) => {
            for (index, item) in list.items().iter().enumerate() {
                output.push(separator(index))?;
                write(output, item, verb, flags, depth)?;
            }
        }
        Object::Dict(dict) => {
            for (index, (key, item)) in dict.entries().iter().enumerate() {
                output.push(separator(index))?;
                write(output, &Text::from(key).into(), verb, flags, depth)?;
                output.push(":")?;
                write(output, item, verb, flags, depth)?;
            }
        }
        Object::Struct(record) => {
            for (index, (name, item)) in record.own_fields().iter().enumerate() {
                output.push(separator(index))?;
                if flags.field_names || flags.go_syntax {
                    output.push(format!("{name}:"))?;
                }
                write(output, item, verb, flags, depth)?;
            }
        }
        _ => {}
    }
    output.push(close)
}

/// Whether the verb applies to whole numbers.
fn integer(output: &mut Buffer, code: i64, kind: Int, verb: char, flags: Flags) -> Result<bool> {
    let character = u32::try_from(code).ok().and_then(char::from_u32);
    let shown = character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
    let spaced = Flags { zero: false, ..flags };
    match verb {
        'c' => padded(output, shown.as_bytes(), flags)?,
        'q' => {
            let mut quoted = Buffer::default();
            quote(&mut quoted, shown.as_bytes(), '\'', flags.plus)?;
            padded(output, &quoted, flags)?;
        }
        'U' => {
            let digits = format!("{code:04X}");
            let zeros = "0".repeat(flags.precision.unwrap_or(0).saturating_sub(digits.len()));
            let shows = flags.sharp && character.is_some_and(is_printable);
            let suffix = if shows { format!(" '{shown}'") } else { String::new() };
            padded(output, format!("U+{zeros}{digits}{suffix}").as_bytes(), spaced)?;
        }
        'v' if flags.go_syntax && matches!(kind, Int::Byte | Int::Uint64) => {
            return integer(output, code, kind, 'x', Flags { sharp: true, ..flags });
        }
        _ => match number::integer(code, verb, flags) {
            Some(digits) => padded(output, digits.as_bytes(), spaced)?,
            None => return Ok(false),
        },
    }
    Ok(true)
}

/// Whether the verb applies to text.
fn text(output: &mut Buffer, bytes: &[u8], verb: char, flags: Flags) -> Result<bool> {
    let mut made = Buffer::default();
    let shown = truncated(bytes, flags);
    match verb {
        'v' | 's' if !flags.go_syntax => return padded(output, shown, flags).map(|()| true),
        'q' if flags.sharp && can_backquote(shown) => made.push([b"`", shown, b"`"].concat())?,
        'v' | 'q' => quote(&mut made, shown, '"', flags.plus)?,
        'x' | 'X' => {
            for (index, byte) in bytes.iter().take(flags.precision.unwrap_or(usize::MAX)).enumerate() {
                let space = if flags.space && index > 0 { " " } else { "" };
                let prefix = if flags.sharp && (flags.space || index == 0) { "0x" } else { "" };
                let digits = format!("{space}{prefix}{byte:02x}");
                made.push(if verb == 'X' { digits.to_ascii_uppercase() } else { digits })?;
            }
        }
        _ => return Ok(false),
    }
    padded(output, &made, flags).map(|()| true)
}

fn truncated(text: &[u8], flags: Flags) -> &[u8] {
    let Some(count) = flags.precision else { return text };
    &text[..runes(text).take(count).map(|(_, bytes)| bytes.len()).sum()]
}

fn padded(output: &mut Buffer, text: &[u8], flags: Flags) -> Result<()> {
    let missing = flags.width - runes(text).take(flags.width).count();
    if missing == 0 {
        output.push(text)
    } else if flags.minus {
        output.push(text).and_then(|()| output.pad(b' ', missing))
    } else {
        output.pad(if flags.zero { b'0' } else { b' ' }, missing).and_then(|()| output.push(text))
    }
}
