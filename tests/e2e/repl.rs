//! `repl`, with piped input and on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::{Arc, Mutex};

use crate::harness::{Project, RRUN, Run, eventually};

fn project() -> Project {
    Project::new()
        .file(
            "helmfile.yaml",
            "
        environments:
          default: {values: [{word: plain}]}
          staging: {values: [{word: staged}]}
        ---
        releases:
          - {name: web, namespace: $NS, chart: ./charts/note, needs: [db], values: [web.yaml.gotmpl]}
          - {name: db, namespace: $NS, chart: ./charts/note}
        ",
        )
        .file("web.yaml.gotmpl", "text: {{ .Values.word }}\n")
}

pub fn piped(project: &Project, arguments: &str, input: &str) -> Run {
    project.write("input", input);
    project.tool("sh", &format!("-c 'exec {RRUN} {arguments} < input'"))
}

#[test]
fn a_plain_helmfile_project_shows_its_releases_values_graph_and_manifests() {
    let input = r#"
        releases().map(|r| #{ name: r.name, needs: r.needs })
        values("web")
        graph().map(|node| node.step)
        rendered("web")
        :json last[0].data
        "#;
    piped(&project(), "-e staging repl", input).succeeds().stderr_is("").stdout_is(
        r#"
        name  needs
        web   db
        db
        text: staged
        - 1
        - 2
        apiVersion: v1
        data:
          text: staged
        kind: ConfigMap
        metadata:
          name: web
        {
          "text": "staged"
        }
        "#,
    );
}

#[test]
fn input_may_span_lines_and_definitions_last() {
    let input = "import \"./lib\" as lib;\nfn twice(x) {\n  x *\n  2\n}\nlet add = |x| x + 1;\n\
                 print(twice(add.call(lib::three())))\n`a\n:b`\n1;\n";
    piped(&project().file("lib.rhai", "fn three() { 3 }"), "repl", input).succeeds().stdout_is("8\na\n:b\n");
}

#[test]
fn a_scripts_releases_functions_and_exports_are_at_hand() {
    let script = r#"
        export let base = helmfile();
        fn shout(text) { text.to_upper() }
        task(#{ name: "token", placeholder: "later" }, |ctx| "real");
        release(#{ name: "api", chart: "./charts/note", needs: ["token"], values: [|ctx| #{ text: ctx.outputs.token }] });
        "#;
    let input = "shout(base.values.word)\nvalues(\"api\").text\nexplain(\"api\", \"text\")\n";
    let run = piped(&project().file("deploy.rhai", script), "deploy.rhai repl", input);
    run.succeeds().stdout_has("PLAIN\nlater\n").stdout_has("> later  deploy.rhai:4  late values");
}

#[test]
fn errors_do_not_end_it_but_fail_a_piped_run() {
    let run = piped(&project(), "repl", "values(\"wbe\")\nlet = 1\nopen(\n:hlep\nrelease(#{})\n40 + 2\n");
    run.fails().stdout_is("42\n").stderr_has("did you mean `web`?").stderr_has("<input 2>:1");
    run.stderr_has("did you mean `:help`?")
        .stderr_has("not allowed in the REPL")
        .stderr_has("5 of the inputs failed");
}

#[test]
fn another_environment_keeps_definitions_and_a_failed_loading_keeps_everything() {
    let input = "let name = \"web\";\nfn text(name) { values(name).text }\n:env staging\ntext(name)\n:env stagin\n:env\nenv.name\n";
    piped(&project(), "repl", input)
        .fails()
        .stdout_is("staged\nstaging\nstaging\n")
        .stderr_has("did you mean `staging`?");
}

#[test]
fn help_describes_functions_and_groups() {
    let run = piped(&project(), "repl", ":help\n:help rendered\n:help kube\n:help read_file\n");
    run.succeeds().stdout_has(":reload").stdout_has("rendered(name)\n  Returns the objects");
    run.stdout_has("\nkube.wait_for(kind").stdout_has("read_file(path)\n");
}

const NOTE: &str = r#"#{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "typed", namespace: "$NS" }, data: #{ text: "hi" } }"#;

#[test]
fn nothing_is_written_or_run_without_the_flag() {
    let project = project().cluster();
    let input = format!(
        "ctx.exec([\"touch\", \"ran\"]);\nkube.label_namespace(\"$NS\", #{{}});\nkube.apply({NOTE});\n"
    );
    piped(&project, "repl", &input)
        .fails()
        .stderr_has("start it with --write")
        .stderr_has("3 of the inputs failed");
    project.kubectl("get namespace $NS").fails();
    assert!(!project.path("ran").exists());

    piped(&project, "repl --write", &format!("nope()\n{input}"))
        .fails()
        .stderr_has("stops at the first error");
    assert!(!project.path("ran").exists());
    piped(&project, "repl --write", &input).succeeds();
    assert_eq!(project.note("typed"), "hi");
    assert!(project.path("ran").exists());
}

#[test]
fn a_secrets_data_is_hidden_and_survives_being_written_back() {
    let project = project().cluster();
    project.kubectl("create namespace $NS").succeeds();
    project.kubectl("create secret generic login -n $NS --from-literal user=abc --from-literal password=correct-horse").succeeds();
    let input = r#"
        :use web
        let login = kube.get("secret", "login");
        login.data
        login.data.user
        print(`is ${login.data.password}`)
        :json kube.list("secrets")
        to_yaml(login)
        kube.apply(#{ apiVersion: "v1", kind: "Secret", metadata: #{ name: "copy" }, data: login.data });
        "#;
    let run = piped(&project, "repl --write", input);
    run.succeeds().stdout_has("password: (hidden)\nuser: (hidden)\n(hidden)\nis (hidden)\n");
    run.stdout_lacks("YWJj").stdout_lacks("Y29ycmVjdC1ob3JzZQ");
    project.kubectl("get secret copy -n $NS -o jsonpath={.data.user}").succeeds().stdout_is("YWJj");
}

#[test]
fn diff_and_deployed_state_follow_the_cluster_within_one_sitting() {
    let project = project().cluster();
    let input = format!(
        r#"
        deployed("web")
        diff("db").contains("not installed")
        ctx.exec(["{RRUN}", "sync"]);
        deployed().map(|release| `${{release.name}} ${{release.revision}} ${{release.status}}`)
        deployed("web").values
        diff() == ""
        :env staging
        diff("web")
        "#
    );
    let run = piped(&project, "repl --write", &input);
    run.succeeds().stdout_has("()\ntrue\n- web 1 deployed\n- db 1 deployed\ntext: plain\ntrue\n");
    let changed: Vec<_> =
        run.stdout.lines().filter(|line| line.contains("text: ")).map(|line| line.replace(' ', "")).collect();
    assert_eq!(changed[1..], ["-text:plain", "+text:staged"], "{run}");
}

#[test]
fn a_deployed_secret_is_hidden_after_the_project_has_replaced_it() {
    let helmfile =
        "releases: [{name: web, namespace: $NS, chart: ./charts/note, values: [{text: ref+file://token}]}]";
    let project = Project::new().cluster().file("helmfile.yaml", helmfile).file("token", "former-Secret-1");
    project.rrun("sync").succeeds();
    project.write("token", "present-Secret-2");
    let run = piped(&project, "repl", "deployed(\"web\")\nvalues(\"web\")\nrendered(\"web\")\ndiff()\n");
    run.succeeds().stdout_has("text: (hidden)").stdout_lacks("Secret-1").stdout_lacks("Secret-2");
}

/// The user's end of a pseudo-terminal.
struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<String>>,
    device: String,
    _far_end: OwnedFd,
}

impl Terminal {
    #[allow(unsafe_code)]
    fn open() -> Self {
        let (mut near, mut far) = (0, 0);
        // SAFETY: `openpty` takes nulls for its last three, and gives two new descriptors with no other owner.
        // `ttyname_r` writes no more than the length that it is given.
        let (keyboard, _far_end, name) = unsafe {
            assert_eq!(
                libc::openpty(
                    &mut near,
                    &mut far,
                    std::ptr::null_mut(),
                    std::ptr::null_mut(),
                    std::ptr::null_mut()
                ),
                0
            );
            let mut name = [0u8; 128];
            assert_eq!(libc::ttyname_r(far, name.as_mut_ptr().cast(), name.len()), 0);
            (File::from_raw_fd(near), OwnedFd::from_raw_fd(far), name)
        };
        let screen = Arc::<Mutex<String>>::default();
        let (mut output, shared, mut bytes) = (keyboard.try_clone().unwrap(), screen.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                *shared.lock().unwrap() += &String::from_utf8_lossy(&bytes[..count]);
            }
        });
        let device = std::ffi::CStr::from_bytes_until_nul(&name).unwrap().to_str().unwrap().into();
        Self { keyboard, screen, device, _far_end }
    }

    /// Arguments of `setsid` that run rrun with this as its controlling terminal.
    fn command(&self, arguments: &str) -> String {
        format!("-w sh -c 'echo $$ > pid; exec {RRUN} {arguments} <>{} >&0 2>&0'", self.device)
    }

    fn press(&self, keys: &str) -> &Self {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits for `text`, and forgets the screen up to there.
    #[track_caller]
    fn shows(&self, text: &str) -> &Self {
        eventually(&format!("the terminal shows {text:?}"), || {
            let mut screen = self.screen.lock().unwrap();
            screen.find(text).map(|at| drop(screen.drain(..at + text.len()))).is_some()
        });
        self
    }

    /// Waits for `text`, and then for the prompt.
    #[track_caller]
    fn answers(&self, text: &str) -> &Self {
        self.shows(text).shows("\x1b[?2004h").shows("default> ")
    }
}

#[test]
fn on_a_terminal_it_completes_reloads_and_remembers() {
    let (project, terminal) = (project(), Terminal::open());
    let mut first = project.spawn_tool("setsid", &terminal.command("repl"));
    terminal.answers("2 releases").press("valu\t\"w\t).te\t\r").answers("plain\r\n");
    terminal
        .press("secret(\"not-for-history\");\r")
        .answers("\n")
        .press("[40,\r2][1] * 111\r")
        .answers("222\r\n");
    project.write("helmfile.yaml", "releases: [{name: only, chart: ./charts/note}]");
    terminal.press(":rel\t\r").answers("1 release ").press("6 * 777\r").answers("4662").press("\x04");
    first.finish().succeeds();

    let history = std::fs::read_to_string(project.home().join(".local/state/rrun/repl-history")).unwrap();
    assert!(history.contains("values(\"web\").text") && !history.contains("not-for-history"), "{history}");
    let mut second = project.spawn_tool("setsid", &terminal.command("repl"));
    terminal.answers("1 release ").press("\x1b[A\r").answers("4662");
    project.tool("sh", &format!("-c 'kill -TERM {}'", project.read("pid"))).succeeds();
    second.finish().exits(143);
}

#[test]
fn ctrl_c_stops_a_loop_or_a_wait_and_the_next_input_works() {
    let (project, terminal) = (project().cluster(), Terminal::open());
    let mut running = project.spawn_tool("setsid", &terminal.command("repl"));
    terminal.answers("2 releases");
    for endless in
        ["loop {}", "loop { try { sleep(1) } catch {} }", "kube.wait_for(\"configmap\", \"never\", 3600)"]
    {
        terminal
            .press(&format!("print(6 * 111); {endless}\r"))
            .shows("666")
            .press("\x03")
            .answers("interrupted");
        terminal.press("kube.get(\"namespace\", \"default\").status.phase\r").answers("Active");
    }
    terminal.press("half typed\x03").answers("\n").press(":quit\r");
    running.finish().succeeds();
}
