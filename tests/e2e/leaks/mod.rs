//! Plants secrets by every route, runs every command through success and failure, and searches all that comes out.
//! `RRUN_LEAK_SEED` chooses other secrets.

mod former;
mod markers;
mod templates;

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use serde_json::json;

use self::markers::Markers;
use crate::harness::{Helm, HttpServer, Project, RRUN, Response, Run, tools};
use crate::secrets::encrypted;

/// Shows its values in all the usual ways, and fails in those that `.Values.fault` asks for.
const TEMPLATE: &str = r#"
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: app
      {{- if eq .Values.fault "server" }}
      labels: {{- range $key, $value := .Values.s }}
        {{ $key }}: {{ printf "%v!" $value | quote }}{{ end }}
      {{- end }}
    data:
      json: {{ toJson .Values.s | quote }}
      yaml: {{ toYaml .Values.s | quote }}
      packed: {{ toJson .Values.s | b64enc }}
      {{- range $key, $value := .Values.s }}
      {{ $key }}: {{ $value | quote }}
      {{ $key }}.encoded: {{ $value | toString | b64enc }}
      {{- end }}
    {{- if eq .Values.fault "chart" }}{{ fail (printf "%q %s" (values .Values.s) (toYaml .Values.s)) }}{{ end }}
"#;

