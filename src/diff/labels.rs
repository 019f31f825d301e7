//! The labels that every chart bump changes on every object, and that say nothing more than the bump.

use serde_json::Value as Json;

use super::Change;

const CHART_LABELS: [&str; 3] = ["helm.sh/chart", "app.kubernetes.io/version", "chart"];

/// Selectors, and the templates of volume claims, cannot be changed, so a label there is no small matter.
const LABELLED: [&str; 4] = [
    "/metadata/labels",
    "/spec/template/metadata/labels",
    "/spec/jobTemplate/metadata/labels",
    "/spec/jobTemplate/spec/template/metadata/labels",
];

pub fn without_chart_labels(object: &Json) -> Json {
    let mut rest = object.clone();
    for pointer in LABELLED {
        if let Some(labels) = rest.pointer_mut(pointer).and_then(Json::as_object_mut) {
            labels.retain(|key, _| !CHART_LABELS.contains(&key.as_str()));
        }
    }
    rest
}

impl Change {
    pub fn is_only_chart_labels(&self) -> bool {
        let (Some(before), Some(after), None) = (&self.before, &self.after, &self.ownership) else {
            return false;
        };
        before != after && without_chart_labels(before) == without_chart_labels(after)
    }
}

/// "3 objects change only in their chart and version labels".
pub fn phrase(count: usize) -> String {
    let (verb, their) = if count == 1 { ("changes", "its") } else { ("change", "their") };
    format!("{} {verb} only in {their} chart and version labels", crate::object::count(count))
}
