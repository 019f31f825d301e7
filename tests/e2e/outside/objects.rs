//! Objects and YAML that `kubectl apply` or helm takes.

use crate::harness::Project;

const HOOKED: &str = "
    releases:
      - {name: a, namespace: $NS, chart: ./charts/note, hooks: [{events: [presync], kubectlApply: {filename: saved.yaml}}]}
";

#[test]
fn an_exported_object_is_applied_by_every_route() {
    let project = Project::new().cluster().file("helmfile.yaml", HOOKED);
    project.kubectl("create namespace $NS").succeeds();
    project.write(
        "saved.yaml",
        &project.kubectl("create configmap saved -n $NS --from-literal=text=kept -o yaml").succeeds().stdout,
    );
    project.write("set.rhai", r#"manifests(#{ name: "set", namespace: "$NS", files: "saved.yaml" });"#);
    project.write("hook.rhai", r#"task(#{ name: "t" }, |ctx| { ctx.kube.apply("saved.yaml"); });"#);
    for script in ["", "hook.rhai", "set.rhai"] {
        project.kubectl("delete configmap saved -n $NS").succeeds();
        project.rrun(&format!("{script} sync")).succeeds();
        project.rrun(&format!("{script} sync")).succeeds();
        assert_eq!(project.note("saved"), "kept");
    }
    project.rrun("set.rhai apply --detailed-exitcode").succeeds();
}

#[test]
fn an_object_that_a_script_has_read_is_applied_only_if_it_has_not_changed() {
    let script = r#"
        release(#{ name: "a", namespace: "$NS", chart: "./charts/note" });
        on("postsync", |ctx| {
            let read = ctx.kube.get("configmap", "a");
            ctx.kube.patch("configmap", "a", #{ data: #{ meanwhile: "yes" } });
            ctx.kube.apply(read, #{ force: true });
        });
    "#;
    Project::new().cluster().script(script, "sync").fails().stderr_has("the object has been modified");
}

#[test]
fn a_repeated_variable_a_null_and_a_typed_list_are_taken_as_kubectl_takes_them() {
    let list = |labels: &str, second: &str| {
        format!(
            "{{apiVersion: v1, kind: PodTemplateList, items: [{{metadata: {{name: twice, namespace: $NS, labels: {{{labels}}}}}, \
             template: {{spec: {{containers: [{{name: a, image: a, env: [{{name: A, value: x}}, {{name: {second}, value: z}}]}}]}}}}}}]}}"
        )
    };
    for script in ["", "set.rhai"] {
        let project = Project::new().cluster().file("helmfile.yaml", HOOKED);
        project.write("set.rhai", r#"manifests(#{ name: "set", namespace: "$NS", files: "saved.yaml" });"#);
        for (labels, second, stored) in [
            ("a: one, b: two, c: three, d: null", "A", r#"{"a":"one","b":"two","c":"three"}"#),
            ("a: one, b: two", "A", r#"{"a":"one","b":"two"}"#),
            ("a: new, b: null", "B", r#"{"a":"new"}"#),
        ] {
            project.write("saved.yaml", &list(labels, second));
            let before = project.kubectl("get podtemplates -n $NS -o yaml").stdout.clone();
            project.rrun(&format!("{script} plan")).succeeds();
            assert_eq!(project.kubectl("get podtemplates -n $NS -o yaml").stdout, before);
            project.rrun(&format!("{script} sync")).succeeds();
            project.rrun(&format!("{script} apply --detailed-exitcode")).succeeds();
            project
                .kubectl("get podtemplate twice -n $NS -o jsonpath={.metadata.labels}")
                .succeeds()
                .stdout_is(stored);
        }
    }
}

#[test]
fn a_charts_crd_loses_its_unknown_fields_as_with_helm_3() {
    let crd = |more: &str| {
        format!(
            "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: kilns.$NS.example.com}}, \
             spec: {{group: $NS.example.com, scope: Namespaced, version: v1, names: {{kind: Kiln, plural: kilns}}, \
             versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: \
             {{type: object, properties: {{a: {{type: string, readOnly: true}}, {more}}}}}}}}}]}}}}"
        )
    };
    let project = Project::new().helm3().cluster().file("charts/note/crds/kiln.yaml", &crd(""));
    project.write("helmfile.yaml", "releases: [{name: a, namespace: $NS, chart: ./charts/note}]");
    project.rrun("apply").succeeds().stderr_has("unknown field \"spec.version\"");
    project.rrun("apply --detailed-exitcode --set unread=1").succeeds().stderr_lacks("--crds upgrade");
    project.write("charts/note/crds/kiln.yaml", &crd("added: {type: string}"));
    project.rrun("apply").succeeds();
    project.kubectl("get crd kilns.$NS.example.com -o yaml").succeeds().stdout_has("added:");
}

#[test]
fn a_merge_key_works_in_each_spelling_and_every_kind_of_file() {
    for key in ["<<", "!!merge <<", "!!merge '<<'", "!<tag:yaml.org,2002:merge> <<", "? <<\n  "] {
        let merging = |name: &str, map: &str| format!("{name}:\n  {key}: {map}\n");
        let releases = merging("templates:\n usual", "{chart: ./absent}").replace("\n  ", "\n   ");
        let project = Project::new()
            .file("charts/note/values.yaml", &merging("chart", "{a: one}"))
            .file("charts/note/templates/more.yaml", "{kind: ConfigMap, data: {all: {{ .Values.chart.a }}-{{ .Values.own.b }} }}")
            .file("v.yaml", &merging("own", "{b: two}"))
            .file("helmfile.yaml", &format!("{releases}releases:\n- name: a\n  {key}: {{chart: ./absent, values: [v.yaml]}}\n  chart: ./charts/note\n"));
        project.rrun("template --engine both").succeeds().stdout_has("one-two");
    }
}

#[test]
fn a_manifest_set_with_the_longest_names_keeps_its_objects() {
    let project = Project::new().cluster();
    let (namespace, name) = (format!("{:x<63}", project.namespace()), "n".repeat(63));
    let script = |object: &str| {
        format!(
            r#"manifests(#{{ name: "{name}", namespace: "{namespace}",
                             objects: [#{{ apiVersion: "v1", kind: "ConfigMap", metadata: #{{ name: "{object}" }}, data: #{{ a: "b" }} }}] }});"#
        )
    };
    project.script(&script("first"), "apply").succeeds();
    project.script(&script("first"), "apply --detailed-exitcode").succeeds();
    project.script(&script("second"), "apply").succeeds().stdout_has("pruned 1");
}
