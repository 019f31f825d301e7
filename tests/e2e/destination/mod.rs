//! Everything that a run does for a release goes to one cluster, namespace and user.

mod allowed;
mod args;
mod entry;
mod switches;

use crate::harness::{BLUE_CONTEXT, Project};

/// The current context at the start of every test.
const GREEN_CONTEXT: &str = "rrun-sandbox";

/// `$BLUE` in the project's scripts is the context that is not current.
fn project() -> Project {
    Project::new().cluster().env("BLUE", BLUE_CONTEXT)
}

fn note(name: &str, keys: &str) -> String {
    format!("{{name: {name}, namespace: $NS, chart: ./charts/note, {keys}}}")
}

fn hook(event: &str, line: &str) -> String {
    format!("hooks: [{{events: [{event}], command: sh, args: [-ec, {}]}}]", serde_json::json!(line))
}

/// The releases of the project's namespace in the green cluster, and then those in the blue one.
fn installed(project: &Project) -> [String; 2] {
    [GREEN_CONTEXT, BLUE_CONTEXT].map(|context| {
        let listed = project.helm_cli(&format!("list -q -n $NS --kube-context {context}"));
        listed.succeeds().stdout.split_whitespace().collect::<Vec<_>>().join(" ")
    })
}
