//! A script as an entry of `helmfiles`. It loads into a loader of its own, and so has a scope of its own.

use std::sync::Arc;

use super::inheritance::{Caller, Choice, Verdict};
use super::parts::Given;
use super::tree::Loader;
use crate::diagnostic::{Result, Source};

/// Returns the environments that the script and its helmfiles declare too, as far as they are known after an error.
pub fn load(
    parent: &Loader,
    source: &Arc<Source>,
    caller: &Caller,
) -> (Vec<String>, Result<Verdict<Loader>>) {
    let scripts = match parent.inputs.scripts() {
        Ok(scripts) => scripts,
        Err(error) => return (Vec::new(), Err(error)),
    };
    let read = |given: &Given| scripts.load_nested(source, parent.for_nested_script(given, caller));
    let own = read(&caller.own);
    let mut declared = own.0.declared_environments();
    // It may have failed for lack of its parent's values, before it came to its environments.
    if own.1.is_err() && declared.is_empty() && caller.may_inherit(&parent.options) {
        declared = read(&caller.inherited).0.declared_environments();
    }
    // A script needs no environments of its own, since it can ask for `env.name`.
    let choice = Caller { given_values: true, ..caller.clone() }.choose(
        &parent.options,
        &source.path,
        &declared,
        || true,
    );
    let verdict = choice.and_then(|choice| {
        let (loader, ran) = match choice {
            Choice::LeaveOut(why) => return Ok(Verdict::LeftOut(why)),
            Choice::Own => own,
            Choice::Inherit => read(&caller.inherited),
            Choice::As { environment, values } => {
                let read = read(&caller.given_as(&environment, &values, &parent.inputs));
                caller.check_declared(&source.path, &environment, &read.0.declared_environments())?;
                read
            }
        };
        ran.map(|()| Verdict::Loaded(Box::new(loader)))
    });
    (declared, verdict)
}
