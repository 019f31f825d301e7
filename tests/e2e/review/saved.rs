//! `plan --out` and `apply --plan`.

use insta::assert_snapshot;

use super::edit;
use crate::harness::{BLUE_CONTEXT, Project, for_each_helm};
use crate::secrets::encrypted;

const TWO: &str = "
    releases:
      - {name: a, namespace: $NS, chart: ./charts/note, values: [{text: first}]}
      - {name: b, namespace: $NS, chart: ./charts/note, needs: [a], hooks: [{events: [presync], command: ./hook.sh}]}
";

fn two() -> Project {
    Project::new().cluster().file("helmfile.yaml", TWO).executable("hook.sh", "#!/bin/sh\n")
}

#[test]
fn what_was_planned_is_applied_once() {
    for_each_helm(|helm| {
        let drawn = "{kind: ConfigMap, apiVersion: v1, metadata: {name: {{ randAlpha 9 | lower }}}, data: {a: {{ now.UnixNano | quote }}}}";
        let project = two().helm(helm).file("charts/note/templates/drawn.yaml", drawn);
        project.write("a.yaml.gotmpl", "text: x{{ randAlpha 9 }} {{ now.UnixNano }}");
        edit(&project, "helmfile.yaml", "{text: first}", "a.yaml.gotmpl");
        project.rrun("plan --out plan.json").succeeds();
        project.rrun("apply --plan plan.json").succeeds().outcomes_are("$NS/a changed, $NS/b changed");
        assert_snapshot!(project.rrun("apply --plan plan.json").transcript(), @"
        exit code 1
        --- stdout
        RELEASE  OUTCOME    TIME  DETAIL
        $NS/a    cancelled        not started
        $NS/b    cancelled        not started
        --- stderr

        error: the saved plan no longer holds, so nothing was changed
         |
         = note: $NS/a: it was not installed, and is now at revision 1 (deployed)
         = note: $NS/b: it was not installed, and is now at revision 1 (deployed)
         = help: run `plan --out` again, and review the new plan
        ");
    });
}

#[test]
fn nothing_is_written_if_an_input_has_moved() {
    let project = two();
    project.rrun("plan --out plan.json").succeeds();
    for (file, from, to, said) in [
        ("helmfile.yaml", "first", "second", "$NS/a: its values changed"),
        ("helmfile.yaml", "needs: [a]", "needs: [a], atomic: true", "$NS/b: its settings changed"),
        ("helmfile.yaml", "name: b", "name: c", "$NS/b: it is in the plan, but not in this run"),
        ("helmfile.yaml", "name: b", "name: c", "$NS/c: it is not in the plan"),
        ("hook.sh", "/bin/sh", "/bin/sh -e", "$NS/b: its hooks changed"),
        ("charts/note/templates/note.yaml", "hello", "other", "$NS/b: its chart changed"),
    ] {
        edit(&project, file, from, to);
        project.rrun("apply --plan plan.json --keep-going").fails().stderr_has(said);
        edit(&project, file, to, from);
    }
    project.rrun("apply --plan plan.json --set text=x").fails().stderr_has("$NS/a: its values changed");
    project
        .rrun("apply --plan plan.json -e other")
        .fails()
        .stderr_has("the plan is for the environment `default`");
    project.kubectl(&format!("config use-context {BLUE_CONTEXT}")).succeeds();
    project.rrun("apply --plan plan.json").fails().stderr_has("$NS/a: it was planned for https://127.0.0.1:");
    project.kubectl("get namespace $NS").fails();
    project.kubectl("config use-context rrun-sandbox").succeeds();
    project.kubectl("get namespace $NS").fails();
    project.rrun("apply --plan plan.json").succeeds();
}

#[test]
fn nothing_is_written_if_the_cluster_has_moved() {
    let project = two();
    let looking = "{kind: ConfigMap, apiVersion: v1, metadata: {name: {{ .Release.Name }}-seen}, data: {a: {{ dig \"data\" \"a\" \"\" (lookup \"v1\" \"ConfigMap\" .Release.Namespace \"outside\") | quote }}}}";
    project.write("charts/note/templates/looking.yaml", looking);
    project.rrun("apply").succeeds();
    edit(&project, "helmfile.yaml", "first", "second");
    let moved = |program: &str, arguments: &str, said: &str| {
        project.rrun("plan --out plan.json").succeeds();
        project.tool(program, arguments).succeeds();
        project.rrun("apply --plan plan.json").fails().stderr_has(said);
        assert_eq!(project.note("a"), "first");
    };
    moved("kubectl", "delete configmap b -n $NS", "$NS/b: it would now also add a ConfigMap");
    moved(
        "helm",
        "rollback b 1 -n $NS",
        "$NS/b: it was at revision 1 (deployed), and is now at revision 2 (deployed)",
    );
    moved("kubectl", "create configmap outside --from-literal a=b -n $NS", "$NS/a: it renders other objects");
}

#[test]
fn a_plan_holds_no_secret_and_notices_a_changed_one() {
    let project = two().file("a.yaml", "text: x9-one").file("b.yaml", "text: x9-two");
    let project = encrypted(project, &["a.yaml", "b.yaml"]);
    edit(&project, "helmfile.yaml", "values: [{text: first}]", "secrets: [a.yaml]");
    project.rrun("plan --out plan.json").succeeds();
    let plan: serde_json::Value = serde_json::from_str(&project.read("plan.json")).unwrap();
    assert!(!plan.to_string().contains("x9-") && plan["version"] == 1, "{plan}");
    for what in ["values", "objects"] {
        assert!(plan["items"][1]["digests"][what].as_str().unwrap().starts_with("scrypt:"), "{plan}");
    }
    project.write("a.yaml", &project.read("b.yaml"));
    project
        .rrun("apply --plan plan.json")
        .fails()
        .stderr_has("$NS/a: its values changed")
        .stderr_lacks("x9-");
}

#[test]
fn what_a_task_brings_is_marked_and_the_tasks_code_is_held_to_the_plan() {
    let script = r#"
        fn token() { "from the task" }
        task(#{ name: "token" }, |ctx| token());
        release(#{ name: "a", namespace: "$NS", chart: "./charts/note", needs: ["token"], values: [|ctx| #{ text: ctx.outputs.token }] });
    "#;
    let project = Project::new().cluster();
    project.script(script, "plan --out plan.json").succeeds();
    assert!(
        project
            .read("plan.json")
            .contains(r#""knownAfterApply": "known after apply: its values take the result"#)
    );
    project
        .script(&script.replace("from the", "another"), "--plan plan.json")
        .fails()
        .stderr_has("token: its settings changed");
    project.script(script, "--plan plan.json").succeeds();
    assert_eq!(project.note("a"), "from the task");
}

#[test]
fn values_that_the_run_itself_changes_stop_their_release() {
    let project = two().file("b.yaml", "text: reviewed");
    edit(&project, "helmfile.yaml", "needs: [a]", "needs: [a], values: [b.yaml]");
    edit(
        &project,
        "helmfile.yaml",
        "values: [{text: first}]",
        "hooks: [{events: [postsync], command: sh, args: [-c, 'echo text: other > b.yaml']}]",
    );
    project.rrun("plan --out plan.json").succeeds();
    let run = project.rrun("apply --plan plan.json");
    run.fails()
        .outcomes_are("$NS/a changed, $NS/b failed")
        .stderr_has("its values are no longer those of the saved plan");
}

#[test]
fn a_planned_prune_is_not_asked_about_again() {
    let project = two();
    project.rrun("apply --stack $NS").succeeds();
    project.write(
        "helmfile.yaml",
        "releases: [{name: a, namespace: $NS, chart: ./charts/note, values: [{text: first}]}]",
    );
    project.rrun("plan --stack $NS --out plan.json").succeeds();
    project
        .rrun("apply --stack $NS --prune --plan plan.json")
        .fails()
        .stderr_has("$NS/b: it is not in the plan");
    project.rrun("plan --stack $NS --prune --out plan.json").succeeds();
    project
        .rrun("apply --stack $NS --prune --plan plan.json")
        .succeeds()
        .outcomes_are("$NS/a unchanged, $NS/b changed");
}

#[test]
fn a_file_that_is_no_plan_names_the_cause_and_is_not_overwritten() {
    let project = two();
    project
        .rrun("plan --out helmfile.yaml")
        .fails()
        .stderr_has("helmfile.yaml exists, and is not a saved plan");
    project.rrun("plan --out plan.json").succeeds();
    let plan = project.read("plan.json");
    project.rrun("plan --out plan.json --values missing.yaml").fails();
    project
        .rrun("apply --plan plan.json")
        .fails()
        .stderr_has("it is empty, as after a `plan` that has failed");
    for (text, said) in [
        (&plan[..plan.len() / 2], "is not a saved plan: EOF"),
        (&project.rrun("plan --output json").stdout, "it lacks `kind: rrun-saved-plan`"),
        (&plan.replace("\"version\": 1", "\"version\": 2"), "has version 2, and this rrun reads version 1"),
    ] {
        project.write("plan.json", text);
        project.rrun("apply --plan plan.json").fails().stderr_has(said);
    }
    project.write("plan.json", &format!("\u{feff}{}", plan.replace('\n', "\r\n")));
    project.rrun("sync --plan plan.json").fails().stderr_has("use `apply --plan`");
    project.rrun("apply --plan plan.json").succeeds();
}

#[test]
fn the_files_that_a_scripts_hook_names_and_helms_arguments_are_held_to_the_plan() {
    let script = r#"
        import "std/crds" as crds;
        helmfile();
        crds::install("name=b", "crds");
        on("presync", "name=a", |ctx| { ctx.exec(["./own.sh"]); ctx.kube.apply("own.yaml") });
    "#;
    let project = two().file("own.sh", "first").file("own.yaml", "first").file("crds/inner/a.yaml", "first");
    project.script(script, "plan --out plan.json").succeeds();
    for file in ["own.sh", "own.yaml", "crds/inner/a.yaml"] {
        edit(&project, file, "first", "second");
        project.rrun("deploy.rhai --plan plan.json").fails().stderr_has("its hooks changed");
        edit(&project, file, "second", "first");
    }
    project
        .rrun("deploy.rhai --plan plan.json --args --no-hooks")
        .fails()
        .stderr_has("(project): its settings changed");
}
