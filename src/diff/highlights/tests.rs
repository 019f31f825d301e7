use super::*;
use crate::diff::{Options, Verdict, between};

fn highlights(before: &str, after: &str) -> String {
    let [before, after] = [before, after].map(object::split);
    let changes =
        between(before.iter().map(|one| &*one.object), after.iter().map(|one| &*one.object), "shop");
    let verdict = Verdict { changes, ..Verdict::new(Verb::Upgrade, "") };
    let block =
        Block { name: "db".into(), title: String::new(), verdict: &verdict, options: Options::default() };
    console::strip_ansi_codes(&Highlights::of(&[block]).text()).into_owned()
}

fn deployment(spec: &str, labels: &str, container: &str) -> String {
    format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: db}}, spec: {{{spec} template: \
         {{metadata: {{labels: {{{labels}}}}}, spec: {{containers: [{{name: main, {container}}}]}}}}}}}}"
    )
}

#[test]
fn images_sizes_and_restarts_are_named() {
    let before = deployment("replicas: 1,", "", "image: 'pg:15', resources: {limits: {memory: 1Gi}}");
    let after = deployment("replicas: 3,", "", "image: 'pg:16', resources: {limits: {memory: 4Gi, cpu: 2}}");
    insta::assert_snapshot!(highlights(&before, &after), @"
    Images:
      db  Deployment/db image: pg:15 -> pg:16
    Restarts:
      db  Deployment/db
    Replicas and resources:
      db  Deployment/db main limits.cpu: unset -> 2
      db  Deployment/db main limits.memory: 1Gi -> 4Gi
      db  Deployment/db replicas: 1 -> 3
    ");
}

#[test]
fn a_chart_label_on_pods_restarts_them_and_an_empty_field_does_not() {
    let labelled = |version: u8| deployment("", &format!("helm.sh/chart: db-{version}"), "image: a");
    insta::assert_snapshot!(highlights(&labelled(1), &labelled(2)), @"
    Restarts:
      db  only for chart and version labels: Deployment/db
    1 object changes only in its chart and version labels.
    ");
    assert_eq!(
        highlights(&deployment("", "", "image: a"), &deployment("", "", "image: a, resources: {}")),
        ""
    );
    let stopped = |label| deployment("replicas: 0,", label, "image: a");
    assert_eq!(highlights(&stopped("a: b"), &stopped("a: c")), "");
}

#[test]
fn a_chart_label_in_a_selector_is_not_folded() {
    let selecting = |version: u8| {
        deployment(&format!("selector: {{matchLabels: {{chart: v{version}}}}},"), "", "image: a")
    };
    assert_eq!(highlights(&selecting(1), &selecting(2)), "");
}

#[test]
fn permissions_compare_whatever_rules_hold_them() {
    let rbac = |kind: &str, rest: &str| {
        format!(
            "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: {kind}, metadata: {{name: r}}, {rest}}}\n"
        )
    };
    let rule = |resources: &str, verbs: &str| {
        format!("{{apiGroups: [''], resources: [{resources}], verbs: [{verbs}]}}")
    };
    let bound = |role: &str| {
        format!("roleRef: {{kind: ClusterRole, name: {role}}}, subjects: [{{kind: Group, name: dev}}]")
    };
    let before = rbac("Role", &format!("rules: [{}]", rule("pods, nodes", "get")))
        + rbac("RoleBinding", &bound("view")).as_str();
    let after = rbac("Role", &format!("rules: [{}, {}]", rule("pods", "get"), rule("secrets", "get, list")))
        + rbac("RoleBinding", &bound("admin")).as_str();
    insta::assert_snapshot!(highlights(&before, &after), @"
    RBAC:
      db  Role/r gains get, list on secrets
      db  Role/r loses get on nodes
      db  RoleBinding/r grants ClusterRole/admin to Group/dev
      db  RoleBinding/r no longer grants ClusterRole/view to Group/dev
    ");
}

#[test]
fn a_hook_that_goes_is_no_deletion_and_a_crd_names_its_versions() {
    let crd = |versions: &str| {
        format!(
            "---\n{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: a.b}}, spec: {{versions: [{versions}]}}}}\n"
        )
    };
    let gone = "---\n{kind: Job, metadata: {name: j, annotations: {helm.sh/hook: pre-install}}}\n---\n{kind: Service, metadata: {name: s}}\n";
    insta::assert_snapshot!(highlights(&(crd("{name: v1}") + gone), &crd("{name: v1, served: false}, {name: v2}")), @"
    Deletions:
      db  Service/s
    CRDs:
      db  a.b now serves v2, and no longer serves v1
    ");
}

#[test]
fn a_lower_version_is_a_downgrade() {
    assert_eq!(chart(&["1.10.0", "1.9.0"].map(Into::into)), "1.10.0 -> 1.9.0 (a downgrade)");
    assert_eq!(chart(&["1.0.0-rc.1", "1.0.0"].map(Into::into)), "1.0.0-rc.1 -> 1.0.0");
}
