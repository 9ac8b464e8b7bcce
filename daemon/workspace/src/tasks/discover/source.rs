//! A task file and what is around it, as a runner's reader needs them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use devhelp_base::config::line_at;
use devhelp_base::files::read_text;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::tasks::Task;

/// What the readers of one workspace share.
#[derive(Default)]
pub struct Notes {
    /// Each path that was looked at, and whether it is a file.
    pub consulted: HashMap<PathBuf, bool>,
    /// Files whose tasks came in through another file, and so are not read by themselves.
    pub absorbed: HashSet<String>,
    pub problems: Vec<String>,
    /// Answers to a question about a file, which each package of a large workspace would otherwise read anew.
    answers: HashMap<(String, &'static str), Option<&'static str>>,
    includes_read: usize,
    depth: usize,
}

pub struct Source<'a> {
    root: &'a Path,
    notes: &'a RefCell<Notes>,
    /// Relative to the workspace.
    pub file: String,
}

impl<'a> Source<'a> {
    pub fn new(root: &'a Path, notes: &'a RefCell<Notes>, file: &str) -> Self {
        Self {
            root,
            notes,
            file: file.to_owned(),
        }
    }

    /// Relative to the workspace, which is `.`.
    pub fn dir(&self) -> &str {
        self.file.rsplit_once('/').map_or(".", |(dir, _)| dir)
    }

    pub fn name(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or_default()
    }

    /// Where the file really is. A link out of the workspace would show a model what is outside.
    pub fn path(&self) -> Result<PathBuf, String> {
        self.is_file(&self.file);
        // The walk follows no link to a directory, so only the last part can be one.
        let path = self.root.join(&self.file);
        let real = if path.is_symlink() {
            path.canonicalize().map_err(|error| error.to_string())?
        } else {
            path
        };
        if real.starts_with(self.root) {
            Ok(real)
        } else {
            Err("it links to a file outside the workspace".to_owned())
        }
    }

    pub fn text(&self) -> Result<String, String> {
        Ok(read_text(&self.path()?)
            .map_err(|error| error.to_string())?
            .replace("\r\n", "\n"))
    }

    pub fn is_executable(&self) -> bool {
        self.path().is_ok_and(|path| {
            path.metadata()
                .is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
        })
    }

    /// Whether a file, named from this one's directory, is there.
    pub fn has(&self, path: &str) -> bool {
        self.is_file(Path::new(self.dir()).join(path))
    }

