//! Digests of what goes into a render.

use std::path::Path;

use sha2::{Digest, Sha256};

use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{Flags, SetValue, Values};

/// Changing what a fingerprint covers takes a new number, so that no old one matches by chance.
pub const VERSION: &str = "2";

pub fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update(part.len().to_le_bytes());
        digest.update(part);
    }
    hex::encode(digest.finalize())
}

/// Of every value that helm is given.
pub fn of_values(values: &Values, flags: &Flags) -> Result<String> {
    let read = |path: &Path| match std::fs::read(path) {
        Ok(bytes) => Ok(String::from_utf8(bytes).unwrap_or_else(|binary| hex::encode(binary.as_bytes()))),
        Err(error) => Err(Diagnostic::io("read", path, &error)),
    };
    let mut texts = values.layers.clone();
    for set in &values.sets {
        let value = match &set.value {
            SetValue::Text(text) => format!("text {text}"),
            SetValue::List(items) => format!("list {items:?}"),
            SetValue::File(path) => format!("file {}", read(path)?),
        };
        texts.push(format!("{}\0{}\0{value}", set.name, set.as_string).into());
    }
    Ok(digest(texts.iter().map(|text| &**text).chain(flags.set.iter().map(String::as_str))))
}
