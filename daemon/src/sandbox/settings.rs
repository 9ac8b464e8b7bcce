//! The user's settings files, as a confined command sees them: without their credentials.

use std::path::{Path, PathBuf};

use super::toolchains::HOME_SETTINGS;
use crate::caller::Caller;
use crate::secrets::without_credentials;
use crate::workspace::read_text;

const MOST_OF_GIT: usize = 100;
const OF_GIT: [&str; 2] = [".gitconfig", ".config/git/config"];

/// A file shown with other content than it has.
pub struct StandIn {
    pub path: PathBuf,
    pub content: String,
    pub differs: bool,
}

pub fn in_home(home: &Path, caller: &Caller) -> Vec<StandIn> {
    let mut settings = git_settings(home, caller);
    let is_new = |other: &StandIn| settings.iter().all(|known| known.path != other.path);
    let others: Vec<_> = named(&HOME_SETTINGS, home, caller).into_iter().filter(is_new).collect();
    settings.extend(others);
    settings
}

/// The user's own, and every file in the home directory that they name.
pub fn git_settings(home: &Path, caller: &Caller) -> Vec<StandIn> {
    let (mut settings, mut next) = (named(&OF_GIT, home, caller), 0);
    while let Some(paths) = settings.get(next).map(|known| named_by_git(known, home)) {
        for path in paths {
            if settings.len() < MOST_OF_GIT && settings.iter().all(|known| known.path != path) {
                settings.extend(stand_in(&path, path.clone()));
            }
        }
        next += 1;
    }
    settings
}

fn named(names: &[&str], home: &Path, caller: &Caller) -> Vec<StandIn> {
    let config_home = caller.var("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let source = |name: &str| name.strip_prefix(".config/").map_or(home.join(name), |inside| config_home.join(inside));
    names.iter().filter_map(|name| stand_in(&source(name), home.join(name))).collect()
}

/// Git's settings name more files, which often hold the user's name or what to ignore.
fn named_by_git(settings: &StandIn, home: &Path) -> Vec<PathBuf> {
    const NAMING: [&str; 4] = ["path", "excludesfile", "attributesfile", "ignorerevsfile"];
    let lines = settings.content.lines().filter_map(|line| line.split_once('='));
    let values =
        lines.filter(|(name, _)| NAMING.contains(&&*name.trim().to_lowercase())).map(|(_, value)| value.trim());
    let paths = values.filter_map(|value| match value.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => value.split(['#', ';']).next().map(str::trim),
    });
    let place =
        |path: &str| path.strip_prefix("~/").map_or(settings.path.with_file_name(path), |inside| home.join(inside));
    paths.map(place).filter(|path| path.starts_with(home)).collect()
}

pub fn stand_in(source: &Path, path: PathBuf) -> Option<StandIn> {
    let text = read_text(source).ok()?;
    let content = without_credentials(&text);
    Some(StandIn { path, differs: content != text, content })
}
