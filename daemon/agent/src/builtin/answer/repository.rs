//! The files that an answer may come from. Secret, hidden and ignored files are not among them.

use std::sync::{Mutex, OnceLock};

use devhelp_base::files::read_text;
use devhelp_gate::RequestEnv;
use devhelp_proto::text::{quote, visible, without_bom};
use devhelp_workspace::files::search::{list, search};
use devhelp_workspace::tasks::Catalog;

use super::question::{Term, is_listed, stems};

const MAX_MATCHES_PER_FILE: usize = 400;
/// A longer line is data or minified code.
const MAX_MATCHED_LINE_BYTES: usize = 400;
const MAX_SHOWN_LINE_BYTES: usize = 240;

const TEST_WORDS: &str = "test tests spec specs e2e testing testdata fixtures mock mocks conftest stories cypress";
const FOREIGN_FOLDERS: &str = "vendor vendored third_party third-party thirdparty external node_modules deps dist \
    generated __generated__ gen site-packages .yarn";
const SIDE_FOLDERS: &str = "example examples sample samples demo demos contrib docs doc benches benchmarks fuzz fuzzing \
    migrations migrate versions";
const GENERATED_MARKS: [&str; 7] = [".min.", ".pb.", "_pb2", ".gen.", ".generated.", ".d.ts", ".bundle."];

pub struct Repository<'a> {
    pub env: &'a RequestEnv,
    /// The user's directory, relative to the root.
    pub here: String,
    files: OnceLock<Vec<String>>,
}

/// Some lines of a file. With line 0 it names the file or folder as a whole.
#[derive(Clone)]
pub struct Quote {
    pub file: String,
    pub line: usize,
    pub text: String,
}

/// How likely a file is to be what a question means, from most to least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Own,
    /// Examples, docs and old migrations.
    Side,
    Test,
    /// Vendored or generated.
    Foreign,
}

impl<'a> Repository<'a> {
    pub fn new(env: &'a RequestEnv) -> Self {
        Self {
            env,
            here: env.workspace().relative_dir(),
            files: OnceLock::new(),
        }
    }

