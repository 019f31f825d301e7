//! What `diff` shows, and what it hides.

use super::{answering, one_release, revision};
use crate::harness::{Project, for_each_helm};

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: {{ .Values.password | quote }} }}";

#[test]
fn a_diff_shows_each_object_that_changes_and_writes_nothing() {
    for_each_helm(|helm| {
        let project = one_release("").helm(helm);
        project
            .rrun("diff --detailed-exitcode")
            .exits(2)
            .stdout_has("$NS, app, ConfigMap (v1) has been added:");
        project.kubectl("get namespace $NS").fails();
        project.rrun("apply").succeeds();
        project.rrun("diff --detailed-exitcode").succeeds().stdout_is("");
        project.rrun("diff --set text=new --context 1").succeeds().stdout_is(
            "
            Comparing release=app, chart=./charts/note, namespace=$NS
              upgrade: ConfigMap/app changes
            $NS, app, ConfigMap (v1) has changed:
              data:
            -   text: hello
            +   text: new
              kind: ConfigMap

            ",
        );
        assert_eq!(revision(&project, "app"), 1);
    });
}

#[test]
fn suppressed_changes_are_not_shown_and_still_count() {
    let project = one_release("");
    project.rrun("sync").succeeds();
    for flags in [
        "--suppress ConfigMap",
        "--suppress-output-line-regex text:",
        "--suppress-diff",
        "--output simple",
        "--diff-args '--suppress ConfigMap'",
    ] {
        project
            .rrun(&format!("diff --set text=new --detailed-exitcode {flags}"))
            .exits(2)
            .stdout_lacks("new");
    }
    assert_eq!(project.rrun("diff --set text=new --output json").json()[0]["change"], "MODIFY");
    project.rrun("diff --set text=new --color").succeeds().stdout_has("\u{1b}[32m+   text: new");
}

#[test]
fn secrets_are_hidden_on_both_sides_unless_asked_for() {
    let script = r#"
        let token = env_var("TOKEN");
        let text = if token == () { "none" } else { `token=${secret(token)}` };
        release(#{ name: "app", namespace: "$NS", chart: "./charts/note", values: [#{ text: text, password: env_var("PASSWORD") }] });
    "#;
    let project = Project::new()
        .cluster()
        .file("charts/note/templates/secret.yaml", SECRET)
        .file("deploy.rhai", script);
    let run = |variables: &str, arguments: &str| {
        project.tool("env", &format!("{variables} {} deploy.rhai {arguments}", crate::harness::RRUN))
    };
    run("TOKEN=first-token PASSWORD=first-word", "apply --debug")
        .succeeds()
        .stdout_lacks("first-")
        .stderr_lacks("first-");

    let second = "TOKEN=second-token PASSWORD=second-word";
    for arguments in ["diff", "diff --live", "plan --output json"] {
        run(second, arguments)
            .succeeds()
            .stdout_has("login")
            .stdout_lacks("first-")
            .stdout_lacks("second-")
            .stdout_lacks("c2Vjb25k");
    }
    run(second, "diff")
        .stdout_has("-   password: (hidden, before)")
        .stdout_has("+   password: (hidden, after)");
    // No longer a secret, but the deployed value was one.
    run("PASSWORD=first-word", "diff").succeeds().stdout_has("+   text: none").stdout_lacks("first-");
    run(second, "diff --show-secrets").succeeds().stdout_has("first-word").stdout_has("token=second-token");
}

#[test]
fn a_tasks_result_is_known_after_apply() {
    let script = r#"
        task(#{ name: "mint" }, |ctx| "minted");
        release(#{ name: "app", namespace: "$NS", chart: "./charts/note", needs: ["mint"], values: [|ctx| #{ text: ctx.outputs.mint }] });
    "#;
    let project = Project::new().cluster().file("deploy.rhai", script);
    project.rrun("deploy.rhai diff").succeeds().stdout_has("+   text: (known after apply)");
    project.rrun("deploy.rhai").succeeds();
    project
        .rrun("deploy.rhai plan")
        .succeeds()
        .stdout_has("known after apply: its values take the result of the task `mint`");
    project.rrun("deploy.rhai").succeeds().stdout_has("same inputs as revision 1");
}

#[test]
fn a_release_whose_crd_is_missing_can_be_compared() {
    let template = "{apiVersion: $NS.example.com/v1, kind: Bell, metadata: {name: bell}, version: {{ .Capabilities.KubeVersion.Minor | quote }} }";
    for_each_helm(|helm| {
        let project = one_release("").helm(helm).file("charts/note/templates/bell.yaml", template);
        let minor = project.kubectl("version -o json").json()["serverVersion"]["minor"].to_string();
        let run = project.rrun("diff");
        run.succeeds()
            .stdout_has("bell, Bell ($NS.example.com) has been added")
            .stdout_has(&format!("+ version: {minor}"));
        assert_eq!(run.stdout.contains("approximate"), helm == crate::harness::Helm::V4, "{run}");
    });
}

#[test]
fn interactive_shows_the_diff_and_asks() {
    let project = one_release("");
    answering(&project, "n", "apply -i")
        .succeeds()
        .stdout_has("+   text: hello")
        .stderr_has("nothing was changed");
    project.kubectl("get namespace $NS").fails();
    project.rrun("apply -i").fails().stderr_has("the question got no answer");
    answering(&project, "y", "apply -i").succeeds();
    assert_eq!(project.note("app"), "hello");
    project.rrun("apply -i").succeeds().stderr_lacks("Do you really");
}

#[test]
fn helms_error_about_a_secret_shows_none_of_its_data() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {port: {{ .Values.port }}, made: made-up-word}}";
    for_each_helm(|helm| {
        let project = one_release("").helm(helm).file("charts/note/templates/secret.yaml", secret);
        project.rrun("apply --set port=web").succeeds();
        let run = project.rrun("apply --set port=998877");
        run.fails()
            .stderr_has("login")
            .stderr_lacks("998877")
            .stderr_lacks("made-up")
            .stderr_lacks("bWFkZS11cC13b3Jk");
    });
}

#[test]
fn an_adopted_releases_secret_is_hidden_when_it_is_uninstalled() {
    let project = one_release("values: [{text: 'ref+file://word'}]").file("word", "Hidden-w0rd-5");
    project.helmfile("sync").succeeds();
    project.write(
        "helmfile.yaml",
        &project.read("helmfile.yaml").replace("values:", "installed: false, values:"),
    );
    project.rrun("diff").succeeds().stdout_has("-   text: (hidden)");
}

#[test]
fn helms_dry_run_writes_nothing_or_is_refused() {
    let project = one_release("hooks: [{events: [presync], command: 'true'}]");
    project.rrun("sync --args --dry-run").succeeds().stdout_has("helm's dry run succeeded");
    let script = r#"helmfile(); namespace("$NS");"#;
    project
        .script(script, "sync --args --dry-run")
        .fails()
        .stderr_has("would not hold back what rrun writes itself");
    project.kubectl("get namespace $NS").fails();
}
