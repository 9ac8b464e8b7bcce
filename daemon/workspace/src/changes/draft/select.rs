//! Takes some of a draft's changes, and leaves the others.

use std::io;
use std::path::{Path, PathBuf};

use crate::changes::disk::copy::copy_tree;
use crate::changes::disk::files::{self, is_real_dir, join_relative};
use crate::changes::{Change, ChangeSet, NewState, databases, inside_git};
use crate::git::GitDirs;
use crate::layer::{LayeredTree, OverlayLayer};

impl ChangeSet {
    /// Keeps only the changes at or below `paths`. Returns the paths that select nothing.
    ///
    /// Git's data and build output belong to the whole, and are left out. Parts of a new directory are staged in the
    /// empty directory `temp_dir`.
    pub fn keep_only(&mut self, paths: &[PathBuf], root: &Path, temp_dir: &Path) -> io::Result<Vec<PathBuf>> {
        let git = GitDirs::of(root);
        let mut unused = paths.to_vec();
        let mut selected = Vec::new();
        for (number, change) in std::mem::take(&mut self.changes).into_iter().enumerate() {
            if inside_git(&change.path, root, git.as_ref()).is_some() {
                continue;
            }
            // The files of a database fit only together.
            let subject = databases::main_file_of(&change.path).unwrap_or_else(|| change.path.clone());
            if paths.iter().any(|path| subject.starts_with(path)) {
                unused.retain(|path| !subject.starts_with(path) && !path.starts_with(&subject));
                selected.push(change);
                continue;
            }

            let part = temp_dir.join(number.to_string());
            let copied = copy_parts_of_new_dir(&change, paths, &part)?;
            if !copied.is_empty() {
                unused.retain(|path| !copied.iter().any(|part| path.starts_with(part)));
                selected.push(Change {
                    new: NewState::Content(part),
                    ..change
                });
            }
        }

        self.databases
            .retain(|main| selected.iter().any(|change| change.path == *main));
        self.preconditions = self
            .databases
            .iter()
            .flat_map(|main| databases::data_files_of(main))
            .collect();
        self.changes = selected;
        self.head = None;
        self.build_output.clear();
        self.touched.clear();
        self.rewritten.clear();
        Ok(unused)
    }
}

/// If `change` creates a directory, copies those of `paths` that are in it below `destination`, and returns them.
fn copy_parts_of_new_dir(change: &Change, paths: &[PathBuf], destination: &Path) -> io::Result<Vec<PathBuf>> {
    let Some(staged) = change.staged().filter(|staged| !change.existed && is_real_dir(staged)) else {
        return Ok(Vec::new());
    };
    // This never looks below a link.
    let tree = LayeredTree::new(vec![OverlayLayer {
        real: change.path.clone(),
        upper: staged.to_owned(),
    }]);

    let mut sorted = paths.to_vec();
    sorted.sort();
    sorted.dedup_by(|inner, outer| inner.starts_with(outer));
    let mut copied = Vec::new();
    for path in sorted {
        let Ok(relative) = path.strip_prefix(&change.path) else {
            continue;
        };
        let Some(source) = tree.locate(&path) else { continue };
        let target = destination.join(relative);
        files::create_parent_dirs(&target)?;
        copy_tree(&source, &target)?;
        for dir in relative.ancestors().skip(1) {
            let mode = files::mode(&join_relative(staged, dir).symlink_metadata()?);
            files::set_mode(&join_relative(destination, dir), mode | 0o700)?;
        }
        copied.push(path);
    }
    Ok(copied)
}
