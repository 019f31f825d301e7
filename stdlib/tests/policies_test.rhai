import "std/policies" as policies;
import "./support" as given;

fn protected_db(command, installed) {
    load(|| {
        given::app("db", #{ installed: installed });
        given::app("web");
        policies::protect("name=db");
    }, #{ command: command })
}

fn test_a_protected_release_cannot_be_removed_either_way() {
    assert_fails(|| protected_db("destroy", true).fire("prepare", "db"), "db is protected");
    assert_fails(|| protected_db("destroy", true).fire("preuninstall", "db"), "db is protected");
    assert_fails(|| protected_db("apply", false).fire("prepare", "db"), "db is protected");
}

fn test_protection_leaves_all_else_alone() {
    assert_eq(protected_db("apply", true).fire("prepare", "db"), []);
    assert_eq(protected_db("diff", false).fire("prepare", "db"), []);
    assert_eq(protected_db("destroy", true).fire("prepare", "web"), []);
}

fn deploy(environment, context) {
    let script = || {
        given::app("web", #{ kubeContext: context });
        policies::allowed_contexts(#{ production: ["prod-eu", "prod-us"] });
    };
    load(script, environment).fire("prepare", "web")
}

fn test_an_environment_and_its_contexts_keep_to_each_other() {
    assert_eq(deploy("production", "prod-us"), []);
    assert_eq(deploy("staging", "test"), []);
    assert_fails(|| deploy("production", "test"), "and not to the context `test`");
    assert_fails(|| deploy("production", ""), "whichever context is current");
    assert_fails(|| deploy("staging", "prod-eu"), "is for production");
}

fn object(kind, spec) {
    #{ apiVersion: "v1", kind: kind, metadata: #{ name: "it" }, spec: spec }
}

fn test_an_image_needs_a_tag_other_than_latest_or_a_digest() {
    let project = load(|| { given::app("web"); policies::no_latest_tag(); });
    let pod = |image| object("Pod", #{ containers: [#{ name: "web", image: image }] });
    for image in ["web:1.0", "registry:5000/web:1.0", "web@sha256:abc", "web:latest@sha256:abc", "web:latest-1"] {
        project.judge("web", pod.call(image));
    }
    for image in ["web", "web:latest", "registry:5000/web"] {
        assert_fails(|| project.judge("web", pod.call(image)), `has the image ${image},`);
    }
}

fn test_containers_are_found_wherever_a_pod_is_described() {
    let pod = #{ initContainers: [#{ name: "init" }], containers: [#{ name: "main" }] };
    let deployment = #{ template: #{ spec: pod } };
    for spec in [pod, deployment, #{ jobTemplate: #{ spec: deployment } }] {
        assert_eq(policies::containers(object("Any", spec)).map(|each| each.name), ["init", "main"]);
    }
    for spec in [(), "text", #{ template: "text", containers: ["text"] }, #{ containers: 3 }] {
        assert_eq(policies::containers(object("Custom", spec)), []);
    }
}

fn test_required_labels_hold_for_matching_releases() {
    let project = load(|| { given::app("web"); given::app("db"); policies::required_labels("name=web", ["team"]); });
    let bare = object("Service", #{});
    assert_fails(|| project.judge("web", bare), "lacks the label team");
    project.judge("web", merge(bare, #{ metadata: #{ labels: #{ team: "a" } } }));
    project.judge("db", bare);
}
