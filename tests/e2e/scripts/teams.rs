//! Nested scripts, each in a scope of its own.

use crate::harness::Project;

fn team(name: &str, more: &str) -> String {
    format!(
        r#"
        let site = environments(#{{ staging: #{{ values: [#{{ team: "{name}" }}], kubeContext: "cluster-{name}" }} }});
        release(#{{ name: "{name}", namespace: "shops", chart: "../charts/note", values: [#{{ text: site.team }}] }});
        {more}
        "#
    )
}

fn teams(a: &str, b: &str) -> Project {
    Project::new().file("a/deploy.rhai", &team("a", a)).file("b/deploy.rhai", &team("b", b))
}

const BOTH: &str = r#"helmfile("a/deploy.rhai"); helmfile("b/deploy.rhai");"#;

#[test]
fn a_parent_reaches_into_a_team_and_a_sibling_does_not() {
    let own = r#"
        transform(|r| { r.labels.by_a = "yes"; r });
        patch(|o| { o.metadata.labels.patched = "by-a"; o });
        policy(|o, r| r.name == "a");
        on("prepare", |ctx| print(`a prepares ${ctx.release.name}, and sees ${releases().map(|r| r.labels.by_parent)}`));
        import "std/policies" as policies;
        policies::allowed_contexts(#{ staging: ["cluster-a"] });
    "#;
    let parent = format!(
        r#"transform(|r| {{ r.labels.by_parent = "yes"; r }}); {BOTH}
        release(#{{ name: "own", chart: "./charts/note" }});
        print(releases().map(|r| `${{r.kubeContext}}/${{r.name}} ${{r.labels.keys()}}`).join("\n"));"#
    );
    let project = teams(own, "");
    let run = project.script(&parent, "-e staging template");
    run.succeeds()
        .stderr_has(r#"cluster-a/a ["by_a", "by_parent"]"#)
        .stderr_has(r#"cluster-b/b ["by_parent"]"#);
    run.stderr_has("\n/own [\"by_parent\"]")
        .stderr_has(r#"a prepares a, and sees ["yes"]"#)
        .stderr_lacks("prepares b");
    assert_eq!(run.stdout.matches("by-a").count(), 1);

    let refusing = format!(
        r#"{BOTH} transform(|r| {{ r.labels.by_parent = "yes"; r }}); policy(|o, r| r.name != "b");"#
    );
    project.script(&refusing, "-e staging template").fails().stderr_has("a policy refuses");
}

#[test]
fn an_entry_of_helmfiles_may_be_a_script_and_joins_the_one_graph() {
    let script = r#"
        task(#{ name: "mint" }, |ctx| `${env.values.team} after ${ctx.kube.get("configmap", "db", "$NS").data.text}`);
        release(#{ name: env.values.team, namespace: "$NS", chart: "../charts/note", needs: ["db", "mint"],
                   values: [|ctx| #{ text: ctx.outputs.mint }] });
        on_finish(|ctx| print(`${env.values.team} is done`));
    "#;
    let helmfile = "
        helmfiles:
          - data.yaml
          - {path: team/deploy.rhai, values: [{team: cart}]}
          - {path: team/deploy.rhai, values: [{team: search}]}
    ";
    let project = Project::new()
        .cluster()
        .file(
            "data.yaml",
            "releases: [{name: db, namespace: $NS, chart: ./charts/note, values: [{text: db}]}]",
        )
        .file("team/deploy.rhai", script)
        .file("helmfile.yaml", helmfile);
    project.rrun("apply").succeeds().stderr_has("cart is done").stderr_has("search is done");
    assert_eq!([project.note("cart"), project.note("search")], ["cart after db", "search after db"]);
    project
        .rrun("apply -l name=cart --skip-needs")
        .succeeds()
        .stderr_has("cart is done")
        .stderr_lacks("search is done");
}

#[test]
fn a_script_that_lacks_the_environment_is_treated_as_a_nested_helmfile() {
    let project = teams("", "").file("b/deploy.rhai", &team("b", "").replace("staging", "production"));
    project
        .script(BOTH, "-e staging list")
        .succeeds()
        .stdout_lacks("b ")
        .stderr_has("b/deploy.rhai is left out");
    project
        .script(BOTH, "-e staging list --missing-environment fail")
        .fails()
        .stderr_has("has no environment `staging`");
    let renaming = format!(
        r#"import "std/environments" as e; e::map_names(#{{ staging: "production" }}); {BOTH} print(releases().len());"#
    );
    project.script(&renaming, "-e staging list").succeeds().stderr_is("2\n");
    let inheriting = format!(r#"environments(#{{ staging: #{{ team: "parent" }} }}); {BOTH}"#);
    project
        .script(&inheriting, "-e staging template --missing-environment inherit")
        .succeeds()
        .stdout_has("parent");
    project.script(BOTH, "-e stagign list").fails().stderr_has("did you mean `staging`?");
}

#[test]
fn a_team_does_not_fall_back_to_another_context_than_its_parents() {
    let project = Project::new()
        .cluster()
        .file("team.rhai", r#"release(#{ name: "a", namespace: "$NS", chart: "./charts/note" });"#);
    let parent = format!(
        r#"environments(#{{ default: #{{ kubeContext: "{}" }} }}); helmfile("team.rhai");"#,
        crate::harness::BLUE_CONTEXT
    );
    project
        .script(&parent, "apply")
        .fails()
        .stderr_has("a nested file does not inherit its parent's context");
}

#[test]
fn importing_two_teams_scripts_is_refused() {
    let script =
        r#"helmfile("helmfile.yaml"); release(#{ name: module_path("."), chart: "../charts/note" });"#;
    let mut project = Project::new();
    for name in ["a", "b"] {
        project = project
            .file(&format!("{name}/helmfile.yaml"), &format!("helmDefaults: {{kubeContext: {name}}}"))
            .file(&format!("{name}/deploy.rhai"), script);
    }
    let importing = r#"import "./a/deploy"; import "./b/deploy";"#;
    project.script(importing, "list").fails().stderr_has(r#"write `helmfile("b/deploy.rhai");`"#);
    teams("", "")
        .script(importing, "-e staging list")
        .fails()
        .stderr_has("has the context `cluster-a` already");
}

#[test]
fn scripts_that_load_each_other_are_refused() {
    let project = Project::new().file("helmfile.yaml", "helmfiles: [deploy.rhai]");
    project.script("helmfile();", "list").fails().stderr_has("deploy.rhai -> helmfile.yaml -> deploy.rhai");
}
