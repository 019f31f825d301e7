//! A release's values over its chart's defaults, which Helm calls coalescing.
//!
//! This works on the templates' own maps, because Helm shares the maps inside `global` between a chart and its
//! subcharts: a subchart's default can show in its parent.

use std::cell::RefCell;
use std::collections::BTreeSet;

use lazy_regex::{regex, regex_is_match};

use super::dependencies::Instance;
use super::fields;
use crate::diagnostic::{Diagnostic, Result};
use crate::template::chart::{Dialect, Dict, Element, Int, Object};
use crate::value::{Merge, Value};
use crate::yaml::through_json;

/// Helm 3 reads a file's first document, and Helm 4 merges them all.
pub fn read(name: &str, text: &str, dialect: Dialect) -> Result<Value> {
    let mut merged = Value::empty_map();
    let mut add = |text: &str| {
        let document = through_json::read_values(text).map_err(|error| error.in_file(name, text))?;
        fields::check_map(&document, name)?;
        merged.merge(&if document == Value::Null { Value::empty_map() } else { document }, Merge::Replace);
        Ok::<_, Diagnostic>(())
    };
    if dialect == Dialect::Helm3 {
        return add(text).map(|()| merged);
    }
    let text = text.replace("\r\n", "\n") + if text.ends_with('\n') { "" } else { "\n" };
    let separator = regex!(r"(?m)^---.*\n");
    if separator.find_iter(&text).any(|line| !regex_is_match!(r"^---\s*(#|$)", line.as_str())) {
        return Err(Diagnostic::new(format!("in {name}, only a comment may follow `---` on its line")));
    }
    separator.split(&text).try_for_each(add).map(|()| merged)
}

/// A whole number that comes from `--set` or from the cluster is an int64.
pub fn to_object(value: &Value) -> Object {
    fn has_integer(value: &Value) -> bool {
        matches!(value, Value::Int(_))
            || value.as_list().is_some_and(|items| items.iter().any(has_integer))
            || value.as_map().is_some_and(|map| map.values().any(has_integer))
    }
    match value {
        _ if !has_integer(value) => value.into(),
        Value::List(items) => Vec::from_iter(items.iter().map(to_object)).into(),
        Value::Map(map) => {
            Dict::of(Element::Any, map.iter().map(|(key, item)| (key.clone(), to_object(item)))).into()
        }
        Value::Int(number) => Object::Int(*number, Int::Int64),
        _ => value.into(),
    }
}

pub fn to_dict(value: &Value) -> Dict {
    table(Some(to_object(value))).unwrap_or_else(|| Dict::new(Element::Any))
}

