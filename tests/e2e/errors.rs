//! Faults in a project: each is found before the first write, and shown at its place.

use insta::assert_snapshot;

use crate::harness::{Project, for_each_helm};

#[test]
fn a_fault_in_yaml_or_in_rhai_is_shown_in_its_line() {
    let project =
        Project::new().file("helmfile.yaml", "releases:\n  - name: web\n    chart: ./web\n    nedes: [db]\n");
    assert_snapshot!(project.rrun("list").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    error: unknown key `nedes` in a release
     --> helmfile.yaml:4:5
      |
    4 |     nedes: [db]
      |     ^^^^^
      |
      = help: did you mean `needs`?
    ");
    project
        .write("lib.rhai", "fn web() {\n    release(#{ name: \"web\", chart: \"./web\", nedes: [] });\n}\n");
    assert_snapshot!(project.script("import \"./lib\" as lib;\nlib::web();\n", "list").transcript(), @r#"
    exit code 1
    --- stdout
    --- stderr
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
    "#);
}

#[test]
fn a_fault_in_the_last_release_stops_the_run_before_the_first() {
    let project = Project::new().cluster();
    // The namespace has a line of its own, since its length would shift the marks under a line.
    let good = "
        releases:
          - {name: db, namespace: $NS, chart: ./charts/note}
          - {name: cache, namespace: $NS-a, chart: ./charts/note}
          - {name: cache, namespace: $NS-b, chart: ./charts/note}
          - {namespace: $NS,
    ";
    let sync = |keys: &str| {
        project.write("helmfile.yaml", &format!("{good}         {keys}}}\n"));
        project.rrun("sync --concurrency 1").transcript()
    };
    let note = |keys: &str| sync(&format!("chart: ./charts/note, {keys}"));
    assert_snapshot!(note("name: web, needs: [bd, dbs]"), @"
    exit code 1
    --- stdout
    --- stderr
    error: `$NS/web` needs `bd`, which is not declared
     --> helmfile.yaml:6:47
      |
    6 |      chart: ./charts/note, name: web, needs: [bd, dbs]}
      |                                               ^^
      |
      = help: did you mean `$NS/db`?
    error: `$NS/web` needs `dbs`, which is not declared
     --> helmfile.yaml:6:51
      |
    6 |      chart: ./charts/note, name: web, needs: [bd, dbs]}
      |                                                   ^^^
      |
      = help: did you mean `$NS/db`?
    ");
    assert_snapshot!(note("name: web, needs: [cache]"), @"
    exit code 1
    --- stdout
    --- stderr
    error: `$NS/web` needs `cache`, which is ambiguous
     --> helmfile.yaml:6:47
      |
    6 |      chart: ./charts/note, name: web, needs: [cache]}
      |                                               ^^^^^
      |
      = help: write one of `$NS-a/cache`, `$NS-b/cache`
    ");
    assert_snapshot!(note("name: web, needs: [web]"), @"
    exit code 1
    --- stdout
    --- stderr
    error: the needs form a cycle: $NS/web -> $NS/web
     --> helmfile.yaml:6:47
      |
    6 |      chart: ./charts/note, name: web, needs: [web]}
      |                                               ^^^
      |
      = help: remove one of these needs
    ");
    assert_snapshot!(note("name: db"), @"
    exit code 1
    --- stdout
    --- stderr
    error: the release `$NS/db` is declared twice
     --> helmfile.yaml:6:34
      |
    6 |      chart: ./charts/note, name: db}
      |                                  ^^
      |
     ::: helmfile.yaml:2:12
      |
    2 |   - {name: db, namespace: $NS, chart: ./charts/note}
      |            -- first here
      |
      = help: give one of them another name or namespace
    ");
    assert_snapshot!(note("name: Web_1, needs: [db]"), @"
    exit code 1
    --- stdout
    RELEASE      OUTCOME    TIME  DETAIL
    $NS/db       cancelled        not started
    $NS-a/cache  cancelled        not started
    $NS-b/cache  cancelled        not started
    $NS/Web_1    failed           Helm does not take `Web_1` as a release's name
    --- stderr
    error: Web_1: Helm does not take `Web_1` as a release's name
     --> helmfile.yaml:6:34
      |
    6 |      chart: ./charts/note, name: Web_1, needs: [db]}
      |                                  ^^^^^
      |
      = help: use at most 53 lower-case letters and digits, with `-` or `.` between them

    error: stopped before deploying anything
    ");
    assert_snapshot!(note("name: web, needs: [db], values: [gone.yaml]"), @"
    exit code 1
    --- stdout
    RELEASE      OUTCOME    TIME  DETAIL
    $NS/db       cancelled        not started
    $NS-a/cache  cancelled        not started
    $NS-b/cache  cancelled        not started
    $NS/web      failed           the values file `gone.yaml` does not exist
    --- stderr
    error: web: the values file `gone.yaml` does not exist
     --> helmfile.yaml:6:61
      |
    6 |      chart: ./charts/note, name: web, needs: [db], values: [gone.yaml]}
      |                                                             ^^^^^^^^^
      |
      = note: the path starts from $TMP/project

    error: stopped before deploying anything
    ");
    assert_snapshot!(sync("chart: ./charts/gone, name: web, needs: [db]"), @"
    exit code 1
    --- stdout
    RELEASE      OUTCOME    TIME  DETAIL
    $NS/db       cancelled        not started
    $NS-a/cache  cancelled        not started
    $NS-b/cache  cancelled        not started
    $NS/web      failed           there is no local chart `./charts/gone`
    --- stderr
    error: web: there is no local chart `./charts/gone`
     --> helmfile.yaml:6:13
      |
    6 |      chart: ./charts/gone, name: web, needs: [db]}
      |             ^^^^^^^^^^^^^

    error: stopped before deploying anything
    ");
    assert_snapshot!(note("name: web, kubeContext: rrun-sandbx"), @"
    exit code 1
    --- stdout
    RELEASE              OUTCOME    TIME  DETAIL
    $NS/db               cancelled        not started
    $NS-a/cache          cancelled        not started
    $NS-b/cache          cancelled        not started
    rrun-sandbx/$NS/web  failed           the kubeconfig has no context `rrun-sandbx`
    --- stderr
    error: web: the kubeconfig has no context `rrun-sandbx`
     --> helmfile.yaml:6:52
      |
    6 |      chart: ./charts/note, name: web, kubeContext: rrun-sandbx}
      |                                                    ^^^^^^^^^^^
      |
      = note: looked in $TMP/home/kubeconfig
      = note: known contexts: fleet:north:cluster/blue, rrun-sandbox
      = help: did you mean `rrun-sandbox`?

    error: stopped before deploying anything
    ");
    assert_snapshot!(note("name: web, wait: maybe"), @r#"
    exit code 1
    --- stdout
    --- stderr
    error: `wait` must be true or false, but is the text "maybe"
     --> helmfile.yaml:6:45
      |
    6 |      chart: ./charts/note, name: web, wait: maybe}
      |                                             ^^^^^
    "#);
    assert_snapshot!(note("name: web, needs: [db"), @"
    exit code 1
    --- stdout
    --- stderr
    error: invalid YAML: did not find expected ',' or ']'
     --> helmfile.yaml:6:49
      |
    6 |      chart: ./charts/note, name: web, needs: [db}
      |                                                 ^
    ");
    project.kubectl("get namespace $NS $NS-a $NS-b --ignore-not-found").succeeds().stdout_is("");
}

#[test]
fn an_environment_or_a_selector_that_matches_nothing_is_named() {
    let helmfile = "
        environments: {staging: {}, production: {}}
        ---
        releases: [{name: web, namespace: $NS, chart: ./charts/note}]
    ";
    let project = Project::new().cluster().file("helmfile.yaml", helmfile);
    assert_snapshot!(project.rrun("apply -e stagin").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    error: the environment `stagin` is not declared
     |
     = note: the known environments are: default, production, staging
     = help: did you mean `staging`?
    ");
    assert_snapshot!(project.rrun("apply -e staging -l name=wbe").transcript(), @"
    exit code 3
    --- stdout
    --- stderr
    error: no releases match `name=wbe` in the environment `staging`
     |
     = help: did you mean `web`?
     = help: pass --allow-no-matching-release to take that as success
    ");
    project.kubectl("get namespace $NS").fails();
}

#[test]
fn a_fault_in_a_template_is_shown_in_its_line() {
    let project = Project::new()
        .file("helmfile.yaml.gotmpl", "releases:\n  - name: {{ .Values.nmae }}\n    chart: ./charts/note\n")
        .file("plain.yaml", "releases: [{name: web, chart: ./charts/note, values: [web.yaml.gotmpl]}]")
        .file("web.yaml.gotmpl", "size: 1\ntext: {{ requiredEnv \"GREETING\" }}\n");
    assert_snapshot!(project.rrun("template").transcript(), @r#"
    exit code 1
    --- stdout
    --- stderr
    error: `.Values` has no key `nmae`
     --> helmfile.yaml.gotmpl:2:22
      |
    2 |   - name: {{ .Values.nmae }}
      |                      ^^^^
      |
      = help: if the key is optional, write `.Values | get "nmae" DEFAULT`
    "#);
    assert_snapshot!(project.rrun("template -f plain.yaml").transcript(), @r#"
    exit code 1
    --- stdout
    --- stderr
    error: web: required env var `GREETING` is not set
     --> web.yaml.gotmpl:2:10
      |
    2 | text: {{ requiredEnv "GREETING" }}
      |          ^^^^^^^^^^^
    "#);
}

#[test]
fn a_policys_refusal_names_the_object_and_the_policy() {
    let script = r#"
        release(#{ name: "db", namespace: "$NS", chart: "./charts/note" });
        release(#{ name: "web", namespace: "$NS", chart: "./charts/note", needs: ["db"] });
        policy("name=web", |o| "it has no team");
    "#;
    let project = Project::new().cluster().file("deploy.rhai", script);
    assert_snapshot!(project.rrun("deploy.rhai apply").transcript(), @r#"
    exit code 1
    --- stdout
    RELEASE  OUTCOME    TIME  DETAIL
    $NS/db   cancelled        not started
    $NS/web  failed           a policy refuses ConfigMap/web: it has no team
    --- stderr
    error: web: a policy refuses ConfigMap/web: it has no team
     --> deploy.rhai:3:1
      |
    3 | policy("name=web", |o| "it has no team");
      | ^^^^^^
      |
     ::: deploy.rhai:2:12
      |
    2 | release(#{ name: "web", namespace: "$NS", chart: "./charts/note", needs: ["db"] });
      |            ---- in this release

    error: stopped before deploying anything
    "#);
    assert_snapshot!(project.rrun("deploy.rhai diff").transcript(), @r#"
    exit code 1
    --- stdout
    --- stderr
    error: web: a policy refuses ConfigMap/web: it has no team
     --> deploy.rhai:3:1
      |
    3 | policy("name=web", |o| "it has no team");
      | ^^^^^^
      |
     ::: deploy.rhai:2:12
      |
    2 | release(#{ name: "web", namespace: "$NS", chart: "./charts/note", needs: ["db"] });
      |            ---- in this release
    "#);
    project.kubectl("get namespace $NS").fails();
}

#[test]
fn a_kind_that_is_not_served_is_named() {
    let helmfile = "
        releases:
          - name: web
            namespace: $NS
            chart: ./charts/note
    ";
    for_each_helm(|helm| {
        let project = Project::new()
            .helm(helm)
            .cluster()
            .file("helmfile.yaml", helmfile)
            .file("charts/note/templates/kiln.yaml", &crate::crds::object("Kiln", ""));
        assert_snapshot!(project.rrun("apply").transcript(), @"
        exit code 1
        --- stdout
        Comparing release=web, chart=./charts/note, namespace=$NS, context=rrun-sandbox
          install: not installed
        $NS, main, Kiln ($NS.example.com) has been added:
        + apiVersion: $NS.example.com/v1
        + kind: Kiln
        + metadata:
        +   name: main
        + spec: {}

        $NS, web, ConfigMap (v1) has been added:
        + apiVersion: v1
        + data:
        +   text: hello
        + kind: ConfigMap
        + metadata:
        +   name: web

        RELEASE  OUTCOME  TIME  DETAIL
        $NS/web  failed   T     the cluster does not serve Kiln ($NS.example.com/v1)
        --- stderr
        [web] failed (T)
        error: web: the cluster does not serve Kiln ($NS.example.com/v1)
         --> helmfile.yaml:2:11
          |
        2 |   - name: web
          |           ^^^
          |
          = note: nothing comes before this release that could install the CRD
          = help: add the release that brings it to `needs`, or install it in a presync hook

        error: web failed: the cluster does not serve Kiln ($NS.example.com/v1)
        ");
        assert_snapshot!(project.rrun("sync").transcript(), @"
        exit code 1
        --- stdout
        RELEASE  OUTCOME  TIME  DETAIL
        $NS/web  failed   T     the cluster does not serve Kiln ($NS.example.com/v1)
        --- stderr
        [web] failed (T)
        error: web: the cluster does not serve Kiln ($NS.example.com/v1)
         --> helmfile.yaml:2:11
          |
        2 |   - name: web
          |           ^^^
          |
          = note: nothing comes before this release that could install the CRD
          = help: add the release that brings it to `needs`, or install it in a presync hook

        error: web failed: the cluster does not serve Kiln ($NS.example.com/v1)
        ");
    });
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
    assert_snapshot!(project.rrun("sync").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    error: the needs form a cycle: api -> db -> api
     --> early.yaml:1:44
      |
    1 | releases: [{name: api, chart: ./x, needs: [db]}]
      |                                            ^^
      |
      = note: `db` waits for `api` because early.yaml runs before helmfile.yaml
      = help: change the order of the files, or move one of the releases
    ");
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
            .file("helmfile.yaml", "releases:\n- name: web\n  namespace: $NS\n  chart: ./charts/note\n");
        assert_snapshot!(project.rrun("template").transcript(), @"
        exit code 1
        --- stdout
        --- stderr
        error: web: execution error at (note/templates/host.yaml:1:3): give a host
        ");
        assert_snapshot!(project.rrun("sync").transcript(), @"
        exit code 1
        --- stdout
        RELEASE  OUTCOME  TIME  DETAIL
        $NS/web  failed   T     execution error at (note/templates/host.yaml:1:3): give a host
        --- stderr
        [web] failed (T)
        error: web: execution error at (note/templates/host.yaml:1:3): give a host

        error: web failed: execution error at (note/templates/host.yaml:1:3): give a host
        ");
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
    assert_snapshot!(project.rrun("template").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    [web] prepare
    [web] 2 of 9 checks failed
    error: web: prepare hook: `./check` exited with 7: giving up
     --> helmfile.yaml:5:38
      |
    5 |       - {events: [prepare], command: ./check}
      |                                      ^^^^^^^
    ");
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
