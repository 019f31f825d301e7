//! Helm's storage drivers.

use crate::harness::stack::{declare, map, project, release};
use crate::harness::{Helm, for_each_helm};

#[test]
fn records_in_config_maps_are_stamped_recovered_and_pruned() {
    for_each_helm(|helm| {
        let project = project(helm).env("HELM_DRIVER", "configmap");
        declare(&project, &[release("a", "", &[&map("a")]), release("b", "", &[&map("b")])]);
        project.rrun("apply --stack $NS").succeeds();
        project.rrun("plan").succeeds().stdout_has("same inputs as revision 1");

        project
            .kubectl("label configmap sh.helm.release.v1.a.v1 -n $NS --overwrite status=pending-install")
            .succeeds();
        declare(&project, &[release("a", "", &[&map("a")])]);
        project
            .rrun("apply --stack $NS --prune --yes --recover")
            .succeeds()
            .stderr_has("recovering revision 1");
        project.helm_cli("history a -n $NS").succeeds().stdout_has("Install interrupted");
        project.helm_cli("status b -n $NS").fails();
    });
}

#[test]
fn rollback_all_goes_back_past_a_failed_revision_in_config_maps() {
    let project = project(Helm::V4).env("HELM_DRIVER", "configmap");
    declare(&project, &[release("a", "", &[&map("old")])]);
    project.rrun("apply").succeeds();
    declare(&project, &[release("a", "", &[&map("old"), &map("NOT_A_NAME")])]);
    project.rrun("apply").fails();
    declare(&project, &[release("a", "hooks: [{events: [postsync], command: 'false'}]", &[&map("new")])]);
    project.rrun("apply --rollback-all").fails().stdout_has("back to revision 1");
    project
        .kubectl("get configmap -n $NS -o name")
        .succeeds()
        .stdout_has("configmap/old")
        .stdout_lacks("configmap/new");
}

/// rrun never talks to the database, so to rrun any store that only helm knows is the same.
#[test]
fn with_sql_records_are_read_through_helm_and_a_stack_is_refused() {
    let project = project(Helm::V4).env("HELM_DRIVER", "sql");
    let project = project.executable("helm.sh", "#!/bin/sh\nHELM_DRIVER=configmap exec helm \"$@\"\n");
    declare(&project, &[release("a", "", &[&map("a")])]);
    let rrun = |arguments: &str| project.rrun(&format!("--helm-binary ./helm.sh {arguments}"));
    rrun("apply --stack $NS").fails().stderr_has("--stack does not work with HELM_DRIVER=sql");
    rrun("apply --detailed-exitcode").exits(2);
    rrun("apply --detailed-exitcode").succeeds();
    rrun("destroy").succeeds().stdout_has("uninstalled");
}
