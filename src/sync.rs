//! Locking that outlives a panic elsewhere: one worker's bug must not take the others' cleanup with it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use easy_parallel::Parallel;

use crate::diagnostic::Result;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` for all items at once, for work that mostly waits for servers.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    const AT_ONCE: usize = 16;
    let results: Vec<_> = items.chunks(AT_ONCE).flat_map(|batch| on_threads(batch, &work)).collect();
    results.into_iter().collect()
}

/// Gives each item a thread of its own. A shared pool could deadlock, since callers nest and hold locks.
pub fn on_threads<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    // `run` would put one item on the caller's thread, whose limits on time and memory may be a script's.
    Parallel::new().each(items, &work).finish(|| ()).0
}
