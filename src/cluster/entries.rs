//! What a kubeconfig says, and the edits that lead from one state of it to another.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json, json};

use crate::diagnostic::{Diagnostic, Result};
use crate::object::{items, text};
use crate::value::Value;
use crate::{disk, paths, yaml};

const CURRENT: &str = "current-context";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Cluster,
    Context,
    User,
}

impl Section {
    const ALL: [Self; 3] = [Self::Cluster, Self::Context, Self::User];

    /// The key of its list, and the key of an entry's content.
    fn keys(self) -> (&'static str, &'static str) {
        match self {
            Self::Cluster => ("clusters", "cluster"),
            Self::Context => ("contexts", "context"),
            Self::User => ("users", "user"),
        }
    }
}

type Key = (Section, String);
pub type Fields = Map<String, Json>;

/// With absolute paths, and without the empty fields that Go reads as unset.
#[derive(Clone, Default, PartialEq)]
pub struct Entries {
    pub current: String,
    pub named: BTreeMap<Key, Fields>,
}

#[derive(Default)]
pub struct Edits {
    pub current: Option<String>,
    /// The fields that change, with null for one that goes. `None` removes the entry.
    pub named: BTreeMap<Key, Option<Fields>>,
}

impl Entries {
    /// The first file to define a thing wins. One that is missing is empty.
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        files.iter().try_fold(Self::default(), |merged, file| Ok(merged.over(&Self::read_one(file)?)))
    }

    fn read_one(file: &Path) -> Result<Self> {
        let config = parse(file)?;
        let mut entries =
            Self { current: config[CURRENT].as_str().unwrap_or_default().into(), ..Self::default() };
        for section in Section::ALL {
            let (list, content) = section.keys();
            for entry in items(&config, &format!("/{list}")).iter().filter(|entry| entry.is_object()) {
                let fields = as_go_reads(entry[content].as_object().cloned().unwrap_or_default(), file);
                entries.named.entry((section, text(entry, "/name").into())).or_insert(fields);
            }
        }
        Ok(entries)
    }

    /// These, and whatever only `below` has.
    pub fn over(mut self, below: &Self) -> Self {
        if self.current.is_empty() {
            self.current.clone_from(&below.current);
        }
        below
            .named
            .iter()
            .for_each(|(key, fields)| _ = self.named.entry(key.clone()).or_insert(fields.clone()));
        self
    }

    pub fn get(&self, section: Section, name: &str) -> Option<&Fields> {
        self.named.get(&(section, name.into()))
    }

    pub fn contexts(&self) -> impl Iterator<Item = &str> {
        self.named.keys().filter(|(section, _)| *section == Section::Context).map(|(_, name)| name.as_str())
    }

    /// A field of a context, such as its `namespace`.
    pub fn field(&self, context: &str, name: &str) -> Option<&str> {
        self.get(Section::Context, context)?.get(name)?.as_str()
    }

    /// The cluster or the user of a context.
    pub fn part<T: DeserializeOwned + Default>(&self, context: &str, section: Section) -> Result<T> {
        let (noun, read) = (section.keys().1, |fields| serde_json::from_value::<T>(fields).ok());
        let name = self.field(context, noun).unwrap_or_default();
        let Some(fields) = self.get(section, name) else { return Ok(T::default()) };
        // Serde's own message would quote the value.
        read(json!(fields)).ok_or_else(|| {
            let odd = fields.iter().find(|(key, value)| read(json!({*key: value})).is_none());
            let field = odd.map_or("", |(key, _)| key);
            Diagnostic::new(format!("in the kubeconfig, `{field}` of the {noun} `{name}` is not valid"))
        })
    }

    /// The same, to change. What does not exist is made, under the context's name.
    pub fn part_mut(&mut self, context: &str, section: Section) -> &mut Fields {
        let own = self.named.entry((Section::Context, context.into())).or_default();
        let name =
            own.entry(section.keys().1).or_insert(context.into()).as_str().unwrap_or_default().to_owned();
        self.named.entry((section, name)).or_default()
    }

    pub fn server(&self, context: &str) -> Option<&str> {
        self.get(Section::Cluster, self.field(context, "cluster")?)?.get("server")?.as_str()
    }

    pub fn to_text(&self) -> String {
        let mut config = json!({"apiVersion": "v1", "kind": "Config", CURRENT: self.current});
        self.named.iter().for_each(|(key, fields)| edit_entry(&mut config, key, Some(fields)));
        yaml::to_string(&Value::from(&config))
    }

    pub fn edits_to(&self, later: &Self) -> Edits {
        let current = Some(later.current.clone()).filter(|name| *name != self.current && !name.is_empty());
        let gone =
            self.named.keys().filter(|key| !later.named.contains_key(key)).map(|key| (key.clone(), None));
        let changed = later.named.iter().filter(|(key, fields)| self.named.get(key) != Some(fields));
        let changed = changed.map(|(key, fields)| {
            let (before, mut changes) = (self.named.get(key).cloned().unwrap_or_default(), fields.clone());
            changes.retain(|name, value| before.get(name) != Some(value));
            let dropped = before.keys().filter(|name| !fields.contains_key(*name));
            changes.extend(dropped.map(|name| (name.clone(), Json::Null)));
            (key.clone(), Some(changes))
        });
        Edits { current, named: gone.chain(changed).collect() }
    }
}

