//! Finds the connection flags among all the arguments that a file's releases pass to helm.

use std::path::Path;
use std::sync::Arc;

use super::Options;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{ConnectionFlags, Overrides, Release, StateFile, helm_words};
use crate::yaml::Node;
use crate::{paths, redact};

/// In the order in which `helm upgrade` would get them, so that the same one wins.
pub fn flags(spec: &Node, dir: &Path, options: &Options) -> Result<ConnectionFlags> {
    let defaults = spec.get("helmDefaults");
    let by_default = |key| defaults.map(|defaults| defaults.texts(key).join(" "));
    let given = |flag: &Option<String>| flag.clone().filter(|text| !text.is_empty());
    let texts =
        [given(&options.sync_args).or(by_default("syncArgs")), given(&options.args), by_default("args")];
    let words = texts.iter().flatten().flat_map(|text| helm_words(text));
    let (flags, _) = ConnectionFlags::split_off(words.collect(), dir);
    flags.overrides.token.iter().for_each(|token| redact::register(token));

    let forced =
        |key| options.forced.iter().find(|forced| forced.key == key).map(|forced| forced.value.clone());
    let shown = |path: &Option<std::path::PathBuf>| path.as_ref().map(|path| path.display().to_string());
    for (flag, own, of_args) in [
        ("--kube-context", forced("kubeContext"), flags.context.clone()),
        ("--namespace", forced("namespace"), flags.namespace.clone()),
        ("--kubeconfig", shown(&options.kubeconfig), shown(&flags.overrides.kubeconfig)),
    ] {
        if let Some((own, of_args)) = own.zip(of_args).filter(|(own, of_args)| own != of_args) {
            let error =
                Diagnostic::new(format!("{flag} is `{own}`, but the arguments for helm say `{of_args}`"));
            let place = defaults.and_then(|defaults| defaults.get("args").or(defaults.get("syncArgs")));
            return Err(place
                .into_iter()
                .fold(error, |error, args| error.at(&args.span))
                .help("keep one of them"));
        }
    }
    Ok(flags)
}

/// A nested file does not inherit `args`, so releases that name no context would leave their parent's cluster.
pub fn check_nested(parent: &StateFile, nested: &[Arc<Release>], options: &Options) -> Result<()> {
    let flag_of = |file: &StateFile| {
        let Overrides { kubeconfig, server, .. } = &file.connection.overrides;
        let has_own_file = kubeconfig.is_some() && *kubeconfig != options.kubeconfig;
        has_own_file.then_some("--kubeconfig").or(server.as_ref().map(|_| "--kube-apiserver"))
    };
    let stray =
        nested.iter().find(|release| release.id.context.is_empty() && flag_of(&release.file).is_none());
    let Some((flag, stray)) = flag_of(parent).zip(stray) else { return Ok(()) };
    let (own, above) = (paths::show(&stray.file.path), paths::show(&parent.path));
    Err(Diagnostic::new(format!(
        "`{}` would go to the current context, but {above} passes {flag} to helm",
        stray.id
    ))
    .at(stray.span())
    .note("a nested file does not inherit its parent's `args`")
    .help(format!("put {flag} in the `args` of {own} too, or name a `kubeContext` there")))
}
