//! Reads an overlay's upper layer, and judges it against the real tree.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::build_output::BuildOutput;
use super::copy::copy_tree;
use super::files::{self, are_alike, children, look, visit_tree, with_access};
use super::{Attributes, Change, ChangeSet, New, OverlayLayer, UndoStore, databases, inside_git};
use crate::git::{GitDirs, index_digest};
use crate::index::WorkspaceIndex;

/// What a git command leaves behind even when it fails or only looks.
const GIT_SCRAPS: [&str; 3] = ["COMMIT_EDITMSG", "ORIG_HEAD", "gc.log"];

struct Scan<'a> {
    hidden: BTreeSet<&'a Path>,
    build_output: BuildOutput<'a>,
    found: Vec<Change>,
    touched: Vec<(PathBuf, Metadata)>,
    skipped_hidden: Vec<PathBuf>,
}

/// `hidden` are the real paths that the command could not see. Only the upper layers are touched.
pub fn scan(
    layers: &[OverlayLayer],
    hidden: &[PathBuf],
    index: &WorkspaceIndex,
    undo: &UndoStore,
) -> io::Result<ChangeSet> {
    let mut scan = Scan {
        hidden: hidden.iter().map(PathBuf::as_path).collect(),
        build_output: BuildOutput::new(index, undo.provenance(index)),
        found: Vec::new(),
        touched: Vec::new(),
        skipped_hidden: Vec::new(),
    };
    for layer in layers {
        with_access(&layer.upper, || scan.entries(&layer.upper, &layer.real, false))?;
    }
    let Scan {
        mut build_output,
        mut found,
        touched,
        skipped_hidden,
        ..
    } = scan;
    if found.is_empty() {
        return Ok(ChangeSet {
            skipped_hidden,
            touched,
            ..ChangeSet::default()
        });
    }
    let git = GitDirs::of(&index.root);
    let in_git = |change: &Change| inside_git(&change.path, &index.root, git.as_ref()).map(Path::to_owned);
    found.retain(|change| !git.as_ref().is_some_and(|git| only_refreshes_index(change, git)));
    let (output, mut changes) = build_output.partition(found);
    changes.retain(|change| !build_output.is_in_build_dir(&change.path) || !is_unchanged(change));
    let databases = drop_readers_traces(&mut changes, layers);
    for main in &databases {
        add_other_files_of(main, &mut changes, layers)?;
    }
    let is_scrap = |change: &Change| {
        in_git(change).is_some_and(|inside| {
            GIT_SCRAPS.iter().any(|scrap| inside == Path::new(scrap))
                || (inside.starts_with("objects") && !change.existed && is_loose(&inside))
        })
    };
    if changes.iter().all(is_scrap) {
        changes.clear();
    }
    let mut set = ChangeSet {
        changes,
        build_output: output,
        touched,
        skipped_hidden,
        ..ChangeSet::default()
    };
    if let Some(git) = &git
        && set.changes.iter().any(|change| in_git(change).is_some())
    {
        set.head = Some(git.own.join("HEAD"));
        set.preconditions = vec![git.own.join("HEAD"), git.own.join("index.lock")];
    }
    for main in &databases {
        let files = databases::side_files_of(main).chain([main.clone()]);
        set.preconditions
            .extend(files.filter(|file| !databases::is_log_index(file)));
    }
    set.databases = databases;
    if !set.build_output.is_empty() {
        for change in set.changes.iter().filter(|change| change.replaces()) {
            visit_tree(&change.path, &mut |_, metadata| {
                set.replaced_sources.push(metadata.clone())
            });
        }
    }
    Ok(set)
}

/// Makes each file of a database a part of the change, so that undo has all of them as they were together.
fn add_other_files_of(main: &Path, changes: &mut Vec<Change>, layers: &[OverlayLayer]) -> io::Result<()> {
    for path in databases::side_files_of(main).chain([main.to_owned()]) {
        let is_changed = changes.iter().any(|change| change.path == path);
        if is_changed || !path.is_file() || databases::is_log_index(&path) {
            continue;
        }
        let in_upper = |layer: &OverlayLayer| Some(layer.upper.join(path.strip_prefix(&layer.real).ok()?));
        let Some(staged) = layers.iter().find_map(in_upper) else {
            continue;
        };
        if !files::exists(&staged) {
            copy_tree(&path, &staged)?;
        }
        if staged.is_file() {
            changes.push(Change {
                path,
                existed: true,
                new: New::Content(staged),
            });
        }
    }
    Ok(())
}

fn is_unchanged(change: &Change) -> bool {
    let Some(staged) = change.staged() else { return false };
    let (Ok(new), Ok(old)) = (staged.symlink_metadata(), change.path.symlink_metadata()) else {
        return false;
    };
    are_alike(staged, &new, &change.path, &old)
}

