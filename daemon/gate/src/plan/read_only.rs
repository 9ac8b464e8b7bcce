//! Recognises a few commands that only read. They get a read-only mount, which is stricter than a working copy and
//! far quicker to set up.

use std::path::Path;

use devhelp_base::caller::Caller;
use devhelp_base::files::read_text;
use devhelp_proto::command::{Command, Dialect, Mode};
use devhelp_sandbox::spec::git_settings;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::git::config::{self, Entry};
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::shell;

const READ_ONLY_PROGRAMS: [&str; 3] = ["du", "grep", "rg"];
const READ_ONLY_GIT_SUBCOMMANDS: [&str; 8] = [
    "blame",
    "diff",
    "grep",
    "log",
    "ls-files",
    "rev-parse",
    "show",
    "status",
];
/// With one of these options, a read-only git subcommand writes after all.
const WRITING_GIT_OPTIONS: [&str; 2] = ["--output", "--remerge"];

/// A false positive only makes the command fail. It can never change a file.
pub fn is_read_only(command: &Command, index: &WorkspaceIndex, caller: &Caller) -> bool {
    let Some(argv) = literal_argv(command) else {
        return false;
    };
    let words: Vec<&str> = argv.iter().map(String::as_str).collect();
    // On the read-only mount, a hidden file would look like an empty one.
    if index.secret_paths.iter().any(|path| names_file(&words, path)) {
        return false;
    }

    match words.as_slice() {
        ["git", "--no-pager", subcommand, args @ ..] | ["git", subcommand, args @ ..] => {
            READ_ONLY_GIT_SUBCOMMANDS.contains(subcommand)
                && !args.iter().any(|arg| is_writing_git_option(arg))
                && !git_runs_helpers(&index.root, caller)
        }
        [program, ..] => READ_ONLY_PROGRAMS.contains(program),
        [] => false,
    }
}

/// The program and arguments of `command`. Returns `None` for a script that is more than one plain command.
fn literal_argv(command: &Command) -> Option<Vec<String>> {
    match &command.mode {
        Mode::Program { program, args } => Some([std::slice::from_ref(program), args].concat()),
        Mode::Shell(source) => {
            let is_posix = matches!(source.dialect, Dialect::Bash | Dialect::Sh);
            if !is_posix || !source.script.chars().all(is_plain) {
                return None;
            }
            let only_command = shell::parse(&source.script).commands.into_iter().next()?;
            Some(only_command.words)
        }
        _ => None,
    }
}

/// Whether `c` can never start another command, a redirection, a substitution or a glob.
fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || " -_=+.,/:@%^~'\"".contains(c)
}

fn names_file(words: &[&str], path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    words.iter().any(|word| word.contains(&*name))
}

fn is_writing_git_option(arg: &str) -> bool {
    WRITING_GIT_OPTIONS.iter().any(|option| arg.contains(option))
}

/// Whether git may run a filter or a diff driver. Such helpers, like that of LFS, write even for a status or a diff.
fn git_runs_helpers(root: &Path, caller: &Caller) -> bool {
    let Some(git) = GitDirs::of(root) else {
        return false;
    };
    if git.common.join("lfs").exists() {
        return true;
    }

    let repository_config = read_text(&git.common.join("config")).unwrap_or_default();
    // The repository's includes are not followed, so any of them could name a helper.
    if may_have_entry(&repository_config, |entry| entry.is_include() || is_helper(entry)) {
        return true;
    }

    let Some(home) = caller.home() else {
        return false;
    };
    git_settings(home, caller)
        .iter()
        .any(|file| may_have_entry(&file.content, is_helper))
}

/// A config that cannot be parsed may have any entry, since git might still accept it.
fn may_have_entry(config_text: &str, is_wanted: fn(&Entry) -> bool) -> bool {
    match config::parse(config_text) {
        Some(entries) => entries.iter().any(is_wanted),
        None => true,
    }
}

fn is_helper(entry: &Entry) -> bool {
    match entry.section.as_str() {
        // Nearly everyone has the LFS filter configured, and few repositories use it.
        "filter" => entry.subsection.as_deref() != Some("lfs"),
        "diff" => entry.subsection.is_some() || entry.key == "external",
        _ => false,
    }
}
