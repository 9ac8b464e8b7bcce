//! Decides which changes are mere build output, which is kept without a question.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use devhelp_base::files::open_regular;

use super::files::{children, exists, is_dotfile, visit_tree};
use super::provenance::Provenance;
use super::{Change, New, databases};
use crate::folders::{Folder, SELF_IGNORING};
use crate::git::{IgnoreRules, Lookup};
use crate::index::WorkspaceIndex;
use crate::tasks;

pub struct BuildOutput<'a> {
    index: &'a WorkspaceIndex,
    /// Read from the real tree, so that a command cannot ignore its way past a question.
    rules: Option<IgnoreRules>,
    tracked: Lookup<'a>,
    provenance: Provenance<'a>,
    places: HashMap<PathBuf, Place>,
}

/// What a directory is, or lies in.
#[derive(Clone, PartialEq, Eq)]
enum Place {
    Source,
    Git,
    Dependencies,
    /// With the build directory itself.
    Build(PathBuf),
}

impl<'a> BuildOutput<'a> {
    pub fn new(index: &'a WorkspaceIndex, provenance: Provenance<'a>) -> Self {
        Self {
            index,
            rules: None,
            tracked: index.tracked.lookup(),
            provenance,
            places: HashMap::new(),
        }
    }

    pub fn is_in_build_dir(&mut self, path: &Path) -> bool {
        matches!(self.place_of_parent(path), Place::Build(_)) && self.is_ignored(path, false)
    }

    pub fn is_ignored_and_untracked(&mut self, path: &Path) -> bool {
        self.is_untracked_among_sources(path) && self.is_ignored(path, false)
    }

    fn is_untracked_among_sources(&mut self, path: &Path) -> bool {
        self.place_of_parent(path) == Place::Source && !self.tracked.holds(path)
    }

