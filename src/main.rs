//! rrun deploys Helmfile projects and Rhai scripts to Kubernetes. docs/contributing.md is the map.

mod chart;
mod cli;
mod cluster;
mod crds;
mod diagnostic;
mod diff;
mod disk;
mod duration;
mod execute;
mod explain;
mod fetch;
mod git;
mod gitops;
mod graph;
mod hcl;
mod helm;
mod helmfile;
mod history;
mod hooks;
mod library;
mod lock;
mod log;
mod manifests;
mod memory;
mod model;
mod object;
mod ownership;
mod paths;
mod plan;
mod process;
mod progress;
mod redact;
mod release;
mod render;
mod review;
mod rollout;
mod run;
mod runaway;
mod runtime;
mod sandbox;
mod script;
mod secrets;
mod semver;
mod services;
mod sync;
mod table;
mod template;
mod value;
mod wait;
mod yaml;

fn main() {
    memory::return_freed_memory_soon();
    // The main thread's stack is the system's choice, and too small for the deepest input that the limits allow.
    let thread = std::thread::Builder::new().stack_size(runtime::STACK_BYTES).spawn(cli::main);
    std::process::exit(thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(1));
}
