//! Which files a command loads when it is given a folder, `-` or no file at all.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Result, Source};
use crate::paths;

pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = [paths::glob(folder, "*.y*ml")?, paths::glob(folder, "*.y*ml.gotmpl")?].concat();
    files.sort();
    Ok(files)
}

pub fn read_stdin(dir: &Path) -> Result<Arc<Source>> {
    Ok(Source::new(dir.join("-"), Source::read(Path::new("/dev/stdin"))?.text.as_str()))
}

pub fn default_path(dir: &Path) -> Result<PathBuf> {
    const NAMES: [&str; 3] = ["helmfile.yaml", "helmfile.yaml.gotmpl", "helmfile.d"];
    let mut present = Vec::new();
    for name in NAMES {
        present.extend(paths::exists(&dir.join(name))?.then_some(name));
    }
    match present.as_slice() {
        [only] => Ok(dir.join(only)),
        [] => Err(Diagnostic::new(format!("found none of {} in {}", NAMES.join(", "), dir.display()))
            .help("name a helmfile with -f, or a script: rrun deploy.rhai")),
        several => {
            Err(Diagnostic::new(format!("found both {}", several.join(" and "))).help("choose one with -f"))
        }
    }
}
