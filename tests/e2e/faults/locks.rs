//! Two runs at once.

use super::{for_each_lease, leases, statuses};
use crate::harness::{Project, eventually};

/// With `-e held`, `first` waits in its hook until the file `go` exists.
const HELMFILE: &str = r#"
    environments: {default: {}, held: {}}
    ---
    releases:
      - name: first
        namespace: $NS
        chart: ./charts/note
        values: [{text: {{ .Environment.Name }} }]
        hooks:
          - events: [postsync]
            command: sh
            args: [-c, "[ {{ .Environment.Name }} != held ] || { touch holding; until [ -e go ]; do sleep 0.1; done; }"]
      - {name: second, namespace: $NS, chart: ./charts/note, needs: [first], values: [{text: {{ .Environment.Name }} }]}
      - {name: apart, namespace: $NS, chart: ./charts/note}
"#;

fn project() -> Project {
    Project::new()
        .cluster()
        .env("USER", "dev")
        .env("HOSTNAME", "runner-7")
        .file("helmfile.yaml.gotmpl", HELMFILE)
}

#[test]
fn a_second_run_waits_or_gives_up_and_an_unrelated_one_goes_ahead() {
    let project = project();
    let mut holder = project.spawn("sync -e held -l name!=apart");
    eventually("the first run is in its hook", || project.path("holding").exists());

    project.rrun("sync -l name=apart --lock-timeout 0").succeeds();
    let impatient = project.rrun("sync --lock-timeout 1s");
    impatient.fails().stderr_has("gave up waiting after 1s: `$NS/first` is held by dev@runner-7 (rrun ");

    let mut patient = project.spawn("apply");
    patient.wait_for_stderr("waiting for another run");
    project.write("go", "");
    holder.finish().succeeds();
    patient.finish().succeeds();
    assert_eq!([project.note("first"), project.note("second")], ["default", "default"]);
    assert!(leases(&project).is_empty());
}

#[test]
fn runs_that_start_together_leave_no_mix() {
    let project = project();
    let mut runs = ["a", "b", "c"].map(|text| project.spawn(&format!("sync --set text={text}")));
    runs.iter_mut().for_each(|run| _ = run.finish().succeeds());
    assert_eq!(
        [project.note("second"), project.note("apart")],
        [project.note("first"), project.note("first")]
    );
}

#[test]
fn a_run_that_loses_its_lease_stops() {
    let project = project();
    let mut holder = project.spawn("sync -e held");
    eventually("the run is in its hook", || project.path("holding").exists());
    for_each_lease(&project, "delete", "");
    holder.finish().fails().stderr_has("this run has lost its Lease");
    assert!(statuses(&project, "second").is_empty());
}

#[test]
fn destroying_the_namespace_that_holds_the_lease_is_no_loss() {
    let script = r#"
        release(#{ name: "app", namespace: "$NS", chart: "./charts/note" });
        on("postuninstall", |ctx| {
            ctx.kube.delete("namespace", "$NS");
            ctx.kube.wait_for("namespace", "$NS", "deleted");
            // Until the Lease has moved.
            while !ctx.kube.list("leases", "default").some(|lease| to_json(lease).contains("$NS")) { sleep(0.2); }
        });
    "#;
    let project = Project::new().cluster().file("deploy.rhai", script);
    project.rrun("deploy.rhai").succeeds();
    project.rrun("deploy.rhai destroy").succeeds();
}
