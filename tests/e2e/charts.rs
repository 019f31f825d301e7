//! Where charts come from: repositories, registries, git, dependencies and lock files.

use crate::charts_servers::{
    PASSWORD, Registry, USER, charts, pack, private_repository, publish, tls_repository,
};
use crate::harness::{Helm, HttpServer, Project, Response, for_each_helm};

fn downloads(server: &HttpServer) -> Vec<String> {
    let paths = server.requests().into_iter().map(|request| request.path);
    let mut archives: Vec<_> = paths.filter(|path| path.ends_with(".tgz")).collect();
    archives.sort();
    archives
}

#[test]
fn a_private_repository_is_asked_for_each_version_once_and_news_are_noticed() {
    let project = Project::new().env("SHOP_CHARTS_USERNAME", USER).env("SHOP_CHARTS_PASSWORD", PASSWORD);
    publish(&project, &[("web", "1.0.0"), ("web", "1.1.0"), ("web", "2.0.0-rc.1")]);
    let server = private_repository(&project, 2);
    project.write(
        "helmfile.d/0.yaml",
        &format!("repositories: [{{name: shop-charts, url: '{}/'}}]", server.url()),
    );
    project.write(
        "helmfile.d/1.yaml",
        "
        releases:
          - {name: a, chart: shop-charts/web, version: 1.0.0}
          - {name: b, chart: shop-charts/web, version: ^1}
          - {name: c, chart: shop-charts/web}
          - {name: d, chart: shop-charts/web, devel: true}
        ",
    );
    let expected = ["web 1.0.0 first", "web 1.1.0 first", "web 1.1.0 first", "web 2.0.0-rc.1 first"];
    for mut run in [project.spawn("template"), project.spawn("template")] {
        assert_eq!(charts(run.finish().stderr_lacks("warning")), expected);
    }
    assert_eq!(charts(&project.rrun("template")), expected);
    assert_eq!(downloads(&server), ["/web-1.0.0.tgz", "/web-1.1.0.tgz", "/web-2.0.0-rc.1.tgz"]);
    assert!(server.requests().last().unwrap().headers.contains_key("if-none-match"));

    pack(&project, "web", "1.0.0", "replaced");
    publish(&project, &[("web", "1.2.0")]);
    assert_eq!(charts(&project.rrun("template --skip-refresh")), expected);
    assert_eq!(charts(&project.rrun("template"))[..2], ["web 1.0.0 replaced", "web 1.2.0 first"]);

    project.rrun("fetch -l name=b --output-dir out --output-dir-template {{.OutputDir}}").succeeds();
    assert!(project.read("out/web/Chart.yaml").contains("version: 1.2.0"));

    // After `repos`, helm's own list is enough.
    project.rrun("repos --debug").succeeds().stderr_has("--password-stdin").stderr_lacks("--password=");
    let project = project.env("SHOP_CHARTS_PASSWORD", "not-the-one");
    assert_eq!(charts(&project.rrun("template -f helmfile.d/1.yaml -l name=c")), ["web 1.2.0 first"]);
    project.rrun("template").fails().stderr_has("401 Unauthorized").stderr_lacks("not-the-one");
    project
        .rrun("template -f helmfile.d/1.yaml --chart shop-charts/wed")
        .fails()
        .stderr_has("did you mean `web`?");
}

#[test]
fn a_cached_chart_stands_in_for_an_exact_version_but_not_for_a_range() {
    let project = Project::new();
    publish(&project, &[("web", "1.0.0")]);
    let folder = project.path("repo");
    let server = HttpServer::new(move |request| match std::fs::read(folder.join(&request.path[1..])) {
        Ok(content) => Response::ok(content),
        Err(_) => Response::new(503, "").header("retry-after", "3600"),
    });
    let releases = "[{name: a, chart: r/web, version: 1.0.0}, {name: b, chart: r/web, version: 1.x}]";
    project.write(
        "helmfile.yaml",
        &format!("repositories: [{{name: r, url: '{}'}}]\nreleases: {releases}", server.url()),
    );
    project.rrun("template").succeeds();
    std::fs::remove_dir_all(project.path("repo")).unwrap();
    assert_eq!(charts(project.rrun("template -l name=a").stderr_has("is unavailable")), ["web 1.0.0 first"]);
    project.rrun("template -l name=b").fails().stderr_has("503 Service Unavailable");
}

