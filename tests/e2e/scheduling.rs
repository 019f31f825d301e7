//! What `needs` mean, and what runs when.

use std::collections::BTreeSet;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::harness::{Project, eventually};

const EAST: &str = "arn:aws:eks:us-east-1:123456789012:cluster/shop";
const WEST: &str = "arn:aws:eks:us-west-2:123456789012:cluster/shop";

#[test]
fn every_spelling_of_a_need_finds_its_release_among_arn_contexts() {
    let project = Project::new();
    let graph_with = |need: &str| {
        let release = |context: &str, namespace: &str, name: &str, needs: &str| {
            format!(
                "- {{name: {name}, namespace: {namespace}, kubeContext: '{context}', chart: ./x, needs: [{needs}]}}\n"
            )
        };
        let others =
            [(EAST, "web", "db"), (EAST, "data", "db"), (WEST, "data", "db"), (EAST, "data", "queue")];
        let others = others.map(|(context, namespace, name)| release(context, namespace, name, "")).concat();
        project.write(
            "helmfile.yaml",
            &format!("releases:\n{others}{}", release(EAST, "web", "api", &format!("'{need}'"))),
        );
        project.rrun("show-dag")
    };
    for (need, meant) in [
        ("db".into(), format!("{EAST}/web/db")),
        ("queue".into(), format!("{EAST}/data/queue")),
        ("data/db".into(), format!("{EAST}/data/db")),
        (format!("{EAST}/data/db"), format!("{EAST}/data/db")),
        (format!("{WEST}/data/db"), format!("{WEST}/data/db")),
    ] {
        let run = graph_with(&need);
        let last = run.succeeds().stderr_is("").stdout.lines().last().unwrap();
        assert_eq!(Vec::from_iter(last.split_whitespace()), ["2", &format!("{EAST}/web/api"), &meant]);
    }
    graph_with(&format!("{WEST}/data/queue")).stderr_has(&format!("did you mean `{EAST}/data/queue`?"));
}

#[test]
fn nested_files_keep_their_order_and_one_at_a_time_follows_the_declarations() {
    let release = |name: &str| format!("- {{name: {name}, namespace: $NS, chart: ./charts/note}}\n");
    let project = Project::new()
        .cluster()
        .file(
            "helmfile.yaml",
            &format!("helmfiles: [z.yaml, a.yaml]\nreleases:\n{}{}", release("x"), release("b")),
        )
        .file("z.yaml", &format!("releases:\n{}", release("z")))
        .file("a.yaml", &format!("releases:\n{}", release("a")));
    let run = project.rrun("sync");
    run.succeeds().stderr_in_order(&["[z] changed", "[a] sync", "[a] changed", "[b] sync"]);
    run.stderr_in_order(&["[a] changed", "[x] sync"]);
    let run = project.rrun("destroy --concurrency 1");
    run.succeeds().stderr_in_order(&[
        "[b] changed",
        "[x] uninstall",
        "[x] changed",
        "[a] uninstall",
        "[z] uninstall",
    ]);
}

#[test]
fn installed_false_removes_a_release_and_a_false_condition_leaves_it_alone() {
    let helmfile = "
        values: [{wanted: true, extra: {enabled: true}}]
        ---
        templates:
          usual: &usual {namespace: $NS, chart: ./charts/note}
        releases:
          - {<<: *usual, name: old, installed: {{ .Values.wanted }} }
          - {<<: *usual, name: extra, condition: extra.enabled, set: [{name: text, value: set}]}
    ";
    let project = Project::new().cluster().file("helmfile.yaml.gotmpl", helmfile);
    project.rrun("sync").succeeds().outcomes_are("$NS/old changed, $NS/extra changed");
    let again = || project.rrun("sync --state-values-set wanted=false,extra.enabled=false");
    again().succeeds().outcomes_are("$NS/old changed").stdout_has("uninstalled");
    again().succeeds().outcomes_are("$NS/old unchanged");
    project.helm_cli("list -q -n $NS").stdout_is("extra\n");
    assert_eq!(project.note("extra"), "set");
}

