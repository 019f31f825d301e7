//! Users' text stays text, secrets stay out of arguments, and files stay in their folder.

use serde_json::json;

use crate::harness::{HttpServer, Project, Response, for_each_helm, tools};

const AWKWARD: &[&str] = &[
    "--namespace=other",
    "a,text=b",
    "{a,b}",
    "{{ fail \"rendered\" }}",
    "$(touch ran) `touch ran`",
    "a\nb: c",
];

#[test]
fn a_value_reaches_the_cluster_as_written_by_every_road() {
    let script = r#"
        let texts = from_json(read_file("texts.json"));
        task(#{ name: "echo" }, |ctx| texts.map(|text| ctx.exec(["printf", "%s", text]).stdout));
        let keyed = |key| texts.map(|text, index| #{ name: `${key}[${index}]`, value: text });
        release(#{ name: "a", namespace: "$NS", chart: "./charts/all", needs: ["echo"],
                   values: [#{ inline: texts }, "file.yaml", |ctx| #{ late: ctx.outputs.echo }],
                   set: keyed.call("set"), setString: keyed.call("string") });
        transform(|release| { release.wait = false; release });
    "#;
    for_each_helm(|helm| {
        let project = Project::new()
            .helm(helm)
            .cluster()
            .file("deploy.rhai", script)
            .file("texts.json", &json!(AWKWARD).to_string())
            .file("file.yaml", &json!({ "file": AWKWARD }).to_string())
            .file("charts/all/Chart.yaml", "{apiVersion: v2, name: all, version: 0.1.0}")
            .file(
                "charts/all/templates/all.yaml",
                "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {text: {{ toJson .Values | quote }} }}",
            );
        project.rrun("deploy.rhai sync").succeeds();
        let expected =
            json!({"file": AWKWARD, "inline": AWKWARD, "late": AWKWARD, "set": AWKWARD, "string": AWKWARD});
        assert_eq!(serde_json::from_str::<serde_json::Value>(&project.note("a")).unwrap(), expected);
        assert!(!project.path("ran").exists());
    });
}

#[test]
fn a_hooks_arguments_meet_no_shell() {
    let words = ["-n", "$(touch ran)", "a, b; c", "two\nlines"];
    let hook = json!({"events": ["prepare"], "command": "./record", "args": words});
    let helmfile = json!({"releases": [{"name": "a", "chart": "./charts/note", "hooks": [hook]}]});
    let project = Project::new()
        .file("helmfile.yaml", &helmfile.to_string())
        .executable("record", "#!/bin/sh\nprintf '<%s>' \"$@\" >words\n");
    project.rrun("template").succeeds();
    assert_eq!(project.read("words"), "<-n><$(touch ran)><a, b; c><two\nlines>");
}

#[test]
fn a_name_never_becomes_a_flag() {
    let run = |release: &str| {
        Project::new().file("helmfile.yaml", &format!("releases: [{release}]")).rrun("template")
    };
    run("{name: --help, chart: ./charts/note}").fails().stderr_has("name cannot begin with `-`");
    run("{name: a, chart: --help}").fails().stderr_has("there is no local chart `--help`");
    run("{name: a, chart: ./charts/note, namespace: --help, kubeContext: --help}")
        .succeeds()
        .stdout_has("ConfigMap");

    let project = Project::new()
        .file("helmfile.yaml", "releases: [{name: a, chart: ./-note, values: ['-v, w.yaml']}]")
        .file("-v, w.yaml", "text: found");
    std::fs::rename(project.path("charts/note"), project.path("-note")).unwrap();
    project.rrun("template").succeeds().stdout_has("text: \"found\"");
}

#[test]
fn passwords_stay_out_of_helms_arguments() {
    let server = HttpServer::new(|_| Response::ok("apiVersion: v1\nentries: {}\n"));
    let script = r#"
        repository(#{ name: "keys", url: "URL", username: "me", password: "private-in-key" });
        repository(#{ name: "inline", url: "LOGIN" });
        release(#{ name: "a", chart: "./charts/note", values: [#{ other: "private-in-values" }],
                   set: [#{ name: "text", value: `db://me:${secret("private-in-set")}@db` },
                         #{ name: "reference", value: "ref+echo://private-in-reference" }] });
    "#;
    let login = server.url().replace("//", "//me:private-in-url@");
    let recorder =
        format!("#!/bin/sh\necho \"$@\" >>\"$LOG\"\nexec '{}' \"$@\"\n", tools().join("bin/helm").display());
    let project = Project::new()
        .file("deploy.rhai", &script.replace("URL", &server.url()).replace("LOGIN", &login))
        .executable("helm", &recorder);
    let log = project.path("arguments");
    let project = project.env("LOG", log);
    project.rrun("deploy.rhai -b ./helm repos").succeeds();
    project
        .rrun("deploy.rhai -b ./helm template --engine helm")
        .succeeds()
        .stdout_has("db://me:private-in-set@db");
    let arguments = project.read("arguments");
    assert!(arguments.contains("repo add") && arguments.contains("template a"), "{arguments}");
    assert!(!arguments.contains("private"), "{arguments}");
    assert!(server.requests().iter().all(|request| request.headers.contains_key("authorization")));
}

#[test]
fn a_releases_name_cannot_lead_out_of_the_output_folder() {
    let project =
        Project::new().file("helmfile.yaml", "releases: [{name: x/../../../out, chart: ./charts/note}]");
    for command in ["template --output-dir rendered", "write-values"] {
        project.rrun(command).fails().stderr_has("would lead out of the output folder");
    }
}

#[test]
fn an_archive_cannot_write_outside_its_folder() {
    let project = Project::new();
    let outside = project.path("outside");
    for name in ["../../../../../../project/outside", outside.to_str().unwrap()] {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(0);
        header.set_cksum();
        let archive = [&header.as_bytes()[..], &[0; 1024]].concat();
        let server = HttpServer::new(move |_| Response::ok(archive.clone()));
        project.write("helmfile.yaml", &format!("helmfiles: ['{}/all.tar@helmfile.yaml']", server.url()));
        project.rrun("list").fails().stderr_has("leads out of the archive");
        assert!(!outside.exists());
    }
}
