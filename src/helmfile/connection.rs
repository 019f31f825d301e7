//! Finds the connection flags among all the arguments that a file's releases pass to helm.

use std::path::Path;

use super::Options;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{ConnectionFlags, helm_words};
use crate::redact;
use crate::yaml::Node;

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
