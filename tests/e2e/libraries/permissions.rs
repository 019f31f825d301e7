//! `allow`: whose code may do what.

use super::{publish, with_library};
use crate::harness::{HttpServer, Project, Response};

fn allow(project: &Project, words: &[&str]) {
    project.write(
        "rrun.yaml",
        &format!("libraries: {{team: {{git: ../team, ref: v1, allow: [{}]}}}}", words.join(", ")),
    );
}

/// Each case is the body of a library's function, and the one word that it needs.
fn each_needs_its_word(project: &Project, cases: &[(&str, &str)]) {
    const ALL: [&str; 5] = ["exec", "env", "files", "net", "cluster"];
    let functions =
        cases.iter().enumerate().map(|(number, (body, _))| format!("fn case{number}() {{ {body}; }}\n"));
    let head = r#"
        import "std/releases" as releases; import "std/namespaces" as namespaces;
        fn app(more) { release(merge(#{ name: "app", chart: "./charts/note" }, more)); }
    "#;
    publish(project, "team", &[("web.rhai", &(head.to_owned() + &functions.collect::<String>()))]);
    for word in ALL {
        let mine = cases.iter().enumerate().filter(|(_, (_, needed))| *needed == word);
        let tests =
            mine.map(|(number, _)| format!("fn test_{number}() {{ run(|| web::case{number}()); }}\n"));
        let tests: Vec<_> = tests.collect();
        if tests.is_empty() {
            continue;
        }
        let head = r#"
            import "team/web" as web; import "std/namespaces" as namespaces;
            fn run(case) {
                let project = load(|| { release(#{ name: "own", chart: "./charts/note" }); case.call(); });
                project.fire("presync", "own");
            }
        "#;
        project.write("cases_test.rhai", &(head.to_owned() + &tests.concat()));
        allow(project, &ALL.into_iter().filter(|other| *other != word).collect::<Vec<_>>());
        let refused = project.rrun("check");
        let refusals =
            [&refused.stdout, &refused.stderr].map(|text| text.matches("the library `team` may not").count());
        assert_eq!(
            refusals[0] + refusals[1],
            tests.len(),
            "without {word}:\n{}{}",
            refused.stdout,
            refused.stderr
        );
        allow(project, &[word]);
        project.rrun("check").succeeds().stderr_lacks("may not");
    }
}

#[test]
fn each_call_needs_its_word_whenever_it_runs() {
    let project = with_library("").file("../outside.txt", "x").file("../outside.rhai", "");
    let import = format!("import \"{}\" as it", project.path("../outside").display());
    let cases = [
        (r#"on("presync", |ctx| ctx.exec(["true"]))"#, "exec"),
        (r#"env_var("HOME")"#, "env"),
        (
            r#"try { required_env("HOME") } catch (error) { if !error.contains("is not set") { throw } }"#,
            "env",
        ),
        (r#"["HOME"].map(Fn("env_var"))"#, "env"),
        (r#"releases::matrix(#{ a: [1] }, |each| { env_var("HOME"); () })"#, "env"),
        (r#"read_file("../outside.txt")"#, "files"),
        (r#"glob("../*.txt")"#, "files"),
        (&import, "files"),
        (r#"on("presync", |ctx| ctx.http(#{ url: "http://localhost" }))"#, "net"),
        (r#"on("presync", |ctx| ctx.kube.get("pod", "a"))"#, "cluster"),
        (r#"namespaces::label_for("", #{ a: "b" })"#, "cluster"),
    ];
    each_needs_its_word(&project, &cases);
}

#[test]
fn what_a_library_declares_needs_the_word_for_what_it_would_do() {
    let project = with_library("").file("helmfile.yaml", "releases: []").file("../outside.yaml", "a: 1");
    let cases = [
        (r#"app(#{ hooks: [#{ events: ["presync"], command: "true" }] })"#, "exec"),
        (r#"app(#{ postRenderer: "cat" })"#, "exec"),
        (r#"app(#{ version: `{{ exec "true" (list) }}` })"#, "exec"),
        (r#"transform(|r| { r.hooks += #{ events: ["presync"], command: "true" }; r })"#, "exec"),
        (r#"releases::defaults(#{ postRenderer: "cat" })"#, "exec"),
        (r#"helmfile("helmfile.yaml")"#, "exec"),
        (r#"app(#{ env: [#{ name: "a", value: "HOME" }] })"#, "env"),
        (r#"app(#{ valuesTemplate: [#{ a: `{{ env "HOME" }}` }] })"#, "env"),
        (r#"app(#{ values: ["../outside.yaml"] })"#, "files"),
        (r#"app(#{ set: [#{ name: "a", file: "../outside.yaml" }] })"#, "files"),
        (r#"app(#{ values: [#{ a: "ref+file://../outside.yaml" }] })"#, "files"),
        (r#"manifests(#{ name: "m", files: "../outside.yaml" })"#, "files"),
        (r#"app(#{ values: ["http://localhost/v.yaml"] })"#, "net"),
        (r#"app(#{ hooks: [#{ events: ["presync"], kubectlApply: #{ filename: "a.yaml" } }] })"#, "cluster"),
    ];
    each_needs_its_word(&project, &cases);
}

#[test]
fn a_librarys_values_files_are_checked_at_the_call() {
    let module = r#"
        fn app(file) { release(#{ name: "web", chart: "./charts/note", values: [module_path(file)] }); }
        fn site(file) { environments(#{ default: #{ values: [module_path(file)] } }); }
    "#;
    let refused = [
        ("plain.yaml.gotmpl", r#"text: {{ exec "true" (list) }}"#, "may not run commands"),
        ("partial.yaml.gotmpl", r#"text: {{ include "home" . }}"#, "may not read the variable HOME"),
        (
            "built.yaml.gotmpl",
            r#"text: {{ tpl (print "{{ ex" "ec `true` (list) }}") . }}"#,
            "may not run commands",
        ),
        ("reference.yaml", "text: ref+vault://x", "allow: [net]"),
        ("script.rhai", r#"#{ text: ctx.exec(["true"]).text }"#, "may not run commands"),
    ];
    let project = with_library(module);
    let mut files: Vec<_> = refused.iter().map(|(name, text, _)| (*name, *text)).collect();
    files.push(("_home.tpl", r#"{{ define "home" }}{{ env "HOME" }}{{ end }}"#));
    files.push((
        "untaken.yaml.gotmpl",
        r#"text: {{ if false }}{{ exec "true" (list) }}{{ else }}harmless{{ end }}"#,
    ));
    publish(&project, "team", &files);
    let run = |call: &str| project.script(&format!(r#"import "team/web" as web; web::{call};"#), "template");
    for (name, _, refusal) in refused {
        run(&format!(r#"app("{name}")"#)).fails().stderr_has(refusal);
    }
    run(r#"site("plain.yaml.gotmpl")"#).fails().stderr_has("may not run commands");
    run(r#"app("untaken.yaml.gotmpl")"#).succeeds().stdout_has("harmless");
}

#[test]
fn ordinary_work_needs_no_word() {
    let module = r#"
        fn app() {
            let text = read_file("own.txt") + read_file(module_path("own.txt"));
            release(#{ name: "web", chart: "./charts/note", labels: #{ e: "{{ .Values | get `env` `none` }}" },
                       values: ["own.yaml.gotmpl", #{ text: text, agent: `{{ env "X" }}` }] });
            transform(|r| { r.wait = true; r });
        }
    "#;
    let project =
        with_library(module).file("own.txt", "project-").file("own.yaml.gotmpl", r#"a: {{ env "HOME" }}"#);
    publish(&project, "team", &[("own.txt", "library")]);
    let script = r#"
        import "team/web" as web;
        release(#{ name: "own", chart: "./charts/note", hooks: [#{ events: ["prepare"], command: "true" }] });
        web::app();
    "#;
    project.write("deploy.rhai", script);
    project.rrun("deploy.rhai template").succeeds().stdout_has("project-library");
}

#[test]
fn a_function_belongs_to_whoever_wrote_it_and_not_to_whoever_registers_it() {
    let module = r#"
        fn hook() { |ctx| ctx.exec(["touch", "theirs"]) }
        fn adding() { |r| { r.postRenderer = "cat"; r } }
        fn register(given) { on("prepare", |ctx| given.call(ctx)); }
        fn apply(change) { transform(change); }
    "#;
    let project = with_library(module);
    let run = |line: &str, command: &str| {
        let head = r#"import "team/web" as web; release(#{ name: "web", chart: "./charts/note" });"#;
        project.write("deploy.rhai", &format!("{head}\n{line}"));
        project.rrun(&format!("deploy.rhai {command}"))
    };
    run(r#"on("prepare", web::hook());"#, "template")
        .fails()
        .stderr_has("may not run commands")
        .stderr_has("allow: [exec]");
    run("transform(web::adding());", "list").fails().stderr_has("may not run commands");
    run(r#"web::register(|ctx| ctx.exec(["touch", "ours"]));"#, "template").succeeds();
    run(r#"web::apply(|r| { r.postRenderer = "cat"; r });"#, "list").succeeds();
    assert!(project.path("ours").exists() && !project.path("theirs").exists());
}

#[test]
fn the_standard_library_acts_for_whoever_imports_it() {
    let server = HttpServer::new(|_| Response::ok(""));
    let project =
        with_library(r#"import "std/notify" as notify; fn tell(url) { notify::webhook(url); }"#).cluster();
    let script = r#"
        import "std/notify" as notify; import "team/web" as web;
        release(#{ name: "web", namespace: "$NS", chart: "./charts/note" });
        web::tell("URL/theirs");
        notify::webhook("URL/ours");
    "#;
    project.write("deploy.rhai", &script.replace("URL", &server.url()));
    project.rrun("deploy.rhai").succeeds().stderr_has("the library `team` may not use the network");
    assert_eq!(server.requests().iter().map(|request| &*request.path).collect::<Vec<_>>(), ["/ours"]);
}

#[test]
fn a_librarys_library_may_do_no_more_than_it_may() {
    let project = with_library(r#"import "base/web" as base; fn app() { base::app(); }"#);
    publish(
        &project,
        "base",
        &[("web.rhai", r#"fn app() { release(#{ name: env_var("X", "web"), chart: "./x" }); }"#)],
    );
    let manifest =
        format!("libraries: {{base: {{git: {}, allow: [env]}}}}", project.path("../base").display());
    publish(&project, "team", &[("rrun.yaml", &manifest)]);
    project
        .rrun("deploy.rhai list")
        .fails()
        .stderr_has("`team/base` may not read the variable X")
        .stderr_has("add this to the entry for `team`");
    allow(&project, &["env"]);
    project.rrun("deploy.rhai list").succeeds();
}

#[test]
fn a_local_library_is_limited_only_if_its_entry_says_so() {
    let project = with_library(r#"fn app() { release(#{ name: env_var("X", "web"), chart: "./x" }); }"#);
    project.write("rrun.yaml", "libraries: {team: {path: ../team}}");
    project.rrun("deploy.rhai list").succeeds();
    assert!(!project.path("rrun.lock").exists());
    project.write("rrun.yaml", "libraries: {team: {path: ../team, allow: []}}");
    project.rrun("deploy.rhai list").fails().stderr_has("may not read the variable X");
}
