//! What comes with an installed binary. scripts/check-install tries the install itself.

use crate::harness::Project;

#[test]
fn bash_completes_commands_and_flags() {
    let project = Project::new();
    let script = project.rrun("completion bash").succeeds().stdout.clone();
    let project = project.bytes("rrun.bash", script).file(
        "complete",
        r#"
        source ./rrun.bash
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _rrun rrun "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
        echo "${COMPREPLY[@]}"
        "#,
    );
    project.tool("bash", "complete rrun templ").stdout_is("template\n");
    project.tool("bash", "complete rrun deploy.rhai template --include-cr").stdout_is("--include-crds\n");
}

#[test]
fn zsh_and_fish_get_completions_too() {
    let project = Project::new();
    project.rrun("completion zsh").succeeds().stdout_has("#compdef rrun");
    project.rrun("completion fish").succeeds().stdout_has("complete -c rrun");
}