pub fn table(value: Option<Object>) -> Option<Dict> {
    if let Some(Object::Dict(table)) = value { Some(table) } else { None }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Nulls {
    /// A null deletes the default under it.
    Delete,
    /// It is kept for a later pass.
    Keep,
}

pub struct Coalescer {
    pub dialect: Dialect,
    pub warnings: RefCell<BTreeSet<String>>,
}

impl Coalescer {
    pub fn warn(&self, warning: String) {
        self.warnings.borrow_mut().insert(warning);
    }

    /// A copy of `given`, with the defaults of the chart and its subcharts.
    pub fn coalesce(&self, chart: &Instance, given: &Dict, nulls: Nulls) -> Result<Dict> {
        let values = given.deep_copy(0)?;
        self.fill(chart, &values, "", nulls).map(|()| values)
    }

    fn fill(&self, chart: &Instance, values: &Dict, path: &str, nulls: Nulls) -> Result<()> {
        let drops_null_defaults = |nulls| self.dialect == Dialect::Helm4 && nulls == Nulls::Delete;
        let usable = |default: &Value, nulls| match drops_null_defaults(nulls) {
            true => Object::from(without_nulls(default).as_ref().unwrap_or(default)),
            false => default.into(),
        };
        for (key, default) in chart.values.as_map().into_iter().flatten() {
            match values.get(key) {
                None if *default == Value::Null && drops_null_defaults(nulls) => {}
                None => values.put(key.clone(), usable(default, nulls)),
                Some(Object::Nil) if nulls == Nulls::Delete => values.remove(key),
                Some(Object::Dict(given)) => {
                    let is_subchart = chart.subcharts.iter().any(|inner| inner.name == **key);
                    let nulls = if is_subchart { Nulls::Keep } else { nulls };
                    let path = format!("{path}{}.", &**key);
                    match usable(default, nulls) {
                        Object::Dict(default) => self.merge(&given, &default, &path, nulls),
                        Object::Nil => {}
                        _ => self.warn_of_kinds(&path, true),
                    }
                }
                Some(_) => {}
            }
        }
        for subchart in &chart.subcharts {
            let name = subchart.name.as_str();
            let own = table(values.get(name).or_else(|| Some(Dict::new(Element::Any).into())));
            let own = own.ok_or_else(|| {
                Diagnostic::new(format!("`{path}{name}` is a subchart, so its values must be a map"))
            })?;
            values.put(name, own.clone());
            self.pass_globals(values, &own);
            self.fill(subchart, &own, &format!("{path}{name}."), nulls)?;
        }
        Ok(())
    }

    /// The parent's win, unless just one of the two is a map.
    fn pass_globals(&self, parent: &Dict, child: &Dict) {
        let globals =
            |values: &Dict| table(values.get("global").or_else(|| Some(Dict::new(Element::Any).into())));
        let (Some(from), Some(to)) = (globals(parent), globals(child)) else {
            return self.warn("`global` is not a map, so it does not reach the subcharts".into());
        };
        for (key, value) in from.entries() {
            match (value, to.get(&key)) {
                (Object::Dict(passed), own @ (None | Some(Object::Dict(_)))) => {
                    let passed = Dict::of(Element::Any, passed.entries());
                    table(own).inspect(|own| self.merge(&passed, own, &format!("global.{}.", &*key), Nulls::Keep));
                    to.put(key, passed);
                }
                (Object::Dict(_), _) | (_, Some(Object::Dict(_))) => self.warn(format!(
                    "`global.{}` is a map in only one of a chart and its subchart, so the subchart keeps its own",
                    &*key
                )),
                (value, _) => to.put(key, value),
            }
        }
        child.put("global", to);
    }

    /// Adds to `values` what only `below` has.
    pub fn merge(&self, values: &Dict, below: &Dict, path: &str, nulls: Nulls) {
        for (key, default) in below.entries() {
            match (values.get(&key), default) {
                (None, default) => values.put(key, default),
                (Some(Object::Nil), Object::Nil) if self.dialect == Dialect::Helm4 => {}
                (Some(Object::Nil), _) if nulls == Nulls::Delete => values.remove(&key),
                (Some(Object::Nil), _) if self.dialect == Dialect::Helm4 => below.put(key, Object::Nil),
                (Some(Object::Dict(own)), Object::Dict(default)) => {
                    self.merge(&own, &default, &format!("{path}{}.", &*key), nulls);
                }
                (Some(Object::Nil), _) | (_, Object::Nil) => {}
                (Some(Object::Dict(_)), _) => self.warn_of_kinds(&format!("{path}{}", &*key), true),
                (Some(_), Object::Dict(_)) => self.warn_of_kinds(&format!("{path}{}", &*key), false),
                _ => {}
            }
        }
    }

    fn warn_of_kinds(&self, path: &str, is_map: bool) {
        let (own, default) = if is_map { ("a map", "not") } else { ("not a map", "one") };
        self.warn(format!("`{}` is {own}, and the chart's default is {default}", path.trim_end_matches('.')));
    }
}

/// `None` if there is no null to take out. Lists keep theirs.
fn without_nulls(value: &Value) -> Option<Value> {
    let mut cleaned: Option<Value> = None;
    for (key, item) in value.as_map()? {
        let inner = without_nulls(item);
        if *item == Value::Null || inner.is_some() {
            let map = cleaned.get_or_insert_with(|| value.clone()).make_map();
            match inner {
                Some(inner) => map.insert(key.clone(), inner),
                None => map.remove(key),
            };
        }
    }
    cleaned
}
