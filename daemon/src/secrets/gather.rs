//! Collects the values that are known to be secret for one request.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::Masker;
use super::values::{SHORTEST, in_file, in_value, looks_secret};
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
    let files = handed_over
        .chain(survey.secret_paths.iter().cloned())
        .flat_map(files_at)
        .take(MOST_FILES)
        .map(|file| (file, true));
    for (file, is_secret) in files.chain(GitDirs::of(&survey.root).map(|git| (git.common.join("config"), false))) {
        likely.extend(in_file(&read_text(&file).unwrap_or_default(), is_secret).map(str::to_owned));
    }
    let mut values = [certain.clone(), likely].concat();
    values.retain(|value| value.len() >= SHORTEST);
    values.sort();
    values.dedup();
    let survey = survey.clone();
    Masker::new(values, move |value| !certain.iter().any(|known| known == value) && is_placeholder(value, &survey))
}

fn files_at(path: PathBuf) -> Vec<PathBuf> {
    let inside =
        std::fs::read_dir(&path).map(|entries| entries.flatten().take(MOST_FILES).map(|entry| entry.path()).collect());
    let mut files: Vec<PathBuf> = inside.unwrap_or(vec![path]);
    files.retain(|file| {
        file.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() <= LARGEST_FILE.into())
    });
    files
}

/// A value that also stands in an ordinary tracked file, as `changethis` does in `.env.example`, is no secret.
fn is_placeholder(value: &str, survey: &Survey) -> bool {
    let digest = blake3::hash(value.as_bytes());
    let known = survey.placeholders.lock().get(&digest).copied();
    let found = known.unwrap_or_else(|| {
        let finder = memchr::memmem::Finder::new(value);
        let mut files = survey.tracked.unchanged_files(LARGEST_FILE).filter(|file| !survey.secret_paths.contains(file));
        files.any(|file| std::fs::read(file).is_ok_and(|content| finder.find(&content).is_some()))
    });
    survey.placeholders.lock().insert(digest, found);
    found
}
