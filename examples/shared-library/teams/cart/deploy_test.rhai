fn test_the_api_comes_first() {
    assert(load("deploy.rhai", "staging").waits_for("cart-ui", "cart-api"));
}

fn test_production_cannot_be_destroyed() {
    let project = load("deploy.rhai", "production", #{ command: "destroy" });
    assert_fails(|| project.fire("prepare", "cart-api"), "protected");
}
