//! Scripts.

use crate::harness::Project;

const RELEASE: &str = r#"release(#{ name: "a", namespace: "$NS", chart: "./charts/note" });"#;

/// With time to spare, so that a slow machine meets the same limit as a fast one.
fn script(code: &str) -> Project {
    Project::new().file("deploy.rhai", &format!("{RELEASE}\n{code}")).env("RRUN_SCRIPT_TIMEOUT", "200")
}

fn hurried(code: &str) -> Project {
    script(code).env("RRUN_SCRIPT_TIMEOUT", "1")
}

#[track_caller]
fn assert_refused(project: Project, reason: &str) {
    project.rrun("deploy.rhai template").fails().stderr_has(reason).stderr_has("--> deploy.rhai:2");
}

#[test]
fn an_endless_loop_is_refused_after_3_seconds() {
    assert_refused(script("loop {}").env("RRUN_SCRIPT_TIMEOUT", ""), "still computing after");
}

#[test]
fn a_loop_is_refused_wherever_it_stands_and_cannot_be_caught() {
    for code in [
        "loop { try { [1].map(|x| { loop {} }) } catch {} }",
        "transform(|release| { loop {} });",
        r#"on("prepare", |ctx| { loop {} });"#,
    ] {
        assert_refused(hurried(code), "still computing after 1 s");
    }
    let waiting = r#"on("prepare", |ctx| ctx.kube.wait_for("namespace", "default", |it| { loop {} }));"#;
    assert_refused(hurried(waiting).cluster(), "still computing after 1 s");
}

#[test]
fn endless_recursion_is_refused() {
    assert_refused(script("fn f(n) { f(n + 1) } f(0);"), "more than 100 levels deep");
}

#[test]
fn data_that_grows_without_end_is_refused() {
    for code in [
        r#"let s = "x"; loop { s += s; }"#,
        "let a = [1]; loop { a += a; }",
        "let m = #{}; loop { m = #{ left: m, right: m }; }",
        r#"on("prepare", |ctx| { let s = "x"; loop { s = `${s}${s}`; } });"#,
        r#"let s = ""; s.pad(1 << 40, 'x');"#,
        "let a = []; a.pad(1 << 40, 0);",
        r#"let s = ""; s.pad(1 << 20, "x"); s.replace("x", s);"#,
    ] {
        assert_refused(script(code), "needs more than 256 MiB of memory");
    }
}

#[test]
fn a_single_step_that_takes_too_much_ends_the_run() {
    assert_refused(script(r#"on("prepare", |ctx| blob(1 << 40));"#), "needs more than 256 MiB of memory");
}

#[test]
fn data_that_nests_without_end_is_refused() {
    for code in ["let m = #{}; loop { m = #{ m: take(m) }; }", "let f = || 1; loop { let g = f; f = || g; }"]
    {
        assert_refused(script(code), "nests more than 1000 levels deep");
    }
}

#[test]
fn a_hook_cannot_capture_a_map_that_holds_itself() {
    assert_refused(
        script(r#"let m = #{}; m.f = || m; on("prepare", |ctx| m);"#),
        "holds the function itself",
    );
}

#[test]
fn an_oversized_script_is_refused() {
    let project = script(&"/".repeat(5 << 20));
    project.rrun("deploy.rhai list").fails().stderr_has("deploy.rhai is larger than 4 MiB");
}

#[test]
fn large_but_finite_work_passes() {
    let code = r#"
        let object = #{ size: 3 }; object.get = || object.size;
        let rows = []; for n in 0..20000 { rows.push(#{ n: n }); }
        for round in 0..400 { let s = "x"; for n in 0..20 { s += s; } }
        let name = "a-b"; name.replace("-", "_"); name.pad(6, "xy"); name.pad(7, '!'); name.pad(9, "");
        let row = [1]; row.pad(3, 0);
        print(`${rows.len()} ${name} ${row}`);"#;
    script(code).rrun("deploy.rhai list").succeeds().stderr_has("20000 a_bxyx! [1, 0, 0]");
}

#[test]
fn a_hook_that_only_waits_meets_no_limit() {
    let code =
        r#"on("prepare", |ctx| { sleep(1); sleep(0.5); ctx.exec(["sleep", "1.5"]); print("awake"); });"#;
    hurried(code).rrun("deploy.rhai template").succeeds().stderr_has("awake");
}

#[test]
fn the_top_level_cannot_sleep() {
    assert_refused(script("sleep(1000);"), "`sleep` is not allowed at the top level");
}

#[test]
fn ctrl_c_ends_a_sleep_and_lets_cleanup_finish() {
    let code = r#"on("prepare", |ctx| { print("dozing"); loop { try { sleep("1h") } catch {} } });
                  on("cleanup", |ctx| { sleep(0.2); print("tidied"); });"#;
    let project = script(code);
    let run = project.spawn("deploy.rhai template").wait_for_stderr("dozing").signal(libc::SIGINT).finish();
    run.exits(130).stderr_has("tidied");
}
