//! A release's own values: files, inline maps, secrets and `set` entries, in Helm's order.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::assign::{assign, value_of};
use super::inputs::{Effects, Inputs, Missing, is_template, parse_document};
use super::{ValuesRequest, template_data};
use crate::chart::Patches;
use crate::diagnostic::{Diagnostic, ErrorKind, Locate, Result, Source, Span};
use crate::helm::{self, Set, SetValue};
use crate::model::{Release, is_script};
use crate::template::{Effect, Host};
use crate::value::{Merge, Value};
use crate::yaml::{self, Data, Dialect, Node};
use crate::{fetch, paths, redact, secrets};

/// One YAML document. Helm 3 would read only the first of a file's.
#[derive(Clone)]
pub enum Layer {
    /// Goes to helm as it stands, since helm reads YAML in its own way.
    Text(Span),
    /// With the place that it comes from.
    Data(Value, Span),
}

impl Layer {
    fn text(&self) -> Arc<str> {
        match self {
            Self::Text(text) => text.text().into(),
            Self::Data(value, _) => yaml::to_string(value).into(),
        }
    }

    /// Helm would find a syntax error too, but only in the release's turn, and in a file with no name.
    fn checked_text(&self, inputs: &Inputs) -> Result<Arc<str>> {
        let check =
            |text: &Span| parse_document(text, Dialect::Kubernetes)?.iter().try_for_each(check_digits);
        match self {
            Self::Text(text) if text.range().len() >= helm::LARGE_BYTES => inputs.shared_text(text, check),
            Self::Text(text) => check(text).map(|()| self.text()),
            Self::Data(value, place) => check_digits(&Node::new(value.clone(), place)).map(|()| self.text()),
        }
    }
}

/// Helm reads every number of a values file as a 64-bit float.
fn check_digits(node: &Node) -> Result<()> {
    match &node.data {
        Data::Scalar { value, text } if value.is_too_long_for_a_float() => {
            Err(Diagnostic::new(format!("the number {text} has more digits than Helm keeps"))
                .at(&node.span)
                .note(
                    "Helm reads the numbers in values as 64-bit floats, so the chart would get a rounded one",
                )
                .help("put it in quotes, or pass it in `set`"))
        }
        _ => node
            .items()
            .iter()
            .chain(node.entries().iter().map(|entry| &entry.value))
            .try_for_each(check_digits),
    }
}

/// The run, for the scripts among a release's values.
pub trait LateCalls {
    fn values_file(&self, source: &Arc<Source>, request: ValuesRequest) -> Result<Node>;
    /// Calls the script's function of this number.
    fn late_values(&self, function: usize) -> Result<Value>;
}

pub struct ReleaseValues<'a> {
    pub(super) release: &'a Release,
    pub(super) effects: &'a Effects<'a>,
    /// `None` where the values are read ahead of the run's own reading.
    run: Option<&'a dyn LateCalls>,
    /// As in Helmfile, what a values file changes in `.Values` shows in the release's later ones.
    values: RefCell<Value>,
    /// The documents that are not the first of their files.
    later: RefCell<Vec<Span>>,
}

impl<'a> ReleaseValues<'a> {
    pub fn new(release: &'a Release, effects: &'a Effects<'a>, run: &'a dyn LateCalls) -> Self {
        Self { run: Some(run), ..Self::without_late(release, effects) }
    }

    /// A script's late values count as empty, and a values file in Rhai gets no cluster, command or task's result.
    pub fn without_late(release: &'a Release, effects: &'a Effects<'a>) -> Self {
        Self {
            release,
            effects,
            run: None,
            values: release.file.values.clone().into(),
            later: RefCell::default(),
        }
    }

    pub(super) fn late(&self, function: usize) -> Result<Value> {
        self.run.map_or_else(|| Ok(Value::empty_map()), |run| run.late_values(function))
    }

    pub(super) fn run_script(&self, source: &Arc<Source>) -> Result<Node> {
        let request = ValuesRequest {
            environment: &self.release.file.environment.name,
            values: self.values.borrow().clone(),
            release: Some(self.release),
        };
        let values = match self.run {
            Some(run) => run.values_file(source, request),
            None => self.effects.script_values(source, request),
        };
        values.map_err(|error| match error.is(ErrorKind::NeedsRun) {
            true => error.help("ask for these values in a presync or postsync hook of the release itself"),
            false => error.note(format!("these are values of the release `{}`", self.release.id)),
        })
    }

