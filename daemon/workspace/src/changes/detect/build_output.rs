//! Decides which changes are only build output, which is applied without approval.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use devhelp_base::files::open_regular;

use crate::changes::disk::files::{any_in_tree, children, exists, is_dotfile, is_real_dir, same_name_in};
use crate::changes::provenance::Provenance;
use crate::changes::{Change, NewState, databases};
use crate::folders::{Folder, SELF_IGNORING};
use crate::git::{IgnoreRules, Lookup};
use crate::index::WorkspaceIndex;
use crate::tasks;

/// The extensions of files that compilers and test runners write beside the sources on every run.
const ARTEFACT_EXTENSIONS: [&str; 10] = [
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
/// The names of such files.
const ARTEFACT_NAMES: [&str; 6] = [
    ".coverage",
    ".eslintcache",
    ".stylelintcache",
    "coverage.xml",
    "coverage.out",
    "junit.xml",
];

/// Tells build output from sources, dependencies and the user's data.
pub struct BuildOutput<'a> {
    index: &'a WorkspaceIndex,
    /// The rules are read from the real tree, so that a command cannot avoid approval by editing `.gitignore`.
    ignore_rules: Option<IgnoreRules>,
    tracked: Lookup<'a>,
    provenance: Provenance<'a>,
    area_by_dir: HashMap<PathBuf, Area>,
}

/// The part of the workspace that a directory belongs to.
#[derive(Clone, PartialEq, Eq)]
enum Area {
    Source,
    /// Git's own data, or anything outside the workspace.
    Git,
    Dependencies,
    /// The build directory at this path.
    Build(PathBuf),
}

impl<'a> BuildOutput<'a> {
    pub fn new(index: &'a WorkspaceIndex, provenance: Provenance<'a>) -> Self {
        Self {
            index,
            ignore_rules: None,
            tracked: index.tracked.lookup(),
            provenance,
            area_by_dir: HashMap::new(),
        }
    }

    /// Whether `path` is an ignored file in a build directory.
    pub fn is_in_build_dir(&mut self, path: &Path) -> bool {
        matches!(self.area_of_parent(path), Area::Build(_)) && self.is_ignored(path, false)
    }

    /// Whether `path` is an ignored, untracked file among the sources.
    pub fn is_ignored_and_untracked(&mut self, path: &Path) -> bool {
        self.is_untracked_among_sources(path) && self.is_ignored(path, false)
    }

    /// Whether `path` is, or is inside, a folder of build output or of dependencies.
    pub fn is_in_generated_folder(&mut self, path: &Path) -> bool {
        let area = if path.is_dir() {
            self.area_of(path)
        } else {
            self.area_of_parent(path)
        };
        matches!(area, Area::Build(_) | Area::Dependencies)
    }

    /// Whether a change is to untracked build output or dependencies, in a folder that it may itself create.
    pub fn is_generated(&mut self, change: &Change) -> bool {
        let content = change.staged().unwrap_or(&change.path);
        let is_dir = is_real_dir(content);
        let area = if is_dir {
            self.area_of(&change.path)
        } else {
            self.area_of_parent(&change.path)
        };
        match area {
            Area::Dependencies => !self.tracked.holds(&change.path),
            Area::Build(_) => self.is_ignored(&change.path, is_dir),
            Area::Source | Area::Git => is_dir && content.join("pyvenv.cfg").exists(),
        }
    }

    /// The untracked files at or below `path` that are neither build output nor dependencies, such as a local database.
    pub fn untracked_work(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut pending = vec![path.to_owned()];
        let mut work = Vec::new();
        while let Some(path) = pending.pop() {
            if is_real_dir(&path) {
                if self.area_of(&path) == Area::Source {
                    pending.extend(children(&path).unwrap_or_default());
                }
            } else if self.is_untracked_among_sources(&path) && !self.is_disposable_artefact(&path) {
                work.push(path);
            }
        }
        work
    }

