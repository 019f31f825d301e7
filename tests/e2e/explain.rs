//! `explain`: where values come from, and why a release is in the run.

use crate::harness::Project;

const DUMP: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: dump}\ndata: {}\n# {{ toJson .Values }}\n";

fn layered() -> Project {
    Project::new()
        .file("charts/note/values.yaml", "text: hello\nprobe:\n  path: /\n")
        .file("base.yaml", "values:\n  - word: base\n")
        .file("staging.yaml", "word: staged\n")
        .file("web.yaml.gotmpl", "{{ $word := .Values.word }}\ntext: say-{{ $word }}\nhosts: [a, b]\n")
        .file(
            "helmfile.yaml",
            "
            bases: [base.yaml]
            environments:
              staging:
                values: [staging.yaml]
            ---
            releases:
              - name: web
                chart: ./charts/note
                values:
                  - web.yaml.gotmpl
                  - text: inline
                    probe: null
                set:
                  - {name: 'hosts[1]', value: c}
            ",
        )
}

#[test]
fn each_layer_is_shown_in_order_with_its_line_and_what_its_template_reads() {
    let project = layered().file("extra.yaml", "\n\ntext: extra\n");
    let flags = "--values extra.yaml --set text=last --state-values-set word=given";
    project.rrun(&format!("-e staging explain web text {flags}")).succeeds().stdout_is(
        "
        web (helmfile.yaml:7), in the environment staging
        In this run:
          no selector narrows its file

        Value
          text = last
              hello      charts/note/values.yaml:1  chart default
              say-given  web.yaml.gotmpl:2          values file, listed at helmfile.yaml:10
                written as: text: say-{{ $word }}
                reads .Values.word = given
                    base    base.yaml:2         default values, in a base
                    staged  staging.yaml:1      environment values, listed at helmfile.yaml:4
                  > given   --state-values-set  command line
              inline     helmfile.yaml:11           inline values
              extra      extra.yaml:2               --values
            > last       --set                      command line
        ",
    );
}

#[test]
fn without_a_key_every_value_of_the_project_is_listed() {
    layered().rrun("-e staging explain web").succeeds().stdout_has(
        "
        Values that the project sets
          hosts  [a, c]     helmfile.yaml:14  over 1 more
          probe  (removed)  helmfile.yaml:12  over 1 more
          text   inline     helmfile.yaml:11  over 2 more
        ",
    );
}

#[test]
fn a_key_may_reach_into_a_list_or_under_a_null() {
    let project = layered();
    project.rrun("explain web hosts[0]").succeeds().stdout_has("hosts[0] = a\n    > a  web.yaml.gotmpl:3");
    project.rrun("explain web hosts[1]").succeeds().stdout_has("> c  helmfile.yaml:14");
    project
        .rrun("explain web probe.path")
        .succeeds()
        .stdout_has("probe.path is not set")
        .stdout_has("> probe: null");
}

#[test]
fn the_result_is_what_helm_gives_the_chart() {
    let project = Project::new()
        .file("charts/note/templates/note.yaml", DUMP)
        .file("charts/note/Chart.yaml", "{apiVersion: v2, name: note, version: 0.1.0, dependencies: [{name: sub, version: 0.1.0, alias: cache}]}")
        .file("charts/note/values.yaml", "cache: {size: 2}\n")
        .file("charts/note/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 0.1.0}")
        .file("charts/note/charts/sub/values.yaml", "size: 1\nport: 6379\n")
        .file("plain.yaml", "flag: yes\n")
        .file(
            "helmfile.yaml",
            "
            releases:
              - name: web
                chart: ./charts/note
                values: [plain.yaml]
                setString: [{name: first, value: string}]
                set: [{name: first, value: typed}, {name: second, value: typed}]
            ",
        );
    let flags = r"--skip-deps --set 'first=given,second=gi\,ven,list={x,z}'";
    let rendered = project.rrun(&format!("template {flags}"));
    let dumped = rendered.succeeds().stdout.lines().find_map(|line| line.strip_prefix("# {")).unwrap();
    let dumped: serde_json::Value = serde_json::from_str(&format!("{{{dumped}")).unwrap();
    for key in ["first", "second", "flag", "list[1]", "cache.size", "cache.port"] {
        let value = dumped.pointer(&format!("/{}", key.replace(['.', '['], "/").replace(']', ""))).unwrap();
        let expected = format!("  {key} = {}\n", value.to_string().trim_matches('"'));
        project.rrun(&format!("explain web {key} {flags}")).succeeds().stdout_has(&expected);
    }
}

#[test]
fn script_lines_transforms_and_late_values_are_layers() {
    let project = layered().file(
        "deploy.rhai",
        r#"
        helmfile();
        task(#{ name: "token", placeholder: "later" }, |ctx| "real");
        release(#{ name: "api", chart: "./charts/note", needs: ["token"], values: [
            #{ text: "first" },
            #{ text: "second" }, // Then the task's result.
            |ctx| #{ text: ctx.outputs.token },
        ] });
        transform("name=web", |r| { r.values[1].text = "changed"; r.timeout = 9; r });
        "#,
    );
    project.rrun("deploy.rhai explain api text").succeeds().stdout_has(
        "      first   deploy.rhai:4              inline values\n      second  deploy.rhai:5              \
         inline values\n    > later   deploy.rhai:6              late values\n",
    );
    project
        .rrun("deploy.rhai explain web text")
        .succeeds()
        .stdout_has("helmfile.yaml:11           inline values, replaced by the transform at deploy.rhai:8")
        .stdout_has("> changed   deploy.rhai:8");
    project.rrun("deploy.rhai explain web probe").succeeds().stdout_has("> null       helmfile.yaml:12");
    project.rrun("deploy.rhai explain web timeout").succeeds().stdout_has("> 9  deploy.rhai:8  transform");
    project.rrun("deploy.rhai -l name=api explain token").succeeds().stdout_has("which brings it in");
}

