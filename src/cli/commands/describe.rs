//! `list` and `show-dag`, in Helmfile's formats.

use serde::Serialize;

use super::build::written_needs;
use crate::cli::flags::Global;
use crate::cli::session::{Request, with_run};
use crate::cli::{Exit, output};
use crate::diagnostic::Result;
use crate::model::{Release, ReleaseId};
use crate::plan::{Item, Purpose, Selection, Unselected};
use crate::run::Run;
use crate::{execute, redact};

#[derive(clap::Args)]
pub struct List {
    /// The output format
    #[arg(long, value_name = "FORMAT", value_parser = ["table", "json"], default_value = "table")]
    output: String,
    /// Do not run the files' `prepare` and `cleanup` hooks
    #[arg(long)]
    skip_charts: bool,
    #[arg(long, hide = true)]
    keep_temp_dir: bool,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    namespace: String,
    enabled: bool,
    installed: bool,
    labels: String,
    chart: String,
    version: String,
}

impl List {
    pub fn run(self, global: &Global) -> Result<Exit> {
        with_run(global, Request::new("list", Purpose::Describe), |run| {
            let list =
                || run.plan.releases().map(|(_, release)| listed(run, release)).collect::<Result<Vec<_>>>();
            let mut releases = if self.skip_charts { list() } else { execute::with_file_hooks(run, list) }?;
            if releases.is_empty() {
                return Ok(Exit::Success);
            }
            releases.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
            match self.output.as_str() {
                "json" => output::print_verbatim(&output::go_json(
                    &redact::hide_json(serde_json::json!(releases)).to_string(),
                ))?,
                _ => output::print(&table(releases))?,
            }
            Ok(Exit::Success)
        })
    }
}

fn listed(run: &Run, release: &Release) -> Result<Listed> {
    let version =
        if release.is_manifest_set() { None } else { run.services.charts.locked_version(release)? };
    Ok(Listed {
        name: release.id.name.clone(),
        namespace: release.id.namespace.clone(),
        enabled: release.enabled()?,
        installed: release.installed,
        labels: release
            .labels
            .iter()
            .map(|(key, value)| format!("{key}:{value}"))
            .collect::<Vec<_>>()
            .join(","),
        chart: release.spec.text("chart").unwrap_or(&release.chart).into(),
        version: version.unwrap_or_else(|| release.spec.text("version").unwrap_or_default().into()),
    })
}

fn table(releases: Vec<Listed>) -> String {
    let row = |Listed { name, namespace, enabled, installed, labels, chart, version }| {
        [name, namespace, enabled.to_string(), installed.to_string(), labels, chart, version]
    };
    let header = ["NAME", "NAMESPACE", "ENABLED", "INSTALLED", "LABELS", "CHART", "VERSION"];
    output::table(header, &releases.into_iter().map(row).collect::<Vec<_>>(), "\t")
}

#[derive(clap::Args)]
pub struct ShowDag {
    /// The output format
    #[arg(long, value_name = "FORMAT", value_parser = ["table", "mermaid", "dot"], default_value = "table")]
    output: String,
}

impl ShowDag {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let selection = Selection { unselected_needs: Unselected::Include, ..Selection::default() };
        with_run(global, Request { selection, ..Request::new("show-dag", Purpose::Read) }, |run| {
            let text = match self.output.as_str() {
                "mermaid" => super::drawings::mermaid(&run.plan),
                "dot" => super::drawings::dot(&run.plan),
                _ => groups(run),
            };
            execute::with_prepare_hooks(run, || output::print(&text)).map(|()| Exit::Success)
        })
    }
}

/// A group's number says how long a chain leads to it. Nothing waits for a whole group.
fn groups(run: &Run) -> String {
    let (depths, mut order) = (run.plan.graph.depths(), run.plan.selected());
    order.sort_by_key(|index| depths[*index]);
    let row = |index: usize| {
        let item = &run.plan.items[index];
        let id = match item {
            Item::Release(release) => ReleaseId {
                context: release.spec.text("kubeContext").unwrap_or_default().into(),
                ..release.id.clone()
            }
            .to_string(),
            Item::External(_) => format!("{} (external)", item.id()),
            Item::Task(_) => item.id(),
        };
        [(depths[index] + 1).to_string(), id, written_needs(&run.plan, index).join(", ")]
    };
    output::table(["GROUP", "RELEASE", "DEPENDENCIES"], &order.into_iter().map(row).collect::<Vec<_>>(), " ")
}
