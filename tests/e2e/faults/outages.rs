//! An API server that is unavailable or busy.

use super::{exists, statuses};
use crate::harness::{Fault, Helm, Project, Relayed, for_each_helm};

const HELMFILE: &str = r#"
    releases:
      - name: app
        namespace: $NS
        chart: ./charts/note
        hooks: [{events: [presync, postsync], command: sh, args: [-c, "echo ran >> hooks.log"]}]
"#;

fn relayed(project: Project) -> Relayed {
    Relayed::new(project.file("helmfile.yaml", HELMFILE))
}

#[test]
fn a_run_outlasts_an_outage_and_repeats_no_hook() {
    for_each_helm(|helm| {
        let relayed = relayed(Project::new().helm(helm));
        let project = &relayed.project;
        let outages = [
            ("PUT /api/v1/namespaces/$NS/secrets", Fault::Unreachable, 2),
            ("/configmaps", Fault::Unreachable, 10),
            ("/configmaps", Fault::Status(503), 2),
            ("/version", Fault::Unreachable, 2),
            ("/secrets", Fault::Status(429), 2),
        ];
        for (round, (trigger, fault, seconds)) in (1..).zip(outages) {
            relayed.outlasts(&format!("sync --set text={round}"), trigger, fault, seconds);
            assert_eq!(
                (project.note("app"), project.read("hooks.log").lines().count()),
                (round.to_string(), 2 * round)
            );
            assert_eq!(statuses(project, "app").last().unwrap(), "deployed");
        }
    });
}

const CREATING: &str = "POST /api/v1/namespaces/$NS/configmaps";
const DELETING: &str = "DELETE /api/v1/namespaces/$NS/configmaps";

/// A chart with one hook for each event, and the `apply` that creates its objects with a POST.
fn with_hooks(helm: Helm, events: &[&str]) -> (Relayed, &'static str) {
    let hook = |event| {
        format!(
            "---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {event}, annotations: {{helm.sh/hook: {event}}}}}}}\n"
        )
    };
    let project = Project::new()
        .helm(helm)
        .file("charts/note/templates/hooks.yaml", &String::from_iter(events.iter().map(hook)));
    (relayed(project), if helm == Helm::V4 { "apply --server-side false" } else { "apply" })
}

/// Helm clears a hook's place each time before it runs it.
fn times_run(event: &str, requests: &str) -> usize {
    let is_deletion =
        |line: &&str| line.starts_with("DELETE ") && line.contains(&format!("/serviceaccounts/{event}"));
    requests.lines().filter(is_deletion).count()
}

#[test]
fn a_charts_hooks_run_once_across_an_outage() {
    for_each_helm(|helm| {
        for events in [["post-install", "pre-delete"], ["post-install", "post-delete"]] {
            let (relayed, apply) = with_hooks(helm, &events);
            let mut requests = relayed.outlasts(apply, CREATING, Fault::Status(503), 2);
            relayed.project.rrun("diff --set unused=1 --detailed-exitcode").succeeds();
            requests += &relayed.outlasts("destroy", DELETING, Fault::Status(503), 2);
            assert_eq!(events.map(|event| times_run(event, &requests)), [1; 2]);
            assert!(statuses(&relayed.project, "app").is_empty());
        }
    });
}

#[test]
fn where_a_retry_could_repeat_a_hook_the_run_fails_and_the_next_one_finishes() {
    const EVENTS: [&str; 4] = ["pre-install", "post-install", "pre-delete", "post-delete"];
    for_each_helm(|helm| {
        let (relayed, apply) = with_hooks(helm, &EVENTS);
        let project = &relayed.project;
        for (arguments, trigger, ran, last_hook) in [
            (apply, CREATING, [1, 0, 0, 0], "post-install"),
            ("destroy", DELETING, [0, 0, 1, 0], "post-delete"),
        ] {
            let (run, requests) = relayed.meets(arguments, trigger, Fault::Status(503), 2);
            run.fails().stderr_has("record does not show that no hook of the chart would run twice");
            assert_eq!(EVENTS.map(|event| times_run(event, &requests)), ran);
            assert_eq!(statuses(project, "app").last().unwrap(), "failed");
            project.rrun(arguments).succeeds();
            assert!(exists(project, &format!("serviceaccount/{last_hook}")));
        }
        assert!(statuses(project, "app").is_empty());
    });
}

#[test]
fn a_dead_connection_costs_a_reconnect_and_not_the_lease() {
    let relayed = relayed(Project::new());
    let requests = relayed.outlasts("apply", "PUT /apis/coordination.k8s.io", Fault::Silence, 0);
    assert!(requests.matches("PUT /apis/coordination.k8s.io").count() > 1);
}

#[test]
fn a_helm_that_gets_no_answer_is_ended() {
    let relayed = relayed(Project::new());
    let (run, _) = relayed.meets(
        "apply --timeout 1",
        "GET /api/v1/namespaces/$NS/secrets?labelSelector=name",
        Fault::Silence,
        0,
    );
    run.fails().stderr_has("did not end within 62s");
    relayed.project.rrun("apply --lock-timeout 0").succeeds();
}
