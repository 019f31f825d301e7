//! Reads a `printf` format. As in Go, a mistake in it is printed, such as `%!d(MISSING)`, and is no error.

use bstr::ByteSlice;

use super::{Flags, runes, verb};
use crate::diagnostic::Result;
use crate::template::object::{Buffer, Object};

/// Go's limit on a width or a precision.
const MAX_WIDTH: usize = 1_000_000;

pub fn printf(format: &[u8], values: &[Object]) -> Result<Buffer> {
    let mut printer = Printer { rest: format, values, ..Printer::default() };
    while let Some(at) = printer.rest.find_byte(b'%') {
        printer.output.push(&printer.rest[..at])?;
        printer.rest = &printer.rest[at + 1..];
        printer.directive()?;
    }
    let Printer { mut output, rest, next, is_reordered, .. } = printer;
    output.push(rest)?;
    if !is_reordered && next < values.len() {
        for (index, value) in values[next..].iter().enumerate() {
            output.push(if index == 0 { "%!(EXTRA " } else { ", " })?;
            if !value.is_nil() {
                output.push(format!("{}=", value.type_name()))?;
            }
            super::write(&mut output, value)?;
        }
        output.push(")")?;
    }
    Ok(output)
}

#[derive(Default)]
struct Printer<'call> {
    rest: &'call [u8],
    values: &'call [Object],
    next: usize,
    is_reordered: bool,
    is_bad_index: bool,
    output: Buffer,
}

impl Printer<'_> {
    fn take(&mut self, byte: u8) -> bool {
        let found = self.rest.first() == Some(&byte);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn directive(&mut self) -> Result<()> {
        self.is_bad_index = false;
        let mut flags = self.flags();
        let mut after_index = self.index();
        if self.take(b'*') {
            match self.star() {
                Some(width) => {
                    (flags.width, flags.minus) = (width.unsigned_abs() as usize, flags.minus || width < 0)
                }
                None => self.output.push("%!(BADWIDTH)")?,
            }
            after_index = false;
        } else if let Some(width) = number(&mut self.rest) {
            flags.width = width;
            self.is_bad_index |= after_index;
        }
        if self.rest.len() > 1 && self.take(b'.') {
            self.is_bad_index |= after_index;
            after_index = self.index();
            if self.take(b'*') {
                flags.precision = self.star().and_then(|precision| precision.try_into().ok());
                if flags.precision.is_none() {
                    self.output.push("%!(BADPREC)")?;
                }
                after_index = false;
            } else {
                flags.precision = Some(number(&mut self.rest).unwrap_or(0));
            }
        }
        if !after_index {
            self.index();
        }
        flags.zero &= !flags.minus;
        self.verb(flags)
    }

    fn verb(&mut self, mut flags: Flags) -> Result<()> {
        let Some((verb, bytes)) = runes(self.rest).next() else { return self.output.push("%!(NOVERB)") };
        self.rest = &self.rest[bytes.len()..];
        match self.values.get(self.next) {
            _ if verb == '%' => self.output.push("%"),
            _ if self.is_bad_index => self.output.push(format!("%!{verb}(BADINDEX)")),
            None => self.output.push(format!("%!{verb}(MISSING)")),
            Some(value) => {
                self.next += 1;
                if verb == 'v' {
                    flags.go_syntax = std::mem::take(&mut flags.sharp);
                    flags.field_names = std::mem::take(&mut flags.plus);
                }
                verb::write(&mut self.output, value, verb, flags, 0)
            }
        }
    }

    fn flags(&mut self) -> Flags {
        let mut flags = Flags::default();
        loop {
            *match self.rest.first() {
                Some(b'#') => &mut flags.sharp,
                Some(b'0') => &mut flags.zero,
                Some(b'+') => &mut flags.plus,
                Some(b'-') => &mut flags.minus,
                Some(b' ') => &mut flags.space,
                _ => return flags,
            } = true;
            self.rest = &self.rest[1..];
        }
    }

    /// Reads `[2]`, which chooses the next value, and says whether it was there and well formed.
    fn index(&mut self) -> bool {
        if !self.take(b'[') {
            return false;
        }
        self.is_reordered = true;
        let mut position = None;
        if let Some((mut inside, rest)) = self.rest.split_once_str("]").filter(|_| self.rest.len() > 1) {
            position = number(&mut inside).filter(|_| inside.is_empty());
            self.rest = rest;
        }
        match position {
            Some(position) if (1..=self.values.len()).contains(&position) => self.next = position - 1,
            _ => self.is_bad_index = true,
        }
        position.is_some()
    }

    /// A width or a precision that is given as a value.
    fn star(&mut self) -> Option<i64> {
        let value = self.values.get(self.next)?;
        self.next += 1;
        match value {
            Object::Int(number, _) if number.unsigned_abs() <= MAX_WIDTH as u64 => Some(*number),
            _ => None,
        }
    }
}

/// As in Go, a number that is too long swallows the rest of the format.
fn number(rest: &mut &[u8]) -> Option<usize> {
    let mut number = None;
    while let [digit @ b'0'..=b'9', tail @ ..] = rest {
        if number > Some(MAX_WIDTH) {
            *rest = &[];
            return None;
        }
        number = Some(number.unwrap_or(0) * 10 + usize::from(digit - b'0'));
        *rest = tail;
    }
    number
}
