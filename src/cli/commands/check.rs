//! `check`: runs the tests of scripts, with no cluster.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use console::style;
use walkdir::WalkDir;

use crate::cli::flags::Global;
use crate::cli::session::{Request, Session};
use crate::cli::{Exit, output};
use crate::diagnostic::{Diagnostic, Result};
use crate::fetch::VENDOR_FOLDER;
use crate::helmfile::{Loader, Options};
use crate::hooks::Scripted;
use crate::model::Project;
use crate::plan::Purpose;
use crate::run::Run;
use crate::script::testing::{self, Bench};
use crate::{paths, process};

#[derive(clap::Args)]
pub struct Check {
    /// Test files, or folders to search for *_test.rhai [default: .]
    #[arg(value_name = "FILE")]
    paths: Vec<PathBuf>,
    /// Run only the tests whose names contain this
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
}

impl Bench for Global {
    fn options(&self) -> Result<Options> {
        self.loading()
    }

    fn plan(
        &self,
        (command, purpose): (&'static str, Purpose),
        load: &dyn Fn(Loader) -> Result<(Project, Scripted)>,
    ) -> Result<Arc<Run>> {
        Session::resume(self).plan_with(Request::new(command, purpose), load)
    }
}

impl Check {
    pub fn run(self, global: &Global) -> Result<Exit> {
        if global.sandbox {
            return Err(Diagnostic::new("`check` uses no cluster, so it takes no --sandbox"));
        }
        let files = self.files(global)?;
        // An empty kubeconfig, so that not even a template's `exec` finds the user's clusters.
        let nothing = tempfile::NamedTempFile::new()
            .map_err(|error| Diagnostic::io("write in", &std::env::temp_dir(), &error))?;
        let mut global = global.clone();
        global.kubeconfig = Some(nothing.path().into());
        Session::start(&global)?;
        let bench: Arc<dyn Bench> = Arc::new(global);

        let mut tally = Tally::default();
        for file in &files {
            let tests = testing::tests_in(file, &bench)
                .or_else(|error| tally.add(&paths::show(file), Err(error)).map(|()| Vec::new()))?;
            for test in tests.iter().filter(|test| test.contains(self.only.as_deref().unwrap_or_default())) {
                tally.add(&format!("{} {test}", paths::show(file)), testing::run(file, test, &bench))?;
            }
        }
        tally.finish()
    }

    fn files(&self, global: &Global) -> Result<Vec<PathBuf>> {
        let script = global.script.as_ref().map(paths::absolute);
        let by_default = match script {
            Some(script) if is_test_file(&script) => script,
            Some(script) => paths::parent(&script).into(),
            None => paths::working_dir().into(),
        };
        let mut files = Vec::new();
        for path in self.paths.iter().map(paths::absolute).chain(self.paths.is_empty().then_some(by_default))
        {
            let known = files.len();
            if path.is_dir() {
                find(&path, &mut files)?
            } else {
                files.push(path.clone())
            }
            if files.len() == known {
                return Err(Diagnostic::new(format!(
                    "there is no *_test.rhai file in {}",
                    paths::show(&path)
                )));
            }
        }
        Ok(files)
    }
}

fn is_test_file(path: &Path) -> bool {
    path.to_string_lossy().ends_with("_test.rhai")
}

/// Links to folders are not followed, and other people's code is passed over.
fn find(dir: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let is_skipped = |name: &str| name.starts_with('.') || name == VENDOR_FOLDER || name == "node_modules";
    let walk = WalkDir::new(dir).min_depth(1).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| !is_skipped(&entry.file_name().to_string_lossy())) {
        let entry = entry.map_err(|error| Diagnostic::walk(dir, &error))?;
        files.extend((!entry.file_type().is_dir() && is_test_file(entry.path())).then(|| entry.into_path()));
    }
    Ok(())
}

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

impl Tally {
    fn add(&mut self, title: &str, result: Result<()>) -> Result<()> {
        process::stop_if_interrupted()?;
        let Err(error) = result else {
            self.passed += 1;
            return output::print(&format!("{}   {title}\n", style("ok").green()));
        };
        self.failed += 1;
        let why = error.render_error(console::colors_enabled());
        output::print(&format!("{} {title}\n{why}\n\n", style("FAIL").red().bold()))
    }

    fn finish(&self) -> Result<Exit> {
        if self.passed + self.failed == 0 {
            return Err(Diagnostic::new("no test's name contains the text of --only"));
        }
        output::print(&format!("{} passed, {} failed\n", self.passed, self.failed))?;
        if self.failed == 0 { Ok(Exit::Success) } else { Err(Diagnostic::new("not all tests pass")) }
    }
}
