//! Chart.yaml, read as Helm reads it, and as templates see it.

use std::collections::BTreeSet;
use std::rc::Rc;

use lazy_regex::regex_is_match;

use super::fields::{self, field};
use crate::chart::Tree;
use crate::diagnostic::{Diagnostic, Result};
use crate::semver::Version;
use crate::template::chart::{Dialect, Dict, Element, List, MapType, Object, Struct};
use crate::value::Value;
use crate::yaml::through_json;

#[derive(Clone)]
pub struct Metadata {
    pub name: String,
    pub version: String,
    pub api_version: String,
    pub kube_version: String,
    pub is_library: bool,
    pub is_deprecated: bool,
    /// `None` if there is no such list, which is not the same as an empty one.
    pub dependencies: Option<Vec<Dependency>>,
    written: Value,
}

#[derive(Clone)]
pub struct Dependency {
    pub name: String,
    pub version: String,
    pub repository: String,
    pub condition: String,
    pub tags: Vec<String>,
    pub is_enabled: bool,
    pub imports: Vec<Value>,
    /// Once they are carried out, `imports` are each a `child` and a `parent`.
    pub has_imported: bool,
    pub alias: String,
}

/// White space becomes a space, and what cannot be printed is dropped.
fn clean(text: String) -> String {
    let is_printable = |c: &char| crate::template::chart::is_printable(*c);
    text.chars().map(|c| if c.is_whitespace() { ' ' } else { c }).filter(is_printable).collect()
}

fn clean_text(owner: &Value, key: &str) -> Result<String> {
    fields::text(owner, key).map(clean)
}

fn clean_texts(owner: &Value, key: &str) -> Result<Vec<String>> {
    fields::list(owner, key)?.iter().map(|item| fields::as_text(item, key).map(clean)).collect()
}

fn maps<'a>(owner: &'a Value, key: &str) -> Result<&'a [Value]> {
    let items = fields::list(owner, key)?;
    match items.iter().find(|item| item.as_map().is_none()) {
        Some(other) => {
            Err(Diagnostic::new(format!("each of `{key}` must be a map, but one is {}", other.kind())))
        }
        None => Ok(items),
    }
}

impl Metadata {
    pub fn read(tree: &Tree) -> Result<Self> {
        let read = |name| {
            let Some(bytes) = tree.file(name) else { return Ok(None) };
            let text = fields::utf8(name, bytes)?;
            through_json::read(text)
                .map_err(|error| error.in_file(name, text))
                .and_then(|value| fields::check_map(&value, name).map(|()| Some(value)))
        };
        let mut written = read("Chart.yaml")?.ok_or_else(|| Diagnostic::new("a chart has no Chart.yaml"))?;
        let requirements = read("requirements.yaml")?.unwrap_or_default();
        written.make_map().extend(requirements.as_map().cloned().unwrap_or_default());
        ["Chart.lock", "requirements.lock"].into_iter().try_for_each(|name| read(name).map(drop))?;
        Self::of(written).map_err(|error| error.about("Chart.yaml"))
    }

    fn of(written: Value) -> Result<Self> {
        let dependencies =
            maps(&written, "dependencies")?.iter().map(Dependency::of).collect::<Result<Vec<_>>>()?;
        let (kind, api_version) = (fields::text(&written, "type")?, fields::text(&written, "apiVersion")?);
        let metadata = Self {
            name: clean_text(&written, "name")?,
            version: fields::text(&written, "version")?,
            api_version: if api_version.is_empty() { "v1".into() } else { api_version },
            kube_version: clean_text(&written, "kubeVersion")?,
            is_library: kind == "library",
            is_deprecated: fields::flag(&written, "deprecated")?,
            dependencies: (*field(&written, "dependencies") != Value::Null).then_some(dependencies),
            written,
        };
        let (mut names, mut dependencies) = (BTreeSet::new(), metadata.dependencies.iter().flatten());
        let problem = if matches!(&*metadata.name, "" | "." | "..") || metadata.name.contains('/') {
            format!("`{}` is not a chart's name", metadata.name)
        } else if Version::parse(&metadata.version).is_none() {
            format!("`{}` is not a version", metadata.version)
        } else if !matches!(&*kind, "" | "application" | "library") {
            format!("`type` must be application or library, but is `{kind}`")
        } else if let Some(second) = dependencies.find(|one| !names.insert(one.key())) {
            format!("two dependencies are named `{}`", second.key())
        } else {
            return metadata.fields(Dialect::Helm3).map(|_| metadata);
        };
        Err(Diagnostic::new(problem))
    }

    /// `.Chart`. Helm 3 gives a struct, and Helm 4 a map with the same keys.
    pub fn to_object(&self, is_root: bool, dialect: Dialect) -> Result<Object> {
        let mut fields = self.fields(dialect)?;
        if dialect == Dialect::Helm3 {
            let own = record("chart.Metadata", fields.clone(), dialect);
            fields.push(("Metadata", "-", own));
        }
        fields.push(("IsRoot", "IsRoot", is_root.into()));
        Ok(record("struct { chart.Metadata; IsRoot bool }", fields, dialect))
    }

