//! Tells a folder of installed software from one of somebody's work, by what it holds.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use devhelp_workspace::secrets::is_dotenv;

use super::remembered::{Remembered, Sources};

const PROGRAMS: [&str; 4] = ["bin", "sbin", "shims", "condabin"];
const LIBRARIES: [&str; 5] = ["lib", "lib64", "libexec", "share", "include"];
/// Only a package manager's own prefix has one of these.
const PREFIX_MARKS: [&str; 3] = ["conda-meta", "pyvenv.cfg", "Cellar"];
const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".svn", ".jj"];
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
        self.names().any(is_projects_dotenv)
    }

    pub fn is_checkout(&self) -> bool {
        self.has_any(&VERSION_CONTROL) || self.has_dotenv()
    }

    fn is_project(&self) -> bool {
        self.is_checkout() || self.has_any(&PROJECT_FILES)
    }

    pub fn is_software(&self) -> bool {
        if self.has_any(&PREFIX_MARKS) {
            return true;
        }
        let is_prefix = self.has_any(&PROGRAMS) && self.has_any(&LIBRARIES);
        let is_library = self.has_any(&["include"]) && self.has_any(&["lib", "lib64"]);
        let is_bundle = self
            .names()
            .any(|name| name.ends_with(".so") || name.ends_with(".dylib"));
        !self.is_project() && (is_prefix || is_library || is_bundle)
    }
}

/// Software ships files such as `go.env`. Only a name with a dot in front shows that somebody works here.
pub fn is_projects_dotenv(name: &str) -> bool {
    name.starts_with('.') && is_dotenv(Path::new(name))
}

/// The `/opt/X` or `/usr/local/X` that `path` lies in. By convention, all of it belongs to one product.
pub fn product_folder(path: &Path) -> Option<&Path> {
    let is_product = |dir: &&Path| dir.parent().is_some_and(|top| top == "/opt" || top == "/usr/local");
    path.ancestors().find(is_product).filter(|dir| !dir.ends_with("src"))
}

/// The `.env` files of the projects that lie directly in a product's folder.
pub fn dotenvs_below(product: &Path) -> Arc<[PathBuf]> {
    static KNOWN: Remembered<Arc<[PathBuf]>> = Remembered::new();
    KNOWN.get(product, |sources| {
        let mut found = Vec::new();
        for dir in Listing::of(product).names().map(|name| product.join(name)) {
            if dir.is_dir() && !dir.is_symlink() {
                sources.add(&dir);
                found.extend(
                    Listing::of(&dir)
                        .names()
                        .filter(|it| is_projects_dotenv(it))
                        .map(|it| dir.join(it)),
                );
            }
        }
        found.into()
    })
}

/// The software in a folder such as `/opt`, where vendors and versions add a few levels.
pub fn installed_in(top: &Path, sources: &mut Sources) -> Vec<PathBuf> {
    const DEEPEST: usize = 3;
    const MOST_VISITED: usize = 150;
    let mut found = Vec::new();
    let mut pending = VecDeque::from([(top.to_owned(), 0)]);
    for _ in 0..MOST_VISITED {
        let Some((dir, depth)) = pending.pop_front() else { break };
        sources.add(&dir);
        let listing = Listing::of(&dir);
        if depth > 0 && (listing.is_software() || dir.ends_with("bin")) {
            found.push(dir);
        } else if depth == 0 || (depth < DEEPEST && !listing.is_project() && !dir.is_symlink()) {
            let inner = listing.names().map(|name| dir.join(name)).filter(|path| path.is_dir());
            pending.extend(inner.map(|path| (path, depth + 1)));
        }
    }
    found
}

/// What the programs in `dir` need beside themselves: the prefix that they were installed to, or its libraries.
/// `is_shared` says whether a folder also holds other things, as the workspace's parent does.
pub fn needed_by(dir: &Path, is_shared: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let Some(prefix) = dir.parent() else { return Vec::new() };
    let listing = Listing::of(prefix);
    let is_bin = PROGRAMS.iter().any(|name| dir.ends_with(name));
    let is_top_level = prefix.components().count() <= 2;
    // Flutter, rbenv and their like are installed by cloning them.
    let is_in_opt = is_bin && prefix.starts_with("/opt") && !listing.has_dotenv();
    let is_prefix = listing.has_any(&["lib", "libexec"]) && !listing.is_checkout();
    if !is_shared(prefix) && (listing.has_any(&PREFIX_MARKS) || (!is_top_level && (is_in_opt || is_prefix))) {
        return vec![prefix.to_owned()];
    }
    if !is_bin {
        return Vec::new();
    }
    LIBRARIES
        .iter()
        .filter(|name| listing.has_any(&[name]))
        .map(|name| prefix.join(name))
        .collect()
}

/// Where the absolute links in a directory on `PATH` lead.
pub fn linked_from(dir: &Path) -> Arc<[PathBuf]> {
    static KNOWN: Remembered<Arc<[PathBuf]>> = Remembered::new();
    // These hold thousands, and only the system's own.
    if ["/usr/bin", "/usr/sbin", "/nix"]
        .iter()
        .any(|packaged| dir.starts_with(packaged))
    {
        return Arc::default();
    }
    KNOWN.get(dir, |_| {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        links
            .filter_map(|link| fs::read_link(link.path()).ok())
            .filter(|target| target.is_absolute())
            .collect()
    })
}
