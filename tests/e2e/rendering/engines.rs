//! Who renders, and what happens where the native renderer and helm disagree.

use super::{config_map, helm_calls, release, with_template};
use crate::harness::{Helm, Project, for_each_helm};

/// Stands for a helm with other rules than the native renderer knows, which no released one is known to have.
const ODD_HELM: &str = r#"#!/bin/sh
echo "$1" >> "$HOME/helm.log"
case $1 in template | upgrade) exec helm "$@" --set-string odd="$ODD" ;; esac
exec helm "$@"
"#;

fn with_odd_helm() -> Project {
    let template = config_map("app", "{{ .Values.odd | default .Values.text | default \"plain\" }}");
    with_template(Helm::V4, &template).executable("helm.sh", ODD_HELM)
}

#[test]
fn reading_starts_no_helm_for_a_release() {
    for_each_helm(|helm| {
        let project = with_template(helm, &config_map("app", "a"));
        for command in ["template", "diff", "plan", "crds", "template --engine native"] {
            assert_eq!(helm_calls(&project, command), "", "{command}");
        }
        assert_eq!(helm_calls(&project, "template --engine helm"), "template");
        assert_eq!(helm_calls(&project.env("RRUN_ENGINE", "both"), "plan"), "template");
    });
}

#[test]
fn what_is_not_proven_goes_to_helm_and_debug_says_why() {
    let newer = "#!/bin/sh\nif [ \"$1\" = version ]; then helm version | sed s/v4.2.0/v4.9.0/; else exec helm \"$@\"; fi\n";
    let project = with_template(Helm::V4, &config_map("app", "a"))
        .executable("newer.sh", newer)
        .executable("cat.sh", "#!/bin/sh\ncat\n");
    for (flags, reason) in [
        ("-b ./newer.sh", "the native renderer is not proven for Helm v4.9.0"),
        (
            "--args --render-subchart-notes",
            "the native renderer does not take helm's flag --render-subchart-notes",
        ),
        ("--post-renderer ./cat.sh", "only helm runs a post-renderer"),
    ] {
        let run = project.rrun(&format!("template --debug {flags}"));
        run.succeeds().stdout_has("text: a").stderr_has(&format!("app: rendering with helm: {reason}"));
        project.rrun(&format!("template --engine native {flags}")).fails().stderr_has(reason);
    }
    // Where the two agree on a release, any version earns a stamp.
    project.rrun("apply -b ./newer.sh").succeeds();
    project.rrun("plan -b ./newer.sh").succeeds().stdout_has("same inputs as revision 1");
}

#[test]
fn both_fails_where_they_differ_and_not_on_chance() {
    let project = with_odd_helm().env("ODD", "odd");
    for command in ["template", "diff"] {
        let run = project.rrun(&format!("{command} --engine both -b ./helm.sh"));
        run.fails().stderr_has("the native renderer and helm differ in ConfigMap/app (data.text)");
    }
    let chance =
        r#"{{ list uuidv4 now (genCA "a" 1).Cert (keys (dict "a" 1 "b" 2 "c" 3)) | toString | quote }}"#;
    project.write("charts/note/templates/note.yaml", &config_map("app", chance));
    project.rrun("template --engine both").succeeds();
    project.rrun("diff --engine both").succeeds();
}

#[test]
fn a_release_that_helm_deploys_otherwise_is_left_to_helm() {
    let project = with_odd_helm().env("ODD", "odd");
    project
        .rrun("apply -b ./helm.sh")
        .succeeds()
        .stderr_has("helm has deployed ConfigMap/app (data.text) otherwise");
    for command in ["plan", "apply", "apply"] {
        assert_eq!(helm_calls(&project, &format!("{command} --detailed-exitcode")), "template");
    }
}

#[test]
fn changed_inputs_are_not_skipped_on_the_native_renderers_word() {
    let project = with_odd_helm().env("ODD", "");
    project.rrun("apply -b ./helm.sh").succeeds();
    let project = project.env("ODD", "odd");
    project.write("helmfile.yaml", &release("values: [{unused: 1}]"));
    project.rrun("apply -b ./helm.sh --engine native").succeeds();
    assert_eq!(project.note("app"), "odd");
}

#[test]
fn a_patch_is_applied_to_what_helm_renders() {
    let project = with_odd_helm().env("ODD", "odd");
    let script = r#"helmfile("helmfile.yaml"); patch(|object| { object.data.text += "!"; object });"#;
    project.script(script, "apply -b ./helm.sh").succeeds();
    assert_eq!(project.note("app"), "odd!");
}

#[test]
fn a_release_without_a_namespace_gets_that_of_its_context() {
    let project = with_template(Helm::V4, &config_map("app", "{{ .Release.Namespace }}"));
    project.write("helmfile.yaml", "releases: [{name: app, chart: ./charts/note}]");
    project.kubectl("config set-context --current --namespace chosen").succeeds();
    project.rrun("template --engine both").succeeds().stdout_has("text: chosen");
    project.env("KUBECONFIG", "none").rrun("template --engine both").succeeds().stdout_has("text: default");
}

#[test]
fn lookups_and_capabilities_are_those_that_helm_finds() {
    let template = r#"
        {{- $ns := .Release.Namespace }}
        {{- $found := list (lookup "v1" "Service" $ns "web") (lookup "v1" "Service" $ns "").items (lookup "v1" "Secret" $ns "").items }}
        {{- $found = concat $found (list (lookup "v1" "Service" "" "web") (lookup "v1" "Unknown" $ns "a") (lookup "v1" "Namespace" "a" $ns)) }}
        {{- $own := list }}
        {{- range .Capabilities.APIVersions }}{{ if not (contains "example" .) }}{{ if regexMatch "^([a-z]+/)?v1(/|$)" . }}{{ $own = append $own . }}{{ end }}{{ end }}{{ end }}
        kind: ConfigMap
        apiVersion: v1
        metadata: {name: app}
        data:
          found: {{ toYaml $found | quote }}
          type: {{ typeOf (index (first $found).spec.ports 0).port }}
          served: {{ sortAlpha $own | join " " }} {{ printf "%v" .Capabilities.KubeVersion }}
    "#;
    for_each_helm(|helm| {
        let project = with_template(helm, template);
        project.kubectl("create namespace $NS").succeeds();
        project.kubectl("create service clusterip web --tcp 80 -n $NS").succeeds();
        project.rrun("diff --engine both").succeeds().stdout_has("apps/v1/Scale").stdout_has("type: int64");
    });
}
