//! Shows a run's events: as lines redrawn in place on a terminal, and as plain lines elsewhere.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use console::{Alignment, Style, Term, style};
use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::output::seconds;
use crate::log::{self, Level};
use crate::progress::{Observer, Outcome, Progress};
use crate::sync::lock;

const FRAME: Duration = Duration::from_millis(100);

pub fn observer() -> Arc<dyn Observer> {
    let is_live = !log::live_lines().is_hidden() && log::enabled(Level::Info) && !log::enabled(Level::Debug);
    if is_live { Arc::<Live>::default() } else { Arc::new(Plain) }
}

pub fn colour(outcome: &Outcome) -> Style {
    match outcome {
        Outcome::Changed(_) => Style::new().green(),
        Outcome::Unchanged(_) => Style::new(),
        Outcome::Failed(_) => Style::new().red().bold(),
        Outcome::Blocked(_) | Outcome::Cancelled | Outcome::RolledBack(_) => Style::new().yellow(),
    }
}

struct Plain;

impl Observer for Plain {
    fn show(&self, result: &str) {
        // A closed stdout must not stop a deployment halfway.
        let _ = super::output::print_verbatim(result);
    }

    fn observe(&self, progress: Progress) {
        let say = |name: &str, text: &str| {
            log::info(format!("{} {text}", style(format!("[{name}]")).for_stderr().cyan()))
        };
        match progress {
            // It comes to every release alike, and its result follows.
            Progress::Phase { phase: "compare", .. } => {}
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

/// What runs just now, by name, the oldest first.
type Running = IndexMap<String, Activity>;

struct Activity {
    phase: String,
    since: Instant,
}

#[derive(Default)]
struct Live {
    running: Arc<Mutex<Running>>,
    /// Draws all the lines. There is none while nothing runs, so that questions and results have the terminal.
    display: Mutex<Option<ProgressBar>>,
}

impl Observer for Live {
    fn show(&self, result: &str) {
        Plain.show(result);
    }

    fn observe(&self, progress: Progress) {
        match progress {
            Progress::Phase { name, phase } => self.change(|running| {
                let since = running.get(name).map_or_else(Instant::now, |earlier| earlier.since);
                running.insert(name.into(), Activity { phase: phase.into(), since });
            }),
            Progress::Line { .. } => Plain.observe(progress),
            Progress::Idle { name } | Progress::Ended { name, .. } => {
                self.change(|running| _ = running.shift_remove(name));
                Plain.observe(progress);
            }
        }
    }
}

impl Live {
    fn change(&self, change: impl FnOnce(&mut Running)) {
        let mut display = lock(&self.display);
        // Drawing takes this lock too, so it is not held any longer.
        change(&mut lock(&self.running));
        if !lock(&self.running).is_empty() {
            display.get_or_insert_with(|| self.new_display()).tick();
        } else if let Some(display) = display.take() {
            display.finish_and_clear();
            log::live_lines().remove(&display);
        }
    }

    fn new_display(&self) -> ProgressBar {
        let running = self.running.clone();
        let lines = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let (height, width) = Term::stderr().size();
            _ = out.write_str(&draw(&lock(&running), Instant::now(), height.into(), width.into()));
        };
        let layout =
            ProgressStyle::with_template("{lines}").expect("a valid template").with_key("lines", lines);
        let display = log::live_lines().add(ProgressBar::new_spinner().with_style(layout));
        display.enable_steady_tick(FRAME);
        display
    }
}

/// Leaves a third of the terminal to what has been printed, or errors would scroll away unseen.
fn draw(running: &Running, now: Instant, height: usize, width: usize) -> String {
    const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
    let room = (height * 2 / 3).max(2);
    let shown = || running.iter().take(if running.len() > room { room - 1 } else { room });
    let name_width = shown().map(|(name, _)| console::measure_text_width(name)).max().unwrap_or(0);
    let line = |(name, Activity { phase, since }): (&String, &Activity)| {
        let elapsed = now.saturating_duration_since(*since);
        let frame = (elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len();
        format!(
            "{} {} {} {phase}",
            style(SPINNER[frame]).for_stderr().cyan(),
            style(console::pad_str(
                &crate::redact::hide(name),
                name_width.min(width / 2),
                Alignment::Left,
                Some("…")
            ))
            .for_stderr()
            .bold(),
            style(format!("{:>6}", seconds(elapsed))).for_stderr().dim(),
        )
    };
    let hidden = running.len() - shown().count();
    let lines = shown().map(line).chain((hidden > 0).then(|| format!("  and {hidden} more")));
    lines.map(|line| console::truncate_str(&line, width, "").into_owned()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_lines_are_aligned_and_fit_the_terminal() {
        let since = Instant::now();
        let names = ["db", "a-release-with-a-very-long-name", "web", "api", "queue"];
        let running = names.map(|name| (name.into(), Activity { phase: "presync".into(), since })).into();
        let drawn = |height, width| {
            let text = draw(&running, since + Duration::from_secs(61), height, width);
            console::strip_ansi_codes(&text).into_owned()
        };
        let expected = [
            "⠋ db                 1m01s presync",
            "⠋ a-release-with-a…  1m01s presync",
            "⠋ web                1m01s presync",
            "  and 2 more",
        ];
        assert_eq!(drawn(6, 34), expected.join("\n"));
        assert_eq!(drawn(24, 80).lines().count(), names.len());
        assert_eq!(drawn(0, 1), "⠋\n ");
    }
}
