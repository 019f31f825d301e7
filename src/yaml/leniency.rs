//! What Go's YAML readers take and libyaml refuses. Each such spot is disguised, byte for byte so that
//! places hold, and the scalars get their own characters back afterwards.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::events::SyntaxError;

/// As long as the `\'` that it stands for.
const ESCAPED_QUOTE: &str = "\u{7fb}";
/// Each disguise means reading the text again. This many bytes may be read in all.
const MAX_BYTES_READ: usize = 256 << 20;

pub struct Disguised<'text> {
    pub text: Cow<'text, str>,
    /// Where unquoted scalars end in a colon.
    colon_ends: BTreeSet<usize>,
    has_quotes: bool,
    bytes_read: usize,
}

impl<'text> Disguised<'text> {
    pub fn new(text: &'text str) -> Self {
        Self { text: text.into(), colon_ends: BTreeSet::new(), has_quotes: false, bytes_read: 0 }
    }

    /// Disguises the cause of `error`, if Go would have let it pass.
    pub fn work_around(&mut self, error: &SyntaxError) -> bool {
        self.bytes_read += self.text.len();
        let at = error.offset;
        let Some(rest) = self.text.get(at..).filter(|_| self.bytes_read < MAX_BYTES_READ) else {
            return false;
        };
        let disguise = match error.problem.as_str() {
            "found unknown escape character"
                if rest.starts_with("\\'") && (self.has_quotes || !self.text.contains(ESCAPED_QUOTE)) =>
            {
                self.has_quotes = true;
                ESCAPED_QUOTE.to_owned()
            }
            "found unexpected ':'" if rest.starts_with(':') => {
                self.colon_ends.insert(at + 1);
                "_".to_owned()
            }
            "found character that cannot start any token"
                if rest.starts_with('\t') && rest.trim_start().starts_with('#') =>
            {
                " ".repeat(rest.len() - rest.trim_start_matches([' ', '\t']).len())
            }
            _ => return false,
        };
        self.text.to_mut().replace_range(at..at + disguise.len(), &disguise);
        true
    }

    /// The scalar that ends at the byte `end`, as it was written.
    pub fn restore(&self, scalar: Arc<str>, end: usize) -> Arc<str> {
        if self.has_quotes && scalar.contains(ESCAPED_QUOTE) {
            return scalar.replace(ESCAPED_QUOTE, "'").into();
        }
        match scalar.strip_suffix('_').filter(|_| self.colon_ends.contains(&end)) {
            Some(start) => format!("{start}:").into(),
            None => scalar,
        }
    }
}
