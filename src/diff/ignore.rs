//! Fields that are someone else's to set: by `--ignore-difference`, an autoscaler's replicas, and aggregated rules.

use std::collections::BTreeSet;
use std::str::FromStr;

use lazy_regex::regex;
use serde_json::Value as Json;

use crate::cluster::{Cluster, Target};
use crate::diagnostic::{ErrorKind, Result};
use crate::object::{ObjectId, text};
use crate::sync::in_parallel;

const ANY: &str = "*";

#[derive(Clone, Debug, PartialEq)]
pub struct Ignored {
    kind: String,
    name: Option<String>,
    /// Only an autoscaler's rule has one.
    namespace: Option<String>,
    /// Keys and list indices.
    path: Vec<String>,
}

impl Ignored {
    pub fn new(kind: &str, name: Option<&str>, path: &str) -> Result<Self, String> {
        let step = regex!(r#"^(?:\.?((?:[^.\[\]\\]|\\.)+)|\[(\d+|\*)\]|\["([^"]+)"\])"#);
        let (mut steps, mut rest) = (Vec::new(), path);
        while let Some(found) = step.captures(rest) {
            steps.extend(found.iter().skip(1).flatten().map(|step| step.as_str().replace(r"\.", ".")));
            rest = &rest[found[0].len()..];
        }
        if kind.is_empty() || name == Some("") {
            return Err("the kind or the name is empty".into());
        }
        if steps.is_empty() || !rest.is_empty() {
            return Err(format!(
                r#"`{path}` is not a path such as spec.replicas, webhooks[*].clientConfig or metadata.labels["a.io/b"]"#
            ));
        }
        Ok(Self { kind: kind.into(), name: name.map(str::to_owned), namespace: None, path: steps })
    }

    fn covers(&self, id: &ObjectId) -> bool {
        ["", "s", "es"].iter().any(|plural| self.kind.eq_ignore_ascii_case(&format!("{}{plural}", id.kind)))
            && self.name.as_ref().is_none_or(|name| *name == id.name)
            && self.namespace.as_ref().is_none_or(|namespace| *namespace == id.namespace)
    }

    /// Whether even the object's absence is no difference.
    pub fn covers_whole(&self, id: &ObjectId) -> bool {
        self.covers(id) && self.path == [ANY]
    }
}

/// `KIND[/NAME]:PATH`.
impl FromStr for Ignored {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A role's name may hold colons, and so may a quoted key.
        let head = text.split_once('[').map_or(text, |(head, _)| head);
        let (object, path) =
            text.split_at(head.rfind(':').ok_or("write KIND[/NAME]:PATH, such as Deployment:spec.replicas")?);
        let (kind, name) = object.split_once('/').map_or((object, None), |(kind, name)| (kind, Some(name)));
        Self::new(kind, name, &path[1..])
    }
}

/// Gives each ignored field of `objects` its live value, so that comparing finds no drift and applying leaves it.
pub fn with_live_fields(
    cluster: &Cluster,
    objects: &[Json],
    namespace: &str,
    ignored: &[Ignored],
) -> Result<Vec<Json>> {
    let aggregated = objects
        .iter()
        .filter(|object| object["kind"] == "ClusterRole" && object["aggregationRule"].is_object());
    let aggregated = aggregated
        .filter_map(|role| Ignored::new("ClusterRole", Some(crate::object::name(role)), "rules").ok());
    let rules = [ignored, &autoscaled(cluster, objects, namespace)?, &Vec::from_iter(aggregated)].concat();
    let rules_for = |object: &Json| {
        let id = ObjectId::of(object, namespace);
        Vec::from_iter(rules.iter().filter(|rule| rule.covers(&id)))
    };
    let mut objects = objects.to_vec();
    let covered: Vec<_> = (0..objects.len()).filter(|at| !rules_for(&objects[*at]).is_empty()).collect();
    let lives = in_parallel(&covered, |at| cluster.find(&Target::of(&objects[*at], namespace)))?;
    for (at, live) in covered.into_iter().zip(lives).filter_map(|(at, live)| Some((at, live?))) {
        crate::object::encode_string_data(&mut objects[at]);
        let live = crate::object::without_bookkeeping(live);
        rules_for(&objects[at]).into_iter().for_each(|rule| take_live(&mut objects[at], &live, &rule.path));
    }
    Ok(objects)
}

