//! What `.` is in each kind of Helmfile template.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::model::schema::{self, RELEASE};
use crate::model::shape::{Record, Shape};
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
    in_release(spec, labels, file, &file.values)
}

/// For a release's values files.
pub fn release_values(release: &Release, values: &Value) -> Data {
    in_release(&release.spec, labels(release), &release.file, values)
}

fn labels(release: &Release) -> Value {
    Value::map(release.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())))
}

fn field(spec: &Node, key: &str) -> Data {
    text(spec.text(key).unwrap_or_default())
}

fn in_release(spec: &Node, labels: Value, file: &StateFile, values: &Value) -> Data {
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
        ("Values", Data::Value(values.clone())),
        ("StateValues", Data::Value(values.clone())),
        ("KubeContext", field(&file.spec, "kubeContext")),
        ("Namespace", field(&file.spec, "namespace")),
        ("Chart", field(&file.spec, "chart")),
    ];
    Data::Struct("state.releaseTemplateData", fields)
}

/// `.Release` in hooks and in the templates of output paths, where Helmfile shows the whole spec.
pub fn whole_release(release: &Release) -> Data {
    let mut fields = fields_of(&release.placed_spec(), &RELEASE);
    fields.retain(|(name, _)| *name != "Labels");
    fields.extend([
        ("Labels", Data::TextMap(labels(release))),
        ("Desired", Data::Value(release.installed.into())),
    ]);
    Data::Struct("state.ReleaseSpec", fields)
}

fn fields_of(spec: &Node, record: &Record) -> Vec<(&'static str, Data)> {
    let field = |key| {
        let data = match (spec.get(key), record.shape_of(key)?) {
            (Some(node), shape) => Data::Value(as_go_value(node, shape)),
            // Go's nil pointer, which is false and prints as `<nil>`.
            (None, _) if schema::is_optional(key) => Data::Error(None),
            (None, Shape::Flag) => Data::Value(false.into()),
            (None, Shape::List(_) | Shape::OneOrList(_)) => Data::Value(Value::List(Default::default())),
            (None, _) => text(""),
        };
        Some((go_name(key), data))
    };
    record.keys().filter_map(field).collect()
}

/// Records in lists, such as the entries of `set`, get Go's names for their keys.
fn as_go_value(node: &Node, shape: &Shape) -> Value {
    let Shape::List(Shape::Record(record)) = shape else { return node.to_value() };
    let entry = |item: &Node, key| (go_name(key), item.get(key).map_or("".into(), Node::to_value));
    Value::list(node.items().iter().map(|item| Value::map(record.keys().map(|key| entry(item, key)))))
}

fn go_name(key: &'static str) -> &'static str {
    static NAMES: LazyLock<HashMap<&str, String>> = LazyLock::new(|| {
        let of_items = RELEASE.keys().filter_map(|key| match RELEASE.shape_of(key)? {
            Shape::List(Shape::Record(record)) => Some(record.keys()),
            _ => None,
        });
        let name = |key: &str| match key {
            "set" => "SetValues".into(),
            "setString" => "SetStringValues".into(),
            "setTemplate" => "SetValuesTemplate".into(),
            "env" => "EnvValues".into(),
            "jsonPatches" => "JSONPatches".into(),
            "showlogs" => "ShowLogs".into(),
            "kubectlApply" => "Kubectl".into(),
            _ => key[..1].to_uppercase() + &key[1..],
        };
        RELEASE.keys().chain(of_items.flatten()).map(|key| (key, name(key))).collect()
    });
    NAMES.get(key).map_or(key, String::as_str)
}
