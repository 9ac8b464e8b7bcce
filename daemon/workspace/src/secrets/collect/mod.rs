//! Collects the secret values of the caller's variables, the workspace's files and git's history into a [`Masker`].

mod extract;
mod git_history;
mod hidden_files;
mod overlay;
mod reader;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use devhelp_base::caller::Caller;
use devhelp_base::config::{Config, key_variables};
use devhelp_proto::bad_input;
use devhelp_proto::limits::MIB;
pub use extract::{in_variable, secret_values_in_file};
pub use git_history::{RunConfined, learn_history};
pub use overlay::{learn_overlay, learn_written};
pub use reader::read_dotenv;
use reader::{Candidate, MAX_DOTENV_BYTES, MAX_FILE_BYTES, TooLarge, learn_file, learn_within_budget};

use super::{Masker, Origin, is_dotenv};
use crate::folders::Folder;
use crate::git::GitDirs;
use crate::index::WorkspaceIndex;

const MAX_SECRET_FILES: usize = 500;
/// A request waits while files are parsed, so each kind of file has a budget.
const SECRET_FILES_BUDGET_BYTES: usize = 4 * MIB;
const OTHER_FILES_BUDGET_BYTES: usize = MIB;

/// Builds the masker for a request, from the caller's variables and the workspace's files.
pub fn build_masker(caller: &Caller, config: &Config, index: &Arc<WorkspaceIndex>) -> Result<Masker> {
    let masker = Masker::for_workspace(index);

    let declared: Vec<&str> = index.catalog.declared_secrets().chain(key_variables(config)).collect();
    for (name, value) in &caller.env {
        let text = value.to_string_lossy();
        if declared.contains(&name.as_str()) {
            masker.learn(&extract::in_declared_variable(&text));
        }
        masker.learn(&in_variable(name, &text));
    }
    // The shell's last failed command is run again and logged, with any password that was typed in it.
    let failed = caller.shell_failure.iter().map(|failure| &failure.command);
    for command in failed.chain(&caller.typed_commands) {
        masker.learn(&extract::in_command(command));
    }

    if let Some(oversized) = learn_workspace(&masker, caller, index) {
        let limit = MAX_DOTENV_BYTES / MIB;
        bad_input!(
            "{} is larger than the limit of {limit} MiB, so its values cannot be masked. Shorten or move it",
            oversized.display()
        );
    }
    Ok(masker)
}

/// Learns the secrets of the files that are new or have changed. Returns a `.env` file that is too large to read, if
/// there is one.
pub fn learn_workspace(masker: &Masker, caller: &Caller, index: &WorkspaceIndex) -> Option<PathBuf> {
    let oversized_dotenv = learn_declared_and_dotenv_files(masker, caller, index);
    learn_other_secret_files(masker, index);
    learn_git_configs(masker, index);
    learn_settings_files(masker, index);
    hidden_files::learn_tracked_hidden_files(masker, index);
    oversized_dotenv
}

/// These files are the likeliest to hold secrets, so no budget applies. Returns a `.env` file that is too large to
/// read.
fn learn_declared_and_dotenv_files(masker: &Masker, caller: &Caller, index: &WorkspaceIndex) -> Option<PathBuf> {
    // A declared secret can be a path, or the name of a variable that holds one.
    let declared_paths = index.catalog.declared_secrets().map(|secret| {
        let path = caller.var(secret).unwrap_or(secret);
        caller.expand(path, &index.root)
    });
    let dotenv_paths = index.secret_paths.iter().filter(|path| is_dotenv(path)).cloned();

    let mut oversized_dotenv = None;
    for file in declared_paths.chain(dotenv_paths).flat_map(file_or_entries) {
        if let Err(TooLarge) = learn_file(masker, &file, Origin::SecretFile, MAX_DOTENV_BYTES)
            && is_dotenv(&file)
        {
            oversized_dotenv = Some(file);
        }
    }
    oversized_dotenv
}

fn learn_other_secret_files(masker: &Masker, index: &WorkspaceIndex) {
    let paths = index.secret_paths.iter().filter(|path| !is_dotenv(path)).cloned();
    let files = paths.flat_map(file_or_entries).take(MAX_SECRET_FILES);
    let candidates = files.map(|path| Candidate {
        path,
        origin: Origin::SecretFile,
    });
    learn_within_budget(masker, candidates, SECRET_FILES_BUDGET_BYTES);
}

fn learn_git_configs(masker: &Masker, index: &WorkspaceIndex) {
    for repository in std::iter::once(&index.root).chain(&index.nested_repositories) {
        let Some(git) = GitDirs::of(repository) else { continue };
        for config in git.configs() {
            // An oversized config is skipped, like any other oversized settings file.
            let _ = learn_file(masker, &config, Origin::Settings, MAX_FILE_BYTES);
        }
    }
}

/// Learns from the files that git ignores, and from the settings files with uncommitted changes.
fn learn_settings_files(masker: &Masker, index: &WorkspaceIndex) {
    let mut candidates = Vec::new();
    for path in index.ignored_files() {
        let origin = origin_of_ignored(&path, index);
        candidates.push(Candidate { path, origin });
    }
    for path in index.uncommitted_settings() {
        let origin = match Origin::of_ignored_file(&path) {
            Origin::Code => Origin::Code,
            _ => Origin::Uncommitted,
        };
        candidates.push(Candidate { path, origin });
    }
    learn_within_budget(masker, candidates, OTHER_FILES_BUDGET_BYTES);
}

/// Like [`Origin::of_ignored_file`], but a file in a build or dependency folder counts as generated.
fn origin_of_ignored(file: &Path, index: &WorkspaceIndex) -> Origin {
    let dir = index.relative(file).parent().unwrap_or(Path::new(""));
    let is_in_generated_folder = dir.iter().any(|name| Folder::named(name).is_some());

    // People keep their own scripts in `bin/` and `build/`.
    let extension = file.extension().unwrap_or_default();
    let is_script = ["sh", "bash", "zsh"].iter().any(|shell| extension == *shell);
    if is_in_generated_folder && !is_script {
        Origin::Generated
    } else {
        Origin::of_ignored_file(file)
    }
}

/// The entries of `path` if it is a directory, and otherwise `path` itself.
fn file_or_entries(path: PathBuf) -> Vec<PathBuf> {
    match std::fs::read_dir(&path) {
        Ok(entries) => entries
            .flatten()
            .take(MAX_SECRET_FILES)
            .map(|entry| entry.path())
            .collect(),
        Err(_) => vec![path],
    }
}

/// Learns the secrets of a file outside the workspace that the user has attached.
pub fn learn_outside_file(masker: &Masker, file: &Path) {
    if file.is_file() {
        let origin = if super::is_settings_file(file) {
            Origin::Settings
        } else {
            Origin::Generated
        };
        let _ = learn_file(masker, file, origin, MAX_FILE_BYTES);
    }
}