    /// Another file of the workspace, named from this one's directory.
    pub fn beside(&self, path: &str) -> Option<Source<'a>> {
        let real = self
            .has(path)
            .then(|| self.root.join(self.dir()).join(path).canonicalize().ok())
            .flatten()?;
        Some(Self::new(
            self.root,
            self.notes,
            real.strip_prefix(self.root).ok()?.to_str()?,
        ))
    }

    /// The files in a folder beside this one, and one level down, each with its path in the folder.
    pub fn files_in(&self, folder: &str) -> Vec<(String, Source<'a>)> {
        let names_in = |folder: &str| {
            self.has(folder);
            let entries = std::fs::read_dir(self.root.join(self.dir()).join(folder))
                .into_iter()
                .flatten()
                .flatten();
            let mut names: Vec<String> = entries
                .filter_map(|entry| entry.file_name().into_string().ok())
                .collect();
            names.sort();
            names
        };
        let paths = names_in(folder).into_iter().flat_map(|name| {
            let inner = names_in(&format!("{folder}/{name}"))
                .into_iter()
                .map(|inner| format!("{name}/{inner}"));
            inner.chain([name.clone()]).collect::<Vec<_>>()
        });
        paths
            .filter_map(|path| Some((path.clone(), self.beside(&format!("{folder}/{path}"))?)))
            .collect()
    }

    /// The files that a path names, with wildcards in its last two parts.
    pub fn matching(&self, pattern: &str) -> Vec<Source<'a>> {
        let Some(wildcard) = pattern.find(['*', '?', '[']) else {
            return Vec::from_iter(self.beside(pattern));
        };
        let (folder, rest) = pattern.split_at(pattern[..wildcard].rfind('/').map_or(0, |slash| slash + 1));
        let Ok(glob) = globset::GlobBuilder::new(rest).literal_separator(true).build() else {
            return Vec::new();
        };
        let (glob, files) = (glob.compile_matcher(), self.files_in(&format!("./{folder}")));
        files
            .into_iter()
            .filter(|(path, _)| glob.is_match(path))
            .map(|(_, file)| file)
            .collect()
    }

    /// The first of `names` in this file's directory, or else in the nearest one above it.
    pub fn nearest(&self, names: &[&str]) -> Option<Source<'a>> {
        self.first_upwards(1, names)
    }

    pub fn above(&self, names: &[&str]) -> Option<Source<'a>> {
        self.first_upwards(2, names)
    }

    /// Whether the runner would read another of `names`, which are in its order of preference, instead of this file.
    pub fn is_outranked(&self, names: &[&str]) -> bool {
        let identity = |source: &Source| source.path().ok().and_then(|path| crate::stamp::Stamp::of(&path));
        // On macOS, `makefile` is `Makefile`.
        names
            .iter()
            .take_while(|name| **name != self.name())
            .filter_map(|name| self.beside(name))
            .any(|other| identity(&other) != identity(self))
    }

    /// A wrapper script such as `./gradlew`, as it is named from this file's directory.
    pub fn wrapper(&self, name: &str, otherwise: &str) -> String {
        match self
            .nearest(&[name])
            .map(|found| self.file.matches('/').count() - found.file.matches('/').count())
        {
            None => otherwise.to_owned(),
            Some(0) => format!("./{name}"),
            Some(levels) => format!("{}{name}", "../".repeat(levels)),
        }
    }

    /// Works out the answer to `question` about this file only once.
    pub fn answer(&self, question: &'static str, find: impl FnOnce() -> Option<&'static str>) -> Option<&'static str> {
        let key = (self.file.clone(), question);
        if let Some(known) = self.notes.borrow().answers.get(&key) {
            return *known;
        }
        let found = find();
        self.notes.borrow_mut().answers.insert(key, found);
        found
    }

    /// Notes a fault that costs some of this file's tasks.
    pub fn report(&self, problem: &str) {
        self.notes
            .borrow_mut()
            .problems
            .push(format!("{}: {problem}", self.file));
    }

    /// Reads this file for the one that includes it. If it is broken, that costs only its own tasks.
    pub fn absorb(&self, read: impl FnOnce() -> Result<Vec<Task>, String>) -> Vec<Task> {
        const MOST_READS: usize = 5000;
        // Files that include each other many times over would otherwise multiply without end.
        let reads = {
            let mut notes = self.notes.borrow_mut();
            notes.absorbed.insert(self.file.clone());
            notes.includes_read += 1;
            notes.includes_read
        };
        self.nested(|| {
            if reads > MOST_READS {
                Err(format!("more than {MOST_READS} files are included"))
            } else {
                read()
            }
        })
    }

    /// Notes a fault under this file's own name. Each level of includes takes some of the stack.
    pub fn nested<T>(&self, read: impl FnOnce() -> Result<Vec<T>, String>) -> Vec<T> {
        const DEEPEST: usize = 32;
        self.notes.borrow_mut().depth += 1;
        let is_too_deep = self.notes.borrow().depth > DEEPEST;
        let read = if is_too_deep {
            Err(format!("includes are nested more than {DEEPEST} deep"))
        } else {
            read()
        };
        self.notes.borrow_mut().depth -= 1;
        read.unwrap_or_else(|problem| {
            self.report(&problem);
            Vec::new()
        })
    }

    /// A task that this file defines at `line`, and that runs in this file's directory as `program… name`.
    pub fn task(&self, runner: &'static str, program: &[&str], name: &str, line: usize) -> Task {
        Task {
            name: name.to_owned(),
            runner,
            dir: self.dir().to_owned(),
            argv: program.iter().copied().chain([name]).map(str::to_owned).collect(),
            file: self.file.clone(),
            line,
            ..Task::default()
        }
    }

    /// A command that the tool has in any project of this kind. `command` is words with a space between them.
    pub fn standard(&self, runner: &'static str, name: &str, command: &str, description: &str) -> Task {
        let argv = command.split(' ').map(str::to_owned).collect();
        Task {
            argv,
            body: command.to_owned(),
            description: Some(description.to_owned()),
            is_standard: true,
            ..self.task(runner, &[], name, 1)
        }
    }

    fn first_upwards(&self, skipped: usize, names: &[&str]) -> Option<Source<'a>> {
        let dirs = Path::new(&self.file).ancestors().skip(skipped);
        let found = dirs
            .flat_map(|dir| names.iter().map(|name| dir.join(name)))
            .find(|file| self.is_file(file))?;
        Some(Self::new(self.root, self.notes, found.to_str()?))
    }

    fn is_file(&self, path: impl AsRef<Path>) -> bool {
        let path = self.root.join(path).components().collect();
        *self
            .notes
            .borrow_mut()
            .consulted
            .entry(path)
            .or_insert_with_key(|path: &PathBuf| path.is_file())
    }
}

/// Turns offsets into line numbers without scanning the text each time.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        Self(text.match_indices('\n').map(|(offset, _)| offset).collect())
    }

    pub fn at(&self, offset: usize) -> usize {
        1 + self.0.partition_point(|end| *end < offset)
    }
}

pub fn toml_file<T: DeserializeOwned>(source: &Source) -> Result<(T, Lines), String> {
    let text = source.text()?;
    let at_line = |error: toml::de::Error| {
        format!(
            "{} at line {}",
            error.message(),
            line_at(&text, error.span().map_or(0, |span| span.start))
        )
    };
    Ok((toml::from_str(&text).map_err(at_line)?, Lines::of(&text)))
}

pub fn yaml<T: DeserializeOwned>(source: &Source) -> Result<T, String> {
    let mut options = serde_saphyr::Options::default();
    // As in YAML 1.2, which these runners follow: `on` and `no` are words.
    options.strict_booleans = true;
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    serde_saphyr::from_str_with_options(&source.text()?, options).map_err(|error| error.without_snippet().to_string())
}

/// A setting that is one string or a list of them.
pub fn strings(value: &Value) -> Vec<&str> {
    one_or_many(value).filter_map(Value::as_str).collect()
}

pub fn one_or_many(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
}

/// The words that follow the runner's own program in a body: among them, the tasks that it starts.
pub fn called_in(body: &str, is_runner: fn(&str) -> bool) -> impl Iterator<Item = String> {
    body.lines().flat_map(move |line| {
        let words = line.split_whitespace().map(|word| word.trim_matches(['@', '+', ';']));
        words
            .skip_while(move |word| !is_runner(word))
            .skip(1)
            .map(str::to_owned)
    })
}

/// A comment's words, unless it is only a ruler.
pub fn comment_text(comment: &str) -> Option<String> {
    let text = comment.trim().trim_start_matches(['#', '/']).trim();
    text.contains(char::is_alphanumeric).then(|| text.to_owned())
}
