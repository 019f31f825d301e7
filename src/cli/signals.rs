//! Ctrl-C and SIGTERM: the first asks the run to stop gracefully, and the second ends it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};

use crate::diagnostic::{Diagnostic, Result};
use crate::{log, process, runtime};

const DEBOUNCE: Duration = Duration::from_millis(50);

static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// For the REPL, in which Ctrl-C stops one input and not the run.
pub fn keep_quiet() {
    IS_QUIET.store(true, Ordering::Relaxed);
}

pub fn listen() -> Result<()> {
    let _runtime = runtime::get().enter();
    process::watch_for_keyboard();
    for number in [libc::SIGINT, libc::SIGTERM] {
        let mut arrivals = signal(SignalKind::from_raw(number))
            .map_err(|error| Diagnostic::new(format!("cannot listen for signals: {error}")))?;
        tokio::spawn(async move {
            let mut last = None;
            while arrivals.recv().await.is_some() {
                // `timeout` signals a process and then its group, which is one request and not two.
                let is_repeat =
                    last.replace(Instant::now()).is_some_and(|last: Instant| last.elapsed() < DEBOUNCE);
                if is_repeat && process::interrupted().is_some() {
                    continue;
                }
                if process::interrupted().is_some() {
                    process::kill_all();
                    std::process::exit(128 + number);
                }
                process::interrupt(number);
                if IS_QUIET.load(Ordering::Relaxed) {
                    continue;
                }
                log::info(
                    "stopping: helm and hooks are told to stop, and cleanup follows (Ctrl-C again ends it at once)",
                );
            }
        });
    }
    Ok(())
}
