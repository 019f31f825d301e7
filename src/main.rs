//! rrun deploys Helmfile projects and Rhai scripts to Kubernetes. docs/architecture.md is the map.

mod chart;
mod cluster;
mod diagnostic;
mod fetch;
mod hcl;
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

#[derive(clap::Parser)]
enum Arguments {
    #[command(subcommand)]
    Sandbox(sandbox::Command),
}

fn main() {
    let Arguments::Sandbox(command) = clap::Parser::parse();
    if let Err(error) = sandbox::run(command) {
        log::error(&error);
        std::process::exit(1);
    }
}
