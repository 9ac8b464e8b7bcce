//! Recognises a few commands that only look. They get a read-only mount, which is stricter than a copy and far quicker.

use std::path::Path;

use devhelp_proto::command::{Command, Dialect, Mode};

use crate::survey::GitDirs;
use crate::workspace::read_text;

const PROGRAMS: [&str; 3] = ["du", "grep", "rg"];
const OF_GIT: [&str; 8] = ["blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"];

/// A wrong yes costs a failed command, and never a changed file.
pub fn only_looks(command: &Command, root: &Path) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || " -_=+.,/:@%^~'\"".contains(c);
    let words: Vec<&str> = match &command.mode {
        Mode::Program { program, args } => std::iter::once(program).chain(args).map(String::as_str).collect(),
        Mode::Shell(shell)
            if matches!(shell.dialect, Dialect::Bash | Dialect::Sh) && shell.script.chars().all(is_plain) =>
        {
            shell.script.split_whitespace().collect()
        }
        _ => return false,
    };
    match &words[..] {
        ["git", "--no-pager", action, rest @ ..] | ["git", action, rest @ ..] if OF_GIT.contains(action) => {
            !rest.iter().any(|word| word.contains("--output") || word.contains("--remerge")) && !has_filters(root)
        }
        [program, ..] => PROGRAMS.contains(program),
        [] => false,
    }
}

/// Such as LFS's, which write inside `.git` even for a status.
fn has_filters(root: &Path) -> bool {
    GitDirs::of(root).is_some_and(|git| {
        git.common.join("lfs").exists()
            || read_text(&git.common.join("config")).is_ok_and(|config| config.contains("[filter"))
    })
}
