use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::process::Command;

struct Repository(tempfile::TempDir);

impl Repository {
    fn new() -> Self {
        let repository = Self(tempfile::tempdir().unwrap());
        repository.git(&["init", "--initial-branch=main"]);
        repository
    }

    fn git(&self, arguments: &[&str]) -> String {
        let git = Command::new("git").args(["-c", "user.name=t", "-c", "user.email=t@example.com"]);
        git.args(arguments)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .dir(self.0.path())
            .run()
            .unwrap()
            .stdout_text()
            .trim()
            .into()
    }

    fn commit(&self, text: &str) -> String {
        fs::create_dir_all(self.0.path().join("sub")).unwrap();
        fs::write(self.0.path().join("sub/a.yaml"), text).unwrap();
        self.git(&["add", "."]);
        self.git(&["commit", "-m", text]);
        self.git(&["rev-parse", "HEAD"])
    }

    fn source(&self, rest: &str) -> String {
        format!("git::file://{}{rest}", self.0.path().display())
    }
}

/// A loopback server whose answer depends on the number of the request, and on the request.
struct Server {
    url: String,
    server: Arc<tiny_http::Server>,
}

impl Server {
    fn new(answer: impl Fn(usize, &tiny_http::Request) -> (u16, Vec<u8>) + Send + 'static) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let listener = server.clone();
        std::thread::spawn(move || {
            for (number, request) in listener.incoming_requests().enumerate() {
                let (status, body) = answer(number, &request);
                let response = tiny_http::Response::from_data(body).with_status_code(status);
                let header: tiny_http::Header = "Retry-After: 0".parse().unwrap();
                request.respond(response.with_header(header)).unwrap();
            }
        });
        Self { url: format!("http://{}", server.server_addr()), server }
    }

