//! The manual's walk-throughs run as they are written, and its links lead somewhere.

use std::fs;
use std::path::Path;

use lazy_regex::regex;

use crate::harness::{Project, RRUN, Run, repository};
use crate::snippets::pages;

/// Runs a page's `sh` blocks in one shell, which stops at the first command that fails.
fn follow(project: Project, page: &str) -> Run {
    let page = fs::read_to_string(repository(page)).unwrap();
    let commands: String =
        regex!(r"(?s)```sh\n(.*?)```").captures_iter(&page).map(|block| block[1].to_owned()).collect();
    let path = Path::new(RRUN).parent().unwrap().display();
    fs::write(project.home().join(".gitconfig"), "[user]\nname = test\nemail = test@example.com\n").unwrap();
    let script = project.home().join("page.sh");
    fs::write(&script, format!("PATH={path}:$PATH\ntrap 'rrun sandbox down' EXIT\n{commands}")).unwrap();
    project.tool("bash", &format!("-e {}", script.display()))
}

#[test]
fn the_tutorial_runs_from_an_empty_folder() {
    let run = follow(Project::empty(), "docs/start/tutorial.md");
    run.succeeds().stdout_has("+   greeting: Good morning").stdout_has("back to revision 1, as revision 3");
    run.stdout_has("same inputs as revision 1");
}

#[test]
fn the_larger_example_goes_from_a_review_to_a_rollback() {
    let run = follow(Project::example("shared-library"), "examples/shared-library/README.md");
    run.succeeds().stdout_has("example.com/cart-api:2.4.1 -> example.com/cart-api:2.5.0");
    run.stderr_has("Deployment/cart-api: the container `web` crashes with exit code 1");
    run.stdout_has("it failed\n")
        .stdout_has("a release has failed\n")
        .stdout_has("back to revision 2, as revision 4");
}

#[test]
fn the_demo_runs_the_readmes_script_and_prints_its_table() {
    let [readme, demo, script] = ["README.md", "scripts/demo", "examples/platform/intro.rhai"]
        .map(|name| fs::read_to_string(repository(name)).unwrap());
    let arguments = demo.split_once(" -- examples/platform/").unwrap().1.replace(" \"$@\"\n", "");
    assert!(readme.contains(&format!("```rhai\n{script}```")));
    let shown = readme
        .split_once(&format!("$ rrun examples/platform/{arguments}\n"))
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    let words = |table: &str| regex!(r"\d+\.\ds| +").replace_all(table, "").into_owned();
    assert_eq!(
        words(&Project::example("platform").rrun(&arguments).succeeds().stderr_is("").stdout),
        words(shown)
    );
}

#[test]
fn every_link_has_its_page_and_heading_and_every_page_is_in_the_readme() {
    let (docs, readme) = (pages(&repository("docs")), fs::read_to_string(repository("README.md")).unwrap());
    let is_listed = |page: &&std::path::PathBuf| {
        readme.contains(page.strip_prefix(repository("")).unwrap().to_str().unwrap())
    };
    let mut broken = Vec::from_iter(
        docs.iter().filter(|page| !is_listed(page)).map(|page| format!("{page:?} is not in the README")),
    );
    for page in
        [docs, pages(&repository("examples")), ["README.md", "CHANGELOG.md"].map(repository).into()].concat()
    {
        let text = fs::read_to_string(&page).unwrap();
        for (link, [path, anchor]) in
            regex!(r"\]\(([^:)#]*)#?([\w-]*)\)").captures_iter(&text).map(|found| found.extract())
        {
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let is_it = |line: &str| {
                line.starts_with('#')
                    && regex!(r"^#+ |[^\w -]").replace_all(line, "").to_lowercase().replace(' ', "-")
                        == anchor
            };
            if !target.exists()
                || !(anchor.is_empty() || fs::read_to_string(&target).unwrap().lines().any(is_it))
            {
                broken.push(format!("{page:?}: {link}"));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
