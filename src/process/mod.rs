//! The one place that starts other programs.

mod children;
mod os;
pub mod scratch;
pub mod server;
pub mod tools;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use children::{Handle, abort, interrupt, interrupted, kill_all, resume};
pub use os::{nudging_this_thread, processor_time, watch_for_keyboard};

use crate::diagnostic::{Diagnostic, ErrorKind, Result};
use crate::{log, paths, redact};

/// Variables to set (or with `None`, to remove) for a child.
pub type EnvChanges = Vec<(OsString, Option<OsString>)>;

/// How long a program may take to end once it is asked to.
const GRACE: Duration = Duration::from_secs(10);

static SHARED_ENV: OnceLock<EnvChanges> = OnceLock::new();

/// Changes the environment of every child from now on. Only the first call counts.
pub fn set_shared_env(changes: EnvChanges) {
    SHARED_ENV.get_or_init(|| changes);
}

/// One of rrun's own environment variables. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn stop_if_interrupted() -> Result<()> {
    interrupted().map_or(Ok(()), |_| Err(Diagnostic::new("interrupted")))
}

#[derive(Clone, Default)]
pub struct Command {
    program: OsString,
    args: Vec<OsString>,
    dir: Option<PathBuf>,
    env: EnvChanges,
    stdin: Option<Vec<u8>>,
    files: Vec<Arc<File>>,
    timeout: Option<Duration>,
    shows_stderr: bool,
    watcher: Option<SyncSender<Chunk>>,
    handle: Handle,
}

/// A piece of a program's output.
pub struct Chunk {
    pub is_stderr: bool,
    pub bytes: Vec<u8>,
}

pub struct Output {
    /// `None` if a signal ended the program.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Output {
    pub fn success(&self) -> bool {
        self.code == Some(0)
    }

    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

impl Command {
    /// A `program` with a slash in it is found from [`Command::dir`], any other on `PATH`.
    pub fn new(program: impl Into<OsString>) -> Self {
        let env = SHARED_ENV.get().cloned().unwrap_or_default();
        Self { program: program.into(), env, ..Self::default() }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.envs(vec![(name.into(), Some(value.into()))])
    }

    pub fn envs(mut self, changes: EnvChanges) -> Self {
        self.env.extend(changes);
        self
    }

    /// Like [`Command::envs`], but what was set on this command so far still wins.
    pub fn envs_below(mut self, changes: EnvChanges) -> Self {
        let shared = SHARED_ENV.get().map_or(0, Vec::len).min(self.env.len());
        self.env.splice(shared..shared, changes);
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    pub fn handle(mut self, handle: Handle) -> Self {
        self.handle = handle;
        self
    }

    /// Its output goes there as it comes, and is not kept.
    pub fn send_output_to(mut self, watcher: SyncSender<Chunk>) -> Self {
        self.watcher = Some(watcher);
        self
    }

    /// Lets the program write to rrun's own stderr, for one that may ask the user to sign in.
    pub fn show_stderr(mut self) -> Self {
        self.shows_stderr = true;
        self
    }

    /// Gives the program a file that has no name on disk, and returns the path by which it opens that file.
    pub fn attach(&mut self, content: &[u8]) -> Result<String> {
        let file = os::anonymous_file()
            .and_then(|mut file| file.write_all(content).and_then(|()| file.rewind()).map(|()| file))
            .map_err(|error| Diagnostic::new(format!("cannot make a temporary file: {error}")))?;
        let path = format!("/dev/fd/{}", file.as_raw_fd());
        self.files.push(Arc::new(file));
        Ok(path)
    }

    /// The command as it would be typed into a shell. Secrets are hidden first, since quoting can split one.
    pub fn show(&self) -> String {
        let words = std::iter::once(&self.program).chain(&self.args);
        let words: Vec<_> = words.map(|word| redact::hide(&word.to_string_lossy())).collect();
        shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str)).unwrap_or_default()
    }

    /// Its words, unquoted and with their secrets, and the folder that it runs in.
    pub fn line_and_dir(&self) -> (String, &Path) {
        let words = [std::slice::from_ref(&self.program), &self.args].concat().join(" ".as_ref());
        (words.to_string_lossy().into_owned(), self.dir.as_deref().unwrap_or(paths::working_dir()))
    }

    /// Runs to the end. Only a program that cannot start, or outlasts its timeout, is an error.
    pub fn output(&self) -> Result<Output> {
        log::debug(|| format!("$ {}", self.show()));
        let (child, pipes) = self.start().map_err(|error| self.start_error(&error))?;
        let running = Arc::new(children::register(child.pids()));
        self.handle.attach(&running);
        let (output, is_late) = std::thread::scope(|scope| {
            let (alive, ended) = mpsc::channel::<()>();
            let outlasts = move |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            let running = &running;
            let watchdog = self.timeout.map(|timeout| {
                scope.spawn(move || {
                    let is_late = outlasts(timeout);
                    if is_late {
                        running.signal(libc::SIGTERM);
                    }
                    if is_late && outlasts(GRACE) {
                        running.signal(libc::SIGKILL);
                    }
                    is_late
                })
            });
            for ((pipe, is_stderr), watcher) in
                pipes.into_iter().zip([false, true]).zip(self.watcher.iter().cycle())
            {
                scope.spawn(move || pass_on(pipe, is_stderr, watcher));
            }
            let output = child.into_output();
            drop(alive);
            (output, watchdog.is_some_and(|watchdog| watchdog.join().unwrap_or(false)))
        });
        if let Some(timeout) = self.timeout.filter(|_| is_late) {
            let message = format!("`{}` did not end within {timeout:?}", self.name());
            return Err(Diagnostic::new(message).with_kind(ErrorKind::TimedOut));
        }
        let output =
            output.map_err(|error| Diagnostic::new(format!("cannot wait for `{}`: {error}", self.name())))?;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Ok(Output { code: output.status.code(), stdout: output.stdout, stderr })
    }

