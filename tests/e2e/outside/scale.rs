//! What must not grow with the project. scripts/bench has the times.

use crate::harness::{Project, RRUN, eventually};

#[test]
fn a_run_fits_into_256_open_files() {
    let release = |number| {
        format!(
            "- {{name: r{number}, chart: ./charts/note, hooks: [{{events: [prepare], command: sleep, args: ['0.5']}}]}}\n"
        )
    };
    let project = Project::new()
        .cluster()
        .file("helmfile.yaml", &format!("releases:\n{}", (0..100).map(release).collect::<String>()));
    project.tool("sh", &format!("-c 'ulimit -n 256 && exec {RRUN} template --concurrency 100'")).succeeds();
}

#[test]
fn a_hooks_output_shows_while_it_runs_and_only_its_end_is_kept() {
    let hook = |keys: &str, code: &str| {
        format!(
            "releases: [{{name: a, chart: ./charts/note, hooks: [{{events: [prepare], {keys} command: sh, args: [-c, '{code}']}}]}}]"
        )
    };
    let waiting = hook("showlogs: true,", "echo begun with $API_TOKEN; until [ -e go ]; do sleep 0.1; done");
    let project = Project::new().env("API_TOKEN", "battery-staple").file("helmfile.yaml", &waiting);
    let mut running = project.spawn("template");
    running.wait_for_stderr("begun with (hidden)");
    project.write("go", "");
    running.finish().succeeds();

    project.write("helmfile.yaml", &hook("", "seq 1000000; exit 3"));
    project.rrun("template").fails().stderr_in_order(&[
        "exited with 3",
        "earlier output is left out",
        "1000000",
    ]);
}

#[test]
fn only_namespaces_that_are_written_to_get_a_lease_and_the_rest_stays_claimed() {
    let script = r#"
        for at in 0..4 {
            let text = if at == 0 { env_var("TEXT", "old") } else { "old" };
            release(#{ name: "a", namespace: `$NS-${at}`, chart: "./charts/note", values: [#{ text: text }] });
        }
        on("postsync", "namespace=$NS-0", |ctx| while env_var("TEXT") != () && glob("go").is_empty() { sleep(0.05); });
    "#;
    let project = Project::new().cluster();
    project.script(script, "apply").succeeds();
    let mut holder = project.spawn_tool("env", &format!("TEXT=new {RRUN} deploy.rhai apply"));
    eventually("the release is upgraded", || {
        project.kubectl("get configmap a -n $NS-0 -o yaml").stdout.contains("text: new")
    });
    let leases = project
        .kubectl("get leases -A -l rrun/lock -o jsonpath={.items[*].metadata.namespace}")
        .stdout
        .clone();
    let own: Vec<_> = leases.split(' ').filter(|name| name.starts_with(project.namespace())).collect();
    assert_eq!(own, [format!("{}-0", project.namespace()).as_str(); 2]);
    project
        .rrun("deploy.rhai sync -l namespace=$NS-3 --lock-timeout 0")
        .fails()
        .stderr_has("`$NS-3/a` is held by");
    project.write("go", "");
    holder.finish().succeeds();
}

#[test]
fn thousands_of_values_files_in_rhai_have_room() {
    let mut project = Project::new();
    for number in 0..70 {
        project = project.file(
            &format!("v{number}.rhai"),
            &format!("{}#{{ text: \"t{number}\" }}", "// a line\n".repeat(1000)),
        );
    }
    let script = r#"for at in 0..70 { release(#{ name: `r${at}`, chart: "./charts/note", values: [`v${at}.rhai`] }); }"#;
    project.script(script, "template").succeeds().stdout_has("t69");
}