    pub fn for_helm(&self) -> Result<helm::Values> {
        let layers = self.layers()?;
        let texts =
            layers.iter().map(|layer| layer.checked_text(self.effects.inputs())).collect::<Result<_>>()?;
        let document_of = |(Layer::Text(place) | Layer::Data(_, place)): &Layer| {
            let holds = |document: &&Span| {
                Arc::ptr_eq(&document.source, &place.source)
                    && document.range().contains(&place.range().start)
            };
            self.later.borrow().iter().find(holds).cloned()
        };
        let later =
            layers.iter().enumerate().filter_map(|(at, layer)| Some((at, document_of(layer)?))).collect();
        Ok(helm::Values { layers: texts, later, sets: self.sets()? })
    }

    fn documents(&self, source: &Arc<Source>) -> Vec<Span> {
        let documents = yaml::split_documents(&source.whole());
        let follows_another = |(at, document): &(usize, &Span)| {
            *at > 0 || source.text[..document.range().start].contains("---")
        };
        self.later
            .borrow_mut()
            .extend(documents.iter().enumerate().filter(follows_another).map(|(_, one)| one.clone()));
        documents
    }

    /// Asks for the references of every entry, whatever becomes of the others.
    pub fn visit_references(&self) {
        let spec = &self.release.spec;
        spec.items_of("values").iter().for_each(|entry| drop(self.layer(entry, true)));
        let sets = spec.items_of("set").iter().chain(spec.items_of("setString"));
        sets.for_each(|entry| drop(self.expand_at(&entry.to_value(), &entry.span)));
    }

    /// Everything as one map. The chart's own defaults are not in it.
    pub fn merged(&self) -> Result<Value> {
        self.merged_with(&[])
    }

    /// `more` come after the release's own `set`.
    pub fn merged_with(&self, more: &[Set]) -> Result<Value> {
        let mut merged = Value::empty_map();
        for layer in self.layers()? {
            merged.merge(&self.parse(layer)?, Merge::Replace);
        }
        for set in self.sets()?.iter().chain(more).sorted_by_key(|set| set.rank()) {
            assign(&mut merged, &set.name, value_of(set)?).at(self.release.spec.span_of("set"))?;
        }
        Ok(merged)
    }

    /// The list under `key` with each file's content in place of its name. Secrets stay encrypted.
    pub fn embedded(&self, key: &str) -> Result<Vec<Value>> {
        let mut embedded = Vec::new();
        for entry in self.release.spec.items_of(key) {
            match &entry.data {
                Data::Map(_) => embedded.push(entry.to_value()),
                _ => {
                    for layer in self.layer(entry, true)? {
                        embedded.push(self.parse(layer)?);
                    }
                }
            }
        }
        Ok(embedded)
    }

    pub fn patches(&self) -> Result<Patches> {
        let spec = &self.release.spec;
        let mut files = ["jsonPatches", "strategicMergePatches", "transformers"]
            .into_iter()
            .flat_map(|key| spec.texts(key));
        // A patch's template sees the release's `values` over the environment's.
        if files.any(|name| is_template(name.as_ref())) {
            let mut merged = self.release.file.values.clone();
            for layer in spec.items_of("values").iter().map(|entry| self.layer(entry, true)).flatten_ok() {
                merged.merge(&self.parse(layer?)?, Merge::Replace);
            }
            self.values.replace(merged);
        }
        let texts = |key| {
            let layers = spec.items_of(key).iter().map(|entry| self.layer(entry, false));
            layers.flatten_ok().map_ok(|layer| layer.text()).collect::<Result<Vec<_>>>()
        };
        Ok(Patches {
            json: texts("jsonPatches")?,
            strategic_merge: texts("strategicMergePatches")?,
            transformers: texts("transformers")?,
        })
    }

    /// Renders a `.gotmpl` file as a values file of this release is rendered.
    pub fn render_file(&self, path: &Path) -> Result<String> {
        Ok(self.render(self.effects.inputs().read(path)?)?.text.clone())
    }

    pub(super) fn render(&self, source: Arc<Source>) -> Result<Arc<Source>> {
        if !is_template(&source.path) {
            return Ok(source);
        }
        let data = template_data::release_values(self.release, &self.values.borrow());
        self.effects.take_changed_values();
        let rendered = self.effects.inputs().render_values(source, &data, self.effects)?;
        if let Some(changed) = self.effects.take_changed_values() {
            self.values.replace(changed);
        }
        Ok(rendered)
    }

