//! Lists. Their items stay, but the maps among them can change.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::{BYTES_PER_ITEM, Element, Object, dispose};
use crate::diagnostic::Result;
use crate::template::budget::Held;
use crate::value::Value;

#[derive(Clone)]
pub struct List(Rc<Contents>);

struct Contents {
    element: Element,
    /// Go's nil slice, which is `null` in JSON.
    is_nil: bool,
    /// The caller's list, whose items become objects only when they are asked for.
    shared: Option<Arc<Vec<Value>>>,
    picked: RefCell<BTreeMap<usize, Object>>,
    items: OnceCell<Vec<Object>>,
    /// Takes the place of `items` once they are sorted.
    sorted: OnceCell<List>,
    held: Held,
}

impl List {
    pub fn new(element: Element, items: Vec<Object>) -> Self {
        Self::build(element, false, None, Some(items))
    }

    /// For the functions that answer nil when they have no items.
    pub fn or_nil(element: Element, items: Vec<Object>) -> Self {
        Self::build(element, items.is_empty(), None, Some(items))
    }

    pub fn of_texts<T: Into<super::Text>>(texts: impl IntoIterator<Item = T>) -> Self {
        Self::new(Element::Text, texts.into_iter().map(|text| Object::Text(text.into())).collect())
    }

    pub fn over(shared: &Arc<Vec<Value>>) -> Self {
        Self::build(Element::Any, false, Some(shared.clone()), None)
    }

    /// A list that tells whether any of its items [was read](Self::was_read).
    pub fn of_api_versions(shared: &Arc<Vec<Value>>) -> Self {
        Self::build(Element::ApiVersion, false, Some(shared.clone()), None)
    }

    pub fn was_read(&self) -> bool {
        self.0.items.get().is_some() || !self.0.picked.borrow().is_empty()
    }

    pub(super) fn was_changed(&self) -> bool {
        self.0
            .picked
            .borrow()
            .values()
            .chain(self.0.items.get().into_iter().flatten())
            .any(Object::was_changed)
    }

    fn build(
        element: Element,
        is_nil: bool,
        shared: Option<Arc<Vec<Value>>>,
        items: Option<Vec<Object>>,
    ) -> Self {
        let held = Held::new(BYTES_PER_ITEM + items.as_ref().map_or(0, Vec::capacity) * size_of::<Object>());
        let items = items.map_or_else(OnceCell::new, OnceCell::from);
        Self(Rc::new(Contents {
            element,
            is_nil,
            shared,
            picked: RefCell::default(),
            items,
            sorted: OnceCell::new(),
            held,
        }))
    }

    pub fn element(&self) -> Element {
        self.0.element
    }

    pub fn is_nil(&self) -> bool {
        self.0.is_nil
    }

    pub fn len(&self) -> usize {
        self.0.shared.as_ref().map_or_else(|| self.items().len(), |shared| shared.len())
    }

    pub fn get(&self, index: usize) -> Option<Object> {
        if self.0.items.get().is_some() {
            return self.items().get(index).cloned();
        }
        let value = self.0.shared.as_ref()?.get(index)?;
        Some(self.0.picked.borrow_mut().entry(index).or_insert_with(|| value.into()).clone())
    }

    /// Sprig's `sortAlpha` sorts a list of strings where it is.
    pub fn replace_with_sorted(&self, sorted: &Self) {
        _ = self.0.sorted.set(Self::new(self.element(), sorted.items().into()));
    }

    pub fn items(&self) -> &[Object] {
        if let Some(sorted) = self.0.sorted.get() {
            return sorted.items();
        }
        self.0.items.get_or_init(|| {
            let mut picked = self.0.picked.take();
            let shared = self.0.shared.as_ref().map_or(&[][..], |shared| shared);
            self.0.held.add(shared.len() * size_of::<Object>());
            let items = shared.iter().enumerate();
            items.map(|(index, value)| picked.remove(&index).unwrap_or_else(|| value.into())).collect()
        })
    }

    pub(super) fn deep_copy(&self, depth: usize) -> Result<Self> {
        match &self.0.shared {
            Some(_) if self.element() == Element::ApiVersion => return Ok(self.clone()),
            Some(shared) if !self.was_read() => return Ok(Self::over(shared)),
            _ => {}
        }
        let items = self.items().iter().map(|item| item.deep_copy(depth)).collect::<Result<_>>()?;
        Ok(Self::build(self.element(), self.is_nil(), None, Some(items)))
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        dispose((self.items.take(), self.picked.take()));
    }
}
