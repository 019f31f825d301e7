//! How the project's files spell their fractions. A [`Value`](crate::value::Value) keeps only the number, and a
//! script that puts 1.10 into a text must not get "1.1".

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::sync::lock;

/// By the bits of the number. `None` if it is spelt in several ways.
static SEEN: Mutex<BTreeMap<u64, Option<Arc<str>>>> = Mutex::new(BTreeMap::new());

pub enum Spelling {
    Unknown,
    One(Arc<str>),
    Several,
}

pub fn note(number: f64, text: &Arc<str>) {
    lock(&SEEN).entry(number.to_bits()).or_insert_with(|| Some(text.clone())).take_if(|known| known != text);
}

pub fn of(number: f64) -> Spelling {
    lock(&SEEN)
        .get(&number.to_bits())
        .map_or(Spelling::Unknown, |known| known.clone().map_or(Spelling::Several, Spelling::One))
}
