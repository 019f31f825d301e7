//! A release, with its templates rendered and its identity settled.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{Repository, Selector, StateFile, Transformed, schema};
use crate::diagnostic::{Diagnostic, Result, Span};
use crate::value::Value;
use crate::yaml::{Data, Entry, Node};

/// An empty context or namespace stands for the kubeconfig's current one.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct ReleaseId {
    pub context: String,
    pub namespace: String,
    pub name: String,
}

impl ReleaseId {
    /// Whether `text` names this release, in any of the spellings of `needs`.
    pub fn matches(&self, text: &str) -> bool {
        text.rsplitn(3, '/')
            .zip([&self.name, &self.namespace, &self.context])
            .all(|(given, own)| given == own)
    }
}

/// The spelling that `needs` takes.
impl fmt::Display for ReleaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.context.as_str(), self.namespace.as_str()) {
            ("", "") => f.write_str(&self.name),
            ("", namespace) => write!(f, "{namespace}/{}", self.name),
            (context, namespace) => write!(f, "{context}/{namespace}/{}", self.name),
        }
    }
}

/// An entry of `needs`: `[[context/]namespace/]name`.
#[derive(Clone)]
pub struct Need {
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub name: String,
    pub text: String,
    pub span: Span,
}

impl Need {
    /// The `needs` of a release or a task.
    pub fn all_of(spec: &Node) -> Vec<Self> {
        let parse = |node: &Node| {
            let text = node.as_text().unwrap_or_default();
            // From the right, since only a context can hold a slash.
            let mut parts = text.rsplitn(3, '/').map(str::to_owned);
            let (name, namespace, context) = (parts.next().unwrap_or_default(), parts.next(), parts.next());
            Self { context, namespace, name, text: text.into(), span: node.span.clone() }
        };
        spec.items_of("needs").iter().map(parse).collect()
    }
}

#[derive(Clone)]
pub struct Release {
    pub id: ReleaseId,
    /// The chart to deploy. Under `--chart`, labels and templates still see the one in `spec`.
    pub chart: String,
    /// The release's own, the file's `commonLabels`, and `name`, `namespace` and `chart`.
    pub labels: BTreeMap<String, String>,
    pub needs: Vec<Need>,
    pub installed: bool,
    /// Checked against [`schema::RELEASE`].
    pub spec: Node,
    pub file: Arc<StateFile>,
    /// Empty unless the loading is traced.
    pub transforms: Vec<Transformed>,
    pub overridden: Overridden,
}

/// What was written for a release, and is not in its spec.
#[derive(Clone, Default)]
pub struct Overridden {
    /// Values that Helmfile ignores, and that are too dangerous to follow unasked. They stop a run that selects it.
    pub conflicts: Vec<Diagnostic>,
    /// Its own labels whose keys are in `commonLabels` too.
    pub labels: Vec<Entry>,
}

impl Release {
    /// Under this key of its spec, a manifest set has its sources. No helmfile can hold it.
    pub const MANIFESTS_KEY: &str = "manifests";

    /// Whether it is a manifest set from `manifests()`, which is modelled as a release but has no chart.
    pub fn is_manifest_set(&self) -> bool {
        self.spec.get(Self::MANIFESTS_KEY).is_some()
    }

