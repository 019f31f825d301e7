//! Refuses data that nests ever deeper, before copying or freeing it would overflow the stack.

use std::collections::HashSet;

use rhai::{Dynamic, FnPtr, Scope};

use super::{BUDGET, stop};
use crate::diagnostic::Diagnostic;
use crate::memory;
use crate::script::errors::Thrown;

const MAX_DEPTH: usize = 1000;
/// Each level takes memory, so data gains at most some 7,000 levels between two looks.
const BYTES_BETWEEN_LOOKS: isize = 512 << 10;

/// For each use of a variable. It seldom has anything to do.
pub fn check_nesting(scope: &Scope) -> Thrown<()> {
    if !is_time_to_look() {
        return Ok(());
    }
    let mut seen = HashSet::new();
    match scope.iter_raw().find(|(_, _, value)| is_too_deep(value, 0, &mut seen)) {
        Some((name, ..)) => {
            stop(Diagnostic::new(format!("`{name}` nests more than {MAX_DEPTH} levels deep")))
        }
        None => Ok(()),
    }
}

fn is_time_to_look() -> bool {
    BUDGET.with_borrow_mut(|budget| {
        let held = memory::held();
        let grown = budget.as_mut().filter(|budget| held - budget.low_water > BYTES_BETWEEN_LOOKS);
        grown.map(|budget| budget.low_water = held).is_some()
    })
}

/// `seen` holds the captured variables met so far: a map may well hold a function that captures the map.
fn is_too_deep(value: &Dynamic, depth: usize, seen: &mut HashSet<*const Dynamic>) -> bool {
    if depth > MAX_DEPTH {
        return true;
    }
    if value.is_shared() {
        let inner = value.read_lock::<Dynamic>();
        return inner.is_some_and(|inner| seen.insert(&raw const *inner) && is_too_deep(&inner, depth, seen));
    }
    let descend = |inner: &Dynamic| is_too_deep(inner, depth + 1, seen);
    if let Ok(items) = value.as_array_ref() {
        items.iter().any(descend)
    } else if let Ok(entries) = value.as_map_ref() {
        entries.values().any(descend)
    } else {
        value.is_fnptr()
            && value.read_lock::<FnPtr>().is_some_and(|function| function.iter_curry().any(descend))
    }
}
