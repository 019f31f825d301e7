//! Users' text, and places in it.

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Diagnostic, Result};
use crate::paths;

/// The largest file that rrun reads as text.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// The text of a file, or text made from one by a template.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    pub rendering: Option<Rendering>,
}

/// How rendered text lines up with the template that made it.
pub struct Rendering {
    pub template: Arc<Source>,
    /// In order of `output`.
    pub marks: Vec<Mark>,
}

/// The output from byte `output` on came from the template's byte `input`.
pub struct Mark {
    pub output: usize,
    pub input: usize,
    /// The text was copied as it stands, so later bytes line up too.
    pub literal: bool,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { path: path.into(), text: text.into(), rendering: None })
    }

    pub fn read(path: &Path) -> Result<Arc<Self>> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| Diagnostic::io("read", path, &error))?;
        Self::decode(path, &bytes)
    }

    /// Takes UTF-8, or UTF-16 with a byte order mark, and either kind of line end.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Arc<Self>> {
        if bytes.len() as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(Diagnostic::new(format!("{} is larger than {limit} MiB", paths::show(path))));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let source = Self::new(path, text.replace("\r\n", "\n"));
        if malformed {
            let at = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            return Err(Diagnostic::new(format!("{} is not UTF-8 text", paths::show(path)))
                .at(&source.span(at..at))
                .help("save it as UTF-8"));
        }
        Ok(source)
    }

    pub fn span(self: &Arc<Self>, range: Range<usize>) -> Span {
        let start = self.text.floor_char_boundary(range.start);
        let end = self.text.floor_char_boundary(range.end).max(start);
        Span { source: self.clone(), start: start as u32, end: end as u32, caller: None }
    }

    pub fn whole(self: &Arc<Self>) -> Span {
        self.span(0..self.text.len())
    }

    /// The word at a line and a column, both counted from 1.
    pub fn word_at(self: &Arc<Self>, line: usize, column: usize) -> Span {
        let line_start: usize =
            self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        self.word_in_line(line_start, column)
    }

    /// The same, in the line that starts at the byte `line_start`.
    pub fn word_in_line(self: &Arc<Self>, line_start: usize, column: usize) -> Span {
        let mut rest = self.text[line_start..].chars();
        let start =
            line_start + rest.by_ref().take(column.saturating_sub(1)).map(char::len_utf8).sum::<usize>();
        let length: usize = rest.take_while(|c| c.is_alphanumeric() || *c == '_').map(char::len_utf8).sum();
        self.span(start..start + length)
    }
}

/// A stretch of a [`Source`].
#[derive(Clone)]
pub struct Span {
    pub source: Arc<Source>,
    start: u32,
    end: u32,
    /// For a place in a script's module: the project's own line that called into it.
    caller: Option<Arc<Span>>,
}

impl Span {
    /// A place with a name and no text, such as a command-line flag.
    pub fn named(name: impl Into<PathBuf>) -> Self {
        Source::new(name, "").whole()
    }

    pub fn called_from(self, caller: Option<Self>) -> Self {
        Self { caller: caller.map(Arc::new), ..self }
    }

    pub fn caller(&self) -> Option<&Self> {
        self.caller.as_deref()
    }

    /// "lib/web.rhai:3, called from deploy.rhai:2".
    pub fn with_caller(&self) -> String {
        self.caller().map_or_else(|| self.to_string(), |caller| format!("{self}, called from {caller}"))
    }

    /// Another stretch of the same source, reached through the same caller.
    pub fn moved(&self, range: Range<usize>) -> Self {
        Self { caller: self.caller.clone(), ..self.source.span(range) }
    }

    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.range()]
    }

    pub fn line(&self) -> usize {
        self.source.text[..self.start as usize].matches('\n').count() + 1
    }

    /// The place in what the user wrote: for rendered text, in its template.
    pub fn written(&self) -> Span {
        let Some(Rendering { template, marks }) = &self.source.rendering else { return self.clone() };
        let range = self.range();
        let following = marks.partition_point(|mark| mark.output <= range.start);
        let Some(mark) = marks[..following].last() else { return template.span(0..0).written() };
        if !mark.literal {
            return template.span(mark.input..mark.input).written();
        }
        let end = marks.get(following).map_or(range.end, |next| next.output.min(range.end));
        template.span(mark.input + range.start - mark.output..mark.input + end - mark.output).written()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = self.written();
        f.write_str(&paths::show(&written.source.path))?;
        if written.source.text.is_empty() { Ok(()) } else { write!(f, ":{}", written.line()) }
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_encodings_read_as_the_same_text() {
        let utf16: Vec<u8> = "\u{feff}a: é\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [&utf16[..], "\u{feff}a: é\r\n".as_bytes(), "a: é\n".as_bytes()] {
            assert_eq!(Source::decode(Path::new("f"), bytes).unwrap().text, "a: é\n");
        }
    }

    #[test]
    fn another_encoding_is_refused_at_its_line() {
        let error = Source::decode(Path::new("f.yaml"), b"a: 1\nb: caf\xe9\n").err().unwrap();
        assert_eq!(error.span().unwrap().to_string(), "f.yaml:2");
    }

    #[test]
    fn a_place_in_rendered_text_names_the_line_of_the_template() {
        let template = Source::new("t", "{{ many }}\nlast\n");
        let marks =
            vec![Mark { output: 0, input: 0, literal: false }, Mark { output: 5, input: 10, literal: true }];
        let rendering = Some(Rendering { template, marks });
        let rendered = Arc::new(Source { path: "t".into(), text: "a\nb\nc\nlast\n".into(), rendering });
        assert_eq!(rendered.span(4..5).to_string(), "t:1");
        assert_eq!(rendered.span(6..10).written().text(), "last");
    }
}
