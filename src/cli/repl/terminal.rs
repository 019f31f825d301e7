//! The REPL on a terminal: line editing, history and completion.

use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor};

use super::{COMMANDS, Next, Shell};
use crate::diagnostic::{Diagnostic, Result};
use crate::script::repl::help;
use crate::{log, paths, process, redact};

const HISTORY_LENGTH: usize = 2000;

pub fn converse(shell: &Shell) -> Result<()> {
    let failed = |error: ReadlineError| Diagnostic::new(format!("cannot read from the terminal: {error}"));
    let config = Config::builder().completion_type(CompletionType::List).history_ignore_space(true);
    let config = config.behavior(Behavior::PreferTerm).max_history_size(HISTORY_LENGTH).map_err(failed)?;
    let mut editor = Editor::<_, FileHistory>::with_config(config.build()).map_err(failed)?;
    editor.set_helper(Some(Assistant(shell)));
    // History is a comfort, and a home that cannot be written to is no reason to stop.
    let history = history_file();
    history.iter().for_each(|path| _ = editor.load_history(path));
    log::info(format!("{}. Type :help for help.", shell.status()));
    while process::interrupted().is_none() {
        let text = match with_signals(|| editor.readline(&shell.prompt())) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => String::new(),
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(failed(error)),
        };
        if !text.trim().is_empty() {
            let next = shell.execute(&text).inspect_err(log::error);
            if next.is_ok_and(|next| next == Next::Quit) {
                break;
            }
            // After running it, since that is when `secret("...")` becomes known.
            if redact::hide(&text) == text && editor.add_history_entry(&text).is_ok() {
                history.iter().for_each(|path| _ = editor.append_history(path));
            }
        }
        process::resume();
    }
    Ok(())
}

fn history_file() -> Option<PathBuf> {
    let folder = paths::state_dir()?;
    std::fs::create_dir_all(&folder).ok()?;
    Some(folder.join("repl-history"))
}

/// The editor hears only signals that reach its own thread, and of those not SIGTERM. At SIGINT it puts the
/// terminal back as it was.
fn with_signals<T>(read: impl FnOnce() -> T) -> T {
    let size = || console::Term::stderr().size_checked();
    let mut known = size();
    let news = move || match process::interrupted() {
        Some(_) => Some(libc::SIGINT),
        None => (std::mem::replace(&mut known, size()) != known).then_some(libc::SIGWINCH),
    };
    process::nudging_this_thread(news, read)
}

struct Assistant<'a>(&'a Shell<'a>);

impl Completer for Assistant<'_> {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let (before, interpreter) = (&line[..cursor], self.0.interpreter.borrow());
        let (word, mut candidates) = match before.split_once(' ') {
            None if before.starts_with(':') => {
                (before, COMMANDS.iter().map(|(name, ..)| format!("{name} ")).collect())
            }
            Some((":help", word)) => (word, help::names()),
            Some((":use", word)) => (word, interpreter.release_names()),
            Some((":env", word)) => (word, interpreter.run.project.environments.clone()),
            _ => interpreter.candidates(before),
        };
        candidates.retain(|candidate| candidate.starts_with(word));
        candidates.sort();
        candidates.dedup();
        Ok((cursor - word.len(), candidates))
    }
}

impl Validator for Assistant<'_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if self.0.is_complete(context.input()) {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

impl rustyline::hint::Hinter for Assistant<'_> {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Assistant<'_> {}

impl rustyline::Helper for Assistant<'_> {}
