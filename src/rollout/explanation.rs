//! Puts states into words: a line of progress, and the explanation of a failure.

use itertools::Itertools;

use super::{Cause, State};
use crate::{object, redact};

const IN_A_LINE: usize = 3;
const IN_AN_EXPLANATION: usize = 5;
const LINE_WIDTH: usize = 400;

fn title(state: &State) -> String {
    format!("{}{}", if state.is_hook { "the hook " } else { "" }, state.id)
}

/// Those with a cause come first.
fn ranked(states: &[State]) -> impl Iterator<Item = &State> {
    states.iter().sorted_by_key(|state| {
        (
            !state.causes.iter().any(Cause::is_failure),
            state.causes.is_empty(),
            state.causes.first().map(|cause| cause.reason),
        )
    })
}

/// "waiting for Deployment/api 1/3 ready (crash)".
pub fn waiting_for(states: &[State]) -> String {
    let named = ranked(states).take(IN_A_LINE).map(|state| {
        let label =
            state.causes.first().map(|cause| format!(" ({})", cause.reason.label())).unwrap_or_default();
        format!("{} {}{label}", title(state), state.progress)
    });
    let more = (states.len() > IN_A_LINE).then(|| format!("and {} more", states.len() - IN_A_LINE));
    redact::hide(&format!("waiting for {}", named.chain(more).join(", ")))
}

/// Its first line has the first cause. Empty if there are no `states`.
pub fn explain(states: &[State]) -> String {
    let mut lines = Vec::new();
    for state in ranked(states).take(IN_AN_EXPLANATION) {
        if state.causes.is_empty() {
            lines.push(format!("{}: {}", title(state), state.progress));
        }
        for cause in &state.causes {
            lines.push(format!("{}: {}", title(state), plain(&cause.text)));
            lines.extend(whereabouts(cause).map(|pods| format!("  {}; {pods}", state.progress)));
            lines.extend(cause.lines.iter().map(|line| format!("  | {}", plain(line))));
        }
    }
    let more = states.len().saturating_sub(IN_AN_EXPLANATION);
    lines.extend((more > 0).then(|| format!("and {more} more that are not ready")));
    lines.join("\n")
}

fn whereabouts(cause: &Cause) -> Option<String> {
    let (first, others) = cause.pods.split_first()?;
    let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    let restarts = match cause.restarts {
        0 => String::new(),
        1 => ", after 1 restart".into(),
        count => format!(", after {count} restarts"),
    };
    Some(format!("in the pod {}{others}{restarts}", object::name(first)))
}

/// One line, with no secret and nothing that steers a terminal. It is cut last, so that no secret is split.
fn plain(text: &str) -> String {
    let text = redact::hide_written(&console::strip_ansi_codes(text)).replace(char::is_control, " ");
    console::truncate_str(text.trim_end(), LINE_WIDTH, "...").into_owned()
}
