//! What a kept function has captured. To the script each call gets its own copy, as of the moment when the function
//! was passed to rrun. In memory, functions share one snapshot of each value, and calls reuse copies that they have not
//! changed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::sync::{Arc, Mutex};

use rhai::{Array, Dynamic, FnPtr, Map};

use super::convert::{BigInt, LateValues, MAX_DEPTH};
use crate::diagnostic::{Diagnostic, Result};
use crate::sync::lock;

const MAX_VALUES: usize = 10_000_000;
/// A snapshot with fewer values is simply copied for each call.
const LEAST_REUSED: usize = 200;

thread_local! {
    /// The shared variables, by address, that are known to equal a snapshot. Holding one keeps its address unique.
    static UNCHANGED: RefCell<HashMap<usize, (Dynamic, Arc<Snapshot>)>> = RefCell::default();
}

/// An array or a map. Functions in it hold their captures as snapshots too.
struct Snapshot {
    value: Dynamic,
    size: usize,
    has_functions: bool,
    idle_copies: Mutex<Vec<Dynamic>>,
}

/// One script's snapshots.
#[derive(Default)]
pub struct Captures {
    hashing: RandomState,
    by_content: HashMap<u64, Arc<Snapshot>>,
    /// The variable that each capture of each function last came from. Remembering all would keep all alive.
    last_seen: HashMap<(String, usize), usize>,
}

/// What a walk over one captured value has found.
struct Content {
    hasher: std::hash::DefaultHasher,
    size: usize,
    has_functions: bool,
    is_comparable: bool,
}

impl Captures {
    pub fn freeze(&mut self, function: &FnPtr) -> Result<FnPtr> {
        self.function(function, 0, &mut { MAX_VALUES })
    }

    /// The script's top level has ended, and its variables can go.
    pub fn forget_variables(&mut self) {
        self.last_seen.drain().for_each(|(_, address)| forget(address));
    }

    fn function(&mut self, function: &FnPtr, depth: usize, budget: &mut usize) -> Result<FnPtr> {
        let mut frozen = function.clone();
        for (index, captured) in frozen.iter_curry_mut().enumerate() {
            let address = address_of(captured);
            let known = address.and_then(|at| UNCHANGED.with_borrow(|all| Some(all.get(&at)?.1.clone())));
            if let Some(snapshot) = known {
                *captured = Dynamic::from(snapshot);
                continue;
            }
            let (mut value, hasher) = (captured.flatten_clone(), self.hashing.build_hasher());
            let mut content = Content { hasher, size: 0, has_functions: false, is_comparable: true };
            self.detach(&mut value, &mut content, depth + 1, budget)?;
            if !value.is_array() && !value.is_map() {
                *captured = value;
                continue;
            }
            let snapshot = self.snapshot(value, &content);
            // A function inside it has variables of its own, whose changes would go unnoticed.
            if let Some(address) = address.filter(|_| content.size >= LEAST_REUSED && !content.has_functions)
            {
                self.last_seen
                    .insert((function.fn_name().into(), index), address)
                    .into_iter()
                    .for_each(forget);
                UNCHANGED.with_borrow_mut(|all| all.insert(address, (captured.clone(), snapshot.clone())));
            }
            *captured = Dynamic::from(snapshot);
        }
        Ok(frozen)
    }

    fn snapshot(&mut self, value: Dynamic, content: &Content) -> Arc<Snapshot> {
        let Content { size, has_functions, .. } = *content;
        let new = || Arc::new(Snapshot { value, size, has_functions, idle_copies: Mutex::default() });
        match content.is_comparable {
            true => self.by_content.entry(content.hasher.finish()).or_insert_with(new).clone(),
            false => new(),
        }
    }

