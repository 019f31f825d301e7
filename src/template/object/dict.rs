//! Maps that a template can change. The caller's values are only ever read, and never copied whole.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::{BYTES_PER_ITEM, Element, Object, dispose};
use crate::diagnostic::Result;
use crate::template::budget::Held;
use crate::value::{Key, Map};

/// The first node of a `BTreeMap` has room for eleven entries.
const BYTES_PER_DICT: usize = 640;

/// A reference: a clone is the same map.
#[derive(Clone)]
pub struct Dict(Rc<Contents>, MapType);

/// The Go type under which a map is reached. One map may have several.
#[derive(Clone, Copy, PartialEq)]
pub enum MapType {
    Plain,
    /// Go's nil map, which is `null` in JSON.
    Nil,
    Helm3Values,
    Helm4Values,
    Files,
}

impl MapType {
    pub fn name(self) -> Option<&'static str> {
        match self {
            Self::Plain | Self::Nil => None,
            Self::Helm3Values => Some("chartutil.Values"),
            Self::Helm4Values => Some("common.Values"),
            Self::Files => Some("engine.files"),
        }
    }
}

struct Contents {
    element: Element,
    /// The caller's map, which shows through wherever `own` lacks the key.
    shared: RefCell<Option<Arc<Map>>>,
    /// What was set, and the lists and maps that were handed out, since those may be changed in turn.
    own: RefCell<BTreeMap<Key, Object>>,
    len: Cell<usize>,
    is_watched: Cell<bool>,
    is_changed: Cell<bool>,
    /// Where to note the keys that are read, also through a copy.
    reads: OnceCell<Rc<RefCell<BTreeSet<Key>>>>,
    held: Held,
}

impl Dict {
    pub fn new(element: Element) -> Self {
        let contents = Contents {
            element,
            shared: RefCell::default(),
            own: RefCell::default(),
            len: Cell::new(0),
            is_watched: Cell::new(false),
            is_changed: Cell::new(false),
            reads: OnceCell::new(),
            held: Held::new(BYTES_PER_DICT),
        };
        Self(Rc::new(contents), MapType::Plain)
    }

    pub fn of<K: Into<Key>>(element: Element, entries: impl IntoIterator<Item = (K, Object)>) -> Self {
        let dict = Self::new(element);
        entries.into_iter().for_each(|(key, value)| dict.insert(key.into(), value));
        dict
    }

    pub fn over(element: Element, shared: &Arc<Map>) -> Self {
        let dict = Self::new(element);
        dict.0.shared.replace(Some(shared.clone()));
        dict.0.len.set(shared.len());
        dict
    }

    pub fn map_type(&self) -> MapType {
        self.1
    }

    /// The same map under another type.
    pub fn as_type(&self, map_type: MapType) -> Self {
        Self(self.0.clone(), map_type)
    }

    /// The keys that are read from now on.
    pub fn record_reads(&self) -> Rc<RefCell<BTreeSet<Key>>> {
        // So that no map above it is handed on as the caller's own, with none of its keys read.
        self.0.is_changed.set(true);
        self.0.reads.get_or_init(Rc::default).clone()
    }

    pub fn element(&self) -> Element {
        self.0.element
    }

    pub fn len(&self) -> usize {
        self.0.len.get()
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.own.borrow().contains_key(key)
            || self.0.shared.borrow().as_ref().is_some_and(|shared| shared.contains_key(key))
    }

    pub fn get(&self, key: &str) -> Option<Object> {
        if let Some(reads) = self.0.reads.get().filter(|reads| !reads.borrow().contains(key)) {
            reads.borrow_mut().insert(key.into());
        }
        self.peek(key)
    }

    /// The same, but it does not count as a read.
    pub fn peek(&self, key: &str) -> Option<Object> {
        if let Some(value) = self.0.own.borrow().get(key) {
            return Some(value.clone());
        }
        let shared = self.0.shared.borrow();
        let (key, value) = shared.as_ref()?.get_key_value(key)?;
        let value = self.adopt(value);
        if value.can_hold_a_map() {
            self.0.own.borrow_mut().insert(key.clone(), value.clone());
        }
        Some(value)
    }

