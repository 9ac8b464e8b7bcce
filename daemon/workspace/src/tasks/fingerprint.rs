//! Digests of what a task would run, so that an approval stops counting when that changes.
//!
//! Users' stores hold these digests. A change to which files a task covers revokes their trust in that task.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use devhelp_base::files::open_regular;
use ignore::{DirEntry, WalkBuilder};

use super::discover::{MAKEFILE_NAMES, is_justfile};
use super::params::{Values, fill_placeholders};
use super::{Catalog, Task, hashed_form};
use crate::folders::Folder;
use crate::layer::LayeredTree;
use crate::shell::scan;

const SCRIPT_EXTENSIONS: [&str; 13] = [
    "sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "ps1", "mk",
];
/// The first bytes of an ELF and of a Mach-O executable.
const BINARY_MAGICS: [&[u8; 4]; 2] = [b"\x7fELF", b"\xcf\xfa\xed\xfe"];

/// Besides whitespace, these characters end a path in a task's code.
const PATH_SEPARATORS: &str = "\"'`;&|()<>=@";
/// How many of a task's `cd` commands give a directory to look for scripts in.
const MAX_CD_TARGETS: usize = 8;
/// How many combinations of parameter values are tried in one word.
const MAX_WORD_VARIANTS: usize = 1000;
/// Stands for any value of a parameter. No path holds this character.
const WILDCARD: &str = "\0";

impl Catalog {
    /// A digest of the task's definition and of the content of its scripts, which are read from disk on each call.
    pub fn fingerprint(&self, root: &Path, task: &Task) -> String {
        self.fingerprint_in(&LayeredTree::default(), root, task)
    }

    /// Like [`Self::fingerprint`], with the content that the scripts have in `tree`.
    pub fn fingerprint_in(&self, tree: &LayeredTree, root: &Path, task: &Task) -> String {
        let mut digest = blake3::Hasher::new();
        digest.update(hashed_form::definition(task).as_bytes());
        for script in self.covered_files(tree, root, task) {
            digest.update(script.as_os_str().as_encoded_bytes());
            digest.update(hash_content(&tree.resolve(&script).unwrap_or_default()).as_bytes());
        }
        digest.finalize().to_string()
    }

    /// The workspace's scripts and task files that the task names, itself or through the tasks that it calls.
    fn covered_files(&self, tree: &LayeredTree, root: &Path, task: &Task) -> BTreeSet<PathBuf> {
        let dir = root.join(&task.dir);
        let mut files = Vec::new();
        for called in self.task_and_callees(task) {
            if called.declared.is_none() {
                files.push(root.join(&called.file));
            }
            files.extend(files_named_by(called, &dir, tree));
        }
        // Collecting the components drops each `.`, so that a file has one spelling.
        files.iter().map(|path| path.components().collect()).collect()
    }

    /// The task, and every task of the same runner and directory that it calls, directly or not.
    pub fn task_and_callees<'a>(&'a self, task: &'a Task) -> Vec<&'a Task> {
        let mut reached = vec![task];
        if task.calls.is_empty() {
            return reached;
        }
        let mut unreached: HashMap<&str, &Task> = self
            .tasks
            .iter()
            .filter(|other| other.runner == task.runner && other.dir == task.dir && other.name != task.name)
            .map(|other| (other.name.as_str(), other))
            .collect();

        let mut next = 0;
        while let Some(&caller) = reached.get(next) {
            for name in &caller.calls {
                if let Some(called) = unreached.remove(name.as_str()) {
                    reached.push(called);
                }
            }
            next += 1;
        }
        reached
    }
}

/// A file that cannot be read hashes as the part that could be, which is usually nothing.
fn hash_content(path: &Path) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    if let Ok(file) = open_regular(path) {
        let _ = hasher.update_reader(file);
    }
    hasher.finalize()
}

/// The scripts and task files that the code of `task` may name when it runs in `dir`.
///
/// This scans rather than parses: the code may be in any language, and a file that is missed could change unnoticed.
fn files_named_by(task: &Task, dir: &Path, tree: &LayeredTree) -> Vec<PathBuf> {
    let texts = [&task.body, &task.expanded];
    let fragments: Vec<&str> = texts
        .iter()
        .flat_map(|text| scan::fragments(text, PATH_SEPARATORS))
        .collect();
    let working_dirs = working_dirs(&fragments);

    // Quoted strings and a declared task's arguments are also taken whole, since a path can hold spaces.
    let mut words: HashSet<&str> = fragments.into_iter().collect();
    words.extend(texts.iter().flat_map(|text| scan::quoted_strings(text)));
    if task.declared.is_some() {
        words.extend(task.argv.iter().map(String::as_str));
    }

    let mut files = Vec::new();
    for word in words.into_iter().flat_map(|word| word_variants(task, word)) {
        let may_be_path = word.contains(['.', '/']) || task.declared.is_some();
        if let Some(names) = files_read_by_runner(&word) {
            files.extend(
                names
                    .iter()
                    .map(|name| dir.join(name))
                    .filter(|path| tree.is_file(path)),
            );
            if word == "just" {
                files.extend(justfiles_spelled_otherwise(dir, names));
            }
        } else if may_be_path && !word.starts_with('/') {
            let paths = working_dirs
                .iter()
                .flat_map(|working_dir| matching_paths_in(tree, &dir.join(working_dir), &word));
            files.extend(paths.filter(|path| tree.resolve(path).is_some_and(|stored| is_script(&stored))));
        }
    }
    files
}

