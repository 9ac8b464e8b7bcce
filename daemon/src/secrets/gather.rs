//! Collects the values that are known to be secret for one request.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use devhelp_proto::bad_input;

use super::values::{SHORTEST, in_file, in_value, looks_secret};
use super::{Masker, is_dotenv};
use crate::caller::Caller;
use crate::config::Config;
use crate::model::key_variables;
use crate::survey::{GitDirs, Survey};
use crate::workspace::read_text;

const MOST_FILES: usize = 500;
const LARGEST_FILE: u32 = 256 << 10;

pub fn gather(caller: &Caller, config: &Config, survey: &Arc<Survey>) -> Result<Masker> {
    let declared: Vec<&str> = survey.catalog.declared_secrets().collect();
    let named = [key_variables(config), declared.clone()].concat();
    let (mut certain, mut likely) = (Vec::new(), Vec::new());
    for (name, value) in &caller.env {
        let is_named = named.contains(&name.as_str());
        let values = if is_named { &mut certain } else { &mut likely };
        values.extend(in_value(is_named || looks_secret(name), &value.to_string_lossy()).map(str::to_owned));
    }
    let handed_over = declared.iter().map(|secret| caller.expand(caller.var(secret).unwrap_or(secret), &survey.root));
    let (dotenvs, others): (Vec<_>, Vec<_>) = survey.secret_paths.iter().cloned().partition(|path| is_dotenv(path));
    let settings = handed_over.chain(dotenvs).flat_map(files_at);
    // What a team hides can be a whole data set.
    let is_small = |file: &PathBuf| file.metadata().is_ok_and(|metadata| metadata.len() <= LARGEST_FILE.into());
    let mut seen = HashSet::new();
    let others = others.into_iter().flat_map(files_at).filter(|file| is_small(file) && seen.insert(file.clone()));
    let git_configs = GitDirs::of(&survey.root).map(|git| git.configs()).unwrap_or_default();
    let files = settings.chain(others.take(MOST_FILES)).map(|file| (file, true));
    for (file, is_secret) in files.chain(git_configs.into_iter().map(|config| (config, false))) {
        let text = match read_text(&file) {
            Err(error) if error.kind() == ErrorKind::FileTooLarge && is_dotenv(&file) => {
                bad_input!("{} is {error}, so its values cannot be masked. Shorten or move it", file.display())
            }
            text => text.unwrap_or_default(),
        };
        likely.extend(in_file(&text, is_secret).flat_map(|value| [value.to_owned(), value.replace("\\\"", "\"")]));
    }
    let mut values = [certain.clone(), likely].concat();
    values.retain(|value| value.len() >= SHORTEST);
    values.sort();
    values.dedup();
    let (survey, doubtful) =
        (survey.clone(), Vec::from_iter(values.iter().filter(|value| !certain.contains(value)).cloned()));
    Masker::new(values, move |value| {
        doubtful.iter().any(|known| known == value) && is_placeholder(value, &doubtful, &survey)
    })
}

fn files_at(path: PathBuf) -> Vec<PathBuf> {
    let inside =
        std::fs::read_dir(&path).map(|entries| entries.flatten().take(MOST_FILES).map(|entry| entry.path()).collect());
    let mut files: Vec<PathBuf> = inside.unwrap_or(vec![path]);
    files.retain(|file| file.is_file());
    files
}

/// A value that also stands in an ordinary tracked file, as `changethis` does in `.env.example`, is no secret.
/// That takes reading them all, so `all` the values are settled together.
fn is_placeholder(value: &str, all: &[String], survey: &Survey) -> bool {
    let digest = |value: &str| blake3::hash(value.as_bytes());
    if let Some(known) = survey.placeholders.lock().get(&digest(value)) {
        return *known;
    }
    let Ok(finder) = AhoCorasick::new(all) else { return false };
    let (secret_files, mut found) = (HashSet::<&PathBuf>::from_iter(&survey.secret_paths), vec![false; all.len()]);
    tokio::task::block_in_place(|| {
        for file in survey.tracked.unchanged_files(LARGEST_FILE).filter(|file| !secret_files.contains(file)) {
            let content = std::fs::read(file).unwrap_or_default();
            finder.find_overlapping_iter(&content).for_each(|place| found[place.pattern()] = true);
            if !found.contains(&false) {
                break;
            }
        }
    });
    let mut placeholders = survey.placeholders.lock();
    placeholders.extend(all.iter().map(|value| digest(value)).zip(found));
    placeholders[&digest(value)]
}
