//! What `apply` leaves alone, and what it must never skip.

use super::{one_release, revision};
use crate::harness::{Project, for_each_helm};

const LOGGING_HELM: &str = "#!/bin/sh\necho \"$1\" >> \"$HOME/helm.log\"\nexec helm \"$@\"\n";

/// Applies, and returns the helm commands that this took.
fn helm_calls(project: &Project, arguments: &str) -> String {
    let log = project.home().join("helm.log");
    std::fs::write(&log, "").unwrap();
    project.rrun(&format!("apply -b ./helm.sh {arguments}")).succeeds();
    std::fs::read_to_string(log)
        .unwrap()
        .replace("version\n", "")
        .replace("env\n", "")
        .trim()
        .replace('\n', " ")
}

#[test]
fn adopting_upgrades_nothing_and_the_next_run_starts_no_helm_for_the_release() {
    for_each_helm(|helm| {
        let project = one_release("values: [{text: one}]").helm(helm).executable("helm.sh", LOGGING_HELM);
        project.helmfile("sync").succeeds();
        assert_eq!(helm_calls(&project, ""), "template");
        assert_eq!(helm_calls(&project, ""), "");
        assert_eq!(helm_calls(&project, "--set unused=1"), "template");
        assert_eq!(helm_calls(&project, "--set text=two"), "upgrade");
        // Another checkout, as on a fresh runner.
        project.tool("cp", "-r . ../copy").succeeds();
        assert_eq!(helm_calls(&project, "--set text=two -f ../copy/helmfile.yaml"), "");
        assert_eq!(revision(&project, "app"), 2);
    });
}

#[test]
fn an_upgrade_or_a_rollback_by_hand_is_noticed() {
    for_each_helm(|helm| {
        let project = one_release("values: [{text: ours}]").helm(helm);
        project.rrun("apply").succeeds();
        for by_hand in ["upgrade app charts/note -n $NS --set text=theirs", "rollback app 2 -n $NS"] {
            project.helm_cli(by_hand).succeeds();
            project.rrun("apply --detailed-exitcode").exits(2);
            assert_eq!(project.note("app"), "ours");
        }
        project.rrun("apply --detailed-exitcode").succeeds();
    });
}

#[test]
fn an_edit_that_keeps_size_and_time_is_noticed_in_the_chart_and_in_every_file_of_values() {
    let project = one_release("set: [{name: text, file: text.txt}]").file("text.txt", "aaa");
    let edit = |file: &str, from: &str, to: &str| {
        let script = format!("cp -p {file} stamp; sed s/{from}/{to}/ stamp > {file}; touch -r stamp {file}");
        project.tool("sh", &format!("-c '{script}'")).succeeds();
    };
    project.rrun("apply").succeeds();
    edit("text.txt", "aaa", "bbb");
    project.rrun("apply").succeeds();
    assert_eq!(project.note("app"), "bbb");
    edit("charts/note/templates/note.yaml", "quote", "upper");
    project.rrun("apply").succeeds();
    assert_eq!(project.note("app"), "BBB");
    edit("charts/note/Chart.yaml", "0.1.0", "0.2.0");
    project.rrun("apply").succeeds().stdout_has("chart 0.1.0 -> 0.2.0");
}

#[test]
fn lookup_sees_the_cluster_on_every_run() {
    let template = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: app},
        data: {text: {{ dig "data" "text" "none" (lookup "v1" "ConfigMap" .Release.Namespace "source") | quote }} }}"#;
    for_each_helm(|helm| {
        let project = one_release("").helm(helm).file("charts/note/templates/note.yaml", template);
        project.rrun("apply").succeeds();
        project.rrun("apply --detailed-exitcode").succeeds();
        project.kubectl("create configmap source -n $NS --from-literal=text=found").succeeds();
        project.rrun("diff").succeeds().stdout_has("+   text: found");
        project.rrun("apply").succeeds();
        assert_eq!(project.note("app"), "found");
    });
}

#[test]
fn the_clock_in_templated_values_and_a_post_renderer_are_never_trusted() {
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {text: {{ tpl .Values.text . | quote }} }}";
    let timed = one_release("values: [timed.yaml]")
        .file("timed.yaml", "text: '{{ now }}'")
        .file("charts/note/templates/note.yaml", template);
    timed.rrun("apply").succeeds();
    timed.rrun("apply --detailed-exitcode").exits(2);

    for_each_helm(|helm| {
        let project = one_release("postRenderer: ./edit.sh").helm(helm).file("word", "one");
        let project =
            project.executable("edit.sh", "#!/bin/sh\nsed \"s/hello/$(cat \"$(dirname \"$0\")/word\")/\"\n");
        project.rrun("apply").succeeds();
        project.rrun("apply --detailed-exitcode").succeeds();
        project.write("word", "two");
        project.rrun("apply").succeeds();
        assert_eq!(project.note("app"), "two");
    });
}

