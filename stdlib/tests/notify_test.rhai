import "std/notify" as notify;

const URL = "https://chat.example.com/hook";

fn test_a_webhook_hears_of_changes_and_failures_only() {
    let project = load(|| notify::webhook(global::URL), "staging");
    let report = #{ text: "rrun apply in staging succeeded", environment: "staging", command: "apply", success: true, error: () };
    assert_eq(project.fire("finish")[0].args[0].json, report);
    assert_eq(project.fire("finish", #{ changed: false }), []);
    let failure = project.fire("finish", #{ changed: false, error: "web: timed out" });
    assert_eq(failure[0].args[0].json.text, "rrun apply in staging failed: web: timed out");
}

fn test_a_shape_makes_the_body_or_holds_it_back() {
    let project = load(|| notify::webhook(global::URL, |report| if !report.success { #{ content: report.error } }));
    assert_eq(project.fire("finish"), []);
    assert_eq(project.fire("finish", #{ error: "oh" })[0].args[0].json, #{ content: "oh" });
}

fn test_an_unset_variable_means_no_notices() {
    let script = || notify::webhook(env_var("CHAT"));
    assert_eq(load(script).fire("finish"), []);
    assert_eq(load(script, #{ variables: #{ CHAT: global::URL } }).fire("finish")[0].args[0].url, global::URL);
}

fn test_a_server_that_fails_does_not_fail_the_run() {
    let calls = load(|| notify::webhook(global::URL)).fire("finish", #{ answers: #{ http: #{ status: 503 } } });
    assert_eq(calls.len(), 1);
}
