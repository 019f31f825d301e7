//! `rrun check` and `rrun create`.

use crate::harness::{HttpServer, Project, Response};

fn with_test(script: &str, test: &str) -> Project {
    Project::new().file("deploy.rhai", script).file("deploy_test.rhai", test)
}

const WEB: &str = r#"release(#{ name: "web", chart: "./charts/note", values: [#{ text: "hi", size: 1 }] });"#;

#[test]
fn the_standard_library_passes_its_tests() {
    Project::copy_of("stdlib/tests").rrun("check").succeeds().stdout_has(" passed, 0 failed");
}

#[test]
fn importing_the_standard_library_declares_nothing() {
    // Declaring anything in a test itself is an error.
    let modules = ["crds", "environments", "namespaces", "notify", "policies", "releases", "waits"];
    let imports = modules.map(|name| format!("import \"std/{name}\" as {name};\n")).concat();
    with_test("", &format!("{imports} fn test_imports() {{}}")).rrun("check").succeeds();
    with_test("", &format!("{imports} fn test_declares() {{ environments::strict(); }}"))
        .rrun("check")
        .exits(1)
        .stdout_has("declares nothing in a test itself");
}

#[test]
fn a_failure_shows_its_line_and_a_diff_and_the_other_tests_still_run() {
    let test = r#"
        fn test_size() {
            assert_eq(load("deploy.rhai").values("web"), #{ text: "hi", size: 2 });
        }
        fn test_order() { assert_eq(load("deploy.rhai").order(), ["web"]); }
    "#;
    let run = with_test(WEB, test).rrun("check");
    run.exits(1).stdout_has("FAIL deploy_test.rhai test_size").stdout_has("deploy_test.rhai:2:5");
    run.stdout_has("-size: 2").stdout_has("+size: 1").stdout_has("ok   deploy_test.rhai test_order");
    run.stdout_has("1 passed, 1 failed");
    with_test(WEB, test)
        .rrun("check deploy_test.rhai --only order")
        .succeeds()
        .stdout_has("1 passed, 0 failed");
}

#[test]
fn checking_nothing_is_a_failure() {
    Project::new().rrun("check").exits(1).stderr_has("there is no *_test.rhai file in .");
    with_test("", "fn helper() {}").rrun("check").exits(1).stdout_has("has no tests");
    with_test("", "fn test_a(x) {}").rrun("check").exits(1).stdout_has("must have no parameters");
    with_test("", "fn test_a() {}").rrun("check --only b").exits(1);
    with_test("", "fn test_a() { 1 == 2 }").rrun("check").exits(1).stdout_has("returns false");
}

#[test]
fn assert_fails_wants_a_failure_and_the_right_one() {
    let test = r#"
        fn test_none() { assert_fails(|| 1); }
        fn test_other() { assert_fails(|| { throw "pears"; }, "apples"); }
    "#;
    with_test("", test)
        .rrun("check")
        .exits(1)
        .stdout_has("but it did not")
        .stdout_has("error: pears")
        .stdout_has("0 passed");
}

#[test]
fn a_fired_hook_carries_nothing_out() {
    let server = HttpServer::new(|_| Response::ok(""));
    let script = format!(
        r#"{WEB} on("presync", |ctx| {{
            ctx.exec(["touch", "ran"]); ctx.http(#{{ url: "{}" }}); ctx.kube.delete("secret", "old");
            sleep("1h");
        }});"#,
        server.url()
    );
    let test = r#"fn test_calls() {
        assert_eq(load("deploy.rhai").fire("presync", "web").map(|c| c.name), ["exec", "http", "kube.delete", "sleep"]);
    }"#;
    let project = with_test(&script, test);
    project.rrun("check").succeeds();
    assert!(!project.path("ran").exists() && server.requests().is_empty());
}

