//! `diff`, `plan`, and an `apply` that works only on what has changed.

mod diff;
mod dry_run;
mod live;
mod missing;
mod orphans;
mod plan;
mod skipping;

use crate::harness::Project;

/// A project with one release, `app`, of `charts/note`.
fn one_release(keys: &str) -> Project {
    let helmfile = format!("releases: [{{name: app, namespace: $NS, chart: ./charts/note, {keys}}}]");
    Project::new().cluster().file("helmfile.yaml", &helmfile)
}

/// The number of the release's latest revision.
fn revision(project: &Project, release: &str) -> u64 {
    project.helm_cli(&format!("status {release} -n $NS -o json")).succeeds().json()["version"]
        .as_u64()
        .unwrap()
}
