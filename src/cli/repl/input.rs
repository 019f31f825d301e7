//! The REPL with its input from a pipe or a file: no prompt, and only results on stdout.

use super::{Next, Shell, split_command};
use crate::cli::output;
use crate::diagnostic::{Diagnostic, Result};
use crate::{log, process};

pub fn run_piped(shell: &Shell) -> Result<()> {
    let (mut pending, mut failures, mut held) = (String::new(), 0, None);
    loop {
        let line = held.take().map_or_else(output::read_line, |line| Ok(Some(line)))?;
        match &line {
            None if pending.is_empty() => break,
            None => {}
            // A bracket that was never closed must not swallow the commands after it.
            Some(line) if !pending.is_empty() && !pending.contains('`') && split_command(line).is_some() => {
                held = Some(line.clone())
            }
            Some(line) => {
                pending += &format!("{}{line}", if pending.is_empty() { "" } else { "\n" });
                if !shell.is_complete(&pending) {
                    continue;
                }
            }
        }
        match shell.execute(&std::mem::take(&mut pending)) {
            Ok(Next::Continue) => {}
            Ok(Next::Quit) => break,
            Err(error) if process::interrupted().is_some() => return Err(error),
            Err(error) if shell.flags.write => {
                return Err(error.note("with --write, piped input stops at the first error"));
            }
            Err(error) => {
                log::error(&error);
                failures += 1;
            }
        }
    }
    match failures {
        0 => Ok(()),
        count => Err(Diagnostic::new(format!("{count} of the inputs failed"))),
    }
}
