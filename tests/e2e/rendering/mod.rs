//! The native renderer, held against helm, and what rests on it.

mod diffs;
mod engines;
mod generated;
mod rules;
mod stamps;

use crate::harness::{Helm, Project, Run};

/// With `tests/charts/shop` as the release `app`.
fn shop(helm: Helm) -> Project {
    let release = "releases: [{name: app, namespace: space, chart: ./shop}]";
    Project::copy_of("tests/charts").helm(helm).file("helmfile.yaml", release)
}

/// `helm template`, and rrun's with no helm to fall back on. Both get the same `flags`.
fn render_with_both(project: &Project, chart: &str, flags: &str) -> [Run; 2] {
    let words = shlex::try_join(flags.split_whitespace()).unwrap();
    let helm = project.helm_cli(&format!("template app {chart} -n space {words}"));
    let passed = shlex::try_quote(flags).unwrap();
    [helm, project.rrun(&format!("--engine native template --skip-deps --template-args={passed}"))]
}

/// Says whether helm has rendered it.
#[track_caller]
fn assert_same(project: &Project, chart: &str, flags: &str) -> bool {
    let [helm, rrun] = render_with_both(project, chart, flags);
    if helm.stderr.contains("Error: ") {
        assert!(rrun.stderr.contains("error: "), "helm refuses `{flags}`: {}", helm.stderr);
        rrun.fails();
        return false;
    }
    // As in Helmfile, an empty line follows.
    let (expected, found) = (helm.succeeds().stdout.clone() + "\n", &rrun.succeeds().stdout);
    let same = expected.chars().zip(found.chars()).take_while(|(expected, found)| expected == found).count();
    let first = [&expected, found]
        .map(|text| String::from_iter(text.chars().skip(same.saturating_sub(150)).take(250)));
    assert!(expected == *found, "with `{flags}`, helm and rrun differ: {first:#?}");
    true
}

/// A project on the cluster, whose release `app` has a chart with this one template.
fn with_template(helm: Helm, template: &str) -> Project {
    Project::new()
        .cluster()
        .helm(helm)
        .file("charts/note/templates/note.yaml", template)
        .file("helmfile.yaml", &release(""))
        .executable("helm.sh", "#!/bin/sh\necho \"$1\" >> \"$HOME/helm.log\"\nexec helm \"$@\"\n")
}

fn release(keys: &str) -> String {
    format!("releases: [{{name: app, namespace: $NS, chart: ./charts/note, {keys}}}]")
}

fn config_map(name: &str, text: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  text: {text}\n")
}

/// Runs rrun, and returns the helm commands that it has started for releases.
fn helm_calls(project: &Project, arguments: &str) -> String {
    let log = project.home().join("helm.log");
    std::fs::write(&log, "").unwrap();
    project.rrun(&format!("{arguments} -b ./helm.sh")).succeeds();
    let calls = std::fs::read_to_string(log).unwrap();
    calls.lines().filter(|call| !["version", "env"].contains(call)).collect::<Vec<_>>().join(" ")
}