    fn fields(&self, dialect: Dialect) -> Result<Fields> {
        let written = &self.written;
        let text = |key| clean_text(written, key).map(Object::from);
        let maintainer = |one: &Value| {
            let fields = [("Name", "name"), ("Email", "email"), ("URL", "url")];
            let fields = fields.iter().map(|(name, key)| Ok((*name, *key, clean_text(one, key)?.into())));
            Ok(record("*chart.Maintainer", fields.collect::<Result<_>>()?, dialect))
        };
        let maintainers = maps(written, "maintainers")?.iter().map(maintainer).collect::<Result<_>>()?;
        let dependencies = self.dependencies.iter().flatten().map(|one| one.to_object(dialect)).collect();
        let annotations = Dict::of(
            Element::Text,
            fields::text_map(written, "annotations")?.into_iter().map(|(key, text)| (key, text.into())),
        );
        let is_absent = *field(written, "annotations") == Value::Null;
        Ok(vec![
            ("Name", "name", self.name.as_str().into()),
            ("Home", "home", text("home")?),
            ("Sources", "sources", texts(clean_texts(written, "sources")?, dialect)),
            ("Version", "version", self.version.as_str().into()),
            ("Description", "description", text("description")?),
            ("Keywords", "keywords", texts(clean_texts(written, "keywords")?, dialect)),
            ("Maintainers", "maintainers", list(Element::Private, maintainers, dialect)),
            ("Icon", "icon", text("icon")?),
            ("APIVersion", "apiVersion", self.api_version.as_str().into()),
            ("Condition", "condition", text("condition")?),
            ("Tags", "tags", text("tags")?),
            ("AppVersion", "appVersion", text("appVersion")?),
            ("Deprecated", "deprecated", self.is_deprecated.into()),
            (
                "Annotations",
                "annotations",
                annotations.as_type(if is_absent { MapType::Nil } else { MapType::Plain }).into(),
            ),
            ("KubeVersion", "kubeVersion", self.kube_version.as_str().into()),
            ("Dependencies", "dependencies", list(Element::Private, dependencies, dialect)),
            ("Type", "type", fields::text(written, "type")?.into()),
        ])
    }
}

impl Dependency {
    fn of(written: &Value) -> Result<Self> {
        let alias = fields::text(written, "alias")?;
        if !regex_is_match!("^[a-zA-Z0-9_-]*$", &alias) {
            return Err(Diagnostic::new(format!(
                "the alias `{alias}` may hold only letters, digits, `_` and `-`"
            )));
        }
        Ok(Self {
            name: clean_text(written, "name")?,
            version: clean_text(written, "version")?,
            repository: clean_text(written, "repository")?,
            condition: clean_text(written, "condition")?,
            tags: clean_texts(written, "tags")?,
            is_enabled: fields::flag(written, "enabled")?,
            imports: fields::list(written, "import-values")?.into(),
            has_imported: false,
            alias,
        })
    }

    /// What its values stand under.
    pub fn key(&self) -> &str {
        if self.alias.is_empty() { &self.name } else { &self.alias }
    }

    fn to_object(&self, dialect: Dialect) -> Object {
        let fields = vec![
            ("Name", "name", self.name.as_str().into()),
            ("Version", "version", self.version.as_str().into()),
            ("Repository", "repository", self.repository.as_str().into()),
            ("Condition", "condition", self.condition.as_str().into()),
            ("Tags", "tags", texts(self.tags.clone(), dialect)),
            ("Enabled", "enabled", self.is_enabled.into()),
            (
                "ImportValues",
                "import-values",
                list(Element::Any, self.imports.iter().map(Object::from).collect(), dialect),
            ),
            ("Alias", "alias", self.alias.as_str().into()),
        ];
        record("*chart.Dependency", fields, dialect)
    }
}

/// Each with its name in Go and its name in JSON.
type Fields = Vec<(&'static str, &'static str, Object)>;

fn record(type_name: &'static str, fields: Fields, dialect: Dialect) -> Object {
    let by_name = fields.iter().map(|(name, _, value)| (*name, value.clone()));
    if dialect == Dialect::Helm4 {
        return Dict::of(Element::Any, by_name).into();
    }
    let is_kept_empty = |key: &str| {
        key == "IsRoot" || (type_name == "*chart.Dependency" && matches!(key, "name" | "repository"))
    };
    let written =
        fields.iter().filter(|(_, key, value)| *key != "-" && (value.is_true() || is_kept_empty(key)));
    let as_json = Some(written.map(|(_, key, value)| (*key, value.clone())).collect());
    Object::Struct(Rc::new(Struct { type_name, fields: by_name.collect(), as_json }))
}

fn list(element: Element, items: Vec<Object>, dialect: Dialect) -> Object {
    if dialect == Dialect::Helm4 { items.into() } else { List::or_nil(element, items).into() }
}

fn texts(items: Vec<String>, dialect: Dialect) -> Object {
    list(Element::Text, items.into_iter().map(Object::from).collect(), dialect)
}
