//! Each runner's own way to select tests. The targets of one call are all tests, or all files and folders.

pub mod build_systems;
pub mod cargo;
pub mod compiled;
pub mod javascript;
pub mod scripting;

use super::declarations::Test;
use super::language::{Language, is_test_file};
use super::launch::Launch;
use super::lookup::Target;
use super::{Repository, is_below};

fn unique(items: impl IntoIterator<Item = String>) -> Vec<String> {
    indexmap::IndexSet::<String>::from_iter(items).into_iter().collect()
}

fn paths(launch: &Launch, targets: &[Target]) -> Vec<String> {
    unique(targets.iter().map(|target| launch.relative(&target.path)))
}

fn tests(targets: &[Target]) -> impl Iterator<Item = &Test> {
    targets.iter().filter_map(|target| target.test.as_ref())
}

/// The targets' files, for a runner that takes no folder.
fn files(repository: &Repository, targets: &[Target]) -> Vec<String> {
    let mut files = Vec::new();
    for target in targets {
        if target.is_folder() {
            let is_alike = |file: &str| Language::of(file) == Language::of(&target.file) && is_test_file(file);
            let below = repository.files_where(|file| is_below(file, &target.path) && is_alike(file));
            files.extend(below.into_iter().map(str::to_owned));
        } else {
            files.push(target.file.clone());
        }
    }
    unique(files)
}

/// Escapes only what every dialect accepts escaped. A leading dash is bracketed, so that it starts no option.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '-' if escaped.is_empty() => escaped += "[-]",
            '\\' | '^' | '$' | '.' | '|' | '?' | '*' | '+' | '(' | ')' | '[' | ']' | '{' | '}' => {
                escaped.extend(['\\', c])
            }
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A regular expression for any of `patterns`, to which an anchor can be added.
fn any_of(patterns: impl IntoIterator<Item = String>) -> String {
    match &unique(patterns)[..] {
        [only] => only.clone(),
        several => format!("({})", several.join("|")),
    }
}
