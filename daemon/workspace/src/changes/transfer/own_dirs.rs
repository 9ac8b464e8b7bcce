//! The folders that each machine keeps to itself: installed packages, caches, and builds that are tied to their path.
//!
//! What one machine made there is wrong on another, so these travel in neither direction.

use std::ffi::OsStr;
use std::path::Path;

use crate::changes::disk::files::{exists, is_real_dir};
use crate::changes::twin::own_dirs::OwnDir;
use crate::folders::Folder;

const INSTALLED: [&str; 5] = ["node_modules", ".tox", ".nox", ".pnpm-store", ".terraform"];
/// A virtual environment, a conda environment, and the usual tag of a cache.
const MARKS: [&str; 3] = ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"];

/// `has` says whether the directory has an entry of that name.
pub fn is_own(dir: &Path, has: impl Fn(&OsStr) -> bool) -> bool {
    let name = dir.file_name().unwrap_or_default();
    INSTALLED.iter().any(|installed| name == *installed)
        || is_cache(name)
        || MARKS.iter().any(|mark| has(mark.as_ref()))
        || OwnDir::recognize(dir, has).is_some()
}

pub fn is_own_at(dir: &Path) -> bool {
    is_real_dir(dir) && is_own(dir, |name| exists(&dir.join(name)))
}

/// Whether its tool decides by the times of files what to build again.
pub fn is_timed_build(has: impl Fn(&OsStr) -> bool) -> bool {
    OwnDir::by_mark(|name| has(name.as_ref())).is_some()
}

/// Nobody misses these, so nobody is told of them.
pub fn is_cache(name: &OsStr) -> bool {
    // Nuxt's `.output` is what people deploy.
    let is_hidden = name.as_encoded_bytes().starts_with(b".") && name != ".output";
    name == "__pycache__" || (is_hidden && Folder::named(name) == Some(Folder::Build))
}
