//! The lock, the cache and the vendor folder.

use std::fs;
use std::path::PathBuf;

use super::{declaring, publish, with_library};
use crate::harness::Project;

fn cached(project: &Project, file: &str) -> PathBuf {
    let folders = fs::read_dir(project.home().join(".cache/rrun/entries-v1/git")).unwrap();
    folders.map(|folder| folder.unwrap().path().join(file)).find(|path| path.exists()).unwrap()
}

fn empty_cache(project: &Project) {
    fs::remove_dir_all(project.home().join(".cache/rrun")).unwrap();
}

#[test]
fn a_moved_tag_changes_nothing_until_an_update() {
    let project = with_library(&declaring("first"));
    project.rrun("lib update").succeeds().stderr_has("Pinned team at v1");
    let (lock, commit) = (project.read("rrun.lock"), project.tool("git", "-C ../team rev-parse v1").stdout);
    assert!(
        lock.contains("version: 1\n") && lock.contains(commit.trim()) && lock.contains("sha256: "),
        "{lock}"
    );

    publish(&project, "team", &[("web.rhai", &declaring("second"))]);
    empty_cache(&project);
    project.rrun("deploy.rhai list --locked").succeeds().stdout_has("first");
    project.rrun("lib update --locked").fails().stderr_has("not up to date");
    project.rrun("lib update taem").fails().stderr_has("did you mean `team`?");
    assert_eq!(project.read("rrun.lock"), lock);

    project.rrun("lib update team").succeeds().stderr_has("Updated team from v1");
    project.rrun("deploy.rhai list").succeeds().stdout_has("second");
}

#[test]
fn locked_refuses_what_a_plain_run_pins() {
    let project = with_library(&declaring("web"));
    project.rrun("deploy.rhai list --locked").fails().stderr_has("does not pin `team`");
    assert!(!project.path("rrun.lock").exists());
    project.rrun("deploy.rhai list").succeeds().stderr_has("Pinned team");
    project.rrun("deploy.rhai list --locked").succeeds().stderr_is("");

    project.write("rrun.yaml", "libraries: {team: {git: ../team}}");
    project.rrun("deploy.rhai list --locked").fails().stderr_has("does not pin `team` at `HEAD`");
}

#[test]
fn a_warm_cache_needs_no_repository_but_an_update_does() {
    let project = with_library(&declaring("web"));
    project.rrun("lib update").succeeds();
    fs::remove_dir_all(project.path("../team")).unwrap();
    project.rrun("deploy.rhai list").succeeds().stdout_has("web").stderr_is("");
    project.rrun("lib update").fails().stderr_has("cannot fetch");
}

#[test]
fn changed_content_in_the_cache_is_neither_run_nor_pinned() {
    let project = with_library(&declaring("web"));
    project.rrun("lib update").succeeds();
    fs::write(cached(&project, "web.rhai"), declaring("other")).unwrap();
    for command in ["deploy.rhai list", "lib update", "lib vendor"] {
        project.rrun(command).fails().stderr_has("the content of the library `team` has changed");
    }
}

#[test]
fn a_vendored_copy_needs_nothing_else_and_is_checked_too() {
    let project = with_library(&declaring("first"));
    project.rrun("lib vendor").succeeds();
    project.write("rrun_vendor/team/web.rhai", &declaring("edited"));
    project.rrun("deploy.rhai list").fails().stderr_has("has changed").stderr_has("rrun lib vendor");
    project.rrun("lib vendor").succeeds();
    project.rrun("deploy.rhai list").succeeds().stdout_has("first");

    publish(&project, "team", &[("web.rhai", &declaring("second"))]);
    project.rrun("lib update").succeeds();
    empty_cache(&project);
    fs::remove_dir_all(project.path("../team")).unwrap();
    project.rrun("deploy.rhai list --locked").succeeds().stdout_has("second");
    assert!(!project.path("rrun_vendor/team/.git").exists());
}

#[test]
fn building_a_librarys_chart_leaves_its_content_as_pinned() {
    let project = with_library(r#"fn app() { release(#{ name: "web", chart: module_path("outer") }); }"#);
    let outer = "{apiVersion: v2, name: outer, version: 1.0.0, \
                 dependencies: [{name: inner, version: 1.0.0, repository: 'file://../inner'}]}";
    let files = [
        ("outer/Chart.yaml", outer),
        ("inner/Chart.yaml", "{apiVersion: v2, name: inner, version: 1.0.0}"),
        ("inner/templates/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: inner}}"),
    ];
    publish(&project, "team", &files);
    for then in ["lib vendor", "lib list"] {
        project.rrun("deploy.rhai template").succeeds().stdout_has("name: inner");
        project.rrun("deploy.rhai deps").succeeds();
        project.rrun(then).succeeds();
    }
}
