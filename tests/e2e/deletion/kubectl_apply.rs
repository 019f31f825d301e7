//! A `kubectlApply` hook after Helmfile's client-side `kubectl apply`.

use crate::harness::Project;

const OBJECTS: &str = "
    {apiVersion: v1, kind: ConfigMap, metadata: {name: extra, namespace: $NS}, data: {a: x, gone: x}}
    ---
    {apiVersion: v1, kind: Secret, metadata: {name: extra, namespace: $NS}, stringData: {a: x, gone: x}}
";

#[test]
fn a_key_that_leaves_the_file_leaves_the_cluster_and_other_managers_keys_stay() {
    let hook = "{events: [presync], kubectlApply: {filename: extra.yaml}}";
    let helmfile =
        format!("releases: [{{name: app, namespace: $NS, chart: ./charts/note, hooks: [{hook}]}}]");
    let project = Project::new().cluster().file("helmfile.yaml", &helmfile);
    let data_is = |text: &str| {
        project
            .kubectl("get configmap/extra secret/extra -n $NS -o jsonpath={.items[*].data}")
            .stdout_is(text);
    };
    project.kubectl("create namespace $NS").succeeds();
    // The second round is a team that has gone back to Helmfile in between.
    for _ in 0..2 {
        project.write("extra.yaml", OBJECTS);
        project.kubectl("apply -f extra.yaml").succeeds().stderr_is("");
        project.kubectl(r#"patch configmap extra -n $NS -p '{"data": {"other": "x"}}'"#).succeeds();
        project.write("extra.yaml", &OBJECTS.replace(", gone: x", ""));
        project.rrun("sync").succeeds();
        data_is(r#"{"a":"x","other":"x"} {"a":"eA=="}"#);
    }
}
