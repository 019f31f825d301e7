//! A command under test, and what can be said about how it ended.

use std::fmt;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};

use super::comes_true;
use super::project::unindent;
use super::transcript::Place;

/// A command that is killed if it still runs when this is dropped.
pub struct Running {
    child: Child,
    command: String,
    place: Place,
    // Files, unlike pipes, never fill up, and a child's lingering children do not hold them open.
    stdout: File,
    stderr: File,
}

impl Running {
    pub(super) fn start(mut command: Command, shown: String, place: Place) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.process_group(0).stdin(Stdio::null());
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let child = loop {
            match command.spawn() {
                // Another test's child can hold a script that was just written open, until it has started.
                Err(error) if error.kind() == ErrorKind::ExecutableFileBusy => std::thread::yield_now(),
                started => break started.unwrap_or_else(|error| panic!("cannot run `{shown}`: {error}")),
            }
        };
        Self { child, command: shown, place, stdout, stderr }
    }

    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) -> &mut Self {
        comes_true(|| self.has_ended() || self.so_far().holds(&read(&self.stderr), text));
        self.so_far().stderr_has(text);
        self
    }

    pub fn signal(&mut self, number: i32) -> &mut Self {
        assert!(!self.has_ended(), "it ended before the signal\n{}", self.so_far());
        let sent = Command::new("sh").arg("-c").arg(format!("kill -{number} {}", self.child.id())).status();
        assert!(sent.unwrap().success());
        self
    }

    #[track_caller]
    pub fn finish(&mut self) -> Run {
        assert!(comes_true(|| self.has_ended()), "it does not end\n{}", self.so_far());
        self.so_far()
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn so_far(&mut self) -> Run {
        let status = self.child.try_wait().unwrap();
        Run {
            code: status.and_then(|status| status.code()),
            signal: status.and_then(|status| status.signal()),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
            command: self.command.clone(),
            place: self.place.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Expected text is unindented as files are, and `$NS` in it is the project's namespace.
#[must_use = "say how the command should end"]
pub struct Run {
    pub code: Option<i32>,
    signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
    place: Place,
}

impl Run {
    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(&self) -> &Self {
        self.exits(1)
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        self.expect(self.code == Some(code), "the exit code", &code.to_string())
    }

    #[track_caller]
    pub fn is_killed_by(&self, signal: i32) -> &Self {
        self.expect(self.signal == Some(signal), "an end by the signal", &signal.to_string())
    }

    #[track_caller]
    pub fn stdout_is(&self, text: &str) -> &Self {
        self.expect(self.stdout == self.expand(text), "stdout to be", text)
    }

    #[track_caller]
    pub fn stdout_has(&self, text: &str) -> &Self {
        self.expect(self.holds(&self.stdout, text), "stdout to have", text)
    }

    #[track_caller]
    pub fn stdout_lacks(&self, text: &str) -> &Self {
        self.expect(!self.holds(&self.stdout, text), "stdout to lack", text)
    }

    #[track_caller]
    pub fn stderr_is(&self, text: &str) -> &Self {
        self.expect(self.stderr == self.expand(text), "stderr to be", text)
    }

    #[track_caller]
    pub fn stderr_has(&self, text: &str) -> &Self {
        self.expect(self.holds(&self.stderr, text), "stderr to have", text)
    }

    #[track_caller]
    pub fn stderr_lacks(&self, text: &str) -> &Self {
        self.expect(!self.holds(&self.stderr, text), "stderr to lack", text)
    }

    /// Each text comes after the one before it.
    #[track_caller]
    pub fn stderr_in_order(&self, texts: &[&str]) -> &Self {
        let rest =
            texts.iter().try_fold(&*self.stderr, |rest, text| Some(rest.split_once(&self.expand(text))?.1));
        self.expect(rest.is_some(), "stderr to have, in this order", &texts.join("\n"))
    }

    /// Each item of the closing table, with its outcome.
    pub fn outcomes(&self) -> Vec<(&str, &str)> {
        let rows = self.stdout.lines().skip_while(|line| !line.contains("  OUTCOME  ")).skip(1);
        let rows = rows.take_while(|row| !row.is_empty()).map(str::split_whitespace);
        rows.filter_map(|mut cells| Some((cells.next()?, cells.next()?))).collect()
    }

    /// `text` is the closing table in short: `web/db changed, web/api failed`.
    #[track_caller]
    pub fn outcomes_are(&self, text: &str) -> &Self {
        let rows: Vec<_> =
            self.outcomes().iter().map(|(item, outcome)| format!("{item} {outcome}")).collect();
        self.expect(rows.join(", ") == self.expand(text), "the outcomes", text)
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        let parsed = serde_json::from_str(&self.stdout);
        self.expect(parsed.is_ok(), "stdout to be", "JSON");
        parsed.unwrap()
    }

    /// All that a user sees, for `assert_snapshot!`, with `$NS`, `$TMP`, `PORT` and `T` for what varies.
    ///
    /// After a change that is meant: `cargo insta test --review --test e2e -- FILTER`, or edit the text by hand.
    pub fn transcript(&self) -> String {
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|output| self.place.normalise(output));
        format!("{}\n--- stdout\n{stdout}--- stderr\n{stderr}", self.ending())
    }

    fn ending(&self) -> String {
        match (self.code, self.signal) {
            (Some(code), _) => format!("exit code {code}"),
            (_, Some(signal)) => format!("ended by signal {signal}"),
            _ => "still running".into(),
        }
    }

    fn expand(&self, text: &str) -> String {
        unindent(text).replace("$NS", &self.place.namespace)
    }

    fn holds(&self, output: &str, text: &str) -> bool {
        output.contains(&self.expand(text))
    }

    #[track_caller]
    fn expect(&self, holds: bool, what: &str, text: &str) -> &Self {
        assert!(holds, "expected {what}:\n{}\n\n{self}", self.expand(text));
        self
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = self.ending();
        write!(f, "$ {}\n({ending})\n--- stdout\n{}\n--- stderr\n{}", self.command, self.stdout, self.stderr)
    }
}
