//! `policies::allowed_contexts` holds for every write.

use super::{hook, installed, note, project};
use crate::harness::{BLUE_CONTEXT, Project, Run};

/// Staging is blue, and the current context is production's.
fn deploy(project: &Project, more: &str, arguments: &str) -> Run {
    let script = format!(
        r#"
        import "std/policies" as policies;
        environments(["staging", "production", "other"]);
        policies::allowed_contexts(#{{ production: ["rrun-sandbox"], staging: ["{BLUE_CONTEXT}"] }});
        release(#{{ name: "app", namespace: "$NS", chart: "./charts/note", kubeContext: "{BLUE_CONTEXT}" }});
        {more}
        "#
    );
    project.script(&script, arguments)
}

#[test]
fn nothing_reaches_a_forbidden_context() {
    let write = r#"|ctx| ctx.kube.label_namespace("$NS", #{ by: "script" })"#;
    let create = "kubectl create namespace $NS";
    let project = project()
        .file(
            "named.yaml",
            &format!(
                "releases: [{}]",
                note("b", &format!("kubeContext: rrun-sandbox, {}", hook("prepare", create)))
            ),
        )
        .file("file.yaml", &hook("prepare", create))
        .file(
            "args.yaml",
            &format!(
                "helmDefaults: {{args: [--kube-context=rrun-sandbox]}}\nreleases: [{}]",
                note("b", &format!("kubeContext: '{BLUE_CONTEXT}'"))
            ),
        );
    let refusal = "and not to the context `rrun-sandbox`";
    for (more, why) in [
        (r#"namespace("$NS", #{ kubeContext: "rrun-sandbox" });"#.to_owned(), refusal),
        (r#"namespace("$NS-unused");"#.into(), refusal),
        (format!(r#"task(#{{ name: "t", kubeContext: "rrun-sandbox" }}, {write});"#), refusal),
        (format!(r#"task(#{{ name: "t", needs: ["app"] }}, {write});"#), refusal),
        (format!("on_start({write});"), refusal),
        (
            r#"on_start(|ctx| ctx.exec(["kubectl", "create", "namespace", "$NS"]));"#.into(),
            "forbidden-by-allowed_contexts",
        ),
        (r#"helmfile("file.yaml");"#.into(), "forbidden-by-allowed_contexts"),
        (r#"helmfile("named.yaml");"#.into(), refusal),
        (r#"helmfile("args.yaml");"#.into(), refusal),
    ] {
        deploy(&project, &more, "-e staging").fails().stderr_has(why);
        project.kubectl("get namespace $NS").fails();
        assert_eq!(installed(&project), ["", ""], "{more}");
    }
    // What touches no cluster needs no context.
    deploy(&project, r#"on_finish(|ctx| ctx.exec(["true"]));"#, "-e staging").succeeds();
}

#[test]
fn a_server_from_a_flag_must_be_that_of_an_allowed_context() {
    let project = project();
    let server = project.kubectl("config view --minify -o jsonpath={..server}").succeeds().stdout.clone();
    deploy(&project, "", &format!("-e staging --args --kube-apiserver={server}"))
        .fails()
        .stderr_has(&format!("and not to the server {server}"));
}

#[test]
fn an_environment_that_is_not_listed_may_not_reach_anothers_context_as_the_current_one() {
    let project = project();
    let run = deploy(
        &project,
        r#"release(#{ name: "bare", namespace: "$NS", chart: "./charts/note" });"#,
        "-e other -l name=bare",
    );
    insta::assert_snapshot!(run.transcript(), @r#"
    exit code 1
    --- stdout
    RELEASE   OUTCOME  TIME  DETAIL
    $NS/bare  failed         the context `rrun-sandbox` is for production, but this is other
    --- stderr
    error: bare: the context `rrun-sandbox` is for production, but this is other
     --> deploy.rhai:5:12
      |
    5 | release(#{ name: "bare", namespace: "$NS", chart: "./charts/note" });
      |            ^^^^
      |
      = note: the script says so with `policies::allowed_contexts`
      = note: no context is named for it, so it would go to the kubeconfig's current one
      = help: give it, or its environment, a `kubeContext` that is allowed

    error: stopped before deploying anything
    "#);
}
