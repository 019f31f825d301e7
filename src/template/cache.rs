//! Parsed templates, kept by their text, and where each text came from.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use super::functions::Dialect;
use super::syntax::{self, Parsed};
use crate::diagnostic::{Result, Source, Span};
use crate::paths;

/// `tpl` can make new texts without end, so the cache is emptied at this size.
const MAX_CACHED_BYTES: usize = 64 << 20;

const COMPUTED: &str = "(text given to tpl)";
/// An error does not quote a computed text that is longer.
const MAX_QUOTED_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub enum Origin {
    /// The text stands here, byte for byte.
    File(Span),
    /// The text was written here, perhaps with quotes and escapes.
    Within(Span),
    /// The text is the whole of this file of a chart.
    Chart(Arc<str>),
    /// The text was handed to `tpl`.
    Computed,
}

impl Origin {
    pub fn span(&self, text: &str, range: Range<usize>) -> Span {
        let shifted = |place: &Span, offset: usize| {
            let start = place.range().start + offset;
            place.source.span(start + range.start..start + range.end)
        };
        match self {
            Self::File(place) => shifted(place, 0),
            Self::Within(place) => match place.source.text[place.range()].find(text) {
                Some(offset) => shifted(place, offset),
                None => place.clone(),
            },
            Self::Chart(path) => Source::new(&**path, text).span(range),
            Self::Computed if text.len() > MAX_QUOTED_BYTES => Span::named(COMPUTED),
            Self::Computed => Source::new(COMPUTED, text).span(range),
        }
    }
}

/// A parsed text and its place.
pub struct Unit {
    pub parsed: Arc<Parsed>,
    pub origin: Origin,
}

#[derive(Default)]
pub struct Cache {
    pub dialect: Dialect,
    parsed: RwLock<ParsedTexts>,
    partials: RwLock<HashMap<PathBuf, Arc<[Unit]>>>,
}

#[derive(Default)]
struct ParsedTexts {
    by_text: HashMap<Arc<str>, Arc<Parsed>>,
    bytes: usize,
}

impl Cache {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, ..Self::default() }
    }

    pub fn parse(&self, text: &str) -> syntax::Result<Arc<Parsed>> {
        if let Some(parsed) = self.parsed.read().unwrap_or_else(PoisonError::into_inner).by_text.get(text) {
            return Ok(parsed.clone());
        }
        let parsed = Arc::new(syntax::parse(text, self.dialect)?);
        let mut known = self.parsed.write().unwrap_or_else(PoisonError::into_inner);
        if known.bytes > MAX_CACHED_BYTES {
            *known = ParsedTexts::default();
        }
        known.bytes += parsed.bytes;
        known.by_text.insert(parsed.text.clone(), parsed.clone());
        Ok(parsed)
    }

    /// The `_*.tpl` files of a folder, in the order of their names.
    pub fn partials(&self, dir: &Path) -> Result<Arc<[Unit]>> {
        if let Some(partials) = self.partials.read().unwrap_or_else(PoisonError::into_inner).get(dir) {
            return Ok(partials.clone());
        }
        let read = |path: &PathBuf| {
            let source = Source::read(path)?;
            let origin = Origin::File(source.whole());
            match self.parse(&source.text) {
                Ok(parsed) => Ok(Unit { parsed, origin }),
                Err(error) => Err(error.diagnostic.at(&source.span(error.range))),
            }
        };
        let partials: Arc<[Unit]> = paths::glob(dir, "_*.tpl")?.iter().map(read).collect::<Result<_>>()?;
        self.partials.write().unwrap_or_else(PoisonError::into_inner).insert(dir.into(), partials.clone());
        Ok(partials)
    }
}
