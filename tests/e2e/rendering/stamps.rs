//! What an idle `apply` checks: just what the render has used.

use super::{config_map, helm_calls, release, with_template};
use crate::harness::{Helm, Project, for_each_helm};

const KEPT_PASSWORD: &str = r#"
    {{- $old := (lookup "v1" "Secret" .Release.Namespace "db").data }}
    apiVersion: v1
    kind: Secret
    metadata: {name: db}
    data:
      password: {{ ($old).password | default (randAlphaNum 16 | b64enc) }}
"#;

fn stamp(project: &Project) -> serde_json::Value {
    let record = project.kubectl("get secret -n $NS -l owner=helm,status=deployed -o json").succeeds().json();
    serde_json::from_str(record["items"][0]["metadata"]["annotations"]["rrun/stamp"].as_str().unwrap())
        .unwrap()
}

fn password(project: &Project) -> String {
    project.kubectl("get secret db -n $NS -o jsonpath={.data}{.stringData}").succeeds().stdout.clone()
}

#[test]
fn a_lookup_is_checked_by_its_version_from_the_first_idle_run_on() {
    for_each_helm(|helm| {
        let unused = r#"{{ define "unused" }}{{ now }}{{ lookup "v1" "Pod" "" "" }}{{ end }}"#;
        let project = with_template(helm, KEPT_PASSWORD).file("charts/note/templates/_unused.tpl", unused);
        assert_eq!(helm_calls(&project, "apply"), "upgrade");
        let (written, drawn) = (stamp(&project), password(&project));
        let uses = &written["render"]["uses"];
        assert_eq!((uses["lookups"].as_array().unwrap().len(), &uses["clock"]), (1, &false.into()));
        assert!(!written.to_string().contains(drawn.split('"').nth(3).unwrap()));
        project.rrun("plan").succeeds().stdout_has("same inputs as revision 1");
        assert_eq!(helm_calls(&project, "apply --detailed-exitcode"), "");

        project.kubectl("label secret db -n $NS touched=yes").succeeds();
        assert_eq!(helm_calls(&project, "apply --detailed-exitcode"), "template");
        assert_eq!(helm_calls(&project, "apply --detailed-exitcode"), "");
    });
}

#[test]
fn a_write_to_one_release_renders_no_other() {
    let project = with_template(
        Helm::V4,
        &KEPT_PASSWORD.replace("\"db\"", ".Release.Name").replace("name: db", "name: {{ .Release.Name }} "),
    );
    let releases = |text: &str| {
        format!(
            "releases: [{{name: first, namespace: $NS, chart: ./charts/plain, values: [{{text: {text}}}]}},
                {{name: second, namespace: $NS, chart: ./charts/note, needs: [first]}}]"
        )
    };
    project.write("charts/plain/Chart.yaml", "{apiVersion: v2, name: plain, version: 1.0.0}");
    project.write("charts/plain/templates/a.yaml", &config_map("first", "{{ .Values.text }}"));
    project.write("helmfile.yaml", &releases("a"));
    project.rrun("apply").succeeds();
    project.write("helmfile.yaml", &releases("b"));
    project.rrun("apply").succeeds().stdout_has("same inputs as revision 1");
    project.write("helmfile.yaml", &releases("c"));
    assert_eq!(helm_calls(&project, "apply"), "upgrade");
}

#[test]
fn what_an_earlier_release_writes_reaches_a_lookup_in_the_same_run() {
    let copy = config_map(
        "copy",
        r#"{{ dig "data" "text" "none" (lookup "v1" "ConfigMap" .Release.Namespace "source") }}"#,
    );
    let project = with_template(Helm::V4, &config_map("source", "{{ .Values.text }}"))
        .file("charts/copy/Chart.yaml", "{apiVersion: v2, name: copy, version: 1.0.0}")
        .file("charts/copy/templates/a.yaml", &copy);
    for text in ["one", "two"] {
        let copy = "}, {name: copy, namespace: $NS, chart: ./charts/copy, needs: [app]";
        project.write("helmfile.yaml", &release(&format!("values: [{{text: {text}}}]{copy}")));
        project.rrun("apply").succeeds();
        assert_eq!(project.note("copy"), text);
    }
}

#[test]
fn a_stamp_of_version_1_is_replaced_with_no_new_revision() {
    let project = with_template(Helm::V4, KEPT_PASSWORD);
    project.rrun("apply").succeeds();
    let old = r#"{"version":1,"revision":1,"fingerprint":"0a1b","secret_values":["/gone"],"kinds":[]}"#;
    project
        .kubectl(&format!("annotate --overwrite secret sh.helm.release.v1.app.v1 -n $NS 'rrun/stamp={old}'"))
        .succeeds();
    assert_eq!(helm_calls(&project, "apply --detailed-exitcode"), "template");
    let new = stamp(&project);
    assert_eq!(
        (&new["version"], &new["revision"], &new["secret_values"][0]),
        (&2.into(), &1.into(), &"/gone".into())
    );
}

fn random_secret(password: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  password: {{{{ {password} | quote }}}}\n"
    )
}

fn deployment(annotation: &str) -> String {
    format!(
        "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{selector: {{matchLabels: {{a: b}}}},
        template: {{metadata: {{labels: {{a: b}}, annotations: {{note: {{{{ {annotation} | quote }}}} }} }},
        spec: {{containers: [{{name: web, image: example.com/web}}]}} }} }} }}\n"
    )
}

