//! Collects secrets from the files that a command has written to a copy-on-write overlay of the workspace.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::reader::{Candidate, learn_within_budget};
use super::{OTHER_FILES_BUDGET_BYTES, origin_of_ignored};
use crate::folders::Folder;
use crate::git::IgnoreRules;
use crate::index::WorkspaceIndex;
use crate::layer::OverlayLayer;
use crate::secrets::{Masker, Origin, may_hold_settings};

/// Learns the secrets of the secret files and ignored files in the workspace's upper layer. `rules` is filled in when
/// first needed, so that a caller can reuse it.
pub fn learn_overlay(
    masker: &Masker,
    index: &WorkspaceIndex,
    layers: &[OverlayLayer],
    rules: &mut Option<IgnoreRules>,
) {
    for layer in layers.iter().filter(|layer| layer.real == index.root) {
        learn_written(masker, index, &layer.upper, written_files(&layer.upper), rules);
    }
}

/// The same for `files`, which are relative to the root, and are stored below `dir`.
pub fn learn_written(
    masker: &Masker,
    index: &WorkspaceIndex,
    dir: &Path,
    files: Vec<PathBuf>,
    rules: &mut Option<IgnoreRules>,
) {
    let Ok(secret_files) = &index.secret_files else { return };
    let mut is_ignored = |relative: &Path| {
        let rules = rules.get_or_insert_with(|| IgnoreRules::new(&index.root));
        rules.ignores(relative, false)
    };

    let mut candidates = Vec::new();
    for relative in files {
        let origin = if secret_files.covers(&relative, false) {
            Origin::SecretFile
        } else if may_hold_settings(&relative) && is_ignored(&relative) {
            origin_of_ignored(&relative, index)
        } else {
            continue;
        };
        let path = dir.join(relative);
        candidates.push(Candidate { path, origin });
    }
    learn_within_budget(masker, candidates, OTHER_FILES_BUDGET_BYTES);
}

/// The files in an upper layer, relative to it, breadth first. A build or an install can write any number of files, so
/// this skips dependencies and stays near the top of build output.
fn written_files(upper: &Path) -> Vec<PathBuf> {
    const MAX_ENTRIES: usize = 1000;
    const MAX_DEPTH_IN_BUILD: usize = 2;

    let mut files = Vec::new();
    let mut pending = VecDeque::from([(PathBuf::new(), usize::MAX)]);
    let mut entries_seen = 0;
    while entries_seen < MAX_ENTRIES
        && let Some((dir, depth_left)) = pending.pop_front()
    {
        let Ok(entries) = std::fs::read_dir(upper.join(&dir)) else {
            continue;
        };
        for entry in entries.flatten().take(MAX_ENTRIES) {
            entries_seen += 1;
            let name = entry.file_name();
            let Ok(kind) = entry.file_type() else { continue };
            if kind.is_file() {
                files.push(dir.join(name));
            } else if kind.is_dir() && depth_left > 1 && name != ".git" && name != "target" {
                let depth_below = match Folder::named(&name) {
                    Some(Folder::Dependencies) => continue,
                    Some(Folder::Build) => MAX_DEPTH_IN_BUILD.min(depth_left - 1),
                    None => depth_left - 1,
                };
                pending.push_back((dir.join(name), depth_below));
            }
        }
    }
    files
}
