//! What a command gets in place of secrets: variables and `.env` files with the same names and settings, and a
//! placeholder for each secret.
//! Without them a command would fall back to a default, and silently act on the wrong thing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use devhelp_base::caller::Environment;
use devhelp_base::config::key_variables;
use devhelp_base::files::read_text;
use devhelp_workspace::git::GitDirs;
use devhelp_workspace::index::WorkspaceIndex;
use devhelp_workspace::secrets::stand_in::names_in_dotenv;
use devhelp_workspace::secrets::{
    PLACEHOLDER, has_stand_in, is_dotenv, is_path, read_dotenv, stand_in, without_credentials,
};

use super::{CommandProfile, RunDir, SandboxInputs};
use crate::process::{Launch, SandboxSpec};

/// Set to an impossible path while a tracked file is hidden.
pub(crate) const GIT_INDEX_VARIABLE: &str = "GIT_INDEX_FILE";

/// An unconfined command loses only the keys of model providers.
pub fn replace_secret_variables(
    env: &mut Environment,
    inputs: &SandboxInputs,
    is_confined: bool,
    profile: &CommandProfile,
) {
    let provider_keys = key_variables(inputs.config);
    let declared: Vec<&str> = inputs.index.catalog.declared_secrets().collect();
    // A variable overrides the `.env` file's, so a task that got only the file would act on another database.
    let in_dotenv = if profile.dotenv {
        dotenv_names(inputs.index)
    } else {
        HashSet::new()
    };

    for (name, value) in env {
        let is_needed_proxy = profile.permissions.network && name.to_ascii_uppercase().ends_with("_PROXY");
        let is_granted = profile.secrets.contains(name) || in_dotenv.contains(name) || is_needed_proxy;
        if value.is_empty() || is_granted {
            continue;
        }
        if provider_keys.contains(&name.as_str()) {
            *value = PLACEHOLDER.into();
            continue;
        }
        if !is_confined {
            continue;
        }
        let text = value.to_string_lossy();
        if declared.contains(&name.as_str()) && !text.contains("://") && !is_path(&text) {
            *value = PLACEHOLDER.into();
        } else if let Some(replacement) = stand_in::variable(name, &text, inputs.masker) {
            *value = replacement.into();
        }
    }
}

fn dotenv_names(index: &WorkspaceIndex) -> HashSet<String> {
    let mut names = HashSet::new();
    for file in index.secret_paths.iter().filter(|path| is_dotenv(path)) {
        names.extend(names_in_dotenv(&read_dotenv(file).unwrap_or_default()).map(str::to_owned));
    }
    names
}

/// Turns each hidden `.env`, `.envrc` and `.npmrc` into a stand-in, if the sandbox has mounts or a copy to do that with.
///
/// The files stay in [`RunDir::hidden`], so that nothing is ever applied over the real ones.
pub fn put_stand_ins(inputs: &SandboxInputs, spec: &mut SandboxSpec) {
    let candidates: Vec<PathBuf> = spec.hidden.iter().filter(|path| has_stand_in(path)).cloned().collect();
    let Some(stand_ins) = spec.stand_ins_mut() else { return };
    let mut replaced = HashSet::new();
    for path in candidates {
        if let Some(content) = stand_in_content(&path, inputs) {
            stand_ins.push((path.clone(), content));
            replaced.insert(path);
        }
    }
    spec.hidden.retain(|path| !replaced.contains(path));
}

/// `None` if the file has to stay hidden.
fn stand_in_content(path: &Path, inputs: &SandboxInputs) -> Option<String> {
    let secret_files = inputs.index.secret_files.as_ref().ok()?;
    let relative = path.strip_prefix(&inputs.index.root).ok()?;
    let is_in_secret_dir = relative.parent().is_some_and(|dir| secret_files.covers(dir, true));
    if is_in_secret_dir {
        return None;
    }

    let stored = if path.exists() {
        path.to_owned()
    } else {
        inputs.index.tree.locate(path).filter(|stored| !stored.is_symlink())?
    };
    let text = read_dotenv(&stored).ok()?;
    let hides_all_values = secret_files.matches_hidden_pattern(relative);
    if !path.ends_with(".npmrc") {
        return Some(stand_in::dotenv(&text, hides_all_values, inputs.masker));
    }
    if hides_all_values {
        return None;
    }
    Some(without_credentials(&text))
}

