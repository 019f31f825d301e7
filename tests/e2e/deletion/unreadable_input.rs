//! Input that cannot be read is never taken for input that declares nothing.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use crate::harness::{HttpServer, Project, RRUN, Response, Run};

const RELEASE: &str = "releases: [{name: web, namespace: $NS, chart: ./charts/note}]";

/// Runs rrun while the path `locked` has this mode. Root reads anything, so it gives that privilege up.
fn with_mode(project: &Project, locked: &str, mode: u32, arguments: &str) -> Run {
    let path = project.path(locked);
    let before = path.metadata().unwrap();
    fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
    let run = match before.uid() {
        0 => project
            .tool("setpriv", &format!("--bounding-set -dac_override,-dac_read_search {RRUN} {arguments}")),
        _ => project.rrun(arguments),
    };
    fs::set_permissions(&path, before.permissions()).unwrap();
    run
}

fn project() -> Project {
    Project::new()
        .file("apps/a/helmfile.yaml", "releases: [{name: a, chart: ../../charts/note}]")
        .file("apps/b/helmfile.yaml", "releases: [{name: b, chart: ../../charts/note}]")
        .file("apps/b/values.yaml", "text: b")
        .file("apps/b/plain/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}")
        .file("apps/b/module.rhai", "let b = 1;")
}

#[test]
fn a_folder_that_cannot_be_read_is_an_error_wherever_it_is_named() {
    let project = project();
    let helmfiles = [
        "helmfiles: [apps/*/helmfile.yaml]",
        "helmfiles: [apps/b/helmfile.yaml]",
        "helmfiles: [apps/b]",
        "environments: {default: {values: [apps/b/values.yaml]}}",
        "releases: [{name: a, chart: ./charts/note, values: [apps/b/values.yaml]}]",
        "releases: [{name: a, chart: apps/b/plain}]",
        "releases: [{name: a, chart: ./apps}]",
        "# {{ readDirEntries \"apps/b\" }}",
        "# {{ isFile \"apps/b/values.yaml\" }}",
    ];
    for text in helmfiles {
        project.write("helmfile.yaml.gotmpl", &format!("missingFileHandler: Warn\n{text}"));
        // With the second mode, the folder can be listed and its files cannot be examined.
        for mode in [0o000, 0o400] {
            with_mode(&project, "apps/b", mode, "template")
                .fails()
                .stderr_has("permission denied")
                .stdout_is("");
        }
    }
    let scripts = [
        r#"glob("apps/*/helmfile.yaml");"#,
        r#"glob("**/*.yaml");"#,
        r#"glob("apps/b/values.yaml");"#,
        r#"import "./apps/b/module" as b;"#,
        r#"manifests(#{ name: "a", files: "apps/*/plain" });"#,
    ];
    for text in scripts {
        project.write("deploy.rhai", text);
        with_mode(&project, "apps/b", 0, "deploy.rhai template").fails().stderr_has("permission denied");
    }
}

#[test]
fn an_unreadable_folder_that_no_pattern_enters_does_no_harm() {
    let project = project().file("helmfile.yaml", "helmfiles: ['apps/[a]/*.yaml']");
    with_mode(&project, "apps/b", 0, "template").succeeds().stdout_has("name: a");
}

#[test]
fn a_dangling_link_is_not_a_missing_file() {
    let project = project();
    symlink("nowhere", project.path("apps/c")).unwrap();
    for entry in ["apps/*/helmfile.yaml", "apps/c/helmfile.yaml", "apps/c"] {
        project.write("helmfile.yaml", &format!("missingFileHandler: Warn\nhelmfiles: [{entry}]"));
        project.rrun("list").fails().stderr_has("cannot read apps/c: the symbolic link is dangling");
    }
}

#[test]
fn nothing_is_pruned_by_the_cached_copy_of_a_remote_helmfile() {
    let mut answers = [Response::ok("releases: []")].into_iter();
    let server = HttpServer::new(move |_| answers.next().unwrap_or_else(|| Response::new(503, "")));
    let nested = format!("helmfiles: ['{}/team.yaml']", server.url());
    let project = Project::new().cluster().file("helmfile.yaml", &format!("{nested}\n{RELEASE}"));
    project.rrun("apply --stack $NS").succeeds();
    project.write("helmfile.yaml", &nested);
    let run = project.rrun("apply --stack $NS --prune --yes --skip-refresh");
    run.fails().stderr_has("team.yaml could not be fetched, and its cached copy may be out of date");
    assert_eq!(project.note("web"), "hello");
}
