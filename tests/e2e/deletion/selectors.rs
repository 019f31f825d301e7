//! A misspelt label key in a selector uninstalls nothing.

use crate::harness::Project;

const RELEASES: &str = "
    releases:
      - {name: db, namespace: $NS, chart: ./charts/note, labels: {tier: data}}
      - {name: web, namespace: $NS, chart: ./charts/note, labels: {tier: web}}
";

#[test]
fn destroy_refuses_a_label_key_that_no_release_has() {
    let project = Project::new()
        .cluster()
        .file("helmfile.yaml", RELEASES)
        .file("top.yaml", "helmfiles: [{path: helmfile.yaml, selectors: [teir!=data]}]");
    project.rrun("sync").succeeds();
    insta::assert_snapshot!(project.rrun("destroy -l teir!=data").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    error: no release has the label `teir` of the selector `teir!=data`
     |
     = help: did you mean `tier`?
     = help: correct or remove that term; the releases have the labels chart, name, namespace, tier
    ");
    project.rrun("destroy -l name=web -l teir=web").fails().stderr_has("no release has the label `teir`");
    project.rrun("-f top.yaml destroy").fails().stderr_has("top.yaml:1").stderr_has("did you mean `tier`?");
    project.helm_cli("list -q -n $NS").stdout_is("db\nweb\n");
    project.rrun("destroy -l tier!=data").succeeds().outcomes_are("$NS/web changed");
}

#[test]
fn sync_refuses_such_a_key_only_where_it_selects_a_removal() {
    let project = Project::new().cluster().file("helmfile.yaml", RELEASES);
    project.rrun("sync -l teir!=data").succeeds();
    project.write("helmfile.yaml", &RELEASES.replace("name: db,", "name: db, installed: false,"));
    project
        .rrun("sync -l teir!=data")
        .fails()
        .stderr_has("it selects `$NS/db`, which has `installed: false`");
    project.rrun("sync -l teir!=data,name=web").succeeds().outcomes_are("$NS/web changed");
    project.helm_cli("list -q -n $NS").stdout_is("db\nweb\n");
}
