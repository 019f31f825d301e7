//! Rewrites a regular expression from Go's dialect into that of the regex crate.
//!
//! In Go `\d`, `\w`, `\s` and `\b` are ASCII, a stray `{` is itself, and classes do not nest.

const MAX_PATTERN_BYTES: usize = 256 << 10;
const MAX_REPEAT: u32 = 1000;

pub fn translate(pattern: &str) -> Result<String, String> {
    translate_with_names(pattern).map(|(translated, _)| translated)
}

/// The new pattern, and each group's name or "". The error says what is wrong.
pub fn translate_with_names(pattern: &str) -> Result<(String, Vec<String>), String> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err("it is too long".into());
    }
    let mut translator = Translator { rest: pattern, output: String::new(), names: vec![String::new()] };
    let mut after_repetition = false;
    while let Some(c) = translator.next() {
        let is_repetition = translator.item(c)?;
        if is_repetition && after_repetition {
            return Err("one repetition follows another".into());
        }
        after_repetition = is_repetition;
    }
    Ok((translator.output, translator.names))
}

struct Translator<'pattern> {
    rest: &'pattern str,
    output: String,
    /// Go lets two groups share a name, and lets one start with a digit; the pattern can hold neither.
    names: Vec<String>,
}

impl<'pattern> Translator<'pattern> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, limit: usize, wanted: impl Fn(char) -> bool) -> &'pattern str {
        let length = self.rest.chars().take(limit).take_while(|c| wanted(*c)).map(char::len_utf8).sum();
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn literal(&mut self, c: char) {
        self.output += &format!("\\x{{{:x}}}", u32::from(c));
    }

    /// Whether it was a repetition.
    fn item(&mut self, c: char) -> Result<bool, String> {
        match c {
            '*' | '+' | '?' => self.output.push(c),
            '{' if self.counted()? => {}
            _ => return self.atom(c).map(|()| false),
        }
        if self.take("?") {
            self.output.push('?');
        }
        Ok(true)
    }

    fn atom(&mut self, c: char) -> Result<(), String> {
        match c {
            '{' | '}' | ']' => self.literal(c),
            '[' => self.class()?,
            '(' => self.group()?,
            '\\' if self.take("Q") => {
                let (quoted, rest) = self.rest.split_once("\\E").unwrap_or((self.rest, ""));
                self.rest = rest;
                quoted.chars().for_each(|c| self.literal(c));
            }
            '\\' if self.rest.starts_with(['b', 'B', 'A', 'z']) => {
                let name = self.take_while(1, |_| true);
                self.output += &format!("(?-u:\\{name})");
            }
            '\\' if self.named_class() => {}
            '\\' => self.escape().map(|c| self.literal(c))?,
            _ => self.output.push(c),
        }
        Ok(())
    }

    fn group(&mut self) -> Result<(), String> {
        self.output.push('(');
        let is_valid = if self.take("?P<") || self.take("?<") {
            let name = self.take_while(usize::MAX, |c| c.is_ascii_alphanumeric() || c == '_');
            if name.starts_with(|c: char| !c.is_ascii_digit())
                && !self.names.iter().any(|known| known == name)
            {
                self.output += &format!("?P<{name}>");
            }
            self.names.push(name.into());
            !name.is_empty() && self.take(">")
        } else if self.take("?") {
            let flags = self.take_while(usize::MAX, |c| "imsU-".contains(c));
            self.output += &format!("?{flags}");
            self.rest.starts_with([':', ')'])
        } else {
            self.names.push(String::new());
            true
        };
        if is_valid {
            Ok(())
        } else {
            Err("Go has no such `(?` group, and cannot look ahead or behind".into())
        }
    }

    /// Copies the rest of `{2}`, `{2,}` or `{2,5}`, if that is what follows.
    fn counted(&mut self) -> Result<bool, String> {
        let before = self.rest;
        let inside = self.take_while(usize::MAX, |c| c.is_ascii_digit() || c == ',');
        let counts: Vec<_> = inside.strip_suffix(',').unwrap_or(inside).split(',').collect();
        let is_count = |count: &&str| *count == "0" || count.starts_with(|c| c != '0');
        if inside.matches(',').count() > 1 || !counts.iter().all(is_count) || !self.take("}") {
            self.rest = before;
            return Ok(false);
        }
        if !counts.iter().all(|count| count.parse().is_ok_and(|count: u32| count <= MAX_REPEAT)) {
            return Err(format!("a count is above {MAX_REPEAT}"));
        }
        self.output += &format!("{{{inside}}}");
        Ok(true)
    }

    /// After a backslash: `\d`, `\pL` and their like.
    fn named_class(&mut self) -> bool {
        let name = self.take_while(1, |c| "dDsSwWpP".contains(c));
        let mut is_negated = name.starts_with(char::is_uppercase);
        let members = match name {
            "" => return false,
            "d" | "D" => "0-9".into(),
            "s" | "S" => r"\t\n\f\r ".into(),
            "w" | "W" => "0-9A-Za-z_".into(),
            _ if self.take("{") => {
                is_negated ^= self.take("^");
                let property = self.take_while(usize::MAX, |c| c != '}');
                format!("\\p{{{property}{}", self.take_while(1, |_| true))
            }
            _ => format!("\\p{}", self.take_while(1, |_| true)),
        };
        self.output += &format!("[{}{members}]", if is_negated { "^" } else { "" });
        true
    }

    /// After a backslash: one character.
    fn escape(&mut self) -> Result<char, String> {
        let code = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        let shown: String = self.rest.chars().take(1).collect();
        let character = match self.take_while(3, |c| c.is_digit(8)) {
            "" => match self.next() {
                Some('x') if self.take("{") => {
                    code(self.take_while(8, |c| c != '}'), 16).filter(|_| self.take("}"))
                }
                Some('x') => Some(self.take_while(2, |_| true))
                    .filter(|two| two.len() == 2)
                    .and_then(|two| code(two, 16)),
                Some(c) if c.is_ascii() && !c.is_ascii_alphanumeric() => Some(c),
                c => c.and_then(|c| "afnrtv".find(c)).map(|at| b"\x07\x0c\n\r\t\x0b"[at].into()),
            },
            digits => code(digits, 8).filter(|_| digits.len() > 1 || digits == "0"),
        };
        character.ok_or_else(|| format!("Go has no escape `\\{shown}`"))
    }

    fn class(&mut self) -> Result<(), String> {
        let opening = if self.take("^") { "[^" } else { "[" };
        self.output += opening;
        let mut is_first = true;
        while std::mem::take(&mut is_first) || !self.take("]") {
            if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
                let known =
                    "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
                if !known.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                    return Err(format!("there is no class `[:{name}:]`"));
                }
                self.output += &format!("[:{name}:]");
                self.rest = rest;
                continue;
            }
            let before = self.rest;
            if self.take("\\") && self.named_class() {
                continue;
            }
            self.rest = before;
            self.class_character()?;
            if !self.rest.starts_with("-]") && self.take("-") {
                self.output.push('-');
                self.class_character()?;
            }
        }
        self.output.push(']');
        Ok(())
    }

    fn class_character(&mut self) -> Result<(), String> {
        let c = match self.next().ok_or("a `[` is never closed")? {
            '\\' => self.escape()?,
            c => c,
        };
        self.literal(c);
        Ok(())
    }
}
