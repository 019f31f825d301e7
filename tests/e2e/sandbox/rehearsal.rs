//! Commands under `--sandbox`.

use serde_json::json;

use super::*;

/// A project whose own kubeconfig and variables all lead to `server`, which must never be asked.
fn with_real_cluster(project: Project, server: &HttpServer) -> Project {
    let contexts = ["east", "west"].map(|name| json!({"name": name, "context": {"cluster": "real"}}));
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "east", "contexts": contexts,
        "clusters": [{"name": "real", "cluster": {"server": server.url()}}],
    });
    let kubeconfig = kubeconfig.to_string();
    let default = project.home().join(".kube/config");
    let project = project.kubeconfig(&kubeconfig).bytes(default, &kubeconfig).bytes("real.json", &kubeconfig);
    project.env("HELM_KUBEAPISERVER", server.url())
}

fn assert_all_gone(project: &Project) {
    let folder = project.temp_dir();
    let is_sandbox = |entry: std::io::Result<std::fs::DirEntry>| {
        entry.unwrap().file_name().to_string_lossy().starts_with("rrun-sandbox")
    };
    eventually("nothing is left", || {
        processes_in(project, &folder).is_empty() && !folder.read_dir().unwrap().any(is_sandbox)
    });
}

#[test]
fn a_rehearsal_has_a_control_plane_for_each_context_and_touches_nothing_else() {
    let real = HttpServer::new(|_| Response::new(500, ""));
    let helmfile = r#"
        helmDefaults: {wait: true, waitForJobs: true, timeout: 180, args: [--kubeconfig=real.json]}
        hooks:
          # As `aws eks update-kubeconfig` would.
          - events: [prepare]
            command: sh
            args: [-c, '[ -e once ] || tee once <real.json >"${KUBECONFIG##*:}"']
        releases:
          - {name: app, namespace: apps, chart: charts/app, set: [{name: tag, value: 1}]}
          - name: note
            namespace: apps
            kubeContext: west
            chart: charts/note
            hooks:
              - {events: [postsync], command: sh, args: [-c, 'helm list -A -q >seen']}
    "#;
    let project = with_real_cluster(Project::new(), &real)
        .file("charts/app/Chart.yaml", "{apiVersion: v2, name: app, version: 0.1.0}")
        .file("charts/app/templates/all.yaml", WORKLOADS)
        .file("helmfile.yaml", helmfile);
    let run = project.rrun("--sandbox sync");
    run.succeeds().stderr_has("reported ready without running").stderr_has("helm list -A -q >seen");
    assert!(!project.path("seen").exists());
    assert_all_gone(&project);

    let project = project.helm3();
    project.rrun("--sandbox --sandbox-exec sync").succeeds();
    assert_eq!(project.read("seen"), "note\n");
    assert!(real.requests().is_empty(), "{:?}", real.requests());
}

#[test]
fn nothing_is_left_after_a_rehearsal_is_interrupted_or_killed() {
    let helmfile = r#"
        releases:
          - name: note
            chart: charts/note
            hooks:
              - {events: [presync], command: sh, args: [-c, ': >started; exec sleep 600']}
              - {events: [cleanup], command: sh, args: [-c, 'kubectl get namespace default -o name >cleaned']}
    "#;
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let project = Project::new().file("helmfile.yaml", helmfile);
        let mut rrun = project.spawn("--sandbox --sandbox-exec sync");
        eventually("the hook runs", || project.path("started").exists());
        assert_eq!(processes_in(&project, &project.temp_dir()).len(), 5);
        assert_ne!(rrun.signal(signal).finish().code, Some(0));
        assert_all_gone(&project);
        if signal == libc::SIGINT {
            assert_eq!(project.read("cleaned"), "namespace/default\n");
        }
    }
}
