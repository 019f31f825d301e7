import "std/environments" as environments;

// Each loaded release's labels, by name.
fn labels_under(policy, environment) {
    let project = load(|| { policy.call(); helmfile("fixtures/helmfile.yaml"); }, environment);
    let labels = #{};
    for r in project.releases() {
        labels[r.name] = r.labels;
    }
    labels
}

fn test_inherit_always_gives_every_file_its_parents_values() {
    let labels = labels_under(|| environments::inherit_always(), "staging");
    assert_eq(labels, #{ undeclared: #{ size: "small" }, prod: #{ size: "small", zone: "none" } });
}

fn test_inherit_when_undeclared_refuses_only_a_file_with_other_environments() {
    assert_fails(|| labels_under(|| environments::inherit_when_undeclared(), "staging"), "prod.yaml.gotmpl");
}

fn test_strict_refuses_even_a_file_with_no_environments() {
    assert_fails(|| labels_under(|| environments::strict(), "staging"), "undeclared.yaml.gotmpl");
}

fn test_map_names_loads_a_file_under_its_own_name_for_the_environment() {
    for names in ["prod", ["live", "prod"]] {
        let labels = labels_under(|| environments::map_names(#{ production: names }), "production");
        assert_eq(labels, #{ undeclared: #{ size: "large" }, prod: #{ size: "own", zone: "north" } });
    }
    assert_fails(|| labels_under(|| environments::map_names(#{ production: "prod" }), "staging"), "prod.yaml.gotmpl");
}

fn test_extend_lays_the_parents_values_over_the_nearest_ancestor() {
    let labels = labels_under(|| environments::extend(#{ canary: "production", production: "prod" }), "canary");
    assert_eq(labels.prod, #{ size: "tiny", zone: "north" });
}

fn test_declare_merges_values_down_the_chain_but_no_context() {
    let script = || {
        let values = environments::declare(#{
            base: #{ web: #{ replicas: 1, tls: true } },
            production: #{ extends: "base", kubeContext: "prod", web: #{ replicas: 5 } },
            canary: #{ extends: "production", weight: 10 },
        });
        release(#{ name: "web", chart: "./chart", values: [values] });
    };
    assert_eq(load(script, "canary").values("web"), #{ web: #{ replicas: 5, tls: true }, weight: 10 });
    assert_eq(load(script, "canary").release("web").kubeContext, "");
    assert_eq(load(script, "production").release("web").kubeContext, "prod");
}

fn test_a_cycle_and_an_unknown_parent_are_refused() {
    assert_fails(|| load(|| environments::declare(#{ a: #{ extends: "b" }, b: #{ extends: "a" } })), "extends itself");
    assert_fails(|| load(|| environments::declare(#{ a: #{ extends: "b" } })), "not declared");
}

fn test_a_file_below_a_renamed_one_keeps_the_environment_that_it_declares() {
    let project = load(|| { environments::extend(#{ canary: "production" }); helmfile("fixtures/renamed.yaml"); }, "canary");
    assert_eq(project.release("both").labels, #{ environment: "canary" });
}
