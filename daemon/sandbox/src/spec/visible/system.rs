//! The system's own folders, which every confined command sees. The rest of the machine is invisible by default.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::software::{self, Listing};
use crate::spec::file_cache::{FileCache, Sources};

const COMMON_DIRS: &str = "/usr /usr/local /bin /sbin /etc /nix /opt/homebrew /opt/local";
const LINUX_DIRS: &str = "/lib /lib32 /lib64 /libx32 /proc /sys /gnu /snap /cvmfs /.dockerenv \
    /home/linuxbrew/.linuxbrew /var/cache/fontconfig /var/guix \
    /var/lib/alternatives /var/lib/apt /var/lib/aspell /var/lib/ca-certificates \
    /var/lib/dictionaries-common /var/lib/dpkg /var/lib/gems /var/lib/ghc /var/lib/pacman /var/lib/rpm \
    /var/lib/snapd/snap /var/lib/sss/mc /var/lib/texmf";
const MACOS_DIRS: &str = "/System /Library /Applications /var/db /var/select";
/// Folders inside the system's that hold users' files.
const MACOS_PRIVATE_DIRS: [&str; 2] = ["/System/Volumes/Data", "/Library/Keychains"];

/// What packages put in `/usr` and `/usr/local`. Any other folder there is shown only if it holds software.
const PACKAGED_DIRS: &str = "bin sbin lib lib32 lib64 libx32 libdata libexec include share etc games man ssl local \
    opt Cellar Caskroom Frameworks Homebrew";
/// Builds read the source packages in `/usr/src` whose names start like this.
const SOURCE_PACKAGE_PREFIXES: [&str; 6] = ["linux", "kernels", "googletest", "gtest", "gmock", "rustc"];

#[derive(Default)]
pub struct SystemPaths {
    /// The system's folders, with symbolic links resolved and outer folders first.
    pub readable: Vec<PathBuf>,
    /// Folders inside the readable ones that do not belong to the system.
    pub denied: Vec<PathBuf>,
    /// Symbolic links, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Programs that were installed by hand, such as in `/opt`.
    pub software: Vec<PathBuf>,
}

impl SystemPaths {
    pub fn current() -> Arc<Self> {
        static CACHE: FileCache<Arc<SystemPaths>> = FileCache::new();
        CACHE.get_or_compute(Path::new("/"), |sources| Arc::new(Self::find(sources)))
    }

    fn find(sources: &mut Sources) -> Self {
        let mut system = Self::default();
        for entry in fs::read_dir("/").into_iter().flatten().flatten() {
            if let Ok(target) = fs::read_link(entry.path()) {
                system.links.push((entry.path(), target));
            }
        }

        let platform_dirs = if cfg!(target_os = "macos") {
            MACOS_DIRS
        } else {
            LINUX_DIRS
        };
        for dir in COMMON_DIRS.split_whitespace().chain(platform_dirs.split_whitespace()) {
            if let Some(real) = system.resolve(Path::new(dir))
                && !system.readable.iter().any(|outer| real.starts_with(outer))
            {
                system.readable.push(real);
            }
        }
        sources.add(Path::new("/var/lib"));

        if cfg!(target_os = "macos") {
            system.denied.extend(MACOS_PRIVATE_DIRS.map(PathBuf::from));
        }
        for dir in ["/usr", "/usr/local"] {
            system.deny_unpackaged(Path::new(dir), sources);
        }

        system.add_software(Path::new("/opt"), sources);
        let source_packages = Listing::of(Path::new("/usr/src"));
        for name in source_packages.names() {
            if SOURCE_PACKAGE_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                let real = system.resolve(&Path::new("/usr/src").join(name));
                system.software.extend(real);
            }
        }
        system
    }

    /// Denies the folders in `dir` that no package put there, unless they are empty or hold software.
    fn deny_unpackaged(&mut self, dir: &Path, sources: &mut Sources) {
        let Ok(dir) = dir.canonicalize() else { return };
        sources.add(&dir);
        for name in Listing::of(&dir).names() {
            let path = dir.join(name);
            if is_packaged(name.as_ref()) || path.is_symlink() || !path.is_dir() {
                continue;
            }
            sources.add(&path);
            let listing = Listing::of(&path);
            if listing.is_empty() || listing.is_software() {
                continue;
            }
            if name != "src" {
                self.add_software(&path, sources);
            }
            self.denied.push(path);
        }
    }

    fn add_software(&mut self, dir: &Path, sources: &mut Sources) {
        for path in software::installed_in(dir, sources) {
            let real = self.resolve(&path);
            self.software.extend(real);
        }
    }

    fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        if real != path {
            self.links.push((path.to_owned(), real.clone()));
        }
        Some(real)
    }

    /// What to deny so that a workspace inside a system folder, such as `/usr/share/nginx/shop`, sees no other project.
    pub fn dirs_to_deny_around(&self, root: &Path) -> Vec<PathBuf> {
        let Some(parent) = root.parent() else { return Vec::new() };
        let is_inside = |dirs: &[PathBuf]| dirs.iter().any(|dir| parent.starts_with(dir));
        if !is_inside(&self.readable) || is_inside(&self.denied) {
            return Vec::new();
        }
        let unneeded_ancestors = parent.ancestors().take_while(|dir| !self.is_needed_by_programs(dir));
        if let Some(outermost) = unneeded_ancestors.last() {
            return vec![outermost.to_owned()];
        }

        // The workspace lies directly in a folder that programs need, so only other checkouts can be denied.
        let siblings = fs::read_dir(parent).into_iter().flatten().flatten();
        siblings
            .map(|entry| entry.path())
            .filter(|dir| dir != root && !dir.is_symlink() && Listing::of(dir).is_checkout())
            .collect()
    }

    fn is_needed_by_programs(&self, dir: &Path) -> bool {
        self.readable.iter().any(|readable| readable.starts_with(dir))
            || is_packaged(dir.file_name().unwrap_or_default())
            || Listing::of(dir).is_software()
    }
}

fn is_packaged(name: &OsStr) -> bool {
    PACKAGED_DIRS.split_whitespace().any(|packaged| name == packaged)
}