#[test]
fn certificates_and_signatures_are_checked() {
    let mut project = Project::new();
    publish(&project, &[("web", "1.0.0")]);
    let url = tls_repository(&project);
    for helm in [Helm::V3, Helm::V4] {
        project = project.helm(helm).env("RRUN_CACHE_HOME", format!("cache-{helm:?}"));
        let template = |keys: &str| {
            let releases = "releases: [{name: a, chart: r/web}]";
            project.write(
                "helmfile.yaml",
                &format!("repositories: [{{name: r, url: '{url}', {keys}}}]\n{releases}"),
            );
            project.rrun("template")
        };
        template("").fails().stderr_has("certificate");
        assert_eq!(charts(template("caFile: ca.pem").stderr_lacks("warning")), ["web 1.0.0 first"]);
        template("skipTLSVerify: true, verify: true, keyring: keys.gpg").fails().stderr_has("keys.gpg");
    }
}

#[test]
fn a_registry_serves_tags_ranges_and_digests_and_a_moved_tag_is_noticed() {
    for_each_helm(|helm| {
        let project = Project::new().helm(helm);
        let registry = Registry::start(&project);
        let (host, digest) = (&registry.host, registry.push(&project, "web", "1.0.0", "first"));
        registry.push(&project, "web", "1.1.0", "first");
        let text = format!(
            "
            repositories:
              - {{name: r, url: '{host}/charts', oci: true, plainHttp: true, username: {USER}, password: {PASSWORD}}}
            releases:
              - {{name: a, chart: r/web, version: 1.0.0}}
              - {{name: b, chart: r/web, version: ^1}}
              - {{name: c, chart: 'oci://{host}/charts/web@{digest}'}}
              - {{name: d, chart: 'oci://{host}/charts/web:1.0.0'}}
            "
        );
        project.write("helmfile.yaml", &text);
        let run = project.rrun("template --debug");
        assert_eq!(
            charts(&run),
            ["web 1.0.0 first", "web 1.1.0 first", "web 1.0.0 first", "web 1.0.0 first"]
        );
        assert_eq!(
            run.stderr_lacks("--password").stderr_lacks("warning").stderr.matches("helm pull").count(),
            3
        );

        registry.push(&project, "web", "1.0.0", "moved");
        project.rrun("deps").succeeds();
        assert!(project.read("helmfile.lock").contains(&format!("oci://{host}/charts\n  version: 1.1.0")));
        registry.push(&project, "web", "1.2.0", "first");
        let moved = ["web 1.0.0 moved", "web 1.1.0 first", "web 1.0.0 first", "web 1.0.0 moved"];
        assert_eq!(charts(&project.rrun("template")), moved);

        project.write(
            "bare.yaml",
            &format!("releases: [{{name: a, chart: 'oci://{host}/charts/web', plainHttp: true}}]"),
        );
        project.rrun("template -f bare.yaml").fails().stderr_has("cannot pull oci://");
        project.rrun("repos").succeeds().stderr_lacks("warning");
        assert_eq!(charts(&project.rrun("template -f bare.yaml")), ["web 1.2.0 first"]);
    });
}

