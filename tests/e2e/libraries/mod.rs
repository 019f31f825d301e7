//! Script libraries, from git repositories beside the project.

mod permissions;
mod pinning;

use crate::harness::Project;

const MANIFEST: &str = "libraries: {team: {git: ../team, ref: v1}}";
const SCRIPT: &str = r#"import "team/web" as web; web::app();"#;

/// A module whose `app` declares a release of that name.
fn declaring(name: &str) -> String {
    format!(r#"fn app() {{ release(#{{ name: "{name}", chart: "./charts/note" }}); }}"#)
}

/// Commits files to the repository `../<name>`, and moves the tag `v1` there.
fn publish(project: &Project, name: &str, files: &[(&str, &str)]) {
    files.iter().for_each(|(path, text)| project.write(&format!("../{name}/{path}"), text));
    for step in ["init -q", "add -A", "commit -qm change", "tag -f v1"] {
        project
            .tool("git", &format!("-C ../{name} -c user.name=test -c user.email=test@example.com {step}"))
            .succeeds();
    }
}

fn with_library(module: &str) -> Project {
    let project = Project::new().file("rrun.yaml", MANIFEST).file("deploy.rhai", SCRIPT);
    publish(&project, "team", &[("web.rhai", module)]);
    project
}

#[test]
fn the_shared_library_example_passes_its_tests_and_deploys() {
    let project = Project::example("shared-library");
    project.rrun("check").succeeds();
    project.rrun("teams/search/deploy.rhai -e production template").succeeds().stdout_has("name: search-fr");
    project.rrun("teams/cart/deploy.rhai -e production --sandbox").succeeds().stdout_has("cart/cart-ui");
    project.rrun("teams/cart/deploy.rhai -e production --sandbox destroy").fails().stderr_has("is protected");
}

#[test]
fn an_error_in_a_library_shows_the_call_chain() {
    let project = with_library("import \"./inner\" as inner;\nfn app() { inner::check(); }");
    publish(&project, "team", &[("inner.rhai", "fn check() {\n\n throw \"no such size\"; }")]);
    let run = project.rrun("deploy.rhai list");
    run.fails()
        .stderr_has("no such size")
        .stderr_has("inner.rhai:3")
        .stderr_has("web.rhai:2")
        .stderr_has("deploy.rhai:1");
}

#[test]
fn an_error_in_the_standard_library_points_at_the_caller() {
    let script = "import \"std/namespaces\" as namespaces;\nnamespaces::mesh(\"a\", \"isto\");";
    Project::new()
        .file("deploy.rhai", script)
        .rrun("deploy.rhai list")
        .fails()
        .stderr_has("--> deploy.rhai:2");
}

#[test]
fn a_wrong_import_names_what_there_is() {
    let project = with_library(&declaring("web"));
    for (import, hint) in [("taem/web", "`team`"), ("team/wbe", "`team/web`"), ("std/crd", "`std/crds`")] {
        project.write("deploy.rhai", &format!("import \"{import}\" as it;"));
        project.rrun("deploy.rhai list").fails().stderr_has(&format!("did you mean {hint}?"));
    }
}

#[test]
fn a_faulty_manifest_is_refused_at_its_line() {
    let project = with_library(&declaring("web"));
    for (manifest, problem) in [
        ("version: 2", "has the format 2"),
        ("{minRrunVersion: 99.0.0, later: key}", "this project needs rrun 99.0.0 or later"),
        ("libraries: {team: {git: ../team, rev: v1}}", "unknown key `rev`"),
        ("libraries: {team: {git: ../team, path: x}}", "either `git` or `path`"),
        ("libraries: {team: {git: ../team, allow: [exce]}}", "did you mean `exec`?"),
        ("libraries: {team: {git: ../team, dir: ../..}}", "leads out of it"),
        ("libraries: {team: {git: ../team, dir: lib}}", "has no folder `lib`"),
        ("libraries: {team: {git: ../team, ref: v9}}", "has no branch, tag or commit `v9`"),
        ("libraries: {std: {path: charts}}", "name of the standard library"),
    ] {
        project.write("rrun.yaml", manifest);
        project.rrun("deploy.rhai list").fails().stderr_has(problem).stderr_has("rrun.yaml:1");
    }
    assert!(!project.path("rrun.lock").exists());
}

#[test]
fn a_library_states_the_least_rrun_that_it_needs() {
    let project = with_library(&declaring("web"));
    publish(&project, "team", &[("rrun.yaml", "minRrunVersion: 99.1")]);
    project.rrun("lib update").fails().stderr_has("the library `team` needs rrun 99.1 or later");
}

#[test]
fn a_library_has_libraries_of_its_own_which_the_project_pins() {
    let project = with_library(r#"import "base/web" as base; fn app() { base::app(); }"#);
    publish(&project, "base", &[("lib/web.rhai", &declaring("from-base"))]);
    let manifest =
        format!("libraries: {{base: {{git: {}, ref: v1, dir: lib}}}}", project.path("../base").display());
    publish(&project, "team", &[("rrun.yaml", &manifest)]);
    project.rrun("deploy.rhai list").succeeds().stdout_has("from-base");
    assert!(project.read("rrun.lock").contains("team/base:"));
    project.rrun("lib list").succeeds().stdout_has("team/base");

    project.write("deploy.rhai", r#"import "base/web" as web;"#);
    project.rrun("deploy.rhai list").fails().stderr_has("there is no library `base`");
}

#[test]
fn libraries_that_name_each_other_are_refused() {
    let project = Project::new()
        .file("rrun.yaml", "libraries: {a: {path: a}}")
        .file("a/rrun.yaml", "libraries: {b: {path: ../b}}")
        .file("b/rrun.yaml", "libraries: {a: {path: ../a}}");
    project.rrun("lib list").fails().stderr_has("`a/b/a` is `a` again");
}

#[test]
fn a_script_in_a_folder_finds_the_manifest_above_it() {
    let project = with_library(&declaring("web")).file("shop/deploy.rhai", SCRIPT);
    project.rrun("shop/deploy.rhai list").succeeds().stdout_has("web");
    assert!(project.path("rrun.lock").exists());
}

#[test]
fn names_in_a_library_do_not_get_in_a_scripts_way() {
    let project = with_library("fn merge(a, b) { throw `theirs`; } fn name() {} fn run(f) { f.call() }");
    let script = r#"
        import "team/web" as web; import "std/releases" as releases;
        fn twice(n) { n * 2 }
        let defaults = #{ chart: "./charts/note" };
        let name = "web";
        releases::matrix(#{ n: [1].map(twice) }, |each| merge(defaults, #{ name: `${name}-${each.n}` }));
        print(web::run(|| `called for ${name} ${[2].map(twice)}`));
        on("prepare", |ctx| print(merge(defaults, #{ chart: name }).chart + " is prepared"));
    "#;
    project.write("deploy.rhai", script);
    let run = project.rrun("deploy.rhai template");
    run.succeeds().stdout_has("name: web-2").stderr_has("called for web [4]").stderr_has("web is prepared");
}

const DOCUMENTED: &str = r#"/// Declares one web application.
fn app(image) {
    release(#{ name: "shop", chart: module_path("chart"), values: [#{ image: image }, "absent.yaml"] });
}"#;

#[test]
fn a_library_is_shown_by_its_name_with_the_line_that_called_it() {
    let project =
        with_library(DOCUMENTED).file("deploy.rhai", "import \"team/web\" as site;\nsite::app(\"a:1\");");
    publish(&project, "team", &[("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")]);
    let explained = project.rrun("deploy.rhai explain shop");
    explained.succeeds().stdout_has("team/web.rhai:3, called from deploy.rhai:2").stdout_has("team/chart");
    explained.stdout_lacks("entries-v1");
    let run = project.rrun("deploy.rhai template");
    run.fails().stderr_has("--> team/web.rhai:3").stderr_has("deploy.rhai:2").stderr_lacks("entries-v1");
    for topic in ["team", "team/web", "site::app"] {
        let help = project.answering(&format!(":help {topic}"), "deploy.rhai repl");
        help.succeeds().stdout_is("site::app(image)\n  Declares one web application.\n");
    }
}
