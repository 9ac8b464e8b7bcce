//! The files that an answer may come from. Secret, hidden and ignored files are not among them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use devhelp_base::files::read_text;
use devhelp_gate::RequestEnv;
use devhelp_proto::text::{quote, visible, without_bom};
use devhelp_workspace::docs::{is_ci, is_doc};
use devhelp_workspace::files::search::search_files;
use devhelp_workspace::tasks::{Catalog, Task};
use devhelp_workspace::words::is_listed;
use indexmap::IndexSet;

use super::credentials;
use super::pattern::Pattern;
use super::term::{Term, any_needle, stems};

/// A search reads this many files, unless it is asked to read them all.
const MAX_LIKELY_FILES: usize = 2000;
/// In a large repository, it stops after the first files if that many of their lines match.
const FIRST_FILES: usize = 300;
const ENOUGH_MATCHED_LINES: usize = 2000;
const MAX_MATCHES_PER_FILE: usize = 400;
/// A longer line is data or minified code.
const MAX_MATCHED_LINE_BYTES: usize = 400;
const MAX_SHOWN_LINE_BYTES: usize = 400;

/// Matches the path of a source file.
pub const SOURCE_FILES: &str = concat!(
    r"\.(?:c|cc|cpp|cxx|h|hh|hpp|cs|cshtml|razor|clj|dart|erl|ex|exs|fs|go|graphql|groovy|hs|java|jl|[mc]?js|jsx|kt|l|y|lua",
    r"|m|ml|php|pl|prisma|proto|py|r|R|rake|rb|rs|scala|sh|sql|svelte|swift|tf|ts|tsx|vue|zig)$",
);
/// Matches the path of a script, a doc or a file of settings.
pub const OTHER_TEXT_FILES: &str = concat!(
    r"(?:^|/)[^./]+$|\.(?:md|mdx|rst|adoc|txt|ya?ml|jsonc?|toml|properties|ini|cfg|conf|xml|gradle|kts|mk|cmake|ru|html",
    r"|example|sample|dist|dev|template)$|Dockerfile",
);
/// Matches the path of a sample `.env` file, or of a real one, which a search leaves out.
pub const SAMPLE_FILES: &str = r"(?:^|/)(?:\.env[.-][^/]*|[^/]*\.env|[^/]*env[.-](?:ex|s)ample|\.flaskenv)$";

static SOURCE: LazyLock<Pattern> = LazyLock::new(|| Pattern::new(SOURCE_FILES));
static FOREIGN: LazyLock<Pattern> = LazyLock::new(|| {
    Pattern::new(concat!(
        r"(?i)(?:^|/)(?:vendor|vendored|third[-_]?party|external|node_modules|deps|dist|generated|__generated__|gen",
        r"|site-packages|\.yarn|wwwroot/lib|[\w-]+-\d+\.\d+\.\d+)/",
        r"|(?:\.min\.|\.pb\.|_pb2|\.gen\.|\.generated\.|\.d\.ts|\.bundle\.)[^/]*$",
        r"|readme[._-](?:zh|cn|ja|ko|fr|de|es|pt|ru|it|tr)\b[^/]*$",
    ))
});
static TEST: LazyLock<Pattern> = LazyLock::new(|| {
    Pattern::new(concat!(
        r"(?:^|[/_.-])(?i:tests?|specs?|e2e|testing|testdata|testsuite|fixtures|mocks?|conftest|stories|cypress)[/_.]",
        r"|[a-z]Tests?[./]",
    ))
});
static SIDE: LazyLock<Pattern> = LazyLock::new(|| {
    Pattern::new(
        r"(?i)(?:^|/)(?:examples?|samples?|demos?|contrib|docs?|benches|benchmarks|fuzz|fuzzing|\w*migrations|migrate|versions)/",
    )
});

pub struct Repository<'a> {
    pub env: &'a RequestEnv,
    /// The user's directory, relative to the root.
    pub here: String,
    files: OnceLock<Arc<Vec<String>>>,
    /// The positions in `files` that a pattern and a limit gave.
    matched: Mutex<HashMap<(String, usize), Vec<usize>>>,
}

/// Which files a search reads.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// All of them in most repositories. In a large one: the user's folder, paths with these terms, and the top.
    Likely(&'a [Term]),
    All,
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
    /// Vendored, generated or translated.
    Foreign,
}

