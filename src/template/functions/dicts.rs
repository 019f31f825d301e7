//! Sprig's functions for maps.

use std::collections::HashSet;

use super::signature::Target;
use super::{Rest, Table, fail};
use crate::diagnostic::Result;
use crate::template::machine::Machine;
use crate::template::object::{Cycles, Dict, Element, List, MapType, Object, Text};
use crate::template::{budget, format};

pub fn add(table: &mut Table) {
    table.add("dict", |Rest(values): Rest<Object>| {
        let entries = values.chunks(2).map(|pair| {
            Ok((format::text(&pair[0])?.to_key(), pair.get(1).cloned().unwrap_or_else(|| "".into())))
        });
        entries.collect::<Result<Vec<_>>>().map(|entries| Dict::of(Element::Any, entries))
    });
    table.add("hasKey", |dict: Dict, key: Text| dict.has(&key.to_str()));
    table.add("dig", dig);
    table.add("set", |machine: &Machine, Target(dict), key: Text, value: Object| {
        dict.set(key.to_key(), value, &machine.run.cycles);
        dict
    });
    table.add("unset", |dict: Dict, key: Text| {
        dict.remove(&key.to_str());
        dict
    });

    table.add("keys", |machine: &Machine, Rest(dicts): Rest<Dict>| {
        let count: usize = dicts.iter().map(Dict::len).sum();
        budget::room(count * size_of::<Object>())?;
        Ok(List::of_texts(
            dicts.iter().flat_map(|dict| machine.unordered(dict)).map(|(key, _)| Text::from(&key)),
        ))
    });
    table.add("values", |machine: &Machine, dict: Dict| {
        machine.unordered(&dict).into_iter().map(|(_, value)| value).collect::<Vec<_>>()
    });
    table.add("pluck", |key: String, Rest(dicts): Rest<Dict>| {
        dicts.iter().filter_map(|dict| dict.get(&key)).collect::<Vec<_>>()
    });
    table.add("pick", |dict: Dict, Rest(keys): Rest<Text>| {
        let found = keys.iter().filter_map(|key| dict.get(&key.to_str()).map(|value| (key.to_key(), value)));
        Dict::of(Element::Any, found)
    });
    table.add("omit", |dict: Dict, Rest(keys): Rest<Text>| {
        let keys: HashSet<&[u8]> = keys.iter().map(|key| &**key).collect();
        Dict::of(Element::Any, dict.entries().into_iter().filter(|(key, _)| !keys.contains(key.as_bytes())))
    });

    for (names, overwrites) in [("merge mustMerge", false), ("mergeOverwrite mustMergeOverwrite", true)] {
        table.add(names, move |machine: &Machine, target: Dict, Rest(sources): Rest<Dict>| {
            let target = if target.map_type() == MapType::Nil { Dict::new(Element::Any) } else { target };
            let merger = Merger { overwrites, cycles: &machine.run.cycles };
            sources.iter().try_for_each(|source| merger.merge(&target, source, 0)).map(|()| target)
        });
    }
}

pub fn get(dict: Dict, key: Text) -> Object {
    dict.get(&key.to_str()).unwrap_or_else(|| "".into())
}

fn dig(Rest(arguments): Rest<Object>) -> Result<Object> {
    let [keys @ .., fallback, value] = &arguments[..] else { return dig_usage() };
    if keys.is_empty() || keys.iter().any(|key| !matches!(key, Object::Text(_))) {
        return dig_usage();
    }
    let mut value = value.clone();
    for key in keys {
        let key = format::text(key)?;
        value = match &value {
            Object::Dict(dict) if dict.element() == Element::Any && dict.map_type().name().is_none() => {
                match dict.get(&key.to_str()) {
                    Some(inner) => inner,
                    None => return Ok(fallback.clone()),
                }
            }
            _ => return fail(format!("`dig` cannot look for `{}` in {}", key.to_str(), value.describe())),
        };
    }
    Ok(value)
}

fn dig_usage() -> Result<Object> {
    fail("`dig` takes one or more keys as text, then a default, then a map")
}

/// Sprig's merge, which shares the source's maps and takes `false`, `0` and `""` for unset.
struct Merger<'run> {
    overwrites: bool,
    cycles: &'run Cycles,
}

impl Merger<'_> {
    fn merge(&self, target: &Dict, source: &Dict, depth: usize) -> Result<()> {
        let inner = budget::descend(depth)?;
        budget::spend(source.len())?;
        for (key, new) in source.entries() {
            let replaces = match (target.get(&key), &new) {
                (_, Object::Nil) => self.overwrites,
                (Some(Object::Dict(old)), Object::Dict(new)) => {
                    self.merge(&old, new, inner)?;
                    old.len() == 0
                }
                (old, _) => self.overwrites || !old.is_some_and(|old| old.is_true()),
            };
            if replaces {
                target.set(key, new, self.cycles);
            }
        }
        Ok(())
    }
}
