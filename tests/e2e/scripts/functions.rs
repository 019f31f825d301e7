//! The everyday functions, and those that lead from a script to templates.

use super::JUST_LOAD;
use crate::harness::Project;

#[test]
fn text_functions_give_what_they_document() {
    let script = r#"
        print(["a", 1, 1.10, true].join(","));
        print(["shop".matches("^[a-z]+$"), "Shop".matches("^[a-z]+$")]);
        print(sha256("abc"));
        print(`${b64enc("é")} ${b64dec("w6k=")}`);
        print([semver_compare(">=1.2", "1.10.0"), semver_compare("~1.2", "v1.3.0")]);
        print([default(env_var("UNSET"), "dev"), default("", 1), default(false, 1), default(0, 1)]);
        print(required_env("REGION"));
        print(`${sprig::trunc(3, "abcdef")} ${sprig::default("x", #{}.absent)} ${sprig::printf("%03d-%s", 7, "a")}`);
        print(to_json(sprig::pick(#{ a: [1], b: 2 }, "a")));
    "#;
    Project::new().env("REGION", "north").script(script, JUST_LOAD).succeeds().stderr_is(
        r#"
        a,1,1.10,true
        [true, false]
        ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
        w6k= é
        [true, false]
        ["dev", 1, false, 0]
        north
        abc x 007-a
        {"a":[1]}
        "#,
    );
}

#[test]
fn bad_input_and_impure_functions_are_refused() {
    for (code, message) in [
        (r#"required_env("EMPTY")"#, "the variable EMPTY is not set"),
        (r#"b64dec("not base64")"#, "the text is not Base64"),
        (r#""a".matches("(")"#, "deploy.rhai:1"),
        (r#"semver_compare(">=1", "one")"#, "deploy.rhai:1"),
        (r#"[[1]].join(",")"#, "one item is a list"),
        (r#"sprig::trunc("abc", 1)"#, "needs an int as its argument 1"),
        (r#"sprig::env("HOME")"#, "cannot call the template function `env`"),
        (r#"sprig::exec("true", [])"#, "cannot call the template function `exec`"),
        ("sprig::randAlpha(3)", "draws at random"),
        ("sprig::now()", "uses the clock"),
    ] {
        Project::new().env("EMPTY", "").script(code, JUST_LOAD).fails().stderr_has(message);
    }
}

#[test]
fn what_is_made_of_a_secret_is_hidden() {
    let script = r#"
        let token = secret("Y29ycmVjdC1ob3JzZQ==");
        print(`${b64dec(token)} ${sha256(token)} ${sprig::trunc(12, token)} ${required_env("API_TOKEN")}`);
    "#;
    let project = Project::new().env("API_TOKEN", "battery-staple");
    project.script(script, JUST_LOAD).succeeds().stderr_is("(hidden) (hidden) (hidden) (hidden)\n");
}

#[test]
fn a_script_renders_a_template_and_passes_values_to_a_helmfile() {
    let project = Project::new()
        .file("parts/_names.tpl", r#"{{ define "name" }}{{ .Values.shop }}-{{ .Environment.Name }}{{ end }}"#)
        .file("parts/shop.yaml.gotmpl", "name: {{ include \"name\" . }}\nchart: ./charts/note\n")
        .file("more.yaml", "domain: example.com\n")
        .file("base.yaml.gotmpl", "releases: [{name: {{ .Values.name }}, chart: ./charts/note, values: [{text: {{ .Values.domain }}}]}]");
    let script = r#"
        let base = helmfile("base.yaml.gotmpl", #{ values: ["more.yaml", #{ name: "db" }] });
        release(render("parts/shop.yaml.gotmpl", #{ shop: base.values.name }));
    "#;
    project.script(script, "template").succeeds().stdout_has("name: db-default").stdout_has("example.com");
    project
        .script(script, "template --state-values-set domain=example.org")
        .succeeds()
        .stdout_has("example.org");
    project
        .script(r#"render("parts/shop.yaml.gotmpl", #{ shopp: 1 });"#, JUST_LOAD)
        .fails()
        .stderr_has("_names.tpl:1")
        .stderr_has("deploy.rhai:1");
}

const CHECKING: &str = r#"
    fn app(spec) {
        let spec = validate(spec, #{
            type: "object", required: ["name"], additionalProperties: false,
            properties: #{
                name: #{ type: "string" }, replicas: #{ type: "integer", default: 2 }, values: #{ type: "array" },
                ports: #{ type: "array", items: #{ properties: #{ protocol: #{ default: "TCP" } } } },
            },
        });
        print(`${spec.replicas} ${spec.ports ?? []}`);
    }
"#;

#[test]
fn validate_adds_defaults() {
    let script = r#"import "./web" as web; web::app(#{ name: "a", ports: [#{}], values: [|ctx| #{}] });"#;
    let project = Project::new().file("web.rhai", CHECKING);
    project.script(script, JUST_LOAD).succeeds().stderr_is("2 [#{\"protocol\": \"TCP\"}]\n");
    let outside = r#"validate(1, #{ "$ref": "file:///etc/hostname" });"#;
    project.script(outside, JUST_LOAD).fails().stderr_has("no valid JSON Schema");
}

#[test]
fn validate_points_at_the_callers_key() {
    let script = "import \"./web\" as web;\nweb::app(#{\n    name: 1,\n    replica: 3,\n});";
    insta::assert_snapshot!(Project::new().file("web.rhai", CHECKING).script(script, JUST_LOAD).transcript(), @r#"
    exit code 1
    --- stdout
    --- stderr
    error: `name` is not valid: want string, but got number
     --> deploy.rhai:3:5
      |
    3 |     name: 1,
      |     ^^^^
      |
     ::: web.rhai:2:16
      |
    2 |     let spec = validate(spec, #{
      |                -------- checked here
      |
     ::: deploy.rhai:2:6
      |
    2 | web::app(#{
      |      --- called from here
    error: the value may not have the key `replica`
     --> deploy.rhai:4:5
      |
    4 |     replica: 3,
      |     ^^^^^^^
      |
     ::: web.rhai:2:16
      |
    2 |     let spec = validate(spec, #{
      |                -------- checked here
      |
      = help: did you mean `replicas`?
    "#);
}

#[test]
fn a_hook_patches_an_object() {
    let script = r#"
        release(#{ name: "a", namespace: "$NS", chart: "./charts/note" });
        on("postsync", |ctx| {
            ctx.kube.apply(#{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "shared" }, data: #{ a: "1", b: "2" } });
            print(ctx.kube.patch("configmap", "shared", #{ data: #{ a: (), c: "3" } }).data);
            print(ctx.kube.patch("configmap/shared", [#{ op: "replace", path: "/data/b", value: "4" }]).data);
            try { ctx.kube.patch("configmap", "shared", #{ dtaa: #{ a: "1" } }); } catch (error) { print(error); }
            ctx.kube.patch("configmap", "absent", #{ data: #{} });
        });
    "#;
    let project = Project::new().cluster();
    let run = project.script(script, "apply");
    run.fails().stderr_in_order(&[
        r#"#{"b": "2", "c": "3"}"#,
        r#"#{"b": "4", "c": "3"}"#,
        "dtaa",
        "not found",
    ]);
    let early = script.replace("postsync", "prepare").replace("ctx.kube.apply", "to_json");
    project
        .script(&early, "template")
        .fails()
        .stderr_has("`ctx.kube.patch` is not allowed in a prepare hook");
}
