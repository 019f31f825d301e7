//! Rendered manifests for another tool to apply. docs/guides/ci-and-gitops.md is the manual.

pub mod folder;
pub mod waves;
