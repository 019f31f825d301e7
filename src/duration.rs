//! Lengths of time, as users write them.

use std::time::Duration;

use crate::diagnostic::{Diagnostic, Result};

/// Longer than anyone waits, and short enough for any clock's arithmetic.
const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// Seconds, or text such as "90s" or "5m".
pub fn parse(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let with_units = || Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok();
    seconds.or_else(with_units).map(|length| length.min(A_YEAR)).ok_or_else(|| {
        Diagnostic::new(format!("`{text}` is not a length of time"))
            .help("write seconds, or \"90s\", \"5m\" or \"1h\"")
    })
}