    /// Returns the changes that are build output, and then the others.
    pub fn partition(&mut self, changes: Vec<Change>) -> (Vec<Change>, Vec<Change>) {
        // Emptying a build directory is a clean and not a build, so it needs approval.
        let emptied_dirs = self.emptied_build_dirs(&changes);
        changes.into_iter().partition(|change| {
            let area = self.area_of_parent(&change.path);
            let is_part_of_clean = matches!(area, Area::Build(dir) if emptied_dirs.contains(&dir));
            !is_part_of_clean && self.is_output(change)
        })
    }

    fn is_output(&mut self, change: &Change) -> bool {
        let path = change.path.as_path();
        let is_dir = is_real_dir(change.staged().unwrap_or(path));
        let is_new_dir = is_dir && !change.existed;
        let area = if is_new_dir {
            self.area_of(path)
        } else {
            self.area_of_parent(path)
        };

        let looks_like_output = match area {
            Area::Git => return false,
            Area::Dependencies => false,
            Area::Build(_) => self.is_ignored(path, is_dir),
            Area::Source => may_be_output_among_sources(change, is_dir) && self.is_ignored(path, is_dir),
        };
        if !looks_like_output || self.tracked.holds(path) {
            return is_new_dir && self.contains_only_output(change);
        }

        if !change.only_sets_attributes() && self.affects_user_data(path) {
            return false;
        }
        // A new virtual environment holds installed dependencies, whatever its name is.
        let is_virtualenv = |staged: &Path| staged.join("pyvenv.cfg").exists();
        !(area == Area::Source && change.staged().is_some_and(is_virtualenv))
    }

    /// Whether a new directory holds nothing but build output.
    fn contains_only_output(&mut self, new_dir: &Change) -> bool {
        let Some(staged) = new_dir.staged() else {
            return false;
        };
        let staged_children = children(staged).unwrap_or_default();
        // Tools make such a folder in case they have something to put there, as pytest-benchmark does.
        if staged_children.is_empty() {
            return is_dotfile(&new_dir.path);
        }
        staged_children.into_iter().all(|child| {
            self.is_output(&Change {
                path: same_name_in(&new_dir.path, &child),
                existed: false,
                new: NewState::Content(child),
            })
        })
    }

    /// Whether `path` holds the user's data, or would be a side file of a database that does.
    fn affects_user_data(&mut self, path: &Path) -> bool {
        if exists(path) && self.provenance.contains_user_data(path) {
            return true;
        }
        databases::main_file_of(path).is_some_and(|main| self.provenance.contains_user_data(&main))
    }

    /// The build directories that lose files, gain none, and are left with nothing but marker files.
    fn emptied_build_dirs(&mut self, changes: &[Change]) -> HashSet<PathBuf> {
        let mut losing_files = HashSet::new();
        let mut gaining_files = HashSet::new();
        for change in changes {
            let Area::Build(dir) = self.area_of_parent(&change.path) else {
                continue;
            };
            if change.deletes() {
                losing_files.insert(dir);
            } else if change.staged().is_some_and(has_output_file) {
                gaining_files.insert(dir);
            }
        }

        let deleted: HashSet<&Path> = changes
            .iter()
            .filter(|change| change.deletes())
            .map(|change| change.path.as_path())
            .collect();
        losing_files.retain(|dir| !gaining_files.contains(dir) && !has_surviving_output_file(dir, &deleted));
        losing_files
    }

    pub fn is_among_sources(&mut self, path: &Path) -> bool {
        self.area_of_parent(path) == Area::Source
    }

    fn is_untracked_among_sources(&mut self, path: &Path) -> bool {
        self.is_among_sources(path) && !self.tracked.holds(path)
    }

    /// An example is a program that an earlier run linked beside its sources.
    fn is_disposable_artefact(&mut self, file: &Path) -> bool {
        if !has_artefact_name(file) && !is_elf_file(file) {
            return false;
        }
        file.symlink_metadata()
            .is_ok_and(|metadata| self.provenance.is_disposable(file, &metadata))
    }

    fn area_of_parent(&mut self, path: &Path) -> Area {
        path.parent().map_or(Area::Git, |dir| self.area_of(dir))
    }

