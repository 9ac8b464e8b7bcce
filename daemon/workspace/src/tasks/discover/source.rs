//! A task file and the files around it, as a runner's reader needs them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use devhelp_base::files::read_text;

use crate::layer::LayeredTree;
use crate::stamp::Stamp;
use crate::tasks::Task;
use crate::tasks::paths::resolve;

/// Files that include each other many times over would otherwise multiply without end.
const MAX_INCLUDED_FILES: usize = 5000;
/// Each level of includes takes some of the stack.
const MAX_INCLUDE_DEPTH: usize = 32;

/// The state that all the readers of one workspace share.
#[derive(Default)]
pub struct DiscoveryState {
    tree: LayeredTree,
    /// Each path that was looked at, and whether it is a file.
    pub consulted: HashMap<PathBuf, bool>,
    /// Files whose tasks came in through another file, and so are not read by themselves.
    pub included: HashSet<String>,
    pub problems: Vec<String>,
    /// What [`Source::cached`] has worked out, by file and key.
    cache: HashMap<(String, &'static str), Option<&'static str>>,
    /// What [`Source::shared_text`] has read, by file.
    texts: HashMap<String, Rc<str>>,
    /// The names of the files that some runner reads, by directory.
    task_files: HashMap<String, Vec<String>>,
    includes_read: usize,
    include_depth: usize,
}

impl DiscoveryState {
    pub fn new(tree: &LayeredTree, task_files: &[String]) -> Self {
        let mut state = Self {
            tree: tree.clone(),
            ..Self::default()
        };
        for path in task_files {
            let (dir, name) = path.rsplit_once('/').unwrap_or((".", path));
            let names = state.task_files.entry(dir.to_owned()).or_default();
            names.push(name.to_owned());
        }
        state
    }
}

/// A file of the workspace. Each look-up through it is recorded, so that the catalog knows which changes outdate it.
pub struct Source<'a> {
    root: &'a Path,
    state: &'a RefCell<DiscoveryState>,
    /// The file's path, relative to the workspace.
    pub file: String,
    /// What [`Self::seen_from`] has put in place of the file's own directory.
    project_dir: Option<String>,
}

impl<'a> Source<'a> {
    pub fn new(root: &'a Path, state: &'a RefCell<DiscoveryState>, file: &str) -> Self {
        Self {
            root,
            state,
            file: file.to_owned(),
            project_dir: None,
        }
    }

