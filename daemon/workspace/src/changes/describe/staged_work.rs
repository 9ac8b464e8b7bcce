//! Finds the versions of files that only git's index holds, and that a change set would drop from it.

use std::io::Read;
use std::path::PathBuf;

use devhelp_base::files::open_regular;

use super::saved_by_git::{MAX_HASHED_FILE_BYTES, SavedByGit};
use crate::changes::{ChangeSet, loose_objects_for};
use crate::git::{GitDirs, blobs_in_index};
use crate::index::WorkspaceIndex;

/// A file that is staged, with the id of that version.
pub struct StagedFile {
    pub path: PathBuf,
    pub id: String,
}

/// A staged version that the file itself still has is judged with that file, and not here.
pub fn lost_staged_files<'a>(set: &ChangeSet, staged: &'a [StagedFile], index: &WorkspaceIndex) -> Vec<&'a PathBuf> {
    let Some(git) = GitDirs::of(&index.root).filter(|_| !staged.is_empty()) else {
        return Vec::new();
    };
    let Some(change) = set.changes.iter().find(|change| change.path == git.own.join("index")) else {
        return Vec::new();
    };
    let still_staged = change.staged().map(|new| blobs_in_index(new, &git)).unwrap_or_default();
    let saved = SavedByGit::new(&set.changes, &git);
    let is_in_file = |file: &StagedFile| {
        let mut content = Vec::new();
        let _ = open_regular(&file.path).and_then(|file| file.take(MAX_HASHED_FILE_BYTES).read_to_end(&mut content));
        let mut objects = loose_objects_for("".as_ref(), &content);
        objects.any(|object| object.to_string_lossy().replace('/', "") == file.id)
    };

    let dropped = staged
        .iter()
        .filter(|file| !still_staged.contains(&file.id) && !saved.contains_blob(&file.id));
    let lost = dropped.filter(|file| !index.tracked.is_unchanged(&file.path) && !is_in_file(file));
    lost.map(|file| &file.path).collect()
}
