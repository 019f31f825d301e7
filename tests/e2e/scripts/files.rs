//! Rhai where YAML names a file: a release's values, an environment's values, and hooks.

use crate::harness::Project;

const HELMFILE: &str = "
    environments:
      default:
        defaults: [{region: north}]
        values: [{domain: example.com}, derived.rhai]
    ---
    releases:
      - {name: api, namespace: $NS, chart: ./charts/note, values: [{text: first}, values/api.rhai]}
";

fn project(values: &str) -> Project {
    Project::new()
        .file("helmfile.yaml", HELMFILE)
        .file("derived.rhai", "#{ zone: `${ctx.values.region}.${ctx.values.domain}` }")
        .file("values/api.rhai", values)
}

#[test]
fn values_files_import_libraries_and_show_in_explain() {
    let values = r#"
        import "team/names" as names;
        const PORT = 80;
        fn port() { global::PORT }
        #{
            other: read_file("other.txt"),
            text: `${names::host(ctx.release.name, ctx.values.zone)}:${port()} in ${env.name}`,
        }
    "#;
    let project = project(values)
        .file("values/other.txt", "beside")
        .file("rrun.yaml", "libraries: {team: {path: lib}}")
        .file("lib/names.rhai", "fn host(name, zone) { `${name}.${zone}` }");
    project.rrun("template").succeeds().stdout_has("api.north.example.com:80 in default");
    project.rrun("explain api text").succeeds().stdout_has("values/api.rhai:6");
    project.rrun("explain api zone").succeeds().stdout_has("derived.rhai:1");
    project.rrun("build --embed-values").succeeds().stdout_has("other: beside");
}

#[test]
fn a_values_file_is_a_map_or_empty() {
    for empty in ["", "\u{feff}// nothing\r\n", "#{}", "if true { return #{}; } #{ text: \"late\" }"] {
        project(empty).rrun("template").succeeds().stdout_has("first");
    }
    project("\u{feff}#{\r\n text: \"saved on Windows\",\r\n}\r\n")
        .rrun("template")
        .succeeds()
        .stdout_has("saved on Windows");
    project("#{ text: () }").rrun("template").succeeds().stdout_lacks("first");
    project("let values = #{ text: 1 };").rrun("template").fails().stderr_has("must end in a map");
    project("#{ text: ctx.values.zoen }")
        .rrun("template")
        .fails()
        .stderr_has("did you mean `zone`?")
        .stderr_has("values/api.rhai:1");
    project("values(\"api\")").rrun("template").fails().stderr_has("depend on themselves");
    project("#{}").rrun("template --values values/api.rhai").fails().stderr_has("--values takes YAML");
}

