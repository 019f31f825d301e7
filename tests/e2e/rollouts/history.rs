//! `history`, `status --output`, and who holds a release.

use serde_json::json;

use super::project;
use crate::harness::{Helm, for_each_helm};
use crate::review::commit;

#[test]
fn each_revision_keeps_its_run_and_helms_own_have_none() {
    for_each_helm(|helm| {
        let project = project(helm, "").env("CI_JOB_URL", "https://ci.example.com/jobs/1?a=b,c");
        commit(&project);
        let head = project.tool("git", "rev-parse HEAD").stdout.trim().to_owned();
        project.write("report.json", "");
        project.rrun("apply --report report.json").succeeds();
        project.write("charts/note/values.yaml", "text: uncommitted");
        project.rrun("sync").succeeds();
        project.helm_cli("upgrade api charts/note -n $NS").succeeds();
        project.helm_cli("rollback api 1 -n $NS").succeeds();

        let run = project.rrun("history --output json");
        run.succeeds().stderr_has("2 revisions are not listed");
        let runs = run.json()["runs"].as_array().unwrap().clone();
        let facts: Vec<_> = runs
            .iter()
            .map(|run| json!([run["command"], run["dirty"], run["releases"][0]["revision"]]))
            .collect();
        assert_eq!(facts, [json!(["sync", true, 2]), json!(["apply", false, 1])]);
        let first = &runs[1];
        assert_eq!(
            json!([first["user"], first["commit"], first["job"]]),
            json!(["admin", head, "https://ci.example.com/jobs/1?a=b,c"])
        );
        assert!(project.read("report.json").contains(&format!("\"run\": {}", first["id"])));
        project.rrun("history").succeeds().stdout_has(&format!("sync     admin  {head:.8} (dirty)  api #2"));
    });
}

#[test]
fn status_has_a_line_for_each_release_and_fails_with_one() {
    let project = project(Helm::V4, "wait: true}, {name: later, namespace: $NS, chart: ./charts/note");
    project.rrun("apply -l name=api").succeeds();
    let run = project.rrun("status --output table");
    let table =
        lazy_regex::regex_replace_all!(r"\d{4}-[\d-]+ [\d:]+", &run.succeeds().stdout, "YYYY-MM-DD hh:mm:ss");
    insta::assert_snapshot!(table.replace(project.namespace(), "a-namespace-alike"), @"
    RELEASE                  CHART       REVISION  STATUS         READY  UPDATED                  USER   DETAIL
    a-namespace-alike/api    note-0.1.0  1         deployed       1/1    YYYY-MM-DD hh:mm:ss UTC  admin
    a-namespace-alike/later  -           -         not installed  -      -                        -
    ");

    project.rrun("apply -l name=later --set fail=image").succeeds();
    let mut json = json!(null);
    crate::harness::eventually("the pods fail", || {
        let run = project.rrun("status --output json");
        json = run.json();
        run.code == Some(1)
    });
    let later = &json["releases"][1];
    assert_eq!(
        json!([later["status"], later["failed"], later["ready"], later["total"]]),
        json!(["deployed", true, 0, 1])
    );
    assert!(
        later["detail"].as_str().unwrap().starts_with("Deployment/later: cannot pull the image"),
        "{json}"
    );
    project.rrun("status -l name=api").succeeds().stdout_has("STATUS: deployed");
}

#[test]
fn a_plan_names_the_run_that_holds_a_release_and_a_rollback_waits_for_it() {
    let project = project(Helm::V4, "");
    project.rrun("apply").succeeds();
    let mut running = project.spawn("apply --wait --set fail=image");
    running.wait_for_stderr("waiting for");
    project.rrun("plan").succeeds().stderr_in_order(&["warning: `$NS/api` is held by ", ", pid "]);
    project.rrun("rollback --yes --lock-timeout 1").fails().stderr_has("gave up waiting");
    running.signal(libc::SIGTERM).finish().exits(143);
    project.rrun("plan").succeeds().stderr_lacks("is held");
}
