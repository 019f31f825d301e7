//! `rrun sandbox up` and `down`: the one sandbox of a user that stays up between commands.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::folder::Folder;
use super::{DEFAULT_CONTEXT, NOTICE, Sandbox, misleading_variables, poll};
use crate::diagnostic::{Diagnostic, Result};
use crate::log;

const NAME: &str = "sandbox";
const STOP_LIMIT: Duration = Duration::from_secs(60);

pub fn up(contexts: &[String]) -> Result<()> {
    let (state, _lock) = lock_state_dir()?;
    let folder = Folder::at(state.join(NAME));
    match folder.kept_contexts() {
        Some(kept) if folder.is_alive() => {
            if let Some(lacking) =
                contexts.iter().find(|name| *name != DEFAULT_CONTEXT && !kept.contains(name))
            {
                return Err(Diagnostic::new(format!(
                    "a sandbox is already up, without the context `{lacking}`"
                ))
                .help("run `rrun sandbox down` first, which removes all that it holds"));
            }
            log::info("A sandbox is already up. `rrun sandbox down` removes it.");
        }
        kept => {
            if kept.is_some() {
                log::warn(&Diagnostic::new("the last sandbox has died; starting an empty one"));
            }
            clear(&folder)?;
            let sandbox = Sandbox::start_in(&state, NAME)?;
            sandbox.ready(contexts)?;
            sandbox.keep(contexts)?;
            log::info(format!("{NOTICE}\nIt stays up until `rrun sandbox down`."));
        }
    }
    for name in misleading_variables() {
        let warning =
            format!("{} is set, and can make tools ignore the sandbox's kubeconfig", name.display());
        log::warn(&Diagnostic::new(warning).help(format!("run `unset {}`", name.display())));
    }
    let kubeconfig = folder.kubeconfig().display().to_string();
    writeln!(std::io::stdout(), "export KUBECONFIG={}", shlex::try_quote(&kubeconfig).unwrap_or_default())
        .map_err(|error| Diagnostic::new(format!("cannot write to stdout: {error}")))
}

pub fn down() -> Result<()> {
    let (state, _lock) = lock_state_dir()?;
    let folder = Folder::at(state.join(NAME));
    let outcome = match (folder.path().exists(), folder.is_alive()) {
        (false, _) => "No sandbox is up.",
        (true, false) => "The sandbox had died. What it left is removed.",
        (true, true) => "The sandbox is gone.",
    };
    clear(&folder)?;
    log::info(outcome);
    Ok(())
}

/// Asks the supervisor, if there is one, to stop. No signal is sent, so none can reach the wrong process.
fn clear(folder: &Folder) -> Result<()> {
    folder.stop_keeping()?;
    let asked = Instant::now();
    poll(|| match folder.is_alive() {
        true if asked.elapsed() > STOP_LIMIT => Err(Diagnostic::new("the sandbox does not stop")
            .help(format!("end the process `rrun sandbox serve {}`", folder.path().display()))),
        alive => Ok(!alive),
    })?;
    folder.remove()
}

/// The user's state folder, and a lock that keeps other `up` and `down` commands waiting.
fn lock_state_dir() -> Result<(PathBuf, File)> {
    let state = crate::paths::state_dir().ok_or_else(|| {
        Diagnostic::new("cannot tell where to keep a sandbox").help("set HOME or XDG_STATE_HOME")
    })?;
    let failed = |path: &Path, error| Diagnostic::io("write to", path, &error);
    std::fs::create_dir_all(&state).map_err(|error| failed(&state, error))?;
    let lock = File::create(state.join("sandbox.lock")).map_err(|error| failed(&state, error))?;
    poll(|| match lock.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(failed(&state, error)),
    })?;
    Ok((state, lock))
}