#[test]
fn helmfile_and_rrun_read_each_others_lock_files() {
    let project = Project::new();
    publish(&project, &[("web", "1.0.0"), ("web", "2.0.0"), ("db", "1.0.0")]);
    let server = HttpServer::folder(project.path("repo"));
    let releases = "{name: a, chart: r/web, version: ^1}, {name: b, chart: r/web}, {name: c, chart: r/db}";
    let text = format!("repositories: [{{name: r, url: '{}'}}]\nreleases: [{releases}]", server.url());
    project.write("helmfile.yaml", &text);
    project.rrun("deps").succeeds();
    publish(&project, &[("web", "1.5.0"), ("db", "1.1.0")]);
    let locked = ["web 1.0.0 first", "web 2.0.0 first", "db 1.0.0 first"];
    assert_eq!(charts(&project.helmfile("template")), locked);
    assert_eq!(charts(&project.rrun("template")), locked);

    project.rrun("deps -l name=c").succeeds();
    assert_eq!(charts(&project.rrun("template")), [locked[0], locked[1], "db 1.1.0 first"]);

    project.helmfile("deps").succeeds();
    publish(&project, &[("web", "1.6.0")]);
    assert_eq!(charts(&project.rrun("template -l name=a")), ["web 1.5.0 first"]);
    project.write("helmfile.yaml", &text.replace("^1", "^3"));
    project.rrun("template").fails().stderr_has("helmfile.lock pins no version for `web ^3`");
}

