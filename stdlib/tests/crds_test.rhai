import "std/crds" as crds;
import "./support" as given;

fn test_install_runs_before_matching_releases_only() {
    let project = load(|| { given::app("notary"); given::app("web"); crds::install("name=notary", "fixtures/crds.yaml"); });
    assert_eq(project.fire("presync", "notary"), [#{ name: "kube.install_crds", args: ["fixtures/crds.yaml"] }]);
    assert_eq(project.fire("presync", "web"), []);
}

fn test_from_chart_and_skip_set_the_releases_mode() {
    let project = load(|| {
        crds::from_chart("name=notary");
        crds::skip("name=web");
        for name in ["notary", "web", "db"] {
            given::app(name);
        }
    });
    assert_eq(project.releases().map(|r| r.crds), ["upgrade", "skip", ()]);
}
