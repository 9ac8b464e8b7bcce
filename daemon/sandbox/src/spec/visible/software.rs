//! Tells a folder of installed software from a folder of somebody's work, by the names in it.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_workspace::secrets::is_dotenv;

use crate::spec::file_cache::{FileCache, Sources};

/// Limits on the search for software in a folder such as `/opt`.
const MAX_SEARCH_DEPTH: usize = 3;
const MAX_SEARCHED_DIRS: usize = 150;

/// These hold thousands of links, all of which lead to the system's own files.
const SYSTEM_PROGRAM_DIRS: [&str; 3] = ["/usr/bin", "/usr/sbin", "/nix"];

const PROGRAM_DIRS: [&str; 4] = ["bin", "sbin", "shims", "condabin"];
const LIBRARY_DIRS: [&str; 5] = ["lib", "lib64", "libexec", "share", "include"];
/// Only a package manager's own prefix has one of these.
const PREFIX_MARKERS: [&str; 3] = ["conda-meta", "pyvenv.cfg", "Cellar"];
const VERSION_CONTROL_DIRS: [&str; 4] = [".git", ".hg", ".svn", ".jj"];
const PROJECT_FILES: [&str; 7] = [
    "package.json",
    "Gemfile",
    "pyproject.toml",
    "composer.json",
    "Cargo.toml",
    "go.mod",
    "docker-compose.yml",
];

/// The names in a directory.
pub struct Listing(Vec<String>);

