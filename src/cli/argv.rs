//! Puts the arguments into the one form that clap takes. Helmfile's parser is freer: flags may come before
//! their command, a value may start with a dash, and a switch may have `=true` or `=false`.

use std::ffi::OsString;

use clap::{Arg, Command};

use crate::value::parse_go_bool;

pub fn normalize(given: impl IntoIterator<Item = OsString>, definition: &Command) -> Vec<OsString> {
    let mut given = given.into_iter();
    let program = given.next().unwrap_or_default();
    let (mut command, mut has_script, mut rest) = (None::<OsString>, false, Vec::new());
    while let Some(word) = given.next() {
        let text = word.to_string_lossy().into_owned();
        let chosen = command.as_ref().and_then(|name| definition.find_subcommand(name));
        let (name, value) = text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value)));
        let takes_value = find_flag(name, definition, chosen).map(|flag| flag.get_action().takes_values());
        match (takes_value, value.map(parse_go_bool)) {
            _ if text == "--" => rest.extend(std::iter::once(word).chain(&mut given)),
            (Some(true), None) => rest.push(given.next().map_or(word, |value| joined(name, value))),
            (Some(false), Some(Some(true))) => rest.push(name.into()),
            (Some(false), Some(Some(false))) => {
                rest.retain(|earlier| earlier != name);
                rest.extend((name == "--skip-needs").then(|| "--refuse-left-out-needs".into()));
            }
            _ if text.starts_with('-') => rest.push(word),
            _ if text.ends_with(".rhai")
                && !has_script
                && command.as_ref().is_none_or(|name| name != "check") =>
            {
                has_script = true;
                rest.push(joined("--script", word));
            }
            _ if command.is_none() => command = Some(word),
            _ => rest.push(word),
        }
    }
    let command = command.or_else(|| has_script.then(|| "apply".into()));
    [program].into_iter().chain(command).chain(rest).collect()
}

fn joined(flag: &str, value: OsString) -> OsString {
    [OsString::from(format!("{flag}=")), value].into_iter().collect()
}

/// Before the command is known, a flag of any command.
fn find_flag<'a>(word: &str, top: &'a Command, chosen: Option<&'a Command>) -> Option<&'a Arg> {
    let is_named = |flag: &&Arg| match word.strip_prefix("--") {
        Some(long) => flag.get_long() == Some(long),
        None => flag.get_short().is_some_and(|short| word == format!("-{short}")),
    };
    chosen
        .into_iter()
        .chain([top])
        .chain(top.get_subcommands())
        .flat_map(Command::get_arguments)
        .find(is_named)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn normal(line: &str) -> String {
        let words = normalize(line.split(' ').map(OsString::from), &crate::cli::Cli::command());
        words.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn a_script_with_no_command_means_apply() {
        assert_eq!(normal("rrun deploy.rhai -e sync"), "rrun apply --script=deploy.rhai -e=sync");
    }

    #[test]
    fn flags_may_come_before_their_command_and_values_may_start_with_a_dash() {
        assert_eq!(normal("rrun --args --atomic -f - sync"), "rrun sync --args=--atomic -f=-");
    }

    #[test]
    fn a_switch_may_be_written_with_true_or_false() {
        assert_eq!(normal("rrun sync --wait=true --skip-crds --skip-crds=false"), "rrun sync --wait");
    }
}
