//! Throwaway Kubernetes control planes on loopback. docs/start/sandbox.md describes them.
//!
//! A supervisor process owns the control planes. It takes requests on stdin and removes everything when stdin
//! closes, so a sandbox outlives Ctrl-C for as long as cleanup hooks need it, yet never outlives rrun.

mod credentials;
mod egress;
mod failures;
mod folder;
mod install;
mod kept;
mod plane;
mod readiness;
mod simulator;
mod supervisor;

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ChildStdin;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::process::server::Companion;
use crate::process::{self, EnvChanges};
use crate::sync::lock;
use crate::{paths, wait};
use folder::Folder;
use supervisor::Reply;

pub const NOTICE: &str = "\
Sandbox: a real Kubernetes API server on this machine, thrown away afterwards.
  Workloads are reported ready without running.
  Webhooks are off, and the control plane makes no connection off this machine.";

/// The current context, whose control plane every sandbox has.
const DEFAULT_CONTEXT: &str = "rrun-sandbox";

const POLL: Duration = Duration::from_millis(25);

/// Variables that would make helm, kubectl or Terraform ignore the sandbox's kubeconfig.
const MISLEADING_PREFIXES: &[&str] = &[
    "HELM_KUBE",
    "HELM_NAMESPACE",
    "HELM_DRIVER",
    "KUBERNETES_SERVICE_",
    "KUBERNETES_MASTER",
    "POD_NAMESPACE",
    "KUBE_CONFIG_PATH",
    "KUBE_CTX",
    "KUBE_HOST",
    "KUBE_TOKEN",
];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Download whichever of helm, etcd, kube-apiserver and kube-controller-manager are missing
    Install,
    /// Start a sandbox that keeps running, and print the `export KUBECONFIG` line for it
    Up {
        /// Add a separate control plane for this context. You can repeat this flag
        #[arg(long = "context", value_name = "NAME")]
        contexts: Vec<String>,
    },
    /// Stop that sandbox and delete its data
    Down,
    /// Make FOLDER and run control planes in it until stdin closes
    #[command(hide = true)]
    Serve { folder: PathBuf },
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Up { contexts } => kept::up(&contexts),
        Command::Install => install::install(),
        Command::Down => kept::down(),
        Command::Serve { folder } => supervisor::serve(Folder::at(paths::absolute(folder))),
    }
}

/// Dropping it stops everything, and waits until it is gone.
pub struct Sandbox {
    folder: Folder,
    supervisor: Companion,
    /// `None` once the supervisor's stdin is closed.
    line: Mutex<Option<Line>>,
}

struct Line {
    requests: ChildStdin,
    replies: Receiver<String>,
}

impl Sandbox {
    /// Makes a private folder with a kubeconfig and boots the default control plane, without waiting for it.
    pub fn start() -> Result<Self> {
        Self::start_in(&std::env::temp_dir(), &format!("rrun-sandbox-{}", credentials::random_hex::<6>()))
    }

    fn start_in(parent: &Path, name: &str) -> Result<Self> {
        plane::Programs::find()?;
        let parent = parent.canonicalize().map_err(|error| Diagnostic::io("use", parent, &error))?;
        let folder = Folder::at(parent.join(name));
        let rrun = std::env::current_exe()
            .map_err(|error| Diagnostic::new(format!("cannot find rrun's own program: {error}")))?;
        let command = process::Command::new(rrun).args(["sandbox", "serve"]).arg(folder.path());
        let (supervisor, requests, output) = Companion::start(&command)?;
        let line = Line { requests, replies: lines_of(output) };
        line.reply()?;
        Ok(Self { folder, supervisor, line: Mutex::new(Some(line)) })
    }

    /// For rrun and helm alone.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.kubeconfig()
    }

    /// For the user's commands. One that signs in to a real cluster rewrites it, and must not lead helm there.
    pub fn kubeconfig_copy(&self) -> PathBuf {
        self.folder.path().join("kubeconfig-copy")
    }

    /// Points a child at the sandbox, and removes whatever could lead it to a real cluster.
    pub fn child_env(&self) -> EnvChanges {
        let mut changes: EnvChanges = misleading_variables().map(|name| (name, None)).collect();
        changes.push(("KUBECONFIG".into(), Some(self.kubeconfig_copy().into())));
        changes.push(("KUBECACHEDIR".into(), Some(self.folder.path().join("cache").into())));
        changes
    }

    /// Waits until the default control plane, and one more for each context, are ready and in the kubeconfig.
    pub fn ready(&self, contexts: &[String]) -> Result<()> {
        let mut line = lock(&self.line);
        let line = line.as_mut().ok_or_else(ended)?;
        writeln!(line.requests, "{}", serde_json::json!(contexts)).map_err(|_| ended())?;
        line.reply()?;
        folder::write(&self.kubeconfig_copy(), &Source::read(&self.kubeconfig())?.text)
    }

    fn disconnect(&mut self) -> bool {
        self.line.get_mut().unwrap_or_else(PoisonError::into_inner).take().is_some()
    }

    /// Leaves the sandbox running after this process ends.
    fn keep(mut self, contexts: &[String]) -> Result<()> {
        self.folder.keep(contexts)?;
        self.disconnect();
        Ok(())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if self.disconnect() {
            self.supervisor.wait();
            // Only a supervisor that was killed leaves anything.
            let _ = self.folder.remove();
        }
    }
}

impl Line {
    fn reply(&self) -> Result<()> {
        loop {
            process::stop_if_interrupted().map_err(interrupted)?;
            match self.replies.recv_timeout(POLL) {
                Ok(text) => {
                    let reply: Reply = serde_json::from_str(&text).map_err(|_| ended())?;
                    return reply.map_err(|why| Diagnostic::new(format!("cannot start the sandbox: {why}")));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(ended()),
            }
        }
    }
}

/// Reads on a thread of its own, so that the wait for a line can time out.
fn lines_of(input: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(input).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    lines
}

fn misleading_variables() -> impl Iterator<Item = OsString> {
    let misleads =
        |name: &OsString| MISLEADING_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix));
    std::env::vars_os().map(|(name, _)| name).filter(misleads)
}

fn ended() -> Diagnostic {
    Diagnostic::new("the sandbox's supervisor has ended unexpectedly")
}

fn interrupted(_: Diagnostic) -> Diagnostic {
    Diagnostic::new("interrupted while waiting for the sandbox")
}

/// Asks `done` until it says yes or fails.
fn poll(mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    while !done()? {
        wait::pause(POLL).map_err(interrupted)?;
    }
    Ok(())
}
