//! What is deployed is what the source holds now, at the version that is asked for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::charts_servers::{pack, publish};
use crate::harness::{HttpServer, Project, Response};

fn commit(project: &Project) -> String {
    for command in ["init -b main", "add .", "-c user.name=t -c user.email=t@example.com commit -m one"] {
        project.tool("git", &format!("-C common {command}")).succeeds();
    }
    project.tool("git", "-C common rev-parse --short HEAD").stdout.trim().into()
}

#[test]
fn a_branch_that_cannot_be_refreshed_is_not_deployed() {
    let project = Project::new().cluster().file("common/values.yaml", "text: old");
    let pinned = commit(&project);
    let write = |reference: &str| {
        let source = format!("git::file://{}@values.yaml?ref={reference}", project.path("common").display());
        let release = format!("{{name: a, namespace: $NS, chart: ./charts/note, values: ['{source}']}}");
        project.write("helmfile.yaml", &format!("releases: [{release}]"));
    };
    for reference in [&*pinned, "main"] {
        write(reference);
        project.rrun("template").succeeds();
    }
    std::fs::remove_dir_all(project.path("common")).unwrap();
    for command in ["apply", "sync", "diff", "plan"] {
        project
            .rrun(command)
            .fails()
            .stderr_has("may be older than what is deployed")
            .stderr_has("--skip-refresh");
    }
    project.helm_cli("status a -n $NS").fails();
    project.rrun("plan --skip-refresh").succeeds().stderr_has("may be out of date");
    write(&pinned);
    project.rrun("apply").succeeds().stderr_lacks("warning");
    assert_eq!(project.note("a"), "old");
}

#[test]
fn a_chart_whose_repository_is_unavailable_is_not_deployed() {
    let project = Project::new().cluster();
    publish(&project, &[("web", "1.0.0")]);
    let (is_down, folder) = (Arc::new(AtomicBool::new(false)), project.path("repo"));
    let server = HttpServer::new({
        let is_down = is_down.clone();
        move |request| match is_down.load(Ordering::Relaxed) {
            true => Response::new(503, ""),
            false => Response::ok(std::fs::read(folder.join(&request.path[1..])).unwrap()),
        }
    });
    let release = "{name: a, namespace: $NS, chart: shop/web, version: 1.0.0}";
    project.write(
        "helmfile.yaml",
        &format!("repositories: [{{name: shop, url: '{}'}}]\nreleases: [{release}]", server.url()),
    );
    project.rrun("template").succeeds();
    is_down.store(true, Ordering::Relaxed);
    project.rrun("apply").fails().stderr_has("pass --skip-refresh to use the cached chart");
    project.rrun("apply --skip-refresh").succeeds();
}

#[test]
fn an_archive_must_have_the_digest_of_a_fresh_index() {
    let project = Project::new();
    publish(&project, &[("web", "1.0.0"), ("other", "1.0.0")]);
    let server = HttpServer::folder(project.path("repo"));
    let releases = "[{name: a, chart: shop/web, version: 1.0.0}, {name: b, chart: shop/other}]";
    project.write(
        "helmfile.yaml",
        &format!("repositories: [{{name: shop, url: '{}'}}]\nreleases: {releases}", server.url()),
    );
    project.rrun("-l name=b template").succeeds();
    pack(&project, "web", "1.0.0", "swapped");
    for flags in ["", "--skip-refresh"] {
        let run = project.rrun(&format!("-l name=a template {flags}"));
        run.fails().stderr_has("the archive of web 1.0.0 does not have the digest");
    }
    project.helm_cli("repo index repo").succeeds();
    project.rrun("template --skip-refresh").succeeds().stdout_has("web 1.0.0 swapped");
}

#[test]
fn a_dependency_at_another_version_is_not_deployed() {
    let (project, server) = (Project::new(), HttpServer::new(|_| Response::new(404, "")));
    let archive = std::fs::read(project.path(pack(&project, "sub", "1.0.0", "old"))).unwrap();
    let project = project.bytes("common/app/charts/sub-1.0.0.tgz", archive);
    let require = |version: &str| {
        let dependency = format!("{{name: sub, version: '{version}', repository: '{}'}}", server.url());
        let chart = format!("{{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{dependency}]}}");
        project.write("common/app/Chart.yaml", &chart);
        commit(&project);
    };
    let fetched = format!("git::file://{}@app?ref=main", project.path("common").display());
    let releases =
        format!("[{{name: a, chart: '{fetched}'}}, {{name: b, chart: ./common/app, skipDeps: true}}]");
    project.write("helmfile.yaml", &format!("releases: {releases}"));

    require("2.0.0");
    project.rrun("-l name=a template").fails().stderr_has("does not hold the versions that it requires");
    project
        .rrun("-l name=b template")
        .fails()
        .stderr_has("requires `sub` 2.0.0, but its charts/sub-1.0.0.tgz is 1.0.0");
    require("^1");
    project.rrun("template").succeeds().stdout_has("sub 1.0.0 old");
}