impl Edits {
    /// Makes them in `files`, where kubectl would: an entry in the file that defines it, and all else in the first.
    pub fn write(&self, files: &[PathBuf]) -> Result<()> {
        let first = files.iter().position(|file| file.exists()).unwrap_or(files.len().saturating_sub(1));
        let defined = files.iter().map(|file| Entries::read_one(file)).collect::<Result<Vec<_>>>()?;
        let home = |key| defined.iter().position(|entries| entries.named.contains_key(key)).unwrap_or(first);
        for (index, file) in files.iter().enumerate() {
            let own: Vec<_> = self.named.iter().filter(|(key, _)| home(key) == index).collect();
            let current = self.current.as_ref().filter(|_| index == first);
            if own.is_empty() && current.is_none() {
                continue;
            }
            let mut config = Some(parse(file)?)
                .filter(Json::is_object)
                .unwrap_or(json!({"apiVersion": "v1", "kind": "Config"}));
            own.into_iter().for_each(|(key, fields)| edit_entry(&mut config, key, fields.as_ref()));
            current.into_iter().for_each(|name| config[CURRENT] = json!(name));
            disk::write_private(file, yaml::to_string(&Value::from(&config)))?;
        }
        Ok(())
    }
}

fn edit_entry(config: &mut Json, (section, name): &Key, changes: Option<&Fields>) {
    let (list, content) = section.keys();
    let mut entries = if let Json::Array(entries) = config[list].take() { entries } else { Vec::new() };
    let position = entries.iter().position(|entry| entry["name"] == **name).unwrap_or_else(|| {
        entries.push(json!({"name": name}));
        entries.len() - 1
    });
    match changes {
        Some(changes) => {
            let mut fields = entries[position][content].as_object().cloned().unwrap_or_default();
            fields.extend(changes.clone());
            fields.retain(|_, value| !value.is_null());
            entries[position][content] = fields.into();
        }
        None => drop(entries.remove(position)),
    }
    config[list] = entries.into();
}

/// Null for a file that is missing or empty. No error quotes the file, which holds credentials.
fn parse(file: &Path) -> Result<Json> {
    let bytes = match std::fs::read(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(Json::Null),
        read => read.map_err(|error| Diagnostic::io("read the kubeconfig", file, &error))?,
    };
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    match yaml::through_json::read(&text).map_err(|error| error.in_line(&text)) {
        Ok(config @ (Value::Map(_) | Value::Null)) => Ok(config.to_json()),
        Ok(other) => {
            Err(Diagnostic::new(format!("a kubeconfig must be a map, but this is {}", other.kind())))
        }
        Err(error) => Err(error),
    }
    .map_err(|error| error.about(&paths::show(file)))
}

fn as_go_reads(mut fields: Fields, file: &Path) -> Fields {
    let drop_unset = |fields: &mut Fields| fields.retain(|_, value| !value.is_null() && *value != "");
    let resolve = |path: &mut Json| {
        *path = path
            .as_str()
            .map_or(path.clone(), |own| json!(paths::join(paths::parent(file), own).to_string_lossy()))
    };
    drop_unset(&mut fields);
    for (key, value) in &mut fields {
        match (key.as_str(), value) {
            ("certificate-authority" | "client-certificate" | "client-key" | "tokenFile", path) => {
                resolve(path)
            }
            ("exec" | "auth-provider", Json::Object(inner)) => {
                drop_unset(inner);
                let is_path = |command: &&mut Json| command.as_str().is_some_and(|name| name.contains('/'));
                inner.get_mut("command").filter(is_path).into_iter().for_each(resolve);
                inner.get_mut("config").and_then(Json::as_object_mut).into_iter().for_each(drop_unset);
                let variables = inner.get_mut("env").and_then(Json::as_array_mut).into_iter().flatten();
                for variable in
                    variables.filter(|variable| variable.is_object() && variable["value"].is_null())
                {
                    variable["value"] = "".into();
                }
            }
            ("extensions", Json::Array(all)) => {
                all.retain(|one| one["name"].is_string() && !one["extension"].is_null())
            }
            _ => {}
        }
    }
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_go_where_kubectl_puts_them_and_touch_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let files = ["missing", "first", "second"].map(|name| folder.path().join(name));
        disk::write(&files[1], "current-context: a\ncontexts: [{name: a, context: {cluster: c}}]").unwrap();
        let users = "users: [{name: u, user: {tokenFile: token, as: me}}, {name: old}]\nown: kept";
        disk::write(&files[2], users).unwrap();
        let before = Entries::read(&files).unwrap();
        let mut after = Entries { current: "no".into(), ..before.clone() };
        after.named.remove(&(Section::User, "old".into()));
        after.named.entry((Section::User, "u".into())).or_default().remove("as");
        after.part_mut("no", Section::Cluster).insert("server".into(), "https://127.0.0.1:1".into());

        before.edits_to(&after).write(&files).unwrap();
        assert!(Entries::read(&files).unwrap() == after && !files[0].exists());
        let second = std::fs::read_to_string(&files[2]).unwrap();
        assert_eq!(second, "own: kept\nusers:\n  - name: u\n    user:\n      tokenFile: token\n");
    }

    #[test]
    fn a_broken_kubeconfig_is_named_but_not_quoted() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "users:\n- name: a\n  user:\n    token: very-private\n   oops: [\n").unwrap();
        let error = Entries::read(&[file.path().into()]).err().unwrap().to_string();
        assert!(error.contains(&paths::show(file.path())) && !error.contains("very-private"), "{error}");
    }
}
