//! Mistakes that must stop a run, and the documented uses of `()` that must not.

use super::JUST_LOAD;
use crate::harness::Project;

const SITE: &str =
    r#"let v = #{ domain: "example.com", tls: #{ enabled: true }, nothing: (), hosts: ["a"] };"#;

fn run(code: &str, arguments: &str) -> crate::harness::Run {
    Project::new().script(&format!("{SITE}\n{code}"), arguments)
}

#[test]
fn a_missing_key_names_itself_the_near_key_and_where_it_is_used() {
    let code = "let domain = v.domian;\nrelease(#{ name: \"a\", chart: \"./charts/note\",\n  values: [#{ text: domain }] });";
    insta::assert_snapshot!(run(code, "template").transcript(), @r#"
    exit code 1
    --- stdout
    --- stderr
    error: this map has no key `domian`
     --> deploy.rhai:2:16
      |
    2 | let domain = v.domian;
      |                ^^^^^^
      |
     ::: deploy.rhai:4:15
      |
    4 |   values: [#{ text: domain }] });
      |               ---- used here
      |
      = help: did you mean `domain`?
      = help: if the key is optional, give it a default with `??`, or leave it unset with `?? ()`
    "#);
}

#[test]
fn a_missing_key_stops_the_run_wherever_it_ends_up() {
    let release = |keys: &str| format!(r#"release(#{{ name: "a", chart: "./charts/note", {keys} }});"#);
    let plain = release("");
    for code in [
        "print(`a.${v.domian}`);".into(),
        r#"print("a." + v.domian);"#.into(),
        r#"print(v["domian"] + ".a");"#.into(),
        r#"let key = "domian"; let text = "a"; text += v[key];"#.into(),
        r#"let text = v.domian; text += "a";"#.into(),
        "print(v.domian.to_string());".into(),
        "print(`${[v.domian]}`);".into(),
        "print(v.domian.len());".into(),
        "print(v.domian.inner);".into(),
        "print(v.domian[0]);".into(),
        "v.domian.inner = 1;".into(),
        "if v.domian { }".into(),
        "if !v.domian { }".into(),
        "[v].filter(|site| site.domian);".into(),
        "print(`${v?.domian}`);".into(),
        r#"if v.domian == "example.com" { }"#.into(),
        r#"let domain = v.domian; if "a" != domain { }"#.into(),
        r#"if v.domian in ["a"] { }"#.into(),
        r#"switch v.domian { "a" => 1, _ => 2 }"#.into(),
        "if true && v.domian { }".into(),
        "for host in v.domian { }".into(),
        "print(v.domian * 2);".into(),
        "print([v.domian].join(\",\"));".into(),
        "print(to_json(#{ a: v.domian }));".into(),
        "print(merge(#{}, v.domian));".into(),
        "print(sprig::upper(v.domian));".into(),
        "print(`${v.absent ?? v.domian}`);".into(),
        "fn pass(x) { x } print(`${pass(v.domian)}`);".into(),
        "helmfile(v.domian);".into(),
        "namespace(\"a\", #{ labels: #{ a: v.domian } });".into(),
        "on(\"presync\", v.domian, |ctx| 1);".into(),
        release("kubeContext: v.domian"),
        release("version: v.domian"),
        release("needs: [v.domian]"),
        release("values: [|ctx| #{ text: v.domian }]"),
        format!("{plain} transform(|r| {{ r.namespace = v.domian; r }});"),
        format!("{plain} patch(|o| {{ o.metadata.labels.site = v.domian; o }});"),
    ] {
        run(&code, "template")
            .fails()
            .stderr_has("no key `domian`")
            .stderr_has("did you mean `domain`?")
            .stderr_has("deploy.rhai:2");
    }
}

#[test]
fn the_documented_ways_to_test_for_a_key_work() {
    let code = r#"
        print(v.port ?? 80);
        print(v.mesh?.mode ?? "off");
        print(["port" in v, v.port == (), v.port != (), v.port > 1, type_of(v.port), default(v.port, 1)]);
        print(switch v.port { () => "none", _ => "some" });
        print(to_json(#{ written: (), null_in_data: v.nothing, optional: v.port ?? (), chained: v.mesh?.mode }));
        print([v.port == 80, v.domian == (), (v.domian ?? "") == "a"]);
        v.port = 1; v["tls"]["issuer"] = "ours"; let key = "more"; v[key] = 2; v.mesh?.mode = "on";
        print(`${v.port} ${v.tls.issuer} ${v.more} ${"mesh" in v}`);
        try { print(`${v.absent}`); } catch (error) { print(error); }
    "#;
    run(code, JUST_LOAD).succeeds().stderr_is(
        r#"
        80
        off
        [false, true, false, false, "()", 1]
        none
        {"chained":null,"null_in_data":null,"optional":null,"written":null}
        [false, true, false]
        1 ours 2 false
        this map has no key `absent`
        "#,
    );
}

#[test]
fn a_key_that_is_missing_for_want_of_an_environment_says_so() {
    let code = "print(`${environments(#{ staging: #{ tag: 1 } }).tag}`);";
    run(code, "list").fails().stderr_has("pass -e with one of staging");
}

#[test]
fn a_written_nothing_in_late_values_removes_the_charts_value() {
    let code = r#"release(#{ name: "a", chart: "./charts/note", values: [#{ text: "early" }, |ctx| #{ text: () }] });"#;
    run(code, "template").succeeds().stdout_lacks("early");
}

#[test]
fn the_result_of_a_function_that_works_in_place_stops_the_run() {
    for (code, name) in [
        (r#"print(to_json("a, b".split(",").map(|host| host.trim())));"#, "trim"),
        (r#"print(`${v.domain.replace(".", "-")}`);"#, "replace"),
        (r#"print(v.domain.trim().to_upper());"#, "trim"),
        (r#"print("a" + trim(v.domain));"#, "trim"),
        (r#"for host in v.hosts.sort() { }"#, "sort"),
        (r#"print(to_yaml(#{ hosts: v.hosts.push("b") }));"#, "push"),
    ] {
        run(code, JUST_LOAD).fails().stderr_has(&format!("`{name}` changes a variable in place"));
    }
    run(r#"v.domain.replace(".", "-"); print(v.domain);"#, JUST_LOAD).succeeds().stderr_is("example-com\n");
}

#[test]
fn a_function_that_exists_nowhere_is_found_on_loading() {
    for (code, message) in [
        (r#"on("postsync", |ctx| ctx.kube.lable_namespace("a", #{}));"#, "did you mean `label_namespace`?"),
        ("let twice = |x| 2 * x; on_finish(|ctx| twice(1));", "`twice.call(...)`"),
        (r#"fn later() { to_jsn(1) }"#, "did you mean `to_json`?"),
        (r#"on_finish(|ctx| [1].map(|x| nindent(2, x)));"#, "`sprig::nindent`"),
        (r#"on_finish(|ctx| sprig::trunk(1, "a"));"#, "did you mean `trunc`?"),
        (
            r#"import "std/waits" as waits; on_finish(|ctx| waits::rolout(ctx, "a"));"#,
            "did you mean `rollout`?",
        ),
        (r#"import "std/waits" as waits; on_finish(|ctx| waits::rollout("a"));"#, "takes 2 arguments"),
        (
            r#"import "std/waits" as waits; on_finish(|ctx| wait::rollout(ctx, "a"));"#,
            "no module is imported as `wait`",
        ),
    ] {
        run(code, JUST_LOAD).fails().stderr_has(message).stderr_has("deploy.rhai:2");
    }
    let in_a_map = r#"let tools = #{ greet: || "hello" }; on_finish(|ctx| tools.greet()); if is_def_fn("extra", 0) { extra() }"#;
    run(in_a_map, JUST_LOAD).succeeds().stderr_is("");
}

#[test]
fn a_version_keeps_its_digits_or_is_refused() {
    let declare =
        |version: &str| format!(r#"release(#{{ name: "a", chart: "./charts/note", version: {version} }});"#);
    for version in ["1.10", "#{ pinned: 1.10 }.pinned", "`${1.10}`", r#"from_yaml("v: 1.10").v"#] {
        assert_eq!(run(&declare(version), "list --output json").json()[0]["version"], "1.10", "{version}");
    }
    let project = Project::new().file("site.yaml", "pinned: 1.10");
    let site = r#"let v = environments(#{ default: #{ values: ["site.yaml"] } });"#;
    for version in ["v.pinned", "`${v.pinned}`", r#"`` + v.pinned"#, "v.pinned.to_string()"] {
        let script = format!("{site} {}", declare(version));
        project.write("site.yaml", "pinned: 1.10");
        assert_eq!(project.script(&script, "list --output json").json()[0]["version"], "1.10", "{version}");
        project.write("site.yaml", "{pinned: 1.10, ratio: 1.1}");
        project.script(&script, "list").fails().stderr_has("in quotes");
    }
}

#[test]
fn a_slip_in_a_guards_selector_stops_the_run() {
    let db = r#"release(#{ name: "db", chart: "./charts/note", labels: #{ tier: "data" } });"#;
    for guard in [
        r#"import "std/policies" as policies; policies::protect("teir=data");"#,
        r#"prevent_pruning("teir=data");"#,
        r#"ignore_differences("teir=data", #{ kind: "ConfigMap", paths: ["data"] });"#,
    ] {
        run(&format!("{db} {guard}"), "template")
            .fails()
            .stderr_has("did you mean `tier`?")
            .stderr_has("deploy.rhai:2");
    }
}

#[test]
fn a_misspelt_context_or_schema_keyword_stops_the_run() {
    run(r#"environments(#{ default: #{ a: 1, kubeContxt: "west" } });"#, "list")
        .fails()
        .stderr_has("choose no context");
    let schema = r#"validate(#{}, #{ properties: #{ a: #{ requierd: ["b"] } } });"#;
    run(schema, "list").fails().stderr_has("did you mean `required`?");
}

#[test]
fn a_reserved_word_as_a_functions_name_is_called_that() {
    run("fn default(a, b) { a }", JUST_LOAD).fails().stderr_has("`default` is a reserved word");
}

#[test]
fn on_finish_hears_of_a_failure_in_the_checks() {
    let script = r#"
        release(#{ name: "a", namespace: "$NS", chart: "./charts/note", values: ["absent.yaml"] });
        on_start(|ctx| print("started"));
        on_finish(|ctx| print(`told: ${ctx.error}`));
    "#;
    let run = Project::new().cluster().script(script, "apply");
    run.fails().stderr_lacks("started\n").stderr_has(
        "told: stopped before deploying anything: a failed: the values file `absent.yaml` does not exist",
    );
}
