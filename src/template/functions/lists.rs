//! Sprig's functions for lists, defaults and types.

use super::signature::AnyList;
use super::{Rest, Table, fail, numbers, strings};
use crate::diagnostic::Result;
use crate::template::object::{BYTES_PER_ITEM, Element, List, Object, Text};
use crate::template::{budget, format};

pub fn add(table: &mut Table) {
    table.add("list tuple", |Rest(items): Rest<Object>| items);
    table.add("append push mustAppend mustPush", |AnyList(list), item: Object| {
        [list.items(), &[item]].concat()
    });
    table.add("prepend mustPrepend", |AnyList(list), item: Object| [&[item], list.items()].concat());
    table.add("concat", |Rest(lists): Rest<AnyList>| {
        budget::room(lists.iter().map(|list| list.0.len() * size_of::<Object>()).sum())?;
        Ok(List::or_nil(Element::Any, lists.iter().map(|list| list.0.items()).collect::<Vec<_>>().concat()))
    });

    table.add("first mustFirst", |AnyList(list)| list.get(0).unwrap_or_default());
    table.add("last mustLast", |AnyList(list)| list.get(list.len().wrapping_sub(1)).unwrap_or_default());
    table.add("rest mustRest", |AnyList(list)| remainder(list.items().split_first()));
    table.add("initial mustInitial", |AnyList(list)| remainder(list.items().split_last()));
    table.add("slice mustSlice", slice);
    table.add("chunk mustChunk", chunk);
    table.add("reverse mustReverse", |AnyList(list)| list.items().iter().rev().cloned().collect::<Vec<_>>());
    table.add("sortAlpha", |value: Object| {
        let mut texts = if value.is_nil() { vec![format::text(&value)?] } else { strings::texts(&value)? };
        texts.sort_by(|a, b| (**a).cmp(b));
        let sorted = List::of_texts(texts);
        match value {
            Object::List(list) if list.element() == Element::Text => {
                list.replace_with_sorted(&sorted);
                Ok(list)
            }
            _ => Ok(sorted),
        }
    });

    table.add("compact mustCompact", |AnyList(list)| filter(&list, |item, _| Ok(item.is_true())));
    table.add("uniq mustUniq", |AnyList(list)| uniq(&list));
    table.add("without mustWithout", |AnyList(list), Rest(unwanted): Rest<Object>| {
        filter(&list, |item, _| Ok(!holds(&unwanted, item)?))
    });
    table.add("has mustHas", |item: Object, list: Object| match &list {
        Object::Nil => Ok(false),
        Object::List(list) => holds(list.items(), &item),
        _ => fail(format!("`has` needs a list, but is given {}", list.describe())),
    });

    table.add("default", |fallback: Object, Rest(given): Rest<Object>| {
        given.into_iter().next().filter(Object::is_true).unwrap_or(fallback)
    });
    table.add("empty", |value: Object| !value.is_true());
    table.add("coalesce", |Rest(values): Rest<Object>| {
        values.into_iter().find(Object::is_true).unwrap_or_default()
    });
    table.add("all", |Rest(values): Rest<Object>| values.iter().all(Object::is_true));
    table.add("any", |Rest(values): Rest<Object>| values.iter().any(Object::is_true));
    table.add("ternary", |yes: Object, no: Object, condition: bool| if condition { yes } else { no });
    table.add("fail", |message: String| fail::<bool>(message));

    table.add("typeOf", |value: Object| value.type_name().into_owned());
    table.add("typeIs", |name: String, value: Object| value.type_name() == name);
    table.add("typeIsLike", |name: String, value: Object| {
        value.type_name() == name || value.type_name() == format!("*{name}")
    });
    table.add("kindOf", |value: Object| value.kind());
    table.add("kindIs", |name: Text, value: Object| *name == *value.kind().as_bytes());
    table.add("deepEqual", |a: Object, b: Object| a.equals(&b));
    table.add("deepCopy mustDeepCopy", |value: Object| {
        if value.is_nil() { fail("`deepCopy` cannot copy nil") } else { value.deep_copy(0) }
    });
}

fn remainder(split: Option<(&Object, &[Object])>) -> List {
    split.map_or_else(
        || List::or_nil(Element::Any, Vec::new()),
        |(_, rest)| List::new(Element::Any, rest.into()),
    )
}

fn slice(AnyList(list): AnyList, Rest(bounds): Rest<Object>) -> Result<Object> {
    let start = bounds.first().map_or(0, numbers::to_int);
    let end = bounds.get(1).map_or(list.len() as i64, numbers::to_int);
    match list.items().get(start as usize..end as usize) {
        _ if list.len() == 0 => Ok(Object::Nil),
        Some(items) => Ok(List::new(list.element(), items.into()).into()),
        None => {
            fail(format!("`slice` cannot take items {start} to {end} where the length is {}", list.len()))
        }
    }
}

fn chunk(size: i64, AnyList(list): AnyList) -> Result<List> {
    let Ok(size @ 1..) = usize::try_from(size) else { return fail("`chunk` needs a size of 1 or more") };
    budget::room(list.len() / size * BYTES_PER_ITEM)?;
    Ok(List::new(Element::List, list.items().chunks(size).map(|items| items.to_vec().into()).collect()))
}

/// `keep` also sees what was kept so far.
fn filter(list: &List, mut keep: impl FnMut(&Object, &[Object]) -> Result<bool>) -> Result<Vec<Object>> {
    let mut kept = Vec::new();
    for item in list.items() {
        if keep(item, &kept)? {
            kept.push(item.clone());
        }
    }
    Ok(kept)
}

fn uniq(list: &List) -> Result<Vec<Object>> {
    let mut texts = std::collections::HashSet::new();
    let mut items = list.items().iter();
    filter(list, |item, kept| match items.next() {
        Some(Object::Text(text)) => budget::spend(text.len() / 256).map(|()| texts.insert(&**text)),
        _ => Ok(!holds(kept, item)?),
    })
}

fn holds(items: &[Object], wanted: &Object) -> Result<bool> {
    for item in items {
        if item.equals(wanted)? {
            return Ok(true);
        }
    }
    Ok(false)
}
