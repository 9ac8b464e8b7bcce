//! Tells whether a text stands in one of the repository's ordinary tracked files.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;

use crate::survey::Survey;

const LARGEST_FILE: u32 = 256 << 10;

/// One answer for each of `texts`. It takes reading every file, so `others` that may be asked about later are settled too.
pub fn stand_in_tracked_files<'a>(
    survey: &Survey,
    texts: &[&'a [u8]],
    others: impl Iterator<Item = &'a [u8]>,
) -> Vec<bool> {
    let is_open = |text: &&[u8]| !survey.placeholders.lock().contains_key(&blake3::hash(text));
    if texts.iter().any(is_open) {
        let open: HashSet<&[u8]> = texts.iter().copied().chain(others).filter(is_open).collect();
        let open = Vec::from_iter(open);
        let found = tokio::task::block_in_place(|| search(survey, &open));
        survey.placeholders.lock().extend(open.iter().map(|text| blake3::hash(text)).zip(found));
    }
    let settled = survey.placeholders.lock();
    texts.iter().map(|text| settled.get(&blake3::hash(text)) == Some(&true)).collect()
}

fn search(survey: &Survey, texts: &[&[u8]]) -> Vec<bool> {
    let mut found = vec![false; texts.len()];
    let (Ok(finder), Ok(secret_files)) = (AhoCorasick::new(texts), &survey.secret_files) else { return found };
    for file in survey.tracked.unchanged_files(LARGEST_FILE) {
        let content = std::fs::read(&file).unwrap_or_default();
        if !finder.is_match(&content) || secret_files.covers(file.strip_prefix(&survey.root).unwrap_or(&file), false) {
            continue;
        }
        finder.find_overlapping_iter(&content).for_each(|place| found[place.pattern()] = true);
        if !found.contains(&false) {
            break;
        }
    }
    found
}
