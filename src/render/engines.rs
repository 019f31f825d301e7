//! Chooses between the native renderer and helm for one chart, and holds one against the other.

use std::sync::Arc;

use super::compare::{Fields, differences, disagreement};
use super::helm;
use super::job::{Attempt, Authority, Failure, Job, Loaded, Rendered};
use super::native::{self, Flags, Outcome, Output};
use crate::diagnostic::{Diagnostic, Result};
use crate::helm::Values;
use crate::log;
use crate::template::chart::Draws;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Engine {
    /// Use the native renderer, and helm for what that does not support
    #[default]
    Auto,
    /// Use only the native renderer
    Native,
    /// Use only helm
    Helm,
    /// Use both, and fail where they differ
    Both,
}

pub fn natively(job: &Job, chart: &Loaded, flags: Result<&Flags>, attempt: Attempt) -> Outcome {
    ask(job, chart, flags, attempt, native::render).unwrap_or_else(|error| Outcome {
        output: Err(error),
        uses: Default::default(),
        draws: Draws::default(),
    })
}

/// Puts a question about one render to the native renderer.
pub fn ask<T>(
    job: &Job,
    chart: &Loaded,
    flags: Result<&Flags>,
    attempt: Attempt,
    question: fn(&native::Request) -> T,
) -> Result<T> {
    let dialect = job.dialect();
    let (flags, chart) = (flags?, &chart.native(dialect)?);
    if job.live.is_some() && attempt.view.is_none() {
        return Err(Diagnostic::new("only helm reaches the cluster under its --dry-run"));
    }
    let mut moment = attempt.moment;
    moment.is_install &= !flags.is_upgrade;
    Ok(question(&native::Request {
        chart,
        dialect,
        build: job.helm.build(),
        flags,
        values: attempt.values.unwrap_or(&flags.values),
        reused: job.live.as_ref().and_then(|live| live.reused.as_ref()).filter(|_| !moment.is_install),
        moment,
        cluster: attempt.view,
        chance: attempt.chance,
    }))
}

/// Whether the native renderer's `output` may stand alone. Under `--engine native` it is an error if not.
pub fn suffices(job: &Job, engine: Engine, output: &Result<Output>, post_renders: bool) -> Result<bool> {
    let unproven = || {
        let message =
            format!("the native renderer is not proven for Helm {}", job.helm.build().field("Version"));
        (!job.helm.build().has_known_renderer()).then(|| Diagnostic::new(message))
    };
    let only_helm = post_renders.then(|| Diagnostic::new("only helm runs a post-renderer")).or_else(unproven);
    let only_helm =
        only_helm.map(|reason| reason.help("use `--engine auto`, which leaves such a release to helm"));
    match (engine, only_helm.or(output.as_ref().err().cloned())) {
        (Engine::Native, Some(reason)) => Err(reason),
        (Engine::Auto, Some(reason)) => {
            log::debug(|| format!("{}: rendering with helm: {}", job.release.id.name, reason.headline()));
            Ok(false)
        }
        (engine, _) => Ok(matches!(engine, Engine::Auto | Engine::Native)),
    }
}

/// When it deploys, helm gives them itself.
pub fn show_warnings(job: &Job, output: &Output) {
    for warning in output.warnings.iter().filter(|_| !job.services.command.deploys()) {
        log::warn(&Diagnostic::new(format!("{}: {warning}", job.release.id.name)));
    }
}

fn of_native(job: &Job, chart: &Arc<Loaded>, attempt: Attempt, outcome: Outcome) -> Result<Rendered> {
    let output = outcome.output?;
    Ok(Rendered {
        documents: output.documents(!attempt.chance.is_probe() || job.has_stages()),
        notes: output.notes,
        uses: Some(outcome.uses),
        draws: outcome.draws,
        authority: Authority::Native,
        is_approximate: false,
        moment: attempt.moment,
        chance: attempt.chance,
        chart: chart.clone(),
    })
}

/// For a chart of rrun's making.
pub fn print(job: &Job, chart: &Arc<Loaded>, attempt: Attempt) -> Result<Rendered> {
    let outcome = natively(job, chart, job.flags(), attempt);
    match outcome.output.is_ok() {
        true => {
            of_native(job, chart, attempt, outcome).map(|one| Rendered { authority: Authority::Both, ..one })
        }
        false => render(job, chart, attempt, false).map_err(|failure| failure.error),
    }
}

