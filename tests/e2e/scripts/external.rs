//! Needs of releases that another project deploys.

use crate::harness::{BLUE_CONTEXT, Project};

const PLATFORM: &str = r#"release(#{ name: "ingress", namespace: "$NS", chart: "./charts/note" });"#;

fn team(options: &str) -> String {
    format!(
        r#"external("$NS/ingress", #{{ {options} }});
        release(#{{ name: "cart", namespace: "$NS", chart: "./charts/note", needs: ["$NS/ingress"] }});"#
    )
}

fn project() -> Project {
    Project::new().cluster().file("platform.rhai", PLATFORM)
}

#[test]
fn an_external_release_is_checked_before_the_first_write_and_never_changed() {
    let project = project();
    project.script(&team(""), "template").succeeds().stderr_has("the check of the external release");
    project.script(&team(""), "show-dag").succeeds().stdout_has("ingress (external)");
    project
        .script(&team(""), "plan")
        .succeeds()
        .stdout_has("is not deployed")
        .stderr_has("`apply` would stop");
    project
        .script(&team(""), "apply -l name=cart")
        .fails()
        .stderr_has("is not deployed")
        .stderr_has("stopped before deploying");

    project.rrun("platform.rhai apply").succeeds();
    project.script(&team(r#"version: ">=9""#), "apply").fails().stderr_has("not in the range `>=9`");
    let plan = project.script(&team(r#"version: "<9""#), "plan --output json").json();
    assert_eq!([&plan["releases"][0]["type"], &plan["releases"][0]["action"]], ["external", "check"]);
    project
        .script(&team(r#"version: "<9""#), "apply")
        .succeeds()
        .outcomes_are("$NS/ingress unchanged, $NS/cart changed");
    project.script(&team(""), "destroy").succeeds();
    assert_eq!(project.helm_cli("history ingress -n $NS -o json").json().as_array().unwrap().len(), 1);
}

#[test]
fn it_is_looked_for_in_the_context_of_what_needs_it() {
    let project = project();
    project.rrun("platform.rhai apply").succeeds();
    let moved = format!(r#"{} transform(|r| {{ r.kubeContext = "{BLUE_CONTEXT}"; r }});"#, team(""));
    project
        .script(&moved, "apply")
        .fails()
        .stderr_has(&format!("`{BLUE_CONTEXT}/$NS/ingress` is not deployed"));
}

#[test]
fn a_run_waits_while_it_is_being_deployed() {
    let gated = format!(
        r#"{PLATFORM} on("presync", |ctx| {{ print("holding"); while glob("go").is_empty() {{ sleep(0.05); }} }});"#
    );
    let project = project().file("platform.rhai", &gated).file("team.rhai", &team(r#"timeout: "2m""#));
    let mut platform = project.spawn("platform.rhai apply");
    platform.wait_for_stderr("holding");
    project.script(&team("timeout: 1"), "apply").fails().stderr_has("still being deployed after 1 s");
    let mut cart = project.spawn("team.rhai apply");
    cart.wait_for_stderr("waiting for this external release");
    project.write("go", "");
    platform.finish().succeeds();
    cart.finish().succeeds().outcomes_are("$NS/ingress unchanged, $NS/cart changed");
}

#[test]
fn a_project_that_loads_both_teams_deploys_it_first() {
    let project = project().file("team.rhai", &team(""));
    let both = r#"helmfile("team.rhai"); helmfile("platform.rhai");"#;
    project.script(both, "apply -l name=cart").fails().stderr_has("is not deployed");
    project
        .script(both, "apply")
        .succeeds()
        .outcomes_are("$NS/ingress changed, $NS/ingress unchanged, $NS/cart changed");
}

#[test]
fn a_bad_declaration_is_refused() {
    let project = Project::new();
    project.script(r#"external("ingress");"#, "list").fails().stderr_has("needs \"namespace/name\"");
    project.script(&team(r#"version: "soon""#), "list").fails().stderr_has("deploy.rhai:1");
}
