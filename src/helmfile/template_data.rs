//! What `.` is in each kind of Helmfile template.

use crate::model::{Environment, Release, StateFile};
use crate::template::Data;
use crate::value::{Merge, Value};
use crate::yaml::Node;

pub fn text(text: &str) -> Data {
    Data::Value(text.into())
}

pub fn environment(environment: &Environment) -> Data {
    environment_with(environment, environment.values.clone())
}

fn environment_with(environment: &Environment, values: Value) -> Data {
    let fields = vec![
        ("Name", text(&environment.name)),
        ("KubeContext", text(&environment.kube_context)),
        ("Values", Data::Value(values)),
        ("Defaults", Data::Value(environment.defaults.clone())),
        ("CLIOverrides", Data::Value(environment.overrides.clone())),
    ];
    Data::Struct("environment.Environment", fields)
}

/// For state files and environment values files.
pub fn state(environment: &Environment, namespace: &str, values: Value) -> Data {
    let own_values = environment.values.merged(&environment.overrides, Merge::ByIndex);
    let fields = vec![
        ("Environment", environment_with(environment, own_values)),
        ("Namespace", text(namespace)),
        ("Values", Data::Value(values.clone())),
        ("StateValues", Data::Value(values)),
    ];
    Data::Struct("state.EnvironmentTemplateData", fields)
}

/// For a release's fields, while they are being rendered.
pub fn release_fields(spec: &Node, file: &StateFile) -> Data {
    let labels = spec.get("labels").map_or_else(Value::empty_map, Node::to_value);
    in_release(spec, labels, file)
}

/// For a release's values files.
pub fn release_values(release: &Release) -> Data {
    in_release(&release.spec, labels(release), &release.file)
}

fn labels(release: &Release) -> Value {
    Value::map(release.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())))
}

fn field(spec: &Node, key: &str) -> Data {
    text(spec.text(key).unwrap_or_default())
}

fn in_release(spec: &Node, labels: Value, file: &StateFile) -> Data {
    let release = vec![
        ("Name", field(spec, "name")),
        ("Namespace", field(spec, "namespace")),
        ("Labels", Data::TextMap(labels)),
        ("Chart", field(spec, "chart")),
        ("ChartVersion", field(spec, "version")),
        ("KubeContext", field(spec, "kubeContext")),
    ];
    let fields = vec![
        ("Environment", environment(&file.environment)),
        ("Release", Data::Struct("state.releaseTemplateDataRelease", release)),
        ("Values", Data::Value(file.values.clone())),
        ("StateValues", Data::Value(file.values.clone())),
        ("KubeContext", field(&file.spec, "kubeContext")),
        ("Namespace", field(&file.spec, "namespace")),
        ("Chart", field(&file.spec, "chart")),
    ];
    Data::Struct("state.releaseTemplateData", fields)
}

/// `.Release` in hooks and in the templates of output paths, where Helmfile shows the whole spec.
pub fn whole_release(release: &Release) -> Data {
    const TEXTS: &[(&str, &str)] = &[
        ("Name", "name"),
        ("Namespace", "namespace"),
        ("Chart", "chart"),
        ("Directory", "directory"),
        ("Version", "version"),
        ("KubeContext", "kubeContext"),
        ("KubeVersion", "kubeVersion"),
        ("Condition", "condition"),
        ("Description", "description"),
        ("ForceNamespace", "forceNamespace"),
        ("ValuesPathPrefix", "valuesPathPrefix"),
    ];
    const LISTS: &[(&str, &str)] =
        &[("Needs", "needs"), ("Values", "values"), ("Secrets", "secrets"), ("ApiVersions", "apiVersions")];
    const OPTIONAL: &[(&str, &str)] = &[
        ("Installed", "installed"),
        ("Wait", "wait"),
        ("Timeout", "timeout"),
        ("Atomic", "atomic"),
        ("Force", "force"),
        ("CreateNamespace", "createNamespace"),
    ];
    let spec = &release.spec;
    let mut fields =
        vec![("Labels", Data::TextMap(labels(release))), ("Desired", Data::Value(release.installed.into()))];
    fields.extend(TEXTS.iter().map(|(name, key)| (*name, field(spec, key))));
    let list = |key| Data::Value(Value::list(spec.items_of(key).iter().map(Node::to_value)));
    fields.extend(LISTS.iter().map(|(name, key)| (*name, list(key))));
    let optional = |key| Data::Value(spec.get(key).map(Node::to_value).unwrap_or_default());
    fields.extend(OPTIONAL.iter().map(|(name, key)| (*name, optional(key))));
    Data::Struct("state.ReleaseSpec", fields)
}
