//! Releases with `installed: false` go in the reverse of their install order.

use crate::harness::Project;

/// A file of releases, each written `NAME` or `NAME:NEED`. Those named `old…` follow the variable WANTED.
fn file(releases: &str) -> String {
    let release = |written: &str| {
        let (name, need) = written.split_once(':').unwrap_or((written, ""));
        let installed = if name.starts_with("old") { r#"'{{ env "WANTED" }}'"# } else { "'true'" };
        format!(
            "- {{name: {name}, namespace: $NS, chart: ../charts/note, needs: [{need}], installedTemplate: {installed}}}\n"
        )
    };
    format!("releases:\n{}", String::from_iter(releases.split(' ').map(release)))
}

fn deployed(files: &[&str]) -> Project {
    let project = Project::new().cluster().env("WANTED", "true");
    for (number, releases) in files.iter().enumerate() {
        project.write(&format!("helmfile.d/{number}.yaml"), &file(releases));
    }
    project.rrun("sync").succeeds();
    project.env("WANTED", "false")
}

#[test]
fn a_later_files_removals_come_first_and_a_files_installs_after_its_removals() {
    let run = deployed(&["first", "old-a second", "old-b third"]).rrun("sync --sequential-helmfiles");
    run.succeeds().stderr_in_order(&[
        "[first] changed",
        "[old-b] uninstall",
        "[old-b] changed",
        "[old-a] uninstall",
        "[old-a] changed",
        "[second] sync",
        "[second] changed",
        "[third] sync",
    ]);
}

#[test]
fn a_removal_comes_before_what_it_needs_by_way_of_an_unselected_release() {
    let run = deployed(&["old-a", "middle:old-a", "old-b:middle"]).rrun("sync -l name!=middle");
    run.succeeds().stderr_in_order(&["[old-b] changed", "[old-a] uninstall"]);
}
