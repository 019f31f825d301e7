//! The command line's say in how helm runs.

use std::path::PathBuf;

/// Fields are named as Helmfile's flags. Times are in seconds.
#[derive(Default, Clone)]
pub struct Flags {
    pub args: Option<String>,
    pub sync_args: Option<String>,
    pub template_args: Option<String>,
    pub set: Vec<String>,
    /// As typed. Helm gets their text, among each release's layers.
    pub values: Vec<PathBuf>,
    pub wait: bool,
    pub wait_for_jobs: bool,
    pub timeout: Option<u32>,
    pub skip_crds: bool,
    pub reuse_values: bool,
    pub reset_values: bool,
    pub post_renderer: Option<String>,
    pub post_renderer_args: Vec<String>,
    pub skip_schema_validation: bool,
    pub hide_notes: bool,
    pub take_ownership: bool,
    pub server_side: Option<String>,
    pub sync_release_labels: bool,
    pub description: Option<String>,
    pub cascade: Option<String>,
    pub track_mode: Option<String>,
    pub track_timeout: Option<u32>,
    pub track_logs: bool,
    pub delete_wait: bool,
    pub delete_timeout: Option<u32>,
    pub include_crds: bool,
    pub no_hooks: bool,
    pub skip_tests: bool,
    pub show_only: Vec<String>,
    pub kube_version: Option<String>,
    pub validate: bool,
    pub logs: bool,
    pub fail_fast: bool,
    pub debug_plugin: bool,
    pub color: bool,
    pub debug: bool,
}
