//! Holds a library's code to its `allow`. What counts is the file in which a call is written, whenever it runs
//! and whoever set it off. Each limited library gets its own copy of the standard library, so that counts too.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lazy_regex::{Lazy, Regex, lazy_regex};
use rhai::Dynamic;

use super::{Host, convert};
use crate::diagnostic::{Locate, Result, Source, Span};
use crate::library::{Libraries, Library, Permission, is_inside};
use crate::model::Release;
use crate::yaml::Node;
use crate::{fetch, paths};

pub struct Guard<'a> {
    library: Arc<Library>,
    libraries: &'a Libraries,
    /// Where relative paths start.
    dir: &'a Path,
}

impl<'a> Guard<'a> {
    /// `None` if the code's `owner` may do anything.
    pub fn of(host: &'a Host, owner: Option<Arc<Library>>, dir: &'a Path) -> Option<Self> {
        Some(Self {
            library: owner.filter(|library| library.is_limited())?,
            libraries: host.libraries().ok()?,
            dir,
        })
    }

    /// Lets a call of the builtin `function` through. Arguments that make no sense are left for it to refuse.
    pub fn call(&self, function: &str, arguments: &[Dynamic], place: &Span) -> Result<()> {
        let first = arguments.first().and_then(|first| convert::to_node(first, place, &mut |_| Ok(0)).ok());
        let first = first.unwrap_or_else(|| Node::map(vec![], place));
        let text = first.as_text().unwrap_or_default();
        if function.starts_with("ctx.kube.") {
            self.library.admit(Permission::Cluster, &format!("call `{function}`"))?;
        }
        match function {
            "ctx.exec" => self.library.admit(Permission::Exec, "run commands"),
            "ctx.http" => self.library.admit(Permission::Net, "use the network"),
            "env_var" => self.library.admit(Permission::Env, &format!("read the variable {text}")),
            "read_file" | "glob" => self.path(text).map(drop),
            "helmfile" => {
                self.library.admit(Permission::Exec, "load a helmfile, which can run commands")?;
                self.path(text).map(drop)
            }
            "ctx.kube.apply" | "ctx.kube.install_crds" => self.objects(&first),
            "release" | "repository" | "manifests" => self.declaration(&first),
            "environments" => first.entries().iter().try_for_each(|entry| self.environment(&entry.value)),
            _ => Ok(()),
        }
    }

    /// Lets through what a transform has added to a release.
    pub fn change(&self, before: &Release, after: &Release) -> Result<()> {
        let mut added = Node::map(vec![], &after.spec.span);
        for entry in after.spec.entries() {
            let old = before.spec.get(&entry.key);
            let is_new = |item: &&Node| {
                before.spec.items_of(&entry.key).iter().all(|old| old.to_value() != item.to_value())
            };
            match entry.value.items() {
                _ if old.is_some_and(|old| old.to_value() == entry.value.to_value()) => {}
                [] => added.insert(&entry.key, entry.value.clone()),
                items => added.insert(
                    &entry.key,
                    Node::list(items.iter().filter(is_new).cloned().collect(), &entry.value.span),
                ),
            }
        }
        self.declaration(&added)
    }

    /// Most keys of an environment are plain values, which may go by any name.
    fn environment(&self, spec: &Node) -> Result<()> {
        let files = ["values", "defaults", "secrets"].into_iter().flat_map(|key| spec.items_of(key));
        files.filter_map(Node::as_text).try_for_each(|name| self.values_file(name))?;
        each_text(spec, &|text| self.references(text))
    }

    fn declaration(&self, spec: &Node) -> Result<()> {
        let prefix = spec.text("valuesPathPrefix").unwrap_or_default();
        spec.entries().iter().try_for_each(|entry| {
            each_text(&entry.value, &|text| self.references(text))?;
            self.key(&entry.key, &entry.value, prefix).at(&entry.value.span)
        })
    }

    fn key(&self, key: &str, value: &Node, prefix: &str) -> Result<()> {
        let (text, items) = (value.as_text().filter(|_| !value.is_null()).unwrap_or_default(), value.items());
        let names = || items.iter().filter_map(Node::as_text);
        match key {
            "hooks" => items.iter().try_for_each(|hook| self.hook(hook))?,
            "postRenderer" if !text.is_empty() => {
                self.library.admit(Permission::Exec, "run commands, as a `postRenderer` does")?
            }
            "postRendererArgs" if !items.is_empty() => {
                self.library.admit(Permission::Exec, "run commands, as a `postRenderer` does")?
            }
            "env" if !items.is_empty() => {
                self.library.admit(Permission::Env, "read variables, as a release's `env` does")?
            }
            // Maps among these are data, whose braces reach the chart as they stand.
            "values" | "secrets" => {
                return names().try_for_each(|name| self.values_file(&format!("{prefix}{name}")));
            }
            "jsonPatches" | "strategicMergePatches" | "transformers" => {
                return names().try_for_each(|name| self.values_file(name));
            }
            "objects" => return Ok(()),
            "files" | "kustomize" => return self.objects(value),
            "valuesTemplate" => names().try_for_each(|name| self.values_file(&format!("{prefix}{name}")))?,
            "valuesPathPrefix" => drop(self.path(text)?),
            "set" | "setString" | "setTemplate" => items
                .iter()
                .filter_map(|set| set.text("file"))
                .try_for_each(|name| self.path(name).map(drop))?,
            "dependencies" => items
                .iter()
                .filter_map(|item| item.get("chart"))
                .try_for_each(|chart| self.key("chart", chart, ""))?,
            // Fetching a release's chart is what every release does.
            "chart" | "chartPath" | "directory" if !fetch::is_remote(text) => drop(self.path(text)?),
            "keyring" | "caFile" | "certFile" | "keyFile" | "registryConfig" => drop(self.path(text)?),
            _ => {}
        }
        each_text(value, &|text| self.template(text, self.dir))
    }

