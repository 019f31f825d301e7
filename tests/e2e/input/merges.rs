//! What is written over a template, a base or an earlier part counts, or stops the run.

use insta::assert_snapshot;

use crate::harness::Project;

#[test]
fn false_zero_and_empty_values_reach_helm() {
    let project = Project::new()
        .cluster()
        .executable("spy", "#!/bin/sh\necho \"$*\" >> argv\nexec helm \"$@\"\n")
        .file("base.yaml", "helmDefaults: {wait: true, postRenderer: ./absent, insecureSkipTLSVerify: true}")
        .file(
            "helmfile.yaml",
            r#"
            helmDefaults: {cleanupOnFail: true}
            ---
            bases: [base.yaml]
            helmDefaults: {wait: false, cleanupOnFail: false}
            templates:
              std: {chart: ./charts/note, namespace: $NS, reuseValues: true, historyMax: 1, waitTemplate: "true"}
            releases:
              - name: a
                inherit: [{template: std}]
                reuseValues: false
                historyMax: 0
                wait: false
                postRenderer: ""
                insecureSkipTLSVerify: false
            "#,
        );
    project.rrun(&format!("-b {} sync", project.path("spy").display())).succeeds().stderr_lacks("warning");
    let calls = project.read("argv");
    let upgrade = calls.lines().find(|line| line.contains("upgrade ")).unwrap();
    assert!(upgrade.contains("--history-max=0"), "{upgrade}");
    for flag in ["--wait", "--cleanup-on-fail", "--reuse-values", "--post-renderer", "--insecure"] {
        assert!(!upgrade.contains(flag), "{upgrade}");
    }
}

