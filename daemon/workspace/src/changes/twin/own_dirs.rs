//! The folders whose content is tied to the path that it was built at.
//!
//! Cargo would call a build from the twin fresh, although its programs name the twin's files. So such a folder is
//! seeded from the real one once, and from then on is the twin's own: it is neither synced nor exported.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use devhelp_base::files::read_text;

use crate::changes::disk::files::exists;

/// Each tool writes its file when it configures a folder.
pub const CONFIGURATIONS: [&str; 2] = ["CMakeCache.txt", "build.ninja"];
const CARGO_MARK: &str = ".rustc_info.json";
/// A folder with one of these holds sources, even if it was built in.
const PROJECT_FILES: [&str; 3] = ["CMakeLists.txt", "Cargo.toml", "meson.build"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnDir {
    Bytecode,
    Cargo,
    CMakeOrMeson,
}

/// What to leave out when a folder is seeded.
pub struct Seed {
    kind: OwnDir,
    /// The packages that come from a registry or from git. Only their builds are the same at any path.
    fetched_packages: HashSet<String>,
}

impl OwnDir {
    /// `has` says whether the directory has an entry of that name.
    pub fn recognize(dir: &Path, has: impl Fn(&OsStr) -> bool) -> Option<Self> {
        let has = |name: &str| has(name.as_ref());
        let kind = if dir.ends_with("__pycache__") {
            Self::Bytecode
        } else if has(CARGO_MARK) {
            Self::Cargo
        } else if has("CMakeCache.txt") || has("meson-private") {
            Self::CMakeOrMeson
        } else {
            return None;
        };
        (!PROJECT_FILES.into_iter().any(has)).then_some(kind)
    }

    /// Like [`Self::recognize`], for a directory that has not been listed.
    pub fn at(dir: &Path) -> Option<Self> {
        Self::recognize(dir, |name| exists(&dir.join(name)))
    }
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
