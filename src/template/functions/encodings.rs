//! Base 64, base 32 and checksums.

use std::sync::LazyLock;

use data_encoding::{BASE32, BASE64, Encoding};
use sha2::Digest;

use super::Table;
use crate::template::object::Text;

pub fn add(table: &mut Table) {
    table.add("b64enc", |text: Text| BASE64.encode(&text));
    table.add("b32enc", |text: Text| BASE32.encode(&text));
    // Sprig answers bad input with the message in place of the result.
    table.add("b64dec", |text: Text| decode_base64(&text).unwrap_or_else(String::into_bytes));
    table.add("b32dec", |text: Text| decode_base32(&text).unwrap_or_else(String::into_bytes));

    table.add("sha1sum", |text: Text| hex::encode(sha1::Sha1::digest(&*text)));
    table.add("sha256sum", |text: Text| hex::encode(sha2::Sha256::digest(&*text)));
    table.add("sha512sum", |text: Text| hex::encode(sha2::Sha512::digest(&*text)));
    table.add("adler32sum", |text: Text| adler2::adler32_slice(&text).to_string());
}

/// Without padding, and careless of spare bits and line breaks, as Go is.
fn lenient(encoding: &Encoding) -> Encoding {
    let mut rules = encoding.specification();
    (rules.padding, rules.check_trailing_bits, rules.ignore) = (None, false, "\r\n".into());
    rules.encoding().expect("valid rules")
}

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

/// The error is Go's message.
pub fn decode_base64(text: &[u8]) -> Result<Vec<u8>, String> {
    static LENIENT: LazyLock<Encoding> = LazyLock::new(|| lenient(&BASE64));
    let illegal = |at: usize| format!("illegal base64 data at input byte {at}");
    let is_symbol = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let end = text.iter().position(|byte| !is_symbol(byte) && !is_break(byte)).unwrap_or(text.len());
    let spare = text[..end].iter().filter(|byte| is_symbol(byte)).count() % 4;
    let mut tail = text.iter().enumerate().skip(end).filter(|(_, byte)| !is_break(byte));
    match (spare, tail.next()) {
        (0, None) | (3, Some((_, b'='))) => {}
        (_, None) => return Err(illegal(text.len() - spare)),
        (2, Some((_, b'='))) => match tail.next() {
            Some((_, b'=')) => {}
            other => return Err(illegal(other.map_or(text.len(), |(at, _)| at - 1))),
        },
        (_, Some((at, _))) => return Err(illegal(at)),
    }
    match tail.next() {
        Some((at, _)) => Err(illegal(at)),
        None => LENIENT.decode(&text[..end]).map_err(|error| illegal(error.position)),
    }
}

fn decode_base32(text: &[u8]) -> Result<Vec<u8>, String> {
    static LENIENT: LazyLock<Encoding> = LazyLock::new(|| lenient(&BASE32));
    let illegal = |at: usize| format!("illegal base32 data at input byte {at}");
    let text: Vec<u8> = text.iter().filter(|byte| !is_break(byte)).copied().collect();
    let end = text.iter().position(|byte| !matches!(byte, b'A'..=b'Z' | b'2'..=b'7')).unwrap_or(text.len());
    let (spare, tail) = (end % 8, &text[end..]);
    let problem = match tail {
        [] => (spare > 0).then_some(end - spare),
        [b'=', ..] if spare >= 2 && tail.len() <= 8 => match tail.get(..8 - spare) {
            None => Some(text.len()),
            Some(padding) => {
                let stray = padding.iter().position(|byte| *byte != b'=').map(|at| end + at - 1);
                stray.or(matches!(spare, 3 | 6).then_some(end))
            }
        },
        _ => Some(end),
    };
    match problem {
        Some(at) => Err(illegal(at)),
        None => LENIENT.decode(&text[..end]).map_err(|error| illegal(error.position)),
    }
}
