//! All that `apply`, `sync` and `destroy` print, for each outcome.

use insta::assert_snapshot;

use crate::harness::Project;

#[test]
fn a_run_that_succeeds_says_what_changed_and_what_did_not() {
    let script = r#"
        let is_new = read_file("stage") == "new";
        fn note(name, more) { release(merge(#{ name: name, namespace: "$NS", chart: "./charts/note" }, more)); }
        namespace("$NS", #{ labels: #{ team: "shop" } });
        note("db", #{});
        task(#{ name: "migrate", needs: ["db"] }, |ctx| 1);
        note("web", #{ needs: ["migrate"], values: [#{ text: `${is_new}` }] });
        note("gone", #{ installed: !is_new });
        manifests(#{ name: "plain", namespace: "$NS", objects: #{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "plain" } } });
        if !is_new { note("dropped", #{}); }
    "#;
    let project = Project::new().cluster().file("deploy.rhai", script).file("stage", "old");
    let run =
        |arguments: &str| project.rrun(&format!("deploy.rhai {arguments} --concurrency 1")).transcript();
    assert_snapshot!(run("sync --stack $NS"), @"
    exit code 0
    --- stdout
    RELEASE        OUTCOME  TIME  DETAIL
    namespace $NS  changed        created
    $NS/db         changed  T     installed 0.1.0, revision 1
    $NS/gone       changed  T     installed 0.1.0, revision 1
    $NS/plain      changed  T     applied 1 object
    $NS/dropped    changed  T     installed 0.1.0, revision 1
    migrate        changed  T     task ran
    $NS/web        changed  T     installed 0.1.0, revision 1
    --- stderr
    [namespace $NS] changed: created
    [db] sync
    [db] changed: installed 0.1.0, revision 1 (T)
    [migrate] task
    [migrate] changed: task ran (T)
    [web] sync
    [web] changed: installed 0.1.0, revision 1 (T)
    [gone] sync
    [gone] changed: installed 0.1.0, revision 1 (T)
    [plain] sync
    [plain] changed: applied 1 object (T)
    [dropped] sync
    [dropped] changed: installed 0.1.0, revision 1 (T)
    ");
    project.write("stage", "new");
    assert_snapshot!(run("apply --stack $NS --prune --yes --context 1 --detailed-exitcode"), @r#"
    exit code 2
    --- stdout
    --prune removes:
      $NS/dropped
    Comparing release=gone, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      uninstall: it has `installed: false`
    $NS, gone, ConfigMap (v1) has been removed:
    - apiVersion: v1
    - data:
    -   text: hello
    - kind: ConfigMap
    - metadata:
    -   name: gone

    Comparing release=web, chart=./charts/note, namespace=$NS, context=rrun-sandbox
      upgrade: ConfigMap/web changes
    $NS, web, ConfigMap (v1) has changed:
      data:
    -   text: "false"
    +   text: "true"
      kind: ConfigMap

    RELEASE        OUTCOME    TIME  DETAIL
    namespace $NS  unchanged        as declared
    $NS/gone       changed    T     uninstalled
    $NS/db         unchanged  T     same inputs as revision 1
    $NS/plain      unchanged  T     the cluster has these objects
    migrate        changed    T     task ran
    $NS/web        changed    T     upgraded 0.1.0, revision 2
    $NS/dropped    changed          pruned
    --- stderr
    [namespace $NS] unchanged: as declared
    [gone] uninstall
    [gone] changed: uninstalled (T)
    [db] unchanged: same inputs as revision 1 (T)
    [migrate] task
    [migrate] changed: task ran (T)
    [web] sync
    [web] changed: upgraded 0.1.0, revision 2 (T)
    [plain] unchanged: the cluster has these objects (T)
    [$NS/dropped] changed: pruned
    "#);
    assert_snapshot!(run("sync"), @"
    exit code 0
    --- stdout
    RELEASE        OUTCOME    TIME  DETAIL
    namespace $NS  unchanged        as declared
    $NS/gone       unchanged  T     not installed
    $NS/db         changed    T     upgraded 0.1.0, revision 2
    $NS/plain      changed    T     applied 1 object
    migrate        changed    T     task ran
    $NS/web        changed    T     upgraded 0.1.0, revision 3
    --- stderr
    [namespace $NS] unchanged: as declared
    [gone] unchanged: not installed (T)
    [db] sync
    [db] changed: upgraded 0.1.0, revision 2 (T)
    [migrate] task
    [migrate] changed: task ran (T)
    [web] sync
    [web] changed: upgraded 0.1.0, revision 3 (T)
    [plain] sync
    [plain] changed: applied 1 object (T)
    ");
    assert_snapshot!(run("destroy"), @"
    exit code 0
    --- stdout
    RELEASE    OUTCOME    TIME  DETAIL
    $NS/web    changed    T     uninstalled
    $NS/gone   unchanged  T     not installed
    $NS/plain  changed    T     uninstalled
    $NS/db     changed    T     uninstalled
    --- stderr
    [plain] uninstall
    [plain] changed: uninstalled (T)
    [gone] unchanged: not installed (T)
    [web] uninstall
    [web] changed: uninstalled (T)
    [db] uninstall
    [db] changed: uninstalled (T)
    ");
    assert_snapshot!(run("destroy"), @"
    exit code 0
    --- stdout
    RELEASE    OUTCOME    TIME  DETAIL
    $NS/web    unchanged  T     not installed
    $NS/gone   unchanged  T     not installed
    $NS/plain  unchanged  T     not installed
    $NS/db     unchanged  T     not installed
    --- stderr
    [plain] unchanged: not installed (T)
    [gone] unchanged: not installed (T)
    [web] unchanged: not installed (T)
    [db] unchanged: not installed (T)
    ");
}

#[test]
fn a_failure_blocks_what_comes_after_it_and_cancels_the_rest() {
    let helmfile = "
        releases:
          - {name: db, namespace: $NS, chart: ./charts/note}
          - name: api
            namespace: $NS
            chart: ./charts/note
            needs: [db]
            hooks:
              - {events: [presync, preuninstall], command: ./check}
          - {name: web, namespace: $NS, chart: ./charts/note, needs: [api]}
          - {name: docs, namespace: $NS, chart: ./charts/note, needs: [db]}
    ";
    let project = Project::new()
        .cluster()
        .file("helmfile.yaml", helmfile)
        .executable("check", "#!/bin/sh\n[ -e healthy ] || { echo the queue is full >&2; exit 7; }\n");
    let run = |arguments: &str| project.rrun(&format!("{arguments} --concurrency 1")).transcript();
    assert_snapshot!(run("sync"), @"
    exit code 1
    --- stdout
    RELEASE   OUTCOME    TIME  DETAIL
    $NS/db    changed    T     installed 0.1.0, revision 1
    $NS/api   failed     T     presync hook: `./check` exited with 7: the queue is full
    $NS/docs  cancelled        not started
    $NS/web   blocked          by api
    --- stderr
    [db] sync
    [db] changed: installed 0.1.0, revision 1 (T)
    [api] presync
    [api] failed (T)
    error: api: presync hook: `./check` exited with 7: the queue is full
     --> helmfile.yaml:8:52
      |
    8 |       - {events: [presync, preuninstall], command: ./check}
      |                                                    ^^^^^^^

    error: api failed: presync hook: `./check` exited with 7: the queue is full
    ");
    assert_snapshot!(run("apply --keep-going --suppress-diff"), @"
    exit code 1
    --- stdout
    RELEASE   OUTCOME    TIME  DETAIL
    $NS/db    unchanged  T     same inputs as revision 1
    $NS/api   failed     T     presync hook: `./check` exited with 7: the queue is full
    $NS/docs  changed    T     installed 0.1.0, revision 1
    $NS/web   blocked          by api
    --- stderr
    [db] unchanged: same inputs as revision 1 (T)
    [api] presync
    [api] failed (T)
    error: api: presync hook: `./check` exited with 7: the queue is full
     --> helmfile.yaml:8:52
      |
    8 |       - {events: [presync, preuninstall], command: ./check}
      |                                                    ^^^^^^^
    [docs] sync
    [docs] changed: installed 0.1.0, revision 1 (T)

    error: api failed: presync hook: `./check` exited with 7: the queue is full
    ");
    project.write("healthy", "");
    project.rrun("apply").succeeds();
    std::fs::remove_file(project.path("healthy")).unwrap();
    assert_snapshot!(run("destroy"), @"
    exit code 1
    --- stdout
    RELEASE   OUTCOME  TIME  DETAIL
    $NS/web   changed  T     uninstalled
    $NS/docs  changed  T     uninstalled
    $NS/api   failed   T     preuninstall hook: `./check` exited with 7: the queue is full
    $NS/db    blocked        by api
    --- stderr
    [docs] uninstall
    [docs] changed: uninstalled (T)
    [web] uninstall
    [web] changed: uninstalled (T)
    [api] preuninstall
    [api] failed (T)
    error: api: preuninstall hook: `./check` exited with 7: the queue is full
     --> helmfile.yaml:8:52
      |
    8 |       - {events: [presync, preuninstall], command: ./check}
      |                                                    ^^^^^^^

    error: api failed: preuninstall hook: `./check` exited with 7: the queue is full
    ");
}

#[test]
fn a_run_that_is_rolled_back_ends_with_what_could_not_be_undone() {
    let script = r#"
        let stage = read_file("stage");
        fn note(name, more) { release(merge(#{ name: name, namespace: "$NS", chart: "./charts/note" }, more)); }
        namespace("$NS", #{ labels: #{ stage: stage } });
        note("gone", #{ installed: stage == "old" });
        note("same", #{});
        note("db", #{ values: [#{ text: stage }] });
        on("postsync", "name=db", |ctx| 1);
        if stage == "new" {
            note("fresh", #{ chart: "./kiln", needs: ["db"] });
            manifests(#{ name: "plain", namespace: "$NS", needs: ["fresh"], objects: #{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "plain" } } });
            task(#{ name: "smoke", needs: ["plain"] }, |ctx| {
                throw "the shop is down";
            });
            note("web", #{ needs: ["smoke"] });
        }
    "#;
    let project = Project::new()
        .cluster()
        .file("deploy.rhai", script)
        .file("stage", "old")
        .file("kiln/Chart.yaml", "{apiVersion: v2, name: kiln, version: 1.0.0}")
        .file("kiln/crds/kiln.yaml", &crate::crds::crd("Kiln", &[]));
    project.rrun("deploy.rhai").succeeds();
    project.write("stage", "new");
    let run = project.rrun("deploy.rhai apply --rollback-all --suppress-diff --concurrency 1");
    assert_snapshot!(run.transcript(), @r#"
    exit code 1
    --- stdout
    RELEASE        OUTCOME      TIME  DETAIL
    namespace $NS  changed            labels and annotations set
    $NS/gone       changed      T     uninstalled
    $NS/same       unchanged    T     same inputs as revision 1
    $NS/db         rolled back  T     back to revision 1
    $NS/fresh      rolled back  T     uninstalled again
    $NS/plain      changed      T     applied 1 object
    smoke          failed       T     the shop is down
    $NS/web        blocked            by smoke

    Could not be undone:
      the namespace $NS
      the removal of gone
      the postsync hooks of db
      the CRDs of fresh
      the objects of plain, which has no revisions
      the task smoke
    --- stderr
    [namespace $NS] changed: labels and annotations set
    [gone] uninstall
    [gone] changed: uninstalled (T)
    [same] unchanged: same inputs as revision 1 (T)
    [db] sync
    [db] postsync
    [db] changed: upgraded 0.1.0, revision 2 (T)
    [fresh] crds
    [fresh] CRDs applied: kilns.$NS.example.com
    [fresh] sync
    [fresh] changed: installed 1.0.0, revision 1 (T)
    [plain] sync
    [plain] changed: applied 1 object (T)
    [smoke] task
    [smoke] failed (T)
    error: smoke: the shop is down
      --> deploy.rhai:12:9
       |
    12 |         throw "the shop is down";
       |         ^^^^^
    [fresh] rollback
    [db] rollback

    error: smoke failed: the shop is down
    "#);
    assert_eq!(project.note("db"), "old");
}
