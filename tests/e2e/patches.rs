//! `patch` and `policy`: a script's say in rendered objects.

use crate::harness::{Project, for_each_helm};

const EXTRAS: &str = r#"
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .Release.Name }}-unwanted}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .Release.Name }}-hook, annotations: {helm.sh/hook: pre-install}}
    data: {answer: "yes", mode: "0755"}
"#;

const RELEASES: &str = r#"
    release(#{ name: "first", namespace: "$NS", chart: "./charts/note" });
    release(#{ name: "web", namespace: "$NS", chart: "./charts/note", needs: ["first"],
               values: [#{ text: "{{$labels.pod}}" }] });
"#;

fn project() -> Project {
    Project::new().file("charts/note/templates/extras.yaml", EXTRAS)
}

#[test]
fn a_patch_edits_and_drops_objects_of_the_releases_that_match() {
    let patches = r#"
        patch("name=web", |o| if o.metadata.name.ends_with("-unwanted") { false } else { o });
        patch("name=web", |o, r| { o.metadata.labels.team = `${r.name}-old`; o });
    "#;
    for_each_helm(|helm| {
        let (project, script) = (project().helm(helm).cluster(), format!("{RELEASES}{patches}"));
        let run = project.script(&script, "template -l name=web");
        run.succeeds().stdout_has("team: web-old").stdout_lacks("unwanted").stdout_lacks("annotations: {}");
        project.script(&script, "apply").succeeds();
        let labelled = |team: &str| project.kubectl(&format!("get configmaps -n $NS -l team={team} -o name"));
        labelled("web-old").stdout_is("configmap/web\nconfigmap/web-hook\n");
        assert_eq!(project.note("web"), "{{$labels.pod}}");
        let data = project.kubectl("get configmap web-hook -n $NS -o jsonpath={.data}");
        data.stdout_is(r#"{"answer":"yes","mode":"0755"}"#);
        project.kubectl("get configmap first-unwanted -n $NS").succeeds();
        project.kubectl("get configmap web-unwanted -n $NS").fails();
        project.script(&script, "apply").succeeds().outcomes_are("$NS/first unchanged, $NS/web unchanged");

        let run = project.script(&script.replace("-old", "-new"), "apply");
        run.succeeds().stdout_has("team: web-new").outcomes_are("$NS/first unchanged, $NS/web changed");
        labelled("web-new").stdout_is("configmap/web\n");
        project.helm_cli("rollback web 1 -n $NS").succeeds();
        labelled("web-new").succeeds().stdout_is("");
    });
}

#[test]
fn a_patch_that_gives_no_object_is_an_error() {
    for (patch, why) in [
        (r#"patch(|o| if o.kind == "Secret" { o });"#, "a patch must return the object"),
        (r#"patch(|o| { o.remove("kind"); o });"#, "this patch gives an object with no `kind`"),
    ] {
        let run = project().script(&format!("{RELEASES}{patch}"), "template");
        run.fails().stderr_has(why).stderr_has("while patching ConfigMap/").stdout_is("");
    }
}

#[test]
fn a_policy_sees_patched_objects_and_refuses_before_the_first_write() {
    let rules = r#"
        namespace("$NS");
        manifests(#{ name: "raw", namespace: "$NS", needs: ["first"],
                     objects: #{ apiVersion: "v1", kind: "Secret", metadata: #{ name: "key" } } });
        policy("name!=first", |o| if o.metadata?.labels?.team == () { "it has no team" });
    "#;
    for_each_helm(|helm| {
        let (project, script) = (project().helm(helm).cluster(), format!("{RELEASES}{rules}"));
        for command in ["sync", "apply"] {
            let run = project.script(&script, command);
            for name in ["ConfigMap/web", "ConfigMap/web-hook", "Secret/key"] {
                run.fails().stderr_has(&format!("a policy refuses {name}: it has no team"));
            }
        }
        for command in ["diff", "template"] {
            project.script(&script, command).fails().stderr_has("it has no team");
        }
        project.kubectl("get namespace $NS").fails();

        let patch = r#"patch(|o| { o.metadata.labels.team = "web"; o });"#;
        project.script(&format!("{script}{patch}"), "apply").succeeds();
        // A new policy is put to releases that have not changed.
        let run = project.script(&format!(r#"{script}{patch} policy("name=first", |o| false);"#), "apply");
        run.fails().stderr_has("a policy refuses ConfigMap/first");
    });
}
