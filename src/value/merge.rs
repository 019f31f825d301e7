//! Laying one value over another. Maps always merge key by key; the rest depends on the rule.

use std::sync::Arc;

use super::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Merge {
    /// Whatever is on top wins, even a null. Files of one `values:` list merge so.
    Replace,
    /// A null keeps what is below. The definitions of one HCL value merge so.
    SkipNulls,
    /// A null keeps what is below, and a list that holds a null merges item by item.
    /// The layers of an environment merge so.
    Sparse,
    /// Like `Sparse`, but every list merges item by item, as `--state-values-set a[1]=x` needs.
    ByIndex,
}

impl Value {
    pub fn merge(&mut self, top: &Value, rule: Merge) {
        match (&mut *self, top) {
            (_, Value::Null) if rule != Merge::Replace => {}
            (Value::Map(_), Value::Map(top)) if top.is_empty() => {}
            (Value::Map(below), Value::Map(top)) if !below.is_empty() => {
                if Arc::ptr_eq(below, top) {
                    return;
                }
                let below = Arc::make_mut(below);
                for (key, value) in top.iter() {
                    below.entry(key.clone()).or_default().merge(value, rule);
                }
            }
            (Value::List(below), Value::List(top))
                if rule == Merge::ByIndex || (rule == Merge::Sparse && top.contains(&Value::Null)) =>
            {
                let below = Arc::make_mut(below);
                below.resize(below.len().max(top.len()), Value::Null);
                for (below, top) in below.iter_mut().zip(top.iter()) {
                    match top {
                        Value::List(_) => *below = top.clone(),
                        _ => below.merge(top, rule),
                    }
                }
            }
            _ => *self = top.clone(),
        }
    }

    pub fn merged(&self, top: &Value, rule: Merge) -> Value {
        let mut merged = self.clone();
        merged.merge(top, rule);
        merged
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn merged(rule: Merge) -> serde_json::Value {
        let below = json!({"map": {"a": 1}, "gone": 1, "list": [1, 2], "sparse": [{"a": 1}, 2]});
        let top = json!({"map": {"b": 2}, "gone": null, "list": [9], "sparse": [{"b": 2}, null]});
        Value::from(&below).merged(&Value::from(&top), rule).to_json()
    }

    #[test]
    fn replace_lets_nulls_and_lists_win() {
        let expected =
            json!({"map": {"a": 1, "b": 2}, "gone": null, "list": [9], "sparse": [{"b": 2}, null]});
        assert_eq!(merged(Merge::Replace), expected);
    }

    #[test]
    fn sparse_keeps_what_is_below_a_null() {
        let expected =
            json!({"map": {"a": 1, "b": 2}, "gone": 1, "list": [9], "sparse": [{"a": 1, "b": 2}, 2]});
        assert_eq!(merged(Merge::Sparse), expected);
    }

    #[test]
    fn by_index_keeps_the_tail_of_a_longer_list() {
        assert_eq!(merged(Merge::ByIndex)["list"], json!([9, 2]));
    }
}
