//! Chart repositories over HTTP, and the copies of their indexes.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use url::Url;

use super::index::{Entry, Index};
use super::pull;
use super::retry::{Failure, with_retries};
use crate::chart::files;
use crate::chart::repositories::{Repo, added_to};
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::cache;
use crate::fetch::http::{self, Request, Response, basic_auth, decode};
use crate::helm::Helm;
use crate::{log, process, redact};

/// The first line of a stored index, before its ETag.
const STAMP: &str = "# etag: ";

/// Helm does the rest: its plugins serve other schemes, and its TLS takes certificates that rustls refuses.
fn is_plain(repo: &Repo) -> bool {
    is_http(&repo.url) && repo.certificate_flags().is_empty() && !repo.skip_tls_verify
}

fn is_http(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}

pub fn can_fetch(repo: &Repo, entry: &Entry) -> bool {
    is_plain(repo) && (is_http(entry.url()) || !entry.url().contains("://"))
}

/// The index as it is now. One that has not changed is not sent again.
pub fn index(helm: &Helm, repo: &Repo) -> Result<Index, Failure> {
    let path = stored_path(repo)?;
    let own = || {
        let stored = fs::read(&path).unwrap_or_default();
        let known = stored.lines().next().and_then(|line| line.strip_prefix(STAMP.as_bytes()));
        let mut headers = vec![("accept-encoding".into(), "gzip".into())];
        let known = known.filter(|etag| !etag.is_empty());
        headers.extend(known.map(|etag| ("if-none-match".into(), etag.to_str_lossy().into())));
        let url = resolve(repo, "index.yaml")?;
        let response = get(repo, &url, headers)?.decoded(url.as_str())?;
        match response.header("etag").unwrap_or_default().to_owned() {
            _ if response.status == 304 => Ok((None, unstamped(stored))),
            etag if response.body.contains_str("apiVersion") => Ok((Some(etag), response.body)),
            _ => Err(Diagnostic::new(format!("{} is not a chart repository", repo.shown()))
                .note("its index.yaml cannot be read: it has no `apiVersion`")
                .into()),
        }
    };
    let by_helm = || Ok((Some(String::new()), pull::index(helm, repo)?));
    let (etag, body) = if is_plain(repo) { or_helm(own(), by_helm) } else { by_helm() }?;
    let Some(etag) = etag else { return Ok(Index::new(body)) };
    // The copy only serves later runs, so a full disk must not stop this one.
    let _ = files::replace(&path, &[format!("{STAMP}{etag}\n").as_bytes(), &body].concat());
    Ok(Index::new(body))
}

/// The newest index on this machine: from an earlier run, or from `helm repo update`.
pub fn stored_index(helm: &Helm, repo: &Repo) -> Option<Index> {
    let helms_cache = helm.setting("HELM_REPOSITORY_CACHE").ok()?;
    let added = added_to(helm).ok()?.into_iter().filter(|added| added.repo.url == repo.url);
    let paths = added.map(|added| Path::new(&helms_cache).join(format!("{}-index.yaml", added.name)));
    let dated = paths
        .chain(stored_path(repo))
        .filter_map(|path| Some((path.metadata().ok()?.modified().ok()?, path)));
    Some(Index::new(unstamped(fs::read(dated.max()?.1).ok()?)))
}

/// As in helm, its bytes are taken as they come, since a store may call an archive's own compression an encoding.
pub fn archive(repo: &Repo, entry: &Entry) -> Result<Vec<u8>, Failure> {
    let accept = ("accept".into(), "application/gzip,application/octet-stream".into());
    let body = get(repo, &resolve(repo, entry.url())?, vec![accept])?.body;
    Ok(super::check_is_archive(&http::show(entry.url()), &body).map(|()| body)?)
}

/// Lets helm try where rrun has failed for a reason that helm might not share: a certificate, a proxy, or a server
/// that answers only helm. If helm fails too, rrun's error is the clearer one.
pub fn or_helm<T>(
    own: Result<T, Failure>,
    by_helm: impl FnOnce() -> Result<T, Failure>,
) -> Result<T, Failure> {
    match own {
        Err(failure) if !failure.is_transient() && process::interrupted().is_none() => {
            log::debug(|| format!("leaving the download to helm: {}", failure.error.message()));
            by_helm().map_err(|_| failure)
        }
        own => own,
    }
}

/// A URL without its user and password, and those.
pub fn split_credentials(text: &str) -> (String, Option<(String, String)>) {
    let Some(mut url) = Url::parse(text).ok().filter(|url| is_http(text) && url.password().is_some()) else {
        return (text.into(), None);
    };
    let credentials = (decode(url.username()), decode(url.password().unwrap_or_default()));
    redact::register(&credentials.1);
    let _ = url.set_password(None).and_then(|()| url.set_username(""));
    (url.into(), Some(credentials))
}

fn stored_path(repo: &Repo) -> Result<PathBuf> {
    let reader = cache::digest(format!("{} {}", repo.url, repo.username).as_bytes());
    Ok(cache::entry("indexes", &format!("{} {reader}", repo.shown()), |_| Ok(()))?.join("index.yaml"))
}

fn unstamped(mut bytes: Vec<u8>) -> Vec<u8> {
    if bytes.starts_with(STAMP.as_bytes()) {
        bytes.drain(..bytes.find_byte(b'\n').map_or(0, |end| end + 1));
    }
    bytes
}

/// `reference` as seen from the repository, whose query a relative one keeps.
fn resolve(repo: &Repo, reference: &str) -> Result<Url> {
    let join = || {
        let mut base = Url::parse(&repo.url)?;
        base.set_path(&format!("{}/", base.path().trim_end_matches('/')));
        let mut url = base.join(reference)?;
        if !is_http(reference) && base.query().is_some() {
            url.set_query(base.query());
        }
        Ok(url)
    };
    join().map_err(|error: url::ParseError| {
        Diagnostic::new(format!("cannot fetch {} from {}: {error}", http::show(reference), repo.shown()))
    })
}

fn get(repo: &Repo, url: &Url, mut headers: Vec<(String, String)>) -> Result<Response, Failure> {
    let is_own = Url::parse(&repo.url).is_ok_and(|own| own.origin() == url.origin());
    let signs_in = repo.has_credentials() && (is_own || repo.pass_credentials);
    if signs_in {
        headers.push(("authorization".into(), basic_auth(&repo.username, &repo.password)));
    }
    let request = Request { headers, ..Request::get(url.as_str()) };
    with_retries(|| {
        let response = http::send_raw(&request)?;
        if response.status == 304 {
            return Ok(response);
        }
        let (status, retry_after) = (response.status, response.retry_after());
        let headers = response.headers.clone();
        let error = match response.into_body(url.as_str()) {
            Ok(body) => return Ok(Response { status, headers, body }),
            Err(error) if !matches!(status, 401 | 403) => error,
            Err(error) if signs_in => error.note(format!("the user name was `{}`", repo.username)),
            Err(error) if repo.has_credentials() => error
                .help("the repository's credentials go to another host only with `passCredentials: true`"),
            Err(error) => error.help(
                "give the repository a `username` and a `password`, or set NAME_USERNAME and NAME_PASSWORD",
            ),
        };
        Err(Failure { error, retry_after })
    })
}
