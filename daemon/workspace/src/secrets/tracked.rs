//! Tells whether a text stands in one of the repository's ordinary tracked files.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use aho_corasick::AhoCorasick;

use super::Known;
use crate::index::WorkspaceIndex;

const LARGEST_FILE: u32 = 256 << 10;

/// One answer for each of `texts`, which are values of `known` or of `sets`. It takes reading every file, so the values
/// that may be asked about later are settled too, and no set causes more than one reading.
pub fn stand_in_tracked_files(
    index: &WorkspaceIndex,
    texts: &[&[u8]],
    known: &Known,
    sets: &[Arc<Known>],
) -> Vec<bool> {
    /// Of a larger set, the shortest values are the ones that code has too. The others count as secret.
    const MOST_OF_A_SET: usize = 50_000;
    let is_open = |text: &&[u8]| !index.placeholders.lock().contains_key(&blake3::hash(text));
    let is_searched = |set: &Arc<Known>| index.searched_sets.lock().iter().any(|other| Arc::ptr_eq(other, set));
    let mut open: HashSet<&[u8]> = texts.iter().copied().filter(is_open).collect();
    let due: Vec<&Arc<Known>> = sets
        .iter()
        .filter(|set| !is_searched(set) && open.iter().any(|text| set.contains(text)))
        .collect();
    if !due.is_empty() || open.iter().any(|text| known.contains(text)) {
        open.extend(known.values().map(|(value, _)| value).filter(is_open));
        for set in &due {
            let mut values: Vec<&[u8]> = set.values().map(|(value, _)| value).collect();
            values.sort_by_key(|value| value.len());
            open.extend(values.into_iter().take(MOST_OF_A_SET));
        }
        let open = Vec::from_iter(open);
        let found = tokio::task::block_in_place(|| search(index, &open, index.tracked.unchanged_files(LARGEST_FILE)));
        index
            .placeholders
            .lock()
            .extend(open.iter().map(|text| blake3::hash(text)).zip(found));
        index.searched_sets.lock().extend(due.into_iter().cloned());
    }
    let settled = index.placeholders.lock();
    texts
        .iter()
        .map(|text| settled.get(&blake3::hash(text)) == Some(&true))
        .collect()
}

/// The variables among `names` that the project's code or settings mention. Docs, examples and CI files do not count,
/// since no run reads them. A failed run waits for this, so in a very large repository it does not read everything.
pub fn used_by_code(index: &WorkspaceIndex, names: &[&String]) -> Vec<String> {
    const MOST_FILES: usize = 3000;
    const NOT_RUN: [&str; 7] = ["md", "mdx", "rst", "txt", "example", "sample", "template"];
    let is_code = |file: &PathBuf| {
        let inside = file.strip_prefix(&index.root).unwrap_or(file);
        let is_ci = [".github", ".gitlab-ci.yml", ".circleci"]
            .iter()
            .any(|top| inside.starts_with(top));
        !is_ci
            && !inside
                .extension()
                .is_some_and(|extension| NOT_RUN.iter().any(|known| extension == *known))
    };
    if names.is_empty() {
        return Vec::new();
    }
    let texts: Vec<&[u8]> = names.iter().map(|name| name.as_bytes()).collect();
    let files = index
        .tracked
        .unchanged_files(LARGEST_FILE)
        .filter(is_code)
        .take(MOST_FILES);
    let found = tokio::task::block_in_place(|| search(index, &texts, files));
    names
        .iter()
        .zip(found)
        .filter(|(_, is_found)| *is_found)
        .map(|(name, _)| name.to_string())
        .collect()
}

fn search(index: &WorkspaceIndex, texts: &[&[u8]], files: impl Iterator<Item = PathBuf>) -> Vec<bool> {
    let mut found = vec![false; texts.len()];
    let (Ok(finder), Ok(secret_files)) = (AhoCorasick::new(texts), &index.secret_files) else {
        return found;
    };
    for file in files {
        let content = std::fs::read(&file).unwrap_or_default();
        if !finder.is_match(&content) || secret_files.covers(file.strip_prefix(&index.root).unwrap_or(&file), false) {
            continue;
        }
        finder
            .find_overlapping_iter(&content)
            .for_each(|place| found[place.pattern()] = true);
        if !found.contains(&false) {
            break;
        }
    }
    found
}
