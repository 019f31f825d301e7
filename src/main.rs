//! rrun deploys Helmfile projects and Rhai scripts to Kubernetes. docs/architecture.md is the map.

mod chart;
mod cluster;
mod diagnostic;
mod fetch;
mod helm;
mod log;
mod model;
mod paths;
mod process;
mod redact;
mod runtime;
mod sandbox;
mod secrets;
mod semver;
mod template;
mod value;
mod yaml;

fn main() {}