/// Leaves out the changes to each database that was only read. Returns the databases that really change.
fn drop_readers_traces(changes: &mut Vec<Change>, layers: &[OverlayLayer]) -> Vec<PathBuf> {
    let mut changed = BTreeSet::new();
    for change in changes.iter().filter(|change| !databases::is_readers_trace(change)) {
        changed.extend(databases::database_of(&change.path));
    }
    let work_dir = layers.first().and_then(|layer| layer.upper.parent());
    let was_only_read = |main: &PathBuf| {
        let is_side_file = |change: &&Change| databases::main_file_of(&change.path).as_ref() == Some(main);
        let staged = changes
            .iter()
            .find(|change| change.path == *main)
            .and_then(Change::staged);
        changes.iter().filter(is_side_file).all(Change::deletes)
            && staged
                .zip(work_dir)
                .is_some_and(|(staged, dir)| databases::is_only_checkpointed(main, staged, dir))
    };
    let only_read: Vec<PathBuf> = changed.extract_if(.., |main| was_only_read(main)).collect();
    changes.retain(|change| {
        !only_read.contains(&change.path)
            && databases::main_file_of(&change.path).is_none_or(|main| changed.contains(&main))
    });
    changed.into_iter().collect()
}

/// An object that nothing refers to, as a commit leaves when its hook rejects it.
fn is_loose(inside_git: &Path) -> bool {
    inside_git.iter().nth(1).is_some_and(|folder| folder.len() == 2)
}

impl Scan<'_> {
    /// In an `opaque` directory, which the command removed and made anew, nothing real shows through.
    fn entries(&mut self, upper: &Path, real: &Path, opaque: bool) -> io::Result<()> {
        for staged in children(upper)? {
            self.entry(&staged, real.join(staged.file_name().unwrap_or_default()), opaque)?;
        }
        if opaque {
            for gone in children(real)?
                .into_iter()
                .filter(|child| !files::exists(&upper.join(child.file_name().unwrap_or_default())))
            {
                self.delete(gone)?;
            }
        }
        Ok(())
    }

    fn entry(&mut self, staged: &Path, path: PathBuf, in_opaque: bool) -> io::Result<()> {
        let (new, old) = (staged.symlink_metadata()?, look(&path)?);
        match old {
            None if !holds_data(&new) => {}
            Some(_) if !holds_data(&new) => {
                if is_whiteout(&new) {
                    self.delete(path)?;
                }
            }
            _ if self.hidden.contains(&*path) => self.skipped_hidden.push(path),
            Some(old) if old.is_dir() && new.is_dir() => {
                with_access(staged, || self.entries(staged, &path, in_opaque || is_opaque(staged)))?;
                let owner = files::has_new_owner(&old, &new).then(|| files::owner(&new));
                if owner.is_some() || files::mode(&old) & 0o1777 != files::mode(&new) & 0o1777 {
                    let attributes = Attributes {
                        mode: files::mode(&new),
                        owner,
                    };
                    self.found.push(Change {
                        path,
                        existed: true,
                        new: New::Attributes(attributes),
                    });
                }
            }
            Some(_) if self.holds_hidden(&path) => self.skipped_hidden.push(path),
            // Opening a file for writing copies it up whether or not anything is written. Build tools go by times, though.
            Some(old) if !self.build_output.is_in_build_dir(&path) && are_alike(staged, &new, &path, &old) => {
                if new.is_file()
                    && new.modified()? > old.modified()?
                    && self.build_output.is_ignored_and_untracked(&path)
                {
                    self.touched.push((path, new));
                }
            }
            old => self.found.push(Change {
                path,
                existed: old.is_some(),
                new: New::Content(staged.to_owned()),
            }),
        }
        Ok(())
    }

    fn delete(&mut self, path: PathBuf) -> io::Result<()> {
        if self.hidden.contains(&*path) {
            self.skipped_hidden.push(path);
            return Ok(());
        }
        if self.holds_hidden(&path) {
            return children(&path)?.into_iter().try_for_each(|child| self.delete(child));
        }
        self.found.push(Change {
            path,
            existed: true,
            new: New::Nothing,
        });
        Ok(())
    }

    fn holds_hidden(&self, path: &Path) -> bool {
        self.hidden
            .range(path..)
            .next()
            .is_some_and(|hidden| hidden.starts_with(path))
    }
}

fn only_refreshes_index(change: &Change, git: &GitDirs) -> bool {
    let Some(staged) = change.staged() else { return false };
    change.path.ends_with("index")
        && change.path.starts_with(&git.common)
        && index_digest(staged, git).is_some_and(|new| Some(new) == index_digest(&change.path, git))
}

/// Whiteouts, sockets and FIFOs do not.
pub fn holds_data(metadata: &Metadata) -> bool {
    metadata.is_file() || metadata.is_dir() || metadata.is_symlink()
}

fn is_whiteout(metadata: &Metadata) -> bool {
    metadata.file_type().is_char_device() && metadata.rdev() == 0
}

fn is_opaque(dir: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(dir, "user.overlay.opaque", &mut value).is_ok() && value == *b"y"
}
