use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::process::{Command, tools};
use crate::redact;
use crate::yaml::{self, Dialect, Node};

/// A folder with an age key of its own, which real sops gets through a wrapper.
struct Project {
    dir: tempfile::TempDir,
    recipient: String,
    secrets: Secrets,
}

impl Project {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let [keygen, sops] = tools::find_all(["age-keygen", "sops"]).unwrap();
        let made = Command::new(keygen).args(["-o", "key"]).dir(dir.path()).run().unwrap();
        let recipient = made.stderr.split_whitespace().last().unwrap().to_owned();
        let mut project = Self { dir, recipient, secrets: Secrets::default() };
        let body = format!("SOPS_AGE_KEY_FILE=\"$here/key\" exec '{}' \"$@\"", sops.display());
        project.secrets.sops.program = project.program("sops", &body);
        project
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.dir.path().join(name), text).unwrap();
        self.dir.path().join(name)
    }

    /// A script that counts its calls. A child writes it: a file that any thread holds open cannot be run.
    fn program(&self, name: &str, body: &str) -> String {
        let path = self.dir.path().join(name);
        let script = format!("#!/bin/sh\nhere=$(dirname \"$0\")\necho >>\"$0.calls\"\n{body}\n");
        Command::new("tee").arg(&path).stdin(script).run().unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.display().to_string()
    }

    fn calls(&self, name: &str) -> usize {
        fs::read(self.dir.path().join(format!("{name}.calls"))).unwrap_or_default().len()
    }

    fn encrypt(&self, name: &str, text: &str) -> PathBuf {
        let path = self.write(name, text);
        let sops = Command::new(tools::find("sops").unwrap());
        sops.args(["--encrypt", "--in-place", "--age", &self.recipient]).arg(&path).run().unwrap();
        path
    }

    fn expand(&self, text: &str) -> Result<Value> {
        self.secrets.expand_references(&node(text).to_value(), self.dir.path())
    }
}

fn node(text: &str) -> Node {
    yaml::parse_documents(&Source::new("helmfile.yaml", text).whole(), Dialect::Helmfile).unwrap().remove(0)
}

fn value(text: &str) -> Value {
    node(text).to_value()
}

#[test]
fn a_file_is_decrypted_once_whatever_its_name() {
    let project = Project::new();
    for (name, text) in
        [("a.yaml", "a: one\n"), ("b.json", "{\"data\": \"x\", \"b\": 2}"), ("c.hcl", "values {}\n")]
    {
        let path = project.dir.path().join(format!("{name}.enc"));
        fs::rename(project.encrypt(name, text), &path).unwrap();
        for _ in 0..2 {
            assert_eq!(value(&project.secrets.decrypt(&path, "helm").unwrap().text), value(text));
        }
    }
    assert_eq!(project.calls("sops"), 3);
}

#[test]
fn all_that_was_encrypted_is_hidden() {
    let project = Project::new();
    let text = "stage: rehearsal\npassword: swordfishy\nurl: pg://u:9fA3@db\nauth: 'true'\npin: 90417\nport: 54321\nhost_unencrypted: db9.test\n";
    project.secrets.decrypt(&project.encrypt("s.yaml", text), "helm").unwrap();
    project.secrets.decrypt(&project.encrypt("s.hcl", "values {\n  a = \"hcl-77-x\"\n}\n"), "helm").unwrap();
    let shown = redact::hide("rehearsal swordfishy pg://u:9fA3@db true db9.test hcl-77-x 90417 54321");
    assert_eq!(shown, "(hidden) (hidden) (hidden) true db9.test (hidden) (hidden) (hidden)");
}

#[test]
fn a_plain_file_or_a_missing_key_is_an_error_that_names_the_file() {
    let (project, other_project) = (Project::new(), Project::new());
    let error = project.secrets.decrypt(&project.write("plain.yaml", "a: 1\n"), "helm").err().unwrap();
    assert!(error.message().ends_with("plain.yaml is not encrypted"), "{error}");
    let error =
        project.secrets.decrypt(&other_project.encrypt("other.yaml", "a: 1\n"), "helm").err().unwrap();
    assert!(error.message().contains("other.yaml: Failed to get the data key"), "{error}");
}

#[test]
fn an_inline_entry_is_decrypted_in_written_or_sorted_order() {
    let project = Project::new();
    let decrypt = |text: &str| project.secrets.decrypt_value(&node(text), project.dir.path());
    let text = "z: [1, 2.5, true]\nn_unencrypted: {f: 1.0, d: 2020-01-02, s: 'yes', e: null}\na: {y: last, b: first}\n";
    let encrypted = fs::read_to_string(project.encrypt("s.yaml", text)).unwrap();
    let expected = project.secrets.decrypt(&project.dir.path().join("s.yaml"), "helm").unwrap();
    assert_eq!(value(&decrypt(&encrypted).unwrap().text), value(&expected.text));

    let encrypted = fs::read_to_string(project.encrypt("t.yaml", "a: 1\nb: 2\n")).unwrap();
    let (first, rest) = encrypted.split_once('\n').unwrap();
    assert_eq!(value(&decrypt(&format!("{rest}{first}\n")).unwrap().text), value("{a: 1, b: 2}"));
    assert_eq!(decrypt(rest).err().unwrap().span().unwrap().to_string(), "helmfile.yaml:1");
}

