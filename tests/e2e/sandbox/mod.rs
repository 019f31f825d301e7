//! The sandbox: its lifetime, and what it reports ready.

mod rehearsal;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::harness::{
    BLUE_CONTEXT, HttpServer, Project, RRUN, Response, Supervisor, eventually, for_each_helm, tools,
};

const WORKLOADS: &str = r#"
    {{- define "pod" }}{containers: [{name: main, image: "nowhere.invalid/app:{{ .Values.tag }}"}]{{ end }}
    {{- range $kind := list "Deployment" "StatefulSet" "DaemonSet" "ReplicaSet" }}
    ---
    apiVersion: apps/v1
    kind: {{ $kind }}
    metadata: {name: {{ lower $kind }} }
    spec:
      {{- if ne $kind "DaemonSet" }}
      replicas: 2
      {{- end }}
      {{- if eq $kind "StatefulSet" }}
      volumeClaimTemplates:
        - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
      {{- end }}
      minReadySeconds: 500
      selector: {matchLabels: {app: {{ $kind }} }}
      template: {metadata: {labels: {app: {{ $kind }} }}, spec: {{ include "pod" $ }} }}
    {{- end }}
    ---
    apiVersion: v1
    kind: ReplicationController
    metadata: {name: controller}
    spec: {replicas: 2, template: {metadata: {labels: {app: controller}}, spec: {{ include "pod" . }} }}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata: {name: job-{{ .Values.tag }} }
    spec: {completions: 2, template: {spec: {{ include "pod" . }}, restartPolicy: OnFailure}}}
    ---
    {apiVersion: v1, kind: Pod, metadata: {name: on-a-node}, spec: {{ include "pod" . }}, nodeName: absent}}
    ---
    {apiVersion: v1, kind: Pod, metadata: {name: once}, spec: {{ include "pod" . }}, restartPolicy: Never}}
    ---
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: claim}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.tag }}Gi}}}
    ---
    {apiVersion: v1, kind: Service, metadata: {name: door}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
    ---
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: budget}
    spec: {minAvailable: {{ .Values.tag }}, selector: {matchLabels: {app: Deployment}}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata: {name: hook, annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-delete"}}
    spec: {template: {spec: {{ include "pod" . }}, restartPolicy: Never}}}
    ---
    apiVersion: v1
    kind: Pod
    metadata: {name: hook, annotations: {helm.sh/hook: "post-install,post-upgrade"}}
    spec: {{ include "pod" . }} }
    ---
    apiVersion: v1
    kind: Pod
    metadata: {name: check, annotations: {helm.sh/hook: test}}
    spec: {{ include "pod" . }}, restartPolicy: Never}
"#;