#[test]
fn a_nested_file_shows_what_it_inherits_and_what_its_entry_gives() {
    let project = Project::new()
        .file("helmfile.yaml", "environments: {staging: {values: [{word: parent}]}}\n---\nhelmfiles:\n  - path: child.yaml\n    values: [{word: entry}]\n")
        .file("child.yaml", "values: [{word: own}]\n---\nreleases: [{name: web, chart: ./charts/note}]\n");
    project.rrun("-e staging --missing-environment inherit explain web word").succeeds().stdout_has(
        "  word = entry\n      own     child.yaml:1     default values\n      parent  helmfile.yaml:1  \
         environment values\n    > entry   helmfile.yaml:5  environment values\n",
    );
}

#[test]
fn secrets_are_hidden_however_short_or_changed() {
    let project = Project::new()
        .file("env.yaml", "pin: abc\n")
        .file("web.yaml", "user: xyz\n")
        .file("web.yaml.gotmpl", "text: {{ .Values.pin | upper }}\nall: {{ toJson .Values }}\n")
        .file(
            "helmfile.yaml",
            "
            environments: {default: {secrets: [env.yaml]}}
            ---
            releases:
              - {name: web, chart: ./charts/note, values: [web.yaml.gotmpl], secrets: [web.yaml]}
            ",
        );
    project.tool("age-keygen", "-o key.txt").succeeds();
    let recipient = project.tool("age-keygen", "-y key.txt").succeeds().stdout.clone();
    for file in ["env.yaml", "web.yaml"] {
        project.tool("sops", &format!("--encrypt --age {recipient} --in-place {file}")).succeeds();
    }
    let key = project.path("key.txt");
    let project = project.env("SOPS_AGE_KEY_FILE", key);
    for (key, place) in
        [("", "web.yaml:1"), ("user", "web.yaml:1"), ("text", "env.yaml:1"), ("pin", "env.yaml:1")]
    {
        let run = project.rrun(&format!("explain web {key}"));
        run.succeeds().stdout_has(&format!("(hidden)  {place}"));
        run.stdout_lacks("abc").stdout_lacks("ABC").stdout_lacks("xyz");
    }
}

fn selective() -> Project {
    Project::new()
        .file(
            "other.yaml",
            "environments: {production: {}}\n---\nreleases:\n  - name: audit\n    chart: ./charts/note\n",
        )
        .file(
            "helmfile.yaml.gotmpl",
            r#"
            environments:
              staging:
                values: [{cache: {enabled: false}}]
            ---
            helmfiles: [other.yaml]
            releases:
              - {name: web, chart: ./charts/note, labels: {tier: web}, needs: [db]}
              - {name: db, chart: ./charts/note, labels: {tier: data}}
              - {name: cache, chart: ./charts/note, condition: cache.enabled}
              - {name: old, chart: ./charts/note, installed: false}
            {{ if eq .Environment.Name "production" }}
              - name: backup
                chart: ./charts/note
            {{ end }}
            "#,
        )
}

#[test]
fn it_says_why_a_release_is_in_or_out() {
    let project = selective();
    for (arguments, verdict, reason) in [
        ("web -l tier=web", "In this run:", "it matches the selector `tier=web`"),
        ("db -l tier=web", "Not in this run:", "`tier=web`: its `tier` is `data`"),
        (
            "db -l tier=web --include-needs",
            "In this run:",
            "`web` needs it (helmfile.yaml.gotmpl:7), and --include-needs",
        ),
        ("cache", "Not in this run:", "> false  helmfile.yaml.gotmpl:3"),
        ("old", "In this run, to be uninstalled:", "`installed: false` (helmfile.yaml.gotmpl:10)"),
        ("audit", "Not in this run:", "other.yaml is left out in the environment `staging`"),
        ("backup", "Not in this run:", "the template renders no such release"),
    ] {
        project
            .rrun(&format!("-e staging explain {arguments}"))
            .succeeds()
            .stdout_has(verdict)
            .stdout_has(reason);
    }
}

#[test]
fn a_misspelt_release_or_key_gets_a_suggestion() {
    layered().rrun("explain wbe").fails().stderr_has("did you mean `web`?");
    layered().rrun("explain web probe.pth").fails().stderr_has("did you mean `probe.path`?");
    layered().rrun("explain web text --set text").fails().stderr_has("--set takes key=value");
}

#[test]
fn a_layer_that_cannot_be_read_is_named_and_the_rest_is_explained() {
    let project = Project::new().file(
        "helmfile.yaml",
        "releases: [{name: web, chart: ./charts/note, values: [made.yaml, {text: hi}]}]",
    );
    let run = project.rrun("explain web text");
    run.succeeds().stdout_has("text = hi").stdout_has("cannot be read now\n  values file (helmfile.yaml:1)");
    run.stderr_has("`made.yaml` does not exist");
}