#[test]
fn a_new_kind_in_the_cluster_reaches_a_chart_that_asks_for_it() {
    let template = r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: app},
        data: {text: "{{ .Capabilities.APIVersions.Has "$NS.example.com/v1" }}"}}"#;
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: bells.$NS.example.com},
        spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Bell, plural: bells},
        versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}";
    let script = r#"task(#{ name: "crd" }, |ctx| ctx.kube.install_crds("crd.yaml"));"#;
    let project = one_release("").file("charts/note/templates/note.yaml", template).file("crd.yaml", crd);
    project.rrun("apply").succeeds();
    assert_eq!(project.note("app"), "false");
    project.script(script, "apply").succeeds();
    project.rrun("apply").succeeds();
    assert_eq!(project.note("app"), "true");
}

#[test]
fn a_scripts_hooks_run_for_an_unchanged_release_and_the_yamls_do_not() {
    let script = r#"
        helmfile("helmfile.yaml");
        on(["presync", "postsync"], |ctx| print(`script ${ctx.event} ${ctx.changed}`));
        on("presync", #{ only_changed: true }, |ctx| print("only changed"));
    "#;
    let hooks = "hooks: [{events: [preapply, presync], showlogs: true, command: echo, args: [yaml, '{{ .Event.Name }}']}]";
    let project = one_release(hooks).file("deploy.rhai", script);
    let first = project.rrun("deploy.rhai");
    first.succeeds().stderr_in_order(&[
        "yaml preapply",
        "yaml presync",
        "script presync true",
        "only changed",
        "script postsync true",
    ]);
    let second = project.rrun("deploy.rhai");
    second.succeeds().stderr_in_order(&["yaml preapply", "script presync false", "script postsync false"]);
    second.stderr_lacks("yaml presync").stderr_lacks("only changed");
}

#[test]
fn an_unknown_field_is_treated_as_under_helmfile() {
    for_each_helm(|helm| {
        let [theirs, ours] = [(); 2].map(|()| {
            one_release("").helm(helm).file(
                "charts/note/templates/odd.yaml",
                "{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, dta: {}}",
            )
        });
        let (theirs, ours) = (theirs.helmfile("sync"), ours.rrun("sync"));
        assert_eq!(ours.code, theirs.code, "{ours}\n{theirs}");
        ours.stderr_has("dta");
    });
}

#[test]
fn a_chart_that_reads_its_revision_is_adopted_as_it_is() {
    let project = one_release("").file(
        "charts/note/templates/step.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: step-{{ $.Release.Revision }} }}",
    );
    (0..2).for_each(|_| _ = project.helmfile("sync").succeeds());
    project.rrun("apply --detailed-exitcode").succeeds();
    project
        .rrun("diff --set text=new")
        .succeeds()
        .stdout_has("step-3, ConfigMap (v1) has been added")
        .stdout_has("step-2, ConfigMap (v1) has been removed");
}

#[test]
fn a_lookup_counts_wherever_the_chart_keeps_it() {
    let lookup = r#"{{ dig "data" "text" "none" (lookup "v1" "ConfigMap" .Release.Namespace "source") }}"#;
    let in_notes = format!(r#"{{{{ define "found" }}}}{lookup}{{{{ end }}}}"#);
    for (call, file, text) in [
        (r#"tpl (.Files.Get "page.md") ."#, "page.md", lookup),
        (r#"include "found" ."#, "templates/NOTES.txt", &in_notes),
    ] {
        let template = format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: app}}, data: {{text: {{{{ {call} | quote }}}} }} }}"
        );
        let project = one_release("")
            .file("charts/note/templates/note.yaml", &template)
            .file(&format!("charts/note/{file}"), text);
        project.rrun("apply").succeeds();
        project.kubectl("create configmap source -n $NS --from-literal=text=found").succeeds();
        project.rrun("apply").succeeds();
        assert_eq!(project.note("app"), "found");
    }
}

#[test]
fn a_key_that_leaves_a_plain_secret_leaves_the_cluster() {
    let script = |keys: &str| {
        format!(
            r#"manifests(#{{ name: "login", namespace: "$NS", objects: #{{ apiVersion: "v1", kind: "Secret", metadata: #{{ name: "login" }}, stringData: #{{ {keys} }} }} }});"#
        )
    };
    let project = Project::new().cluster();
    project.script(&script(r#"kept: "a", revoked: "b""#), "apply").succeeds();
    project.script(&script(r#"kept: "a""#), "apply").succeeds();
    project.kubectl("get secret login -n $NS -o jsonpath={.data}").stdout_is(r#"{"kept":"YQ=="}"#);
}

#[test]
fn a_stamp_that_lists_no_objects_costs_one_render() {
    let project = one_release("");
    project.rrun("apply").succeeds();
    let record = "secret/sh.helm.release.v1.app.v1 -n $NS";
    let mut stamp = project
        .kubectl(&format!("get {record} -o jsonpath={{.metadata.annotations.rrun/stamp}}"))
        .succeeds()
        .json();
    stamp.as_object_mut().unwrap().remove("objects").unwrap();
    project.kubectl(&format!("annotate {record} --overwrite 'rrun/stamp={stamp}'")).succeeds();
    project.rrun("apply --detailed-exitcode").succeeds().stdout_has("renders the same as revision 1");
    project.rrun("apply --detailed-exitcode").succeeds().stdout_has("same inputs as revision 1");
}
