//! One kubeconfig as a run knows it: what it said when the run began, and what the run's own hooks have changed.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::entries::{Edits, Entries, Section};
use super::switches::{Scope, Switch, Switches};
use crate::diagnostic::{Diagnostic, ErrorKind, Result};

pub struct Pinned {
    files: Vec<PathBuf>,
    pinned: Entries,
    /// The files' bytes when they were last read, and what they said.
    stored: (Vec<Option<Vec<u8>>>, Arc<Entries>),
    pub switches: Switches,
    /// The current context that was last written back, which is no news when another hook sees it.
    written: Option<String>,
    /// For each context that a hook has pointed at a server: the file of that hook.
    signed_in: HashMap<String, usize>,
}

/// What one of the project's commands was given, and what it left.
pub struct Visit {
    pub scope: Scope,
    /// The user's files before it.
    pub stored: Arc<Entries>,
    /// Whether its context existed.
    pub had_context: bool,
    /// Its copy before and after, if it has written there.
    pub copy: Option<(Entries, Entries)>,
    /// Whether its text names a command that signs in or switches the context.
    pub may_switch: bool,
}

impl Pinned {
    pub fn read(files: Vec<PathBuf>) -> Result<Self> {
        let (pinned, stored, switches, written, signed_in) = Default::default();
        let mut new = Self { files, pinned, stored, switches, written, signed_in };
        new.pinned = Entries::clone(&*new.stored()?);
        Ok(new)
    }

    /// What the files say now, which is what helm reads.
    pub fn stored(&mut self) -> Result<Arc<Entries>> {
        let bytes: Vec<_> = self.files.iter().map(|file| std::fs::read(file).ok()).collect();
        if bytes != self.stored.0 || bytes.contains(&None) {
            self.stored = (bytes, Entries::read(&self.files)?.into());
        }
        Ok(self.stored.1.clone())
    }

    pub fn entries(&self) -> &Entries {
        &self.pinned
    }

    /// Takes in new entries and renewed credentials, which cannot lead to another cluster. Says if there were any.
    pub fn refresh(&mut self) -> Result<bool> {
        let stored = self.stored()?;
        let mut has_news = false;
        for (key, fields) in &stored.named {
            let known = self.pinned.named.get(key);
            if known.is_none() || (key.0 == Section::User && known != Some(fields)) {
                self.pinned.named.insert(key.clone(), fields.clone());
                has_news = true;
            }
        }
        Ok(has_news)
    }

    /// The context of whatever names none.
    pub fn current(&self, scope: &Scope) -> Result<&str> {
        match self.switches.get(scope) {
            None => Ok(&self.pinned.current),
            Some(Switch::To(name)) => Ok(name),
            Some(Switch::Unexplained(name)) => Err(Diagnostic::new(format!(
                "the kubeconfig's current context changed to `{name}` while a hook ran, and rrun cannot tell \
                 whether the hook did that"
            ))
            .help(
                "name the context with `kubeContext` or --kube-context, or let the hook write to $KUBECONFIG",
            )
            .with_kind(ErrorKind::Refused)),
        }
    }

    /// Helm reads the files anew, so they must still mean the cluster that the run has checked.
    pub fn check_unmoved(&mut self, context: &str) -> Result<()> {
        let stored = self.stored()?;
        match self.pinned.server(context).zip(stored.server(context)) {
            Some((then, now)) if then != now => Err(Diagnostic::new(format!(
                "the kubeconfig has changed during the run: the context `{context}` led to {then}, and now leads to {now}"
            ))
            .help("check the kubeconfig, and run the command again")),
            _ => Ok(()),
        }
    }

    /// Follows what the command did to the kubeconfig, and nothing that was done elsewhere meanwhile.
    pub fn follow(&mut self, visit: &Visit) -> Result<()> {
        let stored = self.stored()?;
        let mut meanwhile = visit.stored.edits_to(&stored);
        meanwhile.current.take_if(|name| self.written.as_ref() == Some(name));
        meanwhile
            .named
            .retain(|key, _| key.0 != Section::User && stored.named.get(key) != self.pinned.named.get(key));
        // A command can go past its copy, and write to the user's file by its path.
        let is_own = visit.may_switch && visit.copy.is_none();
        let had_current = self.current(&visit.scope).is_ok_and(|name| self.pinned.server(name).is_some());
        if is_own || !visit.had_context {
            self.take_in(&meanwhile, &visit.scope)?;
        }
        match meanwhile.current {
            Some(name) if is_own || !had_current => self.switches.add(&visit.scope, Switch::To(name)),
            Some(name) if !meanwhile.named.is_empty() => {
                self.switches.add(&visit.scope, Switch::Unexplained(name))
            }
            // Only `use-context`, in another terminal.
            _ => {}
        }

        let Some((given, left)) = &visit.copy else { return Ok(()) };
        let mut edits = given.edits_to(left);
        // A command that replaces its copy as a whole must not empty the user's files.
        let is_replaced = !given.named.iter().any(|(key, fields)| left.named.get(key) == Some(fields));
        edits.named.retain(|_, fields| fields.is_some() || !is_replaced);
        // kubectl writes nothing for a switch to the context that the copy had already.
        let has_context = left.get(Section::Context, &left.current).is_some();
        edits.current =
            edits.current.or_else(|| (visit.may_switch && has_context).then(|| left.current.clone()));
        if let Some(name) = &edits.current {
            self.switches.add(&visit.scope, Switch::To(name.clone()));
            self.written = Some(name.clone());
        }
        edits.current.take_if(|name| *name == stored.current);
        edits.write(&self.files).map_err(|error| error.note("a hook has changed the kubeconfig"))?;
        self.take_in(&edits, &visit.scope)
    }

    /// Pins the edited entries as the files have them now.
    fn take_in(&mut self, edits: &Edits, scope: &Scope) -> Result<()> {
        let (before, stored) = (self.pinned.clone(), self.stored()?);
        for key in edits.named.keys() {
            match stored.named.get(key) {
                Some(fields) => self.pinned.named.insert(key.clone(), fields.clone()),
                None => self.pinned.named.remove(key),
            };
        }
        for name in self.pinned.contexts().filter(|name| self.pinned.server(name) != before.server(name)) {
            let earlier = self.signed_in.insert(name.into(), scope.file);
            if earlier.is_some_and(|file| file != scope.file) && before.server(name).is_some() {
                return Err(Diagnostic::new(format!(
                    "the hooks of two helmfiles point the context `{name}` at different clusters"
                ))
                .note("rrun runs every file's `prepare` hooks before it deploys any release")
                .help("give each cluster's context a name of its own"));
            }
        }
        Ok(())
    }
}