impl<'a> Repository<'a> {
    pub fn new(env: &'a RequestEnv) -> Self {
        Self {
            env,
            here: env.workspace().relative_dir(),
            files: OnceLock::new(),
            matched: Mutex::default(),
        }
    }

    pub fn catalog(&self) -> &'a Catalog {
        self.env.catalog()
    }

    fn all_files(&self) -> impl ExactSizeIterator<Item = &str> {
        let files = self.files.get_or_init(|| self.env.index.files());
        files.iter().map(String::as_str)
    }

    /// The files whose path matches the regular expression `paths`, the likeliest first.
    pub fn files(&self, about: &[Term], paths: &str) -> Vec<&str> {
        self.likeliest_first(about, paths).collect()
    }

    /// The test for secrets is slow, so it is made only on the files that the caller takes.
    fn likeliest_first(&self, about: &[Term], paths: &str) -> impl Iterator<Item = &str> {
        let mut files = self.within(Reach::Likely(about), paths);
        files.sort_by_cached_key(|file| (self.remoteness(file, about), *file));
        files
            .into_iter()
            .filter(|file| !self.env.view.secret_files.covers(file.as_ref(), false))
    }

    /// Every file that passes `is_wanted`, the shallowest first.
    pub fn files_where(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<&str> {
        let mut files: Vec<&str> = self.all_files().filter(|file| is_wanted(file)).collect();
        files.retain(|file| !self.env.view.secret_files.covers(file.as_ref(), false));
        files
    }

    /// The first `count` of [`Self::files`], without tests, examples and others' code.
    pub fn own_files(&self, about: &[Term], paths: &str, count: usize) -> Vec<&str> {
        let files = self.likeliest_first(about, paths).take(count);
        files.filter(|file| standing(file) == Standing::Own).collect()
    }

    /// Whether any file's path matches.
    pub fn has_file(&self, paths: &str) -> bool {
        let paths = Pattern::new(paths);
        let mut files = self.all_files();
        files.any(|file| paths.is_in(file) && !self.env.view.secret_files.covers(file.as_ref(), false))
    }

    fn within(&self, reach: Reach, paths: &str) -> Vec<&str> {
        match reach {
            Reach::Likely(about) if self.is_large() => self.likeliest(about, paths),
            _ => self.matching(paths, usize::MAX),
        }
    }

    /// The files in the user's folder or named after `about`, and then the shallowest others.
    fn likeliest(&self, about: &[Term], paths: &str) -> Vec<&str> {
        let first = self.matching(paths, MAX_LIKELY_FILES);
        let mut near_paths = Vec::new();
        if self.here != "." {
            near_paths.push(format!("^{}/", regex::escape(&self.here)));
        }
        if about.iter().any(|term| !term.is_minor) {
            near_paths.push(any_needle(about));
        }
        if near_paths.is_empty() {
            return first;
        }

        let near_paths = near_paths.join("|");
        let (candidates, other_test) = if first.len() < MAX_LIKELY_FILES {
            (first.clone(), Pattern::new(&near_paths))
        } else {
            (self.matching(&near_paths, usize::MAX), Pattern::new(paths))
        };
        let near = candidates.into_iter().filter(|file| other_test.is_in(file));
        let mut files: IndexSet<&str> = near.take(MAX_LIKELY_FILES).collect();
        files.extend(first);
        files.into_iter().take(MAX_LIKELY_FILES).collect()
    }

    /// The first `limit` files whose path matches. One answer asks for the same ones several times, so they are kept.
    fn matching(&self, paths: &str, limit: usize) -> Vec<&str> {
        let files = self.files.get_or_init(|| self.env.index.files());
        let mut known = self.matched.lock().expect("nothing panics under the lock");
        let positions = known.entry((paths.to_owned(), limit)).or_insert_with(|| {
            let paths = Pattern::new(paths);
            (0..files.len())
                .filter(|position| paths.is_in(&files[*position]))
                .take(limit)
                .collect()
        });
        positions.iter().map(|position| files[*position].as_str()).collect()
    }

    /// Whether [`Reach::Likely`] may leave files out.
    pub fn is_large(&self) -> bool {
        self.all_files().len() > MAX_LIKELY_FILES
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

    /// Whether the task is at the root or in the user's directory.
    pub fn is_near(&self, task: &Task) -> bool {
        task.dir == "." || task.dir == self.here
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

    /// Searches the files whose path matches `paths`, and collects what `pick` makes of each file's matching lines.
    pub fn search<T: Send>(
        &self,
        pattern: &str,
        paths: &str,
        reach: Reach,
        pick: impl Fn(&str, Vec<Quote>) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let files = self.within(reach, paths);
        tracing::debug!(files = files.len(), "searching for an answer");
        // A common word would have a large repository's every line scored, so the likeliest files may be enough.
        let may_stop_early = matches!(reach, Reach::Likely(_)) && files.len() > FIRST_FILES && self.is_large();
        let (first, rest) = files.split_at(if may_stop_early { FIRST_FILES } else { files.len() });
        let (mut found, matched_lines) = self.search_in(first, pattern, &pick);
        if !rest.is_empty() && matched_lines < ENOUGH_MATCHED_LINES {
            found.extend(self.search_in(rest, pattern, &pick).0);
        }
        found
    }

    /// Also returns how many lines matched.
    fn search_in<T: Send>(
        &self,
        files: &[&str],
        pattern: &str,
        pick: impl Fn(&str, Vec<Quote>) -> Vec<T> + Sync,
    ) -> (Vec<T>, usize) {
        let view = &self.env.view;
        let picked = Mutex::new((Vec::new(), 0));
        let pattern = format!("(?-u){pattern}");
        let searched = search_files(view, files, &pattern, MAX_MATCHES_PER_FILE, |matches| {
            let file = view.workspace.relative(matches.path);
            let mut quotes = Vec::new();
            for (number, bytes) in &matches.lines {
                if bytes.len() <= MAX_MATCHED_LINE_BYTES {
                    let line = String::from_utf8_lossy(bytes);
                    quotes.push(Quote::new(&file, *number as usize, without_bom(&line).trim_end()));
                }
            }
            let found = pick(&file, quotes);
            let mut picked = picked.lock().expect("nothing panics under the lock");
            picked.0.extend(found);
            picked.1 += matches.lines.len();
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
            // Docs and samples give their logins to be used.
            let is_public = (is_doc(quote.file.as_ref()) && !is_ci(&quote.file))
                || [".example", ".sample"].iter().any(|end| quote.file.ends_with(end));
            shown += &if is_public {
                self.indented(&quote.text)
            } else {
                self.indented_code(&quote.text, &quote.file)
            };
        }
        shown
    }

    /// Like [`Self::indented`], for lines of `file` that may have a password written into them.
    pub fn indented_code(&self, text: &str, file: &str) -> String {
        let text = self.env.masker().mask(text);
        self.indented(&credentials::masked(
            &text,
            SOURCE.is_in(file) && !file.ends_with(".sh"),
        ))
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

    /// Orders quotes that are equally good, which a parallel search finds in any order.
    pub fn place(&self) -> (&str, usize) {
        (&self.file, self.line)
    }
}

pub fn standing(file: &str) -> Standing {
    // Below these, folders spell a Java package, such as `org/example/samples`.
    let file = file.split("main/java/").next().unwrap_or_default();
    let file = file.split("main/kotlin/").next().unwrap_or_default();
    if FOREIGN.is_in(file) {
        Standing::Foreign
    } else if TEST.is_in(file) {
        Standing::Test
    } else if SIDE.is_in(file) {
        Standing::Side
    } else {
        Standing::Own
    }
}

/// A regular expression for the paths of files that have one of `names`, which are separated by spaces.
pub fn named_any(names: &str) -> String {
    let names: Vec<String> = names.split_whitespace().map(regex::escape).collect();
    format!("(?:^|/)(?:{})$", names.join("|"))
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

pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

pub fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    let marks = ["//", "/*", "* ", "# ", "## ", "-- ", "<!--", "\"\"\""];
    matches!(line, "*" | "*/" | "#") || marks.iter().any(|mark| line.starts_with(mark))
}

pub fn is_import(line: &str) -> bool {
    let first_word = line.split_whitespace().next().unwrap_or_default();
    is_listed(first_word, "import from use using #include require package namespace") || line.contains("= require(")
}
