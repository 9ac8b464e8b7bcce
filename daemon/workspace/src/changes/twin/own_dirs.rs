//! The folders whose content is tied to the path that it was built at.
//!
//! Cargo would call a build from the twin fresh, although its programs name the twin's files. So such a folder is the
//! twin's own: it is seeded from the real one, and never exported. It is seeded again when the real one changes, or
//! when it may have been built from something that the twin no longer has.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use devhelp_base::files::read_text;
use rayon::prelude::*;

use super::manifest::{Version, list};
use crate::changes::disk::files::exists;
use crate::folders::Folder;

pub const OPTION_FILES: [&str; 2] = ["CMakeCache.txt", "meson-private/cmd_line.txt"];
const CARGO_MARK: &str = ".rustc_info.json";
/// A folder with one of these holds sources, even if it was built in.
const PROJECT_FILES: [&str; 3] = ["CMakeLists.txt", "Cargo.toml", "meson.build"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnDir {
    Bytecode,
    Cargo,
    CMakeOrMeson,
}

/// Which of the twin's own folders a sync seeds anew, whatever has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reset {
    Nothing,
    /// Bytecode stays, since it goes with its source file.
    Builds,
    Everything,
}

/// What to leave out when a folder is seeded.
pub struct Seed {
    pub kind: OwnDir,
    /// The packages that come from a registry or from git. Only their builds are the same at any path.
    fetched_packages: HashSet<String>,
}

impl OwnDir {
    /// `has` says whether the directory has an entry of that name.
    pub fn recognize(dir: &Path, has: impl Fn(&OsStr) -> bool) -> Option<Self> {
        let has = |name: &str| has(name.as_ref());
        if dir.ends_with("__pycache__") {
            return Some(Self::Bytecode);
        }
        // A stray mark must not cut off a folder of the user's.
        let is_build_name =
            |name: &OsStr| Folder::named(name) == Some(Folder::Build) || name.as_encoded_bytes().starts_with(b"build");
        if !dir.iter().rev().take(2).any(is_build_name) {
            return None;
        }
        Self::by_mark(has).filter(|_| !PROJECT_FILES.into_iter().any(has))
    }

    pub fn by_mark(has: impl Fn(&str) -> bool) -> Option<Self> {
        if has(CARGO_MARK) {
            return Some(Self::Cargo);
        }
        (has("CMakeCache.txt") || has("meson-private")).then_some(Self::CMakeOrMeson)
    }

    /// Like [`Self::recognize`], for a directory that has not been listed.
    pub fn at(dir: &Path) -> Option<Self> {
        Self::recognize(dir, |name| exists(&dir.join(name)))
    }
}

impl Reset {
    pub fn covers(self, kind: OwnDir) -> bool {
        self == Self::Everything || (self == Self::Builds && kind != OwnDir::Bytecode)
    }
}

/// Changes whenever a file below `dir` does. `before_listing` is called for each directory.
pub fn digest(dir: &Path, before_listing: &(impl Fn(&Path) + Sync)) -> Version {
    before_listing(dir);
    let entries = list(dir).unwrap_or_default();
    // The compiler's own cache is large, and changes only along with something else.
    let counted = entries.par_iter().filter(|(name, _)| *name != "incremental");
    let versions = counted.map(|(name, metadata)| match metadata.is_dir() {
        true => (name, digest(&dir.join(name), before_listing)),
        false => (name, Version::of(metadata)),
    });
    Version::of_value(versions.collect::<Vec<_>>())
}

impl Seed {
    pub fn new(kind: OwnDir, dir: &Path) -> Self {
        let fetched_packages = match kind {
            OwnDir::Cargo => fetched_packages(&dir.with_file_name("Cargo.lock")).unwrap_or_default(),
            OwnDir::Bytecode | OwnDir::CMakeOrMeson => HashSet::new(),
        };
        Self { kind, fetched_packages }
    }

    pub fn leaves_out(&self, dir: &Path, name: &OsStr) -> bool {
        let name = name.to_string_lossy();
        match self.kind {
            // Python corrects the path in its own bytecode, and pytest does not.
            OwnDir::Bytecode => name.contains("-pytest-"),
            OwnDir::CMakeOrMeson => name == ".ninja_deps",
            OwnDir::Cargo if dir.ends_with(".fingerprint") => {
                let package = name.rsplit_once('-').map_or("", |(package, _hash)| package);
                !self.fetched_packages.contains(package)
            }
            OwnDir::Cargo => name == "incremental",
        }
    }
}

fn fetched_packages(lock_file: &Path) -> Option<HashSet<String>> {
    let lock: toml::Table = read_text(lock_file).ok()?.parse().ok()?;
    let packages = lock.get("package")?.as_array()?;
    let names = |is_fetched: bool| -> HashSet<String> {
        let matching = packages
            .iter()
            .filter(|package| package.get("source").is_some() == is_fetched);
        matching
            .filter_map(|package| Some(package.get("name")?.as_str()?.to_owned()))
            .collect()
    };
    Some(&names(true) - &names(false))
}
