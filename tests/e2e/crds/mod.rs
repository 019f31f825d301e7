//! CRDs go in first, are upgraded where that only adds or on request, and are never deleted by rrun.

mod auto;
mod waiting;

use crate::harness::{Project, for_each_helm};

/// The CRD of `kind` in the project's own group. Its objects' `spec` has these fields of text.
pub fn crd(kind: &str, fields: &[&str]) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let fields: Vec<_> = fields.iter().map(|name| format!("{name}: {{type: string}}")).collect();
    let spec = format!("{{type: object, properties: {{{}}}}}", fields.join(", "));
    let schema = format!("{{openAPIV3Schema: {{type: object, properties: {{ spec: {spec} }} }} }}");
    format!(
        "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
         metadata: {{name: {plural}.$NS.example.com}}\n\
         spec:\n  group: $NS.example.com\n  scope: Namespaced\n  names: {{kind: {kind}, plural: {plural}}}\n  \
         versions: [{{name: v1, served: true, storage: true, schema: {schema}}}]\n"
    )
}

/// An object named `main`.
pub fn object(kind: &str, spec: &str) -> String {
    format!("---\napiVersion: $NS.example.com/v1\nkind: {kind}\nmetadata: {{name: main}}\nspec: {{{spec}}}\n")
}

/// The plurals of the project's CRDs that the cluster has.
pub fn installed(project: &Project) -> Vec<String> {
    let (listed, group) =
        (project.kubectl("get crd -o name"), format!(".{}.example.com", project.namespace()));
    let plural = |line: &str| Some(line.split_once('/')?.1.strip_suffix(&group)?.to_owned());
    listed.succeeds().stdout.lines().filter_map(plural).collect()
}

fn chart(project: Project, path: &str) -> Project {
    let name = path.rsplit('/').next().unwrap();
    project.file(&format!("{path}/Chart.yaml"), &format!("{{apiVersion: v2, name: {name}, version: 0.1.0}}"))
}

/// A chart with CRDs in `crds/`, in a template and in two subcharts, of which one is turned off.
fn pottery() -> Project {
    chart(chart(Project::new(), "pottery/charts/wheel"), "pottery/charts/shop")
        .file(
            "pottery/Chart.yaml",
            "
            apiVersion: v2
            name: pottery
            version: 0.1.0
            dependencies: [{name: wheel, version: 0.1.0}, {name: shop, version: 0.1.0, condition: sells}]
            ",
        )
        .file("pottery/values.yaml", "sells: false")
        .file("pottery/crds/kiln.yaml", &crd("Kiln", &["heat"]))
        .file("pottery/charts/wheel/crds/wheel.yaml", &crd("Wheel", &[]))
        .file("pottery/charts/shop/crds/till.yaml", &crd("Till", &[]))
        .file("pottery/templates/pot.yaml", &(crd("Pot", &["size"]) + &object("Pot", "size: small")))
        .file("helmfile.yaml", "releases: [{name: pottery, namespace: $NS, chart: ./pottery}]")
}

#[test]
fn a_templated_crd_goes_in_first_and_stays_helms() {
    for_each_helm(|helm| {
        let project = pottery().helm(helm).cluster();
        let run = project.rrun("apply");
        run.succeeds().stderr_lacks("warning").stderr_in_order(&["[pottery] CRDs applied", "[pottery] sync"]);
        assert_eq!(installed(&project), ["kilns", "pots", "wheels"]);
        project.rrun("apply").succeeds().stderr_lacks("warning").outcomes_are("$NS/pottery unchanged");

        let glazed = crd("Pot", &["size", "glaze"]) + &object("Pot", "size: small, glaze: blue");
        project.write("pottery/templates/pot.yaml", &glazed);
        project.rrun("sync").succeeds().stderr_has("CRDs applied: pots.$NS.example.com\n");
        project.kubectl("get pots.$NS.example.com main -n $NS -o jsonpath={.spec.glaze}").stdout_is("blue");
        project.helm_cli("rollback pottery 1 -n $NS").succeeds();
        project.kubectl("get crd pots.$NS.example.com -o jsonpath={.spec}").succeeds().stdout_lacks("glaze");

        project.write("pottery/templates/pot.yaml", &glazed.replace("Namespaced", "Cluster"));
        let run = project.rrun("sync");
        run.fails().stderr_has("changes its scope from Namespaced to Cluster").stderr_lacks("[pottery] sync");

        project.rrun("destroy").succeeds();
        project.kubectl("get crd kilns.$NS.example.com wheels.$NS.example.com").succeeds();
    });
}

