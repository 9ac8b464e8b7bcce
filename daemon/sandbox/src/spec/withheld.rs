//! What a command gets in place of secrets: variables and `.env` files with the same names and settings, and a
//! placeholder for each secret. Without them it would fall back to some default, and act on the wrong thing in silence.

use std::collections::HashSet;
use std::path::PathBuf;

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
        let is_proxy = name.to_ascii_uppercase().ends_with("_PROXY");
        if value.is_empty()
            || profile.secrets.contains(name)
            || in_dotenv.contains(name)
            || (is_proxy && profile.permissions.network)
        {
            continue;
        }
        let text = value.to_string_lossy();
        let shown = if provider_keys.contains(&name.as_str()) {
            Some(PLACEHOLDER.to_owned())
        } else if !is_confined {
            None
        } else if declared.contains(&name.as_str()) && !text.contains("://") && !is_path(&text) {
            Some(PLACEHOLDER.to_owned())
        } else {
            stand_in::variable(name, &text, inputs.masker)
        };
        if let Some(shown) = shown {
            *value = shown.into();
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

/// Turns each hidden `.env`, `.envrc` and `.npmrc` into a stand-in, where there are mounts to do it with. They stay in
/// `cell.hidden`, so that nothing is ever applied over the real ones.
pub fn put_stand_ins(inputs: &SandboxInputs, walls: &mut SandboxSpec) {
    let (Some(namespaces), Ok(secret_files)) = (&mut walls.namespaces, &inputs.index.secret_files) else {
        return;
    };
    let mut shown = HashSet::new();
    for path in walls.hidden.iter().filter(|path| has_stand_in(path)) {
        let Ok(inside) = path.strip_prefix(&inputs.index.root) else {
            continue;
        };
        if inside.parent().is_some_and(|dir| secret_files.covers(dir, true)) {
            continue;
        }
        let Ok(text) = read_dotenv(path) else { continue };
        let hides_all = secret_files.is_configured(inside);
        let text = match (path.ends_with(".npmrc"), hides_all) {
            (true, true) => continue,
            (true, false) => without_credentials(&text),
            (false, _) => stand_in::dotenv(&text, hides_all, inputs.masker),
        };
        namespaces.stand_ins.push((path.clone(), text));
        shown.insert(path.clone());
    }
    walls.hidden.retain(|path| !shown.contains(path));
}

/// `git add -A` would commit a stand-in that git does not ignore, and `git stash -u` would keep it as the real one.
pub fn make_git_ignore_stand_ins(inputs: &SandboxInputs, run_dir: &mut RunDir, walls: &mut SandboxSpec) {
    let unignored = unignored_stand_ins(inputs.index, walls);
    let Some(namespaces) = &mut walls.namespaces else {
        return;
    };
    if !unignored.is_empty()
        && let Some(git) = GitDirs::of(&inputs.index.root)
    {
        let exclude = git.common.join("info/exclude");
        let mut rules = read_text(&exclude).unwrap_or_default();
        for path in unignored
            .into_iter()
            .filter_map(|path| path.strip_prefix(&inputs.index.root).ok())
        {
            let pattern = path
                .to_string_lossy()
                .replace('\\', "\\\\")
                .replace('[', "\\[")
                .replace('*', "\\*");
            rules += &format!("\n/{pattern}\n");
        }
        run_dir.hidden.push(exclude.clone());
        namespaces.stand_ins.push((exclude, rules));
    }
}

/// The secret files to whose stand-in a command has written something new. Call once it has ended.
pub fn edited_stand_ins(run_dir: &RunDir, walls: &SandboxSpec) -> Vec<PathBuf> {
    let mut edited = Vec::new();
    for (path, text) in walls.namespaces.iter().flat_map(|namespaces| &namespaces.stand_ins) {
        let in_view = run_dir
            .layers
            .iter()
            .find_map(|layer| Some(layer.upper.join(path.strip_prefix(&layer.real).ok()?)));
        let is_edited = |file: PathBuf| file.is_file() && std::fs::read(file).is_ok_and(|now| now != text.as_bytes());
        if has_stand_in(path) && in_view.is_some_and(is_edited) {
            edited.push(path.clone());
        }
    }
    edited
}

pub fn unignored_stand_ins<'a>(index: &'a WorkspaceIndex, walls: &SandboxSpec) -> Vec<&'a PathBuf> {
    let shown = || walls.namespaces.iter().flat_map(|namespaces| &namespaces.stand_ins);
    index
        .unignored_stand_ins
        .iter()
        .filter(|path| shown().any(|(shown, _)| shown == *path))
        .collect()
}

/// A tracked file is left in place for git's sake, and its content is masked. A command that is about such a file
/// could print it in a form that no mask knows, so that one does without it, unless it is git's.
pub fn hide_named_files(inputs: &SandboxInputs, command: &str, run_dir: &mut RunDir, launch: &mut Launch) {
    let words: HashSet<&str> = command
        .split(|c: char| c.is_whitespace() || "/\"'`;|&<>()=,".contains(c))
        .collect();
    let Some(walls) = launch.spec.as_mut().filter(|_| !words.contains("git")) else {
        return;
    };
    let is_named = |path: &&PathBuf| words.contains(&*path.file_name().unwrap_or_default().to_string_lossy());
    let named: Vec<PathBuf> = inputs
        .index
        .tracked_hidden()
        .filter(is_named)
        .filter(|it| it.is_file())
        .cloned()
        .collect();
    if named.is_empty() {
        return;
    }
    walls.hidden.extend(named.iter().cloned());
    run_dir.hidden.extend(named);
    // If a script does run git, that must fail, and not take the file for deleted.
    launch.env.retain(|(name, _)| name != "GIT_INDEX_FILE");
    launch
        .env
        .push(("GIT_INDEX_FILE".to_owned(), "/dev/null/a-tracked-file-is-hidden".into()));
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
        let has_placeholder = |text: &str| text.contains(PLACEHOLDER);
        let variables = launch
            .env
            .iter()
            .filter(|(_, value)| has_placeholder(&value.to_string_lossy()));
        let names = |text: &str| {
            let lines = text.lines().filter(|line| has_placeholder(line));
            lines.flat_map(names_in_dotenv).map(str::to_owned).collect()
        };
        let hidden = launch.spec.iter().flat_map(|walls| &walls.hidden);
        Self {
            variables: variables.map(|(name, _)| name.clone()).collect(),
            stand_ins: dotenv_stand_ins(launch)
                .map(|(path, text)| (path.clone(), names(text)))
                .collect(),
            files: hidden.filter(|path| path.starts_with(&index.root)).cloned().collect(),
        }
    }
}

pub(super) fn dotenv_stand_ins(launch: &Launch) -> impl Iterator<Item = &(PathBuf, String)> {
    let all = launch
        .spec
        .iter()
        .flat_map(|walls| &walls.namespaces)
        .flat_map(|namespaces| &namespaces.stand_ins);
    all.filter(|(path, text)| has_stand_in(path) && text.contains(PLACEHOLDER))
}
