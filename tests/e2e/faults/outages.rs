//! An API server that is away or busy. A relay in front of the real one makes it so, since all tests share that.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::statuses;
use crate::harness::{Project, eventually, for_each_helm};

#[derive(Clone, Copy)]
enum Fault {
    Away,
    Status(u16),
}

/// A fault that begins with the first request that holds `trigger`.
struct Outage {
    trigger: &'static str,
    fault: Fault,
    length: Duration,
    began: Option<Instant>,
}

type Script = Arc<Mutex<Option<Outage>>>;

fn fault_for(request: &[u8], script: &Script) -> Option<Fault> {
    let mut script = script.lock().unwrap();
    let outage = script.as_mut()?;
    if outage.began.is_none() && String::from_utf8_lossy(request).contains(outage.trigger) {
        outage.began = Some(Instant::now());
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

#[test]
fn a_run_outlasts_an_outage_and_repeats_no_hook() {
    for_each_helm(|helm| {
        let project = Project::new().cluster().helm(helm).file("helmfile.yaml", HELMFILE);
        let _proxy = project.spawn_tool("sh", "-c 'exec kubectl proxy --port=0 > proxy.log'");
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

        let outages = [
            ("/configmaps", Fault::Away, 10),
            ("/configmaps", Fault::Status(503), 2),
            ("/version", Fault::Away, 2),
            ("/secrets", Fault::Status(429), 2),
        ];
        for (round, (trigger, fault, seconds)) in (1..).zip(outages) {
            *script.lock().unwrap() =
                Some(Outage { trigger, fault, length: Duration::from_secs(seconds), began: None });
            project.rrun(&format!("sync --kubeconfig relay.yaml --set text={round}")).succeeds();
            assert!(script.lock().unwrap().as_ref().unwrap().began.is_some());
            assert_eq!(
                (project.note("app"), project.read("hooks.log").lines().count()),
                (round.to_string(), 2 * round)
            );
        }
        assert!(statuses(&project, "app").iter().all(|status| !status.starts_with("pending")));
    });
}
