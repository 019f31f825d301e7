//! The text that `rrun template` prints, or the files that it writes.

use std::path::Path;

use super::compare::disagreement;
use super::engines::{self, Engine};
use super::helm;
use super::job::{Attempt, Job, Loaded};
use super::native::{Flags, Outcome};
use crate::diagnostic::Result;
use crate::disk;

/// The manifests, unless they are written into `folder`.
pub fn template(job: &Job, chart: &Loaded, attempt: Attempt, folder: Option<&Path>) -> Result<String> {
    let by_helm = |folder| job.helm.template(&job.target(&chart.package.on_disk()?.path), folder);
    let post_renders = job.helm.settings(&job.release).post_renders();
    if attempt.engine == Engine::Helm {
        return by_helm(folder);
    }
    let flags = job.helm.template_words(&job.target("".as_ref())).and_then(|words| job.parse_flags(&words));
    let mut outcome = engines::natively(job, chart, flags.as_ref().map_err(Clone::clone), attempt);
    let text = outcome
        .output
        .as_ref()
        .ok()
        .zip(flags.as_ref().ok())
        .map(|(output, flags)| output.text(flags, job.dialect()));
    let text = text.transpose().unwrap_or_else(|error| {
        outcome.output = Err(error);
        None
    });
    if attempt.engine == Engine::Both && !post_renders {
        let helms = engines::both_succeed(by_helm(None), outcome.output.as_ref().err())?;
        check_agreement(
            job,
            chart,
            attempt,
            (&flags.clone()?, &outcome),
            [text.as_deref().unwrap_or_default(), &helms],
        )?;
    } else if !engines::suffices(job, attempt.engine, &outcome.output, post_renders)? {
        return by_helm(folder);
    }
    let (output, flags) = (outcome.output?, flags?);
    engines::show_warnings(job, &output);
    match folder {
        Some(_) if !flags.show_only.is_empty() => by_helm(folder),
        Some(folder) => {
            let mut files = output.files(&flags).into_iter();
            files.try_for_each(|(path, text)| disk::write(&folder.join(path), text)).map(|()| String::new())
        }
        None => Ok(text.unwrap_or_default()),
    }
}

/// Byte for byte, unless the chart prints something else each time: then field by field.
fn check_agreement(
    job: &Job,
    chart: &Loaded,
    attempt: Attempt,
    native: (&Flags, &Outcome),
    texts: [&str; 2],
) -> Result<()> {
    let ((flags, outcome), [ours, theirs]) = (native, texts);
    if ours == theirs {
        return Ok(());
    }
    let [own, other] = texts.map(|text| helm::split(text, &chart.package.tree));
    let varying = || engines::varying_fields(job, chart, Ok(flags), attempt, &own, &outcome.draws);
    let line = || ours.lines().zip(theirs.lines()).take_while(|(own, other)| own == other).count() + 1;
    match disagreement(&own, &other, varying) {
        Some(place) => Err(engines::differ(&place)),
        None if outcome.draws.used_chance() => Ok(()),
        None => Err(engines::differ(&format!("line {}", line()))),
    }
}
