//! Reads `getter::scheme://host/path@inside?query`.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use super::archive::Format;
use super::http::{self, decode};
use crate::diagnostic::{Diagnostic, Result};

pub struct Address {
    pub origin: Origin,
    /// A relative path that stays inside what is fetched.
    pub inside: String,
    /// A cached copy may be used when the origin cannot be reached.
    pub may_be_stale: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    Git(Repository),
    File(RemoteFile),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Repository {
    pub url: Url,
    pub reference: String,
    pub ssh_key: Option<Vec<u8>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RemoteFile {
    pub url: Url,
    pub on_s3: bool,
    pub content: Content,
    pub checksum: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Content {
    Plain { name: String },
    Archive(Format),
}

pub fn is_remote(source: &str) -> bool {
    let (getter, rest) = split_getter(source);
    rest.split_once("://").is_some_and(|(scheme, _)| match getter {
        Some(_) => is_word(scheme),
        None => ["http", "https", "s3"].contains(&scheme.to_lowercase().as_str()),
    })
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')
}

fn split_getter(source: &str) -> (Option<&str>, &str) {
    let split = source.split_once("::").filter(|(getter, _)| is_word(getter));
    split.map_or((None, source), |(getter, rest)| (Some(getter), rest))
}

impl Address {
    pub fn parse(source: &str) -> Result<Self> {
        Self::read(source)
            .map_err(|reason| Diagnostic::new(format!("cannot fetch {}: {reason}", http::show(source))))
    }

    fn read(source: &str) -> Result<Self, String> {
        let (getter, rest) = split_getter(source);
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (scheme, rest) = rest.split_once("://").ok_or("it is not a URL")?;
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let url = |path: &str| {
            Url::parse(&format!("{scheme}://{host}{path}"))
                .map_err(|error| format!("not a valid URL: {error}"))
        };
        let mut query = Query(query.split('&').filter(|pair| !pair.is_empty()).collect());
        query.conceal();
        let may_be_stale = query.take("cache").as_deref() != Some("false");
        let (origin, inside) = match getter {
            Some("git") => {
                let (path, inside) = split_inside(path).unwrap_or_else(|| match path.rsplit_once('/') {
                    Some((repository, file)) if !file.ends_with(".git") => (repository, file.into()),
                    _ => (path, String::new()),
                });
                (Origin::Git(repository(url(path)?, query)?), inside)
            }
            None | Some("http" | "https" | "s3") => {
                let forced = getter.and_then(|_| query.take("archive"));
                let checksum = getter.and_then(|_| query.take("checksum"));
                let format = |path: &str| match &forced {
                    Some(name) => Format::of(&format!(".{name}")),
                    None => Format::of(path),
                };
                let (path, content, inside) = match split_inside(path) {
                    Some((path, inside)) if let Some(format) = format(path) => {
                        (path, Content::Archive(format), inside)
                    }
                    Some(_) if getter.is_some() => {
                        return Err("only tar, tar.gz and zip archives can be unpacked".into());
                    }
                    _ => {
                        let name = path.rsplit('/').next().filter(|name| !name.is_empty());
                        let name = name.ok_or("it names no file")?;
                        (
                            path,
                            Content::Plain { name: decode(name).replace('/', "_") },
                            name.replace("%2F", "_").replace("%2f", "_"),
                        )
                    }
                };
                let mut url = url(path)?;
                url.set_query(Some(query.0.join("&").as_str()).filter(|query| !query.is_empty()));
                let on_s3 = getter == Some("s3") || url.scheme() == "s3";
                (Origin::File(RemoteFile { url, on_s3, content, checksum }), inside)
            }
            Some(other) => return Err(format!("`{other}::` is not supported, only git, http, https and s3")),
        };
        let inside = decode(&inside).trim_start_matches('/').to_owned();
        if crate::paths::join(Path::new(""), &inside).starts_with("..") {
            return Err(format!("`{inside}` leads out of what is fetched"));
        }
        Ok(Self { origin, inside, may_be_stale })
    }
}

fn repository(url: Url, mut query: Query) -> Result<Repository, String> {
    let reference = query.take("ref").filter(|name| !name.is_empty()).unwrap_or_else(|| "HEAD".into());
    // Only the one commit is fetched in any case.
    query.take("depth");
    let ssh_key = query.take("sshkey").filter(|key| !key.is_empty()).map(|key| {
        BASE64_STANDARD.decode(key.replace(['\r', '\n'], "")).map_err(|_| "`sshkey` is not base64")
    });
    let ssh_key = ssh_key.transpose()?;
    if let Some(pair) = query.0.first() {
        return Err(format!(
            "the parameter `{}` is not supported",
            pair.split('=').next().unwrap_or_default()
        ));
    }
    if reference.starts_with(['-', '+']) || reference.contains([':', '*', '?', '[', '^', '~', ' ', '\n']) {
        return Err(format!("`{reference}` is not the name of a branch, a tag or a commit"));
    }
    Ok(Repository { url, reference, ssh_key })
}

/// Splits `/origin//folder@file` into `/origin` and `folder/file`.
fn split_inside(path: &str) -> Option<(&str, String)> {
    let (origin, file) = path.split_once('@').map_or((path, None), |(origin, file)| (origin, Some(file)));
    match origin.split_once("//") {
        Some((origin, folder)) => Some((origin, format!("{folder}/{}", file.unwrap_or_default()))),
        None => Some((origin, file?.into())),
    }
}

/// The parameters as written: those meant for the server may be signed.
struct Query<'a>(Vec<&'a str>);

impl Query<'_> {
    /// An error may quote the line that holds the address.
    fn conceal(&self) {
        for (name, value) in self.0.iter().filter_map(|pair| pair.split_once('=')) {
            let name = name.to_lowercase();
            if ["token", "pass", "secret", "key", "sig", "cred", "auth"]
                .iter()
                .any(|word| name.contains(word))
            {
                crate::redact::register(value);
            }
        }
    }

    fn take(&mut self, name: &str) -> Option<String> {
        let position = self.0.iter().position(|pair| pair.split('=').next() == Some(name))?;
        Some(decode(self.0.remove(position).split_once('=').map_or("", |(_, value)| value)))
    }
}
