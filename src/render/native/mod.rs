//! Renders a chart in this process, byte for byte as Helm 3.19 and 4.2 do. docs/reference/rendering.md is the manual.

mod assignments;
mod capabilities;
mod chart;
mod dependencies;
mod fields;
mod flags;
mod metadata;
mod output;
mod schema;
mod surroundings;
mod unknown;
mod values;

use std::sync::Arc;

pub use assignments::with_floats;
pub use chart::{Chart, is_crd_file};
pub use flags::{Flags, ValuesFiles};
pub use output::Output;
pub use unknown::UnknownKey;

use self::capabilities::Capabilities;
use self::dependencies::Instance;
use self::surroundings::Recorder;
use self::values::{Coalescer, Nulls, table, to_dict};
use super::uses::{ClusterView, Uses};
use super::{Moment, Reused};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::{Build, Reuse};
use crate::semver::{Range, Version};
use crate::template::chart::{
    self as templates, Chance, Dialect, Dict, Draws, Element, File, MapType, Object, Text,
};
use crate::value::Value;

pub struct Request<'a> {
    pub chart: &'a Arc<Chart>,
    pub dialect: Dialect,
    pub build: &'a Build,
    pub flags: &'a Flags,
    /// In place of those of `flags`.
    pub values: &'a Value,
    pub reused: Option<&'a Reused>,
    pub moment: Moment,
    /// `None` renders as `helm template` does.
    pub cluster: Option<&'a ClusterView>,
    pub chance: Chance,
}

pub struct Outcome {
    pub output: Result<Output>,
    /// Up to the error, if there is one.
    pub uses: Uses,
    pub draws: Draws,
}

pub fn render(request: &Request) -> Outcome {
    templates::start();
    let (mut uses, mut draws) = Default::default();
    let output = render_noting(request, &mut uses, &mut draws, &mut |_| {});
    Outcome { output, uses, draws }
}

/// None where the chart does not render natively.
pub fn unknown_keys(request: &Request) -> Vec<UnknownKey> {
    templates::start();
    let (mut root, coalescer) =
        (Instance::of(request.chart), Coalescer { dialect: request.dialect, warnings: Default::default() });
    let resolved = root.resolve(&to_dict(request.values), &coalescer);
    let (suspects, mut watches) =
        (resolved.map(|()| unknown::suspects(&root, request.values)).unwrap_or_default(), vec![]);
    let mut watch =
        |values: &Dict| watches.extend(suspects.iter().map(|suspect| unknown::watch(values, suspect)));
    if suspects.is_empty()
        || render_noting(request, &mut Uses::default(), &mut Draws::default(), &mut watch).is_err()
    {
        return vec![];
    }
    suspects
        .into_iter()
        .zip(watches)
        .filter(|(_, is_unused)| is_unused())
        .map(|(suspect, _)| suspect)
        .collect()
}

/// `watch` gets the values just before the templates do.
fn render_noting(
    request: &Request,
    uses: &mut Uses,
    draws: &mut Draws,
    watch: &mut dyn FnMut(&Dict),
) -> Result<Output> {
    let Request { chart, dialect, flags, moment, .. } = *request;
    if chart.metadata.is_library {
        return Err(Diagnostic::new("a library chart cannot be installed"));
    }
    let coalescer = Coalescer { dialect, warnings: Default::default() };
    let mut root = Instance::of(chart);
    let given = with_reused(request, &mut root, &coalescer)?;
    root.resolve(&given, &coalescer)?;
    let values = coalescer.coalesce(&root, &given, Nulls::Delete)?;
    if !flags.skip_schema {
        check_schemas(&root, &values, dialect)?;
    }
    let capabilities = match request.cluster {
        Some(cluster) => Capabilities::of_cluster(cluster.version()?, cluster.api_versions()?.list.clone()),
        None => Capabilities::offline(flags, dialect)?,
    };
    check_kube_version(&chart.metadata.kube_version, capabilities.constrained_version())?;

    let release = Dict::of(
        Element::Any,
        [
            ("Name", flags.name.as_str().into()),
            ("Namespace", flags.namespace.as_str().into()),
            ("Revision", i64::from(moment.revision).into()),
            ("IsInstall", moment.is_install.into()),
            ("IsUpgrade", (!moment.is_install).into()),
            ("Service", "Helm".into()),
        ],
    );
    let (reads, (shown, api_versions)) =
        (release.record_reads(), capabilities.to_object(request.build, dialect));
    let mut layout = Layout { dialect, release, capabilities: shown, files: vec![], crds: vec![] };
    layout.add(&root, &root.name, values.clone())?;
    watch(&values);
    let recorder = Recorder::new(request, &capabilities, &layout.crds);
    let printed;
    (printed, *draws) = templates::render(layout.files, dialect, &recorder, request.chance);

    *uses = recorder.finish(api_versions.was_read())?;
    uses.revision = reads.borrow().contains("Revision");
    uses.is_upgrade = ["IsInstall", "IsUpgrade"].iter().any(|key| reads.borrow().contains(*key));
    (uses.clock, uses.random) = (draws.clock, !draws.sites.is_empty());
    let mut output = Output::of(printed?, &root.name, dialect, &chart.heads)?;
    output.crds = layout.crds;
    output.warnings.extend(coalescer.warnings.take());
    output.warnings.extend(chart.metadata.is_deprecated.then(|| "this chart is deprecated".into()));
    Ok(output)
}

