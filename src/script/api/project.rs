//! Looking at the releases that are declared.

use std::sync::Arc;

use rhai::Dynamic;

use super::{Arguments, Builtin, Site};
use crate::diagnostic::{Diagnostic, Result};
use crate::helmfile::{Effects, ReleaseValues};
use crate::hooks::{Access, Phase};
use crate::model::{Event, Release};
use crate::script::{convert, declarations, limits, release_view};
use crate::sync::lock;

pub const BUILTINS: &[Builtin] = &[
    Builtin {
        usage: "releases([selector])",
        about: "Returns the releases that are declared so far as maps, with the transforms that are declared so far \
                applied. `-l` does not filter them.",
        access: Access::Local,
        arity: 0..=1,
        run: releases,
    },
    Builtin {
        usage: "values(name)",
        about: "Returns a release's values as one map, without the chart's defaults. `name` is written as in \
                `needs`. Late values are in it only in that release's own presync and postsync hooks.",
        access: Access::Local,
        arity: 1..=1,
        run: values,
    },
];

fn declared(site: &Site) -> Result<Vec<Arc<Release>>> {
    if matches!(site.frame.phase, Phase::Import | Phase::EnvironmentValues) {
        return Err(
            Diagnostic::new("the releases are not known here").note("this code runs while the project loads")
        );
    }
    if let Some(all) = site.host.shared.releases.get() {
        return Ok(all
            .iter()
            .filter(|release| site.host.scope.contains(&release.file.scope))
            .cloned()
            .collect());
    }
    if site.frame.phase == Phase::TopLevel {
        limits::exempt(|| declarations::settle(site.host, site.context.engine()))?;
    }
    Ok(lock(&site.host.declarations).resolved().cloned().collect())
}

fn releases(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let selector = site.selector(arguments)?;
    let matching = declared(site)?
        .into_iter()
        .filter(|release| selector.matches(&release.labels) && !release.is_manifest_set());
    Ok(matching.map(|release| release_view::view(&release)).collect())
}

fn values(site: &Site, arguments: &mut Arguments) -> Result<Dynamic> {
    let name = arguments.text("a release's name")?;
    let own =
        site.frame.call.as_ref().and_then(|call| Some((call.phase, call.source.as_ref()?, call.release()?)));
    let read = || match own.filter(|(.., release)| release.id.matches(&name)) {
        Some((Phase::Hook(Event::Presync | Event::Postsync), source, _)) => source.values(),
        own => {
            let releases = if own.is_some() { Vec::new() } else { declared(site)? };
            let release = own.map_or_else(|| Release::find(&releases, &name), |(.., release)| Ok(release))?;
            ReleaseValues::without_late(release, &Effects::new(&site.host.shared.inputs)).merged()
        }
    };
    limits::exempt(|| Ok(convert::from_value(&read()?)))
}
