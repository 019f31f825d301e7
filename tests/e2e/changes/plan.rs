//! `plan` and `show-dag`, in each format.

use insta::assert_snapshot;

use crate::harness::Project;

/// From `old` to `new`, each release comes to another action or reason.
const SCRIPT: &str = r#"
    let is_new = read_file("stage") == "new";
    fn note(name, more) { release(merge(#{ name: name, namespace: "$NS", chart: "./charts/note" }, more)); }
    fn plain(name, text) {
        manifests(#{ name: name, namespace: "$NS", objects: #{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: name }, data: #{ text: text } } });
    }
    let hooks = [#{ name: "a|b", events: ["presync", "preuninstall"], command: "true" }];
    note("same", #{ hooks: hooks });
    note("alike", #{ values: [#{ unused: is_new }] });
    note("edited", #{ values: [#{ text: `${is_new}` }], needs: ["same"], hooks: hooks });
    note("bumped", #{ chart: "./charts/bumped" });
    note("failed", #{});
    note("gone", #{ installed: !is_new, hooks: hooks });
    note("absent", #{ installed: false });
    task(#{ name: "mint" }, |ctx| "minted");
    note("late", #{ needs: ["mint"], values: [|ctx| #{ text: ctx.outputs.mint }] });
    plain("plain-same", "same");
    plain("plain-edited", `${is_new}`);
    if is_new { note("fresh", #{}); plain("plain-fresh", "new"); } else { note("dropped", #{}); }
    namespace("$NS", #{ labels: #{ new: `${is_new}` } });
    if is_new { namespace("$NS-more", #{}); }
    on("postsync", "name=same", |ctx| 1);
"#;

#[test]
fn a_plan_has_a_line_and_a_reason_for_each_release() {
    let project = Project::new()
        .cluster()
        .file("deploy.rhai", SCRIPT)
        .file("stage", "old")
        .file("charts/bumped/Chart.yaml", "{apiVersion: v2, name: bumped, version: 1.0.0}");
    project.rrun("deploy.rhai --stack $NS").succeeds();
    // Helm cannot take this back, which gives a failed revision with the same objects.
    project
        .kubectl(r#"patch configmap failed -n $NS -p '{"immutable": true, "data": {"text": "x"}}'"#)
        .succeeds();
    project.helm_cli("upgrade failed charts/note -n $NS").fails();
    project.write("charts/bumped/Chart.yaml", "{apiVersion: v2, name: bumped, version: 1.1.0}");
    project.write("stage", "new");

    let plan = |flags: &str| project.rrun(&format!("deploy.rhai plan --skip-dry-run {flags}")).transcript();
    assert_snapshot!(plan("--stack $NS"), @r#"
    exit code 0
    --- stdout
    Deletions:
      $NS/gone  the whole release, ConfigMap/gone
    Charts:
      $NS/bumped  1.0.0 -> 1.1.0

    RELEASE             ACTION     REASON                                                            HOOKS
    namespace $NS       upgrade    its labels or annotations change
    namespace $NS-more  install    it does not exist
    $NS/same            unchanged  same inputs as revision 1                                         postsync: deploy.rhai:21
    $NS/alike           unchanged  renders the same as revision 1
    $NS/bumped          upgrade    chart 1.0.0 -> 1.1.0; no object changes
    $NS/failed          upgrade    revision 2 is failed
    $NS/gone            uninstall  it has `installed: false`                                         presync: a|b, preuninstall: a|b
    $NS/absent          unchanged  not installed
    $NS/plain-same      unchanged  the cluster has these objects
    $NS/plain-edited    upgrade    ConfigMap/plain-edited changes
    $NS/fresh           install    not installed
    $NS/plain-fresh     install    not applied yet
    mint                run        a task runs every time
    $NS/edited          upgrade    ConfigMap/edited changes                                          presync: a|b
    $NS/late            upgrade    known after apply: its values take the result of the task `mint`
    $NS/dropped         orphan     no longer declared; `apply --prune` removes it
    --- stderr
    warning: the chart of `$NS/alike` does not use the value `unused`
     --> deploy.rhai:2:23
      |
    2 | fn note(name, more) { release(merge(#{ name: name, namespace: "$NS", chart: "./charts/note" }, more)); }
      |                       ^^^^^^^
    "#);
    assert_snapshot!(plan("--stack $NS --output markdown --detailed-exitcode"), @r#"
    exit code 2
    --- stdout
    ### Plan for `default`

    3 to install, 6 to upgrade, 1 to uninstall, 4 unchanged

    **Deletions**

    - `$NS/gone`: `the whole release, ConfigMap/gone`

    **Charts**

    - `$NS/bumped`: `1.0.0 -> 1.1.0`

    **Warnings**

    - deploy.rhai:<!---->2: the chart of \`$NS/alike\` does not use the value \`unused\`

    | Release | Action | Reason | Hooks |
    |---|---|---|---|
    | namespace $NS | upgrade | its labels or annotations change |  |
    | namespace $NS-more | install | it does not exist |  |
    | $NS/same | unchanged | same inputs as revision 1 | postsync: deploy.rhai:<!---->21 |
    | $NS/alike | unchanged | renders the same as revision 1 |  |
    | $NS/bumped | upgrade | chart 1.0.0 -> 1.1.0; no object changes |  |
    | $NS/failed | upgrade | revision 2 is failed |  |
    | $NS/gone | uninstall | it has \`installed: false\` | presync: a\|b, preuninstall: a\|b |
    | $NS/absent | unchanged | not installed |  |
    | $NS/plain-same | unchanged | the cluster has these objects |  |
    | $NS/plain-edited | upgrade | ConfigMap/plain-edited changes |  |
    | $NS/fresh | install | not installed |  |
    | $NS/plain-fresh | install | not applied yet |  |
    | mint | run | a task runs every time |  |
    | $NS/edited | upgrade | ConfigMap/edited changes | presync: a\|b |
    | $NS/late | upgrade | known after apply: its values take the result of the task \`mint\` |  |
    | $NS/dropped | orphan | no longer declared; \`apply --prune\` removes it |  |

    <details><summary>upgrade <code>namespace $NS</code></summary>

    ```diff
    $NS, Namespace (v1) has changed:
      metadata:
        labels:
          kubernetes.io/metadata.name: $NS
    -     new: "false"
    +     new: "true"
        name: $NS
      spec:
        finalizers:
    ```

    </details>

    <details><summary>install <code>namespace $NS-more</code></summary>

    ```diff
    $NS-more, Namespace (v1) has been added:
    + apiVersion: v1
    + kind: Namespace
    + metadata:
    +   name: $NS-more
    ```

    </details>

    <details><summary>uninstall <code>release=gone, chart=./charts/note, namespace=$NS, context=rrun-sandbox</code></summary>

    ```diff
    $NS, gone, ConfigMap (v1) has been removed:
    - apiVersion: v1
    - data:
    -   text: hello
    - kind: ConfigMap
    - metadata:
    -   name: gone
    ```

    </details>

    <details><summary>upgrade <code>release=plain-edited, chart=manifests, namespace=$NS, context=rrun-sandbox</code></summary>

    ```diff
    $NS, plain-edited, ConfigMap (v1) has changed:
      apiVersion: v1
      data:
    -   text: "false"
    +   text: "true"
      kind: ConfigMap
      metadata:
        name: plain-edited
    ```

    </details>

    <details><summary>install <code>release=fresh, chart=./charts/note, namespace=$NS, context=rrun-sandbox</code></summary>

    ```diff
    $NS, fresh, ConfigMap (v1) has been added:
    + apiVersion: v1
    + data:
    +   text: hello
    + kind: ConfigMap
    + metadata:
    +   name: fresh
    ```

    </details>

    <details><summary>install <code>release=plain-fresh, chart=manifests, namespace=$NS, context=rrun-sandbox</code></summary>

    ```diff
    $NS, plain-fresh, ConfigMap (v1) has been added:
    + apiVersion: v1
    + data:
    +   text: new
    + kind: ConfigMap
    + metadata:
    +   name: plain-fresh
    ```

    </details>

    <details><summary>upgrade <code>release=edited, chart=./charts/note, namespace=$NS, context=rrun-sandbox</code></summary>

    ```diff
    $NS, edited, ConfigMap (v1) has changed:
      apiVersion: v1
      data:
    -   text: "false"
    +   text: "true"
      kind: ConfigMap
      metadata:
        name: edited
    ```

    </details>

    <details><summary>upgrade <code>release=late, chart=./charts/note, namespace=$NS, context=rrun-sandbox</code></summary>

    ```diff
    $NS, late, ConfigMap (v1) has changed:
      apiVersion: v1
      data:
    -   text: minted
    +   text: (known after apply)
      kind: ConfigMap
      metadata:
        name: late
    ```

    </details>
    --- stderr
    warning: the chart of `$NS/alike` does not use the value `unused`
     --> deploy.rhai:2:23
      |
    2 | fn note(name, more) { release(merge(#{ name: name, namespace: "$NS", chart: "./charts/note" }, more)); }
      |                       ^^^^^^^
    "#);
    assert_snapshot!(plan("--stack $NS --output json"), @r#"
    exit code 0
    --- stdout
    {
      "version": 1,
      "environment": "default",
      "releases": [
        {
          "id": "namespace $NS",
          "name": "$NS",
          "namespace": "",
          "context": "",
          "type": "namespace",
          "action": "upgrade",
          "reason": "its labels or annotations change",
          "caveat": null,
          "refusals": [],
          "changes": [
            {
              "action": "change",
              "kind": "Namespace",
              "namespace": "",
              "name": "$NS"
            }
          ],
          "hooks": []
        },
        {
          "id": "namespace $NS-more",
          "name": "$NS-more",
          "namespace": "",
          "context": "",
          "type": "namespace",
          "action": "install",
          "reason": "it does not exist",
          "caveat": null,
          "refusals": [],
          "changes": [
            {
              "action": "add",
              "kind": "Namespace",
              "namespace": "",
              "name": "$NS-more"
            }
          ],
          "hooks": []
        },
        {
          "id": "$NS/same",
          "name": "same",
          "namespace": "$NS",
          "context": "",
          "type": "release",
          "action": "unchanged",
          "reason": "same inputs as revision 1",
          "caveat": null,
          "refusals": [],
          "changes": [],
          "hooks": [
            {
              "event": "postsync",
              "name": "deploy.rhai:21"
            }
          ]
        },
        {
          "id": "$NS/alike",
          "name": "alike",
          "namespace": "$NS",
          "context": "",
          "type": "release",
          "action": "unchanged",
          "reason": "renders the same as revision 1",
          "caveat": null,
          "refusals": [],
          "changes": [],
          "hooks": []
        },
        {
          "id": "$NS/bumped",
          "name": "bumped",
          "namespace": "$NS",
          "context": "",
          "type": "release",
          "action": "upgrade",
          "reason": "chart 1.0.0 -> 1.1.0; no object changes",
          "caveat": null,
          "refusals": [],
          "changes": [],
          "hooks": []
        },
        {
          "id": "$NS/failed",
          "name": "failed",
          "namespace": "$NS",
          "context": "",
          "type": "release",
          "action": "upgrade",
          "reason": "revision 2 is failed",
          "caveat": null,
          "refusals": [],
          "changes": [],
          "hooks": []
        },
        {
          "id": "$NS/gone",
          "name": "gone",
          "namespace": "$NS",
          "context": "",
          "type": "release",
          "action": "uninstall",
          "reason": "it has `installed: false`",
          "caveat": null,
          "refusals": [],
          "changes": [
            {
              "action": "remove",
              "kind": "ConfigMap",
              "namespace": "$NS",
              "name": "gone"
            }
          ],
          "hooks": [
            {
              "event": "presync",
              "name": "a|b"
            },
            {
              "event": "preuninstall",
              "name": "a|b"
            }
          ]
        },
        {
          "id": "$NS/absent",
          "name": "absent",
          "namespace": "$NS",
          "context": "",
          "type": "release",
          "action": "unchanged",
          "reason": "not installed",
          "caveat": null,
          "refusals": [],
          "changes": [],
          "hooks": []
        },
        {
          "id": "$NS/plain-same",
          "name": "plain-same",
          "namespace": "$NS",
          "context": "",
          "type": "manifests",
          "action": "unchanged",
          "reason": "the cluster has these objects",
          "caveat": null,
          "refusals": [],
          "changes": [],
          "hooks": []
        },
        {
          "id": "$NS/plain-edited",
          "name": "plain-edited",
          "namespace": "$NS",
          "context": "",
          "type": "manifests",
          "action": "upgrade",
          "reason": "ConfigMap/plain-edited changes",
          "caveat": null,
          "refusals": [],
          "changes": [
            {
              "action": "change",
              "kind": "ConfigMap",
              "namespace": "$NS",
              "name": "plain-edited"
            }
          ],
          "hooks": []
        },
        {
          "id": "$NS/fresh",
          "name": "fresh",
          "namespace": "$NS",
          "context": "",
          "type": "release",
          "action": "install",
          "reason": "not installed",
          "caveat": null,
          "refusals": [],
          "changes": [
            {
              "action": "add",
              "kind": "ConfigMap",
              "namespace": "$NS",
              "name": "fresh"
            }
          ],
          "hooks": []
        },
        {
          "id": "$NS/plain-fresh",
          "name": "plain-fresh",
          "namespace": "$NS",
          "context": "",
          "type": "manifests",
          "action": "install",
          "reason": "not applied yet",
          "caveat": null,
          "refusals": [],
          "changes": [
            {
              "action": "add",
              "kind": "ConfigMap",
              "namespace": "$NS",
              "name": "plain-fresh"
            }
          ],
          "hooks": []
        },
        {
          "id": "mint",
          "name": "mint",
          "namespace": "",
          "context": "",
          "type": "task",
          "action": "run",
          "reason": "a task runs every time",
          "caveat": null,
          "refusals": [],
          "changes": [],
          "hooks": []
        },
        {
          "id": "$NS/edited",
          "name": "edited",
          "namespace": "$NS",
          "context": "",
          "type": "release",
          "action": "upgrade",
          "reason": "ConfigMap/edited changes",
          "caveat": null,
          "refusals": [],
          "changes": [
            {
              "action": "change",
              "kind": "ConfigMap",
              "namespace": "$NS",
              "name": "edited"
            }
          ],
          "hooks": [
            {
              "event": "presync",
              "name": "a|b"
            }
          ]
        },
        {
          "id": "$NS/late",
          "name": "late",
          "namespace": "$NS",
          "context": "",
          "type": "release",
          "action": "upgrade",
          "reason": "known after apply",
          "caveat": "known after apply: its values take the result of the task `mint`",
          "refusals": [],
          "changes": [
            {
              "action": "change",
              "kind": "ConfigMap",
              "namespace": "$NS",
              "name": "late"
            }
          ],
          "hooks": []
        },
        {
          "id": "$NS/dropped",
          "name": "dropped",
          "namespace": "$NS",
          "context": "",
          "type": "release",
          "action": "orphan",
          "reason": "no longer declared; `apply --prune` removes it",
          "caveat": null,
          "refusals": [],
          "changes": [],
          "hooks": []
        }
      ],
      "warnings": [
        "deploy.rhai:2: the chart of `$NS/alike` does not use the value `unused`"
      ]
    }
    --- stderr
    warning: the chart of `$NS/alike` does not use the value `unused`
     --> deploy.rhai:2:23
      |
    2 | fn note(name, more) { release(merge(#{ name: name, namespace: "$NS", chart: "./charts/note" }, more)); }
      |                       ^^^^^^^
    "#);
    assert_snapshot!(plan("--stack $NS -l name=same --set text=x"), @"
    exit code 0
    --- stdout
    RELEASE        ACTION   REASON                            HOOKS
    namespace $NS  upgrade  its labels or annotations change
    $NS/same       upgrade  ConfigMap/same changes            presync: a|b, postsync: deploy.rhai:21
    --- stderr
    warning: cannot tell which releases are orphans: a selector is in force
    ");
}

#[test]
fn the_graph_is_drawn_with_needs_and_the_order_of_files() {
    let project = Project::new()
        .file("first.yaml", "releases: [{name: db, chart: ./charts/note}]")
        .file("helmfile.yaml", "helmfiles: [first.yaml]\nreleases: [{name: api, chart: ./charts/note}, {name: web, chart: ./charts/note, needs: [api]}]");
    project
        .rrun("show-dag --output mermaid")
        .succeeds()
        .stdout_is("flowchart LR\n  n0[\"db\"]\n  n1[\"api\"]\n  n2[\"web\"]\n  n0 -.-> n1\n  n1 --> n2\n");
    project
        .rrun("show-dag --output dot")
        .succeeds()
        .stdout_has("  \"db\" -> \"api\" [style=dotted];\n  \"api\" -> \"web\";\n}");
}
