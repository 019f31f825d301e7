//! What works with helm, kubectl or a later Helmfile works with rrun, also at a larger size.

mod drivers;
mod later_helmfile;
mod objects;
mod repositories;
mod scale;
