//! What keeps an end-to-end test to ten lines. A missing tool fails the test: `scripts/tools` installs them all.

mod cluster;
mod http;
mod project;
mod relay;
mod run;
pub mod stack;
mod transcript;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use cluster::{BLUE_CONTEXT, Supervisor};
pub use http::{HttpServer, Request, Response};
pub use project::Project;
pub use relay::{Fault, Relayed};
pub use run::{Run, Running};

pub const RRUN: &str = env!("CARGO_BIN_EXE_rrun");

/// Bounds every wait, so that a hang fails its test. It is far above what anything takes.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Helm {
    V3,
    V4,
}

/// A snapshot in `test` must hold for both.
pub fn for_each_helm(test: impl Fn(Helm)) {
    insta::allow_duplicates! {
        for helm in [Helm::V3, Helm::V4] {
            eprintln!("with Helm {helm:?}");
            test(helm);
        }
    }
}

/// Waits until `holds` says yes.
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    assert!(comes_true(holds), "gave up waiting until {what}");
}

fn comes_true(mut holds: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !holds() {
        if started.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(200)),
        );
    }
    true
}

/// A path in rrun's own repository.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The folder that `scripts/tools` fills.
pub fn tools() -> PathBuf {
    let folder = std::env::var_os("RRUN_TOOLS").map_or_else(|| repository(".tools"), repository);
    for program in ["bin/helm", "helm3/bin/helm"].map(|program| folder.join(program)) {
        assert!(program.exists(), "{} is missing: run scripts/tools", program.display());
    }
    folder
}
