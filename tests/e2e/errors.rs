//! Faults in a project: each is found before the first write, and shown at its place.

use crate::harness::{Project, for_each_helm};

#[test]
fn a_fault_in_yaml_or_in_rhai_is_shown_in_its_line() {
    let project =
        Project::new().file("helmfile.yaml", "releases:\n  - name: web\n    chart: ./web\n    nedes: [db]\n");
    project.rrun("list").fails().stdout_is("").stderr_is(
        "
        error: unknown key `nedes` in a release
         --> helmfile.yaml:4:5
          |
        4 |     nedes: [db]
          |     ^^^^^
          |
          = help: did you mean `needs`?
        ",
    );
    project
        .write("lib.rhai", "fn web() {\n    release(#{ name: \"web\", chart: \"./web\", nedes: [] });\n}\n");
    project.script("import \"./lib\" as lib;\nlib::web();\n", "list").fails().stderr_is(
        r#"
        error: unknown key `nedes` in a release
         --> lib.rhai:2:45
          |
        2 |     release(#{ name: "web", chart: "./web", nedes: [] });
          |                                             ^^^^^
          |
         ::: deploy.rhai:2:6
          |
        2 | lib::web();
          |      --- called from here
          |
          = help: did you mean `needs`?
        "#,
    );
}

#[test]
fn a_fault_in_the_last_release_stops_the_run_before_the_first() {
    let project = Project::new().cluster();
    let good = "
- {name: db, namespace: $NS, chart: ./charts/note}
- {name: cache, namespace: $NS-a, chart: ./charts/note}
- {name: cache, namespace: $NS-b, chart: ./charts/note}";
    for (keys, message, remedy) in [
        ("name: web, needs: [bd, dbs]", "needs `dbs`, which is not declared", "did you mean `$NS/db`?"),
        (
            "name: web, needs: [cache]",
            "needs `cache`, which is ambiguous",
            "write one of `$NS-a/cache`, `$NS-b/cache`",
        ),
        (
            "name: web, needs: [web]",
            "the needs form a cycle: $NS/web -> $NS/web",
            "remove one of these needs",
        ),
        ("name: db", "the release `$NS/db` is declared twice", "first here"),
        ("name: Web_1, needs: [db]", "Helm does not take `Web_1` as a release's name", "lower-case"),
        ("name: web, needs: [db], values: [gone.yaml]", "`gone.yaml` does not exist", "the path starts from"),
        ("name: web, kubeContext: rrun-sandbx", "no context `rrun-sandbx`", "did you mean `rrun-sandbox`?"),
        ("name: web, wait: maybe", "`wait` must be true or false", "^^^^^"),
        ("name: web, needs: [db", "invalid YAML", "^"),
    ] {
        project.write(
            "helmfile.yaml",
            &format!("releases:{good}\n- {{namespace: $NS, chart: ./charts/note, {keys}}}\n"),
        );
        project.rrun("sync").fails().stderr_in_order(&[message, "helmfile.yaml:5:", remedy]);
    }
    project.kubectl("get namespace $NS $NS-a $NS-b --ignore-not-found").succeeds().stdout_is("");
}

#[test]
fn commands_that_only_describe_warn_of_faults_in_needs() {
    let helmfile = "releases: [{name: a, chart: ./x, needs: [b, gone]}, {name: b, chart: ./x, needs: [a]}]";
    let project = Project::new().file("helmfile.yaml", helmfile);
    for command in ["list", "build"] {
        let run = project.rrun(command);
        run.succeeds()
            .stderr_has("warning: `a` needs `gone`")
            .stderr_has("warning: the needs form a cycle: a -> b -> a");
    }
}

#[test]
fn a_need_against_the_order_of_files_is_explained() {
    let project = Project::new()
        .file("helmfile.yaml", "helmfiles: [early.yaml]\nreleases: [{name: db, chart: ./x}]")
        .file("early.yaml", "releases: [{name: api, chart: ./x, needs: [db]}]");
    project.rrun("sync").fails().stderr_in_order(&[
        "the needs form a cycle: api -> db -> api",
        "because early.yaml runs before helmfile.yaml",
        "change the order of the files",
    ]);
}

#[test]
fn a_scripts_mistakes_are_explained_at_their_line() {
    let project = Project::new().file("loop.rhai", "import \"./deploy\" as back;");
    for (code, words) in [
        (r#"releas(#{});"#, "did you mean `release`?"),
        (r#"on("presink", |ctx| 1);"#, "did you mean `presync`?"),
        (r#"on("presync", "web", |ctx| 1);"#, "`web` is not a selector"),
        (r#"on("presync");"#, "`on` gets too few arguments"),
        (r#"transform(|r| { r.wait = true; });"#, "a transform must return the release"),
        (r#"task(#{ name: "web" }, |ctx| 1);"#, "a task and a release are both named `web`"),
        (r#"import "./gone" as gone;"#, "gone.rhai does not exist"),
        (r#"import "./loop" as other;"#, "deploy.rhai -> loop.rhai -> deploy.rhai"),
        (r#"read_file("gone.txt");"#, "cannot read gone.txt"),
        (r#"fn again() { again() } again();"#, "levels deep"),
        (r#"let labels = #{ app.example.com/name: 1 };"#, "goes in double quotes"),
        (r#"let rule = #{ in: 1 };"#, "as a key, write \"in\""),
        (r#"let rule = #{ print: 1 };"#, "as a key, write \"print\""),
        (r#"env.private;"#, "to read that key, write [\"private\"]"),
        (r#"let text = 'single';"#, "text goes in double quotes"),
        (r#"let nothing = null;"#, "Rhai writes null as `()`"),
        (r#"let map = { a: 1 };"#, "a map begins with `#{`"),
    ] {
        let script = format!("release(#{{ name: \"web\", chart: \"./charts/note\" }});\n{code}");
        project.script(&script, "list").fails().stderr_has(words).stderr_has("deploy.rhai:2:");
    }
}

#[test]
fn every_map_of_options_refuses_a_key_that_it_does_not_know() {
    let project = Project::new().cluster();
    let declarations = [
        r#"release(#{ name: "a", chart: "x", odd: 1 })"#,
        r#"release(#{ name: "a", chart: "x", hooks: [#{ odd: 1 }] })"#,
        r#"release(#{ name: "a", chart: "x" }); transform(|r| { r.odd = 1; r })"#,
        r#"repository(#{ name: "a", url: "x", odd: 1 })"#,
        r#"task(#{ name: "a", odd: 1 }, |ctx| 1)"#,
        r#"on("presync", #{ odd: 1 }, |ctx| 1)"#,
        r#"environment_policy(#{ odd: 1 }, |file| "own")"#,
        r#"environments(#{ a: #{ kubeContext: "x", odd: 1 } })"#,
    ];
    let calls = [
        r#"exec(["true"], #{ odd: 1 })"#,
        r#"http(#{ odd: 1 })"#,
        r#"kube.get(#{ kind: "cm", name: "a", odd: 1 })"#,
        r#"kube.list("cm", #{ odd: 1 })"#,
        r#"kube.apply([], #{ odd: 1 })"#,
        r#"kube.wait_for("cm", "a", #{ odd: 1 })"#,
    ];
    let tasks = calls.map(|call| format!("task(#{{ name: \"a\" }}, |ctx| ctx.{call})"));
    for script in declarations.into_iter().chain(tasks.iter().map(String::as_str)) {
        project.script(script, "").fails().stderr_in_order(&["unknown key `odd`", "deploy.rhai:1:"]);
    }
}

#[test]
fn a_failure_of_helm_leads_with_helms_own_message() {
    for_each_helm(|helm| {
        let project = Project::new()
            .helm(helm)
            .cluster()
            .file("charts/note/templates/host.yaml", r#"{{ required "give a host" .Values.host }}"#)
            .file("helmfile.yaml", "releases: [{name: web, namespace: $NS, chart: ./charts/note}]");
        for command in ["template", "sync"] {
            let message = "error: web: execution error at (note/templates/host.yaml:1:3): give a host\n";
            project.rrun(command).fails().stderr_has(message);
        }
    });
}

#[test]
fn a_failed_hook_shows_all_that_it_printed() {
    let helmfile = "
        releases:
          - name: web
            chart: ./charts/note
            hooks:
              - {events: [prepare], command: ./check}
    ";
    let project = Project::new()
        .file("helmfile.yaml", helmfile)
        .executable("check", "#!/bin/sh\necho 2 of 9 checks failed\necho giving up >&2\nexit 7\n");
    let run = project.rrun("template");
    run.fails().stderr_in_order(&[
        "[web] 2 of 9 checks failed",
        "exited with 7: giving up",
        "helmfile.yaml:5",
    ]);
}

#[test]
fn a_variable_that_a_closure_would_take_for_a_function_is_refused() {
    let script = r#"
        fn labels(given) { given }
        fn label(labels) { on("prepare", |ctx| print(labels)); }
    "#;
    let run = Project::new().script(script, "list");
    run.fails().stderr_has("`labels` is both a function and a variable").stderr_has("deploy.rhai:2:");
}
