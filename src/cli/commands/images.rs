//! `images`.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::json;

use crate::cli::flags::{Batch, Global, Rendering};
use crate::cli::session::with_run;
use crate::cli::{Exit, output};
use crate::diagnostic::Result;
use crate::plan::Purpose;
use crate::run::RunRelease;
use crate::{execute, object, redact};

/// Of the JSON. Fields may be added without a new one.
const FORMAT_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Images {
    #[command(flatten)]
    batch: Batch,
    /// The output format
    #[arg(long, value_name = "FORMAT", value_parser = ["table", "json"], default_value = "table")]
    output: String,
    /// Leave out Helm's test hooks
    #[arg(long)]
    skip_tests: bool,
    #[command(flatten)]
    rendering: Rendering,
}

impl Images {
    pub fn run(self, global: &Global) -> Result<Exit> {
        with_run(global, self.batch.request("images", Purpose::Read, self.rendering.flags()), |run| {
            let (skip_tests, no_hooks) = (self.skip_tests, run.services.helms.flags().no_hooks);
            let work = move |mut item: RunRelease| {
                let documents = item.documents()?;
                let counted = documents
                    .iter()
                    .filter(|one| !(skip_tests && one.is_test() || no_hooks && one.is_hook()));
                let found = counted.map(|one| one.readable().map(object::images)).flatten_ok();
                found.map_ok(|(_, image)| image).collect::<Result<Vec<_>>>()
            };
            let mut users = BTreeMap::<String, Vec<String>>::new();
            let found = execute::with_prepare_hooks(run, || {
                execute::inspect(run, false, work, |index, images| {
                    images
                        .into_iter()
                        .unique()
                        .for_each(|image| users.entry(image).or_default().push(run.plan.items[index].id()));
                })
            });
            if found.is_ok() || run.settings.keep_going {
                self.print(&users)?;
            }
            found.map(|()| Exit::Success)
        })
    }

    fn print(&self, users: &BTreeMap<String, Vec<String>>) -> Result<()> {
        if self.output == "json" {
            let images: Vec<_> =
                users.iter().map(|(image, releases)| json!({"image": image, "releases": releases})).collect();
            return output::print_verbatim(&format!(
                "{:#}\n",
                redact::hide_json(json!({"version": FORMAT_VERSION, "images": images}))
            ));
        }
        let rows: Vec<_> =
            users.iter().map(|(image, releases)| [image.clone(), releases.join(", ")]).collect();
        output::print(&output::table(["IMAGE", "RELEASES"], &rows, "  "))
    }
}
