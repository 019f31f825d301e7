//! A safe wrapper around libyaml's event parser, the ancestor of the one in Helmfile and Helm.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use libyaml_rs as sys;

pub enum Event {
    Scalar {
        text: Arc<str>,
        plain: bool,
        tag: Option<String>,
        anchor: Option<String>,
    },
    Alias(String),
    ListStart {
        anchor: Option<String>,
    },
    MapStart {
        anchor: Option<String>,
    },
    /// The end of a list or a map.
    End,
    StreamEnd,
    /// The start of the stream, or either end of a document.
    Boundary,
}

impl Event {
    /// A quoted `"<<"` is an ordinary key, unless its tag says otherwise.
    pub fn is_merge_key(&self) -> bool {
        let Self::Scalar { text, plain, tag, .. } = self else { return false };
        &**text == "<<"
            && tag.as_deref().map_or(*plain, |tag| ["!", "tag:yaml.org,2002:merge"].contains(&tag))
    }
}

pub struct SyntaxError {
    pub problem: String,
    pub offset: usize,
    /// The line that go-yaml v2 names, or 0.
    pub line: u64,
    /// What was being read, and where that began.
    pub context: Option<(String, usize)>,
}

pub struct Events<'text> {
    /// Boxed, because the parser holds a pointer to itself.
    parser: *mut sys::yaml_parser_t,
    text: PhantomData<&'text str>,
}

impl<'text> Events<'text> {
    pub fn new(text: &'text str) -> Self {
        let parser = Box::into_raw(Box::<sys::yaml_parser_t>::new_uninit()).cast::<sys::yaml_parser_t>();
        // SAFETY: `parser` points at memory of the right size, which `initialize` fills; that call cannot
        // fail, as the allocator aborts instead. `text` outlives the parser through `'text`.
        unsafe {
            let _ = sys::yaml_parser_initialize(parser);
            sys::yaml_parser_set_encoding(parser, sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        }
        Self { parser, text: PhantomData }
    }

    /// The next event, with its bytes in the text.
    pub fn next(&mut self) -> Result<(Event, Range<usize>), SyntaxError> {
        let mut raw = MaybeUninit::<sys::yaml_event_t>::uninit();
        // SAFETY: the parser was initialised in `new`. A successful parse fills `raw`, which is copied out
        // before it is freed. The error's strings are static or null.
        unsafe {
            if sys::yaml_parser_parse(self.parser, raw.as_mut_ptr()).fail {
                let parser = &*self.parser;
                let unreadable = parser.error == sys::YAML_READER_ERROR;
                let line = match parser.problem_mark.line {
                    0 => parser.context_mark.line,
                    line => line + u64::from(parser.error == sys::YAML_SCANNER_ERROR),
                };
                return Err(SyntaxError {
                    line,
                    problem: owned(parser.problem.cast()).unwrap_or_default(),
                    offset: if unreadable { parser.problem_offset } else { parser.problem_mark.index }
                        as usize,
                    context: owned(parser.context.cast())
                        .map(|text| (text, parser.context_mark.index as usize)),
                });
            }
            let filled = raw.assume_init_ref();
            let found =
                (copy_event(filled), filled.start_mark.index as usize..filled.end_mark.index as usize);
            sys::yaml_event_delete(raw.as_mut_ptr());
            Ok(found)
        }
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: the parser came from the box in `new`, and nothing uses it after this.
        unsafe {
            sys::yaml_parser_delete(self.parser);
            drop(Box::from_raw(self.parser.cast::<MaybeUninit<sys::yaml_parser_t>>()));
        }
    }
}

/// # Safety
/// `raw` must come from a successful parse and not be deleted yet.
unsafe fn copy_event(raw: &sys::yaml_event_t) -> Event {
    // SAFETY: `type_` says which member of the union is live, and its pointers are valid until deletion.
    unsafe {
        match raw.type_ {
            sys::YAML_SCALAR_EVENT => {
                let scalar = raw.data.scalar;
                let bytes = std::slice::from_raw_parts(scalar.value, scalar.length as usize);
                Event::Scalar {
                    text: str::from_utf8(bytes)
                        .map_or_else(|_| String::from_utf8_lossy(bytes).into(), Into::into),
                    plain: scalar.style == sys::YAML_PLAIN_SCALAR_STYLE,
                    tag: owned(scalar.tag),
                    anchor: owned(scalar.anchor),
                }
            }
            sys::YAML_ALIAS_EVENT => Event::Alias(owned(raw.data.alias.anchor).unwrap_or_default()),
            sys::YAML_SEQUENCE_START_EVENT => {
                Event::ListStart { anchor: owned(raw.data.sequence_start.anchor) }
            }
            sys::YAML_MAPPING_START_EVENT => Event::MapStart { anchor: owned(raw.data.mapping_start.anchor) },
            sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => Event::End,
            sys::YAML_STREAM_END_EVENT | sys::YAML_NO_EVENT => Event::StreamEnd,
            _ => Event::Boundary,
        }
    }
}

/// # Safety
/// `text` must be null or end with a zero byte.
unsafe fn owned(text: *const u8) -> Option<String> {
    // SAFETY: the caller guarantees the zero byte, and null is ruled out first.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text.cast()) }.to_string_lossy().into_owned())
}
