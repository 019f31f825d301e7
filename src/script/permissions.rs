//! Holds a library's code to its `allow`. What counts is the file in which a call is written, whenever it runs
//! and whoever set it off. Each limited library gets its own copy of the standard library, so that counts too.

use std::path::Path;
use std::sync::Arc;

use lazy_regex::{Lazy, Regex, lazy_regex};
use rhai::Dynamic;

use super::host::Owner;
use super::{Host, convert};
use crate::diagnostic::{Locate, Result, Span};
use crate::library::{Libraries, Library, Permission};
use crate::model::Release;
use crate::template::Effect;
use crate::yaml::Node;
use crate::{fetch, paths};

pub struct Guard<'a> {
    library: Arc<Library>,
    libraries: Arc<Libraries>,
    /// Where relative paths start.
    dir: &'a Path,
}

impl<'a> Guard<'a> {
    /// `None` if the code's owner may do anything.
    pub fn new(Owner { library, libraries }: Owner, dir: &'a Path) -> Option<Self> {
        library.is_limited().then_some(Self { library, libraries, dir })
    }

    pub fn of(host: &Host, owner: Option<Arc<Library>>, dir: &'a Path) -> Option<Self> {
        Self::new(Owner { library: owner?, libraries: host.libraries().ok()? }, dir)
    }

    /// Lets a template's call, or the expansion of references, through.
    pub fn effect(&self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Exec => self.library.admit(Permission::Exec, "run commands"),
            Effect::Variable(name) => {
                self.library.admit(Permission::Env, &format!("read the variable {name}"))
            }
            Effect::File(path) => self.file(path),
            Effect::HostName(name) => self.library.admit(Permission::Net, &format!("look up {name}")),
            Effect::References(value) => {
                each_text(&Node::new(value.clone(), &Span::named("")), &|text, _| self.references(text))
            }
        }
    }

    /// Lets a call of the builtin `function` through. Arguments that make no sense are left for it to refuse.
    pub fn call(&self, function: &str, arguments: &[Dynamic], place: &Span) -> Result<()> {
        let first = arguments
            .first()
            .and_then(|first| convert::to_node(&super::missing::forgiven(first), place, &mut |_| Ok(0)).ok());
        let first = first.unwrap_or_else(|| Node::map(vec![], place));
        let text = first.as_text().unwrap_or_default();
        if function.starts_with("ctx.kube.") {
            self.library.admit(Permission::Cluster, &format!("call `{function}`"))?;
        }
        match function {
            "ctx.exec" => self.effect(Effect::Exec),
            "ctx.http" => self.library.admit(Permission::Net, "use the network"),
            "env_var" | "required_env" => self.effect(Effect::Variable(text)),
            "read_file" | "glob" | "render" => self.path(text),
            "helmfile" => {
                self.library.admit(Permission::Exec, "load a helmfile, which can run commands")?;
                self.path(text)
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
        each_text(spec, &|text, place| self.references(text).at(place))
    }

    fn declaration(&self, spec: &Node) -> Result<()> {
        let prefix = spec.text("valuesPathPrefix").unwrap_or_default();
        spec.entries().iter().try_for_each(|entry| {
            each_text(&entry.value, &|text, place| self.references(text).at(place))?;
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
            "values" | "secrets" | "valuesTemplate" => {
                names().try_for_each(|name| self.values_file(&format!("{prefix}{name}")))?
            }
            "jsonPatches" | "strategicMergePatches" | "transformers" => {
                names().try_for_each(|name| self.values_file(name))?
            }
            "files" | "kustomize" => self.objects(value)?,
            "valuesPathPrefix" => self.path(text)?,
            "set" | "setString" | "setTemplate" => {
                items.iter().filter_map(|set| set.text("file")).try_for_each(|name| self.path(name))?
            }
            "dependencies" => items
                .iter()
                .filter_map(|item| item.get("chart"))
                .try_for_each(|chart| self.key("chart", chart, ""))?,
            // Fetching a release's chart is what every release does.
            "chart" | "chartPath" | "directory" if !fetch::is_remote(text) => self.path(text)?,
            "keyring" | "caFile" | "certFile" | "keyFile" | "registryConfig" => self.path(text)?,
            _ => {}
        }
        Ok(())
    }

    fn hook(&self, hook: &Node) -> Result<()> {
        // Its own calls are checked as it makes them.
        if let Some(script) = hook.text("script") {
            return self.values_file(script);
        }
        let Some(apply) = hook.get("kubectlApply").filter(|apply| apply.is_map()) else {
            return self.library.admit(Permission::Exec, "run commands, as a release's `hooks` do");
        };
        self.library.admit(Permission::Cluster, "write to the cluster, as a `kubectlApply` hook does")?;
        each_text(apply, &|name, place| self.path(name).at(place))
    }

    /// Objects, their text, or the names of files that hold them.
    fn objects(&self, source: &Node) -> Result<()> {
        match source.as_text() {
            Some(name) if !name.contains('\n') => self.path(name),
            _ => source.items().iter().try_for_each(|item| self.objects(item)),
        }
    }

    /// A path, a pattern or a URL. A template in it counts as `*`.
    fn path(&self, name: &str) -> Result<()> {
        if fetch::is_remote(name) {
            return self.library.admit(Permission::Net, &format!("fetch {}", fetch::http::show(name)));
        }
        let pattern = ACTION.replace_all(name, "*");
        self.file(&paths::join(self.dir, &*pattern))?;
        paths::glob_readable(self.dir, &pattern).iter().try_for_each(|path| self.file(path))
    }

    fn file(&self, path: &Path) -> Result<()> {
        if self.libraries.hold(path) {
            return Ok(());
        }
        self.library
            .admit(Permission::Files, &format!("read {}, which is outside the project", paths::show(path)))
    }

    /// A remote file is in no library, so nothing would limit its calls.
    fn values_file(&self, name: &str) -> Result<()> {
        if fetch::is_remote(name) && (name.contains(".gotmpl") || name.contains(".rhai")) {
            self.library
                .admit(Permission::Exec, "use a remote template or script, which can run commands")?;
        }
        self.path(name)
    }

    fn references(&self, text: &str) -> Result<()> {
        REFERENCE.captures_iter(text).try_for_each(|found| {
            let permission = match &found[1] {
                "echo" => return Ok(()),
                "file" | "sops" | "tfstate" => return self.path(&found[2]),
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
static REFERENCE: Lazy<Regex> = lazy_regex!(r#"ref\+([a-z0-9]+)://([^\s#?+"']*)"#);

fn each_text(node: &Node, visit: &dyn Fn(&str, &Span) -> Result<()>) -> Result<()> {
    node.as_text().map_or(Ok(()), |text| visit(text, &node.span))?;
    node.items()
        .iter()
        .chain(node.entries().iter().map(|entry| &entry.value))
        .try_for_each(|inner| each_text(inner, visit))
}