/// `git add -A` would commit a stand-in that git does not ignore, and `git stash -u` would keep it as the real file.
pub fn make_git_ignore_stand_ins(inputs: &SandboxInputs, run_dir: &mut RunDir, spec: &mut SandboxSpec) {
    let unignored = unignored_stand_ins(inputs.index, spec);
    if unignored.is_empty() {
        return;
    }
    let Some(stand_ins) = spec.stand_ins_mut() else { return };
    let Some(git) = GitDirs::of(&inputs.index.root) else {
        return;
    };

    let exclude_file = git.common.join("info/exclude");
    let mut rules = read_text(&exclude_file).unwrap_or_default();
    for path in unignored {
        if let Ok(relative) = path.strip_prefix(&inputs.index.root) {
            rules += &format!("\n/{}\n", escape_for_gitignore(relative));
        }
    }
    run_dir.hidden.push(exclude_file.clone());
    stand_ins.push((exclude_file, rules));
}

fn escape_for_gitignore(path: &Path) -> String {
    path.to_string_lossy()
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace('*', "\\*")
}

/// The secret files whose stand-in a command has edited. Call this after the command has ended.
pub fn edited_stand_ins(run_dir: &RunDir, spec: &SandboxSpec) -> Vec<PathBuf> {
    let mut edited = Vec::new();
    for (path, original) in spec.stand_ins() {
        if has_stand_in(path)
            && let Some(written) = run_dir.upper_path(path)
            && written.is_file()
            && std::fs::read(written).is_ok_and(|content| content != original.as_bytes())
        {
            edited.push(path.clone());
        }
    }
    edited
}

/// The stand-ins in `spec` that git would list as untracked files.
pub fn unignored_stand_ins<'a>(index: &'a WorkspaceIndex, spec: &SandboxSpec) -> Vec<&'a PathBuf> {
    index
        .unignored_stand_ins
        .iter()
        .filter(|path| spec.stand_ins().iter().any(|(stand_in, _)| stand_in == *path))
        .collect()
}

/// Hides the tracked secret files that `command` names, unless it mentions git.
///
/// A tracked file normally stays visible for git's sake, and its content is masked in the output. But a command that
/// names the file could print it in a form that masking does not recognise.
pub fn hide_named_files(inputs: &SandboxInputs, command: &str, run_dir: &mut RunDir, launch: &mut Launch) {
    let Some(spec) = &mut launch.spec else { return };
    let words: HashSet<&str> = command
        .split(|c: char| c.is_whitespace() || "/\"'`;|&<>()=,".contains(c))
        .collect();
    if words.contains("git") {
        return;
    }

    let mut named = Vec::new();
    for path in inputs.index.tracked_hidden() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if words.contains(&*name) && path.is_file() {
            named.push(path.clone());
        }
    }
    if named.is_empty() {
        return;
    }
    spec.hidden.extend(named.iter().cloned());
    run_dir.hidden.extend(named);

    // If a script does run git, git must fail, and not conclude that the file was deleted.
    launch.env.retain(|(name, _)| name != GIT_INDEX_VARIABLE);
    launch.env.push((
        GIT_INDEX_VARIABLE.to_owned(),
        "/dev/null/a-tracked-file-is-hidden".into(),
    ));
}

/// What a command did not get.
#[derive(Default)]
pub struct Withheld {
    pub variables: Vec<String>,
    /// Each `.env` file that was a stand-in, with the variables that had a placeholder.
    pub stand_ins: Vec<(PathBuf, Vec<String>)>,
    /// The workspace's files that were absent or unreadable.
    pub files: Vec<PathBuf>,
}

impl Withheld {
    pub fn from(launch: &Launch, index: &WorkspaceIndex) -> Self {
        let variables = launch
            .env
            .iter()
            .filter(|(_, value)| value.to_string_lossy().contains(PLACEHOLDER))
            .map(|(name, _)| name.clone())
            .collect();
        let stand_ins = stand_ins_with_placeholders(launch)
            .map(|(path, text)| (path.clone(), names_with_placeholder(text)))
            .collect();
        let hidden = launch.spec.iter().flat_map(|spec| &spec.hidden);
        let files = hidden.filter(|path| path.starts_with(&index.root)).cloned().collect();
        Self {
            variables,
            stand_ins,
            files,
        }
    }
}

fn names_with_placeholder(dotenv: &str) -> Vec<String> {
    dotenv
        .lines()
        .filter(|line| line.contains(PLACEHOLDER))
        .flat_map(names_in_dotenv)
        .map(str::to_owned)
        .collect()
}

/// The stand-ins for secret files that contain a placeholder, each with its content.
pub(super) fn stand_ins_with_placeholders(launch: &Launch) -> impl Iterator<Item = &(PathBuf, String)> {
    let stand_ins = launch.spec.iter().flat_map(SandboxSpec::stand_ins);
    stand_ins.filter(|(path, text)| has_stand_in(path) && text.contains(PLACEHOLDER))
}
