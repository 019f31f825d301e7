//! Bases, helmfiles and values from git, HTTP and S3.

use crate::harness::{HttpServer, Project, Response};

fn git(project: &Project, arguments: &str) {
    let identity = "-c user.name=test -c user.email=test@example.com";
    project.tool("git", &format!("-C common {identity} {arguments}")).succeeds();
}

/// A project with the repository `common`, whose tag `v1` holds a base, a helmfile and values.
fn with_repository() -> Project {
    let project = Project::new()
        .file("common/base.yaml", "environments: {default: {values: [{zone: north}]}}")
        .file("common/values.yaml.gotmpl", "text: git {{ .Release.Name }} {{ .Values.zone }}")
        .file("common/apps/app.yaml", "releases: [{name: nested, chart: ../note, values: [own/values.yaml]}]")
        .file("common/apps/own/values.yaml", "text: first");
    project.tool("cp", "-R charts/note common/note").succeeds();
    for step in ["init --initial-branch=main", "add .", "commit -m first", "tag v1"] {
        git(&project, step);
    }
    project
}

fn texts(output: &str) -> Vec<&str> {
    output.lines().filter_map(|line| line.strip_prefix("  text: ")).collect()
}

#[test]
fn remote_bases_helmfiles_and_values_render_as_under_helmfile() {
    let project = with_repository().file("site/env.yaml", "shade: blue").file("site/a/web.yaml", "text: web");
    let site = HttpServer::folder(project.path("site"));
    let (common, url) = (format!("git::file://{}", project.path("common").display()), site.url());
    project.write(
        "helmfile.yaml.gotmpl",
        &format!(
            r#"
        bases: ["{common}@base.yaml?ref=v1"]
        ---
        environments: {{default: {{values: ["{url}/env.yaml"]}}}}
        ---
        helmfiles: ["{common}@apps/app.yaml?ref=main"]
        releases:
          - {{name: a, chart: charts/note, values: ["{common}@values.yaml.gotmpl?ref=v1"]}}
          - {{name: b, chart: charts/note, values: ["{url}/a/web.yaml"]}}
          - {{name: c, chart: charts/note, values: ["{url}/a/web.yaml", {{text: "{{{{ .Values.shade }}}}"}}]}}
          - name: d
            chart: charts/note
            missingFileHandler: Warn
            missingFileHandlerConfig: {{ignoreMissingGitBranch: true}}
            values: ["{common}@values.yaml.gotmpl?ref=absent"]
    "#
        ),
    );
    let ours = project.rrun("template");
    assert_eq!(
        texts(&ours.succeeds().stdout),
        [r#""first""#, r#""git a north""#, r#""web""#, r#""blue""#, r#""hello""#]
    );
    assert_eq!(site.requests().len(), 2, "each file is fetched once a run");
    assert_eq!(texts(&ours.stdout), texts(&project.helmfile("template").succeeds().stdout));

    project.write("common/apps/own/values.yaml", "text: second");
    git(&project, "commit -am second");
    project.rrun("template -l name=nested").succeeds().stdout_has("second");
    std::fs::remove_dir_all(project.path("common")).unwrap();
    project.rrun("template -l name=nested").succeeds().stdout_has("second").stderr_has("may be out of date");

    let project = project.env("HELMFILE_DISABLE_INSECURE_FEATURES", "true");
    project.rrun("list").fails().stderr_has("forbids the remote source").stderr_has("helmfile.yaml.gotmpl:1");
}

#[test]
fn git_signs_in_with_the_users_helper_or_what_the_address_holds() {
    let project = with_repository().executable(
        "ssh",
        "#!/bin/sh\ngrep -q my-key \"$2\" && for last; do :; done && exec sh -c \"$last\"\n",
    );
    git(&project, "update-server-info");
    let root = project.path("common");
    let server = HttpServer::new(move |request| match request.headers.get("authorization").map(|it| &**it) {
        // ci:stored
        Some("Basic Y2k6c3RvcmVk") => std::fs::read(root.join(&request.path.split('?').next().unwrap()[1..]))
            .map_or_else(|_| Response::new(404, ""), Response::ok),
        _ => Response::new(401, "").header("WWW-Authenticate", "Basic realm=\"git\""),
    });
    project.tool("git", "config --global credential.helper '!f() { echo password=stored; }; f'").succeeds();
    let over_http = format!("git::{}/.git@base.yaml", server.url().replace("://", "://ci@"));
    let over_ssh =
        format!("git::ssh://127.0.0.1{}@apps/app.yaml?sshkey=bXkta2V5", project.path("common").display());
    project.write("helmfile.yaml", &format!("bases: ['{over_http}']\nhelmfiles: ['{over_ssh}']"));
    let ssh = project.path("ssh");
    // The test's server can leave one of several connections that open at once unanswered.
    let project = project.env("GIT_HTTP_MAX_REQUESTS", "1");
    let project = project.env("GIT_SSH_COMMAND", ssh).env("GIT_SSH_VARIANT", "simple");
    project.rrun("list").succeeds().stdout_has("nested");
    assert_eq!(std::fs::read_dir(project.temp_dir()).unwrap().count(), 0, "the key is removed");

    project.tool("git", "config --global credential.helper '!f() { echo password=wrong; }; f'").succeeds();
    project.rrun("cache cleanup").succeeds();
    project.write(
        "helmfile.yaml",
        &format!(
            "helmfiles: ['{}']",
            over_http.replace("ci@", "ci:stored@").replace("base.yaml", "apps/app.yaml")
        ),
    );
    project.rrun("list").succeeds().stdout_has("nested");
    project.tool("sh", "-c 'grep -r stored ~/.cache/rrun --include=config --include=FETCH_HEAD'").exits(1);
}

#[test]
fn s3_is_read_through_the_users_cli() {
    let aws = r#"
        #!/bin/sh
        [ "$*" = "s3 cp s3://config/api.yaml - --region=eu-west-1" ] && exec echo "text: $AWS_PROFILE"
        echo "download failed: An error occurred (403): Forbidden" >&2; exit 1
    "#;
    let project =
        Project::new().executable("own/aws", aws).env("RRUN_TOOLS", "own").env("AWS_PROFILE", "deploy");
    let helmfile =
        |key: &str| format!("releases: [{{name: a, chart: charts/note, values: ['s3://config/{key}']}}]");
    project.write("helmfile.yaml", &helmfile("api.yaml?region=eu-west-1"));
    project.rrun("template").succeeds().stdout_has(r#"text: "deploy""#);
    project.write("helmfile.yaml", &helmfile("other.yaml"));
    project
        .rrun("template")
        .fails()
        .stderr_has("cannot fetch s3://config/other.yaml")
        .stderr_has("Forbidden");
}

#[test]
fn a_failure_names_the_place_and_no_credential() {
    let server = HttpServer::new(|_| Response::new(404, ""));
    let address =
        format!("{}/v.yaml?private_token=t0ken-77", server.url().replace("://", "://ci:p%40pa55-77@"));
    let helmfile = "releases: [{name: a, chart: charts/note, values: ['{{ requiredEnv \"ADDRESS\" }}']}]";
    let project = Project::new().env("ADDRESS", address).file("helmfile.yaml.gotmpl", helmfile);
    let run = project.rrun("--debug template");
    run.fails().stderr_has("404 Not Found").stderr_has("helmfile.yaml.gotmpl:1");
    run.stderr_lacks("pa55-77").stderr_lacks("t0ken-77");
}
