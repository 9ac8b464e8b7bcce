//! Searches the repository's ordinary tracked files. A value that is committed in one is a placeholder, not a secret.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use parking_lot::Mutex;

use super::mask::ValueSet;
use crate::index::WorkspaceIndex;

const MAX_FILE_BYTES: u32 = 256 << 10;

/// The results of earlier searches in one workspace.
#[derive(Default)]
pub struct TrackedSearchCache {
    /// Whether a value appears in a tracked file, by the value's hash.
    results: Mutex<HashMap<blake3::Hash, bool>>,
    /// The shared sets whose values have been searched for.
    searched_sets: Mutex<Vec<Arc<ValueSet>>>,
}

impl TrackedSearchCache {
    fn has_result(&self, text: &[u8]) -> bool {
        self.results.lock().contains_key(&blake3::hash(text))
    }

    fn has_searched(&self, set: &Arc<ValueSet>) -> bool {
        self.searched_sets.lock().iter().any(|other| Arc::ptr_eq(other, set))
    }
}

/// Whether each of `texts`, which are members of `values` or of `sets`, appears in a tracked file.
///
/// A search reads every file. So it also covers the values that may be asked about later, and no set is searched twice.
pub fn appear_in_tracked_files(
    index: &WorkspaceIndex,
    texts: &[&[u8]],
    values: &ValueSet,
    sets: &[Arc<ValueSet>],
) -> Vec<bool> {
    let cache = &index.tracked_search_cache;
    let mut unresolved: HashSet<&[u8]> = texts.iter().copied().filter(|text| !cache.has_result(text)).collect();
    let sets_to_search: Vec<&Arc<ValueSet>> = sets
        .iter()
        .filter(|set| !cache.has_searched(set) && unresolved.iter().any(|text| set.contains(text)))
        .collect();

    if !sets_to_search.is_empty() || unresolved.iter().any(|text| values.contains(text)) {
        for (value, _) in values.iter() {
            if !cache.has_result(value) {
                unresolved.insert(value);
            }
        }
        for set in &sets_to_search {
            unresolved.extend(shortest_values(set));
        }

        let wanted = Vec::from_iter(unresolved);
        let found =
            tokio::task::block_in_place(|| search(index, &wanted, index.tracked.unchanged_files(MAX_FILE_BYTES)));
        let hashes = wanted.iter().map(|text| blake3::hash(text));
        cache.results.lock().extend(hashes.zip(found));
        cache.searched_sets.lock().extend(sets_to_search.into_iter().cloned());
    }

    let results = cache.results.lock();
    texts
        .iter()
        .map(|text| results.get(&blake3::hash(text)) == Some(&true))
        .collect()
}

/// In a very large set, the shortest values are the ones that code has too. The others count as secret without a
/// search.
fn shortest_values(set: &ValueSet) -> Vec<&[u8]> {
    const MAX_VALUES: usize = 50_000;

    let mut values: Vec<&[u8]> = set.iter().map(|(value, _)| value).collect();
    values.sort_by_key(|value| value.len());
    values.truncate(MAX_VALUES);
    values
}

/// The variables among `names` that the project's code or settings mention.
pub fn used_by_code(index: &WorkspaceIndex, names: &[&String]) -> Vec<String> {
    /// The report of a failed run waits for this search, so it does not read all of a very large repository.
    const MAX_FILES: usize = 3000;

    if names.is_empty() {
        return Vec::new();
    }
    let texts: Vec<&[u8]> = names.iter().map(|name| name.as_bytes()).collect();
    let files = index
        .tracked
        .unchanged_files(MAX_FILE_BYTES)
        .filter(|file| is_read_at_run_time(index.relative(file)))
        .take(MAX_FILES);
    let found = tokio::task::block_in_place(|| search(index, &texts, files));

    let mut used = Vec::new();
    for (name, is_found) in names.iter().zip(found) {
        if is_found {
            used.push(name.to_string());
        }
    }
    used
}

/// Docs, examples and CI files may mention a variable, but no local run reads them.
fn is_read_at_run_time(relative: &Path) -> bool {
    const CI_PATHS: [&str; 3] = [".github", ".gitlab-ci.yml", ".circleci"];
    const DOC_EXTENSIONS: [&str; 7] = ["md", "mdx", "rst", "txt", "example", "sample", "template"];

    let extension = relative.extension().unwrap_or_default();
    let is_ci = CI_PATHS.iter().any(|ci_path| relative.starts_with(ci_path));
    let is_doc = DOC_EXTENSIONS.iter().any(|doc| extension == *doc);
    !is_ci && !is_doc
}

/// Whether each of `texts` appears in any of `files` that is not a secret file.
fn search(index: &WorkspaceIndex, texts: &[&[u8]], files: impl Iterator<Item = PathBuf>) -> Vec<bool> {
    let mut found = vec![false; texts.len()];
    let Ok(finder) = AhoCorasick::new(texts) else {
        return found;
    };
    let Ok(secret_files) = &index.secret_files else {
        return found;
    };

    for file in files {
        let content = std::fs::read(&file).unwrap_or_default();
        if !finder.is_match(&content) || secret_files.covers(index.relative(&file), false) {
            continue;
        }
        for occurrence in finder.find_overlapping_iter(&content) {
            found[occurrence.pattern()] = true;
        }
        if !found.contains(&false) {
            break;
        }
    }
    found
}
