//! A user with RBAC permissions in one namespace only.

use super::exists;
use crate::harness::{Project, for_each_helm};

const SCRIPT: &str = r#"
    release(#{ name: "app", namespace: "$NS", chart: "./charts/note" });
    if env_var("ALL", "yes") == "yes" {
        release(#{ name: "old", namespace: "$NS", chart: "./charts/note" });
    }
    manifests(#{ name: "plain", namespace: "$NS", objects: #{ apiVersion: "v1", kind: "ConfigMap", metadata: #{ name: "plain" } } });
    on("presync", "name=app", |ctx| ctx.kube.list("configmaps"));
"#;

fn as_tenant(project: Project, resources: &str) -> Project {
    project.tenant(resources).file("deploy.rhai", SCRIPT)
}

#[test]
fn permissions_in_one_namespace_are_enough() {
    for_each_helm(|helm| {
        let project = as_tenant(Project::new().cluster().helm(helm), "secrets,configmaps,leases");
        project.rrun("deploy.rhai --stack own").succeeds().stderr_lacks("warning");
        project.rrun("deploy.rhai --stack own --live").succeeds().stdout_has("same inputs as revision 1");
        project.rrun("deploy.rhai diff --set text=new").succeeds().stdout_has("+   text: new");
        let project = project.env("ALL", "no");
        project.rrun("deploy.rhai --stack own --prune --yes").succeeds().stdout_has("pruned");
        project.rrun("deploy.rhai destroy").succeeds();
        assert!(["app", "old", "plain"].iter().all(|name| !exists(&project, &format!("configmap/{name}"))));
    });
}

#[test]
fn without_permission_for_leases_a_run_stops_unless_it_is_told_to_take_none() {
    let project = as_tenant(Project::new().cluster(), "secrets,configmaps");
    insta::assert_snapshot!(project.rrun("deploy.rhai -q").transcript(), @"
    exit code 1
    --- stdout
    RELEASE    OUTCOME    TIME  DETAIL
    $NS/app    cancelled        not started
    $NS/old    cancelled        not started
    $NS/plain  cancelled        not started
    --- stderr
    error: you may not create Leases in the namespace `$NS`, so nothing would keep a concurrent run out
     |
     = help: add this rule to your Role in that namespace:
             - apiGroups: [coordination.k8s.io]
               resources: [leases]
               verbs: [get, list, create, update, delete]
     = help: or pass --no-lock, if something else keeps runs apart
    ");
    assert!(!exists(&project, "configmap/app"));
    project.rrun("deploy.rhai --no-lock").succeeds().stderr_lacks("warning");
    assert_eq!(project.note("app"), "hello");
}

#[test]
fn permission_to_create_leases_is_not_enough() {
    for (verbs, lacking) in [("get,create,update,delete", "list"), ("get,list,create,delete", "renew")] {
        let project = Project::new().cluster();
        let admin = project.home().join("admin");
        std::fs::copy(project.home().join("kubeconfig"), &admin).unwrap();
        let project = as_tenant(project, "secrets,configmaps");
        for object in [
            format!("role leases --verb={verbs} --resource=leases"),
            "rolebinding leases --role=leases --serviceaccount=$NS:tenant".into(),
        ] {
            project.kubectl(&format!("--kubeconfig {} -n $NS create {object}", admin.display())).succeeds();
        }
        project
            .rrun("deploy.rhai")
            .fails()
            .stderr_has(&format!("you may not {lacking} Leases in the namespace `$NS`"));
        assert!(!exists(&project, "configmap/app"));
    }
}
