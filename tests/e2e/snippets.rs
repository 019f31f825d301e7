//! The manual's Rhai runs, and its generated pages are current. tests/snippets/README.md explains the comments.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::{Project, repository};

struct Block {
    line: usize,
    language: String,
    text: String,
    comments: Vec<(String, String)>,
}

impl Block {
    fn comment(&self, key: &str) -> Option<&str> {
        self.comments.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
    }
}

fn blocks(page: &str) -> Vec<Block> {
    const KEYS: [&str; 7] = ["file", "replaces", "run", "project", "before", "after", "fails"];
    let (mut lines, mut blocks, mut comments) = (page.lines().zip(1..), Vec::new(), Vec::new());
    while let Some((line, number)) = lines.next() {
        let comment =
            line.trim().strip_prefix("<!-- ").and_then(|rest| rest.strip_suffix(" -->")?.split_once(": "));
        if let Some((key, value)) = comment.filter(|(key, _)| KEYS.contains(key)) {
            comments.push((key.to_owned(), value.to_owned()));
        } else if let Some((indent, info)) =
            line.split_once("```").filter(|(indent, _)| indent.trim().is_empty())
        {
            let body = lines.by_ref().map(|(line, _)| line).take_while(|line| line.trim() != "```");
            let text = body.map(|line| line.strip_prefix(indent).unwrap_or(line).to_owned() + "\n").collect();
            let language = info.split([' ', ',']).next().unwrap().to_owned();
            blocks.push(Block { line: number, language, text, comments: std::mem::take(&mut comments) });
        }
    }
    blocks
}

fn project_for(page: &str, folder: &str) -> Project {
    let project = Project::copy_of(folder);
    for rest in page.split("./charts/").skip(1) {
        let name: String = rest.chars().take_while(|c| c.is_alphanumeric() || *c == '-').collect();
        if !name.is_empty() && !project.path(format!("charts/{name}")).exists() {
            project.write(
                &format!("charts/{name}/Chart.yaml"),
                &format!("{{apiVersion: v2, name: {name}, version: 0.1.0}}"),
            );
            project.write(&format!("charts/{name}/templates/values.yaml"), VALUES_TEMPLATE);
        }
    }
    project
}

const VALUES_TEMPLATE: &str = "
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
    data: {values: {{ toJson .Values | quote }}}
";

/// Returns a report for each snippet that ran: `None` if all was well.
fn run_page(path: &Path) -> Vec<Option<String>> {
    let page = fs::read_to_string(path).unwrap();
    let (mut project, mut reports) = (project_for(&page, "tests/snippets/project"), Vec::new());
    let mut moves = Vec::new();
    for block in blocks(&page) {
        if let Some(folder) = block.comment("project") {
            project = project_for(&page, folder);
        }
        let (before, after) = (block.comment("before").unwrap_or(""), block.comment("after").unwrap_or(""));
        let name = block.comment("file").unwrap_or("snippet.rhai");
        if block.language == "rhai" {
            project.write(name, &format!("{before} {}{after}", block.text));
        } else {
            block.comment("file").inspect(|name| project.write(name, &block.text));
            continue;
        }
        if let Some(old) = block.comment("replaces") {
            moves.push((old.to_owned(), name.to_owned()));
            continue;
        }
        let usual = match block.text.contains("fn test_") {
            true => format!("check {name}"),
            false => format!("{name} list --allow-no-matching-release"),
        };
        let run = project.rrun(block.comment("run").unwrap_or(&usual));
        let is_well = match block.comment("fails") {
            Some(text) => run.code == Some(1) && (run.stderr.contains(text) || run.stdout.contains(text)),
            None => run.code == Some(0),
        };
        reports.push(
            (!is_well).then(|| format!("{}:{}\n{}{}", path.display(), block.line, run.stdout, run.stderr)),
        );
    }
    reports.extend(moves.iter().map(|(old, new)| move_to_rhai(&project, old, new)));
    reports
}

/// Has the helmfile name `new` in place of `old`, and reports it if that changes what is rendered.
fn move_to_rhai(project: &Project, old: &str, new: &str) -> Option<String> {
    let (before, helmfile) = (project.rrun("-e production template"), project.read("helmfile.yaml"));
    assert!(before.succeeds().stdout.contains("kind:") && helmfile.contains(old));
    project.write("helmfile.yaml", &helmfile.replace(old, new));
    fs::remove_file(project.path(old)).unwrap();
    let after = project.rrun("-e production template");
    (after.stdout != before.stdout)
        .then(|| format!("{new} differs from {old}\n{}{}", after.stdout, after.stderr))
}

pub fn pages(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { pages(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

#[test]
fn every_rhai_snippet_runs() {
    let pages = [vec![repository("README.md")], pages(&repository("docs"))].concat();
    let reports: Vec<_> = pages.iter().flat_map(|page| run_page(page)).collect();
    let written: usize =
        pages.iter().map(|page| fs::read_to_string(page).unwrap().matches("```rhai").count()).sum();
    assert_eq!(reports.len(), written, "a snippet was passed over");
    let failures: Vec<_> = reports.into_iter().flatten().collect();
    assert!(failures.is_empty(), "see tests/snippets/README.md\n\n{}", failures.join("\n"));
}

#[test]
fn the_generated_reference_and_definitions_are_current() {
    for (page, arguments) in [
        ("docs/reference/scripting.md", "lib reference"),
        ("docs/reference/rrun.d.rhai", "lib reference --definitions"),
    ] {
        let is_current =
            Project::new().rrun(arguments).succeeds().stdout == fs::read_to_string(repository(page)).unwrap();
        assert!(is_current, "{page} is stale: cargo run -- {arguments} > {page}");
    }
}
