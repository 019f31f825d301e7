//! Ctrl-C, SIGTERM and SIGKILL.

use super::{leases, statuses, stuck_project, wait_for};
use crate::harness::{Project, eventually, for_each_helm};

const SIGINT: i32 = 2;
const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;

const SLOW_HOOK: &str = r#"
    releases:
      - name: first
        namespace: $NS
        chart: ./charts/note
        hooks:
          - {events: [EVENT], command: ./slow.sh}
          - {events: [postsync, cleanup], command: sh, args: [-c, "echo {{`{{ .Event.Name }}`}} >> events"]}
      - {name: second, namespace: $NS, chart: ./charts/note, needs: [first]}
"#;

fn with_slow_hook(event: &str, script: &str) -> Project {
    let script = format!("#!/bin/sh\n{script}\necho $$ > started\nwhile :; do sleep 0.1; done\n");
    Project::new()
        .cluster()
        .file("helmfile.yaml.gotmpl", &SLOW_HOOK.replace("EVENT", event))
        .executable("slow.sh", &script)
}

fn wait_for_file(project: &Project, name: &str) {
    eventually(&format!("{name} is written"), || {
        project.path(name).metadata().is_ok_and(|file| file.len() > 0)
    });
}

fn is_alive(project: &Project, pid: &str) -> bool {
    let state = project.tool("ps", &format!("-o stat= -p {}", pid.trim()));
    state.code == Some(0) && !state.stdout.contains('Z')
}

#[test]
fn a_signal_during_a_hook_stops_in_good_order() {
    for (event, signal, later) in
        [("presync", SIGINT, "postsync\ncleanup\n"), ("prepare", SIGTERM, "cleanup\n")]
    {
        let project = with_slow_hook(event, "");
        let mut running = project.spawn("sync --report report.json");
        wait_for_file(&project, "started");
        running
            .signal(signal)
            .finish()
            .exits(128 + signal)
            .stdout_has("$NS/first   failed")
            .stdout_has("$NS/second  blocked");
        assert_eq!(project.read("events"), later);
        assert!(project.read("report.json").contains(r#""outcome": "interrupted""#));
        assert!(statuses(&project, "first").is_empty() && leases(&project).is_empty());
    }
}

#[test]
fn a_second_signal_ends_a_hook_that_ignores_the_first() {
    let project = with_slow_hook("presync", "trap '' INT TERM");
    let mut running = project.spawn("sync");
    wait_for_file(&project, "started");
    running.signal(SIGINT).wait_for_stderr("stopping");
    // Two signals in the same moment count as one.
    std::thread::sleep(std::time::Duration::from_millis(300));
    running.signal(SIGINT).finish().exits(130);
    eventually("the hook has ended", || !is_alive(&project, &project.read("started")));
}

#[test]
fn a_signal_while_helm_waits_leaves_no_release_pending() {
    for_each_helm(|helm| {
        let project = stuck_project().helm(helm);
        let mut running = project.spawn("sync --wait");
        wait_for(&project, "deployment/app");
        running.signal(SIGTERM).finish().exits(143).stdout_has("$NS/app  failed");
        assert_eq!(statuses(&project, "app"), ["failed"]);
        project.rrun("apply").succeeds().stdout_has("revision 1 is failed");
    });
}

#[test]
fn a_killed_run_leaves_no_helm_and_no_values() {
    let script = r#"
        release(#{ name: "app", namespace: "$NS", chart: "./charts/note", values: [#{ text: "plain-$NS" }] });
        patch(|object| { object.metadata.labels = #{ patched: "yes" }; object });
    "#;
    let helm = "#!/bin/sh\n[ \"$1\" = upgrade ] && echo $$ > helm.pid\nexec helm \"$@\"\n";
    let project = stuck_project().file("deploy.rhai", script).executable("helm.sh", helm);
    let mut running = project.spawn("deploy.rhai sync --wait -b ./helm.sh");
    wait_for(&project, "deployment/app");
    running.signal(SIGKILL).finish().is_killed_by(SIGKILL);
    eventually("helm has ended", || !is_alive(&project, &project.read("helm.pid")));
    let places = format!("-rl plain-$NS {} {}", project.temp_dir().display(), project.home().display());
    eventually("no file holds the values", || project.tool("grep", &places).stdout.is_empty());
}

#[test]
fn on_a_terminal_sigterm_reaches_a_hooks_own_children() {
    let project =
        with_slow_hook("presync", "echo $PPID > rrun.pid; sh -c 'echo $$ > started; exec sleep 600'");
    let mut terminal =
        project.spawn_tool("script", &format!("-qec '{} sync' /dev/null", crate::harness::RRUN));
    wait_for_file(&project, "started");
    project.tool("sh", "-c 'kill $(cat rrun.pid)'").succeeds();
    terminal.finish().exits(143);
    assert_eq!(project.read("events"), "postsync\ncleanup\n");
}
