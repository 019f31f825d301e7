//! Replaces those of Rhai's functions that can take any amount of memory in one step.

use rhai::{Array, Dynamic, Engine, ImmutableString};

use super::{check, stop};
use crate::script::errors::Thrown;

pub fn register(engine: &mut Engine) {
    engine
        .register_fn("pad", pad_array)
        .register_fn("pad", pad_text)
        .register_fn("pad", |text: &mut ImmutableString, length: i64, filling: char| {
            pad_text(text, length, &filling.to_string())
        })
        .register_fn("replace", replace)
        .register_fn("replace", |text: &mut ImmutableString, old: char, new: &str| {
            replace(text, &old.to_string(), new)
        });
}

fn make_room(count: usize, bytes_each: usize) -> Thrown<()> {
    check(count.saturating_mul(bytes_each)).or_else(stop)
}

fn missing(wanted: i64, present: usize) -> usize {
    usize::try_from(wanted).unwrap_or(0).saturating_sub(present)
}

fn pad_array(items: &mut Array, length: i64, item: Dynamic) -> Thrown<()> {
    for left in (0..missing(length, items.len())).rev() {
        make_room(left, size_of::<Dynamic>())?;
        items.push(item.clone());
    }
    Ok(())
}

fn pad_text(text: &mut ImmutableString, length: i64, filling: &str) -> Thrown<()> {
    let count = missing(length, text.chars().count());
    make_room(count, filling.chars().map(char::len_utf8).max().unwrap_or(0))?;
    text.make_mut().extend(filling.chars().cycle().take(count));
    Ok(())
}

fn replace(text: &mut ImmutableString, old: &str, new: &str) -> Thrown<()> {
    if !text.is_empty() {
        make_room(text.matches(old).count(), new.len())?;
        *text = text.replace(old, new).into();
    }
    Ok(())
}