#[test]
fn after_a_failure_nothing_new_starts_unless_told_to_keep_going() {
    let script = r#"
        task(#{ name: "broken" }, |ctx| { throw "no" });
        task(#{ name: "child", needs: ["broken"] }, |ctx| 1);
        task(#{ name: "grandchild", needs: ["child"] }, |ctx| 1);
        task(#{ name: "bystander" }, |ctx| 1);
    "#;
    let project = Project::new();
    let run = project.script(script, "sync --concurrency 1");
    run.fails().outcomes_are("broken failed, bystander cancelled, child blocked, grandchild blocked");
    assert_eq!(run.stdout.matches("by broken").count(), 2);
    let run = project.script(script, "sync --concurrency 1 --keep-going");
    run.fails().outcomes_are("broken failed, bystander changed, child blocked, grandchild blocked");
}

#[test]
fn an_interrupt_starts_nothing_more_and_still_cleans_up() {
    let script = r#"
        release(#{ name: "first", namespace: "$NS", chart: "./charts/note" });
        release(#{ name: "second", namespace: "$NS", chart: "./charts/note", needs: ["first"] });
        on("presync", |ctx| ctx.exec(["sh", "-c", "touch waiting; until test -e go; do sleep 0.1; done"]));
        on("cleanup", |ctx| ctx.exec(["touch", `cleaned-${ctx.release.name}`]));
    "#;
    let project = Project::new().cluster().file("deploy.rhai", script);
    let mut running = project.spawn("deploy.rhai sync");
    eventually("the hook runs", || project.path("waiting").exists());
    running.signal(libc::SIGINT).wait_for_stderr("stopping");
    project.write("go", "");
    running.finish().exits(130).outcomes_are("$NS/first failed, $NS/second blocked");
    assert!(project.path("cleaned-first").exists() && project.path("cleaned-second").exists());
    project.helm_cli("list -q -n $NS").succeeds().stdout_is("");
}

/// Declares the releases of `graph.json`, each of which may fail at one step.
const RANDOM_GRAPH: &str = r#"
    for node in from_json(read_file("graph.json")) {
        release(#{ name: node.name, namespace: "$NS", chart: "./charts/note", needs: node.needs,
                   values: [|ctx| { if node.fails == "values" { throw "fails" } #{} }],
                   set: if node.fails == "helm" { [#{ name: "broken[x]", value: "1" }] } else { [] } });
        on(["prepare", "presync", "postsync", "cleanup"], `name=${node.name}`, |ctx| {
            print(`@${ctx.event}`);
            if node.fails == ctx.event { throw "fails" }
        });
    }
"#;

#[test]
fn on_random_graphs_every_prepare_has_one_cleanup_and_no_release_starts_early() {
    const COUNT: usize = 6;
    let mut outcomes_seen = BTreeSet::new();
    let faults = ["prepare", "values", "presync", "helm", "postsync", "cleanup"];
    for (seed, fault) in faults.iter().flat_map(|fault| [fault; 2]).enumerate() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed as u64);
        let (keep_going, limit) = (seed % 2 == 1, random.random_range(1..=3));
        let failing = [(); 2].map(|()| random.random_range(0..COUNT));
        let needs: Vec<Vec<_>> =
            (0..COUNT).map(|node| (node + 1..COUNT).filter(|_| random.random_bool(0.3)).collect()).collect();
        let nodes = (0..COUNT).map(|node| {
            let needs = Vec::from_iter(needs[node].iter().map(|need| format!("r{need}")));
            serde_json::json!({"name": format!("r{node}"), "needs": needs, "fails": failing.contains(&node).then_some(fault)})
        });
        let project =
            Project::new().cluster().file("graph.json", &serde_json::Value::from_iter(nodes).to_string());
        let run =
            project.script(RANDOM_GRAPH, &format!("sync --concurrency {limit} --keep-going={keep_going}"));

        let outcomes = run.fails().outcomes();
        assert_eq!(BTreeSet::from_iter(outcomes.iter().map(|(item, _)| item)).len(), COUNT, "{run}");
        outcomes_seen.extend(outcomes.iter().map(|(_, outcome)| outcome.to_string()));
        for (node, needs) in needs.iter().enumerate() {
            let count = |event: &str| run.stderr.matches(&format!("[r{node}] @{event}\n")).count();
            assert!(count("prepare") <= 1 && count("cleanup") == count("prepare"), "r{node} in {run}");
            assert_eq!(count("presync"), count("postsync"), "r{node} in {run}");
            for need in needs.iter().filter(|_| count("presync") > 0) {
                run.stderr_in_order(&[&format!("[r{need}] changed"), &format!("[r{node}] @presync")]);
            }
        }
        let writing = run.stderr.split_once("@presync").map_or("", |(_, rest)| rest);
        assert!(!writing.contains("@prepare"), "{run}");
        let mut running = 0;
        for line in run.stderr.lines() {
            running += i32::from(line.ends_with("] @presync")) - i32::from(line.ends_with("] @postsync"));
            assert!(running <= limit, "{run}");
        }
    }
    assert_eq!(Vec::from_iter(outcomes_seen), ["blocked", "cancelled", "changed", "failed"]);
}
