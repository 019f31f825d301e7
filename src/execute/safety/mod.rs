//! What keeps a run safe when things go wrong: Leases, recovery, retries and rollback. docs/failures.md is the manual.

mod attempts;
mod holding;
mod lock;
mod recovery;
mod resuming;
mod undo;

use std::sync::{Arc, Mutex};

pub use undo::Undone;

#[derive(Default)]
pub struct Safety {
    /// `None` until the run has something to write.
    lock: Mutex<Option<Arc<holding::Lock>>>,
    journal: Mutex<undo::Journal>,
}
