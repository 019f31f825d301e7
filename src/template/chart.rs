//! The templates of a chart and its subcharts, which share one set of names.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use super::budget;
use super::cache::{Cache, Origin, Unit};
pub use super::chance::{Chance, Draws};
pub use super::format::is_printable;
pub use super::functions::Dialect;
use super::machine::{Caller, Found, Run};
pub use super::object::{Dict, Element, Int, List, MapType, Object, Struct, Text};
use super::syntax::{Parsed, main_name};
use crate::diagnostic::{Diagnostic, Result, Source};

/// A chart is a larger program than a helmfile's template.
const PATIENCE: u32 = 10;

/// What a chart can ask about its surroundings.
pub trait Surroundings {
    fn has_api_version(&self, name: &str) -> Result<bool>;
    fn lookup(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Object>;
    fn host_by_name(&self, name: &str) -> Result<String>;
}

/// A parsed file. Charts that carry the same text, such as a library chart's, share it.
#[derive(Clone)]
pub struct Template(Arc<Parsed>);

fn cache(dialect: Dialect) -> &'static Cache {
    static CACHES: LazyLock<[Cache; 2]> = LazyLock::new(|| [Dialect::Helm3, Dialect::Helm4].map(Cache::new));
    &CACHES[usize::from(dialect == Dialect::Helm4)]
}

impl Template {
    pub fn parse(path: &str, bytes: &[u8], dialect: Dialect) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|_| Diagnostic::new(format!("{path} is not UTF-8 text")))?;
        let parsed = cache(dialect).parse(text);
        parsed.map(Self).map_err(|error| error.diagnostic.at(&Source::new(path, text).span(error.range)))
    }
}

/// A template in its place in a chart.
pub struct File {
    /// From the top chart's name down: `shop/charts/db/templates/service.yaml`.
    pub path: Arc<str>,
    pub template: Template,
    /// What `.` is. The files of one chart share it, and see each other's changes.
    pub root: Dict,
    /// The `templates` folder of its chart.
    pub base_path: Arc<str>,
}

pub struct Session<'run> {
    by_name: HashMap<&'run str, Found<'run>>,
    pub(super) surroundings: &'run dyn Surroundings,
}

impl<'run> Session<'run> {
    pub(super) fn find(&self, name: &str) -> Option<Found<'run>> {
        self.by_name.get(name).copied()
    }
}

/// Starts the limits on time and memory, within which a render's [`Object`]s are made.
pub fn start() {
    budget::start(PATIENCE);
}

/// What a file has printed.
pub type Printed = (Arc<str>, Text);

/// Renders every file but the partials.
pub fn render(
    mut files: Vec<File>,
    dialect: Dialect,
    surroundings: &dyn Surroundings,
    chance: Chance,
) -> (Result<Vec<Printed>>, Draws) {
    // A parent is read last, so that its definitions replace those of its subcharts.
    files.sort_by_cached_key(|file| std::cmp::Reverse((file.path.matches('/').count(), file.path.clone())));
    let unit =
        |file: &File| Unit { parsed: file.template.0.clone(), origin: Origin::Chart(file.path.clone()) };
    let units: Vec<_> = files.iter().map(unit).collect();
    let mut by_name = HashMap::new();
    for (file, unit) in files.iter().zip(&units) {
        for (name, definition) in &unit.parsed.definitions {
            let name = if name == main_name(dialect) { &*file.path } else { name };
            if !definition.is_blank || !by_name.contains_key(name) {
                by_name.insert(name, (unit, definition));
            }
        }
    }
    let session = Session { by_name, surroundings };
    let run = Run::new(cache(dialect), Caller::Chart(&session), chance);
    let is_partial = |file: &File| file.path.rsplit('/').next().is_some_and(|name| name.starts_with('_'));
    let print = |file: &File| {
        let place = [("Name", &file.path), ("BasePath", &file.base_path)];
        let place = Dict::of(Element::Any, place.map(|(key, path)| (key, Text::from(path).into())));
        file.root.put("Template", place.as_type(file.root.map_type()));
        Ok((file.path.clone(), run.execute(&file.path, file.root.clone().into())?))
    };
    let printed = files.iter().filter(|file| !is_partial(file)).map(print).collect();
    (printed, run.draws.take())
}

/// What `.Capabilities.KubeVersion` prints.
pub(super) fn short_kube_version(version: &Object) -> Object {
    version
        .field("normalizedVersion")
        .filter(Object::is_true)
        .or(version.field("Version"))
        .unwrap_or_default()
}
