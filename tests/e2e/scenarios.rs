//! The projects of `tests/scenarios` and `examples`: each is one thing that Helmfile's users run into.

use crate::harness::{BLUE_CONTEXT, Project, for_each_helm};

#[test]
fn the_platform_example_installs_in_one_run_and_is_destroyed_in_reverse() {
    // The sandbox, since the example's namespaces are its own.
    let project = Project::example("platform");
    let sandbox = crate::harness::Supervisor::start(&project.home().join("sandbox"), &[]).unwrap();
    let project = project.kubeconfig(&sandbox.kubeconfig).helm3();
    let run = project.rrun("deploy.rhai -e staging");
    run.succeeds().stderr_lacks("warning").outcomes_are(
        "monitoring/metrics changed, certs/notary changed, data/postgres changed, database changed, \
         shops/books changed, shops/games changed",
    );
    let address = project.kubectl("get service postgres -n data -o jsonpath={.spec.clusterIP}");
    project.kubectl("get deployment games -n shops -o yaml").stdout_has(&format!("{}:5432", address.stdout));
    project.kubectl("get certificate books -n shops -o yaml").stdout_has("host: books.staging.example.com");
    project.kubectl("get namespace certs --show-labels").stdout_has("notary.example.com/checks=off");
    project.helm_cli("list -A -q").stdout_is("books\ngames\nmetrics\nnotary\npostgres\n");

    let run = project.rrun("deploy.rhai -e staging destroy");
    run.succeeds().stderr_in_order(&["[books] changed", "[postgres] uninstall", "[metrics] uninstall"]);
    project.helm_cli("list -A -q").succeeds().stdout_is("");
}

#[test]
fn the_namespace_exists_before_presync_unless_a_hook_creates_it() {
    for_each_helm(|helm| {
        for file in ["helmfile.yaml", "workaround.yaml"] {
            let project = Project::scenario("crds-and-namespace-label").helm(helm).cluster();
            project.rrun(&format!("-f {file} sync")).succeeds();
            project.kubectl("get namespace $NS --show-labels").stdout_has("$NS.example.com/checks=off");
            project.kubectl("get seals.$NS.example.com root -n $NS").succeeds();
        }
    });
}

#[test]
fn a_prepare_hook_that_looks_like_a_write_gets_a_warning() {
    let project = Project::scenario("prepare-hook-mutates").cluster();
    let run = project.rrun("lint");
    run.succeeds().stderr_has("this prepare hook looks as if it writes to the cluster, and `lint` runs it");
    run.stderr_has("helmfile.yaml:7");
}

#[test]
fn needs_may_be_templates() {
    let run = Project::scenario("templated-needs").cluster().rrun("sync");
    run.succeeds().stderr_in_order(&["[basket] changed", "[basket-route] sync"]);
}

#[test]
fn every_spelling_of_a_need_works_in_a_context_with_a_slash() {
    for_each_helm(|helm| {
        let project = Project::scenario("slash-in-context").helm(helm).cluster();
        let run = project.rrun("sync");
        for name in ["by-name", "by-namespace", "by-context"] {
            run.succeeds().stderr_in_order(&["[store] changed", &format!("[{name}] sync")]);
        }
        let listed = project.helm_cli(&format!("list -q -n $NS --kube-context {BLUE_CONTEXT}"));
        listed.stdout_is("by-context\nby-name\nby-namespace\nstore\n");
        project.helm_cli("list -q -n $NS").succeeds().stdout_is("");
    });
}

#[test]
fn double_braces_reach_the_cluster_unchanged() {
    const TEXT: &str = "{{$labels.pod}} keeps restarting";
    for_each_helm(|helm| {
        let project = Project::scenario("literal-braces").helm(helm).cluster();
        project.rrun("sync").succeeds();
        assert_eq!(project.note("inline"), TEXT);
        for name in ["raw-alert", "overlay-alert"] {
            project
                .kubectl(&format!("get configmap {name} -n $NS -o jsonpath={{.data.summary}}"))
                .stdout_is(TEXT);
        }
        // Here they are a template's, by the file's name.
        project.rrun("-f templated-values.yaml template").fails().stderr_has("alert-values.yaml.gotmpl:1");
    });
}

