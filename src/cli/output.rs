//! Results on stdout, and questions.

use std::io::{BufRead, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result};
use crate::{disk, log, paths, process, redact, table};

pub fn print(text: &str) -> Result<()> {
    print_verbatim(&redact::hide(text))
}

/// For the manifests and values that the user asks for, and for text whose secrets are hidden already.
/// A reader that has gone, such as `head`, is no error.
pub fn print_verbatim(text: &str) -> Result<()> {
    let write = || {
        let mut stdout = std::io::stdout().lock();
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
    };
    match log::live_lines().suspend(write) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::io("write", "stdout".as_ref(), &error))
        }
        _ => Ok(()),
    }
}

/// Writes values or manifests to a file, and says so.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let written = if redact::may_hold_secrets(text) {
        disk::write_private(path, text)
    } else {
        disk::write(path, text)
    };
    written.map(|()| log::info(format!("wrote {}", paths::show(path))))
}

/// A line or more of JSON, with the escapes that Go adds.
pub fn go_json(json: &str) -> String {
    json.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026") + "\n"
}

/// Pads each column to its widest cell.
pub fn table<const N: usize>(header: [&str; N], rows: &[[String; N]], gap: &str) -> String {
    let header = header.map(str::to_owned);
    columns(&std::iter::once(&header).chain(rows).map(|row| row.to_vec()).collect::<Vec<_>>(), gap)
}

/// A table whose rows are all as long as the first.
pub fn columns(rows: &[Vec<String>], gap: &str) -> String {
    let rows: Vec<Vec<_>> =
        rows.iter().map(|row| row.iter().map(|cell| redact::hide(cell)).collect()).collect();
    table::lines(&rows, gap).map(|line| line + "\n").collect()
}

/// Prints nothing if there are no lines.
pub fn list(title: &str, lines: &[String]) -> Result<()> {
    let lines: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    if lines.is_empty() { Ok(()) } else { print(&format!("{title}:\n{lines}")) }
}

pub fn moment(time: jiff::Timestamp) -> String {
    time.strftime("%F %T UTC").to_string()
}

pub fn seconds(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        whole @ 60.. => format!("{}m{:02}s", whole / 60, whole % 60),
        _ => format!("{:.1}s", elapsed.as_secs_f64()),
    }
}

/// Asks until the answer is yes or no.
pub fn confirm(question: &str) -> Result<bool> {
    loop {
        let _ = write!(std::io::stderr(), "{question} [y/n]: ");
        match read_line()?.map(|line| line.trim().to_lowercase()).as_deref() {
            Some("y" | "yes") => return Ok(true),
            Some("n" | "no") => return Ok(false),
            Some(_) => {}
            None => return Err(Diagnostic::new("the question got no answer, so nothing was changed")),
        }
    }
}

/// On a thread of its own, so that Ctrl-C ends the wait.
pub fn read_line() -> Result<Option<String>> {
    let (sender, answer) = mpsc::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().lock().lines().next().and_then(Result::ok)));
    while process::interrupted().is_none() {
        match answer.recv_timeout(Duration::from_millis(50)) {
            Err(RecvTimeoutError::Timeout) => {}
            line => return Ok(line.ok().flatten()),
        }
    }
    Err(Diagnostic::new("interrupted"))
}
