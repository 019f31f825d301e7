//! When a template or a script counts as a runaway.
//!
//! Time alone would refuse honest work on a slow machine, and steps alone know nothing of their cost.

use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result};
use crate::process::variable;

/// For code that has taken more steps than any real project's.
const SECONDS_IF_LOOPING: u64 = 3;
const SECONDS: u64 = 30;

#[derive(Clone)]
pub struct Limit {
    variable: &'static str,
    /// From the variable, and then the only limit.
    seconds: Option<u64>,
    steps: u64,
}

impl Limit {
    pub fn new(name: &'static str, steps: u64) -> Result<Self> {
        let parse = |text: String| {
            let invalid =
                || Diagnostic::new(format!("{name} must be a number of seconds above 0, but is `{text}`"));
            text.parse().ok().filter(|seconds| *seconds > 0).ok_or_else(invalid)
        };
        Ok(Self { variable: name, seconds: variable(name).map(parse).transpose()?, steps })
    }

    /// `what` has computed for `time`. `patience` multiplies the steps, and the user's own limit.
    pub fn check(&self, what: &str, time: Duration, steps: u64, patience: u64) -> Result<()> {
        let by_default = if steps / patience >= self.steps { SECONDS_IF_LOOPING } else { SECONDS };
        if time.as_secs() < self.seconds.map_or(by_default, |seconds| seconds.saturating_mul(patience)) {
            return Ok(());
        }
        Err(Diagnostic::new(format!("{what} is still computing after {} s", time.as_secs()))
            .help(format!("look for a loop that is too long, or allow more seconds with {}", self.variable)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_steps_are_refused_quickly() {
        let allows = |seconds, time, steps| {
            Limit { variable: "V", seconds, steps: 100 }
                .check("it", Duration::from_secs(time), steps, 1)
                .is_ok()
        };
        assert!(allows(None, 2, 1000) && allows(None, 29, 99) && allows(Some(60), 59, 1000));
        assert!(!allows(None, 3, 100) && !allows(None, 30, 1) && !allows(Some(1), 1, 1));
    }
}
