//! Gives a job's new copy the packages and builds of the copy that commands run in.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::own_dirs;
use super::paths::replace_all;
use crate::changes::disk::files::{self, is_special_file};

const MAX_REWRITTEN_BYTES: u64 = 1 << 20;

/// The roots of the two copies. Nothing runs in either meanwhile.
#[derive(Clone, Copy)]
pub struct Roots<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Nothing writes their files in place, so hard links will do.
    Packages,
    /// The same, but its scripts and editable installs name the copy that it is in.
    PythonEnvironment,
    Build,
}

pub fn copy_own_dir(relative: &Path, roots: Roots) -> io::Result<()> {
    let dir = roots.from.join(relative);
    let kind = if files::exists(&dir.join("pyvenv.cfg")) {
        Kind::PythonEnvironment
    } else if dir.ends_with("node_modules") {
        Kind::Packages
    } else {
        Kind::Build
    };
    let mut pending = vec![relative.to_owned()];
    while let Some(relative) = pending.pop() {
        fs::create_dir_all(roots.to.join(&relative))?;
        for entry in fs::read_dir(roots.from.join(&relative)).into_iter().flatten().flatten() {
            let (name, metadata) = (entry.file_name(), entry.metadata()?);
            if !metadata.is_dir() {
                copy_file(&relative.join(name), &metadata, kind, roots)?;
            } else if !is_left_out(&relative, &name, kind) {
                pending.push(relative.join(name));
            }
        }
    }
    Ok(())
}

/// A cache is large, and is written in place.
fn is_left_out(parent: &Path, name: &OsStr, kind: Kind) -> bool {
    match kind {
        Kind::Packages => parent.ends_with("node_modules") && own_dirs::is_cache(name),
        Kind::PythonEnvironment => false,
        Kind::Build => name == "incremental",
    }
}

fn copy_file(relative: &Path, metadata: &Metadata, kind: Kind, roots: Roots) -> io::Result<()> {
    let (from, to) = (roots.from.join(relative), roots.to.join(relative));
    if metadata.is_symlink() {
        let target = fs::read_link(&from)?;
        let moved = target.strip_prefix(roots.from).map(|inside| roots.to.join(inside));
        return symlink(moved.as_ref().unwrap_or(&target), to);
    }
    if is_special_file(metadata) {
        return Ok(());
    }
    if kind == Kind::PythonEnvironment && may_name_its_copy(relative) && metadata.len() <= MAX_REWRITTEN_BYTES {
        let content = fs::read(&from)?;
        if !content.contains(&0) {
            fs::write(&to, replace_all(&content, roots.from, roots.to))?;
            return fs::set_permissions(&to, metadata.permissions());
        }
    }
    // A devcontainer's folder is another file system.
    if kind == Kind::Build || fs::hard_link(&from, &to).is_err() {
        fs::copy(&from, &to)?;
        files::copy_modified_time(metadata, &to)?;
    }
    Ok(())
}

fn may_name_its_copy(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let is_editable_install = name.starts_with("__editable__") || name.ends_with(".pth") || name.ends_with(".egg-link");
    is_editable_install || file.parent().is_some_and(|dir| dir.ends_with("bin"))
}
