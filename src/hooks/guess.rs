//! Guesses what a command hook does, from its words and from those of the small files that it names.

use std::path::Path;

use lazy_regex::regex;

use super::CommandHook;
use crate::cluster::KubeconfigUse;
use crate::model::{Event, StateFile};
use crate::paths;
use crate::process::Command;

const MAX_FILE_BYTES: u64 = 256 << 10;

/// The hook's command line, and then the text of each file that it names.
fn texts(hook: CommandHook, dir: &Path) -> Vec<String> {
    let program = hook.0.text("command").or(hook.0.text("script")).unwrap_or_default();
    with_files([program, &hook.0.texts("args").join(" ")].join(" "), dir)
}

fn with_files(line: String, dir: &Path) -> Vec<String> {
    let words =
        line.split(|c: char| c.is_whitespace() || "\"';&|<>=".contains(c)).filter(|word| !word.is_empty());
    let files = words
        .map(|word| if word == "make" { "Makefile" } else { word })
        .map(|word| paths::join(dir, word))
        .filter(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES))
        .filter_map(|path| std::fs::read_to_string(path).ok());
    let mut texts: Vec<_> = files.collect();
    texts.insert(0, line);
    texts
}

fn commands(texts: &[String]) -> impl Iterator<Item = String> {
    let lines = texts.iter().flat_map(|text| {
        text.replace("\\\n", " ").split(['\n', ';', '|', '&']).map(str::to_owned).collect::<Vec<_>>()
    });
    lines.filter(|line| !line.trim_start().starts_with('#'))
}

/// Whether it would fail, or skip its own setup, if the namespace were there already.
pub fn creates_namespace(hook: CommandHook, dir: &Path) -> bool {
    let by_name = regex!(r"\bcreate\s(.*\s)?(ns|namespaces?)(\s|$)|\bnew-project\b");
    let from_file = regex!(r"\bcreate\s(.*\s)?(-f|--filename)\b");
    let manifest = regex!(r#"kind"?:\s*"?Namespace\b"#);
    let texts = texts(hook, dir);
    let has_manifest = texts.iter().any(|text| manifest.is_match(text));
    commands(&texts)
        .any(|command| by_name.is_match(&command) || (has_manifest && from_file.is_match(&command)))
}

pub fn writes_to_cluster(hook: CommandHook, dir: &Path) -> bool {
    let kubectl = regex!(
        r"\b(kubectl|oc)\s(.*\s)?(apply|create|delete|label|annotate|patch|replace|scale|set|taint|drain|cordon|restart|undo)(\s|$)"
    );
    let helm = regex!(r"\bhelm\s+(-\S+\s+([^-\s]\S*\s+)?)*(install|upgrade|uninstall|delete|rollback)\s");
    let writes = |command: &str| kubectl.is_match(command) || helm.is_match(command);
    let is_harmless = |command: &str| command.contains("--dry-run") || command.contains(" config ");
    commands(&texts(hook, dir)).any(|command| writes(&command) && !is_harmless(&command))
}

/// Whether the release may land in another cluster once it has run.
pub fn switches_context(hook: CommandHook, dir: &Path) -> bool {
    names_a_switch(&texts(hook, dir))
}

pub fn kubeconfig_use(command: &Command) -> KubeconfigUse {
    let (line, dir) = command.line_and_dir();
    let texts = with_files(line, dir);
    KubeconfigUse {
        may_switch: names_a_switch(&texts),
        names_variable: texts.iter().any(|text| text.contains("KUBECONFIG")),
    }
}

/// Whether the file's `cleanup` hooks take a switch of its `prepare` hooks back.
pub fn switches_back(file: &StateFile) -> bool {
    CommandHook::all(&file.spec, Event::Cleanup).into_iter().any(|hook| switches_context(hook, &file.dir))
}

fn names_a_switch(texts: &[String]) -> bool {
    let switches = regex!(
        r"\s(use-context|update-kubeconfig|get-credentials|kubeconfig (save|get|merge)|export kubeconfig|kube login)(\s|$)|(kubectx|kind create|oc login)\s"
    );
    let overwrites =
        regex!(r#"(>\s*|\b(cp|mv|install)\s.*\s|\btee\s+)["']?(\$\{?KUBECONFIG|\S*\.kube/config)"#);
    commands(texts).any(|command| switches.is_match(&command) || overwrites.is_match(&command))
}

/// Whether it has helm get a chart, perhaps from one of the file's repositories.
pub fn gets_charts(hook: CommandHook, dir: &Path) -> bool {
    let get =
        regex!(r"\bhelm\s(.*\s)?(show|inspect|template|pull|fetch|install|upgrade|search|dep|dependency)\s");
    commands(&texts(hook, dir)).any(|command| get.is_match(&command))
}

/// Whether it names a file called like `path`, and so may be what makes that file.
pub fn mentions(hook: CommandHook, dir: &Path, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    texts(hook, dir).iter().any(|text| text.contains(&*name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::Span;
    use crate::value::Value;
    use crate::yaml::Node;

    fn guess(line: &str, question: fn(CommandHook, &Path) -> bool) -> bool {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("setup.sh"), "#!/bin/sh\nkubectl \\\n  create ns web\n").unwrap();
        std::fs::write(dir.path().join("ns.yaml"), "kind: Namespace\n").unwrap();
        let hook = Value::map([("command", "sh".into()), ("args", Value::list(["-c", line]))]);
        question(CommandHook(&Node::new(hook, &Span::named("test"))), dir.path())
    }

    #[test]
    fn hooks_that_create_a_namespace_are_told_from_those_that_use_one() {
        for line in [
            "kubectl create namespace web",
            "kubectl --context a create ns web",
            "./setup.sh",
            "kubectl create -f ns.yaml",
        ] {
            assert!(guess(line, creates_namespace), "{line}");
        }
        for line in [
            "kubectl label namespace web a=b",
            "kubectl create secret generic s --namespace web",
            "kubectl apply -f ns.yaml",
        ] {
            assert!(!guess(line, creates_namespace), "{line}");
        }
    }

    #[test]
    fn writes_are_told_from_reads() {
        for line in ["kubectl -n web apply -f x", "echo a && helm -n web upgrade a b", "./setup.sh"] {
            assert!(guess(line, writes_to_cluster), "{line}");
        }
        for line in [
            "kubectl get pods",
            "kubectl create cm a --dry-run=client",
            "helm plugin install x",
            "echo apply",
        ] {
            assert!(!guess(line, writes_to_cluster), "{line}");
        }
    }
}
