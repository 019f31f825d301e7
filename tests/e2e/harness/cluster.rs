//! The control planes that all tests share. Tests keep apart by their namespaces.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use super::{RRUN, project, tools};

/// A context that is not the current one, on a control plane of its own.
pub const BLUE_CONTEXT: &str = "fleet:north:cluster/blue";

/// Never dropped: the supervisor sees its stdin close when the test process ends, however it ends.
static SHARED: LazyLock<Result<Supervisor, String>> =
    LazyLock::new(|| Supervisor::start(&std::env::temp_dir().join(project::unique_name()), &[BLUE_CONTEXT]));

pub fn shared_kubeconfig() -> &'static str {
    &SHARED
        .as_ref()
        .unwrap_or_else(|why| panic!("no control plane (has scripts/tools run?): {why}"))
        .kubeconfig
}

/// A sandbox that lasts until this is dropped, for the few tests that cannot share one.
pub struct Supervisor {
    _process: Child,
    /// The text of its kubeconfig.
    pub kubeconfig: String,
}

impl Supervisor {
    /// Waits until a sandbox in the new `folder` is ready.
    pub fn start(folder: &Path, contexts: &[&str]) -> Result<Self, String> {
        Self::start_with(folder, contexts, tools().as_os_str())
    }

    /// `tools` is its RRUN_TOOLS.
    pub fn start_with(folder: &Path, contexts: &[&str], tools: &OsStr) -> Result<Self, String> {
        let mut command = Command::new(RRUN);
        command.args(["sandbox", "serve"]).arg(folder).env_clear().env("RRUN_TOOLS", tools);
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().map_err(|error| error.to_string())?;
        // If the supervisor has ended already, its reply says why.
        let _ = writeln!(process.stdin.as_mut().unwrap(), "{}", serde_json::json!(contexts));
        let mut replies = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        for _ in ["started", "ready"] {
            let reply = replies.next().ok_or("the supervisor ended without a word")?.unwrap();
            serde_json::from_str::<Result<(), String>>(&reply).unwrap()?;
        }
        Ok(Self {
            _process: process,
            kubeconfig: std::fs::read_to_string(folder.join("kubeconfig")).unwrap(),
        })
    }
}