#[test]
fn a_scripts_lock_serves_all_of_its_environments() {
    let project = Project::new();
    publish(&project, &[("web", "1.0.0"), ("web", "2.0.0"), ("db", "1.0.0")]);
    let server = HttpServer::folder(project.path("repo"));
    let script = r#"
        let site = environments(#{ staging: #{ web: "*" }, production: #{ web: "^1" } });
        repository(#{ name: "r", url: "URL" });
        release(#{ name: "web", chart: "r/web", version: site.web });
        release(#{ name: "db", chart: "r/db" });
    "#;
    project.write("deploy.rhai", &script.replace("URL", &server.url()));
    let rrun =
        |environment: &str, command: &str| project.rrun(&format!("deploy.rhai -e {environment} {command}"));
    let pinned = |environment: &str| {
        charts(&rrun(environment, "template"))
            .into_iter()
            .rev()
            .collect::<Vec<_>>()
            .join(", ")
            .replace(" first", "")
    };

    let pin = |name: &str, version: &str| {
        format!("{{name: {name}, repository: '{}', version: {version}}}", server.url())
    };
    project.write("deploy.lock", &format!("dependencies: [{}, {}]", pin("web", "1.0.0"), pin("db", "1.0.0")));
    assert_eq!(pinned("staging"), "web 1.0.0, db 1.0.0");

    publish(&project, &[("web", "1.1.0"), ("db", "1.1.0")]);
    rrun("staging", "deps").succeeds();
    assert_eq!([pinned("staging"), pinned("production")], ["web 2.0.0, db 1.1.0", "web 1.0.0, db 1.0.0"]);
    rrun("production", "deps -l name=web").succeeds();
    assert_eq!([pinned("staging"), pinned("production")], ["web 2.0.0, db 1.1.0", "web 1.1.0, db 1.0.0"]);
    assert_eq!(project.read("deploy.lock").matches("- name: web").count(), 2);

    project.write("deploy.lock", &project.read("deploy.lock").replace("format: 2", "format: 3"));
    rrun("staging", "template").fails().stderr_has("a later rrun has written this lock file");

    let tenant = r#"repository(#{ name: "r", url: "URL" }); release(#{ name: env.values.name, chart: "r/web", version: env.values.range });"#;
    project.write("tenant.rhai", &tenant.replace("URL", &server.url()));
    let entries = "{path: tenant.rhai, values: [{name: a, range: ^1}]}, {path: tenant.rhai, values: [{name: b, range: ^2}]}";
    project.write("helmfile.yaml", &format!("helmfiles: [{entries}]"));
    project.rrun("deps").succeeds();
    assert_eq!(charts(&project.rrun("template")), ["web 1.1.0 first", "web 2.0.0 first"]);
}

#[test]
fn a_shared_local_chart_gets_the_dependencies_that_are_missing_or_stale() {
    let project = Project::new();
    publish(&project, &[("db", "1.0.0")]);
    let server = HttpServer::folder(project.path("repo"));
    let metadata = "
        apiVersion: v2
        name: app
        version: 1.0.0
        dependencies:
          - {name: db, version: '>=1 <2', repository: '@r', condition: db.enabled, tags: [data]}
          - {name: note, version: 0.x, repository: 'file://../note', alias: memo, import-values: [{child: a, parent: b}]}
        ";
    project.write("charts/app/Chart.yaml", metadata);
    let releases = "[{name: a, chart: ./charts/app}, {name: b, chart: charts/app}]";
    project.write(
        "helmfile.yaml",
        &format!("repositories: [{{name: r, url: '{}'}}]\nreleases: {releases}", server.url()),
    );
    project.rrun("template --skip-deps").fails().stderr_has("missing in charts/");
    for mut run in [(); 3].map(|()| project.spawn("template")) {
        assert_eq!(charts(run.finish().stdout_has("hello")), ["db 1.0.0 first"; 2]);
    }
    let asked = server.requests().len();
    publish(&project, &[("db", "1.1.0")]);
    project.write("charts/note/values.yaml", "text: edited");
    assert_eq!(charts(project.rrun("template").stdout_has("edited")), ["db 1.0.0 first"; 2]);
    assert_eq!(server.requests().len(), asked);

    // Helm refuses a Chart.lock whose digest is not its own.
    assert_eq!(charts(&project.helmfile("template")), ["db 1.0.0 first"; 2]);

    project.write("charts/app/Chart.yaml", &metadata.replace(">=1 ", ">=1.1 "));
    project.rrun("template").fails().stderr_has("charts/app/Chart.lock is out of date for `db`");
    project.rrun("deps").succeeds();
    assert_eq!(charts(&project.rrun("template --skip-deps")), ["db 1.1.0 first"; 2]);
    assert!(!project.path("charts/app/charts/db-1.0.0.tgz").exists());
}

#[test]
fn charts_come_from_git_and_from_urls() {
    let project = Project::new();
    let archive = pack(&project, "db", "1.0.0", "first");
    pack(&project, "web", "1.0.0", "first");
    let dependency = "dependencies: [{name: db, version: 1.0.0, repository: 'file://../db'}]";
    project
        .write("sources/web/Chart.yaml", &format!("apiVersion: v2\nname: web\nversion: 1.0.0\n{dependency}"));
    for step in ["init -b main", "add .", "-c user.name=test -c user.email=test@example.com commit -m charts"]
    {
        project.tool("git", &format!("-C sources {step}")).succeeds();
    }
    let server = HttpServer::folder(project.path(""));
    let from_git = format!("git::file://{}@web?ref=main", project.path("sources").display());
    let releases =
        format!("[{{name: a, chart: '{from_git}'}}, {{name: b, chart: '{}/{archive}'}}]", server.url());
    project.write("helmfile.yaml", &format!("releases: {releases}"));
    assert_eq!(charts(&project.rrun("template")), ["db 1.0.0 first", "web 1.0.0 first", "db 1.0.0 first"]);
}

#[test]
fn a_hook_that_calls_helm_finds_the_repositories() {
    let project = Project::new().executable("crds.sh", "#!/bin/sh\nhelm show chart r/web > shown\n");
    publish(&project, &[("web", "1.0.0")]);
    let server = HttpServer::folder(project.path("repo"));
    let release = "{name: a, chart: r/web, hooks: [{events: [prepare], command: ./crds.sh}]}";
    project.write(
        "helmfile.yaml",
        &format!("repositories: [{{name: r, url: '{}'}}]\nreleases: [{release}]", server.url()),
    );
    project.rrun("template").succeeds();
    assert!(project.read("shown").contains("name: web"));
}