fn autoscaled(cluster: &Cluster, objects: &[Json], namespace: &str) -> Result<Vec<Ignored>> {
    let scalable = objects.iter().filter(|object| !object["spec"]["replicas"].is_null());
    let mut rules = Vec::new();
    for namespace in BTreeSet::from_iter(scalable.map(|object| ObjectId::of(object, namespace).namespace)) {
        let autoscalers = match cluster.list("autoscaling/v1/HorizontalPodAutoscaler", Some(&namespace), "") {
            Err(error) if error.is(ErrorKind::Forbidden) => vec![],
            autoscalers => autoscalers?,
        };
        rules.extend(autoscalers.iter().map(|autoscaler| Ignored {
            kind: text(autoscaler, "/spec/scaleTargetRef/kind").into(),
            name: Some(text(autoscaler, "/spec/scaleTargetRef/name").into()),
            namespace: Some(namespace.clone()),
            path: vec!["spec".into(), "replicas".into()],
        }));
    }
    Ok(rules)
}

/// Only fields that `wanted` has are touched.
fn take_live(wanted: &mut Json, live: &Json, path: &[String]) {
    let Some((step, rest)) = path.split_first() else { return wanted.clone_from(live) };
    match wanted {
        Json::Object(fields) => fields.retain(|key, value| {
            if step == ANY || step == key {
                take_live(value, &live[key], rest);
                return !value.is_null();
            }
            true
        }),
        Json::Array(items) => {
            for (at, item) in
                items.iter_mut().enumerate().filter(|(at, _)| step == ANY || *step == at.to_string())
            {
                // Others may add items, so one with a name is found by that.
                let twin = match item.get("name") {
                    Some(name) => live.as_array().into_iter().flatten().find(|other| other["name"] == *name),
                    None => live.get(at),
                };
                twin.into_iter().for_each(|twin| take_live(item, twin, rest));
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_is_read_with_its_path() {
        for (text, name, path) in [
            ("Deployment:spec.replicas", None, &["spec", "replicas"][..]),
            ("ClusterRole/system:a:rules[0]", Some("system:a"), &["rules", "0"]),
            (r#"Service/a:metadata.labels["a.io/b:c"]"#, Some("a"), &["metadata", "labels", "a.io/b:c"]),
            (r"ConfigMap:data.app\.yaml", None, &["data", "app.yaml"]),
            ("Secret/a:*", Some("a"), &["*"]),
        ] {
            let rule: Ignored = text.parse().unwrap();
            assert_eq!(
                (rule.name.as_deref(), Vec::from_iter(rule.path.iter().map(String::as_str))),
                (name, path.into())
            );
        }
        for text in [
            "",
            "Deployment",
            "Deployment:",
            ":spec",
            "Deployment/:spec",
            "Deployment:spec..a",
            "Deployment:a[b",
        ] {
            assert!(text.parse::<Ignored>().is_err(), "{text}");
        }
    }

    #[test]
    fn only_the_ignored_field_takes_its_live_value() {
        let mut wanted = json!({"size": 1, "gone": 1, "all": [{"name": "app", "image": "a", "port": 1}]});
        let live = json!({"size": 7, "all": [{"name": "proxy", "image": "p"}, {"name": "app", "image": "b", "port": 2}]});
        for path in ["all[*].image", "gone", "absent.field"] {
            take_live(&mut wanted, &live, &Ignored::new("A", None, path).unwrap().path);
        }
        assert_eq!(wanted, json!({"size": 1, "all": [{"name": "app", "image": "b", "port": 1}]}));
    }
}