    /// This file as if it were in `dir`, the project that it belongs to. Look-ups start there, and tasks run there.
    pub fn seen_from(&self, dir: &str) -> Source<'a> {
        Self {
            project_dir: Some(dir.to_owned()),
            ..Self::new(self.root, self.state, &self.file)
        }
    }

    /// This file as if it were one directory higher.
    pub fn seen_from_parent(&self) -> Source<'a> {
        self.seen_from(self.dir().rsplit_once('/').map_or(".", |(parent, _)| parent))
    }

    /// The path to this file from `dir`, which is a directory above it.
    pub fn path_from(&self, dir: &str) -> &str {
        self.file.strip_prefix(&format!("{dir}/")).unwrap_or(&self.file)
    }

    /// The file's directory, relative to the workspace, which is `.`.
    pub fn dir(&self) -> &str {
        match &self.project_dir {
            Some(dir) => dir,
            None => self.file.rsplit_once('/').map_or(".", |(dir, _)| dir),
        }
    }

    /// Like [`Self::dir`], but the workspace is the empty path, which has no parent.
    fn dir_path(&self) -> &Path {
        Path::new(if self.dir() == "." { "" } else { self.dir() })
    }

    /// The last part of the directory's path, which for the root is the name of the checkout.
    pub fn dir_name(&self) -> &str {
        let name = self.dir_path().file_name().or(self.root.file_name());
        name.and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    /// Where the file really is. A link out of the workspace is refused, since it would show a model what is outside.
    pub fn real_path(&self) -> Result<PathBuf, String> {
        self.consult(&self.file);

        // The walk follows no link to a directory, so only the last part of the path can be a link.
        let tree = &self.state.borrow().tree;
        let mut path = self.root.join(&self.file);
        if tree.is_symlink(&path) {
            path = tree.canonicalize(&path).map_err(|error| error.to_string())?;
        }
        if !path.starts_with(self.root) {
            return Err("it links to a file outside the workspace".to_owned());
        }
        tree.locate(&path).ok_or_else(|| "it does not exist".to_owned())
    }

    pub fn text(&self) -> Result<String, String> {
        let text = read_text(&self.real_path()?).map_err(|error| error.to_string())?;
        Ok(text.replace("\r\n", "\n"))
    }

    /// The text of a file that several readers look into, which is read once. It is empty if it cannot be read.
    pub fn shared_text(&self) -> Rc<str> {
        if let Some(text) = self.state.borrow().texts.get(&self.file) {
            return text.clone();
        }
        let text: Rc<str> = self.text().unwrap_or_default().into();
        self.state.borrow_mut().texts.insert(self.file.clone(), text.clone());
        text
    }

    /// The shared text of the file at `path`, which is relative to this file's directory. It is empty if there is none.
    pub fn text_of(&self, path: &str) -> Rc<str> {
        match self.relative(path) {
            Some(file) => file.shared_text(),
            None => Rc::from(""),
        }
    }

    pub fn has_any_file(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has_file(path))
    }

    /// Whether some runner reads a file in this file's directory.
    pub fn has_task_files(&self) -> bool {
        self.state.borrow().task_files.contains_key(self.dir())
    }

    /// The files in `folder` that some runner reads, sorted. The walk has found them, so this lists no directory.
    pub fn task_files_in(&self, folder: &str) -> Vec<Source<'a>> {
        let dir = resolve(self.dir(), folder);
        let mut names = self.state.borrow().task_files.get(&dir).cloned().unwrap_or_default();
        names.sort();
        names
            .iter()
            .map(|name| Self::new(self.root, self.state, &resolve(&dir, name)))
            .collect()
    }

    pub fn is_executable(&self) -> bool {
        let Ok(path) = self.real_path() else {
            return false;
        };
        path.metadata()
            .is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
    }

    /// Whether there is a file at `path`, which is relative to this file's directory.
    pub fn has_file(&self, path: &str) -> bool {
        self.consult(Path::new(self.dir()).join(path))
    }

    /// The file at `path`, which is relative to this file's directory, if it exists inside the workspace.
    pub fn relative(&self, path: &str) -> Option<Source<'a>> {
        if !self.has_file(path) {
            return None;
        }
        let absolute = self.root.join(self.dir()).join(path);
        let real_path = self.state.borrow().tree.canonicalize(&absolute).ok()?;
        let file = real_path.strip_prefix(self.root).ok()?.to_str()?;
        Some(Self::new(self.root, self.state, file))
    }

    /// The files in `folder` and in its direct subfolders, each with its path in `folder`.
    pub fn files_in(&self, folder: &str) -> Vec<(String, Source<'a>)> {
        let mut paths = Vec::new();
        for name in self.sorted_names_in(folder) {
            for inner_name in self.sorted_names_in(&format!("{folder}/{name}")) {
                paths.push(format!("{name}/{inner_name}"));
            }
            paths.push(name);
        }

        let mut files = Vec::new();
        for path in paths {
            if let Some(file) = self.relative(&format!("{folder}/{path}")) {
                files.push((path, file));
            }
        }
        files
    }

    pub fn sorted_names_in(&self, folder: &str) -> Vec<String> {
        self.consult(Path::new(self.dir()).join(folder));
        let dir = self.root.join(self.dir()).join(folder);
        let entries = self.state.borrow().tree.list(&dir).unwrap_or_default();
        entries.into_keys().filter_map(|name| name.into_string().ok()).collect()
    }

    /// The files that `pattern` matches. Only the last two parts of the pattern may hold wildcards.
    pub fn glob(&self, pattern: &str) -> Vec<Source<'a>> {
        let Some(first_wildcard) = pattern.find(['*', '?', '[']) else {
            return Vec::from_iter(self.relative(pattern));
        };
        let folder_end = pattern[..first_wildcard].rfind('/').map_or(0, |slash| slash + 1);
        let (folder, rest) = pattern.split_at(folder_end);
        let Ok(glob) = globset::GlobBuilder::new(rest).literal_separator(true).build() else {
            return Vec::new();
        };
        let matcher = glob.compile_matcher();
        self.files_in(&format!("./{folder}"))
            .into_iter()
            .filter(|(path, _)| matcher.is_match(path))
            .map(|(_, file)| file)
            .collect()
    }

    /// The first of `names` in this file's directory, or else in the nearest directory above it.
    pub fn nearest(&self, names: &[&str]) -> Option<Source<'a>> {
        self.search_upwards(self.dir_path(), names)
    }

    /// Like [`Self::nearest`], but leaves out this file's own directory.
    pub fn nearest_above(&self, names: &[&str]) -> Option<Source<'a>> {
        self.search_upwards(self.dir_path().parent()?, names)
    }

    fn search_upwards(&self, start: &Path, names: &[&str]) -> Option<Source<'a>> {
        for dir in start.ancestors() {
            for name in names {
                let file = dir.join(name);
                if self.consult(&file) {
                    return Some(Self::new(self.root, self.state, file.to_str()?));
                }
            }
        }
        None
    }

    /// Whether the runner would read another of `names`, which are in its order of preference, instead of this file.
    pub fn is_shadowed(&self, names: &[&str]) -> bool {
        // Two names can be one file: on macOS, `makefile` is `Makefile`.
        let identity = |source: &Source| Stamp::of(&source.real_path().ok()?);
        names
            .iter()
            .take_while(|name| **name != self.name())
            .filter_map(|name| self.relative(name))
            .any(|preferred| identity(&preferred) != identity(self))
    }

    /// The path from this file's directory to the nearest script such as `gradlew`. Without one, returns `program`.
    pub fn wrapper_script_or(&self, script: &str, program: &str) -> String {
        match self.path_to_nearest(&[script]) {
            Some(path) if path == script => format!("./{script}"),
            Some(path) => path,
            None => program.to_owned(),
        }
    }

    /// The path from this file's directory to the first of `paths` in it, or else in the nearest directory above it.
    pub fn path_to_nearest(&self, paths: &[&str]) -> Option<String> {
        for (levels_up, dir) in self.dir_path().ancestors().enumerate() {
            if let Some(path) = paths.iter().find(|path| self.consult(dir.join(path))) {
                return Some(format!("{}{path}", "../".repeat(levels_up)));
            }
        }
        None
    }

    /// Runs `compute` once for this file and `key`. Each package of a large workspace would otherwise read a shared
    /// file, such as the lockfile, again.
    pub fn cached(&self, key: &'static str, compute: impl FnOnce() -> Option<&'static str>) -> Option<&'static str> {
        let cache_key = (self.file.clone(), key);
        if let Some(known) = self.state.borrow().cache.get(&cache_key) {
            return *known;
        }
        let value = compute();
        self.state.borrow_mut().cache.insert(cache_key, value);
        value
    }

    /// Records a problem that costs some or all of this file's tasks.
    pub fn report(&self, problem: &str) {
        self.state
            .borrow_mut()
            .problems
            .push(format!("{}: {problem}", self.file));
    }

    /// Reads this file on behalf of the file that includes it, and keeps discovery from reading it by itself.
    pub fn read_as_include(&self, read: impl FnOnce() -> Result<Vec<Task>, String>) -> Vec<Task> {
        let includes_read = {
            let mut state = self.state.borrow_mut();
            state.included.insert(self.file.clone());
            state.includes_read += 1;
            state.includes_read
        };
        self.read_nested(|| {
            if includes_read > MAX_INCLUDED_FILES {
                return Err(format!("more than {MAX_INCLUDED_FILES} files are included"));
            }
            read()
        })
    }

    /// Runs `read` one level of includes deeper. An error is reported under this file's name, and costs only its items.
    pub fn read_nested<T>(&self, read: impl FnOnce() -> Result<Vec<T>, String>) -> Vec<T> {
        if self.state.borrow().include_depth >= MAX_INCLUDE_DEPTH {
            self.report(&format!("includes are nested more than {MAX_INCLUDE_DEPTH} deep"));
            return Vec::new();
        }

        self.state.borrow_mut().include_depth += 1;
        let result = read();
        self.state.borrow_mut().include_depth -= 1;

        match result {
            Ok(items) => items,
            Err(problem) => {
                self.report(&problem);
                Vec::new()
            }
        }
    }

    /// A task that this file defines at `line`, and that runs in this file's directory as `program… name`.
    pub fn task(&self, runner: &'static str, program: &[impl AsRef<str>], name: &str, line: usize) -> Task {
        Task {
            name: name.to_owned(),
            runner,
            dir: self.dir().to_owned(),
            argv: program
                .iter()
                .map(AsRef::as_ref)
                .chain([name])
                .map(str::to_owned)
                .collect(),
            file: self.file.clone(),
            line,
            ..Task::default()
        }
    }

    /// A command that the tool has in any project of this kind. Single spaces separate the words of `command`.
    pub fn standard_task(&self, runner: &'static str, name: &str, command: &str, description: &str) -> Task {
        Task {
            argv: command.split(' ').map(str::to_owned).collect(),
            body: command.to_owned(),
            description: Some(description.to_owned()),
            is_standard: true,
            ..self.task(runner, &[runner], name, 1)
        }
    }

    /// Records that discovery depends on `path`, and returns whether it is a file.
    fn consult(&self, path: impl AsRef<Path>) -> bool {
        let absolute: PathBuf = self.root.join(path).components().collect();
        let DiscoveryState { tree, consulted, .. } = &mut *self.state.borrow_mut();
        *consulted.entry(absolute).or_insert_with_key(|path| tree.is_file(path))
    }
}
