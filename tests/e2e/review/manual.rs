//! Runs rrun's commands in the pipelines of docs/guides/ci-and-gitops.md, as they are written there.

use std::path::Path;

use super::{commit, edit, with_app};
use crate::harness::{Project, RRUN, Run, repository};

/// Each command of the YAML block that has `mark`, run by a shell.
fn run_block(project: &Project, mark: &str) -> Vec<Run> {
    fn commands(value: &serde_json::Value) -> Vec<String> {
        match value {
            serde_json::Value::String(text) => {
                Vec::from_iter(text.starts_with("rrun ").then(|| text.clone()))
            }
            serde_json::Value::Array(items) => items.iter().flat_map(commands).collect(),
            other => {
                other.as_object().into_iter().flat_map(|fields| fields.values()).flat_map(commands).collect()
            }
        }
    }
    let page = std::fs::read_to_string(repository("docs/guides/ci-and-gitops.md")).unwrap();
    let mut blocks = page.split("```yaml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let block = serde_yaml::from_str(blocks.find(|block| block.contains(mark)).unwrap()).unwrap();
    let run = |command: &String| {
        project.write(
            ".git/step.sh",
            &format!("PATH={}:$PATH\n{command}", Path::new(RRUN).parent().unwrap().display()),
        );
        let run = project.tool("sh", "-e .git/step.sh");
        run.succeeds();
        run
    };
    commands(&block).iter().map(run).collect()
}

#[test]
fn the_pipelines_of_the_manual_run() {
    let helmfile =
        "{environments: {production: {}}}\n---\nreleases: [{name: api, namespace: $NS, chart: ./charts/app}]";
    let project = with_app(Project::new())
        .file("helmfile.yaml", helmfile)
        .env("GITHUB_BASE_REF", "main")
        .env("ARGOCD_ENV_ENVIRONMENT", "production");
    let project = project.env("KUBE_VERSION", "1.34.3").env("KUBE_API_VERSIONS", "v1,apps/v1");
    commit(&project);
    project.tool("git", "update-ref refs/remotes/origin/main main").succeeds();
    edit(&project, "charts/app/values.yaml", "tag: a", "tag: b");

    assert_eq!(run_block(&project, "pull_request").len(), 2);
    assert!(project.read("comment.md").contains("example.com/app:a -> example.com/app:b"));
    run_block(&project, "ConfigManagementPlugin")[0].stdout_has("argocd.argoproj.io/sync-wave");
    assert_eq!(run_block(&project, "--output-dir").len(), 1);
    assert!(
        project
            .read(&format!("rendered/production/{}/api/app/templates/app.yaml", project.namespace()))
            .contains("app:b")
    );

    let project = project.cluster().env("GITHUB_STEP_SUMMARY", "summary.md");
    run_block(&project, "--plan")[1].outcomes_are("$NS/api changed");
    assert!(project.read("summary.md").starts_with("### Plan for `production`"));
}
