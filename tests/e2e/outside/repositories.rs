//! Repositories and dependencies that helm gets along with.

use std::net::TcpListener;

use crate::charts_servers::{PASSWORD, Registry, USER, charts, publish};
use crate::harness::{HttpServer, Project, Request, Response, for_each_helm};

fn from(url: &str) -> String {
    format!("repositories: [{{name: r, url: '{url}'}}]\nreleases: [{{name: a, chart: r/web}}]")
}

fn served_by(answer: impl Fn(&Request, Response) -> Response + Send + 'static) -> (Project, HttpServer) {
    let project = Project::new();
    publish(&project, &[("web", "1.0.0")]);
    let folder = project.path("repo");
    let server = HttpServer::new(move |request| {
        let name = request.path.rsplit('/').next().unwrap();
        answer(request, Response::ok(std::fs::read(folder.join(name)).unwrap_or_default()))
    });
    project.write("helmfile.yaml", &from(&server.url()));
    (project, server)
}

fn is_from_helm(request: &Request) -> bool {
    request.headers["user-agent"].starts_with("Helm/")
}

#[test]
fn an_archive_is_taken_as_it_comes_after_a_redirect_and_past_a_proxy_for_others() {
    let (project, server) = served_by(|request, file| match request.path.as_str() {
        "/web-1.0.0.tgz" => Response::new(302, "").header("location", "store/web-1.0.0.tgz"),
        "/index.yaml" => file,
        _ => file.header("content-encoding", "gzip"),
    });
    let proxy = HttpServer::new(|_| Response::new(403, ""));
    let project = project.env("ALL_PROXY", proxy.url()).env("HTTP_PROXY", proxy.url());
    assert_eq!(charts(&project.rrun("template")), ["web 1.0.0 first"]);
    assert!(proxy.requests().is_empty() && !server.requests().iter().any(is_from_helm));
}

#[test]
fn helm_fetches_what_a_server_gives_only_to_helm() {
    for status in [403, 200] {
        let (project, _server) = served_by(move |request, file| {
            if is_from_helm(request) { file } else { Response::new(status, "<html>Sign in</html>") }
        });
        assert_eq!(charts(&project.rrun("template")), ["web 1.0.0 first"]);
    }
}

#[test]
fn a_silent_repository_or_registry_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (project, address) = (Project::new().env("RRUN_DOWNLOAD_TIMEOUT", "1"), silent.local_addr().unwrap());
    let registry =
        format!("releases: [{{name: a, chart: 'oci://{address}/web', version: 1.0.0, plainHttp: true}}]");
    for helmfile in [from(&format!("http://{address}")), registry] {
        project.write("helmfile.yaml", &helmfile);
        project.rrun("template").fails().stderr_has("has sent nothing for 1s");
    }
}

#[test]
fn an_index_that_points_into_a_registry_gets_that_registrys_login() {
    for_each_helm(|helm| {
        let project = Project::new().helm(helm);
        let registry = Registry::start(&project);
        registry.push(&project, "web", "1.0.0", "pushed");
        let (host, server) = (&registry.host, HttpServer::folder(project.path("repo")));
        project.write("repo/index.yaml", &format!("{{apiVersion: v1, entries: {{web: [{{version: 1.0.0, urls: ['oci://{host}/charts/web:1.0.0']}}]}}}}"));
        let login = format!(
            "{{name: hub, url: '{host}', oci: true, plainHttp: true, username: {USER}, password: {PASSWORD}}}"
        );
        project.write(
            "helmfile.yaml",
            &from(&server.url()).replace("repositories: [", &format!("repositories: [{login}, ")),
        );
        assert_eq!(charts(&project.rrun("template")), ["web 1.0.0 pushed"]);

        project.write(
            "helmfile.yaml",
            &format!("repositories: [{login}]\nreleases: [{{name: a, chart: hub/charts/web}}]"),
        );
        registry.push(&project, "web", "1.1.0", "pushed");
        project.write(
            "helmfile.lock",
            &format!("dependencies: [{{name: web, repository: 'oci://{host}/charts', version: 1.0.0}}]"),
        );
        assert_eq!(charts(&project.rrun("template")), ["web 1.0.0 pushed"]);
    });
}

#[test]
fn a_folder_of_values_is_not_taken_for_the_chart_of_its_name() {
    let (project, _server) = served_by(|_, file| file);
    project.write("r/web/values.yaml", "replicas: 1");
    assert_eq!(charts(&project.rrun("template")), ["web 1.0.0 first"]);
    project.write("r/web/map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: local}}");
    std::fs::remove_file(project.path("r/web/values.yaml")).unwrap();
    project.rrun("template").succeeds().stdout_has("local");
}

#[test]
fn dependencies_of_local_dependencies_are_built_at_their_very_build() {
    let project = Project::new().file("helmfile.yaml", "releases: [{name: a, chart: ./outer}]");
    publish(&project, &[("db", "1.0.0+b1"), ("db", "1.0.0+b2")]);
    let server = HttpServer::folder(project.path("repo"));
    let chart = |name: &str, dependency: &str| {
        project.write(
            &format!("{name}/Chart.yaml"),
            &format!("{{apiVersion: v2, name: {name}, version: 1.0.0, dependencies: [{dependency}]}}"),
        )
    };
    let db = |build: &str| format!("{{name: db, version: 1.0.0+{build}, repository: '{}'}}", server.url());
    chart("outer", "{name: middle, version: 1.0.0, repository: 'file://../middle'}");
    chart("middle", "{name: inner, version: 1.0.0, repository: 'file://../inner'}");
    chart("inner", &db("b1"));
    assert_eq!(charts(&project.rrun("template")), ["db 1.0.0+b1 first"]);
    assert!(!project.path("inner/charts").exists());

    project.helm_cli("dependency build middle").succeeds();
    std::fs::rename(project.path("inner"), project.path("gone")).unwrap();
    project.rrun("template").succeeds().stderr_has("there is no chart in inner");

    for build in ["b1", "b2"] {
        chart("outer", &db(build));
        std::fs::remove_file(project.path("outer/Chart.lock")).unwrap();
        assert_eq!(charts(&project.rrun("template")), [format!("db 1.0.0+{build} first")]);
    }
}
