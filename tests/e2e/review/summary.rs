//! What `plan` and `diff` lead with, and their Markdown.

use insta::assert_snapshot;

use super::{edit, with_app};
use crate::harness::{Project, for_each_helm};

#[test]
fn a_plan_and_a_diff_lead_with_what_matters_and_fold_chart_labels() {
    for_each_helm(|helm| {
        let helmfile = "
            releases:
              - {name: api, namespace: $NS, chart: ./charts/app, values: [{image: {tag: a}}]}
              - {name: idle, namespace: $NS, chart: ./charts/app}
              - {name: old, namespace: $NS, chart: ./charts/note, installed: true}
        ";
        let project = with_app(Project::new().helm(helm).cluster()).file("helmfile.yaml", helmfile);
        project.rrun("apply").succeeds();
        edit(&project, "helmfile.yaml", "{tag: a}", "{tag: b}, replicaCount: 3");
        edit(&project, "helmfile.yaml", "true", "false");
        edit(&project, "charts/app/Chart.yaml", "1.2.0", "1.1.0");
        let summary = |text: &str| text.split_once("\n\n").unwrap().0.to_owned();
        let (plan, diff) = (project.rrun("plan"), project.rrun("diff -l name=idle"));
        assert_snapshot!(plan.transcript(), @"
        exit code 0
        --- stdout
        Deletions:
          $NS/old  the whole release, ConfigMap/old
        Images:
          $NS/api  Deployment/api image: example.com/app:a -> example.com/app:b
        Restarts:
          $NS/api  Deployment/api
        Replicas and resources:
          $NS/api  Deployment/api replicas: 1 -> 3
        Charts:
          $NS/api   1.2.0 -> 1.1.0 (a downgrade)
          $NS/idle  1.2.0 -> 1.1.0 (a downgrade)
        3 objects change only in their chart and version labels.

        RELEASE   ACTION     REASON                                                     HOOKS
        $NS/api   upgrade    chart 1.2.0 -> 1.1.0; Deployment/api changes, and 1 more
        $NS/idle  upgrade    chart 1.2.0 -> 1.1.0; Deployment/idle changes, and 1 more
        $NS/old   uninstall  it has `installed: false`
        --- stderr
        ");
        assert_snapshot!(diff.transcript(), @"
        exit code 0
        --- stdout
        Charts:
          $NS/idle  1.2.0 -> 1.1.0 (a downgrade)
        2 objects change only in their chart and version labels.

        Comparing release=idle, chart=./charts/app, namespace=$NS, context=rrun-sandbox
          upgrade: chart 1.2.0 -> 1.1.0; Deployment/idle changes, and 1 more
        2 objects change only in their chart and version labels

        --- stderr
        1 to upgrade
        ");
        assert_eq!(summary(&project.rrun("diff").stdout), summary(&plan.stdout));
        project
            .rrun("diff --output simple")
            .succeeds()
            .stdout_lacks("Images:")
            .stdout_has("idle, ServiceAccount");
        project.rrun("diff --suppress Deployment").succeeds().stdout_lacks("example.com/app");
    });
}

#[test]
fn markdown_keeps_the_users_text_as_text() {
    let helmfile = r#"
        releases:
          - name: a
            namespace: $NS
            chart: ./charts/note
            values: [{text: "```\n</details>", txet: b}]
            hooks: [{name: "<b>|@all", events: [presync], command: "true"}]
          - {name: b, namespace: $NS, chart: ./charts/note, set: [{name: text.a, value: b}]}
    "#;
    let project = Project::new().cluster().file("helmfile.yaml", helmfile);
    project
        .write("charts/note/templates/b.yaml", "{{ if eq .Release.Name \"b\" }}{{ fail \"*no*\" }}{{ end }}");
    let run = project.rrun("plan --output markdown --keep-going --color");
    assert_snapshot!(run.fails().stdout.replace(project.namespace(), "$NS"), @r"
    ### Plan for `default`

    1 to install, 1 with an error

    **Warnings**

    - helmfile.yaml:<!---->5: the chart of \`$NS/a\` does not use the value \`txet\`; did you mean \`text\`?

    | Release | Action | Reason | Hooks |
    |---|---|---|---|
    | $NS/a | install | not installed | presync: &lt;b>\|@<!---->all |
    | $NS/b | error | execution error at (note/templates/b.yaml:<!---->1:<!---->32): \*no\* |  |

    <details><summary>install <code>release=a, chart=./charts/note, namespace=$NS, context=rrun-sandbox</code></summary>

    ````diff
    $NS, a, ConfigMap (v1) has been added:
    + apiVersion: v1
    + data:
    +   text: |-
    +     ```
    +     </details>
    + kind: ConfigMap
    + metadata:
    +   name: a
    ````

    </details>
    ");
    project.rrun("diff --output markdown -l name=a").succeeds().stdout_has("<details><summary>install");
    project
        .rrun("diff --keep-going")
        .fails()
        .stdout_has("Comparing release=a")
        .stderr_has("1 to install, 1 with an error");
    project.rrun("diff").fails().stdout_is("");
}
