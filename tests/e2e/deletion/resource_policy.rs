//! `helm.sh/resource-policy: keep`. Each kept object has a twin without it, which must go.

use insta::assert_snapshot;

use super::{BROKEN, history, uid};
use crate::crds::{crd, installed};
use crate::harness::{Helm, Project, eventually, for_each_helm};

const KEEP: &str = "annotations: {helm.sh/resource-policy: keep}";
const HELMFILE: &str = "releases: [{name: app, namespace: $NS, chart: ./charts/note}]";

/// With the value `pair`, the chart has the ConfigMaps `kept-PAIR` and `lost-PAIR`.
fn project(helm: Helm) -> Project {
    let pair = "
        {{- with .Values.pair }}
        {apiVersion: v1, kind: ConfigMap, metadata: {name: kept-{{ . }}, KEEP}}
        ---
        {apiVersion: v1, kind: ConfigMap, metadata: {name: lost-{{ . }} }}
        {{- end }}
    ";
    Project::new()
        .cluster()
        .helm(helm)
        .file("helmfile.yaml", HELMFILE)
        .file("charts/note/templates/pair.yaml", &pair.replace("KEEP", KEEP))
        .file("charts/note/templates/broken.yaml", BROKEN)
}

#[track_caller]
fn deletes_only_the_twin(project: &Project, pair: &str, arguments: &str) {
    let uids = || ["kept", "lost"].map(|name| uid(project, &format!("configmap/{name}-{pair}")));
    let [kept, lost] = uids();
    assert!(!kept.is_empty() && !lost.is_empty(), "the pair `{pair}` is not there to begin with");
    project.rrun(arguments).succeeds();
    assert_eq!(uids(), [kept, String::new()], "after `{arguments}`");
}

#[test]
fn a_kept_object_survives_an_upgrade_destroy_and_pruning() {
    for_each_helm(|helm| {
        let project = project(helm);
        project.rrun("apply --set pair=a").succeeds();
        deletes_only_the_twin(&project, "a", "apply --set pair=b");
        deletes_only_the_twin(&project, "b", "destroy");

        project.rrun("apply --set pair=c --stack $NS").succeeds();
        project.write("helmfile.yaml", &HELMFILE.replace("app", "other"));
        deletes_only_the_twin(&project, "c", "apply --stack $NS --prune --yes");
        assert_eq!(history(&project), "");
    });
}

#[test]
fn a_kept_object_survives_the_clean_up_after_a_failed_revision() {
    for_each_helm(|helm| {
        let project = project(helm);
        project.rrun("apply").succeeds();
        // Only the failed revision has this pair, so helm forgets it.
        project.rrun("apply --set pair=a,broken=true").fails();
        assert_eq!(history(&project), "deployed failed");
        deletes_only_the_twin(&project, "a", "apply --set pair=b");

        // Helm uninstalls the objects of the failed revision, which lacks this pair.
        project.rrun("apply --set broken=true").fails();
        assert!(history(&project).ends_with("deployed failed"));
        deletes_only_the_twin(&project, "b", "destroy");
    });
}

fn kept_crd(kind: &str) -> String {
    crd(kind, &[]).replace("metadata: {", &format!("metadata: {{{KEEP}, "))
}

#[test]
fn only_a_crd_that_is_not_kept_is_deleted() {
    for_each_helm(|helm| {
        let project = project(helm);
        let ship = |crds: &[String]| project.write("charts/note/templates/crds.yaml", &crds.concat());
        let remain = |plurals: &[&str]| eventually("the CRD is gone", || installed(&project) == plurals);
        ship(&[kept_crd("Kiln"), kept_crd("Vase"), kept_crd("Wheel"), crd("Pot", &[]), crd("Jug", &[])]);
        project.rrun("apply").succeeds();

        ship(&[kept_crd("Vase"), kept_crd("Wheel"), crd("Jug", &[])]);
        assert_snapshot!(project.rrun("diff --output simple").transcript(), @"
        exit code 0
        --- stdout
        Comparing release=app, chart=./charts/note, namespace=$NS, context=rrun-sandbox
          upgrade: CustomResourceDefinition/kilns.$NS.example.com stays in the cluster, since it has `helm.sh/resource-policy`, and 1 more; CustomResourceDefinition/pots.$NS.example.com is deleted
        kilns.$NS.example.com, CustomResourceDefinition (apiextensions.k8s.io) stays in the cluster, since it has `helm.sh/resource-policy`
        pots.$NS.example.com, CustomResourceDefinition (apiextensions.k8s.io) has been removed

        --- stderr
        1 to upgrade
        ");
        assert_snapshot!(project.rrun("apply --suppress-diff").transcript(), @"
        exit code 0
        --- stdout
        RELEASE  OUTCOME  TIME  DETAIL
        $NS/app  changed  T     upgraded 0.1.0, revision 2
        --- stderr
        [app] sync
        [app] changed: upgraded 0.1.0, revision 2 (T)
        ");
        remain(&["jugs", "kilns", "vases", "wheels"]);

        ship(&[kept_crd("Wheel"), crd("Jug", &[])]);
        project.rrun("apply").succeeds().outcomes_are("$NS/app changed").stderr_lacks("warning");
        assert_snapshot!(project.rrun("destroy").transcript(), @"
        exit code 0
        --- stdout
        RELEASE  OUTCOME  TIME  DETAIL
        $NS/app  changed  T     uninstalled
        --- stderr
        [app] uninstall
        [app] changed: uninstalled (T)
        ");
        remain(&["kilns", "vases", "wheels"]);

        ship(&[kept_crd("Wheel"), crd("Mug", &[])]);
        project.rrun("apply --stack $NS").succeeds();
        project.write("helmfile.yaml", "releases: []");
        assert_snapshot!(project.rrun("apply --stack $NS --prune --yes --allow-empty").transcript(), @"
        exit code 0
        --- stdout
        --prune removes:
          $NS/app
        RELEASE  OUTCOME  TIME  DETAIL
        $NS/app  changed        pruned
        --- stderr
        [$NS/app] changed: pruned
        ");
        remain(&["kilns", "vases", "wheels"]);
    });
}
