//! The containers and images that an object asks for, in whatever kind they are.

use serde_json::Value as Json;

use super::{Kind, crd, text};

const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

pub fn containers(object: &Json) -> Vec<&Json> {
    let mut all = Vec::new();
    each_field(object, &mut |_, key, value| {
        all.extend(value.as_array().filter(|_| CONTAINER_LISTS.contains(&key)).into_iter().flatten());
    });
    all
}

/// Each with its place in the object, in which an item of a list goes by its name. A custom resource may name an
/// image outside any container, for its operator to run.
pub fn images(object: &Json) -> Vec<(String, String)> {
    let (mut all, is_custom) = (Vec::new(), !Kind::of(object).is_built_in());
    each_field(object, &mut |path, key, value| {
        let in_container = path.len().checked_sub(2).is_some_and(|at| CONTAINER_LISTS.contains(&path[at]));
        let image = match key {
            "image" if in_container || is_custom => value.as_str(),
            "image" => value["reference"].as_str(),
            "imageName" if is_custom => value.as_str(),
            _ => None,
        };
        all.extend(image.filter(|image| !image.is_empty()).map(|image| (path.join("/"), image.to_owned())));
    });
    all
}

fn each_field<'a>(object: &'a Json, visit: &mut impl FnMut(&[&'a str], &'a str, &'a Json)) {
    fn walk<'a>(
        value: &'a Json,
        path: &mut Vec<&'a str>,
        visit: &mut impl FnMut(&[&'a str], &'a str, &'a Json),
    ) {
        let fields = value.as_object().into_iter().flatten().map(|(key, item)| (key.as_str(), item));
        fields.clone().for_each(|(key, item)| visit(path, key, item));
        for (step, inner) in
            fields.chain(value.as_array().into_iter().flatten().map(|item| (text(item, "/name"), item)))
        {
            path.push(step);
            walk(inner, path, visit);
            path.pop();
        }
    }
    if !crd::is_crd(object) {
        // An OpenShift Template and a PodTemplate have no `spec`.
        walk(object, &mut Vec::new(), visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        images(&crate::object::split(text)[0].object).into_iter().map(|(_, image)| image).collect()
    }

    #[test]
    fn images_are_found_at_any_depth_and_data_is_not_taken_for_one() {
        let pod = "{initContainers: [{name: i, image: a}], containers: [{name: c, image: b}], volumes: [{name: v, image: {reference: c}}]}";
        let cron = format!(
            "{{apiVersion: batch/v1, kind: CronJob, spec: {{jobTemplate: {{spec: {{template: {{spec: {pod}}}}}}}}}}}"
        );
        assert_eq!(
            found(&cron).iter().map(String::as_str).collect::<std::collections::BTreeSet<_>>(),
            ["a", "b", "c"].into()
        );
        assert_eq!(
            found("{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, spec: {image: p}}"),
            ["p"]
        );
        assert!(found("{apiVersion: v1, kind: ConfigMap, data: {image: logo.png}}").is_empty());
    }
}
