//! Parses the command line. An error about a setting also names its environment variable, because most people
//! configure hitmeter through the environment.

use std::error::Error;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{Command, Parser};

use super::terminal::eprintln;

pub fn arguments<T: Parser>() -> Result<T, ExitCode> {
    let mut command = blank_is_unset(T::command());
    let parsed =
        command.try_get_matches_from_mut(std::env::args_os()).and_then(|matches| T::from_arg_matches(&matches));
    parsed.map_err(|error| {
        let Some(line) = invalid_setting_message(&command, &error) else { error.exit() };
        eprintln!("error: {line}");
        ExitCode::from(2)
    })
}

/// Treats an empty environment variable as unset, because Compose files and shells pass an unset variable on as empty.
fn blank_is_unset(command: Command) -> Command {
    let is_blank = |name: &std::ffi::OsStr| std::env::var_os(name).is_some_and(|value| value.is_empty());
    command
        .mut_args(|arg| if arg.get_env().is_some_and(is_blank) { arg.env(None) } else { arg })
        .mut_subcommands(blank_is_unset)
}

/// The message for an invalid value of an option that has an environment variable. `None` for any other error.
fn invalid_setting_message(command: &Command, error: &clap::Error) -> Option<String> {
    let shown = error.get(ContextKind::InvalidArg).filter(|_| error.kind() == ErrorKind::ValueValidation)?.to_string();
    let flag = shown.split(' ').next()?;
    let variable = variable_of(command, flag.strip_prefix("--")?)?;
    Some(format!("{variable} ({flag}) cannot be \"{}\": {}", error.get(ContextKind::InvalidValue)?, error.source()?))
}

fn variable_of(command: &Command, long: &str) -> Option<String> {
    let variable = command.get_arguments().find(|arg| arg.get_long() == Some(long)).and_then(|arg| arg.get_env());
    variable
        .map(|name| name.display().to_string())
        .or_else(|| command.get_subcommands().find_map(|inner| variable_of(inner, long)))
}
