//! Locking that outlives a panic elsewhere: one worker's bug must not take the others' cleanup with it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::diagnostic::Result;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` for all items at once, for work that mostly waits for servers.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    const AT_ONCE: usize = 16;
    let mut results = Vec::new();
    for batch in items.chunks(AT_ONCE) {
        std::thread::scope(|scope| {
            let threads: Vec<_> = batch.iter().map(|item| scope.spawn(|| work(item))).collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            results
                .extend(joined.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))));
        });
    }
    results.into_iter().collect()
}