    pub fn catalog(&self) -> &'a Catalog {
        self.env.catalog()
    }

    /// The files that pass `is_wanted`, the likeliest first. The first call walks the workspace.
    pub fn files(&self, about: &[Term], is_wanted: impl Fn(&str) -> bool) -> Vec<&str> {
        let all = self.files.get_or_init(|| list(&self.env.view));
        let mut files: Vec<&str> = all.iter().map(String::as_str).filter(|file| is_wanted(file)).collect();
        files.retain(|file| !self.env.view.secret_files.covers(file.as_ref(), false));
        files.sort_by_cached_key(|file| (self.remoteness(file, about), *file));
        files
    }

    /// Orders files: the project's own first, then those in a folder that `about` names, then the user's, then by depth.
    pub fn remoteness(&self, file: &str, about: &[Term]) -> (Standing, bool, bool, usize) {
        let is_named = !about.is_empty() && {
            let folder = stems(folder_of(file));
            about.iter().any(|term| term.is_in(&folder))
        };
        (
            standing(file),
            !is_named,
            !self.is_here(file),
            file.matches('/').count(),
        )
    }

    /// Whether the user is in a subdirectory, and `file` is below it.
    pub fn is_here(&self, file: &str) -> bool {
        file.strip_prefix(&self.here).is_some_and(|rest| rest.starts_with('/'))
    }

    /// A file that is hidden or cannot be read counts as empty.
    pub fn read(&self, file: &str) -> String {
        let Ok(path) = self.env.view.resolve(file) else {
            return String::new();
        };
        read_text(&path).unwrap_or_default()
    }

    /// The lines of `file` that pass `is_wanted`.
    pub fn lines(&self, file: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<Quote> {
        let text = self.read(file);
        let lines = text.lines().zip(1..).filter(|(line, _)| is_wanted(line));
        lines.map(|(line, number)| Quote::new(file, number, line)).collect()
    }

    /// Searches the files that match `glob`, and collects what `pick` makes of each file's matching lines.
    pub fn search<T: Send>(
        &self,
        pattern: &str,
        glob: Option<&str>,
        pick: impl Fn(&str, Vec<Quote>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let view = &self.env.view;
        let picked = Mutex::new(Vec::new());
        let pattern = format!("(?-u){pattern}");
        let root = &view.workspace.root;
        let searched = search(view, root, &pattern, glob, MAX_MATCHES_PER_FILE, |matches| {
            let file = view.workspace.relative(matches.path);
            let mut quotes = Vec::new();
            for (number, bytes) in &matches.lines {
                if bytes.len() <= MAX_MATCHED_LINE_BYTES {
                    let line = String::from_utf8_lossy(bytes);
                    quotes.push(Quote::new(&file, *number as usize, without_bom(&line).trim_end()));
                }
            }
            let found = pick(&file, quotes);
            picked.lock().expect("nothing panics under the lock").extend(found);
        });
        if let Err(error) = searched {
            tracing::debug!(%error, "a question's search failed");
        }
        picked.into_inner().expect("nothing panics under the lock")
    }

    /// Each quote as `FILE:LINE`, with its lines indented below.
    pub fn show(&self, quotes: &[Quote]) -> String {
        let mut shown = String::new();
        for quote in quotes {
            shown += &match quote.line {
                0 => format!("{}\n", visible(&quote.file)),
                line => format!("{}:{line}\n", visible(&quote.file)),
            };
            shown += &self.indented(&quote.text);
        }
        shown
    }

    pub fn indented(&self, text: &str) -> String {
        // A secret that was cut in two would no longer be recognised, so masking comes first.
        let masked = self.env.masker().mask(text).replace('\t', "    ");
        let lines: Vec<&str> = masked.lines().filter(|line| !line.trim().is_empty()).collect();
        let indents = lines.iter().map(|line| line.len() - line.trim_start_matches(' ').len());
        let common_indent = indents.min().unwrap_or(0);

        let mut shown = String::new();
        for line in lines {
            let line = line[common_indent..].trim_end();
            let kept = &line[..line.floor_char_boundary(MAX_SHOWN_LINE_BYTES)];
            let ellipsis = if kept.len() < line.len() { "…" } else { "" };
            shown += &format!("    {}{ellipsis}\n", visible(kept));
        }
        shown
    }
}

impl Quote {
    pub fn new(file: &str, line: usize, text: &str) -> Self {
        Self {
            file: file.to_owned(),
            line,
            text: text.to_owned(),
        }
    }
}

pub fn standing(file: &str) -> Standing {
    let name = name_of(file);
    let lowercase_folder = folder_of(file).to_lowercase();
    // Below these, folders spell a Java package, such as `org/example/samples`.
    let folder = lowercase_folder.split("main/java").next().unwrap_or_default();
    let folder = folder.split("main/kotlin").next().unwrap_or_default();
    let is_in = |list: &str| folder.split('/').any(|part| is_listed(part, list));

    if is_in(FOREIGN_FOLDERS) || GENERATED_MARKS.iter().any(|mark| name.contains(mark)) {
        return Standing::Foreign;
    }
    let mut parts = folder.split(['/', '_', '.']).chain(name.split(['.', '_', '-']));
    if parts.any(|part| is_listed(part, TEST_WORDS)) || name.contains("Test.") || name.contains("Tests.") {
        return Standing::Test;
    }
    if is_in(SIDE_FOLDERS) {
        Standing::Side
    } else {
        Standing::Own
    }
}

pub fn name_of(file: &str) -> &str {
    file.rsplit('/').next().unwrap_or(file)
}

/// The root is `.`.
pub fn folder_of(file: &str) -> &str {
    file.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

/// `command` as it is typed at the root to run in `dir`.
pub fn in_dir(dir: &str, command: &str) -> String {
    if dir == "." {
        return visible(command).into_owned();
    }
    visible(&format!("cd {} && {command}", quote(dir))).into_owned()
}

pub fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    let marks = ["//", "/*", "* ", "# ", "## ", "-- ", "<!--", "\"\"\""];
    matches!(line, "*" | "*/" | "#") || marks.iter().any(|mark| line.starts_with(mark))
}
