//! Stops a script that exceeds its limit of time or memory.
//!
//! Rhai's own limits will not do: its count of steps knows nothing of their cost, and its checks of size walk a
//! whole value at each change. Code stays on its thread, so the thread's own clock and memory are the measure.

mod growth;
mod nesting;

use std::cell::RefCell;
use std::io::Write;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rhai::{Dynamic, Engine, EvalAltResult, Position};

pub use self::nesting::check_nesting;
use super::errors::Thrown;
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::memory::{self, Ceiling};
use crate::process;
use crate::runaway::Limit;

/// Declaring 10,000 releases takes a few million.
const MAX_STEPS: u64 = 50_000_000;
const MAX_HELD_BYTES: isize = 256 << 20;
/// Rhai can be stopped only between steps. One that takes this much ends the process.
const CEILING_BYTES: isize = 800 << 20;
/// Reading the processor's clock costs a system call.
const BETWEEN_CLOCK_READS: Duration = Duration::from_millis(10);

static LIMIT: LazyLock<Result<Limit>> = LazyLock::new(|| Limit::new("RRUN_SCRIPT_TIMEOUT", MAX_STEPS));

thread_local! {
    static BUDGET: RefCell<Option<Budget>> = const { RefCell::new(None) };
    /// Apart from the budget, which may be in use when the ceiling is reached.
    static PLACE: RefCell<Option<Span>> = const { RefCell::new(None) };
}

/// What a script's top level, or one call of a hook or another function, has used.
struct Budget {
    time_at_start: Duration,
    steps: u64,
    memory_at_start: isize,
    clock_read: Instant,
    /// The least memory held since the variables were last looked at.
    low_water: isize,
    /// A hook that starts after Ctrl-C is there to clean up, and may finish.
    starts_interrupted: bool,
    /// Kept, so that no `catch` gets past it.
    refusal: Option<Diagnostic>,
}

impl Budget {
    fn check(&mut self, more_bytes: usize) -> Result<()> {
        if self.refusal.is_none() {
            self.refusal = self.measure(more_bytes).err();
        }
        self.refusal.clone().map_or(Ok(()), Err)
    }

    fn measure(&mut self, more_bytes: usize) -> Result<()> {
        self.steps += 1;
        let held = memory::held();
        self.low_water = self.low_water.min(held);
        if (held - self.memory_at_start).saturating_add_unsigned(more_bytes) > MAX_HELD_BYTES {
            let limit = MAX_HELD_BYTES >> 20;
            return Err(Diagnostic::new(format!("the script needs more than {limit} MiB of memory"))
                .help("look for a text, an array or a map that grows without limit"));
        }
        if !self.starts_interrupted && process::interrupted().is_some() {
            return Err(Diagnostic::new("interrupted"));
        }
        if self.clock_read.elapsed() < BETWEEN_CLOCK_READS {
            return Ok(());
        }
        self.clock_read = Instant::now();
        let time = process::processor_time().saturating_sub(self.time_at_start);
        LIMIT
            .clone()?
            .check("the script", time, self.steps, 1)
            .map_err(|error| error.note("time spent waiting does not count"))
    }
}

pub fn install(engine: &mut Engine) {
    engine.on_progress(|_| check(0).err().map(Dynamic::from));
    growth::register(engine);
}

/// Runs script code on a budget of its own. `place` names it, should it have to be ended in mid-step.
pub fn within<T>(place: Span, code: impl FnOnce() -> T) -> T {
    let budget = Budget {
        time_at_start: process::processor_time(),
        steps: 0,
        memory_at_start: memory::held(),
        clock_read: Instant::now(),
        low_water: memory::held(),
        starts_interrupted: process::interrupted().is_some(),
        refusal: None,
    };
    let (outer_place, outer) = (PLACE.replace(Some(place)), switch_to(Some(budget)));
    let result = code();
    switch_to(outer);
    PLACE.set(outer_place);
    result
}

/// Runs rrun's own work, such as loading a helmfile or waiting for a program, off the script's clock.
pub fn exempt<T>(work: impl FnOnce() -> T) -> T {
    let (mut budget, before) = (switch_to(None), process::processor_time());
    let result = work();
    if let Some(budget) = &mut budget {
        budget.time_at_start += process::processor_time().saturating_sub(before);
    }
    switch_to(budget);
    result
}

/// Fails if the code must stop, or would have to once it has taken `more_bytes`.
fn check(more_bytes: usize) -> Result<()> {
    BUDGET.with_borrow_mut(|budget| budget.as_mut().map_or(Ok(()), |budget| budget.check(more_bytes)))
}

/// Ends the code in a way that it cannot catch.
fn stop<T>(refusal: Diagnostic) -> Thrown<T> {
    Err(EvalAltResult::ErrorTerminated(Dynamic::from(refusal), Position::NONE).into())
}

fn switch_to(budget: Option<Budget>) -> Option<Budget> {
    let ceiling = |budget: &Budget| Ceiling { bytes: budget.memory_at_start + CEILING_BYTES, give_up };
    memory::set_ceiling(budget.as_ref().map(ceiling));
    BUDGET.replace(budget)
}

/// Called from inside the allocator, so it passes by the log, whose locks this thread may hold.
fn give_up() -> ! {
    let (place, limit) =
        (PLACE.take().map(|place| place.to_string()).unwrap_or_default(), MAX_HELD_BYTES >> 20);
    let _ =
        writeln!(std::io::stderr(), "error: the script needs more than {limit} MiB of memory\n --> {place}");
    std::process::exit(1)
}
