//! Helmfile prepares and deploys one file after another, so two files' `prepare` hooks can write the same values
//! file. rrun prepares all first, and must not deploy the first file with the second's values.

use std::path::PathBuf;
use std::sync::Arc;

use super::Run;
use super::prepare::Failures;
use crate::diagnostic::Diagnostic;
use crate::helmfile::ReleaseValues;
use crate::model::StateFile;
use crate::paths;

/// What releases' values files held once their own file's hooks had run.
#[derive(Default)]
pub struct Snapshots(Vec<(usize, PathBuf, Vec<u8>)>);

impl Snapshots {
    pub fn remember(&mut self, run: &Run, file: &Arc<StateFile>) {
        for (index, release) in
            run.plan.releases().filter(|(_, release)| release.installed && Arc::ptr_eq(&release.file, file))
        {
            let read = |path: PathBuf| Some((index, path.clone(), std::fs::read(path).ok()?));
            self.0.extend(ReleaseValues::named_files(release).into_iter().filter_map(read));
        }
    }

    pub fn overwritten(&self, run: &Run) -> Failures {
        let changed =
            self.0.iter().filter(|(_, path, content)| std::fs::read(path).ok().as_ref() != Some(content));
        let refuse = |(index, path, _): &(usize, PathBuf, _)| {
            let error = Diagnostic::new(format!(
                "a `prepare` hook of a later file has overwritten {}",
                paths::show(path)
            ))
            .at(run.plan.items[*index].span())
            .note("rrun runs every file's `prepare` hooks before it deploys any release")
            .help("give each file's hooks a values file of their own");
            (*index, error)
        };
        changed.map(refuse).collect()
    }
}
