//! End-to-end tests: the real rrun, with real Helm, on a real control plane.

mod harness;

mod charts;
mod charts_rebuilt;
mod charts_servers;
mod check;
mod commands;
mod crds;
mod environments;
mod errors;
mod explain;
mod gate;
mod hcl;
mod helm_flags;
mod hooks;
mod input;
mod install;
mod kubeconfig;
mod libraries;
mod limits;
mod manifests;
mod output;
mod parity;
mod parity_commands;
mod patches;
mod remote;
mod repl;
mod sandbox;
mod scenarios;
mod scheduling;
mod scripts;
mod secrets;
mod snippets;
mod templates;
mod tools;