#[test]
fn values_files_pass_the_phase_gate() {
    project(r#"#{ text: ctx.exec(["echo", "from a command"]).text }"#)
        .rrun("template")
        .succeeds()
        .stdout_has("from a command");
    for (code, refusal) in [
        (r#"ctx.kube.delete("configmap", "a")"#, "`ctx.kube.delete` is not allowed in a release's values"),
        (r#"release(#{ name: "b", chart: "b" })"#, "`release` is not allowed"),
        (r#"import "./declaring"; #{}"#, "`release` is not allowed here"),
    ] {
        project(code)
            .file("values/declaring.rhai", r#"release(#{ name: "b", chart: "b" });"#)
            .rrun("template")
            .fails()
            .stderr_has(refusal);
    }
    let project = project("#{}").file("derived.rhai", r#"ctx.exec(["true"])"#);
    project.rrun("list").fails().stderr_has("`ctx.exec` is not allowed in an environment's values");
}

#[test]
fn a_values_file_that_reads_the_cluster_or_a_task_waits_for_its_turn() {
    let script = r#"
        release(#{ name: "first", namespace: "$NS", chart: "./charts/note", values: [#{ text: "one" }] });
        task(#{ name: "mint", needs: ["first"] }, |ctx| "two");
        release(#{ name: "second", namespace: "$NS", chart: "./charts/note", needs: ["mint"], values: ["second.rhai"] });
    "#;
    let values = r#"
        let found = "not yet";
        try { found = ctx.kube.get("configmap", "first").data.text; } catch { }
        #{ text: `${found} ${ctx.outputs.mint}` }
    "#;
    let project = Project::new().cluster().file("second.rhai", values);
    project.script(script, "plan").succeeds().stdout_has("known after apply");
    project.script(script, "apply").succeeds();
    assert_eq!(project.note("second"), "one two");
}

#[test]
fn a_mistake_in_a_later_releases_values_file_stops_before_the_first_write() {
    let helmfile = "
        releases:
          - {name: first, namespace: $NS, chart: ./charts/note}
          - {name: second, namespace: $NS, chart: ./charts/note, needs: [first], values: [second.rhai]}
    ";
    let project = Project::new()
        .cluster()
        .file("helmfile.yaml", helmfile)
        .file("second.rhai", "#{ text: ctx.values.absent }");
    project.rrun("apply").fails().stderr_has("stopped before deploying anything");
}

const WITH_HOOK: &str = "
    releases:
      - name: api
        namespace: $NS
        chart: ./charts/note
        hooks: [{events: [presync], script: hooks/label.rhai}]
";

#[test]
fn a_hooks_script_gets_the_hooks_ctx_and_runs_when_a_command_would() {
    let hook = r#"ctx.kube.label_namespace(ctx.release.namespace, #{ by: ctx.event }); print("labelled");"#;
    let project = Project::new().cluster().file("helmfile.yaml", WITH_HOOK).file("hooks/label.rhai", hook);
    project.rrun("template").succeeds().stderr_lacks("labelled");
    project.rrun("plan").succeeds().stdout_has("presync: hooks/label.rhai");
    project.rrun("apply").succeeds().stderr_has("labelled");
    project.kubectl("get namespace $NS --show-labels").succeeds().stdout_has("by=presync");
    project.rrun("apply").succeeds().stderr_lacks("labelled");

    project.write("helmfile.yaml", &WITH_HOOK.replace("presync", "prepare"));
    project.rrun("lint").fails().stderr_has("is not allowed in a prepare hook");
}

#[test]
fn a_mistake_in_a_hooks_script_is_found_on_loading() {
    for (hook, message) in [
        ("ctx.kube.lable_namespace(\"a\", #{})", "did you mean `label_namespace`?"),
        ("print(cxt.event)", "there is no variable `cxt`"),
        ("import \"./absent\" as absent;", "cannot import"),
        ("print(", "syntax error"),
    ] {
        let project = Project::new().file("helmfile.yaml", WITH_HOOK).file("hooks/label.rhai", hook);
        project.rrun("list").fails().stderr_has(message).stderr_has("hooks/label.rhai:1");
    }
    Project::new()
        .file("helmfile.yaml", WITH_HOOK)
        .rrun("list")
        .fails()
        .stderr_has("cannot read hooks/label.rhai");
    let both = WITH_HOOK.replace("script:", "command: echo, script:");
    Project::new().file("helmfile.yaml", &both).rrun("list").fails().stderr_has("takes no `command`");
}

#[test]
fn what_a_values_file_makes_of_a_secret_is_hidden() {
    let values = r#"#{
        parsed: from_json(required_env("LOGIN_TOKEN")).word,
        cut: required_env("PAIR_TOKEN").split(":")[1],
        password: ctx.exec(["echo", "from-a-" + "command"]).text,
        adminPassword: required_env("PLAIN"),
        rootPassword: read_file("word.txt"),
    }"#;
    let project = project(values)
        .env("LOGIN_TOKEN", r#"{"word": "inside-json"}"#)
        .env("PAIR_TOKEN", "someone:behind")
        .env("PLAIN", "from-a-variable")
        .file("values/word.txt", "from-a-file");
    let run = project.rrun("explain api");
    run.succeeds()
        .stdout_has("rootPassword")
        .stdout_lacks("from-a-")
        .stdout_lacks("inside-json")
        .stdout_lacks("behind");
}

#[test]
fn the_command_lines_values_and_a_test_may_use_rhai_files() {
    let project = project("#{ text: ctx.values.domain }").file("over.rhai", r#"#{ domain: "example.org" }"#);
    project.rrun("template --state-values-file over.rhai").succeeds().stdout_has("example.org");
    project.write(
        "a_test.rhai",
        r#"fn test_it() { assert_eq(load("helmfile.yaml").values("api").text, "example.com"); }"#,
    );
    project.rrun("check a_test.rhai").succeeds();
}

#[test]
fn a_hook_gets_the_values_that_were_deployed() {
    let script = r#"
        release(#{ name: "a", namespace: "$NS", chart: "./charts/note", values: ["minted.rhai"] });
        on("postsync", |ctx| print(`minted ${values("a").text}`));
    "#;
    let project =
        Project::new().cluster().file("minted.rhai", r#"#{ text: ctx.exec(["sh", "-c", "echo $$"]).text }"#);
    project.script(script, "sync").succeeds().stderr_has(&format!("minted {}\n", project.note("a")));
}
