//! What a script's code may do in each phase.

use crate::harness::{HttpServer, Project, Response};

const READ_ONLY_COMMANDS: [&str; 7] =
    ["template", "lint", "list", "show-dag", "build --allow-incomplete", "write-values", "status"];

/// Tries every write there is, and says how each ended.
const TRY_WRITES: &str = r#"
    fn try_writes(ctx) {
        let note = #{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "written", namespace: "$NS" } };
        for write in [
            || ctx.kube.apply(note),
            || ctx.kube.delete("configmap", "web", "$NS"),
            || ctx.kube.label_namespace("$NS", #{ written: "yes" }),
            || ctx.kube.annotate_namespace("$NS-new", #{ written: "yes" }),
            || ctx.kube.install_crds("manifests/seal-crd.yaml"),
            || ctx.http(#{ url: env_var("URL") }),
        ] {
            try { write.call(); print("WROTE") } catch (error) { print(error) }
        }
        #{ text: `read ${ctx.kube.get("namespace", "$NS").kind}` }
    }
    release(#{ name: "web", namespace: "$NS", chart: "./charts/note", values: [try_writes] });
    on(["prepare", "preapply", "presync", "postsync", "preuninstall", "postuninstall", "cleanup"], try_writes);
    task(#{ name: "job" }, try_writes);
    on_start(try_writes);
    on_finish(try_writes);
"#;

#[test]
fn read_only_commands_leave_the_cluster_untouched_whatever_hooks_try() {
    let server = HttpServer::new(|_| Response::ok(""));
    let project = Project::scenario("crds-and-namespace-label").cluster().env("URL", server.url());
    project.helm_cli("install web charts/note -n $NS --create-namespace").succeeds();
    let state = || {
        let objects =
            "namespace/$NS namespace/$NS-new crd/seals.$NS.example.com configmap/web configmap/written";
        let found = project.kubectl(&format!("get {objects} -n $NS --ignore-not-found -o yaml"));
        found.succeeds().stdout.clone() + &project.helm_cli("history web -n $NS").stdout
    };
    let before = state();
    for command in READ_ONLY_COMMANDS {
        project.script(TRY_WRITES, command).succeeds().stderr_lacks("WROTE");
    }
    let run = project.script(TRY_WRITES, "template");
    run.stdout_has("read Namespace");
    for place in ["in a prepare hook", "in a release's values", "in a cleanup hook"] {
        assert_eq!(run.stderr.matches(&format!("is not allowed {place}")).count(), 6, "{run}");
    }
    assert_eq!((state(), server.requests().len()), (before.clone(), 0));

    // The same calls do write where they may, so it was the gate that stopped them.
    let run = project.script(TRY_WRITES, "sync -l name=job");
    assert_eq!(run.succeeds().stderr.matches("[job] WROTE").count(), 6, "{run}");
    assert_ne!(state(), before);
}

#[test]
fn a_refusal_names_the_phase_in_which_the_call_belongs() {
    let project = Project::new();
    for (code, refusal, remedy) in [
        (
            r#"on("prepare", |ctx| ctx.kube.label_namespace("a", #{}));"#,
            "`ctx.kube.label_namespace` is not allowed in a prepare hook",
            "it belongs in a preapply, presync, postsync",
        ),
        (
            r#"on("prepare", |ctx| release(#{ name: "late", chart: "x" }));"#,
            "`release` is not allowed in the prepare phase",
            "at the top level",
        ),
        (
            r#"transform(|r| { on("presync", |ctx| 1); r });"#,
            "`on` is not allowed in `transform`",
            "at the top level",
        ),
        (r#"ctx.exec(["true"]);"#, "there is no `ctx` here", "use it in a hook or a task"),
    ] {
        let script = format!("release(#{{ name: \"web\", chart: \"./charts/note\" }});\n{code}");
        project.script(&script, "lint").fails().stderr_in_order(&[refusal, "deploy.rhai:2", remedy]);
    }
}