    /// What output calls it.
    pub fn kind(&self) -> &'static str {
        if self.is_manifest_set() { "manifests" } else { "release" }
    }

    /// Settles a checked spec, whose templates are rendered, in its file.
    pub fn new(mut spec: Node, file: Arc<StateFile>) -> Result<Self> {
        for key in ["namespace", "kubeContext"] {
            if let Some(forced) = file.spec.get(key).filter(|_| file.spec.text(key).is_some()) {
                spec.insert(key, forced.clone());
            }
        }
        let text = |key| spec.text(key).unwrap_or_default().to_owned();
        let name = text("name");
        if name.is_empty() {
            return Err(Diagnostic::new("this release has no `name`").at(&spec.span));
        }
        let forced = file.spec.text("chart");
        let Some(written) = spec.text("chart").or(spec.text("directory")).or(forced) else {
            return Err(
                Diagnostic::new(format!("the release `{name}` has no `chart`")).at(spec.span_of("name"))
            );
        };
        // Helm's `args` beat a release's own keys, but a manifest set has no helm.
        let choose = |key, of_args: &Option<String>| {
            let (own, of_args) = (spec.text(key).map(str::to_owned), of_args.clone());
            if spec.get(Self::MANIFESTS_KEY).is_some() { own.or(of_args) } else { of_args.or(own) }
        };
        let id = ReleaseId {
            context: choose("kubeContext", &file.connection.context).unwrap_or(file.kube_context().into()),
            namespace: choose("namespace", &file.connection.namespace).unwrap_or_default(),
            name,
        };

        let own = spec.entries_of("labels").iter();
        let mut labels: BTreeMap<_, _> = own
            .map(|entry| (entry.key.to_string(), entry.value.as_text().unwrap_or_default().into()))
            .collect();
        labels.insert("name".into(), id.name.clone());
        labels.insert("namespace".into(), text("namespace"));
        labels.insert("chart".into(), written.rsplit('/').next().unwrap_or_default().into());
        let chart = forced.unwrap_or(written).to_owned();

        let (needs, installed) = (Need::all_of(&spec), spec.flag("installed").unwrap_or(true));
        Ok(Self {
            id,
            chart,
            labels,
            needs,
            installed,
            spec,
            file,
            transforms: Vec::new(),
            overridden: Overridden::default(),
        })
    }

    pub fn has_overwritten_label(&self) -> bool {
        let mut written = self.spec.entries_of("labels").iter().chain(&self.overridden.labels);
        written.any(|label| self.labels.get(&*label.key).map(String::as_str) != label.value.as_text())
    }

    /// Where `selectors` ask for a label that was written for the release and is overwritten, and so miss their mark.
    pub fn label_conflict(&self, selectors: &[Selector]) -> Option<Diagnostic> {
        self.spec.entries_of("labels").iter().chain(&self.overridden.labels).find_map(|label| {
            let (key, written) = (&*label.key, label.value.as_text()?);
            let actual = self.labels.get(key).filter(|actual| *actual != written)?;
            let selector = selectors.iter().find(|selector| selector.mentions(key, written))?;
            let mut as_written = self.labels.clone();
            as_written.insert(key.into(), written.into());
            (Selector::any_matches(selectors, &as_written) != Selector::any_matches(selectors, &self.labels))
                .then(|| {
                    let reason = match key {
                        "name" | "namespace" | "chart" => {
                            format!("the label `{key}` is always the release's own {key}")
                        }
                        _ => "`commonLabels` beats a release's own labels".into(),
                    };
                    Diagnostic::new(format!(
                        "the selector `{selector}` does not see this label of `{}`",
                        self.id
                    ))
                    .at(&label.key_span)
                    .note(format!("{reason}, so here it is `{actual}`"))
                    .help("give the label another key, and select by that")
                })
        })
    }

    /// Its id but for `args`, which is what `needs` are written for.
    pub fn declared_id(&self) -> ReleaseId {
        ReleaseId {
            context: self.spec.text("kubeContext").unwrap_or(self.file.declared_context()).into(),
            namespace: self.spec.text("namespace").unwrap_or_default().into(),
            name: self.id.name.clone(),
        }
    }

    /// Its spec, with the context and the namespace that `args` send it to.
    pub fn placed_spec(&self) -> Node {
        let (mut spec, declared) = (self.spec.clone(), self.declared_id());
        let ReleaseId { context, namespace, .. } = &self.id;
        for (key, actual, declared) in
            [("kubeContext", context, declared.context), ("namespace", namespace, declared.namespace)]
        {
            if *actual != declared {
                spec.insert(key, Node::new(actual.as_str(), self.span()));
            }
        }
        spec
    }

    /// The one release that `text` names.
    pub fn find<'all>(releases: &'all [Arc<Self>], text: &str) -> Result<&'all Arc<Self>> {
        let found: Vec<_> = releases
            .iter()
            .filter(|release| release.id.matches(text) || release.declared_id().matches(text))
            .collect();
        let Some(last) = found.last() else {
            let names = releases.iter().map(|release| &release.id.name);
            return Err(Diagnostic::new(format!("there is no release `{text}`")).suggest(text, names));
        };
        if found.iter().any(|other| other.id != last.id) {
            let spellings: Vec<_> = found.iter().map(|release| format!("`{}`", release.id)).collect();
            let error = Diagnostic::new(format!("several releases are named `{text}`"));
            return Err(error.help(format!("write one of {}", spellings.join(", "))));
        }
        Ok(last)
    }

    pub fn span(&self) -> &Span {
        self.spec.span_of("name")
    }

    /// The map that decides a setting: the release if it has the key, or else `helmDefaults`.
    pub fn settings(&self, key: &str) -> &Node {
        debug_assert!(schema::HELM_DEFAULTS.shape_of(key).is_some(), "`{key}` is not a setting");
        // Elsewhere an empty value names nothing, but here it turns the default post-renderer off.
        let is_turned_off = key.starts_with("postRenderer") && self.spec.get(key).is_some();
        let is_set = is_turned_off || self.spec.text(key).is_some() || !self.spec.items_of(key).is_empty();
        self.file.spec.get("helmDefaults").filter(|_| !is_set).unwrap_or(&self.spec)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.settings(key).flag(key)
    }

    pub fn number(&self, key: &str) -> Option<i64> {
        self.settings(key).number(key)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.settings(key).text(key)
    }

    /// The repository that a chart such as `bitnami/redis` names, and the rest of the chart's name.
    pub fn repository(&self) -> Option<(Repository<'_>, &str)> {
        let (name, rest) = self.chart.split_once('/')?;
        Some((self.file.repositories().find(|repository| repository.name() == name)?, rest))
    }

    pub fn has_late_values(&self) -> bool {
        self.spec.items_of("values").iter().any(|item| matches!(item.data, Data::Late(_)))
    }

    /// Whether a script's function or file gives some of its values, and so may read a task's result.
    pub fn has_script_values(&self) -> bool {
        let mut names = self.spec.items_of("values").iter().filter_map(Node::as_text);
        self.has_late_values() || names.any(super::is_script)
    }

    /// Whether its `condition` holds in the environment's values.
    pub fn enabled(&self) -> Result<bool> {
        let Some(condition) = self.spec.text("condition") else { return Ok(true) };
        let refuse = |message: String| Diagnostic::new(message).at(self.spec.span_of("condition"));
        let keys: Vec<_> = condition.split('.').collect();
        let parents = match keys.as_slice() {
            [word] if word.eq_ignore_ascii_case("true") => return Ok(true),
            [word] if word.eq_ignore_ascii_case("false") => return Ok(false),
            [parents @ .., "enabled"] => parents,
            _ => return Err(refuse(format!("the condition `{condition}` must end in `.enabled`"))),
        };
        let mut values = &self.file.values;
        for (depth, key) in parents.iter().enumerate() {
            let path = keys[..=depth].join(".");
            values = match values.get(key) {
                Some(inner @ Value::Map(_)) => inner,
                Some(other) => {
                    return Err(refuse(format!("the value `{path}` is {}, not a map", other.kind())));
                }
                None => {
                    let known = values.as_map().into_iter().flat_map(|map| map.keys()).map(|key| &**key);
                    let name = &self.file.environment.name;
                    return Err(
                        refuse(format!("the environment `{name}` has no value `{path}`")).suggest(key, known)
                    );
                }
            };
        }
        Ok(values.get("enabled") == Some(&Value::Bool(true)))
    }
}
