//! Puts build output in place. It can be made again, so it gets no journal and no sync.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustix::fs::{CWD, RenameFlags};

use super::apply::clean;
use super::files::{self, children, look, move_tree, partial_copy_of, remove_tree, rename, with_access};
use super::{Change, ChangeSet, New};

/// What it replaces goes to `bin`, since removing takes time. Returns where someone else was first, which stays.
pub fn keep_build_output(set: &ChangeSet, bin: &Path) -> Result<Vec<PathBuf>> {
    // Two runs can make the same files.
    static KEEPING: Mutex<()> = Mutex::new(());
    let _alone = KEEPING.lock();
    let (mut taken, mut outcome) = (Vec::new(), Ok(()));
    for (index, Change { path, existed, new }) in set.build_output.iter().enumerate() {
        let discard = |old: &Path| rename(old, &bin.join(index.to_string())).or_else(|_| remove_tree(old));
        let kept = match new {
            New::Nothing => discard(path),
            New::Mode(mode) => files::set_mode(path, *mode),
            New::Content(staged) if *existed && files::exists(path) => {
                clean(staged).and_then(|()| replace(staged, path)).and_then(|()| discard(staged))
            }
            New::Content(staged) => clean(staged).and_then(|()| add(staged, path, &mut taken)),
        };
        outcome = outcome.and(kept.with_context(|| format!("cannot keep the build output {}", path.display())));
    }
    for (path, touched) in &set.touched {
        if look(path)?.is_some_and(|now| (now.mtime(), now.mtime_nsec()) < (touched.mtime(), touched.mtime_nsec())) {
            files::copy_time(touched, path).with_context(|| format!("cannot set the time of {}", path.display()))?;
        }
    }
    outcome.map(|()| taken)
}

/// A file is never missing meanwhile. The old one may be left at `staged`.
fn replace(staged: &Path, path: &Path) -> io::Result<()> {
    // A plain rename over a file would make ext4 write the new one out first.
    if rustix::fs::renameat_with(CWD, staged, CWD, path, RenameFlags::EXCHANGE).is_ok() {
        return Ok(());
    }
    let beside = partial_copy_of(path);
    remove_tree(&beside).and_then(|()| move_tree(staged, &beside))?;
    rename(&beside, path).or_else(|_| remove_tree(path).and_then(|()| rename(&beside, path)))
}

/// Nothing was at `path` when the changes were read, but a question can wait for hours.
fn add(staged: &Path, path: &Path, taken: &mut Vec<PathBuf>) -> io::Result<()> {
    match look(path)? {
        None => std::fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| move_tree(staged, path)),
        Some(there) if there.is_dir() && staged.symlink_metadata()?.is_dir() => with_access(staged, || {
            let mut add_child = |child: &PathBuf| add(child, &path.join(child.file_name().unwrap_or_default()), taken);
            children(staged)?.iter().try_for_each(&mut add_child)
        }),
        Some(_) => {
            taken.push(path.to_owned());
            Ok(())
        }
    }
}
