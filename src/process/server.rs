//! Children that go on running while rrun does other work.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use super::{Command, Output, os};
use crate::diagnostic::{Diagnostic, Result};

/// A program that runs until this is dropped or, on Linux, until the thread that started it ends.
pub struct Server {
    command: Command,
    child: Child,
    log: PathBuf,
}

/// How a server has ended.
pub struct Exit {
    /// With the last lines of its log.
    pub error: Diagnostic,
    pub port_was_taken: bool,
}

impl Server {
    /// Starts `command` with its output in `log`, and with no variables but those set on it.
    pub fn start(command: Command, log: &Path) -> Result<Self> {
        let unwritable = |error| Diagnostic::io("write", log, &error);
        let output = File::create(log).map_err(unwritable)?;
        let mut bare = std::process::Command::new(&command.program);
        bare.env_clear().stdin(Stdio::null()).stdout(output.try_clone().map_err(unwritable)?).stderr(output);
        os::tie_to_this_process(&mut bare, vec![]);
        let child = spawn(&command, bare)?;
        Ok(Self { command, child, log: log.to_owned() })
    }

    /// `None` while the program is running.
    pub fn exit(&mut self) -> Option<Exit> {
        let code = self.child.try_wait().ok()??.code();
        let stdout = std::fs::read(&self.log).unwrap_or_default();
        let output = Output { code, stdout, stderr: String::new() };
        let port_was_taken = output.stdout_text().contains("address already in use");
        Some(Exit { error: self.command.failure(&output), port_was_taken })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A program that neither Ctrl-C nor rrun's own death ends. It learns of both when its stdin closes.
pub struct Companion(Child);

impl Companion {
    pub fn start(command: &Command) -> Result<(Self, ChildStdin, ChildStdout)> {
        let mut bare = std::process::Command::new(&command.program);
        bare.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = spawn(command, bare)?;
        let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        Ok((Self(child), stdin, stdout))
    }

    pub fn wait(&mut self) {
        let _ = self.0.wait();
    }
}

fn spawn(command: &Command, mut bare: std::process::Command) -> Result<Child> {
    bare.args(&command.args);
    command.configure(&mut bare);
    bare.spawn().map_err(|error| command.start_error(&error))
}
