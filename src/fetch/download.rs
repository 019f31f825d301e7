//! Single files and archives, over HTTP or from S3.

use std::path::PathBuf;

use sha2::{Digest, Sha256, Sha512};
use url::Url;

use super::address::{Content, RemoteFile};
use super::http::{self, Request, decode};
use super::{archive, cache};
use crate::diagnostic::{Diagnostic, Result};
use crate::process::{Command, tools};

const KIND: &str = "files";

enum Failure {
    Unreachable(Diagnostic),
    Refused(Diagnostic),
}

/// The folder that holds the file, or the archive's content. With `stale`, an earlier copy will do.
pub fn fetch(file: &RemoteFile, stale: Option<&super::StaleSources>) -> Result<PathBuf> {
    let shown = http::show(file.url.as_str());
    let form = match &file.content {
        Content::Plain { name } => name.clone(),
        Content::Archive(format) => format!("{format:?}"),
    };
    let key = format!("{} {form} {:?}", file.url, file.checksum);
    let bytes = match if file.on_s3 { from_s3(&file.url) } else { from_web(&file.url) } {
        Ok(bytes) => bytes,
        // A copy that had this checksum cannot be out of date.
        Err(Failure::Unreachable(_))
            if file.checksum.is_some()
                && let Some((folder, _)) = cache::recall(KIND, &key) =>
        {
            return Ok(folder);
        }
        Err(Failure::Unreachable(error)) if let Some(stale) = stale => {
            return super::last_copy(KIND, &key, &shown, error, stale);
        }
        Err(Failure::Unreachable(error) | Failure::Refused(error)) => return Err(error),
    };
    if let Some(checksum) = &file.checksum {
        verify(&shown, checksum, &bytes)?;
    }
    let version = format!("{shown} {form} {}", cache::digest(&bytes));
    let folder = cache::entry(KIND, &version, |folder| match &file.content {
        Content::Archive(format) => archive::unpack(&shown, *format, &bytes, folder),
        Content::Plain { name } => std::fs::write(folder.join(name), &bytes)
            .map_err(|error| Diagnostic::io("write in", folder, &error)),
    })?;
    cache::remember(KIND, &key, &folder);
    Ok(folder)
}

fn verify(shown: &str, checksum: &str, bytes: &[u8]) -> Result<()> {
    let (kind, expected) = checksum.split_once(':').unwrap_or(("", checksum));
    let actual = match (kind, expected.len()) {
        ("sha256", _) | ("", 64) => hex::encode(Sha256::digest(bytes)),
        ("sha512", _) | ("", 128) => hex::encode(Sha512::digest(bytes)),
        _ => {
            let message = format!("cannot fetch {shown}: the checksum `{checksum}` is not supported");
            return Err(Diagnostic::new(message).help("use `sha256:` or `sha512:`"));
        }
    };
    if actual.eq_ignore_ascii_case(expected) {
        return Ok(());
    }
    Err(Diagnostic::new(format!("{shown} has the checksum {actual}, not {expected}")))
}

fn from_web(url: &Url) -> Result<Vec<u8>, Failure> {
    let response = http::send_with_retries(&Request::get(url.as_str())).map_err(Failure::Unreachable)?;
    let failure = if response.is_transient() { Failure::Unreachable } else { Failure::Refused };
    response.into_body(url.as_str()).map_err(failure)
}

fn from_s3(url: &Url) -> Result<Vec<u8>, Failure> {
    let arguments = s3_arguments(url).map_err(Failure::Refused)?;
    let aws = tools::find("aws")
        .map_err(|error| Failure::Refused(error.help("S3 sources are read with the AWS CLI")))?;
    let command = Command::new(aws).args(arguments);
    let output = command.output().map_err(Failure::Refused)?;
    if output.success() {
        return Ok(output.stdout);
    }
    let reason = command.failure(&output);
    let error = Diagnostic::new(format!("cannot fetch {}: {}", http::show(url.as_str()), reason.message()));
    let offline = ["Could not connect", "Connect timeout"].iter().any(|words| output.stderr.contains(words));
    Err(if offline { Failure::Unreachable(error) } else { Failure::Refused(error) })
}

pub fn s3_arguments(url: &Url) -> Result<Vec<String>> {
    let (host, path) = (url.host_str().unwrap_or_default(), decode(url.path()));
    let mut flags = Vec::new();
    let object = if url.scheme() == "s3" {
        format!("s3://{host}{path}")
    } else if let Some(name) = host.strip_suffix(".amazonaws.com").or(host.strip_suffix(".amazonaws.com.cn"))
    {
        // [bucket.]s3[.dualstack][.region], or with a dash before the region.
        let name = format!(".{name}");
        let (bucket, region) = name.rsplit_once(".s3").unwrap_or((&name, ""));
        let region = region.trim_start_matches(".dualstack").trim_start_matches(['.', '-']);
        flags.extend((!region.is_empty()).then(|| format!("--region={region}")));
        format!("s3:/{}{path}", bucket.replacen('.', "/", 1))
    } else {
        flags.push(format!("--endpoint-url={}", url.origin().ascii_serialization()));
        format!("s3:/{path}")
    };
    for (name, value) in url.query_pairs() {
        flags.push(match &*name {
            "region" => format!("--region={value}"),
            "aws_profile" => format!("--profile={value}"),
            _ => {
                let shown = http::show(url.as_str());
                return Err(Diagnostic::new(format!(
                    "cannot fetch {shown}: the parameter `{name}` is not supported"
                ))
                .help("credentials come from the AWS CLI's own variables and files"));
            }
        });
    }
    Ok(["s3".into(), "cp".into(), object, "-".into()].into_iter().chain(flags).collect())
}
