//! What a run prints, and where.

use regex::Regex;

use crate::harness::Project;

const SCRIPT: &str = r#"
    task(#{ name: "token" }, |ctx| print("two\nlines"));
    release(#{ name: "web", namespace: "$NS", chart: "./charts/note", needs: ["token"] });
    task(#{ name: "smoke", needs: ["web"] }, |ctx| { throw "the shop is down" });
    task(#{ name: "announce", needs: ["smoke"] }, |ctx| 1);
"#;

#[test]
fn off_a_terminal_progress_is_plain_lines_on_stderr_and_the_table_is_on_stdout() {
    let mut run = Project::new().cluster().script(SCRIPT, "sync");
    let (times, gaps) = (Regex::new(r"\d+\.\ds|\d+m\d\ds").unwrap(), Regex::new("  +").unwrap());
    run.stdout = gaps.replace_all(&times.replace_all(&run.stdout, "T"), " | ").into();
    run.stderr = times.replace_all(&run.stderr, "T").into();
    run.fails().stdout_is(
        "
        RELEASE | OUTCOME | TIME | DETAIL
        token | changed | T | task ran
        $NS/web | changed | T | installed 0.1.0, revision 1
        smoke | failed | T | the shop is down
        announce | blocked | by smoke
        ",
    );
    run.stderr_lacks("\x1b").stderr_lacks("\r").stderr_in_order(&[
        "[token] task\n[token] two\n[token] lines\n[token] changed: task ran (T)\n",
        "[web] sync\n[web] changed: installed 0.1.0, revision 1 (T)\n",
        "[smoke] failed (T)\nerror: smoke: the shop is down\n",
        "error: smoke failed: the shop is down\n",
    ]);
}

#[test]
fn manifests_are_alone_on_stdout_whatever_hooks_print() {
    let project = Project::new();
    let script = r#"
        print("loading");
        release(#{ name: "web", chart: "./charts/note" });
        on("prepare", |ctx| print("preparing"));
    "#;
    let run = project.script(script, "template");
    run.succeeds().stderr_has("loading\n").stderr_has("[web] preparing\n");
    assert_eq!(run.stdout.trim(), project.helm_cli("template web charts/note").stdout.trim());
}

#[test]
fn bare_rrun_prints_help_and_picks_up_no_script() {
    let project = Project::new().file("deploy.rhai", "throw \"picked up\";");
    project.rrun("").succeeds().stdout_has("rrun [SCRIPT.rhai] [FLAGS] [COMMAND] [FLAGS]");
    project.rrun("list").fails().stderr_has("found none of helmfile.yaml").stderr_lacks("picked up");
}
