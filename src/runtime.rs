//! The process's one async runtime. Most code blocks, on threads of this runtime, and calls in here for I/O.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

/// Room for the deepest templates and scripts that the limits allow, in a debug build too.
pub const STACK_BYTES: usize = 64 << 20;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).thread_stack_size(STACK_BYTES).enable_all();
    builder.build().expect("the system starts two threads")
});

pub fn get() -> &'static Runtime {
    &RUNTIME
}

/// Waits for a future. Not for use inside another future.
pub fn block_on<F: Future>(future: F) -> F::Output {
    RUNTIME.block_on(future)
}
