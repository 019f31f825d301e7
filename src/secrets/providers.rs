//! The kinds of reference that need no `vals`: echo, file and sops.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};

use super::references::parse_map;
use super::{Secrets, conceal, sops};
use crate::diagnostic::{Diagnostic, Result, Source};
use crate::fetch::http::decode;
use crate::value::Value;
use crate::{disk, paths, process, redact};

pub struct Reference<'a> {
    uri: &'a str,
    document: Document,
    fragment: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Document {
    provider: Provider,
    path: String,
    query: String,
    as_map: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Provider {
    Echo,
    File,
    Sops,
}

impl<'a> Reference<'a> {
    /// `None` for a reference that is left to vals.
    pub fn native(uri: &'a str) -> Option<Self> {
        let (scheme, rest) = uri.split_once("://")?;
        let provider = match scheme.to_lowercase().as_str() {
            "echo" => Provider::Echo,
            "file" => Provider::File,
            "sops" => Provider::Sops,
            _ => return None,
        };
        let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        // Read as a URL, the text before an `@` in the first part is a user's name, which vals drops.
        let start = path.split('/').next()?.rfind('@').map_or(0, |at| at + 1);
        let fragment = decode(fragment.strip_prefix('/').unwrap_or(fragment));
        let document = Document {
            provider,
            path: decode(&path[start..]),
            query: query.into(),
            as_map: !fragment.is_empty(),
        };
        let needs_aws =
            ["region", "profile", "role_arn"].iter().any(|name| document.parameter(name).is_some());
        (provider != Provider::Sops || !needs_aws).then_some(Self { uri, document, fragment })
    }
}

impl Document {
    fn parameter(&self, name: &str) -> Option<String> {
        let written = url::form_urlencoded::parse(self.query.as_bytes()).find(|(key, _)| key == name);
        written
            .map(|(_, value)| value.into_owned())
            .or_else(|| process::variable(&format!("VALS_{}", name.to_uppercase())))
    }
}

impl Secrets {
    pub(super) fn read(&self, reference: &Reference, dir: &Path) -> Result<Value> {
        let Reference { uri, document, fragment } = reference;
        let failure = |reason: &str| Diagnostic::new(format!("cannot expand `ref+{uri}`: {reason}"));
        let whole = self.documents.get((dir.to_owned(), document.clone()), || self.load(document, dir));
        let whole = whole.map_err(|error| failure(error.message()))?;
        let mut value = &whole;
        for key in fragment.split('/').filter(|_| document.as_map) {
            let siblings = value.as_map().into_iter().flat_map(|map| map.keys().map(|key| &**key));
            value = value
                .get(key)
                .ok_or_else(|| failure(&format!("there is no key `{key}`")).suggest(key, siblings))?;
        }
        // What echo gives stands in the user's file for all to read.
        if document.provider != Provider::Echo {
            redact::register_value(
                fragment.rsplit('/').next().filter(|key| !key.is_empty()).unwrap_or(uri),
                value,
            );
        }
        Ok(value.clone())
    }

    fn load(&self, document: &Document, dir: &Path) -> Result<Value> {
        let path = paths::join(dir, &document.path);
        let unknown = |name: &str, value: &str| Diagnostic::new(format!("`{name}={value}` is not supported"));
        let bytes = match document.provider {
            Provider::Echo => return echo(document),
            Provider::File => match document.parameter("encode").filter(|_| !document.as_map).as_deref() {
                None | Some("raw" | "") => disk::read(&path)?,
                Some("base64") => BASE64_STANDARD.encode(disk::read(&path)?).into(),
                Some(other) => return Err(unknown("encode", other)),
            },
            Provider::Sops => {
                let encrypted = match document.parameter("key_type").as_deref() {
                    None | Some("filepath" | "") => disk::read(&path)?,
                    Some("base64") => BASE64_URL_SAFE
                        .decode(&document.path)
                        .map_err(|_| Diagnostic::new("it is not base64"))?,
                    Some(other) => return Err(unknown("key_type", other)),
                };
                let usual = if document.as_map { "yaml" } else { sops::format_of_name(&document.path) };
                let format = document.parameter("format").unwrap_or_else(|| usual.into());
                let plain = self
                    .sops
                    .decrypt("the file", &encrypted, &format, dir)
                    .map_err(|failure| failure.error)?;
                if !document.as_map {
                    let source = Source::new(&path, String::from_utf8_lossy(&plain));
                    conceal::file(&source, &String::from_utf8_lossy(&encrypted));
                }
                plain
            }
        };
        let text = String::from_utf8(bytes)
            .map_err(|_| Diagnostic::new("it is not UTF-8 text (`ref+file://` takes `?encode=base64`)"))?;
        if document.as_map { parse_map(&text).map_err(Diagnostic::new) } else { Ok(text.into()) }
    }
}

/// As a map, `a/b/c` is `{a: {b: c}}`.
fn echo(document: &Document) -> Result<Value> {
    if !document.as_map {
        return Ok(document.path.trim_end_matches('/').into());
    }
    let (keys, last) =
        document.path.rsplit_once('/').ok_or_else(|| Diagnostic::new("a `#` needs `key/value` before it"))?;
    if keys.matches('/').count() > 100 {
        return Err(Diagnostic::new("it has more than 100 keys"));
    }
    Ok(keys.rsplit('/').fold(last.into(), |inner: Value, key| Value::map([(key, inner)])))
}