    /// Follows keys that are joined by dots.
    pub fn at_path(&self, path: &str) -> Option<Object> {
        path.split('.').try_fold(Object::Dict(self.clone()), |owner, key| match owner {
            Object::Dict(dict) if dict.element() == Element::Any => dict.get(key),
            _ => None,
        })
    }

    fn adopt(&self, value: &crate::value::Value) -> Object {
        match self.element() {
            Element::Text if *value == crate::value::Value::Null => "".into(),
            Element::Text => {
                value.scalar_text().map_or_else(|| value.into(), |text| Object::Text((&text).into()))
            }
            _ => value.into(),
        }
    }

    /// In the order of their keys.
    pub fn entries(&self) -> Vec<(Key, Object)> {
        self.take_over();
        if let Some(reads) = self.0.reads.get() {
            reads.borrow_mut().extend(self.0.own.borrow().keys().cloned());
        }
        self.0.own.borrow().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// Moves this one level of the caller's map into `own`.
    fn take_over(&self) {
        let Some(shared) = self.0.shared.take() else { return };
        let mut own = self.0.own.take();
        let mut all: BTreeMap<_, _> = shared
            .iter()
            .map(|(key, value)| (key.clone(), own.remove(&**key).unwrap_or_else(|| self.adopt(value))))
            .collect();
        all.extend(own);
        self.0.held.add(shared.len() * BYTES_PER_ITEM);
        self.0.own.replace(all);
    }

    /// For a value that does not hold this map.
    pub fn put(&self, key: impl Into<Key>, value: impl Into<Object>) {
        self.0.is_changed.set(true);
        self.insert(key.into(), value.into());
    }

    fn insert(&self, key: Key, value: Object) {
        if !self.has(&key) {
            self.0.len.set(self.len() + 1);
            self.0.held.add(BYTES_PER_ITEM + key.len());
        }
        self.0.own.borrow_mut().insert(key, value);
    }

    pub fn set(&self, key: Key, value: Object, cycles: &Cycles) {
        if value.can_hold_a_map() && !self.0.is_watched.replace(true) {
            cycles.watch(self);
        }
        self.0.is_changed.set(true);
        self.insert(key, value);
    }

    pub(super) fn was_changed(&self) -> bool {
        self.0.is_changed.get() || self.0.own.borrow().values().any(Object::was_changed)
    }

    /// The caller's map, if this is still just that.
    pub fn unchanged(&self) -> Option<Arc<Map>> {
        self.0.shared.borrow().clone().filter(|_| self.element() == Element::Any && !self.was_changed())
    }

    pub fn remove(&self, key: &str) {
        if self.has(key) {
            self.take_over();
            self.0.is_changed.set(true);
            self.0.own.borrow_mut().remove(key);
            self.0.len.set(self.len() - 1);
            self.0.held.release(BYTES_PER_ITEM + key.len());
        }
    }

    pub fn deep_copy(&self, depth: usize) -> Result<Self> {
        let copy = match &*self.0.shared.borrow() {
            Some(shared) => Self::over(self.element(), shared),
            None => Self::new(self.element()),
        };
        for (key, value) in self.0.own.borrow().iter() {
            copy.insert(key.clone(), value.deep_copy(depth)?);
        }
        copy.0.is_changed.set(self.0.is_changed.get());
        self.0.reads.get().inspect(|reads| _ = copy.0.reads.set(Rc::clone(reads)));
        Ok(copy.as_type(self.1))
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        dispose(self.own.take());
    }
}

/// The maps that may have come to hold themselves. Dropping this empties them, so that they are freed.
#[derive(Default)]
pub struct Cycles(RefCell<Vec<Weak<Contents>>>);

impl Cycles {
    fn watch(&self, dict: &Dict) {
        let mut watched = self.0.borrow_mut();
        if watched.len() == watched.capacity() {
            watched.retain(|dict| dict.strong_count() > 0);
            let living = watched.len();
            watched.reserve(living);
        }
        watched.push(Rc::downgrade(&dict.0));
    }
}

impl Drop for Cycles {
    fn drop(&mut self) {
        self.0.take().iter().filter_map(Weak::upgrade).for_each(|dict| drop(dict.own.take()));
    }
}
