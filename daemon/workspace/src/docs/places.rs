//! Follows the directory in which a doc's or a CI job's commands run.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::tasks::paths::{after_variable, resolve};

const MAX_PATH_BYTES: usize = 300;
/// A doc in one of these is about the project that holds the folder.
const DOC_FOLDERS: [&str; 7] = ["docs", "doc", "documentation", "guides", "wiki", ".github", ".circleci"];
/// A folder of docs that holds one of these is a project of its own, which its README is about.
const PROJECT_FILES: [&str; 4] = ["Makefile", "package.json", "pyproject.toml", "Gemfile"];

/// Matches "in the backend directory", "from `./backend/`" and "from the root of the repository".
static PLACE_IN_PROSE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi-u)
        \b(?:in|inside|within|from|under|into|to|at|enter)\ (?:the\ |this\ )?
        (?:
            (?P<root>(?:(?:repo|repository|project|workspace|monorepo)(?:'s)?\ )?(?:root|top[\ -]level))\b
            | `?(?P<named>[\w./-]+)`?\ (?:sub-?)?(?:directory|folder|dir)\b
            | (?:directory|folder)\ `?(?P<after>[\w./-]*[\w/])
        )
        | \b(?:from|inside|within)\ `(?P<quoted>[\w./-]+)`";
    Regex::new(pattern).expect("the pattern is valid")
});

/// All the paths are relative to the workspace, which is `.`.
pub struct Places<'a> {
    root: &'a Path,
    /// Where the commands of each section start.
    base: String,
    pub current: String,
    previous: String,
    /// The folder that the last `git clone` made, until a `cd` enters it.
    clone_name: Option<String>,
    /// The arguments of earlier commands. One of them may be a folder that its command makes.
    arguments: HashSet<String>,
}

impl<'a> Places<'a> {
    pub fn for_doc(root: &'a Path, file: &str) -> Self {
        let (folder, name) = file.rsplit_once('/').unwrap_or((".", file));
        let is_readme = name.to_lowercase().starts_with("readme");
        if is_readme && PROJECT_FILES.iter().any(|name| root.join(folder).join(name).is_file()) {
            return Self::new(root, folder.to_owned());
        }
        let project: Vec<&str> = folder
            .split('/')
            .take_while(|part| !DOC_FOLDERS.contains(part))
            .collect();
        Self::new(root, resolve(".", &project.join("/")))
    }

    pub fn for_ci(root: &'a Path, working_directory: &str) -> Self {
        let mut places = Self::new(root, ".".to_owned());
        places.change_dir(working_directory);
        places
    }

    fn new(root: &'a Path, base: String) -> Self {
        Self {
            root,
            current: base.clone(),
            previous: base.clone(),
            base,
            clone_name: None,
            arguments: HashSet::new(),
        }
    }

    pub fn start_section(&mut self) {
        self.current = self.base.clone();
    }

    /// Moves to the last folder that `prose` tells the reader to be in.
    pub fn follow_prose(&mut self, prose: &str) {
        // Most docs have no such words, and the pattern takes a while to compile.
        let hints = ["dir", "folder", "root", "level", "rom `", "nside `", "ithin `"];
        if !hints.iter().any(|hint| prose.contains(hint)) {
            return;
        }
        for found in PLACE_IN_PROSE.captures_iter(prose) {
            let name = found.name("named").or(found.name("after")).or(found.name("quoted"));
            let Some(name) = name else {
                self.current = ".".to_owned();
                continue;
            };
            // "The tests in the `unit` folder" says where some files are, and not where the reader is.
            let before = prose[..found.get(0).map_or(0, |whole| whole.start())].trim_end();
            let last_word = before.rsplit(' ').next().unwrap_or_default();
            let locates_files = [
                "tests", "files", "are", "is", "live", "lives", "located", "found", "output",
            ];
            if !locates_files.contains(&last_word)
                && let Some(dir) = self.existing_dir(name.as_str().trim_start_matches('/'))
            {
                self.current = dir;
            }
        }
    }

    /// Takes in a simple command, and returns whether all that it does is change the directory.
    pub fn follow_command(&mut self, words: &[String]) -> bool {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words[..] {
            ["cd", "-"] | ["popd"] => std::mem::swap(&mut self.current, &mut self.previous),
            ["cd" | "pushd", target, ..] => self.change_dir(target),
            // A placeholder such as `<project>` is read as a redirection, which leaves no word.
            ["cd"] => self.change_dir("~"),
            ["git", "clone", .., last] | ["gh", "repo", "clone", .., last] => {
                let name = last.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or(last);
                self.clone_name = Some(name.trim_end_matches(".git").to_owned());
                return false;
            }
            _ => {
                let arguments = words.iter().skip(1).filter(|word| word.len() <= MAX_PATH_BYTES);
                self.arguments.extend(arguments.map(|word| resolve(".", word)));
                return false;
            }
        }
        true
    }

    /// Where a command runs. A doc in a folder often gives paths from the root, which shows that it means the root.
    pub fn dir_of(&self, words: &[String]) -> String {
        let is_path_from_root = |word: &String| {
            word.trim_start_matches("./").contains('/')
                && !word.starts_with(['/', '-'])
                && !word.contains("..")
                && self.root.join(word).exists()
                && !self.root.join(&self.current).join(word).exists()
        };
        if self.current != "." && words.iter().any(is_path_from_root) {
            return ".".to_owned();
        }
        self.current.clone()
    }

    fn change_dir(&mut self, target: &str) {
        let destination = self.destination(target);
        self.previous = std::mem::replace(&mut self.current, destination);
    }

    fn destination(&mut self, target: &str) -> String {
        if target.len() + self.current.len() > MAX_PATH_BYTES {
            return self.current.clone();
        }
        let path = resolve(".", after_variable(target).unwrap_or(target));
        let (first, rest) = path.split_once('/').unwrap_or((&path, ""));
        if self.clone_name.take_if(|name| name == first).is_some() {
            return resolve(".", rest);
        }
        if let Some(dir) = self.existing_dir(&path) {
            return dir;
        }
        let is_relative = !path.starts_with(['/', '~']);
        let is_made_by_command = self.arguments.contains(&path) || first == "build";
        let followed = resolve(&self.current, &path);
        if is_relative && is_made_by_command && !followed.starts_with("..") {
            return followed;
        }

        // What is left is a path to the clone, as in `~/src/app/backend`. Its end may be a folder of the workspace.
        let mut ends = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
        let inside = ends.find(|end| self.is_dir(end));
        inside.unwrap_or(".").to_owned()
    }

    /// Docs often repeat a `cd` as if each block began afresh, so `path` is also tried from the base and the root.
    fn existing_dir(&self, path: &str) -> Option<String> {
        [self.current.as_str(), self.base.as_str(), "."]
            .into_iter()
            .map(|start| resolve(start, path))
            .find(|dir| self.is_dir(dir))
    }

    fn is_dir(&self, path: &str) -> bool {
        !path.is_empty() && !path.starts_with('/') && !path.starts_with("..") && self.root.join(path).is_dir()
    }
}
