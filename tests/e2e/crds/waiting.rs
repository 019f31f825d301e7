//! Waiting for kinds and for objects, and not waiting where it cannot help.

use super::{chart, crd, installed, object};
use crate::harness::{Project, for_each_helm};

#[test]
fn a_release_waits_for_the_kind_that_an_operator_makes() {
    for_each_helm(|helm| {
        for command in ["sync", "apply"] {
            let project = Project::scenario("crd-chain").helm(helm).cluster();
            let mut running = project.spawn(command);
            running
                .wait_for_stderr("[warden-rules] waiting for the kind OwnerRule (rules.$NS.example.com/v1)");
            project.kubectl("apply -f manifests/generated-crd.yaml").succeeds();
            running.finish().succeeds().stderr_lacks("warning");
            project.kubectl("get ownerrules.rules.$NS.example.com every-team -n $NS").succeeds();
        }
    });
}

#[test]
fn the_operator_chain_example_installs_in_one_run() {
    let project = Project::example("operator-chain").cluster();
    project.rrun("rehearse.rhai").succeeds().stderr_lacks("warning");
    project.kubectl("get requiredlabels.constraints.gate.example.com owner").succeeds();
    project.rrun("diff --detailed-exitcode").succeeds();
}

#[test]
fn a_kind_that_cannot_come_in_time_is_an_error_that_says_why() {
    for_each_helm(|helm| {
        let project = chart(chart(Project::new().helm(helm).cluster(), "user"), "owner")
            .file("user/templates/kiln.yaml", &object("Kiln", ""))
            .file("owner/crds/kiln.yaml", &crd("Kiln", &[]));
        let sync = |user: &str, other: &str| {
            let user = format!("{{name: user, namespace: $NS, chart: ./user, {user}}}");
            project.write("helmfile.yaml", &format!("releases: [{user}, {{namespace: $NS, {other}}}]"));
            project.rrun("sync")
        };
        let run = sync("timeout: 600", "name: owner, chart: ./owner");
        run.fails().stderr_has("the CRD of Kiln ($NS.example.com/v1) belongs to `$NS/owner`");
        run.stderr_has("add to `user`: needs: [$NS/owner]").stderr_has("stopped before deploying anything");
        assert!(installed(&project).is_empty());

        let run = sync("timeout: 600", "name: note, chart: ./charts/note, installed: true, needs: [user]");
        run.fails().stderr_has("nothing comes before this release").stderr_lacks("waiting");

        let run = sync("timeout: 1, needs: [note]", "name: note, chart: ./charts/note");
        run.fails().stderr_in_order(&["waiting for the kind Kiln", "does not serve Kiln", "waited 1s"]);

        sync("needs: [owner]", "name: owner, chart: ./owner").succeeds();
    });
}

#[test]
fn wait_for_takes_an_object_a_condition_or_a_function_and_says_what_it_saw() {
    let status = "status: {type: object, x-kubernetes-preserve-unknown-fields: true}, spec: {";
    let project =
        Project::new().cluster().file("kiln.yaml", &crd("Kiln", &[]).replace("spec: {", status)).file(
            "lit.json",
            r#"{"status": {"heat": 900, "conditions": [{"type": "Ready", "status": "True"}]}}"#,
        );
    let script = |body: &str| {
        let task = r#"
            namespace("$NS");
            task(#{ name: "fire" }, |ctx| {
                let kiln = #{ apiVersion: "$NS.example.com/v1", kind: "Kiln", metadata: #{ name: "main", namespace: "$NS" } };
                BODY
            });
        "#;
        project.write("deploy.rhai", &task.replace("BODY", body));
        project.spawn("deploy.rhai")
    };
    let cold = r#"
                ctx.kube.install_crds("kiln.yaml");
                ctx.kube.apply(merge(kiln, #{ status: #{ conditions: [#{ type: "Ready", status: "False", reason: "Cold" }] } }));
                ctx.kube.wait_for(kiln);
                ctx.kube.wait_for(kiln, "Ready=False");
                ctx.kube.wait_for(kiln, "Ready", 1);
    "#;
    let seen = "gave up waiting for Kiln `$NS/main` after 1s; last seen: Ready=False (Cold)";
    script(cold).finish().fails().stderr_has(seen);
    let absent = r#"ctx.kube.wait_for("configmap", "none", #{ namespace: "$NS", timeout: "1s" });"#;
    script(absent).finish().fails().stderr_has("last seen: absent");

    let mut running = script(
        r#"
                print("cold");
                ctx.kube.wait_for("kilns.$NS.example.com", "main", "Ready", #{ namespace: "$NS", timeout: "4m" });
                let hot = ctx.kube.wait_for(#{ kind: "kilns.$NS.example.com", name: "main", namespace: "$NS" }, |o| o.status.heat > 800);
                print(`heat ${hot.status.heat}`);
                ctx.kube.wait_for(kiln, "deleted");
        "#,
    );
    running.wait_for_stderr("[fire] cold");
    project.kubectl("patch kilns.$NS.example.com main -n $NS --type merge --patch-file lit.json").succeeds();
    running.wait_for_stderr("[fire] heat 900");
    project.kubectl("delete kilns.$NS.example.com main -n $NS").succeeds();
    running.finish().succeeds();
}
