//! Digests of what a task would run, so that a yes stops counting when that changes.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use devhelp_base::files::open_regular;
use ignore::{DirEntry, WalkBuilder};

use super::params::{Values, fill};
use super::{Catalog, Task, hashed_form};
use crate::folders::Folder;

const SCRIPT_ENDINGS: [&str; 13] = [
    "sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "ps1", "mk",
];

const MOST_ENTERED: usize = 8;
/// Stands for a parameter's value, since no path holds it.
const ANY: char = '\0';

/// A runner's name in a command stands for the files that it reads.
const RUNNER_FILES: [(&[&str], &[&str]); 3] = [
    (&["make"], &["GNUmakefile", "makefile", "Makefile"]),
    (&["npm", "pnpm", "yarn", "bun"], &["package.json"]),
    (&["just"], &["justfile", "Justfile", ".justfile"]),
];

impl Catalog {
    /// Covers the task's definition and the content of its scripts, as they are on disk now.
    pub fn fingerprint(&self, root: &Path, task: &Task) -> String {
        let mut digest = blake3::Hasher::new();
        digest.update(hashed_form::definition(task).as_bytes());
        for script in self.scripts(root, task) {
            let mut content = blake3::Hasher::new();
            let _ = open_regular(&script).and_then(|file| content.update_reader(file).map(drop));
            digest
                .update(script.as_os_str().as_encoded_bytes())
                .update(content.finalize().as_bytes());
        }
        digest.finalize().to_string()
    }

    /// The workspace's scripts and task files that the task names, itself or through the tasks that it calls.
    fn scripts(&self, root: &Path, task: &Task) -> BTreeSet<PathBuf> {
        let dir = root.join(&task.dir);
        let mut scripts = BTreeSet::new();
        for part in self.with_called(task) {
            scripts.extend(part.declared.is_none().then(|| root.join(&part.file)));
            let code = [&part.body, &part.expanded];
            let is_break = |c: char| c.is_whitespace() || "\"'`;&|()<>=@".contains(c);
            let words: Vec<&str> = code
                .iter()
                .flat_map(|text| text.split(is_break))
                .filter(|word| !word.is_empty())
                .collect();
            let entered = words
                .windows(2)
                .filter(|pair| pair[0] == "cd" && !pair[1].starts_with('/'));
            let starts: BTreeSet<&str> = entered.map(|pair| pair[1]).take(MOST_ENTERED).chain(["."]).collect();
            // These can hold spaces.
            let quoted = code.iter().flat_map(|text| text.split(['"', '\'']).skip(1).step_by(2));
            let whole = part.argv.iter().map(String::as_str).filter(|_| part.declared.is_some());
            let words: HashSet<&str> = words.iter().copied().chain(quoted).chain(whole).collect();
            for word in words.into_iter().flat_map(|word| spellings(part, word)) {
                if let Some((_, files)) = RUNNER_FILES
                    .iter()
                    .find(|(runners, _)| runners.contains(&word.as_str()))
                {
                    scripts.extend(files.iter().map(|file| dir.join(file)).filter(|path| path.is_file()));
                } else if (word.contains(['.', '/']) || part.declared.is_some()) && !word.starts_with('/') {
                    let named = starts.iter().flat_map(|start| matching(&dir.join(start), &word));
                    scripts.extend(named.filter(|path| is_script(path)));
                }
            }
        }
        scripts.into_iter().map(|path| path.components().collect()).collect()
    }

    /// The task and every task that it reaches.
    pub fn with_called<'a>(&'a self, task: &'a Task) -> Vec<&'a Task> {
        let mut reached = vec![task];
        let mut unreached: std::collections::HashMap<&str, &Task> = self
            .tasks
            .iter()
            .filter(|other| !task.calls.is_empty() && other.runner == task.runner && other.dir == task.dir)
            .map(|other| (other.name.as_str(), other))
            .collect();
        unreached.remove(task.name.as_str());
        let mut visited = 0;
        while let Some(&caller) = reached.get(visited) {
            reached.extend(caller.calls.iter().filter_map(|name| unreached.remove(name.as_str())));
            visited += 1;
        }
        reached
    }
}

/// The word with each choice and default of its parameters, and with [`ANY`] where a value is free.
fn spellings(task: &Task, word: &str) -> Vec<String> {
    const MOST_SPELLED: usize = 1000;
    let used = task
        .params
        .iter()
        .filter(|param| word.contains(&format!("{{{}}}", param.name)));
    used.fold(vec![word.to_owned()], |words, param| {
        let is_open = param.choices.is_empty() || words.len() * param.choices.len() > MOST_SPELLED;
        let any = [ANY.to_string()];
        let default = param.default.iter().filter(|_| is_open && words.len() <= MOST_SPELLED);
        let values = if is_open { &any[..] } else { &param.choices }.iter().chain(default);
        let values = values.map(|value| Values::from([(param.name.clone(), value.clone())]));
        values
            .flat_map(|values| words.iter().map(move |word| fill(word, &values)))
            .collect()
    })
}

/// What a word could name from `dir`. One that is free as a whole names nothing in particular.
fn matching(dir: &Path, word: &str) -> Vec<PathBuf> {
    let Some(((before, _), (_, after))) = word.split_once(ANY).zip(word.rsplit_once(ANY)) else {
        return vec![dir.join(word)];
    };
    if before.is_empty() && after.is_empty() {
        return Vec::new();
    }
    let (folder, start) = before.rsplit_once('/').unwrap_or((".", before));
    let start = start.to_owned();
    let may_fit = move |entry: &DirEntry| {
        (entry.depth() != 1 || entry.file_name().to_string_lossy().starts_with(&start))
            && Folder::named(entry.file_name()) != Some(Folder::Dependencies)
    };
    // A value can hold slashes, but a whole workspace is too much to read for each run.
    let depth = folder.trim_matches(['.', '/']).is_empty().then_some(2);
    let walk = WalkBuilder::new(dir.join(folder))
        .standard_filters(false)
        .hidden(true)
        .max_depth(depth)
        .filter_entry(may_fit)
        .build();
    walk.flatten()
        .map(DirEntry::into_path)
        .filter(|path| path.to_string_lossy().ends_with(after))
        .collect()
}

/// Data files and build output change all the time, and must not void a yes.
fn is_script(path: &Path) -> bool {
    let Ok(mut file) = open_regular(path) else { return false };
    let mut start = [0; 4];
    let _ = file.read(&mut start);
    let is_executable = file
        .metadata()
        .is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0);
    let is_compiled = start == *b"\x7fELF" || start == *b"\xcf\xfa\xed\xfe";
    start.starts_with(b"#!")
        || (is_executable && !is_compiled)
        || path
            .extension()
            .is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known))
}
