//! Helmfiles, values and templates.

use std::os::unix::fs::symlink;

use crate::harness::Project;

fn with_values(name: &str, content: &str) -> Project {
    let helmfile = format!("releases: [{{name: a, chart: ./charts/note, values: [{name}]}}]");
    Project::new().file("helmfile.yaml", &helmfile).bytes(name, content)
}

#[track_caller]
fn assert_refused(name: &str, content: &str, reason: &str) {
    with_values(name, content).rrun("template").fails().stderr_has(reason).stderr_has(&format!("{name}:"));
}

#[test]
fn helmfiles_that_include_each_other_are_named() {
    let project = Project::new()
        .file("helmfile.yaml", "helmfiles: [b.yaml]")
        .file("b.yaml", "helmfiles: [helmfile.yaml]");
    project.rrun("list").fails().stderr_has("include each other: helmfile.yaml -> b.yaml -> helmfile.yaml");
    project.write("helmfile.yaml", "bases: [helmfile.yaml]");
    project.rrun("list").fails().stderr_has("a base cannot have `bases`").stderr_has("helmfile.yaml:1:");
}

#[test]
fn a_cycle_is_found_through_a_link() {
    let project = Project::new()
        .file("helmfile.yaml", "helmfiles: [here/helmfile.yaml]")
        .file("deploy.rhai", "import \"./here/deploy\";");
    symlink(".", project.path("here")).unwrap();
    project.rrun("list").fails().stderr_has("include each other: helmfile.yaml -> here/helmfile.yaml\n");
    project
        .rrun("deploy.rhai list")
        .fails()
        .stderr_has("import each other: deploy.rhai -> here/deploy.rhai\n");
}

#[test]
fn one_helmfile_may_be_linked_into_nested_folders() {
    let project = Project::new()
        .file("helmfile.yaml", "missingFileHandler: Debug\nhelmfiles: [team/helmfile.yaml, own.yaml]")
        .file("team/own.yaml", "releases: [{name: inner, chart: ../charts/note}]");
    symlink("../helmfile.yaml", project.path("team/helmfile.yaml")).unwrap();
    project.rrun("list").succeeds().stdout_has("inner");
}

#[test]
fn helmfiles_that_multiply_are_refused() {
    let project = Project::new().file("40.yaml", "{}");
    for level in 0..40 {
        project.write(&format!("{level}.yaml"), &format!("helmfiles: [{0}.yaml, {0}.yaml]", level + 1));
    }
    project
        .rrun("-f 0.yaml list")
        .fails()
        .stderr_has("loads more than 10000 helmfiles")
        .stderr_has(".yaml:1:");
}

#[test]
fn release_templates_that_inherit_without_end_are_refused() {
    let releases = "releases: [{name: a, chart: ./charts/note, inherit: [{template: t0}]}]";
    let run = |templates: &str| {
        Project::new().file("helmfile.yaml", &format!("{releases}\ntemplates: {{{templates}}}")).rrun("list")
    };
    run("t0: {inherit: [{template: t0}]}").fails().stderr_has("inherit from each other in a cycle: t0 -> t0");
    let level = |n| format!("t{n}: {{inherit: [{}]}}, ", format!("{{template: t{}}}, ", n + 1).repeat(9));
    let run = run(&((0..12).map(level).collect::<String>() + "t12: {}"));
    run.fails().stderr_has("inherit from each other in a cycle: t0 -> t1").stderr_has("helmfile.yaml:2:");
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    assert_refused(
        "v.yaml",
        &format!("a0: &a0 x\n{}", levels.collect::<String>()),
        "aliases expand to more than",
    );
}

#[test]
fn endless_nesting_is_refused() {
    assert_refused("v.yaml", &"[".repeat(100_000), "nests more than 200 levels deep");
    assert_refused("v.gotmpl", &"{{ if true }}".repeat(10_000), "nests more than 250 levels deep");
}

#[test]
fn a_map_that_holds_itself_is_refused() {
    assert_refused("v.yaml", "a: &a {b: *a}", "no anchor `&a` is complete");
    assert_refused("v.gotmpl", "{{ $m := dict }}{{ set $m \"m\" $m | toYaml }}", "this value holds itself");
}

#[test]
fn endless_tpl_and_include_are_refused() {
    assert_refused("v.gotmpl", "{{ tpl (readFile \"v.gotmpl\") . }}", "call each other without end");
    assert_refused(
        "v.gotmpl",
        "{{ define \"a\" }}{{ include \"a\" . }}{{ end }}{{ include \"a\" . }}",
        "call each other without end",
    );
    assert_refused(
        "v.gotmpl",
        "{{ define \"a\" }}{{ template \"a\" }}{{ end }}{{ template \"a\" }}",
        "call each other without end",
    );
}

#[test]
fn a_template_that_loops_or_grows_without_end_is_refused() {
    let project =
        with_values("v.gotmpl", "{{ range 999999999999 }}{{ end }}").env("RRUN_TEMPLATE_TIMEOUT", "1");
    project.rrun("template").fails().stderr_has("still computing after 1 s").stderr_has("v.gotmpl:1:");
    assert_refused("v.gotmpl", "{{ repeat 999999999999 \"x\" }}", "more than 64 MiB");
}

#[test]
fn an_oversized_file_is_refused() {
    let project = with_values("v.yaml", "");
    for name in ["v.yaml", "helmfile.yaml"] {
        std::fs::File::create(project.path(name)).unwrap().set_len(1 << 36).unwrap();
        project.rrun("template").fails().stderr_has(&format!("{name} is larger than 64 MiB"));
    }
}

#[test]
fn a_file_of_too_many_values_is_refused() {
    assert_refused("v.yaml", &format!("a:\n{}", "-\n".repeat(2_100_000)), "holds more than 2000000 values");
}