    fn detach(
        &mut self,
        value: &mut Dynamic,
        content: &mut Content,
        depth: usize,
        budget: &mut usize,
    ) -> Result<()> {
        *budget = budget.saturating_sub(1);
        if depth > MAX_DEPTH || *budget == 0 || value.is_shared() {
            return Err(Diagnostic::new("this function captures a value that holds the function itself")
                .help("for recursion, write a named `fn`"));
        }
        content.size += 1;
        (value.type_name(), value.tag()).hash(&mut content.hasher);
        if let Some(mut items) = value.write_lock::<Array>() {
            items.len().hash(&mut content.hasher);
            return items.iter_mut().try_for_each(|item| self.detach(item, content, depth + 1, budget));
        }
        if let Some(mut entries) = value.write_lock::<Map>() {
            entries.len().hash(&mut content.hasher);
            return entries.iter_mut().try_for_each(|(key, item)| {
                key.hash(&mut content.hasher);
                self.detach(item, content, depth + 1, budget)
            });
        }
        if let Some(mut function) = value.write_lock::<FnPtr>() {
            *function = self.function(&function, depth, budget)?;
            content.has_functions = true;
            function.fn_name().hash(&mut content.hasher);
            function.iter_curry().for_each(|captured| content.add_leaf(captured));
            return Ok(());
        }
        content.add_leaf(value);
        Ok(())
    }
}

impl Content {
    fn add_leaf(&mut self, value: &Dynamic) {
        if let Some(snapshot) = value.read_lock::<Arc<Snapshot>>() {
            Arc::as_ptr(&snapshot).hash(&mut self.hasher);
        } else if let Some(late) = value.read_lock::<LateValues>() {
            late.hash(&mut self.hasher);
        } else if let Some(number) = value.read_lock::<BigInt>() {
            number.0.hash(&mut self.hasher);
        } else if value.is::<super::api::Env>() {
            "env".hash(&mut self.hasher);
        } else if value.is_string()
            || value.is_int()
            || value.is_float()
            || value.is_bool()
            || value.is_unit()
        {
            (value, value.tag()).hash(&mut self.hasher);
        } else {
            self.is_comparable = false;
        }
    }
}

/// Calls `call` with a function of its own, made from one that [`Captures::freeze`] has returned.
pub fn thawed<T>(frozen: &FnPtr, call: impl FnOnce(&FnPtr) -> T) -> T {
    let (mut function, mut lent) = (frozen.clone(), Vec::new());
    function.iter_curry_mut().for_each(|captured| thaw(captured, &mut lent));
    let result = call(&function);
    for address in lent {
        if let Some((copy, snapshot)) = UNCHANGED.with_borrow_mut(|all| all.remove(&address)) {
            lock(&snapshot.idle_copies).push(copy);
        }
    }
    result
}

fn thaw(value: &mut Dynamic, lent: &mut Vec<usize>) {
    if let Some(snapshot) = value.read_lock::<Arc<Snapshot>>().map(|snapshot| snapshot.clone()) {
        if snapshot.size >= LEAST_REUSED && !snapshot.has_functions {
            let idle = lock(&snapshot.idle_copies).pop();
            *value = idle.unwrap_or_else(|| snapshot.value.clone().into_shared());
            lent.extend(address_of(value).inspect(|address| {
                UNCHANGED.with_borrow_mut(|all| all.insert(*address, (value.clone(), snapshot)));
            }));
            return;
        }
        *value = snapshot.value.clone();
        if !snapshot.has_functions {
            return;
        }
    }
    if let Some(mut items) = value.write_lock::<Array>() {
        return items.iter_mut().for_each(|item| thaw(item, lent));
    }
    if let Some(mut entries) = value.write_lock::<Map>() {
        return entries.values_mut().for_each(|item| thaw(item, lent));
    }
    if let Some(mut function) = value.write_lock::<FnPtr>() {
        function.iter_curry_mut().for_each(|captured| thaw(captured, lent));
    }
}

/// For each variable that the script may have changed.
pub fn note_change(variable: &Dynamic) {
    if UNCHANGED.with_borrow(|all| !all.is_empty()) {
        address_of(variable).into_iter().for_each(forget);
    }
}

fn forget(address: usize) {
    UNCHANGED.with_borrow_mut(|all| all.remove(&address));
}

pub fn address_of(variable: &Dynamic) -> Option<usize> {
    let inner = variable.is_shared().then(|| variable.read_lock::<Dynamic>())??;
    Some((&raw const *inner).addr())
}