/// With `--reuse-values` the deployed chart's defaults take the place of the new ones.
fn with_reused(request: &Request, root: &mut Instance, coalescer: &Coalescer) -> Result<Dict> {
    let given = to_dict(request.values);
    let Some(Reused { mode, config, defaults }) = request.reused else { return Ok(given) };
    if *mode == Reuse::Values {
        let mut deployed = Instance::of(request.chart);
        (deployed.values, deployed.subcharts) = (defaults.clone(), vec![]);
        root.values =
            Object::Dict(coalescer.coalesce(&deployed, &to_dict(config), Nulls::Delete)?).to_value();
    }
    if *mode != Reuse::IfNoneGiven || given.len() == 0 {
        coalescer.merge(&given, &to_dict(config), "", Nulls::Delete);
    }
    Ok(given)
}

fn check_schemas(chart: &Instance, values: &Dict, dialect: Dialect) -> Result<()> {
    if let Some(schema) = &chart.chart.schema {
        schema
            .check(&Object::Dict(values.clone()).to_value().to_json(), dialect)
            .map_err(|error| error.about(&chart.name))?;
    }
    let check = |inner: &Instance| {
        table(values.get(&inner.name)).map_or(Ok(()), |own| check_schemas(inner, &own, dialect))
    };
    chart.subcharts.iter().try_for_each(check)
}

fn check_kube_version(required: &str, version: &str) -> Result<()> {
    let is_met = || {
        Range::parse(required)
            .ok()
            .zip(Version::parse(version))
            .is_some_and(|(range, own)| range.matches(&own))
    };
    if required.is_empty() || is_met() {
        return Ok(());
    }
    Err(Diagnostic::new(format!("the chart requires Kubernetes {required}, which {version} is not")))
}

/// Gives each template its path and its `.`.
struct Layout {
    dialect: Dialect,
    release: Dict,
    capabilities: Object,
    files: Vec<File>,
    crds: Vec<(String, Arc<chart::CrdFile>)>,
}

impl Layout {
    fn add(&mut self, instance: &Instance, path: &str, values: Dict) -> Result<Dict> {
        let (chart, dialect) = (&instance.chart, self.dialect);
        let as_values = if dialect == Dialect::Helm4 { MapType::Helm4Values } else { MapType::Helm3Values };
        self.crds.extend(chart.crds.iter().map(|file| (path.to_owned(), file.clone())));
        let subcharts = Dict::new(Element::Any);
        for inner in &instance.subcharts {
            let own = table(values.at_path(&inner.name)).unwrap_or_else(|| Dict::new(Element::Any));
            subcharts
                .put(inner.name.as_str(), self.add(inner, &format!("{path}/charts/{}", inner.name), own)?);
        }
        let files = chart
            .files
            .iter()
            .map(|(name, content)| (name.clone(), Object::Bytes(Text::Shared(content.clone()))));
        let root = Dict::of(
            Element::Any,
            [
                ("Chart", instance.metadata().to_object(!path.contains('/'), dialect)?),
                ("Files", Dict::of(Element::Bytes, files).as_type(MapType::Files).into()),
                ("Release", self.release.clone().into()),
                ("Capabilities", self.capabilities.clone()),
                ("Values", values.as_type(as_values).into()),
                ("Subcharts", subcharts.into()),
            ],
        );
        let base_path: Arc<str> = format!("{path}/templates").into();
        let is_partial = |name: &str| name.rsplit('/').next().is_some_and(|name| name.starts_with('_'));
        for file in chart.templates.iter().filter(|file| !chart.metadata.is_library || is_partial(&file.name))
        {
            let path: Arc<str> = format!("{path}/{}", file.name).into();
            let template = file.parsed(&path, dialect)?;
            self.files.push(File {
                path,
                template,
                root: root.as_type(as_values),
                base_path: base_path.clone(),
            });
        }
        Ok(root)
    }
}