#[test]
fn needs_may_cross_files() {
    let run = Project::scenario("needs-across-helmfile-d").cluster().rrun("sync");
    run.succeeds().stderr_in_order(&["[queue] changed", "[mailer] sync", "[mailer] changed"]);
    let run = Project::scenario("needs-across-sub-helmfiles").cluster().rrun("sync");
    run.succeeds().stderr_in_order(&["[catalog] changed", "[storefront] sync", "[storefront] changed"]);
}

#[test]
fn the_files_of_helmfile_d_run_at_once_unless_told_otherwise() {
    let project = Project::scenario("helmfile-d-order").cluster();
    project.rrun("sync").succeeds().stderr_in_order(&["[second] postsync", "[first] sync"]);
    project
        .rrun("sync --sequential-helmfiles")
        .succeeds()
        .stderr_in_order(&["[first] changed", "[second] sync"]);
}

#[test]
fn a_slow_release_holds_up_only_what_needs_it() {
    let run = Project::scenario("slow-release-blocks-others").cluster().rrun("sync");
    run.succeeds().stderr_in_order(&["[quick] changed", "[follower] postsync", "[slow] sync"]);
}

#[test]
fn a_selector_that_cuts_a_chain_of_needs_says_so() {
    let project = Project::scenario("selector-and-needs").cluster();
    let run = project.rrun("sync -l name=portal");
    run.succeeds().outcomes_are("$NS/portal changed");
    run.stderr_has("`$NS/portal` needs `$NS/api`, which the selector leaves out")
        .stderr_has("in turn needs `$NS/db`");
    project.rrun("template -l name=portal --skip-needs").succeeds().stderr_is("");
    project.rrun("sync -l name=portal --skip-needs=false").fails().stderr_lacks("[portal]");

    let run = project.rrun("sync -l name=portal --include-needs");
    run.succeeds()
        .stderr_lacks("warning")
        .outcomes_are("$NS/db changed, $NS/api changed, $NS/portal changed");
    let run = project.rrun("destroy -l name=db");
    run.succeeds().stderr_has("`$NS/api` needs `$NS/db`, which is about to be destroyed");
    project.helm_cli("list -q -n $NS").stdout_is("api\nportal\n");
}

#[test]
fn a_nested_file_that_lacks_the_environment_is_named() {
    let project = Project::scenario("sub-helmfile-lacks-environment").cluster();
    let run = project.rrun("-e staging sync");
    run.fails().stderr_has("parts/quota.yaml would be left out: it has no environment `staging`");
    run.stderr_has("--missing-environment inherit");
    let run = project.rrun("-e staging sync --missing-environment inherit");
    run.succeeds().outcomes_are("$NS/quota changed, $NS/billing changed");
}

#[test]
fn a_hook_has_its_releases_context_as_the_current_one() {
    let project = Project::scenario("hook-ignores-context").cluster();
    project.rrun("sync").succeeds().stderr_has(&format!("[beacon] {BLUE_CONTEXT}\n"));
    project.kubectl("config current-context").stdout_is("rrun-sandbox\n");
}

#[test]
fn a_crd_too_large_for_kubectls_annotation_installs_without_kubectl() {
    let fields =
        (0..300).map(|index| format!("f{index}: {{type: string, description: {}}}", "x".repeat(1000)));
    let schema = format!("{{type: object, properties: {{{}}}}}", fields.collect::<Vec<_>>().join(", "));
    for arguments in ["sync", "deploy.rhai sync"] {
        let project = Project::scenario("oversized-crd").cluster();
        project.write("crds/atlas.yaml", &project.read("crds/atlas.yaml").replace("SCHEMA", &schema));
        project.kubectl("apply -f crds").fails().stderr_has("Too long");
        project.rrun(arguments).succeeds();
        project.kubectl("get atlases.$NS.example.com world -n $NS").succeeds();
    }
}
