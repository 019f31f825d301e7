//! Lists, maps and sets. A set is a sorted list without repeats.

use itertools::Itertools;

use super::{ANY, Function};
use crate::diagnostic::Result;
use crate::hcl::convert::{MAX_SIZE, all_unified, count, fail, list, map, text, whole};
use crate::value::{Map, Value};

pub const ALL: &[Function] = &[
    ("chunklist", 2, 2, |args| {
        let size = Some(count(&args[1])?).filter(|size| *size > 0).unwrap_or(usize::MAX);
        Ok(Value::list(all_unified(list(&args[0])?).chunks(size).map(|chunk| Value::list(chunk.to_vec()))))
    }),
    ("coalesce", 1, ANY, |args| {
        all_unified(args)
            .into_iter()
            .find(|item| *item != Value::Null)
            .map_or_else(|| fail("all arguments are null"), Ok)
    }),
    ("coalescelist", 1, ANY, |args| {
        let lists = args.iter().filter(|item| **item != Value::Null).map(list).collect::<Result<Vec<_>>>()?;
        let first = lists.into_iter().find(|items| !items.is_empty());
        first.map_or_else(|| fail("all lists are empty"), |items| Ok(Value::list(items.to_vec())))
    }),
    ("compact", 1, 1, |args| {
        let items = list(&args[0])?.iter().filter(|item| **item != Value::Null && item.as_str() != Some(""));
        items.map(|item| text(item).map(Value::String)).collect::<Result<Vec<_>>>().map(Value::list)
    }),
    ("concat", 1, ANY, |args| Ok(Value::list(lists(args)?.concat()))),
    ("contains", 2, 2, |args| Ok(list(&args[0])?.contains(&args[1]).into())),
    ("distinct", 1, 1, |args| Ok(Value::list(distinct(list(&args[0])?)))),
    ("element", 2, 2, |args| match list(&args[0])? {
        [] => fail("the list is empty"),
        items => Ok(items[whole(&args[1])?.rem_euclid(items.len() as i64) as usize].clone()),
    }),
    ("flatten", 1, 1, |args| Ok(Value::list(flatten(list(&args[0])?)))),
    ("keys", 1, 1, |args| Ok(Value::list(map(&args[0])?.keys().map(|key| &**key)))),
    ("length", 1, 1, |args| {
        let length = args[0].as_map().map_or_else(|| list(&args[0]).map(<[_]>::len), |map| Ok(map.len()))?;
        Ok(Value::Float(length as f64))
    }),
    ("lookup", 3, 3, |args| Ok(map(&args[0])?.get(&*text(&args[1])?).unwrap_or(&args[2]).clone())),
    ("merge", 0, ANY, |args| {
        let maps = args.iter().filter(|item| **item != Value::Null).map(map).collect::<Result<Vec<_>>>()?;
        Ok(maps.into_iter().flat_map(Map::clone).collect::<Map>().into())
    }),
    ("reverselist", 1, 1, |args| Ok(Value::list(list(&args[0])?.iter().rev().cloned()))),
    ("setintersection", 1, ANY, |args| {
        select(args, |others, item| others.iter().all(|set| set.contains(item)))
    }),
    ("setproduct", 2, ANY, product),
    ("setsubtract", 2, 2, |args| select(args, |others, item| !others[0].contains(item))),
    ("setunion", 1, ANY, |args| Ok(set(&lists(args)?.concat()))),
    ("slice", 3, 3, |args| {
        let items = list(&args[0])?.get(count(&args[1])?..count(&args[2])?);
        items
            .map_or_else(|| fail("the range is not inside the list"), |items| Ok(Value::list(items.to_vec())))
    }),
    ("sort", 1, 1, |args| {
        let mut texts = list(&args[0])?.iter().map(text).collect::<Result<Vec<_>>>()?;
        texts.sort();
        Ok(Value::list(texts.into_iter().map(Value::String)))
    }),
    ("values", 1, 1, |args| Ok(Value::list(map(&args[0])?.values().cloned()))),
    ("zipmap", 2, 2, |args| {
        let (keys, values) = (list(&args[0])?, list(&args[1])?);
        if keys.len() != values.len() {
            return fail(format!("there are {} keys and {} values", keys.len(), values.len()));
        }
        Ok(Value::map(
            keys.iter().map(text).collect::<Result<Vec<_>>>()?.into_iter().zip(values.iter().cloned()),
        ))
    }),
];

fn lists(args: &[Value]) -> Result<Vec<&[Value]>> {
    args.iter().map(list).collect()
}

fn distinct(items: &[Value]) -> Vec<Value> {
    all_unified(items).into_iter().unique_by(|item| item.to_json().to_string()).collect()
}

fn set(items: &[Value]) -> Value {
    let mut items = distinct(items);
    let number = |item: &Value| if let Value::Float(number) = item { *number } else { 0.0 };
    let name = |item: &Value| item.scalar_text().unwrap_or_else(|| item.to_json().to_string().into());
    items.sort_by(|a, b| number(a).total_cmp(&number(b)).then_with(|| name(a).cmp(&name(b))));
    Value::list(items)
}

/// The items of the first set that `keep` accepts, given the other sets.
fn select(args: &[Value], keep: fn(&[&[Value]], &Value) -> bool) -> Result<Value> {
    let written = lists(args)?;
    let all = all_unified(&written.concat());
    let mut rest = all.as_slice();
    let sets: Vec<_> = written.iter().filter_map(|items| rest.split_off(..items.len())).collect();
    Ok(set(&sets[0].iter().filter(|item| keep(&sets[1..], item)).cloned().collect::<Vec<_>>()))
}

fn flatten(items: &[Value]) -> Vec<Value> {
    items.iter().flat_map(|item| item.as_list().map_or_else(|| vec![item.clone()], flatten)).collect()
}

fn product(args: &[Value]) -> Result<Value> {
    let (lists, mut rows) = (lists(args)?, 1);
    for items in &lists {
        rows *= items.len();
        if rows > MAX_SIZE {
            return fail(format!("the result has more than {MAX_SIZE} items"));
        }
    }
    Ok(Value::list(lists.into_iter().map(all_unified).multi_cartesian_product().map(Value::list)))
}