const EXTENSIONS: &str = r#"
    apiVersion: apiregistration.k8s.io/v1
    kind: APIService
    metadata: {name: v1.metrics.$NS.example.com}
    spec:
      group: metrics.$NS.example.com
      version: v1
      groupPriorityMinimum: 100
      versionPriority: {{ .Release.Revision }}
      service: {namespace: $NS, name: metrics}
    ---
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: gadgets.$NS.example.com}
    spec:
      group: $NS.example.com
      scope: Namespaced
      names: {kind: Gadget, plural: gadgets}
      versions:
        - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
        - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
      conversion:
        strategy: Webhook
        webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: $NS, name: converter}}}
    ---
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata: {name: $NS}
    webhooks:
      - name: gadgets.example.com
        admissionReviewVersions: [v1]
        sideEffects: None
        clientConfig: {service: {namespace: $NS, name: checker}}
        rules: [{apiGroups: [$NS.example.com], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]
"#;

const TEMPLATE: &str = "charts/note/templates/note.yaml";

/// The ids and command lines of the processes that name `folder`.
fn processes_in(project: &Project, folder: &Path) -> Vec<String> {
    let all = project.tool("ps", "-A -ww -o pid= -o args=");
    all.succeeds()
        .stdout
        .lines()
        .filter(|line| line.contains(folder.to_str().unwrap()))
        .map(Into::into)
        .collect()
}

fn is_gone(project: &Project, folder: &Path) -> bool {
    !folder.exists() && processes_in(project, folder).is_empty()
}

/// A project whose KUBECONFIG is that of its kept sandbox, which is taken down even if the test fails.
struct Kept(Project, PathBuf);

impl Kept {
    fn new(project: Project) -> Self {
        // Deeper than a socket's path may be, and in need of quotes.
        let state = project.home().join("it's deep ".repeat(10));
        let folder = state.join("rrun/sandbox");
        Self(project.env("XDG_STATE_HOME", state).env("KUBECONFIG", folder.join("kubeconfig")), folder)
    }

    /// Puts a script in the place of one of the control plane's programs.
    fn with_stand_in(program: &str, script: &str) -> Self {
        let project =
            Project::new().executable(&format!("stand-ins/{program}"), &format!("#!/bin/sh\n{script}\n"));
        Self::new(project.env("RRUN_TOOLS", "stand-ins"))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        let _ = self.0.rrun("sandbox down");
    }
}

#[test]
fn workloads_of_every_kind_pass_helms_waits_hooks_and_tests() {
    for_each_helm(|helm| {
        let project = Project::new().helm(helm).cluster().file(TEMPLATE, WORKLOADS);
        let deploy = "upgrade --install app charts/note -n $NS --create-namespace --wait --wait-for-jobs";
        project.helm_cli(&format!("{deploy} --timeout 3m --set tag=1")).succeeds();
        project.helm_cli(&format!("{deploy} --timeout 3m --set tag=2")).succeeds();
        project.helm_cli("test app -n $NS --logs --timeout 3m").succeeds().stdout_has("Succeeded");
        let ready = "get deployment,statefulset,replicationcontroller -n $NS -o jsonpath={..readyReplicas}";
        project.kubectl(ready).succeeds().stdout_is("2 2 2");
        project.helm_cli("uninstall app -n $NS --wait --timeout 3m").succeeds();
        project.kubectl("delete namespace $NS --timeout 3m").succeeds();
    });
}

#[test]
fn aggregated_apis_and_webhooks_without_pods_block_nothing() {
    // Not on the shared control plane, where a new aggregated API would disturb discovery for a moment.
    let host = Project::new();
    let own = Supervisor::start(&host.temp_dir().join("sandbox"), &[]).unwrap();
    for_each_helm(|helm| {
        let project = Project::new()
            .helm(helm)
            .kubeconfig(&own.kubeconfig)
            .file(TEMPLATE, EXTENSIONS)
            .file("gadget.yaml", "{apiVersion: $NS.example.com/v2, kind: Gadget, metadata: {name: one}}");
        for _ in ["install", "upgrade"] {
            project.helm_cli("upgrade --install app charts/note -n $NS --create-namespace --wait").succeeds();
            eventually("the sandbox has adapted both", || {
                let both = "get apiservice/v1.metrics.$NS.example.com crd/gadgets.$NS.example.com -o json";
                let found = project.kubectl(&format!("{both} --show-managed-fields"));
                let items = &found.succeeds().json()["items"];
                items[0]["status"]["conditions"][0]["status"] == "True"
                    && items[0]["spec"]["service"]["name"] == "rrun-sandbox"
                    && items[1]["spec"]["conversion"]["strategy"] == "None"
                    && !found.stdout.contains(r#""manager": "rrun-sandbox""#)
            });
        }
        eventually("discovery works", || project.kubectl("api-resources").code == Some(0));
        project.kubectl("create -n $NS -f gadget.yaml").succeeds();
        project.kubectl("delete namespace $NS --timeout 3m").succeeds();
    });
}

#[test]
fn the_api_server_dials_nothing() {
    let server = HttpServer::new(|_| Response::ok("reached"));
    let port = server.url().rsplit(':').next().unwrap().to_owned();
    let project = Project::new().cluster().file(
        "node.yaml",
        &format!(
            "
        apiVersion: v1
        kind: Node
        metadata: {{name: $NS}}
        spec: {{taints: [{{key: unusable, effect: NoSchedule}}]}}
        status:
          addresses: [{{type: InternalIP, address: 127.0.0.1}}]
          daemonEndpoints: {{kubeletEndpoint: {{Port: {port}}}}}
    "
        ),
    );
    project.kubectl("create -f node.yaml").succeeds();
    project.kubectl("create namespace $NS").succeeds();
    project.kubectl(r#"run app -n $NS --image app --overrides '{"spec": {"nodeName": "$NS"}}'"#).succeeds();
    project.kubectl("logs app -n $NS").fails().stderr_has("The rrun sandbox does not dial out");
    project.kubectl("delete node $NS").succeeds();
    assert!(server.requests().is_empty());
}

#[test]
fn each_context_has_a_control_plane_of_its_own() {
    let project = Project::new().cluster();
    project.kubectl(&format!("create namespace $NS --context {BLUE_CONTEXT}")).succeeds();
    project.kubectl("get namespace $NS").fails().stderr_has("not found");
}

#[test]
fn a_kept_sandbox_stays_from_up_until_down() {
    let proxy = HttpServer::new(|_| Response::new(502, ""));
    let Kept(project, folder) =
        &Kept::new(Project::new().env("HTTPS_PROXY", proxy.url()).env("ETCD_NAME", "other"));
    let up = project.rrun("sandbox up --context 'arn:aws:eks:eu-west-1:1:cluster/a b'");
    up.succeeds().stderr_has("Workloads are reported ready without running");
    project.write("use.sh", &format!("unset KUBECONFIG\n{}kubectl config get-contexts -o name", up.stdout));
    project.tool("sh", "use.sh").succeeds().stdout_is("arn:aws:eks:eu-west-1:1:cluster/a b\nrrun-sandbox\n");
    project.kubectl("create namespace kept").succeeds();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);

    project.rrun("sandbox up").succeeds().stdout_is(&up.stdout).stderr_has("already up");
    project.rrun("sandbox up --context new").fails().stderr_has("already up, without the context `new`");
    project.kubectl("get namespace kept").succeeds();

    project.rrun("sandbox down").succeeds().stderr_is("The sandbox is gone.\n");
    eventually("nothing is left", || is_gone(project, folder));
    project.rrun("sandbox down").succeeds().stderr_is("No sandbox is up.\n");
    assert!(proxy.requests().is_empty());
}

#[test]
fn a_kept_sandbox_that_has_died_is_reported_and_replaced() {
    let Kept(project, folder) = &Kept::new(Project::new());
    let kill = |program: &str| {
        let line = processes_in(project, folder).into_iter().find(|line| line.contains(program)).unwrap();
        project.tool("sh", &format!("-c 'kill -9 {}'", line.split_whitespace().next().unwrap())).succeeds();
        eventually("the rest has ended", || processes_in(project, folder).is_empty());
    };
    project.rrun("sandbox up").succeeds();
    kill("kube-apiserver");
    project.rrun("sandbox up").succeeds().stderr_has("the last sandbox has died");
    kill(if cfg!(target_os = "linux") { "sandbox serve" } else { "kube-apiserver" });
    project.rrun("sandbox down").succeeds().stderr_has("had died");
    assert!(is_gone(project, folder));
}

#[test]
fn nothing_is_left_after_rrun_is_killed_during_the_boot() {
    let Kept(project, folder) =
        &Kept::with_stand_in("kube-controller-manager", ": > ../stuck; exec /bin/sleep 600");
    let mut rrun = project.spawn("sandbox up");
    eventually("the boot is stuck", || folder.join("stuck").exists());
    assert_eq!(processes_in(project, folder).len(), 3, "the supervisor, etcd and the API server run");
    rrun.signal(libc::SIGKILL).finish().is_killed_by(libc::SIGKILL);
    eventually("nothing is left", || is_gone(project, folder));
}

#[test]
fn nothing_is_left_after_the_owner_of_a_ready_sandbox_goes() {
    let project = Project::new();
    let folder = project.temp_dir().join("sandbox");
    let owner = Supervisor::start(&folder, &[]).unwrap();
    assert_eq!(processes_in(&project, &folder).len(), 4);
    drop(owner);
    eventually("nothing is left", || is_gone(&project, &folder));
}

#[test]
fn a_port_that_was_taken_meanwhile_is_replaced() {
    let script = format!(
        "[ -e lost ] && exec '{}' \"$@\"\n: > lost; echo 'bind: address already in use'; exit 1",
        tools().join("bin/kube-apiserver").display()
    );
    let Kept(project, _) = &Kept::with_stand_in("kube-apiserver", &script);
    project.rrun("sandbox up").succeeds();
    project.kubectl("get namespace default").succeeds();
}

#[test]
fn a_server_that_cannot_start_is_reported_with_its_last_words() {
    let Kept(project, folder) = &Kept::with_stand_in("kube-apiserver", "echo unknown flag >&2; exit 2");
    project
        .rrun("sandbox up")
        .fails()
        .stdout_is("")
        .stderr_has("kube-apiserver` exited with 2: unknown flag");
    assert!(is_gone(project, folder));
}

#[test]
fn all_missing_programs_are_named_at_once() {
    let run = Project::new().env("PATH", "").tool(RRUN, "sandbox up");
    run.fails()
        .stderr_has("cannot find etcd, kube-apiserver, kube-controller-manager")
        .stderr_has("conda-forge");
}

#[test]
fn the_supervisor_never_takes_over_a_folder_that_exists() {
    let project = Project::new();
    project.rrun("sandbox serve charts").fails().stderr_has("cannot create charts");
    assert!(project.path("charts/note/Chart.yaml").exists());
}
