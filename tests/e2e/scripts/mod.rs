//! What a script declares, and the functions that it may call anywhere.

mod captures;
mod external;
mod files;
mod functions;
mod mistakes;
mod teams;

use crate::harness::Project;

/// For scripts that only print.
const JUST_LOAD: &str = "list --allow-no-matching-release";

#[test]
fn data_functions_read_from_the_scripts_own_folder() {
    let project = Project::new()
        .env("REGION", "north")
        .file("site/teams/b.yaml", "name: b\nsize: {cpu: 1, disks: [x]}\n")
        .file("site/teams/a.yaml", "name: a\n---\nname: other\n")
        .file(
            "site/main.rhai",
            r#"
            print(glob("teams/*.yaml"));
            print(from_yaml(read_file("teams/a.yaml")).len());
            let b = from_yaml(read_file("teams/b.yaml"));
            print(to_json(merge(b, #{ size: #{ disks: ["y"] } }, b.absent ?? (), from_json(`{"on": null}`))));
            print(to_yaml(#{ answer: "yes", mode: "0755", count: 2 }));
            print(`${env_var("REGION")} ${env_var("UNSET", "none")} ${env_var("UNSET") == ()}`);
            print(`the token is ${secret("correct-horse")}`);
            "#,
        );
    project.rrun(&format!("site/main.rhai {JUST_LOAD}")).succeeds().stderr_is(
        r#"
        ["teams/a.yaml", "teams/b.yaml"]
        2
        {"name":"b","on":null,"size":{"cpu":1,"disks":["y"]}}
        answer: "yes"
        count: 2
        mode: "0755"

        north none true
        the token is (hidden)
        "#,
    );
}

#[test]
fn a_script_adds_to_its_helmfile_and_transforms_all_releases() {
    let project = Project::new().file("db.yaml", "text: from a file\nport: 5432\n").file(
        "helmfile.yaml",
        "
        environments: {staging: {values: [{shops: [books, games]}]}}
        ---
        helmDefaults: {kubeContext: east}
        releases:
          - {name: db, namespace: data, chart: ./charts/note, values: [db.yaml]}
        ",
    );
    let script = r#"
        transform("namespace=shops", |r| { r.labels.tier = "apps"; r });
        let base = helmfile("helmfile.yaml");
        print(`${base.files} ${base.releases.map(|r| r.name)}`);
        for shop in base.values.shops {
            release(#{ name: shop, namespace: "shops", chart: "./charts/note", needs: ["data/db"],
                       values: [#{ text: `${shop}.${env.name}:${values("db").port}` }] });
        }
        transform("name=db", |r| { r.values.push(#{ text: `in ${env.name}` }); r });
        print(releases("tier=apps").map(|r| `${r.kubeContext}/${r.name}`));
    "#;
    let run = project.script(script, "-e staging template");
    run.succeeds().stderr_is("[\"helmfile.yaml\"] [\"db\"]\n[\"east/books\", \"east/games\"]\n");
    run.stdout_has("in staging").stdout_has("books.staging:5432").stdout_has("games.staging:5432");
    project.script(script, "-e staging list -l tier=apps").stdout_has("games").stdout_lacks("data");
}

#[test]
fn a_script_needs_no_yaml_and_may_name_a_repository() {
    let project = Project::new().file("production.yaml", "size: large\n");
    project.helm_cli("package charts/note -d served").succeeds();
    project.helm_cli("repo index served").succeeds();
    let server = crate::harness::HttpServer::folder(project.path("served"));
    let project = project.env("CHARTS", server.url());
    let script = r#"
        let values = environments(#{
            staging: #{ size: "small" },
            production: #{ values: ["production.yaml"], kubeContext: "west" },
        });
        repository(#{ name: "ours", url: env_var("CHARTS") });
        release(#{ name: "web", namespace: "web", chart: "ours/note", version: "0.1.0",
                   values: [#{ text: values.size }] });
        print(`in ${releases()[0].kubeContext}`);
    "#;
    project.script(script, "-e staging template").succeeds().stdout_has("text: \"small\"");
    project
        .script(script, "-e production template")
        .succeeds()
        .stdout_has("text: \"large\"")
        .stderr_has("in west");
    project.script(script, "-e staging template --state-values-set size=tiny").stdout_has("text: \"tiny\"");
}

/// Also guards the version of Rhai: later ones cannot call a closure that a module made.
#[test]
fn closures_of_imported_modules_run_later_and_see_env() {
    let project = Project::new()
        .file("lib/names.rhai", "fn full(name) { `${name}.${env.name}` }")
        .file("lib/greeting.txt", "hello")
        .file(
            "lib/web.rhai",
            r#"
            import "./names" as names;
            export const LOADED_IN = env.name;
            fn shout(text) { text.to_upper() }
            fn greeter(name) { |ctx| print(shout(`${read_file(module_path("greeting.txt"))} ${names::full(name)}`)) }
            fn declare(name) { task(#{ name: name }, |ctx| print(`${name} in ${env.name}`)); }
            "#,
        );
    let script = r#"
        import "./lib/web" as web;
        environments(["staging"]);
        print(web::LOADED_IN);
        web::declare("inner");
        task(#{ name: "outer" }, web::greeter("shop"));
        on_finish(|ctx| { let env = "shadowed"; print(env) });
    "#;
    let run = project.script(script, "-e staging");
    run.succeeds().stderr_has("[inner] inner in staging\n").stderr_has("[outer] HELLO SHOP.STAGING\n");
    run.stderr_has("[finish] shadowed\n");
    assert!(run.stderr.starts_with("staging\n"));
}

#[test]
fn twelve_hooks_run_at_once_and_share_nothing() {
    let script = r#"
        let settings = #{ prefix: "shop", seen: [] };
        let describe = |number| `${settings.prefix}-${number}`;
        for number in 0..12 {
            release(#{ name: `r${number}`, chart: "./charts/note" });
            on("prepare", `name=r${number}`, |ctx| {
                // No hook gets past this until all have come to it.
                ctx.exec(["sh", "-c", `touch at-${number}; until test $(ls at-* | wc -l) = 12; do sleep 0.1; done`]);
                let sum = 0;
                for step in 0..500 { settings.seen.push(step); sum += number; describe.call(step); }
                print(`${describe.call(number)} ${settings.seen.len()} ${sum}`);
            });
        }
        settings.prefix = "changed too late";
    "#;
    let run = Project::new().script(script, "show-dag");
    for number in 0..12 {
        run.succeeds().stderr_has(&format!("[r{number}] shop-{number} 500 {}\n", number * 500));
    }
}

#[test]
fn words_that_rhai_reserves_are_keys_like_any_other() {
    let words = ["debug", "default", "match", "module", "new", "package", "static", "sync", "use", "with"];
    let project = Project::new();
    let entries = words.map(|word| format!("{word}: \"{word}\"")).join(", ");
    let reads = words.map(|word| format!("map.{word}")).join(" + \" \" + ");
    let run = project.script(&format!("let map = #{{ {entries} }}; print({reads}); debug(1);"), JUST_LOAD);
    run.succeeds().stderr_is(&format!("{}\n1\n", words.join(" ")));
}

#[test]
fn a_tasks_result_travels_along_needs() {
    let project =
        Project::new().cluster().executable("mint", "#!/bin/sh\necho minted >> log\necho s3cret-token\n");
    let script = r#"
        task(#{ name: "token", placeholder: "stand-in" }, |ctx| ctx.exec(["./mint"]).text);
        task(#{ name: "unrelated" }, |ctx| 1);
        release(#{ name: "api", namespace: "$NS", chart: "./charts/note", needs: ["token"],
                   values: [#{ text: "early" }, |ctx| #{ text: secret(ctx.outputs.token) }] });
        on("postsync", |ctx| print(`${ctx.outputs.keys()} ${values("api").text}`));
    "#;
    let run = project.script(script, "template");
    run.succeeds()
        .stdout_has("stand-in")
        .stderr_has("the placeholder of the task `token` is used as its output");

    let run = project.script(script, "sync -l name=api");
    run.succeeds().outcomes_are("token changed, $NS/api changed").stderr_has("[api] [\"token\"] (hidden)\n");
    assert_eq!(project.note("api"), "s3cret-token");

    project.script(script, "destroy").succeeds().outcomes_are("$NS/api changed");
    assert_eq!(project.read("log"), "minted\n");
    let run = project.script(&script.replace(", placeholder: \"stand-in\"", ""), "template");
    run.fails().stderr_has("tasks do not run for `template`").stderr_has("placeholder: ...");
}

#[test]
fn a_missing_output_is_an_error_and_never_nothing() {
    let script = r#"
        task(#{ name: "token" }, |ctx| "abc");
        task(#{ name: "silent" }, |ctx| {});
        task(#{ name: "stranger" }, |ctx| ctx.outputs.token);
        task(#{ name: "typo", needs: ["token"] }, |ctx| ctx.outputs.tokne);
        task(#{ name: "hopeful", needs: ["silent"] }, |ctx| ctx.outputs.silent);
    "#;
    let run = Project::new().script(script, "sync --keep-going");
    run.fails().outcomes_are("token changed, silent changed, stranger failed, typo failed, hopeful failed");
    run.stderr_has("add \"token\" to `needs`").stderr_has("did you mean `token`?");
    run.stderr_has("the task `silent` has no output: its function gave nothing");
}

#[test]
fn one_at_a_time_a_task_keeps_its_place_among_the_releases() {
    let script = r#"
        release(#{ name: "first", namespace: "$NS", chart: "./charts/note" });
        task(#{ name: "between" }, |ctx| 1);
        release(#{ name: "last", namespace: "$NS", chart: "./charts/note" });
    "#;
    let run = Project::new().cluster().script(script, "sync --concurrency 1");
    run.succeeds().stderr_in_order(&["[first] sync", "[between] task", "[last] sync"]);
}

#[test]
fn environments_after_a_helmfile_are_refused() {
    let project = Project::new().file("helmfile.yaml", "releases: []");
    project
        .script(r#"helmfile(); environments(["qa"]);"#, "list")
        .fails()
        .stderr_has("these environments come too late");
}
