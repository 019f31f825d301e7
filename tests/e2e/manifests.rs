//! Plain objects with no Helm release around them, and declared namespaces.

use crate::crds::{crd, installed, object};
use crate::harness::{Project, for_each_helm};

fn note(name: &str, text: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{text: '{text}'}}\n")
}

#[track_caller]
fn notes_are(project: &Project, expected: &str) {
    let names = "-l !rrun/inventory --field-selector metadata.name!=kube-root-ca.crt";
    let listed =
        project.kubectl(&format!("get configmaps -n $NS {names} -o jsonpath={{.items[*].metadata.name}}"));
    listed.succeeds().stdout_is(expected);
}

const NODE: &str = r#"manifests(#{ name: "raw", namespace: "$NS", files: "raw" });"#;

#[test]
fn a_node_is_listed_compared_applied_pruned_and_destroyed() {
    const TEXT: &str = "{{$labels.pod}} <no value>";
    let pot = |spec| object("Pot", spec).replace("name: main", "name: main, namespace: $NS-pots");
    let project = Project::new()
        .cluster()
        .file("raw/a-pot.yaml", &pot("size: small"))
        .file("raw/b/notes.yaml", &(note("alert", TEXT) + &note("old", "bye")))
        .file("raw/c-crd.yaml", &crd("Pot", &["size"]))
        .file("raw/d-namespace.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-pots}}")
        .file(
            "deploy.rhai",
            r#"
            manifests(#{ name: "raw", namespace: "$NS", labels: #{ tier: "base" }, files: "raw" });
            manifests(#{ name: "inline", namespace: "$NS", needs: ["raw"],
                         objects: [#{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "inline" } }] });
            on("postsync", "tier=base", |ctx| print(`changed: ${ctx.changed}`));
            "#,
        );
    let rrun = |arguments: &str| project.rrun(&format!("deploy.rhai {arguments}"));
    rrun("list -l tier=base").succeeds().stdout_has("raw").stdout_lacks("inline");
    rrun("explain raw").succeeds().stderr_lacks("warning");
    rrun("template --skip-crds").succeeds().stdout_has(TEXT).stdout_lacks("CustomResourceDefinition");
    rrun("diff --detailed-exitcode").exits(2).stdout_has("$NS, alert, ConfigMap (v1) has been added");
    rrun("apply").succeeds().stderr_in_order(&["[raw] changed: true", "[inline] sync"]);
    assert_eq!(project.note("alert"), TEXT);
    project.helm_cli("list -q -n $NS").succeeds().stdout_is("");
    let run = rrun("apply");
    run.succeeds().stderr_has("[raw] changed: false").outcomes_are("$NS/raw unchanged, $NS/inline unchanged");

    // A new field comes together with its first use.
    project.write("raw/c-crd.yaml", &crd("Pot", &["size", "glaze"]));
    project.write("raw/a-pot.yaml", &pot("glaze: blue"));
    project.write("raw/b/notes.yaml", &note("alert", TEXT));
    rrun("diff").succeeds().stdout_has("glaze: blue").stdout_has("$NS, old, ConfigMap (v1) has been removed");
    rrun("apply -l name=raw").succeeds().stdout_has("pruned 1");
    let pots = || project.kubectl("get pots.$NS.example.com -n $NS-pots -o jsonpath={.items[*].spec}");
    pots().stdout_is(r#"{"glaze":"blue"}"#);
    notes_are(&project, "alert inline");

    for name in ["raw/a-pot.yaml", "raw/c-crd.yaml", "raw/d-namespace.yaml"] {
        std::fs::remove_file(project.path(name)).unwrap();
    }
    rrun("apply").succeeds().stdout_has("pruned 1");
    pots().succeeds().stdout_is("");
    rrun("destroy").succeeds().outcomes_are("$NS/inline changed, $NS/raw changed");
    notes_are(&project, "");
    project.kubectl("get configmaps -n $NS -l rrun/inventory -o name").succeeds().stdout_is("");
    project.kubectl("get namespace $NS-pots -o jsonpath={.status.phase}").stdout_is("Active");
    assert_eq!(installed(&project), ["pots"]);
}

#[test]
fn a_conflict_names_the_other_manager_and_is_forced_only_on_request() {
    let large = |name| note(name, &"x".repeat(600_000));
    let project =
        Project::new().cluster().file("raw/notes.yaml", &(note("mine", "a") + &large("one") + &large("two")));
    project.script(NODE, "sync").succeeds();
    project
        .kubectl(r#"patch configmap mine -n $NS --field-manager=editor -p '{"data":{"text":"b"}}'"#)
        .succeeds();
    let run = project.script(NODE, "sync");
    run.fails().stderr_has("conflict in ConfigMap `$NS/mine`: `editor` manages .data.text");
    assert_eq!(project.note("mine"), "b");
    project.script(&NODE.replace("files:", "force: true, files:"), "apply").succeeds();
    assert_eq!(project.note("mine"), "a");
}

#[test]
fn a_faulty_object_stops_the_run_before_any_write() {
    let project = Project::new().cluster();
    for (from, to, why) in [
        ("\ndata:", "\ndate:", ".date: field not declared in schema"),
        ("ConfigMap", "ConfigMop", "does not serve the kind `v1/ConfigMop`"),
        ("second", "first", "ConfigMap/first is in `raw` twice"),
    ] {
        project.write("raw/notes.yaml", &(note("first", "a") + &note("second", "b").replace(from, to)));
        project.script(NODE, "apply").fails().stderr_has(why);
    }
    project.write("raw/kustomization.yaml", "resources: [notes.yaml]");
    project.script(NODE, "apply").fails().stderr_has("name it in `kustomize`, not in `files`");
    project.kubectl("get namespace $NS").fails();
}

#[test]
fn an_object_that_moves_to_another_node_lives_on_as_that_nodes() {
    let script =
        r#"for name in ["a", "b"] { manifests(#{ name: name, namespace: "$NS", files: `${name}.yaml` }); }"#;
    let project = Project::new()
        .cluster()
        .file("a.yaml", &(note("a", "x") + &note("moving", "x")))
        .file("b.yaml", &note("b", "x"));
    project.script(script, "apply").succeeds();
    let uid = || {
        project.kubectl("get configmap moving -n $NS -o jsonpath={.metadata.uid}").succeeds().stdout.clone()
    };
    let first = uid();

    project.write("b.yaml", &(note("b", "x") + &note("moving", "x")));
    project.script(script, "apply").fails().stderr_has("ConfigMap/moving in $NS has two owners");
    project.write("b.yaml", &(note("b", "x") + &note("moving", "changed")));
    project.write("a.yaml", &note("a", "x"));
    project.script(script, "apply -l name=a").succeeds();
    project.script(script, "apply").succeeds();
    assert_eq!((uid(), project.note("moving")), (first, "changed".into()));
    project.script(script, "destroy").succeeds();
    notes_are(&project, "");
}

#[test]
fn an_object_that_was_never_applied_is_never_pruned() {
    let project = Project::new().cluster().file("theirs.yaml", &note("theirs", "x"));
    project.kubectl("create namespace $NS").succeeds();
    project.kubectl("create -n $NS -f theirs.yaml").succeeds();
    let homeless = note("homeless", "x").replace("name: homeless", "name: homeless, namespace: $NS-none");
    project.write("raw/notes.yaml", &(note("made", "x") + &homeless + &note("theirs", "x")));
    project.script(NODE, "apply").fails().stderr_has("$NS-none");
    notes_are(&project, "made theirs");
    project.script(NODE, "destroy").succeeds();
    notes_are(&project, "theirs");
}

#[test]
fn a_declared_namespace_comes_first_and_keeps_others_labels() {
    let script = r#"
        release(#{ name: "web", namespace: "$NS", chart: "./charts/note", createNamespace: false });
        namespace("$NS", #{ labels: #{ team: "web", tier: "old" }, annotations: #{ owner: "ops" } });
        on("presync", |ctx| print(ctx.kube.get("namespace", "$NS").metadata.annotations.owner));
    "#;
    for_each_helm(|helm| {
        let project = Project::new().helm(helm).cluster();
        project.script(script, "diff").succeeds().stdout_has("$NS, Namespace (v1) has been added");
        project.script(script, "apply").succeeds().stderr_has("[web] ops");
        project.script(script, "diff --detailed-exitcode").succeeds();

        project.kubectl("label namespace $NS theirs=yes").succeeds();
        let script = script.replace(r#", tier: "old""#, "");
        project.script(&script, "diff --detailed-exitcode").exits(2).stdout_has("-     tier: old");
        project.script(&script, "apply").succeeds().stderr_has("[web] unchanged");
        project.script(&script, "destroy").succeeds();
        let shown = project.kubectl("get namespace $NS --show-labels");
        shown.stdout_has("Active").stdout_has("team=web,theirs=yes").stdout_lacks("tier");
    });
}

#[test]
fn the_alert_rules_example_keeps_its_text_as_a_chart_and_as_a_node() {
    let project = Project::example("alert-rules").cluster();
    for (input, releases) in [("deploy.rhai", ""), ("-f helmfile.yaml", "alert-rules\n")] {
        project.rrun(&format!("{input} apply")).succeeds().stderr_lacks("warning");
        project
            .kubectl("get alertrules.alerts.example.com restarts -n alerts -o 'jsonpath={.spec.for} {.spec.summary}'")
            .stdout_is("5m {{$labels.pod}} keeps restarting; an unset label reads <no value>");
        project.helm_cli("list -q -n alerts").stdout_is(releases);
        project.rrun(&format!("{input} destroy")).succeeds();
        project.kubectl("delete crd alertrules.alerts.example.com --ignore-not-found").succeeds();
    }
}
