//! `crds`: the selected releases' CRDs, apart from their other manifests.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use crate::cli::flags::{Batch, Global, Rendering};
use crate::cli::session::with_run;
use crate::cli::{Exit, output};
use crate::diagnostic::{Diagnostic, Result};
use crate::object::{self, Document, crd};
use crate::plan::Purpose;
use crate::run::{Run, RunRelease};
use crate::{execute, paths};

#[derive(clap::Args)]
pub struct Crds {
    #[command(flatten)]
    batch: Batch,
    /// The output format. `json` is a map keyed by CRD name
    #[arg(long, value_name = "FORMAT", value_parser = ["yaml", "json"], default_value = "yaml")]
    output: String,
    /// Write one file for each CRD into this folder instead of printing
    #[arg(long, value_name = "PATH")]
    output_dir: Option<PathBuf>,
    #[command(flatten)]
    rendering: Rendering,
}

impl Crds {
    pub fn run(self, global: &Global) -> Result<Exit> {
        with_run(global, self.batch.request("crds", Purpose::Read, self.rendering.flags()), |run| {
            let crds = execute::with_prepare_hooks(run, || gather(run))?;
            let as_yaml = |document: &Document| format!("---\n{}\n", document.text.trim_end_matches('\n'));
            match (&self.output_dir, self.output.as_str()) {
                (Some(folder), format) => crds.iter().try_for_each(|(name, document)| {
                    let text =
                        if format == "json" { format!("{:#}\n", document.object) } else { as_yaml(document) };
                    write(&paths::absolute(folder), &format!("{name}.{format}"), &text)
                }),
                (None, "json") => {
                    let by_name = crds.into_iter().map(|(name, document)| (name, (*document.object).clone()));
                    output::print_verbatim(&format!("{:#}\n", serde_json::Value::from_iter(by_name)))
                }
                (None, _) => output::print_verbatim(&crds.values().map(as_yaml).collect::<String>()),
            }
            .map(|()| Exit::Success)
        })
    }
}

fn crds_of(mut item: RunRelease) -> Result<Vec<Document>> {
    let only_crds = |documents: &[Document]| {
        documents.iter().filter(|one| !one.is_test() && crd::is_crd(&one.object)).cloned().collect()
    };
    if item.release.is_manifest_set() {
        return Ok(only_crds(&item.documents()?));
    }
    let desired = item.prepare(item.helm_values()?, None)?;
    let names_a_crd = |text: &[u8]| text.contains_str("CustomResourceDefinition");
    let may_hold_one = || {
        desired
            .base
            .as_ref()
            .is_none_or(|base| base.package.tree.all_files().iter().any(|(_, text)| names_a_crd(text)))
            || desired.values.layers.iter().any(|text| names_a_crd(text.as_bytes()))
    };
    match desired.documents() {
        Ok(documents) => Ok(only_crds(documents)),
        // Say, one that cannot do without a cluster.
        Err(_) if !may_hold_one() => Ok(vec![]),
        Err(error) if desired.has_failed_on_cluster() => {
            Err(error.help("`crds` reads no cluster: if the chart needs an API, add it to `apiVersions`"))
        }
        Err(error) => Err(error),
    }
}

/// By name. Two different CRDs of one name are an error, since only one of them could be printed.
fn gather(run: &Arc<Run>) -> Result<BTreeMap<String, Document>> {
    let (mut crds, mut conflicts) = (BTreeMap::<String, (usize, Document)>::new(), Vec::new());
    execute::inspect(run, false, crds_of, |index, documents| {
        for document in documents {
            match crds.entry(object::name(&document.object).into()) {
                Entry::Vacant(new) => _ = new.insert((index, document)),
                Entry::Occupied(known) if known.get().0 == index => {}
                Entry::Occupied(known)
                    if crd::definition(&known.get().1.object) == crd::definition(&document.object) => {}
                Entry::Occupied(known) => {
                    let [first, second] = [known.get().0, index].map(|index| &run.plan.items[index]);
                    let message = format!(
                        "`{}` and `{}` ship different versions of the CRD {}",
                        first.id(),
                        second.id(),
                        known.key()
                    );
                    conflicts
                        .push(Diagnostic::new(message).at(second.span()).help("select one of them with -l"));
                }
            }
        }
    })?;
    Diagnostic::all(conflicts)
        .map(|()| crds.into_iter().map(|(name, (_, document))| (name, document)).collect())
}

fn write(folder: &Path, name: &str, text: &str) -> Result<()> {
    if name.contains('/') {
        return Err(Diagnostic::new(format!("`{name}` would lead out of the output folder")));
    }
    output::write(&folder.join(name), text)
}
