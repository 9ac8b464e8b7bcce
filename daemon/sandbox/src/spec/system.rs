//! The system's own folders, which every confined command sees. Whatever is not found here is out of sight.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::remembered::{Remembered, Sources};
use super::software::{self, Listing};

const OF_EVERY_SYSTEM: &str = "/usr /usr/local /bin /sbin /etc /nix /opt/homebrew /opt/local";
const OF_LINUX: &str = "/lib /lib32 /lib64 /libx32 /proc /sys /gnu /snap /cvmfs /.dockerenv /home/linuxbrew/.linuxbrew \
    /var/cache/fontconfig /var/guix /var/lib/alternatives /var/lib/apt /var/lib/aspell /var/lib/ca-certificates \
    /var/lib/dictionaries-common /var/lib/dpkg /var/lib/gems /var/lib/ghc /var/lib/pacman /var/lib/rpm \
    /var/lib/snapd/snap /var/lib/sss/mc /var/lib/texmf";
const OF_MACOS: &str = "/System /Library /Applications /var/db /var/select";
/// Other names for people's files, inside those.
const PRIVATE_ON_MACOS: [&str; 2] = ["/System/Volumes/Data", "/Library/Keychains"];

/// What packages put in `/usr` and `/usr/local`. Any other folder there is shown only if it holds software.
const PACKAGED: &str = "bin sbin lib lib32 lib64 libx32 libdata libexec include share etc games man ssl local \
    opt Cellar Caskroom Frameworks Homebrew";
/// How the source packages in `/usr/src` start that builds read.
const PACKAGED_SOURCES: [&str; 6] = ["linux", "kernels", "googletest", "gtest", "gmock", "rustc"];

#[derive(Default)]
pub struct System {
    /// With no links in them, and outer ones first.
    pub readable: Vec<PathBuf>,
    /// Inside those, and not the system's.
    pub covered: Vec<PathBuf>,
    /// Each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Programs that were installed by hand, such as in `/opt`.
    pub software: Vec<PathBuf>,
}

impl System {
    pub fn current() -> Arc<Self> {
        static KNOWN: Remembered<Arc<System>> = Remembered::new();
        KNOWN.get(Path::new("/"), |sources| Arc::new(Self::find(sources)))
    }

    fn find(sources: &mut Sources) -> Self {
        let mut system = Self::default();
        for entry in fs::read_dir("/").into_iter().flatten().flatten() {
            if let Ok(target) = fs::read_link(entry.path()) {
                system.links.push((entry.path(), target));
            }
        }
        let own = if cfg!(target_os = "macos") { OF_MACOS } else { OF_LINUX };
        for dir in OF_EVERY_SYSTEM.split_whitespace().chain(own.split_whitespace()) {
            if let Some(real) = system.follow(Path::new(dir))
                && !system.readable.iter().any(|outer| real.starts_with(outer))
            {
                system.readable.push(real);
            }
        }
        sources.add(Path::new("/var/lib"));
        if cfg!(target_os = "macos") {
            system.covered.extend(PRIVATE_ON_MACOS.map(PathBuf::from));
        }
        for dir in ["/usr", "/usr/local"] {
            system.cover_unpackaged(Path::new(dir), sources);
        }
        system.add_software(Path::new("/opt"), sources);
        let source_packages = Listing::of(Path::new("/usr/src"));
        for name in source_packages.names() {
            if PACKAGED_SOURCES.iter().any(|start| name.starts_with(start)) {
                let real = system.follow(&Path::new("/usr/src").join(name));
                system.software.extend(real);
            }
        }
        system
    }

    fn cover_unpackaged(&mut self, dir: &Path, sources: &mut Sources) {
        let Ok(dir) = dir.canonicalize() else { return };
        sources.add(&dir);
        for name in Listing::of(&dir).names() {
            let path = dir.join(name);
            if PACKAGED.split_whitespace().any(|packaged| packaged == name) || path.is_symlink() || !path.is_dir() {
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
            self.covered.push(path);
        }
    }

    fn add_software(&mut self, dir: &Path, sources: &mut Sources) {
        for path in software::installed_in(dir, sources) {
            let real = self.follow(&path);
            self.software.extend(real);
        }
    }

    fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        if real != path {
            self.links.push((path.to_owned(), real.clone()));
        }
        Some(real)
    }

    /// What to cover so that a workspace inside a system folder, such as `/usr/share/nginx/shop`, has no neighbours.
    pub fn neighbours(&self, root: &Path) -> Vec<PathBuf> {
        let Some(parent) = root.parent() else { return Vec::new() };
        let is_inside = |dirs: &[PathBuf]| dirs.iter().any(|dir| parent.starts_with(dir));
        if !is_inside(&self.readable) || is_inside(&self.covered) {
            return Vec::new();
        }
        let is_needed = |dir: &Path| {
            let name = dir.file_name().unwrap_or_default();
            self.readable.iter().any(|own| own.starts_with(dir))
                || PACKAGED.split_whitespace().any(|packaged| name == packaged)
                || Listing::of(dir).is_software()
        };
        if let Some(outermost) = parent.ancestors().take_while(|dir| !is_needed(dir)).last() {
            return vec![outermost.to_owned()];
        }
        // It lies directly in a folder that programs need, so only other projects can go.
        let siblings = fs::read_dir(parent)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        siblings
            .filter(|dir| dir != root && !dir.is_symlink() && Listing::of(dir).is_checkout())
            .collect()
    }
}
