//! Text as Go source, and Go's view of text as characters.

use bstr::ByteSlice;
use lazy_regex::regex;

use crate::diagnostic::Result;
use crate::template::object::Buffer;

/// Each character and its bytes. As in Go, every byte that is not UTF-8 is one replacement character.
pub fn runes(mut text: &[u8]) -> impl Iterator<Item = (char, &[u8])> {
    std::iter::from_fn(move || {
        let (c, length) = match bstr::decode_utf8(text) {
            (_, 0) => return None,
            (Some(c), length) => (c, length),
            (None, _) => (char::REPLACEMENT_CHARACTER, 1),
        };
        let bytes;
        (bytes, text) = text.split_at(length);
        Some((c, bytes))
    })
}

pub fn is_printable(c: char) -> bool {
    let printable = regex!(r"[\pL\pM\pN\pP\pS]");
    if c.is_ascii() { !c.is_ascii_control() } else { printable.is_match(c.encode_utf8(&mut [0; 4])) }
}

pub fn quote(output: &mut Buffer, text: &[u8], mark: char, ascii_only: bool) -> Result<()> {
    output.push_char(mark)?;
    let plain = text.iter().position(|byte| !matches!(byte, b' '..=b'~') || b"\"'\\".contains(byte));
    let (plain, rest) = text.split_at(plain.unwrap_or(text.len()));
    output.push(plain)?;
    for (c, bytes) in runes(rest) {
        match ("\x07\x08\x0c\n\r\t\x0b".find(c), u32::from(c)) {
            (Some(at), _) => output.push([b'\\', b"abfnrtv"[at]]),
            _ if c == mark || c == '\\' => output.push([b'\\', bytes[0]]),
            _ if c.is_ascii_control() || !bytes.is_utf8() => output.push(format!("\\x{:02x}", bytes[0])),
            _ if c.is_ascii() || (!ascii_only && is_printable(c)) => output.push(bytes),
            (_, code @ ..=0xffff) => output.push(format!("\\u{code:04x}")),
            (_, code) => output.push(format!("\\U{code:08x}")),
        }?;
    }
    output.push_char(mark)
}

pub fn can_backquote(text: &[u8]) -> bool {
    let is_awkward = |c: char| c == '`' || c == '\u{feff}' || (c.is_ascii_control() && c != '\t');
    text.to_str().is_ok_and(|text| !text.contains(is_awkward))
}
