import "std/namespaces" as namespaces;
import "./support" as given;

fn test_label_for_takes_each_releases_own_namespace() {
    let project = load(|| { given::app("web"); namespaces::label_for("name=web", #{ team: "a" }); });
    assert_eq(project.fire("presync", "web"), [#{ name: "kube.label_namespace", args: ["shop", #{ team: "a" }] }]);
}

fn test_unknown_levels_and_meshes_are_refused() {
    assert_fails(|| load(|| namespaces::pod_security("shop", "strict")), "no Pod Security level");
    assert_fails(|| load(|| namespaces::mesh("shop", "isto")), "no known mesh");
}

fn test_labels_security_and_mesh_add_up() {
    let project = load(|| {
        namespaces::labels("shop", #{ team: "a" });
        namespaces::pod_security("shop", "baseline", "restricted");
        namespaces::mesh("shop", "linkerd");
        namespaces::mesh("edge", "istio");
        namespaces::pod_security("edge", "privileged");
    });
    let declared = project.namespaces();
    assert_eq(declared[0].annotations, #{ "linkerd.io/inject": "enabled" });
    assert_eq(declared[0].labels, #{
        team: "a",
        "pod-security.kubernetes.io/enforce": "baseline",
        "pod-security.kubernetes.io/warn": "restricted",
        "pod-security.kubernetes.io/audit": "restricted",
    });
    assert_eq(declared[1].labels["istio-injection"], "enabled");
    assert_eq(declared[1].labels["pod-security.kubernetes.io/warn"], "privileged");
}