#[test]
fn no_object_loses_a_value_to_the_crd_of_a_template_or_a_manifest_set() {
    let of_set = r#"manifests(#{ name: "crds", namespace: "$NS", files: ["pottery/templates/pot.yaml"] });"#;
    for script in ["helmfile();", of_set] {
        let project =
            pottery().cluster().file("other.yaml", &object("Pot", "glaze: blue").replace("main", "other"));
        let declare = |fields: &[&str]| project.write("pottery/templates/pot.yaml", &crd("Pot", fields));
        declare(&["size", "glaze"]);
        project.script(script, "").succeeds();
        project.kubectl("apply -n $NS -f other.yaml").succeeds();
        declare(&["glaze"]);
        project.script(script, "").succeeds().stderr_lacks("warning");
        declare(&["size"]);
        project.script(script, "").fails().stderr_has("would drop spec.glaze of Pot/other in $NS");
        project.kubectl("get pots.$NS.example.com other -n $NS -o jsonpath={.spec.glaze}").stdout_is("blue");
        project.script(script, "--crds upgrade").succeeds().stderr_has("removes fields: v1: spec.glaze");
    }
}

#[test]
fn a_stale_crd_is_named_until_it_is_upgraded() {
    const STALE: &str = "`$NS/kiln` has stale CRDs, which differ from its chart's: kilns.$NS.example.com";
    for_each_helm(|helm| {
        let project = Project::scenario("crds-never-upgraded").helm(helm).cluster();
        let schema = || project.kubectl("get crd kilns.$NS.example.com -o jsonpath={.spec}");
        project.rrun("-e old apply").succeeds().stderr_lacks("warning");
        project.rrun("-e crd-only apply --crds create").succeeds().stderr_has(STALE);
        project
            .rrun("-e crd-only apply --crds create")
            .succeeds()
            .stderr_has(STALE)
            .outcomes_are("$NS/kiln unchanged");
        project.rrun("-e crd-only diff --crds upgrade --detailed-exitcode").exits(2).stdout_has("glaze");
        schema().succeeds().stdout_lacks("glaze");

        project.rrun("-e new apply --crds upgrade").succeeds().stderr_lacks("warning");
        project.kubectl("get kilns.$NS.example.com main -n $NS -o jsonpath={.spec.glaze}").stdout_is("blue");
        let run = project.rrun("-e old diff --crds upgrade");
        run.succeeds().stderr_has("upgrading the CRD kilns.$NS.example.com removes fields: v1: spec.glaze");
    });
}

