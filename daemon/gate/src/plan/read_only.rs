//! Recognises a few commands that only look. They get a read-only mount, which is stricter than a copy and far quicker.

use std::path::{Path, PathBuf};

use devhelp_base::caller::Caller;
use devhelp_base::files::read_text;
use devhelp_proto::command::{Command, Dialect, Mode};
use devhelp_sandbox::spec::git_settings;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::index::WorkspaceIndex;

const PROGRAMS: [&str; 3] = ["du", "grep", "rg"];
const OF_GIT: [&str; 8] = [
    "blame",
    "diff",
    "grep",
    "log",
    "ls-files",
    "rev-parse",
    "show",
    "status",
];

/// A wrong yes costs a failed command, and never a changed file.
pub fn is_read_only(command: &Command, index: &WorkspaceIndex, caller: &Caller) -> bool {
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
    // Here a hidden file would pass for an empty one.
    let is_named = |secret: &PathBuf| {
        let name = secret.file_name().unwrap_or_default().to_string_lossy();
        words.iter().any(|word| word.contains(&*name))
    };
    match &words[..] {
        _ if index.secret_paths.iter().any(is_named) => false,
        ["git", "--no-pager", action, rest @ ..] | ["git", action, rest @ ..] if OF_GIT.contains(action) => {
            !rest
                .iter()
                .any(|word| word.contains("--output") || word.contains("--remerge"))
                && !runs_helpers(&index.root, caller)
        }
        [program, ..] => PROGRAMS.contains(program),
        [] => false,
    }
}

/// Filters and diff drivers, such as LFS's, write even for a status or a diff.
fn runs_helpers(root: &Path, caller: &Caller) -> bool {
    let Some(git) = GitDirs::of(root) else { return false };
    let names_helper = |settings: &str| {
        // Nearly everyone has LFS's filter set, and few repositories use it.
        let settings = settings.replace("[filter \"lfs\"]", "");
        ["[filter", "[diff \"", "external"]
            .iter()
            .any(|mark| settings.contains(mark))
    };
    let own = read_text(&git.common.join("config")).unwrap_or_default();
    let mut of_user = caller.home().into_iter().flat_map(|home| git_settings(home, caller));
    git.common.join("lfs").exists()
        || own.contains("[include")
        || names_helper(&own)
        || of_user.any(|settings| names_helper(&settings.content))
}