#[test]
fn what_would_uninstall_or_move_a_release_stops_the_run_that_selects_it() {
    let project = Project::new();
    let write = |template: &str, own: &str| {
        let text = format!(
            "templates:\n  std: {{chart: ./charts/note, {template}}}\nreleases:\n  \
             - {{name: a, inherit: [{{template: std}}], {own}}}\n  - {{name: b, chart: ./charts/note}}\n\
             values: [{{a: {{enabled: true}} }}]\n"
        );
        project.write("helmfile.yaml", &text);
    };
    for (template, own) in [
        ("namespace: web", "namespace: \"\""),
        ("kubeContext: east", "kubeContext: \"\""),
        ("version: 0.1.0", "version: \"\""),
        ("condition: a.enabled", "condition: \"\""),
        ("installedTemplate: 'true'", "installed: false"),
        ("installed: true", "installed: false"),
    ] {
        write(template, own);
        for command in ["apply", "sync", "destroy", "diff", "plan", "template", "write-values"] {
            project.rrun(command).fails().stderr_has(&format!("error: Helmfile ignores this `{own}`"));
        }
        project.rrun("list").succeeds().stderr_has(&format!("warning: Helmfile ignores this `{own}`"));
        project.rrun("-l name=b template").succeeds().stderr_lacks("Helmfile ignores");
    }
    assert_snapshot!(project.rrun("apply").transcript(), @"
    exit code 1
    --- stdout
    --- stderr
    error: Helmfile ignores this `installed: false`, and following it could uninstall, move or change a release
     --> helmfile.yaml:4:54
      |
    4 |   - {name: a, inherit: [{template: std}], installed: false}
      |                                                      ^^^^^
      |
     ::: helmfile.yaml:2:42
      |
    2 |   std: {chart: ./charts/note, installed: true}
      |                                          ---- Helmfile uses this value
      |
      = help: delete this key to go on as Helmfile does, or delete the other one to let this value count
    ");
}

#[test]
fn a_still_later_value_settles_a_conflict() {
    let project = Project::new().file(
        "helmfile.yaml",
        r#"
        templates:
          one: {chart: ./charts/note, namespace: web}
          two: {inherit: [{template: one}], namespace: ""}
        releases: [{name: a, inherit: [{template: two}], namespace: shop}]
        "#,
    );
    project.rrun("template").succeeds().stderr_lacks("Helmfile ignores");
}

#[test]
fn a_list_that_a_later_part_would_replace_stops_the_run() {
    let release = "releases: [{name: a, chart: ./charts/note}]";
    let project = Project::new().file("one.yaml", release).file("two.yaml", "releases: []");
    for (key, first, second) in [
        ("releases", "releases: [{name: b, chart: ./charts/note}]", ""),
        ("releases", "releases: [{name: a, chart: ./charts/note, wait: true}]", ""),
        ("helmfiles", "helmfiles: [one.yaml]", "helmfiles: [two.yaml]"),
        ("hooks", "hooks: [{events: [prepare], command: a}]", "hooks: [{events: [prepare], command: b}]"),
    ] {
        project.write("helmfile.yaml", &format!("{first}\n---\n{release}\n{second}\n"));
        let run = project.rrun("template");
        run.fails().stderr_has(&format!("replaces the `{key}` list")).stderr_has(first);
    }
    project.write("base.yaml", "values: [{a: 1}]\n---\nvalues: [{b: 2}]\n");
    project.write("helmfile.yaml", &format!("bases: [base.yaml]\n---\n{release}"));
    project.rrun("template").fails().stderr_has("replaces the `values` list").stderr_has("base.yaml:3");

    let context = |name| format!("environments: {{default: {{kubeContext: {name}}}}}\n---\n");
    project.write("helmfile.yaml", &format!("{}{}{release}", context("east"), context("west")));
    project.rrun("template").fails().stderr_has("two parts disagree about the `kubeContext`");
}

#[test]
fn repositories_add_up_and_a_base_may_be_named_in_two_parts() {
    let base = r#"releases: [{name: a, chart: ./charts/note, values: [{text: {{ .Values | get "text" "first" }} }]}]"#;
    let project = Project::new().file("base.yaml.gotmpl", base).file(
        "helmfile.yaml",
        "
        values: [{text: later}]
        bases: [base.yaml.gotmpl]
        repositories: [{name: one, url: http://127.0.0.1/one}, {name: two, url: http://127.0.0.1/old}]
        ---
        bases: [base.yaml.gotmpl]
        repositories: [{name: two, url: http://127.0.0.1/new}]
        ---
        releases: []
        ",
    );
    project.rrun("template").succeeds().stdout_has(r#"text: "later""#);
    project.rrun("build").succeeds().stdout_has("1/one").stdout_has("1/new").stdout_lacks("1/old");
}

#[test]
fn an_overwritten_label_stops_only_a_run_that_selects_by_it() {
    let project = Project::new().file(
        "helmfile.yaml",
        "
        commonLabels: {namespace: edge, tier: web}
        releases:
          - {name: a, namespace: one, chart: ./charts/note, labels: {name: shop, chart: store, tier: db}}
          - {name: shop, namespace: one, chart: ./charts/note}
        ",
    );
    for selector in ["name=shop", "name!=shop", "chart=store", "namespace=edge", "tier!=db"] {
        let message = format!("the selector `{selector}` does not see this label of `one/a`");
        project.rrun(&format!("-l {selector} template")).fails().stderr_has(&message);
    }
    for flags in ["", "-l name=a", "-l chart=note", "-l name=shop -l name=a"] {
        project.rrun(&format!("{flags} template")).succeeds().stdout_has("name: a");
    }
    for call in [r#"patch("chart=store", |o| o)"#, r#"releases("chart=store")"#] {
        let run = project.script(&format!(r#"helmfile("helmfile.yaml"); {call};"#), "template");
        run.fails().stderr_has("the selector `chart=store` does not see this label");
    }
}

#[test]
fn a_slip_in_a_scripts_selector_stops_the_run() {
    let project = Project::new();
    let with = |selector: &str| {
        let release = r#"release(#{ name: "db-1", chart: "./charts/note", labels: #{ tier: "data" } })"#;
        project.script(&format!(r#"{release}; on("preuninstall", "{selector}", |ctx| ());"#), "template")
    };
    with("teir=data").fails().stderr_has("did you mean `tier`?");
    with("tier=dtaa").fails().stderr_has("did you mean `tier=data`?");
    with("name=db-2").succeeds();
    with("region=north").succeeds();
}
