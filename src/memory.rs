//! Counts the memory that each thread holds, for code that cannot be trusted to count its own.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use mimalloc::MiMalloc;

/// About what the allocator adds to each block.
const OVERHEAD: isize = 16;

/// A count that a thread must not pass, and what to do instead. That must not unwind.
#[derive(Clone, Copy)]
pub struct Ceiling {
    pub bytes: isize,
    pub give_up: fn() -> !,
}

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    static CEILING: Cell<Option<Ceiling>> = const { Cell::new(None) };
}

/// Has freed memory go back to the system soon. Each worker frees much of it after each chart.
pub fn return_freed_memory_soon() {
    const MILLISECONDS: std::ffi::c_long = 10;
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, MILLISECONDS);
}

/// The bytes that this thread has taken, less those that it has freed. Only differences have a meaning.
pub fn held() -> isize {
    HELD.get()
}

pub fn set_ceiling(ceiling: Option<Ceiling>) {
    CEILING.set(ceiling);
}

fn take(bytes: isize) {
    let held = HELD.get().saturating_add(bytes);
    if let Some(ceiling) = CEILING.get().filter(|ceiling| held > ceiling.bytes) {
        CEILING.set(None);
        (ceiling.give_up)();
    }
    HELD.set(held);
}

fn cost(layout: Layout) -> isize {
    layout.size().cast_signed().saturating_add(OVERHEAD)
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes on to the allocator unchanged. The counters need no allocation and have no
// destructor, so they can be used at any point of a thread's life.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        take(cost(layout));
        // SAFETY: the caller's promises hold for this call too.
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        take(cost(layout));
        // SAFETY: as in `alloc`.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        take(size.cast_signed() - layout.size().cast_signed());
        // SAFETY: as in `alloc`.
        unsafe { MiMalloc.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD.set(HELD.get().wrapping_sub(cost(layout)));
        // SAFETY: as in `alloc`.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_counts_until_it_is_freed() {
        let before = held();
        let mut block = std::hint::black_box(vec![0u8; 1000]);
        block.reserve_exact(4000);
        assert_eq!(held() - before, 5000 + OVERHEAD);
        drop(block);
        assert_eq!(held(), before);
    }
}
