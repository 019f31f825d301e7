//! What comes before any release's turn and after the last: `prepare` and `cleanup` hooks.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::each::{self, Failures};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::helmfile::ReleaseValues;
use crate::hooks::{CommandHook, Phase};
use crate::model::{Event, StateFile};
use crate::plan::{Item, Purpose};
use crate::run::{Run, RunRelease, Snapshot};
use crate::{log, paths};

/// Runs `body` between the files' own `prepare` and `cleanup` hooks.
pub fn with_file_hooks<T>(run: &Run, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let fire = |file: &Arc<StateFile>, event, error| {
        let call = Arc::new(run.file_call(Phase::Hook(event), file).after(error));
        CommandHook::all(&file.spec, event).iter().try_for_each(|hook| hook.run(&call))
    };
    // No hook can change a context that is named.
    each::refuse(run, forbidden_contexts(run, |item| !item.context().is_empty()))?;
    let (mut prepared, mut values_files) = (0, ValuesFiles::default());
    let result = run.project.files.iter().try_for_each(|file| {
        CommandHook::refuse_if_disabled(&file.spec)?;
        prepared += 1;
        fire(file, Event::Prepare, None)?;
        if !CommandHook::all(&file.spec, Event::Prepare).is_empty() {
            values_files.remember(run, file);
        }
        Ok(())
    });
    let result = result.and_then(|()| each::refuse(run, values_files.overwritten(run))).and_then(|()| body());
    let cleanups =
        run.project.files[..prepared].iter().map(|file| fire(file, Event::Cleanup, result.as_ref().err()));
    let cleaned = Diagnostic::all(cleanups.filter_map(Result::err));
    diagnostic::both(result, cleaned)
}

/// Runs `body` between the `prepare` and `cleanup` hooks of the files and of the selected releases.
pub fn with_prepare_hooks<T>(run: &Arc<Run>, body: impl FnOnce() -> Result<T>) -> Result<T> {
    with_file_hooks(run, || {
        let (mut failures, prepared) = prepare_releases(run);
        failures.extend(forbidden_contexts(run, |item| item.release().is_some()));
        let result = each::refuse(run, failures).and_then(|()| body());
        let snapshot = Snapshot::now();
        prepared.into_iter().for_each(|index| clean_up(RunRelease::new(run, index, &snapshot)));
        result
    })
}

/// Those among the selected items that `include` keeps which may not use their context.
pub fn forbidden_contexts(run: &Run, include: impl Fn(&Item) -> bool) -> Failures {
    let runs = |item: &Item| item.release().is_some() || run.command().purpose == Purpose::Deploy;
    let selected = run.plan.selected().into_iter();
    let checked = selected.filter(|index| runs(&run.plan.items[*index]) && include(&run.plan.items[*index]));
    checked.filter_map(|index| Some((index, run.check_context(index).err()?))).collect()
}

/// Fires `prepare` for every selected release. Also returns those whose `cleanup` is due, whatever happens.
pub fn prepare_releases(run: &Arc<Run>) -> (Failures, BTreeSet<usize>) {
    let (mut failures, mut prepared, keep_going) =
        (Failures::new(), BTreeSet::new(), run.settings.keep_going);
    if !run.plan.releases().any(|(_, release)| run.script.has_hooks(release, &Event::ALL)) {
        return (failures, prepared);
    }
    let mut prepare_all = |items| {
        let prepare = |mut item: RunRelease| {
            CommandHook::refuse_if_disabled(&item.release.spec)?;
            item.fire(Event::Prepare, None, |all| all).unwrap_or(Ok(()))
        };
        each::for_each(run, items, keep_going, prepare, |index, ()| _ = prepared.insert(index))
    };
    let with_commands: BTreeSet<_> = (run.plan.releases())
        .filter(|(_, release)| !CommandHook::all(&release.spec, Event::Prepare).is_empty())
        .map(|(_, release)| Arc::as_ptr(&release.file))
        .collect();
    let mut values_files = ValuesFiles::default();
    if with_commands.len() < 2 {
        failures = prepare_all(each::selected(run, &Snapshot::now()));
    } else {
        // Helmfile's users rely on the order of files here too.
        for file in &run.project.files {
            let mut items = each::selected(run, &Snapshot::now());
            items.retain(|item| Arc::ptr_eq(&item.release.file, file) && each::are_tolerated(run, &failures));
            failures.extend(prepare_all(items));
            if with_commands.contains(&Arc::as_ptr(file)) {
                values_files.remember(run, file);
            }
        }
    }
    prepared.extend(failures.keys());
    prepared.retain(|index| {
        let release = &run.project.releases[*index];
        (release.installed || run.command().deploys())
            && CommandHook::refuse_if_disabled(&release.spec).is_ok()
    });
    (values_files.overwritten(run).into_iter().chain(failures).collect(), prepared)
}

/// Fires `cleanup` outside a turn, where its failure is a warning.
pub fn clean_up(mut item: RunRelease) {
    if let Some(Err(error)) = item.fire(Event::Cleanup, None, |all| all) {
        log::warn(&error.about(item.name()));
    }
    item.reporter().idle();
}

/// What releases' values files held once their own file's hooks had run. Helmfile prepares and deploys one file
/// after another, so two files' hooks can write the same values file. rrun prepares all first, and must not
/// deploy the first file with the second's values.
#[derive(Default)]
struct ValuesFiles(Vec<(usize, PathBuf, Vec<u8>)>);

impl ValuesFiles {
    fn remember(&mut self, run: &Run, file: &Arc<StateFile>) {
        for (index, release) in
            run.plan.releases().filter(|(_, release)| release.installed && Arc::ptr_eq(&release.file, file))
        {
            let read = |path: PathBuf| Some((index, path.clone(), std::fs::read(path).ok()?));
            self.0.extend(ReleaseValues::named_files(release).into_iter().filter_map(read));
        }
    }

    fn overwritten(&self, run: &Run) -> Failures {
        let changed =
            self.0.iter().filter(|(_, path, content)| std::fs::read(path).ok().as_ref() != Some(content));
        let refuse = |(index, path, _): &(usize, PathBuf, _)| {
            let error = Diagnostic::new(format!(
                "a `prepare` hook of a later file has overwritten {}",
                paths::show(path)
            ))
            .at(run.plan.items[*index].span())
            .note("rrun runs every file's `prepare` hooks before it deploys any release")
            .help("give each file's hooks a values file of their own");
            (*index, error)
        };
        changed.map(refuse).collect()
    }
}