#[test]
fn an_upgrade_that_would_lose_data_stops_the_run_before_any_write() {
    for_each_helm(|helm| {
        let project = Project::new().helm(helm).cluster().file("old.yaml", &crd("Kiln", &[]));
        project.kubectl("apply -f old.yaml").succeeds();
        let project = chart(project, "kiln");
        let script = r#"
            release(#{ name: "first", namespace: "$NS", chart: "./charts/note" });
            release(#{ name: "kiln", namespace: "$NS", chart: "./kiln", needs: ["first"], crds: "upgrade" });
        "#;
        for (from, to, why) in [
            ("name: v1", "name: v2", "drops the stored version v1"),
            ("Namespaced", "Cluster", "changes its scope"),
        ] {
            project.write("kiln/crds/kiln.yaml", &crd("Kiln", &[]).replace(from, to));
            let run = project.script(script, "sync --crds skip");
            run.fails()
                .stderr_has(&format!("refusing to upgrade the CRD kilns.$NS.example.com: the chart {why}"));
        }
        project.kubectl("get namespace $NS").fails();
    });
}

#[test]
fn releases_that_disagree_about_a_crd_are_reported_every_time() {
    const CONFLICT: &str = "`$NS/a` and `$NS/b` ship different versions of the CRD kilns.$NS.example.com";
    for_each_helm(|helm| {
        let project = chart(chart(Project::new().helm(helm).cluster(), "a"), "b")
            .file("a/crds/kiln.yaml", &crd("Kiln", &["heat"]))
            .file("a/templates/kiln.yaml", &object("Kiln", "heat: high"))
            .file("b/crds/kiln.yaml", &crd("Kiln", &["heat", "glaze"]))
            .file(
                "helmfile.yaml",
                "releases: [{name: a, namespace: $NS, chart: ./a}, {name: b, namespace: $NS, chart: ./b}]",
            );
        project.rrun("apply --crds upgrade").fails().stderr_has(CONFLICT);
        project.rrun("crds").fails().stderr_has(CONFLICT);
        project.rrun("sync --crds skip -l name=a").fails().stderr_has("Kiln ($NS.example.com/v1)");
        assert!(installed(&project).is_empty());
        project.rrun("apply").succeeds().stderr_has(CONFLICT);
        project
            .rrun("apply")
            .succeeds()
            .stderr_has(CONFLICT)
            .outcomes_are("$NS/a unchanged, $NS/b unchanged");
    });
}

#[test]
fn large_crds_install_and_upgrade_also_in_a_patched_chart() {
    // Text that hardly compresses, so that a record which held both CRDs would pass its 1 MiB.
    let large = |kind: &str| {
        let noise: String = (0..55_000).map(|_| format!("{:016x}", getrandom::u64().unwrap())).collect();
        crd(kind, &["north"]).replace("{type: string}", &format!("{{type: string, description: x{noise}}}"))
    };
    let script = r#"
        release(#{ name: "atlas", namespace: "$NS", chart: "./charts/atlas" });
        patch(|o| { o.metadata.labels.team = "maps"; o });
    "#;
    for_each_helm(|helm| {
        let project =
            chart(Project::scenario("oversized-crd").helm(helm).cluster(), "charts/atlas/charts/crds")
                .file("charts/atlas/templates/atlas.yaml", &object("Globe", "north: up"))
                .file("charts/atlas/charts/crds/crds/globe.yaml", &large("Globe"))
                .file("charts/atlas/charts/crds/crds/chart.yaml", &large("Chart"));
        project.script(script, "sync").succeeds().stderr_lacks("warning");
        project.write("charts/atlas/charts/crds/crds/globe.yaml", &large("Globe"));
        let run = project.script(script, "sync --crds upgrade");
        run.succeeds().stderr_has("CRDs applied: globes.$NS.example.com\n");
        project.kubectl("get globes.$NS.example.com -n $NS -l team=maps -o name").stdout_has("/main");
    });
}

#[test]
fn crds_and_the_other_manifests_come_apart_with_no_cluster() {
    for_each_helm(|helm| {
        let project = pottery().helm(helm);
        let names =
            ["kilns", "pots", "wheels"].map(|name| format!("{name}.{}.example.com", project.namespace()));
        let by_name = project.rrun("crds --output json").succeeds().json();
        assert!(by_name.as_object().unwrap().keys().eq(&names), "{by_name}");
        assert_eq!(by_name[&names[1]]["spec"]["names"]["kind"], "Pot");

        let printed = project.rrun("crds").succeeds().stdout.clone();
        project.rrun("crds --output-dir out").succeeds().stdout_is("");
        assert_eq!(names.map(|name| project.read(&format!("out/{name}.yaml"))).concat(), printed);

        let rest = project.rrun("template --skip-crds");
        rest.succeeds().stdout_has("\nkind: Pot\n").stdout_lacks("CustomResourceDefinition");

        let script = r#"
            helmfile("helmfile.yaml");
            on("prepare", |ctx| {
                let kinds = ctx.chart_crds().map(|crd| crd.spec.names.kind);
                kinds.sort();
                print(`${kinds} and ${ctx.manifests().map(|o| o.spec.size)}`);
            });
        "#;
        project.script(script, "template").succeeds().stderr_has(r#"["Kiln", "Pot", "Wheel"] and ["small"]"#);
    });
}

#[test]
fn the_cert_bootstrap_example_installs_in_one_run() {
    let project = Project::example("cert-bootstrap").helm3().cluster();
    project.rrun("deploy.rhai").succeeds().stderr_lacks("warning");
    project.kubectl("get issuers.signer.example.com internal self-signed").succeeds();
    project.kubectl("get namespace signer --show-labels").stdout_has("signer.example.com/checks=off");
    project.rrun("deploy.rhai diff --detailed-exitcode").succeeds();
    project.rrun("deploy.rhai destroy").succeeds().stderr_lacks("warning");
    project.kubectl("get issuers.signer.example.com -o name").succeeds().stdout_is("");
}

#[test]
fn apply_brings_back_a_deleted_crd_with_no_new_revision() {
    let project = pottery().cluster();
    project.rrun("apply").succeeds();
    project.kubectl("delete crd kilns.$NS.example.com").succeeds();
    crate::harness::eventually("the kind is gone", || {
        !project.kubectl("api-resources --api-group $NS.example.com").stdout.contains("kilns")
    });
    project.rrun("apply").succeeds().stdout_has("CRDs applied");
    assert_eq!(installed(&project), ["kilns", "pots", "wheels"]);
    project.rrun("apply").succeeds().stdout_has("same inputs as revision 1");
}
