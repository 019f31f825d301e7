//! End-to-end tests: the real rrun, with real Helm, on a real control plane.

mod harness;

mod hcl;
mod remote;
mod sandbox;
mod secrets;
mod tools;
