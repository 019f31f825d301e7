//! Shows a run's events: as lines redrawn in place on a terminal, and as plain lines elsewhere.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use console::{Style, style};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::output::seconds;
use crate::execute::{Observer, Outcome, Progress};
use crate::log::{self, Level};
use crate::sync::lock;

pub fn observer() -> Box<dyn Observer> {
    let is_live = !log::live_lines().is_hidden() && log::enabled(Level::Info) && !log::enabled(Level::Debug);
    if is_live { Box::<Live>::default() } else { Box::new(Plain) }
}

pub fn colour(outcome: &Outcome) -> Style {
    match outcome {
        Outcome::Changed(_) => Style::new().green(),
        Outcome::Unchanged(_) => Style::new(),
        Outcome::Failed(_) => Style::new().red().bold(),
        Outcome::Blocked(_) | Outcome::Cancelled => Style::new().yellow(),
    }
}

struct Plain;

impl Observer for Plain {
    fn observe(&self, progress: Progress) {
        let say = |name: &str, text: &str| {
            log::info(format!("{} {text}", style(format!("[{name}]")).for_stderr().cyan()))
        };
        match progress {
            Progress::Phase { name, phase } => say(name, phase),
            Progress::Line { name, line } => say(name, line),
            Progress::Idle { .. } => {}
            Progress::Ended { name, outcome, elapsed } => {
                let word = colour(outcome).for_stderr().apply_to(outcome.word());
                // A failure's own message follows at once.
                let detail = if let Outcome::Failed(_) = outcome {
                    String::new()
                } else {
                    format!(": {}", outcome.detail())
                };
                say(name, &format!("{word}{detail} ({})", seconds(elapsed)));
            }
        }
    }
}

#[derive(Default)]
struct Live {
    lines: Mutex<HashMap<String, ProgressBar>>,
}

impl Observer for Live {
    fn observe(&self, progress: Progress) {
        match progress {
            Progress::Phase { name, phase } => {
                lock(&self.lines)
                    .entry(name.into())
                    .or_insert_with(|| new_line(name))
                    .set_message(phase.to_owned());
            }
            Progress::Line { .. } => Plain.observe(progress),
            Progress::Idle { name } | Progress::Ended { name, .. } => {
                if let Some(line) = lock(&self.lines).remove(name) {
                    line.finish_and_clear();
                    log::live_lines().remove(&line);
                }
                Plain.observe(progress);
            }
        }
    }
}

fn new_line(name: &str) -> ProgressBar {
    let time =
        |state: &ProgressState, out: &mut dyn std::fmt::Write| _ = out.write_str(&seconds(state.elapsed()));
    let layout = ProgressStyle::with_template("{spinner:.cyan} {prefix:24.bold} {time:>6.dim} {wide_msg}");
    let line = log::live_lines().add(ProgressBar::new_spinner());
    line.set_style(layout.expect("a valid template").with_key("time", time));
    line.set_prefix(name.to_owned());
    line.enable_steady_tick(Duration::from_millis(100));
    line
}