    fn url_with_password(&self) -> String {
        self.url.replace("://", "://ci:p%40ss-81@")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn has_password(request: &tiny_http::Request) -> bool {
    request.headers().iter().any(|header| header.value == "Basic Y2k6cEBzcy04MQ==")
}

/// Reads a source as a new run would.
fn read(source: &str) -> Result<String> {
    Ok(fs::read_to_string(Fetcher::default().locate(source)?).unwrap())
}

fn tarball(name: &str, kind: tar::EntryType) -> Vec<u8> {
    let mut header = tar::Header::new_old();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_size(6);
    header.set_entry_type(kind);
    header.set_cksum();
    let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(vec![], flate2::Compression::fast()));
    builder.append(&header, &b"packed"[..]).unwrap();
    builder.into_inner().unwrap().finish().unwrap()
}

#[test]
fn only_urls_with_a_getter_or_a_known_scheme_are_remote() {
    for source in
        ["git::ssh://git@h/r.git@a", "https://h/a", "S3://b/k", "gcs::https://h/a", "http://[::1]/a"]
    {
        assert!(is_remote(source), "{source}");
    }
    for source in ["a.yaml", "/a/b", "oci://h/chart", "stable/nginx", "file:///a", "./a::b"] {
        assert!(!is_remote(source), "{source}");
    }
}

#[test]
fn every_kind_of_ref_and_path_finds_its_file() {
    let repository = Repository::new();
    let first = repository.commit("one");
    repository.git(&["tag", "-a", "v1", "-m", "v1"]);
    repository.git(&["branch", "feature/x"]);
    repository.commit("two");
    for reference in [&first[..8], "v1", "feature/x", "refs/tags/v1", "origin/feature/x", &first] {
        assert_eq!(read(&repository.source(&format!("@sub/a.yaml?ref={reference}"))).unwrap(), "one");
    }
    for rest in ["@/sub/a.yaml", "//sub/a.yaml?ref=main", "//sub@a.yaml?depth=1&cache=false"] {
        assert_eq!(read(&repository.source(rest)).unwrap(), "two");
    }
    assert!(Fetcher::default().locate(&repository.source("@sub/*.yaml")).unwrap().ends_with("sub/*.yaml"));
}

#[test]
fn a_branch_is_checked_once_a_run_and_served_from_the_cache_offline() {
    let repository = Repository::new();
    let first = repository.commit("one");
    let (source, fetcher) = (repository.source("@sub/a.yaml?ref=main"), Fetcher::default());
    let pinned = repository.source(&format!("@sub/a.yaml?ref={first}&cache=false"));
    let path = fetcher.locate(&source).unwrap();
    repository.commit("two");
    assert_eq!(fetcher.locate(&source).unwrap(), path);
    assert_eq!(read(&source).unwrap(), "two");
    drop(repository);
    assert_eq!(read(&source).unwrap(), "two");
    assert_eq!(read(&pinned).unwrap(), "one");
    assert!(
        read(&format!("{source}&cache=false")).unwrap_err().message().starts_with("cannot fetch file://")
    );
}

#[test]
fn a_missing_ref_is_told_from_a_missing_repository() {
    let repository = Repository::new();
    repository.commit("one");
    let locate = |rest: &str| Fetcher::default().locate_optional(&repository.source(rest));
    for reference in ["develop", "abcdef12", &"1".repeat(40)] {
        assert_eq!(locate(&format!("@a?ref={reference}")).unwrap(), None);
    }
    assert!(locate("/absent@a?ref=main").is_err());
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (source, reason) in [
        ("gcs::http://127.0.0.1/b/k", "`gcs::` is not supported, only git, http, https and s3"),
        ("git::file:///r@a?lfs=1", "the parameter `lfs` is not supported"),
        ("git::file:///r@a?ref=--all", "`--all` is not the name of a branch, a tag or a commit"),
        ("git::file:///r@a/../../b", "`a/../../b` leads out of what is fetched"),
        ("http::http://127.0.0.1/a.tar.xz@b", "only tar, tar.gz and zip archives can be unpacked"),
    ] {
        assert!(read(source).unwrap_err().message().ends_with(reason), "{source}");
    }
}

#[test]
fn get_tries_again_and_send_does_not() {
    let server = Server::new(|number, request| match number {
        0 | 1 => (503, vec![]),
        2 => (429, vec![]),
        _ => (200, has_password(request).to_string().into()),
    });
    assert_eq!(http::send(&http::Request::get(&server.url)).unwrap().status, 503);
    assert_eq!(http::get(&server.url_with_password()).unwrap(), b"true");
}

#[test]
fn errors_show_no_credentials() {
    let server = Server::new(|_, _| (500, vec![]));
    let error = http::get(&format!("{}/a?token=t0p", server.url_with_password())).unwrap_err();
    let expected = format!(
        "cannot fetch {}/a?token=(hidden): the server answered 500 Internal Server Error",
        server.url
    );
    assert_eq!(error.message(), expected);
    assert_eq!(http::show("git::https://ci:a/b@host/r.git@f?ref=v1"), "git::https://host/r.git@f?ref=v1");
}

#[test]
fn a_web_file_is_fresh_and_its_copy_is_used_only_in_an_outage() {
    let server = Server::new(|number, _| match number {
        0 | 1 => (200, number.to_string().into()),
        2 => (404, vec![]),
        _ => (502, vec![]),
    });
    let source = format!("{}/dir/my%20values.yaml", server.url);
    assert_eq!([read(&source).unwrap(), read(&source).unwrap()], ["0", "1"]);
    assert!(read(&source).unwrap_err().message().ends_with("404 Not Found"));
    assert_eq!(read(&source).unwrap(), "1");
    assert!(read(&format!("{source}?cache=false")).unwrap_err().message().ends_with("502 Bad Gateway"));
}

#[test]
fn archives_are_unpacked_and_checked() {
    let mut zip = zip::ZipWriter::new(Cursor::new(vec![]));
    zip.start_file("d/a.yaml", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(b"zipped").unwrap();
    let (zip, tar) = (zip.finish().unwrap().into_inner(), tarball("d/a.yaml", tar::EntryType::Regular));
    let checksum = cache::digest(&tar);
    let server =
        Server::new(move |_, request| (200, if request.url() == "/x.zip" { &zip } else { &tar }.clone()));
    let read = |rest: &str| read(&format!("http::{}/{rest}", server.url));
    assert_eq!(read("x.zip//d@a.yaml").unwrap(), "zipped");
    assert_eq!(read(&format!("x@d/a.yaml?archive=tgz&checksum=sha256:{checksum}")).unwrap(), "packed");
    assert!(read("x.tgz@d/a.yaml?checksum=sha256:00").unwrap_err().message().ends_with("not 00"));
}

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("inner");
    for bytes in [tarball("../out", tar::EntryType::Regular), tarball("link", tar::EntryType::Symlink)] {
        assert!(archive::unpack("x", archive::Format::TarGz, &bytes, &folder).is_err());
    }
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}

#[test]
fn each_form_of_s3_address_names_the_same_object() {
    for (url, flag) in [
        ("s3://my.bucket/d/k.yaml", ""),
        ("https://my.bucket.s3.amazonaws.com/d/k.yaml", ""),
        ("https://my.bucket.s3.us-east-2.amazonaws.com/d/k.yaml", "--region=us-east-2"),
        ("https://s3-eu-west-1.amazonaws.com/my.bucket/d/k.yaml", "--region=eu-west-1"),
        ("http://127.0.0.1:9000/my.bucket/d/k.yaml", "--endpoint-url=http://127.0.0.1:9000"),
    ] {
        let arguments = download::s3_arguments(&url.parse().unwrap()).unwrap().join(" ");
        assert_eq!(arguments, format!("s3 cp s3://my.bucket/d/k.yaml - {flag}").trim());
    }
}

#[test]
fn an_entry_is_filled_once_and_a_failure_leaves_nothing() {
    let key = format!("{:?}", std::time::SystemTime::now());
    let fills = AtomicUsize::new(0);
    let write =
        |folder: &Path| fs::write(folder.join(fills.fetch_add(1, Ordering::SeqCst).to_string()), "").unwrap();
    let failed = cache::entry("test", &key, |folder| {
        write(folder);
        Err(Diagnostic::new("halfway"))
    });
    assert!(failed.is_err());
    let fill = |folder: &Path| {
        write(folder);
        Ok(())
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| cache::entry("test", &key, fill).unwrap());
        }
    });
    let folder = cache::entry("test", &key, fill).unwrap();
    assert_eq!(fills.into_inner(), 2);
    assert_eq!(paths::glob(&folder, "*").unwrap(), [folder.join("1")]);
    assert!(cache::list().unwrap().iter().any(|entry| folder.ends_with(entry)));
}
