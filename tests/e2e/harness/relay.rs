//! A relay in front of the shared API server, for the faults and answers that the server itself cannot give.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Project, Run, Running, eventually};

#[derive(Clone, Copy)]
pub enum Fault {
    Unreachable,
    Status(u16),
    /// That one request is never answered, and its connection stays open.
    Silence,
    /// Every request that holds the trigger gets this text, and no other is touched.
    Answer(&'static str),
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
    let repeats = matches!(outage.fault, Fault::Answer(_));
    if (outage.began.is_none() || repeats) && String::from_utf8_lossy(request).contains(&outage.trigger) {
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
            Some(Fault::Answer(text)) => {
                write!(
                    client,
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{text}",
                    text.len()
                )?;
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

/// A project whose `relay.yaml` is a kubeconfig that leads through the relay.
pub struct Relayed {
    pub project: Project,
    script: Script,
    _proxy: Running,
}

impl Relayed {
    pub fn new(project: Project) -> Self {
        let project = project.cluster();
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
    pub fn meets(&self, arguments: &str, trigger: &str, fault: Fault, seconds: u64) -> (Run, String) {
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
    pub fn outlasts(&self, arguments: &str, trigger: &str, fault: Fault, seconds: u64) -> String {
        let (run, requests) = self.meets(arguments, trigger, fault, seconds);
        run.succeeds();
        requests
    }
}