    /// The local files that the release names, whether or not they exist.
    pub fn named_files(release: &Release) -> Vec<PathBuf> {
        let prefix = release.spec.text("valuesPathPrefix").unwrap_or_default();
        let listed = ["values", "secrets"].into_iter().flat_map(|key| release.spec.texts(key));
        let set = release.spec.items_of("set").iter().filter_map(|set| set.text("file").map(str::to_owned));
        let names =
            listed.map(|name| format!("{prefix}{name}")).chain(set).filter(|name| !fetch::is_remote(name));
        names.map(|name| paths::join(&release.file.dir, name)).collect()
    }

    fn parse(&self, layer: Layer) -> Result<Value> {
        match layer {
            Layer::Text(text) => self.effects.inputs().parse_values(&text),
            Layer::Data(value, _) => Ok(value),
        }
    }

    fn layers(&self) -> Result<Vec<Layer>> {
        let spec = &self.release.spec;
        self.values.replace(self.release.file.values.clone());
        let plain = spec.items_of("values").iter().map(|entry| self.layer(entry, true));
        let secret = spec.items_of("secrets").iter().map(|entry| self.secret_layer(entry));
        let added = self.effects.inputs().added_values.iter().map(|name| self.added_layer(name));
        plain.chain(secret).chain(added).flatten_ok().collect()
    }

    /// A file of `--values`. It is looked for where Helmfile looks, and then where the user stands.
    fn added_layer(&self, name: &Path) -> Result<Vec<Layer>> {
        if is_script(name) {
            return Err(Diagnostic::new(format!("--values takes YAML, but {} is a script", name.display()))
                .help("name it in a release's `values`"));
        }
        let beside = paths::join(self.release.file.working_dir(), name);
        let path = if paths::exists(&beside)? { beside } else { paths::absolute(name) };
        let source = self.effects.inputs().read(&path).at(&Span::named("--values"))?;
        Ok(self.documents(&source).into_iter().map(Layer::Text).collect())
    }

    fn layer(&self, entry: &Node, prefixed: bool) -> Result<Vec<Layer>> {
        let value = match &entry.data {
            Data::Late(function) => self.late(*function)?,
            Data::Map(_) => self.expand_at(&entry.to_value(), &entry.span)?,
            _ => {
                let Some(path) = self.find(entry, "values file", prefixed)? else { return Ok(vec![]) };
                let source = self.effects.inputs().read(&path).at(&entry.span)?;
                if !is_script(&path) {
                    return self.file_layers(source);
                }
                let values = self.run_script(&source)?;
                return Ok(vec![Layer::Data(self.expand_at(&values.to_value(), &values.span)?, values.span)]);
            }
        };
        Ok(vec![Layer::Data(value, entry.span.clone())])
    }

    fn secret_layer(&self, entry: &Node) -> Result<Vec<Layer>> {
        let (secrets, file) = (&self.effects.inputs().secrets, &self.release.file);
        let plain = if entry.is_map() {
            secrets.decrypt_value(entry, &file.dir)
        } else {
            let Some(path) = self.find(entry, "secrets file", true)? else { return Ok(vec![]) };
            secrets.decrypt(&path, file.helm_binary())
        };
        self.file_layers(plain.at(&entry.span)?)
    }

    fn file_layers(&self, source: Arc<Source>) -> Result<Vec<Layer>> {
        let layer = |document: Span| {
            if !secrets::has_references(document.text()) {
                return Ok(Layer::Text(document));
            }
            let first = document.range().start + document.text().find("ref+").unwrap_or(0);
            let place = document.source.span(first..first);
            Ok(Layer::Data(self.expand_at(&self.effects.inputs().parse_values(&document)?, &place)?, place))
        };
        // Each is expanded, whatever becomes of the others, so that one batch holds all their references.
        let layers: Vec<_> = self.documents(&self.render(source)?).into_iter().map(layer).collect();
        layers.into_iter().collect()
    }

    fn expand_at(&self, value: &Value, place: &Span) -> Result<Value> {
        let dir = &self.release.file.dir;
        if value.any_string(secrets::has_references) {
            self.effects.admit(place, Effect::References(value), dir).at(place)?;
        }
        self.effects.expand_references(value, dir).at(place)
    }

