//! The directories above a twin's roots, which hold nothing but links to what a command may read there.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Relocation;
use crate::changes::disk::files::{children, is_real_dir, remove_tree, same_name_in};

/// Creates the roots too. No command can write above them.
pub fn link(relocation: &Relocation, neighbours: &[PathBuf]) -> io::Result<()> {
    fs::create_dir_all(&relocation.prefix)?;
    clear(relocation, Path::new("/"))?;
    for root in &relocation.roots {
        fs::create_dir_all(relocation.path(root))?;
    }

    let overlaps_root = |path: &Path| relocation.covers(path) || leads_to_root(relocation, path);
    let mut paths: Vec<&PathBuf> = neighbours.iter().filter(|path| !overlaps_root(path)).collect();
    paths.sort();
    // Making a link below another would write to the real directory.
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    for path in paths {
        let link = relocation.path(path);
        fs::create_dir_all(link.parent().unwrap_or(&link))?;
        symlink(path, link)?;
    }
    Ok(())
}

fn clear(relocation: &Relocation, dir: &Path) -> io::Result<()> {
    for entry in children(&relocation.path(dir))? {
        let real = same_name_in(dir, &entry);
        if !is_real_dir(&entry) || !leads_to_root(relocation, &real) {
            remove_tree(&entry)?;
        } else if !relocation.covers(&real) {
            clear(relocation, &real)?;
        }
    }
    Ok(())
}

fn leads_to_root(relocation: &Relocation, path: &Path) -> bool {
    relocation.roots.iter().any(|root| root.starts_with(path))
}
