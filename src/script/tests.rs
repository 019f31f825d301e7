//! What loading records about the inputs of a script and its helmfiles.

use super::*;
use crate::disk;
use crate::helmfile::Options;
use crate::model::Omission;
use crate::value::Value;

/// Loads `deploy.rhai` among `files`, and returns the project with its empty inputs relative to the folder.
fn load_files(files: &[(&str, &str)]) -> (Project, Vec<String>) {
    let root = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| disk::write(&root.path().join(name), text).unwrap());
    let options = Options {
        environment: "default".into(),
        kubeconfig: None,
        args: None,
        sync_args: None,
        forced: vec![],
        selectors: vec![],
        state_values_files: vec![],
        state_values_dir: root.path().into(),
        state_values: Value::empty_map(),
        sequential: false,
        may_match_nothing: false,
        locked: false,
        missing_environment: None,
        missing_environment_default: None,
    };
    let (project, _) =
        load(&Entry::Script(root.path().join("deploy.rhai")), Loader::new(Arc::default(), options)).unwrap();
    let folder = format!("{}/", paths::show(root.path()));
    let empty = project.empty_inputs.iter().map(|input| input.replace(&folder, "")).collect();
    (project, empty)
}

#[test]
fn blank_helmfiles_bases_folders_and_patterns_are_recorded() {
    let top = "missingFileHandler: Debug\nbases: [base.yaml]\n\
               helmfiles: [zero.yaml, zero.yaml, off.yaml.gotmpl, none.yaml, folder, apps/*/helmfile.yaml, absent.yaml]";
    let (project, empty) = load_files(&[
        ("deploy.rhai", "helmfile();"),
        ("helmfile.yaml", top),
        ("base.yaml", "\u{feff}# nothing\n"),
        ("zero.yaml", ""),
        ("off.yaml.gotmpl", "{{ if false }}releases: []{{ end }}"),
        ("none.yaml", "releases: []"),
        ("folder/README.md", ""),
    ]);
    assert_eq!(empty, ["base.yaml", "zero.yaml", "folder", "the pattern `apps/*/helmfile.yaml`"]);
    let [missing] = &project.left_out[..] else { panic!("one file is left out") };
    assert!(missing.path.ends_with("absent.yaml") && missing.reason == Omission::Missing);
}

#[test]
fn blank_scripts_modules_and_globs_are_recorded() {
    assert_eq!(
        load_files(&[("deploy.rhai", "#!/usr/bin/env rrun\n/// a\n/* b /* c */ */")]).1,
        ["deploy.rhai"]
    );
    let (_, empty) = load_files(&[
        ("deploy.rhai", r#"import "./apps" as a; import "./off" as b; glob("apps/*.yaml"); glob("*.rhai");"#),
        ("apps.rhai", "// nothing\n"),
        ("off.rhai", "if false { print(1) }"),
    ]);
    assert_eq!(empty, ["apps.rhai", "the pattern `apps/*.yaml`"]);
}