    fn area_of(&mut self, dir: &Path) -> Area {
        let Some((parent, name)) = dir.parent().zip(dir.file_name()) else {
            return Area::Git;
        };
        if dir == self.index.root {
            return Area::Source;
        }
        if let Some(known) = self.area_by_dir.get(dir) {
            return known.clone();
        }

        let parent_name = parent.file_name().unwrap_or_default();
        let area = match self.area_of(parent) {
            Area::Source => self.area_among_sources(dir, name),
            Area::Build(_) if self.is_users_repository(dir) => Area::Source,
            Area::Dependencies if Folder::is_cache_among_dependencies(parent_name, name) => Area::Build(dir.to_owned()),
            inherited => inherited,
        };
        self.area_by_dir.insert(dir.to_owned(), area.clone());
        area
    }

    /// The area of a directory whose parent holds sources.
    fn area_among_sources(&mut self, dir: &Path, name: &OsStr) -> Area {
        if name == ".git" {
            return Area::Git;
        }
        let folder = Folder::named(name);
        let has_build_name = folder == Some(Folder::Build);
        if has_build_name && self.is_users_repository(dir) {
            return Area::Source;
        }
        if folder == Some(Folder::Dependencies) || self.index.dependency_dirs.iter().any(|known| known == dir) {
            return Area::Dependencies;
        }
        // A `build/` or `bin/` with tracked files holds sources. A tracked `.gitkeep` does not count.
        if has_build_name && !self.tracked.any_at(dir, |file| !is_dotfile(file)) {
            return Area::Build(dir.to_owned());
        }
        Area::Source
    }

    /// Whether `dir` is a git repository that no command was seen to create.
    fn is_users_repository(&mut self, dir: &Path) -> bool {
        self.provenance.contains_user_data(&dir.join(".git"))
    }

    fn is_ignored(&mut self, path: &Path, is_dir: bool) -> bool {
        let root = &self.index.root;
        let Ok(relative) = path.strip_prefix(root) else {
            return false;
        };
        let is_self_ignoring = |part: &OsStr| SELF_IGNORING.iter().any(|name| part == *name);
        if relative.iter().any(is_self_ignoring) {
            return true;
        }
        let rules = self.ignore_rules.get_or_insert_with(|| IgnoreRules::new(root));
        rules.ignores(relative, is_dir)
    }
}

/// Whether a change outside any build directory counts as build output, provided that git ignores its path.
fn may_be_output_among_sources(change: &Change, is_dir: bool) -> bool {
    let path = &change.path;
    let writes_file = !is_dir && change.staged().is_some();
    if writes_file && (has_artefact_name(path) || (change.existed && is_elf_file(path))) {
        return true;
    }
    !change.existed && !is_dotfile(path) && !path.ends_with(tasks::TASK_FILE)
}

fn has_output_file(tree: &Path) -> bool {
    any_in_tree(tree, |path, metadata| !metadata.is_dir() && !is_marker_file(path))
}

fn has_surviving_output_file(tree: &Path, deleted: &HashSet<&Path>) -> bool {
    let is_deleted = |path: &Path| path.ancestors().any(|ancestor| deleted.contains(ancestor));
    any_in_tree(tree, |path, metadata| {
        !metadata.is_dir() && !is_marker_file(path) && !is_deleted(path)
    })
}

/// Whether a file only marks its directory, as `.gitkeep` does.
fn is_marker_file(path: &Path) -> bool {
    is_dotfile(path) || path.ends_with("CACHEDIR.TAG")
}

fn has_artefact_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ARTEFACT_NAMES.iter().any(|name| path.ends_with(name))
        || ARTEFACT_EXTENSIONS.iter().any(|known| extension == *known)
}

fn is_elf_file(path: &Path) -> bool {
    let Ok(mut file) = open_regular(path) else {
        return false;
    };
    let mut magic = [0; 4];
    file.read_exact(&mut magic).is_ok() && magic == *b"\x7fELF"
}
