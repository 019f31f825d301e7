//! When hooks fire, and what they can do through `ctx`.

use crate::harness::{BLUE_CONTEXT, HttpServer, Project, Response};

/// Each hook adds a line to the file `log`.
fn logging_project() -> Project {
    let helmfile = r#"
        releases:
          - name: web
            namespace: $NS
            chart: ./charts/note
            hooks:
              - events: [prepare, preapply, presync, postsync, preuninstall, postuninstall, cleanup]
                command: sh
                args: [-c, 'echo yaml "$0" >> log', "{{ .Event.Name }}"]
    "#;
    let script = r#"
        helmfile();
        let log = |ctx| ctx.exec(["sh", "-c", "cat >> log"], #{ stdin: `rhai ${ctx.event} ${ctx.error ?? "ok"}` + "\n" });
        on(["prepare", "preapply", "presync", "postsync", "preuninstall", "postuninstall", "cleanup"], log);
        on("presync", |ctx| if env_var("BREAK") != () { throw "broken" });
        on("presync", "name!=web", |ctx| { throw "for another release" });
        on_start(log);
        on_finish(log);
    "#;
    Project::new().cluster().file("helmfile.yaml", helmfile).file("deploy.rhai", script)
}

fn take_log(project: &Project) -> String {
    let log = project.read("log").replace(" ok\n", "\n");
    project.write("log", "");
    log.lines().collect::<Vec<_>>().join(", ")
}

#[test]
fn each_command_fires_its_events_in_order_and_the_yamls_hooks_first() {
    let project = logging_project();
    for (command, events) in [
        ("template", "prepare cleanup"),
        ("apply", "prepare start preapply presync postsync cleanup finish"),
        ("sync", "prepare start presync postsync cleanup finish"),
        ("destroy", "prepare start preuninstall postuninstall cleanup finish"),
    ] {
        project.rrun(&format!("deploy.rhai {command}")).succeeds();
        let fired = events.split(' ').map(|event| match event {
            "start" | "finish" => format!("rhai {event}"),
            _ => format!("yaml {event}, rhai {event}"),
        });
        assert_eq!(take_log(&project), fired.collect::<Vec<_>>().join(", "), "for {command}");
    }
}

#[test]
fn the_hooks_after_a_failure_still_run_and_are_told_of_it() {
    let project = logging_project().env("BREAK", "1");
    project.rrun("deploy.rhai sync").fails().outcomes_are("$NS/web failed");
    let log = take_log(&project);
    let end = "yaml postsync, rhai postsync broken, yaml cleanup, rhai cleanup broken, rhai finish web failed: broken";
    assert!(log.ends_with(end), "{log}");
    project.helm_cli("list -q -n $NS").succeeds().stdout_is("");
}

#[test]
fn kube_works_on_the_releases_own_context_and_namespace_without_kubectl() {
    let project = Project::new().cluster().file(
        "manifests/two.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: two, labels: {set: x}}}",
    );
    let kubectl = |arguments: &str| project.kubectl(&format!("--context {BLUE_CONTEXT} {arguments}"));
    kubectl("create namespace $NS").succeeds();
    kubectl("label namespace $NS theirs=kept stale=1").succeeds();
    let script = r#"
        release(#{ name: "web", namespace: "$NS", chart: "./charts/note", kubeContext: "BLUE" });
        on("presync", |ctx| {
            ctx.kube.label_namespace(ctx.release.namespace, #{ ours: "set", stale: () });
            ctx.kube.annotate_namespace("$NS-new", #{ "example.com/owner": "web" });
            let one = #{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "one", labels: #{ set: "x" } } };
            print(`stored in ${ctx.kube.apply(one).metadata.namespace}`);
            ctx.kube.apply("manifests");
            print(ctx.kube.list("cm", #{ selector: "set=x" }).map(|it| it.metadata.name));
            print(`deleted ${ctx.kube.delete(one)} ${ctx.kube.delete("configmap", "one")}`);
            ctx.kube.wait_for("configmap", "one", "deleted");
            print(`absent ${ctx.kube.get("configmap", "web") == ()}`);
            try { ctx.kube.wait_for("configmap", "web", #{ timeout: "200ms" }) } catch (error) { print(error) }
        });
        on("postsync", |ctx| {
            print(`says ${ctx.kube.wait_for("configmap", "web", |it| it.data.text != ()).data.text}`);
            print(ctx.exec(["kubectl", "config", "current-context"]).text);
        });
    "#;
    project.script(&script.replace("BLUE", BLUE_CONTEXT), "sync").succeeds().stderr_in_order(&[
        "stored in $NS\n",
        "[\"one\", \"two\"]",
        "deleted true false",
        "absent true",
        "gave up waiting for ConfigMap `$NS/web`",
        "says hello",
        BLUE_CONTEXT,
    ]);
    kubectl("get namespace $NS --show-labels").stdout_has("ours=set,theirs=kept").stdout_lacks("stale");
    kubectl("get namespace $NS-new -o yaml").stdout_has("example.com/owner: web");
    project.kubectl("get namespace $NS").fails().stderr_has("not found");
}

#[test]
fn install_crds_takes_a_url_as_it_stands_and_waits_until_the_kind_is_served() {
    let project = Project::scenario("crds-and-namespace-label").cluster();
    let crd = project
        .read("manifests/seal-crd.yaml")
        .replace("{type: string}", "{type: string, description: '{{ raw }}'}");
    let server = HttpServer::new(move |_| Response::ok(crd.clone()));
    let script = r#"
        task(#{ name: "crds" }, |ctx| {
            let names = ctx.kube.install_crds(env_var("URL"));
            ctx.kube.apply(#{ apiVersion: "$NS.example.com/v1", kind: "Seal", metadata: #{ name: "root" } });
            print(ctx.kube.wait_for("crd", names[0], "Established").spec.names.kind);
        });
    "#;
    let project = project.env("URL", format!("{}/crds.yaml", server.url()));
    project.script(script, "").succeeds().stderr_has("[crds] Seal\n");
    project.kubectl("get crd seals.$NS.example.com -o yaml").stdout_has("{{ raw }}");
}

#[test]
fn the_namespace_is_left_alone_where_the_release_says_so() {
    let project = Project::new().cluster();
    let script = r#"
        release(#{ name: "web", namespace: "$NS", chart: "./charts/note", createNamespace: false });
        on("presync", |ctx| {});
    "#;
    project.script(script, "sync").fails().stderr_has("namespaces \"$NS\" not found");
    project.kubectl("get namespace $NS").fails();
}

#[test]
fn a_command_hook_gets_no_copy_of_the_credentials() {
    let project = Project::new().cluster();
    // One that names the variable may take it for a single file, and so gets a whole copy.
    let script = r#"
        task(#{ name: "look", kubeContext: "BLUE" }, |ctx| {
            ctx.exec(["sh", "-c", "IFS=:; for file in $(printenv KUBE''CONFIG); do test $file = ~/kubeconfig || cat $file; done > seen"]);
        });
    "#;
    project.script(&script.replace("BLUE", BLUE_CONTEXT), "").succeeds();
    let seen = project.read("seen");
    assert!(seen.contains(BLUE_CONTEXT) && !seen.contains("token") && !seen.contains("users"), "{seen}");
}

#[test]
fn exec_takes_options_and_fails_with_the_programs_own_words() {
    let script = r#"
        task(#{ name: "run" }, |ctx| {
            let options = #{ stdin: "in", env: #{ WHO: "me" }, dir: "charts", check: false };
            let result = ctx.exec(["sh", "-c", "echo $(cat) $WHO $(ls); echo oops >&2; exit 3"], options);
            print(to_json(result));
            try { ctx.exec(["sleep", "600"], #{ timeout: "100ms" }) } catch (error) { print(error) }
            ctx.exec(["sh", "-c", "echo no such tenant >&2; exit 4"]);
        });
    "#;
    Project::new().cluster().script(script, "").fails().stderr_in_order(&[
        r#"{"code":3,"stderr":"oops\n","stdout":"in me note\n","success":false,"text":"in me note"}"#,
        "`sleep` did not end within",
        "error: run: `sh` exited with 4: no such tenant",
        "deploy.rhai:6",
    ]);
}

#[test]
fn http_sends_json_and_keeps_a_webhooks_path_out_of_errors() {
    let server = HttpServer::new(|request| match request.path.as_str() {
        "/deploys" => Response::ok(r#"{"id": 7}"#).header("x-trace", "abc"),
        _ => Response::new(503, "try later"),
    });
    let script = r#"
        let url = env_var("URL");
        task(#{ name: "tell" }, |ctx| {
            let reply = ctx.http(#{ url: url + "/deploys", headers: #{ "X-Team": "web" }, json: #{ command: ctx.command } });
            print(`${reply.status} ${reply.json.id} ${reply.headers["x-trace"]}`);
            print(ctx.http(#{ url: url + "/health", check: false }).status);
            ctx.http(#{ url: url + env_var("HOOK"), method: "put", body: "done" });
        });
    "#;
    let run = Project::new().env("URL", server.url()).env("HOOK", "/T0KEN").script(script, "");
    run.fails().stderr_in_order(&["200 7 abc", "[tell] 503", "answers 503: try later"]).stderr_lacks("T0KEN");
    let requests = server.requests();
    let sent: Vec<_> = requests.iter().map(|it| (it.method.as_str(), it.body.as_str())).collect();
    assert_eq!(sent, [("POST", r#"{"command":"apply"}"#), ("GET", ""), ("PUT", "done")]);
    assert_eq!(
        [&requests[0].headers["x-team"], &requests[0].headers["content-type"]],
        ["web", "application/json"]
    );
}

#[test]
fn a_scripts_sync_hooks_run_for_an_unchanged_release_unless_they_opt_out() {
    let project = Project::new().cluster();
    let script = r#"
        release(#{ name: "web", namespace: "$NS", chart: "./charts/note" });
        on(["presync", "postsync"], |ctx| print(`always ${ctx.event} ${ctx.changed}`));
        on("presync", #{ only_changed: true }, |ctx| print("only on a change"));
    "#;
    let run = project.script(script, "apply");
    run.succeeds().stderr_in_order(&["always presync true", "only on a change", "always postsync true"]);
    let run = project.script(script, "apply");
    run.succeeds().outcomes_are("$NS/web unchanged").stderr_lacks("only on a change");
    run.stderr_in_order(&["always presync false", "always postsync false"]);
}

#[test]
fn a_values_file_that_a_later_files_prepare_overwrites_is_refused() {
    let part = |name: &str| {
        let hook =
            format!("{{events: [prepare], command: sh, args: [-c, 'echo text: {name} > shared.yaml']}}");
        format!("releases: [{{name: {name}, chart: ./charts/note, values: [shared.yaml], hooks: [{hook}]}}]")
    };
    let project = Project::new()
        .file("a.yaml", &part("a"))
        .file("b.yaml", &part("b"))
        .file("helmfile.yaml", "helmfiles: [a.yaml, b.yaml]");
    project
        .rrun("template")
        .fails()
        .stderr_has("a: a `prepare` hook of a later file has overwritten shared.yaml");
}