#[test]
fn another_backend_goes_through_the_plugin() {
    let mut project = Project::new();
    project.secrets.plugin.is_configured = true;
    project.secrets.plugin.other_backend = Some("vals".into());
    let body =
        r#"case $1 in plugin) printf 'NAME\tVERSION\nsecrets\t4.6.0\tx\n' ;; *) echo "via: $1 $2" ;; esac"#;
    let plain = project.secrets.decrypt(&project.write("a.yaml", "a: 1\n"), &project.program("helm", body));
    assert_eq!(plain.unwrap().text, "via: secrets decrypt\n");
    let error =
        project.secrets.decrypt(&project.write("b.yaml", "a: 1\n"), &project.program("bare", "echo NAME"));
    assert!(error.err().unwrap().message().ends_with("the backend `vals` needs the helm-secrets plugin"));
}

#[test]
fn references_expand_as_under_helmfile() {
    let project = Project::new();
    project.write("doc.yaml", "db: {port: 5432, tls: true, user: adm1n-x}\n");
    project.write("name.txt", "doc.yaml");
    project.encrypt("s.yaml", "pw: s3cret-x\n");
    project.encrypt("s.json", r#"{"pw": "j50n-x"}"#);
    project.encrypt("s.bin", "raw-8-bytes\n");
    let text = r#"
      - ref+echo://a/b/
      - secretref+echo://foo/bar/baz#/foo/bar
      - x ref+echo://one+-ref+echo://two+ y ref+echo://three z
      - '{"a": "ref+echo://quoted", "b": 1}'
      - ref+echo://me@host/a%20b?x=1
      - ref+echo://a
      - href+ nothing
      - ref+file://doc.yaml#/db/port
      - ref+file://./doc.yaml#db/tls
      - port=ref+file://doc.yaml#/db/port
      - ref+file://name.txt?encode=base64
      - ref+file://ref+file://name.txt+#/db/user
      - ref+sops://s.yaml#/pw
      - ref+sops://s.json#/pw
      - ref+sops://s.yaml
      - ref+sops://s.bin
      - {db: loses, kept: 1, "ref+file://doc.yaml": {}}
      - {"ref+echo://key": 1}
"#;
    project.write("helmfile.yaml", "releases: [{name: r, chart: ./c, values: [v.yaml]}]");
    project.write("v.yaml", &format!("list:{text}"));
    let helmfile = Command::new(tools::find("helmfile").unwrap()).dir(project.dir.path());
    let built = helmfile
        .arg("--helm-binary")
        .arg(tools::find("helm").unwrap())
        .args(["build", "--embed-values"])
        .env("SOPS_AGE_KEY_FILE", project.dir.path().join("key"))
        .env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true")
        .env("AWS_EC2_METADATA_DISABLED", "true");
    let built = node(&built.run().unwrap().stdout_text());
    let expected = built.items_of("releases")[0].items_of("values")[0].get("list").unwrap().to_value();
    assert_eq!(project.expand(text).unwrap(), expected);
}

#[test]
fn a_fragment_gives_a_map_and_a_wrong_one_is_an_error() {
    let project = Project::new();
    project.write("doc.yaml", "db: {port: 1}\n");
    assert_eq!(project.expand("ref+file://doc.yaml#/db").unwrap(), value("port: 1"));
    let error = |text| project.expand(text).unwrap_err().message().to_owned();
    assert_eq!(
        error("ref+file://doc.yaml#/db/prot"),
        "cannot expand `ref+file://doc.yaml#/db/prot`: there is no key `prot`"
    );
    assert_eq!(
        error("x ref+file://doc.yaml#/db"),
        "`ref+file://doc.yaml#/db` gives a map, which cannot be part of a text"
    );
}

#[test]
fn other_references_go_to_vals_in_one_batch() {
    let mut project = Project::new();
    project.secrets.vals.program = project.program("vals", "sed 's|ref+vault://|got-|g'");
    let (first, second) = (value("a: ref+vault://x1"), value("['ref+vault://x1+ and ref+vault://y2']"));
    project
        .secrets
        .prefetch(|batch| drop([&first, &second].map(|value| batch.add(value, project.dir.path()))));
    assert_eq!(project.expand("ref+vault://x1+ and ref+vault://y2").unwrap(), "got-x1 and got-y2".into());
    assert_eq!(project.calls("vals"), 1);
    assert_eq!(project.expand("ref+vault://ref+vault://z3").unwrap(), "got-got-z3".into());
    assert_eq!(redact::hide("got-y2"), redact::MASK);
}

#[test]
fn a_missing_vals_or_an_empty_answer_is_an_error() {
    let mut project = Project::new();
    project.secrets.vals.program = "./no-such-vals".into();
    assert!(
        project
            .expand("ref+vault://a/b")
            .unwrap_err()
            .message()
            .starts_with("`ref+vault://a/b` needs the vals")
    );
    project.secrets.vals.program = project.program("vals", r#"cat >/dev/null; echo '{"r0": null}'"#);
    assert_eq!(
        project.expand("ref+vault://a/b").unwrap_err().message(),
        "vals gave no value for `ref+vault://a/b`"
    );
}
