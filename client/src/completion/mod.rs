//! Shell completion. Each shell's script passes the words typed so far to `devhelp --complete`, which prints the
//! candidates for the last word.

mod values;

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::{Arg, Command, CommandFactory};
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};
use devhelp_proto::exit;
use devhelp_proto::text::visible;

use self::values::{PartialCommand, ValueKind};
use crate::cli::{Cli, Shell};
use crate::screen;

/// Only a prompt can have the first.
const SANDBOXES: [&str; 5] = ["scratch", "local", "container", "ssh:", "kubernetes:"];

pub fn print_script(shell: Shell) -> Result<u8> {
    screen::out(match shell {
        Shell::Bash => include_str!("devhelp.bash"),
        Shell::Zsh => include_str!("devhelp.zsh"),
        Shell::Fish => include_str!("devhelp.fish"),
    })?;
    Ok(exit::DONE)
}

pub fn is_requested() -> bool {
    std::env::args_os().nth(1).is_some_and(|first| first == "--complete")
}

/// Prints one candidate a line, followed by a tab and its description.
pub fn print_candidates() -> Result<u8> {
    let words: Vec<OsString> = std::env::args_os().skip(2).collect();
    let Some((current_word, earlier_words)) = words.split_last() else {
        return Ok(exit::DONE);
    };
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(earlier_words)?;
    let partial = PartialCommand::from_matches(&matches, current_word)?;
    let mut command = with_dynamic_values(Cli::command(), "", &partial);
    let candidates =
        clap_complete::engine::complete(&mut command, words.clone(), earlier_words.len(), Some(Path::new(".")))?;

    let wants_options = current_word.as_encoded_bytes().starts_with(b"-");
    let mut lines = String::new();
    for candidate in &candidates {
        let Some(value) = candidate.get_value().to_str() else {
            continue;
        };
        let is_printable = visible(value) == value;
        if !is_printable || (value.starts_with('-') && !wants_options) {
            continue;
        }
        let help = candidate.get_help().map(ToString::to_string).unwrap_or_default();
        let summary = help.lines().next().unwrap_or_default();
        lines += &format!("{value}\t{}\n", visible(summary));
    }
    screen::out(lines)?;
    Ok(exit::DONE)
}

/// Makes the arguments of `command` and its subcommands complete with values from the daemon. `top_level` names the
/// top-level subcommand that `command` belongs to, and is empty for the root.
fn with_dynamic_values(command: Command, top_level: &str, partial: &PartialCommand) -> Command {
    command
        .mut_args(|argument| with_candidates(argument, top_level, partial))
        .mut_subcommands(|subcommand| {
            let name = subcommand.get_name().to_owned();
            let top_level = if top_level.is_empty() { &name } else { top_level };
            with_dynamic_values(subcommand, top_level, partial)
        })
}

fn with_candidates(argument: Arg, top_level: &str, partial: &PartialCommand) -> Arg {
    let kind = match (top_level, argument.get_id().as_str()) {
        (_, "task" | "tasks") => ValueKind::Task,
        ("run", "args") => ValueKind::TaskArgument,
        ("approve" | "deny", "id") => ValueKind::Question,
        ("jobs", "id") => ValueKind::Job,
        ("grants", "ids") => ValueKind::Grant,
        (_, "session" | "id" | "ids") => ValueKind::Session,
        ("" | "ask", "sandbox") => return argument.add(fixed_candidates(&SANDBOXES)),
        (_, "sandbox" | "engine") => return argument.add(fixed_candidates(&SANDBOXES[1..])),
        _ => return argument,
    };
    let partial = partial.clone();
    let fetch = move || crate::block_on(values::fetch(kind, &partial)).unwrap_or_default();
    argument.add(ArgValueCandidates::new(fetch))
}

fn fixed_candidates(words: &'static [&str]) -> ArgValueCandidates {
    ArgValueCandidates::new(|| words.iter().map(CompletionCandidate::new).collect())
}
