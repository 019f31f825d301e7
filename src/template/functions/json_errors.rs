//! What Go says of a text that is not JSON. A chart's `fromJson` gives that in place of the value.

use super::fail;
use crate::diagnostic::Result;
use crate::template::budget;

pub fn message(text: &[u8]) -> Result<String> {
    let mut scanner = Scanner { rest: text };
    let scanned = scanner.value(0).and_then(|()| match scanner.next_word() {
        Some(byte) => Err(Stop::At(byte, "after top-level value".into())),
        None => Ok(()),
    });
    match scanned {
        Err(Stop::End) => Ok("unexpected end of JSON input".into()),
        Err(Stop::At(b'\'', place)) => Ok(format!(r"invalid character '\'' {place}")),
        Err(Stop::At(b'"', place)) => Ok(format!("invalid character '\"' {place}")),
        Err(Stop::At(byte @ (b' '..=b'~' | b'\n' | b'\t' | b'\r'), place)) => {
            Ok(format!("invalid character '{}' {place}", byte.escape_ascii()))
        }
        _ => fail("this text is not JSON, and Helm's message for it is not known"),
    }
}

enum Stop {
    End,
    At(u8, String),
    TooDeep,
}

type Scanned = std::result::Result<(), Stop>;

struct Scanner<'text> {
    rest: &'text [u8],
}

impl Scanner<'_> {
    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn next_word(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_ascii_start();
        self.next()
    }

    fn take(&mut self, is_wanted: impl Fn(u8) -> bool) -> bool {
        self.rest.first().is_some_and(|byte| is_wanted(*byte)) && self.next().is_some()
    }

    /// Go reads the end of the text as a space here.
    fn expect(&mut self, is_wanted: impl Fn(u8) -> bool, place: &str) -> Scanned {
        let byte = self.next().unwrap_or(b' ');
        if is_wanted(byte) { Ok(()) } else { Err(Stop::At(byte, place.into())) }
    }

    fn expect_word(&mut self, wanted: &[u8], place: &str) -> std::result::Result<u8, Stop> {
        let byte = self.next_word().ok_or(Stop::End)?;
        if wanted.contains(&byte) { Ok(byte) } else { Err(Stop::At(byte, place.into())) }
    }

    fn value(&mut self, depth: usize) -> Scanned {
        let depth = budget::descend(depth).map_err(|_| Stop::TooDeep)?;
        match self.expect_word(b"{[\"tfn-0123456789", "looking for beginning of value")? {
            b'{' => self.members(b'}', "after object key:value pair", |scanner| {
                scanner.expect_word(b"\"", "looking for beginning of object key string")?;
                scanner.text()?;
                scanner.expect_word(b":", "after object key")?;
                scanner.value(depth)
            }),
            b'[' => self.members(b']', "after array element", |scanner| scanner.value(depth)),
            b'"' => self.text(),
            b't' => self.literal("true"),
            b'f' => self.literal("false"),
            b'n' => self.literal("null"),
            first => self.number(first),
        }
    }

    fn members(&mut self, close: u8, place: &str, member: impl Fn(&mut Self) -> Scanned) -> Scanned {
        self.rest = self.rest.trim_ascii_start();
        let mut is_closed = self.take(|byte| byte == close);
        while !is_closed {
            member(self)?;
            is_closed = self.expect_word(&[b',', close], place)? == close;
        }
        Ok(())
    }

    fn literal(&mut self, word: &str) -> Scanned {
        word.bytes().skip(1).try_for_each(|next| {
            self.expect(|byte| byte == next, &format!("in literal {word} (expecting '{}')", char::from(next)))
        })
    }

    fn text(&mut self) -> Scanned {
        loop {
            match self.next().ok_or(Stop::End)? {
                b'"' => return Ok(()),
                b'\\' if self.take(|byte| byte == b'u') => (0..4).try_for_each(|_| {
                    self.expect(|byte| byte.is_ascii_hexdigit(), r"in \u hexadecimal character escape")
                })?,
                b'\\' => self.expect(|byte| br#"bfnrt\/""#.contains(&byte), "in string escape code")?,
                byte @ ..b' ' => return Err(Stop::At(byte, "in string literal".into())),
                _ => {}
            }
        }
    }

    fn number(&mut self, first: u8) -> Scanned {
        let is_digit = |byte: u8| byte.is_ascii_digit();
        let is_zero = first == b'0' || (first == b'-' && self.rest.starts_with(b"0"));
        if first == b'-' {
            self.expect(is_digit, "in numeric literal")?;
        }
        while !is_zero && self.take(is_digit) {}
        if self.take(|byte| byte == b'.') {
            self.expect(is_digit, "after decimal point in numeric literal")?;
            while self.take(is_digit) {}
        }
        if self.take(|byte| b"eE".contains(&byte)) {
            self.take(|byte| b"+-".contains(&byte));
            self.expect(is_digit, "in exponent of numeric literal")?;
            while self.take(is_digit) {}
        }
        Ok(())
    }
}
