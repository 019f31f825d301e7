//! Go's strings, which are bytes: `b64dec` and `readFile` can give any.

use std::borrow::Cow;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use super::BYTES_PER_ITEM;
use crate::diagnostic::Result;
use crate::template::budget::{self, Held};
use crate::value::Key;

#[derive(Clone)]
pub enum Text {
    /// From the template or its data, so it costs the render nothing.
    Shared(Arc<[u8]>),
    Made(Rc<Buffer>),
}

impl Text {
    pub fn to_str(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }

    pub fn to_key(&self) -> Key {
        Key::from(&*self.to_str())
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Shared(bytes) => bytes,
            Self::Made(buffer) => buffer,
        }
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl From<&Arc<str>> for Text {
    fn from(text: &Arc<str>) -> Self {
        Self::Shared(text.clone().into())
    }
}

impl From<&Key> for Text {
    fn from(key: &Key) -> Self {
        Self::from(&key.text)
    }
}

impl From<Buffer> for Text {
    fn from(buffer: Buffer) -> Self {
        buffer.held.add(BYTES_PER_ITEM);
        Self::Made(Rc::new(buffer))
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Self {
        Buffer { held: Held::new(bytes.len()), bytes }.into()
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Self {
        bytes.to_vec().into()
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

/// A text being built, which refuses to outgrow the render's limits.
#[derive(Default, derive_more::Deref)]
pub struct Buffer {
    #[deref(forward)]
    bytes: Vec<u8>,
    held: Held,
}

impl Buffer {
    pub fn push(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.reserve(bytes.as_ref().len())?;
        self.bytes.extend_from_slice(bytes.as_ref());
        Ok(())
    }

    pub fn push_char(&mut self, c: char) -> Result<()> {
        self.push(c.encode_utf8(&mut [0; 4]))
    }

    pub fn pad(&mut self, byte: u8, count: usize) -> Result<()> {
        self.reserve(count)?;
        self.bytes.resize(self.bytes.len() + count, byte);
        Ok(())
    }

    fn reserve(&mut self, more: usize) -> Result<()> {
        budget::room_for_text(self.bytes.len().saturating_add(more))?;
        budget::room(more)?;
        self.held.add(more);
        budget::spend(1 + more / 256)
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }
}