    pub(super) fn find(&self, entry: &Node, what: &'static str, prefixed: bool) -> Result<Option<PathBuf>> {
        let Release { spec, file, .. } = self.release;
        let prefix = spec.text("valuesPathPrefix").filter(|_| prefixed).unwrap_or_default();
        let mut name = format!("{prefix}{}", entry.as_text().unwrap_or_default());
        if secrets::has_references(&name) {
            name = self.expand_at(&name.into(), &entry.span)?.scalar_text().unwrap_or_default().to_string();
        }
        let missing = Missing::new(what, &[spec, &file.spec]);
        let mut found = self.effects.inputs().find(&name, &entry.span, &file.dir, &missing)?;
        if found.len() > 1 {
            return Err(Diagnostic::new(format!(
                "`{name}` matches {} files, but a release takes one",
                found.len()
            ))
            .at(&entry.span)
            .help("list the files one by one"));
        }
        Ok(found.pop())
    }

    fn sets(&self) -> Result<Vec<Set>> {
        let spec = &self.release.spec;
        let typed = spec.items_of("set").iter().map(|entry| self.set(entry, false).at(&entry.span));
        let strings = spec.items_of("setString").iter().map(|entry| self.set(entry, true).at(&entry.span));
        let variables = spec.items_of("env").iter().map(|entry| set_from_variable(entry).map(Some));
        typed.chain(strings).chain(variables).filter_map(Result::transpose).collect()
    }

    /// `None` for an entry whose template gives no value, which is how Helmfile projects make one optional.
    pub(super) fn set(&self, entry: &Node, as_string: bool) -> Result<Option<Set>> {
        let mut secret = false;
        let mut resolve = |text: &str| {
            secret |= secrets::has_references(text) || redact::hide(text) != text;
            let value = self.expand_at(&text.into(), &entry.span)?;
            let plain = value
                .scalar_text()
                .ok_or_else(|| Diagnostic::new(format!("`{text}` gives {}, not text", value.kind())))?;
            Ok(plain.to_string())
        };
        let as_text =
            |item: &Node| item.as_text().map_or_else(|| item.to_value().to_json().to_string(), Into::into);
        let items: Vec<_> = entry.items_of("values").iter().map(as_text).collect();
        let value = match (entry.text("value"), entry.text("file"), items.as_slice()) {
            (Some(_), Some(_), _) | (Some(_), _, [_, ..]) | (_, Some(_), [_, ..])
                if !self.effects.inputs().only_describes =>
            {
                return Err(Diagnostic::new("an entry of `set` takes one of `value`, `values` and `file`")
                    .help(
                        "keep the one that Helmfile uses, which is the first of `value`, `file` and `values`",
                    ));
            }
            (Some(text), ..) => SetValue::Text(resolve(text)?),
            (None, Some(name), _) => {
                let path = paths::join(&self.release.file.dir, name);
                path.metadata().map_err(|error| Diagnostic::io("read", &path, &error))?;
                SetValue::File(path)
            }
            (.., []) if entry.get("value").is_some_and(is_written_empty) => SetValue::Text(String::new()),
            (.., []) => return Ok(None),
            (.., items) => SetValue::List(items.iter().map(|item| resolve(item)).collect::<Result<_>>()?),
        };
        Ok(Some(Set { name: entry.text("name").unwrap_or_default().into(), value, as_string, secret }))
    }
}

/// What helm is given, as one map.
pub fn merge_values(values: &helm::Values, dialect: Dialect) -> Result<Value> {
    let mut merged = Value::empty_map();
    for layer in &values.layers {
        merged.merge(&super::inputs::parse_map(&Source::new("values", &**layer), dialect)?, Merge::Replace);
    }
    let mut sets = values.sets.iter().sorted_by_key(|set| set.rank());
    sets.try_for_each(|set| assign(&mut merged, &set.name, value_of(set)?)).map(|()| merged)
}

fn is_written_empty(value: &Node) -> bool {
    let written = value.span.written();
    matches!(written.text(), "\"\"" | "''")
        || written.source.path.extension().is_some_and(|end| end == "rhai")
}

pub(super) fn set_from_variable(entry: &Node) -> Result<Set> {
    let variable = entry.text("value").unwrap_or_default();
    let value = std::env::var(variable).map_err(|_| {
        Diagnostic::new(format!("the variable {variable} is not set")).at(entry.span_of("value"))
    })?;
    Ok(Set {
        name: entry.text("name").unwrap_or_default().into(),
        value: SetValue::Text(value),
        as_string: false,
        secret: true,
    })
}