    /// The untracked files at or below `path` that are neither build output nor dependencies, such as a local database.
    pub fn untracked_work(&mut self, path: &Path) -> Vec<PathBuf> {
        let (mut pending, mut found) = (vec![path.to_owned()], Vec::new());
        while let Some(path) = pending.pop() {
            if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                if self.is_untracked_among_sources(&path) && !self.is_built(&path) {
                    found.push(path);
                }
            } else if self.place(&path) == Place::Source {
                pending.extend(children(&path).unwrap_or_default());
            }
        }
        found
    }

    /// Such as a program that a run has linked beside its sources.
    fn is_built(&mut self, file: &Path) -> bool {
        is_artefact(file, true)
            && file
                .symlink_metadata()
                .is_ok_and(|metadata| self.provenance.is_disposable(file, &metadata))
    }

    /// The build output, and the rest.
    pub fn partition(&mut self, changes: Vec<Change>) -> (Vec<Change>, Vec<Change>) {
        let emptied = self.emptied_dirs(&changes);
        changes.into_iter().partition(|change| {
            let is_emptying = matches!(self.place_of_parent(&change.path), Place::Build(dir) if emptied.contains(&dir));
            !is_emptying && self.is_output(&change.path, change.existed, &change.new)
        })
    }

    fn is_output(&mut self, path: &Path, existed: bool, new: &New) -> bool {
        let staged = if let New::Content(staged) = new {
            Some(staged)
        } else {
            None
        };
        let is_dir = staged
            .map_or(path, |staged| staged)
            .symlink_metadata()
            .is_ok_and(|metadata| metadata.is_dir());
        let is_new_dir = is_dir && !existed;
        let place = if is_new_dir {
            self.place(path)
        } else {
            self.place_of_parent(path)
        };
        let is_output = match &place {
            Place::Git => return false,
            Place::Dependencies => false,
            Place::Build(_) => self.is_ignored(path, is_dir),
            Place::Source if !is_dir && staged.is_some() && is_artefact(path, existed) => self.is_ignored(path, false),
            Place::Source => {
                !existed && !is_dotfile(path) && !path.ends_with(tasks::FILE) && self.is_ignored(path, is_dir)
            }
        };
        if is_output && !self.tracked.holds(path) {
            if !matches!(new, New::Attributes(_)) && self.holds_peoples_data(path) {
                return false;
            }
            // A new directory can bring installed dependencies with it.
            return !staged.is_some_and(|staged| place == Place::Source && staged.join("pyvenv.cfg").exists());
        }
        let inside = staged
            .filter(|_| is_new_dir)
            .and_then(|staged| children(staged).ok())
            .unwrap_or_default();
        !inside.is_empty()
            && inside.into_iter().all(|child| {
                self.is_output(
                    &path.join(child.file_name().unwrap_or_default()),
                    false,
                    &New::Content(child),
                )
            })
    }

    /// A new file counts if it would be a side file of such a database.
    fn holds_peoples_data(&mut self, path: &Path) -> bool {
        if exists(path) && self.provenance.holds_peoples_data(path) {
            return true;
        }
        databases::main_file_of(path).is_some_and(|main| self.provenance.holds_peoples_data(&main))
    }

    /// Whether `path` is, or lies in, a folder of build output or of dependencies.
    pub fn is_in_generated_folder(&mut self, path: &Path) -> bool {
        let place = if path.is_dir() {
            self.place(path)
        } else {
            self.place_of_parent(path)
        };
        matches!(place, Place::Build(_) | Place::Dependencies)
    }

    /// Build directories that lose files, gain none, and keep none worth the name.
    fn emptied_dirs(&mut self, changes: &[Change]) -> HashSet<PathBuf> {
        let (mut losing, mut gaining) = (HashSet::new(), HashSet::new());
        for change in changes {
            if let Place::Build(dir) = self.place_of_parent(&change.path) {
                if change.deletes() {
                    losing.insert(dir);
                } else if change.staged().is_some_and(|staged| holds_output(staged, |_| true)) {
                    gaining.insert(dir);
                }
            }
        }
        let deleted: HashSet<&Path> = changes
            .iter()
            .filter(|change| change.deletes())
            .map(|change| &*change.path)
            .collect();
        let survives = |path: &Path| !path.ancestors().any(|part| deleted.contains(part));
        losing
            .into_iter()
            .filter(|dir| !gaining.contains(dir) && !holds_output(dir, survives))
            .collect()
    }

    fn place_of_parent(&mut self, path: &Path) -> Place {
        path.parent().map_or(Place::Git, |dir| self.place(dir))
    }

    fn place(&mut self, dir: &Path) -> Place {
        let (Some(parent), Some(name)) = (dir.parent(), dir.file_name()) else {
            return Place::Git;
        };
        if dir == self.index.root {
            return Place::Source;
        }
        if let Some(known) = self.places.get(dir) {
            return known.clone();
        }
        let place = match (self.place(parent), Folder::named(name)) {
            (Place::Source, _) if name == ".git" => Place::Git,
            (Place::Build(_), _) | (Place::Source, Some(Folder::Build))
                if self.provenance.holds_peoples_data(&dir.join(".git")) =>
            {
                Place::Source
            }
            (Place::Source, _) if self.index.dependency_dirs.iter().any(|known| known == dir) => Place::Dependencies,
            (Place::Source, Some(Folder::Dependencies)) => Place::Dependencies,
            // A `build/` or `bin/` with sources in it is no build directory; a `.gitkeep` does not count.
            (Place::Source, Some(Folder::Build)) if !self.tracked.any_at(dir, |file| !is_dotfile(file)) => {
                Place::Build(dir.to_owned())
            }
            (Place::Dependencies, _)
                if Folder::is_cache_among_dependencies(parent.file_name().unwrap_or_default(), name) =>
            {
                Place::Build(dir.to_owned())
            }
            (inherited, _) => inherited,
        };
        self.places.insert(dir.to_owned(), place.clone());
        place
    }

    fn is_ignored(&mut self, path: &Path, is_dir: bool) -> bool {
        let Ok(inside) = path.strip_prefix(&self.index.root) else {
            return false;
        };
        inside
            .iter()
            .any(|part| SELF_IGNORING.iter().any(|cache| part == *cache))
            || self
                .rules
                .get_or_insert_with(|| IgnoreRules::new(&self.index.root))
                .ignores(inside, is_dir)
    }
}

/// Whether a tree has a file that `counts` and is more than a marker such as `.gitkeep`.
fn holds_output(tree: &Path, counts: impl Fn(&Path) -> bool) -> bool {
    let mut holds = false;
    visit_tree(tree, &mut |path, metadata| {
        holds = holds || (!metadata.is_dir() && !is_dotfile(path) && !path.ends_with("CACHEDIR.TAG") && counts(path));
    });
    holds
}

/// What compilers and test runners write beside the sources, and write again on every run.
fn is_artefact(path: &Path, existed: bool) -> bool {
    const ENDINGS: [&str; 10] = [
        "o",
        "a",
        "so",
        "d",
        "pyc",
        "class",
        "gcda",
        "gcno",
        "tsbuildinfo",
        "lcov",
    ];
    const NAMES: [&str; 6] = [
        ".coverage",
        ".eslintcache",
        ".stylelintcache",
        "coverage.xml",
        "coverage.out",
        "junit.xml",
    ];
    let is_program = || {
        let mut start = [0; 4];
        open_regular(path)
            .and_then(|mut file| file.read_exact(&mut start))
            .is_ok()
            && start == *b"\x7fELF"
    };
    NAMES.iter().any(|name| path.ends_with(name))
        || path
            .extension()
            .is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
        || (existed && is_program())
}
