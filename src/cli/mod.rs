//! The command line: arguments, wiring and output.

mod argv;
mod commands;
mod entry;
mod flags;
mod output;
mod progress;
mod repl;
mod report;
mod session;
mod signals;

use clap::{CommandFactory, FromArgMatches};

use self::commands::Command;
use self::flags::Global;
use crate::diagnostic::Diagnostic;
use crate::{log, process, redact};

/// How a command ends when nothing went wrong. The numbers are Helmfile's.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Changes = 2,
    NoMatch = 3,
}

const FAILURE: i32 = 1;

#[derive(clap::Parser)]
#[command(
    name = "rrun",
    bin_name = "rrun",
    version,
    about = "Deploys Helmfile projects and Rhai scripts to Kubernetes",
    override_usage = "rrun [SCRIPT.rhai] [FLAGS] [COMMAND] [FLAGS]",
    after_help = "A script with no command means `apply`:  rrun deploy.rhai -e staging",
    args_override_self = true,
    disable_version_flag = true,
    max_term_width = 110
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the version
    #[arg(short = 'v', long, short_alias = 'V', action = clap::ArgAction::Version)]
    version: (),
    #[command(flatten)]
    global: Global,
}

/// Runs the command that the process's arguments name, and returns the exit code.
pub fn main() -> i32 {
    redact::register_environment();
    crate::process::open_file_limit();
    std::panic::set_hook(Box::new(|panic| {
        log::error(&Diagnostic::new(format!("rrun {panic}")).note("this is a fault in rrun"))
    }));
    let mut definition = Cli::command();
    let parsed = definition
        .try_get_matches_from_mut(argv::normalize(std::env::args_os(), &Cli::command()))
        .and_then(|matches| Cli::from_arg_matches(&matches));
    let (command, mut global) = match parsed {
        Ok(Cli { command: Some(command), global, .. }) => (command, global),
        Ok(_) => return definition.print_help().map_or(FAILURE, |()| 0),
        Err(error) => {
            let _ = error.print();
            // Not clap's 2, which `--detailed-exitcode` gives another meaning.
            return if error.use_stderr() { FAILURE } else { 0 };
        }
    };
    let result = global.take_variables().and_then(|()| {
        global.set_up_output();
        if command.loads_project() {
            entry::take_from_manifest(&mut global)?;
        }
        command.run(&global)
    });
    if let Err(error) = &result {
        log::error(error);
    }
    process::scratch::remove_all();
    match (process::interrupted(), result) {
        (Some(signal @ 1..), _) => 128 + signal,
        (None, Ok(exit)) => exit as i32,
        _ => FAILURE,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_clash() {
        Cli::command().debug_assert();
    }
}