impl Listing {
    pub fn of(dir: &Path) -> Self {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        Self(
            entries
                .filter_map(|entry| entry.file_name().into_string().ok())
                .collect(),
        )
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn has_any(&self, wanted: &[&str]) -> bool {
        self.names().any(|name| wanted.contains(&name))
    }

    fn has_dotenv(&self) -> bool {
        self.names().any(is_project_dotenv)
    }

    pub fn is_checkout(&self) -> bool {
        self.has_any(&VERSION_CONTROL_DIRS) || self.has_dotenv()
    }

    fn is_project(&self) -> bool {
        self.is_checkout() || self.has_any(&PROJECT_FILES)
    }

    pub fn is_software(&self) -> bool {
        if self.has_any(&PREFIX_MARKERS) {
            return true;
        }
        let is_prefix = self.has_any(&PROGRAM_DIRS) && self.has_any(&LIBRARY_DIRS);
        let is_library = self.has_any(&["include"]) && self.has_any(&["lib", "lib64"]);
        let is_bundle = self
            .names()
            .any(|name| name.ends_with(".so") || name.ends_with(".dylib"));
        !self.is_project() && (is_prefix || is_library || is_bundle)
    }
}

/// Software ships files such as `go.env`. Only a name with a dot in front shows that somebody works here.
pub fn is_project_dotenv(name: &str) -> bool {
    name.starts_with('.') && is_dotenv(Path::new(name))
}

/// The `/opt/X` or `/usr/local/X` that contains `path`. By convention, all of that folder belongs to one product.
pub fn product_folder(path: &Path) -> Option<&Path> {
    let product = path
        .ancestors()
        .find(|dir| dir.parent().is_some_and(|top| top == "/opt" || top == "/usr/local"))?;
    if product.ends_with("src") { None } else { Some(product) }
}

/// The `.env` files of the projects that lie directly in a product's folder.
pub fn dotenvs_below(product: &Path) -> Arc<[PathBuf]> {
    static CACHE: FileCache<Arc<[PathBuf]>> = FileCache::new();
    CACHE.get_or_compute(product, |sources| {
        let mut dotenvs = Vec::new();
        for dir in Listing::of(product).names().map(|name| product.join(name)) {
            if !dir.is_dir() || dir.is_symlink() {
                continue;
            }
            sources.add(&dir);
            for name in Listing::of(&dir).names() {
                if is_project_dotenv(name) {
                    dotenvs.push(dir.join(name));
                }
            }
        }
        dotenvs.into()
    })
}

/// The software in a folder such as `/opt`, where vendors and versions add a few levels.
pub fn installed_in(top: &Path, sources: &mut Sources) -> Vec<PathBuf> {
    let mut software = Vec::new();
    let mut pending = VecDeque::from([(top.to_owned(), 0)]);
    for _ in 0..MAX_SEARCHED_DIRS {
        let Some((dir, depth)) = pending.pop_front() else { break };
        sources.add(&dir);
        let listing = Listing::of(&dir);
        let is_top = depth == 0;
        if !is_top && (listing.is_software() || dir.ends_with("bin")) {
            software.push(dir);
        } else if is_top || (depth < MAX_SEARCH_DEPTH && !listing.is_project() && !dir.is_symlink()) {
            let subdirs = listing.names().map(|name| dir.join(name)).filter(|path| path.is_dir());
            pending.extend(subdirs.map(|path| (path, depth + 1)));
        }
    }
    software
}

/// What the programs in `dir` need to run: the prefix that they were installed to, or only its library folders.
///
/// `is_shared` says whether a folder also holds other things, as the workspace's parent does.
pub fn support_dirs(dir: &Path, is_shared: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let Some(prefix) = dir.parent() else { return Vec::new() };
    let listing = Listing::of(prefix);
    let is_bin = PROGRAM_DIRS.iter().any(|name| dir.ends_with(name));

    let is_top_level = prefix.components().count() <= 2;
    // Flutter, rbenv and their like are installed by cloning them, so in `/opt` a checkout counts too.
    let is_installed_in_opt = is_bin && prefix.starts_with("/opt") && !listing.has_dotenv();
    let has_libraries = listing.has_any(&["lib", "libexec"]) && !listing.is_checkout();
    let is_install_prefix = listing.has_any(&PREFIX_MARKERS)
        || dir.ends_with("node_modules/.bin")
        || (!is_top_level && (is_installed_in_opt || has_libraries));
    if is_install_prefix && !is_shared(prefix) {
        return vec![prefix.to_owned()];
    }

    if !is_bin {
        return Vec::new();
    }
    LIBRARY_DIRS
        .iter()
        .filter(|name| listing.has_any(&[name]))
        .map(|name| prefix.join(name))
        .collect()
}

/// The outermost `node_modules` around a program. It holds the program's package and that package's dependencies,
/// which npm puts beside the package and pnpm in `.pnpm`. That of a checkout does not count: it may hold private packages.
pub fn node_modules_around(program: &Path) -> Option<&Path> {
    let packages = program.ancestors().filter(|dir| dir.ends_with("node_modules")).last()?;
    // People also keep their home directory in git, so further up only a Node project counts.
    let is_in_checkout = packages.ancestors().skip(1).any(|dir| {
        let listing = Listing::of(dir);
        listing.is_checkout() && (Some(dir) == packages.parent() || listing.has_any(&["package.json"]))
    });
    (!is_in_checkout).then_some(packages)
}

/// Where the symbolic links in a directory on `PATH` lead, but for those that stay in their own installation.
pub fn link_targets(dir: &Path) -> Arc<[PathBuf]> {
    static CACHE: FileCache<Arc<[PathBuf]>> = FileCache::new();
    if SYSTEM_PROGRAM_DIRS.iter().any(|system_dir| dir.starts_with(system_dir)) {
        return Arc::default();
    }
    CACHE.get_or_compute(dir, |_| {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
            .filter_map(|link| outside_target(&link.path()))
            .collect()
    })
}

fn outside_target(link: &Path) -> Option<PathBuf> {
    let target = fs::read_link(link).ok()?;
    if target.is_absolute() {
        return Some(target);
    }
    // Homebrew alone has thousands of links into its own prefix, which is shown anyway.
    let mut own_folders = LIBRARY_DIRS.iter().chain(&PREFIX_MARKERS);
    let beside_dir = target.strip_prefix("..").ok()?;
    if own_folders.any(|folder| beside_dir.starts_with(folder)) {
        return None;
    }
    link.canonicalize().ok()
}
