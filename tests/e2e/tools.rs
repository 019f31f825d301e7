//! `scripts/tools`, downloading from a stand-in for the makers' sites.

use sha2::{Digest, Sha256};

use crate::harness::{HttpServer, Project, Response, Run, repository, tools};

const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
const OS: &str = if cfg!(target_os = "macos") { "darwin" } else { "linux" };

/// Serves each kind of release: archives and bare programs, with checksums listed, bare or from GitHub's API.
fn makers(checksum: fn(&[u8]) -> String) -> (Project, HttpServer) {
    let project = ["helm", "age", "age-keygen"].iter().fold(Project::new(), |project, name| {
        project.executable(&format!("release/{name}"), &format!("#!/bin/sh\necho this is {name}\n"))
    });
    project.tool("tar", "-czf release.tar.gz release").succeeds();
    let archive = std::fs::read(project.path("release.tar.gz")).unwrap();
    let program = b"#!/bin/sh\necho this is kubectl\n";
    let server = HttpServer::new(move |request| match request.path.rsplit('/').next().unwrap() {
        "kubectl" => Response::ok(program),
        "kubectl.sha256" => Response::ok(checksum(program)),
        name if name.ends_with(".tar.gz") => Response::ok(archive.clone()),
        name if name.ends_with(".sha256sum") => {
            let file = name.trim_end_matches(".sha256sum");
            Response::ok(format!("{}  another.zip\n{}  {file}\n", sha256(b""), checksum(&archive)))
        }
        tag => {
            let asset =
                |name: String, sum| serde_json::json!({ "name": name, "digest": format!("sha256:{sum}") });
            let file = format!("age-{tag}-{OS}-{ARCH}.tar.gz");
            let assets = [asset(format!("{file}.proof"), sha256(b"")), asset(file, checksum(&archive))];
            Response::ok(format!("{:#}", serde_json::json!({ "assets": assets })))
        }
    });
    let project = ["HELM", "KUBERNETES", "GITHUB", "GITHUB_API"]
        .iter()
        .fold(project, |project, site| project.env(&format!("RRUN_{site}_URL"), server.url()));
    (project.env("RRUN_TOOLS_FROM", "makers").env("RRUN_TOOLS_DIR", "my tools"), server)
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn install(project: &Project, tools: &str) -> Run {
    project.tool(repository("scripts/tools").to_str().unwrap(), tools)
}

#[test]
fn downloads_that_match_their_checksums_are_installed_once() {
    let (project, server) = makers(sha256);
    install(&project, "helm helm3 kubectl age").succeeds();
    for link in ["bin/helm", "helm3/bin/helm", "bin/kubectl", "bin/age", "bin/age-keygen"] {
        let name = link.rsplit('/').next().unwrap();
        project.tool(&format!("my tools/{link}"), "").succeeds().stdout_is(&format!("this is {name}\n"));
    }
    let asked = server.requests();
    assert!(asked.iter().any(|request| request.path == format!("/helm-v3.19.0-{OS}-{ARCH}.tar.gz")));

    install(&project, "helm helm3 kubectl age").succeeds().stderr_is("");
    assert_eq!(server.requests().len(), asked.len());
}

#[test]
fn a_download_that_differs_from_its_checksum_is_refused_and_leaves_nothing() {
    let (project, _server) = makers(|_| sha256(b"something else"));
    for tool in ["helm", "kubectl", "age"] {
        install(&project, tool)
            .fails()
            .stderr_has(&format!("its makers publish {}", sha256(b"something else")));
    }
    project.tool("find", "'my tools' ! -type d").succeeds().stdout_is("");
}

#[test]
fn a_download_without_a_checksum_is_refused() {
    let (project, _server) = makers(|_| String::new());
    install(&project, "kubectl").fails().stderr_has("found no published checksum for");
}

#[test]
fn a_half_installed_tool_is_installed_again() {
    let (project, _server) = makers(sha256);
    install(&project, "age").succeeds();
    std::fs::remove_file(project.path("my tools/bin/age-keygen")).unwrap();
    install(&project, "age").succeeds();
    project.tool("my tools/bin/age-keygen", "").succeeds();
}

#[test]
fn an_unknown_tool_is_refused_by_name() {
    let (project, _server) = makers(sha256);
    install(&project, "hlem").fails().stderr_has("unknown tool `hlem`; the tools are: helm helm3");
}

#[test]
fn sandbox_install_gets_only_what_is_missing_and_rrun_finds_it() {
    let (project, server) = makers(sha256);
    for program in ["etcd", "kube-apiserver", "kube-controller-manager"] {
        std::os::unix::fs::symlink(tools().join("bin").join(program), project.path(program)).unwrap();
    }
    // The system's programs, without a helm that it may have.
    let link = "-c 'for name in bash curl tar gzip awk sed tr cut uname mktemp mkdir find chmod mv rm ln readlink sha256sum shasum; \
                do if found=$(command -v $name); then ln -s $found .; fi; done'";
    project.tool("sh", link).succeeds();
    let folder = project.path("");
    let project = project.env("PATH", folder);
    project.rrun("init").fails().stderr_has("run `rrun sandbox install`");
    project.rrun("sandbox install").succeeds().stderr_has("Installed helm in ");
    project.rrun("init").succeeds().stdout_has("/.local/share/rrun/tools/bin/helm");
    project.rrun("sandbox install").succeeds().stderr_has("installed already");
    assert!(server.requests().iter().all(|request| request.path.starts_with("/helm-v4")));
}