    /// With a watcher, also the pipes of its stdout and its stderr.
    fn start(&self) -> io::Result<(duct::Handle, Vec<PipeReader>)> {
        let expression = match &self.stdin {
            Some(bytes) => self.expression().unchecked().stdin_bytes(bytes.clone()),
            None => self.expression().unchecked().stdin_null(),
        };
        if self.watcher.is_some() {
            let ((stdout, to_stdout), (stderr, to_stderr)) = (io::pipe()?, io::pipe()?);
            return Ok((
                expression.stdout_file(to_stdout).stderr_file(to_stderr).start()?,
                vec![stdout, stderr],
            ));
        }
        let expression = if self.shows_stderr { expression } else { expression.stderr_capture() };
        Ok((expression.stdout_capture().start()?, vec![]))
    }

    /// Runs to the end, and makes an error of a failure.
    pub fn run(&self) -> Result<Output> {
        self.checked(self.output()?)
    }

    pub fn checked(&self, output: Output) -> Result<Output> {
        if output.success() { Ok(output) } else { Err(self.failure(&output)) }
    }

    /// Says how the program ended, with the last lines of its output.
    pub fn failure(&self, output: &Output) -> Diagnostic {
        const SHOWN_LINES: usize = 30;
        let ending =
            output.code.map_or("was stopped by a signal".into(), |code| format!("exited with {code}"));
        let said = if output.stderr.trim().is_empty() { output.stdout_text() } else { output.stderr.clone() };
        let lines: Vec<_> = said.trim().lines().collect();
        let skipped = lines.len().saturating_sub(SHOWN_LINES);
        let gap = if skipped > 0 { "(earlier output is left out)\n" } else { "" };
        let last_words = [gap, &lines[skipped..].join("\n")].concat();
        let separator = if last_words.is_empty() { "" } else { ": " };
        Diagnostic::new(format!("`{}` {ending}{separator}{last_words}", self.name()))
    }

    fn name(&self) -> String {
        paths::show(Path::new(&self.program))
    }

    fn expression(&self) -> duct::Expression {
        let program = match &self.dir {
            Some(dir) if self.program.as_encoded_bytes().contains(&b'/') => dir.join(&self.program).into(),
            _ => self.program.clone(),
        };
        let settings = Self { stdin: None, watcher: None, ..self.clone() };
        let inherited: Vec<_> = self.files.iter().map(|file| file.as_raw_fd()).collect();
        duct::cmd::<OsString, _>(program, &self.args).before_spawn(move |command| {
            settings.configure(command);
            os::tie_to_this_process(command, inherited.clone());
            Ok(())
        })
    }

    fn configure(&self, command: &mut std::process::Command) {
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
    }

    fn start_error(&self, error: &std::io::Error) -> Diagnostic {
        let on_path = !self.program.as_encoded_bytes().contains(&b'/');
        if on_path && error.kind() == std::io::ErrorKind::NotFound {
            return Diagnostic::new(format!("cannot run `{}`: it is not on PATH", self.name()));
        }
        Diagnostic::io("run", Path::new(&self.program), error)
    }
}

fn pass_on(mut pipe: PipeReader, is_stderr: bool, watcher: &SyncSender<Chunk>) {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match pipe.read(&mut buffer) {
            Ok(length @ 1..) => _ = watcher.send(Chunk { is_stderr, bytes: buffer[..length].into() }),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

/// How many files may be open. As Go programs do, rrun raises the soft limit, which is only 256 on macOS.
pub fn open_file_limit() -> usize {
    const ENOUGH: u64 = 8192;
    static LIMIT: OnceLock<u64> = OnceLock::new();
    *LIMIT.get_or_init(|| rlimit::increase_nofile_limit(ENOUGH).unwrap_or(256).min(ENOUGH)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attached_file_reaches_the_child() {
        let mut command = Command::new("cat");
        let path = command.attach(b"private").unwrap();
        assert_eq!(command.arg(path).run().unwrap().stdout, b"private");
    }

    #[test]
    fn a_failure_carries_the_code_and_the_last_lines() {
        let error = Command::new("sh").args(["-c", "echo no luck >&2; exit 3"]).run().err().unwrap();
        assert_eq!(error.message(), "`sh` exited with 3: no luck");
    }

    #[test]
    fn a_command_is_shown_quoted_and_without_its_secrets() {
        redact::register("it's^$4e");
        assert_eq!(
            Command::new("sh").args(["-c", "echo a", "", "it's^$4e"]).show(),
            "sh -c 'echo a' '' '(hidden)'"
        );
    }

    #[test]
    fn a_program_that_outlasts_its_timeout_is_ended() {
        let error = Command::new("sleep").arg("600").timeout(Duration::from_millis(50)).run().err().unwrap();
        assert_eq!(error.message(), "`sleep` did not end within 50ms");
    }
}
