//! A task file and what is around it, as a runner's reader needs them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::tasks::Task;
use crate::workspace::read_text;

/// Each path that was looked at, and whether it is a file.
pub type Consulted = RefCell<HashMap<PathBuf, bool>>;

pub struct Source<'a> {
    root: &'a Path,
    consulted: &'a Consulted,
    /// Relative to the workspace.
    pub file: String,
}

impl<'a> Source<'a> {
    pub fn new(root: &'a Path, consulted: &'a Consulted, file: &str) -> Self {
        Self { root, consulted, file: file.to_owned() }
    }

    fn is_file(&self, path: impl AsRef<Path>) -> bool {
        let path = self.root.join(path).components().collect();
        *self.consulted.borrow_mut().entry(path).or_insert_with_key(|path: &PathBuf| path.is_file())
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
        let real = self.root.join(&self.file).canonicalize().map_err(|error| error.to_string())?;
        if real.starts_with(self.root) { Ok(real) } else { Err("it links to a file outside the workspace".to_owned()) }
    }

    pub fn text(&self) -> Result<String, String> {
        Ok(read_text(&self.path()?).map_err(|error| error.to_string())?.replace("\r\n", "\n"))
    }

    /// Another file of the workspace, named from this one's directory.
    pub fn beside(&self, path: &str) -> Option<Source<'a>> {
        let real =
            Some(self.root.join(self.dir()).join(path)).filter(|path| self.is_file(path))?.canonicalize().ok()?;
        Some(Self::new(self.root, self.consulted, real.strip_prefix(self.root).ok()?.to_str()?))
    }

    /// The first of `names` in this file's directory, or else in the nearest one above it.
    pub fn nearest(&self, names: &[&str]) -> Option<Source<'a>> {
        let dirs = Path::new(&self.file).ancestors().skip(1);
        let found = dirs.flat_map(|dir| names.iter().map(|name| dir.join(name))).find(|file| self.is_file(file))?;
        Some(Self::new(self.root, self.consulted, found.to_str()?))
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

/// A comment's words, unless it is only a ruler.
pub fn comment_text(comment: &str) -> Option<String> {
    let text = comment.trim().trim_start_matches(['#', '/']).trim();
    text.contains(char::is_alphanumeric).then(|| text.to_owned())
}
