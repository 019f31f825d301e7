//! A diff shows what the upgrade will do.

use super::{config_map, helm_calls, release, with_template};
use crate::harness::{Helm, for_each_helm};

const CRD: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: kilns.$NS.example.com},
    spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Kiln, plural: kilns},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}";

#[test]
fn the_diff_has_the_coming_revision_and_that_alone_causes_no_upgrade() {
    let template = config_map("app", "{{ .Values.text }}-{{ .Release.Revision }}")
        + &format!("{{{{ if .Release.IsInstall }}}}\n{}{{{{ end }}}}", config_map("seed", "a"));
    for_each_helm(|helm| {
        let project = with_template(helm, &template);
        project.rrun("apply --set text=a").succeeds();
        for engine in ["native", "helm", "both"] {
            project
                .rrun(&format!("diff --detailed-exitcode --set text=a,unused=1 --engine {engine}"))
                .succeeds();
            let diff = project.rrun(&format!("diff --set text=b --engine {engine}"));
            diff.succeeds().stdout_has("+   text: b-2").stdout_has("seed, ConfigMap (v1) has been removed");
        }
        project.rrun("apply --set text=b").succeeds().stderr_lacks("warning");
        project.rrun("apply --detailed-exitcode --set text=b,unused=1").succeeds();
        assert_eq!(project.note("app"), "b-2");
    });
}

#[test]
fn a_policy_sees_what_only_an_upgrade_renders() {
    let template = config_map("app", "{{ .Values.text }}")
        + &format!("{{{{ if .Release.IsUpgrade }}}}\n{}{{{{ end }}}}", config_map("banned", "a"));
    let project = with_template(Helm::V4, &template);
    let script = r#"helmfile("helmfile.yaml"); policy(|object| if object.metadata.name == "banned" { "not allowed" });"#;
    project.script(script, "apply --set text=a").succeeds();
    project.script(script, "apply --set text=b").fails().stderr_has("not allowed");
}

#[test]
fn reused_values_are_those_that_helm_takes() {
    let template = config_map("app", "{{ .Values.own }}-{{ .Values.tag }}-{{ .Values.new }}");
    for_each_helm(|helm| {
        for (flags, expected) in [
            ("--reuse-values", "mine-old-x"),
            ("--sync-args=--reset-then-reuse-values", "-new-x"),
            ("'--sync-args=--reset-values=false --reset-then-reuse-values'", "mine-new-x"),
        ] {
            let project = with_template(helm, &template).file("charts/note/values.yaml", "tag: old");
            project.rrun("apply --set own=mine").succeeds();
            project.write("charts/note/values.yaml", "tag: new");
            let apply = project.rrun(&format!("apply --engine both --set new=x {flags}"));
            apply.succeeds().stdout_has(&format!("+   text: {expected}\n"));
            assert_eq!(project.note("app"), expected);
        }
    });
}

#[test]
fn a_patched_chart_keeps_its_revision_its_notes_and_its_password() {
    let template = config_map("run-{{ .Release.Revision }}", "{{ .Values.text }}")
        + &config_map("drawn", "a{{ randAlpha 9 }}");
    let script = r#"helmfile("helmfile.yaml"); patch(|object| { object.data.team = "shop"; object });"#;
    for_each_helm(|helm| {
        let project = with_template(helm, &template)
            .file("charts/note/templates/NOTES.txt", "This is run {{ .Release.Revision }}.");
        project.script(script, "apply --set text=a").succeeds();
        project.script(script, "apply --set text=b").succeeds().stderr_has("This is run 2.");
        assert_eq!(project.note("run-2"), "b");
        assert_eq!(helm_calls(&project, "deploy.rhai apply --detailed-exitcode --set text=b"), "");
    });
}

#[test]
fn a_patch_does_not_double_helms_record() {
    let project = with_template(Helm::V4, "")
        .file("charts/note/charts/boards/Chart.yaml", "{name: boards, version: 1.0.0}");
    for number in 0..4 {
        let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(140_000).collect();
        project.write(
            &format!("charts/note/charts/boards/templates/{number}.yaml"),
            &config_map(&format!("board-{number}"), &format!("a{noise}")),
        );
    }
    let script = r#"helmfile("helmfile.yaml"); patch(|object| { object.data.text = "b" + object.data.text; object });"#;
    project.script(script, "sync").succeeds();
    assert!(project.note("board-3").starts_with("ba"));
}

