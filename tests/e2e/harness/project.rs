//! A user's project in a temporary folder, with an environment of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::run::{Run, Running};
use super::transcript::Place;
use super::{Helm, RRUN, cluster, repository, tools};

const NOTE_CHART: &str = "apiVersion: v2\nname: note\nversion: 0.1.0\n";
const NOTE_TEMPLATE: &str = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  text: {{ .Values.text | default "hello" | quote }}
"#;

/// In files, variables and arguments, `$NS` stands for the project's own namespace.
pub struct Project {
    _folder: TempDir,
    /// Holds `project`, `home` and `tmp`.
    root: PathBuf,
    namespace: String,
    helm: Helm,
    env: BTreeMap<String, OsString>,
}

impl Project {
    /// A project that holds only `charts/note`: a ConfigMap named after the release, with the value `text`.
    pub fn new() -> Self {
        Self::empty()
            .file("charts/note/Chart.yaml", NOTE_CHART)
            .file("charts/note/templates/note.yaml", NOTE_TEMPLATE)
    }

    /// A copy of `tests/scenarios/<name>`.
    pub fn scenario(name: &str) -> Self {
        Self::new().copy(&repository("tests/scenarios").join(name), Path::new(""))
    }

    /// A copy of `examples/<name>`.
    pub fn example(name: &str) -> Self {
        Self::empty().copy(&repository("examples").join(name), Path::new(""))
    }

    /// A copy of any folder of the repository.
    pub fn copy_of(folder: &str) -> Self {
        Self::empty().copy(&repository(folder), Path::new(""))
    }

    pub fn empty() -> Self {
        let folder = tempfile::Builder::new().prefix("rrun-test-").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        for name in ["project", "home", "tmp"] {
            fs::create_dir(root.join(name)).unwrap();
        }
        Self { _folder: folder, root, namespace: unique_name(), helm: Helm::V4, env: BTreeMap::new() }
    }

    fn copy(mut self, from: &Path, to: &Path) -> Self {
        for entry in fs::read_dir(from).unwrap_or_else(|error| panic!("{}: {error}", from.display())) {
            let source = entry.unwrap().path();
            let target = to.join(source.file_name().unwrap());
            if source.is_dir() {
                self = self.copy(&source, &target);
                continue;
            }
            let content = String::from_utf8(fs::read(&source).unwrap());
            let content = content.map_or_else(|binary| binary.into_bytes(), |text| self.expand(&text).into());
            self = self
                .bytes(&target, content)
                .mode(&target, source.metadata().unwrap().permissions().mode() | 0o200);
        }
        self
    }

    /// Adds a file, without the indentation that all its lines share.
    pub fn file(self, name: &str, text: &str) -> Self {
        self.write(name, text);
        self
    }

    /// Adds a file exactly as given.
    pub fn bytes(self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Self {
        put(&self.path(name), content.as_ref());
        self
    }

    pub fn executable(self, name: &str, text: &str) -> Self {
        self.file(name, text).mode(Path::new(name), 0o755)
    }

    fn mode(self, name: &Path, mode: u32) -> Self {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
        self
    }

    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        let value = value.into().into_string().map_or_else(|raw| raw, |text| self.expand(&text).into());
        self.env.insert(name.into(), value);
        self
    }

    pub fn helm(mut self, helm: Helm) -> Self {
        self.helm = helm;
        self
    }

    pub fn helm3(self) -> Self {
        self.helm(Helm::V3)
    }

    /// Lets the project reach the shared control planes, through its own copy of their kubeconfig.
    pub fn cluster(self) -> Self {
        self.kubeconfig(cluster::shared_kubeconfig())
    }

    pub fn kubeconfig(self, text: &str) -> Self {
        let path = self.home().join("kubeconfig");
        put(&path, text.as_bytes());
        self.mode(&path, 0o600)
    }

