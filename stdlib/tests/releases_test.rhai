import "std/releases" as releases;
import "./support" as given;

fn test_defaults_fill_in_and_never_override() {
    let project = load(|| {
        releases::defaults(#{ wait: true, namespace: "usual", labels: #{ team: "a", tier: "web" }, values: [#{ x: 1, y: 1 }] });
        release(#{ name: "bare", chart: "./chart" });
        given::app("own", #{ wait: false, labels: #{ team: "b" }, values: [#{ x: 2 }] });
    });
    let bare = project.release("bare");
    assert_eq([bare.wait, bare.namespace], [true, "usual"]);
    let own = project.release("own");
    assert_eq([own.wait, own.namespace, own.labels], [false, "shop", #{ team: "b", tier: "web" }]);
    assert_eq(project.values("own"), #{ x: 2, y: 1 });
}

fn test_defaults_keep_to_their_selector() {
    let project = load(|| { given::app("a"); given::app("b"); releases::defaults("name=a", #{ timeout: 60 }); });
    assert_eq(project.releases().map(|r| r.timeout), [60, ()]);
}

fn test_matrix_declares_each_combination_that_is_not_left_out() {
    let project = load(|| releases::matrix(#{ region: ["eu", "us"], tier: ["api", "web"] }, |each| {
        if each != #{ region: "us", tier: "api" } { #{ name: `${each.tier}-${each.region}`, chart: "./chart" } }
    }));
    assert_eq(project.order(), ["api-eu", "web-eu", "web-us"]);
    assert_fails(|| releases::combinations(#{ region: "eu" }), "must be an array");
}

fn test_each_folder_names_releases_after_folders() {
    let project = load(|| releases::each_folder("fixtures/apps/*/values.yaml", |app| #{ chart: app.path, values: [app.file] }));
    assert_eq(project.order(), ["cart", "search"]);
    assert_eq(project.release("cart").chart, "./fixtures/apps/cart");
    assert_eq(project.values("search"), #{ replicas: 3 });
}

fn test_a_companion_needs_its_app_and_goes_when_that_goes() {
    let project = load(|| {
        given::app("cart", #{ labels: #{ public: "yes" }, kubeContext: "blue" });
        given::app("old", #{ labels: #{ public: "yes" }, installed: false });
        given::app("db");
        releases::companion("public=yes", "ingress", |app| #{ chart: "./ingress", values: [#{ service: app.name }] });
    });
    assert_eq(project.releases("chart=ingress").map(|r| r.name), ["cart-ingress", "old-ingress"]);
    assert_eq(project.release("blue/shop/cart-ingress").needs, ["blue/shop/cart"]);
    assert(project.waits_for("cart-ingress", "cart") && !project.waits_for("cart", "cart-ingress"));
    assert_eq(project.release("old-ingress").installed, false);
}

fn test_each_folder_takes_a_pattern_of_folders_too() {
    for pattern in ["fixtures/apps/*", "fixtures/apps/*/"] {
        assert_eq(load(|| releases::each_folder(pattern, |app| #{ chart: app.path })).order(), ["cart", "search"]);
    }
}

fn test_a_default_that_could_have_no_effect_is_refused() {
    assert_fails(|| load(|| releases::defaults(#{ installed: false })), "can have no default");
}
