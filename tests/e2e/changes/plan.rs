//! `plan` and `show-dag`, in each format.

use serde_json::json;

use crate::harness::Project;

const SCRIPT: &str = r#"
    environments(["old", "new"]);
    let is_new = env.name == "new";
    fn note(name, more) { release(merge(#{ name: name, namespace: "$NS", chart: "./charts/note" }, more)); }
    note("same", #{ hooks: [#{ name: "yaml", events: ["presync"], command: "true" }] });
    note("edited", #{ values: [#{ text: env.name }], needs: ["same"] });
    note("gone", #{ installed: !is_new });
    if is_new { note("fresh", #{}); namespace("$NS", #{ labels: #{ tier: "a|b".split("|")[0] } }); }
    on("postsync", "name=same", |ctx| 1);
"#;

#[test]
fn a_plan_has_a_line_and_a_reason_for_each_release() {
    let project = Project::new().cluster().file("deploy.rhai", SCRIPT);
    project.rrun("deploy.rhai -e old").succeeds();
    project.rrun("deploy.rhai -e new plan --output markdown --detailed-exitcode").exits(2).stdout_is(
        "
        ### Plan for `new`

        1 to install, 2 to upgrade, 1 to uninstall, 1 unchanged

        | Release | Action | Reason | Hooks |
        |---|---|---|---|
        | namespace $NS | upgrade | its labels or annotations change |  |
        | $NS/same | unchanged | same inputs as revision 1 | postsync: deploy.rhai:8 |
        | $NS/gone | uninstall | it has `installed: false` |  |
        | $NS/fresh | install | not installed |  |
        | $NS/edited | upgrade | ConfigMap/edited changes |  |
        ",
    );
    let plan = project.rrun("deploy.rhai -e new plan --output json -l name=same --set text=x").json();
    let same = plan["releases"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&plan["version"], &same["action"], &same["hooks"][0]),
        (&json!(1), &json!("upgrade"), &json!({"event": "presync", "name": "yaml"}))
    );
    assert_eq!(
        same["changes"],
        json!([{"action": "change", "kind": "ConfigMap", "namespace": project.namespace(), "name": "same"}])
    );
}

#[test]
fn the_graph_is_drawn_with_needs_and_the_order_of_files() {
    let project = Project::new()
        .file("first.yaml", "releases: [{name: db, chart: ./charts/note}]")
        .file("helmfile.yaml", "helmfiles: [first.yaml]\nreleases: [{name: api, chart: ./charts/note}, {name: web, chart: ./charts/note, needs: [api]}]");
    project
        .rrun("show-dag --output mermaid")
        .succeeds()
        .stdout_is("flowchart LR\n  n0[\"db\"]\n  n1[\"api\"]\n  n2[\"web\"]\n  n0 -.-> n1\n  n1 --> n2\n");
    project
        .rrun("show-dag --output dot")
        .succeeds()
        .stdout_has("  \"db\" -> \"api\" [style=dotted];\n  \"api\" -> \"web\";\n}");
}