    /// From now on acts as a user who may do anything to `resources` in the project's namespace, and nothing else.
    pub fn tenant(self, resources: &str) -> Self {
        for arguments in [
            "create namespace $NS",
            &format!("create role tenant -n $NS --verb=* --resource={resources}"),
            "create rolebinding tenant -n $NS --role=tenant --serviceaccount=$NS:tenant",
            "create serviceaccount tenant -n $NS",
        ] {
            self.kubectl(arguments).succeeds();
        }
        let token = self.kubectl("create token tenant -n $NS").succeeds().stdout.clone();
        self.kubectl(&format!("config set-credentials tenant --token={}", token.trim())).succeeds();
        self.kubectl("config set-context --current --user=tenant").succeeds();
        self.kubectl("get secrets -A").fails();
        self
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join("project").join(name).components().collect()
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// What commands get as `TMPDIR`.
    pub fn temp_dir(&self) -> PathBuf {
        self.root.join("tmp")
    }

    /// As [`Project::file`], between two runs.
    pub fn write(&self, name: &str, text: &str) {
        put(&self.path(name), self.expand(&unindent(text)).as_bytes());
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        match fs::read_to_string(self.path(name)) {
            Ok(text) => text,
            Err(error) => panic!("cannot read {name}: {error}"),
        }
    }

    /// Runs rrun to its end. `arguments` are split as a shell would, but no shell sees them.
    #[track_caller]
    pub fn rrun(&self, arguments: &str) -> Run {
        self.spawn(arguments).finish()
    }

    /// Runs rrun with `text` as its script, `deploy.rhai`.
    #[track_caller]
    pub fn script(&self, text: &str, arguments: &str) -> Run {
        self.write("deploy.rhai", text);
        self.rrun(&format!("deploy.rhai {arguments}"))
    }

    /// Runs rrun with `input` on stdin.
    pub fn answering(&self, input: &str, arguments: &str) -> Run {
        self.tool("sh", &format!("-c 'echo {input} | \"$0\" {arguments}' {RRUN}"))
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        self.spawn_tool(RRUN, arguments)
    }

    pub fn kubectl(&self, arguments: &str) -> Run {
        self.tool("kubectl", arguments)
    }

    pub fn helm_cli(&self, arguments: &str) -> Run {
        self.tool("helm", arguments)
    }

    pub fn helmfile(&self, arguments: &str) -> Run {
        self.tool("helmfile", arguments)
    }

    /// Runs a program: a path from the project's folder, a pinned tool, or one of the system's.
    pub fn tool(&self, program: &str, arguments: &str) -> Run {
        self.spawn_tool(program, arguments).finish()
    }

    pub fn spawn_tool(&self, program: &str, arguments: &str) -> Running {
        let arguments = self.expand(arguments);
        let mut command =
            Command::new(if program.contains('/') { self.path(program) } else { program.into() });
        command.args(shlex::split(&arguments).expect("quotes are balanced")).current_dir(self.path(""));
        command.env_clear().envs(self.base_env()).envs(&self.env);
        let place = Place { namespace: self.namespace.clone(), root: self.root.display().to_string() };
        Running::start(command, format!("{program} {arguments}"), place)
    }

    /// The text in the ConfigMap of a release of `charts/note` in the project's namespace.
    #[track_caller]
    pub fn note(&self, release: &str) -> String {
        self.kubectl(&format!("get configmap {release} -n $NS -o jsonpath={{.data.text}}"))
            .succeeds()
            .stdout
            .clone()
    }

    fn base_env(&self) -> [(&'static str, OsString); 6] {
        let helm3 = (self.helm == Helm::V3).then(|| tools().join("helm3/bin"));
        let system = std::env::var_os("PATH").unwrap_or_default();
        let path = helm3.into_iter().chain([tools().join("bin")]).chain(std::env::split_paths(&system));
        [
            ("PATH", std::env::join_paths(path).unwrap()),
            ("PWD", self.path("").into()),
            ("HOME", self.home().into()),
            ("TMPDIR", self.temp_dir().into()),
            ("KUBECONFIG", self.home().join("kubeconfig").into()),
            ("HELMFILE_UPGRADE_NOTICE_DISABLED", "true".into()),
        ]
    }

    fn expand(&self, text: &str) -> String {
        text.replace("$NS", &self.namespace)
    }
}

pub fn unique_name() -> String {
    format!("test-{:012x}", getrandom::u64().unwrap() >> 16)
}

fn put(path: &Path, content: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Text that starts with a line break loses it, the indentation that its lines share, and that of its end.
pub fn unindent(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else { return text.to_owned() };
    let indent = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let shared = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    text.trim_end_matches(' ').split_inclusive('\n').map(|line| &line[shared.min(indent(line))..]).collect()
}