#[test]
fn what_a_chart_makes_from_a_secret_is_hidden() {
    let made = ["trunc 6", "sha256sum", "upper | b32enc", "splitList \"-\" | last"];
    let made =
        made.map(|function| format!("    key = {{{{ .Values.word | {function} }}}} # kept\n")).concat();
    let looked_up = config_map(
        "copy",
        r#"x{{ dig "data" "key" "" (lookup "v1" "Secret" .Release.Namespace "theirs") | b64dec }}"#,
    );
    let template = format!(
        "{{{{ if eq .Values.mode \"strict\" }}}}\n{}{{{{ end }}}}\n{looked_up}",
        config_map("app", &format!("|\n    open = yes\n{made}"))
    );
    let project = with_template(Helm::V4, &template)
        .env("DB_PASSWORD", "quartz-lantern-93")
        .env("MODE_SECRET", "strict")
        .file("v.yaml.gotmpl", r#"{word: {{ env "DB_PASSWORD" }}, mode: {{ env "MODE_SECRET" }} }"#)
        .file("helmfile.yaml", &release("values: [v.yaml.gotmpl]"));
    project.kubectl("create namespace $NS").succeeds();
    project.kubectl("create secret generic theirs -n $NS --from-literal=key=velvet7").succeeds();
    for engine in ["native", "helm"] {
        let diff = project.rrun(&format!("diff --engine {engine}"));
        diff.succeeds().stdout_has("open = yes").stdout_lacks("velvet7").stdout_lacks("= 93");
        assert_eq!(diff.stdout.matches("+     key = (hidden) # kept\n").count(), 3, "{}", diff.stdout);
    }
    project.rrun("apply").succeeds();
    project
        .env("DB_PASSWORD", "other-word-17")
        .rrun("diff")
        .succeeds()
        .stdout_lacks("quartz")
        .stdout_lacks("= 93");
}

#[test]
fn what_only_looks_like_a_change_is_none_and_a_quoted_key_is_one() {
    let hook = config_map("hook\n  annotations: {helm.sh/hook: pre-upgrade}", "|\n    a block");
    for_each_helm(|helm| {
        let project = with_template(helm, &(hook.clone() + &config_map("app", "a\n  on: b")));
        project.helmfile("sync").succeeds();
        project.rrun("apply --detailed-exitcode --engine both").succeeds();
        project
            .write("charts/note/templates/note.yaml", &(hook.clone() + &config_map("app", "a\n  'on': b")));
        project.rrun("apply --detailed-exitcode").exits(2);
    });
}

#[test]
fn a_chart_finds_its_own_crds_served_whatever_their_comments_say() {
    let template = r#"
        {{ if not (.Capabilities.APIVersions.Has "$NS.example.com/v1/Kiln") }}{{ fail "no kilns" }}{{ end }}
        apiVersion: $NS.example.com/v1
        kind: Kiln
        metadata:
          name: k{{ lookup "$NS.example.com/v1" "Kiln" "" "none" | len }}-{{ (lookup "v1" "Namespace" "" "default").metadata.name }}
    "#;
    for_each_helm(|helm| {
        let project = with_template(helm, template)
            .file("charts/note/crds/kiln.yaml", &format!("---\n# Source: note/templates/crds.yaml\n{CRD}"));
        project.rrun("apply").succeeds().stderr_lacks("warning");
        project.kubectl("get kilns.$NS.example.com k0-default -n $NS").succeeds();
        project.rrun("apply --detailed-exitcode --engine helm --set unused=1").succeeds();
    });
}

#[test]
fn capabilities_in_args_reach_a_patched_chart() {
    let template = config_map(
        "app",
        r#"v{{ .Capabilities.KubeVersion.Minor }}-{{ .Capabilities.APIVersions.Has "a.test/v1" }}"#,
    );
    let project = with_template(Helm::V4, &template).file("helmfile.yaml", &release("forceNamespace: other"));
    for engine in ["native", "helm"] {
        let run = project.rrun(&format!(
            "template --engine {engine} --args '--kube-version=1.29 --api-versions=a.test/v1'"
        ));
        run.succeeds().stdout_has("text: v29-true");
    }
}

#[test]
fn what_is_made_from_a_secret_is_hidden_though_the_chart_checks_its_form() {
    let cut = config_map("app", r#"{{ .Values.word | trimPrefix "sk_live_" | b32enc | replace "=" "" }}"#);
    for template in [
        format!("{{{{ if hasPrefix \"sk_live_\" .Values.word }}}}\n{cut}{{{{ end }}}}"),
        format!("{{{{ if not (hasSuffix \"77\" .Values.word) }}}}{{{{ fail \"bad\" }}}}{{{{ end }}}}\n{cut}"),
        r#"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k{{ .Values.word | substr 8 99 | b32enc | replace "=" "" }}: x}}"#.into(),
    ] {
        let project = with_template(Helm::V4, &template)
            .env("DB_PASSWORD", "sk_live_Guarded1Q77")
            .file("v.yaml.gotmpl", r#"word: {{ env "DB_PASSWORD" }}"#)
            .file("helmfile.yaml", &release("values: [v.yaml.gotmpl]"));
        project.rrun("template").succeeds().stdout_has("I52WC4TEMVSDCUJXG4");
        project.rrun("diff").succeeds().stdout_has("(hidden)").stdout_lacks("I52WC4TE");
    }
}