#[test]
fn a_random_password_and_its_checksum_are_no_reason_to_upgrade() {
    for_each_helm(|helm| {
        let checksum = deployment(r#"include (print .Template.BasePath "/note.yaml") . | sha256sum"#);
        let project = with_template(helm, &random_secret(r#"print (randAlphaNum 16) (genCA "a" 1).Cert"#))
            .file(
                "charts/note/templates/web.yaml",
                &(checksum + &config_map("app", "{{ .Values.text | default 1 | quote }}")),
            );
        project.helmfile("sync").succeeds();
        let drawn = password(&project);
        for flags in ["", "", "--set unused=1", "--live"] {
            project.rrun(&format!("apply --detailed-exitcode {flags}")).succeeds();
        }
        project.write("charts/note/templates/_comment.tpl", "{{/* changes nothing */}}");
        project.rrun("apply --detailed-exitcode").succeeds();
        assert_eq!(password(&project), drawn);
        let replaces = "the upgrade replaces what the chart draws at random: Secret/db (stringData.password)";
        project.rrun("diff --set text=new").succeeds().stdout_has(replaces);
    });
}

#[test]
fn the_checksum_of_a_password_that_was_drawn_twice_restarts_no_pods_on_adoption() {
    for_each_helm(|helm| {
        let checksum =
            r#"print (include (print .Template.BasePath "/note.yaml") .) .Values.salt | sha256sum"#;
        let project =
            with_template(helm, KEPT_PASSWORD).file("charts/note/templates/web.yaml", &deployment(checksum));
        project.helmfile("sync").succeeds();
        project.rrun("plan --detailed-exitcode --set salt=new").exits(2).stdout_has("Deployment/web changes");
        assert_eq!(helm_calls(&project, "apply --detailed-exitcode"), "template");
        assert_eq!(helm_calls(&project, "apply --detailed-exitcode"), "");
        project.kubectl(r#"patch secret db -n $NS -p '{"stringData": {"password": "rotated"}}'"#).succeeds();
        project.rrun("diff --detailed-exitcode").exits(2).stdout_has("web, Deployment (apps) has changed");
    });
}

#[test]
fn a_change_that_only_shows_in_a_salted_hash_is_deployed() {
    let project = with_template(Helm::V4, &random_secret(r#"htpasswd "ann" .Values.word"#));
    project.write("helmfile.yaml", &release("values: [{word: first}]"));
    project.helmfile("sync").succeeds();
    project.rrun("apply --detailed-exitcode --set word=second").exits(2);
    project.rrun("apply --detailed-exitcode --set word=second").succeeds();
    project
        .write("charts/note/templates/note.yaml", &random_secret(r#"htpasswd "ann" (upper .Values.word)"#));
    project.rrun("apply --detailed-exitcode --set word=second").exits(2);
}

#[test]
fn a_random_pod_annotation_and_the_clock_still_roll_out() {
    for template in [
        deployment("uuidv4"),
        deployment("randAlpha 8 | sha1sum") + &random_secret("randAlpha 9"),
        config_map("app", "{{ now | quote }}"),
    ] {
        let project = with_template(Helm::V4, &template);
        for _ in 0..2 {
            project.rrun("apply --detailed-exitcode").exits(2).stderr_lacks("warning");
        }
    }
    let project =
        with_template(Helm::V4, &config_map("app", r#"{{ gt (now | unixEpoch | len) 5 | quote }}"#));
    project.rrun("apply").succeeds();
    assert_eq!(helm_calls(&project, "apply --detailed-exitcode"), "");
}

#[test]
fn the_order_of_a_go_map_is_no_reason_to_upgrade() {
    let keys = r#"{{ dict "a" 1 "b" 1 "c" 1 "d" 1 "e" 1 "f" 1 "g" 1 "h" 1 "i" 1 | keys | join "" }}"#;
    let project = with_template(Helm::V4, &config_map("app", keys));
    project.rrun("apply").succeeds().stderr_lacks("warning");
    project.rrun("apply --detailed-exitcode --set unused=1").succeeds();
}

#[test]
fn a_chart_that_is_edited_during_the_run_earns_no_stamp() {
    let hook = "hooks: [{events: [presync], command: ./edit.sh}]";
    let edit = "#!/bin/sh\n[ -e edited ] || { touch edited; sed -i.old s/main/branch/ charts/note/templates/note.yaml; rm charts/note/templates/*.old; }\n";
    let project = with_template(Helm::V4, &config_map("app", "main"))
        .executable("edit.sh", edit)
        .file("helmfile.yaml", &release(hook));
    project.rrun("apply").succeeds();
    project.write("charts/note/templates/note.yaml", &config_map("app", "main"));
    project.rrun("apply").succeeds();
    assert_eq!(project.note("app"), "main");
}

#[test]
fn a_value_that_only_an_upgrade_or_a_random_function_reads_is_a_change() {
    for text in [
        "x{{ if .Release.IsUpgrade }}{{ .Values.kind }}{{ end }}",
        "{{ genPrivateKey .Values.kind | quote }}",
    ] {
        let project = with_template(Helm::V4, &config_map("app", text));
        project.rrun("apply --set kind=ecdsa").succeeds();
        project.rrun("apply --detailed-exitcode --set kind=ecdsa --set unread=1").succeeds();
        project.rrun("apply --detailed-exitcode --set kind=ed25519").exits(2);
    }
}

#[test]
fn a_lookup_behind_a_random_field_counts_though_the_values_change_too() {
    let hashed =
        r#"{{ htpasswd "u" (lookup "v1" "ConfigMap" .Release.Namespace "theirs").data.word | quote }}"#;
    let project = with_template(Helm::V4, &config_map("app", hashed));
    project.kubectl("create namespace $NS").succeeds();
    project.kubectl("create configmap theirs -n $NS --from-literal=word=one").succeeds();
    project.rrun("apply").succeeds();
    project.kubectl(r#"patch configmap theirs -n $NS -p '{"data": {"word": "two"}}'"#).succeeds();
    project.rrun("apply --detailed-exitcode --set unread=1").exits(2);
}