/// The task's own directory, and the relative directories that its code changes to.
fn working_dirs<'a>(fragments: &[&'a str]) -> BTreeSet<&'a str> {
    fragments
        .windows(2)
        .filter(|pair| pair[0] == "cd" && !pair[1].starts_with('/'))
        .map(|pair| pair[1])
        .take(MAX_CD_TARGETS)
        .chain(["."])
        .collect()
}

/// A runner's name in a command stands for the files that the runner reads.
fn files_read_by_runner(program: &str) -> Option<&'static [&'static str]> {
    match program {
        "make" => Some(&MAKEFILE_NAMES),
        "npm" | "pnpm" | "yarn" | "bun" => Some(&["package.json"]),
        "just" => Some(&["justfile", "Justfile", ".justfile"]),
        _ => None,
    }
}

/// The justfiles in `dir` that have none of the `usual_names`, such as `JUSTFILE`.
fn justfiles_spelled_otherwise(dir: &Path, usual_names: &[&str]) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names
        .filter(|name| is_justfile(name) && !usual_names.contains(&name.as_str()))
        .map(|name| dir.join(name))
        .collect()
}

/// The word with each choice of its parameters filled in. A parameter that can have any value, or too many, is filled
/// with [`WILDCARD`] and with its default.
fn word_variants(task: &Task, word: &str) -> Vec<String> {
    let mut variants = vec![word.to_owned()];
    for param in &task.params {
        if !word.contains(&param.placeholder()) {
            continue;
        }
        let mut candidates = param.choices.clone();
        if candidates.is_empty() || variants.len() * candidates.len() > MAX_WORD_VARIANTS {
            candidates = vec![WILDCARD.to_owned()];
            if variants.len() <= MAX_WORD_VARIANTS {
                candidates.extend(param.default.clone());
            }
        }

        let mut filled = Vec::new();
        for candidate in candidates {
            let values = Values::from([(param.name.clone(), candidate)]);
            filled.extend(variants.iter().map(|variant| fill_placeholders(variant, &values)));
        }
        variants = filled;
    }
    variants
}

/// Like [`matching_paths`], with those that only a draft has.
fn matching_paths_in(tree: &LayeredTree, dir: &Path, word: &str) -> Vec<PathBuf> {
    let mut paths = matching_paths(dir, word);
    if let Some(drafted_dir) = tree.locate(dir).filter(|stored| stored != dir) {
        let drafted = matching_paths(&drafted_dir, word);
        paths.extend(
            drafted
                .iter()
                .filter_map(|path| Some(dir.join(path.strip_prefix(&drafted_dir).ok()?))),
        );
    }
    paths
}

/// The paths that `word`, which may hold [`WILDCARD`]s, could name from `dir`. A wildcard alone names nothing.
fn matching_paths(dir: &Path, word: &str) -> Vec<PathBuf> {
    let Some((prefix, _)) = word.split_once(WILDCARD) else {
        return vec![dir.join(word)];
    };
    let suffix = word.rsplit(WILDCARD).next().unwrap_or_default();
    if prefix.is_empty() && suffix.is_empty() {
        return Vec::new();
    }

    let (folder, name_prefix) = prefix.rsplit_once('/').unwrap_or((".", prefix));
    let name_prefix = name_prefix.to_owned();
    let may_match = move |entry: &DirEntry| {
        let has_prefix = entry.depth() != 1 || entry.file_name().to_string_lossy().starts_with(&name_prefix);
        has_prefix && Folder::named(entry.file_name()) != Some(Folder::Dependencies)
    };
    // A value can hold slashes, but a whole workspace is too much to read for each run.
    let may_be_whole_workspace = folder.trim_matches(['.', '/']).is_empty();
    let max_depth = if may_be_whole_workspace { Some(2) } else { None };

    WalkBuilder::new(dir.join(folder))
        .standard_filters(false)
        .hidden(true)
        .max_depth(max_depth)
        .filter_entry(may_match)
        .build()
        .flatten()
        .map(DirEntry::into_path)
        .filter(|path| path.to_string_lossy().ends_with(suffix))
        .collect()
}

/// Only scripts are covered. Data files and build output change all the time, and must not revoke an approval.
fn is_script(path: &Path) -> bool {
    let Ok(mut file) = open_regular(path) else {
        return false;
    };
    let mut magic = [0; 4];
    let _ = file.read(&mut magic);
    let is_executable = file
        .metadata()
        .is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0);
    let has_script_extension = path
        .extension()
        .is_some_and(|extension| SCRIPT_EXTENSIONS.iter().any(|known| extension == *known));
    magic.starts_with(b"#!") || has_script_extension || (is_executable && !BINARY_MAGICS.contains(&&magic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_calls_just_depends_on_the_justfile_however_it_is_spelled() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("JUSTFILE"), "check:\n  true\n").unwrap();
        let task = Task {
            body: "just check".to_owned(),
            ..Task::default()
        };
        assert!(files_named_by(&task, dir.path(), &LayeredTree::default()).contains(&dir.path().join("JUSTFILE")));
    }
}
