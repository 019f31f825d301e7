//! Renders with helm, and with as much cluster access as the chart uses.

use lazy_regex::regex_captures;

use super::job::{Attempt, Job, Loaded};
use super::native::{self, Outcome};
use crate::chart::Tree;
use crate::diagnostic::{ErrorKind, Result};
use crate::helm::{ClusterAccess, Preview, Target, Values};
use crate::object::{self, Document};

pub struct Rendering {
    pub documents: Vec<Document>,
    /// Rendered without cluster access, because a CRD is not installed yet.
    pub is_approximate: bool,
}

pub struct Request<'a> {
    pub job: &'a Job,
    pub chart: &'a Loaded,
    pub values: &'a Values,
    pub attempt: Attempt<'a>,
    /// If it has succeeded, it shows what helm can do without.
    pub witness: &'a Outcome,
    pub post_render: bool,
}

pub fn render(request: &Request) -> Result<Rendering> {
    let Request { job, chart, attempt, witness, post_render, .. } = *request;
    let uses = witness.output.is_ok().then_some(&witness.uses);
    let reuses = job.live.as_ref().is_some_and(|live| live.reused.is_some());
    let needs_history = !attempt.moment.is_install && (reuses || uses.is_none_or(|uses| uses.revision));
    let upgrade = needs_history.then(|| as_upgrade(request)).transpose()?.flatten();
    // A post-renderer never sees `crds/` in an install, and may drop the comments that tell them apart.
    let has_crds = upgrade.is_none() && !post_render;
    let mut rendering = upgrade.map_or_else(|| template(request, post_render), Ok)?;
    if !has_crds && chart.package.tree.has_crds_folder() {
        let all = match &witness.output {
            Ok(output) => output.documents(true),
            Err(_) => template(request, false)?.documents,
        };
        rendering.documents.splice(..0, all.into_iter().filter(Document::is_in_crds_folder));
    }
    Ok(rendering)
}

fn target<'a>(request: &Request<'a>) -> Result<Target<'a>> {
    let chart = &request.chart.package.on_disk()?.path;
    Ok(Target { release: &request.job.release, chart, values: request.values, skip_crds: false })
}

/// Only the dry run of an upgrade has the true revision and the reused values. `None` if helm cannot make one yet.
fn as_upgrade(request: &Request) -> Result<Option<Rendering>> {
    match request.job.helm.preview_upgrade(&target(request)?, request.post_render) {
        Ok(record) => Ok(Some(Rendering { documents: record.documents().into(), is_approximate: false })),
        Err(error)
            if matches!(error.kind(), ErrorKind::MissingKind | ErrorKind::NotOwned | ErrorKind::Conflict) =>
        {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn template(request: &Request, post_render: bool) -> Result<Rendering> {
    let Request { job, chart, attempt, witness, .. } = *request;
    let (helm, mut values) = (&job.helm, request.values.clone());
    let reused = job.live.iter().filter_map(|live| live.reused.as_ref());
    values.layers.splice(..0, reused.map(|reused| reused.config.to_json().to_string().into()));
    let render = |preview: Preview, is_approximate| {
        let output = helm.preview(&Target { values: &values, ..target(request)? }, &preview)?;
        Ok(Rendering { documents: split(&output, &chart.package.tree), is_approximate })
    };
    let preview = Preview {
        is_upgrade: !attempt.moment.is_install,
        include_crds: !post_render,
        post_render,
        ..Preview::default()
    };
    let Some(cluster) = job.live.as_ref().map(|live| live.cluster.as_ref()) else {
        return render(Preview { access: ClusterAccess::Offline, ..preview }, false);
    };
    let preview =
        Preview { kube_version: cluster.map(|cluster| cluster.version()).transpose()?.flatten(), ..preview };
    if witness.output.is_ok() && !witness.uses.has_asked {
        return render(preview, false);
    }
    match render(Preview { access: ClusterAccess::Full, ..preview }, false) {
        Err(error) if matches!(error.kind(), ErrorKind::MissingKind | ErrorKind::NotOwned) => {
            let served = attempt.view.map(|view| view.api_versions()).transpose()?;
            let versions = served
                .iter()
                .flat_map(|served| served.list.iter())
                .filter_map(|one| Some(one.as_str()?.into()));
            let access = if helm.is_4() { ClusterAccess::Capabilities } else { ClusterAccess::Lookups };
            render(Preview { access, api_versions: &Vec::from_iter(versions), ..preview }, helm.is_4())
        }
        rendered => rendered,
    }
}

/// Helm prints the files of `crds/` first, as they are. They may hold `# Source:` lines of their own.
pub fn split(mut output: &str, chart: &Tree) -> Vec<Document> {
    let (mut documents, mut files) = (Vec::new(), chart.all_files());
    files.retain(|(name, _)| native::is_crd_file(name));
    while let Some((heading, path)) = regex_captures!(r"^\s*---\n# Source: [^/\n]+/(.+)\n", output) {
        let rest = &output[heading.len()..];
        let texts = files
            .iter()
            .filter(|(name, _)| path.ends_with(name))
            .filter_map(|(_, text)| str::from_utf8(text).ok());
        let own = texts.filter(|text| rest.starts_with(text.trim_end())).max_by_key(|text| text.len());
        let Some(text) = own.filter(|_| object::is_in_crds_folder(path)) else { break };
        documents.extend(object::split_file(path, text));
        output = &rest[text.trim_end().len()..];
    }
    documents.extend(object::split(output.trim_start()));
    documents
}