    fn hook(&self, hook: &Node) -> Result<()> {
        let Some(apply) = hook.get("kubectlApply").filter(|apply| apply.is_map()) else {
            return self.library.admit(Permission::Exec, "run commands, as a release's `hooks` do");
        };
        self.library.admit(Permission::Cluster, "write to the cluster, as a `kubectlApply` hook does")?;
        each_text(apply, &|name| self.path(name).map(drop))
    }

    /// Objects, their text, or the names of files that hold them.
    fn objects(&self, source: &Node) -> Result<()> {
        match source.as_text() {
            Some(name) if !name.contains('\n') => self.path(name).map(drop),
            _ => source.items().iter().try_for_each(|item| self.objects(item)),
        }
    }

    fn path(&self, name: &str) -> Result<Vec<PathBuf>> {
        self.path_from(name, self.dir)
    }

    /// Returns the files that `name` can stand for.
    fn path_from(&self, name: &str, dir: &Path) -> Result<Vec<PathBuf>> {
        if fetch::is_remote(name) {
            self.library.admit(Permission::Net, &format!("fetch {}", fetch::http::show(name)))?;
            return Ok(Vec::new());
        }
        let pattern = ACTION.replace_all(name, "*");
        let admit = |path: &Path| match self.libraries.hold(path) {
            true => Ok(()),
            false => self.library.admit(
                Permission::Files,
                &format!("read {}, which is outside the project", paths::show(path)),
            ),
        };
        admit(&paths::join(dir, &*pattern))?;
        let found = paths::glob_readable(dir, &pattern);
        found.iter().try_for_each(|path| admit(path)).map(|()| found)
    }

    /// The project's own files are its own code. Those of a limited library are read for what they would do.
    fn values_file(&self, name: &str) -> Result<()> {
        self.template(name, self.dir)?;
        if fetch::is_remote(name) && name.contains(".gotmpl") {
            self.library.admit(Permission::Exec, "render a remote template, which can run commands")?;
        }
        let all = self.libraries.all();
        let is_foreign =
            |path: &PathBuf| all.iter().any(|library| library.is_limited() && is_inside(path, &library.root));
        for source in
            self.path(name)?.into_iter().filter(is_foreign).filter_map(|path| Source::read(&path).ok())
        {
            let is_template = source.path.extension().is_some_and(|extension| extension == "gotmpl");
            let template = if is_template { source.text.as_str() } else { "" };
            self.template(template, paths::parent(&source.path))
                .and_then(|()| self.references(&source.text))
                .map_err(|error| {
                    error.note(format!("the call or reference is in {}", paths::show(&source.path)))
                })?;
        }
        Ok(())
    }

    /// Goes by the functions that a Go template names.
    fn template(&self, text: &str, dir: &Path) -> Result<()> {
        for action in ACTION.find_iter(text) {
            let mut words = WORD.find_iter(action.as_str()).map(|word| word.as_str()).peekable();
            while let Some(word) = words.next() {
                let literal = words.peek().and_then(|next| next.strip_prefix('"')?.strip_suffix('"'));
                let permission = match (word, literal) {
                    ("exec" | "envExec" | "tpl", _) => Permission::Exec,
                    ("env" | "requiredEnv" | "expandenv", _) => Permission::Env,
                    ("getHostByName" | "fetchSecretValue" | "expandSecretRefs", _) => Permission::Net,
                    ("readFile" | "readDir" | "readDirEntries" | "isFile" | "isDir", name) => match name {
                        Some(name) => {
                            self.path_from(name, dir)?;
                            continue;
                        }
                        None => Permission::Files,
                    },
                    _ => continue,
                };
                self.library.admit(permission, &format!("call `{word}` in a template"))?;
            }
        }
        Ok(())
    }

    fn references(&self, text: &str) -> Result<()> {
        REFERENCE.captures_iter(text).try_for_each(|found| {
            let permission = match &found[1] {
                "echo" => return Ok(()),
                "file" | "sops" | "tfstate" => return self.path(&found[2]).map(drop),
                "exec" => Permission::Exec,
                "envsubst" => Permission::Env,
                "k8s" => Permission::Cluster,
                _ => Permission::Net,
            };
            self.library.admit(permission, &format!("expand `ref+{}://`", &found[1]))
        })
    }
}

static ACTION: Lazy<Regex> = lazy_regex!(r#"(?s)\{\{(?:"(?:\\.|[^"\\])*"|`[^`]*`|.)*?\}\}"#);
/// Strings, fields and variables come as one word, so that they are not taken for functions.
static WORD: Lazy<Regex> = lazy_regex!(r#""(?:\\.|[^"\\])*"|`[^`]*`|[\w.$]+|\("#);
static REFERENCE: Lazy<Regex> = lazy_regex!(r#"ref\+([a-z0-9]+)://([^\s#?+"']*)"#);

fn each_text(node: &Node, visit: &dyn Fn(&str) -> Result<()>) -> Result<()> {
    node.as_text().map_or(Ok(()), visit).at(&node.span)?;
    node.items()
        .iter()
        .chain(node.entries().iter().map(|entry| &entry.value))
        .try_for_each(|inner| each_text(inner, visit))
}