#[test]
fn a_fired_hook_fails_where_the_real_one_would() {
    let test = r#"
        fn fired(event, hook, options) {
            load(|| { release(#{ name: "web", chart: "./x" }); on(event, hook); }).fire(event, "web", options)
        }
        fn test_faults() {
            assert_fails(|| fired("prepare", |ctx| ctx.kube.delete("a", "b"), #{}), "not allowed in a prepare hook");
            assert_fails(|| fired("presync", |ctx| ctx.exec(["x"], #{ stdn: "" }), #{}), "unknown key `stdn`");
            assert_fails(|| fired("presync", |ctx| ctx.kube.install_crds("no.yaml"), #{}), "does not exist");
            assert_fails(|| fired("presync", |ctx| ctx.exec(["x"]), #{ answers: #{ exec: #{ code: 3 } } }), "exits with 3");
            assert_fails(|| fired("presync", |ctx| 1, #{ answers: #{ "kube.gte": 1 } }), "no call `kube.gte`");
            let by_name = #{ answers: #{ "kube.get": |args| #{ name: args[1] } } };
            fired("presync", |ctx| assert_eq(ctx.kube.get("pod", "p").name, "p"), by_name);
        }
    "#;
    with_test("", test).rrun("check").succeeds();
}

#[test]
fn a_test_gives_the_values_and_the_variables() {
    let script = r#"
        let site = environments(#{ default: #{ size: 1 } });
        release(#{ name: env_var("APP", "none"), chart: "./charts/note", values: [site] });
    "#;
    let test = r#"fn test_options() {
        assert_eq(load("deploy.rhai").order(), ["none"]);
        let project = load("deploy.rhai", #{ values: #{ size: 7 }, variables: #{ APP: "given" } });
        assert_eq(project.values("given"), #{ size: 7 });
    }"#;
    with_test(script, test).env("APP", "of-the-shell").rrun("check").succeeds();
}

#[test]
fn load_is_only_for_tests() {
    with_test("load(\"deploy.rhai\");", "").rrun("deploy.rhai list").fails().stderr_has("only for tests");
}

#[test]
fn a_created_project_passes_its_tests_and_renders_under_both_tools() {
    let project = Project::new();
    project.rrun("create shop").succeeds();
    project.rrun("check shop").succeeds().stdout_has("2 passed");
    project.rrun("shop/deploy.rhai -e production template").succeeds().stdout_has("Good day, team blue");
    project.helmfile("-f shop/helmfile.yaml template").succeeds().stdout_has("greeting: \"Hello\"");
}

#[test]
fn beside_a_helmfile_create_adds_a_script_that_changes_nothing() {
    let helmfile = "releases: [{name: web, chart: ./charts/note}]";
    let project = Project::new().file("helmfile.yaml", helmfile);
    project.rrun("create").succeeds();
    project.rrun("check").succeeds();
    project.rrun("deploy.rhai template").succeeds().stdout_is(&project.rrun("template").stdout);

    project.write("deploy.rhai", "// mine");
    project.rrun("create").fails().stderr_has("exist already: deploy.rhai");
    assert_eq!(project.read("deploy.rhai"), "// mine");
    project.rrun("create --force").succeeds();
    assert_eq!(project.read("helmfile.yaml"), helmfile);
}

#[test]
fn ctx_and_a_project_can_be_used_inside_their_own_method_chains() {
    let script = format!(
        r#"{WEB} on("presync", |ctx| ctx.kube.list("pod").map(|pod| ctx.kube.delete("pod", pod.name)));"#
    );
    let test = r#"fn test_chains() {
        let project = load(|| ());
        project = load("deploy.rhai");
        assert_eq(project.releases().map(|r| project.values(r.name).size), [1]);
        let calls = project.fire("presync", "web", #{ answers: #{ "kube.list": [#{ name: "old" }] } });
        assert_eq(calls[1].args, ["pod", "old"]);
    }"#;
    with_test(&script, test).rrun("check").succeeds();
}
