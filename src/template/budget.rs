//! Limits on one render, so that a runaway template is refused before it takes the machine down.
//!
//! A render stays on its thread, so the accounts are thread-local and values can settle them when dropped.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Duration;

use crate::diagnostic::{Diagnostic, MAX_FILE_BYTES, Result};
use crate::process::processor_time;
use crate::runaway::Limit;

pub const MAX_TEXT_BYTES: usize = MAX_FILE_BYTES as usize;
pub const MAX_HELD_BYTES: usize = 256 << 20;
/// How deep a value may nest where it is printed, copied, merged or compared.
const MAX_VALUE_DEPTH: usize = 250;
/// Helmfile takes about half a minute for so many.
const MAX_STEPS: u64 = 100_000_000;
/// Reading the clock costs a system call, so most renders finish without.
const STEPS_BETWEEN_CHECKS: usize = 2048;
/// Enough for any work between two calls of `with_stack`, in a debug build too.
const STACK_RESERVE: usize = 1 << 20;

static LIMIT: LazyLock<Result<Limit>> = LazyLock::new(|| Limit::new("RRUN_TEMPLATE_TIMEOUT", MAX_STEPS));

thread_local! {
    static HELD: Cell<usize> = const { Cell::new(0) };
    static TIMED_OUT: Cell<bool> = const { Cell::new(false) };
    static PATIENCE: Cell<u32> = const { Cell::new(1) };
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static EARLIER_STEPS: Cell<u64> = const { Cell::new(0) };
    static STARTED: Cell<Option<Duration>> = const { Cell::new(None) };
}

/// `patience` multiplies the time limit.
pub fn start(patience: u32) {
    PATIENCE.set(patience);
    STEPS.set(0);
    EARLIER_STEPS.set(0);
    STARTED.set(None);
    TIMED_OUT.set(false);
}

pub fn timed_out() -> bool {
    TIMED_OUT.get()
}

/// Counts work. A step is about one node of a template, or one item of a list.
#[inline]
pub fn spend(steps: usize) -> Result<()> {
    let steps = STEPS.get().saturating_add(steps);
    if steps < STEPS_BETWEEN_CHECKS {
        STEPS.set(steps);
        return Ok(());
    }
    check_time(steps)
}

#[cold]
fn check_time(steps: usize) -> Result<()> {
    EARLIER_STEPS.set(EARLIER_STEPS.get().saturating_add(steps as u64));
    STEPS.set(0);
    let now = processor_time();
    let started = STARTED.get().unwrap_or(now);
    STARTED.set(Some(started));
    let (time, steps) = (now.saturating_sub(started), EARLIER_STEPS.get());
    LIMIT
        .clone()?
        .check("the template", time, steps, PATIENCE.get().into())
        .inspect_err(|_| TIMED_OUT.set(true))?;
    room(0)
}

/// Runs work that is slow by nature, such as making a key, off the clock.
pub fn exempt<T>(work: impl FnOnce() -> T) -> T {
    let before = processor_time();
    let result = work();
    STARTED.set(STARTED.get().map(|started| started + processor_time().saturating_sub(before)));
    result
}

/// Asks before `bytes` more are allocated.
pub fn room(bytes: usize) -> Result<()> {
    if HELD.get().saturating_add(bytes) > MAX_HELD_BYTES {
        let limit = MAX_HELD_BYTES >> 20;
        return Err(Diagnostic::new(format!("the template needs more than {limit} MiB of memory")));
    }
    Ok(())
}

/// Asks before a text of this length is made.
pub fn room_for_text(length: usize) -> Result<()> {
    if length > MAX_TEXT_BYTES {
        let limit = MAX_TEXT_BYTES >> 20;
        return Err(Diagnostic::new(format!("the template makes more than {limit} MiB of text")));
    }
    Ok(())
}

/// The depth one level further into a value.
pub fn descend(depth: usize) -> Result<usize> {
    if depth >= MAX_VALUE_DEPTH {
        return Err(Diagnostic::new(format!(
            "this value holds itself, or nests more than {MAX_VALUE_DEPTH} levels deep"
        ))
        .help("`set` and `merge` store a map itself, not a copy; `deepCopy` makes one"));
    }
    spend(1).map(|()| depth + 1)
}

/// Runs `work` on a fresh stack if this one is nearly used up.
pub fn with_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_RESERVE, 8 * STACK_RESERVE, work)
}

/// Memory that counts against the render until this is dropped.
#[derive(Default)]
pub struct Held(Cell<usize>);

impl Held {
    pub fn new(bytes: usize) -> Self {
        let held = Self::default();
        held.add(bytes);
        held
    }

    pub fn add(&self, bytes: usize) {
        self.0.set(self.0.get() + bytes);
        HELD.set(HELD.get() + bytes);
    }

    pub fn release(&self, bytes: usize) {
        let bytes = bytes.min(self.0.get());
        self.0.set(self.0.get() - bytes);
        HELD.set(HELD.get() - bytes);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.release(usize::MAX);
    }
}
