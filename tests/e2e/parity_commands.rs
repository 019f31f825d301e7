//! Helmfile and rrun run the same commands, and must print and write the same.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{Project, for_each_helm};
use crate::parity::same_output;

type Files = BTreeMap<PathBuf, String>;

fn files_in(folder: &Path) -> Files {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => files_in(&path),
        false => [(path.clone(), fs::read_to_string(path).unwrap())].into(),
    };
    paths.flat_map(read).collect()
}

/// The same new files, with the same content. They are removed again.
#[track_caller]
fn same_files(project: &Project, arguments: &str) {
    let before = files_in(&project.path(""));
    let [expected, written] = [Project::helmfile, Project::rrun].map(|tool| {
        tool(project, arguments).succeeds();
        let mut written = files_in(&project.path(""));
        written.retain(|path, _| !before.contains_key(path));
        written.keys().for_each(|path| fs::remove_file(path).unwrap());
        written.retain(|path, _| !path.ends_with(".rrun-files"));
        written
    });
    assert!(!expected.is_empty(), "`{arguments}` writes nothing");
    assert_eq!(written, expected, "{arguments}");
}

fn chain() -> Project {
    Project::new().file(
        "helmfile.yaml",
        "
        releases:
          - {name: z, chart: ./charts/note, needs: [m], labels: {group: one}}
          - {name: y, chart: ./charts/note, labels: {group: one}, set: [{name: text, value: 'a,b {c}'}]}
          - {name: m, chart: ./charts/note, needs: [k], values: [{text: yes}]}
          - {name: b, chart: ./charts/note, needs: [k], labels: {group: one}}
          - {name: k, chart: ./charts/note}
          - {name: off, chart: ./charts/note, installed: false}
        ",
    )
}

/// A nested file in a folder of its own, and a folder of two files. `more.yaml` is in two places.
fn folders() -> Project {
    let release = |name: &str| format!("releases: [{{name: {name}, namespace: n, chart: ../charts/note}}]");
    Project::new()
        .file("helmfile.yaml", "helmfiles: [sub/one.yaml]\nreleases: [{name: top, chart: ./charts/note}]")
        .file("sub/one.yaml", &release("one"))
        .file("several/a.yaml", &release("a"))
        .file("several/b.yaml", &release("b"))
        .file("more.yaml", "text: top\n80: web\n")
        .file("sub/more.yaml", "text: sub\n")
}

#[test]
fn template_prints_the_same_bytes_in_the_same_order() {
    for_each_helm(|helm| {
        let project = chain().helm(helm);
        for arguments in ["template", "-l group=one template", "-l name=z template --include-needs"] {
            same_output(&project, arguments).succeeds();
        }
    });
}

#[test]
fn show_dag_prints_the_same_groups() {
    same_output(&chain(), "show-dag").succeeds();
}

#[test]
fn no_matching_release_exits_alike() {
    let project = chain();
    same_output(&project, "-l name=none list").exits(3);
    same_output(&project, "-l name=none template").exits(3);
    same_output(&project, "-l name=none --allow-no-matching-release list --output json").succeeds();
    same_output(&project, "-e none --allow-no-matching-release template")
        .stderr_has("`none` is not declared");
}

#[test]
fn output_lands_in_the_same_folders() {
    let project = folders();
    for file in ["helmfile.yaml", "sub/one.yaml", "several"] {
        same_files(&project, &format!("-f {file} template --output-dir out"));
        same_files(&project, &format!("-f {file} write-values --values more.yaml"));
    }
    let folder = "{{ .OutputDir }}/{{ .Environment.Name }}/{{ .State.Path }}/{{ .Release.Namespace }}";
    same_files(&project, &format!("template --output-dir out --output-dir-template '{folder}'"));
    same_files(&project, "fetch --output-dir out");
    same_output(&project, "template --output-dir out").stdout_is("");
}

#[test]
fn paths_on_the_command_line_start_in_the_same_folders() {
    let project = folders();
    same_output(&project, "template --values more.yaml").stdout_has("\"sub\"").stdout_has("\"top\"");
    same_output(&project, "-f sub/one.yaml --state-values-file more.yaml print-env").stdout_has("text: sub");
    same_output(&project, "-f several --sequential-helmfiles --state-values-file more.yaml template")
        .succeeds();
}

#[test]
fn commands_that_ignore_needs_are_not_stopped_by_them() {
    let project =
        Project::new().file("helmfile.yaml", "releases: [{name: a, chart: ./charts/note, needs: [gone]}]");
    same_files(&project, "write-values");
    same_files(&project, "fetch --output-dir out");
    project.write("helmfile.yaml", "releases: [{name: a, chart: ./charts/note, condition: gone.enabled}]");
    same_output(&project, "print-env").succeeds();
}

fn with_hooks() -> Project {
    let data = "{{ .Event.Name }} {{ .HelmfileCommand }} {{ .Event.Error }} {{ .Environment.Name }} {{ .Namespace }}";
    let release = "{{ .Release.Name }} {{ .Release.Labels }} {{ .Release.Wait }} {{ (first .Release.SetValues).Value }}";
    let events = "[prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup]";
    let hook = |events: &str, text: &str| {
        format!("[{{events: {events}, command: sh, args: [-c, 'echo \"{text}\" >> log']}}]")
    };
    let (of_file, of_release) =
        (hook("[prepare, cleanup]", &format!("file {data}")), hook(events, &format!("{release} {data}")));
    Project::new().file(
        "helmfile.yaml",
        &format!(
            "
            hooks: {of_file}
            releases:
              - name: web
                namespace: $NS
                chart: ./charts/note
                set: [{{name: text, value: hi}}]
                hooks: {of_release}
            "
        ),
    )
}

#[test]
fn reading_commands_fire_the_same_hooks_with_the_same_data() {
    let project = with_hooks();
    for arguments in ["template", "-n forced lint", "list"] {
        same_files(&project, arguments);
    }
}

#[test]
fn sync_and_destroy_fire_the_same_hooks_with_the_same_data() {
    let project = with_hooks().cluster();
    let [expected, fired] = [Project::helmfile, Project::rrun].map(|tool| {
        project.write("log", "");
        tool(&project, "sync").succeeds();
        tool(&project, "destroy").succeeds();
        project.read("log")
    });
    assert!(expected.contains("postuninstall"), "{expected}");
    // Helmfile's `destroy` leaves a release that it has prepared without its `cleanup`.
    let (added, rest): (Vec<_>, Vec<_>) = fired.lines().partition(|line| line.contains("cleanup delete"));
    assert_eq!((added.len(), rest), (1, expected.lines().collect()), "{fired}");
}