const HELMFILE: &str = r#"
    environments:
      default:
        secrets: [environment.yaml]
    ---
    repositories:
      - {name: private, url: '{{ env "NOTICES" | replace "//" (printf "//me:%s@" (env "REPOSITORY")) }}'}
    releases:
      - name: app
        namespace: $NS
        chart: ./charts/shown
        labels: {from: {{ .Values.label }}}
        values:
          - fault: '{{ env "FAULT" }}'
          {{- if not (env "DROPPED") }}
          - values.yaml.gotmpl
          - s: {file: ref+file://file.txt, key: 'ref+sops://references.yaml#/key'}
        secrets: [release.yaml]
        set:
          - {name: s.set, value: 'ref+sops://references.yaml#/set'}
          - {name: s.list, values: [{{ requiredEnv "LIST_TOKEN" | quote }}, "2"]}
        setString: [{name: s.string, value: {{ .Values.string | quote }}}]
        env: [{name: s.variable, value: API_KEY}]
          {{- end }}
        hooks:
          - events: [presync]
            showlogs: true
            command: sh
            args: [-c, 'sops -d release.yaml; env; test "$FAULT" != hook', {{ .Values.hook | quote }}]
"#;

const VALUES: &str = r#"
    s:
      environment: {{ .Values.value | quote }}
      required: {{ requiredEnv "DB_PASSWORD" | quote }}
      url: {{ requiredEnv "DATABASE" | quote }}
      fetched: {{ fetchSecretValue "ref+file://fetched.txt" | quote }}
    {{- if eq (env "FAULT") "yaml" }}
      plain: {{ env "PLAIN" }} {{ exec "cat" (list "command.txt") }} {{ readFile "read.txt" }}
      broken: {{ .Values.value }}: {{ env "DB_PASSWORD" }}: {
    {{- end }}
"#;

const SCRIPT: &str = r#"
    import "std/notify" as notify;
    helmfile();
    notify::webhook(env_var("NOTICES"));
    let data = #{ open: "shown" };
    if env_var("DROPPED", "") == "" {
        let own = secret(read_file("script.txt"));
        data.own = own;
        patch("name=app", |object| { object.data.patched = secret(read_file("patch.txt")); object });
        on("postsync", |ctx| { print(own); print(values("app")); print(ctx.error); });
    }
    manifests(#{ name: "plain", namespace: "$NS", objects: #{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "plain" }, data: data } });
"#;

struct Trial {
    project: Project,
    markers: Markers,
    notices: Arc<Mutex<String>>,
    _server: HttpServer,
}

impl Trial {
    fn new(helm: Helm, seed: u64) -> Self {
        let notices = Arc::<Mutex<String>>::default();
        let posted = notices.clone();
        let server = HttpServer::new(move |request| {
            *posted.lock().unwrap() += &request.body;
            Response::ok("")
        });
        let mut project = Project::new()
            .cluster()
            .env("NOTICES", server.url())
            .file("charts/shown/Chart.yaml", "{apiVersion: v2, name: shown, version: 0.1.0}")
            .file("charts/shown/values.yaml", "{s: {}, fault: ''}")
            .file("charts/shown/templates/all.yaml", TEMPLATE)
            .file("charts/shown/templates/NOTES.txt", "{{ toYaml .Values.s }}")
            .file("helmfile.yaml.gotmpl", HELMFILE)
            .file("values.yaml.gotmpl", VALUES)
            .file("deploy.rhai", SCRIPT);
        for program in ["helm", "sops", "kustomize", "kubectl"] {
            let real = tools()
                .join(if program == "helm" && helm == Helm::V3 { "helm3/bin" } else { "bin" })
                .join(program);
            let spy = format!("#!/bin/sh\necho \"$0 $*\" >> ~/arguments\nexec {} \"$@\"\n", real.display());
            project = project.executable(&format!("spies/{program}"), &spy);
        }
        let path = format!(
            "{}:{}:{}",
            project.path("spies").display(),
            tools().join("bin").display(),
            std::env::var("PATH").unwrap()
        );
        Self { project: project.env("PATH", path), markers: Markers::new(seed), notices, _server: server }
            .with_new_secrets()
    }

    fn with_new_secrets(self) -> Self {
        let Self { mut project, mut markers, .. } = self;
        let typed = |text: String| text.parse::<i64>().map_or(json!(text), |number| json!(number));
        let release: serde_json::Value =
            (0..14).map(|number| (format!("r{number}"), typed(markers.any()))).collect();
        let label = markers.shaped("CORE");
        let environment =
            json!({"value": markers.any(), "string": markers.any(), "hook": markers.any(), "label": label});
        let references = json!({"key": typed(markers.any()), "set": markers.any()});
        let files = [
            ("release.yaml", json!({"s": release})),
            ("environment.yaml", environment),
            ("references.yaml", references),
        ];
        for (name, content) in &files {
            project = project.bytes(name, content.to_string());
        }
        let _ = std::fs::remove_file(project.home().join("age.txt"));
        project = encrypted(project, &files.map(|(name, _)| name));
        for name in ["file.txt", "fetched.txt", "script.txt", "patch.txt"] {
            project = project.bytes(name, markers.any());
        }
        for name in ["command.txt", "read.txt"] {
            project = project.bytes(name, markers.shaped("CORE"));
        }
        for name in ["LIST_TOKEN", "API_KEY", "DB_PASSWORD"] {
            project = project.env(name, markers.any());
        }
        let url = format!("postgres://app:{}@db/app", markers.shaped("CORE%40a"));
        project = project.env("DATABASE", url).env("REPOSITORY", markers.shaped("CORE"));
        Self { project, markers, ..self }
    }

    fn env(self, name: &str, value: &str) -> Self {
        Self { project: self.project.env(name, value), ..self }
    }

    #[track_caller]
    fn search(&self, run: Run) -> Run {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let others = [
            read(self.project.path("report.json")),
            read(self.project.home().join("arguments")),
            self.notices.lock().unwrap().clone(),
        ];
        for text in [&run.stdout, &run.stderr].into_iter().chain(&others) {
            for line in text.lines() {
                assert_eq!(self.markers.shown_in(line), None, "it shows in this line:\n{line}\n\n{run}");
            }
        }
        run
    }

    #[track_caller]
    fn rrun(&self, arguments: &str) -> Run {
        self.search(self.project.rrun(arguments))
    }
}

fn trial(helm: Helm) {
    let seed = std::env::var("RRUN_LEAK_SEED").map_or(12, |text| text.parse().unwrap()) + helm as u64;
    let mut trial = Trial::new(helm, seed);
    let apply = "-f helmfile.yaml.gotmpl apply --debug --report report.json";
    trial.rrun(apply).succeeds().stdout_has("r0: (hidden)");
    let stored = trial.project.kubectl("get configmap app -n $NS -o json");
    assert!(trial.markers.shown_in(&stored.stdout).is_some(), "the search finds what is there");
    for command in [
        "list",
        "list --output json",
        "show-dag",
        "lint",
        "status",
        "test",
        "explain app",
        "explain app s.environment",
    ] {
        trial.rrun(&format!("--debug {command}")).succeeds();
    }
    let typed = r#"values("app")\n:json deployed("app")\nkube.get("configmap", "app", "$NS")\nreleases()\n"#;
    trial
        .search(trial.project.tool("sh", &format!("-c 'printf \"$1\" | \"$0\" repl' {RRUN} '{typed}'")))
        .succeeds()
        .stdout_has("(hidden)");

    trial = trial.with_new_secrets();
    for command in [
        "diff --color",
        "diff --live",
        "diff --output json",
        "diff --output simple",
        "plan --output json",
        "plan --output markdown",
    ] {
        trial.rrun(&format!("deploy.rhai {command}")).succeeds();
    }
    let apply = "deploy.rhai apply --debug --report report.json";
    for fault in ["hook", "chart", "server"] {
        trial = trial.env("FAULT", fault);
        trial.rrun(apply).fails().stderr_has("(hidden)");
    }
    trial.rrun("deploy.rhai sync --skip-dry-run --report report.json").fails().stderr_has("(hidden)");
    assert!(trial.notices.lock().unwrap().contains("(hidden)"));
    trial = trial.env("FAULT", "");
    trial.rrun(apply).succeeds();

    let plain = trial.markers.shaped("CORE");
    trial = trial.env("FAULT", "yaml").env("PLAIN", &plain);
    for command in ["template", "lint", "write-values", "deploy.rhai --report report.json"] {
        trial.rrun(command).fails().stderr_has("values.yaml.gotmpl");
    }

    trial = trial.env("FAULT", "").env("PLAIN", "").env("DROPPED", "yes");
    trial = ["LIST_TOKEN", "API_KEY", "DB_PASSWORD", "DATABASE"]
        .iter()
        .fold(trial, |trial, name| trial.env(name, ""));
    trial.rrun("deploy.rhai diff --live").succeeds().stdout_has("-   patched: ").stdout_has("-   own: ");
    trial.rrun("deploy.rhai destroy --debug --report report.json").succeeds();
}

#[test]
fn no_secret_shows_in_any_output_with_helm_3() {
    trial(Helm::V3);
}

#[test]
fn no_secret_shows_in_any_output_with_helm_4() {
    trial(Helm::V4);
}

#[test]
fn files_with_secrets_are_private_and_others_are_not() {
    let helmfile = "
        releases:
          - {name: open, chart: ./charts/note, values: [{text: hello}]}
          - {name: closed, chart: ./charts/note, secrets: [app.yaml]}
    ";
    let project = Project::new()
        .file("helmfile.yaml", helmfile)
        .file("app.yaml", "text: word")
        .file("charts/note/templates/made.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: made}}")
        .file("closed.yaml", "from an earlier run");
    let project = encrypted(project, &["app.yaml"]);
    project.rrun("write-values --output-file-template {{.Release.Name}}.yaml").succeeds();
    project.rrun("template --output-dir-template {{.Release.Name}}").succeeds();
    let is_private = |name: &str| project.path(name).metadata().unwrap().permissions().mode() & 0o077 == 0;
    let files = [
        "closed.yaml",
        "closed/note/templates/note.yaml",
        "open/note/templates/made.yaml",
        "open.yaml",
        "open/note/templates/note.yaml",
    ];
    let by_umask = is_private("helmfile.yaml");
    assert_eq!(files.map(is_private), [true, true, true, by_umask, by_umask]);
}

#[test]
fn set_entries_give_the_values_that_helmfile_gives_and_no_argument() {
    let helmfile = r#"
        releases:
          - name: a
            chart: ./charts/note
            values: [{list: [{keep: 1}, {keep: 2}], map: {keep: 1}}]
            set:
              - {name: 'list[1].new', value: xq-index}
              - {name: map.new, value: "xq-a,b\\.{c}\n'd': 007 \u2028"}
              - {name: 'dotted\.key', value: xq-dotted}
              - {name: mixed, values: [xq-one, "2", "true", xq-four]}
              - {name: 'mixed[3]', value: "4"}
              - {name: gone.inner, value: xq-gone}
              - {name: gone, value: "null"}
              - {name: both, value: xq-loses}
              - {name: large, value: "73914682"}
              - {name: octal, value: "0755"}
              - {name: filed, file: text.txt}
              - {name: filed, value: xq-loses}
              - {name: given, value: xq-loses}
            setString: [{name: both, value: "12"}, {name: "yes", value: "no"}]
    "#;
    let template = "all: {{ toJson .Values }}\nkinds: {{ range .Values }}{{ kindOf . }} {{ end }}";
    crate::harness::for_each_helm(|helm| {
        let project = Project::new()
            .helm(helm)
            .executable("spy", "#!/bin/sh\necho \"$*\" >> ~/arguments; exec helm \"$@\"")
            .file("helmfile.yaml", helmfile)
            .file("text.txt", "of a file")
            .file("charts/note/templates/note.yaml", template);
        let flags = "template --set given=xq-flag,empty=,more={xq-a,1} --args '--set-string passed=xq-args'";
        let theirs = project.helmfile(flags);
        project
            .rrun(&format!("-b ./spy {flags}"))
            .succeeds()
            .stdout_is(&theirs.succeeds().stdout)
            .stdout_has("xq-args");
        assert!(!std::fs::read_to_string(project.home().join("arguments")).unwrap().contains("xq-"));
    });
}
