//! Loads Helmfile YAML into the model: parts, bases, environments, nested files and values.

mod assign;
mod blank;
mod connection;
mod content;
mod declared_environments;
mod discovery;
mod environment;
mod inheritance;
mod inputs;
mod nested_script;
mod overlay;
mod parts;
mod release;
mod release_templates;
mod script_file;
mod scripts;
mod state_file;
pub mod template_data;
mod trace;
mod tree;
mod values;

use std::path::PathBuf;

pub use assign::{assign, parse_state_values, value_of};
pub use content::{differences, settings_of};
pub use discovery::files_in;
pub use inheritance::{Answer, MissingEnvironment, NestedFile, Policy};
pub use inputs::{Effects, Inputs, is_template};
pub use release::resolve as resolve_release;
pub use script_file::ScriptFile;
pub use scripts::{Scripts, ValuesRequest};
pub use trace::traced_file;
pub use tree::Loader;
pub use values::{LateCalls, ReleaseValues, merge_values};

use crate::model::Selector;
use crate::value::Value;

/// What the command line says about loading.
#[derive(Clone)]
pub struct Options {
    pub environment: String,
    /// Top-level keys that the command line sets in every file, each with its flag.
    pub forced: Vec<Forced>,
    /// `--kubeconfig`, as an absolute path.
    pub kubeconfig: Option<PathBuf>,
    /// `--args` and `--sync-args`.
    pub args: Option<String>,
    pub sync_args: Option<String>,
    pub selectors: Vec<Selector>,
    pub state_values_files: Vec<PathBuf>,
    /// Where those files' paths start: as in Helmfile, beside the top file.
    pub state_values_dir: PathBuf,
    pub state_values: Value,
    pub sequential: bool,
    /// An environment that no file declares only means that no release matches.
    pub may_match_nothing: bool,
    /// A script's libraries must be pinned already.
    pub locked: bool,
    pub missing_environment: Option<MissingEnvironment>,
    /// From `rrun.yaml`. The flag and a script's policy beat it.
    pub missing_environment_default: Option<MissingEnvironment>,
}

#[derive(Clone)]
pub struct Forced {
    pub key: &'static str,
    pub flag: &'static str,
    pub value: String,
}

impl Options {
    fn namespace(&self) -> &str {
        self.forced.iter().find(|forced| forced.key == "namespace").map_or("", |forced| &forced.value)
    }
}

/// The environment that every file has, declared or not.
pub const DEFAULT_ENVIRONMENT: &str = "default";
