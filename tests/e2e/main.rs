//! End-to-end tests: the real rrun, with real Helm, on a real control plane.

mod harness;

mod charts;
mod charts_rebuilt;
mod charts_servers;
mod explain;
mod hcl;
mod helm_flags;
mod remote;
mod sandbox;
mod secrets;
mod tools;
