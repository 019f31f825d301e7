//! Messages for people. They go to stderr, above the live progress lines, with secrets hidden.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{LazyLock, Mutex, OnceLock};

use indicatif::MultiProgress;

use crate::diagnostic::Diagnostic;
use crate::redact;
use crate::sync::lock;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

static LEVEL: OnceLock<Level> = OnceLock::new();
static LIVE_LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn set_level(level: Level) {
    LEVEL.get_or_init(|| level);
}

pub fn enabled(level: Level) -> bool {
    level >= *LEVEL.get().unwrap_or(&Level::Info)
}

/// The lines at the bottom of the terminal that are redrawn in place.
pub fn live_lines() -> &'static MultiProgress {
    &LIVE_LINES
}

pub fn debug(message: impl FnOnce() -> String) {
    if enabled(Level::Debug) {
        print(&console::style(message()).for_stderr().dim().to_string());
    }
}

pub fn info(message: impl AsRef<str>) {
    if enabled(Level::Info) {
        print(message.as_ref());
    }
}

/// Prints a warning, once: a shared base would otherwise repeat it for each file.
pub fn warn(warning: &Diagnostic) {
    let text = warning.render_warning(console::colors_enabled_stderr());
    if enabled(Level::Warn) && lock(&WARNED).insert(text.clone()) {
        print(&text);
    }
}

pub fn error(error: &Diagnostic) {
    print(&error.render_error(console::colors_enabled_stderr()));
}

fn print(text: &str) {
    let line = redact::hide(text) + "\n";
    // A closed stderr must not stop a deployment halfway.
    let _ = LIVE_LINES.suspend(|| std::io::stderr().write_all(line.as_bytes()));
}