pub fn render(
    job: &Job,
    chart: &Arc<Loaded>,
    attempt: Attempt,
    post_render: bool,
) -> std::result::Result<Rendered, Failure> {
    let outcome = natively(job, chart, job.flags(), attempt);
    let has_asked_cluster = outcome.uses.has_asked;
    let render = || {
        if attempt.chance.is_probe() {
            return of_native(job, chart, attempt, outcome);
        } else if suffices(job, attempt.engine, &outcome.output, post_render)? {
            outcome.output.iter().for_each(|output| show_warnings(job, output));
            return of_native(job, chart, attempt, outcome);
        }
        with_helm(job, chart, attempt, outcome, post_render)
    };
    render().map_err(|error| Failure { error, has_asked_cluster })
}

fn with_helm(
    job: &Job,
    chart: &Arc<Loaded>,
    attempt: Attempt,
    outcome: Outcome,
    post_render: bool,
) -> Result<Rendered> {
    let by_helm = helm::render(&helm::Request {
        job,
        chart,
        values: &job.values,
        attempt,
        witness: &outcome,
        post_render,
    });
    let native = of_native(job, chart, attempt, outcome);
    let must_agree = attempt.engine == Engine::Both && !post_render;
    let by_helm = if must_agree { both_succeed(by_helm, native.as_ref().err())? } else { by_helm? };
    let helms = |authority, native: Option<Rendered>| {
        let (notes, uses, draws) = native.map(|one| (one.notes, one.uses, one.draws)).unwrap_or_default();
        let (Attempt { moment, chance, .. }, is_approximate, chart) =
            (attempt, by_helm.is_approximate, chart.clone());
        Rendered {
            documents: by_helm.documents.clone(),
            notes,
            uses,
            draws,
            authority,
            is_approximate,
            moment,
            chance,
            chart,
        }
    };
    let native = match native {
        Ok(native) if post_render => return Ok(helms(Authority::PostRenderer, Some(native))),
        Ok(native) => native,
        Err(_) => return Ok(helms(Authority::Helm { natively_differs: false }, None)),
    };
    let varying = || varying_fields(job, chart, job.flags(), attempt, &native.documents, &native.draws);
    match disagreement(&native.documents, &by_helm.documents, varying) {
        None => Ok(Rendered { authority: Authority::Both, ..native }),
        // Helm has seen less of the cluster, so the difference proves nothing.
        Some(_) if by_helm.is_approximate => Ok(helms(Authority::Helm { natively_differs: false }, None)),
        Some(place) if must_agree => Err(differ(&place)),
        Some(place) => {
            log::debug(|| format!("{}: {}", job.release.id.name, differ(&place).headline()));
            Ok(Rendered { uses: None, ..helms(Authority::Helm { natively_differs: true }, Some(native)) })
        }
    }
}

/// Those that depend on random numbers, the clock or the order of a map.
pub fn varying_fields(
    job: &Job,
    chart: &Loaded,
    flags: Result<&Flags>,
    attempt: Attempt,
    documents: &[crate::object::Document],
    draws: &Draws,
) -> Fields {
    if !draws.used_chance() {
        return Fields::default();
    }
    let probe =
        natively(job, chart, flags, Attempt { chance: attempt.chance.probe().at_another_time(), ..attempt });
    probe.output.map(|output| differences(documents, &output.documents(false))).unwrap_or_default()
}

/// For `--engine both`. Where both fail, helm's error stands.
pub fn both_succeed<T>(by_helm: Result<T>, native_error: Option<&Diagnostic>) -> Result<T> {
    match (by_helm, native_error) {
        (Ok(_), Some(error)) => {
            Err(error.clone().about("helm renders this, and the native renderer does not"))
        }
        (Err(error), None) => Err(error.about("the native renderer renders this, and helm does not")),
        (result, _) => result,
    }
}

pub fn differ(place: &str) -> Diagnostic {
    Diagnostic::new(format!("the native renderer and helm differ in {place}"))
        .help("to see both, run `template` with `--engine native` and with `--engine helm`")
}

/// For a chart that the native renderer cannot render. `values` are all of the release's, merged.
pub fn probe_with_helm(
    job: &Job,
    rendered: &Rendered,
    attempt: Attempt,
    values: &crate::value::Value,
) -> Result<Vec<crate::object::Document>> {
    let values = &Values { layers: vec![values.to_json().to_string().into()], ..Values::default() };
    let witness =
        &Outcome { output: Err(Diagnostic::new("")), uses: Default::default(), draws: Draws::default() };
    let chart = job.base.as_ref().unwrap_or(&rendered.chart);
    helm::render(&helm::Request { job, chart, values, attempt, witness, post_render: false })
        .map(|one| one.documents)
}
