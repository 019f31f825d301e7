//! An API server that is unavailable or busy. A relay in front of the real one makes it so, since all tests share that.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{exists, statuses};
use crate::harness::{Helm, Project, Run, Running, eventually, for_each_helm};

#[derive(Clone, Copy)]
enum Fault {
    Unreachable,
    Status(u16),
    /// That one request is never answered, and its connection stays open.
    Silence,
}

/// A fault that begins with the first request that holds `trigger`.
struct Outage {
    trigger: String,
    fault: Fault,
    length: Duration,
    began: Option<Instant>,
    /// The first line of each piece that was sent.
    requests: String,
}

type Script = Arc<Mutex<Option<Outage>>>;

fn fault_for(request: &[u8], script: &Script) -> Option<Fault> {
    let mut script = script.lock().unwrap();
    let outage = script.as_mut()?;
    outage.requests += &format!("{}\n", String::from_utf8_lossy(request).lines().next().unwrap_or_default());
    if outage.began.is_none() && String::from_utf8_lossy(request).contains(&outage.trigger) {
        outage.began = Some(Instant::now());
        return Some(outage.fault);
    }
    (outage.began?.elapsed() < outage.length).then_some(outage.fault)
}

fn relay(mut client: TcpStream, backend: &str, script: &Script) -> std::io::Result<()> {
    let mut server = TcpStream::connect(backend)?;
    let (mut answers, mut back) = (server.try_clone()?, client.try_clone()?);
    std::thread::spawn(move || {
        std::io::copy(&mut answers, &mut back).and_then(|_| back.shutdown(Shutdown::Both))
    });
    let mut buffer = vec![0; 1 << 20];
    loop {
        let length = client.read(&mut buffer)?;
        match fault_for(&buffer[..length], script) {
            None if length > 0 => server.write_all(&buffer[..length])?,
            Some(Fault::Status(status)) => {
                write!(client, "HTTP/1.1 {status} Busy\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")?;
                return server.shutdown(Shutdown::Both);
            }
            Some(Fault::Silence) => return std::io::copy(&mut client, &mut std::io::sink()).map(drop),
            _ => return server.shutdown(Shutdown::Both),
        }
    }
}

/// Returns a kubeconfig that leads through the relay to `backend`.
fn start_relay(backend: String, script: Script) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (backend, script) = (backend.clone(), script.clone());
            std::thread::spawn(move || relay(client, &backend, &script));
        }
    });
    format!(
        "{{apiVersion: v1, kind: Config, current-context: relay, clusters: [{{name: relay, cluster: {{server: '{server}'}}}}], \
         contexts: [{{name: relay, context: {{cluster: relay, user: relay}}}}], users: [{{name: relay, user: {{}}}}]}}"
    )
}

const HELMFILE: &str = r#"
    releases:
      - name: app
        namespace: $NS
        chart: ./charts/note
        hooks: [{events: [presync, postsync], command: sh, args: [-c, "echo ran >> hooks.log"]}]
"#;

/// A project whose `relay.yaml` is a kubeconfig that leads through the relay.
struct Relayed {
    project: Project,
    script: Script,
    _proxy: Running,
}

impl Relayed {
    fn new(project: Project) -> Self {
        let project = project.cluster().file("helmfile.yaml", HELMFILE);
        let proxy = project.spawn_tool("sh", "-c 'exec kubectl proxy --port=0 > proxy.log'");
        let address = || {
            std::fs::read_to_string(project.path("proxy.log"))
                .ok()?
                .trim()
                .split(' ')
                .nth(4)
                .map(str::to_owned)
        };
        eventually("the proxy listens", || address().is_some());
        let script = Script::default();
        project.write("relay.yaml", &start_relay(address().unwrap(), script.clone()));
        Self { project, script, _proxy: proxy }
    }

    /// Runs a command into an outage. Returns how it ended, and its requests.
    #[track_caller]
    fn meets(&self, arguments: &str, trigger: &str, fault: Fault, seconds: u64) -> (Run, String) {
        let trigger = trigger.replace("$NS", self.project.namespace());
        let length = Duration::from_secs(seconds);
        *self.script.lock().unwrap() =
            Some(Outage { trigger, fault, length, began: None, requests: String::new() });
        let run = self.project.rrun(&format!("{arguments} --kubeconfig relay.yaml"));
        let outage = self.script.lock().unwrap().take().unwrap();
        assert!(outage.began.is_some(), "`{arguments}` met no outage");
        (run, outage.requests)
    }

    /// Runs a command that must succeed in spite of the outage, and returns its requests.
    #[track_caller]
    fn outlasts(&self, arguments: &str, trigger: &str, fault: Fault, seconds: u64) -> String {
        let (run, requests) = self.meets(arguments, trigger, fault, seconds);
        run.succeeds();
        requests
    }
}

#[test]
fn a_run_outlasts_an_outage_and_repeats_no_hook() {
    for_each_helm(|helm| {
        let relayed = Relayed::new(Project::new().helm(helm));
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
    (Relayed::new(project), if helm == Helm::V4 { "apply --server-side false" } else { "apply" })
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
    let relayed = Relayed::new(Project::new());
    let requests = relayed.outlasts("apply", "PUT /apis/coordination.k8s.io", Fault::Silence, 0);
    assert!(requests.matches("PUT /apis/coordination.k8s.io").count() > 1);
}

#[test]
fn a_helm_that_gets_no_answer_is_ended() {
    let relayed = Relayed::new(Project::new());
    let (run, _) = relayed.meets(
        "apply --timeout 1",
        "GET /api/v1/namespaces/$NS/secrets?labelSelector=name",
        Fault::Silence,
        0,
    );
    run.fails().stderr_has("did not end within 62s");
    relayed.project.rrun("apply --lock-timeout 0").succeeds();
}
