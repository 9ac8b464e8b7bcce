//! Adjusts raw changes so that a database and its side files change together or not at all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;

use super::ChangeSource;
use crate::changes::disk::compare::starts_with_file;
use crate::changes::disk::copy::copy_tree;
use crate::changes::disk::files::exists;
use crate::changes::{Change, NewState, databases};

/// A larger database is not copied for comparison, and so counts as changed.
const MAX_COMPARED_DATABASE_BYTES: u64 = 1 << 30;

/// Removes the changes to each database that was only read. Returns the main files of the databases that do change.
pub(super) fn drop_changes_of_readers(changes: &mut Vec<Change>, source: &impl ChangeSource) -> Vec<PathBuf> {
    let mut candidates = BTreeSet::new();
    for change in changes.iter() {
        if !is_left_by_reader(change)
            && let Some(main) = databases::database_of(&change.path)
        {
            candidates.insert(main);
        }
    }

    let (only_read, written): (BTreeSet<PathBuf>, BTreeSet<PathBuf>) = candidates
        .into_iter()
        .partition(|main| was_only_checkpointed(main, changes, source));
    changes.retain(|change| {
        if only_read.contains(&change.path) {
            return false;
        }
        databases::main_file_of(&change.path).is_none_or(|main| written.contains(&main))
    });
    written.into_iter().collect()
}

/// Adds a change for each file of a database that has none, so that undo saves a consistent set of files.
pub(super) fn add_unchanged_files(
    main: &Path,
    changes: &mut Vec<Change>,
    source: &impl ChangeSource,
) -> io::Result<()> {
    for path in databases::data_files_of(main) {
        let has_change = changes.iter().any(|change| change.path == path);
        if has_change || !path.is_file() {
            continue;
        }
        let Some(staged) = source.staging_path(&path) else {
            continue;
        };
        if !exists(&staged) {
            copy_tree(&path, &staged)?;
        }
        if staged.is_file() {
            changes.push(Change {
                path,
                existed: true,
                new: NewState::Content(staged),
            });
        }
    }
    Ok(())
}

/// Even a program that only reads a database writes its log index, and may create an empty log.
fn is_left_by_reader(change: &Change) -> bool {
    if databases::main_file_of(&change.path).is_none() {
        return false;
    }
    if databases::is_log_index(&change.path) {
        return true;
    }
    let is_empty = |staged: &Path| staged.symlink_metadata().is_ok_and(|metadata| metadata.len() == 0);
    databases::is_log(&change.path) && !change.existed && change.staged().is_some_and(is_empty)
}

/// Whether the changes only merge an SQLite database's log into its main file.
///
/// A reader in a rehearsal does that when it closes the database, since it cannot see that other programs have the
/// database open.
fn was_only_checkpointed(main: &Path, changes: &[Change], source: &impl ChangeSource) -> bool {
    let only_deletes_side_files = changes
        .iter()
        .filter(|change| databases::main_file_of(&change.path).as_deref() == Some(main))
        .all(Change::deletes);
    if !only_deletes_side_files {
        return false;
    }

    let main_change = changes.iter().find(|change| change.path == main);
    let Some(staged) = main_change.and_then(Change::staged) else {
        return false;
    };
    let Some(temp_dir) = source.temp_dir() else {
        return false;
    };
    equals_checkpointed_copy(staged, main, temp_dir).unwrap_or(false)
}

/// Checkpoints a copy of the database `main`, and compares the result with `staged`.
fn equals_checkpointed_copy(staged: &Path, main: &Path, temp_dir: &Path) -> Result<bool> {
    let log = databases::log_of(main);
    if log.metadata()?.len() + main.metadata()?.len() > MAX_COMPARED_DATABASE_BYTES {
        return Ok(false);
    }

    let dir = tempfile::tempdir_in(temp_dir)?;
    let copy = dir.path().join("copy");
    fs::copy(main, &copy)?;
    fs::copy(log, databases::log_of(&copy))?;
    rusqlite::Connection::open(&copy)?.execute_batch("PRAGMA synchronous = OFF; PRAGMA wal_checkpoint(TRUNCATE)")?;

    Ok(copy.metadata()?.len() == staged.metadata()?.len() && starts_with_file(staged, &copy))
}
